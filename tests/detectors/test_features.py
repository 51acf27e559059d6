"""The table of features, the harm of each, and slices."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.investigating import shifted_features
from driftwatch import InputError, Monitor, compare
from tests.tables import of_type, planted, quiet, selected_by


def features_of(*tables, **settings):
    return {each["name"]: each for each in compare(*tables, **settings).to_dict()["features"]}


@pytest.mark.parametrize("seed", range(3))
def test_six_shifted_features_rank_first_and_the_one_that_hurts_has_the_harm(seed):
    random, moved = np.random.default_rng(seed), [0, 1, 5, 11, 17, 23]
    result = compare(shifted_features(4000, random), shifted_features(4000, random, moved), "label", prediction="score")
    table = result.features
    assert (
        {each.name for each in table[:6]} == {each.name for each in table if each.drifted} == {f"f{n}" for n in moved}
    )
    assert {each.name: each.role for each in table if each.harm is None} == {"label": "label", "score": "prediction"}
    harm = {each.name: each.harm for each in table if each.harm is not None}
    assert harm["f0"] > 3 * abs(harm["f1"])
    assert sum(harm.values()) == pytest.approx(-result.model.performance.change.traffic)


def test_the_harm_of_a_loss_is_positive_too_where_it_hurts(random):
    def table(by):
        noisy, idle = random.normal(by, size=(2, 3000))
        return pd.DataFrame({"noisy": noisy, "idle": idle, "said": idle, "y": random.normal(idle, np.exp(noisy / 2))})

    found = features_of(table(0), table(0.4), "y", prediction="said")
    assert found["noisy"]["harm"] > 3 * abs(found["idle"]["harm"])


@given(st.integers(0, 1000), st.sampled_from([2, 5, 40, 5000]), st.floats(0, 3), st.floats(0, 0.5))
def test_the_distance_the_psi_and_the_histogram_are_those_of_the_rows(seed, levels, shift, nulls):
    random = np.random.default_rng(seed)
    before, after = ((random.normal(by, size=400) * levels / 6).round() for by in (0, shift))
    after[random.random(400) < nulls] = np.nan
    own = features_of(pd.DataFrame({"x": before}), pd.DataFrame({"x": after}), types={"x": "number"})["x"]

    def share(values, bin):
        low, high = (default if bin.get(end) is None else bin[end] for end, default in (("low", -1e9), ("high", 1e9)))
        return np.mean(values == bin["value"] if "value" in bin else (values > low) & (values <= high))

    shares = np.array([[np.isnan(side).mean(), *(share(side, bin) for bin in own["bins"])] for side in (before, after)])
    given = [[own["missing"][side], *(bin[side] for bin in own["bins"])] for side in ("reference", "current")]
    assert np.allclose(shares.sum(axis=1), 1) and np.allclose(given, shares, atol=1e-5)
    assert own["distance"] == pytest.approx(max(1 - np.sqrt(shares.prod(axis=0)).sum(), 0) ** 0.5, abs=1e-6)
    was, now = shares.clip(1e-4)
    assert own["psi"] == pytest.approx(((now - was) * np.log(now / was)).sum())


def test_a_constant_that_moves_and_a_small_category_that_grows_are_seen(random):
    def table(constant, weights):
        names = [f"S{n}" for n in range(60)]
        return pd.DataFrame({"constant": constant, "sku": random.choice(names, 5000, p=weights / weights.sum())})

    weights = 1 / np.arange(1, 61)
    found = features_of(table(0.0, weights), table(5.0, weights * np.where(np.arange(60) == 50, 6, 1)))
    assert found["constant"]["distance"] == 1 and found["sku"]["drifted"]
    assert "S50" in [each.get("value") for each in found["sku"]["bins"]] and "others" in found["sku"]["bins"][-1]


def test_no_feature_has_drifted_where_the_verdicts_are_quiet(random):
    result = compare(quiet(3000, random), quiet(3000, random), "label")
    assert not result.detected and len(result.features) > 3 and not any(each.drifted for each in result.features)
    assert (
        pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict() == pickle.loads(pickle.dumps(result)).to_dict()
    )


def test_a_monitor_ranks_a_small_move_of_a_calm_feature_above_the_usual_swings_of_a_restless_one(random):
    days = np.arange(40 * 500) // 500
    weather = random.normal(random.normal(0, 0.8, 40)[days])
    table = pd.DataFrame(
        {"weather": weather, "calm": random.normal(0.5 * (days >= 38)), "idle": random.normal(size=len(days))}
    )
    table.loc[days == 39, "weather"] = random.normal(1.2, size=500)
    last = of_type(Monitor(reference=3500, window={"rows": 500, "hop": 500}).update_many(table), "window")[-1]
    found = {each["name"]: each for each in last["features"]}
    assert found["weather"]["distance"] > found["calm"]["distance"]
    assert [each["name"] for each in last["features"] if each["drifted"]] == ["calm"] == list(found)[:1]


def test_an_event_of_a_wide_table_is_bounded(random):
    table = pd.DataFrame(random.normal(size=(200, 250))).add_prefix("f").assign(label=random.random(200) < 0.5)
    (window,) = of_type(Monitor("label", reference=100, window={"rows": 100}).update_many(table), "window")
    assert len(window["features"]) <= 201 and sum(bool(each["bins"]) for each in window["features"]) <= 31
    assert "label" in [each["name"] for each in window["features"]]


def test_a_histogram_shows_no_value_that_a_rule_would_hide(random):
    table = quiet(2000, random).assign(agent=random.choice(["Maria Gonzalez", "Kevin Nguyen"], 2000))
    table["plan"] = table["plan"].mask(table.index % 150 == 0, "legacy")
    found = features_of(table[:1000], table[1000:], "label", redact=["tenure"])
    for name in ("agent", "tenure"):
        assert found[name]["bins"] and all(
            set(each) == {"hidden", "reference", "current"} for each in found[name]["bins"]
        )
    assert "basic" in str(found["plan"]) and "legacy" not in str(found["plan"])


def test_a_slice_has_the_figures_of_its_own_rows_also_by_a_column_that_is_no_feature(random):
    before, after = quiet(3000, random), planted(quiet(3000, random), random, 0.9)
    for table in (before, after):
        table["country"] = random.choice(["FRA", "DEU", None], 3000)
        table["said"] = np.where(random.random(3000) < 0.8, table["label"], "stayed")
    after.loc[after["country"] == "FRA", "usage"] += 1
    result = compare(
        before, after, "label", prediction="said", ignore=["country"], slices=["country", "plan", "tenure"]
    )
    assert "country" not in [each.name for each in result.features]
    slices = {each["rule"]: each for each in result.to_dict()["slices"]}
    assert sum(each["rows"]["current"] for each in slices.values()) == 3 * 3000 and "country is missing" in slices
    for each in slices.values():
        own = after.iloc[selected_by(each["sql"], after)]
        assert (len(own), len(own) / 3000) == (each["rows"]["current"], pytest.approx(each["share"]["current"]))
        assert each["classes"]["current"]["churned"] == pytest.approx((own["label"] == "churned").mean())
        assert each["error"]["current"] == pytest.approx((own["label"] != own["said"]).mean())
    drifted = {rule: [own["name"] for own in each["features"] if own["drifted"]] for rule, each in slices.items()}
    assert "usage" in drifted["country = FRA"] and "usage" not in drifted["country = DEU"]
    others = [each for rule, each in slices.items() if each["column"] == "plan" and rule != "plan = basic"]
    assert slices["plan = basic"]["affinity"]["conditional"] < min(each["affinity"]["conditional"] for each in others)


@pytest.mark.parametrize(("name", "message"), [("plann", 'slices: no field "plann".*plan'), ("label", "is the label")])
def test_a_wrong_slice_is_refused(random, name, message):
    with pytest.raises(InputError, match=message):
        compare(quiet(200, random), quiet(200, random), "label", slices=[name])


def test_a_gap_in_one_column_does_not_hide_the_drift_of_another(random):
    before, after = quiet(5000, random), quiet(5000, random)
    after["income"] *= 1.5
    after.loc[2000:2300, "plan"] = None
    result = compare(before, after, "label")
    assert result.drift["covariate"].detected and list(result.drift["covariate"].apart_from) == ["plan"]
    assert result.features[0].name == "income" and result.features[0].drifted
