"""The mean of a value in each of a stream's periods, and over runs of them."""

import math
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.compute.kernels import kernel


class PeriodMeans(NamedTuple):
    """The mean of a value in each period, and how many rows each mean rests on."""

    levels: Floats
    weights: Floats

    def over(self, start: int, end: int | None = None) -> float:
        """Gives the mean over the periods at some places, or NaN if they have no rows."""
        places = slice(max(start, 0), end if end is None else max(end, 0))
        weights = self.weights[places]
        return float(self.levels[places] @ weights / weights.sum()) if weights.any() else math.nan

    def likeliest_rise(self, periods: int) -> int:
        """Gives the place, among the latest so many, from which a higher level fits best. There must be two periods."""
        first = max(len(self.levels) - periods, 0)

        def fit(start: int) -> float:
            before, after = self.weights[first:start].sum(), self.weights[start:].sum()
            rise = self.over(start) - self.over(first, start)
            return rise * math.sqrt(before * after) if before and after else -math.inf

        return max(range(first + 1, len(self.levels)), key=fit)


def period_means(values: Floats, sizes: Ints) -> PeriodMeans:
    """Averages a value of each row in consecutive periods of these `sizes`. NaN leaves a row out."""
    return PeriodMeans(*_means(np.ascontiguousarray(values, np.float64), sizes))


@kernel
def _means(values: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Gives the fields of `PeriodMeans`."""
    means, counts, end = np.zeros(len(sizes)), np.zeros(len(sizes)), 0
    for period in range(len(sizes)):
        own, total, count = values[end : end + sizes[period]], 0.0, 0
        for row in range(len(own)):
            is_known = own[row] == own[row]
            total += own[row] if is_known else 0.0
            count += is_known
        means[period], counts[period], end = total / max(count, 1), count, end + len(own)
    return means, counts
