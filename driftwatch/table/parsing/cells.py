"""Reads one cell as text, a number, a truth value or a time. Every source's cells go through these functions."""

import math
import re
from collections.abc import Collection
from datetime import date, timedelta
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np

from driftwatch.table.parsing.dates import moment_in as moment_in
from driftwatch.table.parsing.vector_cells import COMPOUND as COMPOUND
from driftwatch.table.parsing.vector_cells import MAX_VECTOR_CELL_LENGTH, VECTOR, cell_of_spelt_vector, vector_cell

#: A vector of class probabilities has at most so many parts, whose sum is 1 but for this much rounding.
MAX_VECTOR_CLASSES, VECTOR_SUM_SLACK = 100, 0.05
#: Ways to write "no value" in a column of numbers. In a column of text they are text: NA is also a country.
NO_VALUE = frozenset({"?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "inf", "-inf", "infinity"})
#: An IEEE 754 double holds every integer below this exactly.
EXACT_INTEGERS = 2**53
#: A longer cell is cut off, which bounds the memory. A rule of thumb.
MAX_CELL_LENGTH = 1000
#: Ways to write a truth value, in lower case. PostgreSQL writes `t` and `f`.
TRUTHS = dict.fromkeys(("true", "1", "yes", "t"), "true") | dict.fromkeys(("false", "0", "no", "f"), "false")

_NUMBER = re.compile(r"[+-]?(?:\d+|(?=\.\d))(?:\.\d*)?(?:[eE][+-]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_TRUTH_AS_NUMBER = {"true": 1.0, "false": 0.0}


def text_of(cell: object) -> str:
    """Gives a value's canonical text, whichever tool wrote it. The empty text means missing."""
    if isinstance(cell, str):
        if len(cell) > MAX_CELL_LENGTH and (vector := _long_vector(cell)):
            return vector
        text = cell.replace("\0", "").strip()[:MAX_CELL_LENGTH]
        return text if text.isascii() else normalize("NFC", text)
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, int | np.integer):
        return str(Decimal(int(cell)))  # str(int) refuses very long integers
    if isinstance(cell, float | Decimal | np.floating):
        return number_text(float(str(cell)))
    if isinstance(cell, list | tuple | dict | set | np.ndarray):
        if isinstance(cell, dict | set):
            return COMPOUND
        return COMPOUND + spelt if (spelt := _probabilities_in(cell)) else vector_cell(cell) or COMPOUND
    if isinstance(cell, timedelta):
        return number_text(cell.total_seconds())
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _long_vector(text: str) -> str | None:
    """Saves a vector from being cut off: one that has been read already, or one that a file spells out."""
    if text.startswith(VECTOR):
        return text if len(text) <= MAX_VECTOR_CELL_LENGTH and text.isascii() else None
    return cell_of_spelt_vector(text.strip())


def _probabilities_in(cell: Collection[Any]) -> str:
    """Spells out a list if it is a vector of probabilities, which must keep all its digits."""
    if getattr(cell, "ndim", 1) != 1 or not 1 < len(cell) <= MAX_VECTOR_CLASSES:
        return ""
    is_vector = all(isinstance(part, float | int | np.floating) and 0 <= part <= 1 + VECTOR_SUM_SLACK for part in cell)
    return " ".join(map(text_of, cell)) if is_vector and abs(sum(cell) - 1) <= VECTOR_SUM_SLACK else ""


def number_text(number: float) -> str:
    """Gives the shortest text that reads back as `number`, or the empty text if that is not finite."""
    if not math.isfinite(number):
        return ""
    return str(int(number)) if number % 1 == 0 and abs(number) < EXACT_INTEGERS else repr(number)


def number_in(text: str) -> float:
    """Parses a number, or gives NaN. `1,234` is no number, since its value depends on the country."""
    text = text if text.isascii() else normalize("NFKC", text)
    number = float(text) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else math.nan


def number_or_moment_in(text: str) -> float:
    """Parses a number, a truth value as 0 or 1, or a date as Unix seconds. Anything else gives NaN."""
    number = number_in(text)
    return _TRUTH_AS_NUMBER.get(text.lower(), moment_in(text)) if math.isnan(number) else number


def category_in(text: str) -> str:
    """Gives a category's canonical name, so that `1.0` and `1` are one category, and so are `True` and `true`."""
    if text.lower() in ("true", "false"):
        return text.lower()
    if text.startswith(COMPOUND):
        return COMPOUND
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def truth_in(text: str) -> str:
    """Parses a truth value into `true` or `false`. Anything else gives the empty text."""
    return TRUTHS.get(category_in(text).lower(), "")
