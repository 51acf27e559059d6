"""The pooled sample: the reference's rows and the current rows as one table."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.compute.caching import cached_property
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema
from driftwatch.trees.binning import Binned
from driftwatch.trees.classes import Classes

#: The purposes of `PooledSample.random`. The numbers are arbitrary, but they are part of each seed.
SCAN_STREAM, FOREST_STREAM, CLASS_PAIR_STREAM, BAND_STREAM, TOPIC_STREAM, TRAINING_STREAM = 1, 2, 3, 4, 5, 6


@dataclass(frozen=True)
class PooledSample:
    """The rows of both samples, the reference's first, with their bins and classes."""

    schema: Schema
    rows: Rows
    binned: Binned
    classes: Classes
    is_current: Bools
    seed: int

    def __len__(self) -> int:
        return len(self.is_current)

    @cached_property
    def side(self) -> Floats:
        """Each row's sample as a number: 0 for the reference, 1 for the current rows."""
        return self.is_current.astype(np.float64)

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The numbers of reference rows and of current rows."""
        current = int(self.is_current.sum())
        return len(self) - current, current

    @property
    def labelled(self) -> PooledSample:
        """The rows that have a label."""
        return self if self._labelled is None else self._labelled

    @property
    def plain(self) -> PooledSample:
        """The uniform sample: all rows but those that a reservoir kept only because their class is rare."""
        return self if self._plain is None else self._plain

    # None stands for the whole: a sample that held itself would stay in memory until the garbage collector ran.
    @cached_property
    def _labelled(self) -> PooledSample | None:
        return None if (part := self.take(self.classes.codes >= 0)) is self else part

    @cached_property
    def _plain(self) -> PooledSample | None:
        return None if (part := self.take(~self.rows.stamps["extra"])) is self else part

    def take(self, kept: Bools) -> PooledSample:
        if kept.all():
            return self
        return replace(
            self,
            rows=self.rows.take(kept),
            binned=self.binned.take(kept),
            classes=self.classes.take(kept),
            is_current=self.is_current[kept],
        )

    def without(self, columns: Collection[str]) -> PooledSample:
        """Hides some columns from trees and scans. Their raw values stay in `rows`."""
        return replace(self, binned=self.binned.without(columns)) if columns else self

    def random(self, purpose: int) -> np.random.Generator:
        """Gives a seeded random stream for one purpose, so that one test's draws never move another's."""
        return np.random.default_rng([self.seed, purpose])
