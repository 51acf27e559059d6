"""Migrates format 3, which lacks the first day under a table."""

import sqlite3
from typing import Any

import msgspec

from driftwatch.store.codec import Damaged, decompressed, encode

Plain = dict[str, Any]


def migrate_to_format_4(database: sqlite3.Connection) -> None:
    """Adds the new fields to the stored state, without committing."""
    for (data,) in database.execute("SELECT value FROM state").fetchall():
        try:
            session = msgspec.msgpack.decode(decompressed(data))
            for lanes in session["pipeline"]["groups"].values():
                for engine in lanes.values():
                    _add_fields(engine)
        except (msgspec.DecodeError, KeyError, TypeError, AttributeError) as error:
            raise Damaged(f"{type(error).__name__} in its contents") from error
        database.execute("UPDATE state SET value = ?", (encode(session),))


def _add_fields(engine: Plain) -> None:
    engine["first_day"] = None
