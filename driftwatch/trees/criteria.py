"""The impurity measures that a split should lower: four entropies, and the loss of a boosting step.

The entropies are taken of smoothed class frequencies, which makes them sensitive to a node's size (Zighed, "Some
enhancements in Decision Trees", undated slides).
"""

from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from driftwatch.compute.arrays import Floats

# Compiled into kernels. This comment puts the file into the digest of their disk cache.

Entropy = Literal["shannon", "quadratic", "daroczy", "renyi"]
#: The kinds of criterion. A node's totals are its class counts or, for GRADIENT, its sums of gradients and Hessians.
SHANNON, QUADRATIC, DAROCZY, RENYI, GRADIENT = range(5)
ENTROPIES: dict[Entropy, int] = {"shannon": SHANNON, "quadratic": QUADRATIC, "daroczy": DAROCZY, "renyi": RENYI}
#: The columns of a `cost_table`.
WEIGHT, BASE, SLOPE = range(3)
#: A cost table with more rows is not cached. A rule of thumb: one of this size takes 6 MB.
MAX_CACHED_TABLE_ROWS = 2**18
#: How many cost tables are cached. A rule of thumb.
MAX_CACHED_TABLES = 12
#: λ is sought from 0 to so many times the soft size. A rule of thumb.
MAX_SMOOTHING_PER_ROW = 10.0
#: The steps of the ternary search for λ. Each keeps two thirds, so they leave 3e-11 of the range.
SMOOTHING_SEARCH_STEPS = 60
#: Stands in for zero under a logarithm or a division. It is near the smallest normal float64.
NEAR_ZERO = 1e-300


class Criterion(NamedTuple):
    """An impurity measure with its parameters, in a form that kernels can read."""

    kind: int
    smoothing: float  # λ; 0 gives the plain entropy
    beta: float = 2.0  # for Daróczy and Rényi


def entropy(counts: Floats, criterion: Criterion) -> Floats:
    """Computes the entropy of the frequencies (n_i + λ) / (n + mλ), by which a small node looks less pure.

    The classes are along the last axis.
    """
    base, slope = _line(counts.sum(axis=-1), counts.shape[-1], criterion)
    weighted = _weights(counts, criterion).sum(axis=-1)
    return np.asarray(base - slope * (np.log(weighted) if criterion.kind == RENYI else weighted))


def node_costs(counts: Floats, criterion: Criterion) -> Floats:
    """Computes each node's cost, which is its entropy times its number of rows."""
    return np.asarray(counts.sum(axis=-1) * entropy(counts, criterion))


def cost_table(criterion: Criterion, classes: int, rows: int) -> Floats:
    """Tabulates the terms of a node's cost by row count, so that the search for splits needs few logarithms."""
    size = 1 if criterion.kind == GRADIENT else 1 << rows.bit_length()
    if size > MAX_CACHED_TABLE_ROWS:
        return _table.__wrapped__(criterion, classes, rows + 1)
    return _table(criterion, classes, size)


@lru_cache(maxsize=MAX_CACHED_TABLES)
def _table(criterion: Criterion, classes: int, size: int) -> Floats:
    counts = np.arange(size, dtype=np.float64)
    base, slope = _line(np.maximum(counts, 1), classes, criterion)
    return np.column_stack([_weights(counts, criterion), counts * base, counts * slope])


def _weights(counts: Floats, criterion: Criterion) -> Floats:
    """Computes each class's term in the sum inside an entropy."""
    counts = counts + criterion.smoothing
    if criterion.kind == SHANNON:
        return np.asarray(counts * np.log(np.maximum(counts, NEAR_ZERO)))
    return np.asarray(counts ** (2 if criterion.kind == QUADRATIC else criterion.beta))


def _line(sizes: Floats, classes: int, criterion: Criterion) -> tuple[Floats | float, Floats | float]:
    """Returns the base and slope in entropy = base - slope · Σ weights. Rényi's takes the logarithm of that sum."""
    total, beta = sizes + classes * criterion.smoothing, criterion.beta
    if criterion.kind == SHANNON:
        return np.log(total), 1 / total
    if criterion.kind == RENYI:
        return np.log(total) * beta / (beta - 1), 1 / (beta - 1)
    if criterion.kind == DAROCZY:
        scale = 1 / (1 - 2 ** (1 - beta))
        return scale, scale / total**beta
    return 1.0, 1 / total**2


def shannon_costs(counts: Floats) -> Floats:
    """Computes the unsmoothed Shannon entropy of each row of class counts, times that row's total."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.asarray(-(counts * np.log(np.where(counts > 0, shares, 1))).sum(axis=1))


@cache
def criterion_for(name: Entropy, soft_size: int, classes: int, beta: float = 2.0) -> Criterion:
    """Builds a criterion with Zighed's λ, which best tells a pure node of `soft_size` rows from one a row larger.

    >>> round(criterion_for("quadratic", 2, 2).smoothing, 5)
    0.61098
    """
    plain = Criterion(SHANNON if beta == 1 and name != "quadratic" else ENTROPIES[name], 0.0, float(beta))
    if not soft_size:
        return plain
    pure = np.outer([soft_size, soft_size + 1], np.eye(max(classes, 2))[0])

    def drop(smoothing: float) -> float:
        smaller, larger = entropy(pure, plain._replace(smoothing=smoothing))
        return float(smaller - larger)

    low, high = 0.0, MAX_SMOOTHING_PER_ROW * soft_size
    for _ in range(SMOOTHING_SEARCH_STEPS):
        first, second = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (first, high) if drop(first) < drop(second) else (low, second)
    return plain._replace(smoothing=(low + high) / 2)
