"""Describes how a monitor would read its data, for `driftwatch check` and `driftwatch init`."""

import time
from collections.abc import Collection, Iterator

from driftwatch.config.models import MonitorSettings
from driftwatch.detectors.reference import Reference
from driftwatch.errors import InputError
from driftwatch.monitor.forecast import forecast, reference_of
from driftwatch.outputs.text.results import column_lines, forecast_lines
from driftwatch.rules.tree_schema import TreeSchema
from driftwatch.sources.kafka.backlog import Backlog
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.sources.settings import TopicSettings
from driftwatch.table.field_names import no_such_field
from driftwatch.table.filters import matches
from driftwatch.table.flattening import Wanted
from driftwatch.table.plain_fields import public_name
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows
from driftwatch.table.schema import learn_schema
from driftwatch.table.settings import covers
from driftwatch.table.topic_times import TopicTimes
from driftwatch.table.wide_rows import chosen_fields, gathered, spread_out

#: A preview reads a topic up to so many messages, or for so many seconds. Rules of thumb.
MAX_PREVIEW_ROWS, MAX_PREVIEW_SECONDS = 10_000, 20


def preview(monitor: MonitorSettings, kafka: KafkaSettings | None) -> Iterator[str]:
    """Yields lines on a monitor's columns and its first verdict. Without `kafka`, it reads only a reference file."""
    yield f"{monitor.name}: topic {monitor.topic}"
    reference = None
    if given := monitor.given_reference():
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

    raw, total, rejections = sample(
        kafka,
        monitor,
        monitor.time,
        lambda name: not monitor.ignores(name) or name in monitor.routing_fields,
        [*monitor.named_fields, *monitor.routing_fields],
    )
    yield from rejections
    if monitor.outcomes:
        outcomes, _, rejections = sample(kafka, monitor.outcome_topic, monitor.outcomes.time, lambda name: True)
        yield from rejections
        if len(outcomes):
            monitor.check_outcome_fields(outcomes.columns, f"the first records of {monitor.outcomes.topic}")
    if not len(raw):
        yield "  it has no records yet"
        return
    location = f"the first {len(raw):,} records of {monitor.topic}"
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
    yield from (f"  {line}" for line in forecast_lines(forecast(monitor, raw, reference, total, time.time())))


def _check_prediction(reference: Reference) -> None:
    if reference.has_predictions and reference.prediction_problem:
        raise InputError(reference.prediction_problem)


def sample(
    kafka: KafkaSettings, topic: TopicSettings, time_field: str | None, wanted: Wanted, named: Collection[str] = ()
) -> tuple[Rows, int, list[str]]:
    """Reads a topic's first records for a preview. The `named` fields get a column, however rare they are.

    Returns them, the topic's total number of records, and lines of text that count the rejected messages by reason.
    """
    backlog, parts = Backlog(kafka, topic, time_field), []
    for rows in backlog.batches(wanted, MAX_PREVIEW_SECONDS):
        parts.append(rows)
        if sum(map(len, parts)) + backlog.rejected.total() >= MAX_PREVIEW_ROWS:
            break
    rows = gathered(parts, 0)
    rows = spread_out(rows, *chosen_fields(rows, named))
    TopicTimes(time_field, topic.topic).check(rows)
    if backlog.rejected and not len(rows):
        raise InputError(f"topic: no record of {topic.topic} can be read ({', '.join(backlog.rejected)})")
    lines = [
        f"  {count:,} messages of {topic.topic} were rejected or skipped: {reason}"
        for reason, count in backlog.rejected.items()
    ]
    return rows.take(slice(MAX_PREVIEW_ROWS)), len(rows) + (backlog.progress.lag_records or 0), lines
