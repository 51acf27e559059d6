"""The list of column types, and the choice among them. A new type is a class of its own and an entry here."""

import numpy as np

from driftwatch.table.column_types.base import ColumnType
from driftwatch.table.column_types.category import Boolean, Category
from driftwatch.table.column_types.levels import Levels
from driftwatch.table.column_types.number import Number, holds_numbers
from driftwatch.table.column_types.text import Text
from driftwatch.table.column_types.vector import Vector
from driftwatch.table.columns import Column

#: A field has the first type that recognises it. `Category` is tried last, wherever it stands here.
COLUMN_TYPES: dict[str, type[ColumnType]] = {
    each.stored_name(): each for each in (Vector, Text, Levels, Number, Category, Boolean)
}
#: A label with more distinct numbers than this is a quantity: if all are whole, and if some are not. Rules of thumb.
MAX_CLASS_CODES, MAX_FRACTIONAL_CLASS_CODES = 50, 10


def infer_type(field: str, raw: Column) -> type[ColumnType]:
    """Gives the first type that recognises a field, and `Category` if no other does."""
    others = (each for each in COLUMN_TYPES.values() if each is not Category)
    return next((each for each in others if each.recognises(field, raw)), Category)


def is_quantity(raw: Column) -> bool:
    """Says whether a label or prediction is a quantity. A few distinct numbers are the codes of classes."""
    if not holds_numbers(raw):
        return False
    distinct = np.unique(raw.as_numbers().present)
    return len(distinct) > (MAX_FRACTIONAL_CLASS_CODES if (distinct % 1).any() else MAX_CLASS_CODES)
