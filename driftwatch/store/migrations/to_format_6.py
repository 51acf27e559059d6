"""Migrates format 5, which lacks the features, the slices, the course of an incident, and the tables of history."""

import sqlite3
from datetime import datetime
from functools import partial
from typing import Any

from driftwatch.store.codec import encode
from driftwatch.store.migrations.to_format_4 import Plain, changed

NEW_TABLES = (
    """CREATE TABLE history (
        id INTEGER PRIMARY KEY, monitor TEXT NOT NULL, lane TEXT NOT NULL, level INTEGER NOT NULL,
        size INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, first_row INTEGER NOT NULL,
        last_row INTEGER NOT NULL, first_time REAL, last_time REAL, noted REAL NOT NULL, points BLOB NOT NULL,
        windows BLOB NOT NULL
    )""",
    """CREATE INDEX history_by_number ON history (
        monitor, lane, level, last, first, size, first_row, last_row, first_time, last_time
    )""",
    "CREATE INDEX history_by_age ON history (noted)",
    """CREATE TABLE timeline (
        id INTEGER PRIMARY KEY, monitor TEXT NOT NULL, type TEXT NOT NULL, incident TEXT, row INTEGER, time REAL,
        noted REAL NOT NULL, value BLOB NOT NULL
    )""",
    "CREATE INDEX timeline_by_type ON timeline (monitor, type)",
    "CREATE INDEX timeline_by_incident ON timeline (incident)",
    "CREATE INDEX timeline_by_age ON timeline (noted)",
)


def migrate_to_format_6(database: sqlite3.Connection) -> None:
    """Adds the tables, fills them from the journals and changes the stored state, without committing."""
    for statement in NEW_TABLES:
        database.execute(statement)
    for (data,) in database.execute("SELECT value FROM state").fetchall():
        database.execute("UPDATE state SET value = ?", (changed(data, partial(_change_session, database)),))


def _change_session(database: sqlite3.Connection, session: Plain) -> None:
    session["pipeline"]["layout"] = {"nested": [], "types": [], "time": None}
    for lanes in session["pipeline"]["groups"].values():
        for engine in lanes.values():
            engine.update(courses={}, latest_span=None)
            if engine["latest"]:
                cells = [[*cell, -1] for cell in engine["latest"]["cells"]]
                engine["latest"].update(features=[], slices=[], cells=cells, leaves=[[], []])
            if engine["evaluator"]:
                engine["evaluator"]["habits"] = {}
    for name, journal in session["journals"].items():
        _copy_points(database, name, "labelled" if session["settings"]["binding"]["outcomes_key"] else "only", journal)
        for closed in reversed(journal["closed"]):
            moment = closed["resolved"]["row"], _seconds(closed["resolved"]["time"]), closed["noted"]
            _add_entry(database, name, "incident_resolved", closed["incident"], moment, closed)
        for notes in journal["open"].values():
            if ack := notes["acknowledged"]:
                ack["by"] = None


def _copy_points(database: sqlite3.Connection, name: str, lane: str, journal: Plain) -> None:
    """Gives each of a journal's points a pack of its own, which later windows may fill."""
    for number, point in enumerate(journal["points"], 1):
        lines = ("affinity", "expected_affinity", "affinity_floor")
        figures = {f"{line}/{measure}": value for line in lines for measure, value in point[line].items()}
        row, time = place = point["row"], _seconds(point["time"])
        record = {"number": number, "windows": 1, "first": place, "last": place, "worst": number, "mean": figures}
        values = encode([{**record, "noted": point["noted"], "low": {}, "high": {}}]), encode({})
        database.execute(
            "INSERT INTO history VALUES (NULL, ?, ?, 0, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (name, lane, number, number, row, row, time, time, point["noted"], *values),
        )


def _add_entry(
    database: sqlite3.Connection, name: str, kind: str, incident: str, moment: tuple[Any, ...], details: Plain
) -> None:
    value = encode({"details": details, "extent": None})
    database.execute("INSERT INTO timeline VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (name, kind, incident, *moment, value))


def _seconds(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None
