"""The `Source` interface, through which the daemon reads a stream of records, and the values that it returns."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from driftwatch.compute.arrays import Bools
from driftwatch.sources.decoders.json_columns import JsonColumnReader
from driftwatch.store.records import PositionRecord
from driftwatch.table.flattening import Wanted
from driftwatch.table.lazy_columns import Items, LazyColumns, items_of
from driftwatch.table.parsing.durations import HOUR
from driftwatch.table.rows import Rows, Stamps, unknown_stamps

#: A time that is further ahead is wrong. A local time that is taken for UTC is up to 14 hours ahead.
MAX_FUTURE_SECONDS = 15 * HOUR


@dataclass(frozen=True)
class Rejection:
    """A message that could not be turned into a record, with the reason."""

    reason: str
    value: bytes | None = field(repr=False)  # for the dead-letter topic alone: it may be personal
    partition: int = -1
    offset: int = -1


@dataclass(frozen=True)
class Batch:
    """The records of one read with their times and offsets, and the messages that were rejected."""

    records: Items = field(default_factory=lambda: items_of([]))  # dicts, or messages that are valid JSON records
    stamps: Stamps = field(default_factory=lambda: unknown_stamps(0))
    rejections: list[Rejection] = field(default_factory=list)
    column_reader: JsonColumnReader = field(default_factory=JsonColumnReader)
    #: Marks the records that were dated in the future, if there are any. They have lost their times.
    is_future: Bools | None = None
    #: The messages that this read has fetched, of which some may still wait for those of other partitions.
    fetched: int = 0

    def rows(self, wanted: Wanted) -> Rows:
        """Returns the records' wanted fields as a table, whose columns are decoded on first use."""
        return Rows(LazyColumns(self.records, partial(self.column_reader.columns, wanted)), self.stamps)

    def flat_record(self, at: int) -> Any:
        """Gives one of the records, as a dict or as JSON, if it is taken to be flat."""
        return self.records[at]


@dataclass(frozen=True)
class Progress:
    """A source's consumer lag, its counters, and any problem that it has."""

    lag_records: int | None = None
    lag_seconds: float | None = None
    #: Whether all that the stream held at the start has been read.
    caught_up: bool = False
    #: The blind state that this source puts the monitor in, and a sentence on its cause.
    problem: tuple[str, str] | None = None
    lost_offsets: int = 0
    late_records: int = 0
    #: The counts of offsets that were skipped on purpose, by reason.
    unread: Mapping[str, int] = field(default_factory=dict)
    #: Whether there is more to fetch at once.
    is_behind: bool = False
    #: The offsets that wait behind a stalled transaction. They cannot be read, and are not in `lag_records`.
    withheld: int = 0


class Source(Protocol):
    """An ordered stream of records that can be resumed from a saved position."""

    def read(self, seconds: float) -> Batch:
        """Returns the next records in order, after waiting up to about so many seconds for any."""

    @property
    def progress(self) -> Progress: ...

    @property
    def position(self) -> PositionRecord:
        """The position from which a new source would go on after the last record read."""

    def close(self) -> None: ...


def start_of(topic: str) -> PositionRecord:
    """Gives the position of a source that has read nothing yet."""
    return PositionRecord(topic, None, offsets={}, released={}, lost=0, late=0, unread={}, heard_at=time.time())
