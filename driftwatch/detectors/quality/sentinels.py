"""Recognises a number that stands in for a missing one, such as -999. This is the project's own heuristic.

It is one exact value that has become common, and that the column's other values do not lead up to.
"""

import math
import re

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.compute.quantiles import quantiles_of_sorted

# The figures are rules of thumb.
#: A sentinel is so many times as common as it was in the reference.
MIN_SENTINEL_RATIO = 5
#: It lies beyond the other values by so many of their usual steps. A calm's wind speed of 0 lies nearer.
MIN_FAR_STEPS = 6
#: It also lies beyond them by so many times their range, or by this part of it if it is a customary sentinel.
MIN_FAR_RANGES, MIN_CUSTOMARY_RANGES = 3, 0.2
#: A value that is so many times as large as the others is a sentinel even where those have no range.
MIN_HUGE_RATIO = 1e6
#: The range of the other values lies between these quantiles, so that a few outliers do not widen it.
RANGE_QUANTILES = (0.002, 0.998)

#: Zero, nines, and the ends of the integer types.
_CUSTOMARY = re.compile(r"-9|-?9{2,}(?:\.9+)?|0|255|-128|-?3276[78]|65535|-?214748364[78]|4294967295")
#: These are sentinels even among the column's own values. Shorter ones may be prices.
_LONG_NINES = np.array([-999.0, *(sign * (10.0**digits - 1) for digits in range(4, 10) for sign in (1, -1))])


def sentinel_in(reference: Floats, ordered: Floats, min_rows: float) -> float | None:
    """Finds a sentinel in at least so many of the current values, which are `ordered`. Neither sample has a NaN."""
    reach = max(math.ceil(min_rows), 2) - 1
    common = ordered[reach:][ordered[reach:] == ordered[:-reach]]
    if not len(common):
        return None
    nines = _LONG_NINES[common.take(common.searchsorted(_LONG_NINES), mode="clip") == _LONG_NINES]
    for value in dict.fromkeys([float(common[0]), float(common[-1]), *nines.tolist()]):
        rows = int(np.count_nonzero(ordered == value))
        is_new = rows / len(ordered) >= MIN_SENTINEL_RATIO * np.count_nonzero(reference == value) / len(reference)
        if is_new and _stands_apart(value, rows, reference[reference != value], ordered[ordered != value]):
            return value
    return None


def _stands_apart(value: float, rows: int, before: Floats, after: Floats) -> bool:
    """Says whether a value that so many rows have is foreign to the other values, those `before` and those `after`."""
    if not len(before := np.sort(before)):
        return False
    if value < 0 <= before[0] and 2 * np.count_nonzero(after < 0) < rows:
        return True
    low, high = quantiles_of_sorted(before, *RANGE_QUANTILES)
    beyond, width, steps = max(low - value, value - high), high - low, before[1:] - before[:-1]
    near = MIN_FAR_STEPS * quantiles_of_sorted(np.sort(steps[steps > 0]), 0.5)[0] if steps.any() else 0.0
    if value in _LONG_NINES or beyond > MIN_HUGE_RATIO * max(abs(low), abs(high), 1):
        is_far = True
    elif _CUSTOMARY.fullmatch(f"{value:.12g}"):
        is_far = width > 0 and beyond > max(near, MIN_CUSTOMARY_RANGES * width)
    else:
        is_far = width > 0 and beyond > max(near, MIN_FAR_RANGES * width)
    reach = max(near, beyond) / 2
    return is_far and bool(2 * np.count_nonzero((after >= value - reach) & (after <= value + reach)) < rows)
