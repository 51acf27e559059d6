"""The column type `number`, and the signs that a number is a clock or a serial id."""

import math
import re
import sys
from typing import ClassVar

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.table.column_types.base import ScalarType
from driftwatch.table.column_types.codes import holds_codes
from driftwatch.table.column_types.inference import MIN_INFERENCE_ROWS, MIN_TYPED_SHARE, is_named_like_an_id, mostly
from driftwatch.table.columns import Categories, Column, Numbers
from driftwatch.table.parsing.cells import number_in

#: A number with this rank correlation with the order of the rows is a clock or a counter. A rule of thumb.
MIN_CLOCK_CORRELATION = 0.9
#: About so many rows are enough to measure that. A rule of thumb.
CLOCK_TEST_ROWS = 2000
#: In a clock, rises from the first half to the second outnumber falls, or the reverse, by this share of the pairs. A
#: rule of thumb.
MIN_CLOCK_TREND = 0.25
#: A number is no clock if more than this share of its later values return to between these quantiles. Rules of thumb.
INNER_QUANTILES, MAX_RETURNING_SHARE = (0.1, 0.9), 0.25
#: Where chance would repeat so many values, it repeats none with a probability of exp(-15), or 3 in 10 million.
MIN_CHANCE_REPEATS = 15
#: Most columns repeat a value within so many rows, which saves sorting them all. A rule of thumb.
QUICK_REPEAT_ROWS = 300
_PADDED_CODE = re.compile(r"0\d+")


class Number(ScalarType):
    """A quantity, which may be written as text."""

    name = "number"
    examples: ClassVar[tuple[object, ...]] = (3, 0.25, -7.5, "12", "1e3")

    @classmethod
    def recognises(cls, field: str, raw: Column) -> bool:
        is_numeric = holds_numbers(raw) and not is_named_like_an_id(field)
        return is_numeric and not (isinstance(raw, Categories) and holds_codes(field, raw))

    def convert(self, raw: Column) -> Column:
        return raw.as_numbers()

    @classmethod
    def reason_to_leave_out(cls, field: str, raw: Column, later: Column | None) -> str | None:
        values = raw.as_numbers().present
        if _follows_row_order(values) and not (later and starts_over(values, later.as_numbers().values)):
            return "a clock or counter: it runs with the order of the rows"
        return "an id: each row has its own number" if is_serial(values) else None


def holds_numbers(raw: Column) -> bool:
    """Says whether the cells are numbers, also as text. Codes such as 007 are not."""
    if isinstance(raw, Numbers):
        return True
    return mostly(raw, _is_number) and not any(map(_PADDED_CODE.fullmatch, raw.counts())) and not _are_long_codes(raw)


def _is_number(text: str) -> bool:
    return not math.isnan(number_in(text))


def _are_long_codes(column: Categories) -> bool:
    """Says whether the cells are whole numbers that differ only in digits which a float does not keep."""
    long = [text for text in column.names if len(text) > sys.float_info.dig and text.isdecimal()]
    return len(set(map(number_in, long))) < MIN_TYPED_SHARE * len(long)


def _follows_row_order(values: Floats) -> bool:
    """Says whether values rise or fall with the rows, by rank correlation: a clock may now and then step back."""
    values = values[:: max(len(values) // CLOCK_TEST_ROWS, 1)]
    earlier, later = values[: len(values) // 2], values[len(values) - len(values) // 2 :]
    # In a clock the second half lies mostly on one side of the first, which is quicker to see.
    if len(values) < MIN_INFERENCE_ROWS or abs(
        np.count_nonzero(later > earlier) - np.count_nonzero(later < earlier)
    ) < MIN_CLOCK_TREND * len(later):
        return False
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= 2:
        return False
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= MIN_CLOCK_CORRELATION)


def starts_over(values: Floats, later: Floats) -> bool:
    """Says whether later rows return to the same values, as in a table sorted by a feature. A clock does not."""
    low, high = np.quantile(values, INNER_QUANTILES)
    return bool(np.mean((later > low) & (later < high)) > MAX_RETURNING_SHARE)


def is_serial(values: Floats) -> bool:
    """Says whether the values are whole numbers that never repeat, although random ones from their range would."""
    if (
        len(values) < MIN_INFERENCE_ROWS
        or _has_repeats(values[:QUICK_REPEAT_ROWS])
        or (values != np.floor(values)).any()
    ):
        return False
    chance_repeats = len(values) ** 2 / 2 / (float(values.max()) - float(values.min()) + 1)
    return chance_repeats > MIN_CHANCE_REPEATS and not _has_repeats(values)


def _has_repeats(values: Floats) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] == ordered[:-1]).any())


def holds_fractions(raw: Column) -> bool:
    """Says whether a prediction is a score, even if a small tree gives it only a few values."""
    return holds_numbers(raw) and bool((raw.as_numbers().present % 1).any())
