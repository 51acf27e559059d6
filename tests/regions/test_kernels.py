"""Each kernel of `regions` against its naive twin."""

from functools import partial

import numpy as np
import pytest

from driftwatch.regions import box_scores, step_score
from driftwatch.regions.scan import BEAM_WIDTH, MAX_CONDITIONS, MIN_REGION_ROWS, SEARCH_PENALTY, _list, _narrow, _search
from driftwatch.stats.step_test import Timeline
from driftwatch.trees.histogram import pack
from tests.twins import twin_of

BIN_COUNTS, ORDERED = [9, 6, 5, 3], np.array([True, False, True, False])


def passes(codes, low, high, negated):
    return ((low <= codes) & (codes <= high)) != negated


@twin_of(_narrow)
@pytest.mark.parametrize("rows", [0, 1, 300])
@pytest.mark.parametrize("step", [(0, 0, 0), (0, 0, 1), (1, 3, 0), (3, 3, 1), (4, 255, 0)])
def test_a_condition_narrows_a_box_to_the_rows_that_pass_it(random, rows, step):
    codes, whole = random.choice([0, 1, 3, 4, 255], rows).astype(np.uint8), random.random(rows) < 0.7
    part, expected = np.ones(rows, bool), whole & passes(codes, *step)
    assert _narrow(codes, np.array([0, *step]), whole, part) == expected.sum()
    assert part.tolist() == expected.tolist()


@twin_of(_list)
@pytest.mark.parametrize("rows", [0, 1, 300])
@pytest.mark.parametrize("wanted", [False, True])
def test_the_rows_that_a_box_keeps_or_drops_are_listed_in_order(random, rows, wanted):
    whole, part = random.random((2, rows)) < 0.6
    listed = np.full(rows + 1, -1)
    count = _list(whole, part, wanted, listed)
    assert listed[:count].tolist() == np.flatnonzero(whole & (part == wanted)).tolist()


def naive_search(by_column, evidence, variance, two_sided):
    """A beam search that sums the rows of every box afresh. Returns the best score and its conditions."""

    def score(inside):
        total = evidence[inside].sum()
        return total**2 / variance[inside].sum() if variance[inside].any() and (two_sided or total > 0) else 0.0

    def best_condition(inside, column):
        options = [(0.0, None, inside)]
        for code in np.unique(by_column[column, inside]).tolist():
            is_bound = ORDERED[column] and code
            for step in [(1, code, 0), (code + 1, 255, 0)] if is_bound else [(code, code, 0), (code, code, 1)]:
                part = inside & passes(by_column[column].astype(int), *step)
                if part.sum() < inside.sum():
                    options.append((score(part), [column, *step], part))
        return max(options, key=lambda option: option[0])

    beam = [([], np.ones(len(evidence), bool))]
    best = score(beam[0][1]), []
    for depth in range(1, MAX_CONDITIONS + 1):
        options = [(*best_condition(inside, column), path) for path, inside in beam for column in range(len(ORDERED))]
        beam, previous = [], None
        for value, step, part, path in sorted(options, key=lambda option: -option[0]):
            if value > 0 and value != previous and part.sum() >= MIN_REGION_ROWS and len(beam) < BEAM_WIDTH:
                beam, previous = [*beam, ([*path, step], part)], value
                best = max(best, (value - SEARCH_PENALTY * depth, [*path, step]), key=lambda found: found[0])
    return best


@twin_of(_search)
@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize(("rows", "scale"), [(1, 1), (MIN_REGION_ROWS, 1), (60, 1), (400, 1), (400, 0)])
def test_the_scan_finds_the_box_that_a_plain_beam_search_finds(random, two_sided, rows, scale):
    for shift in [0] * 30 + [1, -1, 3, -3, 6]:  # the width of the beam matters most in pure noise
        by_column = np.array([random.integers(count, size=rows) for count in BIN_COUNTS], np.uint8)
        planted = (by_column[0] > 3) & (by_column[1] != 2) & (by_column[2] < 3)
        pairs = pack(scale * (random.normal(0, 2, rows) + shift * planted), scale * random.uniform(0.5, 1.5, rows))
        evidence, variance = np.divmod(pairs.values, 2**32)
        score, path = naive_search(by_column, evidence * pairs.first_unit, variance * pairs.second_unit, two_sided)
        steps, starts = np.full((MAX_CONDITIONS, 4), -1), np.cumsum([0, *BIN_COUNTS])
        found = _search(np.ascontiguousarray(by_column.T), by_column, starts, ORDERED, pairs, two_sided, steps)
        assert found == pytest.approx(score)
        assert steps[steps[:, 0] >= 0].tolist() == path


@twin_of(box_scores._sums_inside)
@pytest.mark.parametrize("rows", [0, 1, 300])
def test_a_boxs_sums_are_those_of_its_rows(random, rows):
    inside, pairs = random.random(rows) < 0.6, random.random((2, rows))
    assert box_scores._sums_inside(inside, *pairs) == pytest.approx((*(pairs @ inside), inside.sum()))


@twin_of(box_scores._sums_by_cut)
@pytest.mark.parametrize("rows", [0, 1, 300])
@pytest.mark.parametrize("upper", [False, True])
def test_each_bound_keeps_the_rows_on_its_side_and_those_without_a_value(random, rows, upper):
    values, inside = random.choice([np.nan, *range(9)], rows), random.random(rows) < 0.6
    pairs, order = random.random((2, rows)), np.argsort(values)
    distinct, sums = box_scores._sums_by_cut(order, values[order], inside, *pairs, upper)
    assert distinct.tolist() == np.unique(values[inside & ~np.isnan(values)]).tolist()
    kept = [inside & (values <= bound if upper else values > bound) for bound in distinct[:-1]]
    expected = [(*(pairs @ (each | inside & np.isnan(values))), each.sum()) for each in kept]
    np.testing.assert_allclose(sums.T, np.reshape(expected, (-1, 3)))


# The scan for steps

PERIODS = 14


def stepping_rows(random, rows=2800):
    """Two columns' bins, each row's period, and residuals that step up in the last four periods in some bins."""
    codes, period = random.integers(0, [5, 4], (rows, 2)).astype(np.uint8), np.sort(random.integers(0, PERIODS, rows))
    residual = random.normal(0, 0.3, rows) + random.normal(0, 0.05, PERIODS)[period]
    residual += 0.4 * (period >= PERIODS - 4) * ((codes[:, 0] >= 3) | (codes[:, 1] == 2))
    values = [np.ones(rows), residual, random.uniform(0.05, 0.15, rows), random.uniform(0.5, 1.5, rows)]
    return codes, period, np.column_stack(values)


def naive_sums(inside, period, values):
    own = [inside & (period == at) for at in range(PERIODS)]
    return np.array([values[rows].sum(axis=0) for rows in own])


def running_sums(inside, *values):
    return step_score.running_sums(naive_sums(inside, *values))


@twin_of(step_score.period_sums)
def test_each_bin_is_summed_by_period(random):
    codes, *values = stepping_rows(random)
    chosen = random.random(len(codes)) < 0.5
    found = step_score.period_sums(codes, np.array([0, 5, 9]), np.flatnonzero(chosen), *values)
    bins = [(column, code) for column, count in enumerate((5, 4)) for code in range(count)]
    assert np.allclose(found, [naive_sums(chosen & (codes[:, column] == code), *values) for column, code in bins])


def naive_level(rows, period, values):
    """The weighted mean of some whole periods' rows of a box, its variance, and their weight."""
    weight = rows / (1 + np.bincount(period, rows)[period] / step_score.MAX_PERIOD_WEIGHT)
    _, evidence, variance, total = weight @ values
    return evidence / total, variance / total**2, total


def naive_step(before, after, *values):
    (then, then_variance, _), (now, now_variance, _) = naive_level(before, *values), naive_level(after, *values)
    return now - then, then_variance + now_variance


@twin_of(step_score.running_sums)
def test_a_period_with_many_rows_counts_for_less_than_their_number(random):
    codes, *values = stepping_rows(random)
    inside = codes[:, 0] >= 1
    rows = inside & (values[0] >= 3) & (values[0] < 9)
    found = step_score.level_of(running_sums(inside, *values), 3, 9)
    assert np.allclose(found, (rows.sum(), *naive_level(rows, *values))) and found[3] < rows.sum() / 2


def naive_overdispersion(inside, values, length, past, typical, is_anchored=False):
    period, ratios = values[0], []
    for low, high in [(0, past), *([(past, PERIODS)] if is_anchored else [])]:
        for start in range(low + 2, high - length + 1):
            before = inside & (period >= low) & (period < start)
            after = inside & (period >= start) & (period < start + length)
            if before.sum() >= step_score.MIN_STEP_ROWS and after.sum() >= 3:
                size, spread = naive_step(before, after, *values)
                ratios.append(min(size**2 / spread, step_score.MAX_STEP_WEIGHT * typical))
    return max(np.average([*ratios, typical], weights=[*[1 / length] * len(ratios), step_score.PRIOR_STEPS]), 1)


@pytest.mark.parametrize("case", [(1, 10, 1.5, False), (3, 14, 1.0, False), (1, 14, 0.9, False), (1, 7, 2.0, True)])
def test_a_boxs_overdispersion_is_the_shrunk_mean_of_its_earlier_squared_steps(random, case):
    codes, *values = stepping_rows(random)
    for inside in (codes[:, 0] >= 3, codes[:, 1] == 0, random.random(len(codes)) < 0.02):
        found = step_score.overdispersion(running_sums(inside, *values), *case[:3], 16, case[3])
        assert found == pytest.approx(naive_overdispersion(inside, values, *case))


@twin_of(step_score.typical_overdispersions)
def test_a_columns_typical_box_has_its_lowest_bins_unless_those_hold_nearly_all_rows(random):
    codes, *values = stepping_rows(random)
    codes[:, 1] = random.random(len(codes)) < 0.05
    starts, lengths, pasts = np.array([0, 5, 9]), np.array([1, 3]), np.array([13, 11])
    histogram = step_score.period_sums(codes, starts, np.arange(len(codes)), *values)
    found = step_score.typical_overdispersions(histogram, starts, lengths, pasts, 16, False)
    steps = zip(lengths, pasts, strict=True)
    expected = [
        naive_overdispersion(codes[:, 0] <= 1, values, *each, step_score.USUAL_OVERDISPERSION) for each in steps
    ]
    np.testing.assert_allclose(found, [expected])


SPLITS = list(Timeline(PERIODS).splits())


def naive_step_score(inside, *values):
    period, best = values[0], (0.0, 0)
    for at, (_, start, discount) in enumerate(SPLITS):
        before, after = inside & (period < start), inside & (period >= start)
        is_new = inside[period < start].mean() < step_score.MIN_EARLIER_TRAFFIC * inside[period >= start].mean()
        if is_new or min(before.sum(), after.sum()) < step_score.MIN_STEP_ROWS:
            continue
        own = [rows for each in range(start, PERIODS) if (rows := inside & (period == each)).any()]
        size, spread = naive_step(before, after, *values)
        shows = [naive_step(before, rows, *values)[0] > step_score.MIN_SHOWN_PART * size for rows in own]
        weights = [naive_level(rows, *values)[2] for rows in own]
        is_over = own[-1][period == PERIODS - 1].any() and not shows[-1]
        is_over &= weights[-1] > sum(weights) / (PERIODS - start) / 2
        is_spread_out = min((after & ~rows).sum() for rows in own) >= step_score.MIN_ROWS_LEFT
        if size > 0 and is_spread_out and not is_over and np.average(shows, weights=weights) >= step_score.MIN_SHOWING:
            steps = [(size, spread), *(naive_step(before, after & ~rows, *values) for rows in own)]
            score = min(max(part, 0) ** 2 / its_spread for part, its_spread in steps)
            score /= max(naive_overdispersion(inside, values, length, start, 1.5) for length in (1, PERIODS - start))
            best = max(best, (score * discount**2, at), key=lambda each: each[0])
    return best


def design_of(period):
    sizes, columns = np.cumsum([0.0, *np.bincount(period)]), map(np.array, zip(*SPLITS, strict=True))
    return step_score.Design(*columns, np.full(len(SPLITS), 1.5), 1.5, sizes, 16, False)


@twin_of(step_score.box_score)
def test_a_boxs_score_is_that_of_its_best_step_without_its_best_period(random):
    codes, *values = stepping_rows(random)
    stepping, period = codes[:, 0] >= 3, values[0]
    is_new = stepping & ((period >= PERIODS - 4) | (random.random(len(codes)) < 0.05))
    is_over = np.where(period == PERIODS - 1, (codes[:, 0] < 3) & (codes[:, 1] != 2), stepping)
    boxes = [stepping, stepping & (period != PERIODS - 2), is_new, is_over, *(codes[:, 0] == code for code in range(5))]
    found = [step_score.box_score(naive_sums(inside, *values), design_of(period)) for inside in boxes]
    assert np.allclose(found, [naive_step_score(inside, *values) for inside in boxes])
    assert SPLITS[found[0][1]].start == PERIODS - 4 and found[1][0] > 25 and found[2][0] == 0


@twin_of(step_score.best_conditions)
def test_each_columns_best_condition_is_the_best_of_all_that_it_has(random):
    codes, *values = stepping_rows(random)
    starts, leaders = np.array([0, 5, 9]), np.zeros(3)
    histogram = step_score.period_sums(codes, starts, np.arange(len(codes)), *values)
    search = partial(step_score.best_conditions, histogram, starts, np.array([True, False]), design_of(values[0]))
    found = search(leaders)
    bounds = [(0, 0, 0), (0, 0, 1), *(step for code in range(1, 5) for step in ((1, code, 0), (code + 1, 255, 0)))]
    for column, options in enumerate((bounds, [(code, code, other) for code in range(4) for other in (0, 1)])):
        best, step = max((naive_step_score(passes(codes[:, column], *step), *values), step) for step in options)
        assert np.allclose(found[column], [*best, *step])
    # The same scores are not entered again, and a column that cannot reach the leaders is left out.
    assert (search(leaders) == found).all() and leaders.tolist() == [*sorted(found[:, 0], reverse=True), 0]
    assert (search(leaders[:1]) == found * (found[:, :1] == leaders[0])).all()


@twin_of(step_score.rows_passing)
@pytest.mark.parametrize("size", [0, 1, 300])
def test_rows_are_narrowed_to_those_in_some_bins(random, size):
    rows, codes = np.arange(size) * 2, random.integers(0, 256, 600).astype(np.uint8)
    chosen = random.random(256) < 0.5
    assert step_score.rows_passing(rows, codes, chosen).tolist() == [row for row in rows if chosen[codes[row]]]
