"""Measures the distance between two samples' histograms, for all columns at once, and says what distance is ordinary.

Without drift, 8·H²/(1/n + 1/m) is about chi-square. Its quantile is approximated as by Wilson and Hilferty (1931), "The
distribution of chi-square". What is ordinary beyond chance is this project's own rule.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.rules.redaction import MIN_SHOWN_ROWS
from driftwatch.trees.binning import OTHERS_BIN, Binned, Bins
from driftwatch.trees.histogram import count_classes

#: Numbers are cut into so many ranges, as is usual for the PSI. With up to so many values, each has its own.
RANGES, MAX_SINGLE_VALUES = 10, 12
#: A category is counted with the others unless each sample would have so many rows of it without drift.
MIN_EXPECTED_ROWS = 5
#: For the PSI, an empty bin has this share.
MIN_PSI_SHARE = 1e-4
#: The reference is cut into so many stretches, to see how far a column moves by itself.
STRETCHES = 7
#: They must differ by so many standard errors more than by chance.
MIN_STRETCH_Z = 2.0
#: A distance is ordinary up to so many standard deviations above the usual one. Rules of thumb; until a stream has
#: shown its own, the deviation is this share of the usual distance.
ORDINARY_DEVIATIONS, FIRST_DEVIATION_SHARE = 3.5, 0.6
#: No habit makes a larger distance ordinary, at which two samples have hardly a value in common.
MAX_HABIT = 0.8


class Habit(NamedTuple):
    """How far a column usually is from the reference, beyond chance."""

    mean: float = 0.0
    variance: float = 0.0

    @property
    def limit(self) -> float:
        return min(float(self.mean + ORDINARY_DEVIATIONS * self.variance**0.5), MAX_HABIT)

    def after(self, distance: float, weight: float) -> "Habit":
        """Takes in one more distance, as an exponential moving average does."""
        gap = distance - self.mean
        return Habit(self.mean + weight * gap, (1 - weight) * (self.variance + weight * gap**2))


Habits = Mapping[str, Habit]


def counts_by_part(binned: Binned, part: Ints, parts: int, weights: Floats | None = None) -> Floats:
    """Counts the rows of each part in each column's bins, as parts x all bins."""
    width, starts = binned.bins.widest, binned.bins.starts.tolist()
    if weights is None:
        cells = np.empty((starts[-1], parts), np.int64)
        count_classes(binned.codes, binned.bins.starts, np.arange(len(binned)), part, parts, cells.ravel())
        return cells.T.astype(np.float64, order="C")
    counts, first = np.empty((parts, starts[-1])), part * width
    for codes, start, end in zip(binned.by_column, starts, starts[1:], strict=False):
        counts[:, start:end] = np.bincount(first + codes, weights, parts * width).reshape(parts, -1)[:, : end - start]
    return counts


def merged_bins(bins: Bins, counts: Floats) -> Ints:
    """Maps each bin to the place of the coarser one that it belongs to. Missing values stay apart.

    All samples of `counts` weigh the same, so that a range which only one of them has is seen.
    """
    starts, sizes = bins.starts[:-1], np.diff(bins.starts)
    first, rows = np.repeat(starts, sizes), np.add.reduceat(counts, starts, axis=1).clip(1)
    own = np.arange(len(first)) - first
    mass = (counts / np.repeat(rows, sizes, axis=1)).mean(axis=0) * (own > 0)

    def running(values: Floats) -> tuple[Floats, Floats]:
        """Gives the cumulative sums within each column, and that column's total."""
        sums = np.cumsum(values)
        return sums - sums[first], np.repeat(np.add.reduceat(values, starts), sizes)

    (reached, total), (value, values) = running(mass), running(1.0 * (counts.sum(axis=0) >= MIN_SHOWN_ROWS) * (own > 0))
    # Rounding keeps the sums of the columns before it from moving a bin that lies on a border.
    middle = ((reached - mass / 2) / total.clip(1e-12)).round(9)
    ranges = np.where(values <= MAX_SINGLE_VALUES, value.clip(1), 1 + (RANGES * middle).clip(0, RANGES - 1))
    categories = np.where(mass * np.repeat(rows.min(axis=0), sizes) >= MIN_EXPECTED_ROWS, own, OTHERS_BIN)
    return np.asarray(first + (own > 0) * np.where(np.repeat(bins.ordered, sizes), ranges, categories).astype(np.int64))


@dataclass(frozen=True)
class Distances:
    """For each column of some bins, how two samples differ."""

    bins: Bins
    merged: Ints  # see `merged_bins`
    shares: Floats  # 2 x the places of the merged bins
    squares: Floats  # of Hellinger's distance
    psi: Floats
    freedom: Floats  # the degrees of freedom
    by_chance: Floats  # the square that is expected without drift

    @classmethod
    def of(cls, bins: Bins, counts: Floats) -> "Distances":
        """Takes the counts of the reference and of the current rows."""
        merged, starts = merged_bins(bins, counts), bins.starts[:-1]
        rows = np.add.reduceat(counts, starts, axis=1).clip(1)
        shares = np.array([np.bincount(merged, own, len(merged)) for own in counts], np.float64)
        shares /= np.repeat(rows, np.diff(bins.starts), axis=1)
        before, after = shares.clip(MIN_PSI_SHARE)
        terms = np.diff(np.sqrt(shares), axis=0)[0] ** 2 / 2, (after - before) * np.log(after / before)
        squares, psi, used = np.add.reduceat([*terms, shares.any(axis=0)], starts, axis=1)
        freedom = (used - 1).clip(1)
        return cls(bins, merged, shares, squares.clip(0, 1), psi, freedom, freedom / 8 * (1 / rows).sum(axis=0))

    @property
    def beyond_chance(self) -> Floats:
        return np.asarray(np.sqrt((self.squares - self.by_chance).clip(0)))

    def ordinary(self, habits: Habits, level: float, floor: float) -> Floats:
        """Gives the distance that chance exceeds at a `level`, or that the column's habit allows if that is more."""
        spread = 2 / 9 / self.freedom
        by_chance = self.by_chance * (1 - spread - NormalDist().inv_cdf(level) * np.sqrt(spread)) ** 3
        by_habit = self.by_chance + np.square([habits.get(name, Habit()).limit for name in self.bins.names])
        return np.asarray(np.sqrt(np.maximum(by_chance, by_habit).clip(floor, 1)))


def habits_within(binned: Binned, cuts: list[Ints], later_rows: float) -> dict[str, Habit]:
    """Learns from the reference alone how far from it so many later rows ordinarily are.

    Each of the `cuts` assigns the rows to `STRETCHES` parts, and that which shows the most movement counts.
    """
    bins, excess = binned.bins, np.zeros(len(binned.bins.columns))
    for part in cuts:
        counts = counts_by_part(binned, part, STRETCHES)
        whole = counts.sum(axis=0, keepdims=True)
        merged, rows = merged_bins(bins, whole / STRETCHES), np.bincount(part, minlength=STRETCHES).clip(1)
        roots = np.sqrt(np.array([np.bincount(merged, own, len(merged)) for own in counts]) / rows[:, None])
        squares, used = np.add.reduceat([roots.var(axis=0, ddof=1) / 2, roots.any(axis=0)], bins.starts[:-1], axis=1)
        freedom = (used - 1).clip(1)
        by_chance = freedom / 8 * np.mean(1 / rows) * (1 + MIN_STRETCH_Z * np.sqrt(2 / freedom / (STRETCHES - 1)))
        excess = np.maximum(excess, squares - by_chance)
    usual = np.sqrt(excess * (1 / STRETCHES + min(len(binned) / STRETCHES / later_rows, 1)))
    return {
        name: Habit(own, (FIRST_DEVIATION_SHARE * own) ** 2)
        for name, own in zip(bins.names, usual.tolist(), strict=True)
    }
