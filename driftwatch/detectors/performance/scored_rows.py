"""Rows with what the served model said of them, their labels and their weights."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.detectors.performance.metrics import Outcomes, measured
from driftwatch.detectors.performance.predictions import Predictions
from driftwatch.detectors.performance.served_model import ServedModel
from driftwatch.stats.autocorrelation import autocorrelation_of
from driftwatch.stats.figures import Figure
from driftwatch.table.rows import Rows, concatenate

#: A smaller design effect is taken for the noise of its own estimate. A rule of thumb.
MIN_DESIGN_EFFECT = 1.3
#: An outlier is more than so many times as far from the median as this quantile of its sample. Rules of thumb.
OUTLIER_FACTOR, OUTLIER_QUANTILE = 10, 0.99


@dataclass(frozen=True)
class ScoredRows:
    """Some rows that have a usable prediction."""

    served: ServedModel
    rows: Rows
    said: Predictions
    labels: Floats  # NaN where there is none
    weights: Floats  # how many of the stream's records each row stands for
    entity: str | None
    is_winsorised: bool = False

    @classmethod
    def of(cls, served: ServedModel, rows: Rows, entity: str | None = None) -> ScoredRows:
        every = cls(served, rows, served.read(rows), served.labels_of(rows), rows.weights, entity)
        return every.take(~np.isnan(every.said.value))

    @classmethod
    def joined(cls, parts: Sequence[ScoredRows]) -> ScoredRows:
        return replace(
            parts[0],
            rows=concatenate([each.rows for each in parts]),
            said=reduce(Predictions.followed_by, (each.said for each in parts)),
            labels=np.concatenate([each.labels for each in parts]),
            weights=np.concatenate([each.weights for each in parts]),
        )

    def winsorised(self) -> ScoredRows:
        """Pulls in outliers among quantities and costs, one of which would hide any change in all other rows."""
        said, labels = self.said, self.labels
        if self.served.task == "quantity":
            errors = labels - said.value
            value, kept_errors = _winsorised(said.value), _winsorised(errors)
            if value is not said.value or kept_errors is not errors:
                return replace(self, said=Predictions(value), labels=value + kept_errors, is_winsorised=True)
        elif said.costs is not None:
            costs = np.column_stack([_winsorised(own) for own in said.costs.T])
            if (costs != said.costs).any():
                return replace(self, said=replace(said, costs=costs), is_winsorised=True)
        return self

    def with_outliers(self, realised: Mapping[str, Figure]) -> Mapping[str, Figure]:
        """Turns these rows' realised figures into those of the values as they were logged."""
        return self.of(self.served, self.rows, self.entity).realised(realised) if self.is_winsorised else realised

    def reweighted(self, weights: Floats) -> ScoredRows:
        return replace(self, weights=weights)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Bools | Ints) -> ScoredRows:
        if rows.dtype == bool and rows.all():
            return self
        parts = self.rows.take(rows), self.said.take(rows), self.labels[rows], self.weights[rows]
        return ScoredRows(self.served, *parts, self.entity, self.is_winsorised)

    @property
    def has_label(self) -> Bools:
        return ~np.isnan(self.labels)

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes.known(self.labels, self.weights, None if self.served.task == "quantity" else self.served.width)

    def influences(self, names: Iterable[str], said: Predictions | None = None) -> dict[str, tuple[float, Floats]]:
        """Gives some metrics of the labelled rows, each with every row's part in its error."""
        outcomes = self.outcomes
        found = measured(said or self.said, outcomes, names)
        return {name: (own.value, np.einsum("ij,ij->i", outcomes.mass, own.gradient)) for name, own in found.items()}

    def realised(self, names: Iterable[str]) -> dict[str, Figure]:
        """Measures some metrics on the labelled rows."""
        return {
            name: Figure.around(value, self.error_of(parts)) for name, (value, parts) in self.influences(names).items()
        }

    def error_of(self, parts: Floats) -> float:
        """Gives the standard error of a sum over the rows, which may come in runs or belong to few entities."""
        variance = float(parts @ parts)
        if (
            variance
            and (
                effect := autocorrelation_of((parts / variance**0.5 * len(parts))[None], may_step=True).design_effect[0]
            )
            > MIN_DESIGN_EFFECT
        ):
            variance *= float(effect)
        if self.entity:
            sums = np.bincount(self.rows.categories(self.entity).codes + 1, parts)[1:]
            variance = max(variance, float(sums @ sums))
        return float(variance**0.5)


def _winsorised(values: Floats) -> Floats:
    """Gives the same array if it has no outlier."""
    if not len(present := values[~np.isnan(values)]):
        return values
    middle = np.median(present)
    distances = np.abs(present - middle)
    reach = OUTLIER_FACTOR * np.quantile(distances, OUTLIER_QUANTILE, method="lower")
    return values.clip(middle - reach, middle + reach) if 0 < reach < distances.max() else values
