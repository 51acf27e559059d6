"""Opens, updates and resolves the incidents that are found in the stream's periods, one period at a time.

`step_admission` decides which steps are reported, and `step_following` how long they last. An incident resolves when
all its steps are over.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from driftwatch.detectors.comparison import Verdict
from driftwatch.detectors.history.base import StepResult
from driftwatch.detectors.history.periods import History, PastPeriod, Step
from driftwatch.detectors.history.residuals import add_residuals, is_derived
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.registry import DETECTORS, step_tests
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.detectors.step_findings import quiet_verdicts
from driftwatch.monitor.incidents.creep import CreepWatch
from driftwatch.monitor.incidents.incident import MAX_RULE_UPDATES, Incident, IncidentChange
from driftwatch.monitor.incidents.step_admission import StepAdmission
from driftwatch.monitor.incidents.step_following import (
    as_the_window_draws_it,
    figures_of,
    followed_step,
)
from driftwatch.monitor.incidents.tracker import IncidentTracker
from driftwatch.monitor.incidents.window_evaluation import WindowEvaluation
from driftwatch.monitor.serialization import finding_from_record, hypothesis_from_record, hypothesis_to_record
from driftwatch.monitor.windows.periods import MIN_PERIOD_ROWS, OpenPeriod
from driftwatch.regions.findings import Hypothesis
from driftwatch.store.records import (
    PastPeriodRecord,
    StepRecord,
    StepTrackerRecord,
    VerdictRecord,
    copied,
)
from driftwatch.table.chunk import Chunk
from driftwatch.table.rows import Rows

#: Steps are looked for once there are so many periods.
MIN_TESTED_PERIODS = 12


class StepTracker:
    """Keeps a stream's history, and the open incidents of all kinds that have been found in it."""

    def __init__(self, monitor: str, sensitivity: Sensitivity, history: History, period: OpenPeriod) -> None:
        self._monitor, self._sensitivity = monitor, sensitivity
        self.history, self._period = history, period
        self.open: list[Incident] = []
        self.creep = CreepWatch()
        #: What the latest period's tests say of each kind that they could test, if no step is reported.
        self.verdicts: dict[str, Verdict] = {}
        self._tested = 0  # the number of the first period that has not been tested
        self._window_start = 0  # the first row of the latest window

    @property
    def recent_since(self) -> float:
        """The time at which the last two periods began, or NaN. It takes that long to see that a step is over."""
        return float(self.history.periods[-2:][0].chunk.load().times[0]) if self.has_new_period else math.nan

    @property
    def has_new_period(self) -> bool:
        return self._tested < self.history.next_number

    def add(self, hop: Rows, end: float) -> None:
        """Takes the rows of a hop that has ended."""
        if (rows := self._period.add(hop.only(self.history.schema.names), end)) is not None:
            self.history.append(rows)
            add_residuals(self.history)

    def preview(self, first_row: int) -> dict[str, Verdict] | None:
        """Gives the quiet verdicts that `step` is about to give for a window that begins at a row.

        None means that it needs the window's own findings: for a new step, to redraw or to explain a known one, or
        because a period's worth of rows is not tested yet.
        """
        history, waiting = self.history, self._period.chunk
        if len(history) < MIN_TESTED_PERIODS or (waiting and len(waiting) >= MIN_PERIOD_ROWS):
            return None
        for each in history.lasting_steps:
            is_redrawn = DETECTORS[each.hypothesis.kind].prefers_tight_rules and self._is_filled(each, first_row)
            if is_redrawn or (each.explained_until > 0 and DETECTORS[each.hypothesis.kind].needs_features):
                return None
        if not self.has_new_period:
            return self.verdicts
        results = self._results()
        for kind, result in results.items():
            for step in result.steps:
                if not any(step_tests()[kind].is_edge_of(history, step, each) for each in history.steps_in(kind)):
                    return None
        return quiet_verdicts(results, 0, "past")

    def step(
        self, window: WindowEvaluation, reference: Reference, trackers: Collection[IncidentTracker]
    ) -> list[IncidentChange]:
        """Tests the latest period, if it is new. `trackers` have what was found against the whole `reference`."""
        history = self.history
        before, anchored = {incident.id: incident for incident in self.open}, None
        anchor = self.creep.anchor(reference, history)
        redrawable = {each.id for each in self.open if each.updates < MAX_RULE_UPDATES}
        history.steps = [
            as_the_window_draws_it(each, history, anchor, window)
            if each.incident in redrawable and self._is_filled(each, window.first_row)
            else each
            for each in history.steps
        ]
        if self.has_new_period:
            history.steps = [
                followed_step(each, history, anchor, each.incident in redrawable) if each.lasts else each
                for each in history.steps
            ]
            admission = StepAdmission(self._monitor, history, anchor, window, trackers, self.open)
            admission.note_incidents_against_the_reference()
            admission.report_those_that_outlast_their_cause()
            self.verdicts = {}
            if len(history) >= MIN_TESTED_PERIODS:
                self._find_steps(admission)
            self.creep.extend_anchor(history, is_disturbed=any(tracker.open for tracker in trackers))
            if len(history) < MIN_TESTED_PERIODS or self.creep.is_due(history, self._tested):
                anchored = self._find_creeping_steps(admission, reference)
            admission.limit_silent_steps()
        names = dict.fromkeys(each.incident for each in history.lasting_steps if each.incident)
        self.open = [self._incident(name, before, window, anchored) for name in names]
        self._tested = history.next_number
        return self._changes(before)

    def end_window(self, window: WindowEvaluation, kind: str) -> str | None:
        """Notes that a window is done with, and names the newest incident of a kind that it was the first to lie in."""
        steps = (each for each in self.history.steps_in(kind) if each.lasts)
        filled = [each.incident for each in steps if each.incident and self._is_filled(each, window.first_row)]
        self._window_start = window.first_row
        return filled[-1] if filled else None

    def covers(self, hypothesis: Hypothesis, rows: Rows) -> bool:
        """Says whether an open incident already stands for a change that was found against the reference."""
        test = DETECTORS[hypothesis.kind].step_test
        own = (each for incident in self.open if incident.kind == hypothesis.kind for each in incident.hypotheses)
        return test is not None and any(test.is_same_place(hypothesis, each, rows) for each in own)

    def expire(self, now: float, retention: float) -> None:
        """Drops the periods that have been kept for longer than the retention, but never the latest."""
        history = self.history
        history.periods = [each if each.stored_at else replace(each, stored_at=now) for each in history.periods]
        history.drop_oldest(sum(now - (each.stored_at or now) > retention for each in history.periods[:-1]))

    def to_record(self) -> StepTrackerRecord:
        return StepTrackerRecord(
            periods=[copied(PastPeriodRecord, each) for each in self.history.periods],
            steps=[copied(StepRecord, s, hypothesis=hypothesis_to_record(s.hypothesis)) for s in self.history.steps],
            open_period=self._period.chunk,
            open_period_start=self._period.start,
            open=[each.to_record() for each in self.open],
            tested=self._tested,
            earliest_start=self.history.earliest_start,
            creep=self.creep.to_record(),
            window_start=self._window_start,
            verdicts={kind: copied(VerdictRecord, each) for kind, each in self.verdicts.items()},
        )

    def restore(self, record: StepTrackerRecord, dropped: set[str]) -> list[Incident]:
        """Takes over a stored state, but for the `dropped` columns. Gives the incidents that were only about those."""
        schema = self.history.schema

        def kept(chunk: Chunk) -> Chunk:
            return chunk.only([name for name in chunk.load().columns if name in schema.names or is_derived(name)])

        steps = (copied(Step, each, hypothesis=hypothesis_from_record(each.hypothesis)) for each in record.steps)
        self.history = History(
            schema,
            [copied(PastPeriod, each, chunk=kept(each.chunk)) for each in record.periods],
            [each for each in steps if dropped.isdisjoint(each.hypothesis.columns)],
        )
        self.history.earliest_start = record.earliest_start
        self._period.chunk = record.open_period and kept(record.open_period)
        self._period.start, self._tested = record.open_period_start, record.tested
        ordinary = (finding_from_record(each).under(schema) for each in record.creep.ordinary)
        self.creep = CreepWatch(
            record.creep.after_reference,
            record.creep.extended_by,
            list(map(kept, record.creep.early)),
            [each for each in ordinary if each.kind in DETECTORS and dropped.isdisjoint(each.hypothesis.columns)],
        )
        self._window_start = record.window_start
        self.verdicts = {kind: copied(Verdict, each) for kind, each in record.verdicts.items() if kind in DETECTORS}
        incidents = [Incident.from_record(each).under(schema, dropped) for each in record.open]
        self.open = [each for each in incidents if each.findings]
        return [each for each in incidents if not each.findings]

    def _is_filled(self, step: Step, first_row: int) -> bool:
        return self._window_start < step.first_row <= first_row

    def _results(self) -> dict[str, StepResult]:
        """Tests the latest period, once for as long as the known steps stay the same."""
        history, level = self.history, self._sensitivity.level
        known = (
            history.next_number,
            len(history),
            *((each.hypothesis, each.start, each.end, each.size) for each in history.steps),
        )
        return history.remembered(
            "results", known, lambda: {kind: test.find(history, level) for kind, test in step_tests().items()}
        )

    def _find_steps(self, admission: StepAdmission) -> None:
        level, results = self._sensitivity.level, self._results()
        self.verdicts = quiet_verdicts(results, level, "past")
        highest = {kind: round(each.highest_z, 2) for kind, each in results.items() if each.highest_z is not None}
        self.history.periods[-1] = replace(self.history.periods[-1], highest_z=highest)
        found = [step for result in results.values() for step in result.steps]
        new = {step.hypothesis.kind for step in found if admission.admit(step, found)}
        # The end of a known step is significant too, and so is one that only the model sees.
        known = quiet_verdicts({kind: each for kind, each in results.items() if kind not in new}, 0, "past")
        self.verdicts = {kind: replace(each, negligible=True) for kind, each in known.items()} | self.verdicts

    def _find_creeping_steps(self, admission: StepAdmission, reference: Reference) -> History | None:
        """Holds the latest periods against the anchor, and gives the two together if they could be compared."""
        self.creep.ordinary = []
        if not (anchored := self.creep.anchored(reference, self.history)):
            return None
        has_short_periods = not self._period.min_seconds
        if has_short_periods and any(
            anchored.only_tells_the_time(name, anchored.anchor_periods) for name in anchored.schema.features
        ):
            return None  # some hours alone are no match for the whole anchor
        results = self.creep.find(anchored, reference, self.history, self._sensitivity.level)
        self.verdicts = quiet_verdicts(results, self._sensitivity.level, None) | self.verdicts
        found = [step for result in results.values() for step in result.steps]
        for step in found:
            admission.admit_creeping(step, found, anchored)
        return anchored

    def _incident(
        self, name: str, before: Mapping[str, Incident], window: WindowEvaluation, anchored: History | None
    ) -> Incident:
        """Gives an incident as its steps stand now."""
        steps = [each for each in self.history.lasting_steps if each.incident == name]
        kind, old = steps[0].hypothesis.kind, before.get(name)
        # Two rises of one base rate have the same hypothesis. A new incident takes figures only from those it replaces.
        still_open = {each.incident for each in self.history.lasting_steps}
        sources = [old] if old else [each for each in before.values() if each.id not in still_open]
        earlier = {each.hypothesis: each for incident in sources for each in incident.findings}
        incident = old or Incident(
            name,
            kind,
            window.row,
            window.time,
            (),
            model_version=window.model_version,
            is_against_past=not steps[0].is_anchored,
        )
        expected = window.expected.get(kind) if self.has_new_period else incident.expected
        findings = tuple(
            figures_of(each, earlier.get(each.hypothesis), self.history, anchored, window, self.has_new_period)
            for each in steps
        )
        updates = incident.updates + (old is not None and old.hypotheses != [each.hypothesis for each in steps])
        return replace(incident, findings=findings, earlier_size=incident.size, expected=expected, updates=updates)

    def _changes(self, before: Mapping[str, Incident]) -> list[IncidentChange]:
        """Says how the open incidents differ from those that were open `before`."""
        changes: list[IncidentChange] = []
        for incident in self.open:
            if incident.id not in before:
                changes.append(("incident_opened", incident, {}))
            elif incident.hypotheses != before[incident.id].hypotheses:
                changes.append(("incident_updated", incident, {}))
        new = [each for each in self.open if each.id not in before]
        lasting = {each.hypothesis for each in self.history.lasting_steps}
        for old in (each for each in before.values() if all(each.id != own.id for own in self.open)):
            successors = [each.id for each in new if each.kind == old.kind and lasting & set(old.hypotheses)]
            changes.append(("incident_resolved", old, {"superseded_by": successors[-1]} if successors else {}))
        return changes
