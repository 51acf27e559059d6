"""Fetches a topic's first messages as they are, for `driftwatch init`, which has yet to learn their format."""

import math
import time
from contextlib import closing
from typing import Any, NamedTuple

from driftwatch.errors import InputError
from driftwatch.sources.kafka.consumer import consumer_of
from driftwatch.sources.kafka.errors import SourceError
from driftwatch.sources.kafka.settings import KafkaSettings

#: No more than so many messages and bytes are fetched, nor for longer. Rules of thumb.
MAX_MESSAGES, MAX_BYTES, MAX_SECONDS, POLL_SECONDS = 2000, 16 * 2**20, 10, 0.2


class LoggedMessage(NamedTuple):
    value: bytes | None
    key: bytes | None
    headers: Any
    timestamp: float  # in milliseconds


def first_messages(kafka: KafkaSettings, topic: str, must_exist: bool) -> list[LoggedMessage]:
    """Takes as many from each partition, so that two topics' samples cover about the same time."""
    found: list[LoggedMessage] = []
    try:
        with closing(consumer_of(kafka, topic)) as consumer:
            numbers = consumer.partitions()
            starts, ends = consumer.first_offsets(numbers), consumer.end_offsets(numbers)
            ends = {number: min(end, starts[number] + MAX_MESSAGES // len(numbers) + 1) for number, end in ends.items()}
            unread, size = {number for number in numbers if starts[number] < ends[number]}, 0
            consumer.read_from(starts)
            deadline = time.monotonic() + MAX_SECONDS
            while unread and size < MAX_BYTES and time.monotonic() < deadline:
                consumer.pause_only(set(numbers) - unread)
                for number, own in consumer.poll(POLL_SECONDS).items():
                    for at in range(int(own.offsets.searchsorted(ends[number]))):
                        headers = None if own.headers is None else own.headers[at]
                        stamp = own.timestamps[at] if own.timestamps[at] >= 0 else math.nan
                        found.append(LoggedMessage(own.values[at], own.keys[at], headers, float(stamp)))
                        size += len(own.values[at] or b"")
                unread = {number for number in unread if (consumer.position(number) or 0) < ends[number]}
    except SourceError as error:
        if must_exist or error.state != "topic_missing":
            raise InputError(str(error)) from None
    return found
