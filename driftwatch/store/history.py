"""A monitor's history in SQLite: a point and the details of each window, roll-ups of the points, and a timeline.

Every few points of one level are rolled up into one of the next, so that any range is a few hundred points. They
are counted and not cut by the clock, since windows may be seconds or weeks apart, or have no time at all.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Sequence
from threading import Lock
from typing import Any, NamedTuple

from driftwatch.store.codec import decode, encode
from driftwatch.store.records import EntryRecord, PointRecord

HISTORY_TABLES = ("points", "windows", "timeline")
#: So many points are rolled up into one.
ROLLED_UP = 8
#: So many single windows are kept, which is over 400 days of hourly ones, and so many roll-ups of each level.
MAX_WINDOWS, MAX_ROLL_UPS = 10_000, 2000
#: The series by which a roll-up picks the window that is kept for as long as itself.
SEVERITY = "severity"
#: History is written once and kept for long, so it is packed more tightly than the state.
PACKING_LEVEL = 9


class Moment(NamedTuple):
    """A place in a stream, and when it was noted by the wall clock."""

    row: int | None
    time: float | None
    noted: float


class Point(NamedTuple):
    number: int  # of its last window, as are the row and the time
    row: int
    time: float | None
    record: PointRecord


class Entry(NamedTuple):
    type: str
    incident: str | None
    moment: Moment
    record: EntryRecord


class HistoryStore:
    """Writes within the state's transaction, so that history counts only with a save. Any thread may read."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database: sqlite3.Connection | None = database
        self._lock = Lock()

    def close(self) -> None:
        """Waits for a reader, after which the database may be closed. Later ones find nothing."""
        with self._lock:
            self._database = None

    def add_window(self, monitor: str, lane: str, moment: Moment, figures: dict[str, float], details: Any) -> None:
        """Adds a lane's next window, rolls up what it completes, and thins what has become too much."""
        assert moment.row is not None
        series, number = (monitor, lane), self._last_number(monitor, lane, 0) + 1
        value = encode(details, level=PACKING_LEVEL)
        self._run("INSERT INTO windows VALUES (NULL, ?, ?, ?, ?, ?)", *series, number, moment.noted, value)
        record = PointRecord(1, (moment.row, moment.time), number, figures, {}, {})
        self._add_point(series, 0, Point(number, moment.row, moment.time, record), moment.noted)

    def add_entry(self, monitor: str, entry: Entry) -> None:
        value = encode(entry.record, level=PACKING_LEVEL)
        self._run("INSERT INTO timeline VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", monitor, *entry[:2], *entry.moment, value)

    def rename(self, monitor: str, new_name: str) -> None:
        for table in HISTORY_TABLES:
            self._run(f"UPDATE {table} SET monitor = ? WHERE monitor = ?", new_name, monitor)

    def forget_before(self, noted: float) -> None:
        for table in HISTORY_TABLES:
            self._run(f"DELETE FROM {table} WHERE noted < ?", noted)

    def extent(self, monitor: str) -> tuple[bool, float, float] | None:
        """Says whether a monitor's points have times, and gives the first and the last time or else row."""
        query = "SELECT min(time), max(time), min(row), max(row) FROM points WHERE monitor = ?"
        for first, last, first_row, last_row in self._run(query, monitor):
            if first_row is not None:
                return (False, first_row, last_row) if first is None else (True, first, last)
        return None

    def points(self, monitor: str, lane: str, by_time: bool, span: tuple[float, float], most: int) -> list[Point]:
        """Gives a lane's points within a span of times or rows, as finely as `most` of them allow."""
        query = f"""
            SELECT level, number, id FROM points
            WHERE monitor = ? AND lane = ? AND {"time" if by_time else "row"} BETWEEN ? AND ? ORDER BY level, number
        """
        levels = defaultdict[int, list[tuple[int, int]]](list)
        for level, *own in self._run(query, monitor, lane, *span):
            levels[level].append((own[0], own[1]))
        chosen: list[tuple[int, int]] = []
        for level in sorted(levels):
            chosen = levels[level]
            # Finer levels have what is not rolled up yet, and coarser ones what has been thinned.
            for other in sorted(levels, key=lambda other: abs(other - level)):
                earlier = [own for own in levels[other] if other > level and own[0] < chosen[0][0]]
                chosen = [
                    *earlier,
                    *chosen,
                    *(own for own in levels[other] if other < level and own[0] > chosen[-1][0]),
                ]
            if len(chosen) <= most:
                break
        return self._points(f"id IN ({', '.join(str(own) for _, own in chosen)})")

    def window(self, monitor: str, lane: str, number: int) -> Any:
        """Gives the details of a window, or None if they are no longer kept."""
        query = "SELECT value FROM windows WHERE monitor = ? AND lane = ? AND number = ?"
        return next((decode(value, dict[str, Any]) for (value,) in self._run(query, monitor, lane, number)), None)

    def entries(self, monitor: str, types: Collection[str], most: int = -1) -> list[Entry]:
        """Gives the latest entries of some types, the oldest first."""
        return self._entries(f"monitor = ? AND type IN ({', '.join('?' * len(types))})", most, monitor, *types)

    def entries_of(self, monitor: str, incident: str) -> list[Entry]:
        return self._entries("+monitor = ? AND incident = ?", -1, monitor, incident)

    def _add_point(self, series: tuple[str, str], level: int, point: Point, noted: float) -> None:
        value = encode(point.record, level=PACKING_LEVEL)
        self._run("INSERT INTO points VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", *series, level, *point[:3], noted, value)
        where, after = "monitor = ? AND lane = ? AND level = ? AND number > ?", self._last_number(*series, level + 1)
        if self._run(f"SELECT count(*) FROM points WHERE {where}", *series, level, after)[0][0] < ROLLED_UP:
            return
        waiting = self._points(where, *series, level, after)
        for start in range(0, len(waiting) - ROLLED_UP + 1, ROLLED_UP):
            self._add_point(series, level + 1, _rolled_up(waiting[start : start + ROLLED_UP]), noted)
        self._thin(series, level, point.number - (MAX_ROLL_UPS if level else MAX_WINDOWS) * ROLLED_UP**level)

    def _thin(self, series: tuple[str, str], level: int, last: int) -> None:
        """Drops a level's points up to a number, with their windows, but for those that a roll-up stands for."""
        where = "monitor = ? AND lane = ? AND level = ? AND number"
        for point in self._points(f"{where} <= ?", *series, level, last):
            above = self._points(f"{where} >= ?", *series, level + 1, point.number, most=1)
            if not any(each.record.worst == point.record.worst for each in above):
                self._run(
                    "DELETE FROM windows WHERE monitor = ? AND lane = ? AND number = ?", *series, point.record.worst
                )
        self._run(f"DELETE FROM points WHERE {where} <= ?", *series, level, last)

    def _last_number(self, monitor: str, lane: str, level: int) -> int:
        query = "SELECT max(number) FROM points WHERE monitor = ? AND lane = ? AND level = ?"
        return int(self._run(query, monitor, lane, level)[0][0] or 0)

    def _points(self, where: str, *values: object, most: int = -1) -> list[Point]:
        found = self._run(
            f"SELECT number, row, time, value FROM points WHERE {where} ORDER BY number LIMIT ?", *values, most
        )
        return [Point(number, row, time, decode(value, PointRecord)) for number, row, time, value in found]

    def _entries(self, where: str, most: int, *values: object) -> list[Entry]:
        query = f"SELECT type, incident, row, time, noted, value FROM timeline WHERE {where} ORDER BY id DESC LIMIT ?"
        found = reversed(self._run(query, *values, most))
        return [
            Entry(kind, incident, Moment(*moment), decode(value, EntryRecord))
            for kind, incident, *moment, value in found
        ]

    def _run(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall() if self._database else []


def _rolled_up(points: Sequence[Point]) -> Point:
    """Gives each series its mean and its ends, so that a short dip still shows."""
    records = [each.record for each in points]
    mean, low, high = {}, {}, {}
    for name in dict.fromkeys(name for each in records for name in each.mean):
        own = [each for each in records if name in each.mean]
        least = min(each.low.get(name, each.mean[name]) for each in own)
        most = max(each.high.get(name, each.mean[name]) for each in own)
        mean[name] = least
        if least < most:
            windows = sum(each.windows for each in own)
            mean[name] = float(f"{math.fsum(each.mean[name] * (each.windows / windows) for each in own):.5g}")
            low[name], high[name] = least, most
    worst = max(reversed(records), key=lambda each: each.high.get(SEVERITY, each.mean.get(SEVERITY, 0))).worst
    record = PointRecord(sum(each.windows for each in records), records[0].first, worst, mean, low, high)
    return points[-1]._replace(record=record)
