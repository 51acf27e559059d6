"""Migrates format 3, which lacks the first day under a table, and the served model's metrics and incident."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from driftwatch.store.codec import Damaged, decompressed, encode

Plain = dict[str, Any]


def migrate_to_format_4(database: sqlite3.Connection) -> None:
    """Changes the stored state and the past references, without committing."""
    for (data,) in database.execute("SELECT value FROM state").fetchall():
        database.execute("UPDATE state SET value = ?", (changed(data, _change_session),))
    for number, data in database.execute("SELECT rowid, value FROM past_references").fetchall():
        with suppress(Damaged):  # that stops only its own restoring
            value = changed(data, _change_reference)
            database.execute("UPDATE past_references SET value = ? WHERE rowid = ?", (value, number))


def changed(data: bytes, change: Callable[[Plain], None]) -> bytes:
    """Applies a change to the plain values of a stored record."""
    try:
        change(plain := msgspec.msgpack.decode(decompressed(data)))
    except (msgspec.DecodeError, KeyError, TypeError, AttributeError) as error:
        raise Damaged(f"{type(error).__name__} in its contents") from error
    return encode(plain)


def _change_reference(reference: Plain) -> None:
    del reference["schema"]["prediction"]  # the config says it


def _change_session(session: Plain) -> None:
    for lanes in session["pipeline"]["groups"].values():
        for engine in lanes.values():
            engine.update(first_day=None, model=None)
            if latest := engine["latest"]:
                _change_findings([*latest["findings"], *latest["ordinary"]])
                if latest["model"]:
                    latest["model"].update(interpretation=None, performance=None)
            if engine["evaluator"]:
                _change_evaluator(engine["evaluator"])


def _change_evaluator(evaluator: Plain) -> None:
    _change_reference(evaluator["version"])
    # The old baseline has no features, and began anew with each model version. The next window takes its place.
    evaluator["baseline"] = {"chunk": None}
    steps = evaluator["steps"] or {"open": [], "creep": {"ordinary": []}}
    _change_findings(steps["creep"]["ordinary"])
    for tracker in (*evaluator["trackers"].values(), steps):
        for incident in tracker["open"]:
            incident["model"] = None
            _change_findings(incident["findings"])


def _change_findings(findings: list[Plain]) -> None:
    for each in findings:
        if each["type"] == "region":
            each.update(metrics=None, loss=None)
