"""Finds the fields that the settings name among those that the records have."""

from collections import Counter
from collections.abc import Collection, Iterable

from driftwatch.errors import InputError, did_you_mean
from driftwatch.table.columns import either
from driftwatch.table.plain_fields import public_name
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings, covers

#: The fields that an error lists. A rule of thumb.
MAX_LISTED_FIELDS = 30


def with_case_of(raw: Rows, names: Collection[str], others: Collection[str] = ()) -> Rows:
    """Renames the columns that differ from one of `names` only in letter case. Those in `others` keep their names."""
    wanted = {name.casefold(): name for name in names}
    miscased = [name for name in raw.columns if name.casefold() in wanted and name not in names and name not in others]
    columns = dict(raw.columns)
    for other_case in miscased:
        name, column = wanted[other_case.casefold()], columns.pop(other_case)
        columns[name] = either(columns[name], column) if name in columns else column
    return raw.having(columns) if miscased else raw


def as_named(raw: Rows, names: Collection[str]) -> Rows:
    """Finds those of `names` that are no column among the columns in another letter case, and renames these."""
    absent = [name for name in names if name not in raw.columns]
    return with_case_of(raw, absent, names) if absent else raw


def check_distinct(names: Iterable[str]) -> None:
    """Raises `InputError` if two columns have the same name."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f'two columns are called "{public_name(name)}"; rename one')


def check_roles(names: Collection[str], settings: ColumnSettings, place: str) -> None:
    """Raises `InputError` if the label, or another field with a role, is not among the `names`."""
    vector = settings.prediction and settings.prediction.vector
    for role, name in settings.needed_fields.items():
        if name not in names and not (vector and vector in names and covers(vector, name)):
            raise no_such_field("slices" if role.startswith("slices.") else role, name, names, place)


def check_named_fields(raw: Rows, settings: ColumnSettings, place: str) -> None:
    """Raises `InputError` if an entry of `features` or `types` matches no column."""
    for setting, patterns in (("features", settings.features or ()), ("types", settings.types)):
        for pattern in patterns:
            if settings.wants(pattern) and not any(covers(pattern, name) for name in raw.columns):
                raise no_such_field(setting, pattern, raw.columns, place)


def no_such_field(setting: str, name: str, known: Collection[str], place: str) -> InputError:
    """Makes the error for a setting that names an unknown field, with a hint that shows nothing personal."""
    known = [field for field in known if public_name(field) == field and not field.startswith("\0")]
    hint = did_you_mean(name, known) or (
        f" The fields are: {', '.join(map(shown, known[:MAX_LISTED_FIELDS]))}." if known else ""
    )
    return InputError(f'{setting}: no field "{name}" in {place}.{hint}')
