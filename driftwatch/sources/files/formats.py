"""The readers for CSV, Parquet, Arrow, JSON Lines and Excel. They leave the typing of cells to `driftwatch.table`."""

import csv
import io
import re
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from driftwatch.errors import InputError
from driftwatch.sources.files.compression import open_unpacked, unpacked_name
from driftwatch.sources.files.json_files import json_batches
from driftwatch.sources.files.read_ahead import read_ahead
from driftwatch.sources.files.settings import FileFormat, FileOptions
from driftwatch.sources.files.spreadsheets import FILE_BATCH_ROWS, HEAD_LINES, tables_of
from driftwatch.sources.payloads.reading import MessageReader
from driftwatch.table.field_names import check_distinct
from driftwatch.table.frames import rows_of
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings

#: Parquet is read through a buffer of this size, and not a whole column chunk at a time. A rule of thumb.
PARQUET_BUFFER_BYTES = 2**20
#: A sheet with no more lines is taken for notes, if the workbook has a longer one. A rule of thumb.
MAX_NOTE_SHEET_LINES = 10

_SUFFIXES: dict[str, FileFormat] = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow"), "arrow"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}


def format_of(path: Path, default: FileFormat = "csv") -> FileFormat:
    """Guesses a file's format from its name."""
    kind = _SUFFIXES.get(unpacked_name(path).suffix.lower(), default)
    if path.suffix.lower() == ".zip" and kind not in ("csv", "jsonl"):
        raise InputError("only CSV and JSON are read from an archive; unpack it")
    return kind


def _csv(path: Path, options: FileOptions) -> Iterator[Rows]:
    with open_text(path, options) as text:
        head = list(islice(text, (options.skip or 0) + HEAD_LINES))
        # The delimiter is the mark whose median count the most lines share, so no title or decimal comma decides.
        bare = [re.sub(r'"[^"]*"', "", line) for line in head[options.skip :] if line.strip()] or [""]
        counts = {mark: sorted(line.count(mark) for line in bare) for mark in ";\t|,"}
        usual = {mark: (own.count(own[len(own) // 2]) if own[len(own) // 2] else 0) for mark, own in counts.items()}
        delimiter = options.delimiter or max(usual, key=lambda mark: (usual[mark], mark == "," and not usual[mark]))
        reader = csv.reader(chain(head, text), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield from tables_of(((reader.line_num, cells) for cells in reader), options)
        except csv.Error:
            raise InputError(f"line {reader.line_num} cannot be read; look for a stray quote there or above") from None


def _parquet(path: Path, options: FileOptions) -> Iterator[Rows]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as source:
        try:
            texts = _dictionary_columns(ParquetFile(source))
            file = ParquetFile(source, read_dictionary=texts, pre_buffer=False, buffer_size=PARQUET_BUFFER_BYTES)
            yield from map(_rows_of_batch, read_ahead(file.iter_batches(FILE_BATCH_ROWS, use_threads=False)))
        except pa.ArrowException as error:
            raise InputError(f"cannot be read as Parquet ({type(error).__name__})") from None


def _arrow(path: Path, options: FileOptions) -> Iterator[Rows]:
    import pyarrow as pa

    with path.open("rb") as source:
        try:
            file = pa.ipc.open_file(source)
            for batch in map(file.get_batch, range(file.num_record_batches)):
                for start in range(0, len(batch), FILE_BATCH_ROWS):
                    yield _rows_of_batch(batch.slice(start, FILE_BATCH_ROWS))
        except pa.ArrowException as error:
            raise InputError(f"cannot be read in Arrow's file format, Feather 2 ({type(error).__name__})") from None


def _rows_of_batch(batch: Any) -> Rows:
    import pyarrow as pa

    def readable(column: Any) -> Any:
        """Casts a decimal column to floats, since decimals are slow as Python objects."""
        is_fraction = pa.types.is_decimal(column.type) and column.type.scale > 0
        return column.cast(pa.string()).cast(pa.float64()) if is_fraction else column

    names = [name.strip() for name in batch.schema.names]
    return rows_of(pa.Table.from_arrays(list(map(readable, batch.columns)), names))


def _dictionary_columns(file: Any) -> list[str]:
    """Names the columns of text that Arrow can read straight into a dictionary, which is quick. Deltas it cannot."""
    check_distinct(file.schema_arrow.names)
    texts = {each.name for each in file.schema_arrow if each.type in ("string", "large_string")}
    places = {at: name for at in range(len(file.schema)) if (name := file.schema.column(at).path) in texts}
    groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
    return [
        name
        for at, name in places.items()
        if not any(encoding.startswith("DELTA") for group in groups for encoding in group.column(at).encodings)
    ]


def json_file(
    path: Path, options: FileOptions, reader: MessageReader | None = None, settings: ColumnSettings | None = None
) -> Iterator[Rows]:
    with open_text(path, options) as text:
        yield from json_batches(text, reader, settings)


def _excel(path: Path, options: FileOptions) -> Iterator[Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {
            name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names if options.sheet in (None, name)
        }
    except CalamineError as error:
        raise InputError(f"cannot be read as a workbook: {error}") from None
    tables = {name: cells for name, cells in sheets.items() if len(cells) > MAX_NOTE_SHEET_LINES} or sheets
    if (len(tables) != 1 and any(tables.values())) or not tables:
        raise InputError(f"choose a sheet with --sheet: {', '.join(book.sheet_names)}")
    yield from tables_of(enumerate(next(iter(tables.values())), 1), options)


FORMATS: dict[FileFormat, Callable[[Path, FileOptions], Iterator[Rows]]] = {
    "csv": _csv,
    "parquet": _parquet,
    "arrow": _arrow,
    "jsonl": json_file,
    "excel": _excel,
}


def open_text(path: Path, options: FileOptions) -> IO[str]:
    source = sys.stdin.buffer if str(path) == "-" else open_unpacked(path)
    return io.TextIOWrapper(source, options.encoding or "utf-8-sig", newline="")
