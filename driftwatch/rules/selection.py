"""Marks the raw rows that lie in some regions."""

from collections.abc import Sequence

import numpy as np

from driftwatch.compute.arrays import Bools
from driftwatch.rules.conditions import Condition, Interval
from driftwatch.rules.union import BoxUnion
from driftwatch.table.column_types.base import ColumnType
from driftwatch.table.column_types.category import Boolean, Category
from driftwatch.table.column_types.number import Number
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema
from driftwatch.table.settings import covers
from driftwatch.table.vectors import with_vector_spread


def in_places(raw: Rows, places: Sequence[BoxUnion], schema: Schema | None) -> Bools:
    """Marks the rows in any of the places, or all rows if there are none. Cells are read as the reference's were."""
    inside = np.full(len(raw), not places)
    raw = with_vector_spread(raw, schema.prediction if schema else None)
    names = raw.names
    for box in (box for place in places for box in place.boxes):
        types = dict(_source_of(condition, schema) for condition in box.conditions)
        fields = raw.having({name: raw.column(name) for name in names if any(covers(each, name) for each in types)})
        inside |= box.holds(Schema(types).read(fields))
    return inside


def _source_of(condition: Condition, schema: Schema | None) -> tuple[str, ColumnType]:
    """Gives the field that yields a condition's column, and its type: the schema's if that still fits."""
    is_number = isinstance(condition, Interval)
    for name, own in {**schema.role_types, **schema.source_types}.items() if schema else ():
        if (kind := own.columns(name).get(condition.column)) and (kind == "number") == is_number:
            return name, own
    if isinstance(condition, Interval):
        return condition.column, Number()
    return condition.column, Boolean() if condition.boolean else Category()
