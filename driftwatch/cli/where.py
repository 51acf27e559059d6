"""Reads the option `--where` into the setting of that name."""

import csv
import math
import re
from collections.abc import Iterable
from typing import Any

from driftwatch.errors import InputError
from driftwatch.table.parsing.cells import number_or_moment_in
from driftwatch.table.quoting import shown

_CONDITION = re.compile(r'\s*(?:"(?P<quoted>[^"]+)"|(?P<bare>[^=<>]+?))\s*(?P<sign>[!<>=]=|<>|[=<>])(?P<values>.*)')
_FORMS = "COLUMN=A,B, COLUMN!=A, 'COLUMN>=5' or 'COLUMN<=5'"


def where_setting(conditions: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Turns conditions into the tests of each column. Values are a line of CSV, and none at all means missing.

    >>> where_setting(['city="Paris, TX",Lyon', "age>=18", "coupon!="])
    {'city': {'in': ['Paris, TX', 'Lyon']}, 'age': {'min': 18.0}, 'coupon': {'missing': False}}
    """
    where: dict[str, dict[str, Any]] = {}
    for condition in conditions:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise InputError(f"--where: {shown(condition)} is no condition. Write {_FORMS}, in quotes for the shell.")
        tests, sign = where.setdefault(parts["quoted"] or parts["bare"], {}), parts["sign"]
        text = parts["values"].strip()
        if sign in ("<", ">"):
            raise InputError(f"--where: a bound includes its end, so write {sign}= in {shown(condition)}")
        if sign in (">=", "<="):
            key, tighter = ("min", max) if sign == ">=" else ("max", min)
            if not math.isfinite(bound := number_or_moment_in(text)):
                raise InputError(f"--where: {shown(condition)} needs a number or a time, such as 1250.5 or 2024-03-01")
            tests[key] = tighter(bound, tests.get(key, bound))
        elif not text:
            tests["missing"] = sign in ("=", "==")
        else:
            tests.setdefault("in" if sign in ("=", "==") else "not", []).extend(_values(text, condition))
    return where


def _values(text: str, condition: str) -> list[str]:
    try:
        values = [value.strip() for value in next(csv.reader([text], skipinitialspace=True, strict=True))]
    except csv.Error:
        raise InputError(f'--where: the quotes in {shown(condition)} do not match. Write "A, B",C') from None
    if not all(values):
        raise InputError(f"--where: {shown(condition)} has an empty value. COLUMN= alone selects the missing ones.")
    return values
