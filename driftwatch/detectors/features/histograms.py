"""Turns a column's merged bins into the bars that people see, with only the values that may be shown."""

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.detectors.features.distances import MAX_SINGLE_VALUES, Distances, counts_by_part
from driftwatch.detectors.features.figures import Bar
from driftwatch.rules.redaction import MIN_SHOWN_ENTITIES, MIN_SHOWN_ROWS, first_of_each_entity
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.plain_columns import may_be_shown
from driftwatch.trees.binning import Binned, CategoryBins, NumberBins

#: A histogram shows so many of the commonest categories, and so many more that have moved the most.
COMMON_CATEGORIES, MOVED_CATEGORIES = 8, 4
SHARE_DIGITS = 5


def histograms(pooled: PooledSample, binned: Binned, counts: Floats, distances: Distances) -> list[tuple[Bar, ...]]:
    """Gives each column's bars, without its missing values. `counts` has both samples' rows in each bin."""
    merged, starts, rows = distances.merged, binned.bins.starts.tolist(), counts.sum(axis=0)
    has_few_entities = np.bincount(merged, _entities_in(pooled, binned), len(merged)) < MIN_SHOWN_ENTITIES
    shares, bars = distances.shares.round(SHARE_DIGITS), []
    for column, codes, start, end in zip(binned.bins.columns, binned.by_column, starts, starts[1:], strict=False):
        own, is_narrow = shares[:, start:end], has_few_entities[start:end]
        if isinstance(column, NumberBins):
            values = _single_values(pooled.rows.numbers(column.name), codes, rows[start:end])
            bars.append(_ranges(column, merged[start:end] - start, own, values, is_narrow))
        else:
            bars.append(_categories(column, pooled, own, is_narrow | (rows[start:end] < MIN_SHOWN_ROWS)))
    return bars


def _entities_in(pooled: PooledSample, binned: Binned) -> Floats:
    """Gives for each bin a lower bound on its entities."""
    if pooled.schema.entity is None:
        return np.full(binned.bins.starts[-1], float(MIN_SHOWN_ENTITIES))
    is_first = first_of_each_entity(pooled.rows, pooled.schema)
    return np.asarray(counts_by_part(binned.take(is_first), np.zeros(is_first.sum(), np.int64), 1)[0])


def _single_values(values: Floats, codes: Ints, rows: Floats) -> Floats | None:
    """Gives each bin's value, if the column has only a few and each has many rows."""
    used = rows[1:][rows[1:] > 0]
    if len(used) > MAX_SINGLE_VALUES or used.min(initial=MIN_SHOWN_ROWS) < MIN_SHOWN_ROWS:
        return None
    of_bin = np.full(len(rows), np.nan)
    of_bin[codes] = values
    return of_bin if np.array_equal(of_bin.take(codes), values, equal_nan=True) else None


def _ranges(
    column: NumberBins, merged: Ints, shares: Floats, values: Floats | None, is_narrow: Bools
) -> tuple[Bar, ...]:
    edges, last_bins = column.edges.tolist(), {place: at for at, place in enumerate(merged.tolist()) if place}
    (before, after), hidden = shares.tolist(), is_narrow.tolist()
    places = [place for place in last_bins if before[place] or after[place]]
    if values is not None:
        present = values[~np.isnan(values)].tolist()
        return tuple(Bar(before[at], after[at], own, None, hidden[at]) for at, own in zip(places, present, strict=True))
    bounds = [None, *(edges[last_bins[place] - 1] for place in places[:-1]), None]
    return tuple(
        Bar(before[place], after[place], None, (bounds[at], bounds[at + 1]), hidden[place])
        for at, place in enumerate(places)
    )


def _categories(column: CategoryBins, pooled: PooledSample, shares: Floats, is_rare: Bools) -> tuple[Bar, ...]:
    name, schema, (before, after) = column.name, pooled.schema, shares.tolist()
    named = [at for at in range(2, len(column)) if (before[at] or after[at]) and not is_rare[at]]
    named.sort(key=lambda at: (-before[at] - after[at], column.categories[at - 2]))
    moved = sorted(named[COMMON_CATEGORIES:], key=lambda at: -abs(before[at] ** 0.5 - after[at] ** 0.5))
    drawn = named[:COMMON_CATEGORIES] + moved[:MOVED_CATEGORIES]
    # A class gets its pseudonym later, like any other.
    is_open = column.boolean or name == schema.label
    shows = None if is_open else may_be_shown(name, schema, pooled.rows.categories(name).counts())
    bars = [Bar(before[at], after[at], column.categories[at - 2]) for at in drawn]
    bars = [bar if not shows or shows(str(bar.value)) else bar._replace(value=None, hidden=True) for bar in bars]
    rest = np.delete(shares, [0, *drawn], axis=1).sum(axis=1).round(SHARE_DIGITS).tolist()
    return (*bars, Bar(*rest)) if any(rest) else tuple(bars)
