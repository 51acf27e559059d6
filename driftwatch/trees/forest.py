"""Predicts class probabilities out of sample with a forest whose cost hardly grows with the number of classes.

The trees are extremely randomised (Geurts, Ernst and Wehenkel, 2006, "Extremely randomized trees") and use the Gini
impurity. Cutting at a random row's bin, and holding out whole blocks of rows, are this project's own choices.
"""

import math
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Bools, Codes, Floats, Ints
from driftwatch.compute.kernels import kernel
from driftwatch.trees.binning import Binned
from driftwatch.trees.grower import divide


class ForestSize(NamedTuple):
    trees: int  # trees that each see fewer rows than their share are fewer, for as many votes a row
    training_share: float  # of the blocks, those that a tree learns from; it predicts the others


#: The usual forest. A rule of thumb.
FULL_FOREST = ForestSize(trees=120, training_share=0.7)
#: One that takes a seventh of the time. With so few trees, more votes for each row count for more than larger trees.
SMALL_FOREST = ForestSize(trees=24, training_share=0.4)
#: The most rows that a tree learns from, past which more cost much and add little. A rule of thumb.
MAX_ROWS_PER_TREE = 20_000
#: The overall class shares count as one part in so many of a vote, so that no probability is 0. A rule of thumb.
PRIOR_VOTE_PARTS = 10
#: The random numbers drawn for a tree, which are reused when they run out. A rule of thumb.
DRAWS_PER_TREE = 4096
#: A node with fewer rows is not split. A rule of thumb.
MIN_ROWS_TO_SPLIT = 3
#: A random split may leave one side empty, so up to so many are drawn for each one wanted. A rule of thumb.
MAX_ATTEMPTS_PER_SPLIT = 5
U = np.uint64


def forest_probabilities(
    binned: Binned, classes: Ints, width: int, block: Ints, random: np.random.Generator, size: ForestSize = FULL_FOREST
) -> Floats:
    """Predicts each row's class probabilities, as rows x classes, by the trees that did not learn from its block.

    No tree learns from block -1.
    """
    votes = np.tile(np.bincount(classes, minlength=width) / len(classes) / PRIOR_VOTE_PARTS, (len(classes), 1))
    candidates = max(math.isqrt(len(binned.by_column)), 2)
    share = min(size.training_share, MAX_ROWS_PER_TREE / len(classes))
    for _ in range(round(size.trees * (1 - size.training_share) / (1 - share))):
        trains = (random.random(block.max() + 1) < share)[block] & (block >= 0)
        if trains.any():
            draws = random.random(DRAWS_PER_TREE)
            _vote(
                binned.by_column,
                binned.bins.ordered,
                classes,
                np.flatnonzero(trains),
                np.flatnonzero(~trains),
                candidates,
                draws,
                votes,
            )
    votes /= votes.sum(axis=1, keepdims=True)
    return np.asfortranarray(votes)  # each class's column is read by itself


@kernel
def _vote(
    by_column: Codes,
    ordered: Bools,
    classes: Ints,
    training: Ints,
    others: Ints,
    candidates: int,
    draws: Floats,
    votes: Floats,
) -> None:
    """Grows one tree on the training rows, and adds its leaves' class shares to the votes of the other rows.

    Both sets of rows go down the tree as it grows, so it is never stored.
    """
    width = votes.shape[1]
    stack = np.empty((len(training) + 1, 4), np.int64)
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, len(training), 0, len(others)
    spare = np.empty(len(classes), np.int64)
    # Most nodes are small and have few of the classes, so only those that are `present` are looked at.
    counts, left, present = np.zeros(width, np.int64), np.zeros(width, np.int64), np.empty(width + 1, np.uint64)
    top = drawn = 0
    while top >= 0:
        begin, end, first, last = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        top -= 1
        if first == last:
            continue
        size, class_count = end - begin, 0
        for position in range(begin, end):
            present[U(class_count)] = label = U(classes[U(training[U(position)])])
            class_count += counts[label] == 0
            counts[label] += 1
        best, best_column, best_code, found = 0.0, -1, 0, 0
        for _ in range(0 if size < MIN_ROWS_TO_SPLIT or class_count == 1 else MAX_ATTEMPTS_PER_SPLIT * candidates):
            drawn = drawn + 2 if drawn + 3 < len(draws) else 1 - drawn % 2
            column = int(draws[drawn] * len(ordered))
            code = by_column[column, training[begin + int(draws[drawn + 1] * size)]]
            low = 0 if ordered[column] else code
            for position in range(begin, end):
                row = U(training[U(position)])
                left[U(classes[row])] += (low <= by_column[U(column), row]) & (by_column[U(column), row] <= code)
            lefts = left_squares = right_squares = 0
            for slot in range(class_count):
                in_left, left[present[slot]] = left[present[slot]], 0
                lefts, left_squares = lefts + in_left, left_squares + in_left * in_left
                right_squares += (counts[present[slot]] - in_left) ** 2
            if lefts == size:
                continue
            purity = left_squares / lefts + right_squares / (size - lefts)
            if purity > best:
                best, best_column, best_code = purity, column, code
            found += 1
            if found == candidates:
                break
        for slot in range(class_count):
            for position in range(first, last if best_column < 0 else first):
                votes[U(others[position]), present[slot]] += counts[present[slot]] / size
            counts[present[slot]] = 0
        if best_column >= 0:
            low = 0 if ordered[best_column] else best_code
            middle = divide(training, begin, end, by_column, best_column, None, low, best_code, spare)
            between = divide(others, first, last, by_column, best_column, None, low, best_code, spare)
            stack[top + 1, 0], stack[top + 1, 1], stack[top + 1, 2], stack[top + 1, 3] = (
                begin,
                middle,
                first,
                between,
            )
            stack[top + 2, 0], stack[top + 2, 1], stack[top + 2, 2], stack[top + 2, 3] = (
                middle,
                end,
                between,
                last,
            )
            top += 2
