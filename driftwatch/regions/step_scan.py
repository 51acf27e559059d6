"""Beam search for the box in which the rows' evidence has just stepped up. `step_score` scores each box."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.regions.refine import refined, score_of, shortened
from driftwatch.regions.scan import BEAM_WIDTH, MAX_CONDITIONS, MIN_REGION_ROWS, scan
from driftwatch.regions.step_score import (
    EVIDENCE,
    USUAL_OVERDISPERSION,
    VARIANCE,
    WEIGHT,
    Design,
    best_conditions,
    box_score,
    period_sums,
    rows_passing,
    running_sums,
    typical_overdispersions,
)
from driftwatch.rules.box import Box
from driftwatch.stats.step_test import STEP_LENGTHS, Split, Timeline
from driftwatch.table.rows import Rows
from driftwatch.trees.binning import Binned

#: Each condition after the first costs this much of the squared z, since there are more boxes to try.
CONDITION_COST = 4.0
#: A first box is inexact, and the periods' shocks take up some of its step. So this part of the least size may do.
MIN_SIZE_PART = 0.7
#: Against the reference, a box counts only if its share of the rows has changed by less than this factor.
MAX_TRAFFIC_RATIO = 2.0
#: A step of three periods is not discounted if its box has this share, and it has so many times the least size.
GROSS_SHARE, GROSS_SIZE = 0.08, 1.75
#: The rows that a condition keeps out must lack half of the change or more, and with this z.
MIN_CONDITION_Z = 2.5
#: A box is drawn again only as one that keeps this part of the squared z, and shares this part of its rows with it.
MIN_KEPT_SCORE, MIN_KEPT_ROWS = 0.4, 0.3

#: A box as the search finds it: for each condition, the place of its column and the bins that pass.
Path = tuple[tuple[int, Bools], ...]


@dataclass(frozen=True)
class BoxStep:
    path: Path
    z: float  # less the cost of its conditions
    split: Split
    size: float  # by which its mean residual rose
    share: float  # of the rows since its start
    earlier_share: float  # of the rows of its baseline


@dataclass(frozen=True)
class StepScan:
    """The rows of all periods, each with its residual in the direction that is tested."""

    binned: Binned
    period: Ints  # of each row, from 0
    kept: Ints  # the rows that count
    timeline: Timeline
    residual: Floats
    #: Rows x 4: a one, the evidence, which is the weighted residual, its variance, and the row's exposure. That is how
    #: much evidence it would give if the change were in its place, in proportion to the mean of the rows.
    values: Floats

    def best(self, min_size: float) -> BoxStep | None:
        """Finds the box with the strongest rise. One that is a little under `min_size` has its z cut in proportion."""
        steps = (_undiscounted_if_gross(each, min_size, self.timeline.count) for each in self._beam_search())
        # With each period's own mean taken out, a box with most of the rows only mirrors a fall in the rest.
        steps = (each for each in steps if each.share <= 0.5 and each.size >= MIN_SIZE_PART * min_size and each.z > 0)
        steps = (replace(each, z=each.z * min(each.size / min_size, 1)) for each in steps)
        if self.timeline.anchor_periods:  # long after, a box with other traffic holds other rows
            steps = (
                each for each in steps if 1 / MAX_TRAFFIC_RATIO < each.share / each.earlier_share < MAX_TRAFFIC_RATIO
            )
        return max(steps, key=lambda each: each.z, default=None)

    def box_of(self, step: BoxStep) -> Box:
        return Box().meet(*(self.binned.bins.columns[at].condition(passes) for at, passes in step.path))

    def redrawn(self, box: Box, whole: Rows, start: int, min_gain: float = 0.0) -> Box:
        """Draws a box to cover the change that began at `start`, if that betters its score by so many times.

        The search prefers the calmest and surest part of a change, which need not be all of it. `whole` has the rows of
        all periods.
        """
        near = self._rows_from(start - 2 * (self.timeline.count - start) - 2)
        rows, binned, is_later = whole.take(near), self.binned.take(near), self.period[near] >= start
        weight, found = is_later - is_later.mean(), box.holds(whole)
        evidence, exposure = self.values[near, EVIDENCE] * weight, self.values[near, WEIGHT] * weight**2
        # A row counts against a box by the evidence that it could have given, so no box gains by dropping those that
        # could give none.
        scale = np.sum(evidence[found[near]] ** 2) / max(exposure[found[near]].sum(), 1e-9)
        pairs = np.column_stack([evidence, exposure * scale])
        options, least = [], MIN_KEPT_SCORE * self._score_of(found)
        for first in (box, scan(binned, pairs, two_sided=False).box):
            other = self._without_idle_conditions(refined(first, rows, binned, pairs), whole, start)
            inside = other.holds(whole)
            own, earlier = inside[self.kept], found[self.kept]
            is_same_place = (own & earlier).sum() > MIN_KEPT_ROWS * min(own.sum(), earlier.sum())
            is_better = score_of(other, rows, pairs) > min_gain * score_of(box, rows, pairs)
            is_region = other.conditions and inside[near][is_later].sum() >= MIN_REGION_ROWS
            if is_region and is_same_place and is_better and self._score_of(inside) >= least:
                options.append(other)
        return max(options, key=lambda each: score_of(each, rows, pairs), default=shortened(box, rows, pairs))

    def standard_error(self, share: float) -> float:
        """Gives that of the longest step in a typical box with this share of the rows."""
        design, running = self._design, running_sums(self._histogram[: self.binned.bins.starts[1]].sum(axis=0) * share)
        first, start = design.firsts[-1], design.starts[-1]
        before, since = np.diff(running[[first, start, self.timeline.count]], axis=0)
        variance = sum(each[VARIANCE] / max(each[WEIGHT], 1e-9) ** 2 for each in (before, since))
        return float(math.sqrt(variance * max(design.typical[-1], design.typical_jump)) / design.discounts[-1])

    def _without_idle_conditions(self, box: Box, whole: Rows, start: int) -> Box:
        """Drops each condition unless the rows that it alone keeps out, since the start, clearly lack the change.

        Such a condition only picks a calmer baseline, as a temperature does that no day since has been below.
        """
        later = self._rows_from(start + 1)  # the first period may have begun without it
        rows, evidence, exposure = whole.take(later), self.values[later, EVIDENCE], self.values[later, WEIGHT]
        for column in reversed(box.columns):
            inside = box.holds(rows)
            kept_out = box.without(column).holds(rows) & ~inside
            rate = evidence[inside].sum() / max(exposure[inside].sum(), 1e-9)
            noise = np.sum((evidence - rate * exposure)[inside] ** 2) / max(exposure[inside].sum(), 1e-9)
            lack = np.sum((rate * exposure - evidence)[kept_out])
            missed = exposure[kept_out].sum()
            if len(box.columns) > 1 and lack <= max(MIN_CONDITION_Z * math.sqrt(noise * missed), rate * missed / 2):
                box = box.without(column)
        return box

    def _rows_from(self, period: int) -> Ints:
        return self.kept[self.kept.searchsorted(self.period.searchsorted(period)) :]

    def _score_of(self, inside: Bools) -> float:
        one_bin = np.zeros((len(inside), 1), np.uint8)
        sums = period_sums(one_bin, np.array([0, 1]), self.kept[inside[self.kept]], self.period, self.values)[0]
        return box_score(sums, self._design)[0]

    def _beam_search(self) -> Iterator[BoxStep]:
        """Yields the best few boxes of each depth."""
        bins, codes = self.binned.bins, self.binned.by_column
        beam: list[tuple[Path, Ints]] = [((), self.kept)]
        for depth in range(MAX_CONDITIONS):
            options, leaders = [], np.zeros(BEAM_WIDTH)
            for path, rows in beam:
                histogram = self._histogram_of(rows) if depth else self._histogram
                found = best_conditions(histogram, bins.starts, bins.ordered, self._design, leaders)
                options += [(own, at, path, rows) for at, own in enumerate(found.tolist()) if own[0] > 0]
            beam, previous = [], math.inf
            options.sort(key=lambda option: -option[0][0])
            for (score, split, low, high, negated), at, path, rows in options:
                if math.isclose(score, previous):  # the same box, reached in another order
                    continue
                passes = np.full(256, bool(negated))
                passes[int(low) : int(high) + 1] = not negated
                previous, own = score, self._splits[int(split)]
                # A box that is not narrowed again needs no rows from before its baseline.
                first = rows.searchsorted(self._first_rows[own.first]) if depth == MAX_CONDITIONS - 1 else 0
                beam.append(((*path, (at, passes)), rows_passing(rows[first:], codes[at], passes)))
                yield self._step(*beam[-1], max(score - CONDITION_COST * depth * own.discount**2, 0), own)
                if len(beam) == BEAM_WIDTH:
                    break

    def _step(self, path: Path, rows: Ints, score: float, split: Split) -> BoxStep:
        begins, steps = rows.searchsorted(self._first_rows[[split.first, split.start]]).tolist()
        before, after = self.residual.take(rows[begins:steps]), self.residual.take(rows[steps:])
        size, sizes = float(after.sum() / len(after) - before.sum() / len(before)), self._design.sizes
        first, start, end = float(sizes[split.first]), float(sizes[split.start]), float(sizes[-1])
        return BoxStep(path, math.sqrt(score), split, size, len(after) / (end - start), len(before) / (start - first))

    def _histogram_of(self, rows: Ints) -> Floats:
        return period_sums(self.binned.codes, self.binned.bins.starts, rows, self.period, self.values)

    @cached_property
    def _histogram(self) -> Floats:
        return self._histogram_of(self.kept)

    @cached_property
    def _first_rows(self) -> Ints:
        """The first row of each period, and then the number of all rows."""
        return self.period.searchsorted(np.arange(self.timeline.count + 1))

    @cached_property
    def _splits(self) -> list[Split]:
        return list(self.timeline.splits())

    @cached_property
    def _design(self) -> Design:
        count, baseline, anchor = self.timeline.count, self.timeline.baseline, self.timeline.anchor_periods
        firsts, starts, discounts = self.timeline.split_arrays
        # First the jumps of single periods, and then each split's steps.
        lengths, pasts = np.append(1, count - starts), np.append(anchor or count - 1, starts)
        found = typical_overdispersions(self._histogram, self.binned.bins.starts, lengths, pasts, baseline, anchor > 0)
        typical = np.median(found, axis=0) if len(found) else np.full(len(lengths), USUAL_OVERDISPERSION)
        sizes = self.kept.searchsorted(self._first_rows).astype(np.float64)
        return Design(firsts, starts, discounts, typical[1:], float(typical[0]), sizes, baseline, anchor > 0)


def _undiscounted_if_gross(step: BoxStep, min_size: float, periods: int) -> BoxStep:
    """Takes the discount off a short step that is both wide and deep. A storm is narrow, and a holiday is shallow."""
    is_gross = step.share >= GROSS_SHARE and step.size >= GROSS_SIZE * min_size
    is_long_enough = periods - step.split.start > min(STEP_LENGTHS)
    return replace(step, z=step.z / step.split.discount) if is_gross and is_long_enough else step
