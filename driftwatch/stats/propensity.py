"""Tests whether a per-row value differs between the samples, within strata of like rows.

A row's propensity is its chance of being a current row, estimated by its stratum's share of those: the
subclassification of Rosenbaum and Rubin (1983), "The central role of the propensity score in observational studies for
causal effects". The statistic is the sum of value x propensity residual, as in Shah and Peters (2020), "The hardness of
conditional independence testing and the generalised covariance measure". The null distribution of the sum comes from a
`NullModel`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.compute.kernels import inlined, kernel
from driftwatch.stats.null_models.base import NullDistribution
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.columns import tally_of
from driftwatch.trees.histogram import Packed, packed_pair, units_for

#: A stratum that is more times denser than this in the current sample has no counterpart in the reference. A rule of
#: thumb.
MAX_DENSITY_RATIO = 20


@dataclass(frozen=True)
class Evidence:
    """Each row's term in the test statistic, which is positive where the current sample has more of something."""

    observed: Floats
    scale: Floats  # times its block's multiplier, this is the row's evidence in a permutation
    variance: Floats  # of a row's evidence without drift

    @cached_property
    def pairs(self) -> Floats:
        """Each row's evidence and its share of a sum's variance, as rows x 2.

        That share is the mean of the observed and the expected square. The observed one alone fails for a rare class.
        """
        return _paired(self.observed, self.variance).T

    def permuted(self, multipliers: Floats, null: NullDistribution) -> Packed:
        """Gives the `pairs` under one permutation, packed for the scan."""
        values, first_unit, second_unit = _permuted(self.scale, self.variance, multipliers, null.block_of_row)
        # Scaling the permutations up, not the observed score down, keeps the penalty for a condition the same in both.
        return Packed(values, first_unit * math.sqrt(null.inflation), second_unit)


@kernel
def _paired(evidence: Floats, variance: Floats) -> Floats:
    pairs = np.empty((2, len(evidence)))
    for row in range(len(evidence)):
        pairs[0, row], pairs[1, row] = evidence[row], _variance_share(evidence[row], variance[row])
    return pairs


@kernel
def _permuted(scale: Floats, variance: Floats, multipliers: Floats, block_of_row: Ints) -> tuple[Ints, float, float]:
    """Gives the packed pairs of each row's evidence under its block's multiplier, and their two units."""
    evidence, firsts, seconds = np.empty(len(scale)), 0.0, 0.0
    for row in range(len(scale)):
        evidence[row] = scale[row] * multipliers[np.uint64(block_of_row[row])]
    for row in range(len(scale)):
        firsts, seconds = firsts + abs(evidence[row]), seconds + _variance_share(evidence[row], variance[row])
    values, units = np.empty(len(scale), np.int64), units_for(firsts, seconds)
    for row in range(len(scale)):
        values[row] = packed_pair(evidence[row], _variance_share(evidence[row], variance[row]), units)
    return values, units[0], units[1]


@inlined
def _variance_share(evidence: float, variance: float) -> float:
    return (evidence * evidence + variance) / 2


@dataclass(frozen=True)
class Contrast:
    """A comparison of the two samples within strata, under a null distribution."""

    pooled: PooledSample
    null: NullDistribution
    #: Rows are compared only within their stratum; -1 leaves a row out.
    strata: Ints

    @classmethod
    def plain(cls, pooled: PooledSample, null: NullDistribution) -> Contrast:
        """Compares within the null distribution's own strata only."""
        return cls(pooled, null, null.strata)

    def within(self, groups: Ints) -> Contrast:
        """Divides each stratum further by `groups`."""
        return replace(self, strata=np.where(self.strata < 0, -1, self.strata * (groups.max() + 1) + groups))

    def excluding(self, rows: Bools) -> Contrast:
        return replace(self, strata=np.where(rows, -1, self.strata))

    def comparable(self) -> Contrast:
        """Leaves out the strata in which the current rows have no counterpart in the reference."""
        return self.excluding(~has_counterpart(self.pooled, self.strata + 1))

    @property
    def share(self) -> float:
        """The share of the current rows that take part in the comparison."""
        return float(np.mean(self.strata[self.pooled.is_current] >= 0))

    @cached_property
    def propensity(self) -> Floats:
        """Each row's chance of being a current one, given its stratum. A row that is left out has no residual."""
        return np.where(self.strata < 0, self.pooled.side, self._stratum_mean(self.pooled.side))

    @cached_property
    def propensity_residual(self) -> Floats:
        return self.pooled.side - self.propensity

    @cached_property
    def propensity_variance(self) -> Floats:
        """The Bernoulli variance of each row's sample, given its stratum."""
        return self.propensity * (1 - self.propensity)

    @cached_property
    def residual_scale(self) -> Floats:
        """The factor that gives a block's multiplier the variance of each row's propensity residual."""
        return np.sqrt(self.propensity_variance / self.null.side_variance)

    @cached_property
    def _variance_weights(self) -> Floats:
        """The weights that turn a value's square into its share of a sum's variance, as in `Evidence.pairs`."""
        return (self.propensity_residual**2 + self.propensity_variance) / 2

    def centred(self, values: Floats | Bools) -> Floats:
        """Subtracts from each value the mean of its stratum."""
        return values - self._stratum_mean(values)

    def evidence(self, values: Floats) -> Evidence:
        """Gives each row's term in the test of whether `values` are higher in the current sample."""
        return Evidence(
            values * self.propensity_residual, values * self.residual_scale, values**2 * self.propensity_variance
        )

    def z(self, values: Floats | Bools) -> float:
        """Gives a score that is standard normal without drift, and positive if the current `values` are higher."""
        centred = self.centred(values)
        total, variance = float(centred @ self.propensity_residual), float((centred * centred) @ self._variance_weights)
        return self.null.z(total, variance, centred * self.residual_scale)

    @property
    def effective_rows(self) -> float:
        """The rows that a difference in means rests on. Without strata that is 1 / (1 / reference + 1 / current)."""
        return float(self.propensity_variance.sum())

    def standard_error(self, values: Floats | Bools) -> float:
        """Gives that of the difference between the samples' means, which is infinite if the blocks cannot tell."""
        centred = self.centred(values)
        variance = float((centred * centred) @ self._variance_weights)
        z = self.null.z(math.sqrt(variance), variance, centred * self.residual_scale)
        return math.sqrt(variance) / z / self.effective_rows if z > 0 else math.inf

    def size_of(self, values: Floats | Bools) -> float:
        """Gives the effect size of the difference in `values`, as a squared Hellinger distance."""
        # For a small change, z² is 8 x rows x the variance of the sides x the squared Hellinger distance.
        evidence = self.evidence(self.centred(values))
        variance = evidence.variance.sum()
        return (
            float(evidence.observed.sum() ** 2 / variance / (8 * len(values) * self.null.side_variance))
            if variance
            else 0.0
        )

    def take(self, kept: Bools) -> Contrast:
        return Contrast(self.pooled.take(kept), self.null.take(kept), self.strata[kept])

    def _stratum_mean(self, values: Floats | Bools) -> Floats:
        return _group_means(self.strata, self._stratum_sizes, np.ascontiguousarray(values, np.float64))

    @cached_property
    def _stratum_sizes(self) -> Ints:
        return tally_of(self.strata + 1, self.strata.max(initial=-1) + 2)


@kernel
def _group_means(groups: Ints, sizes: Ints, values: Floats) -> Floats:
    """Gives each row the mean of its group. Groups are numbered from -1."""
    sums, means = np.zeros((4, len(sizes))), np.empty(len(values))  # four, so that a run does not wait on itself
    for row in range(len(values)):
        sums[row & 3, np.uint64(groups[row] + 1)] += values[row]
    for group in range(len(sizes)):
        sums[0, group] = (sums[0, group] + sums[1, group] + sums[2, group] + sums[3, group]) / max(sizes[group], 1)
    for row in range(len(values)):
        means[row] = sums[0, np.uint64(groups[row] + 1)]
    return means


def has_counterpart(pooled: PooledSample, strata: Ints) -> Bools:
    """Marks the rows whose stratum has enough of the reference's rows to be compared."""
    reference, current = (tally_of(own, strata.max() + 1) for own in np.split(strata, [pooled.sizes[0]]))
    return (current / pooled.sizes[1] <= MAX_DENSITY_RATIO * reference / pooled.sizes[0]).take(strata)


def tail(z: float) -> float:
    """Gives the chance of a standard normal score above `z`, which is its one-sided p-value."""
    return math.erfc(z / math.sqrt(2)) / 2
