"""Reads all the records of an incident again, and makes a file of them."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from driftwatch.compute.arrays import Bools
from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.monitor.events import Extent
from driftwatch.monitor.group_names import GroupNames
from driftwatch.monitor.joins.labels_so_far import with_labels_so_far
from driftwatch.monitor.reference_table import rows_of_group
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS
from driftwatch.outputs.web.download import Download
from driftwatch.rules.selection import in_places
from driftwatch.runtime.time_range import PastRecords
from driftwatch.sources.kafka.backlog import Topics
from driftwatch.store.sqlite import scratch_database
from driftwatch.store.upload import PART_BYTES
from driftwatch.store.waiting import SqliteWaitingRoom
from driftwatch.table.parsing.times import time_text
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema
from driftwatch.table.vectors import with_vector_spread

MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "parquet": "application/vnd.apache.parquet"}
#: Reading goes on for so long past an incident's end, for the records that came out of order. A rule of thumb.
LATE_RECORD_SECONDS = 600


def rows_file(
    kafka: Topics,
    settings: MonitorSettings,
    groups: GroupNames,
    name: str,
    extent: Extent,
    schema: Schema | None,
    format: str,
    limit: int | None,
) -> Download:
    """Gives a `csv` or `parquet` file of an incident's records. It is complete, on disk, before this returns."""
    from driftwatch.outputs.row_files import MAX_FILE_FIELDS, RowFile  # pyarrow takes much memory

    if format not in MEDIA_TYPES:
        raise InputError(f"format: must be {' or '.join(MEDIA_TYPES)}")
    if limit is not None and limit < 1:
        raise InputError("limit: must be at least 1")
    settings = settings.model_copy(update={"sample": 1.0})
    try:
        with ExitStack() as on_failure, PastRecords(kafka, settings, extent.since, extent.first_offsets) as past:
            rows = _first(_rows_in(extent, schema, past, settings, groups, name), limit)
            gathered = RowFile(rows, lambda field: not settings.ignores(field) and not field.startswith("\0"))
            gathered.write(file := on_failure.enter_context(TemporaryFile()), format == "csv")
            on_failure.pop_all()
    except OSError as error:
        raise InputError(f"the daemon cannot write the rows to its temporary folder: {error.strerror}") from None
    notes = [*_losses(past, settings), *[f"it has only the first {MAX_FILE_FIELDS:,} fields"] * gathered.lacks_fields]
    note = f"the file may be incomplete: {'; '.join(notes)}" if notes else None
    return Download(_parts_of(file), MEDIA_TYPES[format], file.tell(), note)


def _rows_in(
    extent: Extent, schema: Schema | None, past: PastRecords, settings: MonitorSettings, groups: GroupNames, name: str
) -> Iterator[Rows]:
    batches: Iterator[Rows] = (rows_of_group(groups, name, rows) for rows in _spanned(extent, past, settings))
    with closing(scratch_database()) as database:
        if settings.outcomes and settings.label:
            room, are_complete = SqliteWaitingRoom(database), partial(past.is_whole, OUTCOMES)
            outcomes = past.of_stream(OUTCOMES)
            batches = with_labels_so_far(settings.outcomes, settings.label, batches, outcomes, room, are_complete)
        for rows in filter(len, batches):
            yield with_vector_spread(rows.take(in_places(rows, extent.places, schema)), settings.prediction)


def _spanned(extent: Extent, past: PastRecords, settings: MonitorSettings) -> Iterator[Rows]:
    """Yields the records of all groups within the times and offsets, and raises `InputError` if there are none."""
    count, unfinished = 0, dict(extent.last_offsets)
    for rows in filter(len, past.records()):
        inside = rows.take(_is_within(extent, rows))
        count += len(inside)
        yield inside
        partitions, offsets = rows.stamps["partition"], rows.stamps["offset"]
        unfinished = {own: last for own, last in unfinished.items() if not (offsets[partitions == own] > last).any()}
        is_past = extent.until is not None and (rows.times >= extent.until + LATE_RECORD_SECONDS).all()
        if is_past or (extent.last_offsets and not unfinished):
            break
    if not count:
        since = "" if extent.since is None else f", which began at {time_text(extent.since)}"
        cause = "" if past.is_whole(RECORDS) else "; retention has removed them"
        raise InputError(f"{settings.topic} holds none of the records of the incident{since}{cause}")


def _is_within(extent: Extent, rows: Rows) -> Bools:
    inside, partitions, offsets = np.ones(len(rows), bool), rows.stamps["partition"], rows.stamps["offset"]
    if extent.since is not None:
        inside &= rows.times >= extent.since
    if extent.until is not None:
        inside &= rows.times < extent.until
    for number in np.unique(partitions[partitions >= 0]).tolist():
        last = extent.last_offsets.get(number, -1) if extent.last_offsets else np.inf
        inside &= (partitions != number) | ((offsets >= extent.first_offsets.get(number, 0)) & (offsets <= last))
    return inside


def _first(batches: Iterable[Rows], limit: int | None) -> Iterator[Rows]:
    for rows in batches:
        yield rows.take(slice(limit))
        if limit is not None and (limit := limit - len(rows)) <= 0:
            return


def _losses(past: PastRecords, settings: MonitorSettings) -> Iterator[str]:
    for stream, reading in settings.topics.items():
        if not past.is_whole(stream):
            yield f"the incident began before the oldest {stream} that retention has left in {reading.settings.topic}"


def _parts_of(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, PART_BYTES), b"")
