"""Completes a region's SQL with what its monitor takes for granted: the filter, the group and the times."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from driftwatch.rules.sql import ALL_ROWS, NO_ROWS, quoted_identifier, quoted_literal
from driftwatch.rules.written_rules import with_paths
from driftwatch.table.filters import Match
from driftwatch.table.layout import BOOLEAN, NUMBER, OTHER_TIME, PLAIN_TIME, TEXT, TIME_UNITS, ZONED_TIME, Layout
from driftwatch.table.parsing.cells import number_in, number_text
from driftwatch.table.parsing.times import time_text

#: The databases for which queries are written, by sqlglot's names.
DIALECTS = ("duckdb", "sqlite", "postgres", "snowflake", "bigquery", "spark")


@dataclass(frozen=True)
class Scope:
    """The records that a monitor or one of its groups takes, and how they are written.

    >>> scope = Scope({"test": Match.model_validate({"not": "yes"})}, ("tenant", "acme"), "at",
    ...               Layout(frozenset({"user"}), time="milliseconds"))
    >>> print(scope.sql('"user.age" > 30'))
    ("test" <> 'yes' OR "test" IS NULL) AND "tenant" = 'acme' AND "user"."age" > 30
    >>> print(replace(scope, where={}).queries(['"user.age" > 30'], 1709251200.5, None)["spark"])
    `tenant` = 'acme' AND `at` >= 1709251200500 AND `user`.`age` > 30
    """

    where: Mapping[str, Match] = field(default_factory=dict)
    #: The field and the value. None is a value that is hidden or not known.
    group: tuple[str, str | None] | None = None
    time: str | None = None
    layout: Layout = field(default_factory=Layout)
    #: The filter's values that are written as `?`, each after its field.
    hidden: frozenset[tuple[str, str | float]] = frozenset()

    def sql(self, region_sql: str) -> str:
        """Gives a region's WHERE clause without the times, for DuckDB and, if nothing is nested, for SQLite."""
        flat = _all_of([*self._conditions(), region_sql])
        return with_paths(flat, self.layout.path_of) if self.layout.nested else flat

    def queries(self, region_sqls: Sequence[str], since: float | None, until: float | None) -> dict[str, str]:
        """Gives each dialect's WHERE clause for the rows in any of the regions, from `since` to just before `until`.

        Without regions, it selects all the rows of the scope.
        """
        from driftwatch.rules.dialects import translated  # sqlglot takes long to load

        bounds = [(sign, time) for sign, time in ((">=", since), ("<", until)) if time is not None and self.time]
        bounds = [(sign, time) for sign, time in bounds if math.isfinite(time)]
        is_readable = self.layout.time not in (None, OTHER_TIME)
        times = [self._time_condition(sign, time) for sign, time in bounds if is_readable]
        flat = _all_of([*self._conditions(), *times, _any_of(region_sqls)])
        reminder = " and ".join(f"{sign} {time_text(time)}" for sign, time in bounds if not is_readable)
        comment = f" /* add that the time is {reminder} */" if reminder else ""
        return {
            dialect: sql + comment
            for dialect, sql in zip(DIALECTS, translated(flat, self.layout, DIALECTS), strict=True)
        }

    def hiding(self, is_shown: Callable[[str, str | float], bool]) -> Scope:
        """Gives the scope that writes `?` for each of the filter's values that fails a test of field and value."""
        hidden = (
            (name, value)
            for name, match in self.where.items()
            for value in _values_of(match)
            if not is_shown(name, value) and not (name == self.time and isinstance(value, float))
        )
        return replace(self, hidden=self.hidden.union(hidden))

    def _conditions(self) -> Iterator[str]:
        for name, match in self.where.items():
            yield from self._tests_of(name, match)
        if self.group:
            name, value = self.group
            literals = ["?"] if value is None else self._literals(name, [value])
            yield _among(quoted_identifier(name), literals, "=", "IN") or NO_ROWS

    def _tests_of(self, name: str, match: Match) -> Iterator[str]:
        """Writes what `table.filters.matches` does for one field."""
        column = quoted_identifier(name)
        if match.one_of is not None:
            yield _among(column, self._literals(name, match.one_of), "=", "IN") or NO_ROWS
        if test := _among(column, self._literals(name, match.none_of), "<>", "NOT IN"):
            yield f"({test} OR {column} IS NULL)"
        for sign, bound in _bounds_of(match):
            is_hidden, kind = (name, bound) in self.hidden, self.layout.type_of(name)
            if kind in (ZONED_TIME, PLAIN_TIME):
                yield _timestamp_condition(name, kind, sign, None if is_hidden else bound)
            else:
                yield f"{self._as_number(name)} {sign} {'?' if is_hidden else number_text(bound)}"
        if match.missing is not None:
            # Blank text is missing too. The cast is for a CSV file's column that the database has read as numbers.
            cell = f"NULLIF(TRIM(CAST({column} AS TEXT)), '')" if self.layout.type_of(name) == TEXT else column
            yield f"{cell} IS NULL" if match.missing else f"{cell} IS NOT NULL"

    def _literals(self, name: str, values: Sequence[str]) -> list[str]:
        """Writes values in a field's type, and leaves out those that no cell of that type can equal."""
        literals = ((value, _literal(value, self.layout.type_of(name))) for value in dict.fromkeys(values))
        return ["?" if (name, value) in self.hidden else literal for value, literal in literals if literal]

    def _as_number(self, name: str) -> str:
        cast = {TEXT: "DOUBLE", BOOLEAN: "INT"}.get(self.layout.type_of(name) or NUMBER)
        return f"CAST({quoted_identifier(name)} AS {cast})" if cast else quoted_identifier(name)

    def _time_condition(self, sign: str, time: float) -> str:
        name, spelling = str(self.time), str(self.layout.time)
        if spelling in TIME_UNITS:
            return f"{self._as_number(name)} {sign} {(Decimal(str(time)) * TIME_UNITS[spelling]).normalize():f}"
        return _timestamp_condition(name, spelling, sign, time)


def _timestamp_condition(name: str, spelling: str, sign: str, time: float | None) -> str:
    kind, zone = {ZONED_TIME: ("TIMESTAMPTZ", "+00:00"), PLAIN_TIME: ("TIMESTAMP", "")}[spelling]
    moment = "?" if time is None else quoted_literal(str(time_text(time)).replace("T", " ").replace("Z", zone))
    return f"CAST({quoted_identifier(name)} AS {kind}) {sign} CAST({moment} AS {kind})"


def _values_of(match: Match) -> list[str | float]:
    return [*(match.one_of or ()), *match.none_of, *(bound for _, bound in _bounds_of(match))]


def _bounds_of(match: Match) -> list[tuple[str, float]]:
    return [(sign, bound) for sign, bound in ((">=", match.min), ("<=", match.max)) if math.isfinite(bound)]


def _literal(value: str, kind: str | None) -> str | None:
    if kind == NUMBER:
        return value if value and number_text(number_in(value)) == value else None
    if kind == BOOLEAN:
        return value.upper() if value in ("true", "false") else None
    return quoted_literal(value) if value else None


def _among(column: str, literals: Sequence[str], for_one: str, for_many: str) -> str:
    if len(literals) == 1:
        return f"{column} {for_one} {literals[0]}"
    return f"{column} {for_many} ({', '.join(literals)})" if literals else ""


def _all_of(conditions: Sequence[str]) -> str:
    """Joins conditions, in which any OR is in brackets already."""
    return " AND ".join(each for each in conditions if each != ALL_ROWS) or ALL_ROWS


def _any_of(conditions: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(conditions))
    if not distinct or ALL_ROWS in distinct:
        return ALL_ROWS
    return distinct[0] if len(distinct) == 1 else f"({' OR '.join(f'({each})' for each in distinct)})"
