"""Conditions on one column. Each selects the same rows in Python, as a readable rule and as SQL."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from driftwatch.compute.arrays import Bools
from driftwatch.rules.rounding import roundest
from driftwatch.rules.sql import NO_SUCH_COLUMN, quoted_identifier, quoted_literal
from driftwatch.table.columns import Column
from driftwatch.table.parsing.cells import number_text
from driftwatch.table.plain_values import HIDDEN
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows

#: A bound whose text is longer has a tail of digits from another library's float32. A rule of thumb.
MAX_BOUND_LENGTH = 17
#: A readable rule shows so many digits of such a bound, which is about the precision of float32.
FLOAT32_DIGITS = 7


@dataclass(frozen=True, kw_only=True)
class _Condition(ABC):
    """A test of the value in one column."""

    column: str
    missing: bool = False  # whether rows without a value pass
    hidden: bool = False  # whether its values are kept out of the rule and the SQL
    #: On a column that is worked out from a text or a vector: its rule in words, or empty if the usual form will do.
    phrase: str | None = None

    def holds(self, rows: Rows) -> Bools:
        """Tells for each row whether it passes."""
        passes = self._passes(rows)  # never where the value is missing
        return passes | rows.column(self.column).missing if self.missing else passes

    @property
    def is_empty(self) -> bool:
        """Tells whether no row can pass, not even one without a value."""
        return self.takes_no_value and not self.missing

    @property
    def rule(self) -> str:
        if self.phrase:
            return self.phrase
        name = shown(self.column)
        if self.takes_no_value:
            return f"{name} is missing"
        test = self._rule(name)
        if not test:
            return f"{name} is present"
        return f"({test} or missing)" if self.missing else test

    @property
    def sql(self) -> str:
        return self._clause if self.phrase is None else f"{self._clause} {NO_SUCH_COLUMN}"

    @property
    def _clause(self) -> str:
        name = quoted_identifier(self.column)
        if self.takes_no_value:
            return f"{name} IS NULL" if self.missing else "1 = 0"
        test = self._sql(name) or f"{name} IS NOT NULL"
        return f"({test} OR {name} IS NULL)" if self.missing else test

    @abstractmethod
    def opposites(self) -> list[Condition]:
        """Returns the complement, as conditions that share no row and together pass all the other rows."""

    @abstractmethod
    def meet(self, other: Condition) -> Condition:
        """Returns the intersection with another condition on the same column."""

    @abstractmethod
    def join(self, other: Condition) -> Condition | None:
        """Returns the union with a disjoint condition on the same column, or None if one condition cannot say it."""

    @abstractmethod
    def shortest(self, column: Column) -> Condition:
        """Returns the condition with the shortest rule that passes the same values of a column."""

    @property
    @abstractmethod
    def takes_no_value(self) -> bool: ...

    @abstractmethod
    def _passes(self, rows: Rows) -> Bools: ...

    @abstractmethod
    def _rule(self, name: str) -> str:
        """Writes the test of a present value as readable text, which is empty if every value passes."""

    @abstractmethod
    def _sql(self, name: str) -> str:
        """Writes the test of a present value as SQL, which is empty if every value passes."""


@dataclass(frozen=True, kw_only=True)
class Interval(_Condition):
    """A condition on a number, which passes if low < value <= high."""

    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def exactly(cls, column: str, value: float) -> Interval:
        """Returns the interval that holds one number and no other."""
        return cls(column=column, low=math.nextafter(value, -math.inf), high=value)

    def opposites(self) -> list[Condition]:
        sides = [Interval(column=self.column, high=self.low), Interval(column=self.column, low=self.high)]
        sides = [Interval(column=self.column)] if self.takes_no_value else sides
        first, *rest = sorted(sides, key=lambda side: side.takes_no_value)
        return [replace(first, missing=not self.missing), *(side for side in rest if not side.takes_no_value)]

    def meet(self, other: Condition) -> Interval:
        assert isinstance(other, Interval)
        low, high = max(self.low, other.low), min(self.high, other.high)
        return replace(self, low=low, high=high, missing=self.missing and other.missing)

    def join(self, other: Condition) -> Interval | None:
        assert isinstance(other, Interval)
        lower, upper = sorted((self, other), key=lambda interval: interval.low)
        is_touching = lower.low < lower.high == upper.low < upper.high
        return replace(lower, high=upper.high, missing=self.missing or other.missing) if is_touching else None

    def shortest(self, column: Column) -> Interval:
        missing = self.missing and bool(column.missing.any())
        values = np.sort(column.as_numbers().present)
        first, end = values.searchsorted([self.low, self.high], "right").tolist()
        if first >= end:
            return replace(self, low=math.inf, high=math.inf, missing=missing)
        least, most = float(values[first]), float(values[end - 1])
        if least == most and first and end < len(values):
            return replace(Interval.exactly(self.column, least), missing=missing)
        low = _shorter(self.low, roundest(float(values[first - 1]), least)) if first else -math.inf
        high = _shorter(self.high, roundest(most, float(values[end]))) if end < len(values) else math.inf
        return replace(self, low=low, high=high, missing=missing)

    @property
    def takes_no_value(self) -> bool:
        return self.low >= min(self.high, sys.float_info.max)

    @property
    def is_one_value(self) -> bool:
        return math.nextafter(self.low, math.inf) == self.high

    def _passes(self, rows: Rows) -> Bools:
        values = rows.numbers(self.column)
        return (values > self.low) & (values <= self.high)

    def _rule(self, name: str) -> str:
        if max(-self.low, self.high) < sys.float_info.max and not self.is_one_value:
            return f"{self._bound(self.low, HIDDEN)} < {name} <= {self._bound(self.high, HIDDEN)}"
        return self._sql(name, " and ", HIDDEN)

    def _bound(self, bound: float, if_hidden: str) -> str:
        if self.hidden:
            return if_hidden
        # A threshold from another library's float32 has a tail of digits that only the SQL needs.
        is_shortened = if_hidden == HIDDEN and len(repr(bound)) > MAX_BOUND_LENGTH
        return f"{bound:.{FLOAT32_DIGITS}g}" if is_shortened else number_text(bound)

    def _sql(self, name: str, between: str = " AND ", if_hidden: str = "?") -> str:
        bounds = [("=", self.high)] if self.is_one_value else [(">", self.low), ("<=", self.high)]
        return between.join(
            f"{name} {sign} {self._bound(bound, if_hidden)}"
            for sign, bound in bounds
            if abs(bound) < sys.float_info.max
        )


@dataclass(frozen=True, kw_only=True)
class OneOf(_Condition):
    """A condition on a category, which passes if it is one of `values` or, if `negated`, none of them."""

    values: frozenset[str]
    negated: bool = False
    boolean: bool = False

    def opposites(self) -> list[Condition]:
        return [replace(self, negated=not self.negated, missing=not self.missing)]

    def meet(self, other: Condition) -> OneOf:
        assert isinstance(other, OneOf)
        negated = self.negated and other.negated
        named = self.values | other.values
        values = frozenset(value for value in named if negated or (self.takes(value) and other.takes(value)))
        return replace(self, values=values, negated=negated, missing=self.missing and other.missing)

    def join(self, other: Condition) -> Condition:
        return self.opposites()[0].meet(other.opposites()[0]).opposites()[0]

    def shortest(self, column: Column) -> OneOf:
        missing = self.missing and bool(column.missing.any())
        text = column.as_text()
        present = frozenset(compress(text.names, text.tally.tolist()))
        taken = frozenset(filter(self.takes, present))
        negated = len(present - taken) < len(taken)
        return replace(self, values=present - taken if negated else taken, negated=negated, missing=missing)

    def takes(self, value: str) -> bool:
        """Tells whether a category passes."""
        return (value in self.values) != self.negated

    @property
    def takes_no_value(self) -> bool:
        return not self.values and not self.negated

    def _passes(self, rows: Rows) -> Bools:
        return rows.categories(self.column).lookup(self.takes, False)

    def _rule(self, name: str) -> str:
        return self._test(
            name,
            [HIDDEN if self.hidden else shown(value) for value in sorted(self.values)],
            ("=", "!=", "in", "not in"),
        )

    def _sql(self, name: str) -> str:
        literals = [value.upper() if self.boolean else quoted_literal(value) for value in sorted(self.values)]
        # A parameter with no value makes the query fail, where a made-up literal would select nothing in silence.
        return self._test(name, ["?"] * len(literals) if self.hidden else literals, ("=", "<>", "IN", "NOT IN"))

    def _test(self, name: str, values: list[str], signs: tuple[str, ...]) -> str:
        if len(values) == 1:
            return f"{name} {signs[self.negated]} {values[0]}"
        return f"{name} {signs[2 + self.negated]} ({', '.join(values)})" if values else ""


Condition = Interval | OneOf


def _shorter(bound: float, rounded: float) -> float:
    """Returns the rounded number if it has fewer digits than the bound, and otherwise the bound."""
    if bound == rounded:
        return bound
    return min(bound, rounded, key=lambda number: len(np.format_float_scientific(number).partition("e")[0]))
