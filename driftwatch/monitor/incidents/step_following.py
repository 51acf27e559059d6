"""Follows a known step from period to period: whether it lasts, whether its rule can be bettered, and its figures.

A step is over when its level has gone most of the way back to where it was before. So a fault that lasts never becomes
the norm. The rules are this project's own.
"""

import math
from dataclasses import replace

import numpy as np

from driftwatch.compute.arrays import Bools
from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.periods import History, Step
from driftwatch.detectors.registry import DETECTORS, step_tests
from driftwatch.detectors.step_findings import finding_of_step
from driftwatch.monitor.incidents.rule_updates import MIN_SAME_RULE_OVERLAP, with_onset_of
from driftwatch.monitor.incidents.window_evaluation import WindowEvaluation
from driftwatch.regions.findings import Finding, Hypothesis
from driftwatch.regions.scan import MIN_REGION_ROWS
from driftwatch.regions.summary import with_current_figures
from driftwatch.stats.period_means import PeriodMeans
from driftwatch.stats.step_test import MIN_BASELINE_PERIODS

#: A step is over when less than this part of it is left in each of the last two periods, or in more of them together.
MIN_LASTING_PART, RECOVERY_PERIODS = 1 / 3, (2, 4, 8, 16)
#: Its fall must have this z, or a place with few rows would seem to have recovered by chance.
MIN_RECOVERY_Z = 3.5
#: Less must be left than this part of the least step that counts, too.
MIN_WORTH_PART = 0.75
#: One that has crept in may be small beside its periods' noise, so it must be gone from so many together.
CREEPING_RECOVERY_PERIODS = (8, 16)
#: A new rule must show at least this part of the step that the old one does. A rule of thumb.
MIN_REDRAWN_PART = 0.7
#: A step is young for so many periods from its start.
YOUNG_PERIODS = 16


def has_its_baseline(step: Step, history: History) -> bool:
    """Says whether enough periods from before a step are still kept to measure it anew."""
    return history.place_of(step.start) >= MIN_BASELINE_PERIODS


def is_young(step: Step, history: History) -> bool:
    """Says whether a step began so lately that its rule and its figures may yet improve."""
    is_recent = history.next_number - step.start <= YOUNG_PERIODS
    return is_recent and not step.is_anchored and has_its_baseline(step, history)


def followed_step(step: Step, history: History, anchor: Anchor, may_be_redrawn: bool) -> Step:
    """Ends a step that is over, and draws a young one again if the newest period allows a better rule."""
    test, start = step_tests()[step.hypothesis.kind], history.place_of(step.start)
    if _is_over(step, history, anchor):
        return replace(step, end=history.next_number - 2)
    others = history.without([step])
    if is_young(step, history):  # its first period may have had only a part of it
        level = history.means(test.values(history, step.hypothesis)).over(start + 1)
        step = replace(step, size=float(np.fmax(step.size, level - step.baseline)))
    if may_be_redrawn and is_young(step, history):
        better = test.redrawn(others, step)
        if (
            step.hypothesis.overlap(better, history.rows(start))[1] < MIN_SAME_RULE_OVERLAP
            and better != step.hypothesis
        ):
            return _redrawn(step, better, history, anchor)
    return step


def as_the_window_draws_it(step: Step, history: History, anchor: Anchor, window: WindowEvaluation) -> Step:
    """Takes the rule of a window that lies wholly in a step, which has more rows, if the two are alike."""
    kind = step.hypothesis.kind
    if step.lasts and not step.is_anchored and DETECTORS[kind].prefers_tight_rules and has_its_baseline(step, history):
        for found in (each.hypothesis for each in window.evaluation.comparison.findings if each.kind == kind):
            if MIN_SAME_RULE_OVERLAP <= window.overlap(found, step.hypothesis)[1] < 1:
                return _redrawn(step, replace(step.hypothesis, box=found.box), history, anchor)
    return step


def _redrawn(step: Step, hypothesis: Hypothesis, history: History, anchor: Anchor) -> Step:
    """Gives a step another rule, unless its plain figures would show much less of a change."""
    test = step_tests()[hypothesis.kind]
    old, new = (test.measured(each, history, anchor) for each in (step, replace(step, hypothesis=hypothesis)))
    return new if new and (not old or new.size >= MIN_REDRAWN_PART * old.size) else step


def _is_over(step: Step, history: History, anchor: Anchor) -> bool:
    test, start = step_tests()[step.hypothesis.kind], history.place_of(step.start)
    means = history.means(values := test.series_of(step, history, anchor))
    # What is left of a huge fault may still be worth an incident by itself.
    worth = MIN_WORTH_PART * test.least_size(history, step.hypothesis, step.baseline)
    lasting = min(MIN_LASTING_PART * step.size, max(worth, MIN_LASTING_PART * step.size / 2))
    is_there = (means.levels - step.baseline >= lasting) & (np.arange(len(history)) >= start)
    plain = None if step.is_anchored else test.plain_values(history, step.hypothesis)

    def is_gone(periods: int) -> bool:
        """Looks at the latest periods. Those without a row in the step's place say nothing."""
        first = max(len(history) - periods, start, 0)
        left = means.over(first) - step.baseline
        if not left < lasting or (periods == 2 and is_there[first:].any()) or not means.weights[-1]:
            return False
        own = values[~np.isnan(values)]
        spread = np.std(own / step.size)  # in this unit, a huge label does not overflow
        if (1 - left / step.size) * math.sqrt(means.weights[first:].sum()) < MIN_RECOVERY_Z * spread:
            return False
        return plain is None or _has_fallen(history.means(plain), is_there, first, MIN_LASTING_PART * step.size)

    return any(map(is_gone, CREEPING_RECOVERY_PERIODS if step.is_anchored else RECOVERY_PERIODS))


def _has_fallen(plain: PeriodMeans, is_there: Bools, first: int, fall: float) -> bool:
    """Says whether a place has itself come back from the periods that had the step, and not the others caught up."""
    during = PeriodMeans(plain.levels, plain.weights * is_there).over(0, first)
    return not during - plain.over(first) < fall


def figures_of(
    step: Step,
    known: Finding | None,
    history: History,
    anchored: History | None,
    window: WindowEvaluation,
    has_new_period: bool,
) -> Finding:
    """Gives a step's figures at this window, from those that are `known`. `anchored` is given if just tested."""
    if step.is_anchored and anchored:
        # A place that has lately had no traffic keeps its last figures.
        if known and step.hypothesis.holds(anchored.rows(anchored.anchor_periods)).sum() < MIN_REGION_ROWS:
            return known
        new = finding_of_step(step, anchored, window.reference)
        return with_onset_of(known, new) if known else new
    if not known or (has_new_period and is_young(step, history)):
        return finding_of_step(step, history, window.reference)
    if step.is_anchored or is_young(step, history) or window.first_row < step.first_row:
        return known
    # Those from before are final by now, since the periods before the step will be dropped.
    needs_labels = DETECTORS[step.hypothesis.kind].needs_labels
    return with_current_figures(known, window.evaluation.pooled, window.evaluation.errors, needs_labels)
