"""A served model's metrics, as scikit-learn defines them, for outcomes that are known or only have a chance.

Each row spreads its weight over the outcomes that it may have. A metric comes with its gradient in those masses, which
is its influence function (Hampel, 1974, "The influence curve and its role in robust estimation"). Standard errors,
corrections and each row's part in a loss all follow from that.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.detectors.performance.predictions import Predictions

#: Those in which more is better. In the others less is, and a `bias` is best at zero.
GAINS = frozenset({"accuracy", "roc_auc", "average_precision", "precision", "recall", "f1"})
#: The calibration error is taken over so many equal ranges of the probability.
CALIBRATION_BINS = 10
EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Outcomes:
    """The outcomes that each row may have: its classes or, for a quantity, some `values`."""

    mass: Floats  # rows x outcomes: the row's weight times the outcome's chance
    values: Floats | None = None

    @classmethod
    def known(cls, labels: Floats, weights: Floats, width: int | None) -> "Outcomes":
        """Takes labels of so many classes or, without a `width`, of a quantity. A row without one has no mass."""
        if width is None:
            return cls((weights * ~np.isnan(labels))[:, None], np.nan_to_num(labels)[:, None])
        return cls((labels[:, None] == np.arange(width)) * weights[:, None])

    def within(self, rows: Bools) -> "Outcomes":
        """Leaves only some rows their mass."""
        return Outcomes(self.mass * rows[:, None], self.values)

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        """Joins rows end to end. Where some have fewer values, they get more without any mass."""
        width = max(each.mass.shape[1] for each in parts)

        def stacked(arrays: Iterable[Floats]) -> Floats:
            return np.vstack([np.pad(own, ((0, 0), (0, width - own.shape[1]))) for own in arrays])

        values = [each.values for each in parts if each.values is not None]
        return cls(stacked(each.mass for each in parts), stacked(values) if values else None)


class Measure(NamedTuple):
    value: float
    gradient: Floats  # rows x outcomes


def metric_names(said: Predictions) -> list[str]:
    """Lists the metrics that such predictions have."""
    if said.decision is None and said.scores is None:
        return ["mae", "rmse", "bias"]
    decides, ranks, has_chances = said.decision is not None, said.scores is not None, said.probabilities is not None
    return [
        *["accuracy"] * decides,
        *["roc_auc", "average_precision"] * ranks,
        *["precision", "recall", "f1"] * decides,
        *["log_loss", "brier", "calibration_error"] * has_chances,
        *["cost"] * (decides and said.costs is not None),
    ]


def measured(said: Predictions, outcomes: Outcomes, names: Iterable[str]) -> dict[str, Measure]:
    """Measures some metrics, but for those that these outcomes leave undefined, such as the AUC of one class."""
    found = {name: _METRICS[name](said, outcomes) for name in names} if outcomes.mass.any() else {}
    return {name: own for name, own in found.items() if own and np.isfinite(own.value)}


def _mean(losses: Floats, outcomes: Outcomes) -> Measure:
    total = outcomes.mass.sum()
    value = float(np.vdot(outcomes.mass, losses) / total)
    return Measure(value, (losses - value) / total)


def _least_mass(rows: Floats) -> float:
    """Gives the mass from which a class counts as present: half of the lightest row's."""
    return float(rows.min(where=rows > 0, initial=np.inf)) / 2


def _is_decided(said: Predictions, outcomes: Outcomes) -> Floats:
    assert said.decision is not None
    return np.eye(outcomes.mass.shape[1]).take(said.decision, axis=0)


def _errors(said: Predictions, outcomes: Outcomes) -> Floats:
    assert outcomes.values is not None
    return np.asarray(said.value[:, None] - outcomes.values)


def _rmse(said: Predictions, outcomes: Outcomes) -> Measure:
    square, gradient = _mean(_errors(said, outcomes) ** 2, outcomes)
    return Measure(square**0.5, gradient / (2 * square**0.5 or 1))


def _log_loss(said: Predictions, outcomes: Outcomes) -> Measure:
    assert said.probabilities is not None
    return _mean(-np.log(said.probabilities.clip(EPSILON, 1 - EPSILON)), outcomes)


def _brier(said: Predictions, outcomes: Outcomes) -> Measure:
    chances = said.probabilities
    assert chances is not None
    squares = np.einsum("ij,ij->i", chances, chances)[:, None] - 2 * chances + 1
    return _mean(squares / 2 if chances.shape[1] == 2 else squares, outcomes)


def _calibration_error(said: Predictions, outcomes: Outcomes) -> Measure:
    """The expected calibration error: of the positive class's probability, or of the likeliest of many."""
    chances = said.probabilities
    assert chances is not None
    which = np.ones(len(chances), np.int64) if chances.shape[1] == 2 else chances.argmax(axis=1)
    stated = chances[np.arange(len(chances)), which]
    misses = np.eye(chances.shape[1]).take(which, axis=0) - stated[:, None]
    bins = np.minimum(stated * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
    signs = np.sign(np.bincount(bins, np.einsum("ij,ij->i", outcomes.mass, misses)))
    return _mean(misses * signs[bins, None], outcomes)


def _cost(said: Predictions, outcomes: Outcomes) -> Measure | None:
    return None if said.costs is None else _mean(said.costs * (1 - _is_decided(said, outcomes)), outcomes)


def _hits_among(predicted_part: float) -> Callable[[Predictions, Outcomes], Measure]:
    """Makes precision (1), recall (0) or F1 (a half): of the positive class, or the mean over many."""

    def measure(said: Predictions, outcomes: Outcomes) -> Measure:
        mass, decision, width = outcomes.mass, said.decision, outcomes.mass.shape[1]
        assert decision is not None
        rows = np.arange(len(mass))
        hits = np.bincount(decision, mass[rows, decision], width)
        whole = mass @ np.ones(width)
        predicted, true = np.bincount(decision, whole, width), np.ones(len(mass)) @ mass
        counted = np.array([0.0, 1.0]) if width == 2 else 1.0 * (predicted + true > _least_mass(whole))
        among = predicted_part * predicted + (1 - predicted_part) * true
        rates = np.divide(hits, among, out=np.zeros(width), where=among > 0)
        scale = np.divide(counted / max(counted.sum(), 1), among, out=np.zeros(width), where=among > 0)
        gradient = -(scale * rates * (1 - predicted_part)) - (scale * rates * predicted_part)[decision, None]
        gradient[rows, decision] += scale[decision]
        return Measure(float(rates @ counted / max(counted.sum(), 1)), gradient)

    return measure


#: From the positive and the negative mass at each level of a score: a value, and its gradient in each of the two.
_Ranking = Callable[[Floats, Floats], tuple[float, Floats, Floats]]


def _area_under_roc(positive: Floats, negative: Floats) -> tuple[float, Floats, Floats]:
    ones, zeros = positive.sum(), negative.sum()
    below, above = (negative.cumsum() - negative / 2) / zeros, 1 - (positive.cumsum() - positive / 2) / ones
    value = float(positive @ below / ones)
    return value, (below - value) / ones, (above - value) / zeros


def _average_precision(positive: Floats, negative: Floats) -> tuple[float, Floats, Floats]:
    ones, hits = positive.sum(), positive[::-1].cumsum()[::-1]
    chosen = hits + negative[::-1].cumsum()[::-1]
    inverse = np.divide(1, chosen, out=np.zeros(len(chosen)), where=chosen > 0)
    precision = np.where(chosen > 0, hits * inverse, 1)
    value = float(positive @ precision / ones)
    diluted = (positive * precision * inverse).cumsum()
    return value, (precision + (positive * inverse).cumsum() - diluted - value) / ones, -diluted / ones


def _one_against_the_rest(ranking: _Ranking) -> Callable[[Predictions, Outcomes], Measure | None]:
    """Makes a metric of the scores' order: of the positive class, or the mean over those of many that occur."""

    def measure(said: Predictions, outcomes: Outcomes) -> Measure | None:
        mass, width = outcomes.mass, outcomes.mass.shape[1]
        whole = mass @ np.ones(width)
        least = _least_mass(whole)
        values, gradient, as_rest = [], np.zeros(mass.shape), np.zeros(len(mass))
        level: Ints
        for own, level in enumerate(said.levels, int(width == 2)):
            positive = np.bincount(level, mass[:, own]).astype(np.float64, copy=False)
            negative = (np.bincount(level, whole) - positive).clip(0)
            if min(positive.sum(), negative.sum()) > least:
                value, of_positive, of_negative = ranking(positive, negative)
                values.append(value)
                gradient[:, own] = (of_positive - of_negative).take(level)
                as_rest += of_negative.take(level)
        return Measure(float(np.mean(values)), (gradient + as_rest[:, None]) / len(values)) if values else None

    return measure


_METRICS: dict[str, Callable[[Predictions, Outcomes], Measure | None]] = {
    "accuracy": lambda said, outcomes: _mean(_is_decided(said, outcomes), outcomes),
    "roc_auc": _one_against_the_rest(_area_under_roc),
    "average_precision": _one_against_the_rest(_average_precision),
    "precision": _hits_among(1),
    "recall": _hits_among(0),
    "f1": _hits_among(0.5),
    "log_loss": _log_loss,
    "brier": _brier,
    "calibration_error": _calibration_error,
    "cost": _cost,
    "mae": lambda said, outcomes: _mean(np.abs(_errors(said, outcomes)), outcomes),
    "rmse": _rmse,
    "bias": lambda said, outcomes: _mean(_errors(said, outcomes), outcomes),
}
