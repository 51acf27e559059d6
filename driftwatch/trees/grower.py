"""Grows one decision tree from histograms, depth first.

Only the smaller child's histogram is counted, and the larger one's is found by subtraction, as in LightGBM (Ke et al.,
2017, "LightGBM: A Highly Efficient Gradient Boosting Decision Tree"). Stopping after a few weak splits in a row is this
project's own heuristic.
"""

from collections.abc import Sequence

import numpy as np

from driftwatch.compute.arrays import Bools, Codes, Floats, Ints
from driftwatch.compute.kernels import inlined, kernel
from driftwatch.trees.binning import Binned
from driftwatch.trees.criteria import Criterion, cost_table
from driftwatch.trees.fitted_tree import FittedTree
from driftwatch.trees.histogram import HALF_BITS, count_classes, sum_packed, unpack
from driftwatch.trees.nodes import Nodes, blank_nodes
from driftwatch.trees.pruning import pruned
from driftwatch.trees.splitting import Limits, Scale, best_split, scratch_for

#: The default of Zighed's τ, a soft smallest node size. docs/benchmarks.md compares it with 5 and 25.
DEFAULT_SOFT_SIZE = 2
#: The default for a tree's greatest depth. A rule of thumb.
DEFAULT_TREE_DEPTH = 8
#: A split that gains less than its price may lead to a better one, so a path may have so many in a row.
#: A rule of thumb.
MAX_WEAK_SPLITS = 2


def grow_tree(
    binned: Binned,
    classes: Ints,
    class_names: Sequence[str],
    criterion: Criterion,
    *,
    depth: int = DEFAULT_TREE_DEPTH,
    leaf_size: int = 1,
    gain: float,
    price: float = 0.0,
    rows: Ints | None = None,
) -> FittedTree:
    """Grows a classification tree and prunes it.

    Smoothing cannot stop growth where the classes are evenly mixed. So each split must lower the cost by `gain`, and a
    subtree is kept only if its splits lower it by `price` on average.
    """
    limits = Limits(criterion, depth, float(leaf_size), float(gain), float(price))
    nodes = grow_on_classes(binned, np.arange(len(binned)) if rows is None else rows, classes, len(class_names), limits)
    return FittedTree(binned.bins, tuple(class_names), pruned(nodes, criterion, price) if price > gain else nodes)


def grow_on_classes(binned: Binned, rows: Ints, classes: Ints, width: int, limits: Limits) -> Nodes:
    """Grows an unpruned tree on the given rows, for a label with `width` classes."""
    table = cost_table(limits.criterion, width, len(rows))
    if width > 2 or not binned.bins.columns:
        return _nodes(binned, rows, classes, Scale(max(width, 2), 1.0, 1.0), table, limits, width)
    nodes = _nodes(binned, rows, (classes << HALF_BITS) + 1, Scale(1, 1.0, 1.0), table, limits, 2)
    second, size = nodes.totals.T
    return nodes._replace(totals=np.column_stack([size - second, second][:width]))


def _nodes(binned: Binned, rows: Ints, values: Ints, scale: Scale, table: Floats, limits: Limits, width: int) -> Nodes:
    """Allocates the arrays of a tree, grows it into them, and trims them to its size."""
    bins = binned.bins
    nodes = blank_nodes((2 * min(2**limits.depth, max(len(rows), 1)),), bins.widest, width)
    count = 1
    if bins.columns:
        count = grow_into(binned.codes, bins.starts, bins.ordered, rows.copy(), values, scale, table, limits, nodes)
    else:
        nodes.totals[0] = np.bincount(values[rows], minlength=width)
    return Nodes._make(part[:count] for part in nodes)


@kernel
def grow_into(
    codes: Codes,
    starts: Ints,
    ordered: Bools,
    rows: Ints,
    values: Ints,
    scale: Scale,
    table: Floats,
    limits: Limits,
    nodes: Nodes,
) -> int:
    """Grows a tree into preallocated arrays, and returns its number of nodes. It reorders `rows`."""
    # The nodes that wait to be split, as a stack, each with its histogram.
    stack = np.empty((limits.depth + 1, 5), np.int64)
    histograms = np.empty((limits.depth + 1, starts[-1] * scale.width), np.int64)
    spare, scratch = np.empty(len(rows), np.int64), scratch_for(scale.width)
    _push(stack, 0, 0, 0, len(rows), 0, 0)
    _fill_histogram(codes, starts, rows, values, scale, histograms[0])
    for code in range(starts[1]):
        _add_bin(histograms[0], code, scale, nodes.totals, 0)
    top, count = 0, 1
    while top >= 0:
        node, begin, end, depth, weak_splits = (
            stack[top, 0],
            stack[top, 1],
            stack[top, 2],
            stack[top, 3],
            stack[top, 4],
        )
        histogram, goes_left = histograms[top], nodes.goes_left[node]
        column, gain = best_split(histogram, starts, ordered, scale, table, limits, scratch, goes_left)
        weak_splits = weak_splits + 1 if gain < limits.price else 0
        if column < 0 or weak_splits > MAX_WEAK_SPLITS:
            top -= 1
            continue
        left, count = count, count + 2
        nodes.column[node], nodes.left[node] = column, left
        for code in range(starts[column + 1] - starts[column]):
            _add_bin(histogram, starts[column] + code, scale, nodes.totals, left + 1 - goes_left[code])
        if depth + 1 == limits.depth:
            top -= 1
            continue
        middle = divide(rows, begin, end, codes.T, column, goes_left, 0, 0, spare)
        right_is_smaller = end - middle < middle - begin
        _push(stack, top + 1 - right_is_smaller, left, begin, middle, depth + 1, weak_splits)
        _push(stack, top + right_is_smaller, left + 1, middle, end, depth + 1, weak_splits)
        top += 1
        # Only the smaller child is counted; the larger one is its parent less that.
        smaller = histograms[top]
        _fill_histogram(codes, starts, rows[stack[top, 1] : stack[top, 2]], values, scale, smaller)
        for cell in range(len(histogram)):
            histogram[cell] -= smaller[cell]
    return count


@inlined
def divide(
    rows: Ints,
    begin: int,
    end: int,
    by_column: Codes,
    column: int,
    goes_left: Bools | None,
    low: int,
    high: int,
    spare: Ints,
) -> int:
    """Partitions rows[begin:end] stably, so that those that go left come first, and returns where they end.

    Without `goes_left` for each bin, the bins from `low` to `high` go left.
    """
    lefts, rights = begin, 0
    for position in range(begin, end):
        row = rows[np.uint64(position)]
        code = by_column[np.uint64(column), np.uint64(row)]
        left = (low <= code) & (code <= high) if goes_left is None else goes_left[code]
        rows[np.uint64(lefts)] = spare[np.uint64(rights)] = row
        lefts += left
        rights += 1 - left
    for position in range(rights):
        rows[np.uint64(lefts + position)] = spare[position]
    return lefts


@inlined
def _push(stack: Ints, at: int, node: int, begin: int, end: int, depth: int, weak_splits: int) -> None:
    """Writes a node that waits to be split into one entry of the stack."""
    stack[at, 0], stack[at, 1], stack[at, 2], stack[at, 3], stack[at, 4] = node, begin, end, depth, weak_splits


@inlined
def _add_bin(histogram: Ints, code: int, scale: Scale, totals: Floats, node: int) -> None:
    """Adds one bin of a histogram to a node's totals."""
    if scale.width == 1:
        part, size = unpack(histogram[code])
        totals[node, 0] += part * scale.part_unit
        totals[node, 1] += size * scale.size_unit
    else:
        for label in range(scale.width):
            totals[node, label] += histogram[code * scale.width + label]


@inlined
def _fill_histogram(codes: Codes, starts: Ints, rows: Ints, values: Ints, scale: Scale, into: Ints) -> None:
    """Builds the histogram of some rows, from packed pairs or from classes."""
    if scale.width == 1:
        sum_packed(codes, starts, rows, values, into)
    else:
        count_classes(codes, starts, rows, values, scale.width, into)
