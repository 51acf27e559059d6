"""The rules of the leaves of two overlaid trees, by which a page names each cell. They are written on demand."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwatch.compute.caching import cached_property
from driftwatch.overlay.overlay import Overlay
from driftwatch.rules.redaction import (
    MIN_SHOWN_ENTITIES,
    MIN_SHOWN_ROWS,
    ValueTests,
    first_of_each_entity,
    redacted_box,
)
from driftwatch.rules.union import BoxUnion
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema
from driftwatch.trees.fitted_tree import FittedTree

#: The place of each leaf, for the reference's tree and for the current one.
LeafPlaces = tuple[tuple[BoxUnion, ...], ...]


@dataclass(frozen=True)
class Leaves:
    """Leaves whose places are known."""

    known: LeafPlaces = ((), ())

    @property
    def places(self) -> LeafPlaces:
        return self.known


@dataclass(frozen=True, kw_only=True, eq=False)
class LeavesOfTrees(Leaves):
    """Two trees, with all that redaction needs to know of their rows."""

    trees: tuple[FittedTree, FittedTree]
    is_narrow: tuple[list[bool], ...]
    counts: Mapping[str, Mapping[str, int]]  # of each column of categories
    schema: Schema

    @classmethod
    def of(cls, overlay: Overlay, rows: Rows, schema: Schema) -> Self:
        trees, is_first = (overlay.reference, overlay.current), first_of_each_entity(rows, schema)
        sizes, entities = (np.bincount(overlay.cell_of_row, own) for own in (None, is_first))
        is_narrow = tuple(
            (
                (np.bincount(leaf, sizes, len(tree)) < MIN_SHOWN_ROWS)
                | (np.bincount(leaf, entities, len(tree)) < MIN_SHOWN_ENTITIES)
            ).tolist()
            for tree, leaf in zip(trees, (overlay.reference_leaf, overlay.current_leaf), strict=True)
        )
        tested = {
            tree.bins.columns[at]
            for tree in trees
            for at in tree.nodes.column[tree.leaf_of_node < 0].tolist()
            if not tree.bins.ordered[at]
        }
        counts = {column.name: rows.categories(column.name).counts() for column in tested}
        return cls(trees=trees, is_narrow=is_narrow, counts=counts, schema=schema)

    @property
    def places(self) -> LeafPlaces:
        return self._written

    @cached_property
    def _written(self) -> LeafPlaces:
        tests = ValueTests(self.schema, lambda name: self.counts.get(name, {}))
        return tuple(
            tuple(
                BoxUnion(tuple(part for box in tree.boxes(leaf) for part in redacted_box(box, is_narrow, tests)))
                for leaf, is_narrow in enumerate(own)
            )
            for tree, own in zip(self.trees, self.is_narrow, strict=True)
        )
