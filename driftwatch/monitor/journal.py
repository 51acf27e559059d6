"""A monitor's recent windows and incidents, which are at hand without its history, and operators' acknowledgements."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec

from driftwatch.monitor.events import Event
from driftwatch.rules.redaction import unredacted
from driftwatch.store.records import JournalRecord, copied
from driftwatch.table.parsing.times import time_text

#: A monitor's details have so many windows, and so many resolved incidents. Rules of thumb that bound a save.
MAX_CHART_POINTS, MAX_CLOSED_INCIDENTS = 360, 30


@dataclass(frozen=True)
class Acknowledgement:
    """An operator's word that an incident is known, which mutes its alert until a time."""

    until: float
    reason: str
    by: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"until": time_text(self.until), "reason": self.reason, **({"by": self.by} if self.by else {})}


@dataclass(frozen=True)
class IncidentNotes:
    """What the daemon knows of an open incident beyond its findings."""

    noticed: float  # when it opened, by the wall clock
    announced: bool = False  # whether Prometheus has been told
    acknowledged: Acknowledgement | None = None


@dataclass
class Journal:
    """The recent past of one monitor. Its times are the wall clock's in Unix seconds, and are passed in."""

    points: list[dict[str, Any]] = field(default_factory=list)  # the affinities of the latest windows
    closed: list[dict[str, Any]] = field(default_factory=list)  # resolved incidents, the newest first
    #: For each of those, every region's rule and SQL with nothing hidden, which only `reveal` gives out.
    whole_rules: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    open: dict[str, IncidentNotes] = field(default_factory=dict)  # by the incident's id
    evaluated_at: float | None = None

    def completed(self, event: Event) -> Event:
        """Adds to the event that resolves an incident how it was acknowledged."""
        notes = self.open.get(event.details["incident"]) if event.type == "incident_resolved" else None
        ack = notes and notes.acknowledged
        return replace(event, details={**event.details, "acknowledged": ack.to_dict()}) if ack else event

    def note(self, event: Event, now: float) -> None:
        """Adds a window to the chart, or an incident to the open or the resolved ones."""
        details = event.details
        if event.type == "window":
            self.evaluated_at = now
            if details["affinity"]["joint"] is not None and not details["provisional"]:
                point = {name: details[name] for name in ("affinity", "expected_affinity", "affinity_floor")}
                self.points = [
                    *self.points[1 - MAX_CHART_POINTS :],
                    {"row": event.row, "time": time_text(event.time), "noted": now, **point},
                ]
        elif event.type == "incident_opened":
            self.open[details["incident"]] = IncidentNotes(now)
        elif event.type == "incident_resolved":
            self.open.pop(details["incident"], None)
            closed = {**details, "resolved": {"row": event.row, "time": time_text(event.time)}, "noted": now}
            places = event.extent.places if event.extent else ()
            self.closed = [closed, *self.closed[: MAX_CLOSED_INCIDENTS - 1]]
            self.whole_rules[details["incident"]] = [(each.rule, each.sql) for each in map(unredacted, places)]

    def forget_before(self, moment: float) -> None:
        """Drops the windows and resolved incidents that were noted before a time."""
        self.points = [point for point in self.points if point["noted"] >= moment]
        self.closed = [incident for incident in self.closed if incident["noted"] >= moment]
        kept = {incident["incident"] for incident in self.closed}
        self.whole_rules = {incident: rules for incident, rules in self.whole_rules.items() if incident in kept}

    def amend(self, incident: str, **notes: Any) -> None:
        """Changes some of the notes on an open incident."""
        self.open[incident] = replace(self.open[incident], **notes)

    def to_record(self) -> JournalRecord:
        return msgspec.convert(vars(self), JournalRecord, from_attributes=True)

    @classmethod
    def from_record(cls, record: JournalRecord) -> Self:
        notes = {key: msgspec.convert(each, IncidentNotes, from_attributes=True) for key, each in record.open.items()}
        return copied(cls, record, points=msgspec.to_builtins(record.points), open=notes)
