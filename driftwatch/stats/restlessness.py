"""Measures how much a mean moves from one period to the next, beyond what sampling explains.

It is the mean square successive difference of von Neumann (1941), "Distribution of the ratio of the mean square
successive difference to the variance", which a trend hardly touches. The largest differences are winsorised, so that
a fault's own start and end do not count either.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.compute.kernels import kernel

#: The fewest differences that say anything.
MIN_DIFFERENCES = 3
#: Where periods are whole days, those that lie so many apart begin on the same day of the week.
WEEK_PERIODS = 7
#: One difference in so many is winsorised, and at least one.
WINSORISED_ONE_IN = 8
#: Neighbouring differences share a period, so each is worth this part of a degree of freedom.
FREEDOM_PER_DIFFERENCE = 2 / 3
#: Keeps a series that is constant within each period from dividing by zero.
MIN_VARIANCE = 1e-12


class Moments(NamedTuple):
    """All that is needed of a value's rows. The first two are in the `unit`, so that no square overflows."""

    means: Floats  # of each period
    within: float  # the variance within periods
    sizes: Ints  # each period's rows that have the value
    unit: float


def moments_of(values: Floats, sizes: Ints) -> Moments:
    """Sums up a value of each row, in consecutive periods of these `sizes`. A value of NaN leaves its row out."""
    return Moments(*_moments(np.ascontiguousarray(values, np.float64), sizes))


def restlessness(moments: Moments, z: float, breaks: Collection[int] = (), weeks_repeat: bool = True) -> float:
    """Gives the standard deviation by which the periods' true means differ, or 0 unless the evidence has this `z`.

    A difference across one of the `breaks`, the periods in which known faults began or ended, is no restlessness. If
    `weeks_repeat`, nor is what repeats each week, as the share of Tuesdays does.
    """
    means, within, sizes, unit = moments
    places = sizes.nonzero()[0]
    pairs = [(places[:-1], places[1:])]
    if weeks_repeat:
        weekly = (sizes[:-WEEK_PERIODS] * sizes[WEEK_PERIODS:]).nonzero()[0]
        pairs.append((weekly, weekly + WEEK_PERIODS))
    edges = np.array(list(breaks), np.int64)
    least = min(_excess(means, max(within, MIN_VARIANCE), sizes, *each, edges, float(z)) for each in pairs)
    return least * unit if least < math.inf else 0.0


@kernel
def _moments(values: Floats, sizes: Ints) -> tuple[Floats, float, Ints, float]:
    """Gives the fields of `Moments`."""
    largest = 0.0
    for row in range(len(values)):
        largest = abs(values[row]) if abs(values[row]) > largest else largest
    unit = largest or 1.0
    means, counts, squares, rows, end = np.zeros(len(sizes)), np.zeros(len(sizes), np.int64), 0.0, 0, 0
    for period in range(len(sizes)):
        own, total, count = values[end : end + sizes[period]], 0.0, 0
        for row in range(len(own)):
            is_known = own[row] == own[row]
            total += own[row] / unit if is_known else 0.0
            count += is_known
        mean = total / max(count, 1)
        for row in range(len(own)):
            squares += (own[row] / unit - mean) ** 2 if own[row] == own[row] else 0.0
        means[period], counts[period], rows, end = mean, count, rows + count, end + len(own)
    return means, squares / max(rows, 1), counts, unit


@kernel
def _excess(means: Floats, within: float, sizes: Ints, earlier: Ints, later: Ints, breaks: Ints, z: float) -> float:
    """Gives the standard deviation that pairs of periods show beyond chance. It is infinite if they are too few."""
    ratios, count, precision = np.zeros(len(earlier)), 0, 0.0  # the ratios are kept in rising order
    for pair in range(len(earlier)):
        first, last, is_broken = earlier[pair], later[pair], False
        for edge in breaks:
            is_broken |= first <= edge <= last
        if is_broken:
            continue
        chance = within * (1 / sizes[first] + 1 / sizes[last]) / 2
        ratio, place = (means[last] - means[first]) ** 2 / 2 / chance, count
        while place and ratios[place - 1] > ratio:
            ratios[place], place = ratios[place - 1], place - 1
        ratios[place], count, precision = ratio, count + 1, precision + 1 / chance
    if count < MIN_DIFFERENCES:
        return math.inf
    limit, total = ratios[count - 1 - math.ceil(count / WINSORISED_ONE_IN)], 0.0
    for place in range(count):
        total += min(ratios[place], limit)
    # The bound of a chi-square over its degrees of freedom, after Wilson and Hilferty.
    spread = 2 / (9 * FREEDOM_PER_DIFFERENCE * count)
    is_chance = total / count <= (1 - spread + z * math.sqrt(spread)) ** 3
    return 0.0 if is_chance else math.sqrt(max(total - count, 0.0) / precision)
