"""Builds histograms: the class counts or sums of a set of rows, for each bin of each column.

Indices are unsigned, which spares numba its check for negative ones.
"""

import math
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Codes, Floats, Ints
from driftwatch.compute.kernels import inlined, kernel

#: The bits of each half of a packed int64.
HALF_BITS = 32
#: The least total that a unit is derived from, which only keeps the logarithm finite when all values are 0.
MIN_PACKED_TOTAL = 1e-30
#: Added to a small number, this leaves the nearest integer in the last bits of the float.
_ROUNDER = 1.5 * 2**52


@kernel
def count_classes(codes: Codes, starts: Ints, rows: Ints, classes: Ints, width: int, histogram: Ints) -> None:
    """Counts the given rows by bin and class, into histogram[bin * width + class]."""
    histogram[:] = 0
    for position in range(len(rows)):
        row = np.uint64(rows[position])
        label = classes[row]
        for column in range(codes.shape[1]):
            histogram[np.uint64((starts[column] + codes[row, column]) * width + label)] += 1


class Packed(NamedTuple):
    """Two fixed-point numbers for each row in one integer, so that a histogram takes half the additions.

    The second number is never negative.
    """

    values: Ints
    first_unit: float
    second_unit: float


@kernel
def pack(firsts: Floats, seconds: Floats) -> Packed:
    """Rounds two numbers for each row to fixed point, and packs them into one integer."""
    first = second = 0.0
    for row in range(len(firsts)):
        first += abs(firsts[row])
        second += seconds[row]
    values, units = np.empty(len(firsts), np.int64), units_for(first, second)
    for row in range(len(firsts)):
        values[row] = packed_pair(firsts[row], seconds[row], units)
    return Packed(values, units[0], units[1])


@inlined
def units_for(first_total: float, second_total: float) -> tuple[float, float]:
    """Chooses the finest units for numbers whose absolute values have these totals."""
    # No sum can overflow its half, and with powers of two for units a histogram less another is exact.
    # Each half keeps one bit spare for rounding, and the first one more for its sign.
    first = 2.0 ** (math.ceil(math.log2(first_total + MIN_PACKED_TOTAL)) - (HALF_BITS - 2))
    second = 2.0 ** (math.ceil(math.log2(second_total + MIN_PACKED_TOTAL)) - (HALF_BITS - 1))
    return first, second


@inlined
def packed_pair(first: float, second: float, units: tuple[float, float]) -> int:
    """Rounds two numbers to their units, and packs them into one integer."""
    return (_rounded(first * (1 / units[0])) << HALF_BITS) + _rounded(second * (1 / units[1]))


@inlined
def _rounded(value: float) -> int:
    # The same as int(round(value)), which most CPUs cannot vectorise.
    return int(np.float64(value + _ROUNDER).view(np.int64) - np.float64(_ROUNDER).view(np.int64))


@inlined
def unpack(value: int) -> tuple[int, int]:
    """Unpacks a packed value, or a sum of them, into its two numbers, each counted in its own unit."""
    return value >> HALF_BITS, value & ((1 << HALF_BITS) - 1)


@kernel
def sum_packed(codes: Codes, starts: Ints, rows: Ints, values: Ints, histogram: Ints) -> None:
    """Sums the packed values of the given rows by bin, into histogram[bin]."""
    histogram[:] = 0
    # Two rows at a time are about a fifth quicker. An odd one out is paired with itself, and counts once.
    for position in range(0, len(rows), 2):
        has_pair = position + 1 < len(rows)
        first, second = np.uint64(rows[position]), np.uint64(rows[position + has_pair])
        first_value, second_value = values[first], values[second] * has_pair
        for column in range(codes.shape[1]):
            start, first_code, second_code = starts[column], codes[first, column], codes[second, column]
            histogram[np.uint64(start + first_code)] += first_value
            histogram[np.uint64(start + second_code)] += second_value
