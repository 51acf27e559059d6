"""The `ColumnType` interface: how a field of the records becomes the columns that trees and tests work on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from driftwatch.table.columns import Column

TypeName = Literal["number", "category", "boolean"]


@dataclass(frozen=True)
class ColumnType(ABC):
    """The type of one field, fitted on the reference.

    Its dataclass fields hold what it has learnt. They are stored with the reference, so they must be plain values.
    A type yields ordinary columns: one under the field's own name, or several whose names start with `FIELD.`.
    """

    #: The type's name in the setting `types` and in events.
    name: ClassVar[str]
    #: Cells that the type recognises, on which `checks.py` tries it.
    examples: ClassVar[tuple[object, ...]]

    @classmethod
    def stored_name(cls) -> str:
        """The type's name in stored states. A refinement of a type has its own, while users see the same `name`."""
        return cls.name

    @classmethod
    @abstractmethod
    def recognises(cls, field: str, raw: Column) -> bool:
        """Says whether a field with this name and these cells has the type."""

    @classmethod
    def fit(cls, raw: Column) -> Self:
        """Learns from the reference's cells whatever reading needs."""
        return cls()

    @classmethod
    def fit_beside(cls, raw: Column, later: Column | None) -> Self:
        """Learns from the reference's cells, where those of the `later` rows may be known too."""
        return cls.fit(raw)

    @abstractmethod
    def columns(self, field: str) -> dict[str, TypeName]:
        """Names the ordinary columns that the field yields, each with its type."""

    def spare_columns(self, field: str) -> list[str]:
        """Names those of its columns that are kept and may stand in a rule, but that trees and scans do without."""
        return []

    @abstractmethod
    def read(self, field: str, raw: Column) -> dict[str, Column]:
        """Gives the field's ordinary columns. Each row is read by itself, and a cell that does not fit is missing."""

    @classmethod
    def reason_to_leave_out(cls, field: str, raw: Column, later: Column | None) -> str | None:
        """Says why the field is no feature, such as an id. `later` has its cells in later rows, where any are known."""
        return None


class ScalarType(ColumnType):
    """A type whose field is one ordinary column."""

    name: ClassVar[TypeName]

    @abstractmethod
    def convert(self, raw: Column) -> Column:
        """Gives the cells in this type."""

    def columns(self, field: str) -> dict[str, TypeName]:
        return {field: self.name}

    def read(self, field: str, raw: Column) -> dict[str, Column]:
        return {field: self.convert(raw)}
