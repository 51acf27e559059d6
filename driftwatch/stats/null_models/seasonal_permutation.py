"""The null model of two samples from the same hours of a day or week: a paired permutation test on those hours.

This is the within-block permutation of Winkler et al. (2015), "Multi-level block permutation".
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.stats.autocorrelation import MAX_BATCHES, Series, autocorrelation_of, autocorrelation_of_batches
from driftwatch.stats.null_models.base import MAX_FEATURE_SLOWNESS, NullDistribution, NullModel
from driftwatch.stats.null_models.block_length import allowed_for, block_lengths, first_row_of_entity, shortest_length
from driftwatch.stats.permutation import SwappedPairs
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.rows import Rows

#: The rows of the smaller sample in a batch, so that most batches hold both samples. A rule of thumb.
MIN_BATCH_ROWS = 4


@dataclass(frozen=True)
class _PhaseOrder:
    """The pooled rows in the order of their place in the day or week, cut into batches."""

    rows: Rows
    order: Ints
    reference_order: Ints  # of the reference's rows alone
    rank: Ints  # for each row, how many have an earlier phase
    batch_starts: Ints
    residual_side: Floats  # in this order, each row's sample less the mean of its batch

    @classmethod
    def of(cls, pooled: PooledSample, phase: Floats) -> Self:
        order = np.argsort(phase, kind="stable")
        batches = min(max(min(pooled.sizes) // MIN_BATCH_ROWS, 1), MAX_BATCHES)
        starts = np.arange(batches) * len(pooled) // batches
        sizes = np.diff(starts, append=len(pooled))
        side, ordered, rank = pooled.side[order], phase[order], np.empty_like(order)
        rank[order] = ordered.searchsorted(ordered)
        residual_side = side - np.repeat(np.add.reduceat(side, starts) / sizes, sizes)
        return cls(pooled.rows, order, order[side == 0], rank, starts, residual_side)


@dataclass
class SeasonalPermutation(NullModel):
    """Swaps blocks only between the same hours, so that a seasonal pattern is neither drift nor noise."""

    #: Gives each time's place in the day or week.
    phase_of: Callable[[Floats], Floats]
    #: The tests of one window fit this several times, mostly to the same rows.
    _latest: _PhaseOrder | None = field(default=None, init=False, repr=False, compare=False)

    def fit(self, pooled: PooledSample, series: Series, optional: Bools | None = None) -> NullDistribution:
        if self._latest is None or self._latest.rows is not pooled.rows:
            self._latest = _PhaseOrder.of(pooled, self.phase_of(pooled.rows.times))
        by_phase, starts = self._latest, self._latest.batch_starts
        differences = np.add.reduceat(series.take(by_phase.order, axis=1) * by_phase.residual_side, starts, axis=1)
        paired = autocorrelation_of_batches(differences, min(pooled.sizes) / len(starts), None, may_step=True)
        alone = autocorrelation_of(series.take(by_phase.reference_order, axis=1), may_step=False)

        lengths = block_lengths(pooled)
        slowness = np.minimum(paired.shortfall(lengths[-1]), alone.shortfall(lengths[-1]))
        chosen = allowed_for(slowness, optional)
        length, shortfall = shortest_length(
            lengths,
            lambda length: np.minimum(paired.shortfall(length), np.maximum(slowness, MAX_FEATURE_SLOWNESS))[chosen],
        )

        pairs = max(int(min(pooled.sizes) / length), 1)
        block = 2 * (by_phase.rank * pairs // len(pooled)) + pooled.is_current
        by_entity = 1 if pooled.schema.entity is None else _entity_design_effects(pooled, series)[chosen].max(initial=1)
        return SwappedPairs(block, slowness, shortfall * by_entity, np.tile([0.0, 1.0], pairs))


def _entity_design_effects(pooled: PooledSample, series: Series) -> Floats:
    """Gives each series' factor by which repeated entities inflate the variance of the difference in means."""
    entity, side = first_row_of_entity(pooled), pooled.is_current.astype(np.int64)
    sizes = np.array(pooled.sizes)
    design_effects = []
    for values in series:
        parts = (values - (np.bincount(side, values) / sizes)[side]) / sizes[side]
        design_effects.append((np.bincount(entity, parts) ** 2).sum() / (parts @ parts + 1e-300))
    return np.array(design_effects)
