"""One comparison from start to end: the overlay and its affinities, then every detector's verdict and findings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.affinity_band import band_without_drift, overlay_on
from driftwatch.detectors.base import Samples
from driftwatch.detectors.comparison import Band, Cell, Comparison
from driftwatch.detectors.features.distances import Habits
from driftwatch.detectors.features.slices import slices_of
from driftwatch.detectors.features.table import FeatureTable
from driftwatch.detectors.labels import why_labels_cannot_be_compared
from driftwatch.detectors.performance.error_rate import errors_of, model_report
from driftwatch.detectors.reference import NO_PREDICTION, Reference
from driftwatch.detectors.registry import DETECTORS
from driftwatch.detectors.results import TestResult, not_judged, out_of_reach, too_few
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.overlay.affinity import affinities
from driftwatch.overlay.changing_regions import changing_regions
from driftwatch.overlay.leaves import LeavesOfTrees
from driftwatch.overlay.overlay import Overlay
from driftwatch.regions.findings import Finding, Hypothesis
from driftwatch.regions.summary import finding_of
from driftwatch.rules.redaction import ValueTests, redacted
from driftwatch.stats.by_sample import BySample
from driftwatch.stats.null_models.base import NullModel
from driftwatch.stats.null_models.block_permutation import BlockPermutation
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.stats.propensity import tail
from driftwatch.table.columns import Numbers
from driftwatch.table.rows import Rows

#: So many cells of the overlay are listed as `changing_regions`; docs/python.md promises this number.
MAX_CHANGING_REGIONS = 5


@dataclass(frozen=True)
class Evaluation:
    """A comparison, and the means to test earlier hypotheses on its rows."""

    comparison: Comparison
    pooled: PooledSample
    results: Mapping[str, TestResult]
    errors: Floats | None  # of the served model, for each row
    #: How far each column is from the reference, beyond chance.
    moves: Mapping[str, float] = field(default_factory=dict)

    @property
    def states(self) -> dict[str, msgspec.Struct]:
        """What the detectors want to remember for the next window."""
        return {kind: result.state for kind, result in self.results.items() if result.state is not None}

    @property
    def kinds_out_of_reach(self) -> list[str]:
        """The kinds that were not judged although the rows are sound."""
        return [kind for kind, result in self.results.items() if result.as_reported().is_out_of_reach]

    def measure(self, hypothesis: Hypothesis, p_value: float | None = None) -> Finding | None:
        """Gives a hypothesis its figures on these rows, or None if they cannot test it.

        One that was searched for on these rows brings its own `p_value`, which allows for the search.
        """
        statistic = self.results[hypothesis.kind].statistic(hypothesis)
        if statistic is None:
            return None
        p_value = tail(statistic.z) if p_value is None else p_value
        return finding_of(
            hypothesis, p_value, statistic, self.pooled, self.errors, DETECTORS[hypothesis.kind].needs_labels
        )

    def retest(self, hypothesis: Hypothesis, start: int) -> tuple[float, float] | None:
        """Gives the z of a hypothesis on the current rows from number `start` on, and their share of all compared."""
        statistic = self.results[hypothesis.kind].statistic(hypothesis)
        return None if statistic is None else statistic.on_rows_from(start)


def evaluate(
    reference: Reference,
    current: Rows,
    sensitivity: Sensitivity,
    *,
    seed: int = 0,
    null_model: NullModel | None = None,
    states: Mapping[str, msgspec.Struct] | None = None,
    habits: Habits | None = None,
    band: Band | None = None,
    band_is_kept: bool = False,
    model_is_watched: bool = False,
    labels_are_out: bool = False,
    postponed: Mapping[str, str] | None = None,
) -> Evaluation:
    """Compares the `current` rows, which the reference's schema has typed, with the reference.

    `states` are those of the last evaluation. A `band` from a window of like size saves working it out; if the
    `band_is_kept` for such windows, it is worked out in full. Without the columns' `habits`, the reference's rows give
    them. The features and slices still lack `with_verdicts`.
    """
    schema, null_model = reference.schema, null_model or BlockPermutation()
    current, problem = schema.comparable_rows(current)
    pooled = reference.pooled_with(current, seed)
    comparison = Comparison(BySample(*pooled.plain.sizes), {}, left_out=schema.left_out)
    if schema.label is not None and len(current):
        comparison = replace(comparison, labelled_share=pooled.plain.labelled.sizes[1] / max(pooled.plain.sizes[1], 1))
    if reason := problem or too_few(pooled.plain.sizes):
        # The stream's past may still judge hours of the week that the reference lacks.
        nothing = not_judged(reason) if problem or too_few(pooled.plain.sizes[1:] * 2) else out_of_reach(reason)
        results = {
            kind: not_judged(NO_PREDICTION) if each.needs_predictions and not schema.prediction else nothing
            for kind, each in DETECTORS.items()
        }
        comparison = replace(comparison, drift={kind: each.verdict for kind, each in results.items()})
        return Evaluation(comparison, pooled, results, None)

    overlay = None
    if not labels_are_out and not why_labels_cannot_be_compared(pooled.plain):
        labelled = pooled.plain.labelled
        overlay = overlay_on(labelled, reference.learner, labelled.is_current, reference.tree)
        changing = changing_regions(overlay, MAX_CHANGING_REGIONS, pooled.rows)
        tests = ValueTests.on(pooled.rows, schema)
        comparison = replace(
            comparison,
            affinity=(observed := affinities(overlay)),
            band=band or band_without_drift(labelled, reference.learner, None if band_is_kept else observed),
            changing_regions=tuple(
                replace(cell, place=redacted(cell.place.boxes, pooled.rows, schema, tests)) for cell in changing
            ),
            give_aways=reference.give_aways,
        )

    bins = reference.bins.extended(current)
    pooled = pooled if bins is reference.bins else replace(pooled, binned=bins.apply(pooled.rows))
    samples = Samples(
        reference,
        pooled,
        sensitivity,
        null_model,
        DETECTORS,
        states or {},
        model_is_watched,
        labels_are_out,
        postponed or {},
    )
    results = {kind: samples.result_of(kind).amended(explained_by=samples.cause_of(kind)) for kind in DETECTORS}
    if not has_a_varying_column(pooled.rows, schema.features):
        quiet = (kind for kind, result in results.items() if result.verdict.judged and not result.verdict.detected)
        results |= {kind: not_judged("no feature varies") for kind in quiet if DETECTORS[kind].needs_features}
    errors = errors_of(pooled.rows, reference.served)
    if errors is not None:
        errors[np.where(pooled.is_current, labels_are_out, reference.has_borrowed_predictions)] = np.nan
    evaluation = Evaluation(comparison, pooled, results, errors)
    has_own_predictions = reference.has_predictions and not reference.has_borrowed_predictions
    shares = [result.comparable_share for result in results.values() if result.comparable_share is not None]
    comparison = replace(
        comparison,
        drift={kind: result.as_reported().verdict for kind, result in results.items()},
        findings=_findings(evaluation),
        comparable_share=min(shares, default=None),
        model=model_report(pooled, reference.served, errors, null_model, sensitivity) if has_own_predictions else None,
    )
    if overlay is not None:
        comparison = replace(
            comparison,
            cells=_cells(overlay, labelled.rows, comparison),
            leaves=LeavesOfTrees.of(overlay, labelled.rows, schema),
        )
    table = FeatureTable.of(reference, pooled, habits, sensitivity, has_labels=not labels_are_out)
    features, moves = table.measured()
    comparison = replace(
        comparison, features=features, slices=slices_of(table, pooled, errors, overlay, reference.cuts)
    )
    for result in results.values():
        comparison = result.complete(comparison)
    return replace(evaluation, comparison=comparison, moves=moves)


def has_a_varying_column(rows: Rows, names: Iterable[str]) -> bool:
    """Says whether any of some columns has two values, of which "missing" may be one."""
    cells = (each.values if isinstance(each, Numbers) else each.codes for each in map(rows.column, names))
    return any(not np.array_equal(own, np.roll(own, 1), equal_nan=True) for own in cells)


def _findings(evaluation: Evaluation) -> tuple[Finding, ...]:
    """Lists causes before what they explain, then by the kind's urgency, then by how many rows a change touches."""
    found = [evaluation.measure(*each) for result in evaluation.results.values() for each in result.hypotheses]

    def rank(finding: Finding) -> tuple[bool, int, float]:
        is_explained = evaluation.results[finding.kind].verdict.explained_by is not None
        return is_explained, -DETECTORS[finding.kind].urgency, -finding.changed_share

    return tuple(sorted(filter(None, found), key=rank))


def _cells(overlay: Overlay, rows: Rows, comparison: Comparison) -> tuple[Cell, ...]:
    """Describes each cell of the overlay. One has changed if most of its rows lie in a region of concept drift."""
    inside = np.zeros(len(rows))
    for region in comparison.regions if not comparison.drift["concept"].explained_by else ():
        inside += region.hypothesis.holds(rows) if region.kind == "concept" else 0
    changed = 2 * np.bincount(overlay.cell_of_row, inside) > np.bincount(overlay.cell_of_row)
    parts = overlay.reference_leaf, overlay.mean_mass, overlay.distances, changed, overlay.current_leaf
    return tuple(zip(*(part.tolist() for part in parts), strict=True))
