"""The rows that a served model is held against where the reference has no predictions, as a training table has none."""

from dataclasses import dataclass

import numpy as np

from driftwatch.table.chunk import Chunk
from driftwatch.table.column_types.number import holds_fractions
from driftwatch.table.columns import Numbers
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: A window by time need not be full to serve, once it has so many rows. A rule of thumb.
ENOUGH_ROWS = 5000
#: It must have a prediction in this share of them, and in so many.
MIN_FILLED_SHARE, MIN_FILLED_ROWS = 0.1, 50
GATHERING = "the reference has no predictions, and the model's first window is being gathered"


def version_in(rows: Rows, field: str | None) -> str | None:
    """Gives the model version that served most of the rows, or None if no field names it."""
    return None if field is None else next(iter(rows.categories(field).counts()), None)


@dataclass
class ModelBaseline:
    """The stream's first full window with predictions. No later model version replaces it."""

    chunk: Chunk | None = None

    @property
    def rows(self) -> Rows:
        assert self.chunk
        return self.chunk.load()

    def takes(self, window: Rows, schema: Schema, is_full: bool) -> bool:
        """Makes a window the baseline if it will do, and there is none yet, or only one without labels."""
        if not (is_full or len(window) >= ENOUGH_ROWS) or not _has_enough(window, schema.prediction_fields):
            return False
        label = [schema.label or ""]
        if self.has_predictions(schema) and (_has_enough(self.rows, label) or not _has_enough(window, label)):
            return False
        rows = window.only(schema.names)
        scores = (name for name in schema.prediction_fields if holds_fractions(rows.column(name)))
        self.chunk = Chunk(rows.having({**rows.columns, **{name: rows.column(name).as_numbers() for name in scores}}))
        return True

    def has_predictions(self, schema: Schema) -> bool:
        return self.chunk is not None and set(schema.prediction_fields) <= self.chunk.load().columns.keys()

    def typed(self, window: Rows, schema: Schema) -> Rows:
        """Reads a window's predictions as numbers where the baseline's are."""
        numbers = (name for name in schema.prediction_fields if isinstance(self.rows.column(name), Numbers))
        return window.having({**window.columns, **{name: window.column(name).as_numbers() for name in numbers}})

    def lent_to(self, rows: Rows, schema: Schema) -> Rows:
        """Gives a reference's rows the baseline's predictions, which can then be tested for faults like any column."""
        own = self.rows.take(np.arange(len(rows)) % len(self.rows))
        return rows.having({**rows.columns, **{name: own.column(name) for name in schema.prediction_fields}})


def _has_enough(rows: Rows, fields: list[str]) -> bool:
    filled = min(int((~rows.column(name).missing).sum()) for name in fields)
    return filled >= max(MIN_FILLED_ROWS, MIN_FILLED_SHARE * len(rows))
