"""Keeps raw text out of what a monitor stores once it has a reference: a digest stands in for it."""

import re
from collections.abc import Callable, Mapping

from driftwatch.table.columns import Categories
from driftwatch.table.packing import PACKED, cells_in, packed_column
from driftwatch.table.parsing.cells import NO_VALUE
from driftwatch.table.parsing.digests import DIGEST, UNSPACED, digest_of
from driftwatch.table.parsing.vector_cells import COMPOUND, VECTOR, cell_of_spelt_vector
from driftwatch.table.rows import Rows

#: In a field that no reference knows, a cell with so many words, or so many letters of a script without spaces, is
#: taken for text. A rule of thumb; docs/privacy.md states it.
MIN_TEXT_WORDS, MIN_UNSPACED_LETTERS = 5, 10

_TEXT = re.compile(
    rf"\S(?:\s+\S+){{{MIN_TEXT_WORDS - 1}}}|[{UNSPACED}](?:[^{UNSPACED}]*[{UNSPACED}]){{{MIN_UNSPACED_LETTERS - 1}}}"
)
#: A list as a cell has it. A quoted mail may start with the same three dots.
_LIST = re.compile(rf"{re.escape(COMPOUND)}(?:v[\da-f]{{8}}[!-~]*|[-+\d.,e ]*)")
_ID = re.compile(r"\S*[\d@/_]\S*", re.ASCII)

Keeping = Callable[[str], str]


def digested(cell: str) -> str:
    return cell if _LIST.fullmatch(cell) or cell.lower() in NO_VALUE else digest_of(cell)


def digested_if_text(cell: str) -> str:
    return (
        digested(cell)
        if not cell.startswith(DIGEST) and _TEXT.search(cell) and not cell_of_spelt_vector(cell)
        else cell
    )


def _digested_unless_an_id(cell: str) -> str:
    return "" if _ID.fullmatch(cell) and not cell.startswith(DIGEST) else digested(cell)


#: The reasons for which a reference from before these types left a field out, and what to keep for the next one.
KEEPING_BY_REASON: Mapping[str, Keeping] = {
    "an id or free text: most rows have a value of their own": _digested_unless_an_id,
    "a list, or a map with many keys": lambda cell: cell * cell.startswith(VECTOR),
}


def keeping_of_unwatched(name: str, left_out: Mapping[str, str]) -> Keeping:
    """Says how a field that a reference does not watch is kept for the next one."""
    return KEEPING_BY_REASON.get(left_out.get(name, ""), digested_if_text)


def with_cells_kept(rows: Rows, keeping_for: Callable[[str], Keeping | None]) -> Rows:
    """Maps the cells of text of each field that has a way of keeping them, whether it is packed or not."""

    def kept_cell(name: str, cell: object) -> object:
        keeping = keeping_for(name)
        return keeping(cell) or None if keeping and isinstance(cell, str) else cell

    def kept(name: str, column: Categories) -> Categories:
        if name == PACKED:
            return packed_column({key: kept_cell(key, own) for key, own in each.items()} for each in cells_in(column))
        return column.compacted().renamed(keeping) if (keeping := keeping_for(name)) else column

    columns = rows.columns.items()
    return rows.having({name: kept(name, own) if isinstance(own, Categories) else own for name, own in columns})
