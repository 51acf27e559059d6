"""The anchor: periods of the reference, and perhaps some quiet ones right after it, with a model of their labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from driftwatch.compute.arrays import Ints
from driftwatch.compute.caching import cached_property
from driftwatch.detectors.history.periods import MAX_PERIOD_ROWS, History, PastPeriod
from driftwatch.detectors.history.residuals import LabelModels, fitted_models
from driftwatch.table.columns import Selection
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: A sample is cut into so many periods, which for a week are about its days. Each must have so many rows.
SAMPLE_PERIODS, MIN_SAMPLE_PERIOD_ROWS = 7, 100


@dataclass(frozen=True)
class Anchor:
    """The periods that later ones are held against, so that a slow change never becomes the norm."""

    schema: Schema
    parts: Sequence[Rows]

    @cached_property
    def history(self) -> History:
        return History.of(self.schema, [part.only(self.schema.names) for part in self.parts])

    @property
    def classes(self) -> Collection[str]:
        return self.history.column(str(self.schema.label)).as_text().counts()

    @cached_property
    def models(self) -> LabelModels:
        return fitted_models(self.history, len(self.parts))

    def add_residuals(self, anchored: History) -> None:
        """Gives residuals to a history that begins with these periods."""
        anchored.periods[: len(self.parts)] = self._with_residuals
        self.models.add_residuals(anchored, len(self.parts))

    @cached_property
    def _with_residuals(self) -> list[PastPeriod]:
        history = History(self.schema, self.history.periods, anchor_periods=len(self.parts))
        self.models.add_residuals(history, 0)
        return history.periods


def periods_of(rows: Rows) -> list[Rows]:
    """Cuts a sample into periods of equal size, each thinned evenly. A small sample gives none."""
    places = np.flatnonzero(~rows.stamps["extra"])
    if len(places) < SAMPLE_PERIODS * MIN_SAMPLE_PERIOD_ROWS:
        return []
    parts = (part[:: -(-len(part) // MAX_PERIOD_ROWS)] for part in np.array_split(places, SAMPLE_PERIODS))
    return [rows.take(_as_run(part)).stamped(weight=1) for part in parts]


def _as_run(places: Ints) -> Selection:
    """Turns rising places without a gap into a slice, which takes rows without copying them."""
    return slice(int(places[0]), int(places[-1]) + 1) if places[-1] - places[0] < len(places) else places
