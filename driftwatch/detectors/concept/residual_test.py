"""The test for concept drift: whether the label is independent of the sample, given the features.

It sums label residuals x propensity residuals, which is the generalised covariance measure of Shah and Peters (2020),
"The hardness of conditional independence testing and the generalised covariance measure". The sum is taken over the
best box, over all rows and over pairs of classes, with a weighted Bonferroni correction. The screening stage and the
way in which a region is located are this project's own heuristics.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.detectors.concept.class_pairs import likeliest_flow
from driftwatch.detectors.concept.label_model import (
    MAX_BOOSTED_CLASSES,
    Flow,
    LabelModel,
    class_tree_model,
    finer_model,
    quicker_model,
)
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.regions.findings import Hypothesis
from driftwatch.regions.refine import refined, score_of
from driftwatch.regions.scan import scan
from driftwatch.regions.search import separate_regions
from driftwatch.regions.significance import ScanTest, scan_test
from driftwatch.regions.topics import TOPIC_SHARE, TopicTest, beyond_topics, has_topics, topic_outcome_test
from driftwatch.rules.box import Box
from driftwatch.stats.null_models.base import NullDistribution, NullModel
from driftwatch.stats.null_models.block_length import MAX_SHORTFALL
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.stats.power import rows_with_changed_labels
from driftwatch.stats.propensity import Contrast, Evidence, tail
from driftwatch.stats.statistic import Statistic
from driftwatch.stats.traffic_strata import finer_traffic_strata

#: How the level is shared between the scan, the sum over all rows and the pairs of classes. Rules of thumb.
LEVEL_SHARES = {"two classes": (0.7, 0.3, 0.0), "a few": (0.6, 0.2, 0.2), "many": (0.25, 0.15, 0.6)}
#: The finer test is run only if the cheap one gives a p-value under this. A rule of thumb.
SCREENING_LEVEL = 0.3
#: Under unmoved traffic, the quicker model's p-value under this needs no finer model. A rule of thumb.
OVERWHELMING_P_VALUE = 1e-15
#: The smoothing of residuals in the sum over all rows. A slight change shows best in the least likely labels. A rule of
#: thumb.
SUM_SMOOTHING = 0.03
#: When a region is located, each row adds twice this share of the usual variance: with few classes, and with many.
#: Rules of thumb.
ROW_CHARGE, SPARSE_ROW_CHARGE = 0.15, 4.0
#: A change is everywhere if its chi-square beats the best box's by this, and this share of its z lies outside the box.
#: Rules of thumb.
EVERYWHERE_MARGIN, MIN_OUTSIDE_Z_SHARE = 2, 0.2
#: The variance of the mean of the tested evidence and the reference model's, relative to the former's. A rule of thumb.
BLEND_VARIANCE = 0.625
#: The box that the reference's model draws is taken only if it keeps this share of the tested box's score. A rule of
#: thumb.
MIN_SHARPENED_SCORE = 0.5


@dataclass(frozen=True)
class ConceptTest:
    """The test for concept drift under one model of the label and one set of propensity strata."""

    contrast: Contrast
    model: LabelModel
    level: float
    omitted: tuple[str, ...] = ()  # the leaky features that were left out
    #: The strata within which residuals are centred, if not the contrast's. Centred within a class, they would vanish.
    centring: Contrast | None = None
    min_p_value: float = 0.0  # that of another test, which must reject too

    @cached_property
    def p_value(self) -> float:
        return max(min(*self._p_values, self._topics.p_value if self._topics else 1.0, 1.0), self.min_p_value)

    def is_below(self, p_value: float) -> bool:
        """Says whether the p-value is under a bound, without the scan if the sum over all rows settles that."""
        return max(self._overall_p_value, self.min_p_value) < p_value or self.p_value < p_value

    @property
    def strength(self) -> float:
        """The chi-square of the change, less what the search would find by chance."""
        return max(self._scan_test.excess, max(self._overall_scores) ** 2, self._topics.excess if self._topics else 0)

    def within_classes(self) -> ConceptTest:
        """Gives the same test within each class, where a change of the base rate alone does not show."""
        contrast = self.contrast.within(self.model.classes.codes)
        return replace(self, contrast=contrast, centring=self.centring or self.contrast, min_p_value=0.0)

    def statistic(self, hypothesis: Hypothesis) -> Statistic:
        flow, inside = Flow.of(hypothesis), hypothesis.holds(self.contrast.pooled.rows)
        residual = (self.centring or self.contrast).centred(self._residual(flow))
        return Statistic(self.contrast, residual * inside, self.model.expected_of(flow), has_seen_current=True)

    def detectable(self, sensitivity: Sensitivity) -> float:
        """Estimates the least share of all rows whose labels must change, in one region, for this test to find it."""
        z = self._scan_test.needed_z(sensitivity.level * self._shares[0])
        return rows_with_changed_labels(self.model.smallest_turn(z, self.contrast.effective_rows, sensitivity.floor))

    def hypotheses(self) -> list[tuple[Hypothesis, float]]:
        """Gives the regions of the change, each with its p-value."""
        flows = self.model.flows
        by_box, by_sum, by_pair = self._p_values
        which = self._scan_test.which if by_box <= by_sum else int(np.argmax(self._overall_scores))
        if by_pair < min(by_box, by_sum):
            flows, which = [*flows, self._class_pair_test[0]], len(flows)
        topics, elsewhere = self._topics, max(self._scan_test.excess, max(self._overall_scores) ** 2)
        if topics and (topics.p_value < min(self._p_values) or topics.names_the_change(self.level, elsewhere)):
            which = topics.which
            box = topics.region(self.contrast.pooled, self._evidence(self.contrast, flows[which]).pairs)
        else:
            box = self._locate(flows[which])
        found = separate_regions(
            self.contrast,
            lambda contrast: [self._evidence(contrast, flow) for flow in flows],
            (box, which, self.p_value),
            self._scan_test.null,
            self.level,
        )
        return [
            (
                Hypothesis("concept", region, flows[at].toward, flows[at].away, flows[at].rises, without=self.omitted),
                p_value,
            )
            for region, at, p_value in found
        ]

    def _locate(self, flow: Flow) -> Box:
        """Finds the region of a change that has been detected.

        A model of the reference alone is less noisy than the reference's rows. It cannot carry a test, since its errors
        would pass for drift, but it draws the region better.
        """
        contrast, pooled = self.contrast, self.contrast.pooled
        tested = self._evidence(contrast, flow)
        # Rows that cannot end this way say nothing for or against. Charging for them keeps the box tight.
        is_sparse = len(self.model.flows) > MAX_BOOSTED_CLASSES and flow.toward is not None
        charge = SPARSE_ROW_CHARGE if is_sparse else ROW_CHARGE
        usual = tested.pairs[:, 1].mean()
        if not is_sparse:  # where labels are certain, only the changed rows vary, and they set the charge
            uncharged = scan(pooled.binned, tested.pairs, two_sided=False).box
            usual = max(usual, tested.pairs[uncharged.holds(pooled.rows), 1].mean())
        tested = replace(tested, variance=tested.variance + 2 * charge * usual)
        best = scan(pooled.binned, tested.pairs, two_sided=False)
        box = refined(best.box, pooled.rows, pooled.binned, tested.pairs)
        # A change everywhere also has a best box, which scores higher by about what chance gives.
        everywhere = max(contrast.z(self.model.residual(flow, SUM_SMOOTHING)), 0) ** 2
        if everywhere > best.score * (1 + charge) - self._scan_test.null.location + EVERYWHERE_MARGIN and not is_sparse:
            outside = contrast.z(self.model.residual(flow, SUM_SMOOTHING) * ~box.holds(pooled.rows))
            if outside > MIN_OUTSIDE_Z_SHARE * everywhere**0.5:
                return Box()
        if not self.omitted and not is_sparse:
            block = np.where(pooled.is_current, -1, contrast.null.block_of_row)
            before = quicker_model(pooled, self.model, block) or finer_model(pooled, self.model, block)
            predicted = before.residual(flow) * contrast.propensity_residual * pooled.is_current
            blend = replace(
                tested, observed=(tested.observed + predicted) / 2, variance=tested.variance * BLEND_VARIANCE
            )
            start = scan(pooled.binned, blend.pairs, two_sided=False).box
            sharper = refined(start, pooled.rows, pooled.binned, blend.pairs)
            sharper_score, box_score = (score_of(each, pooled.rows, tested.pairs) for each in (sharper, box))
            if sharper_score >= MIN_SHARPENED_SCORE * box_score:
                return sharper
        return box

    def _evidence(self, contrast: Contrast, flow: Flow) -> Evidence:
        return contrast.evidence((self.centring or contrast).centred(self._residual(flow)))

    def _residual(self, flow: Flow, *smoothing: float) -> Floats:
        return beyond_topics(self.contrast, self.model.residual(flow, *smoothing))

    @cached_property
    def _shares(self) -> tuple[float, ...]:
        flows = len(self.model.flows)
        shares = LEVEL_SHARES["two classes" if flows == 2 else "a few" if flows <= MAX_BOOSTED_CLASSES else "many"]
        return tuple(each * (1 - TOPIC_SHARE) for each in shares) if self._topics else shares

    @cached_property
    def _topics(self) -> TopicTest | None:
        if not has_topics(self.contrast.pooled):
            return None
        residuals = [(self.centring or self.contrast).centred(self._residual(flow)) for flow in self.model.flows]
        return topic_outcome_test(self.contrast, residuals)

    @cached_property
    def _p_values(self) -> tuple[float, float, float]:
        """The Bonferroni-weighted p-values of the scan, the sum over all rows and the pairs of classes."""
        by_box, _, by_pair = self._shares
        return (
            self._scan_test.p_value / by_box,
            self._overall_p_value,
            self._class_pair_test[1] / by_pair if by_pair else np.inf,
        )

    @property
    def _overall_p_value(self) -> float:
        return tail(max(self._overall_scores)) * len(self._overall_scores) / self._shares[1]

    @cached_property
    def _scan_test(self) -> ScanTest:
        evidences = [self._evidence(self.contrast, flow) for flow in self.model.flows]
        return scan_test(self.contrast, evidences, two_sided=False, level=self.level * self._shares[0])

    @cached_property
    def _overall_scores(self) -> list[float]:
        """The z of the sum over all rows, for each flow."""
        return [self.contrast.z(self._residual(flow, SUM_SMOOTHING)) for flow in self.model.flows]

    @cached_property
    def _class_pair_test(self) -> tuple[Flow, float]:
        return likeliest_flow(self.contrast, self.model)


def concept_test(
    pooled: PooledSample,
    null_model: NullModel,
    traffic: Ints,
    traffic_moved: bool,
    level: float,
    omitted: tuple[str, ...] = (),
) -> ConceptTest:
    """Tests with ever finer models of the label, until one clearly finds nothing or the result can be trusted.

    `traffic` has each row's leaf in the traffic tree. Where leaky features are `omitted`, a new base rate cannot be
    told from a change in them, so the change must also show within the classes: an intersection-union test.
    """
    model, leaf = class_tree_model(pooled)

    def test_of(model: LabelModel, strata: Ints, cells: Ints | None, level: float) -> ConceptTest:
        null = _null_distribution(pooled, null_model, model)
        contrast = Contrast(pooled, null, strata).comparable()
        contrast = contrast if cells is None else contrast.within(cells)
        return ConceptTest(contrast, model, level, omitted)

    # Only whether the cheap p-value is under SCREENING_LEVEL matters, and few permutations settle that.
    cheap = test_of(model, traffic, leaf, SCREENING_LEVEL)
    if len(model.flows) <= MAX_BOOSTED_CLASSES and not cheap.is_below(SCREENING_LEVEL):
        return cheap
    block, has_same_traffic = cheap.contrast.null.block_of_row, not traffic_moved and not traffic.any()
    strata = traffic if has_same_traffic else finer_traffic_strata(pooled, block)
    strata = np.where(cheap.contrast.strata < 0, -1, strata)
    quicker = quicker_model(pooled, model, block)
    finer = test_of(quicker, strata, None, level) if quicker else None
    if finer and not finer.is_below(SCREENING_LEVEL):
        return finer
    # Under the same traffic a coarser model only costs power. Under another, its errors could pass for drift.
    if not (finer and has_same_traffic and not omitted and finer.is_below(OVERWHELMING_P_VALUE)):
        finer = test_of(finer_model(pooled, model, block), strata, None, level)
    return replace(finer.within_classes(), min_p_value=finer.p_value) if omitted else finer


def _null_distribution(pooled: PooledSample, null_model: NullModel, model: LabelModel) -> NullDistribution:
    """Fits the null model to the label's residuals."""
    residuals = np.array([model.residual(flow) for flow in model.flows])
    null = null_model.fit(pooled, residuals)
    if null.slowness.max() > MAX_SHORTFALL:
        # Drift bends the pooled model, whose errors then follow any slow feature. The labels' own autocorrelation
        # shows in the residuals of a model of the reference alone.
        own = class_tree_model(pooled.take(~pooled.is_current))[0]
        residuals[:, ~pooled.is_current] = [own.residual(flow) for flow in model.flows]
        if (alone := null_model.fit(pooled, residuals)).slowness.max() <= MAX_SHORTFALL:
            return alone
    return null
