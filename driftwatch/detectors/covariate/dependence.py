"""Finds dependent pairs of columns, to detect a change of traffic in which each column alone looks as it did.

Pairs are ranked by mutual information, with the bias correction of Miller (1955), "Note on the bias of information
estimates". The rarity score that is then compared between the samples is this project's own heuristic.
"""

from dataclasses import dataclass

import numpy as np

from driftwatch.compute.arrays import Codes, Floats, Ints
from driftwatch.compute.kernels import kernel
from driftwatch.table.columns import tally_of
from driftwatch.trees.binning import Binned

#: Each column is cut into so many groups, so that a pair of groups fits into one byte.
GRID_SIZE = 16
#: A row's rarity is counted on the other folds, of so many. A rule of thumb.
RARITY_FOLDS = 10
#: The pairs that are tested, by mutual information and again by its normalised form. A rule of thumb.
MAX_PAIRS_PER_MEASURE = 10
#: The cost grows with the square of the columns, so only so many, the most correlated, are paired. A rule of thumb.
MAX_PAIRED_COLUMNS = 48
#: About so many rows are enough to rank the pairs. A rule of thumb.
RANKING_ROWS = 3000
#: In nats: less mutual information than this is no dependence. A rule of thumb.
MIN_INFORMATION = 0.01
#: Rarity is about the log-likelihood ratio for a change in which this share of the rows has become independent. A rule
#: of thumb.
INDEPENDENT_SHARE = 0.15
#: A bin's code is one byte.
_CODES = 256


@dataclass(frozen=True)
class Dependence:
    """Two columns that depend on each other, and how unusual each row's pair of values is."""

    columns: tuple[str, str]
    rarity: Floats  # for each row, how rare its pair of values is, relative to independence


def dependent_pairs(binned: Binned, block: Ints) -> list[Dependence]:
    """Finds the most dependent pairs of columns, without regard to which sample a row is from."""
    if len(binned.bins.columns) < 2:
        return []
    step = max(len(binned) // RANKING_ROWS, 1)
    if len(binned.bins.columns) > MAX_PAIRED_COLUMNS:
        binned = binned.only(_most_correlated(binned.take(slice(None, None, step))))
    coarse = _coarse(binned)
    shared, entropy = _information(np.ascontiguousarray(coarse[:, ::step]))
    # Dependence may be broad, or strong in a few rows: a rare flag and the count that goes with it.
    normalised = shared / (np.minimum.outer(entropy, entropy) + MIN_INFORMATION)
    best = [np.argsort(-measure, axis=None, kind="stable")[:MAX_PAIRS_PER_MEASURE] for measure in (shared, normalised)]
    pairs = [divmod(pair, len(shared)) for pair in dict.fromkeys(np.concatenate(best).tolist())]
    fold, names = (np.arange(block.max() + 1) // 2 % RARITY_FOLDS * GRID_SIZE**2).take(block), binned.bins.names
    return [
        Dependence((names[a], names[b]), _rarity(coarse[a], coarse[b], fold))
        for a, b in pairs
        if shared[a, b] > MIN_INFORMATION
    ]


def _most_correlated(binned: Binned) -> list[str]:
    centred = binned.codes - binned.codes.mean(axis=0, dtype=np.float32)
    centred /= np.linalg.norm(centred, axis=0) + 1e-9
    correlations = np.abs(centred.T @ centred)
    np.fill_diagonal(correlations, 0)
    return [binned.bins.names[at] for at in np.argsort(-correlations.max(axis=0), kind="stable")[:MAX_PAIRED_COLUMNS]]


def _coarse(binned: Binned) -> Codes:
    """Merges each column's bins into at most `GRID_SIZE` groups, and gives those as columns x rows."""
    coarse = np.empty_like(binned.by_column)
    for codes, ordered, groups in zip(binned.by_column, binned.bins.ordered.tolist(), coarse, strict=True):
        _group(codes, ordered, groups)
    return coarse


@kernel
def _group(codes: Codes, ordered: bool, groups: Codes) -> None:
    """Fills in each row's group: by quantile for a number, and one for each of the first categories."""
    mass, group = np.zeros(_CODES), np.empty(_CODES, np.uint8)
    counts = np.zeros(_CODES, np.int64)
    for code in codes:
        counts[code] += 1
    total = before = 0.0
    for code in range(_CODES):
        # A value that fills a group has one to itself, however few the other rows are.
        mass[code] = min(counts[code], len(codes) / GRID_SIZE if ordered else 1.0)
        total += mass[code]
    for code in range(_CODES):
        group[code] = min(int(before * GRID_SIZE / total if ordered else before), GRID_SIZE - 1)
        before += mass[code]
    for row in range(len(codes)):
        groups[row] = group[codes[row]]


def _rarity(first: Codes, second: Codes, fold: Ints) -> Floats:
    """Scores how rare each row's pair of groups is. `fold` has the offset of the table of each row's fold.

    A row's own fold is not counted, or rows that come in runs would make themselves look common. It is left out
    of each column's own counts too, or they would look rare.
    """
    cell = fold + (first * np.uint8(GRID_SIZE) + second)
    own = tally_of(cell, RARITY_FOLDS * GRID_SIZE**2).reshape(RARITY_FOLDS, GRID_SIZE, GRID_SIZE)
    others = own.sum(axis=0) - own
    firsts = others.sum(axis=2, keepdims=True)
    independent = firsts * others.sum(axis=1, keepdims=True) / np.maximum(firsts.sum(axis=1, keepdims=True), 1)
    return np.asarray(np.log(1 + INDEPENDENT_SHARE * independent / (others + 1)).take(cell))


@kernel
def _information(coarse: Codes) -> tuple[Floats, Floats]:
    """Gives the bias-corrected mutual information of each pair of columns, and the entropy of each column."""
    columns, rows = coarse.shape
    entropy, cells, counts = np.zeros(columns), np.zeros(columns), np.empty(GRID_SIZE * GRID_SIZE, np.int64)
    shared = np.zeros((columns, columns))
    for first in range(columns):
        for second in range(first, -1, -1):
            counts[:] = 0
            for row in range(rows):
                counts[np.uint64(coarse[first, row] * GRID_SIZE + coarse[second, row])] += 1
            joint = used = 0.0
            for count in counts:
                if count:
                    joint, used = joint - count / rows * np.log(count / rows), used + 1
            if second == first:
                entropy[first], cells[first] = joint, used
            else:
                by_chance = (cells[first] - 1) * (cells[second] - 1) / rows / 2
                shared[first, second] = entropy[first] + entropy[second] - joint - by_chance
    return shared, entropy
