"""Gives past records the late labels that have come for them. No record is held back or dropped."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from driftwatch.monitor.joins.outcome_places import outcome_places, record_places
from driftwatch.monitor.joins.waiting_room import WaitingRoom
from driftwatch.monitor.joins.windowed import UNTIMED, WindowedJoin
from driftwatch.monitor.settings import OutcomeSettings
from driftwatch.monitor.windows.time_gate import with_stated_times
from driftwatch.table.columns import column_of
from driftwatch.table.filters import matches
from driftwatch.table.rows import Rows


def with_labels_so_far(
    settings: OutcomeSettings,
    label: str,
    records: Iterable[Rows],
    outcomes: Iterable[Rows],
    room: WaitingRoom,
    are_complete: Callable[[], bool],
) -> Iterator[Rows]:
    """Gives each record its latest label within `wait`, and reads no more outcomes than that takes.

    A record that has waited in vain gets the default, if the outcomes `are_complete`.
    """
    join, unread, reached, newest = WindowedJoin(room, b"", settings.wait), iter(outcomes), -math.inf, -math.inf
    for rows in filter(len, records):
        times = np.nan_to_num(rows.times, nan=UNTIMED)
        while reached <= times.max() + settings.wait and (more := next(unread, None)) is not None:
            more = with_stated_times(more, settings.time)
            _store(join, more, settings, label)
            if len(known := more.times[~np.isnan(more.times)]):
                reached, newest = max(reached, float(known.min())), max(newest, float(known.max()))
        keys = join.keys_of(rows, settings.key_in_records, record_places(rows, settings))
        keys = np.where(matches(settings.where, rows), keys, np.nan)
        is_overdue = ~np.isnan(keys) & (times + settings.wait < newest) & are_complete()
        labels = []
        for partners, time, has_waited in zip(join.partners_of(keys), times.tolist(), is_overdue, strict=True):
            found = join.first_near(reversed(partners), time)
            labels.append(found[3] if found else settings.default if has_waited else None)
        yield rows.having({**rows.columns, label: column_of(labels)})


def _store(join: WindowedJoin, outcomes: Rows, settings: OutcomeSettings, label: str) -> None:
    keys, labels = join.keys_of(outcomes, settings.key, outcome_places(outcomes, settings)), outcomes.categories(label)
    usable = ~np.isnan(keys) & ~labels.missing
    times = np.nan_to_num(outcomes.times[usable], nan=UNTIMED)
    join.add_partners(keys[usable], times, times, labels.take(usable).lookup(str, "").tolist())
