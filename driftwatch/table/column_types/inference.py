"""Tests on a field's name and cells that type inference uses."""

import math
import re
from collections.abc import Callable, Mapping

import numpy as np

from driftwatch.table.columns import Categories, Column
from driftwatch.table.parsing.cells import COMPOUND, NO_VALUE
from driftwatch.table.parsing.dates import moment_in

#: This share of a column's cells must fit a type, so that a few mistyped ones do not change it. A rule of thumb.
MIN_TYPED_SHARE = 0.9
#: Fewer rows than this say nothing about order or uniqueness. A rule of thumb.
MIN_INFERENCE_ROWS = 30
#: An object with more keys than this, of which a record lacks more than this share, is a map. Rules of thumb.
MAX_SPARSE_KEYS, MAX_MISSING_KEY_SHARE = 200, 0.99
#: The reason that is given for leaving such a field out.
LIST = "a list that is no vector of 8 to 8,192 numbers, or a map with many keys"

_NAMED_LIKE_AN_ID = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid|key))$|[a-z](?:Id|ID)$")
_DATE = re.compile(r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)(?:[T ].*)?")


def holds_dates(column: Column) -> bool:
    """Says whether nearly all cells are text that looks like a date."""
    return isinstance(column, Categories) and mostly(column, is_date)


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text)) or not math.isnan(moment_in(text))


def holds_lists(column: Column) -> bool:
    """Says whether more cells are lists than a few mistyped ones would be."""
    if not isinstance(column, Categories):
        return False
    is_list = np.array([name.startswith(COMPOUND) for name in column.names], bool)
    return bool(column.tally[is_list].sum() > (1 - MIN_TYPED_SHARE) * column.tally.sum())


def maps_among(columns: Mapping[str, Column]) -> set[str]:
    """Names the objects that are maps, whose keys are data: there are hundreds, and a record has few of them."""
    children: dict[str, list[Column]] = {}
    for name, column in columns.items():
        children.setdefault(name.rpartition(".")[0], []).append(column)
    whole = {
        name
        for name, own in columns.items()
        if name in children and isinstance(own, Categories) and COMPOUND in own.names
    }
    sparse = {
        parent
        for parent, own in children.items()
        if len(own) > MAX_SPARSE_KEYS and np.mean([each.missing.mean() for each in own]) > MAX_MISSING_KEY_SHARE
    }
    return (whole | sparse) - {""}


def mostly(column: Categories, holds: Callable[[str], object]) -> bool:
    """Says whether nearly all the cells that have a value pass a test."""
    counts = column.tally.tolist()
    present = [(text, n) for text, n in zip(column.names, counts, strict=True) if text.lower() not in NO_VALUE]
    total = possible = sum(n for _, n in present)
    for text, n in present:
        if not holds(text) and (possible := possible - n) < MIN_TYPED_SHARE * total:
            return False
    return possible > 0


def is_named_like_an_id(field: str) -> bool:
    return _NAMED_LIKE_AN_ID.search(field) is not None
