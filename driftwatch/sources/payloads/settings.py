"""The setting `payload`, and all else that decides how one stream's messages become rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from driftwatch.settings import Settings

PayloadFormat = Literal["open_inference", "seldon", "mlflow", "tensorflow_serving", "sagemaker", "rows"]
Side = Literal["request", "response"]


class PayloadSettings(Settings):
    """The format of messages that are no flat records."""

    format: PayloadFormat = "rows"
    rows: str | None = None  # the dotted path to the list; by default the message is that list
    columns: tuple[Annotated[str, Field(min_length=1)], ...] = ()  # the names of a bare array's values

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.rows and self.format != "rows":
            raise ValueError(f"`rows` is for plain JSON; the format {self.format} knows where its rows are")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("`columns` has a name twice")
        return self

    @property
    def is_protocol(self) -> bool:
        """Whether it is a server's own, in which all but the inputs is only read where a setting names it."""
        return self.format != "rows"

    def to_plain(self) -> Any:
        """Gives it as a config has it."""
        own = self.model_dump(mode="json", exclude_defaults=True)
        return own if self.rows or self.columns else self.format


def _expanded(given: Any) -> Any:
    return {"format": given} if isinstance(given, str) else given


#: The setting, whose short form only names a format.
Payload = Annotated[
    PayloadSettings | None, BeforeValidator(_expanded, json_schema_input_type=PayloadFormat | PayloadSettings | None)
]


@dataclass(frozen=True)
class Unpacking:
    """How to turn one stream's messages into rows."""

    payload: PayloadSettings | None  # None for flat records
    side: Side | None = "request"  # None for outcomes
    #: Whether requests and responses come in this one stream.
    has_both_sides: bool = False
    #: Whether a message that lacks the path `rows` is one record, as where the path is only a guess.
    may_be_flat: bool = False
    #: Whether requests are joined with responses, for which rows keep their message's timestamp.
    has_responses: bool = False
    #: In a stream with both sides, how those of the other are read.
    other: "Unpacking | None" = None
    #: The fields that the settings name. None reads all fields of the messages, to show them.
    named: frozenset[str] | None = None
    #: The fields that rows are joined by.
    keys: tuple[str, ...] = ()
    #: The fields of the model's output, and for one that is a vector the field of each of its values.
    predictions: tuple[str, ...] = ()
    vectors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def is_named(self, name: str) -> bool:
        """Says whether the settings name a field, or one that is nested under it."""
        name = name.casefold()
        return self.named is None or any(f"{own.casefold()}.".startswith(f"{name}.") for own in self.named)
