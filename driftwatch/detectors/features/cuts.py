"""Chooses the round numbers at which a numeric column is cut into slices."""

import numpy as np

from driftwatch.detectors.features.distances import MAX_SINGLE_VALUES, RANGES
from driftwatch.rules.rounding import roundest
from driftwatch.table.columns import Numbers
from driftwatch.table.rows import Rows

Cuts = tuple[float, ...]

#: To land on a round number, a cut may move by this part of a range's rows. A rule of thumb.
CUT_SLACK = 0.3


def cuts_of(column: Numbers) -> Cuts:
    """Cuts between a column's few values, or else near its deciles."""
    distinct = np.unique(values := column.present)
    if len(distinct) <= MAX_SINGLE_VALUES:
        return tuple(map(roundest, distinct[:-1].tolist(), distinct[1:].tolist()))
    shares = (np.arange(1, RANGES) + np.array([[-CUT_SLACK], [CUT_SLACK]])) / RANGES
    lows, highs = np.quantile(values, shares, method="inverted_cdf").tolist()
    return tuple(sorted({roundest(low, high) if low < high else low for low, high in zip(lows, highs, strict=True)}))


def cuts_in(rows: Rows, names: tuple[str, ...]) -> dict[str, Cuts]:
    """Cuts those of some columns that hold numbers. Rows that only oversampling kept do not count."""
    columns = {name: rows.column(name).take(~rows.stamps["extra"]) for name in names}
    return {name: cuts_of(own) for name, own in columns.items() if isinstance(own, Numbers)}
