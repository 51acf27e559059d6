"""Writes the config that `driftwatch init` prints, with what was found in the data as comments."""

import json
from collections.abc import Iterator, Sequence

from driftwatch.detectors.reference import Reference
from driftwatch.monitor.settings import EngineSettings
from driftwatch.outputs.text.results import column_lines
from driftwatch.outputs.text.starter_roles import entity_in, key_in, time_in
from driftwatch.table.parsing.durations import duration_text
from driftwatch.table.rows import Rows


def starter_config(
    servers: Sequence[str], name: str, topics: Sequence[str], settings: EngineSettings, raw: Rows, reference: Reference
) -> str:
    """Returns the YAML of a config with one monitor that fits the sampled rows.

    `topics` has that of the records, and then that of the outcomes, if there are any.
    """
    lines = [
        "# Check this with `driftwatch check --config FILE --connect`, then start `driftwatch run --config FILE`.",
        "kafka:",
        f"  bootstrap_servers: {_quoted(','.join(servers))}",
        "state_dir: state",
        "monitors:",
        f"  - name: {_quoted(name)}",
        f"    topic: {_quoted(topics[0])}",
        *(f"    {line}" for line in (*_labels(settings, topics[-1], raw), *_roles(settings, raw, reference))),
        "    # By default both sizes follow from the topic's rate: a week's reference, and windows of hours or days.",
        "    # reference: {rows: 20000}  # or {span: 7d}, or {file: training.parquet}",
        "    # window: {rows: 5000, hop: 1000}  # or {span: 1d, hop: 1h}",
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


def _labels(settings: EngineSettings, topic: str, raw: Rows) -> Iterator[str]:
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
            f"  topic: {_quoted(topic) if late else 'TOPIC'}",
            f"  key: {_quoted(key) if key else 'FIELD'}  # in both; add `record_key` if the records call it otherwise",
            f"  wait: {duration_text(late.wait) if late else 'DURATION'}  # how long a record waits for its label",
            "  # default: CLASS  # the label of a record that gets none",
        )
        yield from (line if late else f"# {line}" for line in lines)


def _roles(settings: EngineSettings, raw: Rows, reference: Reference) -> Iterator[str]:
    """Yields the lines for the time, the prediction, the model's version and the entity."""
    for role, name, meaning in (
        ("time", time_in(raw, reference.schema.left_out), "default: Kafka's timestamp"),
        ("prediction", next(iter(reference.schema.prediction_fields), None), "what the served model said"),
        ("model_version", settings.model_version, "a new version is held against the old one"),
    ):
        yield f"{role}: {_quoted(name)}  # {meaning}" if name else f"# {role}: FIELD  # {meaning}"
    entity = entity_in(raw)
    yield f"# entity: {_quoted(entity) if entity else 'FIELD'}  # the id of a customer or device that has many rows"


def _quoted(text: str) -> str:
    """Quotes text for YAML as a JSON string, with each dollar doubled so that it names no variable."""
    return json.dumps(text.replace("$", "$$"), ensure_ascii=not text.isprintable())
