"""Each kernel of `stats` against its naive twin."""

import numpy as np
import pytest

from driftwatch.stats import restlessness, step_test
from driftwatch.stats.autocorrelation import LAG_TESTS, MIN_VARIANCE, _correlate, _summarise
from driftwatch.stats.period_means import _means
from driftwatch.stats.permutation import _block_sums
from driftwatch.stats.propensity import _group_means, _paired, _permuted
from driftwatch.trees.histogram import pack
from tests.twins import twin_of


@twin_of(_paired)
@pytest.mark.parametrize("rows", [0, 1, 100])
def test_evidence_is_paired_with_the_mean_of_its_square_and_its_variance(random, rows):
    evidence, variance = random.normal(size=rows), random.random(rows)
    np.testing.assert_allclose(_paired(evidence, variance), [evidence, (evidence**2 + variance) / 2])


@twin_of(_permuted)
@pytest.mark.parametrize("rows", [0, 1, 100])
def test_permuted_evidence_is_packed_as_any_other(random, rows):
    scale, variance, multipliers = random.normal(size=rows), random.random(rows), random.normal(size=7)
    block = random.integers(7, size=rows)
    values, *units = _permuted(scale, variance, multipliers, block)
    expected, *expected_units = pack(*_paired(scale * multipliers[block], variance))
    assert (values.tolist(), units) == (expected.tolist(), expected_units)


@twin_of(_group_means)
@pytest.mark.parametrize("rows", [0, 1, 3, 101])
def test_each_row_gets_the_mean_of_its_group(random, rows):
    groups, values = random.choice([-1, 0, 1, 4], rows), random.normal(size=rows)
    means = _group_means(groups, np.bincount(groups + 1, minlength=7), values)
    np.testing.assert_allclose(means, [values[groups == group].mean() for group in groups])


@twin_of(_block_sums)
@pytest.mark.parametrize("runs", [0, 1, 40])
def test_blocks_are_summed_even_when_their_rows_lie_apart(random, runs):
    of_row = np.repeat(random.choice([0, 1, 2, 5], runs), random.integers(1, 5, runs))
    values = random.normal(size=len(of_row))
    np.testing.assert_allclose(_block_sums(of_row, values, 7), [values[of_row == block].sum() for block in range(7)])


@twin_of(_summarise)
@pytest.mark.parametrize(("rows", "pieces"), [(1, 1), (7, 7), (100, 1), (1003, 40)])
def test_a_series_is_summarised_by_its_batch_means_and_its_variance(random, rows, pieces):
    for values in (random.normal(1e6, 1, rows), random.integers(256, size=rows, dtype=np.uint8), np.ones(rows)):
        means = np.empty(pieces)
        assert _summarise(values, means) == pytest.approx(values.var())
        batches = np.split(values, np.arange(1, pieces) * rows // pieces)
        np.testing.assert_allclose(means, [batch.mean() for batch in batches], rtol=1e-12)


def naive_correlations(series, may_step, lags):
    """Returns the autocorrelations up to the last lag that stands out from noise, and the sum of squares."""
    count, residuals = len(series), series - series.mean()
    if may_step and count > 3:
        steps = [np.concatenate([part - part.mean() for part in np.split(series, [at])]) for at in range(1, count)]
        residuals = min(steps, key=lambda step: step @ step)
    squares, correlations = residuals @ residuals, np.zeros(lags)
    if squares > MIN_VARIANCE:
        plain = np.array([residuals[lag:] @ residuals[:-lag] / squares for lag in range(1, lags + 1)])
        sums = np.cumsum(plain)
        if any(lag <= lags and sums[lag - 1] > z * np.sqrt(lag / count) for lag, z in LAG_TESTS):
            reach = np.argmax(sums - 0.3 * np.arange(1, lags + 1) / np.sqrt(count)) + 1
            correlations[:reach] = plain[:reach]
    return correlations, squares


@twin_of(_correlate)
@pytest.mark.parametrize("count", [1, 3, 4, 40, 200])
@pytest.mark.parametrize("may_step", [False, True])
def test_autocorrelations_are_the_plain_ones_as_far_as_they_stand_out(random, count, may_step):
    def moving_mean(width):
        return np.convolve(random.normal(size=count + width - 1), np.ones(width), "valid") / np.sqrt(width)

    series = [moving_mean(width) + noise * moving_mean(1) for width in (1, 2, 8, 40) for noise in (0, 1, 2)]
    means = np.array([*series, np.full(count, 2.0), moving_mean(1) + 5 * (np.arange(count) > count / 3)])
    correlations, squares = np.zeros((len(means), max(count // 4, 1))), np.empty(len(means))
    _correlate(means, may_step, correlations, squares)
    expected = [naive_correlations(own, may_step, correlations.shape[1]) for own in means]
    np.testing.assert_allclose(correlations, [own for own, _ in expected], atol=1e-9)
    np.testing.assert_allclose(squares, [own for _, own in expected], atol=1e-9)


@twin_of(step_test._step_sizes)
@pytest.mark.parametrize("is_anchored", [False, True])
def test_a_steps_size_leaves_out_its_strongest_period(random, is_anchored):
    series, timeline = random.normal(size=(200, 30)).cumsum(axis=1), step_test.Timeline(30)
    found = step_test._step_sizes(series, *timeline.split_arrays[:2], 0.5, is_anchored)
    for sizes, (first, start, _) in zip(found, timeline.splits(), strict=True):
        excess = series[:, start:] - series[:, first:start].mean(axis=1, keepdims=True)
        sign = np.sign(excess.sum(axis=1))
        excess *= sign[:, None]
        size, level = np.sort(excess)[:, :-1].mean(axis=1), excess.mean(axis=1)
        counts = (size > 0.5) & (excess[:, -1] > level / 3) & ((excess[:, 0] > level / 2) | is_anchored)
        np.testing.assert_allclose(sizes, sign * size * counts)


@twin_of(step_test._past_variances)
@pytest.mark.parametrize("breaks", [(), (-3, 9, 12)])
def test_a_steps_variance_is_that_of_earlier_steps_or_jumps_that_cross_no_break(random, breaks):
    series, timeline = random.normal(size=(5, 40)), step_test.Timeline(40, 7, breaks)
    series[:2] = series[:2].cumsum(axis=1)
    starts = timeline.split_arrays[1]
    for found, start in zip(step_test._past_variances(series, starts, timeline.unbroken_since, 7), starts, strict=True):
        length, steps = 40 - start, []
        for at in range(start - length + 1):
            first = max(at - 7, 0, *(each for each in breaks if each < at + length))
            if at - first >= step_test.MIN_BASELINE_PERIODS:
                steps.append(series[:, at : at + length].mean(axis=1) - series[:, first:at].mean(axis=1))
        jumps = [series[:, at] - series[:, at - 1] for at in range(1, start) if at not in breaks]
        by_steps, by_jumps = (np.square(each).mean(axis=0) for each in (steps, jumps))
        variance = np.maximum(by_steps, by_jumps / 2 * (1 / length + 1 / 7))
        np.testing.assert_allclose(found, variance * (1 + step_test.SHORT_PAST_PENALTY * length / start))


@twin_of(restlessness._moments)
@pytest.mark.parametrize("scale", [1, 1e200])
def test_moments_are_those_of_the_known_values_in_units_of_the_largest(random, scale):
    values, sizes = np.where(random.random(300) < 0.2, np.nan, random.normal(size=300)), np.array([100, 0, 50, 150])
    means, within, counts, unit = restlessness._moments(values * scale, sizes)
    largest = np.nanmax(np.abs(values))
    parts = [part[~np.isnan(part)] / largest for part in np.split(values, [100, 100, 150])]
    assert counts.tolist() == list(map(len, parts)) and unit == largest * scale
    np.testing.assert_allclose(means, [part.mean() if len(part) else 0 for part in parts])
    assert within == pytest.approx(sum(part.var() * len(part) for part in parts if len(part)) / counts.sum())


@twin_of(restlessness._excess)
def test_the_excess_is_the_winsorised_mean_square_of_the_differences_beyond_chance(random):
    means, sizes, pairs = random.normal(size=20), random.integers(50, 100, 20), (np.arange(19), np.arange(1, 20))
    chance = np.delete(2.0 * (1 / sizes[:-1] + 1 / sizes[1:]) / 2, [4, 5])
    ratios = np.delete(np.diff(means), [4, 5]) ** 2 / 2 / chance
    expected = np.sqrt((np.minimum(ratios, np.sort(ratios)[-4]).mean() - 1) / np.mean(1 / chance))
    assert restlessness._excess(means, 2.0, sizes, *pairs, np.array([5]), 3.0) == pytest.approx(expected)
    assert restlessness._excess(means, 200.0, sizes, *pairs, np.array([5]), 3.0) == 0
    assert restlessness._excess(means, 2.0, sizes, *pairs, np.arange(18), 3.0) == np.inf


@twin_of(_means)
def test_each_periods_known_values_are_averaged():
    means, counts = _means(np.array([1, 2, np.nan, np.nan, 5]), np.array([3, 0, 1, 1]))
    assert (means.tolist(), counts.tolist()) == ([1.5, 0, 0, 5], [2, 0, 0, 1])
