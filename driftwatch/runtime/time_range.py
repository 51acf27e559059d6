"""Reads a past range of a monitor's topics again, for `reference promote --since` and for an incident's rows."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import chain

import numpy as np
from msgspec import structs

from driftwatch.config.inputs import Inputs
from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.monitor.group_names import GroupNames
from driftwatch.monitor.reference_table import table_of_history
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.sources.base import MAX_FUTURE_SECONDS, start_of
from driftwatch.sources.kafka.backlog import Backlog, Topics, trimmed_partitions
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.store.sqlite import scratch_database
from driftwatch.store.waiting import SqliteWaitingRoom
from driftwatch.table.flattening import Wanted, everything
from driftwatch.table.parsing.durations import HOUR
from driftwatch.table.parsing.times import time_text
from driftwatch.table.rows import Rows

#: Kafka finds a time by its own timestamps, of which the records' times may be ahead. So many seconds are tried in
#: turn, until reading starts before the time. The first two are rules of thumb.
HEAD_STARTS = (60, HOUR + 60, MAX_FUTURE_SECONDS)


class PastRecords(ExitStack):
    """Opens a monitor's topics apart from the monitor, and closes them on exit."""

    def __init__(
        self,
        kafka: Topics,
        settings: MonitorSettings,
        since: float | None,
        first_offsets: Mapping[int, int],
    ) -> None:
        """The records start at `first_offsets` if there are any, and else at `since` or with the oldest."""
        super().__init__()
        self._kafka, self._settings, self._since, self._first_offsets = kafka, settings, since, first_offsets
        #: For each stream, the partitions that may have held wanted messages which retention has since removed.
        self._trimmed: dict[str, set[int]] = {}

    def records(self) -> Iterator[Rows]:
        """Yields the records, with their responses. The first ones may be from before the start."""
        settings = self._settings
        records = self.of_stream(RECORDS, settings.may_need)
        if not settings.responses:
            return records
        return Inputs(settings).joined(records, self.of_stream(RESPONSES), settings.topic)

    def of_stream(self, stream: str, wanted: Wanted = everything) -> Iterator[Rows]:
        """Yields the batches of one topic, which is opened only when the first is asked for."""
        since, has_times = self._since or 0, self._since is not None and self._settings.topics[stream].time_field
        for head_start in HEAD_STARTS:
            start = max(since - head_start, 0)
            batches = self.enter_context(closing(self._batches(stream, start, wanted)))
            first = next(filter(len, batches), None)
            if not has_times or head_start == HEAD_STARTS[-1] or (first and (first.times < since).any()):
                break
            batches.close()
        trimmed = self._trimmed[stream] = self._trimmed_after(stream, start)
        for rows in chain([first], batches) if first else ():
            trimmed -= set(np.unique(rows.stamps["partition"][rows.times <= since]).tolist())
            yield rows

    def is_whole(self, stream: str) -> bool:
        """Says whether a topic still has all from the start on, as far as it has been read."""
        return not self._trimmed.get(stream)

    def _batches(self, stream: str, start: float, wanted: Wanted) -> Generator[Rows, None, None]:
        reading, offsets = self._settings.topics[stream], self._first_offsets if stream == RECORDS else {}
        own = reading.settings.model_copy(update={"start": time_text(start)})
        position = structs.replace(start_of(own.topic), offsets=dict(offsets))
        yield from Backlog(self._kafka, reading._replace(settings=own), position).batches(wanted)

    def _trimmed_after(self, stream: str, start: float) -> set[int]:
        if not isinstance(self._kafka, KafkaSettings) or (self._since is None and stream != RECORDS):
            return set()
        offsets = self._first_offsets if stream == RECORDS else {}
        return trimmed_partitions(self._kafka, self._settings.topics[stream].settings.topic, offsets or start)


def table_of_range(
    kafka: KafkaSettings, settings: MonitorSettings, groups: GroupNames, name: str, since: float, until: float
) -> Rows:
    """Returns the monitor's records between two times as one table, joined with their late labels."""
    with PastRecords(kafka, settings, since, {}) as past, closing(scratch_database()) as database:
        room = SqliteWaitingRoom(database)
        table = table_of_history(groups, name, past.records(), past.of_stream(OUTCOMES), room, (since, until))
    if table is None:
        aged = " that are old enough to have their labels" if settings.outcomes else ""
        raise InputError(f"{settings.topic} holds no records from {time_text(since)} to {time_text(until)}{aged}")
    return table
