"""What each second test and guard of the covariate detector buys."""

import numpy as np
import pandas as pd
import pytest

from driftwatch.detectors.covariate import detector
from driftwatch.detectors.covariate.dependence import MAX_PAIRED_COLUMNS, dependent_pairs
from driftwatch.detectors.covariate.out_of_range import out_of_range_interval
from driftwatch.regions.findings import Hypothesis
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Interval
from driftwatch.stats.propensity import tail
from tests.stats.samples import independent, pooled_of, samples_of, verdict_on

ROWS = 2000
RAMP = np.linspace(0, 1, ROWS)


def noise(random, columns=3, rows=ROWS):
    return pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")


def coupled(random, loose=0.0):
    """`x1` follows `x0`, but for a `loose` share of the rows."""
    rows = noise(random)
    return rows.assign(x1=rows["x1"].where(random.random(ROWS) < loose, rows["x0"] + 0.05 * rows["x1"]))


def pairs_in(rows):
    pooled = pooled_of(rows[: len(rows) // 2], rows[len(rows) // 2 :])
    return dependent_pairs(pooled.binned, np.arange(len(rows)) // 20)


def test_a_few_rows_that_break_a_dependence_are_found_and_placed_in_its_columns(random):
    named = set()
    for _ in range(4):
        tables = (coupled(random, loose).join(noise(random, 6).add_prefix("other_")) for loose in (0, 0.025))
        result = samples_of(*tables).result_of("covariate")
        assert result.verdict.detected
        named |= {name for hypothesis, _ in result.hypotheses for name in hypothesis.columns}
    assert named == {"x0", "x1"}


def test_the_scan_and_the_dependent_pairs_together_spend_the_level_once(random, monkeypatch):
    scans, scan_test = [], detector.scan_test
    monkeypatch.setattr(
        detector, "scan_test", lambda *given, **named: scans.append(scan_test(*given, **named)) or scans[-1]
    )
    scan_share = verdict_on("covariate", noise(random), noise(random) + 0.2).p_value / scans[0].p_value
    tables = (coupled(random, loose).assign(x2=lambda t: t["x0"] + 0.1 * t["x2"]) for loose in (0, 0.02))
    samples = samples_of(*tables)
    contrast = independent(samples.pooled)
    scores = [contrast.z(pair.rarity) for pair in dependent_pairs(samples.pooled.binned, contrast.null.block_of_row)]
    pair_share = samples.result_of("covariate").verdict.p_value / tail(max(scores))
    assert len(scores) == 3 and 1 / scan_share + 3 / pair_share == pytest.approx(1)
    assert 0 < samples.result_of("covariate").strength < max(scores) ** 2


def test_independent_columns_cost_no_test_of_dependence(random):
    assert pairs_in(noise(random, 5, 4000)) == []


def test_a_rare_flag_and_its_count_are_paired_among_broader_dependences(random):
    rows, flag = noise(random, 6, 4000), random.random(4000) < 0.02
    rows = rows.add(1.5 * random.normal(size=4000), axis=0).assign(flag=flag, count=flag * 3)
    assert {"flag", "count"} in [set(pair.columns) for pair in pairs_in(rows)]


def test_a_dependent_pair_is_found_among_more_columns_than_are_paired(random):
    rows = noise(random, MAX_PAIRED_COLUMNS + 10, 1000).assign(y=lambda t: t["x9"])
    assert set(pairs_in(rows)[0].columns) == {"x9", "y"}


def test_a_run_of_odd_rows_does_not_make_itself_look_common(random):
    rows = coupled(random)
    rows.loc[:19, ["x0", "x1"]] = -3, 3
    rows.loc[100, ["x0", "x1"]] = 3, -3
    rarity = pairs_in(rows)[0].rarity
    assert rarity[0] > 0.7 * rarity[100]


def test_a_feature_that_wanders_is_named_and_hides_no_change_in_the_others(random):
    before, after = noise(random).assign(rate=RAMP), noise(random).assign(rate=0.8 + 0.2 * RAMP)
    quiet, moved = (verdict_on("covariate", before, after.assign(x0=after["x0"] + by)) for by in (0, 0.25))
    assert list(quiet.apart_from) == ["rate"] and quiet.judged and not quiet.detected and moved.detected


def test_a_region_on_a_wandering_feature_is_retested_only_out_of_its_range(random):
    result = samples_of(noise(random).assign(rate=RAMP), noise(random).assign(rate=RAMP + 2)).result_of("covariate")
    inside, beyond = (Hypothesis("covariate", Box((Interval(column="rate", low=low),))) for low in (0.5, 1.5))
    assert result.verdict.detected and result.statistic(inside) is None and result.statistic(beyond).z > 5


@pytest.mark.parametrize(
    ("after", "is_out"),
    [(RAMP + 1, True), (RAMP - 1, True), (RAMP + 0.4, False), (np.where(RAMP > 0.9, 5, RAMP), False)],
    ids=["above", "below", "near", "few"],
)
def test_out_of_range_means_many_rows_and_far_despite_an_outlier_in_the_reference(after, is_out):
    pooled = pooled_of({"rate": np.append(RAMP, [-50, 50])}, {"rate": after})
    assert (out_of_range_interval(pooled, "rate") is not None) == is_out


def test_a_broken_column_is_no_change_of_traffic(random):
    verdict = verdict_on("covariate", noise(random), noise(random).assign(x0=None))
    assert verdict.apart_from == {"x0": "broken"} and not verdict.detected


def test_traffic_that_vanishes_is_reported_as_a_fall(random):
    after = noise(random)
    hypothesis = samples_of(noise(random), after[after["x0"] < 1.3]).result_of("covariate").hypotheses[0][0]
    assert hypothesis.columns == ["x0"] and not hypothesis.rises


def test_a_change_too_weak_to_pay_for_its_conditions_still_has_a_region(random, monkeypatch):
    monkeypatch.setattr(detector, "refined", lambda *given: Box())
    result = samples_of(noise(random), noise(random).assign(x0=lambda t: t["x0"] + 0.3)).result_of("covariate")
    assert result.hypotheses and "x0" in result.hypotheses[0][0].columns
