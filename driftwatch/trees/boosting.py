"""Predicts an outcome's probability out of sample, by cross-fitted gradient-boosted trees.

This is second-order boosting of the logistic loss (Chen and Guestrin, 2016, "XGBoost: A Scalable Tree Boosting
System"). Scaling the least gain by the outcome's noise is this project's own heuristic.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Bools, Codes, Floats, Ints
from driftwatch.compute.kernels import inlined, kernel
from driftwatch.trees.binning import Binned
from driftwatch.trees.criteria import GRADIENT, Criterion, cost_table
from driftwatch.trees.grower import grow_into
from driftwatch.trees.histogram import packed_pair, units_for
from driftwatch.trees.nodes import Nodes, blank_nodes
from driftwatch.trees.splitting import MAX_BINS, Limits, Scale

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
#: A product of probabilities is moved into a sum of logarithms once it is this small, long before it underflows.
MIN_LIKELIHOOD = 1e-100
U = np.uint64


@dataclass(frozen=True)
class BoostedTrees:
    """One boosted model for each fold, which together predict rows that none of them has seen."""

    base_odds: float
    trees: Nodes  # each array is folds x rounds x nodes

    def predict(self, binned: Binned, fold: int | None = None) -> Floats:
        """Gives each row's expected outcome, as the mean of the models' log-odds, or by the model of one `fold`.

        The bins must be those of the fit.
        """
        odds = self.base_odds * self.factors(binned, fold)
        return np.asarray(odds / (1 + odds))

    def factors(self, binned: Binned, fold: int | None = None) -> Floats:
        """Gives what the trees multiply each row's odds by."""
        factors, folds = np.ones(len(binned)), range(len(self.trees.column)) if fold is None else [fold]
        for each in folds:
            _take_steps(self.trees, each, binned.by_column, factors)
        return np.asarray(factors ** (1 / max(len(folds), 1)))


class _Outcomes(NamedTuple):
    """What is to be learnt of each row."""

    values: Floats
    weights: Floats
    fold: Ints
    is_fractional: bool


def boosted_probability(binned: Binned, outcome: Floats, fold: Ints, sample: Ints | None = None) -> Floats:
    """Predicts each row's outcome (from 0 to 1) with a model that never saw the row's fold.

    With a `sample` of the rows, the models learn from those alone.
    """
    if sample is None:
        return fit_boosted_trees(binned, outcome, fold)[1]
    trees, _ = fit_boosted_trees(binned.take(sample), outcome[sample], fold[sample])
    expected = np.empty(len(outcome))
    for each in range(-1, fold.max() + 1):
        rows = np.flatnonzero(fold == each)
        expected[rows] = trees.predict(binned.take(rows), each if 0 <= each <= fold[sample].max() else None)
    return expected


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
    With `start_odds` for each row, the trees only correct those, by their `factors`. Their depth is at most 7, so
    that a node's number is one byte.
    """
    known, folds, bins = np.flatnonzero(fold >= 0), int(fold.max()) + 1, binned.bins
    weights = np.ones(len(outcome)) if weights is None else weights
    truth, own = outcome[known], weights[known]
    base = ((own * truth).sum() + 0.5) / (own.sum() + 1)  # half a row of each outcome keeps the odds finite
    # As odds, a step is a factor for each leaf, and no row needs an exponential.
    odds = np.full((folds, len(outcome)), base / (1 - base) if start_odds is None else start_odds)
    best, rounds = odds.copy(), 0
    trees = blank_nodes((folds, max_rounds, 2 ** (limits.depth + 1)), bins.widest, 2)
    if bins.columns:
        outcomes = _Outcomes(
            np.array(outcome, np.float64), np.array(weights, np.float64), np.array(fold), bool((truth % 1).any())
        )
        table = cost_table(limits.criterion, 2, 0)
        rounds = _boost(
            binned.codes,
            binned.by_column,
            bins.starts,
            bins.ordered,
            outcomes,
            table,
            limits,
            patience,
            trees,
            odds,
            best,
        )
    best /= 1 + best
    expected: Floats = best.mean(axis=0)
    expected[known] = best.take(fold[known] * len(outcome) + known)
    return BoostedTrees(base / (1 - base), Nodes._make(part[:, :rounds].copy() for part in trees)), expected


@kernel
def _boost(
    codes: Codes,
    by_column: Codes,
    starts: Ints,
    ordered: Bools,
    outcomes: _Outcomes,
    table: Floats,
    limits: Limits,
    patience: int,
    trees: Nodes,
    odds: Floats,
    best: Floats,
) -> int:
    """Grows `trees` round by round, and gives how many rounds are worth keeping.

    `odds` has each fold's model's odds for each row. Those of the best round are left in `best`.
    """
    rows, values = np.empty(len(codes) + 1, np.int64), np.empty(len(codes), np.int64)
    lowest, idle_rounds, best_rounds = np.inf, 0, 0
    for rounds in range(trees.column.shape[1]):
        loss = _held_out_loss(outcomes, odds)
        # A fractional outcome is less noisy than one of 0 or 1, so a smaller gain is worth as much.
        noise = _relative_noise(outcomes, odds) if outcomes.is_fractional else 1.0
        idle_rounds = 0 if loss < lowest - noise else idle_rounds + 1
        if loss < lowest:
            lowest, best_rounds = loss, rounds
            for fold in range(len(odds)):
                for row in range(len(codes)):
                    best[fold, row] = odds[fold, row]
        if idle_rounds == patience:
            break
        scaled = Limits(limits.criterion, limits.depth, limits.leaf_size, limits.gain * noise, limits.price)
        for fold in range(len(odds)):
            training, nodes = rows[: _list_training(outcomes.fold, fold, rows)], _tree(trees, fold, rounds)
            scale = _gradients(outcomes, odds[fold], values)
            grow_into(codes, starts, ordered, training, values, scale, table, scaled, nodes)
            _take_step(nodes, by_column, odds[fold])
    return best_rounds


@inlined
def _held_out_loss(outcomes: _Outcomes, odds: Floats) -> float:
    """Sums the weighted logistic loss of each row, under the model that does not learn from it."""
    loss, likelihood = 0.0, 1.0
    for row in range(len(outcomes.fold)):
        if outcomes.fold[row] < 0:
            continue
        own, truth = odds[U(outcomes.fold[row]), row], outcomes.values[row]
        if outcomes.is_fractional or outcomes.weights[row] != 1:
            loss += outcomes.weights[row] * (math.log(1 + own) - truth * math.log(own))
        else:  # many such rows share one logarithm
            likelihood *= (own if truth else 1.0) / (1 + own)
            if likelihood < MIN_LIKELIHOOD:
                loss, likelihood = loss - math.log(likelihood), 1.0
    return loss - math.log(likelihood)


@inlined
def _relative_noise(outcomes: _Outcomes, odds: Floats) -> float:
    """Gives the held-out squared error, relative to what outcomes of 0 or 1 would have."""
    errors = variances = 0.0
    for row in range(len(outcomes.fold)):
        if outcomes.fold[row] >= 0:
            own = odds[U(outcomes.fold[row]), row]
            probability = own / (1 + own)
            errors += (outcomes.values[row] - probability) ** 2
            variances += probability * (1 - probability)
    return max(errors / variances, MIN_RELATIVE_NOISE)


@inlined
def _list_training(fold: Ints, held_out: int, rows: Ints) -> int:
    """Lists the rows that one fold's model learns from, and counts them."""
    count = 0
    for row in range(len(fold)):
        rows[U(count)] = row
        count += (fold[row] >= 0) & (fold[row] != held_out)
    return count


@kernel
def _tree(trees: Nodes, fold: int, at: int) -> Nodes:
    column, left, cut, goes_left, totals = trees
    return Nodes(column[fold, at], left[fold, at], cut[fold, at], goes_left[fold, at], totals[fold, at])


@inlined
def _gradients(outcomes: _Outcomes, odds: Floats, values: Ints) -> Scale:
    """Packs each row's negative gradient and Hessian of the logistic loss into `values`."""
    gradients = hessians = 0.0
    for row in range(len(odds)):
        gradient, hessian = _derivatives(outcomes.values[row], outcomes.weights[row], odds[row])
        gradients, hessians = gradients + abs(gradient), hessians + hessian
    units = units_for(gradients, hessians)
    for row in range(len(odds)):
        gradient, hessian = _derivatives(outcomes.values[row], outcomes.weights[row], odds[row])
        values[row] = packed_pair(gradient, hessian, units)
    return Scale(1, units[0], units[1])


@inlined
def _derivatives(outcome: float, weight: float, odds: float) -> tuple[float, float]:
    probability = odds / (1 + odds)
    return weight * (outcome - probability), weight * probability * (1 - probability)


@kernel
def _take_steps(trees: Nodes, fold: int, by_column: Codes, odds: Floats) -> None:
    """Multiplies each row's odds by the factors of all the trees of one fold's model."""
    for at in range(trees.column.shape[1]):
        _take_step(_tree(trees, fold, at), by_column, odds)


@kernel
def _take_step(nodes: Nodes, by_column: Codes, odds: Floats) -> None:
    """Adds one tree to a model, by multiplying each row's odds by the factor of its leaf."""
    # These trees are shallow and about full. So all rows take as many steps, and a leaf leads to itself.
    size, bins = nodes.goes_left.shape
    factors, depths, columns = np.empty(size), np.zeros(size, np.int64), np.zeros(size, np.int64)
    following = np.empty((size, MAX_BINS), np.uint8)
    node, count, levels = 0, 1, 0
    while node < count:
        if nodes.column[node] < 0:
            step = nodes.totals[node, 0] / (nodes.totals[node, 1] + BOOSTED_TREE_LIMITS.criterion.smoothing)
            factors[node] = math.exp(LEARNING_RATE * min(max(step, -MAX_NEWTON_STEP), MAX_NEWTON_STEP))
            for code in range(bins):
                following[node, code] = node
        else:
            left, columns[node], count = nodes.left[node], nodes.column[node], count + 2
            depths[left] = depths[left + 1] = depths[node] + 1
            levels = max(levels, depths[left])
            for code in range(bins):
                following[node, code] = left + 1 - nodes.goes_left[node, code]
        node += 1
    ends = np.zeros(len(odds), np.uint8)
    for _ in range(levels):
        for row in range(len(odds)):
            ends[row] = following[ends[row], by_column[U(columns[ends[row]]), row]]
    for row in range(len(odds)):
        odds[row] *= factors[ends[row]]
