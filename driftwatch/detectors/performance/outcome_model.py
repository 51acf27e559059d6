"""Learns from the reference what outcome to expect of a row, given its features and what the served model said.

The output is calibrated by a spline, and boosted trees correct that from the features. The target is the label of two
classes, "was right" of many, and the size of the error of a quantity.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.performance.metrics import Outcomes
from driftwatch.detectors.performance.predictions import Predictions, expit, logit
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.table.columns import Numbers
from driftwatch.table.rows import Rows, unknown_stamps
from driftwatch.trees.binning import Binned, Bins
from driftwatch.trees.boosting import BOOSTED_TREE_LIMITS, BoostedTrees, fit_boosted_trees

#: The spline is straight between these quantiles of the output, and level beyond them. Rules of thumb.
KNOT_QUANTILES = (0.003, 0.2, 0.5, 0.75, 0.9, 0.97, 0.997)
#: The penalty on the spline's values, and the most Newton steps. Rules of thumb.
SPLINE_PENALTY, MAX_NEWTON_STEPS = 0.05, 25
#: The rows are cut into so many stretches, each predicted by trees that have not seen it.
FOLDS = 4
#: An error counts as at most twice this quantile of the errors, so that an outlier does not set the scale.
ERROR_CEILING_QUANTILE = 0.995
#: The size of an error rests on interactions, such as those of a place, which no first split shows. Rules of thumb.
ERROR_TREE_LIMITS = BOOSTED_TREE_LIMITS._replace(depth=6, gain=0.1)
#: A quantity's possible errors are the means between these quantiles of the reference's, finer in the tails.
ERROR_QUANTILES = (0.005, 0.025, 0.08, 0.18, 0.32, 0.5, 0.68, 0.82, 0.92, 0.975, 0.995)


@dataclass(frozen=True)
class Spline:
    """A piecewise linear map from the served model's output to the log-odds of the target."""

    knots: Floats
    links: Floats

    @classmethod
    def fit(cls, values: Floats, target: Floats, weights: Floats) -> Spline:
        knots = np.unique(np.quantile(values, KNOT_QUANTILES, method="inverted_cdf"))
        basis = hats(values, knots)
        base = float(logit(np.average(target, weights=weights)))
        links, penalty = np.zeros(len(knots)), SPLINE_PENALTY * np.eye(len(knots))
        for _ in range(MAX_NEWTON_STEPS):
            chance = expit(base + basis @ links)
            curvature = basis.T * (weights * chance * (1 - chance)) @ basis + penalty
            step = np.linalg.solve(curvature, basis.T @ (weights * (target - chance)) - penalty @ links)
            links += step / max(np.abs(step).max() / 2, 1)
            if np.abs(step).max() < 1e-3:
                break
        return cls(knots, base + links)

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self.knots, self.links))


@dataclass(frozen=True)
class ErrorShape:
    """The distribution of a quantity's errors, each divided by the size that was expected of it."""

    nodes: Floats
    chances: Floats

    @classmethod
    def of(cls, errors: Floats) -> ErrorShape:
        parts = np.split(np.sort(errors), np.rint(np.multiply(ERROR_QUANTILES, len(errors))).astype(int))
        sizes = np.array([len(part) for part in parts])
        return cls(np.array([part.sum() for part in parts]) / sizes.clip(1), sizes / len(errors))


@dataclass(frozen=True)
class OutcomeModel:
    """Gives a row its link, the log-odds of its target, and from that the chance of each outcome."""

    spline: Spline
    output_bins: Bins
    trees: BoostedTrees
    links: Floats  # of the reference's rows, each by trees that have not seen it
    #: For a quantity: the error that has a target of 1, and the errors' shape.
    ceiling: float
    shape: ErrorShape | None
    #: For many classes: how often a wrong decision for one class stood for each other.
    confusion: Floats | None

    @classmethod
    def learn(cls, known: ScoredRows, binned: Binned) -> OutcomeModel:
        """Learns from labelled rows and their binned features."""
        said, task, ceiling = known.said, known.served.task, 1.0
        if task == "quantity":
            sizes = np.abs(known.labels - said.value)
            ceiling = 2 * float(np.quantile(sizes, ERROR_CEILING_QUANTILE)) or float(sizes.max()) or 1.0
            target = np.minimum(sizes / ceiling, 1)
        else:
            target = target_of(known)
        weights = known.weights / known.weights.min()
        spline, outputs = Spline.fit(said.value, target, weights), _outputs(said)
        bins = Bins.learn(outputs, dict.fromkeys(outputs.columns, "number"))
        fold = np.arange(len(known)) * FOLDS // len(known)
        start = np.exp(spline(said.value))
        limits = ERROR_TREE_LIMITS if task == "quantity" else BOOSTED_TREE_LIMITS
        trees, chances = fit_boosted_trees(
            beside(binned, bins.apply(outputs)), target, fold, start, weights, limits=limits
        )
        shape = (
            ErrorShape.of((known.labels - said.value) / (ceiling * expit(logit(chances))))
            if task == "quantity"
            else None
        )
        return cls(
            spline, bins, trees, logit(chances), ceiling, shape, _confusion(known) if task == "classes" else None
        )

    def binned(self, said: Predictions, features: Binned) -> Binned:
        """Gives the features together with the served model's outputs."""
        return beside(features, self.output_bins.apply(_outputs(said)))

    def links_of(self, said: Predictions, features: Binned) -> Floats:
        return np.asarray(self.spline(said.value) + np.log(self.trees.factors(self.binned(said, features))))

    def outcomes(self, said: Predictions, chance: Floats, weights: Floats, shape: ErrorShape | None = None) -> Outcomes:
        """Spreads each row's weight over its outcomes, given the `chance` of its target.

        A quantity's last outcome has no mass, and is there to take a known label.
        """
        if shape := shape or self.shape:
            values = said.value[:, None] + np.outer(chance * self.ceiling, np.append(shape.nodes, 0))
            return Outcomes(np.outer(weights, np.append(shape.chances, 0)), values)
        if self.confusion is None:
            return Outcomes(np.column_stack([weights * (1 - chance), weights * chance]))
        rows, others = np.arange(len(said)), self.confusion[said.decision]
        if said.probabilities is not None:
            stated = said.probabilities.copy()
            stated[rows, said.decision] = 0
            others = others + stated / stated.sum(axis=1, keepdims=True).clip(1e-12)
        mass = others * (weights * (1 - chance) / others.sum(axis=1))[:, None]
        mass[rows, said.decision] = weights * chance
        return Outcomes(mass)


def target_of(rows: ScoredRows) -> Floats:
    """Gives the label of two classes, and of more whether the decision was right. It is NaN without a label."""
    if rows.served.task == "binary":
        return rows.labels
    return np.where(rows.has_label, rows.labels == rows.said.decision, np.nan)


def with_labels(outcomes: Outcomes, rows: ScoredRows) -> Outcomes:
    """Puts the labels that are known into the place of those rows' chances."""
    known, mass = np.flatnonzero(rows.has_label), outcomes.mass.copy()
    mass[known] = 0
    if outcomes.values is None:
        mass[known, rows.labels[known].astype(np.int64)] = rows.weights[known]
        return Outcomes(mass)
    values = outcomes.values.copy()
    mass[known, -1], values[known, -1] = rows.weights[known], rows.labels[known]
    return Outcomes(mass, values)


def hats(values: Floats, knots: Floats) -> Floats:
    """Gives the basis of the functions that are straight between some knots and level beyond, as rows x knots."""
    return np.column_stack([np.interp(values, knots, hat) for hat in np.eye(len(knots))])


def beside(first: Binned, second: Binned) -> Binned:
    return Binned(Bins((*first.bins.columns, *second.bins.columns)), np.vstack([first.by_column, second.by_column]))


def _outputs(said: Predictions) -> Rows:
    columns = {"\0value": said.value}
    if said.decision is not None:
        columns["\0decision"] = said.decision.astype(np.float64)
    if said.probabilities is not None and said.probabilities.shape[1] > 2:
        second, first = np.partition(said.probabilities, -2, axis=1)[:, -2:].T
        columns["\0margin"] = first - second
    return Rows({name: Numbers(values) for name, values in columns.items()}, unknown_stamps(len(said)))


def _confusion(known: ScoredRows) -> Floats:
    width = known.served.width
    counts = np.zeros((width, width))
    np.add.at(
        counts, (np.asarray(known.said.decision), known.labels.astype(np.int64)), known.weights / known.weights.mean()
    )
    counts += counts.sum(axis=0) / len(known) + 1e-9  # one row more of each decision, with any label
    np.fill_diagonal(counts, 0)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
