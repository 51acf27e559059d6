"""Imitates the reference's model from the features, to say what it would have said of rows that another has served.

Without labels, a new model's disagreement with the old one has two readings: it is noise, or it is knowledge that the
old one lacked. A better model still agrees with the old one on average, so the second reading needs that agreement.
The method is this project's own.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.performance.metrics import Outcomes
from driftwatch.detectors.performance.outcome_model import OutcomeModel
from driftwatch.detectors.performance.predictions import Predictions, expit
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.trees.binning import Binned
from driftwatch.trees.boosting import fit_boosted_trees
from driftwatch.trees.criteria import criterion_for
from driftwatch.trees.grower import grow_tree

#: The trees learn from about so many rows, for so many rounds. Rules of thumb.
MAX_TRAINING_ROWS, MAX_ROUNDS = 8000, 25
#: The outputs between these quantiles are mapped to the middle of 0 to 1, where log-odds are nearly straight.
OUTPUT_QUANTILES, TARGET_MARGIN = (0.002, 0.998), 0.2
#: Outputs that follow the inputs less than this part of how they did cannot be those of a better model.
MIN_CREDIBLE_AGREEMENT = 0.35
#: A leaf of the tree for many classes has so many rows, and its split gains this much. Rules of thumb.
LEAF_ROWS, MIN_SPLIT_GAIN = 20, 5.0


@dataclass(frozen=True)
class Agreement:
    """How far some outputs follow what is imitated of their rows. Of the reference's own, that is about 1."""

    slope: float
    error: float
    scatter: float  # the variance of the outputs that is left
    level: float = 0.0  # by how much they exceed the imitation


@dataclass(frozen=True)
class Reading:
    """One reading of a changed model's outputs: the chance of each row's target, and the outputs that it builds on."""

    said: Predictions
    chance: Floats


class Mimic(ABC):
    """An imitation of the reference's model."""

    #: What it says of the reference's own rows, without having seen them. One row of numbers for each.
    of_reference: Floats

    @abstractmethod
    def imitate(self, binned: Binned) -> Floats:
        """Says what the reference's model would have said of some rows, in the form of `of_reference`."""

    @abstractmethod
    def agreement(self, said: Predictions, imitated: Floats, weights: Floats) -> Agreement: ...

    @abstractmethod
    def stand_in(self, said: Predictions, imitated: Floats) -> Predictions:
        """Turns an imitation into predictions that can be scored like those that were `said`."""

    @abstractmethod
    def outcomes(self, model: OutcomeModel, rows: ScoredRows, binned: Binned, imitated: Floats) -> Outcomes:
        """Gives the outcomes to expect of some rows from their features alone."""

    @abstractmethod
    def readings(
        self, model: OutcomeModel, rows: ScoredRows, binned: Binned, imitated: Floats, share: float
    ) -> list[Reading]:
        """Reads outputs that have this `share` of the old agreement: first as noise, then as knowledge if it can be."""


def mimic_of(known: ScoredRows, binned: Binned) -> Mimic:
    return ClassMimic(known, binned) if known.served.task == "classes" else NumberMimic(known, binned)


class NumberMimic(Mimic):
    """Imitates a score's log-odds, or a quantity, by boosted trees."""

    def __init__(self, known: ScoredRows, binned: Binned) -> None:
        values, place = known.said.value, np.arange(len(known))
        low, high = np.quantile(values, OUTPUT_QUANTILES)
        unit = (high - low or 1) / (1 - 2 * TARGET_MARGIN)
        stride = -(-len(known) // MAX_TRAINING_ROWS)
        fold = np.where(place % stride == 0, place // stride // 10 % 2, -1)
        target = ((values - low) / unit + TARGET_MARGIN).clip(0, 1)
        self._trees, expected = fit_boosted_trees(binned, target, fold, max_rounds=MAX_ROUNDS)
        # Few trees fall short of the extremes, which a straight line mends.
        self._line = _line_through(expected, values, known.weights)
        self.of_reference = self._line[0] + self._line[1] * expected
        self._scatter = float(np.average((values - self.of_reference) ** 2, weights=known.weights))
        decided = 0 if known.said.decision is None else known.said.decision.mean()
        self._cut = np.quantile(self.of_reference, 1 - decided) if decided else math.inf

    def imitate(self, binned: Binned) -> Floats:
        return np.asarray(self._line[0] + self._line[1] * self._trees.predict(binned))

    def agreement(self, said: Predictions, imitated: Floats, weights: Floats) -> Agreement:
        level, slope = _line_through(imitated, said.value, weights)
        left = said.value - level - slope * imitated
        centred = imitated - np.average(imitated, weights=weights)
        spread = float(weights @ centred**2)
        error = float(np.linalg.norm(weights * centred * left)) / spread if spread > 1e-12 * weights.sum() else math.inf
        excess = float(np.average(said.value - imitated, weights=weights))
        return Agreement(slope, error, float(np.average(left**2, weights=weights)), excess)

    def stand_in(self, said: Predictions, imitated: Floats) -> Predictions:
        chances = np.column_stack([expit(-imitated), expit(imitated)])
        return Predictions(
            imitated,
            None if said.decision is None else (imitated >= self._cut).astype(np.int64),
            None if said.scores is None else np.column_stack([-imitated, imitated]),
            None if said.probabilities is None else chances,
            said.costs,
        )

    def outcomes(self, model: OutcomeModel, rows: ScoredRows, binned: Binned, imitated: Floats) -> Outcomes:
        reading = self._reading(model, rows, binned, imitated, self._scatter)
        return model.outcomes(reading.said, reading.chance, rows.weights)

    def readings(
        self, model: OutcomeModel, rows: ScoredRows, binned: Binned, imitated: Floats, share: float
    ) -> list[Reading]:
        level, slope = _line_through(imitated, rows.said.value, rows.weights)
        left = rows.said.value - level - slope * imitated
        scatter = float(np.average(left**2, weights=rows.weights))
        # What is left holds the old model's own rest, times the slope, and noise. This is the regression on it.
        kept = min(slope**2 * self._scatter / scatter, 1) if scatter > 1e-12 else 0.0
        rest = left * kept / slope if kept else 0
        found = [self._reading(model, rows, binned, imitated + rest, self._scatter * (1 - kept))]
        if share >= MIN_CREDIBLE_AGREEMENT:
            rescaled = [imitated + left / slope] if slope >= MIN_CREDIBLE_AGREEMENT / 2 else []
            found += [self._reading(model, rows, binned, values, 0) for values in (*rescaled, rows.said.value)]
        return found

    def _reading(self, model: OutcomeModel, rows: ScoredRows, binned: Binned, values: Floats, doubt: float) -> Reading:
        """Takes the old model to have said these `values`, give or take the root of `doubt`."""
        said = self.stand_in(rows.said, values)
        links = model.links_of(said, binned)
        if model.shape:
            return Reading(said, np.hypot(expit(links), math.sqrt(2 * doubt / math.pi) / model.ceiling))
        steps = (model.spline(values + sign * doubt**0.5) - model.spline(values) for sign in (-1, 1))
        return Reading(said, np.mean([expit(links + step) for step in steps], axis=0))


class ClassMimic(Mimic):
    """Imitates a choice among many classes by one tree. A row's numbers are the shares of the choices in its leaf."""

    def __init__(self, known: ScoredRows, binned: Binned) -> None:
        decision, width = known.said.decision, known.served.width
        assert decision is not None
        names, half = tuple(map(str, range(width))), np.arange(len(known)) // 10 % 2 == 0
        criterion = criterion_for("shannon", width, 2)
        self._tree = grow_tree(
            binned.take(half), decision[half], names, criterion, leaf_size=LEAF_ROWS, gain=MIN_SPLIT_GAIN
        )
        leaves = self._tree.leaves(binned)
        decided, labelled = (np.zeros((len(self._tree), width)) for _ in range(2))
        np.add.at(decided, (leaves, decision), known.weights)
        np.add.at(labelled, leaves, known.outcomes.mass)
        self._decided, self._labelled = ((own + own.mean(axis=0) / LEAF_ROWS + 1e-9) for own in (decided, labelled))
        self._shares = self._labelled.sum(axis=0) / self._labelled.sum()
        without_own = self._decided[leaves] - np.eye(width)[decision] * known.weights[:, None]
        self.of_reference = _shares_of(without_own.clip(0))

    def imitate(self, binned: Binned) -> Floats:
        return _shares_of(self._decided)[self._tree.leaves(binned)]

    def agreement(self, said: Predictions, imitated: Floats, weights: Floats) -> Agreement:
        assert said.decision is not None
        by_chance = imitated @ np.bincount(said.decision, weights, imitated.shape[1]) / weights.sum()
        gain = imitated[np.arange(len(said)), said.decision] - by_chance
        overall = weights @ imitated / weights.sum()
        most = float(np.average(np.einsum("ij,ij->i", imitated, imitated), weights=weights) - overall @ overall)
        if most < 1e-9:
            return Agreement(0.0, math.inf, 1.0)
        mean = float(np.average(gain, weights=weights))
        return Agreement(mean / most, float(np.linalg.norm(weights * (gain - mean)) / weights.sum()) / most, 1.0)

    def stand_in(self, said: Predictions, imitated: Floats) -> Predictions:
        chances = None if said.probabilities is None else imitated
        return replace(said, decision=imitated.argmax(axis=1), scores=chances, probabilities=chances)

    def outcomes(self, model: OutcomeModel, rows: ScoredRows, binned: Binned, imitated: Floats) -> Outcomes:
        return Outcomes(_shares_of(self._labelled)[self._tree.leaves(binned)] * rows.weights[:, None])

    def readings(
        self, model: OutcomeModel, rows: ScoredRows, binned: Binned, imitated: Floats, share: float
    ) -> list[Reading]:
        as_before, kept = expit(model.links_of(rows.said, binned)), min(max(share, 0), 1)
        chances = [kept * as_before + (1 - kept) * self._shares[rows.said.decision]]
        return [Reading(rows.said, each) for each in chances + [as_before] * (share >= MIN_CREDIBLE_AGREEMENT)]


def _shares_of(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _line_through(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """Gives the level and the slope of the weighted least-squares line. It is level if `x` does not vary."""
    centre = np.average(x, weights=weights)
    spread = weights @ (x - centre) ** 2
    slope = float((weights * (x - centre)) @ y / spread) if spread > 1e-18 * weights.sum() else 0.0
    return float(np.average(y, weights=weights) - slope * centre), slope
