"""Mirrors a monitor's state to a compacted Kafka topic, as a changelog. Its SQLite database is then only a cache.

A key is MONITOR/TABLE/PAGE/PIECE. A page holds the rows of a table whose ids differ only in the last few bits, and is
cut into pieces that each fit into a message.
"""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from driftwatch.settings import NAME
from driftwatch.store.codec import Damaged, decode, encode
from driftwatch.store.errors import check_format, damaged
from driftwatch.store.history import HISTORY_TABLES
from driftwatch.store.migrations.chain import create_tables, format_of_database
from driftwatch.store.records import FORMAT
from driftwatch.store.sqlite import cache_database
from driftwatch.store.state_file import StateFile

#: For each table, the bits of a row's id that stay within its page. Outcomes and responses are many and small.
PAGE_BITS = {
    **dict.fromkeys(("state", "chunks", "unsent", "past_references", "waiting", "requests"), 0),
    **dict.fromkeys(HISTORY_TABLES, 0),
    **dict.fromkeys(("outcomes", "responses"), 10),
}
#: The most bytes in one message: half of a Kafka broker's default limit of about 1 MB.
PIECE_BYTES = 500_000

Page = tuple[str, int]
KeyValue = tuple[bytes, bytes | None]  # None deletes the key


class PageRecord(msgspec.Struct):
    """The rows of one page. Every release reads its `format`, to refuse what is newer than itself."""

    format: int
    rows: list[list[Any]]


class Pieces:
    """Collects the latest value of each of one monitor's keys while the state topic is read."""

    def __init__(self, folder: Path) -> None:
        self.database = cache_database(folder)
        self.database.execute(
            "CREATE TABLE pieces (tab TEXT, page INTEGER, piece INTEGER, value BLOB, UNIQUE (tab, page, piece))"
        )

    def note(self, key: bytes, value: bytes | None) -> None:
        """Takes one message of the topic. A tombstone deletes its key."""
        _, table, page, piece = key.decode().split("/")
        self.database.execute("DELETE FROM pieces WHERE (tab, page, piece) = (?, ?, ?)", (table, int(page), int(piece)))
        if value is not None:
            self.database.execute("INSERT INTO pieces VALUES (?, ?, ?, ?)", (table, int(page), int(piece), value))
        self.database.commit()

    @property
    def counts(self) -> dict[Page, int]:
        """The number of pieces that each page has."""
        found = self.database.execute("SELECT tab, page, max(piece) + 1 FROM pieces GROUP BY tab, page")
        return {(table, page): count for table, page, count in found}

    def fill(self, target: sqlite3.Connection, create: Callable[[sqlite3.Connection, int], None]) -> None:
        """Fills an empty database with the pages' rows, after `create` has made the tables of their format in it."""
        try:
            stored = next((page.format for _, page in self._pages()), FORMAT)
            check_format(None, stored)
            create(target, stored)
            for table, page in self._pages():
                check_format(None, page.format)
                if table not in PAGE_BITS or page.format != stored:
                    raise Damaged("a page of an unknown table, or of another format")
                names = [column[1] for column in target.execute(f"PRAGMA table_info({table})")]
                places = ", ".join("?" * (len(names) + 1))
                target.executemany(f"INSERT INTO {table} (rowid, {', '.join(names)}) VALUES ({places})", page.rows)
        except (Damaged, sqlite3.IntegrityError, sqlite3.ProgrammingError) as error:
            raise damaged(None, str(error)) from None
        target.commit()

    def _pages(self) -> Iterator[tuple[str, PageRecord]]:
        query = "SELECT value FROM pieces WHERE (tab, page) = (?, ?) ORDER BY piece"
        for table, page in self.counts:
            yield table, decode(b"".join(value for (value,) in self.database.execute(query, (table, page))), PageRecord)


def pieces_of(names: Collection[str], changes: Iterable[KeyValue], folder: Path) -> dict[str, Pieces]:
    """Sorts a state topic's messages by monitor: for the named monitors, or for all if none is named."""
    pieces = {name: Pieces(folder) for name in names}
    for key, value in changes:
        name = key.partition(b"/")[0].decode(errors="replace")
        if not names and name not in pieces and re.fullmatch(NAME, name):
            pieces[name] = Pieces(folder)
        if name in pieces:
            pieces[name].note(key, value)
    return pieces


def pages_of(database: sqlite3.Connection) -> list[Page]:
    """Lists the pages that hold any of a database's rows."""
    return [
        (table, page)
        for table, bits in PAGE_BITS.items()
        for (page,) in database.execute(f"SELECT DISTINCT rowid >> {bits} FROM {table}")
    ]


def changes_of(
    monitor: str, database: sqlite3.Connection, pages: Iterable[Page], counts: dict[Page, int]
) -> Iterator[KeyValue]:
    """Yields the messages that bring these pages up to date, and updates the `counts` of their pieces."""
    for table, page in pages:
        bits = PAGE_BITS.get(table)
        query = f"SELECT rowid, * FROM {table} WHERE rowid >= ? AND rowid < ?"
        rows = [] if bits is None else database.execute(query, (page << bits, page + 1 << bits)).fetchall()
        content = encode(PageRecord(FORMAT, rows)) if rows else b""
        count = -(-len(content) // PIECE_BYTES)
        for piece in range(max(count, counts.pop((table, page), 0))):
            yield (
                f"{monitor}/{table}/{page}/{piece}".encode(),
                content[piece * PIECE_BYTES : (piece + 1) * PIECE_BYTES] or None,
            )
        if count:
            counts[table, page] = count


class MirroredState(StateFile):
    """A state whose commits are published to the state topic.

    A change counts only once `publish` has taken it. If that fails, the cache is ahead of the topic and must go.
    """

    #: Each save is a Kafka transaction, so saves are rarer than to a file. A rule of thumb.
    save_seconds = 30.0

    def __init__(self, monitor: str, pieces: Pieces, publish: Callable[[Iterable[KeyValue]], object]) -> None:
        self._monitor, self._publish, self._counts, database = monitor, publish, pieces.counts, pieces.database
        try:
            pieces.fill(database, create_tables)
        except BaseException:
            database.close()
            raise
        is_older = format_of_database(database) < FORMAT
        super().__init__(None, database)
        database.executescript(
            "DROP TABLE pieces; PRAGMA recursive_triggers = ON;"  # so that REPLACE tells of the row that it deletes
            "CREATE TABLE changed (tab TEXT, page INTEGER, PRIMARY KEY (tab, page)) WITHOUT ROWID;"
        )
        for table, bits in PAGE_BITS.items():
            for verb, row in (("INSERT", "NEW"), ("UPDATE", "NEW"), ("DELETE", "OLD")):
                note = f"INSERT OR IGNORE INTO changed VALUES ('{table}', {row}.rowid >> {bits})"
                database.execute(f"CREATE TRIGGER {table}_{verb} AFTER {verb} ON {table} BEGIN {note}; END")
        if is_older:  # the first save then replaces every page, in one transaction of the topic
            with database:
                database.executemany("INSERT INTO changed VALUES (?, ?)", {*self._counts, *pages_of(database)})

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self.database as database:
            yield database
            pages = database.execute("DELETE FROM changed RETURNING *").fetchall()
        if pages:
            self._publish(changes_of(self._monitor, database, pages, self._counts))
