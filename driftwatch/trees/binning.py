"""Replaces each value by the number of its bin, which is what trees and region scans work on.

This is the quantile binning of histogram-based trees (Ke et al., 2017, "LightGBM: A Highly Efficient Gradient Boosting
Decision Tree"). Moving the edges to round numbers is this project's own heuristic. Bin 0 holds missing values.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import ClassVar

import numpy as np

from driftwatch.compute.arrays import Bools, Codes, Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.compute.kernels import ROWS_PER_CHUNK, kernel
from driftwatch.rules.conditions import Condition, Interval, OneOf
from driftwatch.rules.rounding import roundest
from driftwatch.table.column_types.base import TypeName
from driftwatch.table.columns import Numbers, Selection, places
from driftwatch.table.rows import Rows

#: About how many bins a numeric column gets. A rule of thumb.
QUANTILE_BINS = 32
#: The most categories with a bin of their own. With the two special bins, a bin's number must fit into a byte.
MAX_BINNED_CATEGORIES = 250
#: Of those bins, so many are kept free for categories that appear later. A rule of thumb.
SPARE_CATEGORY_BINS = 20
#: A category with fewer rows shares the bin for all others, as so few rows teach nothing. A rule of thumb.
MIN_CATEGORY_ROWS = 10
#: In a small table it is enough that a category has one row in so many. A rule of thumb.
COMMON_CATEGORY_ONE_IN = 20
#: The relative error of a number that has been through float32: 2**-23, rounded up.
FLOAT32_ERROR = 1.2e-7
#: Values stay distinct if they differ by more than one part in so many of the column's range. A rule of thumb.
RANGE_RESOLUTION = 1e4
#: The outermost edges lie within one part in so many of the range beyond the extreme values. A rule of thumb.
OUTER_MARGIN_PARTS = 100
#: Where a few values hold most rows, the other rows are binned up to so many times as finely. A rule of thumb.
MAX_BIN_REFINEMENT = 3
#: To land on a round number, an edge may move by one part in so many of a bin's rows. A rule of thumb.
EDGE_SLACK_PARTS = 4
#: The bin of missing values, and in a categorical column the bin of all categories without their own.
MISSING_BIN, OTHERS_BIN = 0, 1
U = np.uint64


@dataclass(frozen=True)
class NumberBins:
    """The bins of a numeric column. Bin b, from 1, holds the values with edges[b - 2] < value <= edges[b - 1]."""

    name: str
    edges: Floats
    ordered: ClassVar[bool] = True

    def __len__(self) -> int:
        return len(self.edges) + 2

    def fill(self, rows: Rows, codes: Codes) -> None:
        """Writes each row's bin number into `codes`."""
        _bisect(self.edges, np.ascontiguousarray(rows.numbers(self.name)), codes)

    def condition(self, chosen: Bools) -> Condition:
        """Returns the interval that covers a run of neighbouring bins, with or without the missing values."""
        bounds = [-math.inf, *self.edges.tolist(), math.inf]
        run = chosen[1 : len(self)].nonzero()[0].tolist()
        low, high = (bounds[run[0]], bounds[run[-1] + 1]) if len(run) else (math.inf, math.inf)
        return Interval(column=self.name, low=low, high=high, missing=bool(chosen[MISSING_BIN]))

    def extended(self, rows: Rows) -> NumberBins:
        """Returns the same bins, since every number already has one."""
        return self


@dataclass(frozen=True)
class CategoryBins:
    """The bins of a categorical column. Bin 1 holds all categories without a bin, and the named ones follow."""

    name: str
    categories: tuple[str, ...]
    boolean: bool
    ordered: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.categories) + 2

    def fill(self, rows: Rows, codes: Codes) -> None:
        """Writes each row's bin number into `codes`."""
        index = {category: code for code, category in enumerate(self.categories, 2)}
        codes[:] = rows.categories(self.name).lookup(lambda text: index.get(text, OTHERS_BIN), MISSING_BIN)

    def condition(self, chosen: Bools) -> Condition:
        """Returns the condition that holds for exactly the rows in the chosen bins."""
        negated = bool(chosen[OTHERS_BIN])
        values = frozenset(compress(self.categories, (chosen[2:] != negated).tolist()))
        missing = bool(chosen[MISSING_BIN])
        return OneOf(column=self.name, values=values, negated=negated, missing=missing, boolean=self.boolean)

    def extended(self, rows: Rows, limit: int = MAX_BINNED_CATEGORIES) -> CategoryBins:
        """Adds a bin for each category that is common in the rows and has none yet, up to a limit."""
        known = set(self.categories)
        min_rows = min(MIN_CATEGORY_ROWS, len(rows) / COMMON_CATEGORY_ONE_IN)
        new = [text for text, n in rows.categories(self.name).counts().items() if n >= min_rows and text not in known]
        return replace(self, categories=(*self.categories, *new)[:limit]) if new else self


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins of every feature of a table."""

    columns: tuple[NumberBins | CategoryBins, ...]

    @classmethod
    def learn(cls, rows: Rows, features: Mapping[str, TypeName]) -> Bins:
        """Chooses bins from a sample: quantiles for numbers, and the commonest values for categories."""
        return cls(
            tuple(
                NumberBins(name, _edges(Numbers(rows.numbers(name)).present))
                if kind == "number"
                else CategoryBins(name, (), kind == "boolean").extended(
                    rows, MAX_BINNED_CATEGORIES - SPARE_CATEGORY_BINS
                )
                for name, kind in features.items()
            )
        )

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def starts(self) -> Ints:
        """Gives the offset of each column's bins in a histogram of all columns, and then its total length."""
        return np.cumsum([0, *map(len, self.columns)])

    @cached_property
    def widest(self) -> int:
        """Gives the largest number of bins that any column has."""
        return max(map(len, self.columns), default=1)

    @cached_property
    def ordered(self) -> Bools:
        """Tells for each column whether its bins have an order, as those of numbers do."""
        return np.array([column.ordered for column in self.columns], bool)

    def extended(self, rows: Rows) -> Bins:
        """Adds bins for categories that have become common, so that a rule can name them."""
        columns = tuple(column.extended(rows) for column in self.columns)
        return self if all(new is old for new, old in zip(columns, self.columns, strict=True)) else Bins(columns)

    def apply(self, rows: Rows) -> Binned:
        by_column = np.empty((len(self.columns), len(rows)), np.min_scalar_type(self.widest - 1))
        for column, codes in zip(self.columns, by_column, strict=True):
            column.fill(rows, codes)
        return Binned(self, by_column)


@dataclass(frozen=True)
class Binned:
    """A table in which each value has been replaced by the number of its bin."""

    bins: Bins
    by_column: Codes  # columns x rows

    def __len__(self) -> int:
        return int(self.by_column.shape[1])

    @cached_property
    def codes(self) -> Codes:
        """Gives the bin numbers as rows x columns, which is faster for reading whole rows."""
        return _transposed(self.by_column)

    def take(self, rows: Selection) -> Binned:
        if isinstance(rows, slice):
            return Binned(self.bins, np.ascontiguousarray(self.by_column[:, rows]))
        return Binned(self.bins, self.by_column.take(places(rows), axis=1))

    def only(self, names: Collection[str]) -> Binned:
        kept = [position for position, name in enumerate(self.bins.names) if name in names]
        if len(kept) == len(self.bins.names):
            return self
        columns = tuple(self.bins.columns[position] for position in kept)
        return Binned(Bins(columns), self.by_column[kept])

    def without(self, names: Collection[str]) -> Binned:
        return self.only(set(self.bins.names) - set(names))


def _edges(values: Floats) -> Floats:
    """Chooses round bin edges near the quantiles, and one at each end for later values outside the range."""
    if not len(values):
        return np.empty(0)
    lows, highs, counts, is_blurred = _distinct(np.sort(values))
    first, last = _cuts(counts) if len(counts) > QUANTILE_BINS else (np.arange(len(counts) - 1),) * 2
    edges = map(roundest, highs[first].tolist(), lows[last + 1].tolist())
    least, most = float(lows[0]), float(highs[-1])
    margin = max(most / OUTER_MARGIN_PARTS - least / OUTER_MARGIN_PARTS, abs(most) * FLOAT32_ERROR) if is_blurred else 1
    return np.array(sorted({roundest(least - margin, least), *edges, roundest(most, most + margin)}))


@kernel
def _distinct(ordered: Floats) -> tuple[Floats, Floats, Ints, bool]:
    """Groups sorted values that differ only by float32 rounding, so that no bin edge falls between them.

    Returns each group's lower end, upper end and count, and whether any value was widened by that error.
    """
    # Values that are far from zero and close together must still stay apart.
    spread = ordered[-1] / RANGE_RESOLUTION - ordered[0] / RANGE_RESOLUTION
    lows, highs, counts = np.empty(len(ordered)), np.empty(len(ordered)), np.zeros(len(ordered), np.int64)
    last, reach, is_blurred = -1, -np.inf, False
    previous = np.nan
    for value in ordered:
        if value == previous:
            counts[last] += 1
            continue
        previous = value
        blur = 0.0 if value == np.floor(value) else min(abs(value) * FLOAT32_ERROR, spread or np.inf)
        if value - blur > reach or last < 0:
            last += 1
            lows[last] = value - blur
        highs[last] = reach = max(value + blur, reach)
        counts[last] += 1
        is_blurred |= blur > 0
    return lows[: last + 1], highs[: last + 1], counts[: last + 1], is_blurred


def _cuts(counts: Ints) -> tuple[Ints, Ints]:
    """Returns, for each bin edge, the first and the last distinct value that it may follow."""
    # A value that fills whole quantiles (0 in a column of mostly zeros) gets one bin, and leaves the rest free.
    full = counts.sum() / QUANTILE_BINS
    mass = np.cumsum(np.minimum(counts, full))
    pieces = int(min(QUANTILE_BINS, np.ceil(MAX_BIN_REFINEMENT * mass[-1] / full)))
    targets, slack = np.arange(1, pieces) * mass[-1] / pieces, mass[-1] / pieces / EDGE_SLACK_PARTS
    heavy = np.flatnonzero(counts >= 2 * full)
    first = np.concatenate([np.searchsorted(mass, targets - slack), heavy - 1, heavy])
    last = np.concatenate([np.searchsorted(mass, targets + slack), heavy - 1, heavy])
    possible = (first >= 0) & (first < len(counts) - 1)
    return first[possible], np.minimum(last[possible], len(counts) - 2)


@kernel
def _bisect(edges: Floats, values: Floats, codes: Codes) -> None:
    """Finds each value's bin by binary search. Many values take each step together, which lets the CPU vectorise."""
    size = 1
    while size <= len(edges):
        size *= 2
    above, below = np.full(size + 1, np.inf), np.empty(ROWS_PER_CHUNK, U)  # for each bin, the edge above it
    for position in range(len(edges)):
        above[position + 1] = edges[position]
    for start in range(0, len(values), ROWS_PER_CHUNK):
        some, step = values[start : start + ROWS_PER_CHUNK], U(size // 2)
        below[:] = 0
        while step:
            for row in range(len(some)):
                below[row] += step * U(above[below[row] + step] < some[row])
            step >>= U(1)
        for row in range(len(some)):
            codes[U(start + row)] = below[row] + U(some[row] == some[row])  # no edge is below a missing value


@kernel
def _transposed(by_column: Codes) -> Codes:
    """Copies columns x rows into rows x columns, in chunks that fit into the CPU's cache."""
    columns, rows = by_column.shape
    codes = np.empty((rows, columns), by_column.dtype)
    for start in range(0, rows, ROWS_PER_CHUNK):
        for column in range(columns):
            for row in range(start, min(start + ROWS_PER_CHUNK, rows)):
                codes[np.uint64(row), column] = by_column[column, np.uint64(row)]
    return codes
