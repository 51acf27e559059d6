"""Decides what of a record waits for its label: which columns, and which of their texts only as digests."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from driftwatch.compute.arrays import Ints
from driftwatch.monitor.engine import Engine
from driftwatch.monitor.settings import EngineSettings
from driftwatch.table.column_types.text import Text
from driftwatch.table.rows import Rows, concatenate
from driftwatch.table.schema import Schema
from driftwatch.table.stored_texts import Keeping, digested, keeping_of_unwatched, with_cells_kept


def waiting_parts(arrived: Rows, engine: Engine, settings: EngineSettings) -> Iterator[tuple[Rows, list[str]]]:
    """Gives the rows that an engine has just taken, part by part, with the columns that its reference had a use for."""
    for part, fields in engine.fields_of_the_last(len(arrived)):
        kept = [name for name in arrived.names if settings.wants(name) and fields.wants(name)]
        yield _with_digests(arrived.take(part), kept, fields.schema, settings), kept


def waiting_rows_of_groups(
    arrived: Rows, groups: Sequence[tuple[Ints, Engine | None]], settings: EngineSettings
) -> tuple[Rows, list[str]]:
    """Does the same for `groups`, each of which has the places of its rows, and an engine unless it was refused."""
    kept = [name for name in arrived.names if name == settings.group_by or settings.wants(name)]
    if not groups:  # a filter has left no row
        return arrived, kept
    parts: list[tuple[Ints, Schema | None]] = []
    for places, engine in groups:
        if engine:
            parts += [(places[part], own.schema) for part, own in engine.fields_of_the_last(len(places))]
        else:
            parts.append((places, Schema({})))
    order = np.argsort(np.concatenate([places for places, _ in parts]))
    rows = concatenate([_with_digests(arrived.take(places), kept, schema, settings) for places, schema in parts])
    return rows.take(order), kept


def _with_digests(rows: Rows, kept: Sequence[str], schema: Schema | None, settings: EngineSettings) -> Rows:
    """Replaces each text by its digest, unless a setting or a reference needs it whole."""
    assert settings.outcomes
    whole = (settings.group_by, settings.outcomes.key_in_records, *settings.outcomes.where)

    @cache
    def keeping_for(name: str) -> Keeping | None:
        if schema is None or name not in kept or name in whole or settings.needs(name):
            return None
        if isinstance(schema.feature_types.get(name), Text):
            return digested
        return None if schema.wants(name) else keeping_of_unwatched(name, schema.left_out)

    return with_cells_kept(rows, keeping_for)
