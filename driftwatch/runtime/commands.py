"""The operators' commands on a running monitor. Each runs on the monitor's own thread, between two batches."""

import logging
import secrets
import time
from typing import Any

from driftwatch.errors import InputError
from driftwatch.monitor.events import Event, Extent
from driftwatch.monitor.group_names import GroupNames
from driftwatch.monitor.journal import Acknowledgement
from driftwatch.monitor.revelation import revelation
from driftwatch.outputs.history.incidents import extent_of
from driftwatch.outputs.history.recording import record_entry
from driftwatch.outputs.logs import log_with_fields
from driftwatch.runtime.session import Session
from driftwatch.store.history import Moment
from driftwatch.table.parsing.times import time_text
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: How long a test alert lasts: three rule evaluations at an interval of one minute. A rule of thumb.
TEST_ALERT_SECONDS = 180

Json = dict[str, Any]


def history(session: Session, name: str) -> list[Json]:
    """Lists the versions of a monitor's reference."""
    return session.pipeline.references(name)


def group_names(session: Session, name: str) -> GroupNames:
    """Gives the means to pick a group's rows, which another thread may use."""
    return session.pipeline.group_names


def reveal(session: Session, name: str) -> Json:
    """Tells what stands behind all that is hidden of a monitor, and logs that it was asked."""
    log_with_fields(logging.WARNING, "hidden values were revealed", monitor=name)
    return revelation(session.pipeline, session.journals, name)


def promote_window(session: Session, name: str, dry_run: bool) -> list[Json]:
    """Makes the current window the reference, and describes the effects."""
    return _announced(session, session.pipeline.promote_window(name, dry_run))


def promote_table(session: Session, name: str, dry_run: bool, table: Rows, source: str) -> list[Json]:
    """Makes a table the reference, and describes the effects."""
    return _announced(session, session.pipeline.promote_table(name, dry_run, table, source))


def restore(session: Session, name: str, dry_run: bool, number: int) -> list[Json]:
    """Makes a past version the reference again, and describes the effects."""
    return _announced(session, session.pipeline.restore_reference(name, dry_run, number))


def acknowledge(session: Session, name: str, incident: str, until: float, reason: str, by: str | None = None) -> Json:
    """Mutes an open incident until a given time."""
    if name not in session.journals or incident not in session.journals[name].open:
        raise InputError(f"{name} has no open incident {incident}")
    if until <= time.time():
        raise InputError(f"until: {time_text(until)} has passed already")
    session.journals[name].amend(incident, acknowledged=(ack := Acknowledgement(until, reason, by)))
    return _said(session, name, incident, "acknowledged", ack.to_dict())


def add_note(session: Session, name: str, incident: str, text: str, by: str | None) -> Json:
    """Adds what someone has to say to the timeline of an incident, which may have resolved."""
    is_open = name in session.journals and incident in session.journals[name].open
    if not is_open and not session.file.history.entries_of(name, incident):
        raise InputError(f"{name} has no incident {incident}")
    if not text.strip():
        raise InputError("text: is empty")
    return _said(session, name, incident, "note", {"text": text, **({"by": by} if by else {})})


def breakdown(session: Session, name: str, incident: str, column: str) -> Json:
    """Breaks an open incident down by the values of a column."""
    return session.pipeline.breakdown(name, incident, column)


def locate_rows(session: Session, name: str, incident: str) -> tuple[Extent, GroupNames, Schema | None]:
    """Gives all that another thread needs to pick an incident's records, and logs that they were asked for."""
    extent = next((extent_of(each, incident) for each in session.snapshots() if each.name == name), None)
    if extent is None:
        raise InputError(f"{name} has no incident {shown(incident)} whose rows are known")
    has_topics = any(own.phrase is not None for each in extent.places for box in each.boxes for own in box.conditions)
    if has_topics and session.file.history.follows(name, "reference_ready", incident):
        raise InputError(f"{incident} is about the topics of an earlier reference, so its rows are no longer known")
    log_with_fields(logging.WARNING, "the rows of an incident were asked for", monitor=name, incident=incident)
    return extent, session.pipeline.group_names, session.pipeline.schema_of(name)


def start_test_alert(session: Session, name: str) -> Json:
    """Makes the monitor export a test alert for a few minutes."""
    incident, until = session.test_alerts[name] = f"test-{secrets.token_hex(5)}", time.time() + TEST_ALERT_SECONDS
    return {"monitor": name, "incident": incident, "until": time_text(round(until))}


def _said(session: Session, name: str, incident: str, kind: str, details: Json) -> Json:
    record_entry(session.file.history, name, kind, incident, Moment(None, None, time.time()), details)
    return {"monitor": name, "incident": incident, **details}


def _announced(session: Session, promotion: tuple[list[Json], list[Event]]) -> list[Json]:
    effects, events = promotion
    session.announce(events)
    return effects
