"""Other learners, a tree as the reference, and concepts that come back."""

import numpy as np
import pandas as pd
import pytest

from driftwatch import InputError, Monitor, grow
from tests.tables import PLANTED, drifting, of_type, planted, quiet, selected_by, shifted, turn

WINDOW = {"rows": 2000, "hop": 1000}


def concepts(letters, random, rows=7000):
    def under(letter, table):
        if letter == "C":
            return turn(table, table["tenure"] > 30, random, 0.9)
        return planted(table, random, 0.9) if letter == "B" else table

    return pd.concat([under(letter, quiet(rows, random)) for letter in letters], ignore_index=True)


def opened(events, kind="concept"):
    return [event for event in of_type(events, "incident_opened") if event["kind"] == kind]


def test_each_return_is_named_and_a_new_concept_is_not(random):
    events = Monitor("label", reference=5000, window=WINDOW).update_many(concepts("ABABAC", random))
    first, second, new = opened(events)
    assert [event.get("like") for event in (first, second, new)] == [None, f"incident {first['incident']}", None]
    assert not [event for event in events if event.get("like") and event["incident"] == new["incident"]]
    returns = [event for event in of_type(events, "incident_resolved") if event["kind"] == "concept"]
    assert [event["back_to"] for event in returns] == ["reference 1"] * 2


@pytest.mark.soak
def test_under_renewal_a_return_is_named_after_its_reference(random):
    monitor = Monitor("label", reference={"rows": 4000, "renew": "when_stable"}, window=WINDOW)
    events = monitor.update_many(concepts("ABABC", random, 10_000))
    assert [event.get("like") for event in opened(events)] == [None, "reference 1", "reference 2", None]


@pytest.mark.parametrize("learner", ["graph", pytest.param("hoeffding", marks=pytest.mark.soak)])
def test_another_learner_grows_the_overlay(random, learner):
    table = drifting(random, changed=3000)
    own, usual = (
        Monitor("label", time="at", reference=4000, window=WINDOW, learner=name).update_many(table)
        for name in (learner, "histogram")
    )
    assert [event["kind"] for event in of_type(own, "incident_opened")] == ["concept"]
    assert all(condition in opened(own)[0]["regions"][0]["rule"] for condition in PLANTED.split(" and "))
    assert of_type(own, "window")[0]["affinity"] != of_type(usual, "window")[0]["affinity"]


def under_a_tree(tmp_path, random, hold_out=0.5, **settings):
    grow(quiet(16_000, random), "label", hold_out=hold_out).save(tmp_path / "tree.json")
    return Monitor("label", reference={"tree": tmp_path / "tree.json"}, window=WINDOW, **settings)


def test_a_tree_without_rows_tells_concept_from_traffic(tmp_path, random):
    monitor = under_a_tree(tmp_path, random)
    calm = monitor.update_many(quiet(6000, random))
    assert of_type(calm, "window") and not of_type(calm, "incident_opened")
    assert all(window["drift"]["quality"]["p_value"] is None for window in of_type(calm, "window"))
    later = quiet(5000, random)
    later = turn(later, later["tenure"] > 37, random)
    (concept,) = opened(monitor.update_many(later))
    inside = later.index.isin(selected_by(concept["regions"][0]["sql"], later))
    assert inside[later["tenure"] > 37].mean() > 0.8 and inside[later["tenure"] <= 37].mean() < 0.4
    moved = under_a_tree(tmp_path, random).update_many(shifted(6000, random, 0.4))
    assert opened(moved, "covariate") and not opened(moved)


@pytest.mark.parametrize("seed", range(4))
def test_a_change_that_looks_like_concept_and_prior_by_turns_still_opens_an_incident(tmp_path, seed):
    random = np.random.default_rng(seed)
    monitor = under_a_tree(tmp_path, random)
    events = monitor.update_many(quiet(6000, random)) + monitor.update_many(planted(quiet(5000, random), random, 0.9))
    assert opened(events) or opened(events, "prior")


def test_under_a_tree_a_vanished_column_is_named_and_is_no_drift(tmp_path, random):
    monitor = under_a_tree(tmp_path, random)
    events = monitor.update_many(quiet(3050, random)) + monitor.update_many(quiet(4000, random).drop(columns="tenure"))
    verdict = of_type(events, "window")[-1]["drift"]["concept"]
    assert not of_type(events, "incident_opened") and verdict["p_value"] is None and '"tenure"' in verdict["reason"]


def test_a_tree_counted_on_its_own_rows_is_refused(tmp_path, random):
    with pytest.raises(InputError, match="hold-out"):
        under_a_tree(tmp_path, random, hold_out=0)
