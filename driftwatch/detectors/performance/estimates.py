"""Estimates the metrics of rows whose labels are not all in.

With none in, the chances of the outcome model give the metric, and the reference's own misses correct it, weighted to
the current traffic. That is a doubly robust estimate (Robins, Rotnitzky and Zhao, 1994, "Estimation of regression
coefficients when some regressors are not always observed"). The weights are tempered by their root, which errs less.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.performance.baseline import Baseline
from driftwatch.detectors.performance.early_labels import Delays, Waiting, recalibrations
from driftwatch.detectors.performance.metrics import Outcomes, measured
from driftwatch.detectors.performance.mimic import Reading
from driftwatch.detectors.performance.outcome_model import ErrorShape, hats, target_of, with_labels
from driftwatch.detectors.performance.predictions import Predictions, expit, logit, mid_ranks
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.detectors.performance.traffic import traffic_between
from driftwatch.stats.figures import INTERVAL_Z, Figure
from driftwatch.table.settings import WAIT_COLUMN
from driftwatch.trees.binning import Binned

#: Early labels are used once they are worth so many, and earlier rows are added until they are worth so many.
MIN_EARLY_LABELS, ENOUGH_EARLY_LABELS = 30, 1500
#: With labels that are worth so many, half of what the reference has to say of the remaining rows is outdated.
HALVING_LABELS = 1000
#: A new base rate is read off chances that are themselves estimated, so it errs by more than its fit says.
SHIFT_ERROR_FACTOR = 1.5


@dataclass(frozen=True)
class Estimate:
    """The metrics of some rows, and the chances that they rest on."""

    figures: Mapping[str, Figure]
    reading: Reading
    outcomes: Outcomes
    #: For each metric, what the reference's misses have added to it, and the error that the outcome model brings.
    corrections: Mapping[str, tuple[float, float]] = field(default_factory=dict)


def if_the_concept_holds(baseline: Baseline, now: ScoredRows, binned: Binned) -> Estimate:
    """Estimates without any label the metrics of rows that the reference's model has served."""
    known, model = baseline.known, baseline.model
    said, links = known.said.followed_by(now.said), np.concatenate([model.links, model.links_of(now.said, binned)])
    samples = model.binned(known.said, baseline.binned), model.binned(now.said, binned)
    by_class = (links, hats(said.value, model.spline.knots)) if baseline.served.task == "binary" else None
    traffic = traffic_between(*samples, (known.weights, now.weights), by_class)
    chance, size = expit(links + traffic.shift), len(known)

    expected = model.outcomes(now.said, chance[size:], now.weights)
    fitted = model.outcomes(known.said, chance[:size], np.ones(size))
    actual = with_labels(fitted, known.reweighted(np.ones(size)))
    # The reference's rows have no mass, and are there for their gradients.
    both = Outcomes.joined([Outcomes(np.zeros(fitted.mass.shape), actual.values), expected])
    ratios = (
        [np.exp(traffic.shift * known.labels)] * 2 if traffic.shift else [traffic.weights(each) for each in (1, 0.5)]
    )
    # The interval takes the full weights, whose variance stands in for the bias that tempering leaves.
    full, tempered = (own * known.weights * now.weights.sum() / (own @ known.weights) for own in ratios)
    misses, figures, corrections = actual.mass - fitted.mass, {}, {}
    for name, (value, gradient) in measured(said, both, baseline.estimable).items():
        pulls, own = np.einsum("ij,ij->i", misses, gradient[:size]), gradient[size:]
        variance = float(full**2 @ pulls**2) + baseline.wander.get(name, 0) ** 2
        if traffic.shift:
            variance += (
                float(
                    SHIFT_ERROR_FACTOR
                    * traffic.shift_error
                    * (own[:, 1] - own[:, 0])
                    @ (expected.mass[:, 0] * chance[size:])
                )
                ** 2
            )
        corrections[name] = float(tempered @ pulls), variance**0.5
        figures[name] = Figure.around(value + corrections[name][0], (variance + _noise(expected, own, now)) ** 0.5)
    return Estimate(figures, Reading(now.said, chance[size:]), expected, corrections)


def between_readings(baseline: Baseline, now: ScoredRows, readings: list[Reading]) -> Estimate:
    """Estimates without any label the metrics of a changed model. The interval spans all readings of its outputs."""
    model, first = baseline.model, readings[0]
    other = readings[-1 if model.shape else min(len(readings) - 1, 1)]
    said = Predictions((first.said.value + other.said.value) / 2) if model.shape else now.said
    middle = Reading(said, (first.chance + other.chance) / 2)
    outcomes = [
        model.outcomes(own.said if model.shape else now.said, own.chance, now.weights) for own in (middle, *readings)
    ]
    central, *others = (measured(now.said, own, baseline.estimable) for own in outcomes)
    figures, corrections = {}, {}
    for name, (value, gradient) in central.items():
        values = [value, *(own[name].value for own in others if name in own)]
        corrections[name] = 0.0, float(np.hypot(baseline.figures[name].error, baseline.wander.get(name, 0)))
        reach = INTERVAL_Z * (corrections[name][1] ** 2 + _noise(outcomes[0], gradient, now)) ** 0.5
        figures[name] = Figure(value, min(values) - reach, max(values) + reach)
    return Estimate(figures, middle, outcomes[0], corrections)


def basis_of(baseline: Baseline, now: ScoredRows, reading: Reading) -> Floats:
    """Gives the terms by which the links may move: all alike, with the link, the decision and the output's rank."""
    links, usual = logit(reading.chance), baseline.model.links
    rank = mid_ranks(now.said.value)
    decided = (
        now.said.decision - 0.5 if baseline.served.task == "binary" and now.said.decision is not None else 0 * rank
    )
    return np.column_stack([np.ones(len(now)), (links - usual.mean()) / max(usual.std(), 0.5), decided, 2 * rank - 1])


def waiting_of(baseline: Baseline, now: ScoredRows, reading: Reading, delays: Delays | None) -> Waiting:
    """Describes rows for the early labels. Without `delays`, the labels that are in are taken for a random sample."""
    links, basis = logit(reading.chance), basis_of(baseline, now, reading)
    silences = np.full((len(now), 2), max(1 - now.has_label.mean(), 1e-3))
    if baseline.model.shape:
        return Waiting(
            links, basis, (now.labels - reading.said.value) / (baseline.model.ceiling * reading.chance), silences
        )
    if delays:
        is_binary = baseline.served.task == "binary"
        target = np.ones(len(now), np.int64) if is_binary or now.said.decision is None else now.said.decision
        silences = delays.silences(np.nan_to_num(now.rows.numbers(WAIT_COLUMN)), target)
    return Waiting(links, basis, target_of(now), silences)


def with_early_labels(
    baseline: Baseline, now: ScoredRows, before: Estimate, waiting: Waiting, earlier: Waiting | None, is_changed: bool
) -> Estimate | None:
    """Sharpens an estimate by the rows' labels so far, and by those of `earlier` rows, the newest first.

    It gives None if all those say too little.
    """
    model, evidence = baseline.model, waiting
    if earlier is not None:
        lacking = ENOUGH_EARLY_LABELS - waiting.information.sum()
        evidence = waiting.followed_by(earlier.take(slice(int(np.searchsorted(earlier.information.cumsum(), lacking)))))
    arrived, worth = evidence.target[~np.isnan(evidence.target)], float(evidence.information.sum())
    if (len(arrived) if model.shape else worth) < MIN_EARLY_LABELS or not len(arrived):
        return None
    said, is_out = before.reading.said, ~now.has_label
    fits = (
        []
        if model.shape
        else recalibrations(evidence, may_hold=not is_changed, knows_pace=np.ptp(evidence.silences) == 0)
    )
    answers = [fit.chances(waiting) for fit in fits]
    chance = (
        sum(fit.weight * own for fit, (own, _) in zip(fits, answers, strict=True)) if fits else before.reading.chance
    )
    shape = ErrorShape.of(arrived) if model.shape else None
    outcomes = with_labels(model.outcomes(said, np.asarray(chance), now.weights, shape), now)
    never, always = (model.outcomes(said, np.full(len(now), end), now.weights * is_out) for end in (0.0, 1.0))
    # What the reference says of its own misses counts for the rows that are left, as far as its concept still holds.
    holds = sum(fit.weight for fit in fits if fit.concept_holds)
    left = holds * float(np.average(is_out, weights=now.weights)) / (1 + worth / HALVING_LABELS)
    figures = {}
    for name, (value, gradient) in measured(now.said, outcomes, before.figures).items():
        variance = _noise(outcomes, gradient, now) * (1 + is_out.sum() / len(arrived) if shape else 1)
        slope = np.einsum("ij,ij->i", always.mass - never.mass, gradient)
        for fit, (own, levers) in zip(fits, answers, strict=True):
            reach = (slope * own * (1 - own)) @ levers
            variance += fit.weight * (reach @ fit.covariance @ reach + (slope @ (own - chance)) ** 2)
        correction, error = before.corrections[name]
        figures[name] = Figure.around(value + left * correction, (variance + (left * error) ** 2) ** 0.5)
    return Estimate(figures, before.reading, outcomes)


def _noise(outcomes: Outcomes, gradient: Floats, rows: ScoredRows) -> float:
    """Gives the variance of a metric that comes of drawing each row's outcome by its chances."""
    moved = outcomes.mass * gradient
    means = moved @ np.ones(moved.shape[1])
    return max(float(rows.weights @ np.einsum("ij,ij->i", moved, gradient) - means @ means), 0.0)
