"""Refines the box that a scan found on bins into a short rule with round thresholds on the raw values.

Bounds are moved one at a time and redundant conditions dropped, much as in the PRIM of Friedman and Fisher (1999),
"Bump hunting in high-dimensional data". The penalties and the rounding are this project's own.
"""

import math
from dataclasses import replace

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.regions.box_scores import BoxScores, chi_square
from driftwatch.regions.scan import MAX_CONDITIONS, MIN_REGION_ROWS, scan
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Condition, Interval, OneOf
from driftwatch.rules.rounding import roundest
from driftwatch.rules.simplify import simplified
from driftwatch.rules.tree_schema import LEAF
from driftwatch.table.rows import Rows
from driftwatch.trees.binning import Binned

#: What a condition or a second bound must add to the score, a chi-square, to be worth reading. A rule of thumb.
CONDITION_PENALTY = 4.0
#: It must also add this share of the score, or a very large change would drag every trifle into its rule. A rule of
#: thumb.
MIN_GAIN_SHARE = 0.02
#: What a further category must add. It is more, since there are many to choose from. A rule of thumb.
CATEGORY_PENALTY = 1.5 * CONDITION_PENALTY
#: A condition that keeps more of the rows than this most likely trims noise, and costs so many conditions extra. Rules
#: of thumb.
MAX_KEPT_SHARE, TRIMMING_PENALTY = 0.85, 1.5
#: Rounding a threshold may cost this much of the score, and move this share of the region's rows. Rules of thumb.
MAX_ROUNDING_LOSS, MAX_ROUNDED_SHARE = 1.0, 0.06
#: A condition names at most so many categories; docs/method.md promises this number.
MAX_NAMED_VALUES = 5
#: A rule that names fewer exceptions than it should must keep this part of the score. A rule of thumb.
MIN_WIDENED_SCORE = 0.75
#: How often each condition is fitted again, given the others. A rule of thumb.
MAX_POLISHING_ROUNDS = 2


def refined(box: Box, rows: Rows, binned: Binned, pairs: Floats) -> Box:
    """Gives the best readable box near `box`. `pairs` holds each row's evidence for the change, and its variance."""
    scores = BoxScores(rows, pairs)
    box = _polished(box, scores)
    # The search stops at three conditions, and may have spent one of them on noise.
    inside = np.flatnonzero(scores.holds(box))
    further = scan(binned.take(inside), pairs.T.take(inside, axis=1).T, two_sided=False).box
    wider = _polished(box.meet(*further.conditions[:1]), scores)
    options = (_shortened(each, scores) for each in dict.fromkeys((box, wider)))
    return max(options, key=lambda option: _penalised_score(option, scores))


def shortened(box: Box, rows: Rows, pairs: Floats) -> Box:
    """Simplifies a box, and gives up as little of its score as it takes to keep its rule within the limits."""
    return _shortened(box, BoxScores(rows, pairs))


def _shortened(box: Box, scores: BoxScores) -> Box:
    box = simplified(box, scores.rows)
    if is_short(box):
        return box
    for condition in box.conditions:
        if isinstance(condition, OneOf) and _names_too_many(condition):
            forms = (replace(condition, values=frozenset(), negated=negated) for negated in (False, True))
            some, all_but = (box.swapping(_best_categories(form, box, scores, MAX_NAMED_VALUES)) for form in forms)
            # A part of the change says more than a rule that is mostly about other rows.
            box = all_but if scores.score(all_but) >= MIN_WIDENED_SCORE * scores.score(box) else some
    while len(box.conditions) > MAX_CONDITIONS:
        box = max(map(box.without, box.columns), key=scores.score)
    return simplified(box, scores.rows)


def is_short(box: Box) -> bool:
    """Says whether a box has few enough conditions, and few enough categories in each, to be read at a glance."""
    return len(box.conditions) <= MAX_CONDITIONS and not any(map(_names_too_many, box.conditions))


def _names_too_many(condition: Condition) -> bool:
    # The leaves of a saved tree are never named: a rule gives their own conditions instead.
    return isinstance(condition, OneOf) and condition.column != LEAF and len(condition.values) > MAX_NAMED_VALUES


def score_of(box: Box, rows: Rows, pairs: Floats) -> float:
    """Gives a box's one-sided chi-square score, or zero if it has too few rows."""
    return BoxScores(rows, pairs).score(box)


def disjoint_part(box: Box, earlier: Box, rows: Rows, pairs: Floats) -> Box | None:
    """Gives the best part of `box` that shares no row with `earlier`, if there is one."""
    if not (box.holds(rows) & earlier.holds(rows)).any():
        return box
    parts = [box.meet(opposite) for condition in earlier.conditions for opposite in condition.opposites()]
    short = [part for part in parts if is_short(simplified(part, rows))]
    return max(short, key=BoxScores(rows, pairs).score, default=None)


def _penalised_score(box: Box, scores: BoxScores) -> float:
    score, size = scores.score(box), scores.size(box)
    trims = sum(size > MAX_KEPT_SHARE * scores.size(box.without(column)) for column in box.columns)
    return score - _penalty(score) * (len(box.conditions) + TRIMMING_PENALTY * trims)


def _penalty(score: float) -> float:
    return max(CONDITION_PENALTY, MIN_GAIN_SHARE * score)


def _polished(box: Box, scores: BoxScores) -> Box:
    """Fits each condition again on the raw values, and drops those that do not earn their penalty."""
    for _ in range(MAX_POLISHING_ROUNDS):
        before = box
        for condition in box.conditions:
            box = box.swapping(_best_form(condition, box, scores))
        while box.conditions:
            shorter = max(map(box.without, box.columns), key=lambda option: _penalised_score(option, scores))
            if _penalised_score(shorter, scores) < _penalised_score(box, scores):
                break
            box = shorter
        if box == before:
            break
    return box


def _best_form(condition: Condition, box: Box, scores: BoxScores) -> Condition:
    """Gives the best condition of the same sort, given the box's other conditions."""
    if isinstance(condition, OneOf):
        condition = _best_categories(condition, box, scores)
    elif isinstance(condition, Interval) and condition.low < condition.high:
        if math.isfinite(condition.high):
            condition = _best_bound(condition, box, scores, upper=True)
        if math.isfinite(condition.low):
            condition = _best_bound(condition, box, scores, upper=False)
    score = scores.score(box.swapping(condition))
    toggled = replace(condition, missing=not condition.missing)
    return toggled if scores.score(box.swapping(toggled)) > score + _penalty(score) else condition


def _best_bound(interval: Interval, box: Box, scores: BoxScores, upper: bool) -> Interval:
    """Moves one bound to the roundest number that scores about as well as the best, or drops a needless one."""
    unbounded = replace(interval, high=math.inf) if upper else replace(interval, low=-math.inf)
    distinct, options, sizes = scores.cuts(box.swapping(unbounded), interval.column, upper)
    if not options.any():
        return interval
    best = int(options.argmax())
    is_second_bound = math.isfinite(interval.low) and math.isfinite(interval.high)
    if is_second_bound and options[best] < scores.score(box.swapping(unbounded)) + _penalty(options[best]):
        return unbounded
    moves_many = np.abs(sizes - sizes[best]) > MAX_ROUNDED_SHARE * sizes[best]
    least = options[best] - max(MAX_ROUNDING_LOSS, MIN_GAIN_SHARE * options[best] / 2)
    worse = np.flatnonzero(moves_many | (options < least))
    after = worse.searchsorted(best)
    first, last = worse[after - 1] + 1 if after else 0, worse[after] if after < len(worse) else len(options)
    bound = roundest(float(distinct[first]), float(distinct[last]))
    return replace(interval, high=bound) if upper else replace(interval, low=bound)


def _best_categories(condition: OneOf, box: Box, scores: BoxScores, most: int | None = None) -> OneOf:
    """Adds categories to a condition, or at `most` so many, one at a time, while each earns its penalty."""
    others = np.flatnonzero(scores.holds(box.without(condition.column)))
    column = scores.rows.categories(condition.column).take(others)
    # In the order of their names, so that a tie does not depend on which came first.
    names = sorted(name for name, count in column.counts().items() if count >= MIN_REGION_ROWS / 2)
    index = {name: code for code, name in enumerate(names, 1)}
    codes, sign = column.lookup(lambda name: index.get(name, 0), 0), -1 if condition.negated else 1
    parts = scores.evidence.take(others), scores.variance.take(others)
    more_evidence, more_variance = sign * np.array([np.bincount(codes, part, len(names) + 1)[1:] for part in parts])
    for _ in names[:most]:
        evidence, variance = scores.sums(box.swapping(condition))[:2]
        options = chi_square(evidence + more_evidence, variance + more_variance)
        options[[name in condition.values for name in names]] = 0
        best = int(np.argmax(options))
        named = replace(condition, values=condition.values | {names[best]})
        is_worth_it = options[best] >= chi_square(evidence, variance) + CATEGORY_PENALTY
        if not is_worth_it or scores.size(box.swapping(named)) < MIN_REGION_ROWS:
            break
        condition = named
    return condition
