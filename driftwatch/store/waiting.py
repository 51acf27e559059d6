"""A join's waiting room in SQLite, where records and their partners lie under hashes of their keys."""

import json
import math
import sqlite3
from collections.abc import Collection, Iterator

from driftwatch.store.codec import decode_rows, encode_rows
from driftwatch.store.records import PartnerRow
from driftwatch.table.rows import Rows

#: In the place of a partner's stated time, this marks a row that only notes a record's key.
OF_A_RECORD = -math.inf
#: The tables of the records and of their partners, for each of the two joins.
OUTCOME_TABLES, RESPONSE_TABLES = ("waiting", "outcomes"), ("requests", "responses")


class SqliteWaitingRoom:
    """Implements `WaitingRoom`. Its changes are part of the connection's transaction, and last once that commits."""

    def __init__(self, database: sqlite3.Connection, tables: tuple[str, str] = OUTCOME_TABLES) -> None:
        self._database, (self._records, self._partners) = database, tables

    def for_responses(self) -> "SqliteWaitingRoom":
        return SqliteWaitingRoom(self._database, RESPONSE_TABLES)

    def add_records(self, slot: int, rows: Rows) -> None:
        self._database.execute(f"INSERT INTO {self._records} (slot, rows) VALUES (?, ?)", (slot, encode_rows(rows)))

    def take_records(self, slot: int) -> Iterator[Rows]:
        query = f"SELECT rows FROM {self._records} WHERE slot = ? ORDER BY position"
        for (data,) in self._database.execute(query, (slot,)):
            yield decode_rows(data)
        self._database.execute(f"DELETE FROM {self._records} WHERE slot = ?", (slot,))

    def add_partners(self, partners: list[tuple[int, float, float, str]]) -> None:
        self._database.executemany(f"INSERT INTO {self._partners} VALUES (?, ?, ?, ?)", partners)

    def partners_for(self, keys: list[int]) -> list[PartnerRow]:
        query = f"""
            SELECT *, rowid FROM {self._partners}
            WHERE key IN (SELECT value FROM json_each(?)) AND label != '' ORDER BY stated, rowid
        """
        return self._database.execute(query, (json.dumps(keys),)).fetchall()

    def drop_partners(self, numbers: Collection[int]) -> None:
        query = f"DELETE FROM {self._partners} WHERE rowid IN (SELECT value FROM json_each(?))"
        self._database.execute(query, (json.dumps(list(numbers)),))

    def drop_partners_until(self, order: float) -> None:
        first_kept = f"SELECT rowid FROM {self._partners} WHERE stated > ? ORDER BY rowid LIMIT 1"
        self._database.execute(f"DELETE FROM {self._partners} WHERE rowid < coalesce(({first_kept}), 9e18)", (order,))

    def add_keys(self, keys: list[int], times: list[float]) -> None:
        self.add_partners([(key, time, OF_A_RECORD, "") for key, time in zip(keys, times, strict=True)])

    def matches(self, seen_from: float, seen_before: float, keys_below: float) -> Iterator[tuple[float, bool]]:
        query = f"""
            SELECT seen, label != '' AND EXISTS (
                SELECT 1 FROM {self._partners} WHERE key = own.key AND stated = :record
            )
            FROM {self._partners} AS own INDEXED BY {self._partners}_by_time
            WHERE seen >= :first AND seen < :end AND key < :below AND stated != :record ORDER BY seen, rowid
        """
        bounds = {"first": seen_from, "end": seen_before, "below": keys_below, "record": OF_A_RECORD}
        return self._database.execute(query, bounds)

    def forget_partners(self, seen_before: float, seen_after: float = -math.inf) -> int:
        query = f"DELETE FROM {self._partners} WHERE seen < ? AND seen > ?"
        return self._database.execute(query, (seen_before, seen_after)).rowcount
