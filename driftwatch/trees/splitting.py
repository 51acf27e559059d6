"""Finds the best binary split of one node from its histogram.

Categories are sorted by their mean outcome and then cut like numbers (Fisher, 1958, "On Grouping for Maximum
Homogeneity"). Charging for each category, and sorting by the commonest class when there are more than two, are this
project's own heuristics.

A histogram holds `width` class counts for each bin or, with a width of 1, one packed pair: the second of two classes
and all rows, or gradients and Hessians. Either way a bin has a size, and a part of that by which it is sorted.
"""

import math
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.kernels import inlined, kernel
from driftwatch.trees.criteria import BASE, GRADIENT, RENYI, SLOPE, WEIGHT, Criterion
from driftwatch.trees.histogram import unpack

#: What sorting one more category by its outcome gains on noise alone, in nats. A rule of thumb.
CHANCE_GAIN_OF_A_CATEGORY = 0.35
#: For sorting, a category's mean is shrunk towards the node's by so many rows. A rule of thumb.
CATEGORY_PRIOR_ROWS = 2
#: A split must beat the least gain, and each earlier split, by this much, so that rounding error decides no tie.
GAIN_TOLERANCE = 1e-9
#: The most bins of a column that a tree is grown on, since a bin's number is one byte.
MAX_BINS = 256
#: A vectorised loop takes so many numbers at a time, and any that are left over one by one.
VECTOR_LENGTH = 16
U = np.uint64


class Limits(NamedTuple):
    """The criterion that a tree lowers, and the limits that stop its growth."""

    criterion: Criterion
    depth: int
    leaf_size: float  # in rows, or in weight for gradients
    gain: float  # the least that a split must gain
    price: float = 0.0  # what the splits of a subtree must gain on average


class Scale(NamedTuple):
    """The layout of a histogram: its cells for each bin, and the units of a packed pair's two halves."""

    width: int
    part_unit: float
    size_unit: float


class Scratch(NamedTuple):
    """Working arrays that the search for a split reuses from node to node."""

    sizes: Ints  # of each bin of a column
    order: Ints  # the column's bins that have rows, in the order in which they are cut
    costs: Floats  # of the cut after each bin in `order`, and before that each bin's key for sorting
    totals: Ints  # the node's cells
    present: Ints  # the node's classes
    left: Ints
    sorting: Ints


@kernel
def scratch_for(width: int) -> Scratch:
    """Allocates the working arrays for histograms with so many cells for each bin."""
    integers = np.int64
    return Scratch(
        np.empty(MAX_BINS, integers),
        np.empty(MAX_BINS + 1, integers),
        np.empty(MAX_BINS),
        np.empty(width, integers),
        np.empty(width, integers),
        np.empty(width, integers),
        np.empty(2 * MAX_BINS, integers),
    )


@inlined
def best_split(
    histogram: Ints,
    starts: Ints,
    ordered: Bools,
    scale: Scale,
    table: Floats,
    limits: Limits,
    scratch: Scratch,
    goes_left: Bools,
) -> tuple[int, float]:
    """Returns the best column to split on, or -1 for none, and the gain. It marks the bins that go left."""
    criterion, width = limits.criterion, scale.width
    sizes, order, costs, totals, present, left, sorting = scratch
    size = commonest = classes = 0
    weighted = 0.0
    for label in range(width):
        totals[label] = 0
        for code in range(starts[1]):
            totals[label] += histogram[code * width + label]
        size += totals[label]
        commonest = label if totals[label] > totals[commonest] else commonest
        present[classes] = label
        classes += totals[label] != 0
        weighted += table[totals[label], WEIGHT] if width > 1 else 0.0
    part, size = unpack(totals[0]) if width == 1 else (totals[commonest], size)
    if criterion.kind == GRADIENT:
        unsplit_cost = -0.5 * (part * scale.part_unit) ** 2 / (size * scale.size_unit + criterion.smoothing)
    elif width == 1:
        unsplit_cost = _two_class_cost(totals[0], table, criterion)
    else:
        unsplit_cost = _on_line(weighted, size, table, criterion)
    min_size = max(math.ceil(limits.leaf_size / scale.size_unit), 1)
    if size < 2 * min_size or (criterion.kind != GRADIENT and unsplit_cost <= max(limits.gain, limits.price)):
        return -1, 0.0

    best_cost, best_column = unsplit_cost - limits.gain, -1
    for column in range(len(ordered)):
        cells, bins = histogram[starts[column] * width :], starts[column + 1] - starts[column]
        _fill_sizes(cells, bins, width, sizes)
        # Numbers are tried with the missing values last and, if there are any, first.
        for missing_first in range(2 if ordered[column] and sizes[0] else 1):
            used, price = _list_bins(sizes, bins, missing_first == 1, order), 0.0
            if not ordered[column]:
                # By mean gradient, or by the share of a class: with two, the best split is a cut.
                prior = CATEGORY_PRIOR_ROWS * part * scale.part_unit / (size * scale.size_unit)
                for position in range(used):
                    code = order[position]
                    own = unpack(cells[U(code)])[0] if width == 1 else cells[U(code * width + commonest)]
                    weight = sizes[U(code)] * scale.size_unit + CATEGORY_PRIOR_ROWS
                    costs[position] = (own * scale.part_unit + prior) / weight
                _sort(order, costs, used, sorting)
                price = CHANCE_GAIN_OF_A_CATEGORY * (used - 2)
            if criterion.kind == GRADIENT:
                _gradient_costs(cells, order, used, totals[0], scale, criterion.smoothing, costs)
            elif width == 1:
                _two_class_costs(cells, order, used, totals[0], table, criterion, costs)
            else:
                _class_costs(cells, order, used, totals, present, classes, table, criterion, left, costs)
            left_size = best_size = 0
            best_cut, to_beat = -1, best_cost - price - GAIN_TOLERANCE
            for cut in range(used - 1):
                left_size += sizes[U(order[cut])]
                if costs[cut] < to_beat and min(left_size, size - left_size) >= min_size:
                    to_beat, best_cut, best_size = costs[cut] - GAIN_TOLERANCE, cut, left_size
            if best_cut >= 0:
                best_cost, best_column = costs[best_cut] + price, column
                _mark_left(order, used, best_cut, ordered[column], 2 * best_size > size, goes_left)
    return best_column, unsplit_cost - best_cost


@inlined
def _fill_sizes(cells: Ints, bins: int, width: int, sizes: Ints) -> None:
    if width == 1:
        for code in range(bins):
            sizes[code] = unpack(cells[code])[1]
    else:
        for code in range(bins):
            size = 0
            for label in range(width):
                size += cells[U(code * width + label)]
            sizes[code] = size


@inlined
def _list_bins(sizes: Ints, bins: int, missing_first: bool, order: Ints) -> int:
    """Lists the bins that have rows, and counts them."""
    used = 0
    for code in range(0 if missing_first else 1, bins):
        order[U(used)] = code
        used += sizes[U(code)] > 0
    order[used] = 0
    return used + int(sizes[0] > 0 and not missing_first)


@inlined
def _sort(order: Ints, keys: Floats, used: int, spare: Ints) -> None:
    """Sorts the listed bins stably by their keys."""
    # Counting the lower keys has no branches to mispredict, and for so few is quicker than any other sort.
    padded = (used + VECTOR_LENGTH - 1) // VECTOR_LENGTH * VECTOR_LENGTH
    for position in range(used, padded):
        keys[U(position)] = np.inf
    for position in range(used):
        spare[position], spare[MAX_BINS + position] = 0, order[position]  # the ties at each rank, and the old order
    for position in range(used):
        lower = 0
        for other in range(padded):
            lower += keys[other] < keys[position]
        order[U(lower + spare[U(lower)])] = spare[MAX_BINS + position]
        spare[U(lower)] += 1


@inlined
def _gradient_costs(
    cells: Ints, order: Ints, used: int, total: int, scale: Scale, smoothing: float, costs: Floats
) -> None:
    """Fills in each cut's cost from packed gradients and Hessians: -G² / 2(H + λ) for each side."""
    factor, smoothing = -0.5 * scale.part_unit * scale.part_unit / scale.size_unit, smoothing / scale.size_unit
    left, (part, size) = 0, unpack(total)
    for cut in range(used - 1):
        left += cells[U(order[cut])]
        gradient, hessian = float(unpack(left)[0]), float(unpack(left)[1])
        own, other, rest = hessian + smoothing, size + smoothing - hessian, part - gradient
        costs[cut] = factor * (gradient * gradient * other + rest * rest * own) / (own * other)


@inlined
def _two_class_costs(
    cells: Ints, order: Ints, used: int, total: int, table: Floats, criterion: Criterion, costs: Floats
) -> None:
    """Fills in each cut's cost from packed counts."""
    left = 0
    for cut in range(used - 1):
        left += cells[U(order[cut])]
        costs[cut] = _two_class_cost(left, table, criterion) + _two_class_cost(total - left, table, criterion)


@inlined
def _two_class_cost(pair: int, table: Floats, criterion: Criterion) -> float:
    second, size = unpack(pair)
    return _on_line(table[U(second), WEIGHT] + table[U(size - second), WEIGHT], size, table, criterion)


@inlined
def _class_costs(
    cells: Ints,
    order: Ints,
    used: int,
    totals: Ints,
    present: Ints,
    classes: int,
    table: Floats,
    criterion: Criterion,
    left: Ints,
    costs: Floats,
) -> None:
    """Fills in each cut's cost from class counts. Only so many `classes` are `present` in the node."""
    width, size = len(totals), 0
    for slot in range(classes):
        left[slot], size = 0, size + totals[U(present[slot])]
    for cut in range(used - 1):
        own = other = (width - classes) * table[0, WEIGHT]
        start, left_size = order[cut] * width, 0
        for slot in range(classes):
            label = present[slot]
            left[slot] = count = left[slot] + cells[U(start + label)]
            own += table[U(count), WEIGHT]
            other += table[U(totals[U(label)] - count), WEIGHT]
            left_size += count
        costs[cut] = _on_line(own, left_size, table, criterion) + _on_line(other, size - left_size, table, criterion)


@inlined
def _on_line(weighted: float, size: int, table: Floats, criterion: Criterion) -> float:
    """Turns the sum of a node's class weights into its cost, with the base and slope from the cost table."""
    return float(
        table[U(size), BASE] - table[U(size), SLOPE] * (math.log(weighted) if criterion.kind == RENYI else weighted)
    )


@inlined
def _mark_left(order: Ints, used: int, cut: int, ordered: bool, left_is_larger: bool, goes_left: Bools) -> None:
    """Marks the bins that go left. Missing values and categories that the node lacks follow the larger child."""
    for code in range(len(goes_left)):
        goes_left[code] = code <= order[cut] if ordered and code else left_is_larger
    for position in range(used):
        goes_left[U(order[position])] = position <= cut
