"""The table of features: how far each column has moved, beside how far it ordinarily does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.comparison import Comparison, Verdict
from driftwatch.detectors.features.distances import STRETCHES, Distances, Habit, Habits, counts_by_part, habits_within
from driftwatch.detectors.features.figures import FEATURE, LABEL, PREDICTION, FeatureDrift
from driftwatch.detectors.features.histograms import SHARE_DIGITS, histograms
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.columns import Numbers
from driftwatch.table.rows import Rows
from driftwatch.trees.binning import Binned, Bins

#: The bins of a column that is no feature are learnt from about so many rows.
BINNING_ROWS = 4000


@dataclass(frozen=True)
class FeatureTable:
    """The columns of two samples, with what is needed to measure a part of their rows in the same way."""

    pooled: PooledSample  # without the rows that only oversampling kept
    binned: Binned
    habits: Habits
    sensitivity: Sensitivity

    @classmethod
    def of(
        cls,
        reference: Reference,
        pooled: PooledSample,
        habits: Habits | None,
        sensitivity: Sensitivity,
        has_labels: bool,
    ) -> "FeatureTable":
        """Takes the features, and each field of the prediction and the label that both samples have."""
        plain, schema = pooled.plain, pooled.schema
        outputs = (
            schema.prediction_fields if reference.has_predictions and not reference.has_borrowed_predictions else []
        )
        if schema.label and has_labels and min(plain.labelled.sizes) >= MIN_SAMPLE_ROWS:
            outputs = [*outputs, schema.label]
        binned = _side_by_side(plain.binned if schema.keeps_values else plain.binned.only(()), plain.rows, outputs)
        if habits is None:
            before = slice(plain.sizes[0])
            habits = _habits_of(binned.take(before), plain.rows.take(before), schema.entity, plain.sizes[1])
        return cls(plain, binned, habits, sensitivity)

    def measured(self) -> tuple[tuple[FeatureDrift, ...], dict[str, float]]:
        """Gives each column's figures, and its distance beyond chance. None has `drifted` yet."""
        if not self.binned.bins.columns:
            return (), {}
        counts = counts_by_part(self.binned, self.pooled.is_current.astype(np.int64), 2)
        figures, distances = self.figures(counts)
        bars = histograms(self.pooled, self.binned, counts, distances)
        return (
            tuple(replace(each, bins=own) for each, own in zip(figures, bars, strict=True)),
            dict(zip(self.binned.bins.names, distances.beyond_chance.tolist(), strict=True)),
        )

    def figures(self, counts: Floats, tables: int = 1) -> tuple[list[FeatureDrift], Distances]:
        """Measures the two samples that have these `counts`, as one of so many `tables` that are read together."""
        bins, schema = self.binned.bins, self.pooled.schema
        missing = (counts[:, bins.starts[:-1]] / counts[:, : bins.starts[1]].sum(axis=1, keepdims=True)).round(
            SHARE_DIGITS
        )
        if bins.names[-1] == schema.label:  # a row without a label says nothing of the classes
            counts = counts * (np.arange(counts.shape[1]) != bins.starts[-2])
        distances, roles = Distances.of(bins, counts), dict.fromkeys(schema.prediction_fields, PREDICTION)
        ordinary = distances.ordinary(
            self.habits, self.sensitivity.level / len(bins.names) / tables, self.sensitivity.floor
        )
        columns = np.sqrt(distances.squares).tolist(), ordinary.tolist(), distances.psi.tolist()
        return [
            FeatureDrift(
                name, LABEL if name == schema.label else roles.get(name, FEATURE), distance, limit, psi, (was, now)
            )
            for name, distance, limit, psi, was, now in zip(bins.names, *columns, *missing.tolist(), strict=True)
        ], distances


def first_habits(reference: Reference, later_rows: int) -> dict[str, Habit]:
    """Learns from a whole reference how far each column is ordinarily from it, in so many later rows."""
    is_plain, schema = ~reference.rows.stamps["extra"], reference.schema
    rows = reference.rows.take(is_plain)
    outputs = [*schema.prediction_fields, *filter(None, [schema.label])]
    return _habits_of(_side_by_side(reference.binned.take(is_plain), rows, outputs), rows, schema.entity, later_rows)


def binned_on(rows: Rows, names: Sequence[str]) -> Binned:
    """Bins some columns that have no bins yet."""
    sample = rows.only(names).take(slice(None, None, max(len(rows) // BINNING_ROWS, 1)))
    bins = Bins.learn(
        sample, {name: "number" if isinstance(rows.column(name), Numbers) else "category" for name in names}
    )
    return bins.extended(rows).apply(rows)


def ranked(
    features: Iterable[FeatureDrift], comparison: Comparison, with_named: bool = True
) -> tuple[FeatureDrift, ...]:
    """Says which columns have drifted, in agreement with the verdicts, and sorts them.

    One has if a finding is about it alone, or if it is further than is ordinary and its kind's test is not quiet.
    """
    drift, model = comparison.drift, comparison.model
    verdicts = {
        FEATURE: drift["covariate"],
        LABEL: drift["prior"],
        PREDICTION: model.predictions if model else Verdict(),
    }
    is_quiet = {role: own.judged and not own.detected for role, own in verdicts.items()}
    alone = (each.hypothesis.columns for each in comparison.findings if each.kind in ("covariate", "quality"))
    named = {*drift["quality"].columns, *(own[0] for own in alone if len(own) == 1)}
    named |= {name.rpartition(".")[0] for name in named}  # a spare column of topics stands under the ordinary one

    def has_drifted(each: FeatureDrift) -> bool:
        if each.name in named and with_named:
            return True
        return each.distance > each.ordinary and (each.name in named or not is_quiet[each.role])

    return tuple(
        sorted(
            (replace(each, drifted=True) if has_drifted(each) else each for each in features),
            key=lambda each: each.rank,
        )
    )


def _side_by_side(features: Binned, rows: Rows, outputs: Sequence[str]) -> Binned:
    if not outputs:
        return features
    more = binned_on(rows, outputs)
    return Binned(Bins((*features.bins.columns, *more.bins.columns)), np.vstack([features.by_column, more.by_column]))


def _habits_of(binned: Binned, rows: Rows, entity: str | None, later_rows: int) -> dict[str, Habit]:
    if not binned.bins.columns:
        return {}
    cuts = [np.arange(len(rows)) * STRETCHES // len(rows)]
    if entity:  # numbered by their first rows, since codes depend on the batches
        _, first, own = np.unique(rows.categories(entity).codes, return_index=True, return_inverse=True)
        cuts.append(np.where(rows.column(entity).missing, np.arange(len(rows)), first[own]) % STRETCHES)
    return habits_within(binned, cuts, later_rows)
