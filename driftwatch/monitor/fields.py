"""Decides which fields of a record are read and kept. All others are dropped before anything is stored."""

from collections.abc import Collection

from driftwatch.store.records import FieldsRecord
from driftwatch.table.flattening import MAX_FIELDS
from driftwatch.table.packing import PACKED, with_unpacked
from driftwatch.table.rows import Rows
from driftwatch.table.schema import EMPTY_IN_REFERENCE, Schema
from driftwatch.table.settings import CARRIED_COLUMNS, ColumnSettings
from driftwatch.table.stored_texts import KEEPING_BY_REASON, keeping_of_unwatched, with_cells_kept
from driftwatch.table.wide_rows import parents_of, value_counts, with_columns_for

#: So many fields that the reference lacks are listed, and have a column; any others are packed. A rule of thumb;
#: docs/configuration.md states it.
MAX_NEW_FIELDS = 50
#: The settings are checked against this many records, so that a wrong name does not wait for a whole reference.
#: Until then more is read than is kept, to have a name to suggest. docs/state.md promises this number.
EARLY_CHECK_ROWS = 500


class Fields:
    """The field names that an engine has seen: all of them until it has a reference, and then those that are new."""

    def __init__(self, settings: ColumnSettings, schema: Schema | None = None) -> None:
        self._settings, self.schema = settings, schema
        self._rows = 0
        self.names: dict[str, None] = {}  # in the order in which they came

    @property
    def new(self) -> tuple[str, ...]:
        """The fields that the reference lacks. They are kept untested, so that a promoted window has them."""
        return tuple(sorted(self.names)) if self.schema else ()

    def wants(self, name: str) -> bool:
        """Says whether a field is worth reading."""
        settings, schema = self._settings, self.schema
        if schema is None:
            return not settings.ignores(name) if self._rows < EARLY_CHECK_ROWS else settings.wants(name)
        return schema.wants(name) or name in self.names or self._may_be_new(name, schema)

    def admit(self, raw: Rows) -> Rows:
        """Notes the fields of some rows, and gives the rows as they are kept: typed, once there is a reference."""
        self._rows += len(raw)
        settings, schema = self._settings, self.schema
        if schema is None:
            self._note(names := raw.names)
            return raw.only([name for name in names if settings.wants(name)])
        if PACKED in raw.columns:
            raw = raw.having(with_unpacked(raw.columns, schema.wants, lambda _: True))
        typed = schema.read(raw)
        typed = typed.having(
            {**typed.columns, **{name: raw.columns[name] for name in CARRIED_COLUMNS if name in raw.columns}}
        )
        others = [name for name in raw.names if not schema.wants(name) and settings.is_candidate(name)]
        if not (others := list(filter(self.wants, others))):
            return typed
        raw = with_cells_kept(raw.only(others), lambda name: keeping_of_unwatched(name, schema.left_out))
        filled = +value_counts([raw])
        for name in filled:
            if len(self.names) < MAX_NEW_FIELDS:
                self.names[name] = None
        return typed.having({**typed.columns, **with_columns_for(raw.only(filled), self.names).columns})

    def forget_all_but(self, names: set[str]) -> None:
        """Drops the new fields that have left the window, to make room for others."""
        self.names = {name: None for name in self.names if name in names}

    def to_record(self) -> FieldsRecord:
        return FieldsRecord(self._rows, list(self.names))

    def restore(self, record: FieldsRecord) -> None:
        self._rows = record.rows
        self.names = {name: None for name in record.names if not self.schema or self._settings.wants(name)}

    def _note(self, names: Collection[str]) -> None:
        """Keeps the names that a setting could be meant for. Those of a map have no end."""
        roles = self._settings.roles.values()
        for name in names:
            if len(self.names) < MAX_FIELDS or name in roles:
                self.names[name] = None

    def _may_be_new(self, name: str, schema: Schema) -> bool:
        """Says whether a field could become a feature of the next reference."""
        reasons = [schema.left_out.get(own, EMPTY_IN_REFERENCE) for own in (name, *parents_of(name))]
        may_be_watched = reasons[0] in KEEPING_BY_REASON or reasons[0] == EMPTY_IN_REFERENCE
        return (
            schema.keeps_values
            and may_be_watched
            and all(each == EMPTY_IN_REFERENCE for each in reasons[1:])
            and self._settings.wants(name)
        )
