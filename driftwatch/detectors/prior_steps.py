"""Finds that the mix of classes, or a numeric label's mean, has just moved by far more than it ordinarily does."""

from dataclasses import replace

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.history.base import StepResult, StepTest
from driftwatch.detectors.history.periods import History, Step, z_at
from driftwatch.detectors.history.residuals import RANK
from driftwatch.regions.findings import Hypothesis
from driftwatch.rules.box import Box
from driftwatch.stats.power import rise_of_share, rise_of_signed_share
from driftwatch.stats.propensity import tail
from driftwatch.stats.step_test import latest_steps, log_odds, smallest_steps, sound_periods
from driftwatch.table.columns import tally_of
from driftwatch.trees.classes import MAX_NAMED_CLASSES

#: The z at which a step counts at the default sensitivity. Chosen on real streams; see docs/benchmarks.md.
BASE_RATE_STEP_Z = 3.3
#: The least step that counts, and the least noise that is allowed for: in log-odds, or in a quantity's standard
#: deviations. Rules of thumb.
MIN_BASE_RATE_STEP, BASE_RATE_NOISE = 0.4, 0.1
#: Outside a box, a step of the base rate with a p-value under this shows that the box is not its cause.
OUTSIDE_LEVEL = 0.2


class PriorSteps(StepTest):
    """Tests each class's share of the labels, or a numeric label's mean."""

    def find(self, history: History, level: float) -> StepResult:
        return _base_rate_steps(history, level) if history.schema.label else StepResult()

    def values(self, history: History, hypothesis: Hypothesis) -> Floats:
        labels, sign = history.column(str(history.schema.label)), 1.0 if hypothesis.rises else -1.0
        if history.schema.has_numeric_label:
            return sign * labels.as_numbers().values
        return labels.as_text().lookup(lambda name: sign * (name == hypothesis.toward), np.nan)

    def least_size(self, history: History, hypothesis: Hypothesis, baseline: float) -> float:
        if history.schema.has_numeric_label:
            return MIN_BASE_RATE_STEP * _label_spread(history, history.timeline().latest.start)
        return rise_of_signed_share(baseline, hypothesis.rises, MIN_BASE_RATE_STEP)

    def follows_from(self, history: History, step: Step, other: Hypothesis) -> bool:
        if other.kind == "quality":
            return other.columns == [history.schema.label]
        if other.kind == "covariate":  # new traffic moves the base rate, but not on either side of its own rule
            inside = history.inside(other)
            return not any(_base_rate_steps(history, OUTSIDE_LEVEL, rows).steps for rows in (inside, ~inside))
        return other.kind != "concept" or not base_rate_moved_outside(history, other)


def base_rate_moved_outside(history: History, hypothesis: Hypothesis) -> bool:
    """Says whether the base rate has just stepped in the rows that a hypothesis is not about."""
    return bool(_base_rate_steps(history, OUTSIDE_LEVEL, ~history.inside(hypothesis)).steps)


def _base_rate_steps(history: History, level: float, kept: Bools | None = None) -> StepResult:
    """Tests the labels of all rows, or of the `kept` ones."""
    names, sums, sizes = _label_sums(history, kept)
    timeline = history.timeline("prior")
    first, start, _ = timeline.latest
    sound = sound_periods(sizes)
    if not names or sound is None or sound[-1] < len(history) - 1 or not list(timeline.splits()):
        return StepResult()
    sums, sizes = sums[:, sound], sizes[sound]
    if history.schema.has_numeric_label:
        series, noise = sums / sizes / _label_spread(history, start), np.full(1, BASE_RATE_NOISE)
    else:
        rarer = np.minimum(sums, sizes - sums)[:, first:start].mean(axis=1)
        series, noise = log_odds(sums, sizes), np.sqrt(BASE_RATE_NOISE**2 + 0.5 / (rarer + 1))
    steps = latest_steps(series, noise, MIN_BASE_RATE_STEP, timeline)
    z = steps.z
    best = int(np.argmax(z * (steps.size > 0) if len(names) == 2 else z))  # of two classes, the one that gains
    hypothesis = Hypothesis("prior", Box(), toward=names[best] or None, rises=bool(steps.size[best] > 0))
    step = history.step_of(hypothesis, float(z[best]), int(steps.start[best]), BASE_RATE_STEP_Z)
    step = replace(step, p_value=min(step.p_value * (len(names) if len(names) > 2 else 1), 1.0))
    smallest = float(
        np.median(smallest_steps(series, noise, MIN_BASE_RATE_STEP, timeline, z_at(level, BASE_RATE_STEP_Z)))
    )
    if history.schema.has_numeric_label:  # the share of the rows that such a shift takes past the median
        detectable = 0.5 - tail(smallest)
    else:
        shares = sums.sum(axis=1) / sizes.sum()
        detectable = rise_of_share(float(np.median(np.minimum(shares, 1 - shares))), smallest)
    return StepResult((step,) if step.p_value < level else (), step.p_value, detectable)


def _label_spread(history: History, end: int) -> float:
    """Gives a numeric label's standard deviation in the periods before a place, even if its square would overflow."""
    values = history.column(str(history.schema.label)).as_numbers().values
    values = values[(history.period_of_row < max(end, 1)) & ~np.isnan(values)]
    largest = np.abs(values).max(initial=0)
    return (float(np.std(values / largest) * largest) if largest else 0.0) or 1.0


def _label_sums(history: History, kept: Bools | None = None) -> tuple[list[str], Floats, Floats]:
    """Gives the classes, each one's rows in each period or else the label's sum, and each period's labelled rows."""
    labels = history.column(str(history.schema.label))
    if history.schema.has_numeric_label:
        means = history.means(labels.as_numbers().values, None if kept is None else kept.nonzero()[0])
        return [RANK], (means.levels * means.weights)[None], means.weights
    classes, place = labels.as_text(), history.period_of_row
    if kept is not None:
        classes, place = classes.take(kept), place[kept]
    names = list(classes.counts())[:MAX_NAMED_CLASSES]
    # The other classes come next, and then the rows without a label.
    codes = classes.lookup(lambda name: names.index(name) if name in names else len(names), len(names) + 1)
    counts = tally_of(codes * len(history) + place, (len(names) + 2) * len(history))
    labelled = counts.reshape(-1, len(history))[:-1].astype(np.float64)
    return names, labelled[:-1], labelled.sum(axis=0)
