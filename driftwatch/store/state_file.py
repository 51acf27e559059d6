"""One monitor's state in SQLite. Offsets, references, windows, waiting labels, incidents and events change together."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from driftwatch.errors import InputError
from driftwatch.store.codec import Damaged, decode, decode_rows, encode, encode_rows
from driftwatch.store.errors import damaged, subject_of
from driftwatch.store.history import HISTORY_TABLES, HistoryStore
from driftwatch.store.migrations.chain import format_of_database, migrate
from driftwatch.store.records import FORMAT, ReferenceRecord, SessionRecord
from driftwatch.store.sqlite import connect, lock, scratch_database
from driftwatch.store.waiting import OUTCOME_TABLES, RESPONSE_TABLES, SqliteWaitingRoom
from driftwatch.table.chunk import Chunk
from driftwatch.table.rows import Rows

#: Each group and lane keeps so many replaced references, as docs/privacy.md says.
MAX_PAST_REFERENCES = 20
#: While the events topic is down, so many events wait; the oldest go first. It bounds the file at some hundred MB.
MAX_UNSENT_EVENTS = 100_000
#: So many unsent events are read at a time. A rule of thumb.
UNSENT_BATCH = 1000


class StateFile:
    """Loads and saves one monitor's state, and keeps its unsent events (an outbox), history and references."""

    #: Between events, the state is saved this often. A crash costs no more than reading those seconds again.
    save_seconds = 5.0

    def __init__(self, path: Path | None, database: sqlite3.Connection | None = None) -> None:
        """Opens the file at `path` or else this `database`, and migrates it if it has an older format.

        Without either, nothing outlasts the process.
        """
        self.path = path
        # A chunk never changes, so those that are stored already need not be written again.
        self._numbers: dict[Chunk, int] = {}
        with ExitStack() as resources:
            if path:
                resources.callback(os.close, lock(path))
            self.database = database or (connect(path) if path else scratch_database())
            resources.callback(self.database.close)
            self.history = HistoryStore(self.database)
            resources.callback(self.history.close)
            if format_of_database(self.database) < FORMAT:
                self._migrate()
            self._resources = resources.pop_all()
        self.room = SqliteWaitingRoom(self.database)

    def load(self) -> SessionRecord | None:
        """Reads the last saved state. Whatever was not saved is forgotten."""
        self.database.rollback()
        with self._naming_damage():
            return self._read()

    def save(self, state: SessionRecord, events: Iterable[dict[str, Any]], now: float) -> None:
        """Commits the state, these events and all other changes since the last save, or none of them."""
        numbers: dict[Chunk, int] = {}

        def write_chunk(chunk: Chunk) -> int:
            if chunk not in numbers:
                numbers[chunk] = self._numbers.get(chunk) or self._insert(chunk)
            return numbers[chunk]

        with self._transaction() as database:
            database.execute("REPLACE INTO state VALUES (1, ?)", (encode(state, write_chunk),))
            unused = [(number,) for chunk, number in self._numbers.items() if chunk not in numbers]
            database.executemany("DELETE FROM chunks WHERE id = ?", unused)
            database.executemany(
                "INSERT INTO unsent (saved, event) VALUES (?, ?)", [(now, json.dumps(each)) for each in events]
            )
        self._numbers = numbers

    def evict_chunks(self) -> None:
        """Frees the memory of the rows in the last save. Each is read again when it is next used."""
        for chunk, number in self._numbers.items():
            chunk.evict(partial(self._fetch, number))

    def clear(self) -> None:
        """Forgets the state, the waiting records and the history, as of the next save."""
        for table in ("state", "chunks", *OUTCOME_TABLES, *RESPONSE_TABLES, *HISTORY_TABLES):
            self.database.execute(f"DELETE FROM {table}")
        self._numbers = {}

    def unsent(self, after: int = 0) -> list[tuple[int, str]]:
        """Gives the oldest unsent events past a position, each as its position and its JSON."""
        query = "SELECT position, event FROM unsent WHERE position > ? ORDER BY position LIMIT ?"
        return self.database.execute(query, (after, UNSENT_BATCH)).fetchall()

    def rewrite_unsent(self, rewritten: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        """Passes each unsent event through a function, as of the next save."""
        position = 0
        while events := self.unsent(after=position):
            for position, text in events:
                if (new := json.dumps(rewritten(json.loads(text)))) != text:
                    self.database.execute("UPDATE unsent SET event = ? WHERE position = ?", (new, position))

    def mark_sent(self, position: int) -> None:
        """Deletes the unsent events up to a position. It commits, so it may be called only right after a save."""
        with self._transaction() as database:
            database.execute("DELETE FROM unsent WHERE position <= ?", (position,))

    def retire(self, monitor: str, lane: str, reference: ReferenceRecord, summary: dict[str, Any]) -> None:
        """Keeps a reference that has been replaced, as of the next save."""
        row = (monitor, lane, reference.number, time.time(), json.dumps(summary), encode(reference))
        self.database.execute("REPLACE INTO past_references VALUES (?, ?, ?, ?, ?, ?)", row)
        forget = "DELETE FROM past_references WHERE monitor = ? AND lane = ? AND number <= ?"
        self.database.execute(forget, (monitor, lane, reference.number - MAX_PAST_REFERENCES))

    def rename(self, monitor: str, new_name: str) -> None:
        """Moves the replaced references and the history of a group to its new name, as of the next save."""
        self.history.rename(monitor, new_name)
        self.database.execute(
            "UPDATE OR REPLACE past_references SET monitor = ? WHERE monitor = ?", (new_name, monitor)
        )

    def past_references(self, monitor: str, lane: str) -> list[tuple[float, dict[str, Any]]]:
        """Lists when each replaced reference was retired, with its summary, the newest first."""
        query = "SELECT retired, summary FROM past_references WHERE monitor = ? AND lane = ? ORDER BY number DESC"
        return [(retired, json.loads(summary)) for retired, summary in self.database.execute(query, (monitor, lane))]

    def past_reference(self, monitor: str, lane: str, number: int) -> ReferenceRecord | None:
        """Gives the replaced reference with this version number, if it is still kept."""
        query = "SELECT value FROM past_references WHERE monitor = ? AND lane = ? AND number = ?"
        found = self.database.execute(query, (monitor, lane, number)).fetchone()
        with self._naming_damage():
            return decode(found[0], ReferenceRecord) if found else None

    def forget_before(self, moment: float) -> None:
        """Drops the past references, history and unsent events from before a time, as of the next save."""
        self.history.forget_before(moment)
        self.database.execute("DELETE FROM past_references WHERE retired < ?", (moment,))
        too_many = "position < (SELECT max(position) FROM unsent) - ?"
        self.database.execute(f"DELETE FROM unsent WHERE saved < ? OR {too_many}", (moment, MAX_UNSENT_EVENTS))

    def close(self) -> None:
        self._resources.close()

    def _transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        return self.database

    def _migrate(self) -> None:
        """Upgrades the format, and commits only once the result reads back, so a failure leaves the old one whole."""
        try:
            with self._naming_damage(), self.database:
                migrate(self.database)
                self._read()
        except sqlite3.Error as error:
            raise InputError(
                f"{subject_of(self.path)} could not be upgraded to format {FORMAT} ({error}), and is unchanged. "
                "That takes as much free disk as its size."
            ) from None

    def _read(self) -> SessionRecord | None:
        self._numbers = {}

        @cache  # a chunk that stands in two places stays one, or the first to go would take the other's rows with it
        def read_chunk(number: int) -> Chunk:
            self._numbers[chunk := Chunk(self._rows_of(number))] = number
            return chunk

        found = self.database.execute("SELECT value FROM state").fetchone()
        return decode(found[0], SessionRecord, read_chunk) if found else None

    def _insert(self, chunk: Chunk) -> int:
        return (
            self.database.execute("INSERT INTO chunks (rows) VALUES (?)", (encode_rows(chunk.load()),)).lastrowid or 0
        )

    def _rows_of(self, number: int) -> Rows:
        found = self.database.execute("SELECT rows FROM chunks WHERE id = ?", (number,)).fetchone()
        return decode_rows(found[0] if found else b"")

    def _fetch(self, number: int) -> Rows:
        with self._naming_damage():
            return self._rows_of(number)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        """Turns `Damaged` into an error that names the state and the remedy."""
        try:
            yield
        except Damaged as error:
            raise damaged(self.path, str(error)) from None
