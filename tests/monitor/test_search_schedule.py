"""At which hops a window is searched against the reference."""

from itertools import pairwise

import numpy as np
import pytest

from benchmarks import streams
from benchmarks.speed.tables import Shape
from driftwatch import Monitor
from driftwatch.detectors.covariate import detector
from tests.fake_source import FakeTopic
from tests.runtime.test_session import caught_up, saved_events, session_on
from tests.tables import of_type, turn

STREAM = streams.restless(42, 400, np.random.default_rng(1))[["time", "label", "age", "usage"]]
DAYS = (STREAM["time"] - STREAM["time"][0].normalize()).dt.days
STREAM["age"] += np.random.default_rng(2).normal(0, 8, 42)[DAYS]
SETTINGS = {"time": "time", "reference": "7d", "window": {"span": "7d", "hop": "1d"}}


@pytest.fixture
def searched(monkeypatch):
    """The rows at which the searched windows closed."""
    rows, search = [], detector._test_features

    def noted(pooled, *others):
        rows.append(pooled.seed)
        return search(pooled, *others)

    monkeypatch.setattr(detector, "_test_features", noted)
    return rows


def test_a_restless_stream_is_searched_now_and_then_but_judged_at_every_hop(searched):
    windows = of_type(Monitor("label", **SETTINGS).update_many(STREAM), "window")[-21:]
    places = [at for at, each in enumerate(windows) if each["row"] in searched]
    assert 3 <= len(places) <= 12 and max(second - first for first, second in pairwise(places)) <= 7
    assert all(each["drift"]["concept"]["p_value"] is not None for each in windows)
    assert all(each["drift"]["concept"]["against"] == "past" for each in windows if each["row"] not in searched)


def test_a_window_in_which_a_step_is_first_found_is_searched(searched, random):
    table = turn(STREAM, (STREAM["age"] > STREAM["age"].quantile(0.7)) & (DAYS >= 30), random, 0.8)
    opened = of_type(Monitor("label", **SETTINGS).update_many(table), "incident_opened")
    assert opened[0]["kind"] == "concept" and opened[0]["row"] in searched


def test_a_calm_stream_is_searched_at_every_hop(searched):
    monitor = Monitor("label", reference=3000, window={"rows": 1500, "hop": 300})
    windows = of_type(monitor.update_many(Shape("mixed", 4).draw(10_500, 0)), "window")
    assert searched == [each["row"] for each in windows]


def test_restarts_change_no_event():
    records = STREAM.assign(time=STREAM["time"].astype(str)).to_dict("records")
    whole = caught_up(session_on(FakeTopic(records), overload="wait", **SETTINGS))
    topic, file = FakeTopic(records, batch=333), None
    for topic.end in np.linspace(len(records) / 2, len(records), 6).astype(int).tolist():
        file = (session := caught_up(session_on(topic, file, overload="wait", **SETTINGS))).file
    assert saved_events(session) == saved_events(whole)
