"""The model that every learner and importer produces: leaves that tile the feature space, with class counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.rules.box import Box
from driftwatch.table.rows import Rows
from driftwatch.trees.binning import Binned, Bins
from driftwatch.trees.criteria import shannon_costs
from driftwatch.trees.nodes import Nodes, descend


@dataclass(frozen=True, eq=False)
class FittedTree:
    """A decision tree over binned columns. A leaf is one box, or several that an induction graph has merged."""

    bins: Bins
    classes: tuple[str, ...]
    nodes: Nodes
    merged: Ints | None = None  # for each end of a path, in the nodes' order, its leaf

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def leaf_of_node(self) -> Ints:
        """Gives each node's leaf number, or -1 for a node that splits."""
        leaves, is_end = np.full(len(self.nodes.column), -1), self.nodes.column < 0
        leaves[is_end] = np.arange(is_end.sum()) if self.merged is None else self.merged
        return leaves

    @cached_property
    def counts(self) -> Floats:
        """Gives the training rows' class counts, as leaves x classes."""
        ends = np.flatnonzero(self.leaf_of_node >= 0)
        counts = np.zeros((self.leaf_of_node.max() + 1, len(self.classes)))
        counts[self.leaf_of_node[ends]] = self.nodes.totals[ends]
        return counts

    def class_counts(self, classes: Sequence[str]) -> Floats:
        """Returns the leaves' counts for a list of classes, which may include some that the tree never saw."""
        counts = np.zeros((len(self), len(classes)))
        counts[:, [classes.index(name) for name in self.classes]] = self.counts
        return counts

    def class_shares(self, classes: Sequence[str]) -> Floats:
        """Returns P(class | leaf) for each leaf. A leaf without rows gets the shares of the whole tree."""
        counts = self.class_counts(classes)
        if not (has_rows := counts.any(axis=1, keepdims=True)).all():
            counts = np.where(has_rows, counts, counts.sum(axis=0) + (not counts.any()))
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def predictions(self, classes: Sequence[str]) -> Ints:
        """Returns the index of each leaf's commonest class. A tie goes to the first in the tree's own order."""
        places = np.array([classes.index(name) for name in self.classes])
        return np.asarray(places[self.class_shares(self.classes).argmax(axis=1)])

    def leaves(self, rows: Rows | Binned) -> Ints:
        """Finds the leaf of each row. Rows that are binned already must have this tree's bins."""
        binned = self.bins.apply(rows) if isinstance(rows, Rows) else rows
        assert binned.bins is self.bins
        return self.leaf_of_node.take(descend(self.nodes, binned.by_column))

    def goes_left(self, node: int) -> Bools:
        """Tells, for each bin of the column that a node splits on, whether its rows go to the left child."""
        nodes, size = self.nodes, len(self.bins.columns[self.nodes.column[node]])
        if nodes.cut[node] < 0:
            return nodes.goes_left[node, :size]
        return np.append(nodes.goes_left[node, 0], np.arange(1, size) <= nodes.cut[node])

    def boxes(self, leaf: int) -> list[Box]:
        """Returns the boxes that make up a leaf, one for each path that leads to it."""
        return [self._box(node) for node in np.flatnonzero(self.leaf_of_node == leaf).tolist()]

    @property
    def gain(self) -> float:
        """Gives the share of the label's entropy that the leaves explain, from 0 to 1."""
        before = shannon_costs(self.counts.sum(axis=0, keepdims=True)).sum()
        return float(1 - shannon_costs(self.counts).sum() / before) if before else 0.0

    @cached_property
    def _parents(self) -> Ints:
        parents, forks = np.zeros(len(self.nodes.column), np.int64), np.flatnonzero(self.nodes.column >= 0)
        parents[self.nodes.left[forks]] = parents[self.nodes.left[forks] + 1] = forks
        return parents

    def _box(self, node: int) -> Box:
        conditions = []
        while node:
            is_left, node = node % 2 == 1, int(self._parents[node])
            conditions.append(self.bins.columns[self.nodes.column[node]].condition(self.goes_left(node) == is_left))
        return Box().meet(*reversed(conditions))
