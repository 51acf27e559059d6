"""Joins requests with the model's responses, in whichever order they come.

Requests go on in their own order, each as soon as it has its response or can no longer get one. What comes out thus
depends on the two streams alone, and not on how they were read.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.monitor.fields import EARLY_CHECK_ROWS
from driftwatch.monitor.joins.matching import MatchWatch
from driftwatch.monitor.joins.waiting_room import WaitingRoom
from driftwatch.monitor.joins.windowed import WindowedJoin
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.stages.base import RECORDS, RESPONSES, Stage, StreamBatch
from driftwatch.monitor.status import ResponseStatus
from driftwatch.monitor.windows.clock import MAX_STEP, Clock
from driftwatch.store.records import MatchWatchRecord, ResponseJoinRecord, ResponseProgressRecord, copied
from driftwatch.table.chunk import Chunk
from driftwatch.table.columns import Column, Numbers, either
from driftwatch.table.field_names import no_such_field
from driftwatch.table.flattening import rows_of_records
from driftwatch.table.packing import PACKED
from driftwatch.table.parsing.durations import duration_text
from driftwatch.table.parsing.times import times_in
from driftwatch.table.places import ARRIVAL_COLUMN, PAIRING_COLUMN, bare_places, place_column, places_of
from driftwatch.table.rows import Rows
from driftwatch.table.settings import covers
from driftwatch.table.vectors import with_vector_spread

#: Waiting requests are stored and looked up so many rows at a time. A rule of thumb.
PIECE_ROWS = 5000
#: Where a stream has no times, so many rows of responses stand for one `wait`. docs/payloads.md states it.
ROWS_PER_WAIT = 20_000
#: After so many requests in a row without an answer, the join is reported as broken. A rule of thumb.
MAX_UNANSWERED_RUN = 20
#: The columns that this join adds to a waiting request, and those that only it reads.
_KEY, _IS_FIRST = "\0request_key", "\0is_first"
_OWN_COLUMNS = {_KEY, _IS_FIRST, ARRIVAL_COLUMN, PAIRING_COLUMN, place_column(PAIRING_COLUMN)}

#: The rows of requests that have come, and the time of the responses.
Mark = tuple[int, float]


@dataclass
class ResponseProgress:
    """The state of the join, apart from the requests and responses that wait. Counts are of rows unless they say so."""

    clock: Clock = field(default_factory=Clock)  # of the responses
    request_times: list[float] = field(default_factory=list)  # of the latest two
    reached: float = math.nan  # the time of the latest response that was used
    arrived: int = 0
    released: int = 0
    overdue: int = 0  # the requests up to this one wait no longer
    responses: int = 0
    has_had_a_key: bool = False
    first_piece: int = 0  # the pieces in the waiting room are from this number up to the next
    next_piece: int = 0
    unanswered: int = 0  # requests, of which each may have many rows
    unanswered_run: int = 0


class ResponseJoin(Stage):
    """The stage that adds the named fields of its response to each row of a request."""

    name, inputs = "response_join", (RECORDS, RESPONSES)

    def __init__(
        self, settings: EngineSettings, room: WaitingRoom, secret: bytes, rows_per_wait: float = ROWS_PER_WAIT
    ) -> None:
        assert settings.responses
        self._settings, self._own = settings, settings.responses
        self._join, self._row_seconds = WindowedJoin(room, secret, self._own.wait), self._own.wait / rows_per_wait
        self._progress, self._matching = ResponseProgress(), MatchWatch()
        self._head: Chunk | None = None  # the oldest waiting requests

    def process(self, batch: StreamBatch) -> Iterator[StreamBatch]:
        if len(batch.rows):
            (self._add_responses if batch.stream == RESPONSES else self._add_requests)(batch.rows)
        return self._release()

    def wants(self, stream: str, field: str) -> bool:
        own = self._own
        needed = [own.key_in_records] if stream == RECORDS else [own.key, own.time, *self._settings.spelt_fields]
        return field == PAIRING_COLUMN or any(covers(field, name) for name in filter(None, needed))

    def lead(self, stream: str) -> float:
        """Responses are behind while a request waits for one, and ahead otherwise."""
        return -1.0 if self._head else 1.0

    @property
    def mark(self) -> Mark:
        return self._progress.arrived, self._now

    def give_up(self, mark: Mark) -> Iterator[StreamBatch]:
        """Lets the requests that had come by then go on, with or without a response."""
        self._progress.overdue = max(self._progress.overdue, mark[0])
        return self._release()

    def forget_responses(self, mark: Mark) -> None:
        """Drops the responses that had come by then, unless a request may still need them."""
        if not self._head and not math.isnan(mark[1]):
            self._join.room.forget_partners(mark[1])

    def start_anew(self) -> None:
        """Accepts the share of unanswered requests as it is now."""
        self._matching.accept_loss()

    @property
    def status(self) -> ResponseStatus:
        progress, own, problem = self._progress, self._own, None
        if progress.unanswered_run >= MAX_UNANSWERED_RUN:
            problem = (
                f"the latest {progress.unanswered_run:,} requests got no response with the same "
                f'"{own.key}" and as many rows within {duration_text(own.wait)}'
            )
        elif self._matching.loss:
            problem = f"far more requests than usual get no response within {duration_text(own.wait)}"
        return ResponseStatus(progress.arrived - progress.released, progress.unanswered, problem)

    def to_record(self) -> ResponseJoinRecord:
        progress = copied(ResponseProgressRecord, self._progress, clock=self._progress.clock.to_record())
        return ResponseJoinRecord(progress, self._head, copied(MatchWatchRecord, self._matching))

    def restore(self, record: ResponseJoinRecord) -> None:
        self._progress = copied(ResponseProgress, record.progress, clock=copied(Clock, record.progress.clock))
        self._head, self._matching = record.head, copied(MatchWatch, record.matching)

    @property
    def _now(self) -> float:
        """The time of the responses, or what their number stands for if they have none."""
        progress = self._progress
        return progress.clock.now if progress.clock.recent else progress.responses * self._row_seconds

    def _keys_and_times(self, rows: Rows, key: str, time: str | None) -> tuple[Floats, Floats, Bools]:
        """Also marks the first row of each message, which alone counts toward a clock."""
        key = PAIRING_COLUMN if PAIRING_COLUMN in rows.columns else key
        times = times_in(rows.column(time)) if self._own.time and time else rows.numbers(ARRIVAL_COLUMN)
        return self._join.keys_of(rows, key), times, bare_places(places_of(rows, key)) == 0

    def _add_requests(self, rows: Rows) -> None:
        progress, key = self._progress, self._own.key_in_records
        keys, times, is_first = self._keys_and_times(rows, key, self._settings.time)
        progress.arrived += len(rows)
        progress.has_had_a_key |= not np.isnan(keys).all()
        if progress.arrived >= EARLY_CHECK_ROWS and not progress.has_had_a_key:
            raise no_such_field("responses.key", key, set(rows.columns) - {key}, "the first requests")
        progress.request_times = [*progress.request_times, *times[is_first & ~np.isnan(times)][-2:].tolist()][-2:]
        added = {_KEY: Numbers(keys), ARRIVAL_COLUMN: Numbers(times), _IS_FIRST: Numbers(is_first.astype(np.float64))}
        rows = rows.having({**{name: own for name, own in rows.columns.items() if name not in _OWN_COLUMNS}, **added})
        for start in range(0, len(rows), PIECE_ROWS):
            piece = rows.take(slice(start, start + PIECE_ROWS))
            if self._head:
                self._join.room.add_records(progress.next_piece, piece)
                progress.next_piece += 1
            else:
                self._head = Chunk(piece)

    def _add_responses(self, rows: Rows) -> None:
        progress, own = self._progress, self._own
        keys, times, is_first = self._keys_and_times(rows, own.key, own.time)
        numbers = np.arange(len(rows), dtype=np.float64) + (progress.responses + 1)
        progress.responses += len(rows)
        progress.clock.read(times[is_first])
        progress.clock.recover()
        latest = progress.clock.recent[-1] if progress.clock.recent else numbers * self._row_seconds
        seen, is_usable = np.where(np.isnan(times), latest, times), ~np.isnan(keys)
        if math.isnan(progress.reached):
            progress.reached = float(seen[0])
        rows = with_vector_spread(rows, self._settings.prediction).take(is_usable)
        names = [name for name in rows.columns if self._is_passed_on(name)]
        cells = zip(*(_cells_of(rows.column(name)) for name in names), strict=True) if names else repeat((), len(rows))
        contents = [msgspec.json.encode(dict(zip(names, row, strict=True))).decode() for row in cells]
        self._join.add_partners(keys[is_usable], seen[is_usable], numbers[is_usable], contents)

    def _is_passed_on(self, name: str) -> bool:
        named = self._settings.spelt_fields
        return any(name == place_column(own) or name.casefold() == own.casefold() for own in named)

    def _release(self) -> Iterator[StreamBatch]:
        progress, room = self._progress, self._join.room
        while self._head:
            rows = self._head.load()
            answers = self._answers_for(rows)
            progress.released += len(answers)
            if len(answers) < len(rows):
                self._head = Chunk(rows.take(slice(len(answers), None))) if answers else self._head
            elif progress.first_piece < progress.next_piece:
                (self._head,) = map(Chunk, room.take_records(progress.first_piece))
                progress.first_piece += 1
            else:
                self._head = None
            if answers:
                yield StreamBatch(RECORDS, self._answered(rows.take(slice(len(answers))), answers))
            if len(answers) < len(rows):
                break
        times = [*progress.request_times, *(self._head.load().numbers(ARRIVAL_COLUMN)[:1] if self._head else ())]
        oldest = np.fmin.reduce(times) if times and progress.clock.recent else math.nan
        if not math.isnan(oldest := progress.reached if math.isnan(oldest) else oldest):
            room.forget_partners(float(oldest) - 2 * self._own.wait)

    def _answers_for(self, rows: Rows) -> list[str | None]:
        """Takes each row's response, or None, up to the first row that may still get one. Each is used once."""
        progress, now, wait = self._progress, self._now, self._own.wait
        keys, times = rows.numbers(_KEY), rows.numbers(ARRIVAL_COLUMN)
        is_timed = bool(progress.clock.recent) and not np.isnan(times).any()
        number = progress.released + np.arange(len(rows))
        is_overdue = np.isnan(keys) | (number < max(progress.overdue, progress.arrived - self._own.max_waiting))
        if is_timed:  # a request that is dated far ahead of both streams would hold up all others
            is_overdue |= (now > times + wait) | (times > np.max([now, *progress.request_times]) + MAX_STEP)
        answers: list[str | None] = []
        used: set[int] = set()
        for partners, is_late in zip(
            self._join.partners_of(keys, times if is_timed else None), is_overdue, strict=True
        ):
            for _, seen, _, content, number_in_room in partners:
                if number_in_room not in used:
                    used.add(number_in_room)
                    answers.append(content)
                    progress.reached = seen
                    break
            else:
                if not (is_late or (not is_timed and now > progress.reached + wait)):
                    break
                answers.append(None)
                progress.reached += self._row_seconds
        self._join.room.drop_partners(used)
        return answers

    def _answered(self, rows: Rows, answers: list[str | None]) -> Rows:
        """Adds the responses' fields. Where a request has one too, only what the model says of itself comes first."""
        self._count(np.array([each is not None for each in answers])[rows.numbers(_IS_FIRST) == 1].tolist())
        records = msgspec.json.decode(f"[{','.join([each or '{}' for each in answers])}]")
        columns = {name: own for name, own in rows.columns.items() if name not in _OWN_COLUMNS}
        prediction = self._settings.prediction
        of_the_model = [*(prediction.fields.values() if prediction else ()), self._settings.model_version]
        for name, own in rows_of_records(records).columns.items():
            if name in columns or PACKED in columns:
                own = either(own, rows.column(name)) if name in of_the_model else either(rows.column(name), own)
            columns[name] = own
        return rows.having(columns)

    def _count(self, are_answered: Iterable[bool]) -> None:
        progress = self._progress
        for is_answered in are_answered:
            progress.unanswered += not is_answered
            progress.unanswered_run = 0 if is_answered else progress.unanswered_run + 1
            self._matching.checked_until = max(self._matching.checked_until, 0) + 1  # it goes by number here
            self._matching.check([(self._matching.checked_until, is_answered)])


def with_responses(join: ResponseJoin, requests: Iterable[Rows], responses: Iterable[Rows]) -> Iterator[Rows]:
    """Joins two streams that have an end, and reads no more of the responses than the requests need."""
    unread = iter(responses)
    for rows in requests:
        yield from (each.rows for each in join.process(StreamBatch(RECORDS, rows)))
        while join.status.waiting:
            more = next(unread, None)
            batches = join.give_up(join.mark) if more is None else join.process(StreamBatch(RESPONSES, more))
            yield from (each.rows for each in batches)


def _cells_of(column: Column) -> list[Any]:
    return list((column.values if isinstance(column, Numbers) else column.lookup(str, None)).tolist())
