"""Gives results and events as pandas, polars or Arrow tables."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from importlib.util import find_spec
from typing import Any, Literal, get_args

import narwhals as nw

from driftwatch.errors import InputError
from driftwatch.outputs.reports.tidy import TABLES, Tidy
from driftwatch.outputs.text.results import Json

Library = Literal["pandas", "polars", "pyarrow"]
TableName = Literal["features", "bins", "regions", "slices", "verdicts", "metrics", "windows"]

_WINDOW_COLUMNS = {"monitor": str, "lane": str, "row": int, "time": datetime, "provisional": bool}


def library_of(*tables: Any) -> Library | None:
    """Names the library of the first of these that is a frame."""
    is_its_frame = (
        nw.dependencies.is_pandas_dataframe,
        nw.dependencies.is_polars_dataframe,
        nw.dependencies.is_pyarrow_table,
    )
    tests = dict(zip(get_args(Library), is_its_frame, strict=True))
    return next((name for table in tables for name, test in tests.items() if test(table)), None)


def result_frame(result: Json, table: TableName, library: Library | None) -> Any:
    """Gives one table of a result."""
    tidy = _tidy(table)
    return _frame(list(tidy.rows(result)), tidy.columns, library)


def events_frame(events: Iterable[Json], table: TableName = "windows", *, library: Library | None = None) -> Any:
    """Gives a row for each `window` among a monitor's events or, for another `table`, that table of every window.

    The `library` is by default the first of pandas, polars and pyarrow that is installed.
    """
    tidy, rows = _tidy(table), list[Json]()
    for event in events:
        if not isinstance(event, Mapping) or "type" not in event:
            raise InputError("events: give the events that a Monitor has returned, in one flat list")
        if event["type"] == "window":
            window = {name: event.get(name) for name in _WINDOW_COLUMNS}
            window["time"] = event["time"] and datetime.fromisoformat(event["time"])
            rows += ({**row, **window} for row in tidy.rows(event))
    return _frame(rows, {**_WINDOW_COLUMNS, **tidy.columns}, library)


def _tidy(table: str) -> Tidy:
    if table not in TABLES:
        raise InputError(f"table: must be one of {', '.join(TABLES)}")
    return TABLES[table]


def _frame(rows: list[Json], columns: Mapping[str, type], library: Library | None) -> Any:
    import pyarrow as pa

    installed = [name for name in get_args(Library) if find_spec(name)]
    if library not in (None, *installed):
        raise InputError(f"library: must be one of those installed: {', '.join(installed)}")
    # Through Arrow, so that a column has its type in every library even if it is empty or all null.
    types = {
        str: pa.string(),
        float: pa.float64(),
        int: pa.int64(),
        bool: pa.bool_(),
        datetime: pa.timestamp("us", "UTC"),
    }
    arrays = {
        name: pa.array([_cell(row.get(name), kind) for row in rows], types[kind]) for name, kind in columns.items()
    }
    return nw.from_arrow(pa.table(arrays), backend=library or installed[0]).to_native()


def _cell(value: Any, kind: type) -> Any:
    """Escapes the lone surrogates that JSON allows and Arrow does not."""
    return str(value).encode(errors="backslashreplace").decode() if kind is str and value is not None else value
