"""Models of the label given the features, whose residuals the concept test compares between the samples.

They are fitted on the pooled sample, and never see which sample a row is from. The finer ones are cross-fitted, as in
Chernozhukov et al. (2018), "Double/debiased machine learning for treatment and structural parameters". The weighting of
the residuals is this project's own.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.regions.findings import Hypothesis
from driftwatch.stats.cross_fitting import folds_of
from driftwatch.stats.pooled_sample import FOREST_STREAM, TRAINING_STREAM, PooledSample
from driftwatch.stats.power import CLAIMED_REGION_SHARE, SQUARED_SHIFT_PER_HELLINGER, smallest_change
from driftwatch.trees.boosting import boosted_probability
from driftwatch.trees.classes import Classes
from driftwatch.trees.criteria import Criterion, criterion_for
from driftwatch.trees.forest import FULL_FOREST, SMALL_FOREST, ForestSize, forest_probabilities
from driftwatch.trees.grower import grow_tree

#: With more classes than this, one tree is too weak and boosting too slow, so a forest is used. A rule of thumb.
MAX_BOOSTED_CLASSES = 4
#: Added to a class's probability where a residual is divided by it, so that no one unlikely row outweighs the rest. A
#: rule of thumb.
RESIDUAL_SMOOTHING = 0.15
#: A numeric label's residuals are clipped at so many standard deviations. A rule of thumb.
MAX_RESIDUAL_DEVIATIONS = 3
#: A leaf of the cheap model holds at least one row in so many, within these bounds. Rules of thumb.
TARGET_CLASS_LEAVES, CLASS_LEAF_ROWS = 20, (10, 60)
#: What a split of the cheap model must gain. It is low, since a missed split costs more than a needless one. A rule of
#: thumb.
MIN_CLASS_GAIN = 3.0
#: Past so many rows, with so many of the rarest class, more hardly shrink the residuals. Rules of thumb.
ENOUGH_TRAINING_ROWS, ENOUGH_ROWS_OF_A_CLASS = 40_000, 4000
#: A sample is drawn only if it has at most one row in so many; a larger one saves too little.
MIN_THINNING = 2


@dataclass(frozen=True)
class Flow:
    """A direction in which labels can change: toward a class, from one other or from any; or up or down."""

    toward: str | None = None
    away: str | None = None
    rises: bool = True

    @classmethod
    def of(cls, hypothesis: Hypothesis) -> Flow:
        return cls(hypothesis.toward, hypothesis.away, hypothesis.rises)


@dataclass(frozen=True)
class LabelModel:
    """Each row's label, and what a model expected it to be."""

    classes: Classes
    outcomes: Floats  # rows x classes, 0 or 1; for a numeric label, one column with its rank from 0 to 1
    expected: Floats  # the model's estimate of the `outcomes`

    @property
    def is_numeric(self) -> bool:
        return len(self.outcomes.T) == 1

    @property
    def flows(self) -> list[Flow]:
        """The directions that are always tested: toward each class, or up and down for a numeric label."""
        return [Flow(), Flow(rises=False)] if self.is_numeric else [Flow(name) for name in self.classes.names]

    def residual(self, flow: Flow, smoothing: float = RESIDUAL_SMOOTHING) -> Floats:
        """Gives how far each label went the flow's way, weighted by how unlikely that was. Its mean is zero."""
        if self.is_numeric:
            errors = self.outcomes[:, 0] - self.expected[:, 0]
            limit = MAX_RESIDUAL_DEVIATIONS * errors.std()
            return np.clip(errors if flow.rises else -errors, -limit, limit)
        names = self.classes.names
        if flow.toward not in names or (flow.away is not None and flow.away not in names):
            return np.zeros(len(self.outcomes))
        arrived, chance = (part[:, names.index(flow.toward)] for part in (self.outcomes, self.expected))
        if flow.away is None:
            return (arrived - chance) / (chance + smoothing)
        stayed, other = (part[:, names.index(flow.away)] for part in (self.outcomes, self.expected))
        return (arrived * other - stayed * chance) / (chance + smoothing)

    def expected_of(self, flow: Flow) -> Floats | None:
        """Gives what the model expects of each row: the chance of the flow's class, or a numeric label's rank."""
        if self.is_numeric:
            return self.expected[:, 0]
        return self.expected[:, self.classes.names.index(flow.toward)] if flow.toward in self.classes.names else None

    def smallest_turn(self, z: float, effective_rows: float, min_effect: float) -> float:
        """Estimates the share of a region's labels that must turn to the rarest class for the change to reach `z`.

        The region has `CLAIMED_REGION_SHARE` of the rows. A quantity counts as turned if it rises by a quartile.
        """
        z = max(z, math.sqrt(SQUARED_SHIFT_PER_HELLINGER * min_effect * effective_rows))
        if self.is_numeric:
            noise = float(self.residual(Flow()).var())
            signal = min(0.25, MAX_RESIDUAL_DEVIATIONS * math.sqrt(noise))
            added = signal**2 / 2
        else:
            chance = self.expected[:, self.classes.counts().argmin()]
            weight = 1 / (chance + RESIDUAL_SMOOTHING)
            signal = float(np.mean((1 - chance) * weight) / np.mean(1 - chance))
            noise, added = float(np.mean(chance * (1 - chance) * weight**2)), float(np.mean(weight**2) / 2)
        return smallest_change(z, CLAIMED_REGION_SHARE * effective_rows, signal, noise, added)


def class_tree_model(pooled: PooledSample) -> tuple[LabelModel, Ints]:
    """Fits the cheap model, one classification tree, and also gives each row's leaf."""
    classes = pooled.classes.in_use()
    leaf_size = int(np.clip(len(pooled) // TARGET_CLASS_LEAVES, *CLASS_LEAF_ROWS))
    tree = grow_tree(
        pooled.binned,
        classes.codes,
        classes.names,
        _criterion(len(classes.names)),
        leaf_size=leaf_size,
        gain=MIN_CLASS_GAIN,
    )
    leaf, outcomes = tree.leaves(pooled.binned), _targets(pooled, classes)
    sums = tree.counts.T if outcomes.shape[1] == len(classes.names) else np.bincount(leaf, outcomes[:, 0])[None, :]
    return LabelModel(classes, outcomes, (sums / tree.counts.sum(axis=1)).take(leaf, axis=1).T), leaf


def finer_model(pooled: PooledSample, cheap: LabelModel, block: Ints) -> LabelModel:
    """Cross-fits boosted trees or, for many classes, a forest. Nothing is learnt from the rows of block -1.

    The folds are whole blocks, so that a row's copy in the same run cannot leak its label.
    """
    if cheap.outcomes.shape[1] > MAX_BOOSTED_CLASSES:
        return _forest_model(pooled, cheap, block, FULL_FOREST)
    return _boosted_model(pooled, cheap, block, None)


def quicker_model(pooled: PooledSample, cheap: LabelModel, block: Ints) -> LabelModel | None:
    """Stands in for a `finer_model` that would be slow: with a small forest, or by boosting on a sample of the rows."""
    if cheap.outcomes.shape[1] > MAX_BOOSTED_CLASSES:
        return _forest_model(pooled, cheap, block, SMALL_FOREST)
    sample = _training_sample(pooled, cheap, np.flatnonzero(block >= 0))
    return None if sample is None else _boosted_model(pooled, cheap, block, sample)


def _boosted_model(pooled: PooledSample, cheap: LabelModel, block: Ints, sample: Ints | None) -> LabelModel:
    width, fold = cheap.outcomes.shape[1], np.where(block < 0, -1, folds_of(block))
    fitted = cheap.outcomes[:, 1:] if width == 2 else cheap.outcomes
    expected = np.array([boosted_probability(pooled.binned, part, fold, sample) for part in fitted.T])
    if width == 2:
        expected = np.array([1 - expected[0], expected[0]])
    return replace(cheap, expected=(expected if width == 1 else expected / expected.sum(axis=0)).T)


def _forest_model(pooled: PooledSample, cheap: LabelModel, block: Ints, size: ForestSize) -> LabelModel:
    classes, random = cheap.classes, pooled.random(FOREST_STREAM)
    expected = forest_probabilities(pooled.binned, classes.codes, len(classes.names), block, random, size)
    return replace(cheap, expected=expected)


def _training_sample(pooled: PooledSample, cheap: LabelModel, rows: Ints) -> Ints | None:
    """Draws enough of some rows to learn the label from, or gives None if that takes most of them."""
    if len(rows) < MIN_THINNING * ENOUGH_TRAINING_ROWS:
        return None
    rarest = len(rows) if cheap.is_numeric else max(cheap.classes.take(rows).counts().min(), 1)
    thinning = min(len(rows) / ENOUGH_TRAINING_ROWS, rarest / ENOUGH_ROWS_OF_A_CLASS)
    if thinning < MIN_THINNING:
        return None
    return rows[pooled.random(TRAINING_STREAM).random(len(rows)) * thinning < 1]


def _criterion(classes: int) -> Criterion:
    return criterion_for("shannon", 2, classes)


def _targets(pooled: PooledSample, classes: Classes) -> Floats:
    """Gives what the models predict: an indicator for each class, or the mid-rank of a numeric label."""
    label = pooled.schema.label
    if label is None or not pooled.schema.has_numeric_label:
        return classes.indicators.astype(np.float64).T
    _, codes, counts = np.unique(pooled.rows.numbers(label), return_inverse=True, return_counts=True)
    return np.asarray(((np.cumsum(counts) - counts / 2) / len(pooled))[codes, None])
