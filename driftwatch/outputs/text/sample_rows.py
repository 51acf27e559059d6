"""Writes a few rows as a monitor reads them, for `driftwatch check`. Values that may be personal are hidden."""

from collections.abc import Iterator

from driftwatch.table.columns import Numbers
from driftwatch.table.parsing.cells import number_text
from driftwatch.table.plain_columns import may_be_shown
from driftwatch.table.plain_fields import public_name
from driftwatch.table.plain_values import HIDDEN
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: So many rows are shown, and their numbers with so many digits.
SHOWN_ROWS, SHOWN_DIGITS = 3, 4


def row_lines(schema: Schema, rows: Rows) -> Iterator[str]:
    """Yields a line for each column, with its cells in the first rows."""
    table = [[shown(public_name(name)), *_cells(name, schema, rows)] for name in rows.columns if name != schema.entity]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield f"  its first {min(len(rows), SHOWN_ROWS)} rows:"
    for line in table:
        yield "    " + "  ".join(map(str.ljust, line, widths)).rstrip()


def _cells(name: str, schema: Schema, rows: Rows) -> Iterator[str]:
    column = rows.column(name)
    if isinstance(column, Numbers):
        test = may_be_shown(name, schema, None)
        for number in (float(f"{each:.{SHOWN_DIGITS}g}") for each in column.values[:SHOWN_ROWS]):
            yield "null" if not number_text(number) else number_text(number) if test(number) else HIDDEN
        return
    test = may_be_shown(name, schema, column.counts())
    for text in column.take(slice(SHOWN_ROWS)).lookup(str, "").tolist():
        yield "null" if not text else shown(text) if test(text) else HIDDEN
