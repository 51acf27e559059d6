"""Predicts an outcome's probability out of sample, by cross-fitted gradient-boosted trees.

This is second-order boosting of the logistic loss (Chen and Guestrin, 2016, "XGBoost: A Scalable Tree Boosting
System"). Scaling the least gain by the outcome's noise is this project's own heuristic.
"""

import math
from dataclasses import dataclass
from itertools import chain

import numpy as np

from driftwatch.compute.arrays import Codes, Floats, Ints
from driftwatch.compute.kernels import kernel
from driftwatch.trees.binning import Binned
from driftwatch.trees.criteria import GRADIENT, Criterion
from driftwatch.trees.grower import grow_on_gradients
from driftwatch.trees.histogram import Packed, pack
from driftwatch.trees.nodes import Nodes, descend
from driftwatch.trees.splitting import Limits

#: The share of each tree's Newton step that is taken. A rule of thumb.
LEARNING_RATE = 0.3
#: The most trees in one model. A rule of thumb; early stopping usually ends it sooner.
MAX_BOOSTING_ROUNDS = 60
#: Boosting stops after so many rounds in a row that do not lower the held-out loss. A rule of thumb.
EARLY_STOPPING_ROUNDS = 4
#: The largest Newton step of a leaf, in log-odds. A rule of thumb, against leaves with almost no weight.
MAX_NEWTON_STEP = 4
#: The least variance assumed for a fractional outcome, relative to that of a 0/1 outcome. A rule of thumb.
MIN_RELATIVE_NOISE = 0.01
#: The shape of each tree; `smoothing` is the L2 penalty on a leaf's value. All are rules of thumb.
BOOSTED_TREE_LIMITS = Limits(Criterion(GRADIENT, smoothing=5.0), depth=4, leaf_size=2.0, gain=1.0)


@dataclass(frozen=True)
class BoostedTrees:
    """One boosted model for each fold, which together predict rows that none of them has seen."""

    base_odds: float
    trees: list[list[Nodes]]  # for each round, the tree of each fold's model

    def predict(self, binned: Binned) -> Floats:
        """Gives each row's expected outcome, as the mean of the models' log-odds. The bins must be those of the fit."""
        odds = self.base_odds * self.factors(binned)
        return np.asarray(odds / (1 + odds))

    def factors(self, binned: Binned) -> Floats:
        """Gives what the trees multiply each row's odds by."""
        factors = np.ones(len(binned))
        for nodes in chain.from_iterable(self.trees):
            _take_step(nodes, binned.by_column, BOOSTED_TREE_LIMITS.criterion.smoothing, factors)
        return np.asarray(factors ** (1 / len(self.trees[0]) if self.trees else 1))


def boosted_probability(binned: Binned, outcome: Floats, fold: Ints) -> Floats:
    """Predicts each row's outcome (from 0 to 1) with a model that never saw the row's fold."""
    return fit_boosted_trees(binned, outcome, fold)[1]


def fit_boosted_trees(
    binned: Binned,
    outcome: Floats,
    fold: Ints,
    start_odds: Floats | None = None,
    weights: Floats | None = None,
    max_rounds: int = MAX_BOOSTING_ROUNDS,
    patience: int = EARLY_STOPPING_ROUNDS,
    limits: Limits = BOOSTED_TREE_LIMITS,
) -> tuple[BoostedTrees, Floats]:
    """Fits a model without each fold, and also gives each row's prediction by the model that never saw it.

    No model learns from the rows of fold -1. Boosting stops when the predictions for the others stop improving.
    With `start_odds` for each row, the trees only correct those, by their `factors`.
    """
    known, folds = np.flatnonzero(fold >= 0), int(fold.max()) + 1
    training = [known[fold[known] != held_out] for held_out in range(folds)]
    truth = outcome[known]
    weights = np.ones(len(outcome)) if weights is None else weights
    own = weights[known]
    base = ((own * truth).sum() + 0.5) / (own.sum() + 1)  # half a row of each outcome keeps the odds finite
    # As odds, a step is a factor for each leaf, and no row needs an exponential.
    odds = np.full((folds, len(outcome)), base / (1 - base) if start_odds is None else start_odds)
    held_out_cells = fold[known] * len(outcome) + known
    best, lowest, idle_rounds = odds.copy(), np.inf, 0
    rounds: list[list[Nodes]] = []
    best_rounds = 0
    is_fractional = bool((truth != np.rint(truth)).any())
    for _ in range(max_rounds if binned.bins.columns else 0):
        held_out = odds.take(held_out_cells)
        loss = (own * np.log(1 + held_out)).sum() - (own * truth) @ np.log(held_out)
        noise = 1.0
        if is_fractional:  # less noisy than a 0/1 outcome, so a smaller gain is worth as much
            probability = held_out / (1 + held_out)
            noise = max(
                float(np.mean((truth - probability) ** 2) / np.mean(probability * (1 - probability))),
                MIN_RELATIVE_NOISE,
            )
        idle_rounds = 0 if loss < lowest - noise else idle_rounds + 1
        if loss < lowest:
            best[:], lowest, best_rounds = odds, loss, len(rounds)
        if idle_rounds == patience:
            break
        rounds.append([])
        for model, rows in enumerate(training):
            nodes = grow_on_gradients(
                binned, rows, _gradients(outcome, odds[model], weights), limits._replace(gain=limits.gain * noise)
            )
            _take_step(nodes, binned.by_column, BOOSTED_TREE_LIMITS.criterion.smoothing, odds[model])
            rounds[-1].append(nodes)
    best /= 1 + best
    expected: Floats = best.mean(axis=0)
    expected[known] = best.take(held_out_cells)
    return BoostedTrees(base / (1 - base), rounds[:best_rounds]), expected


@kernel
def _gradients(outcome: Floats, odds: Floats, weights: Floats) -> Packed:
    """Computes each row's negative gradient and Hessian of the logistic loss, packed into one integer."""
    gradients, hessians = np.empty(len(odds)), np.empty(len(odds))
    for row in range(len(odds)):
        probability = odds[row] / (1 + odds[row])
        gradients[row] = weights[row] * (outcome[row] - probability)
        hessians[row] = weights[row] * probability * (1 - probability)
    return pack(gradients, hessians)


@kernel
def _take_step(nodes: Nodes, by_column: Codes, smoothing: float, odds: Floats) -> None:
    """Adds one tree to a model, by multiplying each row's odds by the factor of its leaf."""
    factors, ends = np.empty(len(nodes.totals)), descend(nodes, by_column)
    for node in range(len(factors)):
        step = nodes.totals[node, 0] / (nodes.totals[node, 1] + smoothing)
        factors[node] = math.exp(LEARNING_RATE * min(max(step, -MAX_NEWTON_STEP), MAX_NEWTON_STEP))
    for row in range(len(odds)):
        odds[row] *= factors[np.uint64(ends[row])]
