"""The detector of concept drift, a change in P(C|A). The test itself is in `residual_test`.

This module decides which columns the test may use: not broken ones, nor those that separate the samples. It runs the
test with and without leaky features, with a Bonferroni correction.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from driftwatch.detectors.base import Detector, Samples, Table
from driftwatch.detectors.comparison import Verdict
from driftwatch.detectors.concept.common_support import common_support
from driftwatch.detectors.concept.residual_test import concept_test
from driftwatch.detectors.concept.steps import ConceptSteps
from driftwatch.detectors.labels import why_labels_cannot_be_compared
from driftwatch.detectors.prior import follows_from_the_base_rate
from driftwatch.detectors.quality.detector import broken_features, why_labels_are_unusable
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.results import BROKEN, TestResult, not_judged, out_of_reach, verdict_of
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.regions.findings import Hypothesis
from driftwatch.stats.null_models.block_permutation import BlockPermutation
from driftwatch.stats.statistic import Statistic
from driftwatch.stats.traffic_strata import traffic_leaves
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows

#: With less of the window comparable than this, finding nothing would mean nothing. A rule of thumb.
MIN_COMPARABLE_SHARE = 0.1
#: Under this p-value for covariate drift, the test takes the finer propensity strata. It errs on the safe side. A rule
#: of thumb.
TRAFFIC_MOVED_LEVEL = 0.05


class ConceptDetector(Detector):
    """Tests whether the label depends on the features as it did, whatever has become of the traffic."""

    kind, meaning, subject = "concept", "the same inputs now end differently", "P(C|A)"
    needs_labels = needs_features = True
    urgency = 3
    possible_causes = ("prior",)
    prefers_tight_rules = True
    step_test = ConceptSteps()

    def test(self, samples: Samples) -> TestResult:
        if reason := why_labels_are_unusable(samples):
            return not_judged(reason)
        if reason := samples.postponed.get(self.kind):
            return out_of_reach(reason, dict.fromkeys(broken_features(samples), BROKEN))
        return _test_labels(samples, broken_features(samples), samples.result_of("covariate").verdict)

    def plant(self, table: Table, random: np.random.Generator) -> Table:
        is_turned = (table["plan"] == "basic") & (random.random(len(table["plan"])) < 0.7)
        return {**table, "label": np.where(is_turned, "yes", table["label"])}

    def explained_by(self, samples: Samples) -> str | None:
        # Where the traffic is a cause in its own right, the base rate has moved with it, and explains nothing.
        return "prior" if not samples.is_cause("covariate") and follows_from_the_base_rate(samples, self.kind) else None


def concept_p_value(reference: Reference, current: Rows, sensitivity: Sensitivity) -> float | None:
    """Tests only for concept drift, taking the columns to be sound. None means that it could not be judged."""
    samples = Samples(reference, reference.pooled_with(current), sensitivity, BlockPermutation(), {})
    if why_labels_cannot_be_compared(samples.pooled):
        return None
    return _test_labels(samples, (), Verdict(p_value=1.0)).verdict.p_value


def _test_labels(samples: Samples, broken: Collection[str], covariate: Verdict) -> TestResult:
    reference, sensitivity = samples.reference, samples.sensitivity
    set_aside = dict.fromkeys(broken, BROKEN)
    pooled = samples.pooled.labelled.without(broken)
    if not pooled.binned.bins.columns:
        return not_judged("no feature is left to compare on", set_aside)
    if len(pooled.classes.in_use().names) < 2:
        return not_judged("every row has the same label", set_aside)

    support = common_support(pooled, reference.depends_on)
    set_aside |= dict.fromkeys(support.set_aside, "tells the samples apart")
    if support.share < MIN_COMPARABLE_SHARE:
        cause = (
            f", and the label depends on {', '.join(map(shown, support.needed))}, which moved" if support.needed else ""
        )
        reason = f"only {support.share:.0%} of the current rows have a counterpart in the reference{cause}"
        return replace(out_of_reach(reason, set_aside), comparable_share=support.share)
    # A broken column may have moved unseen, and is the likelier to have if the others did.
    if broken and (covariate.detected or support.set_aside) and reference.depends_on(broken):
        reason = f"the traffic moved, and the label depends on the broken {', '.join(map(shown, broken))}"
        return out_of_reach(reason, set_aside)

    pooled = pooled.without(support.set_aside)
    moved = covariate.p_value is None or covariate.p_value < TRAFFIC_MOVED_LEVEL or bool(covariate.apart_from)
    leaky = tuple(name for name in reference.give_aways if name in pooled.binned.bins.names)
    omissions = [(), leaky] if 0 < len(leaky) < len(pooled.binned.bins.names) else [()]
    level = sensitivity.level / len(omissions)
    tests = {}
    for omitted in omissions:
        rest = pooled.without(omitted)
        # Strata that split on a leaky feature split on the label, and would take a concept change for traffic.
        traffic = traffic_leaves(rest) if omitted else support.leaves
        tests[omitted] = concept_test(rest, samples.null_model, traffic, moved, level, omitted)
    best = min(tests.values(), key=lambda test: test.p_value)
    p_value, share = best.p_value * len(tests), tests[()].contrast.share
    # With so slow a series, only overwhelming evidence counts.
    if best.contrast.null.is_too_slow and p_value >= sensitivity.level**2:
        reason = "the labels wander even in the reference; it takes a longer window to tell"
        return replace(out_of_reach(reason, set_aside), comparable_share=share)

    def statistic(hypothesis: Hypothesis) -> Statistic | None:
        test = tests.get(hypothesis.without, tests[()])
        return None if set(hypothesis.columns) & set(broken) else test.statistic(hypothesis)

    def outlives_prior() -> bool:
        return best.within_classes().p_value < sensitivity.level

    verdict = replace(verdict_of(p_value, sensitivity, best.detectable(sensitivity)), apart_from=set_aside)
    hypotheses = best.hypotheses() if verdict.detected else []
    return TestResult(verdict, hypotheses, statistic, best.strength, outlives_prior, share).above_floor(sensitivity)
