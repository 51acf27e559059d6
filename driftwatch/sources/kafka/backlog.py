"""Reads a topic's past records apart from its monitor, for `check`, a new reference, or the rows of an incident."""

import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import partial

from driftwatch.errors import InputError
from driftwatch.sources.base import Batch, Progress, Source
from driftwatch.sources.kafka.consumer import consumer_of
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.sources.kafka.topic import TopicSource
from driftwatch.sources.payloads.opening import OTHER_SIDE
from driftwatch.sources.settings import TopicReading
from driftwatch.store.records import PositionRecord
from driftwatch.table.flattening import Wanted
from driftwatch.table.rows import Rows

#: The longest wait for one batch, and so how late a deadline is noticed. A rule of thumb.
BATCH_WAIT_SECONDS = 0.1
#: The monitor's states in which its topic cannot be read at all.
UNREADABLE_STATES = ("broker_unreachable", "topic_missing", "access_denied", "registry_unreachable")

#: The broker or, in the demo, what opens a source in its place.
Topics = KafkaSettings | Callable[[TopicReading, PositionRecord | None], Source]


class Backlog:
    """Reads a topic once, from a position or the configured `start` up to its present end."""

    def __init__(self, kafka: Topics, reading: TopicReading, position: PositionRecord | None = None) -> None:
        settings = reading.settings.model_copy(update={"partition_patience": -math.inf, "overload": "wait"})
        source_of = partial(TopicSource, kafka) if isinstance(kafka, KafkaSettings) else kafka
        self._source = source_of(reading._replace(settings=settings), position)
        self.rejected: Counter[str] = Counter()
        self.progress = Progress()

    def batches(self, wanted: Wanted, seconds: float = math.inf) -> Generator[Rows, None, None]:
        """Yields the records in batches, until the end of the topic is reached or the time is up."""
        with closing(self.raw_batches(seconds)) as batches:
            yield from (batch.rows(wanted) for batch in batches)

    def raw_batches(self, seconds: float = math.inf) -> Generator[Batch, None, None]:
        deadline = time.monotonic() + seconds
        with closing(self._source) as source:
            while not self.progress.caught_up and time.monotonic() < deadline:
                batch = source.read(BATCH_WAIT_SECONDS)
                self.progress = source.progress
                if self.progress.problem and self.progress.problem[0] in UNREADABLE_STATES:
                    raise InputError(self.progress.problem[1])
                self.rejected.update(each.reason for each in batch.rejections if each.reason != OTHER_SIDE)
                yield batch


def trimmed_partitions(kafka: KafkaSettings, topic: str, start: Mapping[int, int] | float) -> set[int]:
    """Finds the partitions from which retention has removed some offsets, or all that came before a time."""
    with closing(consumer_of(kafka, topic)) as consumer:
        firsts = consumer.first_offsets(consumer.partitions())
        if isinstance(start, Mapping):
            return {number for number, first in firsts.items() if first > start.get(number, first)}
        return {number for number, offset in consumer.offsets_at(firsts, start).items() if 0 < offset <= firsts[number]}
