"""The fields of a stream with their types, which are fixed with the reference."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from driftwatch.compute.arrays import Bools
from driftwatch.compute.caching import cached_property
from driftwatch.table.column_types.base import ColumnType, TypeName
from driftwatch.table.column_types.category import Category
from driftwatch.table.column_types.derived import DerivedType
from driftwatch.table.column_types.vector import Vector
from driftwatch.table.columns import Column
from driftwatch.table.entities import ENTITY, bucketed
from driftwatch.table.field_names import with_case_of
from driftwatch.table.numbered_columns import with_vectors_gathered
from driftwatch.table.prediction_settings import PredictionSettings
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings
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
    def columns(self) -> dict[str, TypeName]:
        """The ordinary columns that the watched fields yield."""
        return {name: kind for field, own in self.feature_types.items() for name, kind in own.columns(field).items()}

    @cached_property
    def features(self) -> dict[str, TypeName]:
        """Those of the `columns` that trees and scans work on."""
        spare = {name for field, own in self.feature_types.items() for name in own.spare_columns(field)}
        return {name: kind for name, kind in self.columns.items() if name not in spare}

    @cached_property
    def topic_columns(self) -> dict[str, list[str]]:
        """The columns of topics of each text or vector field. The first is a feature."""
        return {
            field: own.topic_columns(field) for field, own in self.feature_types.items() if isinstance(own, DerivedType)
        }

    @cached_property
    def derived_from(self) -> dict[str, str]:
        """The text or vector field from which each such column is worked out."""
        return {name: field for field in self.topic_columns for name in self.feature_types[field].columns(field)}

    def field_of(self, column: str) -> str:
        """Gives the text or vector from which a column is worked out, and any other column as it is."""
        return self.derived_from.get(column, column)

    def has_the_topics_of(self, other: Self) -> bool:
        """Says whether a topic's number means the same under both, in each text or vector that both watch."""
        return all(
            replace(own, named_by=None, words=()) == replace(theirs, named_by=None, words=())
            for field, own in self.feature_types.items()
            if isinstance(own, DerivedType) and isinstance(theirs := other.feature_types.get(field), DerivedType)
        )

    @property
    def source_types(self) -> Mapping[str, ColumnType]:
        """The fields of a record from which the features are worked out."""
        return self.feature_types

    @cached_property
    def names(self) -> list[str]:
        """The columns of the rows that it reads."""
        return list(dict.fromkeys([*self.columns, *self.role_types, *self.model_fields, *self.slices]))

    @cached_property
    def sliceable(self) -> tuple[str, ...]:
        """The columns by which its rows can be sliced, those of the setting `slices` first."""
        names = (*self.slices, *(self.names if self.keeps_values else ()))
        left_out = {self.label, self.entity, *(self.columns.keys() - self.features.keys())}
        return tuple(name for name in dict.fromkeys(names) if name not in left_out)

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
        if name.casefold() in self._names_and_parents:
            return True
        return bool(self._vectors) and name.rpartition(".")[0] in self._vectors and name.rpartition(".")[2].isdecimal()

    def hides(self, name: str) -> bool:
        return name in self.hidden

    def shows(self, name: str) -> bool:
        return name in self.shown

    def under(self, settings: ColumnSettings) -> Self:
        """Applies all that the settings decide without seeing a row. They can take features away, but add none."""
        watched = {name: own for name, own in self.feature_types.items() if settings.is_candidate(name)}
        for name, own in watched.items():
            if (
                isinstance(own, DerivedType)
                and own.named_by
                and not (own.named_by in watched and settings.shows(own.named_by) and not settings.hides(own.named_by))
            ):
                watched[name] = replace(own, named_by=None, words=())
        return self._with_roles(settings, watched)

    def read(self, raw: Rows) -> Rows:
        """Gives only the schema's columns, each in its type. A cell of another type counts as missing."""
        types = {**self.feature_types, **self.role_types}
        raw = with_vectors_gathered(with_vector_spread(raw, self.prediction), self._vectors)
        raw = with_case_of(raw, [*types, *self.names], self.left_out)
        columns: dict[str, Column] = {}
        mistyped = {}
        for name, own in types.items():
            if is_read_already(name, own, raw):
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
    def _vectors(self) -> list[str]:
        return [field for field, own in self.feature_types.items() if isinstance(own, Vector)]

    @cached_property
    def _inferred_entity(self) -> str | None:
        return next((name for name, why in self.left_out.items() if why == ENTITY), None)

    @cached_property
    def _names_and_parents(self) -> frozenset[str]:
        paths = [name.split(".") for name in (*self.names, *self.source_types, self.time) if name is not None]
        return frozenset(".".join(path[: end + 1]).casefold() for path in paths for end in range(len(path)))


def is_read_already(name: str, column_type: ColumnType, rows: Rows) -> bool:
    return name not in rows.columns and all(part in rows.columns for part in column_type.columns(name))


def _mistyped(raw: Column, typed: Column) -> Bools:
    """Marks the cells that had a value, and lost it when they were read in the column's type."""
    lost = typed.missing & ~raw.missing
    return lost & raw.has_value if lost.any() else lost
