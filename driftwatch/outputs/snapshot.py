"""An immutable view of one monitor, which scrapes and pages read without waiting for the monitor's thread."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftwatch.detectors.comparison import Comparison
from driftwatch.detectors.reference import NO_PREDICTION
from driftwatch.monitor.incidents.incident import Incident
from driftwatch.monitor.journal import Journal
from driftwatch.monitor.lanes import Lane
from driftwatch.monitor.redaction import Redaction
from driftwatch.monitor.settings import Period
from driftwatch.monitor.status import DatedComparison, ResponseStatus, Status
from driftwatch.outputs.settings import AlertSettings
from driftwatch.store.history import HistoryStore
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
    rejected_share: float = 0.0  # of the recent messages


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
    periods: Sequence[Period] = ()  # the expected ones
    #: It goes on changing, and so may be a little ahead of the rest.
    history: HistoryStore | None = None

    @property
    def incidents(self) -> tuple[Incident, ...]:
        return self.status.incidents if self.status else ()

    @property
    def redaction(self) -> Redaction:
        return (self.status or Status()).redaction

    @property
    def is_reading(self) -> bool:
        return self.state in (*HEALTHY_STATES, *DEGRADED_STATES)

    def muted(self, incident: Incident) -> str | None:
        """Gives the reason why an incident notifies nobody, or None if it does notify."""
        if self.alerts.mode == "shadow":
            return "shadow"
        if (ack := self.journal.open[incident.id].acknowledged) and ack.until > time.time():
            return "acknowledged"
        return "expected" if incident.expected else None

    def summary(self) -> dict[str, Any]:
        """Returns the monitor's entry in /api/monitors."""
        status, group = self.status or Status(), self.redaction.scope.group
        return {
            "name": self.name,
            "topic": self.topic,
            **({"group": {"column": group[0], "value": group[1]}} if group else {}),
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
            "verdicts": _verdicts(status) if self.is_reading else {},
            "incidents": list(map(self.described, status.incidents)),
        }

    def overview(self) -> dict[str, Any]:
        """Returns the summary, with what else the page of all monitors shows."""
        status, lines = self.status or Status(), ("affinity", "expected_affinity", "affinity_floor")
        return {
            **self.summary(),
            "has_reference": status.reference is not None,
            "reference_progress": status.reference_progress,
            "history": [
                {
                    "row": point["row"],
                    "time": point["time"],
                    **{line: {"joint": point[line]["joint"]} for line in lines},
                }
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
            "columns": list(status.columns),
            "not_watched": list(status.new_fields),
            "model_version": status.model_version,
            "labels": status.labels and vars(status.labels),
            "latest": self._latest(status),
        }
        if status.labels:
            details["lanes"] = {lane: self._window(lane, own, own.comparison) for lane, own in status.windows.items()}
        journal = {"history": self.journal.points, "resolved_incidents": self.journal.closed}
        return {**self.summary(), **status.redaction.applied(details), **journal}

    def described(self, incident: Incident) -> dict[str, Any]:
        """Gives an open incident with what operators have said of it."""
        assert self.status
        ack = self.journal.open[incident.id].acknowledged
        acknowledged = {"acknowledged": ack.to_dict()} if ack else {}
        return {**self.status.described(incident), "muted": self.muted(incident), **acknowledged}

    def _latest(self, status: Status) -> dict[str, Any] | None:
        """Gives the latest result, dated by the first lane. With late labels, `lanes` dates each part."""
        return self._window(*next(iter(status.windows.items())), status.latest) if status.latest else None

    def _window(self, lane: str, window: DatedComparison, comparison: Comparison) -> dict[str, Any]:
        assert self.status
        reference = (
            self.status.labels.reference if self.status.labels and lane == Lane.LABELLED else self.status.reference
        )
        return {"provisional": reference is None, **self._dated(lane, window), **comparison.with_overlay()}

    def _dated(self, lane: str, window: DatedComparison) -> dict[str, Any]:
        """Says when a window was, and why its figures are not those of now, if they are not."""
        trouble = self.status.labels.trouble if self.status and self.status.labels and lane == Lane.LABELLED else None
        outdated = trouble[1] if trouble else None
        if not self.is_reading:
            outdated = self.problem
        elif self.state in ("starting", "catching_up"):
            outdated = "the monitor has yet to catch up with its topic"
        return {
            **(window.span.to_dict() if window.span else dict.fromkeys(("since", "row", "time"))),
            "outdated": outdated,
        }


def _verdicts(status: Status) -> dict[str, str]:
    """Says in a word what the latest window under a complete reference has shown of each kind of drift."""
    drift = status.latest.drift if status.latest and status.reference else {}
    return {
        kind: "drift" if own.detected else "quiet" if own.judged else "not judged"
        for kind, own in drift.items()
        if own.reason != NO_PREDICTION
    }


Snapshots = Callable[[], Sequence[Snapshot]]
