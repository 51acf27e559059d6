"""Turns a topic's messages into blocks of rows, and those into a batch. Each message stays whole until then."""

import time
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.sources.base import MAX_FUTURE_SECONDS, Batch, Rejection
from driftwatch.sources.decoders.messages import SCHEMA_ID_MARKS
from driftwatch.sources.decoders.registry import schema_id_among
from driftwatch.sources.kafka.consumer import Messages
from driftwatch.sources.payloads.assembly import lazy_columns_of, rows_of_blocks, sizes_of
from driftwatch.sources.payloads.blocks import Block
from driftwatch.sources.payloads.opening import opened
from driftwatch.sources.payloads.settings import Unpacking
from driftwatch.sources.payloads.transport import kafka_fields
from driftwatch.table.columns import Numbers, empty_column, joined
from driftwatch.table.flattening import Wanted, everything
from driftwatch.table.lazy_columns import Items, items_of
from driftwatch.table.parsing.times import times_in
from driftwatch.table.places import ARRIVAL_COLUMN
from driftwatch.table.rows import Rows, Stamps

#: An opened message takes about so many times its bytes, and each of its rows later so many more.
OPENED_SIZE_RATIO, ROW_BYTES = 4, 100


@dataclass(frozen=True)
class BlockBatch(Batch):
    """A batch whose `records` are blocks. Its `stamps` and `is_future` are those of their rows."""

    unpacking: Unpacking = Unpacking(None)  # noqa: RUF009
    time_field: str | None = None

    def rows(self, wanted: Wanted) -> Rows:
        rows = Rows(lazy_columns_of(self.records, self.unpacking, wanted), self.stamps)
        if self.is_future is not None and self.time_field:
            own = np.where(self.is_future, len(rows), np.arange(len(rows)))
            times = joined([rows.column(self.time_field), empty_column(1)]).take(own)
            rows = rows.having({**rows.columns, self.time_field: times})
        if self.unpacking.has_responses:
            arrivals = np.repeat([each.arrival for each in self.records], sizes_of(self.records.tolist()))
            rows = rows.having({**rows.columns, ARRIVAL_COLUMN: Numbers(arrivals)})
        return rows

    def flat_record(self, at: int) -> Any:
        return None if self.unpacking.payload else self.records[at].table.records[0]


class BlockReader:
    """Opens the messages of one topic."""

    def __init__(self, unpacking: Unpacking, time_field: str | None, decode: Any, always_decodes: bool) -> None:
        """Messages with a schema's id go through `decode` first, and all do if it `always_decodes`."""
        self._unpacking, self._time_field = unpacking, time_field
        self._decode, self._always_decodes = decode, always_decodes

    def items_of(self, partition: int, messages: Messages) -> tuple[Items, Bools, Ints, Floats]:
        """Gives each message's block or rejection, a mask of the blocks, their bytes, and their times."""
        times = np.where(messages.timestamps < 0, np.nan, messages.timestamps / 1000)
        headers = repeat(None) if messages.headers is None else messages.headers.tolist()
        items, sizes = [], []
        for value, key, own, arrival, offset in zip(
            messages.values.tolist(), messages.keys.tolist(), headers, times.tolist(), messages.offsets, strict=False
        ):
            item, size = self._opened(value, key, own, arrival), len(value or b"")
            if isinstance(item, Block):
                item.arrival = arrival
                size = max(OPENED_SIZE_RATIO * size, item.table.size * (ROW_BYTES + 8 * item.width))
            items.append(item if isinstance(item, Block) else Rejection(item, value, partition, int(offset)))
            sizes.append(size)
        is_block = np.array([type(item) is Block for item in items], bool)
        if self._time_field and (blocks := [item for item in items if isinstance(item, Block)]):
            rows = rows_of_blocks(blocks, self._unpacking, everything, self._time_field)
            stated, ends = times_in(rows.column(self._time_field)), sizes_of(blocks).cumsum()
            for block, own_times in zip(blocks, np.split(stated, ends[:-1]), strict=True):
                block.times = own_times
            first = stated[ends - sizes_of(blocks)]
            times[is_block] = np.where(np.isnan(first), times[is_block], first)
        return items_of(items), is_block, np.array(sizes), times

    def batch_of(self, blocks: Items, stamps: Stamps, rejections: list[Rejection]) -> Batch:
        """Gives each row the partition and the offset of its message."""
        stamps = stamps.repeat(sizes_of(blocks.tolist()))
        if self._time_field and len(blocks):
            stamps["time"] = np.concatenate([block.times for block in blocks])
        is_future = stamps["time"] > time.time() + MAX_FUTURE_SECONDS
        stamps["time"][is_future] = np.nan
        batch = BlockBatch(blocks, stamps, rejections, unpacking=self._unpacking, time_field=self._time_field)
        return replace(batch, is_future=is_future) if is_future.any() else batch

    def _opened(self, value: bytes | None, key: bytes | None, headers: Any, arrival: float) -> Block | str:
        message: Any = value
        schema_id = schema_id_among(headers)
        needs_decoding = self._always_decodes or schema_id or (value and value.startswith(SCHEMA_ID_MARKS))
        if needs_decoding and isinstance(message := self._decode(value, schema_id), str):
            return message
        return opened(message, self._unpacking, kafka_fields(key, headers, arrival))
