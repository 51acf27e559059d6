"""Each kernel of `stats` against its naive twin."""

import numpy as np
import pytest

from driftwatch.stats.autocorrelation import LAG_TESTS, MIN_VARIANCE, _correlate, _summarise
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
