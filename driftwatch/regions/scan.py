"""Beam search for the box in which the rows' evidence of a change is strongest.

The best box's score is a scan statistic, as in Kulldorff (1997), "A spatial scan statistic". Beam search over
conjunctions is usual in subgroup discovery; see Lavrač et al. (2004), "Subgroup discovery with CN2-SD".
"""

from dataclasses import dataclass

import numpy as np

from driftwatch.compute.arrays import Bools, Codes, Floats, Ints
from driftwatch.compute.kernels import inlined, kernel
from driftwatch.rules.box import Box
from driftwatch.trees.binning import Binned
from driftwatch.trees.histogram import Packed, pack, sum_packed, unpack

#: The number of boxes that the search keeps at each depth. A rule of thumb.
BEAM_WIDTH = 4
#: The conditions in a box. More would be hard to read; docs/method.md promises this number.
MAX_CONDITIONS = 3
#: Taken off the score for each condition, because there are more boxes to try with more conditions. A rule of thumb.
SEARCH_PENALTY = 3.0
#: A box with fewer rows is no region: its score would be far from a chi-square. A rule of thumb.
MIN_REGION_ROWS = 20

# A step is (column, low, high, negated): the row's bin lies from low to high, or does not.
_STEP = 4
_LAST_CODE = 255  # a bin's code is one byte
U = np.uint64
#: A word of eight bytes, each 0 or 1, times this has them as the bits of its highest byte.
_GATHER_BITS = U(0x0102040810204080)
#: Each power of two times this de Bruijn sequence has other highest six bits, by which the table gives the exponent.
_DE_BRUIJN = U(0x03F79D71B4CB0A89)
_PLACE_OF_BIT = np.argsort(_DE_BRUIJN << np.arange(64, dtype=U) >> U(58))


@dataclass(frozen=True)
class Scan:
    """The best box that a search found, and its score."""

    score: float  # (Σ evidence)² / Σ variance, less the penalties
    binned: Binned
    steps: Ints

    @property
    def box(self) -> Box:
        codes = np.arange(_LAST_CODE + 1)
        return Box().meet(
            *(
                self.binned.bins.columns[column].condition(((codes >= low) & (codes <= high)) != negated)
                for column, low, high, negated in self.steps.tolist()
            )
        )


def scan(binned: Binned, pairs: Floats, two_sided: bool) -> Scan:
    """Finds the best box. `pairs` holds each row's evidence and variance; unless `two_sided`, only a gain counts."""
    return scan_packed(binned, pack(*np.ascontiguousarray(pairs.T)), two_sided)


def scan_packed(binned: Binned, pairs: Packed, two_sided: bool) -> Scan:
    """Finds the best box for evidence and variances that are packed into one integer a row."""
    steps = np.full((MAX_CONDITIONS, _STEP), -1)
    score = _search(binned.codes, binned.by_column, binned.bins.starts, binned.bins.ordered, pairs, two_sided, steps)
    return Scan(score, binned, steps[steps[:, 0] >= 0])


@inlined
def _score(total: int, scale: float, two_sided: bool) -> float:
    evidence, variance = unpack(total)
    is_eligible = (variance > 0) & (two_sided | (evidence > 0))
    return scale * evidence * evidence / max(variance, 1) * is_eligible


@inlined
def _may_beat(total: int, scale: float, two_sided: bool, best: float) -> bool:
    """Rules out nearly all scores that are below the best, without a division."""
    evidence, variance = unpack(total)
    return scale * evidence * (evidence if two_sided else abs(evidence)) > best * variance * (1 - 1e-9)


@kernel
def _search(
    codes: Codes, by_column: Codes, starts: Ints, ordered: Bools, pairs: Packed, two_sided: bool, best_steps: Ints
) -> float:
    """Runs the beam search, fills in the best box's steps, and gives its penalised score."""
    rows, columns = codes.shape
    if pairs.second_unit * 2**31 < 1e-9:
        return 0.0
    # Two generations of boxes, each with its size, its histogram and the steps that led to it.
    sizes = np.zeros((2, BEAM_WIDTH), np.int64)
    histograms = np.empty((2, BEAM_WIDTH, starts[-1]), np.int64)
    paths = np.full((2, BEAM_WIDTH, MAX_CONDITIONS, _STEP), -1)
    scores, steps = np.empty(BEAM_WIDTH * columns), np.empty((BEAM_WIDTH * columns, _STEP), np.int64)
    # A box's rows are marked, and only the fewer of those that it keeps or drops are listed and counted.
    inside, listed = np.empty((2, BEAM_WIDTH, rows), np.bool_), np.arange(rows + 1)
    inside[0, 0] = True
    scale, total = pairs.first_unit**2 / pairs.second_unit, 0
    for row in range(rows):
        total += pairs.values[row]
    sizes[0, 0], boxes, best = rows, 1, _score(total, scale, two_sided)
    sum_packed(codes, starts, listed[:rows], pairs.values, histograms[0, 0])
    for depth in range(MAX_CONDITIONS):
        old, new = depth % 2, 1 - depth % 2
        for box in range(boxes):
            histogram = histograms[old, box]
            for column in range(columns):
                option = box * columns + column
                steps[option, 0] = column
                scores[option] = _best_step(
                    histogram, starts[column], starts[column + 1], ordered[column], scale, two_sided, steps, option
                )
        options, boxes, previous = boxes * columns, 0, -1.0
        while options and boxes < (BEAM_WIDTH if depth + 1 < MAX_CONDITIONS else 1):
            option = 0
            for other in range(options):
                if scores[other] > scores[option]:
                    option = other
            score, scores[option], parent = scores[option], 0.0, option // columns
            is_best = score - SEARCH_PENALTY * (depth + 1) > best
            if score <= 0 or (depth + 1 == MAX_CONDITIONS and not is_best):
                break
            if abs(score - previous) < 1e-9:  # the same box, reached in another order
                continue
            size = _narrow(by_column[steps[option, 0]], steps[option], inside[old, parent], inside[new, boxes])
            if size < MIN_REGION_ROWS or size == sizes[old, parent]:
                continue
            path = paths[new, boxes]
            for level in range(depth + 1):
                for part in range(_STEP):
                    path[level, part] = steps[option, part] if level == depth else paths[old, parent, level, part]
                    if is_best:
                        best_steps[level, part] = path[level, part]
            if is_best:
                best = score - SEARCH_PENALTY * (depth + 1)
            if depth + 1 < MAX_CONDITIONS:
                keeps_most, histogram = 2 * size > sizes[old, parent], histograms[new, boxes]
                count = _list(inside[old, parent], inside[new, boxes], not keeps_most, listed)
                sum_packed(codes, starts, listed[:count], pairs.values, histogram)
                for cell in range(len(histogram) if keeps_most else 0):
                    histogram[cell] = histograms[old, parent, cell] - histogram[cell]
            sizes[new, boxes], previous = size, score
            boxes += 1
    return best


@kernel
def _narrow(codes: Codes, step: Ints, whole: Bools, part: Bools) -> int:
    """Marks the rows of the `whole` whose codes in one column pass the step, and counts them."""
    low, high, negated = np.uint8(step[1]), np.uint8(step[2]), step[3] == 1
    size = np.uint32(0)  # narrow, so that a vector counts more rows at a time
    for row in range(len(codes)):
        part[row] = whole[row] & (((codes[row] >= low) & (codes[row] <= high)) != negated)
    for row in range(len(codes)):
        size = np.uint32(size + np.uint32(part[row]))
    return int(np.int64(size))


@kernel
def _list(whole: Bools, part: Bools, wanted: bool, listed: Ints) -> int:
    """Lists the rows of the `whole` that are in the `part` or, unless `wanted`, outside it, and counts them."""
    # The marks of 64 rows become the bits of one word, so that only the listed rows take a step each.
    marks, count = np.zeros(len(whole) // 64 * 64 + 64, np.uint8), 0
    for row in range(len(whole)):
        marks[row] = whole[row] & (part[row] == wanted)
    eights = marks.view(np.uint64)
    for word in range(len(eights) // 8):
        bits = U(0)
        for at in range(8):
            bits |= (eights[U(8 * word + at)] * _GATHER_BITS >> U(56)) << U(8 * at)
        while bits:
            lowest = bits & (~bits + U(1))
            listed[U(count)] = 64 * word + _PLACE_OF_BIT[lowest * _DE_BRUIJN >> U(58)]
            bits &= bits - U(1)
            count += 1
    return count


@inlined
def _best_step(
    histogram: Ints, start: int, end: int, ordered: bool, scale: float, two_sided: bool, steps: Ints, option: int
) -> float:
    """Finds the best condition on one column (a bound, one bin, or all but one bin), and gives its score."""
    total = below = 0
    for cell in range(start, end):
        total += histogram[np.uint64(cell)]
    best, present, variance = 0.0, total - histogram[start], unpack(total)[1]
    for code in range(end - start):
        own, is_bound = histogram[np.uint64(start + code)], ordered and code > 0
        below += own * is_bound
        for other_side in range(2):
            part = (present - below if other_side else below) if is_bound else (total - own if other_side else own)
            if _may_beat(part, scale, two_sided, best) and unpack(own)[1] > 0 and unpack(part)[1] < variance:
                score = _score(part, scale, two_sided)
                if score <= best:
                    continue
                best = score
                low, high = ((code + 1, _LAST_CODE) if other_side else (1, code)) if is_bound else (code, code)
                steps[option, 1], steps[option, 2], steps[option, 3] = low, high, other_side and not is_bound
    return best
