"""The `StepTest` interface: how one kind of drift is told from the ordinary variation of a stream's past."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, NamedTuple

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.periods import SAME_START_PERIODS, History, Step
from driftwatch.regions.findings import MIN_SAME_PLACE_OVERLAP, Hypothesis
from driftwatch.stats.step_test import BASELINE_PERIODS
from driftwatch.table.rows import Rows

#: A step that a model has found must show this part of the least size in the plain values too.
MIN_MEASURED_PART = 1 / 3


class StepResult(NamedTuple):
    """What a step test says of the latest periods."""

    steps: tuple[Step, ...] = ()  # those with a p-value under the level, the strongest first
    p_value: float | None = None  # None if there was nothing to test
    detectable: float | None = None  # as in a `Verdict`
    apart_from: Mapping[str, str] = {}  # the columns for which that does not hold, and why
    large_but_usual: tuple[Step, ...] = ()  # differences from an anchor that do not stand out, however large
    highest_z: float | None = None  # which the latest period keeps, if the test learns from it what is ordinary


class StepTest(ABC):
    """Finds changes that have begun in the latest periods, and measures whether they last."""

    #: A step is measured from the mean of so many periods before it.
    baseline_periods: ClassVar[int] = BASELINE_PERIODS
    #: A restless series is ordinarily within so many of its own moves of the reference. Chosen on real streams.
    ordinary_moves: ClassVar[float] = 3.5

    @abstractmethod
    def find(self, history: History, level: float) -> StepResult:
        """Looks for steps that last until the latest period."""

    @abstractmethod
    def values(self, history: History, hypothesis: Hypothesis) -> Floats:
        """Gives each row a value whose mean has risen if the hypothesis holds, or NaN if the row does not count."""

    @abstractmethod
    def follows_from(self, history: History, step: Step, other: Hypothesis) -> bool:
        """Says whether a step is only what another change, at the same time, does to this kind."""

    @abstractmethod
    def least_size(self, history: History, hypothesis: Hypothesis, baseline: float) -> float:
        """Gives the least rise of the `values` from a `baseline` that is worth an incident."""

    def plain_values(self, history: History, hypothesis: Hypothesis) -> Floats | None:
        """Gives the `values` before they are held against the period's other rows, if they are."""
        return None

    def redrawn(self, history: History, step: Step) -> Hypothesis:
        """Gives a clearly better hypothesis for a step that is not among the history's own, or else the step's."""
        return step.hypothesis

    def measures(self, history: History, hypothesis: Hypothesis, anchor: Anchor) -> list[Floats]:
        """Gives all the values, such as `values`, in any of which a change from the reference may stand out.

        The last are the steadiest.
        """
        return [self.values(history, hypothesis)]

    def least_restlessness(self, history: History, hypothesis: Hypothesis) -> float:
        """Gives how much the `measures` must be allowed to wander, even if they have lately stood still."""
        return 0.0

    def typical_restlessness(self, history: History, hypothesis: Hypothesis, anchor: Anchor) -> float:
        """Gives how much the `measures` must be allowed to wander if a single window has picked the hypothesis."""
        return 0.0

    def expected(self, history: History, hypothesis: Hypothesis) -> Floats | None:
        """Gives what a model expected of each row, by which like rows are matched; see `Statistic.expected`."""
        return None

    def is_same_place(self, first: Hypothesis, second: Hypothesis, rows: Rows) -> bool:
        """Says whether two hypotheses of this kind are about much the same rows."""
        return first.overlap(second, rows)[0] >= MIN_SAME_PLACE_OVERLAP

    def is_edge_of(self, history: History, step: Step, known: Step) -> bool:
        """Says whether a step is only the beginning or the end of a known one of this kind."""
        rows = history.rows(history.place_of(step.start) - self.baseline_periods)
        distance = min(abs(step.start - edge) for edge in (known.start, known.end or known.start))
        return distance <= SAME_START_PERIODS and self.is_same_place(step.hypothesis, known.hypothesis, rows)

    def places_of(self, step: Step, history: History) -> tuple[int, int]:
        """Gives the places at which a step's baseline, and then the step itself, begin."""
        if history.anchor_periods:
            return 0, history.anchor_periods
        start = max(history.place_of(step.start), 1)
        return max(start - self.baseline_periods, 0), start

    def series_of(self, step: Step, history: History, anchor: Anchor) -> Floats:
        """Gives the values by which a step is followed."""
        hypothesis = step.hypothesis
        return self.measures(history, hypothesis, anchor)[-1] if step.is_anchored else self.values(history, hypothesis)

    def measured(self, step: Step, history: History, anchor: Anchor) -> Step | None:
        """Notes a step's level before it and its size, by which it is followed. None if its level has hardly risen."""
        means, (first, start) = history.means(self.series_of(step, history, anchor)), self.places_of(step, history)
        baseline = means.over(first, start)
        size = means.over(start) - baseline
        least = self.least_size(history, step.hypothesis, baseline)
        return replace(step, baseline=baseline, size=size) if size > least * MIN_MEASURED_PART else None
