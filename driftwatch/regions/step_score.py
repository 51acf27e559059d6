"""Scores the step in one box's mean evidence, scaled by that box's own ordinary variation.

It is the test of `stats/step_test.py`, compiled so that a search can try thousands of boxes. A box's variance is that
of independent rows times an overdispersion, which is estimated from the box's own earlier steps and shrunk toward that
of a typical box, in the manner of empirical Bayes.
"""

from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Bools, Codes, Floats, Ints
from driftwatch.compute.kernels import inlined, kernel

# The constants were chosen on real streams; see docs/benchmarks.md.
#: The box's own overdispersion is shrunk toward the typical one, as if that were so many of its earlier steps.
PRIOR_STEPS = 12.0
#: One earlier step counts for at most so many times the typical one, so that one outage does not blind a box for good.
MAX_STEP_WEIGHT = 50.0
#: A period's rows share its luck, so however many a box has there, they count for no more than so many.
MAX_PERIOD_WEIGHT = 100.0
#: The fewest rows of a box on each side of a step, and in what is left of the step without one of its periods.
MIN_STEP_ROWS, MIN_ROWS_LEFT = 15, 8
#: Before its step, a box must have had this part of its present share of the traffic, or there is nothing to compare.
MIN_EARLIER_TRAFFIC = 1 / 3
#: A period shows a step if it has the first part of it. The latest must, and the second part of all, by weight.
MIN_SHOWN_PART, MIN_SHOWING = 0.35, 0.7
#: A condition that keeps more of the rows than this trims only noise.
MAX_KEPT_ROWS = 0.97
#: What the typical overdispersion is shrunk toward: real streams have a little more than independent rows.
USUAL_OVERDISPERSION = 1.5
#: A typical box holds about the first share of the rows, by one column, and no more than the second.
TYPICAL_BOX_SHARE, MAX_TYPICAL_BOX_SHARE = 0.3, 0.9
#: The places of a row's values, and of a box's sums of them. A row's weight is the evidence that it could give.
ROWS, EVIDENCE, VARIANCE, WEIGHT = 0, 1, 2, 3
#: The places in a column's best condition: its score, its split, its lowest and highest bin, and whether it is negated.
CONDITION_FIELDS = 5
#: Scores that differ by less than this part may be those of one box, whose rows were added up in another order.
SCORE_TOLERANCE = 1e-6
U = np.uint64


class Design(NamedTuple):
    """What all boxes are scored by. The first four have an entry for each `Split`."""

    firsts: Ints
    starts: Ints
    discounts: Floats
    typical: Floats  # the overdispersion of a step of that length
    typical_jump: float  # that of a single period
    sizes: Floats  # all rows before each period, and after the last
    baseline: int
    is_anchored: bool


@kernel
def period_sums(codes: Codes, starts: Ints, rows: Ints, period: Ints, values: Floats) -> Floats:
    """Gives bins x periods x 4: the sums of each bin's `values`, which are rows x 4."""
    periods = period[-1] + 1
    sums = np.zeros(starts[-1] * periods * 4)
    for at in range(len(rows)):
        row = U(rows[at])
        own, count, evidence, variance, weight = (
            period[row],
            values[row, ROWS],
            values[row, EVIDENCE],
            values[row, VARIANCE],
            values[row, WEIGHT],
        )
        for column in range(codes.shape[1]):
            cell = U(((starts[column] + codes[row, column]) * periods + own) * 4)
            sums[cell + U(ROWS)] += count
            sums[cell + U(EVIDENCE)] += evidence
            sums[cell + U(VARIANCE)] += variance
            sums[cell + U(WEIGHT)] += weight
    return sums.reshape((starts[-1], periods, 4))


@inlined
def accumulate(sums: Floats, running: Floats) -> None:
    """Fills `running`, which is (periods + 1) x 4, with a box's weighted sums over all earlier periods."""
    rows = evidence = variance = weight = 0.0
    running[0, ROWS] = running[0, EVIDENCE] = running[0, VARIANCE] = running[0, WEIGHT] = 0.0
    for period in range(len(sums)):
        factor = MAX_PERIOD_WEIGHT / (MAX_PERIOD_WEIGHT + sums[period, ROWS])
        running[period + 1, ROWS] = rows = rows + sums[period, ROWS]
        running[period + 1, EVIDENCE] = evidence = evidence + sums[period, EVIDENCE] * factor
        running[period + 1, VARIANCE] = variance = variance + sums[period, VARIANCE] * factor
        running[period + 1, WEIGHT] = weight = weight + sums[period, WEIGHT] * factor


@kernel
def running_sums(sums: Floats) -> Floats:
    """Gives what `accumulate` fills in."""
    running = np.empty((len(sums) + 1, 4))
    accumulate(sums, running)
    return running


@inlined
def level_of(running: Floats, start: int, end: int) -> tuple[float, float, float, float]:
    """Gives a box's rows in some periods, their mean evidence, its variance, and their weight."""
    first, last = U(start), U(end)
    weight = max(running[last, WEIGHT] - running[first, WEIGHT], 1e-9)
    per_weight = 1 / weight
    mean = (running[last, EVIDENCE] - running[first, EVIDENCE]) * per_weight
    variance = (running[last, VARIANCE] - running[first, VARIANCE]) * per_weight**2
    return running[last, ROWS] - running[first, ROWS], mean, variance, weight


@inlined
def overdispersion(running: Floats, length: int, past: int, typical: float, baseline: int, is_anchored: bool) -> float:
    """Says how many times more a box's steps of one length have varied in the `past` periods than chance explains.

    Where those are the reference's, the steps within the later periods count too.
    """
    total = steps = 0.0
    for start in range(2, (len(running) - 1 if is_anchored else past) - length + 1):
        first = max(start - baseline, past if start + length > past else 0)
        if first > start - 2:
            continue
        earlier, before, before_variance, _ = level_of(running, first, start)
        later, after, after_variance, _ = level_of(running, start, start + length)
        if earlier >= MIN_STEP_ROWS and later >= 3:
            total += min((after - before) ** 2 / (before_variance + after_variance), MAX_STEP_WEIGHT * typical)
            steps += 1
    # Steps overlap, so only one in each `length` is independent.
    return max((total / length + PRIOR_STEPS * typical) / (steps / length + PRIOR_STEPS), 1.0)


@kernel
def typical_overdispersions(
    histogram: Floats, starts: Ints, lengths: Ints, pasts: Ints, baseline: int, is_anchored: bool
) -> Floats:
    """Gives boxes x steps: the `overdispersion` of each column's typical box, if it has one, for some kinds of step."""
    periods, found, boxes = histogram.shape[1], np.empty((len(starts) - 1, len(lengths))), 0
    below, running = np.empty((periods, 4)), np.empty((periods + 1, 4))
    rows = 0.0
    for cell in range(starts[1]):
        rows += _rows_in(histogram[cell])
    for column in range(len(starts) - 1):
        below[:] = 0.0
        for cell in range(starts[column], starts[column + 1]):
            _combine(below, histogram[cell], 1.0, below)
            if _rows_in(below) / rows >= TYPICAL_BOX_SHARE:
                break
        if _rows_in(below) / rows <= MAX_TYPICAL_BOX_SHARE:
            accumulate(below, running)
            for at in range(len(lengths)):
                found[boxes, at] = overdispersion(
                    running, lengths[at], pasts[at], USUAL_OVERDISPERSION, baseline, is_anchored
                )
            boxes += 1
    return found[:boxes]


@kernel
def box_score(sums: Floats, design: Design) -> tuple[float, int]:
    """Gives the `best_step` of a box, from its sums by period."""
    return best_step(running_sums(sums), design, 0.0)


@inlined
def best_step(running: Floats, design: Design, to_beat: float) -> tuple[float, int]:
    """Gives the squared z of a box's strongest rise and the number of its split, or 0 unless it is over `to_beat`."""
    end, sizes, best = len(running) - 1, design.sizes, (0.0, 0)
    for at in range(len(design.starts)):
        first, start, factor = design.firsts[at], design.starts[at], design.discounts[at] ** 2
        earlier, before, before_variance, _ = level_of(running, first, start)
        later, after, after_variance, _ = level_of(running, start, end)
        needed = max(to_beat, best[0]) / factor
        # The least overdispersion is that of a box that has never moved. This spares most boxes the rest.
        least = max(PRIOR_STEPS * design.typical[at] / (end / (end - start) + PRIOR_STEPS), 1.0)
        if after <= before or (after - before) ** 2 <= needed * least * (before_variance + after_variance):
            continue
        earlier_share, later_share = earlier / (sizes[start] - sizes[first]), later / (sizes[end] - sizes[start])
        if min(earlier, later) < MIN_STEP_ROWS or earlier_share < MIN_EARLIER_TRAFFIC * later_share:
            continue
        score = _lasting_score(running, start, before, before_variance)
        for length, typical in ((end - start, design.typical[at]), (1, design.typical_jump)):
            if score / least > needed:
                least = max(least, overdispersion(running, length, start, typical, design.baseline, design.is_anchored))
        if score / least > needed:
            best = (score / least * factor, at)
    return best


@inlined
def _lasting_score(running: Floats, start: int, before: float, before_variance: float) -> float:
    """Gives the squared z of a rise without its strongest period, or 0 if too many of its periods lack it."""
    end = len(running) - 1
    later, after, after_variance, total = level_of(running, start, end)
    score, lacking = (after - before) ** 2 / (before_variance + after_variance), 0.0
    for period in range(start, end):
        rows, level, variance, weight = level_of(running, period, period + 1)
        if rows == 0:
            continue
        shows = level - before > MIN_SHOWN_PART * (after - before)
        is_over = period == end - 1 and not shows and weight > total / (end - start) / 2
        if is_over or later - rows < MIN_ROWS_LEFT:
            return 0.0
        lacking += weight * (not shows)
        left = (after * total - level * weight) / (total - weight) - before
        left_variance = (after_variance * total**2 - variance * weight**2) / (total - weight) ** 2
        score = min(score, max(left, 0.0) ** 2 / (left_variance + before_variance))
    return score if lacking <= (1 - MIN_SHOWING) * total else 0.0


@kernel
def best_conditions(histogram: Floats, starts: Ints, ordered: Bools, design: Design, leaders: Floats) -> Floats:
    """Gives each column's best further condition: a bound, or one bin, or all but one bin.

    `leaders` has the highest distinct scores so far, in falling order, and is kept up to date. A column that cannot
    reach the last of them gets a score of 0.
    """
    periods, found = histogram.shape[1], np.zeros((len(starts) - 1, CONDITION_FIELDS))
    sums, running, counts = np.empty((3, periods, 4)), np.empty((periods + 1, 4)), np.empty(len(histogram))
    for cell in range(len(histogram)):
        counts[cell] = _rows_in(histogram[cell])
    for column in range(len(starts) - 1):
        own = slice(starts[column], starts[column + 1])
        to_beat = leaders[-1] * (1 - SCORE_TOLERANCE)
        _best_condition(histogram[own], counts[own], ordered[column], design, to_beat, sums, running, found[column])
        _enter(found[column, 0], leaders)
    return found


@inlined
def _best_condition(
    histogram: Floats,
    counts: Floats,
    is_ordered: bool,
    design: Design,
    to_beat: float,
    sums: Floats,
    running: Floats,
    found: Floats,
) -> None:
    """Fills in one column's best condition, from its bins' sums and rows. `sums` and `running` are room to work in."""
    total, below, part = sums[0], sums[1], sums[2]
    for period in range(len(total)):
        for field in range(4):
            total[period, field] = below[period, field] = 0.0
    rows = rows_below = 0.0
    for code in range(len(counts)):
        if counts[code]:
            _combine(total, histogram[code], 1.0, total)
            rows += counts[code]
    for code in range(len(counts)):
        own, is_bound = histogram[code], is_ordered and code > 0
        if not counts[code]:
            continue
        if is_bound:
            _combine(below, own, 1.0, below)
            rows_below += counts[code]
        side, kept = (below, rows_below) if is_bound else (own, counts[code])
        for other_side in range(2):
            if other_side:
                kept = rows - kept - is_bound * counts[0]
            if not 2 * MIN_STEP_ROWS <= kept <= MAX_KEPT_ROWS * rows:
                continue
            if other_side:
                _combine(total, side, -1.0, part)
                if is_bound and counts[0]:
                    _combine(part, histogram[0], -1.0, part)
            accumulate(part if other_side else side, running)
            score, split = best_step(running, design, max(to_beat, found[0]))
            if score > 0:
                low, high = ((code + 1, 255) if other_side else (1, code)) if is_bound else (code, code)
                found[0], found[1], found[2], found[3], found[4] = score, split, low, high, other_side and not is_bound


@inlined
def _enter(score: float, leaders: Floats) -> None:
    """Puts a score in its place among the leaders, unless it is as good as equal to one of them."""
    for place in range(len(leaders)):
        if abs(score - leaders[place]) <= SCORE_TOLERANCE * score:
            return
    for place in range(len(leaders)):
        leaders[place], score = max(leaders[place], score), min(leaders[place], score)


@inlined
def _rows_in(sums: Floats) -> float:
    rows = 0.0
    for period in range(len(sums)):
        rows += sums[period, ROWS]
    return rows


@inlined
def _combine(first: Floats, second: Floats, factor: float, result: Floats) -> None:
    for period in range(len(first)):
        for part in range(4):
            result[period, part] = first[period, part] + factor * second[period, part]


@kernel
def rows_passing(rows: Ints, codes: Codes, passes: Bools) -> Ints:
    """Gives those of some rows whose bin in one column `passes`."""
    kept, count = np.empty(len(rows), np.int64), 0
    for at in range(len(rows)):
        kept[U(count)] = rows[at]
        count += passes[codes[U(rows[at])]]
    return kept[:count]
