"""Finds the regions in which a served model loses the most, and gives any region the model's metrics.

A row's loss is its influence on the reference's metric. A region loses if the current rows have more of that there,
whether it has grown, or its rows have got harder.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftwatch.compute.arrays import Bools
from driftwatch.detectors.performance.assessment import Assessment
from driftwatch.detectors.performance.figures import Degradation
from driftwatch.detectors.performance.losses import Loss, worsening
from driftwatch.detectors.performance.metrics import Outcomes, measured
from driftwatch.detectors.performance.outcome_model import with_labels
from driftwatch.detectors.performance.predictions import expit
from driftwatch.detectors.reference import Reference
from driftwatch.regions.findings import Finding, Hypothesis, Region
from driftwatch.regions.refine import refined
from driftwatch.regions.search import separate_regions
from driftwatch.regions.significance import ROUGH_LEVEL, scan_test
from driftwatch.regions.summary import finding_of
from driftwatch.rules.box import Box
from driftwatch.rules.redaction import is_narrow
from driftwatch.stats.figures import Figure, MetricFigures, Metrics
from driftwatch.stats.null_models.block_permutation import BlockPermutation
from driftwatch.stats.propensity import Contrast, Evidence
from driftwatch.stats.statistic import Statistic
from driftwatch.table.rows import Rows

KIND = "performance"
#: A region is named only if its part of the loss is so many times its share of the rows. A rule of thumb.
MIN_CONCENTRATION = 1.3
#: A changed model loses wherever its scores are far from the labels' base rate, so there it takes more.
MIN_CONCENTRATION_OF_A_MODEL = 2.5


@dataclass(frozen=True)
class RowLosses:
    """Each row's part in a loss, on uniform samples of the reference and of the current rows."""

    statistic: Statistic
    total: float  # the loss, in the metric's own unit
    is_from_the_start: bool  # as that of a new version is, among its own rows

    @classmethod
    def of(cls, assessment: Assessment, loss: Loss, reference: Reference) -> RowLosses:
        baseline, now, name = assessment.baseline, loss.part.rows, loss.degradation.metric
        known, random = baseline.known, np.random.default_rng(0)
        values = np.zeros(len(known) + len(now))
        if name and loss.part.estimate:
            before = baseline.model.outcomes(known.said, expit(baseline.model.links), known.weights)
            before = with_labels(before, known) if loss.part.realised else before
            both = Outcomes.joined([before, loss.part.estimate.outcomes])
            at_reference = both.within(np.arange(len(values)) < len(known))
            if found := measured(known.said.followed_by(now.said), at_reference, [name]).get(name):
                influence = np.einsum("ij,ij->i", both.mass, found.gradient) / np.concatenate(
                    [known.weights, now.weights]
                )
                is_rise = worsening(name, 1e-9, loss.degradation.current or 0) > 0
                values = (influence if is_rise else -influence) / (influence.std() or 1)
        kept = [random.random(len(own)) * own.weights.max() <= own.weights for own in (known, now)]
        first, second = (
            own.rows.only(reference.schema.names).take(mask) for own, mask in zip((known, now), kept, strict=True)
        )
        pooled, values = reference.part(first).pooled_with(second), values[np.concatenate(kept)]
        own = loss.degradation
        total = worsening(name, (own.current or 0) - (own.reference or 0), own.reference or 0) if name else 0.0
        return cls(
            Statistic(Contrast.plain(pooled, BlockPermutation().fit(pooled, values[None])), values),
            total,
            loss.part.is_new and loss.is_of_the_model,
        )

    def part_in(self, box: Box) -> float:
        """Gives the share of the loss that lies in a box."""
        contrast, values = self.statistic.contrast, self.statistic.values
        terms = (values - values[~contrast.pooled.is_current].mean()) * contrast.propensity_residual
        return (
            float(np.clip(terms[box.holds(contrast.pooled.rows)].sum() / terms.sum(), 0, 1)) if terms.sum() > 0 else 1.0
        )

    def boxes(self, degradation: Degradation) -> list[Box]:
        """Searches for the boxes that lose more than their share, or gives the one of all rows."""
        contrast, pooled = self.statistic.contrast, self.statistic.contrast.pooled
        values = self.statistic.values - self.statistic.values[~pooled.is_current].mean()
        if not values.any() or not pooled.binned.bins.columns:
            return [Box()]

        def evidence(own: Contrast) -> list[Evidence]:
            return [own.evidence(values)]

        test = scan_test(contrast, evidence(contrast), two_sided=False, level=ROUGH_LEVEL)
        if test.p_value >= ROUGH_LEVEL:
            return [Box()]
        first = refined(test.best.box, pooled.rows, pooled.binned, evidence(contrast)[0].pairs)
        found = separate_regions(contrast, evidence, (first, 0, test.p_value), test.null, ROUGH_LEVEL)
        least = MIN_CONCENTRATION_OF_A_MODEL if degradation.cause == "model" else MIN_CONCENTRATION
        kept = (box for box, _, _ in found if self.part_in(box) >= least * box.holds(pooled.rows).mean())
        return sorted(kept, key=self.part_in, reverse=True) or [Box()]

    def finding(self, box: Box, p_value: float, assessment: Assessment) -> Finding:
        """Describes a box. The rows that it has changed are all of its own."""
        found = finding_of(Hypothesis(KIND, box), p_value, self.statistic, self.statistic.contrast.pooled, None, True)
        assert isinstance(found, Region)
        if self.is_from_the_start:
            pooled = self.statistic.contrast.pooled
            row, time = pooled.rows.stamps[["row", "time"]][pooled.sizes[0]].tolist()
            found = replace(found, began_row=row, began_time=None if np.isnan(time) else time)
        loss = self.total * self.part_in(box) if self.total else None
        return with_metrics(replace(found, loss=loss, changed_share=found.share.current), assessment)


def with_metrics(finding: Finding, assessment: Assessment) -> Finding:
    """Adds the model's metrics to a region."""
    if not isinstance(finding, Region):
        return finding
    metrics = metrics_in(finding.hypothesis.box or Box(), assessment, assessment.baseline.estimable)
    return finding if metrics is None else replace(finding, metrics=metrics)


def metrics_in(box: Box, assessment: Assessment, names: Sequence[str]) -> Metrics | None:
    """Measures some of the model's metrics in a box, for each sample that has enough rows in it."""
    baseline, whole = assessment.baseline, assessment.whole
    if not baseline.has_labels or not whole.estimate:
        return None

    def enough(rows: Rows, among: Bools | bool = True) -> Bools:
        inside = box.holds(rows) & among
        return inside & (not is_narrow(inside, rows, baseline.schema))

    before, now = (own.take(enough(own.rows, own.has_label)) for own in (baseline.known, whole.rows))
    reference = before.realised(names)
    current = now.realised(names) if whole.realised else {}
    estimated = {} if whole.realised else _estimates_in(enough(whole.rows.rows), assessment, names)
    return {name: MetricFigures(reference.get(name), current.get(name), estimated.get(name)) for name in names}


def _estimates_in(inside: Bools, assessment: Assessment, names: Sequence[str]) -> dict[str, Figure]:
    """Estimates a region's metrics from its rows' chances. Its interval is the window's, widened for its fewer rows."""
    whole = assessment.whole
    assert whole.estimate
    share = float(np.average(inside, weights=whole.rows.weights))
    known = filter(whole.estimate.figures.__contains__, names)
    found = measured(whole.rows.said, whole.estimate.outcomes.within(inside), known)
    return {
        name: Figure.around(value, whole.estimate.figures[name].error / share**0.5)
        for name, (value, _) in found.items()
    }
