"""Recognises a field that only tells the date, such as a month or a year, in rows that come in the order of time."""

import re
from datetime import UTC, datetime
from operator import ne

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.table.column_types.inference import MIN_INFERENCE_ROWS, mostly
from driftwatch.table.columns import Categories, Column
from driftwatch.table.parsing.cells import number_in

#: The reason that is given for leaving such a field out.
DATE_PART = "a part of the date: it changes with the calendar"
#: So many rows, evenly spaced, show a field's runs. Records that come a little out of order then do not break them.
RUN_TEST_ROWS = 400
#: A field comes in runs if they are at least so long on average, in those rows.
MIN_RUN_ROWS = 4
#: A weekday or an hour with so many values has gone round once, and a window will have them all again.
MIN_CYCLE_VALUES = 5
#: The start of the year 9999, in Unix seconds.
LATEST_TIME = 253_370_764_800
MONTH_NUMBERS = [100 * year + month for year in range(1990, 2100) for month in range(1, 13)]

_SLOW = (
    r"year|yr|yyyy|yyyymm|ym|quarter|qtr|season|month|mnth|mon|mo|monat|mois|mes|week|wk|day|dom|doy"
    r"|(day|week|month)_?of_?(month|year)"
)
_CYCLIC = r"week_?day|day_?of_?week|dow|hour|hr|hour_?of_?day"
_NAMED_LIKE_A_PART = re.compile(rf"(?:^|_)(?:(?P<cyclic>{_CYCLIC})|{_SLOW})(?:_?(?:number|num|no|name|sin|cos))?$")
_MONTH = re.compile(
    r"(?i)jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?|\d{4}[-/](0?[1-9]|1[0-2]|Q[1-4]|W\d\d?)"
)
#: A rate or a length of time, such as `price_per_day`, is no date.
_NAMED_LIKE_A_QUANTITY = re.compile(r"(?:^|_)(?:per|last|past|a|this|same|next|is)_")


def is_date_part(field: str, raw: Column, later: Column | None, times: Floats) -> bool:
    """Says whether a field is named like a part of a date, or holds months, and has not yet gone round twice.

    That may show in the `later` rows alone. Where both go through the same values, or are shuffled, it is a feature.
    """
    return _runs_like_a_date(field, raw, later, times) or bool(
        later and _runs_like_a_date(field, later, raw, times[:0])
    )


def _runs_like_a_date(field: str, raw: Column, other: Column | None, times: Floats) -> bool:
    named = date_part_named(field)
    holds_months = mostly(raw, _MONTH.fullmatch) if isinstance(raw, Categories) else _are_years_with_months(raw.values)
    if not named and not holds_months:
        return False
    values = _spaced_values(raw)
    distinct = set(values)
    if _runs_in(values) >= 2 * len(distinct) or not comes_in_runs(raw):
        return False
    if named and len(distinct) == 1 and not holds_months:
        # A setting such as `trial_day` or `model_year` is constant too. Its name, or the rows' times, must say more.
        prefix = named.string[: named.start()]
        return not prefix or "date" in prefix or _is_on_the_calendar(values[0], times, named[0])
    has_gone_round = named is not None and named["cyclic"] is not None and len(distinct) >= MIN_CYCLE_VALUES
    return not has_gone_round and not (other and len(distinct) > 1 and set(_spaced_values(other)) == distinct)


def comes_in_runs(column: Column) -> bool:
    values = _spaced_values(column)
    return len(values) >= max(MIN_INFERENCE_ROWS, MIN_RUN_ROWS * _runs_in(values))


def _runs_in(values: list[str]) -> int:
    return 1 + sum(map(ne, values, values[1:]))


def is_cyclic_part(field: str) -> bool:
    """Says whether a field is named like an hour of the day or a day of the week."""
    return (named := date_part_named(field)) is not None and named["cyclic"] is not None


def date_part_named(field: str) -> re.Match[str] | None:
    """Finds the part of a date, such as `month`, in which a field's name ends."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", field).lower()
    return None if _NAMED_LIKE_A_QUANTITY.search(words) else _NAMED_LIKE_A_PART.search(words)


def _are_years_with_months(numbers: Floats) -> bool:
    """Says whether numbers are all such as 202403."""
    if not MONTH_NUMBERS[0] <= np.fmax.reduce(numbers, initial=-np.inf) <= MONTH_NUMBERS[-1]:
        return False
    return bool((np.isin(numbers, MONTH_NUMBERS) | np.isnan(numbers)).all())


def _is_on_the_calendar(value: str, times: Floats, part: str) -> bool:
    """Says whether a number is the year, quarter or month, as its name says, of the middle of some times."""
    known = times[(times > 0) & (times < LATEST_TIME)]
    if not len(known):
        return False
    date = datetime.fromtimestamp(float(np.median(known)), UTC)
    parts = {"y": (date.year, 100 * date.year + date.month), "q": ((date.month + 2) // 3,), "m": (date.month,)}
    return number_in(value) in parts.get(part.lstrip("_")[0], ())


def _spaced_values(column: Column) -> list[str]:
    spaced = column.take(np.flatnonzero(~column.missing)[:: max(len(column.missing) // RUN_TEST_ROWS, 1)]).as_text()
    return list(map(spaced.names.__getitem__, spaced.codes.tolist()))
