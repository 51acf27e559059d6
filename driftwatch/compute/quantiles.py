"""Quantiles of values that are in order already. On few values, numpy's own spend most of their time on checks."""

from driftwatch.compute.arrays import Floats


def quantiles_of_sorted(ordered: Floats, *shares: float) -> list[float]:
    """Interpolates linearly, as `np.quantile` does.

    >>> import numpy as np
    >>> quantiles_of_sorted(np.array([1.0, 2.0, 4.0]), 0.5, 0.75, 1)
    [2.0, 3.0, 4.0]
    """
    last = len(ordered) - 1
    places = (divmod(share * last, 1) for share in shares)
    return [float((1 - part) * ordered[int(at)] + part * ordered[min(int(at) + 1, last)]) for at, part in places]
