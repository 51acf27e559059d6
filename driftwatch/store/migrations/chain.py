"""The tables of the first format, and the chain of migrations that leads from there to the current one."""

import sqlite3
from collections.abc import Callable

from driftwatch.store.migrations.to_format_2 import migrate_to_format_2
from driftwatch.store.migrations.to_format_3 import migrate_to_format_3
from driftwatch.store.migrations.to_format_4 import migrate_to_format_4
from driftwatch.store.migrations.to_format_5 import migrate_to_format_5
from driftwatch.store.migrations.to_format_6 import migrate_to_format_6
from driftwatch.store.records import FORMAT

#: The tables of format 1. A later format changes them only through its migration.
FIRST_TABLES = """
CREATE TABLE state (only INTEGER PRIMARY KEY CHECK (only = 1), value BLOB NOT NULL);
CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, rows BLOB NOT NULL);
CREATE TABLE unsent (position INTEGER PRIMARY KEY AUTOINCREMENT, saved REAL NOT NULL, event TEXT NOT NULL);
CREATE TABLE past_references (
    monitor TEXT, lane TEXT, number INTEGER, retired REAL NOT NULL, summary TEXT NOT NULL, value BLOB NOT NULL,
    PRIMARY KEY (monitor, lane, number)
);
CREATE TABLE waiting (position INTEGER PRIMARY KEY, slot INTEGER NOT NULL, rows BLOB NOT NULL);
CREATE INDEX waiting_by_slot ON waiting (slot);
CREATE TABLE outcomes (key INTEGER NOT NULL, seen REAL NOT NULL, stated REAL NOT NULL, label TEXT NOT NULL);
CREATE INDEX outcomes_by_key ON outcomes (key);
CREATE INDEX outcomes_by_time ON outcomes (seen);
"""

#: For each format, what turns a database of the one before into it. A step must not commit.
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {
    2: migrate_to_format_2,
    3: migrate_to_format_3,
    4: migrate_to_format_4,
    5: migrate_to_format_5,
    6: migrate_to_format_6,
}


def create_tables(database: sqlite3.Connection, number: int = FORMAT) -> None:
    """Gives an empty database the tables of a format."""
    database.executescript(f"BEGIN; {FIRST_TABLES} PRAGMA user_version = 1; COMMIT;")
    with database:
        migrate(database, number)


def format_of_database(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def migrate(database: sqlite3.Connection, number: int = FORMAT) -> None:
    """Brings a database up to a format in one transaction, which the caller commits."""
    database.execute("BEGIN IMMEDIATE")
    for step in range(format_of_database(database) + 1, number + 1):
        MIGRATIONS[step](database)
        database.execute(f"PRAGMA user_version = {step}")
