"""Reads a Kafka topic as one stream of records, with its partitions merged in the order of event time."""

import math
import time
from dataclasses import replace
from itertools import repeat
from typing import cast

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.sources.base import MAX_FUTURE_SECONDS, Batch, Progress, Rejection, start_of
from driftwatch.sources.decoders.envelopes import Envelope
from driftwatch.sources.decoders.json_columns import JsonColumnReader
from driftwatch.sources.decoders.messages import (
    MAX_PLAIN_BYTES,
    SCHEMA_ID_MARKS,
    are_plain_records,
    decode_json,
    decoder,
)
from driftwatch.sources.decoders.registry import Registry, schema_id_among
from driftwatch.sources.decoders.registry_client import RegistryClient
from driftwatch.sources.kafka.batches import BlockReader
from driftwatch.sources.kafka.consumer import Messages
from driftwatch.sources.kafka.errors import SourceError
from driftwatch.sources.kafka.partition_merge import PartitionMerge
from driftwatch.sources.kafka.partitions import Partitions
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.sources.settings import TopicReading
from driftwatch.store.records import PositionRecord
from driftwatch.table.flattening import Record, everything, without_field
from driftwatch.table.lazy_columns import Items, items_of
from driftwatch.table.parsing.durations import duration_text
from driftwatch.table.parsing.times import times_in
from driftwatch.table.rows import unknown_stamps

#: How often the broker is asked for its partitions and their end offsets. A rule of thumb.
PROBE_SECONDS = 1.0
#: A denied fetch fails only some polls later, so the state `access_denied` stands for so long unless a record comes. A
#: rule of thumb.
ACCESS_DENIED_SECONDS = 10
#: An item in the merge costs about so many bytes besides its message, and a decoded one so many times its message.
ITEM_BYTES, DECODED_SIZE_RATIO = 100, 4
#: A timestamp further ahead of the wall clock is ignored in the merge. A rule of thumb for clock skew.
MAX_SKEW_SECONDS = 60


class TopicSource:
    """The `Source` for a Kafka topic. It reports broker errors in `progress`, and reconnects by itself."""

    def __init__(self, kafka: KafkaSettings, reading: TopicReading, position: PositionRecord | None = None) -> None:
        settings, time_field, unpacking = reading
        self._settings, self._time_field, position = settings, time_field, position or start_of(settings.topic)
        self._has_registry = kafka.schema_registry is not None
        self._decode = decoder(
            Registry(RegistryClient(kafka.schema_registry, settings.topic)).decode if kafka.schema_registry else None,
            Envelope(settings.envelope == "debezium").row_in if settings.envelope else None,
        )
        self._blocks = unpacking and BlockReader(unpacking, time_field, self._decode, bool(settings.envelope))
        self._partitions, self._merge = (
            Partitions(kafka, settings, position),
            PartitionMerge(position.released),
        )
        self._merge.late = position.late
        self._heard_at = position.heard_at
        self._probed_at = -np.inf
        self._denial: tuple[float, SourceError] | None = None
        self._column_reader = JsonColumnReader()
        self._rejections = 0  # among the items that wait in the merge
        self._error: SourceError | None = None
        self._latest_timestamp: float | None = None

    @property
    def position(self) -> PositionRecord:
        partitions = self._partitions
        return PositionRecord(
            topic=self._settings.topic,
            topic_id=partitions.topic_id,
            offsets={number: each.released for number, each in partitions.each.items()},
            released=self._merge.released,
            lost=partitions.lost,
            late=self._merge.late,
            unread=dict(partitions.unread),
            heard_at=self._heard_at,
        )

    @property
    def progress(self) -> Progress:
        partitions = self._partitions.each.values()
        caught_up = bool(partitions) and all(each.released >= each.backlog_end for each in partitions)
        progress = Progress(
            caught_up=caught_up,
            lost_offsets=self._partitions.lost,
            late_records=self._merge.late,
            unread=dict(self._partitions.unread),
        )
        failure = self._error or (self._denial[1] if self._denial and time.monotonic() < self._denial[0] else None)
        if failure or self._partitions.answered_at < 0:
            return replace(progress, problem=(failure.state, str(failure)) if failure else None)
        lag, problem = sum(max(each.end - each.released, 0) for each in partitions), self._partitions.notice
        if stalled := self._partitions.stalled:
            problem = (
                "transaction_open",
                f"an open transaction holds back {sum(stalled.values()):,} records of {self._settings.topic}, "
                f"in partition {', '.join(map(str, stalled))}",
            )
        if not lag and time.time() - self._heard_at > self._settings.silent_after:
            problem = problem or (
                "topic_silent",
                f"{self._settings.topic} has had no record for {duration_text(self._settings.silent_after)}",
            )
        age = None if self._latest_timestamp is None else max(time.time() - self._latest_timestamp, 0)
        return replace(
            progress,
            lag_records=lag,
            lag_seconds=age if lag else 0.0,
            problem=problem,
            is_behind=self._merge.has_more or any(each.fetched < each.end for each in partitions),
            withheld=sum(stalled.values()),
        )

    def read(self, seconds: float) -> Batch:
        is_due = time.monotonic() - self._probed_at >= PROBE_SECONDS
        if self._error and not is_due:
            time.sleep(seconds)
            return Batch()
        try:
            if is_due:
                self._partitions.probe(may_start_over=self._merge.is_empty)
                self._merge.set_partitions(self._partitions.each)
            skipped_before = self._partitions.unread.total()
            fetched = self._fill(seconds)
            if self._partitions.unread.total() > skipped_before:
                self._heard_at = time.time()
            self._error = None
        except SourceError as error:
            self._error = error
            self._denial = (time.monotonic() + ACCESS_DENIED_SECONDS, error) if error.state == "access_denied" else None
            # A client that has lost its broker retries busily, and remembers denied access. A new one does neither.
            self._partitions.close()
            for partition in self._partitions.each.values():
                partition.backlog_end = math.inf  # what piles up meanwhile is history
        if is_due or self._error:
            self._probed_at = time.monotonic()
        return Batch() if self._error else replace(self._release(), fetched=fetched)

    def close(self) -> None:
        self._partitions.close()

    def _fill(self, seconds: float) -> int:
        """Polls while polls are full, at most once for each partition, and counts the messages."""
        merge, count = self._merge, 0
        for _ in range(0 if merge.has_more else max(len(self._partitions.each), 1)):
            polled = self._partitions.poll(seconds, merge.full, merge.share)
            size = sum(self._enqueue(number, messages) for number, messages in polled.items())
            self._denial, seconds = None if polled else self._denial, 0
            count += sum(len(messages.offsets) for messages in polled.values())
            if size < merge.share:
                break
        return count

    def _enqueue(self, number: int, messages: Messages) -> int:
        """Puts a partition's messages into the merge, and says how many bytes they take there."""
        items, is_record, sizes, times = (self._blocks.items_of if self._blocks else self._items_of)(number, messages)
        now, stamps, sizes = time.time(), unknown_stamps(len(items)), sizes + ITEM_BYTES
        self._rejections += int((~is_record).sum())
        is_future = is_record & (times > now + MAX_FUTURE_SECONDS)
        if self._time_field and not self._blocks:
            for at in np.flatnonzero(is_future).tolist():
                record = decode_json(items[at]) if type(items[at]) is bytes else items[at]
                items[at] = without_field(cast(Record, record), self._time_field)
        stamps["partition"], stamps["offset"] = number, messages.offsets
        stamps["time"] = np.where(is_future, np.inf, times)
        # Junk must not move the order of the rest, and a time far ahead would hold its partition back until then.
        ordering = np.where(is_record & (times <= now + MAX_SKEW_SECONDS), times, np.nan)
        has_moved = self._merge.add(number, items, stamps, ordering, sizes)
        partition = self._partitions.each[number]
        partition.fetched, self._heard_at = int(messages.offsets[-1]) + 1, time.time()
        # A partition that is busy, but whose time stands still, must not hold back the others for ever.
        partition.heard_at = time.monotonic() if has_moved else partition.heard_at
        return int(sizes.sum())

    def _items_of(self, number: int, messages: Messages) -> tuple[Items, Bools, Ints, Floats]:
        """Returns an item for each message, a mask of the items that are records, their bytes and their times.

        An item is a decoded record, the raw message if it can be decoded later, or a `Rejection`.
        """
        values, headers = messages.values.tolist(), () if messages.headers is None else messages.headers
        needs_schemas = self._has_registry and any(map(schema_id_among, headers))
        is_json = not self._settings.envelope and not needs_schemas
        items, is_record = messages.values.copy(), np.ones(len(values), bool)
        if is_json and are_plain_records(values):
            decoded, sizes = items, np.fromiter(map(len, values), np.int64, len(values))
        else:
            schema_ids = map(schema_id_among, headers) if len(headers) else repeat(b"")
            decoded = items_of(list(map(self._decode, values, schema_ids)))
            sizes = np.array([len(value or b"") for value in values])
            for at, (item, value) in enumerate(zip(decoded.tolist(), values, strict=True)):
                if type(item) is not dict:
                    items[at], is_record[at] = Rejection(item, value, number, int(messages.offsets[at])), False
                # Large JSON waits as it came, which is several times smaller.
                elif not is_json or len(value) <= MAX_PLAIN_BYTES or value.startswith(SCHEMA_ID_MARKS):
                    items[at], sizes[at] = item, DECODED_SIZE_RATIO * len(value)
        times = np.where(messages.timestamps < 0, np.nan, messages.timestamps / 1000)
        if name := self._time_field:
            records = Batch(decoded[is_record], unknown_stamps(int(is_record.sum())))
            times[is_record] = times_in(records.rows(everything).column(name))
        return items, is_record, sizes, times

    def _release(self) -> Batch:
        """Takes from the merge the records that no partition can still precede, leaving idle partitions aside."""
        partitions = self._partitions
        patience = self._settings.partition_patience
        silent = [
            n
            for n, each in partitions.each.items()
            if each.fetched >= each.end and partitions.answered_at - each.heard_at >= patience
        ]
        for number in (number for number, each in partitions.each.items() if each.fetched >= each.end):
            self._merge.reached_end(number)
        items, stamps = self._merge.release(silent)
        for number, partition in partitions.each.items():
            partition.released = self._merge.first_offset(number, partition.fetched)
        rejections = []
        if self._rejections:
            is_record = np.array([type(item) is not Rejection for item in items], bool)
            items, stamps, rejections = items[is_record], stamps[is_record], items[~is_record].tolist()
            self._rejections -= len(rejections)
        if len(stamps) and np.isfinite(stamps["time"][-1]):
            self._latest_timestamp = float(stamps["time"][-1])
        if self._blocks:
            return self._blocks.batch_of(items, stamps, rejections)
        is_future = np.isposinf(stamps["time"])
        stamps["time"][is_future] = np.nan
        return Batch(items, stamps, rejections, self._column_reader, is_future if is_future.any() else None)
