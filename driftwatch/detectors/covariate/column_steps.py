"""Tests one column's bins, counted by period, for a step: in a category's share, or in the share below a number."""

from statistics import median
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.stats.power import CLAIMED_REGION_SHARE, rise_of_share, rise_on_the_arcsine_scale
from driftwatch.stats.restlessness import WEEK_PERIODS
from driftwatch.stats.step_test import SHORT_BASELINE_PERIODS, Timeline, latest_steps, log_odds, smallest_steps
from driftwatch.trees.binning import MISSING_BIN, OTHERS_BIN

#: The least step that counts: in a category's log-odds, and in the arcsine of the root of the share below a number.
MIN_LOG_ODDS_STEP, MIN_ARCSINE_STEP = 1.0, 0.2
#: Categories often come in bursts, but seldom all but vanish. So a fall from this share by this much in log-odds,
#: which leaves a quarter, has its z multiplied by this. Chosen on real streams; see docs/benchmarks.md.
MIN_VANISHING_SHARE, VANISHING_STEP, VANISHING_CREDIT = 0.06, 1.4, 1.6
#: A category is followed if it has this share of the rows, before or after.
MIN_CATEGORY_SHARE = 0.04
#: The least noise of any share, in log-odds and on the arcsine scale, however many rows there are. Rules of thumb.
LOG_ODDS_NOISE, ARCSINE_NOISE = 0.1, 0.02
#: The share beyond any cut is allowed this part of the steps at the column's liveliest cut. Otherwise each first warm
#: day of spring would be a step, since no earlier row was so warm.
COLUMN_NOISE = 0.4


class ColumnStep(NamedTuple):
    bins: Bools  # whose share has stepped
    rises: bool
    z: float
    start: int
    smallest: float  # the least rise that would be found, in a share of the rows


def category_step(counts: Floats, sizes: Floats, timeline: Timeline, z: float) -> ColumnStep | None:
    """Tests each common category's share. `counts` is bins x periods, and `sizes` what they are shares of."""
    timeline = timeline.with_baseline(WEEK_PERIODS)
    (firsts, starts, _), latest, period = timeline.split_arrays, timeline.latest, np.arange(len(sizes))[:, None]
    # The periods since the latest start, and then each baseline.
    spans = (period >= [latest.start, latest.first, *firsts]) & (period < [len(sizes), latest.start, *starts])
    shares = counts @ spans / (sizes @ spans)
    # One that has vanished was common only before the longer steps.
    before, after = shares[:, 1:].max(axis=1), shares[:, 0]
    bins = np.flatnonzero((np.maximum(before, after) > MIN_CATEGORY_SHARE) & (np.arange(len(counts)) > OTHERS_BIN))
    if not len(bins):
        return None
    expected = sizes.mean() * np.minimum(before, 1 - before)[bins] + 1
    series, noise = log_odds(counts[bins], sizes), np.sqrt(LOG_ODDS_NOISE**2 + 0.5 / expected)
    steps = latest_steps(series, noise, MIN_LOG_ODDS_STEP, timeline)
    vanishes = (steps.size < -VANISHING_STEP) & (before[bins] > MIN_VANISHING_SHARE) & (not timeline.anchor_periods)
    scores = steps.z * np.where(vanishes, VANISHING_CREDIT, 1)
    best = int(np.argmax(scores))
    smallest = median(smallest_steps(series, noise, MIN_LOG_ODDS_STEP, timeline, z).tolist())
    return ColumnStep(
        np.arange(len(counts)) == bins[best],
        bool(steps.size[best] > 0),
        float(scores[best]),
        int(steps.start[best]),
        rise_of_share(CLAIMED_REGION_SHARE, smallest),
    )


def number_step(counts: Floats, timeline: Timeline, z: float) -> ColumnStep | None:
    """Tests the share below each cut and the mean rank, and names the cut across which most rows have moved."""
    present, timeline = counts[MISSING_BIN + 1 :], timeline.with_baseline(SHORT_BASELINE_PERIODS)
    if len(present) < 2:
        return None
    totals = present.cumsum(axis=0)
    below, series = totals[:-1] / totals[-1], np.empty(present.shape)
    np.arcsin(np.sqrt(below), out=series[:-1])
    series[-1] = 2 * below.mean(axis=0)
    steps = latest_steps(series, ARCSINE_NOISE, MIN_ARCSINE_STEP, timeline, COLUMN_NOISE)
    best = int(np.argmax(steps.z))
    first, start, _ = (steps.first[best], steps.start[best], 1) if steps.z[best] else timeline.latest
    moved = below[:, start:].mean(axis=1) - below[:, first:start].mean(axis=1)
    cut, codes = int(np.argmax(np.abs(moved))), np.arange(len(counts))
    smallest = smallest_steps(series[[len(below) // 2]], ARCSINE_NOISE, MIN_ARCSINE_STEP, timeline, z).max()
    # The side that gains is named.
    gaining = (codes > MISSING_BIN) & ((codes <= cut + 1) == (moved[cut] > 0))
    return ColumnStep(
        gaining, True, float(steps.z[best]), int(start), rise_on_the_arcsine_scale(CLAIMED_REGION_SHARE, smallest)
    )
