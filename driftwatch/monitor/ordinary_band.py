"""Widens the affinities' band from what chance would give to what is ordinary for this stream.

Days differ by more than chance, and seasons lead away from the reference. So a monitor notes how far each quiet window
falls short of the affinities that are expected without drift, and lowers the band by as much. The rule is this
project's own.
"""

import math
from collections.abc import Sequence, Set

import numpy as np

from driftwatch.compute.quantiles import quantiles_of_sorted
from driftwatch.detectors.comparison import Band, Comparison
from driftwatch.overlay.affinity import Affinities

#: So many quiet windows are remembered, and so many are needed.
MAX_QUIET_WINDOWS, MIN_QUIET_WINDOWS = 64, 4
#: The floor lies so many standard deviations below what is usual. Windows overlap, so this is wider than it seems.
FLOOR_DEVIATIONS = 3.5
#: A floor moves only if it would lie so many times as far down. Less is the noise of a stream whose days are alike.
MIN_WIDENING = 1.5
#: When an incident opens, so many windows before it were not quiet after all.
WINDOWS_BEFORE_AN_INCIDENT = 2


def shortfall_of(comparison: Comparison, open_kinds: Set[str]) -> Affinities | None:
    """Says how far a window's affinities lie below those that chance would give, unless an open incident moves them.

    New traffic moves only two of them, which are then NaN. Its incidents can last for months.
    """
    if comparison.band is None or comparison.affinity is None or open_kinds - {"covariate"}:
        return None
    shortfall = Affinities(*np.subtract(comparison.band.expected, comparison.affinity).tolist())
    return shortfall._replace(joint=math.nan, attributes=math.nan) if open_kinds else shortfall


def ordinary_band(by_chance: Band, shortfalls: Sequence[Affinities]) -> Band:
    """Lowers a band by the `shortfalls` of earlier quiet windows. It never raises it."""
    if len(shortfalls) < MIN_QUIET_WINDOWS:
        return by_chance
    chance_width = np.subtract(by_chance.expected, by_chance.floor)
    known = (own[~np.isnan(own)] for own in map(np.sort, zip(*shortfalls, strict=True)))
    usual, spread = np.transpose(
        [
            (max(*quantiles_of_sorted(own, 0.5), 0), own.std()) if len(own) >= MIN_QUIET_WINDOWS else (0, 0)
            for own in known
        ]
    )
    width = usual + np.maximum(FLOOR_DEVIATIONS * spread, chance_width)
    is_wider = width > MIN_WIDENING * chance_width
    expected = np.where(is_wider, by_chance.expected - usual, by_chance.expected)
    floor = np.where(is_wider, np.maximum(by_chance.expected - width, 0), by_chance.floor)
    return Band(Affinities(*expected.tolist()), Affinities(*floor.tolist()))
