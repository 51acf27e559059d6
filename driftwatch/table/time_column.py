"""Reads a table's column of times where no one cell says how: 01/02/2024, 20240322, or a spreadsheet's 45292."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Literal

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.errors import InputError
from driftwatch.table.column_types.inference import MIN_INFERENCE_ROWS, MIN_TYPED_SHARE
from driftwatch.table.columns import Categories, Column, Numbers
from driftwatch.table.parsing.dates import DAY_FIRST, MONTH_FIRST, YEAR_LAST, DayOrder, moment_in
from driftwatch.table.parsing.durations import DAY
from driftwatch.table.parsing.times import times_in
from driftwatch.table.quoting import shape_of, shown
from driftwatch.table.rows import Rows
from driftwatch.table.sortedness import spaced

#: A spreadsheet's numbers for the first days of 1970 and of 2050. As Unix times, these are hours of 1 January 1970.
SERIAL_1970, SERIAL_2050 = 25_569, 54_789
#: The first day of 2000, counted from 1970 as Avro and R do. Such counts lie below a spreadsheet's until 2040.
UNIX_DAY_2000 = 10_957
#: Digits are a date only in these years.
COMPACT_YEARS = (1970, 2099)
#: Ten digits are a date and an hour only from this year on. Lower ones are the Unix times of the years up to 2033.
MIN_YEAR_OF_TEN_DIGITS = 2000
#: So many rows of a batch, evenly spaced, show whether it is spelt in an ordinary way. A rule of thumb.
SPELLING_TEST_ROWS = 200
#: Numbers are dates of six digits only if those span fewer years. The last digits of seconds would span a century.
MAX_SIX_DIGIT_YEARS = 30
#: Ticks are tenths of a microsecond. These are the seconds from their start to 1970, in .NET and in Windows.
TICK_ORIGINS, TICKS_A_SECOND = (62_135_596_800, 11_644_473_600), 1e7
#: The spellings that have two readings even in a whole column.
TWO_READINGS = {
    "six digits": "dates of six digits, such as 240301, whose year may be first or last",
    "ticks": "numbers like the ticks of .NET or Windows, which cannot be told from Unix nanoseconds before 1991",
}

Spelling = Literal["ordinary", "serial", "unix days", "compact", "six digits", "ticks"] | DayOrder
#: For each count of days: its range, and its number for the first day of 1970.
_DAY_COUNTS = {"serial": (SERIAL_1970, SERIAL_2050, SERIAL_1970), "unix days": (UNIX_DAY_2000, SERIAL_1970, 0)}
_OF_NUMBERS: tuple[Spelling, ...] = ("serial", "unix days", "compact")
_MONTHS = 12


class TimeColumn:
    """Learns how a table writes its times, and turns them into Unix seconds, batch after batch."""

    def __init__(self, name: str | None) -> None:
        self.name = name or ""
        self._spelling: Spelling | None = None
        self._cells = 0  # those that have shown the spelling

    def look_ahead(self, batches: Iterable[Rows]) -> None:
        """Learns the spelling from as many batches as that takes."""
        for rows in batches:
            self._learn(rows.column(self.name))
            # Seconds that were counted from some start pass for days, until they leave their range.
            if self._has_left_its_days(rows.column(self.name)):
                self._spelling = "ordinary"
            if self._is_settled and self._spelling not in _DAY_COUNTS:
                return

    def read(self, rows: Rows) -> Rows:
        """Gives the rows with times that any reader takes. Raises `InputError` if they have two readings."""
        if not self.name or self.name not in rows.columns:
            return rows
        column = rows.columns[self.name]
        self._learn(column)
        if self._spelling == "ordinary":
            return rows
        if self._spelling in TWO_READINGS and self._is_settled:
            raise self._error(f"has {TWO_READINGS[self._spelling]}")
        if self._spelling is None and (dates := _year_last(column)):
            cause = (
                "its year may be first or last"
                if _may_begin_with_the_year(dates)
                else "no day over 12 tells the day from the month"
            )
            raise self._error(f"has dates of the form {shape_of(dates[0])}, and {cause}")
        if self._has_left_its_days(column):
            raise self._error("began like a count of days, such as a spreadsheet's 45292, and goes on like seconds")
        if self._spelling in (DAY_FIRST, MONTH_FIRST) and _orders_shown(_year_last(column)) - {self._spelling}:
            raise self._error("has some dates with the day first, and some with the month first")
        return rows.having({**rows.columns, self.name: Numbers(self.seconds_in(column))})

    @property
    def is_ordinary(self) -> bool:
        """Whether each cell can be read by itself, as far as is known."""
        return self._spelling in (None, "ordinary")

    def seconds_in(self, column: Column) -> Floats:
        """Reads cells in the spelling that has been learnt, and those that do not fit it in the ordinary way."""
        ordinary = times_in(column)
        if self._spelling is None or self._spelling in ("ordinary", *TWO_READINGS):
            return ordinary
        if self._spelling == "%d %m" or self._spelling == "%m %d":
            own = column.as_text().lookup(partial(moment_in, order=self._spelling), np.nan)
        else:
            own = _seconds_of_numbers(column.as_numbers().values, self._spelling)
        return np.where(np.isnan(own), ordinary, own)

    @property
    def _is_settled(self) -> bool:
        return self._cells >= MIN_INFERENCE_ROWS

    def _learn(self, column: Column) -> None:
        if self._is_settled:
            return
        sample = column.take(np.flatnonzero(~column.missing))
        size = len(sample.missing)
        sample = spaced(sample, SPELLING_TEST_ROWS)
        if not size:
            return
        if ends_in_years(sample):
            if orders := _orders_shown(_year_last(column)):
                self._spelling, self._cells = min(orders), MIN_INFERENCE_ROWS
            return
        spelling = spelling_of_numbers(sample) or "ordinary"
        self._spelling, self._cells = spelling, size + self._cells * (spelling == self._spelling)

    def _has_left_its_days(self, column: Column) -> bool:
        if self._spelling not in _DAY_COUNTS:
            return False
        numbers, end = column.as_numbers().present, _DAY_COUNTS[self._spelling][1]
        return bool(np.count_nonzero((numbers >= end) & (numbers < 10 * end)) > (1 - MIN_TYPED_SHARE) * len(numbers))

    def _error(self, cause: str) -> InputError:
        return InputError(f"time: {shown(self.name)} {cause}. Write the whole year first, as in 2024-03-01.")


def spelling_of_numbers(sample: Column) -> Spelling | None:
    """Names the spelling that nearly all numbers fit, if they are no Unix times."""
    numbers = sample.as_numbers().present
    for spelling in _OF_NUMBERS:
        if _mostly(~np.isnan(_seconds_of_numbers(numbers, spelling))):
            return spelling
    return "six digits" if _are_six_digit_dates(numbers) else "ticks" if _are_ticks(numbers) else None


def _are_six_digit_dates(numbers: Floats) -> bool:
    fits = (numbers >= 10**4) & (numbers < 10**6) & (numbers % 1 == 0)  # a leading zero may be lost
    for layout in ("%y%m%d", "%d%m%y", "%m%d%y") if _mostly(fits) else ():
        years = np.array([_year_of(f"{number:06.0f}", layout) for number in numbers[fits]])
        if _mostly(~np.isnan(years)) and np.nanmax(years) - np.nanmin(years) < MAX_SIX_DIGIT_YEARS:
            return True
    return False


def _year_of(digits: str, layout: str) -> float:
    try:
        return datetime.strptime(digits, layout).replace(tzinfo=UTC).year
    except ValueError:
        return np.nan


def _are_ticks(numbers: Floats) -> bool:
    """Says whether nearly all numbers, as ticks, lie in the years from 2000 to 2049."""
    days = ((numbers / TICKS_A_SECOND - origin) / DAY for origin in TICK_ORIGINS)
    return any(_mostly((own >= UNIX_DAY_2000) & (own < SERIAL_2050 - SERIAL_1970)) for own in days)


def ends_in_years(sample: Column) -> bool:
    return (
        isinstance(sample, Categories) and sample.lookup(lambda text: bool(YEAR_LAST.fullmatch(text)), 0).mean() > 0.5
    )


def _mostly(holds: Bools) -> bool:
    return len(holds) > 0 and bool(holds.mean() >= MIN_TYPED_SHARE)


def _year_last(column: Column) -> list[str]:
    """Lists the distinct dates that end in their year, without the time of day."""
    matches = map(YEAR_LAST.fullmatch, column.compacted().names if isinstance(column, Categories) else ())
    return list(dict.fromkeys(match.string[: match.end(3)] for match in matches if match))


def _parts_of(dates: list[str]) -> list[tuple[str, ...]]:
    return [match.groups() for match in map(YEAR_LAST.fullmatch, dates) if match]


def _may_begin_with_the_year(dates: list[str]) -> bool:
    """Says whether the dates are like 24/01/31, and their first number changes less than their last."""
    firsts, lasts = ({parts[at] for parts in _parts_of(dates)} for at in (0, 2))
    return all(len(last) == 2 for last in lasts) and len(firsts) < len(lasts)


def _orders_shown(dates: list[str]) -> set[DayOrder]:
    """Gives the orders that a day over 12 proves. One that few dates show beside the other is taken for a slip."""
    if _may_begin_with_the_year(dates):
        return set()
    parts = _parts_of(dates)
    counts = {
        DAY_FIRST: sum(int(first) > _MONTHS >= int(second) for first, second, _ in parts),
        MONTH_FIRST: sum(int(second) > _MONTHS >= int(first) for first, second, _ in parts),
    }
    return {order for order, count in counts.items() if count > (1 - MIN_TYPED_SHARE) * sum(counts.values())}


def _seconds_of_numbers(numbers: Floats, spelling: Spelling) -> Floats:
    """Converts the numbers that fit a spelling. Days give whole seconds, since a fraction of one is seldom exact."""
    if spelling == "compact":
        return _compact_seconds(numbers)
    first, end, origin = _DAY_COUNTS[spelling]
    fits = (numbers >= first) & (numbers < end) & ((spelling == "serial") | (numbers % 1 == 0))
    days: Floats = np.where(fits, numbers, np.nan) - origin
    return np.rint(days * DAY)


def _compact_seconds(numbers: Floats) -> Floats:
    """Converts the digits of a year and month, which those of the day, hour, minute and second may follow."""
    distinct, codes = np.unique(numbers, return_inverse=True)
    return np.array([*map(_compact_moment, distinct.tolist())], np.float64)[codes]


def _compact_moment(number: float) -> float:
    digits = f"{number:.0f}"
    first_year = MIN_YEAR_OF_TEN_DIGITS if len(digits) == 10 else COMPACT_YEARS[0]
    if number % 1 or len(digits) not in (6, 8, 10, 12, 14) or not first_year <= int(digits[:4]) <= COMPACT_YEARS[1]:
        return np.nan
    return moment_in(f"{digits[:6]}{digits[6:8] or '01'}T{digits[8:] or '00'}")
