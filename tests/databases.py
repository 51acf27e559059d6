"""Loads records into DuckDB, SQLite and a real Postgres, to see which of them a WHERE clause selects."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from driftwatch.rules.sql import quoted_identifier, quoted_literal
from tests.services.harness import require

POSTGRES_TYPES = {dict: "jsonb", float: "double precision", int: "bigint", bool: "boolean", str: "text"}
#: Far from UTC, so that a query which depends on its session's zone fails.
ZONE = "Asia/Tokyo"


@contextmanager
def postgres():
    """Starts a server that listens only on a socket in its own folder. Gives a function that runs SQL there."""
    require("pg_ctlcluster", "postgresql")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory() as folder:

        def run(program, *arguments, script=None):
            command = [programs / program, *arguments]
            done = subprocess.run(command, input=script, user=user, cwd=folder, capture_output=True, encoding="utf-8")
            assert done.returncode == 0, f"{done.stderr}\n{script}"
            return done.stdout

        if user:
            shutil.chown(folder, user)
        run("initdb", "-D", "data", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync")
        options = f"-k {folder} -c listen_addresses= -c fsync=off -c timezone={ZONE}"
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)
        try:
            login = ["-h", folder, "-U", "postgres"]
            yield lambda script: run("psql", *login, "-XAtq", "-v", "ON_ERROR_STOP=1", script=script)
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


class Databases:
    """The same records, each with an `id`, as a table in each database. Without `psql`, Postgres is left out."""

    def __init__(self, records, folder, psql=None):
        kinds = {name: type(cell) for record in records for name, cell in record.items() if cell is not None}
        names = list(map(quoted_identifier, kinds))
        (path := folder / "records.jsonl").write_text("\n".join(map(json.dumps, records)))
        self._duckdb, self._sqlite, self._psql = duckdb.connect(), sqlite3.connect(":memory:"), psql
        self._duckdb.execute(f"SET TimeZone = '{ZONE}'; CREATE TABLE t AS FROM read_json('{path}')")
        self._sqlite.execute(f"CREATE TABLE t ({', '.join(names)})")
        cells = [[record.get(name) for name in kinds] for record in records]
        self._sqlite.executemany(
            f"INSERT INTO t VALUES ({', '.join('?' * len(kinds))})",
            [[json.dumps(cell) if isinstance(cell, dict) else cell for cell in row] for row in cells],
        )
        if psql:
            columns = ", ".join(
                f"{name} {POSTGRES_TYPES[kind]}" for name, kind in zip(names, kinds.values(), strict=True)
            )
            rows = f"jsonb_populate_recordset(NULL::t, {quoted_literal(json.dumps(records))})"
            psql(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({columns}); INSERT INTO t SELECT * FROM {rows};")

    def ids(self, dialect, clause):
        query = f"SELECT id FROM t WHERE {clause} ORDER BY id"
        if dialect == "postgres":
            return list(map(int, self._psql(query).split()))
        return [each for (each,) in (self._duckdb if dialect == "duckdb" else self._sqlite).execute(query).fetchall()]
