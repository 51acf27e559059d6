"""The detector of a served model that has got worse. A monitor's watch calls `judge` with all that its past adds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftwatch.detectors.base import Detector, Samples, Table
from driftwatch.detectors.comparison import Comparison, Verdict
from driftwatch.detectors.performance.assessment import Assessment, EarlyLabels, assess
from driftwatch.detectors.performance.baseline import Baseline
from driftwatch.detectors.performance.feature_harm import parts_of
from driftwatch.detectors.performance.figures import Performance
from driftwatch.detectors.performance.losing_regions import KIND, RowLosses, metrics_in, with_metrics
from driftwatch.detectors.performance.losses import Allowances, Loss, losses_in, verdict_on, worsening
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.results import TestResult, not_judged, too_few
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.regions.findings import Finding, Hypothesis
from driftwatch.rules.box import Box
from driftwatch.stats.statistic import Statistic
from driftwatch.table.rows import Rows

#: With less of the rows than this left with a usable prediction, the model is not judged by those. A rule of thumb.
MIN_USABLE_SHARE = 0.1
#: Nor is it with less of the logged ones than this in their range, since the rest are then in another unit too.
MIN_READABLE_SHARE = 0.5


class PerformanceDetector(Detector):
    """Tests whether the served model does worse than it did on the reference."""

    kind, meaning, subject = KIND, "the served model does worse", "metrics"
    needs_labels = needs_predictions = True
    urgency = 3

    def test(self, samples: Samples) -> TestResult:
        reference, pooled = samples.reference, samples.pooled
        if samples.model_is_watched or not (baseline := reference.baseline):
            return not_judged(reference.prediction_problem or "the monitor has yet to judge the model")
        rows = pooled.rows.take(pooled.is_current)
        quality = {"quality": samples.result_of("quality").verdict}
        early = EarlyLabels(baseline.delays) if samples.labels_are_out else None
        judgement = judge(baseline, rows, quality, samples.sensitivity, early, Allowances())

        def statistic(hypothesis: Hypothesis) -> Statistic | None:
            if not (judgement.assessment and judgement.losses):
                return None
            own = RowLosses.of(judgement.assessment, judgement.worst or judgement.losses[0], reference).statistic
            return replace(own, values=own.values * hypothesis.holds(own.contrast.pooled.rows))

        def complete(comparison: Comparison) -> Comparison:
            return with_judgement(comparison, judgement, judgement.findings(reference, judgement.worst))

        return TestResult(judgement.verdict, statistic=statistic, complete=complete)

    def plant(self, table: Table, random: np.random.Generator) -> Table:
        return {**table, "score": random.permutation(table["score"])}


@dataclass(frozen=True)
class Judgement:
    """A verdict on the served model, with all that it rests on."""

    verdict: Verdict
    assessment: Assessment | None = None
    losses: tuple[Loss, ...] = ()
    worst: Loss | None = None
    performance: Performance | None = None

    def findings(self, reference: Reference, loss: Loss | None, boxes: Sequence[Box] = ()) -> list[Finding]:
        """Describes where a loss lies: in some known `boxes`, or in those that are found to lose the most."""
        if not (self.assessment and loss):
            return []
        rows, p_value = RowLosses.of(self.assessment, loss, reference), self.verdict.p_value or 0.0
        return [rows.finding(box, p_value, self.assessment) for box in boxes or rows.boxes(loss.degradation)]

    def resting_on(self, loss: Loss, p_value: float) -> Judgement:
        """Finds the model worse for a reason that its own tests lack."""
        performance = self.performance and replace(self.performance, worse=loss.degradation)
        return replace(self, verdict=Verdict(True, p_value), worst=loss, performance=performance)


def judge(
    baseline: Baseline,
    rows: Rows,
    others: Mapping[str, Verdict],
    sensitivity: Sensitivity,
    early: EarlyLabels | None,
    allowances: Allowances,
) -> Judgement:
    """Assesses and tests the served model on some typed rows, given the `others` kinds' verdicts on them."""
    scored = baseline.scored(rows)
    if baseline.served.label in others["quality"].columns:  # a broken label says nothing of the model
        scored = replace(scored, labels=np.full(len(scored), np.nan))
    if reason := _why_not(baseline, scored, rows):
        return Judgement(Verdict(reason=reason))
    assessment = assess(baseline, scored, early)
    losses = losses_in(assessment, allowances)
    verdict, worst = verdict_on(losses, assessment, sensitivity)
    worse = worst.degradation if worst else None
    report = assessment.report(worse.metric if worse else None, allowances.widening)
    return Judgement(verdict, assessment, tuple(losses), worst, replace(report, worse=worse))


def with_judgement(comparison: Comparison, judgement: Judgement, findings: Sequence[Finding]) -> Comparison:
    """Adds the verdict on the model to a comparison, with its figures: for all rows, and for each region."""
    found, assessment = (*findings, *comparison.findings), judgement.assessment
    if assessment:
        found = (*findings, *(with_metrics(each, assessment) for each in comparison.findings))
    model = comparison.model and replace(comparison.model, performance=judgement.performance)
    if model and assessment:
        model = replace(model, interpretation=assessment.baseline.served.describe())
        comparison = _with_figures_of_parts(comparison, assessment, judgement.performance)
    return replace(comparison, drift={**comparison.drift, KIND: judgement.verdict}, findings=found, model=model)


def _with_figures_of_parts(comparison: Comparison, assessment: Assessment, report: Performance | None) -> Comparison:
    """Gives each feature its harm, and each slice the metrics that are watched."""
    if not report or not (change := report.change):
        return comparison
    baseline, now = assessment.baseline, assessment.whole.rows
    parts = parts_of(change.traffic, baseline.effects(change.metric), baseline.bins.apply(now.rows), now.weights)
    sign = math.copysign(1, worsening(change.metric, 1e-9, baseline.figures[change.metric].value + change.traffic))
    names = list(dict.fromkeys([change.metric, *baseline.watched]))
    return replace(
        comparison,
        features=tuple(
            replace(each, harm=sign * parts[each.name] + 0.0) if each.name in parts else each
            for each in comparison.features
        ),
        slices=tuple(replace(each, metrics=metrics_in(each.box, assessment, names)) for each in comparison.slices),
    )


def _why_not(baseline: Baseline, scored: ScoredRows, rows: Rows) -> str | None:
    logged = int((~rows.column(baseline.schema.prediction_fields[0]).missing).sum())
    if len(scored) < max(MIN_USABLE_SHARE * len(rows), MIN_READABLE_SHARE * logged):
        return f"only {len(scored) / len(rows):.0%} of the rows have a usable prediction"
    return too_few((len(baseline.every), len(scored)), "rows with a prediction")
