"""Makes the references that an operator can promote: from the window, from a table, or from a past version."""

from dataclasses import replace
from typing import Any

import numpy as np

from driftwatch.errors import InputError
from driftwatch.monitor.engine import Engine
from driftwatch.monitor.reference.versions import ReferenceVersion, version_of, version_of_table
from driftwatch.table.column_types.derived import DerivedType
from driftwatch.table.column_types.vector import OTHER_LENGTH
from driftwatch.table.parsing.durations import duration_text
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: So many of the latest rows say whether the reference's topics still fit. A rule of thumb.
LATEST_ROWS = 200


def from_window(engine: Engine) -> ReferenceVersion:
    """Makes a reference of the latest window's worth of rows."""
    if engine.reference is None:
        raise InputError("there is no window yet: the first reference is still being gathered. Promote a file instead.")
    schema = engine.reference.schema
    if not schema.keeps_values:
        raise InputError("under a tree, the window keeps only each row's leaf; promote a file or a time range")
    if period := engine.uncovered_season:
        text = duration_text(period)
        raise InputError(
            f"the window is shorter than the reference's cycle of {text}; promote a whole one with --since {text}"
        )
    rows, source = engine.latest_rows(), f"the window up to row {engine.row:,}"
    for field in schema.topic_columns:
        if _has_left_its_topics(rows, field, schema):
            raise InputError(
                f"most of the latest values of {shown(field)} are unlike the reference's, and the window keeps too "
                "little of them to learn new topics; promote records, with --since or --file"
            )
    return version_of(rows, engine.settings, source, engine.next_version, read_by=schema)


def _has_left_its_topics(rows: Rows, field: str, schema: Schema) -> bool:
    own, latest = schema.feature_types[field], rows.take(slice(-LATEST_ROWS, None))
    assert isinstance(own, DerivedType)
    is_far = latest.numbers(f"{field}.distance") > own.far
    return bool(
        2 * (is_far | latest.categories(f"{field}.flaw").lookup(OTHER_LENGTH.__eq__, False)).sum() > len(latest)
    )


def from_table(engine: Engine, table: Rows, source: str) -> ReferenceVersion:
    """Makes a reference of a table, and refuses one that shares no feature with the stream."""
    if (table.stamps["row"] >= 0).all():  # a sample is numbered already, and its draws follow from those numbers
        table = table.stamped(row=-1 - np.arange(len(table)))
    version = version_of_table(table, engine.settings, source, engine.next_version)
    known = {name.casefold() for name in engine.known_fields}
    if known and not known & {name.casefold() for name in version.schema.feature_types}:
        raise InputError(f"{source} has no feature in common with the stream")
    return version


def from_history(engine: Engine, past: ReferenceVersion) -> ReferenceVersion:
    """Makes a past reference the next version, under the present settings."""
    return replace(past.under(engine.settings), number=engine.next_version, source=f"version {past.number}, restored")


def effects(engine: Engine, version: ReferenceVersion) -> dict[str, Any]:
    """Lists the columns that adopting a version would add, remove or retype, and the incidents that it would end."""
    summary = version.to_dict()
    before, after = engine.reference.to_dict()["features"] if engine.reference else {}, summary["features"]
    return {
        **summary,
        "lane": engine.lane.value,
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "retyped": [name for name in after if before.get(name, after[name]) != after[name]],
        "resolves": [incident.id for incident in engine.status.incidents],
    }
