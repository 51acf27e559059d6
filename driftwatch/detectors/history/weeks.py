"""Adds periods up to whole weeks, in which a share that follows the days of the week stands still."""

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.history.periods import History
from driftwatch.stats.restlessness import WEEK_PERIODS
from driftwatch.table.parsing.durations import DAY, WEEK

#: A share has a weekly rhythm if it differs from the same weekday's by less than this part of what it does from the
#: day before's. Without a rhythm the two are about equal.
MAX_SAME_WEEKDAY_PART = 0.5
#: That is judged on so many whole weeks or more, each of which ends a period later than the last.
MIN_WHOLE_WEEKS = 5


def without_weekly_rhythm(history: History, counts: Floats, sizes: Floats) -> tuple[Floats, Bools]:
    """Gives each of some series x periods as shares of the `sizes`, and marks those that have a weekly rhythm.

    The shares of those are of the week up to each period's end.
    """
    shares = counts / np.maximum(sizes, 1)
    weeks = history.for_now("weeks", lambda: _weeks(history))
    if len(weeks) < MIN_WHOLE_WEEKS:
        return shares, np.zeros(len(counts), bool)
    weekly = counts @ weeks.T / np.maximum(weeks @ sizes, 1)
    by_day, by_week = (np.abs(np.diff(each)).mean(axis=1) for each in (shares, weekly))
    has_rhythm = WEEK_PERIODS * by_week < MAX_SAME_WEEKDAY_PART * by_day
    if has_rhythm.any():
        shares[has_rhythm] = weekly[has_rhythm][:, np.maximum(np.arange(len(weeks) - len(history), len(weeks)), 0)]
    return shares, has_rhythm


def usual_period_seconds(history: History) -> float:
    """Gives the median time from the end of one period to that of the next, or NaN without times."""

    def work_out() -> float:
        last = np.fmax.accumulate([each[-1] for each in _latest_times(history)])
        steps = np.diff(last[~np.isnan(last)])
        return float(np.median(steps)) if len(steps) else np.nan

    return history.for_now("period seconds", work_out)


def _latest_times(history: History) -> list[Floats]:
    """Gives for each period's rows the latest time in that period so far."""
    return history.by_period("latest times", None, lambda rows: np.fmax.accumulate(rows.times))


def _weeks(history: History) -> Floats:
    """Gives whole weeks x periods: how many rows of the week a row that is kept of the period stands for.

    There are none unless the periods are mostly single days.
    """
    is_daily = DAY / 2 < usual_period_seconds(history) < 3 * DAY / 2
    if history.anchor_periods or len(history) < WEEK_PERIODS or not is_daily:
        return np.zeros((0, len(history)))
    times, sizes = _latest_times(history), history.sizes
    ends, last = np.cumsum(sizes), np.fmax.accumulate([each[-1] for each in times])
    # Each week's first row lies in the first period that ends after the week begins.
    places = np.nan_to_num(last).searchsorted(last - WEEK, "right").tolist()
    firsts = np.array(
        [
            ends[at] - np.count_nonzero(times[at] > begins) if at < len(ends) else ends[-1]
            for at, begins in zip(places, (last - WEEK).tolist(), strict=True)
        ]
    )
    parts = np.tril(np.clip((ends - firsts[:, None]) / sizes, 0, 1))
    return np.asarray((parts * history.weights)[firsts > 0])
