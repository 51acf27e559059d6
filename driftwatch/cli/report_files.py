"""Writes reports to files, never over an input or over each other."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from pathlib import Path

from driftwatch.errors import InputError


def check_reports(reports: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuses the paths of reports, given by their options, before any work is done."""
    paths = {option: path for option, path in reports.items() if path}
    files = [file for each in inputs if each and paths for file in _files_behind(each)]
    for option, path in paths.items():
        if any(_is_same(path, file) for file in files):
            raise InputError(f"{option}: {path} is one of the inputs")
        if path.is_dir() or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise InputError(f"{option}: cannot write {path}: {cause}")
    for (first, path), (second, other) in combinations(paths.items(), 2):
        if _is_same(path, other):
            raise InputError(f"{second}: {other} is also the file of {first}; give each report its own")


def write_report(option: str, path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"{option}: cannot write {path}: {error.strerror}") from None


def _files_behind(path: Path) -> Iterator[Path]:
    """Yields the files that an input may stand for, as a folder, a glob or a redirected standard input."""
    if path.is_dir():
        yield from (file for file in path.rglob("*") if file.suffix in (".parquet", ".jsonl"))
    elif str(path) == "-":
        yield from filter(Path.is_file, [Path("/dev/stdin")])
    else:
        yield from [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207


def _is_same(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
