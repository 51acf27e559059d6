"""Writes the config that `driftwatch init` prints, with what was found in the data as comments."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from driftwatch.detectors.reference import Reference
from driftwatch.monitor.settings import EngineSettings
from driftwatch.outputs.text.results import column_lines
from driftwatch.outputs.text.starter_roles import entity_in, key_in, time_in
from driftwatch.table.parsing.durations import duration_text
from driftwatch.table.rows import Rows

Entry = dict[str, Any]


def starter_config(
    servers: Sequence[str], entry: Entry, settings: EngineSettings, raw: Rows, reference: Reference
) -> str:
    """Returns the YAML of a config with one monitor that fits the sampled rows.

    The `entry` has the monitor's keys as they were given or found, from which the `settings` were made.
    """
    parts = (
        *_messages(entry, settings),
        *_labels(entry, settings, raw),
        *_roles(entry, raw, reference),
        *_sizes(entry),
    )
    lines = [
        "# Check this with `driftwatch check --config FILE --connect`, then start `driftwatch run --config FILE`.",
        "kafka:",
        f"  bootstrap_servers: {_quoted(','.join(servers))}",
        "state_dir: state",
        "monitors:",
        f"  - name: {_quoted(entry['name'])}",
        f"    topic: {_quoted(entry['topic'])}",
        *(f"    {line}" for line in parts),
        f"    ignore: [{', '.join(map(_quoted, settings.ignore))}]  # more of the model's own fields; dropped unread"
        if settings.ignore
        else "    # ignore: []  # fields to drop unread",
        "    # types: {}  # such as {zip: category}, for numbers that are codes",
        "    # alert_labels: {team: NAME}",
        "    #",
        f"    # The first {len(raw):,} rows are read like this:",
        *(f"    # {line.removeprefix('  ')}" for line in column_lines(reference)),
    ]
    return "\n".join(lines)


def _messages(entry: Entry, settings: EngineSettings) -> Iterator[str]:
    """Yields the lines that say how messages become rows."""
    if payload := entry.get("payload"):
        yield f"payload: {_flow(payload)}"
    if settings.responses:
        own = {**entry["responses"], "wait": duration_text(settings.responses.wait)}
        yield f"responses: {_flow(own)}  # joined with the requests by this key, and by the place in the batch"
    if settings.group_by:
        yield f"group_by: {_quoted(settings.group_by)}  # several models share the topic"


def _sizes(entry: Entry) -> Iterator[str]:
    if not (entry.get("reference") or entry.get("window")):
        yield "# By default both sizes follow from the topic's rate: a week's reference, and windows of hours or days."
    for size, example in (
        ("reference", "{rows: 20000}  # or {span: 7d}, or {file: training.parquet}"),
        ("window", "{rows: 5000, hop: 1000}  # or {span: 1d, hop: 1h}"),
    ):
        yield f"{size}: {_quoted(entry[size])}" if entry.get(size) else f"# {size}: {example}"


def _labels(entry: Entry, settings: EngineSettings, raw: Rows) -> Iterator[str]:
    """Yields the lines that say where the labels are. Those that need the user's word are comments."""
    label, late = settings.label, settings.outcomes
    if label is None:
        yield "# label: FIELD  # without one, only traffic and quality are watched"
    elif late is None and label in raw.columns:
        yield f"label: {_quoted(label)}"
    else:
        key = late.key if late else key_in(raw)
        if late is None:
            yield "# The records do not have the label. Until these lines are filled in, the concept is not watched."
        lines = (
            f"label: {_quoted(label)}  # a field of the outcomes",
            "outcomes:",
            f"  topic: {_quoted(entry['outcomes']['topic']) if late else 'TOPIC'}",
            f"  key: {_quoted(key) if key else 'FIELD'}  # in both; add `record_key` if the records call it otherwise",
            *(f"  {name}: {_quoted(own)}" for name in ("record_key", "place") if (own := getattr(late, name, None))),
            f"  wait: {duration_text(late.wait) if late else 'DURATION'}  # how long a record waits for its label",
            "  # default: CLASS  # the label of a record that gets none",
        )
        yield from (line if late else f"# {line}" for line in lines)


def _roles(entry: Entry, raw: Rows, reference: Reference) -> Iterator[str]:
    """Yields the lines for the time, the prediction, the model's version and the entity."""
    prediction = entry.get("prediction")
    if isinstance(prediction, dict) and list(prediction) == ["score"] and isinstance(prediction["score"], str):
        prediction = prediction["score"]
    for role, value, meaning in (
        ("time", entry.get("time") or time_in(raw, reference.schema.left_out), "default: Kafka's timestamp"),
        ("prediction", prediction, "what the served model said"),
        ("model_version", entry.get("model_version"), "a new version is held against the old one"),
    ):
        yield f"{role}: {_flow(value)}  # {meaning}" if value else f"# {role}: FIELD  # {meaning}"
    entity = entity_in(raw)
    yield f"# entity: {_quoted(entity) if entity else 'FIELD'}  # the id of a customer or device that has many rows"


def _flow(value: Any) -> str:
    """Writes a setting on one line."""
    if isinstance(value, dict):
        pairs = (f"{key if key.isidentifier() else _quoted(key)}: {_flow(own)}" for key, own in value.items())
        return f"{{{', '.join(pairs)}}}"
    return _quoted(value) if isinstance(value, str) else f"[{', '.join(map(_flow, value))}]"


def _quoted(text: str) -> str:
    """Quotes text for YAML as a JSON string, with each dollar doubled so that it names no variable."""
    return json.dumps(text.replace("$", "$$"), ensure_ascii=not text.isprintable())
