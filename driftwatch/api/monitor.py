"""`driftwatch.Monitor` runs the daemon's engine on records that a Python program passes in."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from driftwatch.api.message_feed import MessageFeed
from driftwatch.compute.arrays import Bools
from driftwatch.config.inputs import Inputs, given_reference
from driftwatch.config.stream_settings import StreamSettings
from driftwatch.config.validation import validated
from driftwatch.errors import InputError
from driftwatch.monitor.events import Event
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.rules.selection import in_places
from driftwatch.sources.payloads.reading import check_are_flat, is_list
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.store.sqlite import scratch_database
from driftwatch.store.waiting import SqliteWaitingRoom
from driftwatch.table.flattening import Record, rows_of_records
from driftwatch.table.frames import rows_of
from driftwatch.table.layout import OTHER_TIME
from driftwatch.table.parsing.cells import number_or_moment_in, text_of
from driftwatch.table.parsing.durations import DAY
from driftwatch.table.parsing.times import seconds_of, times_in
from driftwatch.table.rows import Rows
from driftwatch.table.settings import covers
from driftwatch.table.time_column import TimeColumn
from driftwatch.table.time_order import TimeOrder

#: `update` buffers at most so many records before it passes them to the engine. A rule of thumb.
MAX_BUFFERED_RECORDS = 10_000
#: `update_many` opens so many logged messages at a time. A rule of thumb.
MAX_BUFFERED_MESSAGES = 2000
#: Once so many records have been set aside for their times, or have come unsorted, they are no longer a few strays.
MAX_QUIETLY_SET_ASIDE = 1000
OUT_OF_TIME_WARNING = "many records are out of their time, and are judged late or never; give them oldest first"
#: A day's export or a page of results may come newest first. A stream that goes further back would never fill a window.
MAX_SECONDS_BACKWARDS = DAY


class Monitor:
    """Takes records and returns events, as dicts that are ready for JSON.

    The keywords are a monitor's keys in the config. `reference` may also be a table.

    >>> monitor = Monitor(label="churned", reference={"rows": 400}, window={"rows": 200, "hop": 200})
    >>> records = [{"age": 20 + n * 37 % 50, "churned": n % 11 == 0} for n in range(600)]
    >>> [(event["type"], event["row"]) for record in records for event in monitor.update(record)]
    [('reference_ready', 400), ('window', 600)]
    """

    def __init__(self, label: str | None = None, *, reference: Any = None, **settings: Any) -> None:
        is_given = not isinstance(reference, Mapping | int | str | None)
        parsed = validated(StreamSettings, {"label": label, "reference": None if is_given else reference, **settings})
        room = SqliteWaitingRoom(scratch_database()) if parsed.outcomes or parsed.responses else None
        self._pipeline, self._feed = Pipeline(parsed, "the stream", room=room), MessageFeed(parsed)
        place = "the reference table"
        given = (Inputs(parsed).of_data(reference, place), place) if is_given else given_reference(parsed)
        self._unsent: list[Event] = self._pipeline.start(given)
        self._buffered: list[Record] = []
        self._has_warned, self._may_need_a_payload = False, parsed.payload is None
        self._times, self._order = TimeColumn(parsed.time), TimeOrder()
        joins = {RESPONSES: parsed.responses, OUTCOMES: parsed.outcomes}
        self._other_times = {stream: TimeColumn(own.time) for stream, own in joins.items() if own}
        self._plan_next_flush()

    def update(self, record: Any) -> list[dict[str, Any]]:
        """Takes one record or logged message, and returns the events that it causes, which are usually none."""
        # Records wait as they are until the engine has something to do: one row at a time would be slow.
        if RECORDS in self._feed.readers:
            self._check_are_flat([record])
            self._feed.add(RECORDS, [record])
            is_due = self._feed.rows >= self._due_rows or (self._due_time < math.inf and self._feed_is_past_due())
        elif type(record) is dict or isinstance(record, Mapping):
            self._buffered.append(_copy(record))
            is_due = len(self._buffered) >= self._due_rows or (
                self._due_time < math.inf and self._time_of(record) >= self._due_time
            )
        else:
            self._check_are_flat([record])
            raise InputError(f"a record is a dict, not {type(record).__name__}; `update_many` takes tables")
        if not is_due:
            return []
        self._flush()
        return self._take_events()

    def update_many(self, table: Any) -> list[dict[str, Any]]:
        """Takes a pandas, polars or Arrow table, or a list of dicts or logged messages, and returns their events."""
        return self._update(RECORDS, table)

    def update_responses(self, table: Any) -> list[dict[str, Any]]:
        """Takes the model's responses for a monitor with `responses`, and returns the events that they cause."""
        if self._pipeline.settings.responses is None:
            raise InputError("responses: this monitor has none; give their `key`")
        return self._update(RESPONSES, table)

    def update_outcomes(self, table: Any) -> list[dict[str, Any]]:
        """Takes a table of late labels for a monitor with `outcomes`, and returns the events that they cause."""
        if self._pipeline.settings.outcomes is None:
            raise InputError("outcomes: this monitor has none; give their `key`, `wait` and `time`")
        return self._update(OUTCOMES, table)

    def stop_waiting(self) -> list[dict[str, Any]]:
        """Lets the requests go on that still wait for a response, as at a stream's end, and returns their events."""
        self._flush()
        self._unsent += self._pipeline.stop_waiting_for_responses(self._pipeline.response_mark)
        return self._take_events()

    @property
    def unanswered(self) -> int:
        """The number of requests that have gone on without a response."""
        status = self._pipeline.response_status
        return status.unanswered if status else 0

    @property
    def incidents(self) -> list[dict[str, Any]]:
        """The incidents that are open now."""
        pipeline = self._pipeline
        statuses = {name: pipeline.status(name) for name in pipeline.names}
        return [{"monitor": name, **own.described(each)} for name, own in statuses.items() for each in own.incidents]

    def mask(self, incident: str | Mapping[str, Any], table: Any) -> Bools:
        """Marks a table's rows that pass the filter, and lie in the group and in a region of an open incident.

        The `incident` is its id, its event, or one of `incidents`. The rows' times do not count.
        """
        pipeline, wanted = self._pipeline, incident if isinstance(incident, str) else incident.get("incident")
        found = {each.id: (name, each) for name in pipeline.names for each in pipeline.status(name).incidents}
        if wanted not in found:
            raise InputError(f"no open incident is called {wanted}; `incidents` lists them")
        (name, own), raw = found[str(wanted)], rows_of(table)
        is_own = np.isin(raw.stamps["row"], pipeline.group_names.rows_for(name, raw).stamps["row"])
        return is_own & in_places(raw, [region.place for region in own.regions], pipeline.schema_of(name))

    @property
    def skipped(self) -> dict[str, int]:
        """The numbers of records that no window will judge, by reason, such as `filtered` or `out_of_time`."""
        return {**self._pipeline.skips, **self._feed.skipped}

    def _update(self, stream: str, data: Any) -> list[dict[str, Any]]:
        self._flush()
        if is_listed := is_list(data):
            data = list(data)
            self._check_are_flat(data if stream == RECORDS else [])
        if is_listed and stream in self._feed.readers:
            for start in range(0, len(data), MAX_BUFFERED_MESSAGES):
                self._feed.add(stream, data[start : start + MAX_BUFFERED_MESSAGES])
                self._flush()
        else:
            self._add(stream, rows_of(data, self._pipeline.wanted(stream), packs=True))
        return self._take_events()

    def _flush(self) -> None:
        buffered, self._buffered = self._buffered, []
        if buffered:
            self._check_are_flat(buffered)
            self._add(RECORDS, rows_of_records(buffered, self._pipeline.wanted(), packs=True))
        for stream, rows in self._feed.take(self._pipeline.wanted):
            self._add(stream, rows)

    def _check_are_flat(self, records: list[Any]) -> None:
        if self._may_need_a_payload and records:
            check_are_flat(records, self._pipeline.settings, "the stream")
            self._may_need_a_payload = False

    def _feed_is_past_due(self) -> bool:
        name = str(self._pipeline.settings.time)
        times = self._times.seconds_in(self._feed.latest(partial(covers, name=name)).column(name))
        return bool((times >= self._due_time).any())

    def _add(self, stream: str, rows: Rows) -> None:
        if stream != RECORDS:
            self._unsent += self._pipeline.add(self._other_times[stream].read(rows), stream)
            return
        rows, settings = self._times.read(rows), self._pipeline.settings
        if not self._times.is_ordinary:  # the pipeline would take the converted times for the user's own
            self._pipeline.layout = replace(self._pipeline.layout, time=OTHER_TIME)
        if settings.time and settings.goes_by_time:
            self._order.add(times_in(rows.column(settings.time)))
        if self._order.seconds_backwards > MAX_SECONDS_BACKWARDS:
            raise InputError(f'time: the records come newest first by "{settings.time}"; give them oldest first')
        self._unsent += self._pipeline.add(rows)

    def _take_events(self) -> list[dict[str, Any]]:
        events, self._unsent = self._unsent, []
        if not self._has_warned and (
            self._pipeline.skips["out_of_time"] >= MAX_QUIETLY_SET_ASIDE
            or (self._order.rows >= MAX_QUIETLY_SET_ASIDE and self._order.is_unsorted)
        ):
            self._has_warned = True
            warnings.warn(OUT_OF_TIME_WARNING, stacklevel=3)
        self._plan_next_flush()
        return [event.to_dict() for event in events]

    def _plan_next_flush(self) -> None:
        """Works out the count of records, or the event time, at which the engine next has something to do."""
        settings, (rows, time) = self._pipeline.settings, self._pipeline.next_stop
        limit = 1 if self._unsent else MIN_SAMPLE_ROWS if settings.group_by else MAX_BUFFERED_RECORDS
        waiting = responses.waiting if (responses := self._pipeline.response_status) else 0
        self._due_rows, self._due_time = min(limit, rows - waiting), time if settings.time else math.inf

    def _time_of(self, record: Record) -> float:
        name = str(self._pipeline.settings.time)
        cell = record.get(name)
        if (cell is None and "." in name) or not self._times.is_ordinary:
            return float(self._times.seconds_in(rows_of_records([record], partial(covers, name=name)).column(name))[0])
        return seconds_of(number_or_moment_in(text_of(cell)))


def _copy(record: Record) -> dict[str, Any]:
    """Copies a record with its nested dicts, since the caller may reuse them."""
    copy = dict(record)
    if dict in map(type, copy.values()):
        copy.update({key: _copy(value) for key, value in copy.items() if type(value) is dict})
    return copy
