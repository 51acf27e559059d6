"""Whether a served model is worse and why, in two samples: with all labels, with some and with none."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.model import scored
from driftwatch import compare
from tests.models import CLASSES, animals, demand, expit, logit, model_of, noise_in, sharper


@pytest.fixture(scope="module")
def before():
    return scored(6000, np.random.default_rng(1)).assign(version="v1")


@pytest.fixture
def after(random):
    return scored(4000, random).assign(version="v1")


def judged(before, after, **settings):
    result = compare(before, after, "label", **{"prediction": "score", **settings}).to_dict()
    return result["model"].get("worse"), [each for each in result["regions"] if each["kind"] == "performance"]


def holds(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


def auc(table):
    return roc_auc_score(table["label"], table["score"])


@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.parametrize(
    "spoil",
    [lambda s, r: 1 - s, lambda s, r: r.permutation(s), lambda s, r: 0.3 + 0 * s],
    ids=["inverted", "shuffled", "constant"],
)
def test_a_broken_model_is_worse_by_itself(before, after, spoil, has_labels, random):
    after = after.assign(score=spoil(after["score"], random))
    worse, _ = judged(before, after if has_labels else after.drop(columns="label"))
    assert (worse["cause"], worse["basis"]) == ("model", "realised" if has_labels else "estimated")
    assert worse["current"] == pytest.approx(auc(after), abs=0.03)


def test_shuffled_scores_of_a_rare_class_are_worse_although_no_decision_changes(random):
    before, after = (scored(8000, random, base=-4.5).assign(score=lambda t: t["score"].clip(0, 0.4)) for _ in range(2))
    assert judged(before, after)[0] is None
    assert judged(before, after.assign(score=random.permutation(after["score"])))[0]["metric"] == "roc_auc"


@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.parametrize(
    "improve",
    [sharper, lambda t, r: t, lambda t, r: sharper(t, r).assign(score=lambda t: expit(logit(t["score"]) / 2))],
    ids=["sharper", "the same", "sharper but timid"],
)
def test_a_new_version_that_is_no_worse_is_not_called_so(before, after, improve, has_labels, random):
    after = improve(after, random).assign(version="v2")
    found = model_of(before, after if has_labels else after.drop(columns="label"), model_version="version")
    assert "worse" not in found and found["metrics"]["roc_auc"]["estimated"]["high"] > auc(after) - 0.04


def test_a_slightly_worse_version_is_held_against_the_old_one_on_like_traffic(before, random):
    easier = scored(8000, random, shift=-1.5)
    after = easier.assign(score=expit(logit(easier["score"]) + random.normal(0, 0.9, 8000)), version="v2")
    worse, _ = judged(before, after, model_version="version")
    assert worse["model_version"] == "v2" and worse["change"]["traffic"] > 0.01
    assert worse["change"]["model"] == pytest.approx(auc(after) - auc(easier), abs=0.02)


def test_harder_traffic_is_the_cause_and_is_named(before, random):
    after = scored(4000, random, shift=1.2).assign(version="v1")
    for table in (after, after.drop(columns="label")):
        worse, regions = judged(before, table)
        assert worse["cause"] == "traffic" and regions[0]["rule"].startswith("depth >")
        assert worse["change"]["traffic"] == pytest.approx(auc(after) - auc(before), abs=0.025)


def test_a_changed_concept_is_the_cause_and_its_region_loses_the_most(before, after, random):
    worse, regions = judged(before, noise_in(after, after["plan"] == "b", random))
    assert sum(worse["change"][part] for part in ("traffic", "concept", "model")) == pytest.approx(
        worse["current"] - worse["reference"]
    )
    assert worse["cause"] == "concept" and "plan = b" in regions[0]["rule"]
    assert regions[0]["loss"] > (worse["reference"] - worse["current"]) / 2


def test_a_loss_too_small_to_matter_is_negligible(random):
    before, after = scored(60_000, random), scored(60_000, random)
    verdict = compare(before, noise_in(after, after.index % 28 == 0, random), "label", prediction="score").drift[
        "performance"
    ]
    assert not verdict.detected


def test_a_lower_base_rate_is_estimated_without_labels_and_is_no_worse_model(before, random):
    after = scored(14_000, random).assign(version="v1")
    after = after[(after["label"] == 0) | (random.random(len(after)) < 0.4)]
    estimate = model_of(before, after.drop(columns="label"))["metrics"]["accuracy"]["estimated"]
    assert holds(estimate, ((after["score"] >= 0.5) == after["label"]).mean()) and judged(before, after)[0] is None


def test_each_early_label_sharpens_the_estimate_whichever_class_comes_sooner(before, after, random):
    def delays(table):
        return random.exponential(np.where(table["label"] == 1, 1, 5))

    after, widths = noise_in(after, after["plan"] == "b", random), []
    before, took = before.assign(wait=delays(before)), delays(after)
    for age in (0.5, 2, 8):
        early = after.assign(wait=age, label=after["label"].where(took <= age))
        result = compare(before, early, "label", prediction="score", label_wait="wait").to_dict()
        own = result["model"]["metrics"]["roc_auc"]
        assert (
            own["current"] is None
            and holds(own["estimated"], auc(after))
            and own["expected"] > own["estimated"]["high"] - 0.02
        )
        assert result["drift"]["prior"]["reason"] == "waiting for labels" and not result["drift"]["quality"]["detected"]
        widths.append(own["estimated"]["high"] - own["estimated"]["low"])
    assert widths == sorted(widths, reverse=True)


def test_a_quantity_is_estimated_and_four_times_its_error_is_worse(random):
    before, warm = demand(4000, random), demand(3000, random, warmth=1)
    errors = warm["label"] - warm["score"]
    assert holds(model_of(before, warm.drop(columns="label"))["metrics"]["mae"]["estimated"], errors.abs().mean())
    after = demand(3000, random)
    worse, _ = judged(before, after.assign(label=after["score"] + 4 * (after["label"] - after["score"])))
    assert (worse["metric"], worse["cause"]) == ("mae", "concept") and worse["current"] > 3.5 * worse["reference"]


def test_demand_that_rose_for_the_same_inputs_in_winter_is_not_shown_as_a_fall(random):
    winter = demand(4000, random, warmth=-1.4)
    result = compare(demand(6000, random), winter.assign(label=winter["label"] + 20), "label", prediction="score")
    means = [each["mean"] for each in result.to_dict()["regions"] if each["kind"] == "concept"]
    assert means and all(each["current"] > each["reference"] + 10 for each in means)


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_model_of_many_classes_whose_classes_are_mixed_up_is_worse(has_labels, random):
    before, after = animals(4000, random), animals(2000, random)
    after, settings = (
        after if has_labels else after.drop(columns="label"),
        {"prediction": {"score": {c: c for c in CLASSES}}},
    )
    assert judged(before, after, **settings)[0] is None
    worse, _ = judged(before, after.assign(cat=after["bird"], bird=after["cat"]), **settings)
    assert (worse["metric"], worse["cause"]) == ("accuracy", "model")


def test_without_any_label_only_a_grossly_broken_model_is_judged(before, after):
    before, after = (table.drop(columns="label") for table in (before, after))
    same, inverted = (compare(before, t, prediction="score") for t in (after, after.assign(score=1 - after["score"])))
    assert not same.drift["performance"].judged and inverted.drift["performance"].detected


def test_labels_that_are_broken_do_not_make_the_model_worse(before, after):
    lost = after.assign(label=after["label"].mask((after["label"] == 1) & (after["x"] > 0)))
    result = compare(before, lost, "label", prediction="score")
    assert result.drift["quality"].detected and not result.drift["performance"].detected
