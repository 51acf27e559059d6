"""The served model's metrics: equal to scikit-learn's, with the right gradients and intervals, also on a sample."""

import numpy as np
import pytest
from sklearn import metrics as sk

from benchmarks.model import scored
from driftwatch import Monitor, compare
from driftwatch.detectors.performance.metrics import Outcomes, measured, metric_names
from driftwatch.detectors.performance.predictions import Predictions
from tests.models import CLASSES, START, animals, demand, model_of
from tests.tables import of_type, selected_by


def of_two_classes(table, threshold=0.5):
    label, score, decided = table["label"], table["score"], table["score"] >= threshold
    gaps = (label - score).groupby(np.minimum(score * 10, 9).astype(int)).sum()
    return {
        "accuracy": sk.accuracy_score(label, decided),
        "roc_auc": sk.roc_auc_score(label, score),
        "average_precision": sk.average_precision_score(label, score),
        "precision": sk.precision_score(label, decided),
        "recall": sk.recall_score(label, decided),
        "f1": sk.f1_score(label, decided),
        "log_loss": sk.log_loss(label, score),
        "brier": sk.brier_score_loss(label, score),
        "calibration_error": gaps.abs().sum() / len(table),
    }


def values(metrics, side):
    return {name: own[side] for name, own in metrics.items()}


@pytest.mark.parametrize("digits", [1, 12])
def test_two_classes_equal_scikit_learn_also_with_tied_scores(digits, random):
    before, after = (scored(rows, random).round({"score": digits}) for rows in (3000, 1500))
    after = after.assign(amount=random.exponential(50, len(after)))
    cost = {"false_negative": "amount", "false_positive": 5}
    found = model_of(before.assign(amount=20), after, {"score": "score", "threshold": 0.3, "cost": cost})["metrics"]
    missed, is_declined = (after["label"] == 1) & (after["score"] < 0.3), after["score"] >= 0.3
    costs = after["amount"] * missed + 5 * (is_declined & (after["label"] == 0))
    assert values(found, "current") == pytest.approx(of_two_classes(after, 0.3) | {"cost": costs.mean()})
    assert found["roc_auc"]["reference"] == pytest.approx(sk.roc_auc_score(before["label"], before["score"]))


def test_many_classes_equal_scikit_learn(random):
    after = animals(1500, random)
    label, chances = after["label"], after[CLASSES].to_numpy()
    decided, hits = np.take(CLASSES, chances.argmax(axis=1)), np.equal.outer(label.to_numpy(), CLASSES).astype(int)
    found = values(
        model_of(animals(2000, random), after, {"score": {name: name for name in CLASSES}})["metrics"], "current"
    )
    del found["calibration_error"]
    assert found == pytest.approx(
        {
            "accuracy": sk.accuracy_score(label, decided),
            "roc_auc": sk.roc_auc_score(label, chances, multi_class="ovr"),
            "average_precision": sk.average_precision_score(hits, chances),
            "precision": sk.precision_score(label, decided, average="macro"),
            "recall": sk.recall_score(label, decided, average="macro"),
            "f1": sk.f1_score(label, decided, average="macro"),
            "log_loss": sk.log_loss(label, chances),
            "brier": ((hits - chances) ** 2).sum(axis=1).mean(),
        }
    )


def test_a_quantity_equals_scikit_learn(random):
    after = demand(1000, random)
    pair = after["label"], after["score"]
    assert values(model_of(demand(1000, random), after)["metrics"], "current") == pytest.approx(
        {
            "mae": sk.mean_absolute_error(*pair),
            "rmse": sk.root_mean_squared_error(*pair),
            "bias": (pair[1] - pair[0]).mean(),
        }
    )


@pytest.mark.parametrize("width", [2, 4, None])
def test_each_gradient_is_the_metrics_own_slope(width, random):
    mass = random.uniform(0.2, 1, (60, width or 3))
    said, truth = Predictions(random.normal(size=60)), random.normal(size=mass.shape)
    if width:
        chances, truth = random.dirichlet(np.ones(width), 60).round(1).clip(0.01), None
        said = Predictions(said.value, chances.argmax(axis=1), chances, chances, mass.copy() if width == 2 else None)
    step = 1e-6 * random.normal(size=mass.shape)
    here, there = (measured(said, Outcomes(each, truth), metric_names(said)) for each in (mass, mass + step))
    assert list(here) == metric_names(said)
    for name, (value, gradient) in here.items():
        assert there[name].value - value == pytest.approx((gradient * step).sum(), rel=1e-3), name


def test_intervals_hold_the_metric_of_the_whole_population(random):
    truth, held = of_two_classes(scored(300_000, random)), []
    monitor = Monitor("label", prediction="score", reference=500, window={"rows": 500, "hop": 500})
    for window in of_type(monitor.update_many(scored(20_500, random)), "window"):
        bounds = {name: own["intervals"]["current"] for name, own in window["model"]["metrics"].items()}
        held += [low <= truth[name] <= high for name, (low, high) in bounds.items() if name != "calibration_error"]
    assert 0.88 < np.mean(held) < 0.995


def test_a_sampled_window_that_keeps_more_of_a_rare_class_has_the_metrics_of_all_its_rows(random):
    table = scored(150_000, random, base=-4.5)
    settings = {"time": "at", "reference": "1h", "window": {"span": "2h", "hop": "2h"}}
    monitor = Monitor("label", prediction={"score": "score", "threshold": 0.1}, **settings)
    window = of_type(monitor.update_many(table.assign(at=START + table.index / 10)), "window")[-1]
    rows = table.iloc[window["since"]["row"] : window["row"]]
    assert window["rows"]["current"] < len(rows) / 2
    found, truth = values(window["model"]["metrics"], "current"), of_two_classes(rows, 0.1)
    del found["calibration_error"], truth["calibration_error"]
    assert found == pytest.approx(truth, rel=0.1)


def test_each_region_and_each_version_has_its_own_metrics(random):
    before, after = scored(4000, random).assign(version="v1"), scored(4000, random)
    after["label"] = after["label"].mask(after["plan"] == "b", 1 - after["label"])
    after["version"] = random.choice(["v1", "v2"], len(after), p=[0.7, 0.3])
    result = compare(before, after, "label", prediction="score", model_version="version").to_dict()
    for version in result["model"]["versions"]:
        rows = after[after["version"] == version["model_version"]]
        assert values(version["metrics"], "current") == pytest.approx(of_two_classes(rows))
        assert (version["share"], version["is_new"]) == (len(rows) / len(after), version["model_version"] == "v2")
    assert {"performance", "concept"} <= {region["kind"] for region in result["regions"]}
    for region in result["regions"]:
        rows = after.iloc[selected_by(region["sql"], after)]
        assert region["metrics"]["roc_auc"]["current"] == pytest.approx(sk.roc_auc_score(rows["label"], rows["score"]))
