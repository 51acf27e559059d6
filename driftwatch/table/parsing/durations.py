"""Durations as people write them: 90s, 15m, 6h, 7d, 2w."""

import re
from typing import Annotated

from pydantic import BeforeValidator

# Compiled into kernels.
HOUR, DAY, WEEK = 3600, 86_400, 604_800
#: About 19 years; anything longer is taken for a mistake. A rule of thumb.
MAX_DURATION_SECONDS = 1000 * WEEK
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": 60, "s": 1}
_UNIT_NAMES = {"d": "day", "h": "hour", "m": "minute", "s": "second"}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?([wdhms])")


def seconds_in(text: object) -> int:
    """Parses a duration into whole seconds, or raises `ValueError`.

    >>> seconds_in("1.5h")
    5400
    """
    match = _DURATION.fullmatch(str(text).strip())
    seconds = round(float(match[1]) * _UNITS[match[2]]) if match else 0
    if not 0 < seconds <= MAX_DURATION_SECONDS:
        raise ValueError("must be a duration with its unit, such as 90s, 15m, 6h, 7d or 2w")
    return seconds


def duration_text(seconds: int) -> str:
    """Writes a duration in the largest unit, up to days, that divides it."""
    unit = next(unit for unit in "dhms" if seconds % _UNITS[unit] == 0)
    return f"{seconds // _UNITS[unit]}{unit}"


def rough_duration_text(text: str) -> str:
    """Rewrites a duration of `duration_text` for people, in the largest unit of which it has at least two.

    >>> [rough_duration_text(each) for each in ("47514312s", "7d", "1d", "90m", "9000s")]
    ['about 550 days', '7 days', '1 day', '90 minutes', '2.5 hours']
    """
    seconds = int(text[:-1]) * _UNITS[text[-1]]
    unit = next((unit for unit in "dhm" if seconds >= 2 * _UNITS[unit] or seconds == _UNITS[unit]), "s")
    count = round(seconds / _UNITS[unit], 1 if seconds < 10 * _UNITS[unit] else None)
    about = "" if round(count * _UNITS[unit]) == seconds else "about "
    return f"{about}{count:,g} {_UNIT_NAMES[unit]}{'s' * (count != 1)}"


Duration = Annotated[int, BeforeValidator(seconds_in, json_schema_input_type=str)]
