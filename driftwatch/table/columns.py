"""The two kinds of column: numbers, and categories stored as codes into their names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.compute.kernels import kernel
from driftwatch.table.parsing.cells import (
    EXACT_INTEGERS,
    MAX_VECTOR_CLASSES,
    NO_VALUE,
    number_or_moment_in,
    number_text,
    text_of,
)
from driftwatch.table.parsing.vector_cells import VECTOR, vector_cells

#: So many vectors fit into the processor's cache together. A rule of thumb.
VECTORS_AT_A_TIME = 64

Selection = slice | Ints | Bools
Item = TypeVar("Item", bound=np.generic)


def places(rows: Ints | Bools) -> Ints:
    """Turns a mask into indices, by which numpy takes rows several times faster."""
    return rows.nonzero()[0] if rows.dtype == bool else np.asarray(rows, np.int64)


def taken(array: NDArray[Item], rows: Selection) -> NDArray[Item]:
    """Selects from an array by a slice, indices or a mask."""
    return array[rows] if isinstance(rows, slice) else array.take(places(rows))


@dataclass(frozen=True)
class Numbers:
    """A column of floats."""

    values: Floats  # NaN where missing

    @property
    def missing(self) -> Bools:
        return np.isnan(self.values)

    @property
    def present(self) -> Floats:
        """The values that are not missing."""
        return taken(self.values, ~missing) if (missing := self.missing).any() else self.values

    @property
    def distinct_count(self) -> int:
        return len(np.unique(self.present))

    @property
    def has_value(self) -> Bools:
        """Marks the cells that are not missing."""
        return ~self.missing

    def take(self, rows: Selection) -> Numbers:
        return Numbers(taken(self.values, rows))

    def as_numbers(self) -> Numbers:
        return self

    def as_text(self) -> Categories:
        distinct = np.unique(self.values) if len(self.values) > 1 else self.values
        codes = distinct.searchsorted(self.values)
        return Categories.named(codes, [number_text(number) for number in distinct.tolist()])


@dataclass(frozen=True)
class Categories:
    """A dictionary-encoded column of text."""

    codes: Ints  # -1 where missing
    names: Sequence[str]  # distinct, in no order that means anything; some may be unused

    @classmethod
    def named(cls, codes: Ints, names: Sequence[str]) -> Categories:
        """Makes a column from codes into names that may repeat, or be empty for a missing value."""
        index = {"": -1}
        recoded = [index.setdefault(name, len(index) - 1) for name in names]
        is_unchanged = len(index) > len(names) and codes.dtype == np.int64
        return cls(codes if is_unchanged else np.array([*recoded, -1]).take(codes), list(index)[1:])

    @property
    def missing(self) -> Bools:
        return self.codes < 0

    @property
    def present(self) -> Ints:
        """The codes that are not missing."""
        return taken(self.codes, ~missing) if (missing := self.missing).any() else self.codes

    @property
    def has_value(self) -> Bools:
        """Marks the cells that are neither missing nor a word for that, such as `n/a`."""
        return self.lookup(lambda text: text.lower() not in NO_VALUE, False)

    @cached_property
    def tally(self) -> Ints:
        """The number of rows that have each name."""
        return tally_of(self.codes, len(self.names))

    @property
    def distinct_count(self) -> int:
        return int(np.count_nonzero(self.tally))

    def take(self, rows: Selection) -> Categories:
        return Categories(taken(self.codes, rows), self.names)

    def as_text(self) -> Categories:
        return self

    def as_numbers(self) -> Numbers:
        """Reads the text as numbers. A date counts as its Unix time, and other text as missing."""
        return self._numbers

    @cached_property
    def _numbers(self) -> Numbers:
        return Numbers(self.lookup(number_or_moment_in, np.nan))

    def counts(self) -> dict[str, int]:
        """Counts the names in use, commonest first, and then by name so that the order of arrival never shows."""
        used = self.tally.nonzero()[0]
        pairs = zip((-self.tally[used]).tolist(), map(self.names.__getitem__, used.tolist()), strict=True)
        return {name: -negated for negated, name in sorted(pairs)}

    def lookup(self, value_of: Callable[[str], Any], missing: Any) -> np.ndarray[Any, Any]:
        """Maps each row's name through `value_of`, which is called at most once for each name."""
        if len(self.names) > len(self.codes):  # a few rows of a long column
            used, places = np.unique(self.codes, return_inverse=True)
            values = (value_of(self.names[code]) if code >= 0 else missing for code in used.tolist())
            return np.array([*values, missing]).take(places)
        return np.array([*map(value_of, self.names), missing]).take(self.codes)

    def renamed(self, new_name: Callable[[str], str]) -> Categories:
        """Maps the names. Those that become equal merge, and one that becomes empty is missing."""
        return Categories.named(self.codes, [new_name(name) for name in self.names])

    def compacted(self) -> Categories:
        """Drops the unused names, which a sliding window would otherwise gather for ever."""
        used = self.tally.nonzero()[0]
        if len(used) == len(self.names):
            return self
        recoded = np.full(len(self.names) + 1, -1)
        recoded[used] = np.arange(len(used))
        return Categories(recoded.take(self.codes), [self.names[code] for code in used.tolist()])


Column = Numbers | Categories


@kernel
def tally_of(codes: Ints, size: int) -> Ints:
    """Counts how often each code from 0 to `size` - 1 occurs. The code -1 is skipped."""
    counts = np.zeros((2, size + 1), np.int64)  # two, so that a run of one code does not wait on itself
    for row in range(len(codes)):
        counts[row & 1, np.uint64(codes[row] + 1)] += 1
    for code in range(size):
        counts[0, code] = counts[0, code + 1] + counts[1, code + 1]
    return counts[0, :size]


def empty_column(size: int) -> Numbers:
    return Numbers(np.full(size, np.nan))


def column_of(cells: Sequence[Any], kinds: set[type] | None = None) -> Column:
    """Makes a column of Python values, whose types are `kinds` if known. Mixed values become text."""
    kinds = (kinds or set(map(type, cells))) - {type(None)}
    if kinds <= {int, float}:
        with suppress(OverflowError):
            numbers = numbers_of(np.fromiter(cells, np.float64, len(cells)))
            if int not in kinds or is_exact(numbers):
                return numbers
    if kinds in ({list}, {np.ndarray}) and (vectors := _vectors_of(cells)):
        return Categories.named(np.arange(len(cells)), vectors)
    if kinds != {bool} and not kinds <= {str, int, float}:  # others may not hash, or hash alike as True and 1 do
        cells = [text_of(cell) for cell in cells]
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, cells), np.int64, len(cells))
    return Categories.named(codes, [text_of(cell) for cell in index])


def _vectors_of(cells: Sequence[Any]) -> list[str] | None:
    """Writes many vectors at a time, which is quicker. It gives None unless the first cell is a long one."""
    if not text_of(cells[0]).startswith(VECTOR) or len(cells[0]) <= MAX_VECTOR_CLASSES:
        return None
    written: list[str] = []
    for start in range(0, len(cells), VECTORS_AT_A_TIME):
        some = cells[start : start + VECTORS_AT_A_TIME]
        try:
            matrix = np.array(some)
        except ValueError:  # their lengths differ
            matrix = np.empty(0)
        is_matrix = matrix.shape[1:] == (len(cells[0]),) and matrix.dtype.kind in "fiu"
        written += vector_cells(matrix) if is_matrix else map(text_of, some)
    return written


def numbers_of(values: ArrayLike) -> Numbers:
    """Copies values into a column of numbers, in which the infinite ones are missing."""
    values = np.asarray(values)
    copy = values.astype(np.float64, order="C")
    if values.dtype.kind not in "biu" and (is_infinite := np.isinf(copy)).any():
        copy[is_infinite] = np.nan
    return Numbers(copy)


def is_exact(numbers: Numbers) -> bool:
    """Says whether the numbers are so small that integers have kept all their digits as floats."""
    return bool(
        max(np.fmax.reduce(numbers.values, initial=0), -np.fmin.reduce(numbers.values, initial=0)) < EXACT_INTEGERS
    )


def joined(parts: Sequence[Column]) -> Column:
    """Concatenates columns: as numbers if all are numbers, and else as text."""
    numbers = [part.values for part in parts if isinstance(part, Numbers)]
    if len(numbers) == len(parts):
        return Numbers(np.concatenate(numbers))
    index: defaultdict[str, int] = defaultdict(count().__next__)
    codes = []
    for part in parts:
        text = part.as_text()
        if len(text.names) > len(text.codes):
            text = text.compacted()
        is_first = not index
        recoded = [*map(index.__getitem__, text.names), -1]
        codes.append(text.codes if is_first else np.array(recoded).take(text.codes))
    return Categories(np.concatenate(codes), list(index))


def either(first: Column, second: Column) -> Column:
    """Coalesces two columns: gives the first one's cells, and the second one's where those are missing."""
    is_missing = first.missing
    return joined([first, second]).take(np.arange(len(is_missing)) + len(is_missing) * is_missing)
