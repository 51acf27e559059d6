"""Builds two Grafana dashboards: an overview of all monitors, and the details of one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from deploy.source.promql import RUNNING, UNOWNED, across_replicas, own
from deploy.source.rules import DATASOURCE
from driftwatch.outputs.metrics.labels import REPLICA_LABELS
from driftwatch.outputs.snapshot import BLIND_STATES

SOURCE = model.DataSourceRef(type_val="prometheus", uid=DATASOURCE)
#: The variable `deployment` holds label matchers, which `raw` keeps Grafana from escaping.
THIS_MONITOR = 'monitor="$monitor", ${deployment:raw}'
#: A group's topic is read, and counted, by the monitor that it belongs to.
READING_MONITOR = 'monitor="$reader", ${deployment:raw}'
#: The variable `page` holds the address of the monitor's own page.
PAGE, PAGE_TITLE = "${page:raw}", "The monitor's page"
#: A legend must name its labels, so it has the usual ones. The tables show them all.
WHOSE = "{{monitor}} {{job}} {{namespace}} {{cluster}} {{env}}"


def fleet() -> Any:
    is_blind = own("state", f'state=~"{"|".join(BLIND_STATES)}"', "state")
    is_blind = f"({is_blind} or {UNOWNED})"
    below = f"{own('affinity')} < {own('affinity_floor')}"
    return (
        _board("driftwatch: fleet", "driftwatch-fleet")
        .with_variable(dashboard.AdHocVariable("filters").datasource(SOURCE))
        .with_panel(_count("Monitors", f"{RUNNING} or {UNOWNED}", "text"))
        .with_panel(_count("Model and concept incidents", own("incident_info", 'kind=~"performance|concept"'), "red"))
        .with_panel(_count("Other incidents", own("incident_info", 'kind!~"performance|concept"'), "orange"))
        .with_panel(_count("Blind", f"{is_blind} == 1", "orange"))
        .with_panel(_count("Affinity below floor", f"count without (distribution) ({below})", "yellow"))
        .with_panel(_count("Concept not judged", own("judged", 'kind="concept"') + " == 0", "yellow"))
        .with_panel(_regions("Changed regions", ""))
        .with_panel(_timeline("Drift", own("drift"), "{{kind}}: " + WHOSE))
        .with_panel(_table("States", {"state": _rows("state") + " == 1"}, hidden=["Value"]).span(8))
        .with_panel(_lines("Records a second", "short", {WHOSE: _rate("records_total")}))
        .with_panel(_lines("Lag", "s", {WHOSE: own("lag_seconds")}))
        .build()
    )


def monitor() -> Any:
    board = (
        _board("driftwatch: monitor", "driftwatch-monitor")
        .with_variable(_variable("monitor", "label_values(driftwatch_records_total, monitor)"))
        .with_variable(dashboard.TextBoxVariable("instance").hide(model.VariableHide.HIDE_VARIABLE))
        .with_variable(_deployments())
        .with_variable(
            _variable("reader", 'label_values(driftwatch_records_total{monitor="$monitor"}, monitor)')
            .regex("/^([^\\/]+)/")
            .hide(model.VariableHide.HIDE_VARIABLE)
        )
        .with_variable(
            _variable("page", 'label_values(driftwatch_monitor_info{monitor="$monitor", ${deployment:raw}}, url)').hide(
                model.VariableHide.HIDE_VARIABLE
            )
        )
        .link(dashboard.DashboardLink(PAGE_TITLE).type(model.DashboardLinkType.LINK).url(PAGE).target_blank(True))
        .annotation(
            _annotation(
                "Model and concept incidents",
                own("incident_info", f'kind=~"performance|concept", {THIS_MONITOR}'),
                "red",
                "{{incident}}",
            )
        )
        .annotation(
            _annotation(
                "Other incidents",
                own("incident_info", f'kind!~"performance|concept", {THIS_MONITOR}'),
                "orange",
                "{{incident}}",
            )
        )
        .with_panel(_regions("Changed regions", THIS_MONITOR))
        .with_variable(_variable("metric", 'label_values(driftwatch_model_metric{monitor="$monitor"}, metric)'))
        .with_panel(
            _lines("Model: $metric", "none", {"{{sample}}": own("model_metric", f'metric="$metric", {THIS_MONITOR}')})
            .span(24)
            .overrides(
                [_dashed("reference", "green"), *(_dashed(f"estimated_{end}", "gray") for end in ("low", "high"))]
            )
        )
    )
    for panel in (*_features(), *_slices()):
        board.with_panel(panel)
    for distribution, title in (
        ("conditional", "P(C|A) affinity"),
        ("joint", "P(A,C) affinity"),
        ("attributes", "P(A) affinity"),
    ):
        which = f'distribution="{distribution}", {THIS_MONITOR}'
        lines = {
            "affinity": own("affinity", which),
            "expected": own("expected_affinity", which),
            "floor": own("affinity_floor", which),
        }
        board.with_panel(
            _lines(title, "none", lines).decimals(3).overrides([_dashed("expected", "green"), _dashed("floor", "red")])
        )
    return (
        board.with_panel(
            _timeline("Drift (a gap is a window that was not judged)", own("drift", THIS_MONITOR), "{{kind}}")
        )
        .with_panel(
            _lines(
                "Records a second",
                "short",
                {
                    "accepted": _rate("records_total", THIS_MONITOR),
                    "{{reason}}": _rate("rejected_records_total", READING_MONITOR),
                },
            )
        )
        .with_panel(_lines("Lag in records", "short", {"lag": own("consumer_lag_records", READING_MONITOR)}))
        .with_panel(_lines("Lag in time", "s", {"lag": own("lag_seconds", READING_MONITOR)}))
        .with_panel(
            _lines(
                "Label coverage",
                "percentunit",
                {
                    "labelled": own("labelled_share", THIS_MONITOR),
                    "with an outcome": own("label_coverage_ratio", THIS_MONITOR),
                    "comparable": own("comparable_share", THIS_MONITOR),
                },
            )
        )
        .with_panel(
            _lines("Smallest change seen", "percentunit", {"{{kind}}": own("detectable_change_ratio", THIS_MONITOR)})
        )
        .with_panel(
            _lines(
                "Ordinary distance from the reference",
                "none",
                {"{{kind}}": own("ordinary_distance", THIS_MONITOR), "grown old": own("reference_aged", THIS_MONITOR)},
            )
        )
        .with_panel(_lines("Label delay", "s", {"percentile {{percentile}}": own("label_delay_seconds", THIS_MONITOR)}))
        .with_panel(
            _lines(
                "Model: its change, by cause",
                "none",
                {"{{metric}}: {{cause}}": own("model_metric_change", THIS_MONITOR)},
            )
        )
        .with_panel(
            _lines(
                "Model: each version",
                "none",
                {
                    "{{version}}: {{metric}}, {{sample}}": own(
                        "model_version_metric", f'sample=~"current|estimated", {THIS_MONITOR}'
                    )
                },
            )
        )
        .with_panel(_lines("Model error", "none", {"{{sample}}": own("model_error", THIS_MONITOR)}))
        .with_panel(
            _lines("Model version", "none", {"{{version}}": own("model_version_info", THIS_MONITOR)}).fill_opacity(20)
        )
        .with_panel(
            _lines("Reference version", "none", {"version": own("reference_version", THIS_MONITOR)})
            .span(24)
            .height(5)
            .decimals(0)
        )
        .build()
    )


def _board(title: str, uid: str) -> Any:
    link = (
        dashboard.DashboardLink("driftwatch")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags(["driftwatch"])
        .keep_time(True)
    )
    return dashboard.Dashboard(title).uid(uid).tags(["driftwatch"]).refresh("1m").time("now-2d", "now").link(link)


def _variable(name: str, query: str) -> Any:
    return (
        dashboard.QueryVariable(name)
        .datasource(SOURCE)
        .query(query)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def _deployments() -> Any:
    """Offers each set of labels that the monitor has. First comes that of the `instance` which a link has named."""

    def seen(more: str = "") -> str:
        return f'count_over_time(driftwatch_records_total{{monitor="$monitor"{more}}}[$__range])'

    ranked = across_replicas(seen(', instance="$instance"') + f" or 0 * {seen()}", "monitor")
    variable = _variable("deployment", f"query_result(sort_desc({ranked}))")
    return variable.regex("/\\{(.*)\\}/").sort(model.VariableSort.DISABLED)


def _rate(metric: str, selector: str = "") -> str:
    return across_replicas(f"rate(driftwatch_{metric}{{{selector}}}[$__rate_interval])", how="sum")


def _rows(metric: str, selector: str = "", *dropped: str) -> str:
    """Returns a metric for a table. It keeps `instance`, by which a row's link finds its deployment."""
    labels = ", ".join(name for name in (*REPLICA_LABELS, *dropped) if name != "instance")
    return f"max without ({labels}) (driftwatch_{metric}{{{selector}}})"


def _annotation(name: str, query: str, colour: str, title: str) -> Any:
    return (
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(SOURCE)
        .enable(True)
        .icon_color(colour)
        .expr(query)
        .title_format(title)
    )


def _count(title: str, query: str, colour: str) -> Any:
    steps = [model.Threshold(value=None, color="green"), model.Threshold(value=1, color=colour)]
    thresholds = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)
    target = prometheus.Dataquery().expr(f"count({query}) or vector(0)").instant().ref_id("count")
    return stat.Panel().title(title).datasource(SOURCE).with_target(target).thresholds(thresholds).span(4).height(4)


def _lines(title: str, unit: str, queries: dict[str, str]) -> Any:
    panel = timeseries.Panel().title(title).datasource(SOURCE).unit(unit).span(8).height(8)
    for number, (legend, query) in enumerate(queries.items()):
        panel.with_target(prometheus.Dataquery().expr(query).legend_format(legend).ref_id("ABCDEF"[number]))
    return panel


def _dashed(series: str, colour: str) -> Any:
    properties = [
        model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [6, 6]}),
        model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour}),
    ]
    return (
        dashboard.DashboardFieldConfigSourceOverrides()
        .matcher(model.MatcherConfig("byName", series))
        .properties(properties)
    )


def _timeline(title: str, query: str, legend: str) -> Any:
    states = {
        "0": model.ValueMappingResult(text="quiet", color="green"),
        "1": model.ValueMappingResult(text="incident", color="red"),
    }
    target = prometheus.Dataquery().expr(query).legend_format(legend).ref_id("A")
    return (
        statetimeline.Panel()
        .title(title)
        .datasource(SOURCE)
        .with_target(target)
        .mappings([model.ValueMap(options=states)])
        .span(24)
        .height(7)
    )


def _table(title: str, columns: dict[str, str], hidden: list[str], first: Sequence[str] = ()) -> Any:
    panel = table.Panel().title(title).datasource(SOURCE).height(8).no_value("none")
    for name, query in columns.items():
        panel.with_target(prometheus.Dataquery().expr(query).instant().format(PromQueryFormat.TABLE).ref_id(name))
    order = ["monitor", "state", "kind", "rank", "rule", *first, "class", *(f"Value #{name}" for name in columns)]
    tidy = {
        # A deployment's labels come after these.
        "indexByName": {name: at for at, name in enumerate(order)},
        "excludeByName": dict.fromkeys(["Time", *hidden], True),
        "renameByName": {f"Value #{name}": name for name in columns},
    }
    variables = "var-monitor=${__value.text:percentencode}&var-instance=${__data.fields.instance:percentencode}"
    link = [{"title": "Open", "url": f"/d/driftwatch-monitor?{variables}"}]
    return (
        panel.with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=tidy))
        .override_by_name("monitor", [model.DynamicConfigValue("links", link)])
    )


def _regions(title: str, selector: str) -> Any:
    figures = {
        "traffic before": _rows("region_reference_share", selector),
        "traffic now": _rows("region_share", selector),
        "class before": _rows("region_class_share", f'sample="reference", {selector}', "sample"),
        "class now": _rows("region_class_share", f'sample="current", {selector}', "sample"),
        "affinity": _rows("region_affinity", selector),
    }
    panel = _table(title, {"rule": _rows("region_info", selector), **figures}, hidden=["Value #rule"]).span(24)
    return _formatted(panel, figures, "percentunit", 1)


def _formatted(panel: Any, columns: Iterable[str], unit: str, decimals: int) -> Any:
    # A unit for the whole table would also apply to labels that look like numbers, such as a class or a rank.
    form = [model.DynamicConfigValue("unit", unit), model.DynamicConfigValue("decimals", decimals)]
    for name in columns:
        panel.override_by_name(name, form)
    return panel


def _breakdown(title: str, label: str, columns: dict[str, str], order: Sequence[str]) -> Any:
    """Makes a table with a row for each value of a label, which links to the monitor's page. The highest come first."""
    panel = _table(title, columns, hidden=["monitor", "instance", "job"], first=[label]).span(12).height(10)
    link = [{"title": PAGE_TITLE, "url": PAGE, "targetBlank": True}]
    panel.sort_by([common.TableSortByFieldState().display_name(name).desc(True) for name in order])
    return panel.no_value("-").override_by_name(label, [model.DynamicConfigValue("links", link)])


def _features() -> Iterator[Any]:
    figures = {"distance": "drift", "ordinary": "ordinary_drift", "PSI": "psi", "harm": "harm"}
    metrics = {"drifted": "drifted", **figures, "missing": "missing_share"}
    columns = {name: _rows(f"feature_{metric}", THIS_MONITOR) for name, metric in metrics.items()}
    panel = _breakdown("Features", "feature", columns, ["drifted", "distance"])
    states = {"0": model.ValueMappingResult(text="no"), "1": model.ValueMappingResult(text="yes")}
    panel.override_by_name("drifted", [model.DynamicConfigValue("mappings", [model.ValueMap(options=states)])])
    yield _formatted(_formatted(panel, figures, "none", 3), ["missing"], "percentunit", 1)
    distances = {"{{feature}}": own("feature_drift", THIS_MONITOR)}
    yield _lines("Features: distance from the reference", "none", distances).span(12).height(10)


def _slices() -> Iterator[Any]:
    def sample(metric: str, which: str) -> str:
        return f'driftwatch_slice_{metric}{{sample="{which}", {THIS_MONITOR}}}'

    def outcome(which: str) -> str:
        return f"{sample('class_share', which)} or {sample('label_mean', which)}"

    def column(query: str) -> str:
        return across_replicas(query, "sample", "class", "metric")

    model_now = f"{sample('model_metric', 'current')} or ignoring (sample) {sample('model_metric', 'estimated')}"
    shares = {
        "traffic before": column(sample("share", "reference")),
        "traffic now": column(sample("share", "current")),
        "in a changed region": own("slice_changed_share", THIS_MONITOR),
    }
    figures = {
        "outcome before": column(outcome("reference")),
        "outcome now": column(outcome("current")),
        "model before": column(sample("model_metric", "reference")),
        "model now": column(model_now),
    }
    panel = _breakdown("Slices", "slice", shares | figures, ["in a changed region", "traffic now"]).span(24).height(8)
    panel.description("The outcome is the label's mean or one class's share. The charts name the class and the metric.")
    yield _formatted(_formatted(panel, shares, "percentunit", 1), figures, "none", 3)
    yield _lines("Slices: traffic", "percentunit", {"{{slice}}": shares["traffic now"]})
    yield _lines("Slices: outcome", "none", {"{{slice}} {{class}}": across_replicas(outcome("current"))})
    yield _lines("Slices: model", "none", {"{{slice}}: {{metric}}, {{sample}}": across_replicas(model_now)})
