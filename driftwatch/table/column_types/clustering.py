"""Groups rows by their direction, and writes the result in whole numbers.

This is spherical k-means (Dhillon and Modha, 2001, "Concept decompositions for large sparse text data using
clustering"). Sums of whole numbers do not depend on their order, so a row's group does not depend on its batch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Ints

Matrix = NDArray[np.float32]

#: A unit vector is scaled by this before it is rounded. Its products with a direction then stay exact in a float32.
UNIT = 1024
#: The rounds of k-means. Groups need not be the best there are, since there are several sets of them.
ROUNDS = 6
#: Centres are first chosen among so many rows, each as the best of so many draws. Rules of thumb.
SEEDING_ROWS, SEEDING_DRAWS = 1500, 3


def unit_rows(matrix: NDArray[Any]) -> Matrix:
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return np.asarray(matrix / np.maximum(norms, 1e-20)[:, None], np.float32)


def whole_units(matrix: NDArray[Any]) -> Matrix:
    return np.rint(unit_rows(matrix) * UNIT)


def stored(whole: NDArray[Any]) -> bytes:
    """Writes small whole numbers in little-endian 16 bits."""
    return whole.astype("<i2").tobytes()


def sums_by_group(points: Any, groups: Ints, count: int) -> Matrix:
    """Sums the rows of a dense or a sparse matrix within each group."""
    from scipy.sparse import csc_array  # it takes long to load

    members = csc_array((np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)), (count, len(groups)))
    sums = members @ points
    return np.asarray(sums if isinstance(sums, np.ndarray) else sums.toarray(), np.float32)


def centres_of(points: Any, first: Matrix) -> Matrix:
    """Moves the `first` centres to the middles of the unit rows that are nearest to each."""
    centres = first
    for _ in range(ROUNDS):
        centres = unit_rows(sums_by_group(points, (points @ centres.T).argmax(axis=1), len(centres)))
    return centres


def spread_rows(points: Matrix, count: int, random: np.random.Generator) -> Matrix:
    """Picks unit rows that lie far apart, by greedy k-means++ (Arthur and Vassilvitskii, 2007)."""
    some = points[random.permutation(len(points))[:SEEDING_ROWS]]
    columns, distances, chosen = np.ascontiguousarray(some.T), np.full(len(some), 2, np.float32), []
    for draws in random.random((count, SEEDING_DRAWS), np.float32):
        reach = np.square(distances).cumsum()
        drawn = reach[:-1].searchsorted(draws * reach[-1])
        options = np.minimum(distances, 1 - some[drawn] @ columns)
        best = options.sum(axis=1).argmin()
        distances = options[best]
        chosen.append(drawn[best])
    return some[chosen]
