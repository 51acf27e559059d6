"""Predictions as models give them are read alike, and what cannot be understood is refused by name."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from benchmarks.model import scored
from driftwatch import InputError, compare
from tests.models import CLASSES, animals, demand, expit, logit, model_of

TABLES = [scored(rows, np.random.default_rng(rows)) for rows in (1500, 1000)]
ANIMALS = [animals(rows, np.random.default_rng(rows)) for rows in (1500, 1000)]


def changed(tables=TABLES, **columns):
    return [table.assign(**columns) for table in tables]


def current(model, *names):
    return [model["metrics"][name]["current"] for name in names]


@pytest.mark.parametrize(
    ("scale", "score"),
    [
        ("percent", lambda t: 100 * t["score"]),
        ("logit", lambda t: logit(t["score"])),
        ("probability", lambda t: t["score"].astype(str)),
    ],
)
def test_a_score_in_any_scale_has_the_metrics_of_its_probability(scale, score):
    found, names = model_of(*changed(score=score)), ("accuracy", "roc_auc", "brier")
    assert (found["scale"], found["positive"]) == (scale, "1")
    assert current(found, *names) == pytest.approx(current(model_of(*TABLES), *names))


def test_a_score_a_hair_over_one_is_one():
    over, exact = (
        model_of(*changed(score=lambda t, top=top: t["score"].mask(t.index == 0, top))) for top in (1.0000001, 1)
    )
    assert over["scale"] == "probability" and over["error"] == exact["error"]


def test_a_score_on_a_scale_of_its_own_ranks_and_decides_only_with_a_threshold():
    tables = changed(score=lambda t: 850 - 550 * t["score"])
    ranked, decided = (model_of(*tables, {"score": "score", **more}) for more in ({}, {"threshold": 575}))
    assert (ranked["scale"], ranked["positive"], list(ranked["metrics"])) == (
        "rank",
        "0",
        ["roc_auc", "average_precision"],
    )
    assert current(decided, "accuracy", "roc_auc") == pytest.approx(current(model_of(*TABLES), "accuracy", "roc_auc"))


@pytest.mark.parametrize("words", [(False, True), (-1, 1), (0.0, 1.0), ("No", "Yes"), ("approve", "decline")])
def test_a_decision_in_any_words_has_the_error_of_its_class(words):
    found = model_of(*changed(score=lambda t: np.take(words, 1 * (t["score"] >= 0.5))))
    assert found["error"] == pytest.approx(model_of(*TABLES)["error"]) and "roc_auc" not in found["metrics"]


def test_the_positive_class_is_learnt_from_the_reference_alone(random):
    good, inverted = scored(3000, random), scored(6000, random).assign(score=lambda t: 1 - t["score"])
    for names in (["stays", "leaves"], ["leaves", "stays"]):
        found = model_of(*changed([good, inverted], label=lambda t, names=names: np.take(names, t["label"])))
        assert found["positive"] == names[1] and found["error"]["reference"] < 0.25 < 0.75 < found["error"]["current"]


def test_a_logged_decision_counts_and_not_the_threshold():
    tables = changed(declined=lambda t: t["score"] >= 0.2)
    logged, cut = (
        model_of(*tables, {"score": "score", **more}) for more in ({"decision": "declined"}, {"threshold": 0.2})
    )
    assert current(logged, "f1") == current(cut, "f1") != current(model_of(*TABLES), "f1")


def as_lists(table):
    return table.drop(columns=CLASSES).assign(score=table[CLASSES].to_numpy().tolist())


@pytest.mark.parametrize(
    "form",
    [
        as_lists,
        lambda t: as_lists(t).to_dict("records"),
        lambda t: pl.from_pandas(as_lists(t)),
        lambda t: pa.Table.from_pandas(as_lists(t)),
        lambda t: as_lists(t).assign(score=list(t[CLASSES].to_numpy())),
        lambda t: as_lists(t).assign(score=lambda own: own["score"].map(json.dumps)),
        lambda t: as_lists(t).assign(score=t[CLASSES].to_dict("records")),
    ],
)
def test_a_vector_has_the_metrics_of_a_field_for_each_class(form):
    result = compare(*map(form, ANIMALS), "label", prediction={"score": "score", "classes": CLASSES}).to_dict()
    by_fields = model_of(*ANIMALS, {"score": {name: name for name in CLASSES}})
    assert current(result["model"], "accuracy", "log_loss") == pytest.approx(current(by_fields, "accuracy", "log_loss"))
    assert not result["left_out"]


def test_a_vector_of_two_classes_is_the_positive_ones_score():
    found = model_of(*changed(score=lambda t: [[1 - p, p] for p in t["score"]]), {"score": "score", "classes": [0, 1]})
    assert current(found, "f1", "roc_auc") == pytest.approx(current(model_of(*TABLES), "f1", "roc_auc"))


def test_a_vector_that_is_no_prediction_is_still_left_out():
    hot = changed(hot=lambda t: [[1.0, 0.0] if x > 0 else [0.0, 1.0] for x in t["x"]])
    assert "list" in compare(*hot, "label").to_dict()["left_out"]["hot"]


def test_a_class_that_the_reference_lacks_is_one_of_the_rest():
    after = ANIMALS[1].assign(label=lambda t: t["label"].mask(t.index % 2 == 0, "fox"))
    found = model_of(ANIMALS[0], after, {"score": "cat", "positive": "cat"}, ignore=["bird", "dog"])
    assert current(found, "precision") == pytest.approx([(after["label"][after["cat"] >= 0.5] == "cat").mean()])


def test_one_class_of_many_can_be_the_positive_one():
    found = model_of(*ANIMALS, {"score": "cat", "positive": "Cat"}, ignore=["bird", "dog"])
    assert (found["task"], found["positive"]) == ("binary", "cat") and current(found, "roc_auc")[0] > 0.8


@pytest.mark.parametrize(
    ("tables", "prediction", "message"),
    [
        (list(map(as_lists, ANIMALS)), "score", r'"score" holds lists.*classes'),
        (list(map(as_lists, ANIMALS)), {"score": "score", "classes": ["cat", "dog"]}, "takes 2 probabilities"),
        (ANIMALS, "cat", 'values of "cat" are not the classes of the label "label"'),
        (ANIMALS, {"score": {"ant": "cat", "bee": "dog"}}, "none of its classes"),
        (changed(score=lambda t: t["plan"] + "x"), "score", 'values of "score" are not the classes'),
        (ANIMALS, {"score": {"cat": "cat", "dog": "dog"}, "positive": "bird"}, "no field for the positive class"),
        (changed(fee=None), {"score": "score", "metric": "cost", "cost": {"false_negative": "fee"}}, "field is empty"),
        (changed(score=None), "score", '"score" is empty in the reference'),
        (TABLES, {"score": "score", "positive": "fraud"}, 'prediction.positive: .* no class "fraud"'),
        (TABLES, {"score": "score", "threshold": 30}, "prediction.threshold: must be from 0 to 1"),
        (TABLES, {"score": "score", "metric": "mae"}, "have no mae, only accuracy"),
        (TABLES, {"score": "score", "cost": {"false_negative": "amunt"}}, 'cost.false_negative: no field "amunt"'),
        (TABLES, {"score": "score", "treshold": 1}, 'Did you mean "threshold"'),
        (changed([demand(500, np.random.default_rng(0))] * 2, score=lambda t: t["shop"]), "score", "holds no numbers"),
    ],
)
def test_what_cannot_be_understood_is_refused_by_name(tables, prediction, message):
    with pytest.raises(InputError, match=message):
        compare(*tables, "label", prediction=prediction)


@pytest.mark.parametrize(
    ("fault", "spoil"),
    [
        ("nulls", lambda score: score.mask(score.index % 5 < 2)),
        ("gone", lambda score: None),
        ("stuck", lambda score: score.mask(score.index > 700, 0.3)),
        ("rescaled", lambda score: 100 * score),
        ("rescaled", lambda score: score / 100),
        ("rescaled", logit),
        ("retyped", lambda score: "high"),
    ],
)
def test_a_broken_score_is_a_fault_of_quality_without_any_label(fault, spoil):
    before, after = (table.drop(columns="label") for table in TABLES)
    result = compare(before, after.assign(score=spoil(after["score"])), prediction="score")
    assert result.drift["quality"].columns["score"].startswith(fault)


def test_scores_that_traffic_moves_tenfold_are_no_fault(random):
    before, after = (scored(3000, random, base=base) for base in (-7, -4.5))
    assert not compare(before, after, prediction="score", ignore=["label"]).drift["quality"].detected


def test_a_positive_class_that_may_be_a_person_is_hidden():
    tables = changed(label=lambda t: pd.Series(["nobody", "Maria Gonzalez"]).take(t["label"]).to_numpy())
    assert "Gonzalez" not in str(result := compare(*tables, "label", prediction="score")) + json.dumps(result.to_dict())


def test_grades_are_ranks_and_a_stated_scale_holds_for_scores_of_only_0_and_1():
    assert model_of(*changed(score=lambda t: np.ceil(10 * t["score"])))["scale"] == "rank"
    hard = TABLES[0].assign(score=1.0 * (TABLES[0]["score"] > 0.5))
    found = model_of(hard, TABLES[1], {"score": "score", "scale": "probability"})
    assert current(found, "roc_auc") == current(model_of(*TABLES), "roc_auc")


@pytest.mark.parametrize("column", ["score", "label"])
def test_a_huge_number_leaves_the_result_valid_json(column, random):
    before, after = demand(1500, random), demand(1000, random)
    after.loc[7, column] = 1e200
    json.dumps(compare(before, after, "label", prediction="score").to_dict(), allow_nan=False)


@pytest.mark.parametrize(("table", "column"), [(0, "label"), (1, "label"), (1, "score")])
def test_one_outlier_hides_no_loss_and_stays_in_the_metrics(table, column, random):
    tables = [demand(2000, random), demand(2000, random).eval("score = score + 40")]
    tables[table].loc[7, column] = 1e6
    found = model_of(*tables)
    assert found["worse"]["cause"] == "model" and 35 < found["worse"]["current"] < 45
    errors = [(each["score"] - each["label"]).abs().mean() for each in tables]
    assert [found["metrics"]["mae"][side] for side in ("reference", "current")] == pytest.approx(errors)


def test_a_new_threshold_is_the_models_doing():
    before, after = (t.assign(said=1 * (t["score"] > cut)) for t, cut in zip(TABLES, (0.5, 0.9), strict=True))
    assert model_of(before, after, {"score": "score", "decision": "said"})["worse"]["cause"] == "model"


def test_scores_that_have_turned_to_logits_are_not_judged_by_those_that_lie_in_range():
    result = compare(TABLES[0], TABLES[1].assign(score=lambda t: logit(t["score"])), "label", prediction="score")
    drift = result.to_dict()["drift"]
    assert drift["quality"]["detected"] and "usable prediction" in drift["performance"]["reason"]


def test_doubled_outputs_are_not_called_sound_before_their_labels(random):
    after = demand(1000, random).eval("score = 2 * score").drop(columns="label")
    drift = compare(demand(1500, random), after, "label", prediction="score").to_dict()["drift"]
    assert "only labels can tell" in drift["performance"]["reason"]


def test_a_sharper_models_small_scores_are_no_new_unit(random):
    def table(score):
        x, y = random.normal(size=(2, 4000))
        label = 1 * (random.random(4000) < expit(1.5 * x + y - 2))
        return pd.DataFrame({"x": x, "y": y, "label": label, "score": expit(score(x, y))})

    before, after = table(lambda x, y: 1.5 * x), table(lambda x, y: 1.5 * x + y - 2)
    for current_rows, is_broken in ((after, False), (before.eval("score = score / 100"), True)):
        drift = compare(before, current_rows, "label", prediction="score").to_dict()["drift"]
        assert drift["quality"]["detected"] == is_broken
