"""Each kernel of `detectors` against its naive twin."""

from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from driftwatch.detectors.concept import step_evidence
from driftwatch.detectors.covariate.dependence import GRID_SIZE, _group, _information
from driftwatch.detectors.history.residuals import RECENT_ROWS, SHOCK_PRECISION, _deviations, _without_shock
from driftwatch.detectors.quality.faults import _longest_run
from driftwatch.detectors.quality.rescaling import _magnitudes
from tests.twins import twin_of


@twin_of(_longest_run)
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_the_longest_run_is_the_first_of_its_length(random, dtype):
    for values in ([5], [1, 2, 3], [4, 4, 4], [1, 1, 2, 2], [1, 2, 2], *random.integers(3, size=(10, 60)).tolist()):
        lengths = [len(list(run)) for _, run in groupby(values)]
        assert _longest_run(np.array(values, dtype)) == (sum(lengths[: np.argmax(lengths)]), max(lengths))


@twin_of(_magnitudes)
@pytest.mark.parametrize("rows", [0, 1, 100])
def test_magnitudes_leave_out_zeros_and_missing_values(random, rows):
    values = random.choice([np.nan, 0.0, -0.0, -2.5, 1e-300, 7.0, -np.inf], rows)
    assert _magnitudes(values).tolist() == [abs(value) for value in values if value != 0 and not np.isnan(value)]


@twin_of(_group)
@pytest.mark.parametrize("ordered", [False, True])
def test_numbers_are_grouped_by_quantile_and_categories_one_by_one(random, ordered):
    mostly_one_value = np.where(random.random(500) < 0.9, 3, random.integers(34, size=500))
    for codes in ([255], [0, 9, 9], random.integers(256, size=500), mostly_one_value):
        codes = np.array(codes, np.uint8)
        _, rank, counts = np.unique(codes, return_inverse=True, return_counts=True)
        mass = np.minimum(counts, len(codes) / GRID_SIZE)
        expected = (
            (np.cumsum(mass) - mass)[rank] * GRID_SIZE // mass.sum() if ordered else np.minimum(rank, GRID_SIZE - 1)
        )
        groups = np.empty_like(codes)
        _group(codes, ordered, groups)
        assert groups.tolist() == expected.tolist()


@twin_of(_information)
@pytest.mark.parametrize("rows", [1, 400])
def test_mutual_information_is_scikit_learns_less_its_bias(random, rows):
    base = random.integers(GRID_SIZE, size=rows)
    coarse = np.array([base, base // 3, random.integers(4, size=rows), np.full(rows, GRID_SIZE - 1)], np.uint8)
    expected = np.zeros((4, 4))
    for first, second in zip(*np.tril_indices(4, -1), strict=True):
        freedom = (len(set(coarse[first])) - 1) * (len(set(coarse[second])) - 1)
        expected[first, second] = mutual_info_score(coarse[first], coarse[second]) - freedom / (2 * rows)
    shared, shannon_costs = _information(coarse)
    np.testing.assert_allclose(shared, expected, atol=1e-12)
    np.testing.assert_allclose(shannon_costs, [entropy(np.bincount(codes)) for codes in coarse], atol=1e-12)


@twin_of(_deviations)
def test_a_number_is_held_against_the_weighted_mean_of_those_before_it(random):
    values = random.normal(5, 1, 200)
    values[[0, 50]] = np.nan
    known, expected = pd.Series(values).dropna(), np.full(200, np.nan)
    start = known[: RECENT_ROWS // 2].expanding().mean()
    rest = pd.concat([start[-1:], known[RECENT_ROWS // 2 :]]).ewm(alpha=2 / RECENT_ROWS, adjust=False).mean()
    expected[known.index] = (known - pd.concat([start, rest[1:]]).shift()).fillna(0)
    assert np.allclose(_deviations(values), expected, equal_nan=True)


@twin_of(_without_shock)
def test_a_periods_shock_is_the_one_shift_in_log_odds_that_fits_it_best(random):
    predicted, outcome = random.uniform(0.05, 0.6, 500), random.choice([0, 1, np.nan], 500, p=[0.3, 0.6, 0.1])
    residuals, is_known = _without_shock(outcome, predicted), ~np.isnan(outcome)
    odds = [each[is_known] / (1 - each[is_known]) for each in (outcome - residuals, predicted)]
    shocks = np.log(odds[0] / odds[1])
    np.testing.assert_allclose(shocks, residuals[is_known].sum() / SHOCK_PRECISION, rtol=1e-6)
    assert shocks[0] > 1 and np.isnan(residuals[~is_known]).all()


@twin_of(step_evidence._evidence_of_turns)
@pytest.mark.parametrize("rises", [True, False])
def test_a_turn_counts_for_more_where_it_was_unlikely(random, rises):
    outcome, (plain, expected) = random.integers(0, 2, 200) * 1.0, random.random((2, 200))
    kept, residual = np.flatnonzero(random.random(200) < 0.8), outcome - expected
    found = step_evidence._evidence_of_turns(outcome, residual, plain, kept, rises)[kept]
    chance, usual, residual = (each[kept] for each in (expected, plain, residual))
    if not rises:
        chance, usual, residual = 1 - chance, 1 - usual, -residual
    floor, own, smoothing = step_evidence.VARIANCE_FLOOR, step_evidence.OWN_VARIANCE, step_evidence.SURPRISE_SMOOTHING
    weight = 1 / (chance + smoothing) / np.average(1 / (chance + smoothing), weights=1 - chance)
    variance = (1 - own) * (chance * (1 - chance) + floor) + own * residual**2
    exposure = (1 - np.minimum(chance, usual)) / (np.minimum(chance, usual) + smoothing) + floor
    expected = [np.ones(len(kept)), residual * weight, variance * weight**2, exposure / exposure.mean()]
    np.testing.assert_allclose(found.T, expected)
