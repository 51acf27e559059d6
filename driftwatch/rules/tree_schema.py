"""The schema under a saved tree as the reference: each record is reduced to the leaf that it falls into."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwatch.rules.box import Box
from driftwatch.rules.conditions import OneOf
from driftwatch.rules.union import fused
from driftwatch.table.column_types.base import ColumnType
from driftwatch.table.columns import Categories
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema
from driftwatch.table.settings import ColumnSettings

#: The name of the schema's only feature, which holds the number of each row's leaf.
LEAF = "(leaf)"
#: A row that lacks a `complete` field has this prefix and the field's name in the place of its leaf.
LACKS = "lacks "
#: If more of a window's rows than this have no leaf, it is not judged. A rule of thumb.
MAX_SHARE_WITHOUT_LEAF = 0.05


@dataclass(frozen=True, kw_only=True)
class TreeSchema(Schema):
    """A schema that reads each record as the leaf of a saved tree that it falls into."""

    inputs: Mapping[str, ColumnType]  # the fields that the tree tests
    leaves: tuple[tuple[Box, ...], ...]  # the boxes of each leaf
    complete: tuple[str, ...]  # the inputs that the tree's own rows always had

    keeps_values = False

    @property
    def source_types(self) -> Mapping[str, ColumnType]:
        return self.inputs

    def under(self, settings: ColumnSettings) -> Self:
        return self._with_roles(settings, self.feature_types)

    def read(self, raw: Rows) -> Rows:
        return super().read(raw if LEAF in raw.columns else raw.having({**raw.columns, LEAF: self._leaves_of(raw)}))

    def comparable_rows(self, current: Rows) -> tuple[Rows, str | None]:
        leaves = current.categories(LEAF)
        has_no_leaf = leaves.lookup(lambda name: name.startswith(LACKS), False)
        if has_no_leaf.sum() <= MAX_SHARE_WITHOUT_LEAF * len(current):
            return current.take(~has_no_leaf), None
        name = leaves.names[int(np.bincount(leaves.codes[has_no_leaf]).argmax())].removeprefix(LACKS)
        share = has_no_leaf.mean()
        return current, f'{share:.0%} of the rows lack "{name}" or another column that the reference tree needs'

    def boxes_over_inputs(self, box: Box) -> list[Box]:
        """Turns a box over the tree's leaves into boxes over the user's own fields."""
        if not (box.conditions and isinstance(chosen := box.conditions[0], OneOf) and chosen.column == LEAF):
            return [box]
        return fused(part for leaf, own in enumerate(self.leaves) if chosen.takes(str(leaf)) for part in own)

    def _leaves_of(self, raw: Rows) -> Categories:
        inputs, codes = Schema(self.inputs).read(raw), np.full(len(raw), -1)
        for leaf, own in enumerate(self.leaves):
            codes[np.any([box.holds(inputs) for box in own], axis=0)] = leaf
        for code, name in enumerate(self.complete, len(self.leaves)):
            codes[inputs.column(name).missing] = code
        return Categories(codes, [*map(str, range(len(self.leaves))), *(LACKS + name for name in self.complete)])
