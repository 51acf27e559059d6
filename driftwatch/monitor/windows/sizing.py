"""Chooses the sizes of the reference and the window, where the config leaves them to `auto`.

The thresholds are this project's rules of thumb. docs/configuration.md states them, and `benchmarks.quiet auto`
measures the false incidents under them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from driftwatch.monitor.settings import AUTO_REFERENCE_ROWS, AUTO_WINDOW_ROWS, HOPS_PER_ROW_WINDOW, EngineSettings
from driftwatch.monitor.windows.reservoir import MAX_OVERSAMPLED_CLASSES, classes_of
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.parsing.durations import DAY, HOUR, WEEK, duration_text
from driftwatch.table.rows import Rows

#: A reference and a window that are spans of time are sampled down to about so many rows, to bound memory and CPU.
REFERENCE_SAMPLE, WINDOW_SAMPLE = 100_000, 12_000
#: The lengths that `auto` chooses a window from.
AUTO_SPANS = (6 * HOUR, 12 * HOUR, DAY, 2 * DAY, WEEK, 2 * WEEK, 4 * WEEK)
#: A good reference or window has so many rows.
GOOD_SAMPLE_ROWS = 4000
#: A good reference, and a good window, have so many rows of the rarest class.
GOOD_REFERENCE_CLASS_ROWS, GOOD_WINDOW_CLASS_ROWS = 100, 40
#: After this long without a good reference, one of `MIN_AUTO_REFERENCE_ROWS` is accepted.
MAX_WAIT_FOR_GOOD_REFERENCE, MIN_AUTO_REFERENCE_ROWS = 4 * WEEK, 1000
#: After this long, any reference that can be tested at all is accepted.
MAX_WAIT_FOR_REFERENCE = 26 * WEEK
#: A window of a week or more needs only so many rows.
MIN_WEEKLY_WINDOW_ROWS = 300
#: A window by rows is no smaller than this, unless the reference is.
MIN_AUTO_WINDOW_ROWS = 250
#: A window by time has so many hops, or daily ones if it is at least `MIN_SPAN_FOR_DAILY_HOPS` long.
HOPS_PER_TIME_WINDOW, MIN_SPAN_FOR_DAILY_HOPS = 6, 4 * DAY
#: A reference by rows, or one shorter than a day, is so many windows long.
WINDOWS_PER_REFERENCE = AUTO_REFERENCE_ROWS // AUTO_WINDOW_ROWS
#: A class with fewer rows, or rarer than one row in so many, is more likely a typo than a reason for a longer window.
MIN_SIZING_CLASS_ROWS, MAX_SIZING_CLASS_RARITY = 5, 10_000


@dataclass(frozen=True)
class WindowSpec:
    """A window's length and hop, in rows or in seconds."""

    length: int
    hop: int
    by_time: bool

    def to_dict(self) -> dict[str, Any]:
        if self.by_time:
            return {"span": duration_text(self.length), "hop": duration_text(self.hop)}
        return {"rows": self.length, "hop": self.hop}

    @property
    def holds_a_day(self) -> bool:
        return self.by_time and self.length >= DAY


#: What `auto` comes to where a daily rhythm meets a reference that cannot be matched by the hour.
WHOLE_DAY = WindowSpec(DAY, 2 * HOUR, by_time=True)


@dataclass(frozen=True)
class Traffic:
    """The number of rows in a span of a stream, and the share of its rarest class."""

    rows: int
    seconds: float
    rarest_share: float

    @classmethod
    def of(cls, sample: Rows, label: str | None, rows: int, seconds: float) -> "Traffic":
        """Estimates the rarest class's share from a `sample` of so many `rows`."""
        counts = np.bincount(classes_of(sample, label), sample.weights, 1)[1:]
        shares = counts[(counts >= MIN_SIZING_CLASS_ROWS) & (counts >= counts.sum() / MAX_SIZING_CLASS_RARITY)] / rows
        return cls(rows, seconds, float(shares.min()) if 0 < len(shares) <= MAX_OVERSAMPLED_CLASSES else 1.0)

    def suffices_as_reference(self) -> bool:
        """Says whether these whole weeks hold enough for a reference. The longer the wait, the less is asked."""
        is_good = self.rows >= GOOD_SAMPLE_ROWS and self.rows * self.rarest_share >= GOOD_REFERENCE_CLASS_ROWS
        is_fair = self.seconds >= MAX_WAIT_FOR_GOOD_REFERENCE and self.rows >= MIN_AUTO_REFERENCE_ROWS
        return is_good or is_fair or self.seconds >= MAX_WAIT_FOR_REFERENCE


def reference_rows(settings: EngineSettings, has_times: bool) -> int | None:
    """Gives the number of rows that the reference is to have, or None if it is to be a span of time."""
    if settings.reference.rows or settings.reference.span:
        return settings.reference.rows
    if settings.window.rows:
        return settings.window.rows * WINDOWS_PER_REFERENCE
    return None if has_times or settings.window.span else AUTO_REFERENCE_ROWS


def reference_spans(settings: EngineSettings, after: int = 0) -> Iterator[int]:
    """Gives the spans of time at which a growing reference may be complete, from the first past `after` on."""
    step = settings.reference.span or WEEK
    first = settings.reference.span or max(WEEK, math.ceil((settings.window.span or 0) / WEEK) * WEEK)
    return count(after + step if after else first, step)


def is_complete_reference(settings: EngineSettings, traffic: Traffic) -> bool:
    """Says whether one of the `reference_spans` holds enough to be the reference."""
    return traffic.rows >= MIN_SAMPLE_ROWS and (bool(settings.reference.span) or traffic.suffices_as_reference())


def window_spec_for(settings: EngineSettings, reference_size: int, traffic: Traffic | None) -> WindowSpec:
    """Chooses the window for a reference of this size. `traffic` is None unless the reference is a span of time."""
    window = settings.window
    if window.span or (traffic and not window.rows):
        span = window.span or _span_for(traffic)
        hop = DAY if span >= MIN_SPAN_FOR_DAILY_HOPS else max(span // HOPS_PER_TIME_WINDOW, 1)
        return WindowSpec(span, window.hop or hop, by_time=True)
    rows = window.rows or int(
        np.clip(reference_size // WINDOWS_PER_REFERENCE, min(MIN_AUTO_WINDOW_ROWS, reference_size), AUTO_WINDOW_ROWS)
    )
    return WindowSpec(rows, window.hop or max(rows // HOPS_PER_ROW_WINDOW, 1), by_time=False)


def _span_for(traffic: Traffic | None) -> int:
    """Gives the shortest span that holds enough rows, and enough of the rarest class, for a window."""
    assert traffic is not None
    if traffic.seconds < DAY:
        return max(round(traffic.seconds / WINDOWS_PER_REFERENCE), 1)
    for span in AUTO_SPANS:
        rows = traffic.rows * span / traffic.seconds
        is_good = rows >= GOOD_SAMPLE_ROWS and rows * traffic.rarest_share >= GOOD_WINDOW_CLASS_ROWS
        if is_good or (span >= WEEK and rows >= MIN_WEEKLY_WINDOW_ROWS):
            break
    return span if span <= traffic.seconds else DAY
