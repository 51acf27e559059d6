"""A monitor's history in SQLite: a point and the details of each window, roll-ups of those, and a timeline.

A row is a pack of neighbouring points, which compress far better together. A full pack is rolled up into one point of
the next level, so that any range is a few hundred points. They are counted and not cut by the clock, as windows may
be seconds or weeks apart, or have no time at all.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Sequence
from threading import Lock
from typing import Any, NamedTuple

import msgspec

from driftwatch.store.codec import decode, encode
from driftwatch.store.records import EntryRecord, PointRecord

HISTORY_TABLES = ("history", "timeline")
PACK_SIZE = 8
#: So many single windows are kept, which is over 400 days of hourly ones, and so many roll-ups of each level.
MAX_WINDOWS, MAX_ROLL_UPS = 10_000, 2000
#: The series by which a roll-up picks the window whose details it keeps.
SEVERITY = "severity"
#: What is complete is kept for long, and so compressed at this level.
TIGHT_LEVEL = 9

_Series = tuple[str, str, int]  # a monitor, a lane and a level


class Moment(NamedTuple):
    """A place in a stream, and when it was noted by the wall clock."""

    row: int | None
    time: float | None
    noted: float


class _Pack(NamedTuple):
    id: int
    first: int  # the numbers of its windows
    last: int
    size: int  # its points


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
        query = "SELECT max(last) FROM history WHERE monitor = ? AND lane = ? AND level = 0"
        number, place = int(self._run(query, monitor, lane)[0][0] or 0) + 1, (moment.row, moment.time)
        point = PointRecord(number, 1, place, place, moment.noted, number, figures, {}, {})
        self._add((monitor, lane, 0), point, msgspec.Raw(msgspec.msgpack.encode(details)))

    def add_entry(self, monitor: str, entry: Entry) -> None:
        value = encode(entry.record, level=TIGHT_LEVEL)
        query = "INSERT INTO timeline (monitor, type, incident, row, time, noted, value) VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._run(query, monitor, entry.type, entry.incident, *entry.moment, value)

    def rename(self, monitor: str, new_name: str) -> None:
        for table in HISTORY_TABLES:
            self._run(f"UPDATE {table} SET monitor = ? WHERE monitor = ?", new_name, monitor)

    def forget_before(self, noted: float) -> None:
        """Drops the entries from before a time, and each point whose oldest window is."""
        self._run("DELETE FROM timeline WHERE noted < ?", noted)
        for (key,) in self._run("SELECT id FROM history WHERE noted < ?", noted):
            query = "SELECT monitor, lane, level, size, points, windows FROM history WHERE id = ?"
            ((monitor, lane, level, size, *values),) = self._run(query, key)
            points, windows = _unpacked(*values)
            if kept := [each for each in points if each.noted >= noted]:
                self._write(key, (monitor, lane, level), size, kept, windows)
            else:
                self._run("DELETE FROM history WHERE id = ?", key)

    def extent(self, monitor: str) -> tuple[bool, float, float] | None:
        """Says whether a monitor's points have times, and gives the first and the last time or else row."""
        query = "SELECT min(first_time), max(last_time), min(first_row), max(last_row) FROM history WHERE monitor = ?"
        for first, last, first_row, last_row in self._run(query, monitor):
            if first_row is not None:
                return (False, first_row, last_row) if first is None else (True, first, last)
        return None

    def points(self, monitor: str, lane: str, by_time: bool, span: tuple[float, float], most: int) -> list[PointRecord]:
        """Gives a lane's points within a span of times or rows, as finely as about `most` of them allow."""
        axis, levels = "time" if by_time else "row", defaultdict[int, list[_Pack]](list)
        query = f"""
            SELECT level, id, first, last, size FROM history
            WHERE monitor = ? AND lane = ? AND last_{axis} >= ? AND first_{axis} <= ? ORDER BY level, last
        """
        for level, *pack in self._run(query, monitor, lane, *span):
            levels[level].append(_Pack(*pack))
        points: list[PointRecord] = []
        for level in _nearest_first(levels, _finest_level(levels, most)):
            # Finer levels have what is not rolled up yet, and coarser ones what has been thinned.
            first, last = (points[0].number - points[0].windows, points[-1].number) if points else (math.inf, 0)
            ids = ", ".join(str(pack.id) for pack in levels[level] if pack.first <= first or pack.last > last)
            found = self._run(f"SELECT points FROM history WHERE id IN ({ids})")
            own = (each for (value,) in found for each in decode(value, list[PointRecord]))
            points += [each for each in own if each.number <= first or each.number - each.windows >= last]
            points.sort(key=lambda each: each.number)
        return [each for each in points if _meets(each, by_time, span)]

    def window(self, monitor: str, lane: str, number: int) -> Any:
        """Gives the details of a window, or None if they are no longer kept."""
        query = "SELECT windows FROM history WHERE monitor = ? AND lane = ? AND first <= ? AND last >= ? ORDER BY level"
        packs = (decode(value, dict[int, Any]) for (value,) in self._run(query, monitor, lane, number, number))
        return next((pack[number] for pack in packs if number in pack), None)

    def entries(
        self,
        monitor: str,
        types: Collection[str],
        most: int = -1,
        span: tuple[bool, float, float] = (False, -math.inf, math.inf),
    ) -> list[Entry]:
        """Gives the latest entries of some types, the oldest first. A `span` says first whether it is one of times."""
        by_time, since, until = span
        within = f"coalesce({'time' if by_time else 'row'}, 0) BETWEEN ? AND ?"
        where = f"monitor = ? AND type IN ({', '.join('?' * len(types))}) AND {within}"
        return self._entries(where, most, monitor, *types, since, until)

    def follows(self, monitor: str, kind: str, incident: str) -> bool:
        """Says whether an entry of some type has come since an incident's end."""
        ended = "SELECT max(id) FROM timeline WHERE +monitor = ?1 AND incident = ?3 AND type = 'incident_resolved'"
        query = f"SELECT 1 FROM timeline WHERE monitor = ?1 AND type = ?2 AND id > ({ended}) LIMIT 1"
        return bool(self._run(query, monitor, kind, incident))

    def entries_of(self, monitor: str, incident: str) -> list[Entry]:
        return self._entries("+monitor = ? AND incident = ?", -1, monitor, incident)

    def _add(self, series: _Series, point: PointRecord, details: msgspec.Raw | None) -> None:
        """Adds a point to the last pack of a series."""
        where, key, size = "monitor = ? AND lane = ? AND level = ?", None, 0
        points, windows = list[PointRecord](), dict[int, msgspec.Raw]()
        query = f"SELECT id, size, points, windows FROM history WHERE {where} ORDER BY last DESC LIMIT 1"
        if (found := self._run(query, *series)) and found[0][1] < PACK_SIZE:
            key, size, *values = found[0]
            points, windows = _unpacked(*values)
        points, windows = [*points, point], windows | ({point.worst: details} if details else {})
        self._write(key, series, size + 1, points, windows)
        if size + 1 == PACK_SIZE:
            rolled, (monitor, lane, level) = _rolled_up(points), series
            self._add((monitor, lane, level + 1), rolled, windows.get(rolled.worst))
            kept = (MAX_ROLL_UPS if level else MAX_WINDOWS) * PACK_SIZE**level
            self._run(f"DELETE FROM history WHERE {where} AND last <= ?", *series, point.number - kept)

    def _write(
        self, key: int | None, series: _Series, size: int, points: list[PointRecord], windows: dict[int, msgspec.Raw]
    ) -> None:
        """Stores a pack, with the details of its own points. Its `size` also counts those that it has forgotten."""
        rows, times = zip(*(end for each in points for end in (each.first, each.last)), strict=True)
        times = tuple(each for each in times if each is not None)
        numbers = points[0].number - points[0].windows + 1, points[-1].number
        bounds = *numbers, min(rows), max(rows), min(times, default=None), max(times, default=None)
        details = {each.worst: windows[each.worst] for each in points if each.worst in windows}
        values = [encode(each, level=TIGHT_LEVEL if size == PACK_SIZE else 1) for each in (points, details)]
        row = key, *series, size, *bounds, min(each.noted for each in points), *values
        self._run(f"REPLACE INTO history VALUES ({', '.join('?' * len(row))})", *row)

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


def _unpacked(points: bytes, windows: bytes) -> tuple[list[PointRecord], dict[int, msgspec.Raw]]:
    return decode(points, list[PointRecord]), decode(windows, dict[int, msgspec.Raw])


def _finest_level(levels: dict[int, list[_Pack]], most: int) -> int:
    """Picks the lowest level with few enough points, counting those that coarser ones have from before it."""
    for level, packs in levels.items():
        count, first = sum(pack.size for pack in packs), packs[0].first
        for coarser in (own for other, own in levels.items() if other > level):
            count, first = count + sum(pack.size for pack in coarser if pack.last < first), min(first, coarser[0].first)
        if count <= most:
            return level
    return max(levels, default=0)


def _nearest_first(levels: Collection[int], chosen: int) -> list[int]:
    return sorted(levels, key=lambda level: (level > chosen, abs(level - chosen)))


def _meets(point: PointRecord, by_time: bool, span: tuple[float, float]) -> bool:
    first, last = (time if by_time else row for row, time in (point.first, point.last))
    return first is not None and last is not None and last >= span[0] and first <= span[1]


def _rolled_up(records: Sequence[PointRecord]) -> PointRecord:
    """Gives each series its mean and its ends, so that a short dip still shows."""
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
    first, last, windows = records[0], records[-1], sum(each.windows for each in records)
    return PointRecord(last.number, windows, first.first, last.last, first.noted, worst, mean, low, high)
