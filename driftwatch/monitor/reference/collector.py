"""Collects the first reference from the start of a stream: a number of rows, or a sample of a span of time."""

import math
from collections.abc import Sequence

import numpy as np

from driftwatch.monitor.fields import EARLY_CHECK_ROWS
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.windows.clock import MIN_AGREEING_ROWS
from driftwatch.monitor.windows.reservoir import Reservoir, TypeRows, only_labels
from driftwatch.monitor.windows.sizing import (
    MAX_WAIT_FOR_GOOD_REFERENCE,
    REFERENCE_SAMPLE,
    Traffic,
    is_complete_reference,
    reference_rows,
    reference_spans,
)
from driftwatch.monitor.windows.time_gate import FAR, LONG, MAX_AGREEING_ROWS
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.store.records import CollectorRecord, copied
from driftwatch.table.chunk import Chunk, load_all
from driftwatch.table.packing import ORDINARY_WIDTH
from driftwatch.table.parsing.durations import DAY, HOUR, WEEK
from driftwatch.table.rows import Rows, unknown_stamps
from driftwatch.table.settings import covers
from driftwatch.table.wide_rows import gathered, value_counts

#: Provisional verdicts come at this row and at each doubling, as docs/configuration.md says. A rule of thumb.
FIRST_PROVISIONAL_ROW = 1000
#: A reference by time is sampled in so many equal parts: one for each hour of a week.
REFERENCE_RESERVOIRS = WEEK // HOUR
#: So few rows before a stream's first silence of over a day are not its start, as docs/state.md says.
MAX_HEAD_ROWS = 500
#: A longer silence in the first week is an outage, as docs/configuration.md says. Records may be dated by the day.
MAX_ORDINARY_SILENCE = 36 * HOUR


class Collector:
    """The rows so far of the first reference. The engine feeds it up to `next_row` or `next_time`, and then acts."""

    def __init__(self, settings: EngineSettings) -> None:
        self._settings = settings
        self.count = self.kept = 0  # all rows, and those outside expected periods
        self.passed_over = False  # whether an expected period has left a hole
        self.wanted = reference_rows(settings, has_times=True)  # rows, or None for a span of time
        self.span = next(reference_spans(settings))
        self.start = self.reached = math.nan  # the span of time that the closed reservoirs cover
        self.closed: list[Chunk] = []
        self.open = self._reservoir()

    @property
    def next_row(self) -> int:
        """The row of the next early check, provisional verdict or complete reference."""
        provisional = FIRST_PROVISIONAL_ROW << (self.count // FIRST_PROVISIONAL_ROW).bit_length()
        stop = self.count + self.wanted - self.kept if self.wanted else provisional
        return min(stop, EARLY_CHECK_ROWS) if self.count < EARLY_CHECK_ROWS else stop

    @property
    def next_time(self) -> float:
        """The event time at which the open reservoir closes, or infinity while only rows count."""
        if self.wanted or math.isnan(self.start):
            return math.inf
        return min(self.reached + self._step, self.start + self.span)

    @property
    def awaits_time(self) -> bool:
        """Whether collecting cannot begin until a record has a time."""
        return not self.wanted and math.isnan(self.start)

    @property
    def _step(self) -> int:
        """The seconds that one reservoir covers."""
        return max(self.span // REFERENCE_RESERVOIRS, 1) if self._settings.reference.span else HOUR

    @property
    def progress(self) -> float:
        """The share of the reference that has been collected, from 0 to 1."""
        return self.kept / self.wanted if self.wanted else float(np.nan_to_num((self.reached - self.start) / self.span))

    def add(self, rows: Rows, typed: TypeRows) -> None:
        """Takes rows, and keeps those that fall into no expected period."""
        expected = self._settings.is_expected(rows.times)
        self.count, self.kept = self.count + len(rows), self.kept + len(rows) - int(expected.sum())
        self.passed_over |= bool(expected.any())
        if expected.any():
            self.open.add(typed(rows).take(~expected))  # their fields count as seen all the same
        else:
            self.open.add(rows, typed)

    def start_at(self, time: float) -> None:
        self.start = self.reached = time
        self.open.size = self._sample_size

    def has_only_a_stray_head(self, now: float) -> bool:
        """Says whether the rows so far are a handful from well before the stream, or any number from far before it."""
        if now - self.reached > FAR and self.count == self.kept and self.reached - self.start < self.span - DAY:
            return True
        most = MAX_AGREEING_ROWS + MIN_AGREEING_ROWS if now - self.reached > LONG else MAX_HEAD_ROWS
        return now - self.reached > DAY and self.count <= (most if self.count == self.kept else MIN_SAMPLE_ROWS)

    def start_anew(self, time: float) -> int:
        """Starts a span of time again, and says how many rows that drops. A number of rows goes on as it is."""
        return 0 if self.wanted else self.drop_rows(time)

    def drop_rows(self, time: float) -> int:
        """Starts again at a time, and says how many rows that drops."""
        dropped, self.kept, self.closed, self.passed_over = self.kept, 0, [], False
        self.span = next(reference_spans(self._settings))
        self.start = self.reached = time
        self.open = self._reservoir()
        return dropped

    def count_rows_instead(self) -> None:
        """Changes from a span of time to a number of rows, for a stream that turns out to have no times."""
        self.wanted = reference_rows(self._settings, has_times=False)
        self.open.size = self._sample_size

    def advance_to(self, now: float) -> bool:
        """Closes the open reservoir, and says whether the reference is complete. A span that holds too little grows."""
        if (rows := self.open.rows()) is not None:
            self.closed.append(Chunk(rows))
        self.reached = min(now - (now - self.start) % self._step, self.start + self.span)
        self.open = self._reservoir()
        if now < self.start + self.span:
            return False
        self.reached = self.start + self.span
        if self._starts_after_an_outage():
            return now >= self.start + self.span and self.advance_to(now)
        # A hole would leave some hours of the week with nothing to be compared with.
        has_hole, self.passed_over = self.passed_over and self.span < MAX_WAIT_FOR_GOOD_REFERENCE, False
        may_end = self.kept and (self._settings.reference.span or not has_hole)
        if may_end and is_complete_reference(self._settings, self.traffic()):
            return True
        self.span = next(reference_spans(self._settings, after=self.span))
        return False

    def rows(self) -> Rows:
        """Gives the sample of all that has been collected."""
        named = self._settings.named_fields
        rows = gathered(self._parts(), REFERENCE_SAMPLE * ORDINARY_WIDTH, named)
        if len(rows) == self.kept:
            return rows
        # Whether a sample still has the empty column of a rare field would depend on the batches.
        counts = value_counts([rows])
        return rows.only([name for name in counts if counts[name] or any(covers(each, name) for each in named)])

    def traffic(self) -> Traffic:
        label = self._settings.label
        return Traffic.of(only_labels(self._parts(), label), label, self.kept, self.span)

    def to_record(self) -> CollectorRecord:
        return copied(CollectorRecord, self, open=self.open.to_record())

    def restore(self, record: CollectorRecord) -> None:
        self.count, self.kept, self.wanted, self.span = record.count, record.kept, record.wanted, record.span
        self.start, self.reached, self.passed_over = record.start, record.reached, record.passed_over
        self.closed, self.open = record.closed, self._reservoir(record.open.parts)

    def _starts_after_an_outage(self) -> bool:
        """Moves a first week that would do past a long silence in it, whose weekdays it would lack for good.

        That happens once, since the silence may come every week.
        """
        if self._settings.reference.span or self.span != WEEK or not self.count == self.kept > 0:
            return False
        times = np.concatenate(
            [[self.start], np.fmax(only_labels(self._parts(), None).times, self.start), [self.reached]]
        )
        ends = times[1:][np.diff(times) > MAX_ORDINARY_SILENCE]
        if not len(ends) or not self.traffic().suffices_as_reference():
            return False
        self.start += (ends[-1] - self.start) // self._step * self._step
        self.closed = [each for each in self.closed if each.load().times[-1] >= self.start]
        self.kept = round(sum(each.load().weights.sum() for each in self.closed))
        return True

    def _parts(self) -> list[Rows]:
        return [Rows({}, unknown_stamps(0)), *load_all(self.closed), *filter(None, [self.open.rows()])]

    @property
    def _sample_size(self) -> int | None:
        """The size of the open reservoir. By rows it has room for all, unless they are very wide."""
        if self.wanted:
            return max(self.wanted, REFERENCE_SAMPLE)
        return None if self.awaits_time else REFERENCE_SAMPLE // REFERENCE_RESERVOIRS

    def _reservoir(self, parts: Sequence[Chunk] = ()) -> Reservoir:
        return Reservoir(self._sample_size, self._settings.label, parts, named=self._settings.named_fields)
