"""Tests whether a series has just stepped to a new level, by how its own earlier steps have varied.

The statistic is the difference between the means of two adjacent windows, as in the moving-sum (MOSUM) test for change
points. Scaling it by the series' own earlier differences lets seasons and trends pass. Leaving out the period that
supports a step best is this project's own guard against single storms.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.compute.kernels import kernel
from driftwatch.stats.power import POWER_Z

#: A step is looked for over the latest so many periods. Two is the least that one period can be left out of.
STEP_LENGTHS = (2, 3, 4, 5, 6, 8, 11)
#: The z of the shortest steps is discounted, by their length: storms and group bookings last two or three periods.
SHORT_STEP_DISCOUNTS = {2: 0.65, 3: 0.85}
#: A step is measured from the mean of so many periods before it. Chosen on real streams; see docs/benchmarks.md.
BASELINE_PERIODS = 16
#: A series that moves with the seasons is measured from so few, since its level of long ago is no baseline.
SHORT_BASELINE_PERIODS = 4
#: The fewest periods before a step that can serve as its baseline, and as the past that says what is ordinary.
MIN_BASELINE_PERIODS, MIN_PAST_PERIODS = 3, 6
#: A variance from few past periods is inflated by this times the step's length over their number. A rule of thumb.
SHORT_PAST_PENALTY = 4.0
#: A period with fewer values says nothing of its own.
MIN_PERIOD_VALUES = 25


class Split(NamedTuple):
    """One way to compare: the periods from `start` to the latest, with those from `first` up to `start`."""

    first: int
    start: int
    discount: float  # of its z


@dataclass(frozen=True)
class Timeline:
    """Says how many periods a series has, and where in them a step may begin."""

    count: int
    baseline: int = BASELINE_PERIODS
    #: The periods at which known steps began or ended: no baseline reaches back past one, and none counts as ordinary.
    breaks: Collection[int] = ()
    #: So many leading periods are the reference's. If there are any, the only step is that from them to the others.
    anchor_periods: int = 0
    earliest: int = 0  # no step begins before this period
    lengths: Sequence[int] = STEP_LENGTHS
    discounts: Mapping[int, float] = field(default_factory=SHORT_STEP_DISCOUNTS.copy)

    def splits(self) -> Iterator[Split]:
        """Gives the comparisons to try, the shortest step first."""
        if self.anchor_periods:
            yield Split(0, self.anchor_periods, self.discounts.get(self.count - self.anchor_periods, 1.0))
            return
        for length in self.lengths:
            start = self.count - length
            first = max(start - self.baseline, *self.breaks, 0)
            if start >= max(MIN_PAST_PERIODS, self.earliest) and start - first >= MIN_BASELINE_PERIODS:
                yield Split(first, start, self.discounts.get(length, 1.0))

    def with_baseline(self, periods: int) -> "Timeline":
        """Gives the same timeline, but for the number of periods that a step is measured from."""
        if periods not in self._by_baseline:
            self._by_baseline[periods] = replace(self, baseline=periods)
        return self._by_baseline[periods]

    @cached_property
    def _by_baseline(self) -> dict[int, "Timeline"]:
        return {}

    @cached_property
    def split_arrays(self) -> tuple[Ints, Ints, Floats]:
        """The fields of all the `splits`, each as an array."""
        firsts, starts, discounts = np.array(list(self.splits()), float).reshape(-1, 3).T.copy()
        return firsts.astype(np.int64), starts.astype(np.int64), discounts

    @cached_property
    def unbroken_since(self) -> Ints:
        """For each period, the first one after the last break."""
        since = np.zeros(self.count, np.int64)
        for at in sorted(self.breaks):
            since[max(at, 0) :] = max(at, 0)
        return since

    @cached_property
    def latest(self) -> Split:
        """The comparison of the fewest periods, by which it is decided what is common enough to test."""
        start = self.anchor_periods or self.count - min(STEP_LENGTHS)
        return Split(max(start - self.baseline, 0) * (not self.anchor_periods), start, 1.0)


class Steps(NamedTuple):
    """The strongest step of each of some series. Where there is none, z and size are zero."""

    z: Floats
    size: Floats  # signed, and without its strongest period
    first: Ints  # as in `Split`
    start: Ints


def latest_steps(
    series: Floats, noise: Floats | float, min_size: float, timeline: Timeline, shared: float = 0
) -> Steps:
    """Finds the strongest step of more than `min_size` that ends at the latest period, in each row of `series`.

    `noise` is the least standard deviation to allow each series, and `shared` the least part of the liveliest one's.
    """
    firsts, starts, discounts = timeline.split_arrays
    series = np.ascontiguousarray(series)
    sizes = _step_sizes(series, firsts, starts, min_size, timeline.anchor_periods > 0)
    if anchor := timeline.anchor_periods:  # most of the later periods must have it, which a storm of two days does not
        sign = np.sign(sizes)
        usual = sign * np.median(series[:, anchor:] - series[:, :anchor].mean(axis=1, keepdims=True), axis=1)
        sizes = np.where(usual > min_size, sign * np.minimum(np.abs(sizes), usual), 0.0)
    if not sizes.any():
        return Steps(*np.zeros((2, len(series))), *np.zeros((2, len(series)), np.int64))
    variances = _ordinary_variances(series, timeline)
    variances = np.maximum(variances, shared**2 * variances.max(axis=1, keepdims=True))
    z = np.fmax(discounts[:, None] * np.abs(sizes) / np.sqrt(variances + np.square(noise)), 0)
    best, each = z.argmax(axis=0), np.arange(len(series))
    has_step = z[best, each] > 0
    return Steps(
        z[best, each], np.where(has_step, sizes[best, each], 0), firsts[best] * has_step, starts[best] * has_step
    )


def smallest_steps(series: Floats, noise: Floats | float, min_size: float, timeline: Timeline, z: float) -> Floats:
    """Gives for each series the smallest step that would be found, at the length that suits it best."""
    errors = np.sqrt(_ordinary_variances(series, timeline) + np.square(noise)) / timeline.split_arrays[2][:, None]
    error = errors.min(axis=0, initial=np.inf)
    return np.asarray(np.maximum(z * error, min_size) + POWER_Z * error)


@kernel
def _step_sizes(series: Floats, firsts: Ints, starts: Ints, min_size: float, is_anchored: bool) -> Floats:
    """Gives splits x series: each step's signed size without its strongest period, or 0 if it does not count."""
    sizes, count = np.zeros((len(starts), len(series))), series.shape[1]
    for split in range(len(starts)):
        first, start = firsts[split], starts[split]
        for each in range(len(series)):
            before, total, lowest, highest = 0.0, 0.0, np.inf, -np.inf
            for period in range(first, start):
                before += series[each, period]
            before /= start - first
            for period in range(start, count):
                excess = series[each, period] - before
                total, lowest, highest = total + excess, min(lowest, excess), max(highest, excess)
            sign, strongest = (1.0, highest) if total > 0 else (-1.0, lowest)
            size, level = sign * (total - strongest) / (count - start - 1), abs(total) / (count - start)
            # A step that is over is another length's. One that is not half there at once is that too, or a trend.
            lasts = sign * (series[each, count - 1] - before) > level / 3
            is_sudden = sign * (series[each, start] - before) > level / 2
            if size > min_size and lasts and (is_sudden or is_anchored):
                sizes[split, each] = sign * size
    return sizes


def _ordinary_variances(series: Floats, timeline: Timeline) -> Floats:
    """Estimates the variance of a step, as splits x series.

    Two samples have no earlier steps. They are taken to differ as much as single periods do within them.
    """
    if anchor := timeline.anchor_periods:
        jumps = np.diff(series[:, anchor:])
        by_jumps = np.square(jumps).sum(axis=1) / max(jumps.shape[1], 1) / 2
        return np.asarray((series[:, :anchor].var(axis=1, ddof=1) + by_jumps) / 2)[None]
    starts, since = timeline.split_arrays[1], timeline.unbroken_since
    return _past_variances(np.ascontiguousarray(series), starts, since, timeline.baseline)


@kernel
def _past_variances(series: Floats, starts: Ints, since: Ints, baseline: int) -> Floats:
    """Estimates the variance of a step from each of the `starts`: by earlier ones, or by single jumps if that is more.

    No earlier step or jump reaches back from a period to before the one that `since` gives for it.
    """
    count = series.shape[1]
    variances, totals = np.zeros((len(starts), len(series))), np.zeros(count + 1)
    for each in range(len(series)):
        for period in range(count):
            totals[period + 1] = totals[period] + series[each, period]
        for split in range(len(starts)):
            start, length = starts[split], count - starts[split]
            step_squares = steps = jump_squares = jumps = 0.0
            for at in range(1, start - length + 1):
                first = max(at - baseline, since[at + length - 1])
                if at - first >= MIN_BASELINE_PERIODS:
                    level = (totals[at] - totals[first]) / (at - first)
                    step_squares += ((totals[at + length] - totals[at]) / length - level) ** 2
                    steps += 1
            for at in range(1, start):
                if since[at] < at:
                    jump_squares += (series[each, at] - series[each, at - 1]) ** 2
                    jumps += 1
            by_jumps = jump_squares / max(jumps, 1.0) / 2 * (1 / length + 1 / baseline)
            penalty = 1 + SHORT_PAST_PENALTY * length / start
            variances[split, each] = max(step_squares / max(steps, 1.0), by_jumps) * penalty
    return variances


def log_odds(counts: Floats, sizes: Floats | float) -> Floats:
    """Gives the empirical log-odds of counts, with one row added to each side so that they stay finite."""
    return np.asarray(np.log((counts + 1) / (sizes - counts + 1)))


def sound_periods(sizes: Floats) -> Ints | None:
    """Gives for each period the latest one, up to itself, that has enough values. None if few periods do."""
    sound = (sizes >= MIN_PERIOD_VALUES).nonzero()[0]
    if len(sound) <= MIN_PAST_PERIODS:
        return None
    if len(sound) == len(sizes):
        return sound
    return np.asarray(sound[np.maximum(sound.searchsorted(np.arange(len(sizes)), "right") - 1, 0)])
