"""The regions in the result of `compare`, which can select their rows from a table or a database."""

from dataclasses import dataclass, field, fields
from typing import Any

from driftwatch.compute.arrays import Bools
from driftwatch.errors import InputError
from driftwatch.regions import findings
from driftwatch.rules.scope import DIALECTS, Scope
from driftwatch.rules.selection import in_places
from driftwatch.table.filters import matches
from driftwatch.table.frames import rows_of
from driftwatch.table.schema import Schema


@dataclass(frozen=True)
class Region(findings.Region):
    """A region that knows the comparison's filter, and how its tables are written."""

    schema: Schema = field(kw_only=True, repr=False, compare=False)
    scope: Scope = field(kw_only=True, repr=False, compare=False)

    @property
    def sql(self) -> str:
        """The WHERE clause for DuckDB and, if no field is nested, for SQLite."""
        return self.scope.sql(self.place.sql)

    @property
    def key(self) -> str:
        return self.place.sql

    def sql_in(self, dialect: str) -> str:
        """Gives the WHERE clause for duckdb, sqlite, postgres, snowflake, bigquery or spark."""
        if dialect not in DIALECTS:
            raise InputError(f"dialect: must be one of {', '.join(DIALECTS)}")
        return self.scope.queries([self.place.sql], None, None)[dialect]

    def mask(self, table: Any) -> Bools:
        """Marks the rows of a pandas, polars or Arrow table, or of a list of dicts, that lie in the region."""
        raw = rows_of(table)
        # As in a reference table, a field that the table lacks filters nothing: it has been filtered already.
        where = {name: match for name, match in self.scope.where.items() if name in raw.names}
        return matches(where, raw) & in_places(raw, [self.place], self.schema)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"sql": self.place.sql}  # a `Redaction` adds the scope


def bound(finding: findings.Finding, schema: Schema, scope: Scope) -> findings.Finding:
    """Ties a region to its comparison. A finding without a place stays as it is."""
    if not isinstance(finding, findings.Region):
        return finding
    own = {each.name: getattr(finding, each.name) for each in fields(findings.Region)}
    return Region(**own, schema=schema, scope=scope)
