"""A refinement of the type `number`, for one that returns to some levels, which float noise must not split."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.compute.caching import cached_property
from driftwatch.compute.kernels import kernel
from driftwatch.table.column_types.number import Number
from driftwatch.table.columns import Categories, Column, Numbers

#: Levels are sought in about so many rows, evenly spaced, of which a level has at least so many. Rules of thumb.
LEVEL_TEST_ROWS, MIN_LEVEL_ROWS = 3000, 15
#: Noise is a difference after so many digits, as in Python's `math.isclose`.
SIGNIFICANT_DIGITS = 9
#: A larger difference is no noise, however large the number. A rule of thumb.
MAX_NOISE = 1e-5
#: No other value lies within so many times the noise of a level. This spares probabilities that fade towards 0.
MIN_CLEARANCE = 1000


@dataclass(frozen=True, eq=False)
class Levels(Number):
    """A number with values that many rows share. A cell that is a hair off such a level is read as the level."""

    levels: tuple[float, ...] = ()
    #: The size against which noise around 0 is measured: 1, or less in a column of smaller numbers.
    unit: float = 1.0

    examples = (0, 0.0, 1e-13, 0.3, 0.1 + 0.2, "2", 2)

    @classmethod
    def stored_name(cls) -> str:
        return "levels"

    @classmethod
    def recognises(cls, field: str, raw: Column) -> bool:
        return super().recognises(field, raw) and bool(len(_spans(raw)[0]))

    @classmethod
    def fit(cls, raw: Column) -> Self:
        lows, highs, unit = _spans(raw)
        return cls(tuple(map(_roundest, lows.tolist(), highs.tolist())), unit)

    def __eq__(self, other: object) -> bool:
        """Equals any number type, so that a monitor keeps its past when a new reference has other levels."""
        return isinstance(other, Number)

    def __hash__(self) -> int:
        return hash(Number())

    def convert(self, raw: Column) -> Column:
        column = raw.as_numbers()
        values, levels = column.values, self._levels
        if not len(levels):
            return column
        if self._are_whole:  # the usual case, in which a search is seldom needed
            distances = np.abs(np.rint(values) - values)
            if not ((distances > 0) & (distances <= MAX_NOISE)).any():
                return column
        places = np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, values)
        nearest = levels.take(places)
        if not (is_off := values != nearest).any():
            return column
        noise = _noise(levels, self.unit).take(places)
        is_off &= (values >= nearest - noise) & (values <= nearest + noise)
        return Numbers(np.where(is_off, nearest, values))

    @cached_property
    def _levels(self) -> Floats:
        return np.array(self.levels, np.float64)

    @cached_property
    def _are_whole(self) -> bool:
        return all(level % 1 == 0 for level in self.levels)


def _spans(raw: Column) -> tuple[Floats, Floats, float]:
    """Gives the least and the greatest value of each level, and the column's unit."""
    sample = raw.take(slice(None, None, max(_size_of(raw) // LEVEL_TEST_ROWS, 1)))
    values = np.sort((sample.compacted() if isinstance(sample, Categories) else sample).as_numbers().present)
    if len(values) < MIN_LEVEL_ROWS:
        return values[:0], values[:0], 1.0
    unit = min(float(max(-values[0], values[-1])), 1.0) or 1.0
    return (*_level_spans(values, _noise(values, unit)), unit)


@kernel
def _level_spans(ordered: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Finds the runs of many sorted values that differ only by noise, and lie clear of all others."""
    lows, highs = np.empty(len(ordered) // MIN_LEVEL_ROWS), np.empty(len(ordered) // MIN_LEVEL_ROWS)
    count = start = 0
    for end in range(1, len(ordered) + 1):
        low, high = ordered[start], ordered[end - 1]
        if end == len(ordered) or ordered[end] > high + MIN_CLEARANCE * noise[end - 1]:
            if end - start >= MIN_LEVEL_ROWS and high <= low + noise[start]:
                lows[count], highs[count] = low, high
                count += 1
            start = end
    return lows[:count], highs[:count]


def _size_of(raw: Column) -> int:
    return len(raw.codes if isinstance(raw, Categories) else raw.values)


def _noise(values: Floats, unit: float) -> Floats:
    noise: Floats = np.minimum(np.maximum(np.abs(values), unit) * 10.0**-SIGNIFICANT_DIGITS, MAX_NOISE)
    return noise


def _roundest(low: float, high: float) -> float:
    """Gives the number with the fewest decimals in a range."""
    if low == high:
        return low
    middle = low / 2 + high / 2
    rounded = (round(middle, decimals) + 0.0 for decimals in range(2 * SIGNIFICANT_DIGITS))
    return next((each for each in rounded if low <= each <= high), middle)
