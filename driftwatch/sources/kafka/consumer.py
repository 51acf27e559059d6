"""Reads a topic's partitions from given offsets, without joining a consumer group."""

import gc
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from driftwatch.compute.arrays import Ints
from driftwatch.concurrency import waiting
from driftwatch.errors import did_you_mean
from driftwatch.sources.kafka.connection import REQUEST_TIMEOUT_MS, connect_with_metadata
from driftwatch.sources.kafka.errors import OffsetsLost, SourceError, UnreadableBatch, translated_errors
from driftwatch.sources.kafka.producer import UNTIMED
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.table.lazy_columns import Items, items_of

#: A broker that takes longer to tell an offset counts as unreachable. A rule of thumb.
OFFSETS_TIMEOUT_MS = 3000
#: How long a broker may hold back a fetch while there are no new records. A rule of thumb.
FETCH_WAIT_MS = 200
#: New partitions and a recreated topic are noticed within this time. A rule of thumb.
MAX_METADATA_AGE_MS = 3000
#: The time allowed for closing a client, which has nothing to commit. A rule of thumb.
CONSUMER_CLOSE_MS = 1000
#: The most records that one poll returns. A rule of thumb.
MAX_POLL_RECORDS = 10_000
#: A poll ends once it has so many bytes, and a broker is asked for no more at a time. A rule of thumb.
MAX_POLL_BYTES = 8 * 2**20
#: The clients count only records, so a poll takes them in pieces: of at first, and at most, so many. Rules of thumb.
FIRST_PIECE_RECORDS, MAX_PIECE_RECORDS = 8, 1000
#: Garbage is collected once messages have had so many bytes beyond those of a small one. Rules of thumb.
MAX_UNCOLLECTED_BYTES, SMALL_MESSAGE_BYTES = 48 * 2**20, 2000


@dataclass(frozen=True)
class Messages:
    """Consecutive messages of one partition, as arrays in the order of their offsets."""

    offsets: Ints
    timestamps: Ints  # milliseconds; -1 where they do not say when anything happened
    values: Items  # bytes, or None
    keys: Items
    headers: Items | None = None  # for each message a list of names and values, or None; None if no message has any

    def take(self, some: Ints | slice) -> "Messages":
        headers = None if self.headers is None else self.headers[some]
        return Messages(self.offsets[some], self.timestamps[some], self.values[some], self.keys[some], headers)


class Consumer:
    """Reads one topic through kafka-python. The caller keeps the offsets, and nothing is committed."""

    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        self._settings, self._topic, self._acls = settings, topic, f"Read on the topic {topic}"
        self._piece, self._uncollected = FIRST_PIECE_RECORDS, 0
        self._failure: Exception | None = None
        self._client, self._metadata = connect_with_metadata(
            KafkaConsumer,
            settings,
            enable_auto_commit=False,
            metrics_enabled=False,
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            auto_offset_reset="none",  # or an offset lost to retention is skipped in silence
            fetch_max_wait_ms=FETCH_WAIT_MS,
            fetch_max_bytes=MAX_POLL_BYTES,
            metadata_max_age_ms=MAX_METADATA_AGE_MS,
            request_timeout_ms=REQUEST_TIMEOUT_MS,
        )

    def partitions(self) -> list[int]:
        """Lists the topic's partitions, from metadata that may be a few seconds old."""
        with translated_errors(self._settings, self._acls):
            partitions = self._client.partitions_for_topic(self._topic)
            if not partitions:
                hint = did_you_mean(self._topic, self._client.topics())
                hint = hint or (
                    " Or the ACLs do not grant Read on it." if self._settings.sasl or self._settings.tls else ""
                )
                raise SourceError(
                    "topic_missing",
                    f'topic: no topic "{self._topic}" on {",".join(self._settings.bootstrap_servers)}.{hint}',
                )
        return sorted(partitions)

    def topic_id(self) -> str | None:
        """Returns the topic's id, which changes when the topic is deleted and created again."""
        topic_id = self._metadata.topic_id(self._topic)
        return str(topic_id) if topic_id else None

    def first_offsets(self, partitions: Collection[int]) -> dict[int, int]:
        with translated_errors(self._settings, self._acls):
            return _by_number(self._client.beginning_offsets(self._topic_partitions(partitions), OFFSETS_TIMEOUT_MS))

    def end_offsets(self, partitions: Collection[int], timeout_ms: int = OFFSETS_TIMEOUT_MS) -> dict[int, int]:
        """Asks the broker for the partitions' end offsets, which also tells an idle broker from a dead one."""
        with translated_errors(self._settings, self._acls):
            return _by_number(self._client.end_offsets(self._topic_partitions(partitions), timeout_ms))

    def offsets_at(self, partitions: Collection[int], seconds: float) -> dict[int, int]:
        """Finds each partition's first offset at or after a Unix time, or its end if it has no such record."""
        ends = self.end_offsets(partitions)
        with translated_errors(self._settings, self._acls):
            found = self._client.offsets_for_times(
                dict.fromkeys(self._topic_partitions(partitions), max(int(seconds * 1000), 0)), OFFSETS_TIMEOUT_MS
            )
        return ends | {each.partition: at.offset for each, at in found.items() if at is not None}

    def read_from(self, offsets: Mapping[int, int]) -> None:
        """Assigns exactly the given partitions, each from its given offset."""
        self._client.assign(self._topic_partitions(offsets))
        for each in self._topic_partitions(offsets):
            self._client.seek(each, offsets[each.partition])

    def seek(self, partition: int, offset: int) -> None:
        self._client.seek(TopicPartition(self._topic, partition), offset)

    def pause_only(self, partitions: Collection[int]) -> None:
        """Pauses fetching from the given partitions, and resumes all others."""
        held, paused = set(self._topic_partitions(partitions)), self._client.paused()
        self._client.pause(*held - paused)
        self._client.resume(*paused - held)

    def position(self, partition: int) -> int | None:
        """Returns the next offset to fetch, which is also past any transaction marker after the last record."""
        with translated_errors(self._settings, self._acls):
            position: int | None = self._client.position(TopicPartition(self._topic, partition), OFFSETS_TIMEOUT_MS)
        return None if self._failure else position

    def written_end(self, partition: int) -> int:
        """Gives the high watermark at the last fetch, or -1. Unlike the end offset, it passes an open transaction."""
        return self._client.highwater(TopicPartition(self._topic, partition)) or -1

    def poll(self, seconds: float, limit: int = MAX_POLL_RECORDS, room: int = MAX_POLL_BYTES) -> dict[int, Messages]:
        """Waits for new messages, and returns them by partition: no more than `limit`, of about `room` bytes."""
        if failure := self._failure:
            self._failure = None
            raise failure
        polled: list[Any] = []
        size = 0
        while len(polled) < limit and size < room:
            asked = min(self._piece, limit - len(polled))
            try:
                piece, piece_size = self._next_piece(0 if polled else seconds, asked)
            except (OffsetsLost, SourceError, UnreadableBatch) as error:
                if not polled:
                    raise
                self._failure = error  # for the next poll, since the client has moved past the earlier pieces
                break
            polled, size = polled + piece, size + piece_size
            if piece:
                fitting = room // 2 * len(piece) // max(piece_size, 1)  # half, so that the last overshoots little
                self._piece = max(min(fitting, 4 * self._piece, MAX_PIECE_RECORDS), 1)
            if len(piece) < asked or self._failure:
                break
        return self._by_partition(polled) if polled else {}

    def _next_piece(self, seconds: float, limit: int) -> tuple[list[Any], int]:
        """Gives the client's next records, and the bytes of their values."""
        records = list(chain.from_iterable(self._polled(seconds, limit).values()))
        size = sum(map(attrgetter("serialized_value_size"), records))
        # The client leaves its buffers in reference cycles, and the collector counts objects, not bytes.
        self._uncollected += max(size - SMALL_MESSAGE_BYTES * len(records), 0)
        if self._uncollected > MAX_UNCOLLECTED_BYTES:
            self._uncollected = 0
            gc.collect()
        return records, size

    def _by_partition(self, polled: list[Any]) -> dict[int, Messages]:
        records: dict[int, list[Any]] = {}
        for number, run in groupby(polled, attrgetter("partition")):
            records.setdefault(number, []).extend(run)
        return {number: _messages_of(own) for number, own in records.items()}

    def poll_keyed(self, seconds: float) -> list[tuple[int, bytes | None, bytes | None]]:
        """Waits for new messages, and returns the offset, key and value of each."""
        return [
            (each.offset, each.key, each.value)
            for records in self._polled(seconds, MAX_POLL_RECORDS).values()
            for each in records
        ]

    def _polled(self, seconds: float, limit: int) -> Any:
        with translated_errors(self._settings, self._acls, blocks=seconds > 0):
            try:
                return self._client.poll(int(seconds * 1000), limit)
            except (KafkaError, ConnectionError):
                raise
            except Exception:  # each codec has errors of its own
                raise UnreadableBatch from None

    def close(self) -> None:
        with waiting():
            self._client.close(autocommit=False, timeout_ms=CONSUMER_CLOSE_MS)

    def _topic_partitions(self, partitions: Collection[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition) for partition in partitions]


def consumer_of(settings: KafkaSettings, topic: str) -> Consumer:
    """Creates a consumer with the client library that the settings choose."""
    if settings.client == "confluent":
        from driftwatch.sources.kafka.confluent import ConfluentConsumer

        return ConfluentConsumer(settings, topic)
    return Consumer(settings, topic)


def _messages_of(records: list[Any]) -> Messages:
    offsets, values = np.array([record.offset for record in records]), items_of([record.value for record in records])
    keys = items_of([record.key for record in records])
    if not any(headers := [record.headers for record in records]):
        return Messages(offsets, np.array([record.timestamp for record in records]), values, keys)
    timestamps = np.array([-1 if UNTIMED in record.headers else record.timestamp for record in records])
    return Messages(offsets, timestamps, values, keys, items_of(headers))


def _by_number(offsets: Mapping[TopicPartition, int]) -> dict[int, int]:
    return {each.partition: offset for each, offset in offsets.items()}
