"""Formats a served model's figures as text, from the same dicts that go out as JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

from driftwatch.outputs.text.tables import TextTable
from driftwatch.table.quoting import shown

Json = Mapping[str, Any]

#: The rule of a region that is the whole table.
ALL_ROWS = "all rows"
BASES = {"realised": "on the labels", "estimated": "estimated before all labels are in"}
CAUSES = {"traffic": "harder traffic", "concept": "a changed concept", "model": "the model itself"}
SCALES = {"probability": "a probability", "percent": "a percentage", "logit": "a logit", "rank": "a rank"}


def number(value: float | None) -> str:
    """Formats a metric to two to four digits."""
    if value is None:
        return "-"
    size = abs(value)
    return format(value, ".2g" if size < 0.01 else ".3f" if size < 10 else ".4g" if size < 1000 else ",.0f")


def signed(value: float | None) -> str:
    return (
        "not known yet"
        if value is None
        else "0"
        if abs(value) < 1e-4
        else f"{'-' if value < 0 else '+'}{number(abs(value))}"
    )


def from_to(sides: Json, form: str) -> str:
    """Formats a figure of the reference and that of the current rows."""
    return " -> ".join("?" if sides[side] is None else format(sides[side], form) for side in ("reference", "current"))


def latest_value(figures: Json) -> float | None:
    """Gives a metric's realised value or, while there is none, its estimate."""
    value: float | None = figures["current"]
    return (figures["estimated"] or {}).get("value") if value is None else value


def interpretation_text(model: Json) -> str:
    """Says how the prediction is read."""
    if model["task"] == "quantity":
        return "a quantity"
    scale = SCALES.get(model["scale"], "a class")
    if model["task"] == "classes":
        return "a class" + (f", with {scale} for a score" if model["scale"] else "")
    if model["positive"] is None:
        return scale
    cut = "" if model["threshold"] is None else f", decided from {model['threshold']:g} on"
    return f"{scale}{' of the class' if model['scale'] else '; the positive one is'} {shown(model['positive'])}{cut}"


def change_text(change: Json) -> str:
    return ", ".join(f"{cause} {signed(change[cause])}" for cause in CAUSES)


def degradation_lines(worse: Json) -> Iterator[str]:
    """Says by how much a model is worse and why, whether to retrain, and whether a new version has helped."""
    version = f" under version {shown(worse['model_version'])}" if worse["model_version"] else ""
    if worse["metric"] is None:
        yield f"its outputs{version} no longer follow the inputs as they did, or go against them; no label has come yet"
    else:
        figures = f"{worse['metric']} {number(worse['reference'])} -> {number(worse['current'])}"
        yield f"{figures}{version}, {BASES[worse['basis']]}"
        yield f"mostly from {CAUSES[worse['cause']]}" + (f": {change_text(worse['change'])}" if worse["change"] else "")
    if refit := worse["refit"]:
        since, gain = refit["since"], refit["gain"]
        start = f"{since['time'][:10]} {since['time'][11:16]} UTC" if since["time"] else f"row {since['row']:,}"
        reach = f"{refit['metric']} {number(refit['served'])} -> {number(refit['refitted'])} on later rows"
        verb = f"would win back {number(gain['value'])}" if gain["low"] > 0 else "would win back nothing for certain"
        yield f"a refit on the rows since {start} {verb} ({reach})"
    if successor := worse["successor"]:
        said = {True: "has helped", False: "has not helped", None: "has come; its labels will tell whether it helps"}
        gain = "" if successor["helped"] is None else f" (by {signed(successor['gain'])})"
        yield f"version {shown(successor['model_version'])} {said[successor['helped']]}{gain}"


def metric_rows(model: Json) -> list[tuple[str, str, str]]:
    """Gives a table of each metric's name, its reference, and its current or estimated value, with their intervals."""

    def cell(value: float | None, bounds: list[float] | None) -> str:
        return number(value) + (f" ({number(bounds[0])} to {number(bounds[1])})" if bounds else "")

    rows = []
    for name, own in model["metrics"].items():
        now = [cell(own["current"], own["intervals"]["current"])] if own["current"] is not None else []
        if (estimate := own["estimated"]) and (not now or estimate["value"] != own["current"]):
            word = "expected if the concept holds:" if estimate["value"] == own["expected"] else "estimated"
            now.append(f"{word} {cell(estimate['value'], [estimate['low'], estimate['high']])}")
        if now:
            rows.append((name, cell(own["reference"], own["intervals"]["reference"]), "; ".join(now)))
    return rows


def summary_lines(model: Json) -> Iterator[str]:
    """Yields the lines under the table of metrics: the change in its parts, each version, and the plain error."""
    if (change := model["change"]) and "worse" not in model:
        yield f"the change in {change['metric']}: {change_text(change)}"
    for each in model.get("versions", ()):
        own = change and each["metrics"].get(change["metric"])
        if own and (value := latest_value(own)) is not None:
            effect = f"; {signed(each['change']['model'])} on like traffic" if each["is_new"] and each["change"] else ""
            estimated = " estimated" if own["current"] is None else ""
            head = f"version {shown(each['model_version'])}: {each['share']:.0%} of the rows"
            yield f"{head}, {change['metric']}{estimated} {number(value)}{effect}"
    notes = []
    if (error := model["error"]) and error["current"] is not None:
        notes.append("model error " + " -> ".join("?" if own is None else f"{own:.3g}" for own in error.values()))
    notes += ["the ADWIN change detector signals that the error changed"] if model["adwin"] else []
    notes += [f"{'its' if notes else 'the'} predictions moved"] if model["predictions"]["detected"] else []
    yield from ["; ".join(notes)] if notes else ()
    if "task" in model:
        yield f"the prediction is read as {interpretation_text(model)}"


def metric_table(model: Json) -> TextTable:
    return TextTable(("metric", "reference", "now"), metric_rows(model))


def model_lines(model: Json) -> Iterator[str]:
    """Yields all of a window's figures on the model."""
    yield from metric_table(model).lines()
    yield from summary_lines(model)


def region_text(region: Json, metric: str | None) -> str:
    """Says what a region of a performance finding has lost."""
    if region["rule"] == ALL_ROWS:
        return ""
    parts = [f"loses {number(region['loss'])}"] if region.get("loss") else []
    if (own := region.get("metrics", {}).get(metric)) and (now := latest_value(own)) is not None:
        parts.append(f"{metric} there {number(own['reference'])} -> {number(now)}")
    return "; ".join(parts)
