"""Finds columns whose values have just changed by far more than they ordinarily do from period to period."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.covariate.column_steps import (
    MIN_ARCSINE_STEP,
    MIN_LOG_ODDS_STEP,
    ColumnStep,
    category_step,
    number_step,
)
from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.base import StepResult, StepTest
from driftwatch.detectors.history.periods import SAME_START_PERIODS, History, Step, p_value_of, z_at
from driftwatch.detectors.history.weeks import usual_period_seconds, without_weekly_rhythm
from driftwatch.detectors.prior_steps import PriorSteps
from driftwatch.detectors.results import signed
from driftwatch.regions.findings import Hypothesis
from driftwatch.rules.box import Box
from driftwatch.stats.power import MAX_DETECTABLE_SHARE, rise_of_signed_share, rise_on_the_arcsine_scale
from driftwatch.stats.restlessness import WEEK_PERIODS, Moments, moments_of
from driftwatch.stats.step_test import (
    MIN_PERIOD_VALUES,
    SHORT_BASELINE_PERIODS,
    sound_periods,
)
from driftwatch.table.columns import tally_of
from driftwatch.table.parsing.durations import DAY
from driftwatch.table.rows import Rows
from driftwatch.trees.binning import MISSING_BIN

#: The z at which a step counts at the default sensitivity. Chosen on real streams; see docs/benchmarks.md.
CATEGORY_STEP_Z, NUMBER_STEP_Z = 3.3, 5.0
#: A step is a change of its own if more than this part of it is left on either side of another's rule. A rule of thumb.
MAX_UNEXPLAINED_PART = 0.85
#: What a verdict says of a feature in which only a huge change would be found.
RESTLESS_FEATURE_REASON = "varies so much that only a huge change would show"


class CovariateSteps(StepTest):
    """Tests each column by itself, and gives the strongest step of each that has one."""

    baseline_periods = SHORT_BASELINE_PERIODS
    ordinary_moves = 20.0  # the seasons take traffic much further than labels

    def find(self, history: History, level: float) -> StepResult:
        bins, counts = history.bins, history.bin_counts
        tested, smallest = [], {}
        has_whole_days = usual_period_seconds(history) > DAY / 2
        for place, column in enumerate(bins.columns):
            # A weekday in periods of whole days is tested on its share of the week.
            if not has_whole_days and history.only_tells_the_time(column.name, len(history) - 1):
                continue
            usual_z = NUMBER_STEP_Z if column.ordered else CATEGORY_STEP_Z
            own = counts[bins.starts[place] : bins.starts[place + 1]]
            if tried := list(filter(None, _column_steps(history, place, own, z_at(level, usual_z)))):
                found = max(tried, key=lambda each: each.z)
                tested.append((p_value_of(found.z, usual_z), column, found, usual_z))
                smallest[column.name] = min(each.smallest for each in tried)
        if not tested:
            return StepResult()
        tested.sort(key=lambda each: each[0])
        steps = [
            history.step_of(
                Hypothesis("covariate", Box((column.condition(found.bins),)), rises=found.rises),
                found.z,
                found.start,
                usual_z,
            )
            for p_value, column, found, usual_z in tested
            if p_value < level or history.anchor_periods
        ]
        significant = tuple(step for step in steps if step.p_value < level)
        blind = {name: RESTLESS_FEATURE_REASON for name, size in smallest.items() if size > MAX_DETECTABLE_SHARE}
        seen = [size for name, size in smallest.items() if name not in blind]
        return StepResult(significant, tested[0][0], max(seen, default=1.0), blind, tuple(steps[len(significant) :]))

    def least_restlessness(self, history: History, hypothesis: Hypothesis) -> float:
        """Gives that of a number's median: no day of July is under 10 degrees, but its days still differ."""
        numbers = (name for name in hypothesis.columns if history.schema.columns[name] == "number")
        halves = (history.for_now(("upper half", name), partial(_upper_half, history, name)) for name in numbers)
        return max(map(history.restlessness, halves), default=0.0)

    def values(self, history: History, hypothesis: Hypothesis) -> Floats:
        weekly = _weekly_shares(history, hypothesis)
        if weekly is None:
            return signed(history.inside(hypothesis), hypothesis)
        return (weekly if hypothesis.rises else -weekly)[history.period_of_row]

    def measures(self, history: History, hypothesis: Hypothesis, anchor: Anchor) -> list[Floats]:
        return [signed(history.inside(hypothesis), hypothesis)]

    def places_of(self, step: Step, history: History) -> tuple[int, int]:
        first, start = super().places_of(step, history)
        if _weekly_shares(history, step.hypothesis) is None:
            return first, start
        start = max(min(start, len(history) - WEEK_PERIODS), 1)  # both sides need every day of the week
        return max(start - WEEK_PERIODS, 0), start

    def is_edge_of(self, history: History, step: Step, known: Step) -> bool:
        own, other = step.hypothesis, known.hypothesis
        if not set(own.columns).isdisjoint(other.columns):
            is_other_category = _is_categorical(history, own) and not own.overlap(other, history.rows())[0]
            return not is_other_category and super().is_edge_of(history, step, known)
        if known.end is None or not -SAME_START_PERIODS <= step.start - known.end <= WEEK_PERIODS:
            return False
        # A change that ends takes back what it did to the other columns.
        means = history.means(self.values(history, own))
        began, ended, start = map(history.place_of, (known.start, known.end, step.start))
        before, during, now = means.over(began - WEEK_PERIODS, began), means.over(began, ended), means.over(start)
        return not abs(now - before) > abs(now - during) / 2

    def follows_from(self, history: History, step: Step, other: Hypothesis) -> bool:
        own = step.hypothesis
        fields, others = (set(map(history.schema.field_of, each.columns)) for each in (own, other))
        if other.kind not in ("prior", "covariate"):
            return other.kind == "quality" and fields == others
        if fields & others:
            return True
        # New traffic moves many columns at once, but then much less on either side of its own rule.
        sides = history.inside(other) if other.columns else _has_gaining_label(history, other)
        return _is_smaller_on_either_side(history, history.inside(own), sides, *self.places_of(step, history))

    def least_size(self, history: History, hypothesis: Hypothesis, baseline: float) -> float:
        if _is_categorical(history, hypothesis):
            return rise_of_signed_share(baseline, hypothesis.rises, MIN_LOG_ODDS_STEP)
        return rise_on_the_arcsine_scale(abs(baseline), MIN_ARCSINE_STEP)

    def is_same_place(self, first: Hypothesis, second: Hypothesis, rows: Rows) -> bool:
        # What one value of a column loses, its other values gain.
        return not set(first.columns).isdisjoint(second.columns)


def _column_steps(history: History, place: int, all_rows: Floats, z: float) -> Iterator[ColumnStep | None]:
    """Tests a column, and then its categories without those that are known to have stepped, which would hide others.

    `all_rows` has the counts of the column's bins x periods.
    """
    column = history.bins.columns[place]
    timeline = history.timeline("covariate", column.name)
    known = [each.hypothesis for each in history.steps_in("covariate", column.name)]
    samples = [(all_rows.copy(), timeline)]
    if known and not column.ordered and not history.anchor_periods:
        rows = np.any(list(map(history.inside, known)), axis=0).nonzero()[0]
        cells = history.binned.by_column[place, rows] * np.int64(len(history)) + history.period_of_row[rows]
        samples.append(
            (all_rows - tally_of(cells, all_rows.size).reshape(all_rows.shape), replace(timeline, breaks=()))
        )
    for counts, own in samples:
        counts[MISSING_BIN] = 0  # missing values are a matter of quality
        if (sound := sound_periods(sizes := counts.sum(axis=0))) is None:
            continue
        if column.ordered:
            yield number_step(counts[:, sound], own, z)
        else:
            shares = without_weekly_rhythm(history, counts, sizes)[0]
            yield category_step((shares * sizes)[:, sound], sizes[sound], own, z)


def _is_smaller_on_either_side(history: History, inside: Bools, sides: Bools, first: int, start: int) -> bool:
    """Says whether a share's step clearly shrinks when rows are compared only with those of their own side."""
    whole, *parts = (history.means(np.where(rows, inside, np.nan)) for rows in (sides | ~sides, sides, ~sides))
    parts = [
        each for each in parts if each.weights[first:start].sum() >= MIN_PERIOD_VALUES and each.weights[start:].any()
    ]
    if not parts:
        return False
    rise, *within = (each.over(start) - each.over(first, start) for each in (whole, *parts))
    before, after = (
        np.array([each.weights[at].sum() for each in parts]) for at in (slice(first, start), slice(start, None))
    )
    shares = after / after.sum()
    # A side that had few rows before is measured less exactly than the whole.
    error = inside.std() * math.sqrt(max(shares**2 @ (1 / before) - 1 / whole.weights[first:start].sum(), 0))
    return bool(np.sign(rise) * (shares @ within) + 2 * error <= MAX_UNEXPLAINED_PART * abs(rise))


def _upper_half(history: History, name: str) -> Moments:
    """Sums up whether each row's number is above the median."""
    column = history.column(name).as_numbers()
    median = np.median(present) if len(present := column.present) else np.nan
    return moments_of(np.where(column.missing, np.nan, column.values > median), history.sizes)


def _has_gaining_label(history: History, prior: Hypothesis) -> Bools:
    values = PriorSteps().values(history, prior)
    return np.asarray(values > np.nan_to_num(history.means(values).over(0)))


def _is_categorical(history: History, hypothesis: Hypothesis) -> bool:
    return all(history.schema.columns[name] != "number" for name in hypothesis.columns)


def _weekly_shares(history: History, hypothesis: Hypothesis) -> Floats | None:
    """Gives some categories' share of the week up to each period, if it has a weekly rhythm."""
    if not _is_categorical(history, hypothesis):
        return None
    counts = np.add.reduceat(history.inside(hypothesis), history.sizes.cumsum() - history.sizes, dtype=np.float64)
    shares, has_rhythm = without_weekly_rhythm(history, counts[None], history.sizes.astype(np.float64))
    return shares[0] if has_rhythm[0] else None
