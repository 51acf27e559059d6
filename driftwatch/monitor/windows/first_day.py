"""Finds out whether a stream has a daily rhythm, where the reference is a table and the window is `auto`.

Such a window starts as a number of rows, since nothing is known of the stream. If it is only a part of the day, and
the hours differ, each night would pass for drift. So the first day is sampled beside it, and can take its place.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwatch.compute.arrays import Ints
from driftwatch.detectors.reference import Reference
from driftwatch.monitor.windows.reservoir import draws_of
from driftwatch.monitor.windows.sizing import WHOLE_DAY
from driftwatch.monitor.windows.sliding import Window
from driftwatch.table.chunk import load_all
from driftwatch.table.parsing.durations import DAY
from driftwatch.table.rows import Rows, concatenate
from driftwatch.table.schema import Schema

#: The hours differ if one column's test has a lower p-value. A rule of thumb, strict since there are many columns.
RHYTHM_LEVEL = 1e-6
#: A column's bins are merged into about so many of equal size for that test.
RHYTHM_BINS = 8


@dataclass
class FirstDay:
    """A window of a day that is filled, but not judged."""

    window: Window

    @classmethod
    def empty(cls, schema: Schema) -> Self:
        return cls(Window(WHOLE_DAY, schema.label, 0, math.nan, keeps_gaps=False, width=max(len(schema.names), 1)))

    @property
    def is_whole(self) -> bool:
        return self.window.end - WHOLE_DAY.hop - self.window.origin >= DAY

    def add(self, rows: Rows) -> None:
        """Takes the next typed rows of the stream."""
        rows = rows.take(~np.isnan(rows.times))
        if len(rows) and self.window.awaits_time:
            self.window.start_at(float(rows.times[0]))
        while len(rows):
            count = int(np.searchsorted(rows.times, self.window.end))
            self.window.add(rows.take(slice(count)), lambda typed: typed)
            if len(rows := rows.take(slice(count, None))):
                self.window.slide(float(rows.times[0]))

    def has_a_rhythm(self, reference: Reference) -> bool:
        """Says whether the label or a feature differs between the day's hops, by Pearson's chi-square test."""
        hops = [rows.take(draws_of(rows) < rows.stamps["rate"]) for rows in load_all(self.window.closed)]
        rows, hop = concatenate(hops), np.repeat(np.arange(len(hops)), list(map(len, hops)))
        columns = [*reference.bins.apply(rows).by_column, reference.classes_of(rows).codes + 1]
        return any(_p_value_of_independence(hop, codes.astype(np.int64)) < RHYTHM_LEVEL for codes in columns)


def _p_value_of_independence(hop: Ints, codes: Ints) -> float:
    from scipy.special import chdtrc  # slow to import, and seldom needed

    counts = np.bincount(codes)
    merged = (np.cumsum(counts) - counts / 2) * RHYTHM_BINS // (len(codes) + 1)
    table = np.zeros((hop.max(initial=0) + 1, RHYTHM_BINS))
    np.add.at(table, (hop, merged.astype(np.int64)[codes]), 1)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(len(codes), 1)
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    return float(chdtrc(freedom, ((table - expected) ** 2 / expected).sum())) if freedom > 0 else 1.0
