"""A small table of texts, which the terminal and the reports each lay out in their own way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class TextTable:
    """Rows under their headings, and a sentence on those that were left off. The first column names each row."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    footnote: str = ""

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, str]], footnote: str = "") -> Self:
        """Makes a table of rows by heading, without the columns that are empty in all of them."""
        headings = list(dict.fromkeys(heading for row in rows for heading in row))
        headings = [heading for heading in headings if any(row.get(heading) for row in rows)]
        return cls(headings, [[row.get(heading, "") for heading in headings] for row in rows], footnote)

    def lines(self) -> Iterator[str]:
        """Yields the table with its columns aligned, or nothing if it has no rows."""
        widths = [max(map(len, column)) for column in zip(self.headings, *self.rows, strict=True)]
        for row in [self.headings, *self.rows] if self.rows else ():
            yield "  ".join(map(str.ljust, row, widths)).rstrip()
        if self.footnote:
            yield self.footnote
