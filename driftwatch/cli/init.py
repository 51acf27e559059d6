"""`driftwatch init` prints a first config, based on a sample of a file or a topic."""

import re
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from driftwatch.cli.options import Label, message_settings, reads_files, reads_messages
from driftwatch.cli.progress import announces_compilation
from driftwatch.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from driftwatch.table.rows import Rows

#: A monitor's name that is made from a topic or a file is cut to so many characters. A rule of thumb.
MAX_SUGGESTED_NAME_LENGTH = 60


@reads_files
@reads_messages
@announces_compilation
def init(
    file: Annotated[Path | None, typer.Argument(help="A table, or logged messages, like the stream's.")] = None,
    topic: Annotated[str | None, typer.Option(help="Sampled, unless a file is given.")] = None,
    label: Label = None,
    responses_topic: Annotated[str | None, typer.Option(help="The topic of the model's responses.")] = None,
    outcomes_topic: Annotated[str | None, typer.Option(help="The topic of the labels, if they come later.")] = None,
    key: Annotated[str | None, typer.Option(help="The field that joins a late label to its record.")] = None,
    wait: Annotated[str | None, typer.Option(metavar="DURATION", help="How long a record waits for its label.")] = None,
    reference: Annotated[str | None, typer.Option(metavar="ROWS|DURATION")] = None,
    window: Annotated[str | None, typer.Option(metavar="ROWS|DURATION")] = None,
    bootstrap_servers: str = "127.0.0.1:9092",
    *,
    files: dict[str, Any],
    messages: dict[str, Any],
) -> None:
    """Print a commented config that fits the data."""
    from driftwatch.config.inputs import Inputs
    from driftwatch.config.models import MonitorSettings
    from driftwatch.config.validation import validated
    from driftwatch.detectors.reference import Reference
    from driftwatch.outputs.text.starter_config import starter_config
    from driftwatch.runtime.discovery import discovered
    from driftwatch.runtime.preview import sample
    from driftwatch.sources.files.settings import FileOptions
    from driftwatch.sources.files.tables import json_lines
    from driftwatch.sources.kafka.first_messages import MAX_MESSAGES, first_messages
    from driftwatch.sources.kafka.settings import KafkaSettings
    from driftwatch.table.field_names import as_named, no_such_field
    from driftwatch.table.plain_fields import public_name
    from driftwatch.table.schema_learning import learn_schema

    if file is None and topic is None:
        raise InputError("give a FILE or --topic")
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", topic or str(file and file.name).partition(".")[0])
    name = name.strip("_-")[:MAX_SUGGESTED_NAME_LENGTH] or "stream"
    kafka, options = validated(KafkaSettings, {"bootstrap_servers": bootstrap_servers}), validated(FileOptions, files)
    given: dict[str, Any] = {"name": name, "topic": topic or name, "label": label, **message_settings(messages)}
    given |= {"reference": reference, "window": window}
    if responses_topic:
        given["responses"] = {"topic": responses_topic, **given.get("responses", {})}
    validated(MonitorSettings, given)
    if outcomes_topic or key or wait:
        if not outcomes_topic or (file and not (label and key and wait)):
            raise InputError("labels on another topic need all of --label, --outcomes-topic, --key and --wait")
        late = {"topic": outcomes_topic, "key": key, "wait": wait}
        given["outcomes"] = {setting: value for setting, value in late.items() if value}
    responses = messages.get("responses", ())
    if file:
        lines = [list(islice(json_lines(each, options), MAX_MESSAGES)) for each in (file, *responses[:1])]
        given = discovered(given, lines[0], lines[1] if responses else [], [])
    else:
        topics = topic, responses_topic, outcomes_topic
        given = discovered(given, *(first_messages(kafka, each, each == topic) if each else [] for each in topics))
    settings = validated(MonitorSettings, given)
    label, key = settings.label, settings.outcomes.key_in_records if settings.outcomes else None
    raw = next(Inputs(settings).of_file(file, options, responses)) if file else sample(kafka, settings)[0]
    if not len(raw):
        raise InputError(f"{topic} has no records yet")
    place = str(file or topic)
    if file:
        raw = as_named(raw, [*settings.roles.values(), *settings.routing_fields])
    if key and key not in raw.columns:
        raise no_such_field("--key", key, raw.columns, place)
    # A role is suggested by its field's name, so only for a field whose name may be shown.
    named = raw.only([field for field in raw.columns if public_name(field) == field or field == label])
    if not (given.get("prediction") or settings.responses):
        given |= _fields_of_the_model(named, label)
        settings = validated(MonitorSettings, given)
    if label and not outcomes_topic and label not in raw.columns:
        _explain_absent_label(label, list(filter(settings.is_candidate, raw.columns)), place)
    has_labels = label is None or (label in raw.columns and not outcomes_topic)
    schema = learn_schema(raw, settings if has_labels else settings.on_arrival(), place)
    print(starter_config(kafka.bootstrap_servers, given, settings, named, Reference.learn(schema, schema.read(raw))))


def _fields_of_the_model(raw: "Rows", label: str | None) -> dict[str, Any]:
    """Gives the settings that keep the served model's own fields from being features, which a new model would move."""
    from driftwatch.outputs.text.starter_roles import model_versions_in, predictions_in

    found = {"prediction": predictions_in(raw, label), "model_version": model_versions_in(raw, label)}
    roles = {role: names[0] for role, names in found.items() if names}
    return {**roles, "ignore": [name for names in found.values() for name in names[1:]]}


def _explain_absent_label(label: str, fields: list[str], place: str) -> None:
    """Refuses what looks like a typo, and else says how to name the topic that has the label."""
    from driftwatch.table.field_names import no_such_field

    way_out = "If the labels are on another topic, add --outcomes-topic, --key and --wait."
    message = f"{no_such_field('label', label, fields, place)} {way_out}"
    if did_you_mean(label, fields):
        raise InputError(message)
    print(message, file=sys.stderr)
