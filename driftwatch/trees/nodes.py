"""Stores a tree's nodes in flat arrays, and sends rows down to their leaves."""

from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Bools, Codes, Floats, Ints
from driftwatch.compute.kernels import ROWS_PER_CHUNK, kernel


class Nodes(NamedTuple):
    """A tree's nodes as parallel arrays. Node 0 is the root, and a right child directly follows its left sibling."""

    column: Ints  # -1 at a leaf
    left: Ints
    cut: Ints  # the last bin that goes left, or -1 where `goes_left` says it for every bin
    goes_left: Bools  # nodes x bins
    totals: Floats  # nodes x classes, or nodes x 2 for gradients


def blank_nodes(shape: tuple[int, ...], bins: int, width: int) -> Nodes:
    """Allocates nodes that are all empty leaves. The last of `shape` counts a tree's nodes."""
    return Nodes(
        np.full(shape, -1),
        np.zeros(shape, np.int64),
        np.full(shape, -1),
        np.zeros((*shape, bins), bool),
        np.zeros((*shape, width)),
    )


@kernel
def descend(nodes: Nodes, by_column: Codes) -> Ints:
    """Finds the node at which each row ends. Many rows take each step together, to avoid mispredicted branches."""
    column, left, cut, goes_left = nodes.column, nodes.left, nodes.cut, nodes.goes_left
    rows = by_column.shape[1]
    ends, moving = np.zeros(rows, np.int64), np.empty(ROWS_PER_CHUNK, np.uint64)
    has_cuts = cut.max() >= 0
    for start in range(0, rows if column[0] >= 0 else 0, ROWS_PER_CHUNK):
        count = min(ROWS_PER_CHUNK, rows - start)
        for position in range(count):
            moving[position] = start + position
        while count:
            still_moving = np.uint64(0)
            for position in range(count):
                row = moving[position]
                node = np.uint64(ends[row])
                code = by_column[np.uint64(column[node]), row]
                is_left = code <= cut[node] if has_cuts and code and cut[node] >= 0 else goes_left[node, code]
                ends[row] = child = left[node] + 1 - is_left
                moving[still_moving] = row
                still_moving += np.uint64(column[np.uint64(child)] >= 0)
            count = int(still_moving)
    return ends
