"""A window as the watch over a served model sees it."""

from dataclasses import dataclass

from driftwatch.monitor.lanes import Lane
from driftwatch.table.rows import Rows


@dataclass(frozen=True)
class ModelWindow:
    """A window of one lane, with its place in the stream."""

    lane: Lane
    rows: Rows
    start: float
    end: float
    row: int  # at which it closed
    time: float | None
    is_part_of_a_day: bool  # against a reference of all hours, which it cannot be matched with

    @property
    def first_row(self) -> int:
        return int(self.rows.stamps["row"][0])

    @property
    def has_labels(self) -> bool:
        """Whether its rows have all the labels that they will get."""
        return self.lane is not Lane.ARRIVAL
