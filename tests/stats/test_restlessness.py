"""How much a mean moves from period to period, beyond chance."""

import numpy as np
import pytest

from driftwatch.stats.restlessness import moments_of, restlessness

PERIOD = np.repeat(np.arange(56), 200)


def measured(levels, random):
    return restlessness(moments_of(levels[PERIOD] + random.normal(size=len(PERIOD)), np.bincount(PERIOD)), 3.0)


def test_it_is_the_spread_of_the_periods_true_means(random):
    assert np.mean([measured(random.normal(0, 0.5, 56), random) for _ in range(20)]) == pytest.approx(0.45, abs=0.07)


@pytest.mark.parametrize(
    "levels",
    [np.zeros(56), np.linspace(0, 0.5, 56), 3.0 * (np.arange(56) // 10 == 2), 3.0 * (np.arange(56) % 7 == 2)],
    ids=["calm", "a slow trend", "a fault that came and went", "each Tuesday"],
)
def test_what_is_no_wandering_leaves_it_at_zero(levels, random):
    assert measured(levels, random) == 0
