"""Finds a box whose labels have just changed by far more than that box's labels ordinarily do."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.concept.common_step import steps_in_all_rows
from driftwatch.detectors.concept.step_evidence import scans_of
from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.base import StepResult, StepTest
from driftwatch.detectors.history.periods import History, Step, z_at
from driftwatch.detectors.history.residuals import PREDICTED, RANK, followed, outcomes_of, ranks_of, residuals_of
from driftwatch.detectors.prior_steps import PriorSteps, base_rate_moved_outside
from driftwatch.regions.findings import MIN_SAME_PLACE_OVERLAP, Hypothesis
from driftwatch.rules.box import Box
from driftwatch.stats.power import CLAIMED_REGION_SHARE, POWER_Z, rows_with_changed_labels
from driftwatch.stats.restlessness import moments_of

#: The z at which a box's step counts at the default sensitivity. Chosen on real streams; see docs/benchmarks.md.
BOX_STEP_Z = 5.8
#: Where boxes are calm it takes less, down to this z: so much more than this quantile of the periods' highest.
MIN_BOX_STEP_Z, Z_MARGIN, HIGHEST_Z_QUANTILE = 5.2, 2.0, 0.8
#: It takes so many tested periods to say that.
MIN_CALM_PERIODS = 24
#: The least step that counts, in a class's share and in a quantity's rank. Real streams are full of smaller ones.
MIN_SHARE_STEP, MIN_RANK_STEP = 0.2, 0.05
#: Up to so many columns each give two boxes. The stream's labels are restless if one of those is, with this z, and the
#: livelier boxes lie at this quantile of them all. Chosen on real streams.
MAX_SAMPLED_COLUMNS, STREAM_RESTLESS_Z, LIVELY_QUANTILE = 12, 3.5, 0.9
#: With more periods, a box gives way to one that has so many times its score.
MIN_REDRAWN_GAIN = 1.15


class ConceptSteps(StepTest):
    """Scans the residuals of the label under a model of earlier periods."""

    def find(self, history: History, level: float) -> StepResult:
        in_a_box = self._find_box(history, level)
        everywhere = min(steps_in_all_rows(history), key=lambda step: step.p_value, default=None)
        if everywhere and everywhere.p_value < level:
            return in_a_box._replace(
                steps=(*in_a_box.steps, everywhere), p_value=min(everywhere.p_value, in_a_box.p_value or 1)
            )
        return in_a_box

    def _find_box(self, history: History, level: float) -> StepResult:
        found, errors = [], []
        for target in followed(history):
            min_size = MIN_RANK_STEP if target == RANK else MIN_SHARE_STEP
            for rises, scan in scans_of(history, target):
                errors.append((scan.standard_error(CLAIMED_REGION_SHARE), min_size))
                if best := scan.best(min_size):
                    box = scan.box_of(best)
                    found.append((best, scan, box, Hypothesis("concept", box, toward=target or None, rises=rises)))
        if not errors:
            return StepResult()
        usual_z = box_step_z(history)
        turn = max(max(z_at(level, usual_z) * error, min_size) + POWER_Z * error for error, min_size in errors)
        nothing = StepResult((), 1.0, rows_with_changed_labels(turn / _followed_share(history)), highest_z=0.0)
        if not found:
            return nothing
        best, scan, box, hypothesis = max(found, key=lambda each: each[0].z)
        step = history.step_of(hypothesis, best.z, best.split.start, usual_z)
        if step.p_value >= level:
            return nothing._replace(p_value=step.p_value, highest_z=best.z)
        step = replace(step, hypothesis=replace(hypothesis, box=scan.redrawn(box, history.rows(), best.split.start)))
        return StepResult((step,), step.p_value, nothing.detectable, highest_z=best.z)

    def least_size(self, history: History, hypothesis: Hypothesis, baseline: float) -> float:
        return MIN_SHARE_STEP if hypothesis.toward else MIN_RANK_STEP

    def plain_values(self, history: History, hypothesis: Hypothesis) -> Floats:
        target, labels = hypothesis.toward, history.column(str(history.schema.label))
        outcome = outcomes_of(history, target) if target else ranks_of(labels)
        return np.where(history.inside(hypothesis), outcome if hypothesis.rises else -outcome, np.nan)

    def redrawn(self, history: History, step: Step) -> Hypothesis:
        hypothesis = step.hypothesis
        for _, scan in scans_of(history, hypothesis.toward or RANK, [hypothesis.rises]):
            if hypothesis.box:
                box = scan.redrawn(hypothesis.box, history.rows(), history.place_of(step.start), MIN_REDRAWN_GAIN)
                return replace(hypothesis, box=box)
        return hypothesis

    def values(self, history: History, hypothesis: Hypothesis) -> Floats:
        """Gives the labels in the box, less the mean of the period's other rows.

        Residuals would not do: in the end the model learns a fault that lasts, which would then seem to be over.
        """
        outcome = outcomes_of(history, hypothesis.toward or RANK)
        return _against_the_rest(history, outcome if hypothesis.rises else -outcome, history.inside(hypothesis))

    def measures(self, history: History, hypothesis: Hypothesis, anchor: Anchor) -> list[Floats]:
        """Gives the errors of the anchor's model in the box: by themselves, and against the other rows."""
        models, target, inside = anchor.models, hypothesis.toward or RANK, history.inside(hypothesis)
        sign = 1 if hypothesis.rises else -1
        if len(models.models) == 1 and models.models[0].target != target and target in anchor.classes:
            # One model serves two classes.
            target, sign = models.models[0].target, -sign
        errors = models.errors(history, target)
        errors = PriorSteps().values(history, hypothesis) if errors is None else sign * errors
        own = np.where(inside, errors, np.nan)
        return [own, _against_the_rest(history, errors, inside)] if hypothesis.columns else [own]

    def typical_restlessness(self, history: History, hypothesis: Hypothesis, anchor: Anchor) -> float:
        """Gives that of the stream's livelier boxes. One small box has too few rows to show its own."""

        def work_out() -> float:
            errors = self.measures(history, replace(hypothesis, box=Box()), anchor)[0]
            series = [moments_of(np.where(inside, errors, np.nan), history.sizes) for inside in _thirds(history)]
            if not any(history.restlessness(each, STREAM_RESTLESS_Z) for each in series):
                return 0.0
            return float(np.quantile([history.restlessness(each, 0) for each in series], LIVELY_QUANTILE))

        key = "lively boxes", tuple(history.steps), len(anchor.parts), hypothesis.toward
        return history.for_now(key, work_out)

    def expected(self, history: History, hypothesis: Hypothesis) -> Floats | None:
        target = hypothesis.toward
        if history.anchor_periods and not (target and hypothesis.columns):
            return history.column(PREDICTED + (target or RANK)).as_numbers().values
        # A quantity's rank within its period is not the one that its residual is of.
        return None if target is None else outcomes_of(history, target) - residuals_of(history, target)

    def follows_from(self, history: History, step: Step, other: Hypothesis) -> bool:
        own = step.hypothesis
        # A much wider rule stands for it only if the rest has changed too.
        if other.kind == "concept" and own.overlap(other, history.rows())[1] >= MIN_SAME_PLACE_OVERLAP:
            return True
        if other.kind in ("concept", "prior"):
            return base_rate_moved_outside(history, own)
        if not {*own.columns, history.schema.label}.isdisjoint(other.columns):
            return True
        # A broken column can mislead the model anywhere, but it does not move the labels themselves.
        means, (first, start) = history.means(self.values(history, own)), self.places_of(step, history)
        baseline = means.over(first, start)
        has_moved = means.over(start) - baseline > self.least_size(history, own, baseline) / 2
        return other.kind == "quality" and not has_moved


def box_step_z(history: History) -> float:
    """Gives the z at which a box's step counts in this stream, at the default sensitivity."""
    highest = [each.highest_z["concept"] for each in history.periods if "concept" in each.highest_z]
    if len(highest) < MIN_CALM_PERIODS:
        return BOX_STEP_Z
    return float(np.clip(np.quantile(highest, HIGHEST_Z_QUANTILE) + Z_MARGIN, MIN_BOX_STEP_Z, BOX_STEP_Z))


def _followed_share(history: History) -> float:
    """Gives the share of the labels whose change would show. Only the commonest of many classes are followed."""
    targets = followed(history)
    if len(targets) == 1:
        return 1.0
    return max(sum(history.means(outcomes_of(history, each)).over(0) for each in targets), 1e-9)


def _thirds(history: History) -> Iterator[Bools]:
    """Yields the rows in about the lowest and in the highest third of the bins, for some columns."""
    codes = history.binned.by_column
    for own in codes[:: -(-len(codes) // MAX_SAMPLED_COLUMNS) or 1]:
        low, high = np.cumsum(np.bincount(own)).searchsorted([len(own) / 3, 2 * len(own) / 3])
        yield from (own <= low, own >= high)


def _against_the_rest(history: History, values: Floats, inside: Bools) -> Floats:
    """Gives the values of some rows, less the mean of their period's other rows. Those others are NaN."""
    rest = history.means(np.where(inside, np.nan, values)).levels[history.period_of_row]
    return np.where(inside, values - rest, np.nan)
