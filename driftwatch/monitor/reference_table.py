"""Turns a past time range of a monitor's topics, or an upload, into a table that can become its reference."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from driftwatch.monitor.group_names import GroupNames
from driftwatch.monitor.joins.labels import LabelJoin
from driftwatch.monitor.joins.waiting_room import WaitingRoom
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.stages.base import LABELLED_RECORDS, OUTCOMES, RECORDS, StreamBatch
from driftwatch.monitor.windows.reservoir import Reservoir
from driftwatch.monitor.windows.sizing import REFERENCE_SAMPLE
from driftwatch.monitor.windows.time_gate import with_stated_times
from driftwatch.table.rows import Rows


def table_of_history(
    groups: GroupNames,
    name: str,
    records: Iterable[Rows],
    outcomes: Iterable[Rows],
    room: WaitingRoom,
    span: tuple[float, float],
) -> Rows | None:
    """Gives a bounded sample of one group's records within a span of time, or None if there are none.

    Expected periods are left out, and so are records that are too young for their late labels.
    """
    settings, parts = groups.settings, _within(groups, name, records, span)
    if settings.outcomes:
        join = LabelJoin(settings, room, b"")
        batches = chain(
            (StreamBatch(RECORDS, rows) for rows in parts), (StreamBatch(OUTCOMES, rows) for rows in outcomes)
        )
        parts = (each.rows for batch in batches for each in join.process(batch) if each.stream == LABELLED_RECORDS)
    return sample_of(
        settings, (rows.take((rows.times < span[1]) & ~settings.is_expected(rows.times)) for rows in parts)
    )


def sample_of(settings: EngineSettings, parts: Iterable[Rows]) -> Rows | None:
    """Gives a reference's sample of any number of batches, or None if they have no rows."""
    size = max(REFERENCE_SAMPLE, settings.reference.rows or 0)
    sample, count = (
        Reservoir(size, settings.label, named=[*settings.named_fields, *filter(None, [settings.group_by])]),
        0,
    )
    for rows in parts:
        sample.add(rows.stamped(row=-1 - count - np.arange(len(rows))))
        count += len(rows)
    return sample.rows()


def rows_of_group(groups: GroupNames, name: str, raw: Rows) -> Rows:
    """Picks a group's records from a batch of its stream, which may lack a field, and is not decoded for this."""
    fields = raw.having({field: raw.column(field) for field in groups.settings.routing_fields})
    return raw.take(groups.rows_for(name, fields.stamped(row=np.arange(len(raw)))).stamps["row"])


def _within(groups: GroupNames, name: str, records: Iterable[Rows], span: tuple[float, float]) -> Iterator[Rows]:
    """Yields one group's records from the start of a span on, and stops after a batch that lies wholly past its end."""
    for rows in records:
        rows = with_stated_times(rows, groups.settings.time)
        yield rows_of_group(groups, name, rows.take(rows.times >= span[0]))
        if len(rows) and (rows.times >= span[1]).all():
            return
