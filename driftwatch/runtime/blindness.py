"""Says why a monitor that reads its topic does not judge it, as a blind state and a sentence."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from driftwatch.config.models import MonitorSettings
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.status import Status
from driftwatch.table.column_types.inference import LIST
from driftwatch.table.parsing.durations import DAY, HOUR, duration_text
from driftwatch.table.parsing.times import time_text

#: The shares of skipped records are those among the latest so many, or up to twice as many. A rule of thumb.
RECENT_RECORDS = 500
_MISDATED = "are dated in the future, or far from the monitor's clock, by {source}"
#: A reason, the share of the records that may be skipped for it, and the state and the words for more.
#: docs/runbooks/Blind.md has them.
SKIPS = (
    ("no_group", 0.5, "skipping", 'have no value in "{group_by}"'),
    ("too_many_groups", 0.1, "skipping", "are of groups past `max_groups`"),
    ("out_of_time", 0.5, "out_of_time", _MISDATED),
    ("out_of_time", 0.1, "skipping", _MISDATED),
)
#: Records may be dated by the day, so their time stands still only if it stays within one hour for so long.
MAX_STANDSTILL = 2 * DAY

Problem = tuple[str, str]
#: A count of records, and of the skipped among them by reason.
Counts = tuple[int, Counter[str]]


class _Mark(NamedTuple):
    """A value that should keep changing, the wall clock when it last did, and the records that came in good time."""

    value: object
    at: float
    records: int


class _Recent:
    """Keeps two past readings of some counts, to tell the shares among the latest records."""

    def __init__(self, counts: Counts) -> None:
        self._earlier = self._recent = self._latest = counts

    def note(self, counts: Counts) -> None:
        self._latest = counts
        if counts[0] - self._recent[0] >= RECENT_RECORDS:
            self._earlier, self._recent = self._recent, counts

    def share(self, reason: str) -> float:
        """Gives the share of the latest records that were skipped for a reason, or 0 while those are too few."""
        records, skipped = self._latest[0] - self._earlier[0], self._latest[1][reason] - self._earlier[1][reason]
        return min(skipped / records, 1) if records >= RECENT_RECORDS else 0


class BlindnessWatch:
    """Follows what becomes of the records that a monitor reads."""

    def __init__(self, settings: MonitorSettings, pipeline: Pipeline) -> None:
        self._settings, self._pipeline = settings, pipeline
        self._source = f'"{settings.time}"' if settings.time else "Kafka's timestamp"
        self._records = self._future = 0
        self._of_monitor = _Recent((0, self._skips()))
        self._of_gates: dict[str, _Recent] = {}
        self._marks: dict[tuple[str, str], _Mark] = {}  # by group, and by what stands still

    def note(self, records: int, future: int) -> None:
        """Counts the records that the pipeline has just been given, and those kept from it for their future times."""
        if not records + future:
            return
        self._records, self._future = self._records + records, self._future + future
        gates = self._pipeline.gate_counts
        self._of_gates = {name: self._of_gates.get(name) or _Recent((0, Counter())) for name in gates}
        for name, gate in gates.items():
            self._of_gates[name].note((gate.decided, Counter(out_of_time=gate.refused)))
        self._of_monitor.note((self._records + self._future, self._skips()))
        known = {"", *self._pipeline.names}
        self._marks = {key: own for key, own in self._marks.items() if key[0] in known}

    def of_monitor(self) -> Iterator[Problem]:
        """Yields the problems of the records that reach no group."""
        settings, passed = self._settings, self._records - self._pipeline.skips["filtered"]
        yield from self._skipping(self._of_monitor)
        if self._came_in_vain(("", "where"), passed, self._records, settings.silent_after):
            yield "topic_silent", f"no record has passed `where` for {duration_text(settings.silent_after)}"

    def of_group(self, name: str, status: Status) -> Iterator[Problem]:
        """Yields the problems of one group, or of a monitor without groups, the gravest first."""
        settings, source, latest = self._settings, self._source, time_text(status.time)
        gates = self._pipeline.gate_counts
        gate = gates[owner := name if name in gates else settings.name]
        yield from self._skipping(self._of_gates[owner]) if owner in self._of_gates else ()
        if status.times_are_missing:
            yield "clock_stopped", f"the latest records have no time in {source}"
        # The first records after a silence need not move the clock yet.
        in_vain = self._came_in_vain((name, "time"), status.time and status.time // HOUR, status.rows, MAX_STANDSTILL)
        if in_vain >= status.ROWS_TO_MOVE_TIME and status.goes_by_time:
            yield "clock_stopped", f"records keep coming, but {source} has not got past {latest}"
        if self._came_in_vain((name, "gate"), (gate.decided, gate.held > 0), gate.held, MAX_STANDSTILL):
            yield "clock_stopped", f"{gate.held:,} records wait for more to bear out a jump in {source}"
        if settings.group_by and self._pipeline.silence_of(name) > settings.silent_after:
            yield "topic_silent", "this group's records have stopped, while others go on"
        if status.has_no_feature:
            has_lists = not settings.payload and LIST in (status.reference or {}).get("left_out", {}).values()
            hint = ". If a list holds the rows, name it in `payload: {rows: FIELD}`" * has_lists
            yield "no_features", f"no field of the reference is a feature that varies{hint}"

    def _skips(self) -> Counter[str]:
        """Gives the skips of records that reach no group. Of those out of time, these are the ones from the future."""
        return Counter({**self._pipeline.skips, "out_of_time": self._future})

    def _skipping(self, recent: _Recent) -> Iterator[Problem]:
        for reason, most, state, what in SKIPS:
            if (share := recent.share(reason)) > most:
                cause = what.format(group_by=self._settings.group_by, source=self._source)
                yield state, f"{share:.0%} of the latest records are not watched: they {cause}"

    def _came_in_vain(self, key: tuple[str, str], value: object, records: int, seconds: float) -> int:
        """Counts the records that have come since a value had stayed the same for so long."""
        mark, now = self._marks.get(key), time.monotonic()
        if mark is None or mark.value != value:
            mark = _Mark(value, now, records)
        mark = self._marks[key] = mark if now - mark.at > seconds else mark._replace(records=records)
        return records - mark.records
