"""Estimates the autocorrelation of per-row series, and how much it inflates the variance of a sum.

The method is batch means with a truncated sum of autocorrelations; see Geyer (1992), "Practical Markov chain Monte
Carlo". The test for any autocorrelation, the truncation rule and the removal of a step are this project's own
heuristics.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Floats
from driftwatch.compute.caching import cached_property
from driftwatch.compute.kernels import inlined, kernel

#: A series is cut into at most so many batches, which bounds the cost. A rule of thumb.
MAX_BATCHES = 400
#: Lags go up to a quarter of the batches; longer ones rest on too few pairs. A rule of thumb.
BATCHES_PER_LAG = 4
#: (lags, z): a series is autocorrelated if the sum of so many lags has this z. Longer sums are more skewed. Rules of
#: thumb.
LAG_TESTS = ((1, 3.5), (4, 3.9), (16, 4.8))
#: The sum of autocorrelations is cut off where it peaks, after this many standard errors are taken off each lag. A rule
#: of thumb.
LAG_PENALTY = 0.3
#: With fewer batches, a fitted step would leave next to nothing. A rule of thumb.
MIN_BATCHES_FOR_A_STEP = 4
#: A variance under this is rounding error, and the series counts as constant.
MIN_VARIANCE = 1e-12

Series = NDArray[Any]  # series x rows


@dataclass(frozen=True)
class Autocorrelation:
    """The estimated autocorrelation function of each of several series."""

    batch_size: float  # in rows; lags count batches
    correlations: Floats  # series x lags from 1; zero where they cannot be told from chance
    batch_inflation: Floats  # for each series, a batch mean's variance over that with independent rows

    def shortfall(self, block: float) -> Floats:
        """Gives each series' factor by which permuting blocks of so many rows understates the variance of a sum."""
        if not self._is_correlated:
            return np.ones(len(self.correlations))
        kept = np.maximum(1 - self._lags * (self.batch_size / block), 0)
        shortfall = self._variance_factor / np.maximum(1 + 2 * (self.correlations @ kept), 1)
        return np.asarray(np.maximum(shortfall, 1) * self._long_range_allowance)

    @property
    def design_effect(self) -> Floats:
        """For each series, the number of its rows that are worth one independent row."""
        return np.asarray(self.batch_inflation * self._variance_factor)

    @cached_property
    def _is_correlated(self) -> bool:
        return bool(self.correlations.any())

    @cached_property
    def _lags(self) -> Floats:
        return np.arange(1.0, self.correlations.shape[1] + 1)

    @cached_property
    def _variance_factor(self) -> Floats:
        return np.asarray(1 + 2 * self.correlations.sum(axis=1))

    @cached_property
    def _long_range_allowance(self) -> Floats:
        # Autocorrelation that lasts for a good part of the sample is estimated roughly, and too low on average.
        weights = np.maximum(self.correlations, 0)
        mean_lag = weights @ self._lags / (weights.sum(axis=1) + 1e-12)
        return np.asarray(1 + 2 * mean_lag / len(self._lags))


def autocorrelation_of(series: Series, may_step: bool) -> Autocorrelation:
    """Estimates the autocorrelation of each series from its batch means.

    With `may_step`, one abrupt change of the mean is removed first, since that is drift and no autocorrelation.
    """
    rows = series.shape[1]
    batches = min(MAX_BATCHES, rows)
    means, variances = np.empty((len(series), batches)), np.empty(len(series))
    for at, own in enumerate(series):
        variances[at] = _summarise(np.ascontiguousarray(own), means[at])
    return autocorrelation_of_batches(means, rows / batches, variances, may_step)


def autocorrelation_of_batches(
    means: Floats, batch_size: float, row_variance: Floats | None, may_step: bool
) -> Autocorrelation:
    """Estimates the autocorrelation from `means`, which is series x batches."""
    correlations, squares = np.zeros((len(means), max(means.shape[1] // BATCHES_PER_LAG, 1))), np.empty(len(means))
    _correlate(np.ascontiguousarray(means), may_step, correlations, squares)
    batch_inflation = np.full(len(squares), np.nan)
    if row_variance is not None:
        np.divide(
            squares / means.shape[1] * batch_size,
            row_variance,
            out=batch_inflation,
            where=(squares > MIN_VARIANCE) & (row_variance > MIN_VARIANCE),
        )
    return Autocorrelation(batch_size, correlations, batch_inflation)


@kernel
def _summarise(values: Series, means: Floats) -> float:
    """Fills in the mean of each batch, and gives the variance of the rows."""
    total = squares = 0.0
    for batch in range(len(means)):
        start, end = batch * len(values) // len(means), (batch + 1) * len(values) // len(means)
        own = 0.0
        for row in range(start, end):
            own += values[np.uint64(row)]
        means[batch], total = own / (end - start), total + own
    for row in range(len(values)):
        squares += (values[row] - total / len(values)) ** 2
    return squares / len(values)


@kernel
def _correlate(means: Floats, may_step: bool, correlations: Floats, squares: Floats) -> None:
    """Fills in each series' sum of squares and its autocorrelations, which are zero past the cut-off."""
    batches, lags = means.shape[1], correlations.shape[1]
    values = np.empty(batches)
    for series in range(len(means)):
        _centre(means[series], may_step and batches >= MIN_BATCHES_FOR_A_STEP, values)
        squares[series] = _lagged_product(values, 0)
        total, highest, last_lag, is_significant = 0.0, -np.inf, 0, False
        for lag in range(1, lags + 1 if squares[series] > MIN_VARIANCE else 0):
            correlations[series, lag - 1] = _lagged_product(values, lag) / squares[series]
            total += correlations[series, lag - 1]
            # Short-, medium- and long-range autocorrelation each show best in a different sum of lags.
            for tested_lag, z in LAG_TESTS:
                is_significant |= lag == tested_lag and total > z * math.sqrt(tested_lag / batches)
            if total - lag * LAG_PENALTY / math.sqrt(batches) > highest:
                highest, last_lag = total - lag * LAG_PENALTY / math.sqrt(batches), lag
            if lag == LAG_TESTS[-1][0] and not is_significant:
                break
        correlations[series, last_lag if is_significant else 0 :] = 0


@inlined
def _lagged_product(values: Floats, lag: int) -> float:
    total = 0.0
    for at in range(len(values) - lag):
        total += values[at] * values[np.uint64(at + lag)]
    return total


@inlined
def _centre(means: Floats, without_step: bool, values: Floats) -> None:
    """Fills `values` with the batch means less their mean or, `without_step`, less the best-fitting step."""
    batches, mean = len(means), 0.0
    for at in range(batches):
        mean += means[at] / batches
    total = best_total = best_fit = 0.0
    before = 1
    for at in range(1, batches if without_step else 0):
        total += means[at - 1] - mean
        if total**2 > best_fit * at * (batches - at):
            best_fit, best_total, before = total**2 / (at * (batches - at)), total, at
    for at in range(batches):
        values[at] = means[at] - mean - (best_total / before if at < before else -best_total / (batches - before))
