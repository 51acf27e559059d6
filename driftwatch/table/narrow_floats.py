"""Widens float32 values by way of their shortest decimal, so that a float32 0.1 equals the 0.1 of JSON."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Floats
from driftwatch.compute.kernels import kernel

#: Within these magnitudes, the powers of ten that rounding takes are exact as doubles.
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-13, 1e22
#: Every float32 has a decimal of at most so many digits. Rounding to the fewer also finds all that are shorter.
MIN_DIGITS, MAX_DIGITS = 6, 9
_POWERS = np.array([float(10**exponent) for exponent in range(23)])


def widened(values: NDArray[Any]) -> NDArray[Any]:
    """Gives floats of up to 32 bits as doubles, and any other array as it is."""
    if values.dtype.kind != "f" or values.dtype.itemsize > 4:
        return values
    values = np.array(values, np.float32, order="C")
    wide = _shortest_decimals(values, _POWERS)
    if (is_extreme := np.isnan(wide) & ~np.isnan(values)).any():
        wide[is_extreme] = values[is_extreme].astype(str).astype(np.float64)
    return wide


@kernel
def _shortest_decimals(values: NDArray[np.float32], powers: Floats) -> Floats:
    """Rounds each value to the fewest digits that give it back. One of an extreme magnitude is NaN."""
    wide = np.full(len(values), np.nan)
    for row in range(len(values)):
        value = np.float64(values[row])
        if value == 0:
            wide[row] = 0.0
        elif MIN_MAGNITUDE < abs(value) < MAX_MAGNITUDE:
            exponent = math.floor(math.log10(abs(value)))
            for shift in range(MIN_DIGITS - 1 - exponent, MAX_DIGITS - exponent):
                power = powers[abs(shift)]
                wide[row] = np.rint(value * power) / power if shift >= 0 else np.rint(value / power) * power
                if np.float32(wide[row]) == values[row]:
                    break
    return wide
