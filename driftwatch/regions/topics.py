"""Tests each topic of the text and vector fields by itself, for a change too small for a search over all boxes.

The p-value of the best topic comes from the best ones of permutations, as the scan's does. Those cost little here, as
each topic's evidence is summed once for each block.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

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
#: A topic takes no account of one that would have less weight than this. A rule of thumb.
MIN_NEIGHBOUR_WEIGHT = 0.03
#: The variance over the permutations is seldom more times the true one than this.
CHANCE_VARIANCE_RATIO = 1.3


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


class _Topics(NamedTuple):
    """The topics of one field, among the rows within a box."""

    columns: Sequence[str]
    numbers: Ints  # divisions x rows: each row's topic, or 0. No two divisions share a number
    size: int  # the highest number, plus one
    within: Box

    def sums(self, values: Floats) -> Floats:
        """Sums within each topic the values of the rows, or of divisions x rows."""
        weights = np.broadcast_to(values, self.numbers.shape).ravel()
        return np.where(np.arange(self.size), np.bincount(self.numbers.ravel(), weights, self.size), 0.0)

    def by_group(self, values: Floats, groups: Ints) -> Any:
        """Gives such sums as a sparse matrix of topics x groups of rows."""
        from scipy.sparse import csr_array  # it takes long to load

        has_topic, shape = self.numbers > 0, self.numbers.shape
        weights, columns = (np.broadcast_to(each, shape)[has_topic] for each in (values, groups))
        return csr_array((weights, (self.numbers[has_topic], columns)), (self.size, groups.max() + 1))

    def permuted_sums(self, values: Floats, contrast: Contrast, multipliers: Floats) -> Floats:
        """Gives topics x permutations sums of the values, each times the multiplier of its block."""
        sums = self.by_group(values * math.sqrt(contrast.null.inflation), contrast.null.block_of_row)
        return np.asarray(sums @ multipliers[: sums.shape[1]])

    def box_of(self, topic: int) -> Box:
        column = self.columns[(self.numbers == topic).any(axis=1).argmax()]
        return Box((OneOf(column=column, values=frozenset([str(topic)])), *self.within.conditions))


def has_topics(pooled: PooledSample) -> bool:
    return any(own[0] in pooled.binned.bins.names for own in pooled.schema.topic_columns.values())


def unlike_the_reference(region: Box, score: float, pooled: PooledSample, pairs: Floats) -> Box | None:
    """Gives the rows that are far from the reference in a region's field, if their gain about equals its `score`."""
    schema = pooled.schema
    for field in dict.fromkeys(filter(None, map(schema.derived_from.get, region.columns))):
        own = schema.feature_types[field]
        assert isinstance(own, DerivedType)
        far = Interval(column=f"{field}.distance", low=own.far)
        box = refined(Box((far,)), pooled.rows, pooled.binned.only(()), pairs).meet(far)
        if score_of(box, pooled.rows, pairs) >= MIN_PART_FOR_DISTANCE * score:
            return box
    return None


def topic_traffic_test(contrast: Contrast) -> TopicTest | None:
    """Finds the topic, or the rim of one, whose share has moved most by its likelihood ratio.

    That ratio, unlike a chi-square, gives its due to a topic that one sample all but lacks. A row counts towards a
    topic as far as its own topics, in all divisions, overlap with that one. This evens out where each has cut.
    """
    if not has_topics(contrast.pooled):
        return None
    multipliers, scored = _multipliers(contrast), []
    for topics in _topics_of(contrast, with_rims=True):
        sizes, weights = _weights_of_neighbours(topics)
        rows, expected = weights @ sizes, weights @ topics.sums(contrast.propensity)
        permuted = topics.permuted_sums(contrast.residual_scale, contrast, multipliers)
        gains = weights @ np.column_stack([topics.sums(contrast.propensity_residual), permuted])
        gains /= _clumping(gains, weights @ topics.sums(contrast.propensity_variance), contrast)
        is_testable = (sizes >= MIN_REGION_ROWS) & (expected >= 1) & (rows - expected >= 1)
        rows, expected = rows[:, None], expected[:, None]
        current = np.clip(expected + gains, 0, rows)
        ratios = _information(current, expected) + _information(rows - current, rows - expected)
        scored.append((topics, 0, 2 * ratios * is_testable[:, None]))
    return _best_of(scored)


def beyond_topics(contrast: Contrast, residual: Floats) -> Floats:
    """Takes out of a residual what any topic has in both samples alike, by one round of backfitting.

    A new topic with outcomes of its own would otherwise pass for a changed concept of the larger one that it lies in.
    """
    return reduce(_centred, (own for each in _topics_of(contrast, with_rims=True) for own in each.numbers), residual)


def topic_outcome_test(contrast: Contrast, residuals: Sequence[Floats]) -> TopicTest | None:
    """Finds the topic in which one of some `residuals` is highest in the current rows, beside its reference rows."""
    multipliers, scored = _multipliers(contrast), []
    for topics in _topics_of(contrast, with_rims=False):
        sides = (topics.sums(side) for side in (contrast.pooled.side, 1 - contrast.pooled.side))
        is_testable = np.minimum(*sides) >= MIN_REGION_ROWS / 2
        for which, residual in enumerate(residuals):
            own = np.array([_centred(residual, numbers) for numbers in topics.numbers])
            observed = own * contrast.propensity_residual
            permuted = topics.permuted_sums(own * contrast.residual_scale, contrast, multipliers)
            variances = topics.sums(own**2 * contrast.propensity_variance) + 1e-9
            sums = np.column_stack([topics.sums(observed), permuted])
            scores = (sums / _clumping(sums, variances, contrast)).clip(0) ** 2 / variances[:, None]
            # A few rows on one side can give a large sum, but then also a large sum of squares.
            scores[:, 0] /= np.maximum((1 + topics.sums(observed**2) / variances) / 2, 1)
            scored.append((topics, which, scores * is_testable[:, None]))
    return _best_of(scored)


def _topics_of(contrast: Contrast, with_rims: bool) -> Iterator[_Topics]:
    pooled = contrast.pooled
    for field, columns in pooled.schema.topic_columns.items():
        if columns[0] not in pooled.binned.bins.names:
            continue
        boxes, distance = [Box()], f"{field}.distance"
        if with_rims and distance in pooled.binned.bins.names:
            far = np.quantile(np.nan_to_num(pooled.rows.numbers(distance)), RIM_QUANTILE)
            boxes.append(Box((Interval(column=distance, low=round(float(far), 2)),)))
        numbers = np.array([pooled.rows.categories(name).lookup(int, 0) for name in columns], np.int64)
        for box in boxes:
            yield _Topics(columns, numbers * (box.holds(pooled.rows) & (contrast.strata >= 0)), numbers.max() + 1, box)


def _centred(values: Floats, numbers: Ints) -> Floats:
    """Subtracts from each value the mean of its topic, if it has one."""
    means = np.bincount(numbers, values) / np.maximum(np.bincount(numbers), 1)
    means[0] = 0
    return np.asarray(values - means[numbers])


def _weights_of_neighbours(topics: _Topics) -> tuple[Floats, Any]:
    """Gives the topics' sizes, and a sparse matrix of the weight that each gives to the rows of each other.

    That is the square of the cosine between their sets of rows. It is scaled so that the sum of the rows' weights is
    also that of their squares, as with a count.
    """
    members = topics.by_group(np.ones(1), np.arange(topics.numbers.shape[1]))
    shared = members @ members.T
    sizes, weights = shared.diagonal(), shared.copy()
    weights.data = shared.data**2 / (np.repeat(sizes, np.diff(shared.indptr)) * sizes[shared.indices])
    weights.data[weights.data < MIN_NEIGHBOUR_WEIGHT] = 0
    weights.eliminate_zeros()
    own = np.repeat(np.arange(topics.size), np.diff(weights.indptr))
    squares = np.bincount(own, (weights @ shared.toarray())[own, weights.indices] * weights.data, topics.size)
    weights.data *= (weights @ sizes / np.maximum(squares, 1e-9))[own]
    return sizes, weights


def _clumping(sums: Floats, variances: Floats, contrast: Contrast) -> Floats:
    """Gives the factor by which each topic's permuted sums spread more than those of independent rows, if they do.

    A topic that is one entity's would otherwise be the best of most permutations, and so hide all others.
    """
    ratios = np.square(sums[:, 1:]).mean(axis=1) / np.maximum(variances * contrast.null.inflation, 1e-9)
    return np.asarray(np.sqrt(np.maximum(ratios / CHANCE_VARIANCE_RATIO, 1))[:, None])


def _multipliers(contrast: Contrast) -> Floats:
    return np.ascontiguousarray(contrast.null.draw(contrast.pooled.random(TOPIC_STREAM), PERMUTATIONS).T)


def _information(observed: Floats, expected: Floats) -> Floats:
    return np.asarray(observed * np.log(np.maximum(observed, 1e-9) / np.maximum(expected, 1e-9)))


def _best_of(scored: Sequence[tuple[_Topics, int, Floats]]) -> TopicTest | None:
    """Picks from the scores of topics, of which the first column is observed and the others are permuted."""
    if not (scored := [each for each in scored if each[2].any()]):
        return None
    topics, which, scores = max(scored, key=lambda each: each[2][:, 0].max())
    topic = int(np.where(scores.any(axis=1), scores[:, 0], -1).argmax())
    null = Gumbel.fit(np.max([each[2][:, 1:].max(axis=0) for each in scored], axis=0))
    score = float(scores[topic, 0])
    return TopicTest(topics.box_of(topic), which, score - null.location, null.p_value(score) / TOPIC_SHARE)
