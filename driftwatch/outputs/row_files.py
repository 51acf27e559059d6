"""Writes batches of raw rows as one Parquet or CSV file, in bounded memory."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetWriter

from driftwatch.store.upload import batches_in, frames_of
from driftwatch.table.columns import Column, Numbers, is_exact
from driftwatch.table.packing import with_unpacked
from driftwatch.table.parsing.vector_cells import COMPOUND, VECTOR
from driftwatch.table.rows import Rows
from driftwatch.table.wide_rows import parents_of

#: A file has at most so many fields, the first to come. The keys of a map have no end. A rule of thumb.
MAX_FILE_FIELDS = 2000
#: So many rows are unpacked at a time, and a Parquet row group is closed at so many bytes. Rules of thumb.
UNPACKED_ROWS, ROW_GROUP_BYTES = 2000, 16 * 2**20

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)


class RowFile:
    """Gathers rows in a temporary file, since their fields and types are known only once all have come."""

    def __init__(self, batches: Iterable[Rows], is_kept: Callable[[str], bool]) -> None:
        self._is_kept = is_kept
        self._types: dict[str, Any] = {}
        self.lacks_fields = False
        self._frames = frames_of(map(self._noted, _in_pieces(batches)))

    def write(self, file: IO[bytes], is_csv: bool) -> None:
        """Writes each field as a column under its dotted name, and then the partition, the offset and the time."""
        objects = {parent for name in self._types for parent in parents_of(name)}
        types = {name: own for name, own in self._types.items() if own != pa.null() or name not in objects}
        types = {name: pa.string() if own == pa.null() else own for name, own in types.items()}
        stamps = {"partition": pa.int32(), "offset": pa.int64(), "time": pa.timestamp("us", "UTC")}
        prefix = "_"
        while any(prefix + name in types for name in stamps):
            prefix += "_"
        text = partial(_as_text, is_csv=is_csv)
        named = [*types.items(), *((prefix + name, own) for name, own in stamps.items())]
        schema = pa.schema([(text(name), own) for name, own in named])
        with (CSVWriter if is_csv else ParquetWriter)(file, schema) as writer:
            group, size = [], 0
            for rows in batches_in(self._frames):
                arrays = [_array(rows.column(name), own, text) for name, own in types.items()]
                group.append(pa.record_batch([*arrays, *_stamp_arrays(rows)], schema=schema))
                if (size := size + group[-1].nbytes) >= ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group))
                    group, size = [], 0
            writer.write_table(pa.Table.from_batches(group, schema))

    def _noted(self, rows: Rows) -> Rows:
        """Gives a column to each field that is kept, and widens its type to hold these rows too."""
        for name in filter(self._is_kept, rows.names):
            if name in self._types or len(self._types) < MAX_FILE_FIELDS:
                self._types.setdefault(name, pa.null())
            else:
                self.lacks_fields = True
        unpacked = with_unpacked(rows.columns, self._types.__contains__, lambda _: False)
        columns = {name: column for name, column in unpacked.items() if name in self._types}
        for name, column in columns.items():
            self._types[name] = _wider(self._types[name], _type_of(column))
        return rows.having(columns)


def _in_pieces(batches: Iterable[Rows]) -> Iterator[Rows]:
    for rows in batches:
        yield from (rows.take(slice(at, at + UNPACKED_ROWS)) for at in range(0, len(rows), UNPACKED_ROWS))


def _type_of(column: Column) -> Any:
    if column.missing.all():
        return pa.null()
    if isinstance(column, Numbers):
        return pa.int64() if is_exact(column) and not (column.present % 1).any() else pa.float64()
    return pa.bool_() if column.lookup(lambda text: text in ("true", "false"), True).all() else pa.string()


def _wider(one: Any, other: Any) -> Any:
    kinds = {one, other} - {pa.null()} or {one}
    return kinds.pop() if len(kinds) == 1 else pa.float64() if kinds == {pa.int64(), pa.float64()} else pa.string()


def _array(column: Column, kind: Any, text: Callable[[str], str]) -> Any:
    if kind != pa.string():
        return pa.array(column.as_numbers().values, mask=column.missing).cast(kind)
    cells = column.as_text().compacted()
    return pa.array(map(text, cells.names), kind).take(pa.array(cells.codes, mask=cells.missing))


def _stamp_arrays(rows: Rows) -> list[Any]:
    places = [pa.array(own, mask=own < 0) for own in (rows.stamps["partition"], rows.stamps["offset"])]
    microseconds = pa.array(np.rint(rows.times * 1e6), mask=~np.isfinite(rows.times)).cast(pa.int64())
    return [*places, microseconds.cast(pa.timestamp("us", "UTC"))]


def _as_text(text: str, is_csv: bool) -> str:
    """Makes text valid UTF-8. In CSV, it puts an apostrophe before what a spreadsheet would run as a formula.

    >>> [_as_text(cell, True) for cell in ("=1+1", "-2+3", "-2.5", "a=b")]
    ["'=1+1", "'-2+3", '-2.5', 'a=b']
    """
    text = COMPOUND if text.startswith(VECTOR) else text.encode(errors="replace").decode()
    is_formula = is_csv and _FORMULA.match(normalize("NFKC", text)) and not _NEGATIVE_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
