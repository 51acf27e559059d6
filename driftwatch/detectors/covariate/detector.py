"""The detector of covariate drift, a change in P(A).

A scan statistic, as in Kulldorff (1997), "A spatial scan statistic", finds the box whose share of the traffic changed
most. A second test, of the dependence between columns, shares the level by a weighted Bonferroni correction.
"""

import math
from dataclasses import replace

import numpy as np

from driftwatch.detectors.base import Detector, Samples, Table
from driftwatch.detectors.covariate.dependence import dependent_pairs
from driftwatch.detectors.covariate.out_of_range import out_of_range_interval
from driftwatch.detectors.covariate.steps import CovariateSteps
from driftwatch.detectors.prior import follows_from_the_base_rate
from driftwatch.detectors.quality.detector import broken_features
from driftwatch.detectors.quality.faults import has_a_gap
from driftwatch.detectors.results import BROKEN, TestResult, not_judged, out_of_reach, signed, verdict_of
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.regions.findings import Hypothesis
from driftwatch.regions.refine import refined, score_of, shortened
from driftwatch.regions.scan import scan
from driftwatch.regions.search import separate_regions
from driftwatch.regions.significance import ScanTest, scan_test
from driftwatch.regions.topics import TOPIC_SHARE, topic_traffic_test, unlike_the_reference
from driftwatch.rules.box import Box
from driftwatch.stats.null_models.base import MAX_FEATURE_SLOWNESS, NullModel
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.stats.power import CLAIMED_REGION_SHARE, SQUARED_SHIFT_PER_HELLINGER, smallest_change
from driftwatch.stats.propensity import Contrast, Evidence, tail
from driftwatch.stats.statistic import Statistic
from driftwatch.table.column_types.date_parts import comes_in_runs, is_cyclic_part

#: The scan's share of the level; the rest goes to the dependence between columns. A rule of thumb.
SCAN_SHARE = 0.6
#: A box on a slow feature is tested only if it holds less of the reference than this. A rule of thumb.
MAX_REFERENCE_SHARE_OUT_OF_RANGE = 0.01
#: About the chi-square that the best of the dependent pairs reaches by chance. A rule of thumb.
CHANCE_DEPENDENCE_SCORE = 4
#: What a verdict says of a feature that is too autocorrelated to be tested.
SLOW_FEATURE_REASON = "wanders too slowly for this window"
GAP_REASON = "is missing in one stretch of the rows"
CLOCK_REASON = "tells the time, and the reference is not in its order"


class CovariateDetector(Detector):
    """Tests whether the distribution of the features has changed."""

    kind, meaning, subject = "covariate", "different inputs arrive", "P(A)"
    needs_features = True
    urgency = 1
    possible_causes = ("prior", "quality")
    step_test = CovariateSteps()

    def test(self, samples: Samples) -> TestResult:
        if reason := samples.postponed.get(self.kind):
            return out_of_reach(reason, dict.fromkeys(broken_features(samples), BROKEN))
        pooled = samples.pooled.plain
        apart = dict.fromkeys(_clocks_of_the_current_rows(pooled), CLOCK_REASON)
        # One gap is too little to call a column broken, but would pass for autocorrelation and hide the others' drift.
        apart |= {name: GAP_REASON for name in pooled.binned.bins.names if has_a_gap(pooled, name)}
        apart |= dict.fromkeys(broken_features(samples), BROKEN)
        result = _test_features(pooled.without(apart), samples.null_model, samples.sensitivity)
        return result.amended(apart_from={**apart, **result.verdict.apart_from})

    def plant(self, table: Table, random: np.random.Generator) -> Table:
        return {**table, "noise": table["noise"] + 0.6}

    def explained_by(self, samples: Samples) -> str | None:
        return "prior" if follows_from_the_base_rate(samples, self.kind) else None


def _clocks_of_the_current_rows(pooled: PooledSample) -> list[str]:
    """Lists the hours and weekdays that come in runs only in the current rows, where they would hide all else."""
    columns = {name: pooled.rows.column(name) for name in filter(is_cyclic_part, pooled.binned.bins.names)}
    return [
        name
        for name, own in columns.items()
        if comes_in_runs(own.take(pooled.is_current)) and not comes_in_runs(own.take(~pooled.is_current))
    ]


def _test_features(pooled: PooledSample, null_model: NullModel, sensitivity: Sensitivity) -> TestResult:
    """Tests the features' distribution. Those that are too autocorrelated are tested only for leaving their range."""
    if not pooled.binned.bins.columns:
        return not_judged("no feature is left to compare")
    null = null_model.fit(pooled, pooled.binned.by_column, optional=np.ones(len(pooled.binned.by_column), bool))
    is_slow = null.slowness > MAX_FEATURE_SLOWNESS
    slow = {pooled.binned.bins.names[at]: SLOW_FEATURE_REASON for at in np.flatnonzero(is_slow)}
    contrast = Contrast.plain(pooled.without(slow), null)
    result = (
        out_of_reach(f"every feature {SLOW_FEATURE_REASON}")
        if is_slow.all()
        else _test_distribution(contrast, sensitivity)
    )

    def statistic(hypothesis: Hypothesis) -> Statistic | None:
        # Rows out of range have no counterpart in the reference, whose autocorrelation is then beside the point.
        inside, columns = hypothesis.holds(pooled.rows), set(hypothesis.columns)
        tested = set(pooled.binned.bins.names)
        tested |= {name for own in pooled.schema.topic_columns.values() if own[0] in tested for name in own}
        if columns <= tested and (
            not columns & set(slow) or inside[~pooled.is_current].mean() < MAX_REFERENCE_SHARE_OUT_OF_RANGE
        ):
            return Statistic(contrast, signed(inside, hypothesis))
        return None

    out_of_range = [
        Hypothesis("covariate", Box((beyond,))) for name in slow if (beyond := out_of_range_interval(pooled, name))
    ]
    tested = sorted(
        ((hypothesis, tail(test.z)) for hypothesis in out_of_range if (test := statistic(hypothesis))),
        key=lambda pair: pair[1],
    )
    if not tested or tested[0][1] >= sensitivity.level:
        return replace(result, statistic=statistic).amended(apart_from=slow)
    # One region, since regions must not overlap; the other columns that have left show once this one is back.
    hypothesis, p_value = tested[0]
    verdict = replace(
        verdict_of(p_value, sensitivity),
        apart_from={n: why for n, why in slow.items() if n not in hypothesis.columns},
    )
    return TestResult(verdict, [(hypothesis, p_value)], statistic, math.inf)


def _test_distribution(contrast: Contrast, sensitivity: Sensitivity) -> TestResult:
    """Runs the scan and the test of dependence, and locates the regions of a change that either detects."""
    pooled, level = contrast.pooled, sensitivity.level

    topics = topic_traffic_test(contrast)
    own_share = 1 - TOPIC_SHARE if topics else 1
    boxes = _scan(contrast, level * SCAN_SHARE * own_share)
    pairs = dependent_pairs(pooled.binned, contrast.null.block_of_row)
    scores = [contrast.z(pair.rarity) for pair in pairs]
    p_boxes = boxes.p_value / SCAN_SHARE / own_share
    p_dependence = tail(max(scores)) * len(scores) / (1 - SCAN_SHARE) / own_share if scores else 1.0
    p_value = min(p_boxes, p_dependence, topics.p_value if topics else 1.0)
    rows = contrast.effective_rows
    z = max(
        boxes.needed_z(level * SCAN_SHARE * own_share),
        math.sqrt(SQUARED_SHIFT_PER_HELLINGER * sensitivity.floor * rows),
    )
    detectable = smallest_change(z, rows, 1, CLAIMED_REGION_SHARE, 0.5)
    verdict = verdict_of(p_value, sensitivity, detectable)

    def statistic(hypothesis: Hypothesis) -> Statistic:
        return Statistic(contrast, signed(hypothesis.holds(pooled.rows), hypothesis))

    def outlives_prior() -> bool:
        return _scan(contrast.within(pooled.classes.codes + 1), level).p_value < level

    hypotheses = []
    if verdict.detected:
        box, searched = boxes.best.box, contrast
        named = (
            topics if topics and (topics.p_value == p_value or topics.names_the_change(level, boxes.excess)) else None
        )
        if named:
            box = named.box
        elif p_boxes >= level:
            searched = replace(
                contrast, pooled=replace(pooled, binned=pooled.binned.only(pairs[int(np.argmax(scores))].columns))
            )
            evidence = _gain_and_loss(searched)[0]
            box = scan(searched.pooled.binned, evidence.pairs, two_sided=True).box
        falls = contrast.z(box.holds(pooled.rows)) < 0
        # So weak a change may not pay for its conditions, but "all rows" cannot have gained traffic.
        evidence = _gain_and_loss(searched)[falls]
        region = (
            named.region(pooled, evidence.pairs)
            if named
            else refined(box, pooled.rows, searched.pooled.binned, evidence.pairs)
        )
        score = score_of(region, pooled.rows, evidence.pairs)
        if unlike := unlike_the_reference(region, score, pooled, _gain_and_loss(searched)[0].pairs):
            region, falls = unlike, False
        first = (
            region if region.conditions else shortened(box, pooled.rows, evidence.pairs),
            falls,
            p_value,
        )
        found = separate_regions(searched, _gain_and_loss, first, boxes.null, level)
        hypotheses = [
            (Hypothesis("covariate", region, rises=not less), p) for region, less, p in found if region.conditions
        ]
    strength = max(
        [
            boxes.excess,
            topics.excess if topics else -math.inf,
            *(max(score, 0) ** 2 - CHANCE_DEPENDENCE_SCORE for score in scores),
        ]
    )
    return TestResult(verdict, hypotheses, statistic, strength, outlives_prior).above_floor(sensitivity)


def _scan(contrast: Contrast, level: float) -> ScanTest:
    return scan_test(contrast, _gain_and_loss(contrast)[:1], two_sided=True, level=level)


def _gain_and_loss(contrast: Contrast) -> list[Evidence]:
    """Gives the evidence that rows have become more common, and the evidence that they have become rarer."""
    return [contrast.evidence(np.full(len(contrast.pooled), sign)) for sign in (1.0, -1.0)]
