"""Reads a topic's past records apart from its monitor, for `check` and to promote a time range to the reference."""

import math
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing

from driftwatch.errors import InputError
from driftwatch.sources.base import Batch, Progress
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.sources.kafka.topic import TopicSource
from driftwatch.sources.payloads.opening import OTHER_SIDE
from driftwatch.sources.settings import TopicReading
from driftwatch.table.flattening import Wanted
from driftwatch.table.rows import Rows

#: The longest wait for one batch, and so how late a deadline is noticed. A rule of thumb.
BATCH_WAIT_SECONDS = 0.1
#: The monitor's states in which its topic cannot be read at all.
UNREADABLE_STATES = ("broker_unreachable", "topic_missing", "access_denied", "registry_unreachable")


class Backlog:
    """Reads a topic once, from the configured `start` up to its present end."""

    def __init__(self, kafka: KafkaSettings, reading: TopicReading) -> None:
        settings = reading.settings.model_copy(update={"partition_patience": -math.inf, "overload": "wait"})
        self._source = TopicSource(kafka, reading._replace(settings=settings))
        self.rejected: Counter[str] = Counter()
        self.progress = Progress()

    def batches(self, wanted: Wanted, seconds: float = math.inf) -> Generator[Rows, None, None]:
        """Yields the records in batches, until the end of the topic is reached or the time is up."""
        return (batch.rows(wanted) for batch in self.raw_batches(seconds))

    def raw_batches(self, seconds: float = math.inf) -> Iterator[Batch]:
        deadline = time.monotonic() + seconds
        with closing(self._source) as source:
            while not self.progress.caught_up and time.monotonic() < deadline:
                batch = source.read(BATCH_WAIT_SECONDS)
                self.progress = source.progress
                if self.progress.problem and self.progress.problem[0] in UNREADABLE_STATES:
                    raise InputError(self.progress.problem[1])
                self.rejected.update(each.reason for each in batch.rejections if each.reason != OTHER_SIDE)
                yield batch
