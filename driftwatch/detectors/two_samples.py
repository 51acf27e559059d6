"""Compares two samples that come with no past: by the detectors and, where their periods differ, by the step tests."""

from driftwatch.detectors.comparison import Comparison
from driftwatch.detectors.evaluation import Evaluation, evaluate
from driftwatch.detectors.features.slices import with_verdicts
from driftwatch.detectors.history.anchor import periods_of
from driftwatch.detectors.history.anchored import anchored_history, far_steps
from driftwatch.detectors.history.causes import is_side_effect, simultaneous_causes
from driftwatch.detectors.history.periods import History, Step
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.registry import step_tests
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.detectors.step_findings import finding_of_step, quiet_verdicts, with_findings, with_quiet_verdicts
from driftwatch.regions.findings import MIN_SAME_PLACE_OVERLAP, Hypothesis
from driftwatch.table.rows import Rows


def compare_samples(
    reference: Reference,
    current: Rows,
    sensitivity: Sensitivity,
    labels_are_out: bool = False,
    *,
    bins_are_pooled: bool = False,
) -> Comparison:
    """Compares the `current` rows, which the reference's schema has typed, with the reference.

    While `labels_are_out`, those that have come serve only the estimates of the served model's metrics.
    The reference's `bins_are_pooled` if they were learnt from all the rows of both samples.
    """
    evaluation = evaluate(reference, current, sensitivity, labels_are_out=labels_are_out)
    binned = evaluation.pooled.binned if bins_are_pooled and evaluation.pooled.binned.bins is reference.bins else None
    history = None if labels_are_out else anchored_history(reference.anchor, periods_of(current), binned)
    comparison = evaluation.comparison if history is None else _with_steps(evaluation, history, reference, sensitivity)
    return with_verdicts(comparison, evaluation.pooled)


def _with_steps(evaluation: Evaluation, history: History, reference: Reference, sensitivity: Sensitivity) -> Comparison:
    results = far_steps(history, reference.anchor, sensitivity.level)
    # A kind that was not judged for a fault of the rows, such as broken labels, stays so.
    drift = evaluation.comparison.drift
    results = {
        kind: own for kind, own in results.items() if drift[kind].judged or kind in evaluation.kinds_out_of_reach
    }
    own = [each.hypothesis for each in evaluation.comparison.findings if not drift[each.kind].explained_by]
    steps, later = [step for result in results.values() for step in result.steps], history.rows(history.anchor_periods)

    def is_news(step: Step) -> bool:
        kind = step.hypothesis.kind
        if any(each.kind == kind and _is_same(step.hypothesis, each, later) for each in own):
            return False
        causes = [*(each for each in own if each.kind != kind), *simultaneous_causes(step, steps)]
        return not is_side_effect(step, history, causes)

    comparison = with_quiet_verdicts(evaluation, quiet_verdicts(results, sensitivity.level, None))
    return with_findings(
        comparison, [finding_of_step(each, history, reference) for each in filter(is_news, steps)], None
    )


def _is_same(first: Hypothesis, second: Hypothesis, rows: Rows) -> bool:
    if first.kind == "covariate":
        return step_tests()[first.kind].is_same_place(first, second, rows)
    return first.overlap(second, rows)[1] >= MIN_SAME_PLACE_OVERLAP
