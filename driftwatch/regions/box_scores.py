"""Scores boxes on the raw values of some rows, and finds the best place for one bound of a box."""

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.kernels import kernel
from driftwatch.regions.scan import MIN_REGION_ROWS
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Condition
from driftwatch.table.rows import Rows

#: Keeps the score of rows without variance at zero.
TINY_VARIANCE = 1e-9


class BoxScores:
    """Scores boxes, and remembers its work, since the boxes that are tried in turn share most of their conditions."""

    def __init__(self, rows: Rows, pairs: Floats) -> None:
        """`pairs` holds each row's evidence for the change, and its variance."""
        self.rows = rows
        self.evidence, self.variance = np.ascontiguousarray(pairs.T, np.float64)
        self._passing: dict[Condition, Bools] = {}
        self._sums: dict[Box, tuple[float, float, int]] = {}
        self._sorted: dict[str, tuple[Ints, Floats]] = {}

    def holds(self, box: Box) -> Bools:
        inside = np.ones(len(self.evidence), bool)
        for condition in box.conditions:
            if (passing := self._passing.get(condition)) is None:
                passing = self._passing[condition] = condition.holds(self.rows)
            inside &= passing
        return inside

    def sums(self, box: Box) -> tuple[float, float, int]:
        """Gives a box's evidence, its variance and its number of rows."""
        if (sums := self._sums.get(box)) is None:
            sums = self._sums[box] = _sums_inside(self.holds(box), self.evidence, self.variance)
        return sums

    def size(self, box: Box) -> int:
        return self.sums(box)[2]

    def score(self, box: Box) -> float:
        """Gives a box's one-sided chi-square score, or zero if it has too few rows."""
        evidence, variance, size = self.sums(box)
        return float(chi_square(evidence, variance)) if size >= MIN_REGION_ROWS else 0.0

    def cuts(self, box: Box, column: str, upper: bool) -> tuple[Floats, Floats, Floats]:
        """Tries a further `upper` or lower bound after each of a column's distinct values in the box but the last.

        It gives those values, and each bound's score and rows. Missing values stay in the box, and are not counted.
        """
        if column not in self._sorted:
            values = self.rows.numbers(column)
            # numpy sorts several times as slowly if there is a NaN.
            order = np.argsort(np.where(np.isnan(values), np.inf, values))
            self._sorted[column] = order, values.take(order)
        distinct, (evidence, variance, sizes) = _sums_by_cut(
            *self._sorted[column], self.holds(box), self.evidence, self.variance, upper
        )
        return distinct, chi_square(evidence, variance) * (sizes >= MIN_REGION_ROWS), sizes


def chi_square(evidence: Floats | float, variance: Floats | float) -> Floats:
    """Gives the one-sided score of summed evidence."""
    return np.asarray(np.maximum(evidence, 0) ** 2 / (variance + TINY_VARIANCE))


@kernel
def _sums_inside(inside: Bools, evidence: Floats, variance: Floats) -> tuple[float, float, int]:
    first, second, size = 0.0, 0.0, 0
    for row in range(len(inside)):
        first, second, size = (
            first + inside[row] * evidence[row],
            second + inside[row] * variance[row],
            size + inside[row],
        )
    return first, second, size


@kernel
def _sums_by_cut(
    order: Ints, values: Floats, inside: Bools, evidence: Floats, variance: Floats, upper: bool
) -> tuple[Floats, Floats]:
    """Gives the distinct values of the rows `inside`, and 3 x cuts sums. `values` are those of the rows in `order`."""
    distinct, sums = np.empty(len(order)), np.empty((3, len(order)))
    count, previous = 0, np.nan
    first = second = size = missing_first = missing_second = 0.0
    for at in range(len(order)):
        row, value = np.uint64(order[at]), values[at]
        if not inside[row]:
            continue
        if value != value:
            missing_first, missing_second = missing_first + evidence[row], missing_second + variance[row]
            continue
        count, previous = count + (value != previous), value
        first, second, size, last = first + evidence[row], second + variance[row], size + 1, np.uint64(count - 1)
        distinct[last], sums[0, last], sums[1, last], sums[2, last] = value, first, second, size
    for cut in range(count):
        sums[0, cut] = missing_first + (sums[0, cut] if upper else first - sums[0, cut])
        sums[1, cut] = missing_second + (sums[1, cut] if upper else second - sums[1, cut])
        sums[2, cut] = sums[2, cut] if upper else size - sums[2, cut]
    return distinct[:count], sums[:, : max(count - 1, 0)]
