"""Finds the table in the lines of a CSV file or a worksheet, without its title, its line of units and its totals."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from driftwatch.errors import InputError
from driftwatch.sources.files.settings import FileOptions
from driftwatch.table.field_names import check_distinct
from driftwatch.table.flattening import check_width, columns_of_fields, everything
from driftwatch.table.parsing.cells import NO_VALUE, number_in, text_of
from driftwatch.table.parsing.locale_numbers import plain
from driftwatch.table.rows import Rows, unknown_stamps

#: A file is read in batches of so many rows, so that it may be larger than memory. A rule of thumb.
FILE_BATCH_ROWS = 20_000
#: The layout is guessed from so many lines: a title, and enough of the table to see its shape. A rule of thumb.
HEAD_LINES = 40
#: A longer cell above others as long is a text or a vector, and no unit. A rule of thumb.
MAX_UNIT_LENGTH = 25
_DASHES = re.compile(r"[-\N{EN DASH}\N{EM DASH}]+")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?|\(\d+ rows?( affected)?\)", re.IGNORECASE)
#: The line that psql draws under a header.
_RULE = re.compile(r"-+(\+-+)+")

Line = tuple[int, Sequence[Any]]  # its number, and its cells


def tables_of(lines: Iterator[Line], options: FileOptions) -> Iterator[Rows]:
    """Yields the table in some numbered lines of cells, as batches of rows."""
    lines = (line for line in lines if line[0] > (options.skip or 0) and any(cell != "" for cell in line[1]))
    head = [line for line in islice(lines, HEAD_LINES) if not _RULE.fullmatch(text_of(line[1][0]))]
    if not head:
        return
    texts = [[text_of(cell) for cell in cells] for _, cells in head]
    top = 0 if options.skip is not None else _first_of_the_table(texts)
    if top and options.header is not False and _is_a_short_header(texts[top - 1], texts[top:]):
        top -= 1
    has_header = _looks_like_a_header(texts[top], texts[top + 1 :]) if options.header is None else options.header
    if has_header and _have_row_names(texts[top + 1 :], len(texts[top])):
        texts[top].insert(0, "")
    names = [(has_header and text) or f"column{at}" for at, text in enumerate(texts[top])]
    has_units = has_header and len(texts) > top + 2 and _looks_like_units(texts[top + 1], texts[top + 2 :])
    body = _without_total(chain(head[top + has_header + has_units :], lines))
    while batch := list(islice(body, FILE_BATCH_ROWS)):
        yield _table_of(
            names, [cells if len(cells) == len(names) else _fitted_to_width(n, cells, len(names)) for n, cells in batch]
        )


def _table_of(names: Sequence[str], lines: Sequence[Iterable[Any]]) -> Rows:
    check_width(len(names), "")
    check_distinct(names)
    columns = columns_of_fields(zip(names, zip(*lines, strict=True), strict=True), everything)
    return Rows(columns, unknown_stamps(len(lines)))


def _first_of_the_table(texts: list[list[str]]) -> int:
    """Finds the table's first line, below any title lines, which have fewer cells or mostly empty ones."""
    filled = [sum(map(bool, line)) for line in texts]
    width, usual = (sorted(counts)[len(texts) // 2] for counts in (list(map(len, texts)), filled))
    return next(
        at for at, line in enumerate(texts) if at == len(texts) - 1 or (len(line) >= width and filled[at] > usual / 2)
    )


def _is_a_short_header(line: list[str], below: list[list[str]]) -> bool:
    """Takes a line with one cell too few for the header, and not for a title, if the next one is a row of data."""
    first, *rest = below
    if len(line) < 2 or len(line) != len(first) - 1 or not all(line[1:]):
        return False
    if _above_numbers(first, rest):
        return not _looks_like_a_header(first, rest)
    return any(text and text == other for each in rest for text, other in zip(first, each, strict=False))


def _have_row_names(body: list[list[str]], width: int) -> bool:
    """Says whether rows begin with a name of their own that the header has no cell for, as R writes them."""
    longer = [line for line in body if len(line) == width + 1]
    is_named = 2 * len(longer) > len(body) and len({line[0] for line in longer}) == len(longer)
    return is_named and any(line[-1] for line in longer)


def _looks_like_a_header(first: list[str], body: list[list[str]]) -> bool:
    """Takes a line for a header unless it has numbers above all numeric columns, other than 0, 1, 2 and so on."""
    above = _above_numbers(first, body)
    return not above or not all(map(_is_number, above)) or first[:3] == ["0", "1", "2"]


def _looks_like_units(line: list[str], body: list[list[str]]) -> bool:
    """Takes a line for units if it has dashes or words where the rest has numbers, and nothing that the rest has."""
    words = {at: text for at, text in enumerate(line) if text and not _DASHES.fullmatch(text)}
    pairs = ((text, each[at]) for at, text in words.items() for each in body if at < len(each))
    if any(text == below or min(len(text), len(below)) > MAX_UNIT_LENGTH for text, below in pairs):
        return False
    if above := _above_numbers([words.get(at, "") for at in range(len(line))], body):
        return not any(map(_is_number, above)) and len(body) > HEAD_LINES / 2
    return any(map(_DASHES.fullmatch, line)) and not any(char.isdigit() for text in words.values() for char in text)


def _above_numbers(line: list[str], body: list[list[str]]) -> list[str]:
    """Returns those cells of a line that stand above numeric columns."""

    def has_value(text: str) -> bool:
        return bool(text) and text.lower() not in NO_VALUE

    columns = ([each[at] for each in body if at < len(each) and has_value(each[at])] for at in range(len(line)))
    return [
        text
        for text, below in zip(line, columns, strict=True)
        if has_value(text) and below and all(map(_is_number, below))
    ]


def _without_total(lines: Iterator[Line]) -> Iterator[Line]:
    last = next(lines, None)
    if last is None:
        return
    for line in lines:
        yield last
        last = line
    if not _TOTAL.fullmatch(text_of(last[1][0])):
        yield last


def _is_number(text: str) -> bool:
    return not math.isnan(number_in(text)) or bool(plain(text, ".") or plain(text, ","))


def _fitted_to_width(number: int, cells: Sequence[Any], width: int) -> Sequence[Any]:
    if len(cells) > width and not any(map(text_of, cells[width:])):
        return cells[:width]
    if not any(map(text_of, cells)):
        return [""] * width
    raise InputError(f"line {number} has {len(cells)} cells, and the first of the table has {width}")
