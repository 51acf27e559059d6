"""The tables of history: roll-ups, thinning and retention."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwatch.store import history
from driftwatch.store.history import SEVERITY, HistoryStore, Moment
from driftwatch.store.sqlite import scratch_database

EVERYTHING = -math.inf, math.inf


def store_of(values):
    store = HistoryStore(scratch_database())
    for at, value in enumerate(values, 1):
        store.add_window("m", "only", Moment(10 * at, 1000.0 + at, at), {"x": value, SEVERITY: value}, {"at": at})
    return store


@given(st.integers(1, 700), st.integers(20, 200), st.booleans())
def test_the_points_cover_each_window_once_and_keep_the_extremes(count, most, is_thinned):
    values = np.random.default_rng(count).random(count).tolist()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MAX_WINDOWS", "MAX_ROLL_UPS") if is_thinned else ():
            patch.setattr(history, name, 16)
        store = store_of(values)
    points = store.points("m", "only", True, EVERYTHING, most)
    assert len(points) <= most + 3 * history.PACK_SIZE
    assert [each.number - each.windows for each in points] == [0, *(each.number for each in points[:-1])]
    assert points[-1].number == count
    for point in points:
        own = values[point.number - point.windows : point.number]
        assert point.mean["x"] == pytest.approx(np.mean(own), rel=1e-3)
        assert [(point.mean | ends)["x"] for ends in (point.low, point.high)] == [min(own), max(own)]
        assert store.window("m", "only", point.worst) == {"at": values.index(max(own)) + 1}


def test_a_narrow_range_has_single_windows_by_time_or_by_row():
    store = store_of([0.5] * 300)
    for by_time, span in ((True, (1100, 1120)), (False, (1000, 1200))):
        assert [each.number for each in store.points("m", "only", by_time, span, 50)] == list(range(100, 121))
    assert store.extent("m") == (True, 1001, 1300) and store.extent("other") is None


def test_nothing_outlasts_the_retention_and_what_is_left_is_whole():
    store = store_of([1.0] + [0.5] * 599)
    store.forget_before(100)
    assert all(store.window("m", "only", number) is None for number in range(1, 100))
    points = store.points("m", "only", True, EVERYTHING, 30)
    assert sum(each.windows for each in points) == 600 - 99 and points[0].first == (1000, 1100)


def test_a_retention_of_a_few_windows_keeps_those():
    store = store_of([])
    for week in range(1, 30):
        store.add_window("m", "only", Moment(week, None, 7 * week), {"x": 1.0}, {"at": week})
        store.forget_before(7 * week - 30)
        kept = [each.number for each in store.points("m", "only", False, EVERYTHING, 400)]
        assert kept == list(range(max(week - 4, 1), week + 1))
