"""One opened message: its inputs and outputs as small tables, and what it says about all its rows."""

import math
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import msgspec
from numpy.typing import NDArray

from driftwatch.compute.arrays import Floats
from driftwatch.sources.decoders.messages import MAX_RECORD_FIELDS
from driftwatch.sources.payloads.raw_records import RawRecords
from driftwatch.sources.payloads.raw_texts import RawTexts
from driftwatch.sources.payloads.settings import Side

#: A message with more bytes, rows or values in all its rows is rejected. docs/payloads.md states the limits.
MAX_PAYLOAD_BYTES, MAX_BATCH_ROWS, MAX_BATCH_CELLS = 10_000_000, 100_000, 5_000_000

#: A field of a record takes about so many bytes as JSON. A rule of thumb.
USUAL_FIELD_BYTES = 20

#: The values of some rows, one row after the other.
Values = list[Any] | NDArray[Any]
Cells = Values | RawTexts
#: For each array, its name or that of each of its columns, and its number of values in a row.
Layout = tuple[tuple[str | tuple[str, ...], int], ...]


class Unfit(Exception):
    """Raised for a message that gives no rows. Its text is the reason, under which the message is counted."""


class WrittenFloat32(list[Any]):
    """The values of a float32 tensor in JSON, which has 0.1 either as such or as 0.10000000149011612."""


class Table(msgspec.Struct, gc=False):
    """Some rows, either as arrays or as records."""

    size: int
    layout: Layout = ()
    arrays: list[Cells] = []
    records: list[Any] | None = None  # dicts, or `RawRecords`
    #: If so, it is a single list of values, which may as well be meant as one row.
    has_one_dimension: bool = False

    @property
    def width(self) -> int:
        """The number of fields in its widest row, or about that."""
        if isinstance(self.records, RawRecords):
            return max(map(len, self.records)) // USUAL_FIELD_BYTES
        return max(map(len, self.records)) if self.records else sum(map(itemgetter(1), self.layout))


class Block(msgspec.Struct, gc=False):
    """The rows of one message."""

    table: Table  # a request's inputs, or a response's outputs
    side: Side | None = None  # if the message tells
    id: Any = None
    #: The fields that hold for all rows. Those `about` the message are only read where a setting names them.
    shared: Mapping[str, Any] = {}
    about: dict[str, Any] = {}
    outputs: Table | None = None  # where they are logged together with the inputs
    #: From a topic: the message's timestamp, and the times that its rows state.
    arrival: float = math.nan
    times: Floats | None = None

    @property
    def width(self) -> int:
        """The number of fields in its widest row."""
        return self.table.width + _fields_in(self.shared) + (self.outputs.width if self.outputs else 0)


def check_size(rows: int, fields: int) -> None:
    """Refuses a batch that is past a limit."""
    if rows > MAX_BATCH_ROWS:
        raise Unfit("too_many_rows")
    if fields > MAX_RECORD_FIELDS:
        raise Unfit("too_many_fields")
    if rows * fields > MAX_BATCH_CELLS:
        raise Unfit("too_large")


def column_names(name: str | tuple[str, ...], width: int) -> tuple[str, ...]:
    """Names the columns of an array. Those of a bare one are numbered from 0."""
    if not isinstance(name, str):
        return name
    return (name,) if width == 1 else tuple(f"{name}.{at}" for at in range(width))


def without(document: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in document.items() if name not in names}


def _fields_in(record: Mapping[str, Any]) -> int:
    return sum([_fields_in(value) if type(value) is dict else 1 for value in record.values()]) if record else 0
