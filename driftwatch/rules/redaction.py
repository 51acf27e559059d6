"""Redaction of a rule by its rows: hides the values that the data do not show to be plain and common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from driftwatch.compute.arrays import Bools
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Condition, OneOf
from driftwatch.rules.phrases import phrased
from driftwatch.rules.tree_schema import TreeSchema
from driftwatch.rules.union import BoxUnion
from driftwatch.table.plain_columns import ValueTest, may_be_shown
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: A box with fewer rows or fewer entities could single someone out, so none of its values is shown. Rules of thumb.
MIN_SHOWN_ROWS, MIN_SHOWN_ENTITIES = 20, 10


class ValueTests:
    """Says which values of a schema's columns may be shown, given the counts of each column's categories."""

    def __init__(self, schema: Schema, counts_of: Callable[[str], Mapping[str, int]]) -> None:
        self.schema, self._counts_of, self._tests = schema, counts_of, dict[str, ValueTest]()

    @classmethod
    def on(cls, rows: Rows, schema: Schema) -> "ValueTests":
        return cls(schema, lambda name: rows.categories(name).counts())

    def show_all_of(self, condition: Condition) -> bool:
        name = condition.column
        if name not in self._tests:
            self._tests[name] = may_be_shown(
                name, self.schema, self._counts_of(name) if isinstance(condition, OneOf) else None
            )
        if isinstance(condition, OneOf):
            return all(map(self._tests[name], condition.values))
        return all(
            map(self._tests[name], [condition.high] if condition.is_one_value else [condition.low, condition.high])
        )


def redacted(boxes: Sequence[Box], rows: Rows, schema: Schema, tests: ValueTests | None = None) -> BoxUnion:
    """Hides all values of a box with few rows, and in any other box those that are not plainly no person's.

    Several calls on the same rows can share their `tests`.
    """
    tests = tests or ValueTests.on(rows, schema)
    shown = (redacted_box(box, is_narrow(box.holds(rows), rows, schema), tests) for box in boxes)
    return BoxUnion(tuple(chain.from_iterable(shown)))


def is_narrow(inside: Bools, rows: Rows, schema: Schema) -> bool:
    """Says whether some rows are so few, or those of so few entities, that they could single someone out."""
    if inside.sum() < MIN_SHOWN_ROWS or schema.entity is None:
        return bool(inside.sum() < MIN_SHOWN_ROWS)
    entities = rows.categories(schema.entity).codes[inside]
    return bool(len(np.unique(entities[entities >= 0])) + (entities < 0).sum() < MIN_SHOWN_ENTITIES)


def redacted_box(box: Box, hides_all: bool, tests: ValueTests) -> list[Box]:
    """Gives a box over the user's own fields, of which a saved tree's leaves make several."""
    schema = tests.schema
    return [
        Box(
            tuple(
                phrased(replace(each, hidden=True) if hides_all or not tests.show_all_of(each) else each, schema)
                for each in part.conditions
            )
        )
        for part in (schema.boxes_over_inputs(box) if isinstance(schema, TreeSchema) else [box])
    ]


def first_of_each_entity(rows: Rows, schema: Schema) -> Bools:
    """Marks one row of each entity, and all that have none. No place has fewer entities than such rows."""
    if schema.entity is None:
        return np.ones(len(rows), bool)
    entities = rows.categories(schema.entity).codes
    is_first = entities < 0
    is_first[np.unique(entities, return_index=True)[1]] = True
    return is_first


def unredacted(place: BoxUnion) -> BoxUnion:
    """Shows all the values of a region."""
    return BoxUnion(tuple(Box(tuple(replace(each, hidden=False) for each in box.conditions)) for box in place.boxes))
