"""Cuts two samples by the values of a column, and gives each slice the figures that the whole has."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.comparison import Comparison
from driftwatch.detectors.features.cuts import Cuts, cuts_of
from driftwatch.detectors.features.distances import counts_by_part
from driftwatch.detectors.features.figures import FeatureDrift, Slice
from driftwatch.detectors.features.table import FeatureTable, ranked
from driftwatch.overlay.affinity import Affinities, affinities
from driftwatch.overlay.overlay import Overlay
from driftwatch.regions.summary import classes_in
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Condition, Interval, OneOf
from driftwatch.rules.redaction import MIN_SHOWN_ROWS, is_narrow, redacted
from driftwatch.stats.by_sample import BySample, means_of
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.columns import Numbers
from driftwatch.table.parsing.cells import number_text

#: So many of a column's commonest values have a slice each, and the others share one. docs/investigating.md says so.
MAX_VALUES = 20
#: A slice lists so many of its most moved columns.
LISTED_FEATURES = 3


def slices_by(
    name: str, pooled: PooledSample, errors: Floats | None, within: Bools | None = None, cuts: Cuts | None = None
) -> Iterator[Slice]:
    """Yields the slices of a column, of all rows or of those `within` a region, with their shares and outcomes.

    A number is divided at the `cuts`, or else into about equal parts of those rows.
    """
    within = np.ones(len(pooled), bool) if within is None else within
    schema, is_plain = pooled.schema, ~pooled.rows.stamps["extra"]
    numbers = pooled.rows.numbers(str(schema.label)) if schema.has_numeric_label else None
    for condition in _conditions(name, pooled.take(within & is_plain), cuts):
        holds = condition.holds(pooled.rows)
        sides = holds & within & ~pooled.is_current, holds & within & pooled.is_current
        # The outcome of a few rows would be a few people's.
        enough = np.any([side & (not is_narrow(side, pooled.rows, schema)) for side in sides], axis=0)
        share = means_of(holds.astype(np.float64), pooled, within)
        assert share is not None
        yield Slice(
            _shown(condition, pooled.take(within)),
            _value_of(condition),
            BySample(*(int((side & is_plain).sum()) for side in sides)),
            share,
            *classes_in(pooled, enough)[:2],
            means_of(numbers, pooled, enough),
            means_of(errors, pooled, enough),
        )


def slices_of(
    table: FeatureTable, pooled: PooledSample, errors: Floats | None, overlay: Overlay | None, cuts: Mapping[str, Cuts]
) -> tuple[Slice, ...]:
    """Gives the slices that the settings ask for, each also with its affinities and its most moved columns."""
    slices = [each for name in pooled.schema.slices for each in slices_by(name, pooled, errors, cuts=cuts.get(name))]
    return tuple(
        replace(
            each,
            affinity=_affinities_in(each.box, table.pooled.labelled, overlay) if overlay else None,
            features=_most_moved(each, table, len(slices)),
        )
        for each in slices
    )


def with_verdicts(comparison: Comparison, pooled: PooledSample) -> Comparison:
    """Brings the features and the slices into line with a comparison's final verdicts and findings."""
    slices = comparison.slices
    if slices:
        rows = pooled.plain.rows.take(pooled.plain.is_current)
        own = (each for each in comparison.regions if not comparison.drift[each.kind].explained_by)
        is_changed = np.any([np.zeros(len(rows), bool), *(each.hypothesis.holds(rows) for each in own)], axis=0)
        slices = tuple(
            replace(
                each,
                features=ranked(each.features, comparison, with_named=False),
                changed_share=float(is_changed[each.box.holds(rows)].sum() / max(each.rows.current, 1)),
            )
            for each in slices
        )
    return replace(comparison, features=ranked(comparison.features, comparison), slices=slices)


def _ranges(name: str, pooled: PooledSample, cuts: Cuts) -> Iterator[Condition]:
    """Yields the ranges that have rows, each as its value if it has only one, and last the missing cells."""
    column = Numbers(pooled.rows.numbers(name))
    values = np.sort(column.present)
    parts = np.split(values, values.searchsorted(cuts, "right"))
    for (low, high), own in zip(pairwise((-math.inf, *cuts, math.inf)), parts, strict=True):
        if len(own):
            is_one = own[0] == own[-1]
            yield Interval.exactly(name, float(own[0])) if is_one else Interval(column=name, low=low, high=high)
    if column.missing.any():
        yield Interval(column=name, low=math.inf, missing=True)


def _conditions(name: str, pooled: PooledSample, cuts: Cuts | None) -> Iterable[Condition]:
    """Cuts a column into its commonest values, the rest and its missing cells, unless it holds numbers."""
    column, conditions = pooled.rows.column(name), list[Condition]()
    if isinstance(column, Numbers):
        return _ranges(name, pooled, cuts or cuts_of(column))
    shares: dict[str, float] = {}
    for side in (~pooled.is_current, pooled.is_current):
        for value, count in column.take(side).counts().items():
            shares[value] = shares.get(value, 0) + count / side.sum()
    counts, boolean = column.counts(), pooled.schema.features.get(name) == "boolean"
    common = sorted(
        (value for value in shares if counts[value] >= MIN_SHOWN_ROWS), key=lambda value: (-shares[value], value)
    )
    common = common[:MAX_VALUES]
    conditions += [OneOf(column=name, values=frozenset([value]), boolean=boolean) for value in common]
    if len(shares) > len(common):
        conditions.append(OneOf(column=name, values=frozenset(common), negated=True, boolean=boolean))
    if column.missing.any():
        conditions.append(OneOf(column=name, values=frozenset(), missing=True))
    return conditions


def _shown(condition: Condition, pooled: PooledSample) -> Box:
    return redacted([Box((condition,))], pooled.rows, pooled.schema).boxes[0]


def _value_of(condition: Condition) -> str | None:
    if isinstance(condition, Interval):
        return number_text(condition.high) if condition.is_one_value else None
    return min(condition.values) if len(condition.values) == 1 and not condition.negated else None


def _affinities_in(box: Box, labelled: PooledSample, overlay: Overlay) -> Affinities | None:
    """Measures the two trees of the whole against each other, on the rows of a slice."""
    inside, shape = box.holds(labelled.rows), overlay.reference_counts.shape
    cells = overlay.cell_of_row * shape[1] + labelled.classes.codes
    before, after = (
        np.bincount(cells[inside & side], minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)
        for side in (~labelled.is_current, labelled.is_current)
    )
    if min(before.sum(), after.sum()) < MIN_SAMPLE_ROWS:
        return None
    return affinities(replace(overlay, reference_counts=before, current_counts=after))


def _most_moved(own: Slice, table: FeatureTable, slices: int) -> tuple[FeatureDrift, ...]:
    if min(own.rows.reference, own.rows.current) < MIN_SAMPLE_ROWS or not table.binned.bins.columns:
        return ()
    inside = own.box.holds(table.pooled.rows)
    counts = counts_by_part(table.binned.take(inside), table.pooled.is_current[inside].astype(np.int64), 2)
    others = (each for each in table.figures(counts, slices)[0] if each.name != own.column)
    return tuple(sorted(others, key=lambda each: each.rank)[:LISTED_FEATURES])
