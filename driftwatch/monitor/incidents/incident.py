"""An incident: a confirmed change of one kind, under one id from its opening to its end."""

from dataclasses import dataclass, replace
from typing import Any, Self

from driftwatch.detectors.performance.figures import Degradation
from driftwatch.monitor.events import EventType, fingerprint
from driftwatch.monitor.incidents.window_evaluation import WindowEvaluation
from driftwatch.monitor.serialization import finding_from_record, finding_to_record
from driftwatch.regions.findings import Finding, Hypothesis, Region, findings_as_json, regions_among
from driftwatch.store.records import DegradationRecord, IncidentRecord, converted, copied
from driftwatch.table.parsing.times import time_text
from driftwatch.table.schema import Schema

#: The hex digits of an incident's id, which people type.
INCIDENT_ID_DIGITS = 10
#: After so many updates an incident keeps its rules, so that people can follow it. It may still lose one that has gone.
MAX_RULE_UPDATES = 3


@dataclass(frozen=True)
class Incident:
    """A confirmed change, with the findings that describe it as of the latest window."""

    id: str
    kind: str
    row: int  # at which it opened
    time: float | None
    findings: tuple[Finding, ...]
    quiet_since: int | None = None  # the row since which no window has shown it
    model_version: str | None = None  # at its opening
    expected: str | None = None  # the reason of the expected period that it falls into
    earlier_size: float = 0.0  # its `size` before the latest window
    like: str | None = None  # the past concept that has come back in it
    is_against_past: bool = False  # whether it was found against the stream's own past, and not against the reference
    updates: int = 0  # how often its rules have changed
    model: Degradation | None = None  # of a performance incident

    @property
    def regions(self) -> tuple[Region, ...]:
        return regions_among(self.findings)

    @property
    def hypotheses(self) -> list[Hypothesis]:
        return [each.hypothesis for each in self.findings]

    @property
    def size(self) -> float:
        """The largest share of all rows that the change has touched. It never falls, so that an alert does not flap."""
        return min(max(self.earlier_size, sum(each.changed_share for each in self.findings)), 1.0)

    def under(self, schema: Schema, dropped: set[str]) -> Self:
        """Applies changed settings, and leaves out the findings that are about `dropped` columns."""
        kept = (each for each in self.findings if dropped.isdisjoint(each.hypothesis.columns))
        return replace(self, findings=tuple(each.under(schema) for each in kept))

    def to_dict(self) -> dict[str, Any]:
        opened = {"row": self.row, "time": time_text(self.time)}
        return {
            "incident": self.id,
            "kind": self.kind,
            **{name: value for name in ("model_version", "expected", "like") if (value := getattr(self, name))},
            **({"against": "past"} if self.is_against_past else {}),
            "opened": opened,
            "size": self.size,
            **({"model": self.model.to_dict()} if self.model else {}),
            **findings_as_json(self.findings),
        }

    def to_record(self) -> IncidentRecord:
        return copied(
            IncidentRecord,
            self,
            findings=tuple(map(finding_to_record, self.findings)),
            model=converted(DegradationRecord | None, self.model),
        )

    @classmethod
    def from_record(cls, record: IncidentRecord) -> Self:
        return copied(
            cls,
            record,
            findings=tuple(map(finding_from_record, record.findings)),
            model=converted(Degradation | None, record.model),
        )


#: What happened to an incident, the incident after that, and further keys for the event.
IncidentChange = tuple[EventType, Incident, dict[str, Any]]


def incident_id(monitor: str, kind: str, window: WindowEvaluation, key: str) -> str:
    """Names an incident that opens in this window, alike in every run over the same records."""
    return f"{kind}-{fingerprint(monitor, kind, window.row, window.time, key)[:INCIDENT_ID_DIGITS]}"
