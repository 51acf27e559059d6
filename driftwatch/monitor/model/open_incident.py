"""An open performance incident, and how each window updates its figures, its regions and its advice."""

from dataclasses import dataclass, replace
from typing import Self

from driftwatch.detectors.performance.assessment import Assessment
from driftwatch.detectors.performance.figures import Degradation
from driftwatch.detectors.performance.losing_regions import KIND
from driftwatch.detectors.performance.losses import Loss
from driftwatch.monitor.evaluator import Evaluator
from driftwatch.monitor.events import fingerprint
from driftwatch.monitor.incidents.incident import INCIDENT_ID_DIGITS, MAX_RULE_UPDATES, Incident
from driftwatch.monitor.model.advice import refit_for, successor_in
from driftwatch.monitor.model.window import ModelWindow
from driftwatch.monitor.reference.model_baseline import version_in
from driftwatch.monitor.settings import EngineSettings
from driftwatch.regions.findings import Finding
from driftwatch.rules.box import Box
from driftwatch.store.records import DegradationRecord, OpenIncidentRecord, converted, copied

MAX_BLAMED_VERSIONS = 16
#: The kind of drift whose expected periods also cover a loss with each cause.
KINDS_OF_CAUSES = {"traffic": "covariate", "concept": "concept", "model": KIND}


@dataclass
class OpenIncident:
    incident: Incident
    opening: Degradation
    blamed: list[str | None]  # the model versions that it, or one that it has replaced, was found to be about
    #: In the rows with labels: where the loss began, and where its regions and a refit were last searched for.
    began_row: int | None = None
    searched_row: int = 0

    @classmethod
    def of(cls, loss: Loss, window: ModelWindow, settings: EngineSettings, blamed: list[str | None]) -> Self:
        name = fingerprint(settings.name, KIND, window.lane.value, window.row, window.time)[:INCIDENT_ID_DIGITS]
        version = loss.part.version or version_in(window.rows, settings.model_version)
        incident = Incident(
            f"{KIND}-{name}", KIND, window.row, window.time, (), model_version=version, model=loss.degradation
        )
        return cls(incident, loss.degradation, blamed[-MAX_BLAMED_VERSIONS:])

    @property
    def model(self) -> Degradation:
        return self.incident.model or self.opening

    @property
    def news(self) -> tuple[object, ...]:
        """What is worth an event when it changes."""
        successor = self.model.successor
        return (
            self._boxes,
            self.model.basis,
            bool(self.model.refit),
            successor and (successor.model_version, successor.helped),
        )

    def is_other_than(self, loss: Loss, window: ModelWindow) -> bool:
        """Says whether a loss is that of a model which has changed since the incident opened."""
        is_known = loss.part.version in self.blamed or (self.opening.cause == "model" and not loss.part.is_new)
        return loss.is_of_the_model and loss.part.agreement is not None and not is_known and self._is_since(window)

    def settled_boxes(self, window: ModelWindow) -> list[Box]:
        """Gives the regions, unless they may be searched for again: once in a window's length, a few times."""
        is_due = window.has_labels and self.began_row is not None and self.searched_row <= window.first_row
        return [] if is_due and self.incident.updates < MAX_RULE_UPDATES and not self.model.successor else self._boxes

    def show(
        self, loss: Loss, findings: list[Finding], assessment: Assessment, evaluator: Evaluator, window: ModelWindow
    ) -> None:
        """Takes the figures of a window that shows a loss. Realised ones stand, and those of a model at fault."""
        if self._is_since(window) or not self.incident.findings:
            expected = evaluator.expected(window.start, window.end)
            reason = expected.get(KIND) or expected.get(KINDS_OF_CAUSES[loss.degradation.cause])
            self.incident = replace(self.incident, expected=reason)
        old, incident = self.model, self.incident
        if (old.basis == "realised" and not window.has_labels) or (
            self.opening.cause == "model" and not loss.is_of_the_model and not self._is_since(window)
        ):
            return
        is_redrawn = bool(incident.findings) and [each.hypothesis.box for each in findings] != self._boxes
        if not is_redrawn or incident.updates < MAX_RULE_UPDATES:
            incident = replace(
                incident, findings=tuple(findings), earlier_size=incident.size, updates=incident.updates + is_redrawn
            )
        model = replace(loss.degradation, refit=old.refit, successor=old.successor)
        if window.has_labels:
            is_due = self.began_row is None or self.searched_row <= window.first_row
            if self.began_row is None:
                self.began_row = min((each.began_row for each in findings), default=window.first_row)
            if model.metric and (is_due or not model.refit):
                model = replace(
                    model,
                    refit=refit_for(assessment, evaluator.steps.history, model.metric, self.began_row) or model.refit,
                )
            self.searched_row = window.row if is_due else self.searched_row
        self.incident = replace(incident, model=model)

    def note_successor(self, assessment: Assessment, window: ModelWindow) -> None:
        """Says whether a version that has come since has helped. An answer stands until there is another."""
        found = successor_in(assessment, self.opening, self.incident.model_version) if self._is_since(window) else None
        old = self.model.successor
        if found and (found.helped is not None or not old or old.model_version != found.model_version):
            self.incident = replace(self.incident, model=replace(self.model, successor=found))

    def to_record(self) -> OpenIncidentRecord:
        return copied(
            OpenIncidentRecord,
            self,
            incident=self.incident.to_record(),
            opening=converted(DegradationRecord, self.opening),
        )

    @classmethod
    def from_record(cls, record: OpenIncidentRecord) -> Self:
        return copied(
            cls, record, incident=Incident.from_record(record.incident), opening=converted(Degradation, record.opening)
        )

    @property
    def _boxes(self) -> list[Box]:
        return [each.box or Box() for each in self.incident.hypotheses]

    def _is_since(self, window: ModelWindow) -> bool:
        """Says whether a window ends after the incident opened. One with late labels may still be far behind."""
        if window.time is None or self.incident.time is None:
            return window.row > self.incident.row
        return window.time > self.incident.time
