"""An immutable view of one monitor, which scrapes and pages read without waiting for the monitor's thread."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftwatch.detectors.reference import NO_PREDICTION
from driftwatch.monitor.incidents.incident import Incident
from driftwatch.monitor.journal import Journal
from driftwatch.monitor.status import ResponseStatus, Status
from driftwatch.outputs.settings import AlertSettings
from driftwatch.table.parsing.times import time_text

#: The states of a monitor that reads its stream normally.
HEALTHY_STATES = ("starting", "catching_up", "learning", "watching")
#: Blind states in which records are still read and judged.
DEGRADED_STATES = (
    "offsets_lost",
    "topic_recreated",
    "responses_missing",
    "outcomes_silent",
    "labels_incomplete",
    "skipping",
    "no_features",
)
#: The states in which a monitor may miss drift, because it cannot read or keep all of its stream.
BLIND_STATES = (
    *DEGRADED_STATES,
    "broker_unreachable",
    "access_denied",
    "registry_unreachable",
    "topic_missing",
    "topic_silent",
    "transaction_open",
    "rejecting",
    "needs_payload",
    "out_of_time",
    "clock_stopped",
    "disk_full",
    "failed",
    "unowned",
)
#: The page of all monitors draws the affinity of so many recent windows. A rule of thumb.
SPARKLINE_WINDOWS = 60


@dataclass(frozen=True)
class ReadingStats:
    """The counters and the consumer lag of a monitor's topics, which its groups share."""

    rejected: Mapping[str, int] = field(default_factory=dict)
    skipped: Mapping[str, int] = field(default_factory=dict)
    lag_records: int | None = None
    lag_seconds: float | None = None
    lost_offsets: int = 0
    late_records: int = 0
    unsent_events: int = 0


@dataclass(frozen=True)
class Snapshot:
    """The state, figures and incidents of one monitor or group at one moment."""

    name: str
    topic: str
    alerts: AlertSettings
    state: str = "starting"
    problem: str | None = None
    reading: ReadingStats | None = None  # None for a group
    status: Status | None = None  # None for a monitor that has groups
    journal: Journal = field(default_factory=Journal)
    #: False while the monitor reads history: an incident that is over by the end of it should wake nobody.
    is_live: bool = False
    #: The reason of an expected period that the latest record falls into.
    expected: str | None = None
    test_alert: tuple[str, float] | None = None  # the id of a test alert, and when it ends
    responses: ResponseStatus | None = None  # None for a group, too

    def muted(self, incident: Incident) -> str | None:
        """Gives the reason why an incident notifies nobody, or None if it does notify."""
        if self.alerts.mode == "shadow":
            return "shadow"
        if (ack := self.journal.open[incident.id].acknowledged) and ack.until > time.time():
            return "acknowledged"
        return "expected" if incident.expected else None

    def summary(self) -> dict[str, Any]:
        """Returns the monitor's entry in /api/monitors."""
        status = self.status or Status()
        return {
            "name": self.name,
            "topic": self.topic,
            "state": self.state,
            "problem": self.problem,
            "mode": self.alerts.mode,
            "has_groups": self.status is None,
            "records": status.rows,
            "evaluations": status.evaluations,
            "last_evaluation": time_text(self.journal.evaluated_at),
            "last_record": time_text(status.time),
            "reading": self.reading and vars(self.reading),
            **({"responses": vars(self.responses)} if self.responses else {}),
            "incidents": [status.redaction.applied(self._incident(incident)) for incident in status.incidents],
        }

    def overview(self) -> dict[str, Any]:
        """Returns the summary, with what else the page of all monitors shows."""
        status, lines = self.status or Status(), ("affinity", "expected_affinity", "affinity_floor")
        return {
            **self.summary(),
            "has_reference": status.reference is not None,
            "reference_progress": status.reference_progress,
            "not_judged": status.latest
            and [
                kind
                for kind, verdict in status.latest.drift.items()
                if not verdict.judged and verdict.reason != NO_PREDICTION
            ],
            "history": [
                {"row": point["row"], **{line: {"joint": point[line]["joint"]} for line in lines}}
                for point in self.journal.points[-SPARKLINE_WINDOWS:]
            ],
        }

    def details(self) -> dict[str, Any]:
        """Returns the summary with the reference, the latest result and the history, for /api/monitors/NAME."""
        status = self.status or Status()
        details = {
            "reference": status.reference,
            "reference_progress": status.reference_progress,
            "reference_has_aged": status.reference_has_aged,
            "not_watched": list(status.new_fields),
            "model_version": status.model_version,
            "labels": status.labels and vars(status.labels),
            "latest": status.latest and {"provisional": status.reference is None, **status.latest.with_overlay()},
        }
        journal = {"history": self.journal.points, "resolved_incidents": self.journal.closed}
        return {**self.summary(), **status.redaction.applied(details), **journal}

    def _incident(self, incident: Incident) -> dict[str, Any]:
        ack = self.journal.open[incident.id].acknowledged
        acknowledged = {"acknowledged": {"until": time_text(ack.until), "reason": ack.reason}} if ack else {}
        return {**incident.to_dict(), "muted": self.muted(incident), **acknowledged}


Snapshots = Callable[[], Sequence[Snapshot]]
