"""Spreads a field that holds a vector of class probabilities over one column for each class."""

import math

import numpy as np

from driftwatch.table.columns import Numbers
from driftwatch.table.parsing.cells import COMPOUND, number_in
from driftwatch.table.prediction_settings import PredictionSettings
from driftwatch.table.rows import Rows


def with_vector_spread(raw: Rows, prediction: PredictionSettings | None) -> Rows:
    """Replaces the prediction's vector by its parts. One of another length is missing in all of them."""
    if not (prediction and (name := prediction.vector)) or (cells := raw.column(name)).missing.all():
        return raw
    text, width = cells.as_text().compacted(), len(prediction.classes)
    parts = np.array([*(_numbers_in(each, width) for each in text.names), [math.nan] * width]).T
    spread = {
        field: Numbers(own.take(text.codes)) for field, own in zip(prediction.class_fields.values(), parts, strict=True)
    }
    return raw.having({**{key: own for key, own in raw.columns.items() if key != name}, **spread})


def _numbers_in(text: str, width: int) -> list[float]:
    """Reads a list as a record has it, or as a CSV file does: `[0.2, 0.8]`, `{0.2,0.8}` or `[0.2 0.8]`."""
    numbers = list(map(number_in, text.removeprefix(COMPOUND).strip("[]{}()").replace(",", " ").split()))
    return numbers if len(numbers) == width else [math.nan] * width
