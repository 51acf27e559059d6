"""The record of an incident, open or resolved: its figures, its timeline, who said what, and how it ended."""

import math
from typing import Any

from driftwatch.monitor.events import Extent
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.store.history import Entry
from driftwatch.table.parsing.cells import moment_in
from driftwatch.table.parsing.times import time_text

Json = dict[str, Any]
RESOLVED = "incident_resolved"
#: The keys that say how an incident has ended.
ENDING_KEYS = ("reason", "superseded_by", "back_to")
#: A range lists so many resolved incidents. docs/investigating.md says so.
MAX_LISTED_INCIDENTS = 300


def record_of(snapshot: Snapshot, incident: str) -> Json | None:
    """Gives all that is known of an incident, with each region's SQL in every dialect, or None if it is not kept."""
    entries = snapshot.history.entries_of(snapshot.name, incident) if snapshot.history else []
    if not (found := _found(snapshot, incident, entries)):
        return None
    (record, extent), redaction = found, snapshot.redaction
    until = moment_in(record["resolved"]["time"]) if record.get("resolved", {}).get("time") else None
    for region in record["regions"]:
        since = extent.since if extent else moment_in(began) if (began := region["began"]["time"]) else None
        region["queries"] = redaction.scope.queries([region.get("region_sql", region["sql"])], since, until)
    timeline = [_line(each) for each in entries]
    if not any(each.type == "incident_opened" for each in entries):  # an older release opened it, or very long ago
        timeline.insert(0, {"type": "incident_opened", **record["opened"], "noted": None})
    return {"monitor": snapshot.name, **record, "timeline": redaction.applied(timeline)}


def extent_of(snapshot: Snapshot, incident: str) -> Extent | None:
    """Says which records an incident is about, unless it is not kept, or an older release has resolved it."""
    entries = snapshot.history.entries_of(snapshot.name, incident) if snapshot.history else []
    return found[1] if (found := _found(snapshot, incident, entries)) else None


def incidents_within(snapshot: Snapshot, by_time: bool, since: float, until: float) -> list[Json]:
    """Lists the latest incidents that were open at some time, or row, of a range, the newest first."""

    def opened(incident: Json) -> float:
        own = incident["opened"]["time" if by_time else "row"]
        return moment_in(own) if isinstance(own, str) else own or 0

    history, still_open = snapshot.history, {each.id for each in snapshot.incidents}
    entries = history.entries(snapshot.name, [RESOLVED], span=(by_time, since, math.inf)) if history else []
    resolved = [each for each in entries if each.incident not in still_open and opened(each.record.details) <= until]
    found = [
        *(each for each in map(snapshot.described, snapshot.incidents) if opened(each) <= until),
        *(_resolved(snapshot, each, is_brief=True) for each in resolved[-MAX_LISTED_INCIDENTS:]),
    ]
    return sorted(found, key=opened, reverse=True)


def _found(snapshot: Snapshot, incident: str, entries: list[Entry]) -> tuple[Json, Extent | None] | None:
    if snapshot.status and (own := next((each for each in snapshot.incidents if each.id == incident), None)):
        return snapshot.described(own), snapshot.status.extent_of(own)
    if entry := next((each for each in reversed(entries) if each.type == RESOLVED), None):
        return _resolved(snapshot, entry), Extent.from_record(entry.record.extent) if entry.record.extent else None
    return None


def _resolved(snapshot: Snapshot, entry: Entry, is_brief: bool = False) -> Json:
    dropped = ("noted", *(("at_opening", "at_worst") if is_brief else ()))
    details = {key: own for key, own in entry.record.details.items() if key not in dropped}
    return {
        **snapshot.redaction.applied(details),
        "resolved": {"row": entry.moment.row, "time": time_text(entry.moment.time)},
    }


def _line(entry: Entry) -> Json:
    details, (row, time, noted) = entry.record.details, entry.moment
    said = {key: details[key] for key in ENDING_KEYS if key in details} if entry.type == RESOLVED else details
    return {"type": entry.type, "row": row, "time": time_text(time), "noted": time_text(round(noted)), **said}
