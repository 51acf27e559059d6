"""Numbered versions of the reference, and the interface of the archive that keeps replaced ones."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from driftwatch.errors import InputError
from driftwatch.monitor.reference.wide_samples import bounded_table
from driftwatch.monitor.serialization import schema_from_record, schema_to_record
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.windows.sizing import Traffic
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.store.records import ReferenceRecord, copied
from driftwatch.table.arrangement import Table, arranged
from driftwatch.table.chunk import Chunk
from driftwatch.table.parsing.durations import duration_text
from driftwatch.table.parsing.times import time_text, times_in
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.sortedness import shuffled_if_sorted
from driftwatch.table.time_column import TimeColumn
from driftwatch.table.vectors import with_vector_spread

#: Rows count as a span of time if a smaller share than this has no time. A rule of thumb.
MAX_SHARE_WITHOUT_TIME = 0.01
#: A table is put into the order of its times if more than this share of its rows are earlier than the one before.
MAX_BACKWARD_SHARE = 0.25


@dataclass(frozen=True)
class ReferenceVersion:
    """One version of the reference: its rows, their schema, and where they came from."""

    number: int
    source: str  # in words
    schema: Schema
    chunk: Chunk  # the rows, typed by the schema
    records: int  # those that the rows are a sample of
    #: The span of time that the rows stand for, or NaN. Seasonality needs it.
    start: float = math.nan
    end: float = math.nan

    @property
    def traffic(self) -> Traffic | None:
        """The traffic that the reference stands for, or None if it is no span of time."""
        return (
            Traffic.of(self.chunk.load(), self.schema.label, self.records, self.end - self.start)
            if self.end > self.start
            else None
        )

    def under(self, settings: EngineSettings) -> Self:
        """Applies changed settings, and drops the columns that they leave out."""
        schema = self.schema.under(settings)
        return replace(self, schema=schema, chunk=self.chunk.only(schema.names))

    def has_the_rows_of(self, other: Self) -> bool:
        """Says whether two versions differ at most in their columns. A group that starts afresh reuses numbers."""
        return self.chunk.load().stamps.tobytes() == other.chunk.load().stamps.tobytes()

    def to_record(self) -> ReferenceRecord:
        return copied(ReferenceRecord, self, schema=schema_to_record(self.schema))

    @classmethod
    def from_record(cls, record: ReferenceRecord) -> Self:
        return copied(cls, record, schema=schema_from_record(record.schema).with_masks_of(record.chunk.load()))

    def to_dict(self) -> dict[str, Any]:
        has_span = self.end > self.start
        return {
            "version": self.number,
            "source": self.source,
            "rows": self.records,
            "sampled_rows": len(self.chunk),
            "span": duration_text(math.ceil(self.end - self.start)) if has_span else None,
            "until": time_text(self.end) if has_span else None,
            "features": {name: own.name for name, own in self.schema.feature_types.items()},
            "left_out": dict(self.schema.left_out),
        }


def version_of(
    raw: Rows,
    settings: EngineSettings,
    source: str,
    number: int,
    span: tuple[float, float] | None = None,
    read_by: Schema | None = None,
) -> ReferenceVersion:
    """Makes a reference of raw rows, and infers their column types anew.

    Without a `span`, that of the rows' own times is taken. `read_by` is the schema that has typed the rows, if any.
    """
    if len(raw) < MIN_SAMPLE_ROWS:
        raise InputError(f"reference: {source} has {len(raw)} rows, and a reference needs {MIN_SAMPLE_ROWS}")
    records = round(float(raw.weights.sum()))
    raw = bounded_table(raw, settings)
    if settings.time and settings.time in raw.columns and np.isnan(raw.times).all():
        raw = raw.stamped(time=times_in(raw.columns[settings.time]))
    if np.isnan(raw.times).all():
        raw = shuffled_if_sorted(raw, settings.label)
    elif (np.diff(raw.times) < 0).mean() > MAX_BACKWARD_SHARE:  # shuffled, as for training
        raw = raw.take(np.argsort(raw.times, kind="stable")).stamped(row=raw.stamps["row"])
    # A training file seldom has the stream's own time, prediction or entity.
    raw = with_vector_spread(raw, settings.prediction)
    lacking = (role.partition(".")[0] for role, name in settings.needed_fields.items() if name not in raw.columns)
    absent = {role: type(settings).model_fields[role].default for role in set(lacking) - {"label"}}
    schema = learn_schema(raw, settings.model_copy(update=absent), source, read_by=read_by).under(settings)
    if span is None and np.isnan(raw.times).mean() < MAX_SHARE_WITHOUT_TIME:
        span = float(np.nanmin(raw.times)), float(np.nanmax(raw.times))
    return ReferenceVersion(number, source, schema, Chunk(schema.read(raw)), records, *(span or ()))


def version_of_table(table: Rows, settings: EngineSettings, source: str, number: int) -> ReferenceVersion:
    """Makes a reference of a user's table, which may be sorted, repeat its rows or spell times its own way."""
    if len(table) and np.isnan(table.times).all():
        with suppress(InputError):  # a reference can do without its times
            table = TimeColumn(settings.time).read(table)
        table = arranged(Table(table, table), settings.label, None, settings.time).raw
    return version_of(table, settings, source, number)


class ReferenceArchive(Protocol):
    """A store of replaced references, from which an operator can restore one."""

    def retire(self, monitor: str, lane: str, reference: ReferenceRecord, summary: dict[str, Any]) -> None:
        """Keeps a reference that has just been replaced."""

    def rename(self, monitor: str, new_name: str) -> None:
        """Moves the replaced references of a group to its new name."""

    def past_references(self, monitor: str, lane: str) -> list[tuple[float, dict[str, Any]]]:
        """Lists when each was retired, with its summary, the newest first."""

    def past_reference(self, monitor: str, lane: str, number: int) -> ReferenceRecord | None:
        """Gives the replaced reference with this version number, if it is still kept."""
