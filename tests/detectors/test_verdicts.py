import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import streams
from driftwatch import compare
from tests.tables import PLANTED, causes, planted, quiet, selected_by, shifted, turn


@pytest.fixture
def before(random):
    return quiet(6000, random)


@pytest.fixture
def after(before, random):
    return quiet(5000, random)


def conditions(rule):
    return set(rule.split(" and "))


def test_a_local_change_is_named_by_its_rule_with_its_figures(before, after, random):
    after = planted(after, random)
    result = compare(before, after, "label")
    region = result.to_dict()["regions"][0]
    assert causes(result) == {"concept"}
    assert conditions(region["rule"]) == conditions(PLANTED)
    for side, table in (("reference", before), ("current", after)):
        inside = table.iloc[selected_by(region["sql"], table)]
        assert region["share"][side] == pytest.approx(len(inside) / len(table))
        assert region["classes"][side] == pytest.approx(inside["label"].value_counts(normalize=True).to_dict())
    assert result.drift["prior"].explained_by == "concept"


@pytest.mark.parametrize("by", [0.5, 1.5])
def test_a_traffic_shift_is_no_concept_change(before, random, by):
    result = compare(before, shifted(5000, random, by), "label")
    assert causes(result) == {"covariate"}
    assert result.drift["concept"].judged and not result.drift["concept"].detected
    assert "tenure" in result.regions[0].rule


def test_a_concept_change_is_found_under_shifted_traffic(before, random):
    result = compare(before, planted(shifted(5000, random), random), "label")
    assert causes(result) == {"concept", "covariate"}
    assert result.regions[0].hypothesis.columns in (["plan", "tenure"], ["tenure", "plan"])


def test_a_new_base_rate_explains_the_rest(before, after, random):
    result = compare(before, after[(after["label"] == "churned") | (random.random(5000) < 0.4)], "label")
    assert causes(result) == {"prior"}
    assert result.drift["concept"].explained_by == "prior"


def test_a_slight_change_everywhere_is_found(before, after, random):
    assert causes(compare(before, turn(after, True, random, 0.08), "label")) & {"concept", "prior"}


def test_a_broken_tie_between_columns_is_covariate_drift(before, after, random):
    for table in (before, after):
        table["spend"] = table["income"] * np.exp(0.05 * random.normal(size=len(table)))
    after.loc[::12, "spend"] = random.permutation(after["spend"][::12].to_numpy())
    result = compare(before, after, "label")
    assert causes(result) == {"covariate"}
    assert set(result.regions[0].hypothesis.columns) == {"income", "spend"}


def test_separate_regions_do_not_overlap_and_the_larger_comes_first(before, after, random):
    after = turn(planted(after, random), (after["age"] > 66) & (after["tenure"] > 30), random, 0.8)
    regions = [region for region in compare(before, after, "label").regions if region.kind == "concept"]
    first, second = (set(selected_by(region.sql, after)) for region in regions)
    assert not first & second
    assert [set(region.hypothesis.columns) for region in regions] == [{"plan", "tenure"}, {"age", "tenure"}]
    assert regions[0].changed_share > regions[1].changed_share


@pytest.mark.parametrize("kind", streams.KINDS)
def test_drift_free_streams_are_rarely_called_drift(kind):
    tables = [streams.drift_free(kind, 8000, np.random.default_rng(seed)) for seed in range(12)]
    entity = "customer" if kind == "entities" else None
    assert sum(compare(table[:5000], table[5000:], "label", entity=entity).detected for table in tables) <= 2


def test_a_shuffled_file_against_a_stream_in_runs_is_no_drift():
    pairs = [
        (quiet(12_000, rng), streams.drift_free("runs", 2000, rng)) for rng in map(np.random.default_rng, range(10))
    ]
    assert sum(compare(*pair, "label").detected for pair in pairs) <= 1


def test_a_column_that_gives_the_label_away_is_named_and_hides_nothing(before, after, random):
    before, after = (
        t.assign(reason=np.where(t["label"] == "churned", "price", None)) for t in (before, planted(after, random))
    )
    result = compare(before, after, "label")
    assert result.give_aways == ("reason",)
    assert {"plan", "tenure"} <= set(result.regions[0].hypothesis.columns)


def test_traffic_in_the_real_rule_behind_the_label_is_no_concept_change(before, after, random):
    after = after[(after["age"] > 40) | (random.random(5000) < 0.4)]
    result = compare(*(table.assign(label=table["age"] > 40) for table in (before, after)), "label")
    assert "concept" not in causes(result)


def test_an_index_that_tells_the_samples_apart_is_set_aside_and_named(before, after, random):
    before["rate"], after["rate"] = random.normal(4, 0.1, 6000), random.normal(2, 0.1, 5000)
    result = compare(before, planted(after, random), "label")
    assert list(result.drift["concept"].apart_from) == ["rate"]
    assert conditions(result.regions[0].rule) == conditions(PLANTED)


def test_the_concept_is_not_judged_if_the_label_depends_on_what_moved_out_of_sight(before, after):
    before["label"] = before["usage"] + before["age"] / 100 > 0.5
    result = compare(before, after.assign(usage=after["usage"] / 4 + 5, label=True), "label").to_dict()
    assert result["drift"]["concept"]["p_value"] is None
    assert "depends on usage" in result["drift"]["concept"]["reason"]


def test_a_class_and_a_category_that_first_appear_later_are_named(before, after, random):
    new_class = compare(before, after.assign(label=after["label"].mask(after["age"] > 72, "retired")), "label")
    assert (new_class.regions[0].rule, new_class.regions[0].moved_class) == ("age > 72", "retired")
    new_plan = compare(before, after.assign(plan=after["plan"].mask(random.random(5000) < 0.1, "family")), "label")
    assert [region.rule for region in new_plan.regions] == ["plan = family"]


def test_a_flow_between_two_of_many_classes_is_found(before, after, random):
    for table in (before, after):
        table["label"] = (table["age"] // 10).astype(str) + table["plan"]
    after.loc[(after["label"] == "3.0basic") & (after["tenure"] < 6) & (random.random(5000) < 0.5), "label"] = "6.0pro"
    region = compare(before, after, "label").regions[0]
    assert (region.kind, region.hypothesis.toward) == ("concept", "6.0pro")
    assert region.share.current < 0.1


def test_a_numeric_label_is_reported_as_means(before, after, random):
    for table in (before, after):
        table["label"] = 3 * table["age"] + 10 * table["usage"] + random.normal(0, 10, len(table))
    assert not compare(before, after, "label").detected
    after.loc[after["plan"] == "pro", "label"] += 20
    region = compare(before, after, "label").regions[0]
    assert region.rule == "plan = pro"
    assert region.mean.current == pytest.approx(after["label"][after["plan"] == "pro"].mean())


def test_rare_fraud_counts_and_a_hair_over_many_rows_does_not(random):
    def payments(rows, rate):
        return pd.DataFrame({"x": random.normal(size=rows), "label": random.random(rows) < rate})

    assert compare(payments(10_000, 0.002), payments(10_000, 0.01), "label").drift["prior"].detected
    many = payments(300_000, 0.2)
    result = compare(payments(300_000, 0.2), many.assign(x=many["x"] + 0.02), "label")
    assert result.drift["covariate"].negligible and not result.detected


def test_without_labels_the_traffic_is_judged_and_the_concept_says_why_not(before, random):
    result = compare(before.drop(columns="label"), shifted(5000, random).drop(columns="label")).to_dict()
    assert result["drift"]["covariate"]["detected"]
    assert result["drift"]["concept"] == {"detected": False, "p_value": None, "reason": "no label is set"}


def test_labels_that_share_no_values_are_no_concept_change(before, after):
    verdict = compare(before, after.assign(label=after["label"] + "."), "label").drift["concept"]
    assert not verdict.judged and "share no values" in verdict.reason


def test_the_served_models_error_is_given_for_the_window_and_the_region(before, after, random):
    after = planted(after, random, 1.0)
    for table in (before, after):
        table["guess"] = "stayed"
    result = compare(before, after, "label", prediction="guess")
    assert result.model.error.current == pytest.approx((after["label"] != "stayed").mean())
    assert result.model.adwin and not result.model.predictions.detected
    assert result.regions[0].error.current > 0.95
    scores = compare(
        before.assign(guess=before["age"] / 100), after.assign(guess=after["age"] / 80), "label", prediction="guess"
    )
    assert scores.model.predictions.detected


def test_lower_sensitivity_lets_a_small_change_pass(random):
    before, after = quiet(60_000, random), shifted(60_000, random, 0.06)
    assert [compare(before, after, sensitivity=name).detected for name in ("low", "medium")] == [False, True]


@pytest.mark.parametrize(
    ("spoil", "unjudged"),
    [
        (lambda table: table.head(8), {"concept", "covariate", "prior", "quality"}),
        (lambda table: table.assign(label="same"), {"concept"}),
        (lambda table: table.assign(label=None), {"concept", "prior"}),
        (lambda table: table.assign(age=1, plan="a", usage=None), set()),
        (lambda table: table[["label"]].assign(constant=1.5), {"concept", "covariate"}),
        (lambda table: table[["label"]].assign(empty=None), {"concept", "covariate"}),
        (lambda table: table.assign(usage=table["usage"] * 1e307, age=table["age"] * 1e-320), set()),
    ],
)
def test_odd_tables_give_a_reason_or_a_right_answer(before, after, spoil, unjudged):
    result = compare(spoil(before), spoil(after), "label")
    json.dumps(result.to_dict(), allow_nan=False)
    assert {kind for kind, verdict in result.drift.items() if verdict.reason} == unjudged | {"performance"}
    assert not result.detected and repr(result)


def test_a_slow_feature_that_leaves_its_range_is_covariate_drift(before, after, random):
    level = streams.autoregressive(11_000, 3000, random, 1)[:, 0]
    before["rate"], after["rate"] = level[:6000], level[6000:] + 20
    result = compare(before, after, "label", types={"rate": "number"})
    assert causes(result) == {"covariate"} and result.regions[0].rule.startswith("rate > ")


def test_tables_that_are_sorted_by_their_label_are_judged(before, after, random):
    result = compare(before.sort_values("label"), planted(after, random).sort_values("label"), "label")
    assert causes(result) == {"concept"}


def test_inverted_labels_are_a_new_concept_and_no_new_base_rate(before, after):
    assert causes(
        compare(before, after.assign(label=np.where(after["label"] == "churned", "stayed", "churned")), "label")
    ) == {"concept"}


def test_a_change_in_half_of_many_categories_is_named_five_at_a_time(before, after, random):
    for table in (before, after):
        table["store_id"] = random.integers(60, size=len(table))
    after = turn(after, after["store_id"] > 30, random, 1.0)
    result = compare(before, after, "label")
    assert causes(result) == {"concept"}
    named = [
        set(after["store_id"][selected_by(region.sql, after)]) for region in result.regions if region.kind == "concept"
    ]
    assert [len(each) for each in named] == [5, 5, 5] and min(map(min, named)) > 30


def test_a_column_far_from_zero_keeps_its_region(before, after, random):
    after = turn(after, after["usage"] > 1, random)
    assert (
        compare(*(t.assign(usage=t["usage"] + 1e9) for t in (before, after)), "label", show=["usage"]).regions[0].rule
        == "usage > 1000000001"
    )
