"""Splits what the traffic has cost a served model among the features.

Each reference row's influence on the metric is fitted as a sum of one effect for each feature, by backfitting (Hastie
and Tibshirani, 1986, "Generalized additive models"). A feature's part is then the move of its histogram times its
effect, as in the decomposition of Oaxaca (1973), "Male-female wage differentials in urban labor markets".
"""

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.features.distances import counts_by_part, merged_bins
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.trees.binning import Binned

BACKFITTING_ROUNDS = 3
#: An effect that noise could explain keeps this share of its size.
MIN_KEPT_EFFECT = 0.1


def effects_on(metric: str, known: ScoredRows, binned: Binned) -> Floats:
    """Gives for each bin of each feature how far the metric would move if all rows lay in it."""
    starts, effects = binned.bins.starts.tolist(), np.zeros(binned.bins.starts[-1])
    if not binned.bins.columns or not (found := known.influences([metric])):
        return effects
    weights, left = known.weights / known.weights.sum(), found[metric][1].copy()
    merged = merged_bins(binned.bins, counts_by_part(binned, np.zeros(len(binned), np.int64), 1))
    noise = float((left / weights) @ left) * float(weights @ weights)
    for _ in range(BACKFITTING_ROUNDS):
        for codes, start, end in zip(binned.by_column, starts, starts[1:], strict=False):
            places = merged[start:end] - start
            own = places.take(codes)
            mass, old = np.bincount(own, weights, end - start), effects[start:end]
            means = old + np.bincount(own, left, end - start) / mass.clip(1e-12)
            # Shrunk as by James and Stein, or a hundred idle features would each get some of the noise.
            new = means * max(1 - (np.count_nonzero(mass) - 1) * noise / max(mass @ means**2, 1e-300), MIN_KEPT_EFFECT)
            left -= weights * (new - old).take(own)
            effects[start:end] = new
    return np.asarray(effects[merged])


def parts_of(change: float, effects: Floats, binned: Binned, weights: Floats) -> dict[str, float]:
    """Splits a `change` among the features of some current rows. What no effect explains is shared in proportion."""
    if not binned.bins.columns:
        return {}
    shares = counts_by_part(binned, np.zeros(len(binned), np.int64), 1, weights / weights.sum())[0]
    parts = np.add.reduceat(shares * effects, binned.bins.starts[:-1])
    if size := np.abs(parts).sum():
        parts += (change - parts.sum()) * np.abs(parts) / size
    return dict(zip(binned.bins.names, parts.tolist(), strict=True))
