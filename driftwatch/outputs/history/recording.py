"""Writes into a monitor's history what is worth keeping of each event, and what operators say."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from driftwatch.detectors.features.figures import FEATURE, LABEL, largest_slices
from driftwatch.detectors.reference import NO_PREDICTION
from driftwatch.monitor.events import Event
from driftwatch.monitor.lanes import Lane
from driftwatch.store.history import SEVERITY, Entry, HistoryStore, Moment
from driftwatch.store.records import EntryRecord

Json = Mapping[str, Any]

#: A past window keeps so many of its most moved features, histograms and slices. docs/investigating.md says so.
KEPT_FEATURES, KEPT_HISTOGRAMS, KEPT_SLICES = 12, 4, 24
#: The significant digits of a feature's figures, and of all others.
FEATURE_DIGITS, DIGITS = 2, 4
AFFINITY_LINES = ("affinity", "expected_affinity", "affinity_floor")


def record_event(store: HistoryStore, event: Event, now: float) -> None:
    details, moment = dict(event.details), Moment(event.row, event.time, now)
    if event.type == "window":
        if not details["provisional"]:
            _record_window(store, event, moment)
    elif event.type == "reference_ready":
        kept: Json = {key: details[key] for key in ("lane", "version", "source") if key in details}
        record_entry(store, event.monitor, event.type, None, moment, kept)
    elif event.type == "incident_resolved":
        record = EntryRecord(details, event.extent and event.extent.to_record())
        store.add_entry(event.monitor, Entry(event.type, details["incident"], moment, record))
    elif "incident" in details:
        rules = [
            {key: each[key] for key in ("rule", "sql", "region_sql") if key in each} for each in details["regions"]
        ]
        kept = {"regions": rules, **{key: details[key] for key in ("findings", "model", "like") if key in details}}
        record_entry(store, event.monitor, event.type, details["incident"], moment, kept)


def record_entry(
    store: HistoryStore, monitor: str, kind: str, incident: str | None, moment: Moment, details: Json
) -> None:
    store.add_entry(monitor, Entry(kind, incident, moment, EntryRecord(dict(details), None)))


def _record_window(store: HistoryStore, event: Event, moment: Moment) -> None:
    lane, window = Lane(event.details.get("lane", Lane.ONLY)), event.to_dict()
    if lane is Lane.LABELLED:  # the same rows' features were kept when they arrived
        window["features"] = [each for each in window["features"] if each["role"] == LABEL]
    elif version := window.get("model_version"):
        latest = store.entries(event.monitor, ["model_version"], most=1)
        if [each.record.details["model_version"] for each in latest] != [version]:
            record_entry(store, event.monitor, "model_version", None, moment, {"model_version": version})
    figures = {
        name: _rounded(float(value))
        for name, value in _series(window, lane)
        if value is not None and math.isfinite(value)
    }
    store.add_window(event.monitor, lane.value, moment, figures, _kept_of(window))


def _series(window: Json, lane: Lane) -> Iterator[tuple[str, float | None]]:
    """Yields the figures that are charted, each under its path in /api."""
    verdicts = {kind: own for kind in lane.kinds if (own := window["drift"][kind]).get("reason") != NO_PREDICTION}
    causes = [kind for kind, own in verdicts.items() if own["detected"] and "explained_by" not in own]
    yield SEVERITY, len(causes) + min(sum(each["changed_share"] for each in window["regions"]), 1)
    for kind, own in verdicts.items():
        yield f"drift/{kind}/judged", own["p_value"] is not None
        yield f"drift/{kind}/detected", own["detected"]
    for line in AFFINITY_LINES:
        yield from ((f"{line}/{measure}", value) for measure, value in window[line].items())
    model = window.get("model", {})
    yield from ((f"error/{sample}", value) for sample, value in (model.get("error") or {}).items())
    for name, own in model.get("metrics", {}).items():
        yield from ((f"metrics/{name}/{sample}", own[sample]) for sample in ("reference", "current"))
        if own["estimated"] and own["current"] is None:
            yield f"metrics/{name}/estimated", own["estimated"]["value"]
    for each in window["features"]:
        yield f"features/{each['name']}/distance", _rounded(each["distance"], FEATURE_DIGITS)
        yield f"features/{each['name']}/ordinary", _rounded(each["ordinary"], FEATURE_DIGITS)


def _kept_of(window: Json) -> Any:
    features = (each for at, each in enumerate(window["features"]) if at < KEPT_FEATURES or each["role"] != FEATURE)
    features = (
        each if at < KEPT_HISTOGRAMS or each["role"] == LABEL else {**each, "bins": []}
        for at, each in enumerate(features)
    )
    dropped: dict[str, Any] = {"changing_regions": [], "left_out": {}, "features": list(features)}
    if slices := window.get("slices"):
        dropped["slices"] = largest_slices(slices, KEPT_SLICES, lambda own: (own["column"], own["share"]["current"]))
    return _rounded({key: own for key, own in {**window, **dropped}.items() if key not in ("type", "id", "monitor")})


def _rounded(value: Any, digits: int = DIGITS) -> Any:
    """Rounds all figures, which then pack far better. The bounds and the values of bins stay as they are."""
    if isinstance(value, Mapping):
        return {
            key: own if key in ("low", "high", "value") and "current" in value else _rounded(own)
            for key, own in value.items()
        }
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value
