"""What is done around each window's tests: seasonality, the cached band, the pace, baselines and recurring concepts."""

import numpy as np
import pandas as pd
import pytest

from driftwatch import Monitor
from driftwatch.detectors import evaluation
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.sensitivity import SENSITIVITIES
from driftwatch.monitor import evaluator
from driftwatch.monitor.incidents.recurrence import PastConcept, _matching_concept
from driftwatch.monitor.incidents.tracker import IncidentTracker
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.settings import EngineSettings
from driftwatch.stats.null_models.seasonal_permutation import SeasonalPermutation
from driftwatch.table.frames import rows_of
from driftwatch.table.parsing.durations import DAY, HOUR, WEEK
from tests.tables import of_type, typed

MEDIUM = SENSITIVITIES["medium"]
SMALL = {"reference": 400, "window": {"rows": 200, "hop": 200}}


def stream(rows, random, low=0.1, high=0.1):
    """The chance of `bad` is `low` where x < 0.3, `high` where x > 0.7, and 0.1 between."""
    x = random.random(rows)
    chance = np.select([x < 0.3, x > 0.7], [low, high], 0.1)
    return pd.DataFrame({"x": x, "y": np.where(random.random(rows) < chance, "bad", "good")})


def calls_of(monkeypatch, owner, name):
    """Notes the arguments of each call of a function, which still runs."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **keys: calls.append((args, keys)) or function(*args, **keys))
    return calls


# Seasonality


def daily_wave(random, window):
    """Windows after a reference of one day, in which x is higher in the afternoon."""
    seconds = np.arange(0, 1.6 * DAY, 60)
    table = pd.DataFrame({"at": 1000 * WEEK + seconds, "x": random.random(len(seconds)) + (seconds % DAY > DAY / 2)})
    monitor = Monitor(time="at", reference=table[:1440], window={"span": window, "hop": "6h"})
    return of_type(monitor.update_many(table[1440:]), "window")


def test_a_morning_is_compared_with_the_references_morning(random):
    windows = daily_wave(random, "6h")
    assert [window["rows"]["reference"] for window in windows] == pytest.approx([360, 360], abs=1)
    assert all(window["drift"]["covariate"]["p_value"] > 0.01 for window in windows)


def test_under_seasonality_rows_are_permuted_only_within_their_time_of_day(random, monkeypatch):
    calls = calls_of(monkeypatch, evaluator, "evaluate")
    daily_wave(random, "6h")
    assert {type(keys["null_model"]) for _, keys in calls} == {SeasonalPermutation}


def test_short_seasonal_windows_are_not_corrected_for_a_shared_reference_and_all_others_are(random, monkeypatch):
    steps = calls_of(monkeypatch, IncidentTracker, "step")
    daily_wave(random, "6h")
    assert {window.shares_reference for (_, window, _), _ in steps} == {False}
    steps.clear()
    Monitor("y", **SMALL).update_many(stream(600, random))
    assert {window.shares_reference for (_, window, _), _ in steps} == {True}


def test_while_a_column_is_broken_a_shift_of_traffic_may_be_its_side_effect(random, monkeypatch):
    steps, table = calls_of(monkeypatch, IncidentTracker, "step"), stream(1000, random)
    Monitor("y", **SMALL).update_many(table.assign(z=np.where(table.index < 400, random.random(1000), np.nan)))
    assert {tracker.kind for (tracker, _, may_be_side_effect), _ in steps if may_be_side_effect} == {"covariate"}


def test_a_sampled_reference_reaches_the_tests_at_one_rate(random, monkeypatch):
    calls = calls_of(monkeypatch, evaluator, "evaluate")
    given = rows_of(stream(1000, random))
    rate = np.where(np.arange(1000) < 100, 0.5, 1)
    pipeline = Pipeline(EngineSettings(label="y", window=200), "t")
    pipeline.start((given.stamped(rate=rate, class_rate=rate), "a sample"))
    pipeline.add(rows_of(stream(200, random)))
    (((reference, *_), _),) = calls
    assert len(reference.rows) == pytest.approx(500, rel=0.15)


# The cached band


def test_the_band_is_worked_out_for_four_quiet_windows_and_then_kept(random, monkeypatch):
    calls = calls_of(monkeypatch, evaluation, "band_without_drift")
    windows = of_type(Monitor("y", **SMALL).update_many(stream(1600, random)), "window")
    assert (len(windows), len(calls)) == (6, 4) and windows[-1]["affinity_floor"] == windows[-2]["affinity_floor"]


def test_a_band_from_windows_with_drift_is_not_kept(random, monkeypatch):
    calls = calls_of(monkeypatch, evaluation, "band_without_drift")
    Monitor("y", **SMALL).update_many(pd.concat([stream(400, random), stream(1000, random, low=0.9)]))
    assert len(calls) == 5


def test_the_band_is_worked_out_again_when_the_traffic_doubles(random, monkeypatch):
    calls = calls_of(monkeypatch, evaluation, "band_without_drift")
    hours = np.repeat(np.arange(7), [100] * 5 + [200, 5])
    monitor = Monitor("y", time="at", reference=stream(400, random), window={"span": "1h", "hop": "1h"})
    windows = of_type(monitor.update_many(stream(705, random).assign(at=1000 * WEEK + HOUR * hours)), "window")
    assert (len(windows), len(calls)) == (6, 5)


# The pace


def hurried(table):
    """The events of a monitor that is to evaluate one window in four."""
    pipeline = Pipeline(EngineSettings(label="y", **SMALL), "t")
    pipeline.add(rows_of(table[:400]))
    pipeline.limit_windows(backlog=8000, most=10)
    return [(event.type, event.row) for event in pipeline.add(rows_of(table[400:]))]


def test_in_a_backlog_windows_are_skipped(random):
    assert hurried(stream(2000, random)) == [("window", 1200), ("window", 2000)]


def test_in_a_backlog_a_candidate_is_followed_up_at_once(random):
    assert ("incident_opened", 1400) in hurried(pd.concat([stream(400, random), stream(1000, random, low=0.9)]))


# Recurring concepts


@pytest.fixture
def recognised(random):
    """Gives the name of the past concept, among some tables, that a change to 80% `bad` where x < 0.3 repeats."""
    schema, rows = typed(stream(1500, random), label="y")
    reference = Reference.learn(schema, rows)
    # The change fills only the second half of the window.
    window = pd.concat([stream(1000, random), stream(1000, random, low=0.8)])
    result = evaluation.evaluate(reference, schema.read(rows_of(window)), MEDIUM)
    regions = tuple(each for each in result.comparison.regions if each.kind == "concept")

    def name(tables):
        past = [PastConcept.of(name, None, rows_of(table)) for name, table in tables.items()]
        concept = _matching_concept(past, regions, result, reference)
        return concept and concept.name

    return name


def test_a_returning_concept_is_recognised_while_it_fills_half_the_window(recognised, random):
    assert recognised({"incident 1": stream(1500, random, low=0.8)}) == "incident 1"


def test_a_returning_concept_is_named_after_a_reference_rather_than_an_incident(recognised, random):
    same = stream(1500, random, low=0.8)
    assert recognised({"reference 2": same, "incident 1": same}) == "reference 2"


def test_a_past_concept_that_differs_in_another_place_is_no_match(recognised, random):
    assert recognised({"incident 1": stream(1500, random, low=0.8, high=0.8)}) is None


def test_a_past_concept_with_no_rows_in_the_changed_region_is_no_match(recognised, random):
    assert recognised({"incident 1": stream(1500, random).query("x > 0.32")}) is None
