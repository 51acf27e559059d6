"""Applies `where` to data that has an end, in which a filter that leaves no rows is a mistake."""

import math
from collections.abc import Mapping

from driftwatch.errors import InputError
from driftwatch.table.field_names import no_such_field
from driftwatch.table.filters import Match, matches
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows


def as_spelt_in(rows: Rows, where: Mapping[str, Match]) -> dict[str, Match]:
    """Gives the filters their columns' own letter case, which a query on the table needs."""
    spellings = {name.casefold(): name for name in rows.names}
    return {name if name in rows.names else spellings.get(name.casefold(), name): own for name, own in where.items()}


def filtered(rows: Rows, where: Mapping[str, Match], place: str) -> Rows:
    """Keeps the rows that pass every filter, and raises if there are none."""
    if not where:
        return rows
    for name in where:
        if name not in rows.names:
            raise no_such_field("where", name, rows.names, place)
    if not (passes := matches(where, rows)).any():
        culprits = {name: match for name, match in where.items() if not matches({name: match}, rows).any()}
        raise no_row_passes(culprits or where, place)
    return rows.take(passes)


def no_row_passes(where: Mapping[str, Match], place: str) -> InputError:
    """Makes the error for filters that leave no rows."""
    filters = f"filter{'s' * (len(where) > 1)} on {' and '.join(map(shown, where))}"
    has_bound = any(math.isfinite(bound) for match in where.values() for bound in (match.min, match.max))
    hint = ". Only numbers, and times written like 2024-03-01, can pass a bound." * has_bound
    return InputError(f"where: no row of {place} passes the {filters}{hint}")
