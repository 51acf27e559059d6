"""A monitor's performance incident: when it opens, what it says, and that one cause makes one page."""

import copy

import numpy as np
import pandas as pd
import pytest

from benchmarks.model import scored
from driftwatch import Monitor
from driftwatch.monitor.model.track_record import TrackRecord
from tests.models import BY_ROWS, START, demand, expit, logit, noise_in, sharper, story, with_late_labels
from tests.tables import of_type


def versions(**tables):
    return pd.concat([table.assign(version=name.rstrip("_")) for name, table in tables.items()], ignore_index=True)


def inverted(table):
    return table.assign(score=1 - table["score"])


def watch(table, **settings):
    named = {"model_version": "version"} if "version" in table else {}
    return Monitor("label", prediction="score", **BY_ROWS | named | settings).update_many(table)


def test_an_inverted_version_opens_at_once_and_never_becomes_the_baseline(random):
    table = versions(v1=scored(6000, random), v2=inverted(scored(9000, random)))
    events = watch(table, reference={"rows": 4000, "renew": "rolling"})
    ((_, opened),) = story(events)
    assert opened["row"] == 6500 and (opened["model"]["cause"], opened["model"]["model_version"]) == ("model", "v2")
    last = of_type(events, "window")[-1]["model"]
    assert last["error"]["reference"] < 0.25 and last["error"]["current"] > 0.75 and last["positive"] == "1"


@pytest.mark.parametrize("has_reference_labels", [pytest.param(True, marks=pytest.mark.soak), False])
def test_before_its_labels_an_inverted_version_pages_and_after_the_rollback_they_do_not_again(
    has_reference_labels, random
):
    table = versions(v1=scored(10_500, random), v2=inverted(scored(1000, random)), v1_=scored(8500, random))
    wait = 30 if has_reference_labels else 45
    events = with_late_labels(table, wait - 1, f"{wait}h", model_version="version")
    (_, opened), (ended, resolved) = story(events)
    assert (opened["lane"], opened["row"]) == ("arrival", 11_000) and ended == "resolved" and resolved["row"] <= 15_000
    assert opened["model"]["basis"] == ("estimated" if has_reference_labels else "scores")
    assert resolved["model"]["successor"]["model_version"] == "v1"


@pytest.mark.soak
def test_a_better_version_pages_nobody_and_a_relapse_is_held_against_it(random):
    table = versions(v1=scored(8000, random), v2=sharper(scored(6000, random), random), v3=scored(6500, random))
    events = with_late_labels(table, 3, "20h", random, model_version="version")
    ((_, opened),) = story(events)
    assert opened["model"]["model_version"] == "v3" and opened["model"]["reference"] > 0.85


def test_an_inversion_without_a_version_opens_within_a_window(random):
    table = pd.concat([scored(7500, random), inverted(scored(2100, random))])
    ((_, opened),) = story(with_late_labels(table, 29))
    assert opened["model"]["cause"] == "model" and 7500 < opened["row"] <= 9500


def test_early_labels_show_a_changed_concept_long_before_the_wait_is_over(random):
    late = scored(4000, random)
    table = pd.concat([scored(15_000, random), noise_in(late, late["plan"] <= "b", random)])
    ((_, opened),) = story(with_late_labels(table, 6, "80h", random))
    assert (opened["lane"], opened["model"]["basis"], opened["model"]["cause"]) == ("arrival", "estimated", "concept")


def test_the_incident_says_what_a_refit_would_win_back_and_whether_the_next_version_did(random):
    def changed(rows):
        table = scored(rows, random)
        chance = expit(logit(table["score"]) - 3 * table["x"] * (table["depth"] < 1) * (table["plan"] == "b"))
        return table.assign(label=1 * (random.random(rows) < chance)), chance

    (stale, _), (retrained, chance) = changed(6000), changed(4000)
    events = watch(versions(v1=scored(6000, random), v1_=stale, v2=retrained.assign(score=chance)))
    advised = [each["model"] for each in events if each.get("kind") == "performance"]
    refit = next(each for each in advised if each["successor"])["refit"]
    assert 5000 <= refit["since"]["row"] <= 7000 and refit["gain"]["low"] > 0.03
    assert advised[-1]["successor"]["model_version"] == "v2" and advised[-1]["successor"]["helped"]
    assert [what for what, _ in story(events)] == ["opened", "resolved"]


def test_a_refit_promises_nothing_where_the_labels_have_turned_to_noise(random):
    late = scored(4000, random)
    events = watch(pd.concat([scored(6000, random), noise_in(late, late.index % 2 == 0, random)]))
    refit = [each["model"]["refit"] for each in events if each.get("kind") == "performance"][-1]
    assert refit["gain"]["low"] < 0


@pytest.mark.parametrize(("turned_to", "pages"), [(0, 0), (1, 1)])
def test_a_concept_incident_opens_a_performance_one_only_if_it_hurts_the_model(turned_to, pages, random):
    late = scored(5000, random)
    inside = (late["plan"] == "b") & (late["x"] < 0.5) & (random.random(5000) < (0.5 if turned_to else 1))
    events = watch(pd.concat([scored(6000, random), late.assign(label=late["label"].mask(inside, turned_to))]))
    assert "concept" in {each["kind"] for each in of_type(events, "incident_opened")}
    assert [what for what, _ in story(events)] == ["opened"] * pages


def test_a_region_s_new_errors_page_nobody_while_the_model_is_better_as_a_whole(random):
    late = scored(5000, random)
    is_hit = (late["plan"] == "b") & (late["x"] > 0) & (late["score"] < 0.5) & (random.random(5000) < 0.6)
    label = late["label"].mask(late["plan"] >= "c", 1 * (late["score"] >= 0.5)).mask(is_hit, 1)
    events = watch(pd.concat([scored(6000, random), late.assign(label=label)]))
    model = of_type(events, "window")[-1]["model"]
    assert model["error"]["current"] < model["error"]["reference"] and not story(events)
    assert "concept" in {each["kind"] for each in of_type(events, "incident_opened")}


def test_a_broken_version_pages_although_an_incident_is_open(random):
    late = scored(5000, random)
    table = versions(
        v1=scored(5000, random), v1_=noise_in(late, late["plan"] <= "b", random), v2=inverted(scored(1000, random))
    )
    (_, first), (_, second), (_, ended) = story(watch(table))
    assert (first["model"]["cause"], second["model"]["cause"], ended["superseded_by"]) == (
        "concept",
        "model",
        second["incident"],
    )


def test_four_times_the_usual_error_stays_open(random):
    late = demand(8000, random)
    events = watch(
        pd.concat([demand(6000, random), late.assign(label=late["score"] + 4 * (late["label"] - late["score"]))])
    )
    assert [what for what, _ in story(events)] == ["opened"]


@pytest.mark.soak
def test_a_loss_within_the_streams_ordinary_variation_opens_nothing_and_one_beyond_it_does(random):
    def days(noise_shares):
        parts = (scored(1000, random) for _ in noise_shares)
        return pd.concat(
            [noise_in(t, random.random(1000) < share, random) for t, share in zip(parts, noise_shares, strict=True)]
        )

    usual = np.repeat(np.tile([0, 0.3], 8), 2)
    ((_, opened),) = story(watch(days([*usual, *[1] * 5]), reference=8000))
    assert opened["row"] > 1000 * len(usual)


def test_a_training_table_without_predictions_takes_the_first_window_for_the_model(random):
    training = scored(4000, random).drop(columns="score")
    table = pd.concat([scored(4000, random), inverted(scored(2500, random)), scored(2000, random).assign(score=None)])
    events = watch(table, reference=training)
    assert [each["kind"] for each in of_type(events, "incident_opened")] == ["performance", "quality"]


def test_a_prediction_that_cannot_be_understood_is_not_judged_and_says_why(random):
    last = of_type(watch(scored(6000, random).assign(score=lambda t: t["plan"] + "x")), "window")[-1]
    assert "are not the classes" in last["drift"]["performance"]["reason"] and last["drift"]["concept"]["p_value"]


def test_estimates_that_have_missed_get_wider_and_those_that_have_held_do_not(random):
    calm, wrong = (
        TrackRecord(misses=[{"f1": (random.normal(0, spread), 0.01)} for _ in range(100)]) for spread in (0.01, 0.1)
    )
    assert calm._widening("f1", 0) < 0.01 and 0.08 < wrong._widening("f1", 0) < 0.16


def test_batches_change_no_event_and_a_copy_goes_on_alike(random):
    table = versions(v1=scored(5200, random), v2=inverted(scored(1800, random)))
    monitor = Monitor("label", prediction="score", model_version="version", **BY_ROWS)
    events = monitor.update_many(table[:5333]) + monitor.update_many(table[5333:6100])
    assert events + copy.deepcopy(monitor).update_many(table[6100:]) == watch(table)


def test_costs_do_not_keep_a_model_from_being_judged_before_any_label(random):
    table = pd.concat([scored(6000, random), inverted(scored(2500, random))]).drop(columns="label")
    monitor = Monitor(prediction={"score": "score", "threshold": 0.3, "cost": {"false_negative": 5}}, **BY_ROWS)
    assert [each["model"]["basis"] for _, each in story(monitor.update_many(table))] == ["scores"]


@pytest.mark.soak
def test_a_version_that_was_rolled_back_enters_no_renewed_reference_when_its_labels_come(random):
    table = versions(v1=scored(7000, random), v2=inverted(scored(1500, random)), v1_=scored(10_000, random))
    sizes = {"reference": {"rows": 2000, "renew": "rolling"}, "window": {"rows": 1000, "hop": 500}}
    events = with_late_labels(table, 2, "50h", random, model_version="version", **sizes)
    labelled = [each["model"]["metrics"] for each in of_type(events, "window") if each["lane"] == "labelled"]
    assert [what for what, _ in story(events)] == ["opened", "resolved"]
    assert min(each["roc_auc"]["reference"] for each in labelled) > 0.75


def test_two_broken_versions_side_by_side_page_once(random):
    late = inverted(scored(4000, random)).assign(version=random.choice(["v2", "v3"], 4000))
    assert len(story(watch(pd.concat([scored(6000, random).assign(version="v1"), late])))) == 1


def test_lost_labels_are_no_recovery(random):
    late = scored(9000, random)
    late = noise_in(late, late["plan"] <= "b", random)
    late["label"] = late["label"].mask((late.index >= 2500) & (late.index < 7000))
    assert [what for what, _ in story(watch(pd.concat([scored(5000, random), late])))] == ["opened"]


def test_the_usual_weakness_of_the_night_opens_nothing(random):
    table = scored(9 * 9600, random)
    hours = table.index / 400
    table = noise_in(table, (hours % 24 < 6) & (random.random(len(table)) < 0.6), random)
    sizes = {"reference": "7d", "window": {"span": "6h", "hop": "2h"}}
    assert not story(watch(table.assign(at=START + 3600 * hours), time="at", **sizes))


def test_a_first_window_without_labels_gives_way_to_one_that_has_them(random):
    table = scored(8000, random)
    events = watch(
        table.assign(label=table["label"].mask(table.index < 3000)),
        reference=scored(3000, random).drop(columns="score"),
    )
    assert of_type(events, "window")[-1]["model"]["metrics"]["roc_auc"]["current"] > 0.75


def test_a_return_to_the_references_weak_model_is_held_against_the_better_one_between(random):
    def weak(rows):
        return scored(rows, random).assign(score=lambda t: expit(t["x"] + 2 * t["depth"]))

    ((_, opened),) = story(watch(versions(v1=weak(5000), v2=scored(4000, random), v3=weak(3000))))
    model = opened["model"]
    assert model["model_version"] == "v3"
    assert model["change"]["model"] == pytest.approx(model["current"] - model["reference"], abs=1e-4)


def test_a_broken_model_whose_rows_lose_their_version_pages_once(random):
    table = pd.concat([scored(5000, random).assign(version="v1"), inverted(scored(3000, random))])
    ((_, opened),) = story(watch(table))
    assert opened["model"]["model_version"] is None


def test_early_labels_of_the_old_outputs_say_nothing_of_changed_ones(random):
    table = pd.concat([demand(13_000, random), demand(6000, random).eval("score = 2 * score")])
    assert [each["model"]["cause"] for _, each in story(with_late_labels(table, 40, "60h"))] == ["model"]
