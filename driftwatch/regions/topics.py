"""Tests each topic of the text and vector fields by itself, for a change too small for a search over all boxes.

The p-value of the best topic comes from the best ones of permutations, as the scan's does. Those cost little here, as
each topic's evidence is summed once for each block.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.regions.refine import refined, score_of
from driftwatch.regions.scan import MIN_REGION_ROWS
from driftwatch.regions.significance import Gumbel
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Interval, OneOf
from driftwatch.stats.pooled_sample import TOPIC_STREAM, PooledSample
from driftwatch.stats.propensity import Contrast
from driftwatch.table.column_types.derived import DerivedType

#: Where there are topics, they have this share of a test's level. A rule of thumb.
TOPIC_SHARE = 0.6
PERMUTATIONS = 200
#: A topic says more to a person than a box does, and so is named if it has this part of its score. A rule of thumb.
MIN_PART_OF_OTHER_FINDINGS = 0.6
#: That rows are unlike the reference says more still, and is named if it has this part. A rule of thumb.
MIN_PART_FOR_DISTANCE = 0.9
#: A topic's rim is its rows that are further from the reference than this share of all. What is new shows there.
RIM_QUANTILE = 0.8


class TopicTest(NamedTuple):
    """The topic that has changed most."""

    box: Box
    which: int  # of the kinds of evidence
    excess: float  # the part of its score that chance does not account for
    p_value: float  # it allows for their share of the level

    def names_the_change(self, level: float, excess_elsewhere: float) -> bool:
        """Says whether it is significant, and not far weaker than what the other tests have found."""
        return self.p_value < level and self.excess >= MIN_PART_OF_OTHER_FINDINGS * excess_elsewhere

    def region(self, pooled: PooledSample, pairs: Floats) -> Box:
        """Refines its box. Other topics would mostly be about something else, and so must add much to join it."""
        wide = refined(self.box, pooled.rows, pooled.binned, pairs)
        narrow = wide.swapping(self.box.conditions[0])
        scores = [score_of(each, pooled.rows, pairs) for each in (narrow, wide)]
        return narrow if scores[0] >= MIN_PART_OF_OTHER_FINDINGS * scores[1] else wide


class _Division(NamedTuple):
    """Each row's topic, or -1, among the rows within a box."""

    column: str
    names: Sequence[str]
    codes: Ints
    within: Box

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.codes + 1, values, len(self.names) + 1)[1:].astype(np.float64)

    def centred(self, values: Floats) -> Floats:
        """Subtracts from each value the mean of its topic."""
        means = self.sums(values) / np.maximum(self.sums(np.ones(len(values))), 1)
        return np.asarray(values - np.append(means, 0)[self.codes])

    def permuted_sums(self, values: Floats, contrast: Contrast, multipliers: Floats) -> Floats:
        """Gives permutations x topics sums of the values, each times the multiplier of its block."""
        size, blocks = len(self.names) + 1, multipliers.shape[1]
        sums = np.bincount(contrast.null.block_of_row * size + self.codes + 1, values, blocks * size)
        return np.asarray(multipliers @ sums.reshape(blocks, size)[:, 1:] * math.sqrt(contrast.null.inflation))


def has_topics(pooled: PooledSample) -> bool:
    return any(own[0] in pooled.binned.bins.names for own in pooled.schema.topic_columns.values())


def unlike_the_reference(region: Box, pooled: PooledSample, pairs: Floats) -> Box | None:
    """Gives the rows that are far from the reference in a region's field, if they show its change about as well."""
    schema = pooled.schema
    for field in dict.fromkeys(filter(None, map(schema.derived_from.get, region.columns))):
        own = schema.feature_types[field]
        assert isinstance(own, DerivedType)
        far = Interval(column=f"{field}.distance", low=own.far)
        box = refined(Box((far,)), pooled.rows, pooled.binned.only(()), pairs).meet(far)
        if score_of(box, pooled.rows, pairs) >= MIN_PART_FOR_DISTANCE * score_of(region, pooled.rows, pairs):
            return box
    return None


def topic_traffic_test(contrast: Contrast) -> TopicTest | None:
    """Finds the topic, or the rim of one, whose share has moved most by its likelihood ratio.

    That ratio, unlike a chi-square, gives its due to a topic that one sample all but lacks.
    """
    if not has_topics(contrast.pooled):
        return None
    multipliers, scored = _multipliers(contrast), []
    for division in _divisions(contrast, with_rims=True):
        rows, expected = division.sums(np.ones(len(division.codes))), division.sums(contrast.propensity)
        permuted = division.permuted_sums(contrast.residual_scale, contrast, multipliers)
        gains = np.vstack([division.sums(contrast.propensity_residual), permuted])
        current = np.clip(expected + gains, 0, rows)
        ratios = _information(current, expected) + _information(rows - current, rows - expected)
        is_testable = (rows >= MIN_REGION_ROWS) & (expected >= 1) & (rows - expected >= 1)
        scored.append((division, 0, 2 * ratios * is_testable))
    return _best_of(scored)


def beyond_topics(contrast: Contrast, residual: Floats) -> Floats:
    """Takes out of a residual what any topic has in both samples alike, by one round of backfitting.

    A new topic with outcomes of its own would otherwise pass for a changed concept of the larger one that it lies in.
    """
    return reduce(lambda values, division: division.centred(values), _divisions(contrast, with_rims=True), residual)


def topic_outcome_test(contrast: Contrast, residuals: Sequence[Floats]) -> TopicTest | None:
    """Finds the topic in which one of some `residuals` is highest in the current rows, beside its reference rows."""
    multipliers, scored, divisions = _multipliers(contrast), [], list(_divisions(contrast, with_rims=False))
    for which, residual in enumerate(residuals):
        for division in divisions:
            own = division.centred(residual)
            observed = own * contrast.propensity_residual
            permuted = division.permuted_sums(own * contrast.residual_scale, contrast, multipliers)
            variances = division.sums(own**2 * contrast.propensity_variance) + 1e-9
            scores = np.vstack([division.sums(observed), permuted]).clip(0) ** 2 / variances
            # A few rows on one side can give a large sum, but then also a large sum of squares.
            scores[0] /= np.maximum((1 + division.sums(observed**2) / variances) / 2, 1)
            sides = (division.sums(side) for side in (contrast.pooled.side, 1 - contrast.pooled.side))
            scored.append((division, which, scores * (np.minimum(*sides) >= MIN_REGION_ROWS / 2)))
    return _best_of(scored)


def _divisions(contrast: Contrast, with_rims: bool) -> Iterator[_Division]:
    pooled = contrast.pooled
    for field, columns in pooled.schema.topic_columns.items():
        if columns[0] not in pooled.binned.bins.names:
            continue
        boxes, distance = [Box()], f"{field}.distance"
        if with_rims and distance in pooled.binned.bins.names:
            far = np.quantile(np.nan_to_num(pooled.rows.numbers(distance)), RIM_QUANTILE)
            boxes.append(Box((Interval(column=distance, low=round(float(far), 2)),)))
        for box in boxes:
            inside = box.holds(pooled.rows) & (contrast.strata >= 0)
            for name in columns:
                topics = pooled.rows.categories(name)
                yield _Division(name, topics.names, np.where(inside, topics.codes, -1), box)


def _multipliers(contrast: Contrast) -> Floats:
    return contrast.null.draw(contrast.pooled.random(TOPIC_STREAM), PERMUTATIONS)


def _information(observed: Floats, expected: Floats) -> Floats:
    return np.asarray(observed * np.log(np.maximum(observed, 1e-9) / np.maximum(expected, 1e-9)))


def _best_of(scored: Sequence[tuple[_Division, int, Floats]]) -> TopicTest | None:
    """Picks from each division's scores, of which the first row is observed and the others are permuted."""
    if not (scored := [each for each in scored if each[2].any()]):
        return None
    division, which, scores = max(scored, key=lambda each: each[2][0].max())
    # By name, so that a tie does not depend on which topic came first.
    score, topic = max(zip(scores[0].tolist(), division.names, strict=True))
    null = Gumbel.fit(np.max([each[2][1:].max(axis=1) for each in scored], axis=0))
    box = Box((OneOf(column=division.column, values=frozenset([topic])), *division.within.conditions))
    return TopicTest(box, which, score - null.location, null.p_value(score) / TOPIC_SHARE)
