"""The column types `category` and `boolean`, and the signs that a category is an id, free text or a list."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

from driftwatch.compute.caching import cached_property
from driftwatch.table.column_types.base import ScalarType
from driftwatch.table.column_types.inference import LIST, MIN_INFERENCE_ROWS, is_named_like_an_id, mostly
from driftwatch.table.columns import Categories, Column
from driftwatch.table.parsing.cells import COMPOUND, category_in, truth_in
from driftwatch.table.parsing.digests import DIGEST
from driftwatch.table.parsing.spellings import respelling, respelt, spellings_in

#: With more distinct values than this for each row, a field is an id or free text. A rule of thumb.
MAX_DISTINCT_SHARE = 0.5
#: A field that is named like an id is a feature only with so many rows for each value. A rule of thumb.
MIN_ROWS_PER_ID_VALUE = 20

_COMMA_NUMBER = re.compile(r"[+-]?\d[\d.,]*(?:[eE][+-]?\d+)?")


@dataclass(frozen=True)
class Category(ScalarType):
    """Text with a limited number of values. Any field that no other type recognises has this type."""

    #: The reference's way to write each category, which other spellings are read as. None takes each cell as it is.
    spellings: tuple[str, ...] | None = None
    #: Whether the `spellings` are those of the commonest categories. A saved tree knows only those that it tests.
    knows_commonest: bool = True

    name = "category"
    examples = ("basic", "plus", "New York", "007")

    @classmethod
    def recognises(cls, field: str, raw: Column) -> bool:
        return True

    @classmethod
    def fit(cls, raw: Column) -> Self:
        return cls(spellings_in(raw.as_text()))

    def convert(self, raw: Column) -> Column:
        column = raw.as_text().renamed(category_in)
        return column if self.spellings is None else column.renamed(partial(respelt, spellings=self._respelling))

    @classmethod
    def reason_to_leave_out(cls, field: str, raw: Column, later: Column | None) -> str | None:
        column = raw.as_text().renamed(category_in)
        counts = column.counts()
        if next(iter(counts), None) == COMPOUND:
            return LIST
        if any(name.startswith(DIGEST) for name in counts):
            return "its longer values were kept only as digests; a reference from --since or --file will have it"
        rows = sum(counts.values())
        if rows >= MIN_INFERENCE_ROWS and len(counts) > MAX_DISTINCT_SHARE * rows:
            if mostly(column, _COMMA_NUMBER.fullmatch) and any("," in text for text in counts):
                return "numbers with commas, which can be read in two ways"
            return "an id: most rows have a value of their own, and it is no prose"
        if is_named_like_an_id(field) and len(counts) > max(rows / MIN_ROWS_PER_ID_VALUE, MIN_INFERENCE_ROWS):
            return "an id: it is named like one, and has few rows for each value"
        return None

    @cached_property
    def _respelling(self) -> Mapping[str, str]:
        known = self.spellings or ()
        return respelling(known, is_binary=self.knows_commonest and len(known) <= 2)


class Boolean(ScalarType):
    """True or false, in any letter case."""

    name = "boolean"
    examples = (True, False, "true", "False")

    @classmethod
    def recognises(cls, field: str, raw: Column) -> bool:
        return isinstance(raw, Categories) and mostly(raw, lambda text: text.lower() in ("true", "false"))

    def convert(self, raw: Column) -> Column:
        return raw.as_text().renamed(truth_in)
