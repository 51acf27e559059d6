"""Faults in a stream whose days differ, which only its own past can tell from ordinary days."""

import copy
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks import streams
from benchmarks.causes import traffic_shift_opens_one_covariate_incident
from driftwatch import Monitor
from driftwatch.config.models import MonitorSettings
from driftwatch.detectors.comparison import Band, Comparison
from driftwatch.detectors.concept.detector import ConceptDetector
from driftwatch.detectors.concept.steps import BOX_STEP_Z, MIN_BOX_STEP_Z, box_step_z
from driftwatch.detectors.history.periods import MAX_PERIOD_ROWS, MAX_PERIODS, History, PastPeriod
from driftwatch.detectors.history.residuals import add_residuals
from driftwatch.detectors.results import not_judged
from driftwatch.monitor.incidents.tracker import IncidentTracker
from driftwatch.monitor.ordinary_band import ordinary_band, shortfall_of
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.windows.periods import OpenPeriod
from driftwatch.overlay.affinity import Affinities
from driftwatch.regions.findings import Hypothesis
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Interval
from driftwatch.stats.by_sample import BySample
from driftwatch.store.state_file import StateFile
from driftwatch.table.chunk import Chunk
from driftwatch.table.frames import rows_of
from driftwatch.table.parsing.durations import DAY, HOUR
from tests.store.test_state_file import state_of
from tests.tables import of_type, selected_by, turn, typed

COLUMNS = ["time", "label", "age", "usage", "plan"]
STREAM = streams.restless(110, 400, np.random.default_rng(1))[COLUMNS]
DAYS = (STREAM["time"] - STREAM["time"][0].normalize()).dt.days
FAULT_DAY = 30
#: In so long a window, the comparison with the reference is slow to see a fault.
SETTINGS = {"label": "label", "time": "time", "reference": "7d", "window": {"span": "28d", "hop": "1d"}}


def days(first, end):
    return STREAM[DAYS.between(first, end - 1)]


@cache
def _settled():
    monitor = Monitor(**SETTINGS)
    return monitor, monitor.update_many(days(0, FAULT_DAY))


def after(*tables):
    return copy.deepcopy(_settled()[0]).update_many(pd.concat(tables))


def incidents(events):
    """Lists what happens to incidents, but for those that say how far the seasons have led from the reference."""
    own = (e for e in events if "incident" in e and ("against" in e or not is_seasonal(e)))
    return [(e["type"].removeprefix("incident_"), e["kind"], e.get("against")) for e in own]


def is_seasonal(incident):
    return incident["kind"] == "covariate" and any("usage" in region["rule"] for region in incident["regions"])


def young_churn(table, random):
    return turn(table, table["age"] <= 24, random, 0.6)


def lost_labels(table, random):
    return table.assign(label=table["label"].mask(random.random(len(table)) < 0.9, "stayed"))


def lost_plan(table, random):
    return table[(table["plan"] != "plus") | (random.random(len(table)) < 0.1)]


def older(table, _):
    return table.assign(age=table["age"] + 30)


FAULTS = [(young_churn, "concept"), (lost_labels, "prior"), (lost_plan, "covariate"), (older, "covariate")]


def test_storms_and_seasons_are_no_steps():
    assert not incidents([*_settled()[1], *after(days(FAULT_DAY, 46))])


@pytest.mark.parametrize(("fault", "kind"), FAULTS)
def test_a_fault_opens_one_incident_of_its_kind_within_five_days(fault, kind, random):
    during = incidents(events := after(fault(days(FAULT_DAY, 36), random)))
    assert [each[:2] for each in during if each[0] != "updated"] == [("opened", kind)]
    assert of_type(events, "window")[-1]["drift"][kind]["detected"]


def test_a_step_names_its_place_and_compares_it_with_the_days_before(random):
    table = days(FAULT_DAY, 37)
    incident = [event for event in after(young_churn(table, random)) if event.get("kind") == "concept"][-1]
    (region,) = incident["regions"]
    named, planted = set(selected_by(region["sql"], table)), set(np.flatnonzero(table["age"] <= 24))
    assert incident["against"] == "past" and len(named & planted) > 0.8 * len(named | planted)
    assert region["classes"]["current"]["churned"] > region["classes"]["reference"]["churned"] + 0.3


def test_a_step_resolves_soon_after_it_ends_and_its_end_is_no_new_step_but_its_return_is(random):
    faulty = (young_churn(days(*span), random) for span in ((FAULT_DAY, 36), (46, 53)))
    events = [e for e in after(next(faulty), days(36, 46), next(faulty)) if e["type"] != "incident_updated"]
    assert [each[:2] for each in incidents(events)] == [(what, "concept") for what in ("opened", "resolved", "opened")]
    assert next(e for e in of_type(events, "incident_resolved") if "against" in e)["row"] <= (DAYS < 39).sum()


@pytest.mark.soak
def test_a_fault_that_outlasts_the_kept_past_stays_open_and_hides_no_other(random):
    table = young_churn(days(FAULT_DAY, 110), random)
    events = after(turn(table, (table["age"] > 72) & (DAYS[table.index] >= 103), random, 1.0))
    concept = [event for event in events if event.get("kind") == "concept"]
    assert not of_type(concept, "incident_resolved")
    rules = [event["regions"][0]["rule"] for event in of_type(concept, "incident_opened") if "against" in event]
    assert len(rules) == 2 and rules[1].startswith("age > 7")


def test_a_column_that_breaks_is_a_matter_of_quality_alone():
    assert {kind for _, kind, _ in incidents(after(days(FAULT_DAY, 37).assign(plan=None)))} == {"quality"}


def test_a_fault_that_begins_with_its_own_column_breaking_is_reported_when_it_outlasts_that(random):
    table = pd.concat([days(0, FAULT_DAY), young_churn(days(FAULT_DAY, 44), random)])
    table["age"] = table["age"].mask(DAYS.between(FAULT_DAY, 35)[table.index] & (random.random(len(table)) < 0.2))
    monitor = Monitor(**SETTINGS | {"window": {"span": "1d", "hop": "1d"}})
    with pytest.MonkeyPatch.context() as patch:  # the comparison with the reference is blind to the concept
        patch.setattr(ConceptDetector, "test", lambda *_: not_judged("blind"))
        story = incidents(monitor.update_many(table))
    assert story.index(("resolved", "quality", None)) < story.index(("opened", "concept", "past"))


def test_an_expected_step_stays_expected_until_it_resolves(random, monkeypatch):
    monkeypatch.setattr(IncidentTracker, "step", lambda *_: [])
    start, end = (str(days(day, day + 1)["time"].iloc[0].date()) for day in (FAULT_DAY, 35))
    expected = [{"from": start, "until": end, "reason": "a sale", "kinds": ["concept"]}]
    monitor = Monitor(**SETTINGS | {"window": {"span": "1d", "hop": "1d"}}, expected=expected)
    events = monitor.update_many(
        pd.concat([days(0, FAULT_DAY), young_churn(days(FAULT_DAY, 35), random), days(35, 40)])
    )
    steps = [event for event in events if event.get("against")]
    assert steps[-1]["type"] == "incident_resolved" and {event.get("expected") for event in steps} == {"a sale"}


def restored(file, **changes):
    pipeline = Pipeline(MonitorSettings(name="m", topic="t", **SETTINGS | changes), "t")
    return pipeline, pipeline.restore(saved.pipeline) if (saved := file.load()) else []


@pytest.mark.soak
def test_a_restart_after_each_day_changes_no_event_and_an_ignored_column_leaves_the_past(tmp_path, random):
    batches = [days(0, 27), *(days(day, day + 1) for day in range(27, 30))]
    batches += [young_churn(days(day, day + 1), random) for day in range(30, 36)]
    unbroken, expected, events = restored(StateFile(None))[0], [], []
    for batch in map(rows_of, batches):
        expected += [event.to_dict() for event in unbroken.add(batch)]
        with closing(StateFile(tmp_path / "m.db")) as file:
            pipeline = restored(file)[0]
            events += [event.to_dict() for event in pipeline.add(batch)]
            file.save(state_of(pipeline), [], 0)
    assert events == expected and ("opened", "concept", "past") in incidents(events)

    with closing(StateFile(tmp_path / "m.db")) as file:
        pipeline, ended = restored(file, ignore=["age"])
        assert incidents(event.to_dict() for event in ended) == [("resolved", "concept", "past")]
        past = pipeline.to_record().groups["m"]["only"].evaluator.steps
        assert len(past.periods) > 30 and not any("age" in each.chunk.load().columns for each in past.periods)
        for now in (1000, 1100):
            pipeline.expire(now, retention=50)
        assert len(pipeline.to_record().groups["m"]["only"].evaluator.steps.periods) == 1
        assert of_type([event.to_dict() for event in pipeline.add(rows_of(days(36, 50)))], "window")


def test_a_rolling_reference_keeps_the_past():
    pipeline = restored(StateFile(None), reference={"span": "7d", "renew": "rolling"})[0]
    pipeline.add(rows_of(days(0, 25)))
    evaluator = pipeline.to_record().groups["m"]["only"].evaluator
    assert evaluator.version.number == 3 and len(evaluator.steps.periods) > 20


def test_new_traffic_that_moves_two_columns_opens_one_incident(random):
    scores = random.normal(size=(10_000, streams.WIDTH))
    scores[7000:, 0] += 1.5
    events = Monitor("label", reference=6000, window={"rows": 1000, "hop": 400}).update_many(streams.customers(scores))
    assert [event["kind"] for event in of_type(events, "incident_opened")] == ["covariate"]


@pytest.mark.parametrize("label", ["none", "one class", "many classes", "huge", "now and then"])
def test_odd_labels_and_columns_crash_nothing(label, random):
    rows = 5000
    x = random.normal(size=rows)
    labels = {
        "one class": np.where(np.arange(rows) < 100, "a", "b"),
        "many classes": random.integers(0, 30, rows) + 30 * (np.arange(rows) > 4200),
        "huge": x * 1e300,
        "now and then": np.where(np.arange(rows) // 250 % 3, (x > 0).astype(str), None),
    }
    table = pd.DataFrame(
        {"x": x, "fades": np.where(np.arange(rows) < 3500, x, np.nan), "same": "s", "y": labels.get(label, 0)}
    )
    monitor = Monitor(None if label == "none" else "y", reference=3000, window={"rows": 250, "hop": 250})
    assert len(of_type(monitor.update_many(table), "window")) == 8


def test_the_past_is_bounded_however_long_the_stream():
    schema, rows = typed(STREAM[:300], label="label")
    history = History(schema)
    assert max(history.append(rows) or len(history) for _ in range(500)) <= MAX_PERIODS


def test_a_period_lasts_a_day_and_is_a_bounded_sample_of_all_its_hours():
    rows = typed(STREAM[:24_000], label="label")[1].stamped(time=np.arange(24_000) * 3.6)
    period = OpenPeriod(DAY)
    *early, whole = (period.add(rows.take(slice(h * 1000, h * 1000 + 1000)), (h + 1) * HOUR) for h in range(24))
    assert early == [None] * 23 and len(whole) == MAX_PERIOD_ROWS
    assert np.ptp(np.bincount((whole.times // (6 * HOUR)).astype(int))) < 80


def test_the_band_widens_to_what_is_ordinary_but_not_where_chance_explains_it():
    def band(*shortfalls):
        by_chance = Band(Affinities(*[0.99] * 4), Affinities(*[0.98] * 4))
        found = ordinary_band(by_chance, [Affinities(*[each] * 4) for each in shortfalls])
        return found.expected.conditional, found.floor.conditional

    assert band(0.001, -0.002, 0.003, 0.0) == (0.99, 0.98)
    assert band(0.04, 0.06, 0.04, 0.06) == pytest.approx((0.94, 0.905))


def test_the_affinity_of_an_ordinary_stream_is_seldom_under_its_floor():
    windows = of_type(after(days(FAULT_DAY, 46)), "window")
    assert np.mean([each["affinity"]["joint"] < each["affinity_floor"]["joint"] for each in windows]) < 0.2


@pytest.mark.soak
def test_a_smooth_shift_of_traffic_that_moves_the_base_rate_opens_no_prior_incident():
    assert traffic_shift_opens_one_covariate_incident(np.random.default_rng(542))


def test_only_the_concepts_band_goes_on_learning_under_an_incident_of_traffic():
    band = Band(Affinities(*[0.99] * 4), Affinities(*[0.98] * 4))
    window = Comparison(BySample(1, 1), {}, affinity=Affinities(*[0.9] * 4), band=band)
    floor = ordinary_band(band, [shortfall_of(window, {"covariate"})] * 4).floor
    assert (floor.conditional, floor.joint) == pytest.approx((0.89, 0.98))
    assert shortfall_of(window, {"covariate", "concept"}) is None


def test_the_past_judges_the_concept_on_the_other_columns_while_one_is_broken_and_the_traffic_moves():
    table = pd.concat([days(0, FAULT_DAY), older(days(FAULT_DAY, 34), None).assign(plan=None)])
    events = Monitor(**SETTINGS | {"window": {"span": "2d", "hop": "1d"}}).update_many(table)
    verdict = of_type(events, "window")[-1]["drift"]["concept"]
    assert verdict["against"] == "past" and not verdict["detected"] and verdict["apart_from"] == {"plan": "broken"}


def test_a_stream_whose_boxes_have_been_calm_needs_less_evidence_and_a_wild_one_no_more():
    def needed(*highest):
        schema, rows = typed(STREAM[:300], label="label")
        periods = [PastPeriod(at, Chunk(rows), None, {"concept": z}) for at, z in enumerate(highest)]
        return box_step_z(History(schema, periods))

    assert needed(*[2.5] * 10) == needed(*[6] * 30) == BOX_STEP_Z
    assert needed(*[2.5] * 28, 9, 9) == MIN_BOX_STEP_Z and needed(*[3.5] * 30) == pytest.approx(5.5)


def test_what_a_history_has_kept_from_earlier_periods_equals_what_it_would_work_out_afresh():
    schema, rows = typed(days(0, 70).drop(columns="time"), label="label")
    history, young = History(schema), Hypothesis("covariate", Box((Interval(column="age", low=0, high=24),)))

    def derived(own):
        return own.rows().stamps["row"], own.binned.by_column, own.bin_counts, own.inside(young), own.weights

    for part in np.array_split(np.arange(len(rows)), MAX_PERIODS + 6):
        history.append(rows.take(part))
        add_residuals(history)
        np.testing.assert_equal(derived(history), derived(History(schema, history.periods)))
