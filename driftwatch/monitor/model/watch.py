"""Judges the served model on each window of a group's lanes, and keeps one incident for both.

With late labels, the lane of arriving records estimates the figures, and the labelled lane later has the realised ones.
Either can open the incident, and it is open while either shows the loss. Rows that the first has reported and seen end
open nothing when their labels come.
"""

from collections.abc import Iterator
from dataclasses import replace

from driftwatch.detectors.comparison import Comparison, Verdict
from driftwatch.detectors.performance.assessment import Assessment
from driftwatch.detectors.performance.baseline import Baseline, delays_of
from driftwatch.detectors.performance.detector import Judgement, judge, with_judgement
from driftwatch.detectors.performance.losing_regions import KIND, with_metrics
from driftwatch.detectors.performance.losses import Loss
from driftwatch.detectors.sensitivity import SENSITIVITIES
from driftwatch.monitor.evaluator import Evaluator
from driftwatch.monitor.events import fingerprint
from driftwatch.monitor.incidents.incident import Incident, IncidentChange
from driftwatch.monitor.lanes import Lane
from driftwatch.monitor.model.confirmation import Confirmation, is_clear, is_overwhelming
from driftwatch.monitor.model.harm import harmful_regions, is_made_up_for, loss_by_harm
from driftwatch.monitor.model.open_incident import OpenIncident
from driftwatch.monitor.model.reported import Reported
from driftwatch.monitor.model.track_record import TrackRecord
from driftwatch.monitor.model.waiting_sample import LabelsSoFar, WaitingSample
from driftwatch.monitor.model.window import ModelWindow
from driftwatch.monitor.reference.model_baseline import GATHERING
from driftwatch.monitor.settings import EngineSettings
from driftwatch.regions.findings import Finding
from driftwatch.store.records import (
    ConfirmationRecord,
    ModelWatchRecord,
    ReportedRecord,
    TrackRecordRecord,
    WaitingSampleRecord,
    converted,
)
from driftwatch.table.rows import Rows
from driftwatch.table.settings import KEY_COLUMN


class ModelWatch:
    """The state that a group's lanes share about its served model."""

    def __init__(self, settings: EngineSettings, labels_so_far: LabelsSoFar | None) -> None:
        self._settings, self._labels_so_far = settings, labels_so_far
        self._sensitivity = SENSITIVITIES[settings.sensitivity]
        #: Each lane's evaluator, which its engine keeps up to date.
        self.evaluators: dict[Lane, Evaluator] = {}
        self.start_anew()

    def start_anew(self) -> None:
        """Forgets all that was learnt under a reference."""
        self._open: OpenIncident | None = None
        self._confirmations = {lane: Confirmation() for lane in Lane}
        self._is_harmed = False  # by a concept incident
        self._record, self._waiting = TrackRecord(), WaitingSample()
        self._reported = Reported()

    def note_renewal(self) -> None:
        """Goes on under a reference that the config has renewed. An incident resolves if that has absorbed its loss."""
        self._record.figures, self._record.effects = [], {}

    @property
    def incident(self) -> Incident | None:
        return self._open.incident if self._open else None

    @property
    def has_a_candidate(self) -> bool:
        return any(each.candidate_row is not None for each in self._confirmations.values())

    def would_spoil_a_reference(self, lane: Lane, time: float) -> bool:
        """Says whether a lane's latest rows may be those of a model that has got worse by itself."""
        return self._is_broken or (lane is Lane.LABELLED and self._reported.has_a_broken_model(time))

    def judged(self, comparison: Comparison, window: ModelWindow) -> tuple[Comparison, list[IncidentChange]]:
        """Adds the served model's verdict and figures to a window's comparison, and moves the incident on."""
        if not self._settings.prediction:
            return comparison, []
        evaluator = self._evaluator_for(window.lane)
        reference = evaluator.model_reference
        if not reference or not (baseline := reference.baseline):
            reason = reference.prediction_problem if reference else GATHERING
            return replace(comparison, drift={**comparison.drift, KIND: Verdict(reason=reason)}), []
        judgement = self._judge(baseline, evaluator, comparison, window)
        if not (assessment := judgement.assessment):
            return with_judgement(comparison, judgement, []), []

        was_reported = window.lane is Lane.LABELLED and self._reported.meets(window)
        loss = self._confirmed_loss(judgement, window, was_reported)
        replaced = None
        if self._open and loss and is_overwhelming(loss, self._sensitivity) and self._open.is_other_than(loss, window):
            replaced, self._open = self._open, None
        harmed = self._harmed_regions(assessment, evaluator, was_reported) if assessment.whole.realised else []
        if harmed and not loss:
            loss = loss_by_harm(assessment)
            judgement = judgement.resting_on(loss, min(each.p_value for each in harmed))
        shown = loss or judgement.worst
        if harmed and shown and shown.degradation.cause == "concept":
            findings = harmed
        else:
            findings = judgement.findings(reference, shown, self._open.settled_boxes(window) if self._open else [])
        is_new = loss is not None and self._open is None
        if loss and is_new:
            at_fault = (each for each in judgement.losses if each.is_of_the_model and is_clear(each, self._sensitivity))
            blamed = [*(replaced.blamed if replaced else ()), *(each.part.version for each in at_fault)]
            self._open = OpenIncident.of(loss, window, self._settings, blamed)
            self._record.forget_the_onset()
        changes = list(self._move_incident(assessment, loss, findings, evaluator, window, is_new))
        if replaced and self.incident:
            changes.append(("incident_resolved", replaced.incident, {"superseded_by": self.incident.id}))
        self._learn(assessment, window, is_ordinary=not (self._open or was_reported))
        return with_judgement(comparison, judgement, findings if judgement.verdict.detected else []), changes

    def to_record(self) -> ModelWatchRecord | None:
        if not self._settings.prediction:
            return None
        return ModelWatchRecord(
            settings=self._fingerprint,
            open=self._open.to_record() if self._open else None,
            confirmations={lane.value: converted(ConfirmationRecord, own) for lane, own in self._confirmations.items()},
            is_harmed=self._is_harmed,
            track_record=converted(TrackRecordRecord, self._record),
            waiting=converted(WaitingSampleRecord, self._waiting),
            reported=converted(ReportedRecord, self._reported),
        )

    def restore(self, record: ModelWatchRecord, dropped: set[str]) -> list[Incident]:
        """Takes over a stored state. If the setting `prediction` has changed, it only gives the incident that ends."""
        own = OpenIncident.from_record(record.open) if record.open else None
        if record.settings != self._fingerprint:
            return [own.incident] if own else []
        if own:
            for evaluator in self.evaluators.values():
                own.incident = own.incident.under(evaluator.version.schema, dropped)
        self._open, self._is_harmed = own, record.is_harmed
        self._confirmations = {Lane(lane): converted(Confirmation, each) for lane, each in record.confirmations.items()}
        self._record = converted(TrackRecord, record.track_record)
        self._waiting = converted(WaitingSample, record.waiting)
        self._reported = converted(Reported, record.reported)
        return []

    @property
    def _is_broken(self) -> bool:
        return bool(self._open and self._open.model.cause == "model")

    @property
    def _fingerprint(self) -> str:
        prediction = self._settings.prediction
        return fingerprint(prediction and prediction.model_dump(exclude_defaults=True))

    def _evaluator_for(self, lane: Lane) -> Evaluator:
        """Arriving records are held against the labelled lane's reference as soon as that has predictions."""
        labelled = self.evaluators.get(Lane.LABELLED)
        return labelled if labelled and labelled.model_reference else self.evaluators[lane]

    def _judge(
        self, baseline: Baseline, evaluator: Evaluator, comparison: Comparison, window: ModelWindow
    ) -> Judgement:
        rows, schema, early = window.rows, evaluator.version.schema, None
        if evaluator is self.evaluators[window.lane]:
            rows = evaluator.after_the_model_reference(rows)
        elif labels_so_far := self._labels_so_far:

            def look_up(own: Rows, now: float) -> Rows:
                found = labels_so_far(own, now)
                return found.having({**found.columns, **schema.read(found).columns})

            rows = look_up(rows.take(~rows.column(KEY_COLUMN).missing), window.end)
            early = self._waiting.early_labels(baseline, look_up, window.first_row, window.end)
        allowances = self._record.allowances(baseline, rows)
        return judge(baseline, schema.comparable_rows(rows)[0], comparison.drift, self._sensitivity, early, allowances)

    def _confirmed_loss(self, judgement: Judgement, window: ModelWindow, was_reported: bool) -> Loss | None:
        own, worst = self._confirmations[window.lane], judgement.worst
        if was_reported and (own.size is None or self._is_broken):
            own.clear()
            return None
        # Where a window's labels are lost, "as before, if the concept holds" is no sign of a recovery.
        lacks_labels = window.has_labels and judgement.assessment and not judgement.assessment.whole.realised
        is_mute = window.is_part_of_a_day or (lacks_labels and self._open and self._open.model.basis == "realised")
        if is_mute and not (worst and worst.is_of_the_model):
            return None
        since, loss = own.since, own.step(judgement, self._sensitivity, window)
        if window.lane is Lane.ARRIVAL and since is not None and own.since is None:
            was_broken = self._is_broken or bool(self._open and self._open.opening.cause == "model")
            self._reported.add(since, window.start, was_broken)
        return loss

    def _harmed_regions(self, assessment: Assessment, evaluator: Evaluator, was_reported: bool) -> list[Finding]:
        """Gives the regions of a concept incident that hurts the model, as those of a performance incident."""
        successor = self._open and self._open.model.successor
        # Once a new version has caught up with a concept, the errors that are left may be beyond any model.
        incidents = self._reported.others_among(
            evaluator.open_incidents, was_reported or bool(successor and successor.helped)
        )
        regions = harmful_regions(incidents, assessment, self._settings.page_when / (2 if self._is_harmed else 1))
        if regions and not self._is_harmed and is_made_up_for(assessment):
            return []
        self._is_harmed = bool(regions)
        return [
            with_metrics(replace(each, hypothesis=replace(each.hypothesis, kind=KIND)), assessment) for each in regions
        ]

    def _move_incident(
        self,
        assessment: Assessment,
        loss: Loss | None,
        findings: list[Finding],
        evaluator: Evaluator,
        window: ModelWindow,
        is_new: bool,
    ) -> Iterator[IncidentChange]:
        if not (own := self._open):
            return
        news = own.news
        if loss:
            own.show(loss, findings, assessment, evaluator, window)
        own.note_successor(assessment, window)
        if is_new:
            yield "incident_opened", own.incident, {}
        elif not self._is_harmed and all(each.size is None for each in self._confirmations.values()):
            self._open = None
            yield "incident_resolved", own.incident, {}
        elif own.news != news:
            yield "incident_updated", own.incident, {}

    def _learn(self, assessment: Assessment, window: ModelWindow, is_ordinary: bool) -> None:
        whole, outcomes = assessment.whole, self._settings.outcomes
        if whole.realised:
            self._waiting.delays = delays_of(whole.rows) or self._waiting.delays
            is_in_doubt = self._confirmations[window.lane].candidate_row is not None
            self._record.note_labelled(assessment, window, is_ordinary, is_in_doubt)
        elif outcomes and whole.estimate and not window.has_labels:
            self._record.note_estimate(window, whole.estimate.figures, outcomes.wait)
            self._waiting.add(assessment, window.end, outcomes.wait)
