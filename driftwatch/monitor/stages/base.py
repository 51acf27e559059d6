"""The `Stage` interface: a step between the decoder and the engines, which filters, splits or joins rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from driftwatch.store.records import StageRecord
from driftwatch.table.rows import Rows

#: The streams that rows travel on: the monitor's own topic, the model's responses, the late labels, and the records
#: joined with those.
RECORDS, RESPONSES, OUTCOMES, LABELLED_RECORDS = "records", "responses", "outcomes", "labelled records"


class StreamBatch(NamedTuple):
    """Some rows, and the name of the stream that they travel on."""

    stream: str
    rows: Rows
    back_to: float | None = None  # the time that a wrong clock must go back to before them


class Stage(ABC):
    """Takes batches, and hands on any number of batches with any number of rows, at once or later.

    However its input is cut into batches, it hands on the same rows on each stream, in the same order.
    """

    #: Its name in a stored state.
    name: ClassVar[str]
    #: The streams that it takes. Batches of all others pass it by.
    inputs: ClassVar[tuple[str, ...]] = (RECORDS,)

    @abstractmethod
    def process(self, batch: StreamBatch) -> Iterator[StreamBatch]:
        """Takes a batch of one of the stage's `inputs`. Each batch that it yields is dealt with before it goes on."""

    @abstractmethod
    def wants(self, stream: str, field: str) -> bool:
        """Says whether the stage needs a field of that stream's records, or one nested under it."""

    def lead(self, stream: str) -> float:
        """Says by how many seconds another input stream is ahead of the records, or NaN if that is not known."""
        return math.nan

    def to_record(self) -> StageRecord | None:
        """Gives the stage's state for storing, or None if it has none."""
        return None

    def restore(self, record: Any) -> None:
        """Takes over a state that `to_record` gave."""
        raise TypeError(f"the stage {self.name} has no state")


def through(stages: Sequence[Stage], batch: StreamBatch) -> Iterator[StreamBatch]:
    """Sends a batch through some stages in turn, and yields what comes out of the last."""
    if not stages:
        yield batch
        return
    for each in stages[0].process(batch) if batch.stream in stages[0].inputs else [batch]:
        yield from through(stages[1:], each)
