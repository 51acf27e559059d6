"""Recognises a change of unit in a numeric column, such as cents for dollars. This is the project's own heuristic."""

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.compute.kernels import kernel
from driftwatch.compute.quantiles import quantiles_of_sorted
from driftwatch.rules.conditions import Interval
from driftwatch.rules.rounding import roundest

#: The smallest factor: it takes in cents for dollars and ten for one. Prices that doubled are traffic. A rule of thumb.
MIN_RESCALING = 7
#: This share of the current values must lie beyond the reference's magnitudes. A rule of thumb.
MIN_RESCALED_SHARE = 0.02
#: With fewer values other than zero in a sample, its quartiles say too little. A rule of thumb.
MIN_MAGNITUDES = 30
#: The reference's range without its outliers, and its quartiles. A rule of thumb.
MAGNITUDE_QUANTILES = (0.002, 0.25, 0.5, 0.75, 0.998)
#: The rescaled run of rows leaves out one in so many extreme values at each end, which may be outliers. A rule of
#: thumb.
TRIMMED_ONE_IN = 10
#: A new unit keeps the interquartile range of the logarithms: within these factors, plus this for a constant. Rules of
#: thumb.
MIN_SPREAD_RATIO, MAX_SPREAD_RATIO, SPREAD_SLACK = 0.6, 1.6, 0.01
#: The rule's threshold may lie this factor beyond the reference's range, to be a round number. A rule of thumb.
MAX_BOUND_ROUNDING = 1.2


def rescaling_of(name: str, reference: Floats, current: Floats) -> tuple[Interval, float] | None:
    """Finds current values that have the reference's spread at an order of magnitude that it never had.

    It gives the interval that holds them, and the factor by which they have changed.
    """
    before, after = _magnitudes(reference), _magnitudes(current)
    if min(len(before), len(after)) < MIN_MAGNITUDES:
        return None
    least, low, middle, high, most = np.sort(before)[(np.array(MAGNITUDE_QUANTILES) * len(before)).astype(int)]
    for beyond, upward in ((after > most, True), (after < least, False)):
        if np.count_nonzero(beyond) < MIN_RESCALED_SHARE * len(after):
            continue
        indices = np.flatnonzero(beyond)
        trimmed = len(indices) // TRIMMED_ONE_IN
        run = after[indices[trimmed] : indices[-1 - trimmed] + 1]
        # Where only some producers changed, their rows are mixed in with good ones.
        for part in (run, after[beyond]):
            quartiles = quantiles_of_sorted(np.sort(part), 0.25, 0.5, 0.75)
            factor, spread = quartiles[1] / float(middle), np.log(quartiles[2] / quartiles[0])
            is_far = factor >= MIN_RESCALING if upward else factor <= 1 / MIN_RESCALING
            if is_far and _is_alike(spread, np.log(high / low)):
                return _beyond(name, reference, least, most, upward), factor
    return None


def _is_alike(spread: float, usual: float) -> bool:
    return MIN_SPREAD_RATIO * usual - 1e-9 < spread < MAX_SPREAD_RATIO * usual + SPREAD_SLACK


@kernel
def _magnitudes(values: Floats) -> Floats:
    """Gives the absolute values of those that are neither missing nor zero."""
    kept, count = np.empty(len(values)), np.uint64(0)
    for value in values:
        kept[count] = abs(value)
        count += np.uint64(abs(value) > 0)
    return kept[:count]


def _beyond(name: str, reference: Floats, least: float, most: float, upward: bool) -> Interval:
    bound = roundest(most, most * MAX_BOUND_ROUNDING) if upward else roundest(least / MAX_BOUND_ROUNDING, least)
    if (reference < 0).sum() > (reference > 0).sum():
        return Interval(column=name, high=-bound) if upward else Interval(column=name, low=-bound, high=bound)
    return Interval(column=name, low=bound) if upward else Interval(column=name, low=0, high=bound)
