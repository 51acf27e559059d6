"""Answers /api/history and /api/windows: a range of a monitor's points with what happened then, and one past window."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from driftwatch.errors import InputError, did_you_mean
from driftwatch.monitor.lanes import Lane
from driftwatch.outputs.history.incidents import incidents_within
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.store.history import SEVERITY
from driftwatch.store.records import PointRecord
from driftwatch.table.parsing.cells import moment_in
from driftwatch.table.parsing.durations import seconds_in
from driftwatch.table.parsing.times import time_text

Json = dict[str, Any]

#: An answer has about so many points of each lane at most, and so many marks. A chart has no room for more.
MAX_POINTS, MAX_MARKS = 400, 200
#: Unless one is named, the series of so many features are given: those that have moved the most in the range.
CHARTED_FEATURES = 12
#: A row's or a window's number with more digits is refused unparsed.
MAX_DIGITS = 15


def history_of(snapshot: Snapshot, options: Mapping[str, str]) -> Json:
    """Gives the points from `since` to `until`: times, durations before the latest point or, without times, rows."""
    store, name, redaction = snapshot.history, snapshot.name, snapshot.redaction
    if not store or not (extent := store.extent(name)):
        return {"axis": None, "lanes": {}, "features": [], "marks": [], "expected": [], "incidents": []}
    by_time, first, last = extent
    # Windows lie ahead of the stream if its clock has been set back. A duration does not count from those.
    now = min(last, snapshot.status.time or last) if by_time and snapshot.status else last
    until = _position("until", options["until"], by_time, now) if options.get("until") else math.inf
    since = _position("since", options["since"], by_time, min(until, now)) if options.get("since") else -math.inf
    if math.isinf(until) and -math.inf < since <= now < last:
        until = now
    if since > until:
        raise InputError("since: is later than `until`")
    lanes = {lane.value: own for lane in Lane if (own := store.points(name, lane, by_time, (since, until), MAX_POINTS))}
    ranked = _most_moved([each for own in lanes.values() for each in own])
    if (feature := options.get("feature")) and ranked and feature not in ranked:
        raise InputError(
            f"feature: has no history in this range.{did_you_mean(feature, list(map(redaction.field_name, ranked)))}"
        )
    features = {each: redaction.field_name(each) for each in ([feature] if feature else ranked[:CHARTED_FEATURES])}
    marks = (
        {"type": each.type, "row": each.moment.row, "time": time_text(each.moment.time), **each.record.details}
        for each in store.entries(name, ["reference_ready", "model_version"], MAX_MARKS, (by_time, since, until))
    )
    shown = time_text if by_time else int
    return {
        "axis": "time" if by_time else "row",
        "kept": {"since": shown(first), "until": shown(last)},
        "since": shown(first if math.isinf(since) else since),
        "until": shown(last if math.isinf(until) else until),
        "lanes": {lane: [_described(each, features) for each in own] for lane, own in lanes.items()},
        "features": list(map(redaction.field_name, ranked)),
        "marks": redaction.applied(list(marks)),
        "expected": [
            {"since": time_text(each.start), "until": time_text(each.end), "reason": each.reason}
            for each in snapshot.periods
            if by_time and each.meets(max(since, first), min(until, last))
        ],
        "incidents": incidents_within(snapshot, by_time, since, until),
    }


def window_of(snapshot: Snapshot, options: Mapping[str, str]) -> Json | None:
    """Gives the window with a `number` in its `lane`, as its event had it but for the less moved features."""
    number = options.get("number", "")
    if not (number.isdecimal() and len(number) <= MAX_DIGITS):
        raise InputError("number: must be the `window` of a point in /api/history")
    found = snapshot.history and snapshot.history.window(snapshot.name, options.get("lane") or Lane.ONLY, int(number))
    return {"number": int(number), **snapshot.redaction.applied(found)} if found else None


def _position(option: str, text: str, by_time: bool, end: float) -> float:
    if not by_time:
        if text.isdecimal() and len(text) <= MAX_DIGITS:
            return int(text)
        raise InputError(f"{option}: must be the number of a row, since this monitor's records have no times")
    with suppress(ValueError):
        return max(end - seconds_in(text), 0)
    if math.isnan(moment := moment_in(text)):
        raise InputError(f"{option}: must be a time such as 2024-12-02T09:00Z, or a duration such as 30d")
    return moment


def _most_moved(points: Sequence[PointRecord]) -> list[str]:
    """Sorts the features by the furthest that each has been, beside what was ordinary for it."""
    furthest: dict[str, float] = {}
    for point in points:
        mean, high = point.mean, point.high
        for key, distance in mean.items():
            if key.endswith("/distance"):
                name = key.removeprefix("features/").removesuffix("/distance")
                furthest[name] = max(furthest.get(name, 0), high.get(key, distance) / mean[f"features/{name}/ordinary"])
    return sorted(furthest, key=furthest.__getitem__, reverse=True)


def _described(record: PointRecord, features: Mapping[str, str]) -> Json:
    described: Json = {
        "row": record.last[0],
        "time": time_text(record.last[1]),
        "windows": record.windows,
        "window": record.worst,
    }
    described |= _nested(record.mean, features)
    if record.windows > 1:
        described["first"] = {"row": record.first[0], "time": time_text(record.first[1])}
        described |= {
            "low": _nested(record.mean | record.low, features),
            "high": _nested(record.mean | record.high, features),
        }
    return described


def _nested(figures: Mapping[str, float], features: Mapping[str, str]) -> Json:
    """Turns paths into nested keys, and leaves only some features. Their names may have slashes."""
    nested: Json = {}
    for key, value in figures.items():
        if key != SEVERITY and not key.startswith("features/"):
            *path, last = key.split("/")
            own = nested
            for step in path:
                own = own.setdefault(step, {})
            own[last] = value
    nested["features"] = {
        shown: {part: figures[f"features/{name}/{part}"] for part in ("distance", "ordinary")}
        for name, shown in features.items()
        if f"features/{name}/distance" in figures
    }
    return nested
