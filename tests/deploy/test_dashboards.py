"""The dashboards' queries on two deployments that have a monitor of the same name, and how the tables are formatted."""

import json

import pytest

from driftwatch.outputs.metrics.families import FAMILIES
from tests.deploy.promtool import gives, run, series_of, story, written
from tests.services.harness import ROOT

VARIABLES = {
    "$monitor": "m",
    "$reader": "m",
    "$instance": "b:1",
    "${deployment:raw}": 'job="driftwatch",site="a"',
    "$__rate_interval": "5m",
    "$__range": "1h",
}


def dashboard(name):
    return json.loads((ROOT / f"deploy/grafana/dashboards/{name}.json").read_text())


def filled(query):
    for variable, text in VARIABLES.items():
        query = query.replace(variable, text)
    return query


def two_deployments():
    """Every metric once, as 1."""
    texts = {"kind": "concept", "distribution": "joint", "sample": "current", "state": "failed"}
    series = {
        f"{metric}{{{written({name: texts.get(name, 'x') for name in names})}}}": "1x5"
        for metric, (_, names) in FAMILIES.items()
    }
    return series_of(series, site="a") + series_of(series, site="b", instance="b:1")


def test_the_fleet_counts_and_shows_each_deployments_monitor_apart(tmp_path):
    queries = {panel["title"]: filled(panel["targets"][0]["expr"]) for panel in dashboard("fleet")["panels"]}
    both = (({"site": "a"}, 1), ({"site": "b"}, 1))
    checks = [gives(queries[title], "5m", ({}, 2)) for title in ("Monitors", "Model and concept incidents", "Blind")]
    checks += [
        gives(f"count by (site) ({queries[title]})", "5m", *both)
        for title in ("Changed regions", "Drift", "States", "Records a second", "Lag")
    ]
    run(tmp_path, ([], [story(two_deployments(), checks)]))


def test_a_monitors_dashboard_shows_the_chosen_deployment_alone_and_offers_the_linked_one_first(tmp_path):
    board = dashboard("monitor")
    queries = [filled(target["expr"]) for panel in board["panels"] for target in panel["targets"]]
    checks = [gives(f'({query}) unless on (site) driftwatch_records_total{{site="a"}}', "5m") for query in queries]
    (choices,) = [each["query"] for each in board["templating"]["list"] if each["name"] == "deployment"]
    ranked = (({"job": "driftwatch", "site": "b"}, 6), ({"job": "driftwatch", "site": "a"}, 0))
    checks.append(gives(filled(choices.removeprefix("query_result")), "5m", *ranked))
    run(tmp_path, ([], [story(two_deployments(), checks)]))


@pytest.mark.parametrize("name", ["fleet", "monitor"])
def test_only_the_figures_of_regions_are_percentages_and_not_a_class_or_a_rank(name):
    (formats,) = [panel["fieldConfig"] for panel in dashboard(name)["panels"] if panel["title"] == "Changed regions"]
    assert not {"unit", "decimals"} & set(formats["defaults"])
    percent = {"id": "unit", "value": "percentunit"}
    columns = [each["matcher"]["options"] for each in formats["overrides"] if percent in each["properties"]]
    assert columns == ["traffic before", "traffic now", "class before", "class now", "affinity"]
