"""Measures how much a mean moves from one period to the next, beyond what sampling explains.

It is the mean square successive difference of von Neumann (1941), "Distribution of the ratio of the mean square
successive difference to the variance", which a trend hardly touches. The largest differences are winsorised, so that
a fault's own start and end do not count either.
"""

import math
from collections.abc import Collection
from functools import reduce

import numpy as np

from driftwatch.compute.arrays import Floats, Ints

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


def restlessness(
    values: Floats, period: Ints, z: float, breaks: Collection[int] = (), weeks_repeat: bool = True
) -> float:
    """Gives the standard deviation by which the periods' true means differ, or 0 unless the evidence has this `z`.

    A value of NaN leaves its row out. A difference across one of the `breaks`, the periods in which known faults began
    or ended, is no restlessness. If `weeks_repeat`, nor is what repeats each week, as the share of Tuesdays does.
    """
    known = ~np.isnan(values)
    largest = float(np.abs(values[known]).max(initial=0)) or 1.0
    values, period = values[known] / largest, period[known]
    sizes = np.bincount(period)
    means = np.bincount(period, values) / np.maximum(sizes, 1)
    within = float(np.sum((values - means[period]) ** 2)) / max(len(values), 1)
    return float(restlessness_of_means(means[None], np.array([within]), sizes, z, breaks, weeks_repeat)[0]) * largest


def restlessness_of_means(
    means: Floats, within: Floats, sizes: Ints, z: float, breaks: Collection[int] = (), weeks_repeat: bool = True
) -> Floats:
    """Gives the `restlessness` of many series, from their means (series x periods) and variances `within` periods."""
    places, within = np.flatnonzero(sizes), np.maximum(within, MIN_VARIANCE)[:, None]
    weekly = np.flatnonzero((sizes[:-WEEK_PERIODS] > 0) & (sizes[WEEK_PERIODS:] > 0) & weeks_repeat)
    edges, pairs = np.array(sorted(breaks)), []
    for earlier, later in ((places[:-1], places[1:]), (weekly, weekly + WEEK_PERIODS)):
        is_unbroken = edges.searchsorted(earlier) == edges.searchsorted(later, "right")
        pairs.append((earlier[is_unbroken], later[is_unbroken]))
    found = [
        _excess(means[:, later] - means[:, earlier], within * (1 / sizes[earlier] + 1 / sizes[later]) / 2, z)
        for earlier, later in pairs
        if len(earlier) >= MIN_DIFFERENCES
    ]
    return reduce(np.minimum, found) if found else np.zeros(len(means))


def _excess(differences: Floats, chance: Floats, z: float) -> Floats:
    """Gives for each series the standard deviation that is left once the variance by `chance` is taken off."""
    ratios, count = differences**2 / 2 / chance, differences.shape[1]
    ratio = np.minimum(ratios, np.sort(ratios)[:, -1 - math.ceil(count / WINSORISED_ONE_IN), None]).mean(axis=1)
    # The bound of a chi-square over its degrees of freedom, after Wilson and Hilferty.
    spread = 2 / (9 * FREEDOM_PER_DIFFERENCE * count)
    is_chance = ratio <= (1 - spread + z * math.sqrt(spread)) ** 3
    return np.where(is_chance, 0.0, np.sqrt(np.maximum(ratio - 1, 0) / (1 / chance).mean(axis=1)))
