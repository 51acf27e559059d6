"""Translates the flat, standard SQL of rules and scopes into each database's own, with sqlglot."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce

from sqlglot import ErrorLevel, exp, parse_one

from driftwatch.table.layout import BOOLEAN, NUMBER, TEXT, Layout
from driftwatch.table.parsing.cells import number_in

#: So many translated clauses are remembered, for all monitors together. A rule of thumb.
MAX_CACHED_QUERIES = 256

_SQL_TYPES = {NUMBER: "DOUBLE", TEXT: "TEXT", BOOLEAN: "BOOLEAN"}
#: The databases in which an object is JSON, whose values have no type until they are cast.
_WITHOUT_STRUCTS = ("postgres", "snowflake", "sqlite")
_NUMBER_IN_POSTGRES = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_PLAIN_KEY = re.compile(r"[\w .-]+", re.ASCII)


@lru_cache(MAX_CACHED_QUERIES)
def translated(flat: str, layout: Layout, dialects: tuple[str, ...]) -> tuple[str, ...]:
    """Writes a condition, whose columns have dotted names, for each database."""
    tree = parse_one(flat, read="duckdb")
    return tuple(_written(tree.copy(), layout, dialect) for dialect in dialects)


def _written(tree: exp.Expr, layout: Layout, dialect: str) -> str:
    casts = list(tree.find_all(exp.Cast))
    for column in list(tree.find_all(exp.Column)):
        column.replace(_field(column, layout, dialect))
    for cast in casts:
        cast.replace(_cast(cast, dialect))
    # For Postgres sqlglot would write %s, which is only one driver's way.
    for placeholder in list(tree.find_all(exp.Placeholder)):
        placeholder.replace(exp.var("?"))
    for literal in list(tree.find_all(exp.Literal)) if dialect == "spark" else ():
        if "${" in literal.name:  # Spark would put a setting's value in its place, even within quotes
            literal.replace(exp.var(literal.sql(dialect).replace("${", r"$\{")))
    return tree.sql(dialect, copy=False, unsupported_level=ErrorLevel.IGNORE)


def _field(column: exp.Column, layout: Layout, dialect: str) -> exp.Expr:
    """Reads a field, from within its object if it has one, in the type of what it is compared with."""
    name, *keys = layout.path_of(column.name)
    # Snowflake keeps a name in capitals, unless it was quoted when the table was made.
    is_folded = dialect == "snowflake" and _PLAIN_NAME.fullmatch(name)
    cell: exp.Expr = exp.column(name.upper() if is_folded else name, quoted=True)
    cell = _READERS.get(dialect, _in_struct)(cell, keys) if keys else cell
    if isinstance(column.parent, exp.Cast) and column.parent.is_type("int"):
        kind = BOOLEAN
    elif isinstance(column.parent, exp.Cast):  # Snowflake's TRY_CAST takes only text
        return _as(cell, TEXT) if dialect == "snowflake" and column.parent.is_type("double") else cell
    else:
        kind = _type_compared(column) or layout.type_of(column.name) or TEXT
    if keys and dialect in _WITHOUT_STRUCTS:
        return cell if (dialect, kind) == ("postgres", TEXT) else _as(cell, kind)
    # A category such as 17 may well be stored as a number, which only BigQuery refuses to compare with text.
    return _as(cell, TEXT) if dialect == "bigquery" and _is_compared_with_digits(column) else cell


def _values_compared(column: exp.Column) -> list[exp.Expr]:
    test = column.parent
    return (
        list(test.expressions)
        if isinstance(test, exp.In)
        else [test.expression]
        if isinstance(test, exp.Binary)
        else []
    )


def _type_compared(column: exp.Column) -> str | None:
    values = _values_compared(column)
    if isinstance(column.parent, exp.GT | exp.GTE | exp.LT | exp.LTE) or any(value.is_number for value in values):
        return NUMBER
    if any(isinstance(value, exp.Boolean) for value in values):
        return BOOLEAN
    return TEXT if any(value.is_string for value in values) else None


def _is_compared_with_digits(column: exp.Column) -> bool:
    return any(value.is_string and not math.isnan(number_in(value.name)) for value in _values_compared(column))


def _as(cell: exp.Expr, kind: str) -> exp.Expr:
    return exp.Cast(this=cell, to=exp.DataType.build(_SQL_TYPES.get(kind, "TEXT")))


def _call(function: str, *arguments: exp.Expr) -> exp.Expr:
    """Calls a function that sqlglot is to write as it is."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def _cast(cast: exp.Cast, dialect: str) -> exp.Expr:
    """Adapts a scope's cast. Text that is no number must count as missing, and SQLite has no type for times."""
    cell = cast.this
    if dialect == "sqlite" and cast.is_type(*exp.DataType.TEMPORAL_TYPES):
        return _call("JULIANDAY", cell)
    if not cast.is_type("double"):
        return cast
    if dialect == "postgres":
        pattern = exp.Literal.string(_NUMBER_IN_POSTGRES)
        return _as(_call("SUBSTRING", _call("TRIM", _as(cell, TEXT)), pattern), NUMBER)
    if dialect == "sqlite":  # it compares text with a cast as a number, if the whole text is one
        number = exp.Cast(this=cell.copy(), to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="NUMERIC"))
        return exp.case().when(number.eq(cell), number)
    return exp.TryCast(this=cell, to=cast.to, safe=True)


def _in_struct(cell: exp.Expr, keys: Sequence[str]) -> exp.Expr:
    return exp.Dot.build([cell, *(exp.to_identifier(key, quoted=True) for key in keys)])


def _in_jsonb(cell: exp.Expr, keys: Sequence[str]) -> exp.Expr:
    return _call("JSONB_EXTRACT_PATH_TEXT", cell, *map(exp.Literal.string, keys))


def _in_variant(cell: exp.Expr, keys: Sequence[str]) -> exp.Expr:
    return reduce(lambda outer, key: exp.Bracket(this=outer, expressions=[exp.Literal.string(key)]), keys, cell)


def _in_json_text(cell: exp.Expr, keys: Sequence[str]) -> exp.Expr:
    if all(map(_PLAIN_KEY.fullmatch, keys)):
        return _call("JSON_EXTRACT", cell, exp.Literal.string("$" + "".join(f'."{key}"' for key in keys)))
    # Before SQLite 3.45, a path cannot name a key that has a quote, or that the JSON writes with an escape.
    for key in keys:
        lookup = parse_one(
            "(SELECT value FROM (SELECT :cell AS object), JSON_EACH(object) WHERE key = :key)", read="sqlite"
        )
        cell = exp.replace_placeholders(lookup, cell=cell, key=exp.Literal.string(key))
    return cell


_READERS: dict[str, Callable[[exp.Expr, Sequence[str]], exp.Expr]] = {
    "postgres": _in_jsonb,
    "snowflake": _in_variant,
    "sqlite": _in_json_text,
}
