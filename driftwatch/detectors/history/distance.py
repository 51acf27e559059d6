"""Tells an ordinary distance from the reference, such as that of a season, from a change that stands out.

A series that is calm from period to period has no reason to be far from the reference. One that is restless gets far
in time, as a random walk does, so it must be many times further than it moves in one period. The rule is this
project's own.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from driftwatch.compute.caching import cached_property
from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.periods import History
from driftwatch.detectors.registry import step_tests
from driftwatch.regions.findings import Hypothesis
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: A calm series shows a change if its distance has this z.
MIN_DISTANCE_Z = 3.0
#: A swing to the other side of the reference counts with this z, over so many periods. Rules of thumb.
MIN_SWING_Z, SWING_PERIODS = 4.0, 4
#: A cycle may lead so many times further to one side, since the reference has more rows of the busy hours.
MAX_SWING_RATIO = 3.0


@dataclass(frozen=True)
class Samples:
    """The reference's rows and later ones, which several hypotheses may be measured on."""

    schema: Schema
    before: Rows
    later: Rows

    @cached_property
    def periods(self) -> History:
        """The two as one period each."""
        return History.of(self.schema, [rows.take(~rows.stamps["extra"]) for rows in (self.before, self.later)])


def is_ordinary(
    hypothesis: Hypothesis,
    samples: Samples,
    anchor: Anchor,
    history: History,
    is_one_window: bool = False,
    is_same_weekday: bool = True,
) -> bool:
    """Says whether the later rows are no further from the reference's than this stream gets.

    While the stream's `history` is short, the anchor's periods say how restless it is. Unless both
    samples cover the same weekdays, the rhythm of the week counts as restlessness too.
    """
    test = step_tests().get(hypothesis.kind)
    history = max(history, anchor.history, key=len)
    if test is None or not len(history) or not history.schema.keeps_values:
        return False

    @cache
    def least_move() -> float:
        typical = test.typical_restlessness(history, hypothesis, anchor) if is_one_window else 0.0
        return max(test.least_restlessness(history, hypothesis), typical)

    # Less than a period moves further than a whole one.
    moves = test.ordinary_moves * math.sqrt(max(history.sizes.mean() / max(len(samples.later), 1), 1))
    is_restless, cut = False, int(samples.periods.sizes[0])
    for own, past in zip(
        *(test.measures(each, hypothesis, anchor) for each in (samples.periods, history)), strict=True
    ):
        then, now = (part[~np.isnan(part)] for part in (own[:cut], own[cut:]))
        if not len(then) or not len(now):
            return False
        distance, move = abs(now.mean() - then.mean()), history.restlessness(past, weeks_repeat=is_same_weekday)
        is_far = distance > moves * move and distance > MIN_DISTANCE_Z * math.sqrt(
            then.var() / len(then) + now.var() / len(now)
        )
        if is_far and distance > moves * least_move():
            return False
        is_restless |= move > 0
    return is_restless or least_move() > 0


def is_within_its_swings(hypothesis: Hypothesis, samples: Samples, anchor: Anchor, history: History) -> bool:
    """Says whether the stream has lately been about as far to the other side of the reference, as night is from day.

    A cycle moves little from one period to the next, and so does not show as restlessness.
    """
    test = step_tests().get(hypothesis.kind)
    if test is None or len(history) < SWING_PERIODS or not history.schema.keeps_values:
        return False
    own, past = (test.measures(each, hypothesis, anchor)[0] for each in (samples.periods, history))
    (usual, now), sizes = samples.periods.means(own)
    means = history.means(past)
    sums, rows = (
        np.convolve(each, np.ones(SWING_PERIODS), "valid") for each in (means.levels * means.weights, means.weights)
    )
    if not sizes.all() or not rows.any():
        return False
    swings = usual - sums[rows > 0] / rows[rows > 0]
    errors = np.std(own[~np.isnan(own)]) * np.sqrt(1 / rows[rows > 0] + 1 / sizes[0])
    return bool(((swings > MIN_SWING_Z * errors) & (now - usual < MAX_SWING_RATIO * swings)).any())
