"""Weights the reference's rows so that they look like the current ones, and tells a new base rate from new traffic.

The weights are a density ratio from a classifier (Bickel, Brückner and Scheffer, 2009, "Discriminative learning under
covariate shift"). The test of a pure shift of the base rate is this project's own.
"""

from dataclasses import dataclass

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.performance.predictions import expit, logit
from driftwatch.trees.binning import Binned
from driftwatch.trees.boosting import fit_boosted_trees

#: The trees learn from about so many rows of each sample, for so many rounds, and stop after so many idle ones.
MAX_TRAINING_ROWS, MAX_ROUNDS, PATIENCE = 5000, 16, 2
#: No row of the reference counts for more than so many. A rule of thumb.
MAX_WEIGHT = 20
#: In nats: a new base rate must explain this much of which sample a row is from, and leave less than this to the
#: trees, and to a curve in the score. Rules of thumb.
MIN_SHIFT_GAIN, MAX_TREE_GAIN, MAX_CURVE_GAIN = 5.0, 2.0, 7.0
MAX_SHIFT, SHIFT_STEPS = 3.0, 6


@dataclass(frozen=True)
class Traffic:
    """How the current rows differ from the reference's."""

    odds: Floats  # for each row, the reference's first: how much denser the current sample is there
    reference_size: int
    #: The rise in the log-odds of the positive class and its standard error, if that is all that has changed.
    shift: float = 0.0
    shift_error: float = 0.0

    def weights(self, power: float = 1.0) -> Floats:
        return np.asarray(np.minimum(self.odds[: self.reference_size] ** power, MAX_WEIGHT))


def traffic_between(
    before: Binned, after: Binned, weights: tuple[Floats, Floats], by_class: tuple[Floats, Floats] | None = None
) -> Traffic:
    """Compares two weighted samples.

    `by_class` has each row's log-odds of the positive class, and a basis for a curve in its score. With those, a new
    base rate is tried first.
    """
    sizes = len(before), len(after)
    weight = np.concatenate([own * own.sum() / (own @ own) for own in weights])  # each adds up to its effective rows
    is_current = np.repeat([0.0, 1.0], sizes)
    flat = np.full(sum(sizes), logit(np.average(is_current, weights=weight)))
    start, shift, error = _base_rate_shift(by_class[0], is_current, weight) if by_class else (flat, 0.0, 0.0)
    # Each sample is thinned by itself, and its rows weigh as much more.
    strides = np.repeat([-(-size // MAX_TRAINING_ROWS) for size in sizes], sizes)
    place = np.concatenate([np.arange(size) for size in sizes])
    fold = np.where(place % strides == 0, place // strides % 2, -1)
    both = Binned(before.bins, np.hstack([before.by_column, after.by_column]))
    thinned = weight * strides / strides.max()
    told = logit(fit_boosted_trees(both, is_current, fold, np.exp(start), thinned, MAX_ROUNDS, PATIENCE)[1])
    traffic = Traffic(np.exp(told - flat), sizes[0])
    if by_class is None:
        return traffic
    by_none, by_shift, by_trees = (weight @ (np.log1p(np.exp(own)) - is_current * own) for own in (flat, start, told))
    if by_none - by_shift < MIN_SHIFT_GAIN or by_shift - by_trees > MAX_TREE_GAIN:
        return traffic
    chance, curve = expit(start), by_class[1]
    slope = (weight * (is_current - chance)) @ curve
    by_curve = slope @ np.linalg.pinv(curve.T * (weight * chance * (1 - chance)) @ curve) @ slope / 2
    return traffic if by_curve > MAX_CURVE_GAIN else Traffic(traffic.odds, sizes[0], shift, error)


def _base_rate_shift(links: Floats, is_current: Floats, weight: Floats) -> tuple[Floats, float, float]:
    """Fits the shift d that makes the density at a row 1 - p + p·exp(d) times as high, by Fisher scoring.

    It gives each row's log-odds of being a current one, the shift, and its standard error.
    """
    positive = expit(links)
    level, shift = float(logit(np.average(is_current, weights=weight))), 0.0
    for _ in range(SHIFT_STEPS):
        ratio = 1 + positive * np.expm1(shift)
        told, lever = level + np.log(ratio), positive * np.exp(shift) / ratio
        chance = expit(told)
        miss, curvature = weight * (is_current - chance), weight * chance * (1 - chance)
        centre = curvature @ lever / curvature.sum()
        information = curvature @ (lever - centre) ** 2 + 1e-9
        step = np.clip(miss @ (lever - centre) / information, -1, 1)
        step = float(np.clip(shift + step, -MAX_SHIFT, MAX_SHIFT)) - shift
        if abs(step) < 1e-3 and abs(miss.sum()) < 1e-3 * curvature.sum():
            break
        level, shift = level + miss.sum() / curvature.sum() - centre * step, shift + step
    return told, shift, float(information**-0.5)
