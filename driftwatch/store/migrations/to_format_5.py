"""Migrates format 4, which lacks payloads and the join with responses."""

import sqlite3
from typing import Any

from driftwatch.store.migrations.to_format_4 import changed

NEW_TABLES = (
    "CREATE TABLE requests (position INTEGER PRIMARY KEY, slot INTEGER NOT NULL, rows BLOB NOT NULL)",
    "CREATE INDEX requests_by_slot ON requests (slot)",
    "CREATE TABLE responses (key INTEGER NOT NULL, seen REAL NOT NULL, stated REAL NOT NULL, label TEXT NOT NULL)",
    "CREATE INDEX responses_by_key ON responses (key)",
    "CREATE INDEX responses_by_time ON responses (seen)",
)


def migrate_to_format_5(database: sqlite3.Connection) -> None:
    """Adds the tables and changes the stored state, without committing."""
    for statement in NEW_TABLES:
        database.execute(statement)
    for (data,) in database.execute("SELECT value FROM state").fetchall():
        database.execute("UPDATE state SET value = ?", (changed(data, _change_session),))


def _change_session(session: dict[str, Any]) -> None:
    new = ("payload", "responses", "outcomes_place", "outcomes_payload")
    session["settings"]["binding"].update(dict.fromkeys(new))
