"""Describes how a monitor would read its data, for `driftwatch check` and `driftwatch init`."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from driftwatch.config.inputs import Inputs, given_reference, whole
from driftwatch.config.models import MonitorSettings
from driftwatch.detectors.reference import Reference
from driftwatch.errors import InputError
from driftwatch.monitor.forecast import forecast, reference_of
from driftwatch.monitor.joins.outcome_places import check_places
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.outputs.text.results import column_lines, forecast_lines
from driftwatch.outputs.text.sample_rows import row_lines
from driftwatch.rules.tree_schema import TreeSchema
from driftwatch.runtime.payload_watch import PayloadWatch
from driftwatch.sources.kafka.backlog import Backlog
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.table.field_names import MAX_LISTED_FIELDS, no_such_field
from driftwatch.table.filters import matches
from driftwatch.table.flattening import everything
from driftwatch.table.plain_fields import public_name
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.settings import covers
from driftwatch.table.topic_times import TopicTimes
from driftwatch.table.wide_rows import chosen_fields, gathered, spread_out, value_counts

#: A preview reads a topic up to so many messages, or for so many seconds. Rules of thumb.
MAX_PREVIEW_ROWS, MAX_PREVIEW_SECONDS = 10_000, 20
UNMATCHED = "responses: none has the `key` and the number of rows of a request within `wait` of it"


def preview(monitor: MonitorSettings, kafka: KafkaSettings | None) -> Iterator[str]:
    """Yields lines on a monitor's columns and its first verdict. Without `kafka`, it reads only a reference file."""
    yield f"{monitor.name}: topic {monitor.topic}"
    reference = None
    if given := given_reference(monitor):
        path = monitor.reference.tree or monitor.reference.file
        reference = reference_of(given[0], monitor, str(path))
        if isinstance(reference.schema, TreeSchema):
            leaves = len(reference.schema.leaves)
            yield f"  the reference is a tree of {leaves} leaves, counted on {len(reference.rows):,} rows"
        else:
            yield f"  the reference has {len(reference.rows):,} rows of {path}"
            yield from column_lines(reference)
            _check_prediction(reference)
    if kafka is None:
        return

    raw, total, rejections = sample(kafka, monitor)
    yield from rejections
    if monitor.outcomes:
        outcomes, _, rejections = sample(kafka, monitor, OUTCOMES)
        yield from rejections
        if len(outcomes):
            monitor.check_outcome_fields(outcomes.columns, f"the first records of {monitor.outcomes.topic}")
            check_places(raw, outcomes, monitor.outcomes)
    if not len(raw):
        yield "  it has no records yet"
        return
    location = f"the first {len(raw):,} records of {monitor.topic}"
    if monitor.payload or monitor.responses:
        yield from _unread_fields(kafka, monitor, raw, location)
    for name in monitor.routing_fields:
        if name not in raw.columns:
            raise no_such_field(
                "group_by" if name == monitor.group_by else "where" if name in monitor.where else "outcomes",
                name,
                raw.columns,
                location,
            )
    for pattern in monitor.redact:
        if not any(covers(pattern, name) for name in raw.columns):
            yield f"  {no_such_field('redact', pattern, raw.columns, location)}"
    passes = matches(monitor.where, raw)
    if not passes.all():
        yield f"  {passes.sum():,} of {location} pass `where`"
        raw, total = raw.take(passes), round(total * passes.mean())
    if monitor.group_by:
        yield f"  {len(raw.categories(monitor.group_by).counts()):,} groups so far, described together below"
    if not len(raw):
        return
    arriving = monitor.on_arrival() if monitor.outcomes else monitor
    schema = learn_schema(raw, arriving, location)
    if reference is None:
        reference = Reference.learn(schema, schema.read(raw))
        yield f"  from {location}:"
        yield from column_lines(reference)
        _check_prediction(reference)
    else:
        yield from (
            f"  {shown(public_name(name))} is not in {location}"
            for name in reference.schema.source_types
            if name not in raw.columns
        )
    if monitor.topics[RECORDS].unpacking:
        yield from row_lines(schema, schema.read(raw))
    yield from (f"  {line}" for line in forecast_lines(forecast(monitor, raw, reference, total, time.time())))


def _check_prediction(reference: Reference) -> None:
    if reference.has_predictions and reference.prediction_problem:
        raise InputError(reference.prediction_problem)


def _unread_fields(kafka: KafkaSettings, monitor: MonitorSettings, raw: Rows, location: str) -> Iterator[str]:
    """Lists what else the messages have, such as outputs and ids, and refuses a prediction that is not among that."""
    known: dict[str, None] = {}
    for stream in (each for each in (RECORDS, RESPONSES) if each in monitor.topics):
        reading = monitor.topics[stream]
        reading = reading._replace(unpacking=reading.unpacking and replace(reading.unpacking, named=None, keys=()))
        with closing(Backlog(kafka, reading).batches(everything, MAX_PREVIEW_SECONDS)) as batches:
            rows = next(filter(len, batches), None)
        known |= dict.fromkeys(+value_counts([rows]) if rows else ())
    names = [name for name in known if not name.startswith("\0")]
    if others := sorted(shown(name) for name in names if name not in raw.columns and public_name(name) == name):
        yield f"  read only if a setting names them: {', '.join(others[:MAX_LISTED_FIELDS])}"
    prediction = monitor.prediction
    for setting, name in prediction.fields.items() if prediction and prediction.vector not in raw.columns else ():
        if name not in raw.columns:
            is_unmatched = name in names or (prediction and prediction.vector in names)
            raise InputError(UNMATCHED) if is_unmatched else no_such_field(setting, name, names, location)


def sample(kafka: KafkaSettings, monitor: MonitorSettings, stream: str = RECORDS) -> tuple[Rows, int, list[str]]:
    """Reads a stream's first records for a preview, with their responses. Named fields get a column, however rare.

    Returns them, the topic's total number of records, and lines of text that count the messages which gave none.
    """
    reading, is_of_records = monitor.topics[stream], stream == RECORDS
    backlog, topic, parts, messages = Backlog(kafka, reading), reading.settings.topic, [], 0
    watch = PayloadWatch(reading, "payload", monitor, may_refuse=False)
    for batch in backlog.raw_batches(MAX_PREVIEW_SECONDS):
        watch.note(batch)
        parts.append(batch.rows(monitor.may_need if is_of_records else everything))
        messages += len(batch.records) + len(batch.rejections)
        if sum(map(len, parts)) + backlog.rejected.total() >= MAX_PREVIEW_ROWS:
            break
    if is_of_records and watch.problem:
        raise InputError(f"payload: {watch.problem}")
    rows, inputs = gathered(parts, 0), Inputs(monitor)
    if backlog.rejected and not len(rows):
        raise InputError(f"topic: no record of {topic} can be read ({', '.join(backlog.rejected)})")
    lag = backlog.progress.lag_records or 0
    total = len(rows) + (round(lag * len(rows) / max(messages, 1)) if reading.unpacking else lag)
    rows = rows.take(slice(MAX_PREVIEW_ROWS))
    if is_of_records and monitor.responses and len(rows):
        with closing(Backlog(kafka, monitor.topics[RESPONSES]).batches(everything, MAX_PREVIEW_SECONDS)) as responses:
            rows = whole(inputs.joined([rows], responses, topic))
    named = [*monitor.named_fields, *monitor.routing_fields] if is_of_records else []
    rows = spread_out(rows, *chosen_fields(rows, named))
    TopicTimes(reading.time_field, topic).check(rows)
    lines = [
        f"  {count:,} messages of {topic} were rejected or skipped: {reason}"
        for reason, count in backlog.rejected.items()
    ]
    return rows, total, [*lines, *(f"  {note}" for note in inputs.notes())]
