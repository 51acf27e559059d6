"""Joins records with labels that come later on another topic: a windowed stream-to-stream left join.

Labels that have not come yet are censored (Chapelle, 2014, "Modeling delayed feedback in display advertising"). No
model of the delay is fitted here. A record is mature at the age `wait`, and is released with the label that it had by
then. Reference and window are so censored at the same age, and a class that is labelled sooner does not look like
drift.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.errors import InputError
from driftwatch.monitor.fields import EARLY_CHECK_ROWS
from driftwatch.monitor.joins.keys import KEY_HASH_RANGE, with_made_up_keys
from driftwatch.monitor.joins.matching import MatchWatch
from driftwatch.monitor.joins.outcome_places import PlaceCheck, outcome_places, record_places
from driftwatch.monitor.joins.progress import JoinProgress
from driftwatch.monitor.joins.waiting_room import WaitingRoom
from driftwatch.monitor.joins.windowed import WindowedJoin
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.stages.base import LABELLED_RECORDS, OUTCOMES, RECORDS, Stage, StreamBatch
from driftwatch.monitor.status import LabelStatus
from driftwatch.monitor.windows.clock import Clock
from driftwatch.monitor.windows.time_gate import TimeGate, with_stated_times
from driftwatch.store.records import JoinProgressRecord, LabelJoinRecord, MatchWatchRecord, PartnerRow, copied
from driftwatch.table.chunk import Chunk, load_all
from driftwatch.table.columns import Numbers, column_of
from driftwatch.table.field_names import no_such_field
from driftwatch.table.filters import matches
from driftwatch.table.rows import Rows
from driftwatch.table.settings import KEY_COLUMN, WAIT_COLUMN, covers
from driftwatch.table.wide_rows import gathered, value_counts

#: One `wait` is cut into so many slots of time, whose records are released together. A rule of thumb.
SLOTS_PER_WAIT = 240
#: The newest slot's records go to the waiting room at so many rows or batches. Both are rules of thumb.
MAX_BUFFERED_ROWS, MAX_BUFFERED_BATCHES = 5000, 200
#: The rate of records is extrapolated from no smaller share of `wait`, or a first burst would set it. A rule of thumb.
MIN_ELAPSED_SHARE = 1 / 30
#: A slot is not tested if gaps in the outcomes may have cost a class a larger share of its labels. A rule of thumb;
#: docs/lifecycle.md states it.
MAX_LOST_LABEL_SHARE = 0.02

#: Cuts the batch that has just been handed on into parts, each with the columns that are to wait for labels.
ColumnsToKeep = Callable[[Rows], Iterable[tuple[Rows, list[str]]]]


class LabelJoin(Stage):
    """The stage that hands each record on twice: at once, and again with its label when it is `wait` old."""

    name, inputs = "label_join", (RECORDS, OUTCOMES)

    def __init__(
        self, settings: EngineSettings, room: WaitingRoom, secret: bytes, columns_to_keep: ColumnsToKeep | None = None
    ) -> None:
        """Starts an empty join that hashes keys under the `secret`, and by default keeps all columns with a use."""
        self._columns_to_keep = columns_to_keep or (lambda rows: [(rows, list(filter(settings.wants, rows.names)))])
        assert settings.outcomes and settings.label
        self._settings, self._outcomes, self._label = settings, settings.outcomes, settings.label
        self._room, self._join = room, WindowedJoin(room, secret, self._outcomes.wait)
        self._places = PlaceCheck(self._outcomes)
        self._slot_seconds = self._outcomes.wait / SLOTS_PER_WAIT
        self.progress = JoinProgress()
        self.matching = MatchWatch()
        self.buffer: list[Chunk] = []  # of the newest slot
        # An outcome that comes long after its own time may still be in time for its record.
        self.gates = {RECORDS: TimeGate(settings.goes_by_time), OUTCOMES: TimeGate(False, finds_replays=False)}

    def process(self, batch: StreamBatch) -> Iterator[StreamBatch]:
        field = self._outcomes.time if batch.stream == OUTCOMES else self._settings.time
        for passed, back_to in self.gates[batch.stream].admit(with_stated_times(batch.rows, field)):
            if batch.stream == OUTCOMES:
                self._add_outcomes(passed, back_to)
            else:
                yield from self._process_records(passed.having(dict(passed.columns.items())), back_to)
            yield from (StreamBatch(LABELLED_RECORDS, rows) for rows in self._release())

    def labels_so_far(self, rows: Rows, now: float) -> Rows:
        """Gives arrived records the labels that they had by a time, and their ages by the outcomes' clock."""
        now = float(np.fmin(now, np.fmax(self.progress.outcome_clock.now, -np.inf)))
        ages = np.clip(now - rows.times, 0, self._outcomes.wait)
        labels = [own and own[3] for own in self._latest_outcomes(rows, now)]
        return rows.having({**rows.columns, self._label: column_of(labels), WAIT_COLUMN: Numbers(ages)})

    def wants(self, stream: str, field: str) -> bool:
        if stream == RECORDS:
            return any(covers(field, name) for name in self._outcomes.record_fields)
        # Until one outcome has been of use, all fields are read, to have a name to suggest.
        needed = self._settings.outcome_fields.values()
        return any(covers(field, name) for name in needed) or not self.progress.usable_outcomes

    def lead(self, stream: str) -> float:
        return self.progress.outcome_clock.now - self.progress.record_clock.now

    def to_record(self) -> LabelJoinRecord:
        own = self.progress
        clocks = {"record_clock": own.record_clock.to_record(), "outcome_clock": own.outcome_clock.to_record()}
        gates = {stream: gate.to_record() for stream, gate in self.gates.items()}
        progress, matching = copied(JoinProgressRecord, own, **clocks), copied(MatchWatchRecord, self.matching)
        return LabelJoinRecord(progress, list(self.buffer), gates, matching)

    def restore(self, record: LabelJoinRecord) -> None:
        own = record.progress
        clocks = {"record_clock": copied(Clock, own.record_clock), "outcome_clock": copied(Clock, own.outcome_clock)}
        self.progress, self.buffer = copied(JoinProgress, own, **clocks), record.buffer
        self.matching = copied(MatchWatch, record.matching)
        for stream, gate in self.gates.items():
            gate.restore(record.gates[stream])

    def start_anew(self) -> None:
        """Accepts the times and the share of matches as they are now."""
        self.progress.gaps += self._losses(self.matching.accept_loss())
        for gate in self.gates.values():
            gate.start_anew()

    def note_filtered(self, raw: Rows) -> None:
        """Takes records that a filter has dropped, so that their outcomes do not seem to match none."""
        if self._outcomes.default is not None:
            keys = self._keys_of_records(raw)
            self._note_keys(
                keys, np.fmax(with_stated_times(raw, self._settings.time).times, self.progress.record_clock.now)
            )

    def forget_spare_outcomes(self) -> None:
        """Drops the outcomes that no record waits for. Call it only when the records have stopped.

        They count as a gap, in case their records come after all.
        """
        progress, reach = self.progress, self._outcomes.wait + self._slot_seconds
        first = float(np.fmax(progress.record_clock.now + reach, -np.inf))
        last = progress.outcome_clock.now - 2 * self._outcomes.wait
        if last > first and self._room.forget_partners(last, first):
            progress.gaps = [*(gap for gap in progress.gaps if gap[0] != first), (first, last)]

    @property
    def status(self) -> LabelStatus:
        return self.progress.status(self._outcomes, self._slot_seconds, self._losses(self.matching.loss))

    def _keys_of_records(self, rows: Rows) -> Floats:
        if not self.progress.matched:
            self._places.note_records(rows)
        return self._join.keys_of(rows, self._outcomes.key_in_records, record_places(rows, self._outcomes))

    def _process_records(self, rows: Rows, back_to: float | None) -> Iterator[StreamBatch]:
        """Hands on decoded records, and lets them wait. A served model's estimates need each one's key."""
        keys = self._keys_of_records(rows)
        arriving = rows
        if self._settings.prediction:
            known = Numbers(np.where(matches(self._outcomes.where, rows), keys, np.nan))
            arriving = rows.having({**rows.columns, KEY_COLUMN: known})
        yield StreamBatch(RECORDS, arriving, back_to)
        if back_to is not None and back_to < self.progress.record_clock.now:
            self._drop_records_after(back_to)
        done = 0
        for part, kept in self._columns_to_keep(rows):
            self._add_records(part, kept, keys[done : (done := done + len(part))])

    def _add_records(self, raw: Rows, kept: list[str], keys: Floats) -> None:
        """Puts the `kept` columns of the records that can get a label into their slots of time."""
        progress, name = self.progress, self._outcomes.key_in_records
        times = progress.record_clock.read(raw.times)
        usable = matches(self._outcomes.where, raw) & ~np.isnan(keys) & ~np.isnan(times)
        progress.records += len(raw)
        if progress.records >= EARLY_CHECK_ROWS and not progress.offered and not usable.any():
            if np.isnan(times).all():
                raise InputError(
                    "time: late labels need the records' times, and they have none. Name the field that holds them."
                )
            if np.isnan(keys).all():
                raise no_such_field("outcomes.key", name, raw.columns, "the first records")
        rows = raw.only(kept).stamped(time=times)
        rows = rows.having({**rows.columns, KEY_COLUMN: Numbers(keys)}).take(usable)
        self._note_keys(keys, times)
        slots = (rows.times // self._slot_seconds).astype(np.int64)
        for part in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(slots)) + 1) if len(rows) else ():
            self._admit(int(slots[part[0]]), rows.take(part))

    def _note_keys(self, keys: Floats, times: Floats) -> None:
        if self._outcomes.default is not None:
            keys, times = keys[~np.isnan(times)], times[~np.isnan(times)]
            sampled = self.matching.sampled(keys, times, self._outcomes.wait)
            self._room.add_keys(keys[sampled].astype(np.int64).tolist(), times[sampled].tolist())

    def _drop_records_after(self, time: float) -> None:
        """Sets the records' clock back from a wrong time, under which some would wait for ever."""
        progress, last = self.progress, time // self._slot_seconds
        self._flush(max(progress.waiting, default=0))
        for slot in [each for each in progress.waiting if each > last]:
            progress.unjudged += progress.waiting.pop(slot)[0]
            deque(self._room.take_records(slot), maxlen=0)
        progress.offered = {slot: count for slot, count in progress.offered.items() if slot <= last}
        progress.record_clock = Clock(time)
        self.matching.checked_until = min(self.matching.checked_until, time)

    def _add_outcomes(self, raw: Rows, back_to: float | None) -> None:
        """Stores each outcome's hashed key, label and time, and notes gaps in the stream of outcomes."""
        progress, settings = self.progress, self._outcomes
        if (time := back_to) is not None and time < progress.outcome_clock.now:
            progress.outcome_clock = Clock(time)
            self.matching.checked_until = min(self.matching.checked_until, time)
            progress.gaps = [(first, min(last, time)) for first, last in progress.gaps if first < time]
        seen = np.fmax(raw.times, progress.note_outcome_times(raw.times, settings))
        stated = with_stated_times(raw, settings.time).times
        keys = self._join.keys_of(raw, settings.key, outcome_places(raw, settings))
        labels = raw.categories(self._label)
        if not progress.matched:
            self._places.note_outcomes(raw)
        usable = ~np.isnan(keys) & ~labels.missing & ~np.isnan(seen)
        progress.outcomes += len(raw)
        progress.usable_outcomes += int(usable.sum())
        if progress.outcomes >= EARLY_CHECK_ROWS and not progress.usable_outcomes:
            if np.isnan(seen).all():
                raise InputError("outcomes.time: the outcomes have no times. Name the field that holds them.")
            filled = list(+value_counts([raw]))
            self._settings.check_outcome_fields(filled, "the first outcomes")
            raise InputError(f'label: none of the first outcomes has both "{settings.key}" and "{self._label}"')
        if settings.default is not None:  # one without a key or a label is kept as a miss
            usable, keys = ~np.isnan(seen), with_made_up_keys(keys, progress.outcomes - len(raw))
        # Twice the rate, since an outcome may come before its record, and the rate may have risen by then.
        usable &= keys < 2 * max((rate for _, rate in progress.waiting.values()), default=1) * KEY_HASH_RANGE
        contents = labels.take(usable).lookup(str, "").tolist()
        self._join.add_partners(keys[usable], seen[usable], np.fmin(stated, seen)[usable], contents)

    def _release(self) -> Iterator[Rows]:
        """Yields the records that are mature by the outcomes' clock, which stands still while outcomes are held up."""
        progress, wait = self.progress, self._outcomes.wait
        while len(progress.waiting) > 1:
            slot = min(progress.waiting)
            start = slot * self._slot_seconds
            is_due = progress.outcome_clock.now > start + self._slot_seconds + wait
            # While outcomes are held up, records pile up until they reach the bound. Then the oldest go.
            if not is_due and sum(size for size, _ in progress.waiting.values()) <= 2 * self._outcomes.max_waiting:
                break
            size, _ = progress.waiting.pop(slot)
            self._check_matches(start + self._slot_seconds + wait)
            progress.gaps = [gap for gap in progress.gaps if gap[1] > start]
            # Outcomes from before the first one read may have been lost to the topic's retention.
            has_begun = start >= progress.first_outcome
            progress.is_incomplete = (
                not is_due
                or progress.lost_share(start, self._slot_seconds, wait, self._losses(self.matching.loss))
                > MAX_LOST_LABEL_SHARE
            )
            progress.unjudged += size * (progress.is_incomplete or not has_begun)
            parts = [
                self._labelled(rows)
                for rows in self._room.take_records(slot)
                if has_begun and not progress.is_incomplete
            ]
            self._room.forget_partners(start - wait)
            if parts:
                progress.note_released(sum(found for _, found in parts), sum(len(rows) for rows, _ in parts))
                yield from (rows for rows, _ in parts)
        self._check_matches(math.inf)

    def _check_matches(self, until: float) -> None:
        """Looks at the outcomes before a time, as far as all of that time and their records should have come."""
        progress, watch = self.progress, self.matching
        until = float(np.min([until, progress.outcome_clock.now, progress.record_clock.now]))
        if self._outcomes.default is not None and until > watch.checked_until:
            ended = watch.check(self._room.matches(watch.checked_until, until, watch.rate * KEY_HASH_RANGE))
            progress.gaps += self._losses(*ended)
            watch.checked_until = until

    def _losses(self, *spans: tuple[float, float] | None) -> list[tuple[float, float]]:
        """Picks the spans of lost matches that outlast a slot, which a burst of other outcomes does not."""
        return [span for span in spans if span and span[1] - span[0] > self._slot_seconds]

    def _admit(self, slot: int, rows: Rows) -> None:
        """Lets one slot's records wait. Past half of `max_waiting`, it samples them by the hash of their key."""
        progress, half = self.progress, self._outcomes.max_waiting / 2
        if progress.waiting and slot not in progress.waiting:
            self._flush(max(progress.waiting))
        progress.offered = {
            earlier: count for earlier, count in progress.offered.items() if earlier > slot - SLOTS_PER_WAIT
        }
        offered = sum(progress.offered.values()) + np.arange(1, len(rows) + 1)
        elapsed = max((slot + 1 - min(progress.offered, default=slot)) / SLOTS_PER_WAIT, MIN_ELAPSED_SHARE)
        rates = np.where(offered <= half, 1, half * elapsed / offered)
        progress.offered[slot] = progress.offered.get(slot, 0) + len(rows)
        admitted = rows.take(rows.numbers(KEY_COLUMN) < rates * KEY_HASH_RANGE)
        size, rate = progress.waiting.get(slot, (0, 0.0))
        progress.waiting[slot] = size + len(admitted), max(rate, float(rates.max()))
        self.buffer.append(Chunk(admitted))
        if len(self.buffer) > MAX_BUFFERED_BATCHES or sum(map(len, self.buffer)) >= MAX_BUFFERED_ROWS:
            self._flush(slot)

    def _flush(self, slot: int) -> None:
        if self.buffer:
            self._room.add_records(slot, gathered(load_all(self.buffer), 0, [KEY_COLUMN]))
        self.buffer = []

    def _labelled(self, rows: Rows) -> tuple[Rows, int]:
        """Gives each record its latest label within `wait`, or the default. Also counts those that had an outcome."""
        outcomes, default = self._latest_outcomes(rows), self._outcomes.default
        delays = np.array([own[1] if own else np.nan for own in outcomes]) - rows.times
        for own, delay in zip(outcomes, delays.tolist(), strict=True):
            if own:
                self.progress.note_delay(own[3], delay)
        columns = {name: column for name, column in rows.columns.items() if name != KEY_COLUMN}
        columns[self._label] = column_of([own[3] if own else default for own in outcomes])
        if self._settings.prediction:  # a label by default has not come at any age
            columns[WAIT_COLUMN] = Numbers(np.nan_to_num(delays, nan=2 * self._outcomes.wait))
        return rows.having(columns), int((~np.isnan(delays)).sum())

    def _latest_outcomes(self, rows: Rows, until: float = math.inf) -> list[PartnerRow | None]:
        """Finds for each record the latest outcome within `wait` of it, among those that were seen by a time."""
        found = zip(self._join.partners_of(rows.numbers(KEY_COLUMN), until), rows.times.tolist(), strict=True)
        return [self._join.first_near(reversed(own), time) if own else None for own, time in found]
