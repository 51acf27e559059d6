"""Learns a schema from the rows of a reference: each field's type, or why it is left out."""

from collections.abc import Mapping
from itertools import filterfalse

from driftwatch.errors import InputError
from driftwatch.table.column_types.base import ColumnType
from driftwatch.table.column_types.category import Category
from driftwatch.table.column_types.date_parts import DATE_PART, is_date_part
from driftwatch.table.column_types.derived import DerivedType
from driftwatch.table.column_types.inference import LIST, holds_dates, holds_lists, maps_among
from driftwatch.table.column_types.number import Number, holds_fractions
from driftwatch.table.column_types.registry import COLUMN_TYPES, infer_type, is_quantity
from driftwatch.table.column_types.text import Text
from driftwatch.table.column_types.topic_words import with_words
from driftwatch.table.column_types.vector import Vector
from driftwatch.table.columns import Column, joined
from driftwatch.table.entities import ENTITY, entity_among
from driftwatch.table.field_names import check_named_fields, check_roles
from driftwatch.table.numbered_columns import embeddings_among, with_vectors_gathered
from driftwatch.table.parsing.vector_cells import MAX_DIMENSIONS, MIN_DIMENSIONS
from driftwatch.table.rows import Rows
from driftwatch.table.schema import EMPTY_IN_REFERENCE, Schema, is_read_already
from driftwatch.table.settings import ColumnSettings, covers
from driftwatch.table.vectors import with_vector_spread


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
    features = {name: own for name, own in earlier.items() if is_read_already(name, own, raw)}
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
