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
from driftwatch.table.column_types.derived import DerivedType
from driftwatch.table.column_types.inference import LIST, holds_dates, holds_lists, maps_among
from driftwatch.table.column_types.number import Number, holds_numbers
from driftwatch.table.column_types.registry import COLUMN_TYPES, infer_type, is_quantity
from driftwatch.table.column_types.text import Text
from driftwatch.table.column_types.topic_words import with_words
from driftwatch.table.column_types.vector import Vector
from driftwatch.table.columns import Column, joined
from driftwatch.table.entities import ENTITY, bucketed, entity_among
from driftwatch.table.field_names import check_named_fields, check_roles, with_case_of
from driftwatch.table.numbered_columns import embeddings_among, with_vectors_gathered
from driftwatch.table.parsing.vector_cells import MAX_DIMENSIONS, MIN_DIMENSIONS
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

    @property
    def worded(self) -> list[str]:
        """The text fields whose words may be shown."""
        return [field for field in self.topic_columns if self.shows(f"{field}.topic")]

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
        return self._with_roles(settings, watched)

    def read(self, raw: Rows) -> Rows:
        """Gives only the schema's columns, each in its type. A cell of another type counts as missing."""
        types = {**self.feature_types, **self.role_types}
        raw = with_vectors_gathered(with_vector_spread(raw, self.prediction), self._vectors)
        raw = with_case_of(raw, [*types, *self.names], self.left_out)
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
    def _vectors(self) -> list[str]:
        return [field for field, own in self.feature_types.items() if isinstance(own, Vector)]

    @cached_property
    def _inferred_entity(self) -> str | None:
        return next((name for name, why in self.left_out.items() if why == ENTITY), None)

    @cached_property
    def _names_and_parents(self) -> frozenset[str]:
        paths = [name.split(".") for name in (*self.names, *self.source_types, self.time) if name is not None]
        return frozenset(".".join(path[: end + 1]).casefold() for path in paths for end in range(len(path)))


def learn_schema(
    raw: Rows,
    settings: ColumnSettings,
    place: str,
    later: Rows | None = None,
    read_by: Schema | None = None,
    with_derived: bool = True,
) -> Schema:
    """Infers each field's type, and leaves out those that are no features.

    `place` says in errors which records these are. `later` rows, if known, help to tell clocks. Where the rows were
    `read_by` an earlier schema, a field of which only its derived columns are left keeps its type. A saved tree
    cannot be `with_derived` types.
    """
    raw = with_vector_spread(raw, settings.prediction)
    embeddings = list(embeddings_among(raw, settings)) if with_derived else []
    raw, later = with_vectors_gathered(raw, embeddings), later and with_vectors_gathered(later, embeddings)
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
        following = later.column(name) if later else None
        column_type = COLUMN_TYPES[settings.types[name]] if name in settings.types else infer_type(name, column)
        is_date = not issubclass(column_type, Vector) and holds_dates(column)
        column_type = Number if is_date and name not in settings.types else column_type
        if issubclass(column_type, DerivedType) and not with_derived:
            reason = "a text or a vector, which a saved tree cannot test"
        elif issubclass(column_type, DerivedType) and (taken := _taken_name(name, column_type, raw, settings)):
            reason = f"a text or a vector, but a field already has the name of its column .{taken}"
        elif settings.insists_on(name):
            reason = None
        elif is_date:
            reason = "a date or time"
        elif not issubclass(column_type, DerivedType) and is_date_part(name, column, following, raw.times):
            reason = DATE_PART
        else:
            reason = column_type.reason_to_leave_out(name, column, following)
        if reason:
            left_out[name] = reason
        else:
            features[name] = column_type.fit_beside(column, following)
        if isinstance(own := features.get(name), Vector) and not own.length:
            raise InputError(
                f'types: "{name}" has no vector in {place}. A vector is a list of {MIN_DIMENSIONS} to '
                f"{MAX_DIMENSIONS:,} numbers, not all zero."
            )
    entity = settings.entity or next((name for name, why in left_out.items() if why == ENTITY), None)
    features |= _with_topic_words(features, [raw, *filter(None, [later])], entity, settings)

    roles: dict[str, ColumnType] = {}
    for name in filter(None, (settings.label, *(settings.prediction.fields.values() if settings.prediction else ()))):
        column = raw.column(name)
        is_number = is_quantity(column) or (name != settings.label and holds_fractions(column))
        is_number |= bool(settings.prediction and settings.prediction.scale and name == settings.prediction.score)
        is_number = settings.types[name] == "number" if name in settings.types else is_number
        roles[name] = Number() if is_number else Category.fit(column)
    schema = Schema(dict(sorted(features.items())), roles, dict(sorted(left_out.items())), settings.label)
    return schema.under(settings).with_masks_of(raw)


def _taken_name(field: str, kind: type[DerivedType], raw: Rows, settings: ColumnSettings) -> str | None:
    """Gives the end of a derived column's name that a field of the records has, and refuses to `ignore` one alone."""
    for name in kind(kind.DIVISIONS).columns(field):
        if name in settings.ignore:
            raise InputError(f'ignore: "{name}" is worked out from "{field}", which can only be ignored as a whole')
        if name in raw.columns:
            return name.removeprefix(f"{field}.")
    return None


def _with_topic_words(
    features: Mapping[str, ColumnType], samples: list[Rows], entity: str | None, settings: ColumnSettings
) -> dict[str, ColumnType]:
    """Names the topics of each text that is shown by its own words, and those of each vector by the first such text."""
    fresh = {name: own for name, own in sorted(features.items()) if name in samples[0].columns}
    texts = [name for name, own in fresh.items() if isinstance(own, Text) and settings.shows(name)]
    named_by = {name: texts[0] for name, own in fresh.items() if isinstance(own, Vector) and texts}

    def column(name: str) -> Column:
        return joined([each.column(name) for each in samples])

    return {
        name: with_words(own, column(name), source, column(source), column(entity or ""))
        for name, source in (named_by | {name: name for name in texts}).items()
        if isinstance(own := fresh[name], DerivedType)
    }


def holds_fractions(raw: Column) -> bool:
    """Says whether a prediction is a score, even if a small tree gives it only a few values."""
    return holds_numbers(raw) and bool((raw.as_numbers().present % 1).any())


def _is_read_already(name: str, column_type: ColumnType, rows: Rows) -> bool:
    return name not in rows.columns and all(part in rows.columns for part in column_type.columns(name))


def _mistyped(raw: Column, typed: Column) -> Bools:
    """Marks the cells that had a value, and lost it when they were read in the column's type."""
    lost = typed.missing & ~raw.missing
    return lost & raw.has_value if lost.any() else lost
