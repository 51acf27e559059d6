"""Each kernel of `trees` against its naive twin."""

from itertools import product

import numpy as np
import pytest

from driftwatch.compute.kernels import ROWS_PER_CHUNK
from driftwatch.trees import binning, boosting, forest, grower, pruning
from driftwatch.trees.binning import Binned, Bins, CategoryBins, NumberBins
from driftwatch.trees.criteria import DAROCZY, GRADIENT, QUADRATIC, RENYI, SHANNON, Criterion, cost_table
from driftwatch.trees.histogram import count_classes, pack, sum_packed
from driftwatch.trees.nodes import Nodes, blank_nodes, descend
from driftwatch.trees.splitting import (
    CATEGORY_PRIOR_ROWS,
    CHANCE_GAIN_OF_A_CATEGORY,
    Limits,
    Scale,
    best_split,
    scratch_for,
)
from tests.twins import twin_of

SIZES = [0, 1, ROWS_PER_CHUNK - 1, ROWS_PER_CHUNK, 2 * ROWS_PER_CHUNK + 1]
BINS = Bins(
    (
        NumberBins("a", np.arange(6.0)),
        CategoryBins("b", tuple("uvwxy"), False),
        NumberBins("c", np.arange(3.0)),
        CategoryBins("d", ("u",), False),
    )
)


def random_table(rows, random):
    """Column `c` has no missing values, and `a` and `b` each leave a bin empty."""
    choices = [[0, 1, 2, 3, 5, 6, 7], [0, 2, 3, 4, 5, 6], [1, 2, 3, 4], [0, 1, 2]]
    return Binned(BINS, np.array([random.choice(codes, rows) for codes in choices], np.uint8))


def random_classes(binned, width, random):
    """Classes that follow two of the columns in an arbitrary way, with noise."""
    first, second = binned.by_column[random.choice(4, 2, replace=False)]
    signal = (random.integers(width, size=8)[first] + (second > 2)) % width
    return np.where(random.random(len(binned)) < 0.7, signal, random.integers(width, size=len(binned)))


def random_tree(forks, random, with_cuts=False):
    size = 2 * forks + 1
    column, left, cut = np.full(size, -1), np.zeros(size, np.int64), np.full(size, -1)
    for count in range(1, size, 2):
        node = random.choice(np.flatnonzero(column[:count] < 0))
        column[node], left[node] = random.integers(4), count
        if with_cuts and BINS.ordered[column[node]]:
            cut[node] = random.integers(4)
    totals = np.column_stack([random.normal(0, 40, size), random.uniform(0, 10, size)])
    return Nodes(column, left, cut, random.random((size, BINS.widest)) < 0.5, totals)


def unpacked(values):
    return np.column_stack(np.divmod(values, 2**32))


def naive_histogram(binned, rows, cells):
    """`cells` holds what each row adds to its bin in each column."""
    histogram = np.zeros((BINS.starts[-1], cells.shape[1]), np.int64)
    for row, column in product(rows, range(len(BINS.columns))):
        histogram[BINS.starts[column] + binned.by_column[column, row]] += cells[row]
    return histogram.ravel()


@twin_of(count_classes, sum_packed)
@pytest.mark.parametrize("size", [0, 1, 200, 201])
@pytest.mark.parametrize("width", [1, 3])
def test_a_histogram_adds_up_its_rows_and_nothing_older(random, size, width):
    binned, rows = random_table(300, random), random.permutation(300)[:size]
    values = random.integers(-(2**50), 2**50, 300) if width == 1 else random.integers(width, size=300)
    expected = naive_histogram(binned, rows, values[:, None] if width == 1 else np.eye(width, dtype=int)[values])
    direct, by_scale = np.full((2, len(expected)), 99)
    if width == 1:
        sum_packed(binned.codes, BINS.starts, rows, values, direct)
    else:
        count_classes(binned.codes, BINS.starts, rows, values, width, direct)
    grower._fill_histogram(binned.codes, BINS.starts, rows, values, Scale(width, 1.0, 1.0), by_scale)
    assert direct.tolist() == by_scale.tolist() == expected.tolist()


@twin_of(pack)
@pytest.mark.parametrize("size", [0, 1, 500])
@pytest.mark.parametrize("scale", [0.0, 1e-9, 1.0, 1e12])
def test_packing_rounds_to_the_finest_units_in_which_no_sum_overflows(random, size, scale):
    pairs = np.array([random.normal(size=size), random.random(size)]) * scale
    packed = pack(*pairs)
    units = np.array([packed.first_unit, packed.second_unit])
    assert unpacked(packed.values).tolist() == np.rint(pairs.T / units).tolist()
    assert (np.log2(units) % 1 == 0).all()
    if size and scale:
        used = np.abs(pairs).sum(axis=1) / units / [2**30, 2**31]
        assert ((used > 0.5) & (used <= 1)).all()


def naive_distinct(values):
    spread = (values[-1] - values[0]) / binning.RANGE_RESOLUTION or np.inf
    blurs = np.where(values % 1 == 0, 0, np.minimum(np.abs(values) * binning.FLOAT32_ERROR, spread))
    groups = []
    for low, high in zip(values - blurs, values + blurs, strict=True):
        if groups and low <= groups[-1][1]:
            groups[-1][1:] = max(groups[-1][1], high), groups[-1][2] + 1
        else:
            groups.append([low, high, 1])
    return *np.array(groups).T, blurs.any()


@twin_of(binning._distinct)
def test_values_are_distinct_unless_float32_explains_the_gap(random):
    tenths = random.integers(-50, 50, 300) / 10
    through_float32 = np.append(tenths, tenths.astype(np.float32))
    crowded = np.append(0, 0.5 + random.random(300) * 300 * binning.FLOAT32_ERROR)
    for values in ([3.0], [0.1] * 4, np.rint(tenths), through_float32, 1e9 + tenths, crowded):
        values = np.sort(values)
        for found, expected in zip(binning._distinct(values), naive_distinct(values), strict=True):
            np.testing.assert_allclose(np.float64(found), np.float64(expected), rtol=1e-14)


@twin_of(binning._bisect)
@pytest.mark.parametrize("edge_count", [0, 1, 2, 7, 8, 33, 254])
def test_a_value_falls_into_the_bin_that_searchsorted_finds(random, edge_count):
    edges = np.sort(random.normal(size=edge_count))
    choices = np.concatenate([edges, np.nextafter(edges, 9), [np.nan, np.inf, -np.inf, 0.0] * (1 + edge_count // 8)])
    for size in SIZES:
        values, codes = random.choice(choices, size), np.full(size, 99, np.uint8)
        binning._bisect(edges, values, codes)
        assert codes.tolist() == np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1).tolist()


@twin_of(binning._transposed)
@pytest.mark.parametrize("columns", [0, 1, 5])
def test_transposing_is_numpys(random, columns):
    for size in SIZES:
        by_column = random.integers(256, size=(columns, size), dtype=np.uint8)
        np.testing.assert_array_equal(binning._transposed(by_column), by_column.T, strict=True)


def naive_descend(nodes, codes):
    node = 0
    while nodes.column[node] >= 0:
        code = codes[nodes.column[node]]
        is_left = nodes.goes_left[node, code] if code == 0 or nodes.cut[node] < 0 else code <= nodes.cut[node]
        node = nodes.left[node] if is_left else nodes.left[node] + 1
    return node


@twin_of(descend)
@pytest.mark.parametrize("forks", [0, 1, 25])
@pytest.mark.parametrize("with_cuts", [False, True])
def test_rows_that_descend_together_end_where_each_would_alone(random, forks, with_cuts):
    for size in SIZES:
        nodes, binned = random_tree(forks, random, with_cuts), random_table(size, random)
        assert descend(nodes, binned.by_column).tolist() == [naive_descend(nodes, row) for row in binned.by_column.T]


def grown_on_gradients(binned, rows, pairs, limits):
    nodes, table = blank_nodes((2 ** (limits.depth + 1),), BINS.widest, 2), cost_table(limits.criterion, 2, 0)
    scale = Scale(1, pairs.first_unit, pairs.second_unit)
    grower.grow_into(binned.codes, BINS.starts, BINS.ordered, rows.copy(), pairs.values, scale, table, limits, nodes)
    return nodes


def naive_boosting(binned, outcome, fold, weights):
    """Gives each model's odds in the best round. It trusts the grower and the step, which have their twins."""
    known, limits = np.flatnonzero(fold >= 0), boosting.BOOSTED_TREE_LIMITS
    base = (weights[known] @ outcome[known] + 0.5) / (weights[known].sum() + 1)
    odds = np.full((fold.max() + 1, len(outcome)), base / (1 - base))
    best, lowest, idle_rounds = None, np.inf, 0
    while True:
        chances = odds / (1 + odds)
        truth, held_out = outcome[known], chances[fold[known], known]
        loss = -weights[known] @ (truth * np.log(held_out) + (1 - truth) * np.log(1 - held_out))
        noise = ((truth - held_out) ** 2).sum() / (held_out @ (1 - held_out)) if (truth % 1).any() else 1.0
        idle_rounds = 0 if loss < lowest - noise else idle_rounds + 1
        if loss < lowest:
            best, lowest = odds.copy(), loss
        if idle_rounds == boosting.EARLY_STOPPING_ROUNDS:
            return best
        for model, chance in enumerate(chances):
            pairs = pack(weights * (outcome - chance), weights * chance * (1 - chance))
            nodes = grown_on_gradients(binned, known[fold[known] != model], pairs, limits._replace(gain=noise))
            boosting._take_step(nodes, binned.by_column, odds[model])


@twin_of(boosting._boost, boosting._take_steps, boosting._tree)
@pytest.mark.parametrize("is_fractional", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_boosting_follows_the_logistic_loss_until_the_held_out_rows_gain_nothing(random, is_fractional, is_weighted):
    binned, fold = random_table(1500, random), random.integers(-1, 3, 1500)
    outcome = np.abs(random_classes(binned, 2, random) - is_fractional * random.uniform(0, 0.4, 1500))
    weights = random.choice([1.0, 2.5], 1500) if is_weighted else np.ones(1500)
    odds = naive_boosting(binned, outcome, fold, weights)
    trees, expected = boosting.fit_boosted_trees(binned, outcome, fold, weights=weights)
    chances = odds / (1 + odds)
    np.testing.assert_allclose(expected, np.where(fold < 0, chances.mean(axis=0), chances[fold, range(1500)]), 1e-6)
    np.testing.assert_allclose(np.log(trees.base_odds * trees.factors(binned)), np.log(odds).mean(axis=0), atol=1e-6)
    assert expected.std() > 0.02


@twin_of(boosting._take_step)
@pytest.mark.parametrize("forks", [0, 25])
def test_a_boosting_step_adds_each_leafs_clipped_newton_step_to_the_log_odds(random, forks):
    nodes, binned, log_odds = random_tree(forks, random), random_table(300, random), random.normal(size=300)
    gradient, hessian = nodes.totals[[naive_descend(nodes, row) for row in binned.codes]].T
    steps = np.clip(gradient / (hessian + 5), -boosting.MAX_NEWTON_STEP, boosting.MAX_NEWTON_STEP)
    odds = np.exp(log_odds)
    boosting._take_step(nodes, binned.by_column, odds)
    np.testing.assert_allclose(np.log(odds), log_odds + boosting.LEARNING_RATE * steps, atol=1e-12)


def all_prunings(nodes, node=0):
    """Yields the splits and the leaves of every subtree that has this root."""
    yield [], [node]
    if nodes.column[node] >= 0:
        for left, right in product(all_prunings(nodes, nodes.left[node]), all_prunings(nodes, nodes.left[node] + 1)):
            yield [node, *left[0], *right[0]], left[1] + right[1]


@twin_of(pruning._choose_splits)
@pytest.mark.parametrize("forks", [0, 1, 9])
def test_pruning_keeps_the_cheapest_of_all_subtrees_and_the_smallest_of_equals(random, forks):
    for price in [0.0, 1.0, 2.0, 4.0] * 5:
        nodes = random_tree(forks, random)
        costs = random.integers(5, size=len(nodes.column)).astype(float)
        for node in np.flatnonzero(nodes.column >= 0)[::-1]:
            costs[node] += costs[nodes.left[node]] + costs[nodes.left[node] + 1]
        forked, leaves = min(all_prunings(nodes), key=lambda t: (costs[t[1]].sum() + price * len(t[0]), len(t[0])))
        splits, kept = np.zeros((2, len(costs)), bool)
        pruning._choose_splits(nodes, costs, price, splits, kept)
        assert np.flatnonzero(splits).tolist() == sorted(forked)
        assert np.flatnonzero(kept).tolist() == sorted(forked + leaves)


def naive_cost(totals, criterion):
    if criterion.kind == GRADIENT:
        return -(totals[0] ** 2) / (totals[1] + criterion.smoothing) / 2
    shares, beta = (totals + criterion.smoothing) / (totals + criterion.smoothing).sum(), criterion.beta
    shannon_costs = {
        SHANNON: -sum(share * np.log(share) for share in shares if share),
        QUADRATIC: 1 - (shares**2).sum(),
        DAROCZY: ((shares**beta).sum() - 1) / (2 ** (1 - beta) - 1),
        RENYI: np.log((shares**beta).sum()) / (1 - beta),
    }
    return totals.sum() * shannon_costs[criterion.kind]


class Problem:
    """Random rows to split, both as plain numbers and as the kernels take them. No classes means gradients."""

    def __init__(self, rows, classes, random):
        self.binned = random_table(rows, random)
        labels = random_classes(self.binned, classes or 2, random)
        if classes:
            self.totals, self.sizes = np.eye(classes)[labels], np.ones(rows)
            self.parts = self.totals[:, 1 if classes == 2 else self.totals.sum(axis=0).argmax()]
            self.values = labels * 2**32 + 1 if classes == 2 else labels
            self.scale = Scale(1 if classes == 2 else classes, 1.0, 1.0)
        else:
            self.values, *units = pack(labels - random.random(rows), random.uniform(0.1, 1, rows))
            self.totals, self.scale = unpacked(self.values) * units, Scale(1, *units)
            self.parts, self.sizes = self.totals.T
        self.cells = self.values[:, None] if self.scale.width == 1 else self.totals.astype(int)

    def best_split(self, rows, limits):
        histogram, goes_left = naive_histogram(self.binned, rows, self.cells), np.zeros(BINS.widest, bool)
        table, scratch = cost_table(limits.criterion, self.totals.shape[1], len(rows)), scratch_for(self.scale.width)
        return *best_split(
            histogram, BINS.starts, BINS.ordered, self.scale, table, limits, scratch, goes_left
        ), goes_left


def naive_splits(problem, limits):
    """Yields the gain, the column and the left bins of every split that is allowed."""
    sizes, criterion = problem.sizes, limits.criterion
    unsplit, mean = naive_cost(problem.totals.sum(axis=0), criterion), problem.parts.sum() / sizes.sum()
    if criterion.kind != GRADIENT and unsplit <= limits.price:
        return
    for column, (bins, codes) in enumerate(zip(BINS.columns, problem.binned.by_column, strict=True)):
        used = sorted(set(codes.tolist()), key=lambda code: code or np.inf)
        means = {
            code: (problem.parts[codes == code].sum() + CATEGORY_PRIOR_ROWS * mean)
            / (sizes[codes == code].sum() + CATEGORY_PRIOR_ROWS)
            for code in used
        }
        orders = [used, sorted(used)] if bins.ordered else [sorted(used, key=means.get)]
        for order, cut in product(orders, range(1, len(used))):
            is_left = np.isin(codes, order[:cut])
            gain = unsplit - sum(
                naive_cost(problem.totals[side].sum(axis=0), criterion) for side in (is_left, ~is_left)
            )
            gain -= 0 if bins.ordered else CHANCE_GAIN_OF_A_CATEGORY * (len(used) - 2)
            left = set(order[:cut])
            for unseen in set(range(len(bins))) - set(used):
                if unseen < order[cut - 1] if bins.ordered and unseen else sizes[is_left].sum() > sizes[~is_left].sum():
                    left.add(unseen)
            if gain > limits.gain + 1e-8 and min(sizes[is_left].sum(), sizes[~is_left].sum()) >= limits.leaf_size:
                yield gain, column, left


CRITERIA = [
    (0, Criterion(GRADIENT, 5.0)),
    *product(
        [2, 4],
        [
            Criterion(SHANNON, 0.0),
            Criterion(SHANNON, 0.7),
            Criterion(QUADRATIC, 0.6),
            Criterion(DAROCZY, 0.5, 3.0),
            Criterion(RENYI, 0.5, 0.5),
        ],
    ),
]


@twin_of(scratch_for)
@pytest.mark.parametrize(("classes", "criterion"), CRITERIA)
def test_the_split_is_the_best_of_all_that_are_allowed(random, classes, criterion):
    for rows, leaf_size, price in product([1, 2, 12, 40, 150], [1.0, 15.0], [0.0, 9.0]):
        problem, limits = Problem(rows, classes, random), Limits(criterion, 1, leaf_size, 0.25, price)
        column, gain, goes_left = problem.best_split(range(rows), limits)
        splits = list(naive_splits(problem, limits))
        if splits:
            assert gain == pytest.approx(max(split[0] for split in splits))
            left = set(np.flatnonzero(goes_left[: len(BINS.columns[column])]).tolist())
            assert (pytest.approx(gain), column, left) in splits
        else:
            assert column == -1


def naive_grow(problem, rows, limits, depth=0, weak_splits=0):
    """Returns a nested list. It counts each node's histogram afresh, and trusts `best_split`, which has its twin."""
    totals = problem.totals[rows].sum(axis=0).tolist()
    column, gain, goes_left = problem.best_split(rows, limits)
    weak_splits = weak_splits + 1 if gain < limits.price else 0
    if column < 0 or depth == limits.depth or weak_splits > grower.MAX_WEAK_SPLITS:
        return [totals]
    is_left = goes_left[problem.binned.by_column[column, rows]]
    children = [naive_grow(problem, rows[side], limits, depth + 1, weak_splits) for side in (is_left, ~is_left)]
    return [totals, column, goes_left.tolist(), *children]


def nested(nodes, node=0):
    if nodes.column[node] < 0:
        return [nodes.totals[node].tolist()]
    children = [nested(nodes, nodes.left[node] + side) for side in (0, 1)]
    return [nodes.totals[node].tolist(), nodes.column[node], nodes.goes_left[node].tolist(), *children]


@twin_of(grower.grow_into)
@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(("size", "depth", "price"), [(1, 3, 0.0), (200, 1, 0.0), (200, 4, 0.0), (200, 8, 5.0)])
def test_a_tree_is_the_one_that_plain_recursion_grows(random, classes, size, depth, price):
    problem, rows = Problem(250, classes, random), random.permutation(250)[:size]
    limits = Limits(Criterion(SHANNON if classes else GRADIENT, 0.5), depth, 1.0, 0.01, price)
    if classes:
        nodes = grower.grow_on_classes(problem.binned, rows, problem.totals.argmax(axis=1), classes, limits)
    else:
        nodes = grown_on_gradients(problem.binned, rows, pack(*problem.totals.T.copy()), limits)
    assert nested(nodes) == naive_grow(problem, rows, limits)


def naive_votes(binned, classes, training, others, candidates, draws):
    votes, drawn = np.zeros((len(classes), classes.max() + 1)), 0

    def random_split(rows):
        nonlocal drawn
        drawn = drawn + 2 if drawn + 3 < len(draws) else 1 - drawn % 2
        column = int(draws[drawn] * len(BINS.columns))
        codes = binned.by_column[column]
        code = codes[rows[int(draws[drawn + 1] * len(rows))]]
        return codes <= code if BINS.ordered[column] else codes == code

    def purity(rows):
        return (np.bincount(classes[rows]) ** 2).sum() / len(rows)

    def grow(rows, voters):
        splits = []
        if len(voters) and len(rows) >= forest.MIN_ROWS_TO_SPLIT and len(set(classes[rows])) > 1:
            for _ in range(forest.MAX_ATTEMPTS_PER_SPLIT * candidates):
                if len(splits) < candidates and not (is_left := random_split(rows))[rows].all():
                    splits.append(is_left)
        if not splits:
            votes[voters] = np.bincount(classes[rows], minlength=votes.shape[1]) / len(rows)
            return
        is_left = max(splits, key=lambda is_left: purity(rows[is_left[rows]]) + purity(rows[~is_left[rows]]))
        for side in (~is_left, is_left):
            grow(rows[side[rows]], voters[side[voters]])

    grow(training, others)
    return votes


@twin_of(forest._vote)
@pytest.mark.parametrize("trained", [1, 3, 150, 200])
@pytest.mark.parametrize("width", [2, 9])
def test_a_random_trees_votes_are_those_of_plain_recursion_on_the_same_draws(random, trained, width):
    binned, draws = random_table(200, random), random.random(64)
    classes, (training, others) = random_classes(binned, width, random), np.split(random.permutation(200), [trained])
    expected = naive_votes(binned, classes, training, others, 2, draws)
    votes = np.ones_like(expected)
    forest._vote(binned.by_column, BINS.ordered, classes, training, others, 2, draws, votes)
    np.testing.assert_allclose(votes, 1 + expected)
