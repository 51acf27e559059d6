"""How the user's own records are written, as far as a query on them must know it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from driftwatch.table.columns import Column, Numbers
from driftwatch.table.lazy_columns import LazyColumns
from driftwatch.table.packing import PACKED
from driftwatch.table.parsing.cells import number_in
from driftwatch.table.parsing.times import seconds_of, times_in
from driftwatch.table.rows import Rows
from driftwatch.table.wide_rows import parents_of

#: So many rows of a batch, evenly spaced, are decoded to see how its records are written. A rule of thumb.
LAYOUT_TEST_ROWS = 8
#: So many objects are kept. A map of objects has no end. A rule of thumb.
MAX_NESTED_OBJECTS = 200

NUMBER, TEXT, BOOLEAN = "number", "text", "boolean"
#: The units of a Unix time, each with how many of them make a second.
TIME_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
#: A timestamp, or ISO 8601, with a zone and without one; and any spelling that a database would not read.
ZONED_TIME, PLAIN_TIME, OTHER_TIME = "zoned", "plain", "other"

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<zone>Z|[+-]\d\d(?::?\d\d)?)?)?", re.ASCII)


@dataclass(frozen=True)
class Layout:
    """The objects in the records, the types of some fields, and the spelling of the time.

    >>> from driftwatch.table.flattening import rows_of_records
    >>> raw = rows_of_records([{"user": {"tier": 2}, "emp.rate": 1.1, "at": 1709251200000}])
    >>> Layout().seen(raw, "at", ["user.tier"])
    Layout(nested=frozenset({'user'}), types=(('at', 'number'), ('user.tier', 'number')), time='milliseconds')
    """

    #: The dotted names that are objects. A column that merely has a dot in its name is in none.
    nested: frozenset[str] = frozenset()
    #: Whether each field of the filter, the group and the time is a `NUMBER`, `TEXT`, `BOOLEAN` or a time, by name.
    types: tuple[tuple[str, str], ...] = ()
    #: One of the `TIME_UNITS`, or another spelling above. Whoever converts the times first must set `OTHER_TIME`.
    time: str | None = None

    def seen(self, raw: Rows, time: str | None, fields: Collection[str]) -> Layout:
        """Adds what a batch shows. It reads a few rows, and a whole field only until that has had a value."""
        if not len(raw):
            return self
        is_plain = not isinstance(raw.columns, LazyColumns) and PACKED not in raw.columns
        few = raw.take(slice(None, None, -(-len(raw) // LAYOUT_TEST_ROWS)))
        new = sorted(set(_objects_in(raw if is_plain else few, self.nested)), key=lambda name: (name.count("."), name))
        known, types = dict(self.types), {}
        for name in {*fields, *filter(None, [time])}:
            shown = _type_of((few if name in known else raw).column(name))
            if kinds := {shown, known.get(name)} - {None}:
                types[name] = str(kinds.pop()) if len(kinds) == 1 else TEXT
        return Layout(
            self.nested.union(new[: max(MAX_NESTED_OBJECTS - len(self.nested), 0)]),
            tuple(sorted(types.items())),
            (self.time or _spelling_of(raw.column(time))) if time else None,
        )

    def type_of(self, name: str) -> str | None:
        return dict(self.types).get(name)

    def path_of(self, name: str) -> list[str]:
        """Splits a dotted name into a column and the keys under it.

        >>> Layout(frozenset({"user"})).path_of("user.emp.rate")
        ['user', 'emp.rate']
        """
        ends = sorted(len(parent) for parent in parents_of(name) if parent in self.nested)
        return [name[start + 1 : end] for start, end in zip([-1, *ends], [*ends, len(name)], strict=True)]


def _objects_in(rows: Rows, known: Collection[str]) -> Iterator[str]:
    """Yields the new objects. Flattening leaves a field without any value in the place of each."""
    names = rows.names
    for parent in {parent for name in names if "." in name for parent in parents_of(name)}:
        if parent in names and parent not in known:
            column = rows.column(parent)
            if isinstance(column, Numbers) and column.missing.all():
                yield parent


def _type_of(column: Column) -> str | None:
    if column.missing.all():
        return None
    if isinstance(column, Numbers):
        return NUMBER
    texts = [column.names[code] for code in np.unique(column.present).tolist()]
    if all(dates := [_ISO.fullmatch(text) for text in texts[:LAYOUT_TEST_ROWS]]):
        return ZONED_TIME if any(each and each["zone"] for each in dates) else PLAIN_TIME
    return BOOLEAN if all(text.lower() in ("true", "false") for text in texts) else TEXT


def _spelling_of(column: Column) -> str | None:
    """Goes by the first cell that is a time after the start of 1970, since 0 often stands for none."""
    if not len(places := np.flatnonzero(times_in(column) > 0)):
        return None
    (text,) = column.take(places[:1]).as_text().counts()
    if (number := number_in(text)) > 0:
        return next(unit for unit, size in TIME_UNITS.items() if size == round(number / seconds_of(number)))
    return (ZONED_TIME if iso["zone"] else PLAIN_TIME) if (iso := _ISO.fullmatch(text)) else OTHER_TIME
