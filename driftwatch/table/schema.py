"""The fields of a stream with their types: learnt from the reference, then fixed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import ClassVar, Self

from driftwatch.compute.arrays import Bools
from driftwatch.compute.caching import cached_property
from driftwatch.errors import InputError
from driftwatch.table.column_types.base import ColumnType, TypeName
from driftwatch.table.column_types.category import Category
from driftwatch.table.column_types.date_parts import DATE_PART, is_date_part
from driftwatch.table.column_types.inference import LIST, holds_dates, holds_lists, maps_among
from driftwatch.table.column_types.number import Number, holds_numbers
from driftwatch.table.column_types.registry import COLUMN_TYPES, infer_type, is_quantity
from driftwatch.table.columns import Column
from driftwatch.table.entities import ENTITY, bucketed, entity_among
from driftwatch.table.field_names import check_named_fields, check_roles, with_case_of
from driftwatch.table.prediction_settings import PredictionSettings
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings, covers
from driftwatch.table.stored_masks import masks_in, with_masks
from driftwatch.table.vectors import with_vector_spread

EMPTY_IN_REFERENCE = "empty in the reference"


@dataclass(frozen=True)
class Schema:
    """The watched fields and the fields with a role, each with the type in which it is read."""

    #: The watched fields, sorted by name, so that their order in a record changes no result.
    feature_types: Mapping[str, ColumnType]
    #: The types of the label and the other roles below, as far as they are known.
    role_types: Mapping[str, ColumnType] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)  # name -> why
    label: str | None = None
    prediction: PredictionSettings | None = None  # comes from the settings, and is not stored
    entity: str | None = None
    model_version: str | None = None
    time: str | None = None  # goes into the rows' stamps
    hidden: tuple[str, ...] = ()  # columns whose values are never shown
    shown: tuple[str, ...] = ()  # columns whose values are shown even where they are not plain
    slices: tuple[str, ...] = ()  # they come from the settings too. One that is no feature is kept as it comes
    masks: frozenset[str] = frozenset()  # see `stored_masks`; they are found in the reference's rows, and not stored

    #: Whether the rows that it reads still have the records' own values, from which a reference could be learnt.
    keeps_values: ClassVar[bool] = True

    @cached_property
    def features(self) -> dict[str, TypeName]:
        """The ordinary columns that the watched fields yield."""
        return {name: kind for field, own in self.feature_types.items() for name, kind in own.columns(field).items()}

    @property
    def source_types(self) -> Mapping[str, ColumnType]:
        """The fields of a record from which the features are worked out."""
        return self.feature_types

    @cached_property
    def names(self) -> list[str]:
        """The columns of the rows that it reads."""
        return list(dict.fromkeys([*self.features, *self.role_types, *self.model_fields, *self.slices]))

    @cached_property
    def sliceable(self) -> tuple[str, ...]:
        """The columns by which its rows can be sliced, those of the setting `slices` first."""
        names = (*self.slices, *(self.names if self.keeps_values else ()))
        return tuple(name for name in dict.fromkeys(names) if name not in (self.label, self.entity))

    @property
    def prediction_fields(self) -> list[str]:
        return list(self.prediction.fields.values()) if self.prediction else []

    @property
    def model_fields(self) -> list[str]:
        """The fields of the served model's output and of its costs. Those that have no type are kept as they come."""
        return [*self.prediction_fields, *(self.prediction.cost_fields.values() if self.prediction else ())]

    @property
    def has_numeric_label(self) -> bool:
        return self.label is not None and self.role_types[self.label].name == "number"

    def wants(self, name: str) -> bool:
        """Says whether a field, or one nested under it, must be read."""
        return name.casefold() in self._names_and_parents

    def hides(self, name: str) -> bool:
        return name in self.hidden

    def shows(self, name: str) -> bool:
        return name in self.shown

    def under(self, settings: ColumnSettings) -> Self:
        """Applies all that the settings decide without seeing a row. They can take features away, but add none."""
        watched = {name: own for name, own in self.feature_types.items() if settings.is_candidate(name)}
        return self._with_roles(settings, watched)

    def read(self, raw: Rows) -> Rows:
        """Gives only the schema's columns, each in its type. A cell of another type counts as missing."""
        types = {**self.feature_types, **self.role_types}
        raw = with_case_of(with_vector_spread(raw, self.prediction), [*types, *self.names], self.left_out)
        columns: dict[str, Column] = {}
        mistyped = {}
        for name, own in types.items():
            if _is_read_already(name, own, raw):
                columns |= {part: raw.columns[part] for part in own.columns(name)}
                continue
            cells = raw.column(name)
            for part, column in own.read(name, cells).items():
                if name == self._inferred_entity:
                    column = bucketed(column)
                elif self.masks and name in self.role_types:
                    column = with_masks(column, self.masks)
                columns[part] = column
                if column is not cells and (wrong := _mistyped(cells, column)).any():
                    mistyped[part] = wrong
        columns |= {name: raw.column(name) for name in (*self.model_fields, *self.slices) if name not in columns}
        return Rows(columns, raw.stamps, mistyped)

    def with_masks_of(self, rows: Rows) -> Self:
        """Makes it read classes and model versions as these rows have them."""
        return replace(self, masks=masks_in(map(rows.column, self.role_types)))

    def comparable_rows(self, current: Rows) -> tuple[Rows, str | None]:
        """Gives the rows that can be held against the reference, and the reason if too many cannot."""
        return current, None

    def _with_roles(self, settings: ColumnSettings, watched: Mapping[str, ColumnType]) -> Self:
        said = [settings.label, *(settings.prediction.fields.values() if settings.prediction else ())]
        known = {name: own for name, own in self.role_types.items() if name in said}
        columns = {
            name: (field, kind)
            for field, own in {**watched, **self.source_types}.items()
            if field in watched or settings.is_candidate(field)
            for name, kind in own.columns(field).items()
        }
        hidden = (
            name
            for name, (field, kind) in columns.items()
            if (settings.hides(name) or settings.hides(field)) and kind != "boolean"
        )
        inferred = self._inferred_entity
        entity = settings.entity or (inferred if inferred and settings.is_candidate(inferred) else None)
        outcomes = filter(
            None, [*said, settings.model_version, *(name for name in settings.slices if name not in columns)]
        )
        return replace(
            self,
            feature_types=watched,
            role_types=known | dict.fromkeys(filter(None, [entity, settings.model_version]), Category()),
            prediction=settings.prediction,
            entity=entity,
            model_version=settings.model_version,
            time=settings.time,
            slices=tuple(dict.fromkeys(settings.slices)),
            hidden=(*hidden, *filter(settings.hides, outcomes)),
            shown=tuple(filter(settings.shows, (*columns, *settings.roles.values(), *settings.slices))),
        )

    @cached_property
    def _inferred_entity(self) -> str | None:
        return next((name for name, why in self.left_out.items() if why == ENTITY), None)

    @cached_property
    def _names_and_parents(self) -> frozenset[str]:
        paths = [name.split(".") for name in (*self.names, *self.source_types, self.time) if name is not None]
        return frozenset(".".join(path[: end + 1]).casefold() for path in paths for end in range(len(path)))


def learn_schema(
    raw: Rows, settings: ColumnSettings, place: str, later: Rows | None = None, read_by: Schema | None = None
) -> Schema:
    """Infers each field's type, and leaves out those that are no features.

    `place` says in errors which records these are. `later` rows, if known, help to tell clocks. Where the rows were
    `read_by` an earlier schema, a field of which only its derived columns are left keeps its type.
    """
    raw = with_vector_spread(raw, settings.prediction)
    check_roles(raw.columns, settings, place)
    if settings.label and holds_lists(raw.column(settings.label)):
        raise InputError(
            f'label: "{settings.label}" holds lists in {place}. A label is one class or one number; '
            "write the one to watch into a field of its own."
        )
    check_named_fields(raw, settings, place)
    earlier = read_by.feature_types if read_by else {}
    features = {name: own for name, own in earlier.items() if _is_read_already(name, own, raw)}
    derived = {part for name, own in features.items() for part in own.columns(name)}
    maps = sorted(maps_among(raw.columns))
    left_out = dict.fromkeys(maps, LIST)
    parents = {name.rpartition(".")[0] for name in raw.columns}
    candidates = set(filter(settings.is_candidate, raw.columns.keys() - derived))
    if not settings.entity and (entity := entity_among(raw, filterfalse(settings.insists_on, candidates))):
        left_out[entity] = ENTITY
        candidates.remove(entity)
    for name in candidates:
        column = raw.columns[name]
        if any(covers(parent, name) for parent in maps) and not settings.insists_on(name):
            continue
        if column.missing.all() and name not in settings.types:
            if name not in parents:
                left_out[name] = EMPTY_IN_REFERENCE
            continue
        is_date = holds_dates(column)
        if name in settings.types:
            column_type = COLUMN_TYPES[settings.types[name]]
        else:
            column_type = Number if is_date else infer_type(name, column)
        if settings.insists_on(name):
            reason = None
        elif is_date:
            reason = "a date or time"
        elif is_date_part(name, column, later.column(name) if later else None, raw.times):
            reason = DATE_PART
        else:
            reason = column_type.reason_to_leave_out(name, column, later.column(name) if later else None)
        if reason:
            left_out[name] = reason
        else:
            features[name] = column_type.fit(column)

    roles: dict[str, ColumnType] = {}
    for name in filter(None, (settings.label, *(settings.prediction.fields.values() if settings.prediction else ()))):
        column = raw.column(name)
        is_number = is_quantity(column) or (name != settings.label and holds_fractions(column))
        is_number |= bool(settings.prediction and settings.prediction.scale and name == settings.prediction.score)
        is_number = settings.types[name] == "number" if name in settings.types else is_number
        roles[name] = Number() if is_number else Category.fit(column)
    schema = Schema(dict(sorted(features.items())), roles, dict(sorted(left_out.items())), settings.label)
    return schema.under(settings).with_masks_of(raw)


def holds_fractions(raw: Column) -> bool:
    """Says whether a prediction is a score, even if a small tree gives it only a few values."""
    return holds_numbers(raw) and bool((raw.as_numbers().present % 1).any())


def _is_read_already(name: str, column_type: ColumnType, rows: Rows) -> bool:
    return name not in rows.columns and all(part in rows.columns for part in column_type.columns(name))


def _mistyped(raw: Column, typed: Column) -> Bools:
    """Marks the cells that had a value, and lost it when they were read in the column's type."""
    lost = typed.missing & ~raw.missing
    return lost & raw.has_value if lost.any() else lost
