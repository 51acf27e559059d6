"""What the daemon asks of a stream of records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from driftwatch.data.records import Wanted
from driftwatch.data.rows import Rows, Stamps, unknown_stamps
from driftwatch.data.unread import Items, Unread, items_of
from driftwatch.sources.layouts import Columniser


@dataclass(frozen=True)
class Refusal:
    """A message that gave no record, and why."""

    reason: str
    value: bytes | None = field(repr=False)  # for the dead-letter topic alone: it may be personal
    partition: int = -1
    offset: int = -1


@dataclass(frozen=True)
class Batch:
    records: Items = field(default_factory=lambda: items_of([]))  # dicts, or messages that `are_plain_records`
    stamps: Stamps = field(default_factory=lambda: unknown_stamps(0))
    refusals: list[Refusal] = field(default_factory=list)
    columniser: Columniser = field(default_factory=Columniser)

    def rows(self, wanted: Wanted) -> Rows:
        return Rows(Unread(self.records, partial(self.columniser.columns, wanted)), self.stamps)


@dataclass(frozen=True)
class Progress:
    lag_records: int | None = None
    lag_seconds: float | None = None
    #: Whether all that the stream held at the start has been read.
    caught_up: bool = False
    #: Why the monitor is blind, as a state and in a sentence.
    trouble: tuple[str, str] | None = None
    lost_offsets: int = 0
    late_records: int = 0
    #: Offsets that were passed over on purpose, by reason.
    unread: Mapping[str, int] = field(default_factory=dict)
    #: Whether there is more to fetch at once.
    is_behind: bool = False


class Source(Protocol):
    def read(self, seconds: float) -> Batch:
        """The next records in order, after waiting about so long for any."""

    @property
    def progress(self) -> Progress: ...

    @property
    def place(self) -> dict[str, Any]:
        """A plain value from which a new source goes on after the last record read."""

    def close(self) -> None: ...
