"""The values that an incident's alert quotes in its text."""

from dataclasses import dataclass

from deploy.source.promql import own
from driftwatch.outputs.metrics.families import FAMILIES

#: The labels that a fact may have beyond those of its alert.
FACT_LABELS = "rank, rule, class, url, metric, basis, cause"


@dataclass(frozen=True)
class Fact:
    """A query with one series for each incident. `WHICH` in it stands for a selector of incidents."""

    query: str
    function: str = ""  # the template function that formats its value
    label: str = ""  # or the label that holds its text


def _of_region(metric: str, function: str = "", label: str = "", sample: str = "") -> Fact:
    further = ", ".join(name for name in FAMILIES[metric][1] if name not in ("kind", "rank"))
    # In a handover, two replicas' series stand side by side for a moment.
    one = f"topk without ({further}) (1, {own(metric, sample and f'sample={sample!r}')})"
    matching = f"ignoring ({', '.join(filter(None, ('incident', further)))}) group_left ({label})"
    return Fact(f"{own('incident_region_info', 'WHICH')} * {matching} {one}", function, label)


def _of_monitor(query: str, function: str = "", label: str = "") -> Fact:
    matching = f"ignoring (kind, incident, url) group_left ({label})"
    return Fact(f"{own('incident_info', 'WHICH')} * {matching} ({query})", function, label)


def _of_the_model(label: str = "", sample: str = "") -> Fact:
    if label:
        return Fact(f"topk without (metric, basis, cause) (1, {own('incident_model_info', 'WHICH')})", label=label)
    return Fact(own("incident_model_metric", f"sample={sample!r}, WHICH", "sample"), _METRIC)


_METRIC = 'printf "%.3g"'
_PERCENT, _NUMBER = "humanizePercentage", 'printf "%.6g"'
FACTS = {
    "rule": _of_region("region_info", label="rule"),
    "share": _of_region("region_share", _PERCENT),
    "share_before": _of_region("region_reference_share", _PERCENT),
    "moved": _of_region("region_class_share", label="class", sample="current"),
    "before": _of_region("region_class_share", _PERCENT, sample="reference"),
    "after": _of_region("region_class_share", _PERCENT, sample="current"),
    "mean_before": _of_region("region_label_mean", _NUMBER, sample="reference"),
    "mean_after": _of_region("region_label_mean", _NUMBER, sample="current"),
    **{label: _of_the_model(label) for label in ("metric", "basis", "cause")},
    "metric_before": _of_the_model(sample="reference"),
    "metric_after": _of_the_model(sample="current"),
    "refit_gain": Fact(own("incident_refit_gain", "WHICH"), _METRIC),
    "began": Fact(f"floor({own('incident_start_timestamp_seconds', 'WHICH')})", "humanizeTimestamp"),
    "age": _of_monitor(f"round(time() - {own('last_record_timestamp_seconds')})", "humanizeDuration"),
    "url": _of_monitor(f"topk without (url) (1, {own('monitor_info', '', 'topic')})", label="url"),
}
