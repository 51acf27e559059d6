"""The permutation test of the best box, and the search for further regions."""

from types import SimpleNamespace

import numpy as np
import pytest

from driftwatch.regions import significance
from driftwatch.regions.search import separate_regions
from driftwatch.regions.significance import Gumbel, scan_test
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Interval
from tests.stats.samples import independent, pooled_of

ROWS = 1000
FIRST = Box((Interval(column="x", high=0.1),))


@pytest.fixture
def contrast(random):
    return independent(pooled_of(*({name: random.random(ROWS) for name in "xyz"} for _ in range(2))))


@pytest.fixture
def scanned(monkeypatch):
    """The permuted evidence that has been scanned."""
    calls, scan_packed = [], significance.scan_packed
    monkeypatch.setattr(significance, "scan_packed", lambda *given: calls.append(given[1]) or scan_packed(*given))
    return calls


def evidence_of(contrast, random, shift=0.0):
    return contrast.evidence(contrast.centred(random.normal(size=2 * ROWS) + shift * contrast.pooled.side))


def test_the_best_of_many_boxes_is_not_significant_by_chance(contrast, random):
    tests = [scan_test(contrast, [evidence_of(contrast, random)], True, 0.01) for _ in range(20)]
    assert np.median([test.best.score for test in tests]) > 4
    assert np.median([test.p_value for test in tests]) > 0.25
    assert abs(np.median([test.excess for test in tests])) < 3


def test_a_close_result_gets_many_permutations_and_a_clear_one_few(contrast, random, scanned):
    def permutations(evidence, level):
        scanned.clear()
        scan_test(contrast, [evidence], True, level)
        return len(scanned)

    close = evidence_of(contrast, random, 0.22)
    assert permutations(close, scan_test(contrast, [close], True, 0.01).p_value) >= 48
    assert permutations(evidence_of(contrast, random, 1), 0.01) == 12
    assert permutations(evidence_of(contrast, random, 1), 0.3) == 3
    assert permutations(close, 0.3) == 6
    assert np.median([permutations(evidence_of(contrast, random), 0.001) for _ in range(9)]) <= 6


def test_evidence_that_a_permutation_skips_is_still_paid_for(contrast, random):
    evidences = [contrast.evidence(np.zeros(2 * ROWS))] * 4 + [evidence_of(contrast, random) for _ in range(8)]
    test = scan_test(contrast, evidences, False, 0.01)
    alone = Gumbel(test.null.location, test.null.scale)
    assert test.null.location > 2
    assert test.null.p_value(100) / alone.p_value(100) == pytest.approx(3, rel=0.01)


def test_permutations_that_score_alike_do_not_make_a_slightly_higher_score_certain():
    assert Gumbel.fit(np.array([5, 5.01, 5.02])).p_value(6) > 0.1


def regions_in(contrast, signal, first=FIRST):
    """Searches on from the `first` region, where each row's evidence is `signal`."""

    def evidences_of(rest):
        is_left = rest.strata >= 0
        return [SimpleNamespace(pairs=np.column_stack([signal * is_left, is_left]))]

    found = (first, 0, 0.0)
    return [box for box, _, _ in separate_regions(contrast, evidences_of, found, Gumbel(10, 2), 0.01)]


@pytest.mark.parametrize(
    ("first", "second", "regions"), [(1, 0.5, 2), (0.5, 0.2, 1), (5, 0.5, 1)], ids=["real", "chance", "fringe"]
)
def test_a_further_region_must_be_significant_and_no_mere_fringe(contrast, first, second, regions):
    x = contrast.pooled.rows.numbers("x")
    assert len(regions_in(contrast, first * (x <= 0.1) + second * (x > 0.9))) == regions


def test_a_further_region_shares_no_row_with_an_earlier_one(contrast):
    rows = contrast.pooled.rows
    first, second = regions_in(contrast, 1.0 * ((rows.numbers("x") <= 0.1) | (rows.numbers("y") <= 0.1)))
    assert second.holds(rows).any() and not (first.holds(rows) & second.holds(rows)).any()


def test_at_most_three_regions_are_reported(random):
    tables = ({name: random.random(ROWS) for name in "xyz"} | {"kind": list("abcde") * 200} for _ in range(2))
    contrast = independent(pooled_of(*tables))
    tenth = (10 * contrast.pooled.rows.numbers("x")).astype(int)
    kind = contrast.pooled.rows.categories("kind")
    signal = np.where(tenth == 0, 1, 0.0)
    for name, column in zip("abc", "xyz", strict=True):
        signal += kind.lookup(name.__eq__, False) * np.where(contrast.pooled.rows.numbers(column) > 0.5, 2, -2)
    assert len(regions_in(contrast, signal)) == 3


def test_a_further_region_of_which_little_is_left_outside_the_first_is_dropped(contrast):
    x, y = map(contrast.pooled.rows.numbers, "xy")
    first = Box((Interval(column="x", high=0.5), Interval(column="y", high=0.5)))
    signal = np.where((x <= 0.5) & (y <= 0.5), 0.1, 0.135)
    # The three other quarters are significant together, but a box outside the first holds only two.
    assert len(regions_in(contrast, signal, first)) == 1
