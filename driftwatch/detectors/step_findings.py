"""Gives a step its figures for people, from its baseline and the periods since, and adds steps to a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from driftwatch.detectors.comparison import Comparison, Verdict
from driftwatch.detectors.evaluation import Evaluation
from driftwatch.detectors.history.base import StepResult
from driftwatch.detectors.history.periods import History, Step
from driftwatch.detectors.performance.error_rate import errors_of
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.registry import DETECTORS, step_tests
from driftwatch.detectors.results import BROKEN
from driftwatch.regions.findings import Finding
from driftwatch.regions.search import MAX_REGIONS
from driftwatch.regions.summary import finding_of
from driftwatch.stats.null_models.block_permutation import BlockPermutation
from driftwatch.stats.power import MAX_DETECTABLE_SHARE, rounded_share
from driftwatch.stats.propensity import Contrast
from driftwatch.stats.statistic import Statistic

#: A quiet verdict is that of the step test if that would see a change so many times smaller. A rule of thumb.
MIN_SIGHT_RATIO = 2


def finding_of_step(step: Step, history: History, reference: Reference) -> Finding:
    """Describes a step. Its `reference` figures are those of its baseline."""
    hypothesis = step.hypothesis
    test, place = step_tests()[hypothesis.kind], history.period_of_row
    first, start = test.places_of(step, history)
    rows = history.rows(first).only(reference.schema.names).stamped(weight=history.weights[place[place >= first]])
    is_later = place[place >= first] >= start
    pooled = reference.part(rows.take(~is_later)).pooled_with(rows.take(is_later))
    values = np.nan_to_num(test.values(history, hypothesis)[place >= first] - step.baseline)
    expected = test.expected(history, hypothesis)
    contrast = Contrast.plain(pooled, BlockPermutation().fit(pooled, values[None]))
    statistic = Statistic(contrast, values, None if expected is None else expected[place >= first])
    needs_labels = DETECTORS[hypothesis.kind].needs_labels
    return replace(
        finding_of(hypothesis, step.p_value, statistic, pooled, errors_of(pooled.rows, reference.served), needs_labels),
        z=step.z,
    )


def with_quiet_verdicts(evaluation: Evaluation, others: Mapping[str, Verdict]) -> Comparison:
    """Gives a comparison in which the step tests' quiet verdicts count, where they could see more than its own."""
    drift = dict(evaluation.comparison.drift)
    for kind, other in others.items():
        own = drift[kind]
        if other.detectable is None or other.detectable > MAX_DETECTABLE_SHARE:
            continue
        is_quiet = not (own.detected or own.ordinary or own.negligible)
        if own.detectable is not None and is_quiet and own.detectable > MIN_SIGHT_RATIO * other.detectable:
            drift[kind] = replace(other, apart_from={**other.apart_from, **own.apart_from})
        elif own.detectable is not None:
            if other.detectable < own.detectable:
                drift[kind] = replace(
                    own, detectable=other.detectable, apart_from={**other.apart_from, **own.apart_from}
                )
        elif kind in evaluation.kinds_out_of_reach:
            broken = {name: why for name, why in own.apart_from.items() if why == BROKEN}
            drift[kind] = replace(other, apart_from={**other.apart_from, **broken})
    return replace(evaluation.comparison, drift=drift)


def quiet_verdicts(results: Mapping[str, StepResult], level: float, against: str | None) -> dict[str, Verdict]:
    """Gives the verdicts of the step tests that have found nothing."""
    return {
        kind: Verdict(
            p_value=each.p_value,
            apart_from=dict(each.apart_from),
            detectable=rounded_share(each.detectable),
            against=against,
        )
        for kind, each in results.items()
        if each.p_value is not None and each.p_value >= level
    }


def with_findings(comparison: Comparison, found: Sequence[Finding], against: str | None) -> Comparison:
    """Adds the findings of steps to a comparison, before its own, since they stand out from the periods' variation."""
    drift, findings = dict(comparison.drift), list(comparison.findings)
    for kind in dict.fromkeys(each.kind for each in found):
        own, verdict = [each for each in found if each.kind == kind], drift[kind]
        if verdict.detected and not verdict.explained_by:
            own += [each for each in findings if each.kind == kind]
        else:
            named = {name for each in own for name in each.hypothesis.columns}
            apart_from = {name: why for name, why in verdict.apart_from.items() if name not in named}
            p_value = min(each.p_value for each in own)
            drift[kind] = Verdict(True, p_value, apart_from=apart_from, detectable=verdict.detectable, against=against)
        findings = [*own[:MAX_REGIONS], *(each for each in findings if each.kind != kind)]
    findings.sort(key=lambda each: (drift[each.kind].explained_by is not None, -DETECTORS[each.kind].urgency))
    return replace(comparison, drift=drift, findings=tuple(findings))
