"""What is learnt once about a served model, from the reference's rows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.compute.caching import cached_property
from driftwatch.detectors.performance.early_labels import Delays
from driftwatch.detectors.performance.feature_harm import effects_on
from driftwatch.detectors.performance.metrics import Outcomes, measured, metric_names
from driftwatch.detectors.performance.mimic import Mimic, mimic_of
from driftwatch.detectors.performance.outcome_model import OutcomeModel, with_labels
from driftwatch.detectors.performance.predictions import expit
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.detectors.performance.served_model import ServedModel
from driftwatch.stats.figures import Figure
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema
from driftwatch.table.settings import WAIT_COLUMN
from driftwatch.trees.binning import Binned, Bins

#: The models learn from about so many rows, among them up to half of a rare class. A rule of thumb.
MAX_LEARNING_ROWS = 16_000
#: The reference is cut into so many stretches, to see how much more they differ than by chance.
STRETCHES = 7
#: For short windows, each is halved up to so many times.
MAX_HALVINGS = 3
#: That counts from this ratio of variances, which chance gives once in 2,000. A new stretch then differs from
#: their mean by this factor of their variance, by Student's t for so few: (2.45 / 1.96)² · (1 + 1 / 7).
MIN_VARIANCE_RATIO, PREDICTION_FACTOR = 4.0, 1.8
#: With more classes than this, only these metrics are estimated; the others would cost more than all the rest.
MAX_CLASSES_FOR_ALL_ESTIMATES, CHEAP_METRICS = 10, ("accuracy", "precision", "recall", "f1")
#: A version is the reference's own if it served this share of its rows. A rule of thumb.
MIN_VERSION_SHARE = 0.05


class Baseline:
    """The reference's metrics, and the models by which those of other rows are estimated. Each is made on first use."""

    def __init__(self, served: ServedModel, schema: Schema, rows: Rows, bins: Bins) -> None:
        self.served, self.schema, self.bins = served, schema, bins
        self.every = self.scored(rows)
        self._variations: dict[int, dict[str, float]] = {}
        self._effects: dict[str, Floats] = {}
        self.names = metric_names(self.every.said)
        self.has_labels = bool(self.every.has_label.sum() >= MIN_SAMPLE_ROWS)

    def scored(self, rows: Rows) -> ScoredRows:
        return ScoredRows.of(self.served, rows, self.schema.entity).winsorised()

    @cached_property
    def watched(self) -> list[str]:
        """The metrics that open incidents. The first is the one whose change is explained."""
        if (chosen := self.served.settings.metric) in self.figures:
            return [str(chosen)]
        usual = {"binary": ("cost", "roc_auc", "f1"), "classes": ("accuracy",), "quantity": ("mae",)}[self.served.task]
        return [name for name in usual if name in self.figures]

    @cached_property
    def estimable(self) -> list[str]:
        is_cheap = len(self.served.classes) <= MAX_CLASSES_FOR_ALL_ESTIMATES
        return [name for name in self.figures if is_cheap or name in (*CHEAP_METRICS, *self.watched)]

    @cached_property
    def figures(self) -> dict[str, Figure]:
        return self.every.realised(self.names) if self.has_labels else {}

    @cached_property
    def figures_with_outliers(self) -> Mapping[str, Figure]:
        return self.every.with_outliers(self.figures)

    @cached_property
    def versions(self) -> frozenset[str]:
        """The model versions that the reference stands for. It is empty if its rows do not say."""
        counts = self.every.rows.categories(self.schema.model_version or "").counts()
        return frozenset(name for name, count in counts.items() if count >= MIN_VERSION_SHARE * len(self.every))

    @cached_property
    def known(self) -> ScoredRows:
        """The rows that the models learn from."""
        rows = self.every.take(self.every.has_label) if self.has_labels else self.every
        if len(rows) <= MAX_LEARNING_ROWS:
            return rows
        group = (
            rows.labels.astype(np.int64)
            if self.has_labels and self.served.task == "binary"
            else np.zeros(len(rows), int)
        )
        sizes = np.bincount(group)
        kept = np.minimum(MAX_LEARNING_ROWS / len(sizes) / sizes.clip(1), 1)[group]
        is_kept = np.random.default_rng(0).random(len(rows)) < kept
        return rows.reweighted(rows.weights / kept).take(is_kept)

    @cached_property
    def binned(self) -> Binned:
        return self.bins.apply(self.known.rows)

    @cached_property
    def model(self) -> OutcomeModel:
        return OutcomeModel.learn(self.known, self.binned)

    @cached_property
    def mimic(self) -> Mimic:
        return mimic_of(self.known, self.binned)

    @cached_property
    def delays(self) -> Delays | None:
        return delays_of(self.every)

    @cached_property
    def wander(self) -> dict[str, float]:
        """For each metric, the error of an estimate that comes of the concept's own moves within the reference."""
        known = self.known
        expected = self.model.outcomes(known.said, expit(self.model.links), known.weights)
        actual = with_labels(expected, known)
        found = measured(known.said, Outcomes(expected.mass, actual.values), self.estimable)
        misses = {name: np.einsum("ij,ij->i", actual.mass - expected.mass, own.gradient) for name, own in found.items()}
        return {name: _beyond_chance(own) for name, own in misses.items()}

    def effects(self, metric: str) -> Floats:
        """Says how each bin of each feature bears on a metric."""
        if metric not in self._effects:
            self._effects[metric] = effects_on(metric, self.known, self.binned)
        return self._effects[metric]

    def variation(self, records: float) -> dict[str, float]:
        """Says for each watched metric how much more than by chance it differs between stretches of the reference.

        They are about as short as so many `records`, so that a night's usual weakness is ordinary for a night's window.
        """
        halvings = np.ceil(np.log2(max(self.every.weights.sum() / STRETCHES / max(records, 1), 1)))
        if (count := STRETCHES * 2 ** int(min(halvings, MAX_HALVINGS))) not in self._variations:
            parts = self.every.influences(self.watched).items()
            self._variations[count] = {name: _beyond_chance(own, count) for name, (_, own) in parts}
        return self._variations[count]

    @cached_property
    def stand_in_figures(self) -> dict[str, tuple[float, float]]:
        """For each metric that an incident can name, what the mimic scores: as expected, and on the labels."""
        known, imitated = self.known, self.mimic.of_reference
        said = self.mimic.stand_in(known.said, imitated)
        outcomes = self.mimic.outcomes(self.model, known, self.binned, imitated), known.outcomes
        names = [name for name in self.figures if name in (*self.watched, "accuracy", "mae")]
        expected, actual = (measured(said, own, names) for own in outcomes)
        return {name: (expected[name].value, actual[name].value) for name in expected if name in actual}


def _beyond_chance(parts: Floats, stretches: int = STRETCHES) -> float:
    """Takes each row's part in a figure's error, and gives the spread of some stretches if it is beyond chance."""
    sums = np.bincount(np.arange(len(parts)) * stretches // len(parts), parts) * stretches
    between, by_chance = float(sums.var(ddof=1)), float(parts @ parts) * stretches
    least_ratio = 1 + (MIN_VARIANCE_RATIO - 1) * ((STRETCHES - 1) / (stretches - 1)) ** 0.5
    return float((PREDICTION_FACTOR * (between - by_chance)) ** 0.5) if between > least_ratio * by_chance else 0.0


def delays_of(rows: ScoredRows) -> Delays | None:
    """Learns each class's delays from rows whose wait is over, if they say how long their labels took."""
    if WAIT_COLUMN not in rows.rows.columns or rows.served.task == "quantity":
        return None
    return Delays.of(rows.labels, rows.rows.numbers(WAIT_COLUMN), rows.weights, rows.served.width)
