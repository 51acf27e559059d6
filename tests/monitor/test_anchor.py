"""The reference stays the anchor: the seasons make one ticket, and a change that creeps in makes an incident."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from benchmarks import streams
from driftwatch import Monitor
from driftwatch.config.models import MonitorSettings
from driftwatch.detectors.concept.detector import ConceptDetector
from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.periods import MAX_PERIODS, History
from driftwatch.detectors.history.residuals import followed, residuals_of
from driftwatch.detectors.results import not_judged
from driftwatch.monitor.incidents.tracker import IncidentTracker
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.store.state_file import StateFile
from driftwatch.table.frames import rows_of
from tests.monitor.test_steps import COLUMNS, incidents, restored
from tests.store.test_state_file import state_of
from tests.tables import of_type, planted, quiet, turn, typed

SETTINGS = {"label": "label", "time": "time", "reference": "7d", "window": {"span": "7d", "hop": "1d"}}


def test_the_seasons_are_shown_and_make_one_ticket_and_no_incident(random):
    table = streams.restless(45, 400, random)[["time", "label", "plan"]]
    day = (table["time"] - table["time"][0]).dt.days
    table["heat"] = random.normal(size=len(table)) + 0.09 * day + random.normal(0, 0.3, 46)[day]
    events = Monitor(**SETTINGS).update_many(table)
    assert not [event for event in events if "incident" in event]
    (aged,), last = of_type(events, "reference_aged"), of_type(events, "window")[-1]
    assert "heat" in aged["regions"][0]["rule"] and "heat" in last["ordinary"]["regions"][0]["rule"]
    assert last["drift"]["covariate"]["ordinary"] and not last["drift"]["covariate"]["detected"] and not last["regions"]


@pytest.mark.soak
def test_a_fault_that_creeps_in_is_found_stays_open_and_resolves_when_it_has_gone(random, monkeypatch):
    monkeypatch.setattr(IncidentTracker, "step", lambda *_: [])  # as where storms blind the permutation test
    table = streams.restless(125, 400, np.random.default_rng(2))[COLUMNS]
    day = (table["time"] - table["time"][0]).dt.days
    table = turn(table, (table["age"] <= 24) & (day < 110), random, np.clip((day - 20) / 75, 0, 1) * 0.55)
    table = table[(table["plan"] != "plus") | (random.random(len(table)) > np.clip((day - 20) / 75, 0, 0.9))]
    events = Monitor(**SETTINGS | {"window": {"span": "1d", "hop": "1d"}}).update_many(table)
    story = [each for each in incidents(events) if each[0] != "updated"]
    assert sorted(story) == [("opened", "concept", None), ("opened", "covariate", None), ("resolved", "concept", None)]
    opened, resolved = (
        next(e for e in of_type(events, f"incident_{x}") if e["kind"] == "concept") for x in ("opened", "resolved")
    )
    assert opened["regions"][0]["rule"].startswith("age <= 2")
    assert pd.Timestamp(resolved["time"]).tz_localize(None) > table["time"][day == 110].iloc[0]


@pytest.mark.soak
def test_many_lasting_faults_do_not_push_each_other_out_by_turns(random, monkeypatch):
    monkeypatch.setattr(IncidentTracker, "step", lambda *_: [])
    table = streams.restless(75, 600, np.random.default_rng(3))[["time", "label"]]
    day = (table["time"] - table["time"][0]).dt.days
    table["shop"] = random.choice(list("abcdefghijklmnop"), len(table))
    for number, shop in enumerate("abcdef"):
        table = turn(table, (table["shop"] == shop) & (day >= 20 + 7 * number), random, 1.0)
    events = Monitor(**SETTINGS | {"window": {"span": "1d", "hop": "1d"}}).update_many(table)
    opened = of_type(events, "incident_opened")
    assert [event["regions"][0]["rule"] for event in opened] == [f"shop = {shop}" for shop in "abcdef"]
    assert {region["rule"] for event in opened[-3:] for region in event["regions"]} == {f"shop = {s}" for s in "abcdef"}


def test_the_first_window_by_rows_gives_a_period_for_each_hop(random):
    pipeline = Pipeline(MonitorSettings(name="m", topic="t", label="label", reference=3000, window={"rows": 1500}), "t")
    pipeline.add(rows_of(streams.drift_free("independent", 4500, random)))
    assert len(pipeline.to_record().groups["m"]["only"].evaluator.steps.periods) == 15


def test_a_fault_that_was_found_against_the_reference_does_not_make_its_return_ordinary(random):
    parts = [planted(quiet(2500, random), random, turned) for turned in (0, 1, 0, 1)]
    events = Monitor("label", reference=1500, window={"rows": 1000, "hop": 500}).update_many(pd.concat(parts)[500:])
    assert [event["row"] <= 8500 for event in of_type(events, "incident_opened")] == [True, True]


def test_a_table_as_the_reference_shows_a_fault_in_the_first_week(random, monkeypatch):
    monkeypatch.setattr(IncidentTracker, "step", lambda *_: [])
    table = streams.restless(13, 900, np.random.default_rng(4))[COLUMNS]
    reference, later = table[:6300], table[6300:]
    monitor = Monitor("label", time="time", reference=reference, window={"span": "1d", "hop": "1d"})
    (opened,) = of_type(monitor.update_many(turn(later, later["plan"] == "plus", random, 0.8)), "incident_opened")
    assert (opened["kind"], opened["regions"][0]["rule"]) == ("concept", "plan = plus")


@pytest.mark.soak
def test_restarts_change_no_event_about_the_anchor_and_the_state_stops_growing(tmp_path, random):
    table = streams.restless(96, 300, np.random.default_rng(2))[["time", "label", "plan"]]
    day = (table["time"] - table["time"][0]).dt.days
    table["heat"] = (random.normal(size=len(table)) + 2 * np.sin(day / 40) + random.normal(0, 0.3, 97)[day]).round(1)
    table = turn(table, table["plan"] == "plus", random, np.clip((day - 20) / 60, 0, 0.7))
    settings = {"window": {"span": "1d", "hop": "1d"}}
    unbroken, expected, events, kept = restored(StateFile(None), **settings)[0], [], [], []
    for batch in (rows_of(table[day // 16 == part]) for part in range(6)):
        expected += [event.to_dict() for event in unbroken.add(batch)]
        with closing(file := StateFile(tmp_path / "m.db")):
            pipeline = restored(file, **settings)[0]
            events += [event.to_dict() for event in pipeline.add(batch)]
            file.save(state_of(pipeline), [], 0)
        past = pipeline.to_record().groups["m"]["only"].evaluator.steps
        kept.append(len(past.periods) + len(past.creep.early))
    assert events == expected and of_type(events, "reference_aged") and ("opened", "concept", None) in incidents(events)
    assert kept[-1] == kept[-3] <= MAX_PERIODS + 16


def test_a_moderate_fault_in_calm_labels_is_not_ordinary_although_the_traffic_has_seasons(random):
    table = quiet(30_000, random)
    day = table.index // 1000
    table["heat"] = random.normal(size=len(table)) + 0.1 * day + random.normal(0, 0.3, 30)[day]
    table = turn(table, (table["plan"] == "plus") & (day >= 20), random, 0.2)
    events = Monitor("label", reference=10_000, window=5000).update_many(table[["heat", "plan", "tenure", "label"]])
    assert [each["kind"] for each in of_type(events, "incident_opened")] == ["concept"]


@pytest.mark.soak
def test_labels_that_always_wander_open_an_incident_only_when_they_go_far(random):
    day = np.arange(24_000) // 300
    x = random.normal(size=len(day))
    slope = streams.autoregressive(80, 6, random, 1)[:, 0] * 0.5 + random.normal(0, 0.3, 80)
    table = pd.DataFrame({"x": x, "label": random.random(len(day)) < 1 / (1 + np.exp(-slope[day] * x))})
    events = Monitor("label", reference=6000, window={"rows": 900, "hop": 300}).update_many(table)
    assert sum("ordinary" in each["drift"]["concept"] for each in of_type(events, "window")) >= 15
    assert all(each["regions"][0]["affinity"] < 0.98 for each in of_type(events, "incident_opened"))


def shops(periods, random):
    """Periods of 500 rows, whose base rates differ. `noise` has nothing to do with the label."""
    period = np.arange(500 * periods) // 500
    shop, noise = random.choice(list("abcdefgh"), len(period)), random.normal(size=len(period))
    label = np.where(random.random(len(period)) < random.uniform(0.1, 0.4, periods)[period], "churned", "stayed")
    return pd.DataFrame({"shop": shop, "noise": noise, "label": label}), period


def story_of(table):
    return Monitor("label", reference=3500, window={"rows": 1000, "hop": 500}).update_many(table)


def test_a_record_that_is_stuck_for_whole_periods_crashes_nothing(random):
    table, period = shops(20, random)
    assert of_type(story_of(table.iloc[np.where(period >= 16, 0, table.index)]), "incident_opened")


def test_a_broken_column_that_has_nothing_to_do_with_it_hides_no_step(random, monkeypatch):
    monkeypatch.setattr(ConceptDetector, "test", lambda *_: not_judged("blind"))
    table, period = shops(24, random)
    table = turn(table.assign(noise=table["noise"].mask(period >= 17)), (table["shop"] == "a") & (period >= 18), random)
    assert {each["kind"] for each in of_type(story_of(table), "incident_opened")} == {"quality", "concept"}


def test_a_column_with_an_open_incident_is_not_also_ordinary(random):
    table, period = shops(36, random)
    events = story_of(table.assign(noise=table["noise"] + random.normal(0, 0.4, 36)[period] + 4 * (period >= 16)))
    assert of_type(events, "incident_opened") and not of_type(events, "reference_aged")
    later = [each for each in of_type(events, "window") if each["row"] > of_type(events, "incident_opened")[0]["row"]]
    assert later and not any("noise" in str(each.get("ordinary")) for each in later)


def test_one_period_without_labels_does_not_blind_the_test_of_the_base_rate(random, monkeypatch):
    monkeypatch.setattr(IncidentTracker, "step", lambda *_: [])
    table, period = shops(30, random)
    table["label"] = turn(table, period >= 25, random, 0.9)["label"].mask(period == 12)
    assert ("opened", "prior", "past") in incidents(story_of(table))


def test_a_fault_that_is_half_mended_stays_open_with_current_figures(random, monkeypatch):
    monkeypatch.setattr(IncidentTracker, "step", lambda *_: [])
    table, period = shops(40, random)
    table = turn(table, (table["shop"] == "a") & (period >= 14), random, np.where(period < 31, 1.0, 0.3))
    monitor = Monitor("label", reference=3500, window={"rows": 2000, "hop": 500})
    assert [each[0] for each in incidents(monitor.update_many(table))] == ["opened"]
    last = table[-2000:].query("shop == 'a'")["label"]
    assert monitor.incidents[0]["regions"][0]["classes"]["current"]["churned"] == pytest.approx(
        (last == "churned").mean()
    )


def test_growth_in_all_rows_is_found_and_shown_as_a_rise_although_the_winter_hides_it(random, monkeypatch):
    monkeypatch.setattr(IncidentTracker, "step", lambda *_: [])
    period = np.arange(7000) // 500
    heat = random.normal(0, 1, 7000) + random.normal(0, 0.2, 14)[period] - 0.8 * (period >= 7)
    table = pd.DataFrame({"heat": heat, "label": np.exp(heat + random.normal(0, 0.3, 7000) + 0.5 * (period >= 7))})
    (region,) = next(e for e in of_type(story_of(table), "incident_opened") if e["kind"] == "concept")["regions"]
    assert table["label"][3500:].mean() < table["label"][:3500].mean()
    assert region["rule"] == "all rows" and region["mean"]["current"] > 1.3 * region["mean"]["reference"]


def test_a_step_within_the_reference_is_the_norm(random):
    table, period = shops(19, random)
    table["noise"] += 3 * (period >= 12)
    events = Monitor("label", reference=8000, window={"rows": 500, "hop": 500}).update_many(table)
    assert not [each for each in incidents(events) if each[2] == "past"]


def residuals_under_an_anchor(table, periods):
    schema, rows = typed(table, label="label")
    parts = [rows.take(slice(first, first + 1000)) for first in range(0, len(table), 1000)]
    history = History.of(schema, parts, periods)
    Anchor(schema, parts[:periods]).models.add_residuals(history, 0)
    return residuals_of(history, followed(history)[0])


def test_each_row_of_a_long_anchor_has_its_own_prediction(random):
    x = random.normal(size=25_000)
    assert np.abs(residuals_under_an_anchor(pd.DataFrame({"x": x, "label": x > 0}), 23)).mean() < 0.05


def test_the_model_sees_a_numbers_distance_from_its_moving_average(random):
    swing = random.normal(size=9000)
    price = (swing + 20 * streams.autoregressive(9000, 50_000, random, 1)[:, 0]).round(2)
    price[::50] = np.nan
    table = pd.DataFrame({"price": price + 5 * (np.arange(9000) > 7000), "label": swing > 0})
    assert np.mean(residuals_under_an_anchor(table, 7)[-1000:] ** 2) < 0.12
