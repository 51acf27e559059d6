"""Reads table files of any format, whole or in batches of rows."""

import glob
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from driftwatch.errors import InputError
from driftwatch.sources.files.compression import DAMAGE
from driftwatch.sources.files.decimal_marks import DecimalMarks
from driftwatch.sources.files.formats import FORMATS, format_of, json_file, open_text
from driftwatch.sources.files.settings import FileOptions
from driftwatch.sources.payloads.reading import MessageReader
from driftwatch.table.columns import column_of
from driftwatch.table.field_names import as_named
from driftwatch.table.rows import Rows, concatenate
from driftwatch.table.settings import ColumnSettings
from driftwatch.table.time_column import TimeColumn

#: The name that Hive gives to the partition of missing values.
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

#: Reads a file from its start, each time that it is called.
Batches = Callable[[], Iterator[Rows]]


def read_file(path: Path, options: FileOptions) -> Rows:
    """Reads a whole table, and numbers its rows."""
    rows = concatenate(list(read_batches(path, options)))
    return rows.stamped(row=np.arange(len(rows)))


def count_rows(path: Path, batches: Batches, limit: int) -> int | None:
    """Counts a file's rows until `limit` is reached. Returns None for a pipe, which can be read only once."""
    if is_pipe(path):
        return None
    count = 0
    for rows in batches():
        if (count := count + len(rows)) >= limit:
            break
    return count


def read_batches(
    path: Path, options: FileOptions, reader: MessageReader | None = None, settings: ColumnSettings | None = None
) -> Iterator[Rows]:
    """Yields the rows of a file, of a folder's or a glob's files in name order, or of standard input for `-`.

    With a `reader`, JSON holds logged messages. With a monitor's `settings`, those that need one are refused.
    """
    is_empty = True
    for file in _files(path):
        numbers = DecimalMarks(options.decimal)
        with _naming(file, options):
            kind = options.format or format_of(file, "jsonl" if reader and reader.unpacking.payload else "csv")
            for rows in json_file(file, options, reader, settings) if kind == "jsonl" else FORMATS[kind](file, options):
                if kind in ("csv", "excel"):
                    rows = numbers.read(_without_blank_rows(rows))
                if len(rows):
                    is_empty = False
                    yield _with_partition_columns(rows, [part for part in file.parent.parts if part not in path.parts])
    if is_empty:
        raise InputError(f"{path}: has no rows")


def json_lines(path: Path, options: FileOptions) -> Iterator[str]:
    """Yields the lines of JSON files that are not blank. It passes over other files, and pipes."""
    for file in _files(path):
        with _naming(file, options):
            if not is_pipe(file) and (options.format or format_of(file)) == "jsonl":
                with open_text(file, options) as text:
                    yield from filter(str.strip, text)


def read_history(path: Path, read: Batches, names: Collection[str], times: TimeColumn) -> Iterator[Rows]:
    """Yields a file's batches for a monitor, which needs the columns `names` and reads its `times` so."""

    def batches() -> Iterator[Rows]:
        return (as_named(rows, names) for rows in read())

    for number, rows in enumerate(batches()):
        if times.name and not number:
            times.look_ahead([rows] if is_pipe(path) else chain([rows], islice(batches(), 1, None)))
        yield times.read(rows)


@contextmanager
def _naming(file: Path, options: FileOptions) -> Iterator[None]:
    """Turns what goes wrong in reading a file into an error with its name."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{file}: not in {options.encoding or 'UTF-8'}. Give its encoding, such as --encoding windows-1252 or "
            "utf-16. If it is no text, give its format: --format parquet, arrow or excel."
        ) from None
    except DAMAGE as error:
        raise InputError(f"{file}: {getattr(error, 'strerror', None) or error}") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def is_pipe(path: Path) -> bool:
    return str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir()))


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        for pattern in ("*.parquet", "*.jsonl"):
            if files := [file for file in path.rglob(pattern) if file.is_file() and file.name[0] not in "._"]:
                return sorted(files, key=_natural_order)
        raise InputError(f"{path}: a folder, with no Parquet file in it, nor any of JSON Lines")
    if path.exists() or str(path) == "-":
        return [path]
    if files := sorted(map(Path, glob.glob(str(path), recursive=True)), key=_natural_order):  # noqa: PTH207
        return files
    raise InputError(f"{path}: no such file")


def _natural_order(file: Path) -> list[str | int]:
    """Sorts `part-2` before `part-10`, since the order of the files is taken for that of time."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", str(file)))]


def _with_partition_columns(rows: Rows, folders: list[str]) -> Rows:
    """Adds the columns that Spark, Hive and pandas keep only in the names of folders, such as `plan=basic`."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    added = {
        name: column_of([None if cell == NULL_PARTITION else cell]).take(np.zeros(len(rows), np.int64))
        for name, cell in pairs
    }
    return rows.having({**added, **rows.columns}) if added else rows


def _without_blank_rows(rows: Rows) -> Rows:
    """Drops blank rows, and the repeats of the header in files that were concatenated."""
    blank, header = np.ones((2, len(rows)), bool)
    for name, column in rows.columns.items():
        blank &= column.missing
        if header.any():
            header &= column.as_text().lookup(name.__eq__, False)
    return rows.take(~(blank | header)) if (blank | header).any() else rows
