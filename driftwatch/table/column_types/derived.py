"""What the types `text` and `vector` share: topics, and the distance from all that the reference had.

A topic is a group of like rows. One division into topics is an ordinary column. Any one division cuts some real topic
in two, so there are several more, as spare columns that only the test of topics reads.
"""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Ints
from driftwatch.table.column_types.base import ColumnType, TypeName
from driftwatch.table.columns import Categories, Column, Numbers, joined

#: Topics are learnt from at most so many rows, and have on average at least so many of them. Rules of thumb.
MAX_FITTED_ROWS, MIN_TOPIC_ROWS = 8000, 30
#: A row is unlike the reference if it is further from it than this share of the reference's own rows.
FAR_QUANTILE = 0.98
#: Copies of a cell all fall into one half of the reference. What so many rows have is known to both. A rule of thumb.
MIN_COPIES = 10
#: So many distinct cells are read at a time, which bounds the memory.
CELLS_AT_A_TIME = 1000
SOUND = "none"


class Reading(NamedTuple):
    """The columns of some cells. A topic is -1 where a cell has none."""

    topics: Ints  # cells x divisions, each numbered from 0
    others: dict[str, Column]  # with the flaw


@dataclass(frozen=True, repr=False)
class DerivedType(ColumnType):
    """A type whose columns no record has: they are worked out from a cell by what the reference has taught."""

    #: The number of topics in each division.
    topic_counts: tuple[int, ...] = ()
    #: Beyond this distance, a row is unlike anything in the reference.
    far: float = 1.0
    #: The text field whose words name the topics, and for each topic in turn its words.
    named_by: str | None = None
    words: tuple[tuple[str, ...], ...] = ()

    #: The most topics in each division. The first is the ordinary column.
    DIVISIONS: ClassVar[tuple[int, ...]]
    #: The columns besides the topics and the flaw. The first is the distance.
    OTHER_COLUMNS: ClassVar[dict[str, TypeName]]

    @classmethod
    def fit(cls, raw: Column) -> Self:
        return cls.fit_beside(raw, None)

    @classmethod
    def fit_beside(cls, raw: Column, later: Column | None) -> Self:
        """Learns the topics from the `later` rows too, as bins are, and the distance from the reference alone."""
        both = joined([raw.as_text(), later.as_text()]) if later else raw
        return cls._learn(spaced_cells(raw, MAX_FITTED_ROWS), spaced_cells(both, MAX_FITTED_ROWS) if later else None)

    @classmethod
    def counts_for(cls, rows: int) -> tuple[int, ...]:
        share = min(rows / MIN_TOPIC_ROWS / max(cls.DIVISIONS), 1)
        return tuple(max(round(share * count), 1) for count in cls.DIVISIONS)

    def columns(self, field: str) -> dict[str, TypeName]:
        others = {f"{field}.{name}": kind for name, kind in self.OTHER_COLUMNS.items()}
        return {f"{field}.topic": "category", **others, **dict.fromkeys(self.spare_columns(field), "category")}

    def spare_columns(self, field: str) -> list[str]:
        return [*self.topic_columns(field)[1:], f"{field}.flaw"]

    def topic_columns(self, field: str) -> list[str]:
        return [f"{field}.topic", *(f"{field}.topic.{at}" for at in range(2, len(self.topic_counts) + 1))]

    def read(self, field: str, raw: Column) -> dict[str, Column]:
        text = raw.as_text().compacted()
        starts = range(0, len(text.names), CELLS_AT_A_TIME) if text.names else [0]
        parts = [self._read(list(text.names[at : at + CELLS_AT_A_TIME])) for at in starts]
        topics, firsts = np.concatenate([each.topics for each in parts]), np.cumsum([1, *self.topic_counts]).tolist()
        columns: dict[str, Column] = {
            name: Categories(np.append(codes, -1).take(text.codes), list(map(str, range(first, end))))
            for name, codes, (first, end) in zip(self.topic_columns(field), topics.T, pairwise(firsts), strict=True)
        }
        for name, last in parts[-1].others.items():
            nothing = Numbers(np.array([np.nan])) if isinstance(last, Numbers) else Categories(np.array([-1]), [])
            columns[f"{field}.{name}"] = joined([*(each.others[name] for each in parts), nothing]).take(text.codes)
        return {name: columns[name] for name in self.columns(field)}

    def _nearest(self, likeness: NDArray[Any]) -> Ints:
        """Picks each row's topic in each division, given its likeness to all topics."""
        bounds = pairwise(np.cumsum([0, *self.topic_counts]).tolist())
        return np.stack([likeness[:, first:end].argmax(axis=1) for first, end in bounds], axis=1)

    @classmethod
    @abstractmethod
    def _learn(cls, reference: list[str], both: list[str] | None) -> Self:
        """Learns from the cells of some of the reference's rows, and the topics from those of `both` samples if any."""

    @abstractmethod
    def _read(self, cells: list[str]) -> Reading:
        """Reads distinct cells, each by itself."""


def spaced_cells(column: Column, most: int) -> list[str]:
    """Gives the cells of up to so many rows that have one, evenly spaced."""
    text = column.as_text()
    codes = text.present
    places = np.linspace(0, len(codes), min(most, len(codes)), endpoint=False).astype(np.int64)
    return [text.names[code] for code in codes[places].tolist()]
