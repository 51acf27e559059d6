"""The settings that say which fields of a record are features, and which have a role such as the label."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, field_validator, model_validator

from driftwatch.settings import Settings
from driftwatch.table.column_types.registry import COLUMN_TYPES
from driftwatch.table.field_meanings import is_personal_field
from driftwatch.table.places import PLACE_PREFIX
from driftwatch.table.plain_fields import is_data_as_key
from driftwatch.table.prediction_settings import PredictionSettings, expanded_prediction

if TYPE_CHECKING:
    ColumnTypeName = str
else:
    ColumnTypeName = Literal[tuple(each.name for each in COLUMN_TYPES.values())]
ROLES = ("label", "entity", "time", "model_version")
#: What the label join adds to a record: its hashed key, and how long its label took or how long it has waited for one.
#: No user's field has such a name, since NUL is not read.
CARRIED_COLUMNS = KEY_COLUMN, WAIT_COLUMN = "\0key", "\0wait"
#: Each window is measured again for every slice, so their columns are bounded. A rule of thumb.
MAX_SLICE_COLUMNS = 10


class ColumnSettings(Settings):
    """The roles, types and privacy of a record's fields, as the user has set them."""

    label: str | None = None
    prediction: PredictionSettings | None = None
    entity: str | None = None
    time: str | None = None
    model_version: str | None = None
    features: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    types: dict[str, ColumnTypeName] = {}
    redact: tuple[str, ...] = ()  # watched, but their values are never shown
    show: tuple[str, ...] = ()  # shown, although they are not plainly no person's
    slices: tuple[str, ...] = Field((), max_length=MAX_SLICE_COLUMNS)  # each of their values gets its own figures

    @field_validator("types", mode="before")
    @classmethod
    def _from_pairs(cls, given: object) -> object:
        """Accepts the types as the command line gives them, as in `zip=category`."""
        return dict(str(pair).rpartition("=")[::2] for pair in given) if isinstance(given, list) else given

    @field_validator("prediction", mode="before", json_schema_input_type=str | PredictionSettings | None)
    @classmethod
    def _short_form_of_prediction(cls, given: object) -> object:
        return expanded_prediction(given)

    @model_validator(mode="after")
    def _one_use_for_a_field(self) -> Self:
        names = [*self.roles.values(), *set(self.features or ())]
        for role, name in self.roles.items():
            if names.count(name) > 1:
                raise ValueError(f'"{name}" is the {role}, so it cannot be a feature or have another use too')
        for role in ("label", "time", "entity"):
            if getattr(self, role) in self.slices:
                raise ValueError(f'slices: "{getattr(self, role)}" is the {role}, by which the rows cannot be sliced')
        return self

    @property
    def roles(self) -> dict[str, str]:
        """The fields that are not features, by the setting that names them."""
        named = {role: name for role in ROLES if (name := getattr(self, role)) is not None}
        return named | self.prediction.fields if self.prediction else named

    @property
    def needed_fields(self) -> dict[str, str]:
        """The fields that are read whatever `features` and `ignore` say: those with a role, of costs and of slices."""
        sliced = {f"slices.{at}": name for at, name in enumerate(self.slices)}
        return self.roles | (self.prediction.cost_fields if self.prediction else {}) | sliced

    def redacts(self, name: str) -> bool:
        """Says whether `redact` covers a field. With the label it covers the prediction, which has the same values."""
        is_output = self.prediction and name in self.prediction.fields.values()
        names = (name, self.label) if is_output and self.label else (name,)
        return any(covers(pattern, each) for pattern in self.redact for each in names)

    def shows(self, name: str) -> bool:
        """Says whether the user vouches for a field's name and values. `redact` overrules that."""
        return any(covers(pattern, name) for pattern in self.show) and not self.redacts(name)

    @property
    def named_fields(self) -> list[str]:
        """The fields, and the patterns, that the records must have."""
        return [*self.needed_fields.values(), *self.types, *(self.features or ())]

    def hides(self, name: str) -> bool:
        """Says whether all of a field's values must be redacted, however plain they are."""
        return self.redacts(name) or ((is_personal_field(name) or name == self.entity) and not self.shows(name))

    def mentions(self, name: str) -> bool:
        """Says whether the settings spell out a field's name or show it, so that the name is no secret."""
        return self.insists_on(name) or name in self.roles.values() or self.shows(name)

    def ignores(self, name: str) -> bool:
        """Says whether a field is dropped unread. `ignore` does not reach the label and the other roles."""
        return self._excludes(name) and not self.needs(name)

    def is_candidate(self, name: str) -> bool:
        """Says whether the settings let this field be a feature."""
        if name in self.roles.values() or self._excludes(name) or (self.prediction and name == self.prediction.vector):
            return False
        return self.features is None or any(covers(pattern, name) for pattern in self.features)

    def insists_on(self, name: str) -> bool:
        """Says whether `features` or `types` names a field, which is then watched even if it looks like an id."""
        return name in (self.features or ()) or name in self.types

    def wants(self, name: str) -> bool:
        """Says whether a field, or one nested under it, has any use."""
        if self.is_candidate(name) or self.needs(name):
            return True
        return not self.ignores(name) and any(
            covers(name, pattern) or "*" in pattern for pattern in self.features or ()
        )

    def needs(self, name: str) -> bool:
        """Says whether a field, or one nested under it, has a role or holds a cost."""
        return any(covers(name, needed) for needed in self.needed_fields.values())

    def _excludes(self, name: str) -> bool:
        is_data = is_data_as_key(name) and not self.mentions(name)
        is_carried = name in CARRIED_COLUMNS or name.startswith(PLACE_PREFIX)
        return is_data or is_carried or any(covers(pattern, name) for pattern in self.ignore)


def covers(pattern: str, name: str) -> bool:
    """Says whether a pattern matches a field, in any letter case.

    `user` covers `user` and `user.age`, and `debug_*` covers `debug_level`.
    """
    pattern, name = pattern.casefold(), name.casefold()
    return name == pattern or name.startswith(f"{pattern}.") or ("*" in pattern and fnmatchcase(name, pattern))
