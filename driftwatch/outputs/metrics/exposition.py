"""Renders monitors' snapshots as Prometheus metrics. A value that is not known is absent, not stale."""

import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

from driftwatch.detectors.comparison import Comparison
from driftwatch.detectors.performance.figures import Performance
from driftwatch.detectors.reference import NO_PREDICTION
from driftwatch.detectors.registry import DETECTORS
from driftwatch.monitor.redaction import Redaction
from driftwatch.monitor.status import Status
from driftwatch.outputs.metrics.families import FAMILIES, MAX_LABEL_LENGTH, Sample
from driftwatch.outputs.metrics.features import feature_samples, slice_samples
from driftwatch.outputs.metrics.labels import with_copies
from driftwatch.outputs.snapshot import BLIND_STATES, HEALTHY_STATES, ReadingStats, Snapshot
from driftwatch.outputs.text.served_model import CAUSES
from driftwatch.outputs.web.directory import RemoteMonitors
from driftwatch.regions.findings import Region
from driftwatch.regions.search import MAX_REGIONS
from driftwatch.stats.by_sample import BySample
from driftwatch.stats.figures import MetricFigures

DISTRIBUTIONS = ("conditional", "joint", "attributes")
#: So many formatted label sets are kept between scrapes. A rule of thumb.
CACHED_LABEL_SETS = 20_000
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

#: For each monitor of the last scrape: what its window's lines were made of, and those lines by metric. They are most
#: of a scrape, and change only with the window.
_windows: dict[str, tuple[object, dict[str, str]]] = {}


def exposition(snapshots: Iterable[Snapshot], remote_monitors: RemoteMonitors | None, url: str) -> str:
    """Returns a scrape in Prometheus' text format.

    It is written directly, since the client library would take a tenth of a second for some hundred monitors.
    """
    lines: dict[str, list[str]] = {name: [] for name in FAMILIES}

    def add(own: str, samples: Iterable[Sample]) -> None:
        for name, line in _lines(own, samples):
            lines[name].append(line)

    scraped = set()
    for snapshot in snapshots:
        add(own := _monitor_labels(snapshot), _samples(snapshot, url))
        if snapshot.status and (latest := _latest(snapshot)):
            scraped.add(snapshot.name)
            for name, text in _window_lines(snapshot.name, own, latest, snapshot.status.redaction).items():
                lines[name].append(text)
    for name in _windows.copy().keys() - scraped:
        _windows.pop(name, None)
    if remote_monitors:
        for snapshot in remote_monitors.unowned():
            add(_monitor_labels(snapshot), [("unowned", (), 1)])
        for name, value in remote_monitors.gauges().items():
            lines[name].append(f"driftwatch_{name} {float(value)}\n")
    return "".join(_head(name) + "".join(own) for name, own in lines.items() if own)


def _window_lines(monitor: str, own: str, latest: Comparison, redaction: Redaction) -> dict[str, str]:
    """Gives the lines of a window by metric, under the monitor's `own` labels."""
    source = (own, latest, redaction)
    known, lines = _windows.get(monitor, (None, {}))
    if known != source:
        lines = {}
        for name, line in _lines(own, chain(_window(latest), _tables(latest, redaction))):
            lines[name] = lines.get(name, "") + line
    _windows[monitor] = source, lines
    return lines


def _tables(latest: Comparison, redaction: Redaction) -> Iterator[Sample]:
    """Gives the series of the features, the slices and the served model's metrics."""
    model = latest.model
    performance = model.performance if model else None
    metric = performance.change.metric if performance and performance.change else None
    positive = model.interpretation.positive if model and model.interpretation else None
    yield from feature_samples(latest.features, redaction)
    yield from slice_samples(latest.slices, metric, positive, redaction)
    yield from _performance(performance, redaction) if performance else ()


def _lines(own: str, samples: Iterable[Sample]) -> Iterator[tuple[str, str]]:
    for name, values, value in samples:
        if value is not None:
            yield name, f"driftwatch_{name}{{{own}{_own_labels(name, values)}}} {float(value)}\n"


def _monitor_labels(snapshot: Snapshot) -> str:
    routing = with_copies(snapshot.alerts.alert_labels)
    return _labels(("monitor", *routing), (snapshot.name, *routing.values()))


def _latest(snapshot: Snapshot) -> Comparison | None:
    # A provisional verdict must never page, and the last verdict of a monitor that reads nothing is no longer news.
    status = snapshot.status
    return status.latest if status and status.reference and snapshot.is_reading else None


def _head(name: str) -> str:
    kind = "counter" if name.endswith("_total") else "gauge"
    return f"# HELP driftwatch_{name} {FAMILIES[name][0]}\n# TYPE driftwatch_{name} {kind}\n"


@lru_cache(maxsize=CACHED_LABEL_SETS)
def _own_labels(name: str, values: tuple[str, ...]) -> str:
    return "," + _labels(FAMILIES[name][1], (text[:MAX_LABEL_LENGTH] for text in values)) if values else ""


def _labels(names: Iterable[str], values: Iterable[str]) -> str:
    return ",".join(f'{name}="{text.translate(_ESCAPES)}"' for name, text in zip(names, values, strict=True))


def _samples(snapshot: Snapshot, url: str) -> Iterator[Sample]:
    yield "monitor_info", (snapshot.topic, f"{url}/monitors/{snapshot.name}"), 1
    yield from (
        ("state", (state,), state == snapshot.state)
        for state in (*HEALTHY_STATES, *BLIND_STATES)
        if state in HEALTHY_STATES or state == snapshot.state
    )
    if snapshot.test_alert and snapshot.test_alert[1] > time.time():
        yield "test_alert_info", (snapshot.test_alert[0],), 1
    if snapshot.reading:
        yield from _reading(snapshot.reading)
    if snapshot.responses:
        yield "unanswered_requests_total", (), snapshot.responses.unanswered
        yield "records_awaiting_response", (), snapshot.responses.waiting
    if (status := snapshot.status) is None:
        return
    yield from _progress(status)
    yield "last_evaluation_timestamp_seconds", (), snapshot.journal.evaluated_at
    yield "page_when_ratio", (), snapshot.alerts.page_when
    if snapshot.alerts.mode == "shadow" or snapshot.expected:
        yield "muted", ("shadow" if snapshot.alerts.mode == "shadow" else "expected",), 1
    latest = _latest(snapshot)
    if status.has_prediction:  # also while it reads nothing, or an open concept incident would begin to page
        own = status.latest and status.latest.model and status.latest.model.performance
        yield "model_is_scored", (), bool(own and own.metrics)
    for kind in (kind for kind, each in DETECTORS.items() if status.has_prediction or not each.needs_predictions):
        judged = latest is not None and latest.drift[kind].judged
        yield "judged", (kind,), judged
        yield from _incidents(snapshot, status, kind, judged)


def _reading(reading: ReadingStats) -> Iterator[Sample]:
    yield from (
        ("rejected_records_total", (reason,), count) for reason, count in {"not_json": 0, **reading.rejected}.items()
    )
    yield from (("skipped_records_total", (reason,), count) for reason, count in reading.skipped.items())
    yield "lost_offsets_total", (), reading.lost_offsets
    yield "late_records_total", (), reading.late_records
    yield "consumer_lag_records", (), reading.lag_records
    yield "lag_seconds", (), reading.lag_seconds
    yield "unsent_events", (), reading.unsent_events


def _progress(status: Status) -> Iterator[Sample]:
    yield "records_total", (), status.rows
    yield "evaluations_total", (), status.evaluations
    yield "skipped_windows_total", (), status.skipped_windows
    yield "last_record_timestamp_seconds", (), status.time
    yield "hop_seconds", (), status.hop_seconds
    yield "reference_progress_ratio", (), status.reference_progress
    yield "reference_version", (), status.reference["version"] if status.reference else None
    yield "reference_aged", (), status.reference_has_aged if status.reference else None
    yield "unwatched_fields", (), len(status.new_fields)
    if status.model_version:
        yield "model_version_info", (status.redaction.model_version(status.model_version),), 1
    if labels := status.labels:
        yield "waiting_records", (), labels.waiting
        yield "label_coverage_ratio", (), labels.coverage
        yield from (("label_delay_seconds", (percentile,), seconds) for percentile, seconds in labels.delays.items())


def _window(latest: Comparison) -> Iterator[Sample]:
    if latest.affinity and latest.band:
        for name, agreement, values in (
            ("affinity", "tree_agreement", latest.affinity),
            ("expected_affinity", "expected_tree_agreement", latest.band.expected),
            ("affinity_floor", "tree_agreement_floor", latest.band.floor),
        ):
            yield from ((name, (distribution,), getattr(values, distribution)) for distribution in DISTRIBUTIONS)
            yield agreement, (), values.agreement
    for kind, verdict in latest.drift.items():
        if verdict.reason == NO_PREDICTION:
            continue
        yield "drift_p_value", (kind,), verdict.p_value
        yield "detectable_change_ratio", (kind,), verdict.detectable
        yield "ordinary_distance", (kind,), any(each.kind == kind for each in latest.ordinary)
    yield "comparable_share", (), latest.comparable_share
    yield "labelled_share", (), latest.labelled_share
    if model := latest.model:
        yield from _by_sample("model_error", (), model.error)
        yield "model_error_changed", (), model.adwin
        yield "prediction_drift", (), model.predictions.detected if model.predictions.judged else None


def _performance(performance: Performance, redaction: Redaction) -> Iterator[Sample]:
    for name, figures in performance.metrics.items():
        yield from _figures("model_metric", (name,), figures)
    if change := performance.change:
        yield from (("model_metric_change", (change.metric, cause), getattr(change, cause)) for cause in CAUSES)
        for each in performance.versions:
            labels = redaction.model_version(each.model_version), change.metric
            yield from _figures("model_version_metric", labels, each.metrics[change.metric])


def _figures(name: str, labels: tuple[str, ...], figures: MetricFigures) -> Iterator[Sample]:
    """Gives the series of the metric that the last of the `labels` names."""
    for sample in ("reference", "current", "estimated"):
        if figure := getattr(figures, sample):
            figure = figure.within_bounds(labels[-1])
            yield name, (*labels, sample), figure.value
            if sample == "estimated":
                yield from ((name, (*labels, f"estimated_{end}"), getattr(figure, end)) for end in ("low", "high"))


def _incidents(snapshot: Snapshot, status: Status, kind: str, judged: bool) -> Iterator[Sample]:
    notes = snapshot.journal.open
    incidents = [each for each in reversed(status.incidents) if each.kind == kind and notes[each.id].announced]
    yield "drift", (kind,), 1 if incidents else 0 if judged and snapshot.is_live else None
    ranks = {each.id: str(rank) for rank, each in enumerate((each for each in incidents if each.regions), 1)}
    for incident in incidents:
        labels = kind, incident.id
        yield "incident_info", labels, 1
        yield (
            "incident_start_timestamp_seconds",
            labels,
            status.extent_of(incident).since or notes[incident.id].noticed,
        )
        yield "incident_size_ratio", labels, incident.size
        if incident.id in ranks:
            yield "incident_region_info", (*labels, ranks[incident.id]), 1
        if worse := incident.model:
            yield "incident_model_info", (*labels, worse.metric or "none", worse.basis, worse.cause), 1
            yield from _by_sample("incident_model_metric", labels, BySample(worse.reference, worse.current))
            yield "incident_refit_gain", labels, worse.refit.gain.value if worse.refit else None
        if reason := snapshot.muted(incident):
            yield "incident_muted", (*labels, reason), 1
    # Each incident's first region, the newest first, before any incident's second.
    regions = [each.regions[at] for at in range(MAX_REGIONS) for each in incidents if at < len(each.regions)]
    for rank, region in enumerate(regions[:MAX_REGIONS], 1):
        yield from _region(region, (kind, str(rank)), status.redaction)
        metric = next((each.model.metric for each in incidents if each.model), None)
        if metric and (figures := (region.metrics or {}).get(metric)):
            yield from _figures("region_model_metric", (kind, str(rank), metric), figures)


def _region(region: Region, labels: tuple[str, str], redaction: Redaction) -> Iterator[Sample]:
    yield "region_info", (*labels, redaction.rule(region.rule, region.sql)[0]), 1
    yield "region_share", labels, region.share.current
    yield "region_reference_share", labels, region.share.reference
    yield "region_affinity", labels, region.affinity
    if region.classes and (moved := region.moved_class):
        yield from _by_sample(
            "region_class_share",
            (*labels, redaction.class_name(moved)),
            BySample(region.classes.reference[moved], region.classes.current[moved]),
        )
    if region.mean and redaction.shows_means(region.mean.reference, region.mean.current):
        yield from _by_sample("region_label_mean", labels, region.mean)
    yield from _by_sample("region_model_error", labels, region.error)


def _by_sample(name: str, labels: tuple[str, ...], values: BySample | None) -> Iterator[Sample]:
    yield from ((name, (*labels, sample), value) for sample, value in (vars(values) if values else {}).items())
