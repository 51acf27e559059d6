"""Gives each row of a new period its residual under a model of earlier periods, less the period's common shock.

A model that has never seen a period errs on all periods alike. A storm that delays all of a day's flights moves every
residual of that day; it is taken out as an offset in log-odds, as a fixed effect for each period would be.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.compute.kernels import kernel
from driftwatch.detectors.history.periods import PERIODS_IN_A_ROUND, History
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.chunk import Chunk, load_all
from driftwatch.table.column_types.base import TypeName
from driftwatch.table.columns import Column, Numbers
from driftwatch.table.rows import Rows, concatenate
from driftwatch.table.schema import Schema
from driftwatch.trees.binning import Bins
from driftwatch.trees.boosting import BoostedTrees, fit_boosted_trees

#: With many classes, only so many of the commonest are followed, each by a model of its own.
MAX_FOLLOWED_CLASSES = 4
#: A model learns from the latest so many rows, but from none of the last round, where an unknown step may lie.
TRAINING_ROWS = 20_000
#: The prior precision of a period's shock, which keeps it finite where a period has one class only.
SHOCK_PRECISION = 0.5
#: So many steps of Newton's method find that shock.
SHOCK_ITERATIONS = 6
#: How the name of a column of residuals begins. No user's field has a NUL in its name.
RESIDUAL = "\0residual "
#: The same for predictions, and for residuals with the shock left in, which only an anchored history has.
PREDICTED, ERROR = "\0predicted ", "\0error "
#: A number is also held against its moving average over about so many rows. A rule of thumb.
RECENT_ROWS = 64
#: In the place of a class, what is followed of a numeric label.
RANK = ""


def is_derived(column: str) -> bool:
    """Says whether a column of a period's rows is one that was added here."""
    return column.startswith(RESIDUAL)


def followed(history: History) -> list[str]:
    """Names the classes whose residuals the latest period has."""
    columns = history.periods[-1].chunk.load().columns if history.periods else {}
    return [name.removeprefix(RESIDUAL) for name in columns if name.startswith(RESIDUAL)]


def residuals_of(history: History, target: str) -> Floats:
    """Gives the residual of each row of all periods. It is NaN for a row without a label."""
    return history.column(RESIDUAL + target).as_numbers().values


def outcomes_of(history: History, target: str) -> Floats:
    """Says of each row whether it has a class, or gives its numeric label's rank in its period. NaN is no label."""
    label = str(history.schema.label)
    if target != RANK:
        return history.for_now(("has class", target), lambda: _has_class(target, history.column(label)))
    return np.concatenate(history.by_period("label ranks", None, lambda rows: ranks_of(rows.column(label))))


def add_residuals(history: History) -> None:
    """Gives the latest period its residuals. When the first round ends, all its periods get theirs, cross-fitted."""
    settled = history.settled
    if not settled:
        return
    training = max(len(settled) - PERIODS_IN_A_ROUND, min(len(settled), PERIODS_IN_A_ROUND))
    # A step matters to the models only as far as it lies among the periods that they learn from.
    end = settled[0].number + training
    changed = [
        (each.hypothesis, each.start, end if each.end is None else min(each.end, end))
        for each in history.box_steps
        if each.start < end
    ]
    key = settled[0].number, settled[-1].number, changed
    models = history.remembered("models", key, lambda: fitted_models(history, training))
    start = 0 if len(history) == training else len(history) - 1
    models.add_residuals(history, start, max(start - 1, 0))


@dataclass(frozen=True)
class _Model:
    target: str
    outcome: Callable[[Column], Floats]  # from 0 to 1, and NaN without a label
    trees: BoostedTrees
    cross_fitted: Floats  # the predictions for its own rows


@dataclass(frozen=True)
class LabelModels:
    """A model for each class that is followed, and the bins of their inputs."""

    bins: Bins
    models: tuple[_Model, ...]
    training: slice  # the rows that they were fitted on

    def errors(self, history: History, target: str) -> Floats | None:
        """Gives each row's residual for a class or `RANK`, with the period's shock left in. None without a model."""
        model = next((each for each in self.models if each.target == target), None)
        if model is None:
            return None

        def errors_in(rows: Rows) -> Floats:
            expected = model.trees.predict(self.bins.apply(_with_deviations(rows, history.schema)[0]))
            return model.outcome(rows.column(str(history.schema.label))) - expected

        return np.concatenate(history.by_period(f"errors {target}", self.bins, errors_in))

    def add_residuals(self, history: History, start: int, settling: int = 0) -> None:
        """Gives residuals to the periods from a place on. If that is 0, the first must be those of the fit.

        The moving averages begin at the earlier place `settling`, so that they have settled by then.
        """
        if not self.models:
            return
        sizes = history.sizes
        rows = concatenate(load_all(each.chunk for each in history.periods[settling:])) if settling else history.rows()
        skipped, is_new = int(sizes[settling:start].sum()), np.ones(sizes[start:].sum(), bool)
        predicted = np.empty((len(self.models), len(is_new)))
        if start == 0:
            predicted[:, self.training], is_new[self.training] = [each.cross_fitted for each in self.models], False
        if is_new.any():
            inputs = _with_deviations(rows, history.schema)[0].take(slice(skipped, None)).take(is_new)
            binned = self.bins.apply(inputs)
            predicted[:, is_new] = [each.trees.predict(binned) for each in self.models]
        for place, (first, end) in enumerate(pairwise([0, *np.cumsum(sizes[start:]).tolist()]), start):
            rows = history.periods[place].chunk.load()
            labels, added = rows.column(str(history.schema.label)), {}
            for model, own in zip(self.models, predicted, strict=True):
                outcome, expected = model.outcome(labels), own[first:end]
                added[RESIDUAL + model.target] = Numbers(_without_shock(outcome, expected))
                if history.anchor_periods:
                    added[PREDICTED + model.target] = Numbers(expected)
                    added[ERROR + model.target] = Numbers(outcome - expected)
            chunk = Chunk(rows.having({**rows.columns, **added}))
            history.periods[place] = replace(history.periods[place], chunk=chunk)


def fitted_models(history: History, periods: int) -> LabelModels:
    """Fits the models on the first so many periods, but not on known steps: a fault must not become the norm."""
    schema = history.schema
    if schema.label is None or not schema.features or not periods:
        return LabelModels(Bins(()), (), slice(0))
    place = history.period_of_row
    end = int(place.searchsorted(periods))
    usable, fold = slice(max(end - TRAINING_ROWS, 0), end), place % 2
    for step in history.box_steps:
        last = len(history) if step.end is None else history.place_of(step.end)
        fold[history.inside(step.hypothesis) & (place >= history.place_of(step.start)) & (place < last)] = -1
    rows, inputs = _with_deviations(history.rows().take(usable), schema)
    labels = rows.column(schema.label)
    fold = np.where(labels.missing, -1, fold[usable])
    if min((fold == 0).sum(), (fold == 1).sum()) < MIN_SAMPLE_ROWS:
        return LabelModels(Bins(()), (), slice(0))
    bins = Bins.learn(rows, inputs)
    binned = bins.apply(rows)
    models = (
        _Model(target, outcome, *fit_boosted_trees(binned, np.nan_to_num(outcome(labels)), fold))
        for target, outcome in _outcomes(labels, schema.has_numeric_label).items()
    )
    return LabelModels(bins, tuple(models), usable)


def _with_deviations(rows: Rows, schema: Schema) -> tuple[Rows, dict[str, TypeName]]:
    """Gives the models' inputs and their types: each feature, and each number's distance from its moving average.

    A price that is high for its own day often says more than the price itself, whose level wanders.
    """
    numbers = (name for name, kind in schema.features.items() if kind == "number")
    deviations = {f"\0{name}": Numbers(_deviations(np.ascontiguousarray(rows.numbers(name)))) for name in numbers}
    return rows.having({**rows.columns, **deviations}), {**schema.features, **dict.fromkeys(deviations, "number")}


@kernel
def _deviations(values: Floats) -> Floats:
    """Subtracts from each value the exponentially weighted mean of those before it."""
    deviations, mean, seen = np.empty(len(values)), 0.0, 0
    for row in range(len(values)):
        deviations[row] = values[row] - mean
        if abs(deviations[row]) < np.inf:  # `isfinite` would be optimised away
            seen += 1
            mean += deviations[row] * max(1 / seen, 2 / RECENT_ROWS)
            deviations[row] *= seen > 1
        else:
            deviations[row] = np.nan
    return deviations


def _outcomes(labels: Column, is_numeric: bool) -> dict[str, Callable[[Column], Floats]]:
    """Chooses what to follow: a quantity's rank, or the commonest classes."""
    if is_numeric:
        return {RANK: partial(_rank, np.sort(labels.as_numbers().present))}
    classes = list(labels.as_text().counts())
    # Of two classes one is enough, and it must be the same one in every round.
    classes = [max(classes)] if len(classes) <= 2 else classes[:MAX_FOLLOWED_CLASSES]
    return {name: partial(_has_class, name) for name in classes}


def _rank(known: Floats, labels: Column) -> Floats:
    values = labels.as_numbers().values
    ranks = (known.searchsorted(values) + known.searchsorted(values, "right") + 1) / 2 / (len(known) + 1)
    return np.where(np.isnan(values), np.nan, ranks)


def ranks_of(column: Column) -> Floats:
    """Gives each number's rank among them all, from 0 to 1."""
    return _rank(np.sort(column.as_numbers().present), column)


def _has_class(name: str, labels: Column) -> Floats:
    return labels.as_text().lookup(lambda own: float(own == name), np.nan)


@kernel
def _without_shock(outcome: Floats, predicted: Floats) -> Floats:
    """Gives the residuals once the predictions' log-odds are shifted to fit the period, by Newton's method."""
    odds, residuals, shock = np.empty(len(outcome)), np.empty(len(outcome)), 0.0
    for row in range(len(outcome)):
        expected = min(max(predicted[row], 1e-3), 1 - 1e-3)
        odds[row] = expected / (1 - expected)
    for _ in range(SHOCK_ITERATIONS + 1):  # the residuals are those from before each correction
        factor, slope, curvature = math.exp(shock), 0.0, 0.0
        for row in range(len(outcome)):
            expected, is_known = 1 - 1 / (1 + odds[row] * factor), outcome[row] == outcome[row]
            residuals[row] = outcome[row] - expected
            slope += outcome[row] - expected if is_known else 0.0
            curvature += expected * (1 - expected) if is_known else 0.0
        shock += min(max((slope - SHOCK_PRECISION * shock) / (curvature + SHOCK_PRECISION), -1.0), 1.0)
    return residuals
