"""A batch of records, held as columns."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.table.columns import Categories, Column, Numbers, Selection, either, empty_column, joined, places, taken
from driftwatch.table.lazy_columns import LazyColumns
from driftwatch.table.packing import PACKED, cells_in, packed_field, with_unpacked

#: What is known of a row besides its columns: where it came from, and how it was sampled.
STAMP = np.dtype(
    [
        ("row", "i8"),  # the record's number in its stream or table, from 0
        ("time", "f8"),  # Unix seconds, or NaN
        ("partition", "i4"),  # or -1
        ("offset", "i8"),  # or -1
        # A reservoir keeps this share of all rows, and this share of the row's class:
        ("rate", "f4"),
        ("class_rate", "f4"),
        # ... so the row may be kept only for its class, and then counts for less than one.
        ("extra", "?"),
        ("weight", "f4"),
    ]
)
Stamps = NDArray[Any]
#: numpy copies stamps field by field, and many times faster as plain bytes.
_BYTES = np.dtype((np.void, STAMP.itemsize))
_UNKNOWN = np.array([(0, np.nan, -1, -1, 1, 1, False, 1)], STAMP).view(_BYTES)


def joined_stamps(parts: Sequence[Stamps]) -> Stamps:
    """Concatenates arrays of stamps into a new one."""
    return np.concatenate([part.view(_BYTES) for part in parts]).view(STAMP)


def unknown_stamps(size: int) -> Stamps:
    """Makes the stamps of rows that are numbered from 0, and have no time, partition or offset."""
    stamps = _UNKNOWN.repeat(size).view(STAMP)
    stamps["row"] = np.arange(size)
    return stamps


@dataclass(frozen=True, eq=False, slots=True)
class Rows:
    """An immutable batch of records: named columns, and a stamp for each row that says where it came from."""

    columns: Mapping[str, Column]
    stamps: Stamps
    #: Cells that held something of the wrong type and count as missing, for the columns that have any.
    mistyped: Mapping[str, Bools] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.stamps)

    def having(self, columns: Mapping[str, Column]) -> Rows:
        """Gives the same rows with these columns in the place of their own."""
        return Rows(columns, self.stamps, self.mistyped)

    @property
    def weights(self) -> Floats:
        """How many of the stream's records each row stands for."""
        return 1 / self.stamps["class_rate"].astype(np.float64)

    @property
    def times(self) -> Floats:
        return self.stamps["time"]

    @property
    def names(self) -> Collection[str]:
        """The names of the fields: those with a column, and those that are packed."""
        if PACKED not in self.columns:
            return self.columns.keys()
        packed = (name for cells in cells_in(self.columns[PACKED]) for name in cells)
        return dict.fromkeys(chain((name for name in self.columns if name != PACKED), packed))

    def column(self, name: str) -> Column:
        """Gives a field's column by its name. One that no record had is all missing."""
        columns = self.columns
        column = columns.get(name) or empty_column(len(self))
        if (type(columns) is LazyColumns and not columns.is_decoded) or PACKED not in columns:
            return column
        packed = packed_field(columns[PACKED], name)
        return column if packed.missing.all() else either(column, packed)

    def numbers(self, name: str) -> Floats:
        column = self.column(name)
        assert isinstance(column, Numbers), f"{name} was not read as numbers"
        return column.values

    def categories(self, name: str) -> Categories:
        return self.column(name).as_text()

    def mistyped_in(self, name: str) -> Bools:
        """Marks the rows whose cell in this column held a value of the wrong type."""
        return self.mistyped[name] if name in self.mistyped else np.zeros(len(self), bool)

    def take(self, rows: Selection) -> Rows:
        if not isinstance(rows, slice):
            if rows.dtype == bool and rows.all():
                return self
            rows = places(rows)
        return Rows(
            columns.take(rows)
            if isinstance(columns := self.columns, LazyColumns)
            else {name: column.take(rows) for name, column in columns.items()},
            taken(self.stamps, rows),
            {name: wrong[rows] for name, wrong in self.mistyped.items()},
        )

    def only(self, names: Collection[str | None]) -> Rows:
        """Drops all but the named fields. If there is none to drop, it gives the same object."""
        wanted = set(names)
        if wanted.issuperset(self.names):
            return self
        kept = {name: column for name, column in self.columns.items() if name in wanted or name == PACKED}
        columns = with_unpacked(kept, lambda _: False, wanted.__contains__)
        return Rows(columns, self.stamps, {name: wrong for name, wrong in self.mistyped.items() if name in wanted})

    def stamped(self, **values: Any) -> Rows:
        """Gives the same rows with some fields of their stamps replaced."""
        stamps = joined_stamps([self.stamps])
        for name, value in values.items():
            stamps[name] = value
        return Rows(self.columns, stamps, self.mistyped)


def concatenate(parts: Sequence[Rows]) -> Rows:
    """Joins batches end to end. A column that a batch lacks is missing in its rows."""
    names = dict.fromkeys(name for part in parts for name in part.columns)
    mistyped = {name for part in parts for name in part.mistyped}
    return Rows(
        {name: joined([part.columns.get(name) or empty_column(len(part)) for part in parts]) for name in names},
        joined_stamps([part.stamps for part in parts]),
        {name: np.concatenate([part.mistyped_in(name) for part in parts]) for name in mistyped},
    )
