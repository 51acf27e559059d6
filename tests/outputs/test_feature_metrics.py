"""The series of features and slices: bounded, steady, redacted and never stale."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.model import scored
from driftwatch import compare
from driftwatch.monitor.redaction import Redaction
from driftwatch.monitor.status import Status
from driftwatch.outputs.metrics.exposition import exposition
from driftwatch.outputs.metrics.features import MAX_EXPORTED_FEATURES, MAX_EXPORTED_SLICES
from driftwatch.outputs.settings import AlertSettings
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.table.settings import ColumnSettings


def scrape(latest, state="watching", **settings):
    """Gives each metric's values by their own labels, after checking that no series comes twice."""
    status = Status(reference={"version": 1}, latest=latest, redaction=Redaction(ColumnSettings(**settings)))
    text = exposition([Snapshot("m", "t", AlertSettings(), state, status=status)], None, "")
    families = list(text_string_to_metric_families(text))
    values = {
        each.name.removeprefix("driftwatch_"): {tuple(own.labels.values())[1:]: own.value for own in each.samples}
        for each in families
    }
    assert sum(map(len, values.values())) == sum(len(each.samples) for each in families)
    return values


@pytest.fixture(scope="module")
def sliced():
    random = np.random.default_rng(7)
    before, after = (scored(3000, random, shift).assign(shop=random.integers(30, size=3000)) for shift in (0, 1.5))
    return compare(before, after, "label", prediction="score", slices=["shop", "plan"], types={"shop": "category"})


def test_a_wide_table_keeps_its_series_until_a_feature_drifts(random):
    def table():
        return pd.DataFrame(random.normal(size=(500, 60))).add_prefix("x")

    reference, moved = table(), table().eval("x9 = x9 + 1")
    first, second, third = (scrape(compare(reference, each)) for each in (table(), table(), moved))
    assert first["feature_drift"].keys() == second["feature_drift"].keys() and "feature_harm" not in first
    assert first["feature_drift"] != second["feature_drift"]
    assert len(third["feature_drift"]) == MAX_EXPORTED_FEATURES
    assert third["feature_drift"].keys() - first["feature_drift"].keys() == {("x9",)}
    assert third["feature_drift"]["x9",] > third["feature_ordinary_drift"]["x9",]
    assert third["feature_drifted"]["x9",] == third["drifted_features"][()] == 1


def test_slices_are_bounded_with_room_for_each_column_and_one_class_for_all(sliced):
    series = scrape(sliced, label="label")
    names = [name for (name,) in series["slice_changed_share"]]
    assert len(names) == MAX_EXPORTED_SLICES and sum(name.startswith("plan") for name in names) == 4
    assert {name for _, name, _ in series["slice_class_share"]} == {"1"}
    (own,) = [each for each in sliced.to_dict()["slices"] if each["rule"] == "plan = a"]
    metric = sliced.model.performance.change.metric
    assert series["slice_share"]["plan = a", "current"] == own["share"]["current"]
    assert series["slice_model_metric"]["plan = a", metric, "current"] == own["metrics"][metric]["current"]
    assert series["feature_harm"]["depth",] > 0


def test_hidden_names_and_values_stay_hidden_and_a_blind_monitor_has_no_figures(sliced):
    assert "plan = a" in str(scrape(sliced, label="label"))
    named = replace(sliced, features=(replace(sliced.features[0], name="clicks.ann@example.com"),))
    series = scrape(named, label="label", redact=["plan"])
    assert len(series["feature_drift"]) == 1 and "plan = a" not in str(series) and "ann@" not in str(series)
    assert sum(name.startswith("plan") for (name,) in series["slice_changed_share"]) == 4
    assert not [name for name in scrape(sliced, "broker_unreachable") if name.startswith(("feature", "slice"))]
