"""Joins requests with the model's responses, in whichever order they come.

Requests go on in their own order, each as soon as it has its response or can no longer get one. While the
responses come in the order of their times, what comes out thus does not depend on how the two streams were read.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise, repeat
from typing import Any

import msgspec
import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.errors import InputError
from driftwatch.monitor.joins.matching import MatchWatch
from driftwatch.monitor.joins.waiting_room import WaitingRoom
from driftwatch.monitor.joins.windowed import UNTIMED, WindowedJoin
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.stages.base import RECORDS, RESPONSES, Stage, StreamBatch
from driftwatch.monitor.status import ResponseStatus
from driftwatch.monitor.windows.clock import MAX_STEP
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
#: The responses have reached a time once so many in a row have, so a few from a fast clock end no wait.
AGREEING_RESPONSES = 20
#: Of the responses under one key, a request looks at no more than the oldest so many. A rule of thumb.
MAX_TRIED_RESPONSES = 16
#: A key is refused if this share of the first requests repeat one within `wait`. Rules of thumb.
MIN_CHECKED_REQUESTS, MAX_CHECKED_REQUESTS, MAX_REPEATED_SHARE = 200, 3000, 0.25
#: After so many requests in a row without an answer, the join is reported as broken. A rule of thumb.
MAX_UNANSWERED_RUN = 20
#: The columns that this join adds to a waiting request, and those that only it reads.
_KEY, _IS_FIRST, _RESPONSES_BEFORE = "\0request_key", "\0is_first", "\0responses_before"
_OWN_COLUMNS = {_KEY, _IS_FIRST, _RESPONSES_BEFORE, ARRIVAL_COLUMN, PAIRING_COLUMN, place_column(PAIRING_COLUMN)}

#: The rows of requests, and of responses, that have come.
Mark = tuple[int, int]


@dataclass
class ResponseProgress:
    """The state of the join, apart from the requests and responses that wait. Counts are of rows unless they say so."""

    request_times: list[float] = field(default_factory=list)  # of the latest two
    response_times: list[float] = field(default_factory=list)  # of the latest `AGREEING_RESPONSES`
    first_requests: list[tuple[float, float]] = field(default_factory=list)  # the key and the time of each, for a check
    checked: int = 0  # requests
    arrived: int = 0
    released: int = 0
    overdue: int = 0  # the requests up to this one wait no longer
    responses: int = 0
    last_used: int = 0  # the number of the latest response that has met its request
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
        self._join, self._rows_per_wait = WindowedJoin(room, secret, self._own.wait), rows_per_wait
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
        return self._progress.arrived, self._progress.responses

    def give_up(self, mark: Mark) -> Iterator[StreamBatch]:
        """Lets the requests that had come by then go on, with or without a response."""
        self._progress.overdue = max(self._progress.overdue, mark[0])
        return self._release()

    def forget_responses(self, mark: Mark) -> None:
        """Drops the responses that had come by then, unless a request may still need them."""
        if not self._head:
            self._join.room.drop_partners_until(mark[1])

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
        elif self._matching.outcomes > max(2 * self._matching.matches, MAX_UNANSWERED_RUN):
            problem = f"most requests get no response within {duration_text(own.wait)}"
        return ResponseStatus(progress.arrived - progress.released, progress.unanswered, problem)

    def to_record(self) -> ResponseJoinRecord:
        progress, matching = copied(ResponseProgressRecord, self._progress), copied(MatchWatchRecord, self._matching)
        return ResponseJoinRecord(progress, self._head, matching)

    def restore(self, record: ResponseJoinRecord) -> None:
        self._progress, self._head = copied(ResponseProgress, record.progress), record.head
        self._matching = copied(MatchWatch, record.matching)

    def _keys_and_times(self, rows: Rows, key: str, time: str | None) -> tuple[Floats, Floats, Bools]:
        """Prefers the pairing id to the `key`. Also marks the first row of each message."""
        keys, places = self._join.keys_of(rows, PAIRING_COLUMN), places_of(rows, PAIRING_COLUMN)
        if (lacks_one := np.isnan(keys)).any():
            keys = np.where(lacks_one, self._join.keys_of(rows, key), keys)
            places = np.where(lacks_one, places_of(rows, key), places)
        times = times_in(rows.column(time)) if self._own.time and time else rows.numbers(ARRIVAL_COLUMN)
        return keys, np.where(np.isnan(times), UNTIMED, times), bare_places(places) == 0

    def _check_keys(self, rows: Rows, keys: Floats, times: Floats) -> None:
        """Refuses a key that the first requests lack, or share. One lost response would shift all that follow it."""
        progress, name = self._progress, self._own.key_in_records
        room = MAX_CHECKED_REQUESTS - progress.checked
        first = [*progress.first_requests, *zip(keys[:room].tolist(), times[:room].tolist(), strict=True)]
        progress.checked += len(keys[:room])
        progress.first_requests = first if progress.checked < MAX_CHECKED_REQUESTS else []
        if len(first) < MIN_CHECKED_REQUESTS:
            return
        known = sorted(pair for pair in first if not math.isnan(pair[0]))
        if not known:
            raise no_such_field("responses.key", name, set(rows.columns) - {name}, "the first requests")
        repeats = sum(one[0] == two[0] and not two[1] - one[1] > self._own.wait for one, two in pairwise(known))
        if repeats > MAX_REPEATED_SHARE * len(known):
            raise InputError(
                f'responses.key: many requests have the same "{name}" as another within `wait`, so a response could be '
                "for either. Name a field that is each request's own, or shorten `wait`."
            )

    def _add_requests(self, rows: Rows) -> None:
        progress = self._progress
        keys, times, is_first = self._keys_and_times(rows, self._own.key_in_records, self._settings.time)
        self._check_keys(rows, keys[is_first], times[is_first])
        progress.arrived += len(rows)
        progress.request_times = _latest(progress.request_times, times[is_first], 2)
        added: dict[str, Any] = {
            _KEY: keys,
            ARRIVAL_COLUMN: times,
            _IS_FIRST: is_first,
            _RESPONSES_BEFORE: progress.responses,
        }
        columns = {name: Numbers(np.zeros(len(rows)) + own) for name, own in added.items()}
        rows = rows.having(_request_columns(rows) | columns)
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
        progress.response_times = _latest(progress.response_times, times[is_first], AGREEING_RESPONSES)
        is_usable = ~np.isnan(keys)
        rows = with_vector_spread(rows, self._settings.prediction).take(is_usable)
        names = [name for name in rows.columns if self._is_passed_on(name)]
        cells = zip(*(_cells_of(rows.column(name)) for name in names), strict=True) if names else repeat((), len(rows))
        contents = [msgspec.json.encode(dict(zip(names, row, strict=True))).decode() for row in cells]
        self._join.add_partners(keys[is_usable], times[is_usable], numbers[is_usable], contents)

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
        self._forget_spare_responses()

    def _forget_spare_responses(self) -> None:
        """Drops those that are too old for any request that waits, or is still to come."""
        progress, room = self._progress, self._join.room
        last = progress.responses - self._own.max_waiting
        if progress.request_times and progress.response_times:
            waiting = self._head.load().numbers(ARRIVAL_COLUMN) if self._head else ()
            room.forget_partners(float(np.min(waiting, initial=min(progress.request_times))) - 2 * self._own.wait)
        else:
            last = max(last, int(progress.last_used - 2 * self._rows_per_wait))
        room.drop_partners_until(last)

    def _are_overdue(self, rows: Rows) -> tuple[Bools, Bools]:
        """Marks the waiting rows that can get no response any more, and those for which time cannot tell."""
        progress, times = self._progress, rows.numbers(ARRIVAL_COLUMN)
        first_to_wait = max(progress.overdue, progress.arrived - self._own.max_waiting) - progress.released
        is_overdue = np.isnan(rows.numbers(_KEY)) | (np.arange(len(rows)) < first_to_wait)
        is_timed = (times != UNTIMED) & bool(progress.response_times)
        if len(progress.response_times) == AGREEING_RESPONSES:
            is_overdue |= times + self._own.wait < min(progress.response_times)
            # A request that is dated far ahead of both streams would hold up all others.
            is_overdue |= is_timed & (times > max(progress.response_times + progress.request_times) + MAX_STEP)
        return is_overdue, ~is_timed

    def _answers_for(self, rows: Rows) -> list[str | None]:
        """Takes each row's response, or None, up to the first row that may still get one. Each is used once."""
        progress, (is_overdue, is_untimed) = self._progress, self._are_overdue(rows)
        times, responses_before = rows.numbers(ARRIVAL_COLUMN).tolist(), rows.numbers(_RESPONSES_BEFORE)
        answers: list[str | None] = []
        used = []
        for at, partners in enumerate(self._join.partners_of(rows.numbers(_KEY))):
            if found := self._join.first_near(islice(partners, MAX_TRIED_RESPONSES), times[at]):
                partners.remove(found)
                progress.last_used = int(found[2])
                used.append(found[4])
            elif not is_overdue[at]:
                since = progress.responses - max(progress.last_used, responses_before[at])
                if not (is_untimed[at] and since > self._rows_per_wait):
                    break
            answers.append(found[3] if found else None)
        self._join.room.drop_partners(used)
        return answers

    def _answered(self, rows: Rows, answers: list[str | None]) -> Rows:
        """Adds the responses' fields. Where a request has one too, only what the model says of itself comes first."""
        self._count(np.array([each is not None for each in answers])[rows.numbers(_IS_FIRST) == 1].tolist())
        records = msgspec.json.decode(f"[{','.join([each or '{}' for each in answers])}]")
        columns = _request_columns(rows)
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


def _request_columns(rows: Rows) -> dict[str, Column]:
    return {name: own for name, own in rows.columns.items() if name not in _OWN_COLUMNS}


def _cells_of(column: Column) -> list[Any]:
    return list((column.values if isinstance(column, Numbers) else column.lookup(str, None)).tolist())


def _latest(known: list[float], times: Floats, count: int) -> list[float]:
    return [*known, *times[times != UNTIMED][-count:].tolist()][-count:]
