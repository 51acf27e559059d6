"""Decides what becomes of a step that has been found.

| a step that is found                                              | then                                          |
|-------------------------------------------------------------------|-----------------------------------------------|
| is the start or the end of a known one                            | nothing changes                               |
| came at the same hours yesterday, with periods of a few hours     | nothing changes                               |
| leads back to the reference, under an open incident               | it is noted as over                           |
| may be what a candidate against the reference is about            | it waits for one period                       |
| is explained by an incident that has opened since it began        | it is followed, without an incident           |
| outlasts that incident                                            | opened                                        |
| began with an open incident's steps                               | that incident is updated                      |
| is none of these                                                  | opened                                        |

A change that has crept in is opened unless it is known, ordinary or explained. The rules are this project's own.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.causes import is_side_effect, simultaneous_causes
from driftwatch.detectors.history.periods import SAME_START_PERIODS, History, Step
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.registry import DETECTORS, step_tests
from driftwatch.monitor.incidents.incident import Incident, incident_id
from driftwatch.monitor.incidents.step_following import has_its_baseline
from driftwatch.monitor.incidents.tracker import MAX_OPEN_INCIDENTS, IncidentTracker
from driftwatch.monitor.incidents.window_evaluation import WindowEvaluation
from driftwatch.regions.findings import Hypothesis
from driftwatch.regions.search import MAX_REGIONS
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Condition, OneOf
from driftwatch.stats.step_test import BASELINE_PERIODS, MIN_PERIOD_VALUES, STEP_LENGTHS
from driftwatch.table.parsing.durations import DAY
from driftwatch.table.rows import Rows

#: So many steps of one kind are followed without an incident.
MAX_SILENT_STEPS = 8
#: A silent step has outlasted its cause after so many periods, which is what it takes to see that a step is over.
OUTLASTING_PERIODS = 3
#: An incident that opens within so many periods of a step's start is taken for its cause, whatever it is about.
SAME_CAUSE_PERIODS = 8
#: The `explained_until` of a step that an incident against the reference has reported, and of one that has lost its
#: place in an incident to newer ones.
REPORTED_ELSEWHERE, PUSHED_OUT = -1, -2


@dataclass(frozen=True)
class StepAdmission:
    """Adds steps to a history's list, in the light of what else is known at one window."""

    monitor: str
    history: History
    anchor: Anchor
    window: WindowEvaluation
    trackers: Collection[IncidentTracker]  # with what was found against the reference
    step_incidents: Sequence[Incident]

    def admit(self, found: Step, others: Sequence[Step]) -> bool:
        """Takes a step that has just been found, with some `others`, and says whether it may be a new change."""
        history, kind = self.history, found.hypothesis.kind
        test, start = step_tests()[kind], history.place_of(found.start)
        rows = history.rows(start - test.baseline_periods)
        # Whether an incident against the reference stands for it is decided below: its rule may be far too wide.
        rivals = (
            each for each in history.steps_in(kind) if not each.lasts or each.explained_until != REPORTED_ELSEWHERE
        )
        if any(test.is_edge_of(history, found, each) for each in rivals) or not (
            step := test.measured(found, history, self.anchor)
        ):
            return False
        if _came_yesterday_too(step, history):
            return False
        if self._undoes_an_incident(step, rows):
            history.steps.append(replace(step, end=step.start))
            return False
        if self._is_explained(step, others):
            history.steps.append(replace(step, explained_until=history.next_number))
        elif not is_side_effect(step, history, self._candidates_to_wait_for(len(history) - start)):
            self._report(step)
        return True

    def admit_creeping(self, step: Step, others: Sequence[Step], anchored: History) -> None:
        """Takes a step from the reference to the latest periods, which `anchored` has. Its start is the history's."""
        kind, later = step.hypothesis.kind, anchored.rows(anchored.anchor_periods)
        known = [each.hypothesis for each in self.history.lasting_steps]
        known += [each for incident in self._incidents for each in incident.hypotheses]
        if _is_among(step.hypothesis, known, later):
            return
        others = [each for each in others if not _is_among(each.hypothesis, known, later)]
        # New traffic of long ago would pass for the cause of any later fault in its column, so that is not asked.
        old = (each for each in known if each.kind != kind and (kind, each.kind) != ("concept", "covariate"))
        recent = self._causes_since(step)
        if kind == "concept" and is_side_effect(step, anchored, (each for each in recent if each.kind == "covariate")):
            self.history.steps.append(replace(step, explained_until=self.history.next_number))
        elif not is_side_effect(step, anchored, [*old, *recent, *self._candidates, *simultaneous_causes(step, others)]):
            self._report(step)

    def note_incidents_against_the_reference(self) -> None:
        """Follows in silence each new one that no step stands for, so that its fault never counts as ordinary."""
        history = self.history
        since = history.periods[-SAME_CAUSE_PERIODS:][0].chunk.load().stamps["row"][0]
        new = (each for tracker in self.trackers for each in tracker.open if each.row > since and len(history) > 1)
        for finding in (each for incident in new for each in incident.findings if each.kind in step_tests()):
            test, hypothesis = step_tests()[finding.kind], finding.hypothesis
            start = history.means(test.values(history, hypothesis)).likeliest_rise(BASELINE_PERIODS)
            known = history.steps_in(finding.kind)
            recent = (each for each in known if each.end is None or history.place_of(each.end) > start)
            if not any(test.is_same_place(hypothesis, each.hypothesis, history.rows(start)) for each in recent):
                step = replace(history.step_of(hypothesis, finding.z, start, 0), explained_until=REPORTED_ELSEWHERE)
                history.steps += filter(None, [test.measured(step, history, self.anchor)])

    def report_those_that_outlast_their_cause(self) -> None:
        """Gives a silent step its own incident, some periods after all that could explain it have resolved."""
        history = self.history
        for step in [each for each in history.lasting_steps if not each.incident]:
            if step.explained_until == REPORTED_ELSEWHERE:
                continue
            if step.explained_until == PUSHED_OUT:
                reported = {each.incident for each in history.steps_in(step.hypothesis.kind) if each.lasts} - {None}
                if len(reported) < MAX_OPEN_INCIDENTS:
                    history.steps.remove(step)
                    self._report_late(step)
            elif any(_may_explain(each, step, history) for each in self._incidents):
                history.steps[history.steps.index(step)] = replace(step, explained_until=history.next_number)
            elif history.next_number - step.explained_until > OUTLASTING_PERIODS:
                history.steps.remove(step)
                self._report_late(step)

    def limit_silent_steps(self) -> None:
        """Forgets the oldest of each kind's silent steps. The anchor can find them again."""
        for kind in step_tests():
            silent = [each for each in self.history.steps_in(kind) if each.lasts and not each.incident]
            self.history.steps = self.history.without(silent[:-MAX_SILENT_STEPS]).steps

    def _report_late(self, step: Step) -> None:
        # With no period left from before it, only the anchor can show that it has changed anything.
        if not step.is_anchored and has_its_baseline(step, self.history):
            self._report(step)

    @property
    def _incidents(self) -> list[Incident]:
        return [*self.step_incidents, *(each for tracker in self.trackers for each in tracker.open)]

    @property
    def _candidates(self) -> list[Hypothesis]:
        return [each.hypothesis for tracker in self.trackers for each in tracker.candidates]

    def _candidates_to_wait_for(self, periods: int) -> list[Hypothesis]:
        """Gives those that may hold back a step of so many periods. A broken column always may."""
        return [each for each in self._candidates if periods <= min(STEP_LENGTHS) or each.kind == "quality"]

    def _undoes_an_incident(self, step: Step, rows: Rows) -> bool:
        """Says whether a step leads back to the reference, and takes an open incident's finding with it."""
        kind = step.hypothesis.kind
        own = (each for incident in self._incidents if incident.kind == kind for each in incident.hypotheses)
        near = [each for each in own if step_tests()[kind].is_same_place(step.hypothesis, each, rows)]
        leads_back = partial(_leads_back, step.first_row, rows, self.window.reference)
        return any(map(leads_back, near)) and leads_back(step.hypothesis)

    def _is_explained(self, step: Step, others: Sequence[Step]) -> bool:
        causes = self._causes_since(step)
        # A step in all rows has no place by which to doubt the cause that the window gives for it.
        by_window = self.window.evaluation.comparison.drift[step.hypothesis.kind].explained_by
        if not step.hypothesis.columns and any(each.kind == by_window == "covariate" for each in causes):
            return True
        return is_side_effect(step, self.history, [*causes, *simultaneous_causes(step, others)])

    def _causes_since(self, step: Step) -> list[Hypothesis]:
        """Lists what has been reported since a step began: against the reference, and as steps of other kinds."""
        incidents = (each for tracker in self.trackers for each in tracker.open if each.row > step.first_row)
        steps = (each for each in self.history.steps if each.incident and each.start >= step.start - SAME_START_PERIODS)
        return [
            *(each for incident in incidents for each in incident.hypotheses),
            *(each.hypothesis for each in steps if each.hypothesis.kind != step.hypothesis.kind),
        ]

    def _go_together(self, step: Step, reported: Step) -> bool:
        """Says whether a step belongs to the incident of another of its kind."""
        if step.is_anchored or reported.is_anchored:  # the slow drift away from one reference is one story
            return step.is_anchored and reported.is_anchored
        if step.hypothesis.kind == "concept" and _categories_of(step) & _categories_of(reported):
            return True  # more of one segment's fault, whose first rule was too narrow
        # New traffic moves many columns, and their steps need not all be dated alike.
        is_new = all(reported.incident != each.id for each in self.step_incidents)
        return abs(reported.start - step.start) <= SAME_START_PERIODS or (
            is_new and step.hypothesis.kind == "covariate"
        )

    def _report(self, step: Step) -> None:
        """Adds a step to the incident that began with it, or to a new one, which may take over from the oldest."""
        history, kind = self.history, step.hypothesis.kind
        reported = [each for each in history.steps_in(kind) if each.incident and each.lasts]
        if joined := next((each.incident for each in reported[::-1] if self._go_together(step, each)), None):
            has_room = sum(each.incident == joined for each in reported) < MAX_REGIONS
            if has_room or any(
                abs(each.start - step.start) <= SAME_START_PERIODS and not step.is_anchored for each in reported
            ):
                history.steps.append(replace(step, incident=joined if has_room else None))
                return
        name = incident_id(self.monitor, kind, self.window, f"step {step.start} {len(history.steps)}")
        ended = list(dict.fromkeys(each.incident for each in reported))[: 1 - MAX_OPEN_INCIDENTS]
        inherited = sorted((each for each in reported if each.incident in ended), key=lambda each: each.p_value)
        history.steps = [
            *history.without(inherited).steps,
            # Those that find no room wait until there is some, or they would push each other out by turns.
            *(replace(each, incident=None, explained_until=PUSHED_OUT) for each in inherited[MAX_REGIONS - 1 :]),
            *(replace(each, incident=name) for each in (step, *inherited[: MAX_REGIONS - 1])),
        ]


def _is_among(hypothesis: Hypothesis, known: Sequence[Hypothesis], rows: Rows) -> bool:
    """Says whether one of some `known` changes stands for another. One in all rows does not stand for one in a box."""
    rivals = (each for each in known if each.kind == hypothesis.kind and bool(each.columns) == bool(hypothesis.columns))
    return any(step_tests()[hypothesis.kind].is_same_place(hypothesis, each, rows) for each in rivals)


def _came_yesterday_too(step: Step, history: History) -> bool:
    """Says whether the same hours of yesterday were at least half as far above a step's baseline, as each night is."""
    test = step_tests()[step.hypothesis.kind]
    times, period = history.rows().times, history.period_of_row
    since = times[period >= test.places_of(step, history)[1]]
    if not 0 < np.ptp(since) < DAY or not np.ptp(times[period == len(history) - 1]) < DAY / 4:
        return False
    values = test.values(history, step.hypothesis)
    yesterday = values[(times >= since.min() - DAY) & (times <= since.max() - DAY) & ~np.isnan(values)]
    return len(yesterday) >= MIN_PERIOD_VALUES and bool(yesterday.mean() > step.baseline + step.size / 2)


def _categories_of(step: Step) -> set[Condition]:
    """Gives the conditions of a step's rule that pick some categories."""
    return {each for each in (step.hypothesis.box or Box()).conditions if isinstance(each, OneOf) and not each.negated}


def _may_explain(incident: Incident, step: Step, history: History) -> bool:
    """Says whether an incident opened soon after a step began, or later as one that the step could follow from."""
    if incident.row < step.first_row:
        return False
    last = history.periods[int(np.clip(history.place_of(step.start) + SAME_CAUSE_PERIODS, 0, len(history) - 1))]
    # Whether a step follows from another kind's step can only be told at the time.
    is_simultaneous = incident.kind in step_tests() and incident.row <= last.chunk.load().stamps["row"][-1]
    return bool(is_simultaneous) or is_side_effect(step, history, incident.hypotheses)


def _leads_back(first_row: int, rows: Rows, reference: Reference, hypothesis: Hypothesis) -> bool:
    """Says whether the rows from one on are less than half as far from the reference as those before it."""
    is_later = rows.stamps["row"] >= first_row
    samples = reference.rows.take(~reference.rows.stamps["extra"]), rows.take(~is_later), rows.take(is_later)
    usual, before, after = np.array(
        [DETECTORS[hypothesis.kind].level(hypothesis, each, reference) for each in samples], float
    )
    return bool(abs(after - usual) < abs(before - usual) / 2)
