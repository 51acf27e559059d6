"""What each stage, second test and guard of the concept detector buys."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.streams import autoregressive
from driftwatch.detectors.comparison import Verdict
from driftwatch.detectors.concept import detector, label_model, residual_test
from driftwatch.detectors.concept.class_pairs import likeliest_flow
from driftwatch.detectors.concept.common_support import common_support
from driftwatch.detectors.concept.label_model import Flow, LabelModel, class_tree_model, finer_model, quicker_model
from driftwatch.detectors.concept.residual_test import concept_test
from driftwatch.regions.findings import Hypothesis
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Interval
from driftwatch.stats.null_models.base import NullDistribution
from driftwatch.stats.null_models.block_permutation import BlockPermutation
from driftwatch.stats.propensity import tail
from driftwatch.stats.traffic_strata import finer_traffic_strata
from driftwatch.trees.classes import Classes
from driftwatch.trees.forest import FULL_FOREST, SMALL_FOREST
from tests.stats.samples import independent, pooled_of, samples_of, verdict_on


def table(random, rows=1500, chance=lambda t: 0.3, shift=0.0, columns="xyz"):
    features = pd.DataFrame({name: random.normal(size=rows) for name in columns})
    features["x"] += shift
    return features.assign(label=np.where(random.random(rows) < chance(features), "yes", "no"))


def many_classes(random, rows=2000, classes=8):
    """The class follows `x`, but for a tenth of the rows."""
    x, noise = random.random(rows), random.random(rows) < 0.1
    codes = np.where(noise, random.integers(classes, size=rows), (x * classes).astype(int))
    return pd.DataFrame({"x": x, "y": random.random(rows), "label": [f"c{code}" for code in codes]})


def concept_of(before, after):
    pooled = pooled_of(before, after)
    return concept_test(pooled, BlockPermutation(), np.zeros(len(pooled), np.int64), False, 0.01)


def box_of(before, after):
    return concept_of(before, after).hypotheses()[0][0].box


def test_a_slight_change_in_all_rows_is_found_where_no_box_stands_out(random):
    tests = [
        concept_of(table(random, columns="xyzuvw"), table(random, chance=lambda t: 0.365, columns="xyzuvw"))
        for _ in range(6)
    ]
    assert sum(test.p_value < 0.01 for test in tests) >= 5


def test_a_thin_flow_between_two_of_many_classes_is_found_and_named(random):
    before, after = many_classes(random), many_classes(random)
    after.loc[(after["label"] == "c2") & (random.random(2000) < 0.15), "label"] = "c6"
    test = concept_of(before, after)
    hypothesis = test.hypotheses()[0][0]
    assert test.p_value < 0.01 and (hypothesis.away, hypothesis.toward) == ("c2", "c6")
    assert hypothesis.box.holds(test.contrast.pooled.rows).mean() < 0.2


def test_the_strongest_of_many_flows_is_not_significant_by_chance(random):
    pooled_samples = [pooled_of(many_classes(random, 800), many_classes(random, 800)) for _ in range(7)]
    p_values = [likeliest_flow(independent(pooled), class_tree_model(pooled)[0])[1] for pooled in pooled_samples]
    assert np.median(p_values) > 0.2


@pytest.mark.parametrize("classes", [2, 3, 8])
def test_the_three_tests_together_spend_the_level_once(random, classes):
    test = concept_of(many_classes(random, 500, classes), many_classes(random, 500, classes))
    raw = test._scan_test.p_value, tail(max(test._overall_scores)) * classes, test._class_pair_test[1]
    assert sum(own / adjusted for own, adjusted in zip(raw, test._p_values, strict=True)) == pytest.approx(1)


def test_a_quiet_window_is_mostly_spared_the_boosted_models(random, monkeypatch):
    fits = []
    monkeypatch.setattr(residual_test, "finer_model", lambda *given: fits.append(1) or finer_model(*given))
    for _ in range(6):
        concept_of(table(random, 500), table(random, 500))
    assert len(fits) <= 3


def test_a_smooth_shift_of_traffic_along_a_steep_slope_is_no_concept_change(random):
    def chance(t):
        return expit(2 * t["x"] - 1)

    verdicts = [verdict_on("concept", table(random, 3000, chance), table(random, 3000, chance, 1.5)) for _ in range(5)]
    assert all(verdict.judged and not verdict.detected for verdict in verdicts)


def test_labels_in_traffic_that_the_reference_never_saw_are_not_compared(random):
    before, after = table(random), table(random, chance=lambda t: 0.5)
    after.loc[:599, "x"] += 10
    assert 0.5 < samples_of(before, after).result_of("concept").comparable_share < 0.65


@pytest.mark.parametrize("classes", [2, 8])
def test_copies_of_a_row_do_not_teach_the_model_its_label(random, classes):
    def runs():
        once = many_classes(random, 60).assign(label=random.choice(list("abcdefgh")[:classes], 60))
        return once.iloc[np.arange(60).repeat(20)]

    pooled = pooled_of(runs(), runs())
    model = finer_model(pooled, class_tree_model(pooled)[0], np.arange(2400) // 20)
    assert (model.expected * model.outcomes).sum(axis=1).mean() < 1 / classes + 0.1


def test_an_unlikely_label_counts_for_more_but_cannot_outweigh_all_others():
    chances = np.array([0.5, 0.1, 1e-6])
    outcomes, expected = np.array([[0.0, 1.0]] * 3), np.column_stack([1 - chances, chances])
    even, unlikely, freak = LabelModel(Classes(np.ones(3, int), ("no", "yes")), outcomes, expected).residual(
        Flow("yes")
    )
    assert 3 * even < unlikely < freak < 10 * even


def test_outliers_of_a_numeric_label_do_not_hide_a_change(random):
    before, after = (table(random).assign(label=random.standard_cauchy(1500) + shift) for shift in (0, 0.5))
    assert concept_of(before, after).p_value < 0.001


def test_one_wild_residual_of_a_numeric_label_is_clipped():
    outcomes = np.append(np.tile([0.49, 0.51], 200), 1)[:, None]
    model = LabelModel(Classes(np.zeros(401, int), ("all",)), outcomes, np.full((401, 1), 0.5))
    assert model.residual(Flow()).max() < 0.1


@pytest.mark.parametrize("kind", ["concept", "prior"])
def test_labels_that_wander_even_in_the_reference_are_not_judged(kind, random):
    before = table(random, 4000, lambda t: np.linspace(0.02, 0.98, 4000))
    verdict = verdict_on(kind, before, table(random, 4000, lambda t: 0.5))
    assert not verdict.judged and "wander" in verdict.reason


def test_a_slow_feature_does_not_make_a_concept_change_look_like_wandering_labels(random):
    x = autoregressive(6000, 600, random, 1)[:, 0]
    chance = np.where((x > np.median(x)) == (np.arange(6000) < 3000), 0.85, 0.15)
    both = table(random, 6000, lambda t: chance).assign(x=x)
    assert concept_of(both[:3000], both[3000:]).contrast.null.slowness.max() < 1.1


def test_a_column_that_fits_the_label_only_by_its_many_bins_is_not_leaky(random):
    rows = table(random, 50, lambda t: 0.06, columns=["x", *(f"x{n}" for n in range(30))])
    assert samples_of(rows, rows).reference.give_aways == ()


def test_the_concept_is_not_judged_if_traffic_moved_and_the_label_depends_on_a_broken_column(random):
    before, after = (table(random, chance=lambda t: expit(3 * t["y"]), shift=shift) for shift in (0, 0.7))
    needed, idle = (verdict_on("concept", before, after.assign(**{name: None})) for name in "yz")
    assert not needed.judged and "broken y" in needed.reason
    assert idle.judged and idle.apart_from == {"z": "broken"}


def support_of(random, **shifts):
    before, after = (table(random, 2000, columns="xyzuvw") for _ in range(2))
    moved = after.assign(**{name: after[name] + shift for name, shift in shifts.items()})
    return common_support(pooled_of(before, moved), lambda columns: False)


def test_no_column_is_set_aside_while_enough_rows_are_comparable(random):
    assert support_of(random, x=1.5).set_aside == []


def test_columns_that_separate_the_samples_only_together_are_set_aside_until_enough_is_comparable(random):
    support = support_of(random, x=2.1, y=2.1, z=2.1, u=2.1)
    assert 0 < len(support.set_aside) < 3 and support.share >= 0.3


def test_a_column_that_has_hardly_moved_is_not_blamed(random):
    before, after = table(random), table(random, shift=10)
    assert common_support(pooled_of(before, after), lambda columns: True).needed == ["x"]


def test_the_only_column_is_never_set_aside(random):
    pooled = pooled_of(table(random, columns="x"), table(random, shift=10, columns="x"))
    support = common_support(pooled, lambda columns: False)
    assert (support.set_aside, support.needed) == ([], ["x"])


def test_a_region_is_not_retested_on_a_broken_column(random):
    result = samples_of(table(random), table(random).assign(z=None)).result_of("concept")
    sound, broken = (Hypothesis("concept", Box((Interval(column=name, low=0),)), toward="yes") for name in "xz")
    assert result.statistic(sound) is not None and result.statistic(broken) is None


@pytest.mark.parametrize(("covariate_p_value", "is_adjusted"), [(0.03, True), (0.5, False)])
def test_a_shift_too_slight_for_the_traffic_tree_is_still_adjusted_for(
    random, monkeypatch, covariate_p_value, is_adjusted
):
    fits = []
    monkeypatch.setattr(
        residual_test, "finer_traffic_strata", lambda *given: fits.append(1) or finer_traffic_strata(*given)
    )
    samples = samples_of(table(random), table(random, chance=lambda t: 0.5))
    assert detector._test_labels(samples, (), Verdict(p_value=covariate_p_value)).verdict.detected
    assert bool(fits) == is_adjusted


def test_leaving_out_a_leaky_feature_does_not_turn_a_new_base_rate_into_a_concept_change(random):
    pooled = pooled_of(table(random), table(random, chance=lambda t: 0.5))
    one_stratum = np.zeros(len(pooled), np.int64)
    assert concept_test(pooled, BlockPermutation(), one_stratum, False, 0.01, omitted=("refund",)).p_value > 0.01


def test_testing_with_and_without_a_leaky_feature_spends_the_level_once(random, monkeypatch):
    tests = []
    monkeypatch.setattr(detector, "concept_test", lambda *given: tests.append(concept_test(*given)) or tests[-1])
    tables = (table(random, chance=lambda t, by=by: 0.5 + by * np.sign(t["x"])) for by in (0.1, -0.1))
    verdict = verdict_on("concept", *map(with_leak, tables))
    assert verdict.detected and verdict.p_value / min(test.p_value for test in tests) == 2


@pytest.mark.parametrize("kind", ["concept", "prior"])
def test_an_overwhelming_change_is_reported_although_the_labels_wander(kind, random, monkeypatch):
    monkeypatch.setattr(NullDistribution, "is_too_slow", True)
    assert verdict_on(kind, table(random), table(random, chance=lambda t: 0.6)).detected


def test_the_sum_over_all_rows_listens_most_to_the_least_likely_labels(random):
    def chance(t):
        return np.where(t["x"] > 0, 0.5, 0.003)

    test = concept_of(table(random, 4000, chance), table(random, 4000, lambda t: chance(t) + 0.02))
    assert max(test._overall_scores) > 1.05 * test.contrast.z(test.model.residual(Flow("yes")))


@pytest.fixture
def forests(monkeypatch):
    """The sizes of the forests that have been grown."""
    sizes, fit = [], label_model.forest_probabilities
    monkeypatch.setattr(label_model, "forest_probabilities", lambda *given: sizes.append(given[-1]) or fit(*given))
    return sizes


def test_many_classes_are_screened_by_a_small_forest_and_never_by_one_tree(random, forests):
    for _ in range(6):
        concept_of(many_classes(random, 500), many_classes(random, 500))
    assert forests.count(SMALL_FOREST) == 6 and forests.count(FULL_FOREST) <= 3


@pytest.mark.parametrize(
    ("turned", "traffic_moved", "is_enough"), [(1, False, True), (1, True, False), (0.08, False, False)]
)
def test_a_small_forest_decides_only_an_overwhelming_change_under_the_same_traffic(
    random, forests, turned, traffic_moved, is_enough
):
    before, after = many_classes(random), many_classes(random)
    after.loc[(after["label"] == "c2") & (random.random(2000) < turned), "label"] = "c6"
    pooled = pooled_of(before, after)
    concept_test(pooled, BlockPermutation(), np.zeros(len(pooled), np.int64), traffic_moved, 0.01)
    assert forests == ([SMALL_FOREST] if is_enough else [SMALL_FOREST, FULL_FOREST])


def test_a_sample_of_very_many_rows_teaches_the_label_unless_a_class_is_rare(random, monkeypatch):
    monkeypatch.setattr(label_model, "ENOUGH_TRAINING_ROWS", 2000)
    monkeypatch.setattr(label_model, "ENOUGH_ROWS_OF_A_CLASS", 200)

    def model_of(chance):
        pooled = pooled_of(table(random, 4000, chance), table(random, 4000, chance))
        block = np.where(np.arange(8000) < 7000, np.arange(8000) // 40, -1)
        return pooled, quicker_model(pooled, class_tree_model(pooled)[0], block)

    pooled, model = model_of(lambda t: expit(2 * t["x"]))
    errors = np.abs(model.expected_of(Flow("yes")) - expit(2 * pooled.rows.numbers("x")))
    assert errors[:7000].mean() < 0.08 and errors[7000:].mean() < 0.08
    assert model_of(lambda t: 0.02)[1] is None


def test_a_model_that_learns_from_a_sample_still_predicts_out_of_fold(random, monkeypatch):
    monkeypatch.setattr(label_model, "ENOUGH_TRAINING_ROWS", 1000)
    monkeypatch.setattr(label_model, "ENOUGH_ROWS_OF_A_CLASS", 100)
    pooled = pooled_of(*(table(random, 60).iloc[np.arange(60).repeat(20)] for _ in range(2)))
    model = quicker_model(pooled, class_tree_model(pooled)[0], np.arange(2400) // 20)
    assert (model.expected * model.outcomes).sum(axis=1).mean() < 0.68


def test_variance_that_the_blocks_miss_weakens_a_flow(random):
    pooled = pooled_of(many_classes(random, 500), many_classes(random, 500))
    contrast, model = independent(pooled), class_tree_model(pooled)[0]
    inflated = replace(contrast, null=replace(contrast.null, inflation=2))
    assert likeliest_flow(inflated, model)[1] > likeliest_flow(contrast, model)[1]


def overlap_with(truth, before, after):
    """The Jaccard index of the first region and the rows of which `truth` holds."""
    found, changed = box_of(before, after).holds(pooled_of(before, after).rows), truth(pd.concat([before, after]))
    return (found & changed).sum() / (found | changed).sum()


def test_a_region_stays_tight_where_labels_are_certain(random):
    def chance(t):
        return expit(4 * t["x"] - 4)

    def pair():
        after = table(random, chance=lambda t: np.where(t["z"] > 1, 0.7, chance(t)), shift=1.5)
        return table(random, chance=chance), after

    assert np.median([overlap_with(lambda t: t["z"] > 1, *pair()) for _ in range(5)]) > 0.4


def test_a_region_is_drawn_more_exactly_with_a_model_of_the_reference(random):
    def chance(t):
        return 1.0 * (t["x"] + t["y"] > 0)

    def pair():
        return table(random, chance=chance), table(random, chance=lambda t: np.where(t["z"] > 1.5, 0.5, chance(t)))

    assert np.mean([overlap_with(lambda t: t["z"] > 1.5, *pair()) for _ in range(8)]) > 0.43


def test_a_bad_model_of_the_reference_cannot_move_a_region(random, monkeypatch):
    test = concept_of(table(random), table(random, chance=lambda t: np.where(t["x"] > 1, 0.6, 0.3)))
    chance = np.where(test.contrast.pooled.rows.numbers("y") > 0.5, 0.0, 0.4)
    bad = replace(
        test.model,
        expected=np.column_stack([chance if name == "yes" else 1 - chance for name in test.model.classes.names]),
    )
    monkeypatch.setattr(residual_test, "finer_model", lambda *given: bad)
    assert test.hypotheses()[0][0].columns == ["x"]


def test_a_change_in_all_rows_is_given_no_box(random):
    assert box_of(table(random), table(random, chance=lambda t: 0.37)).conditions == ()


def test_a_change_that_shows_in_the_sum_but_only_in_some_rows_keeps_its_box():
    random = np.random.default_rng(9)
    before, after = (table(random, chance=lambda t, low=low: np.where(t["y"] > 0, 0.5, low)) for low in (0.005, 0.06))
    assert box_of(before, after).columns == ["y"]


def with_leak(rows):
    return rows.assign(refund=rows["label"] == "yes")


def test_a_leaky_feature_does_not_hide_a_concept_change_that_moves_the_base_rate(random):
    before, after = (table(random, 3000, lambda t, by=by: 0.3 + by * (t["x"] > 0)) for by in (0, 0.4))
    verdict = verdict_on("concept", with_leak(before), with_leak(after))
    assert verdict.p_value < 1e-6


def test_a_leaky_feature_does_not_turn_a_change_of_traffic_into_a_concept_change(random):
    def verdict():
        tables = (table(random, 3000, lambda t: expit(1.5 * t["x"] - 1), shift=shift) for shift in (0, 0.7))
        return verdict_on("concept", *map(with_leak, tables))

    assert not any(verdict().detected for _ in range(10))
