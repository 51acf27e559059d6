"""A model's past: how its figures vary, how far its estimates have missed, and what each version has gained.

The variation is von Neumann's mean square successive difference, so a slow decay does not count as ordinary. The
widening is the least that would have held 95% of the past truths, as in conformal prediction (Vovk, Gammerman and
Shafer, 2005, "Algorithmic Learning in a Random World").
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from driftwatch.detectors.performance.assessment import Assessment
from driftwatch.detectors.performance.baseline import STRETCHES, Baseline
from driftwatch.detectors.performance.losses import Allowances, worsening
from driftwatch.monitor.model.window import ModelWindow
from driftwatch.stats.figures import INTERVAL_Z, Figure
from driftwatch.table.rows import Rows

#: So many figures of half-overlapping windows are kept, so many misses, and so many estimates that await their truth.
MAX_FIGURES, MAX_MISSES, MAX_AWAITING = 64, 100, 256
#: Windows vary beyond chance by what exceeds this many times their own variance, which is itself only estimated.
CHANCE_ALLOWANCE = 1.5
#: With so many misses on record, about three windows' worth, half as much again is allowed for. A rule of thumb.
HALF_KNOWN_MISSES = 18
#: An estimate is scored by a labelled window that shares this part of their joint span. A rule of thumb.
MIN_OVERLAP = 0.6
#: A version's gain is noted from windows in which it served so many rows, and for so many versions.
MIN_VERSION_ROWS, MAX_REMEMBERED_VERSIONS = 500, 8

#: For each metric, a value and its standard error.
Values = dict[str, tuple[float, float]]


@dataclass
class TrackRecord:
    figures: list[Values] = field(default_factory=list)
    doubtful: list[Values] = field(default_factory=list)  # those of windows whose loss may yet be confirmed
    noted_row: int = 0
    misses: list[Values] = field(default_factory=list)
    awaiting: list[tuple[float, float, Values]] = field(default_factory=list)  # the start, the end and the estimates
    has_scored: bool = False  # whether any of those has met its truth
    #: For each version, in the order in which they came, how it has changed each metric on like traffic.
    effects: dict[str, dict[str, float]] = field(default_factory=dict)

    def allowances(self, baseline: Baseline, rows: Rows) -> Allowances:
        """Gives what the past adds to the test of a window."""
        versions = rows.categories(baseline.schema.model_version or "").counts()
        in_reference = baseline.variation(float(rows.weights.sum()))
        return Allowances(
            {name: self._variation(name, in_reference.get(name, 0)) for name in baseline.watched},
            {name: self._widening(name, baseline.wander.get(name, 0)) for name in baseline.estimable},
            {version: self._gain_before(version, baseline) for version in islice(versions, MAX_REMEMBERED_VERSIONS)},
        )

    def note_estimate(self, window: ModelWindow, estimates: Mapping[str, Figure], wait: float) -> None:
        if not self.awaiting or window.end - self.awaiting[-1][1] >= wait / MAX_AWAITING:
            self.awaiting = [*self.awaiting, (window.start, window.end, _values_of(estimates))][-2 * MAX_AWAITING :]

    def note_labelled(self, assessment: Assessment, window: ModelWindow, is_ordinary: bool, is_in_doubt: bool) -> None:
        """Takes a window's realised figures. While a loss `is_in_doubt`, they must not yet count as variation."""
        is_due = window.row - self.noted_row >= (window.row - window.first_row) / 2
        self._score_estimate(window.start, window.end, assessment, is_due)
        for part in assessment.parts:
            if part.version and part.is_new and len(part.rows) >= MIN_VERSION_ROWS:
                self.effects[part.version] = {name: own.model for name, own in part.changes.items()}
        self.effects = dict(list(self.effects.items())[-MAX_REMEMBERED_VERSIONS:])
        if is_due:
            self.noted_row, realised = window.row, assessment.whole.realised
            watched = {name: own for name, own in realised.items() if name in assessment.baseline.watched}
            self.doubtful = [*self.doubtful, *[_values_of(watched)] * is_ordinary][-MAX_FIGURES:]
        if not is_in_doubt:
            self.figures, self.doubtful = [*self.figures, *self.doubtful][-MAX_FIGURES:], []

    def forget_the_onset(self) -> None:
        """Drops the latest figures when a loss is confirmed, since they hold its start."""
        self.figures, self.doubtful = self.figures[:-1], []

    def _score_estimate(self, start: float, end: float, assessment: Assessment, is_due: bool) -> None:
        """Scores the estimate of a window whose labels are in. While there is none, what was expected stands in."""
        whole, due = assessment.whole, [each for each in self.awaiting if each[1] <= end]
        self.awaiting = self.awaiting[len(due) :]
        overlaps = [(last - max(start, first)) / (end - min(start, first) or 1) for first, last, _ in due]
        if max(overlaps, default=0) >= MIN_OVERLAP:
            estimates, self.has_scored = due[int(np.argmax(overlaps))][2], True
        elif is_due and (due or not self.has_scored):
            estimates = _values_of(whole.expected)
        else:
            return
        known = estimates.keys() & whole.realised.keys()
        missed = {name: (whole.realised[name].value - estimates[name][0], estimates[name][1]) for name in sorted(known)}
        self.misses = [*self.misses, missed][-MAX_MISSES:]

    def _variation(self, name: str, in_reference: float) -> float:
        values, errors = np.reshape([each[name] for each in self.figures if name in each], (-1, 2)).T
        steps = values[2:] - values[:-2]
        own = max(np.mean(steps**2) / 2 - CHANCE_ALLOWANCE * np.mean(errors**2), 0) if len(steps) else 0.0
        weight = len(steps) / 2
        return float(np.sqrt((weight * own + (STRETCHES - 1) * in_reference**2) / (weight + STRETCHES - 1)))

    def _widening(self, name: str, wander: float) -> float:
        misses, errors = np.reshape([each[name] for each in self.misses if name in each], (-1, 2)).T
        lacking = ((misses / INTERVAL_Z) ** 2 - errors**2).clip(0)
        seen = float(np.quantile(lacking, 0.95, method="higher") ** 0.5) if len(lacking) else 0.0
        # The worst of a few windows is seldom the worst there is. A stream that has never moved gets nothing from this.
        return seen + max(seen, wander) * HALF_KNOWN_MISSES / (HALF_KNOWN_MISSES + len(lacking))

    def _gain_before(self, version: str, baseline: Baseline) -> dict[str, float]:
        """Gives the metrics in which the version before this one beat the reference's model."""
        names = list(self.effects)
        earlier = names[: names.index(version)] if version in names else names
        effects = self.effects[earlier[-1]] if earlier else {}
        return {
            name: own
            for name, own in effects.items()
            if name in baseline.figures and worsening(name, own, baseline.figures[name].value) < 0
        }


def _values_of(figures: Mapping[str, Figure]) -> Values:
    return {name: (own.value, own.error) for name, own in figures.items()}
