"""Says which parts of today's outputs a state of an older format cannot give, and leaves them out of a comparison."""

import re

#: These rest on the model's track record and incident, which came with format 4.
_OF_THE_MODEL = ("worse", "change")
#: For each older format, the event keys that depend on state which it lacked. They are left out of the comparison of
#: its continuation with the unbroken run: in the events, in /api, and as metrics.
KEYS_WITHOUT_STATE: dict[int, tuple[str, ...]] = {
    1: ("detectable", *_OF_THE_MODEL),
    2: ("detectable", *_OF_THE_MODEL),
    3: _OF_THE_MODEL,
}
#: The kinds for which, in a scenario, only the stream's past can judge some windows. An older state has another past.
#: Their incidents are still compared.
JUDGED_BY_THE_PAST = {"stable": {"concept"}, "broken": {"concept"}}
#: The metrics that show an event key, besides the one of the same name.
OTHER_METRICS = {
    "detectable": ("detectable_change_ratio",),
    "expected_affinity": ("expected_tree_agreement",),
    "affinity_floor": ("tree_agreement_floor",),
}


def without(outputs, kinds, keys=()):
    """Copies events or a view, less all that is about these kinds of drift or stands under these keys."""

    def copy(value, parent=None):
        if parent == "scrape":
            return _scrape_without(value, kinds, keys)
        if isinstance(value, dict):
            dropped = {*keys, *(kinds if parent in ("drift", "verdicts") else ())}
            return {key: copy(part, key) for key, part in value.items() if key not in dropped}
        if isinstance(value, list):
            return [copy(part) for part in value if not (isinstance(part, dict) and part.get("kind") in kinds)]
        return value

    return copy(outputs)


def without_courses_and_habits(outputs, incidents):
    """Copies outputs less what came with format 6: what is ordinary for a feature, and earlier `incidents`' past."""
    metrics = ("feature_ordinary_drift", "feature_drifted", "drifted_features", "incident_start_timestamp_seconds")

    def copy(value, parent=None):
        if parent == "scrape":
            return _scrape_without(value, (), metrics)
        if isinstance(value, list):
            return list(map(copy, sorted(value, key=lambda each: each["name"]) if parent == "features" else value))
        if not isinstance(value, dict):
            return value
        dropped = {"ordinary", "drifted"} if "psi" in value else {"features"} if "column" in value else set()
        if value.get("incident") in incidents:
            has_ended = "resolved" in value or value.get("type") == "incident_resolved"
            dropped = {"began", "as_of", "at_opening", "at_worst", *(("regions", "model") if has_ended else ())}
        return {key: copy(part, key) for key, part in value.items() if key not in dropped}

    return copy(outputs)


def with_plain_sql(value):
    """Copies outputs with each region's SQL as it was before it had the monitor's filter and group."""
    if isinstance(value, dict):
        own = {key: with_plain_sql(part) for key, part in value.items()}
        if "region_sql" in own:
            own["sql"] = own.pop("region_sql")
        return own
    return list(map(with_plain_sql, value)) if isinstance(value, list) else value


def without_additions(found, shown):
    """Copies a view, less the keys and series that an earlier one lacks. No list, and no empty mapping, may grow."""
    if isinstance(found, dict) and isinstance(shown, dict) and shown:
        return {key: without_additions(part, shown[key]) for key, part in found.items() if key in shown}
    if isinstance(found, list) and isinstance(shown, list) and len(found) == len(shown):
        return list(map(without_additions, found, shown))
    return found


def by_series(view):
    """Copies a view with each sample of its scrape under its series, so that their order and help texts may change."""
    lines = (line for line in view["scrape"] if not line.startswith("# HELP"))
    return {**view, "scrape": {line.rpartition(" ")[0]: line for line in lines}}


def _scrape_without(lines, kinds, keys):
    metrics = {f"driftwatch_{name}" for key in keys for name in (key, *OTHER_METRICS.get(key, ()))}
    kept = [
        line
        for line in lines
        if _metric_of(line) not in metrics and not any(f'kind="{kind}"' in line for kind in kinds)
    ]
    # A metric that has lost all its samples loses its HELP and TYPE lines too.
    emptied = _metrics_with_samples(lines) - _metrics_with_samples(kept)
    return [line for line in kept if _metric_of(line) not in emptied]


def _metrics_with_samples(lines):
    return {_metric_of(line) for line in lines if not line.startswith("#")}


def _metric_of(line):
    return re.match(r"(?:# \w+ )?(\w*)", line)[1]
