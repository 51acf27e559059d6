"""Measures how much a refit on recent rows would win back: on later rows than it has learnt from, with our own trees.

The trees see the served model's output beside the features, as a retrained model keeps what its old rows have taught.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.performance.baseline import Baseline
from driftwatch.detectors.performance.figures import Refit
from driftwatch.detectors.performance.losses import worsening
from driftwatch.detectors.performance.metrics import measured
from driftwatch.detectors.performance.outcome_model import OutcomeModel
from driftwatch.detectors.performance.predictions import Predictions, expit
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.stats.figures import Figure
from driftwatch.trees.boosting import fit_boosted_trees
from driftwatch.trees.forest import forest_probabilities

#: This share of the rows since the change began are held back for the test. It and the training need so many rows.
TEST_SHARE, MIN_TEST_ROWS, MIN_TRAINING_ROWS = 1 / 3, 100, 200
#: The trees learn from at most so many rows.
MAX_TRAINING_ROWS = 20_000
#: The threshold of a refitted model is chosen among so many quantiles of its scores.
THRESHOLDS = 40


def best_refit(baseline: Baseline, recent: ScoredRows, metric: str, began_row: int) -> Refit | None:
    """Tries the rows since a change began, and two longer stretches of the `recent` ones. None means too few rows."""
    recent = recent.take(recent.has_label)
    onset = int(np.searchsorted(recent.rows.stamps["row"], began_row))
    split = len(recent) - int(TEST_SHARE * (len(recent) - onset))
    if len(recent) - split < MIN_TEST_ROWS:
        return None
    starts = sorted(
        {each for each in (onset, max(2 * onset - split, 0), 0) if split - each >= MIN_TRAINING_ROWS}, reverse=True
    )
    found = (_refit(baseline, recent, metric, start, split) for start in starts)
    return max(filter(None, found), key=lambda each: each.gain.value, default=None)


def _refit(baseline: Baseline, rows: ScoredRows, metric: str, start: int, split: int) -> Refit | None:
    stride = -(-(split - start) // MAX_TRAINING_ROWS)
    training, test = rows.take(np.arange(start, split, stride)), rows.take(np.arange(split, len(rows)))
    fit = {"binary": _of_two_classes, "classes": _of_many_classes, "quantity": _of_a_quantity}[rows.served.task]
    served, refitted = (
        test.influences([metric], said).get(metric) for said in (test.said, fit(baseline, training, test, metric))
    )
    if not (served and refitted):
        return None
    gain = Figure.around(-worsening(metric, refitted[0] - served[0], served[0]), test.error_of(refitted[1] - served[1]))
    first, earliest = rows.rows.stamps[start], float(np.fmin.reduce(training.rows.times))
    time = None if np.isnan(earliest) else earliest
    return Refit(metric, served[0], refitted[0], gain, int(first["row"]), time, round(rows.weights[start:split].sum()))


def _of_two_classes(baseline: Baseline, training: ScoredRows, test: ScoredRows, metric: str) -> Predictions:
    model = OutcomeModel.learn(training, baseline.bins.apply(training.rows))
    links = model.links_of(test.said, baseline.bins.apply(test.rows))

    def said(rows: ScoredRows, own: Floats, cut: float) -> Predictions:
        chances = np.column_stack([expit(-own), expit(own)])
        return Predictions(own, (own >= cut).astype(np.int64), chances, chances, rows.said.costs)

    # Precision and recall alone would be best at either end.
    goal = metric if metric in ("accuracy", "cost") else "f1"

    def loss(cut: float) -> float:
        found = measured(said(training, model.links, cut), training.outcomes, [goal])
        return worsening(goal, found[goal].value, 0) if found else 0.0

    return said(test, links, min(_cuts(model.links), key=loss))


def _cuts(links: Floats) -> Iterable[float]:
    """Gives thresholds that lie closer together toward the top, where a rare class is."""
    return [0.0, *np.quantile(links, 1 - np.geomspace(0.001, 0.95, THRESHOLDS)).tolist()]


def _of_many_classes(baseline: Baseline, training: ScoredRows, test: ScoredRows, metric: str) -> Predictions:
    both = ScoredRows.joined([training, test])
    binned = baseline.model.binned(both.said, baseline.bins.apply(both.rows))
    is_training = np.arange(len(both)) < len(training)
    labels = np.where(is_training, both.labels, 0).astype(np.int64)
    block = np.where(is_training, np.arange(len(both)), -1)
    chances = forest_probabilities(binned, labels, both.served.width, block, np.random.default_rng(0))[~is_training]
    return replace(test.said, decision=chances.argmax(axis=1), scores=chances, probabilities=chances)


def _of_a_quantity(baseline: Baseline, training: ScoredRows, test: ScoredRows, metric: str) -> Predictions:
    """Learns the served model's errors, mapped to the middle of 0 to 1, and takes them off."""
    errors = training.labels - training.said.value
    low, high = np.quantile(errors, [0.002, 0.998])
    middle, unit = (low + high) / 2, 2 * (high - low) or 1
    first, second = (baseline.model.binned(own.said, baseline.bins.apply(own.rows)) for own in (training, test))
    fold = np.arange(len(training)) * 3 // len(training)
    trees, _ = fit_boosted_trees(first, (0.5 + (errors - middle) / unit).clip(0, 1), fold)
    return Predictions(test.said.value + middle + (trees.predict(second) - 0.5) * unit)
