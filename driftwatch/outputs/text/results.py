"""Formats results and events as text. It reads the same dicts that go out as JSON, so the two cannot disagree."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from driftwatch.detectors.reference import NO_PREDICTION, Reference
from driftwatch.detectors.registry import DETECTORS
from driftwatch.outputs.text.features import outcome_text, table_lines
from driftwatch.outputs.text.served_model import (
    ALL_ROWS,
    degradation_lines,
    from_to,
    interpretation_text,
    model_lines,
    number,
    region_text,
)
from driftwatch.table.parsing.durations import rough_duration_text
from driftwatch.table.plain_columns import may_be_shown
from driftwatch.table.plain_fields import public_name
from driftwatch.table.plain_values import HIDDEN
from driftwatch.table.quoting import shown
from driftwatch.trees.fitted_tree import FittedTree

Json = Mapping[str, Any]

#: With late labels a monitor has two references, and these words say which one is meant.
LANE_SUFFIXES = {"only": "", "arrival": " (for traffic and quality)", "labelled": " (for concept and prior)"}
AFFINITIES = {"conditional": "P(C|A)", "joint": "P(A,C)", "attributes": "P(A)", "agreement": "agreement"}
AGED_MEANING = "the stream stays far from it, though no further than it ordinarily wanders"
#: A smaller p-value is printed as this bound, since its digits would mean nothing. A rule of thumb.
MIN_PRINTED_P_VALUE = 1e-10


def comparison_text(result: Json) -> str:
    """Formats a comparison: each kind's verdict and regions, the features, the slices, the affinities and notes."""
    lines = [sizes_text(result), ""]
    verdicts = verdicts_of(result)
    width = max(10, *map(len, verdicts))
    for kind, verdict in verdicts.items():
        lines.append(f"{kind:{width}} {verdict_text(kind, verdict)}")
        lines += [f"{'':{width}} {line}" for line in evidence_lines(result, kind)]
    lines += table_lines(result)
    if result["affinity"]["conditional"] is not None:
        lines += ["", *affinity_lines(result)]
    if own := list(model_lines(result["model"])) if "model" in result else []:
        lines += ["", *own]
    notes = list(column_notes(result))
    if any(" like topic " in each["rule"] and '")' not in each["rule"] for each in result["regions"]):
        notes.append("A topic is named by its words if a text field is in `show`.")
    return "\n".join([*lines, *([""] if notes else []), *notes])


def sizes_text(result: Json) -> str:
    return f"{result['rows']['current']:,} current rows against {result['rows']['reference']:,} in the reference"


def evidence_lines(result: Json, kind: str) -> list[str]:
    """Gives the lines under a verdict: its broken columns and, unless it is a side effect, its findings."""
    verdict = result["drift"][kind]
    faults = [f"{shown(name)}: {fault}" for name, fault in verdict.get("columns", {}).items()]
    return faults if verdict.get("explained_by") else faults + finding_lines(result, kind)


def printable(text: str) -> str:
    """Escapes the characters that have no look, among them all that XML forbids."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def verdicts_of(result: Json) -> dict[str, Json]:
    """Gives the verdicts that are worth a line. That on the served model is not, if there is none."""
    return {kind: own for kind, own in result["drift"].items() if own.get("reason") != NO_PREDICTION}


def similarity_text(result: Json) -> str:
    """Formats the similarity of two trees, and the regions in which they differ most."""
    lines = [f"{name:10} {result[key]:.3f}" for key, name in AFFINITIES.items()]
    lines += [f"{'deviation':10} {result['deviation']:.3f}", f"masses: {result['masses']}; P(A): {result['over']}"]
    for region in result["changing_regions"]:
        said = (
            shown(max(shares, key=shares.get)) + f" {max(shares.values()):.0%}" for shares in region["classes"].values()
        )
        lines += ["", f"where {region['rule']}", f"  {region['share']:.1%} of P(A); {' -> '.join(said)}"]
    return "\n".join(lines)


def leaf_text(tree: FittedTree, leaf: int) -> str:
    """Describes a leaf by its majority class, that class's share and its count of rows."""
    counts = tree.counts[leaf]
    return (
        f"{shown(tree.classes[int(counts.argmax())])} ({counts.max() / counts.sum():.0%} of {counts.sum():,.0f})"
        if counts.any()
        else "no rows"
    )


def verdict_text(kind: str, verdict: Json) -> str:
    """Says in one line whether one kind of drift was found, with its p-value and any excluded columns."""
    if verdict["p_value"] is None:
        return f"not judged: {verdict['reason']}"
    columns = ", ".join(map(shown, verdict.get("apart_from", ())))
    excluded = f"; columns excluded from this test: {columns}" if verdict.get("apart_from") else ""
    is_tiny = verdict["p_value"] < MIN_PRINTED_P_VALUE
    p_value = f"p < {MIN_PRINTED_P_VALUE}" if is_tiny else f"p = {verdict['p_value']:.2g}"
    if cause := verdict.get("explained_by"):
        return f"changed, but as a side effect of the {cause} drift ({p_value}){excluded}"
    if verdict["detected"]:
        return f"DRIFT: {DETECTORS[kind].meaning} ({p_value}){excluded}"
    if verdict.get("ordinary"):
        return f"differs from the reference, but no more than is ordinary for this stream ({p_value}){excluded}"
    if verdict.get("negligible"):
        return f"a change too small to matter ({p_value}){excluded}"
    sight = (
        f"; would see a change in {percent_text(verdict['detectable'])} of the rows" if "detectable" in verdict else ""
    )
    return f"no drift found{' against the recent past' * ('against' in verdict)} ({p_value}{sight}){excluded}"


def percent_text(share: float) -> str:
    """Formats an estimated share to two digits."""
    return f"{float(f'{100 * share:.2g}'):g}%"


def finding_lines(holder: Json, kind: str) -> list[str]:
    """Describes the regions and other findings of one kind that a result or an incident holds."""
    subjects = [each["subject"] for each in holder.get("findings", ()) if each["kind"] == kind]
    regions = [each for each in holder["regions"] if each["kind"] == kind]
    if not (worse := degradation_in(holder, kind)):
        return [*subjects, *(line for each in regions for line in region_lines(each))]
    places = (each for each in regions if each["rule"] != ALL_ROWS)
    return [*degradation_lines(worse), *(line for each in places for line in region_lines(each, worse["metric"]))]


def degradation_in(holder: Json, kind: str) -> Json | None:
    """Gives what a result or an incident says of a worse model, if that is what this kind is about."""
    model = holder.get("model", {}) if DETECTORS[kind].needs_predictions else {}
    return (model if "incident" in holder else model.get("worse")) or None


def headlines(incident: Json) -> list[str]:
    """Gives the rule of each of an incident's regions, and the subject of each of its other findings."""
    return [
        *(each["rule"] for each in incident["regions"]),
        *(each["subject"] for each in incident.get("findings", ())),
    ]


def headline(incident: Json) -> str:
    """Gives the first headline. An incident has none left if its columns have come to be ignored."""
    return next(iter(headlines(incident)), DETECTORS[incident["kind"]].meaning)


def region_lines(region: Json, metric: str | None = None) -> list[str]:
    """Gives two lines for a region: its rule, and its figures before and after, with one `metric` of the model."""
    figures = [] if region["rule"] == ALL_ROWS else [f"{from_to(region['share'], '.1%')} of the traffic"]
    if DETECTORS[region["kind"]].needs_predictions:
        figures.append(region_text(region, metric))
    elif DETECTORS[region["kind"]].needs_labels:
        figures = [f"{region['share']['current']:.1%} of the traffic"] if figures else []
        figures.append(outcome_text(region))
    if "fault" in region:
        figures.insert(0, region["fault"])
    if region.get("error") and region["kind"] == "concept":
        figures.append(f"model error {from_to(region['error'], '.3g')}")
    return [
        f"where {region['rule']}" if region["rule"] != ALL_ROWS else "in all rows",
        "  " + "; ".join(filter(None, figures)),
    ]


def affinity_lines(result: Json) -> Iterator[str]:
    """Yields a table of the affinities, with their expected values and floors without drift."""
    yield f"{'affinity':10} {'now':>6} {'expected':>9} {'floor':>6}"
    for key, name in AFFINITIES.items():
        now, expected, floor = (result[part][key] for part in ("affinity", "expected_affinity", "affinity_floor"))
        yield f"{name:10} {now:6.3f} {expected:9.3f} {floor:6.3f}" + (
            "  lower than chance explains" if now < floor else ""
        )


def column_notes(columns: Json) -> Iterator[str]:
    """Yields a line for each table that was rearranged, each column that is not watched, and each leaky feature."""
    for side, found in columns.get("rearranged", {}).items():
        yield from (f"the {side} table {note}" for note in _rearrangements(found))
    for name, why in columns["left_out"].items():
        yield f"{shown(name)} is left out: {why}"
    for name in columns["give_aways"]:
        yield (
            f"{shown(name)} all but gives the label away: it predicts the label almost perfectly (a leaky feature), "
            "so concept drift is tested both with and without it"
        )


def _rearrangements(notes: Json) -> Iterator[str]:
    if "loads" in notes:
        yield f"has each row {notes['loads']} times, and is judged as if loaded once"
    if "sorted_by" in notes:
        how = f"in the order of {shown(notes['clock'])}" if notes["clock"] else "shuffled"
        yield f"is sorted by {shown(notes['sorted_by'][0])}, and is judged {how}"
    if "repeated_share" in notes:
        yield f"repeats an earlier row in {notes['repeated_share']:.0%} of its rows, and the tests allow for that"


def incident_text(incident: Json) -> str:
    lines = [f"{incident['kind']}: {DETECTORS[incident['kind']].meaning} ({incident['incident']})"]
    lines += [f"  looks like {incident['like']}"] if "like" in incident else []
    return "\n".join([*lines, *(f"  {line}" for line in finding_lines(incident, incident["kind"]))])


def forecast_lines(forecast: Json) -> Iterator[str]:
    """Says how large a new monitor's samples will be, when its first verdict is due, and what it can detect."""
    if forecast["window"] is None:
        yield "the records span under a minute, which does not tell their rate; set `time`, or give the sizes in rows"
        return
    window, first = forecast["window"], forecast["first_verdict"]
    yield f"a reference of about {forecast['reference_rows']:,} records, and windows of {window_text(window)}"
    when = (
        "at once: the topic holds them" if not first["missing"] else f"{first['missing']:,} more than the topic holds"
    )
    when += f", which is about {first['time']}" if first["missing"] and first["time"] else ""
    provisional = f"; provisional ones from {forecast['provisional_from']:,}" if forecast["provisional_from"] else ""
    yield f"first verdict after about {first['row']:,} records ({when}){provisional}"
    if forecast["first_concept_verdict"]:
        yield f"first concept verdict about {forecast['first_concept_verdict']}, once the wait for labels is over"
    if (change := forecast["smallest_change"]) and change["outcomes"] < 1:
        yield (
            f"smallest detectable change: {change['outcomes']:.0%} of the outcomes, "
            f"in a region with {change['region']:.0%} of the traffic"
        )
    elif change:
        yield f"windows this small cannot detect a change in {change['region']:.0%} of the traffic, only wider ones"


def column_lines(reference: Reference) -> Iterator[str]:
    """Yields a line for each column of a reference, with its role, its type and its share of missing values."""
    schema, rows = reference.schema, reference.rows
    roles = {getattr(schema, role): role for role in ("label", "entity", "model_version")}
    roles |= dict.fromkeys(schema.prediction_fields, "prediction")
    kinds = {**schema.features, **{name: own.name for name, own in schema.role_types.items()}}
    width = max((len(shown(public_name(name))) for name in kinds), default=0)
    for name, kind in kinds.items():
        column = rows.column(name)
        facts = [roles.get(name), kind]
        facts.append("values hidden" if name in schema.hidden else None)
        if kind == "category":
            facts.append(f"{len(values := column.as_text().counts()):,} values")
            if name not in (*schema.hidden, *schema.shown, schema.entity):
                hidden = len(values) - sum(map(may_be_shown(name, schema, values), values))
                facts.append(f"{hidden:,} of them hidden" if hidden else None)
        for what, cells in (("missing", column.missing), ("of another type", rows.mistyped_in(name))):
            facts.append(f"{cells.mean():.1%} {what}" if cells.any() else None)
        yield f"    {shown(public_name(name)):{width}}  {', '.join(filter(None, facts))}"
    left_out = {public_name(name): why for name, why in schema.left_out.items()}
    notes = column_notes({"left_out": left_out, "give_aways": list(map(public_name, reference.give_aways))})
    yield from (f"  {note}" for note in notes)
    if served := reference.served:
        own = asdict(served.describe())
        if own["positive"] and not may_be_shown(schema.label or "", schema, dict.fromkeys(served.classes, 1))(
            own["positive"]
        ):
            own["positive"] = HIDDEN
        later = "" if schema.label else "; its positive class is settled once the reference has its labels"
        yield f"  the prediction is read as {interpretation_text(own)}{later if served.task == 'binary' else ''}"
    elif schema.prediction and not reference.has_predictions:
        name = shown(public_name(schema.prediction_fields[0]))
        yield f'  it has no prediction "{name}", so the model is held against the first full window that has one'


def version_line(version: Json) -> str:
    """Describes one version of a reference by its number, its size and its source."""
    size = f"{version['rows']:,} records" + (f" over {rough_duration_text(version['span'])}" if version["span"] else "")
    retired = f", until {version['retired']}" if version.get("retired") else ""
    lane = LANE_SUFFIXES[version.get("lane", "only")]
    return f"version {version['version']}{lane}: {size}, from {version['source']}{retired}"


def window_text(window: Json) -> str:
    return (
        f"{window['rows']:,} rows, every {window['hop']:,}"
        if "rows" in window
        else f"{window['span']}, every {window['hop']}"
    )


def moment_text(moment: Json) -> str:
    """Formats a point in a stream by its time, or by its row if it has no time."""
    return f"{moment['time'][:10]} {moment['time'][11:16]} UTC" if moment["time"] else f"at row {moment['row']:,}"


def event_text(event: Json) -> str | None:
    """Formats an event for a person who follows a stream, or returns None for a routine window.

    It is dated by its key `known`, if it has one.
    """
    if event["type"] == "window":
        return None
    time = event.get("known") or event["time"]
    head = (moment_text({"time": time})[:16] if time else f"row {event['row']:,}").ljust(12) + "  "
    group = f"{event['monitor']}: " if "/" in event["monitor"] else ""
    if event["type"] == "reference_ready":
        size = (
            f"{event['rows']:,} rows and {len(event['features'])} features; windows of {window_text(event['window'])}"
        )
        lines = [f"{group}reference ready{LANE_SUFFIXES[event.get('lane', 'only')]}: {size}", *column_notes(event)]
    elif event["type"] == "window_resized":
        lane = LANE_SUFFIXES[event.get("lane", "only")]
        lines = [f"{group}the stream has a daily rhythm{lane}: windows are now {window_text(event['window'])}"]
    elif event["type"] == "reference_aged":
        lines = [f"{group}the reference has grown old{LANE_SUFFIXES[event.get('lane', 'only')]}: {AGED_MEANING}"]
        lines += [f"  {line}" for kind in DETECTORS for line in finding_lines(event, kind)]
    elif event["type"] == "incident_opened":
        lines = f"{group}OPENED {incident_text(event)}".splitlines()
    elif event["type"] == "incident_updated" and "model" in event:
        lines = [f"{group}updated {event['incident']}", *(f"  {line}" for line in finding_lines(event, event["kind"]))]
    elif event["type"] == "incident_updated":
        first, *others = headlines(event)
        more = f" (and {len(others)} more)" if others else ""
        more += f", looks like {event['like']}" if "like" in event else ""
        lines = [f"{group}updated {event['incident']}: {first}{more}"]
    else:
        why = f", superseded by {event['superseded_by']}" if "superseded_by" in event else ""
        why += f", back to {event['back_to']}" if "back_to" in event else ""
        if (successor := event.get("model", {}).get("successor")) and successor["helped"]:
            why += f", after version {shown(successor['model_version'])}"
        lines = [f"{group}resolved {event['incident']}{why}", *_worst_lines(event)]
    if event.get("lane") == "labelled" and time != event["time"]:
        lines[0] += f" [records up to {moment_text(event)[:16]}]"
    return head + ("\n" + " " * len(head)).join(lines)


def _worst_lines(resolved: Json) -> list[str]:
    """Gives in one line the figures that a resolved incident had in its worst window."""
    worse = degradation_in(resolved, resolved["kind"])
    if worse and worse["metric"]:
        figures = f"{worse['metric']} {number(worse['reference'])} -> {number(worse['current'])}"
    elif resolved["regions"]:
        figures = ": ".join(filter(None, map(str.strip, region_lines(resolved["regions"][0]))))
    else:
        figures = "; ".join(headlines(resolved))
    return (
        [f"  at its worst ({moment_text(resolved['as_of'])}), {figures}"] if figures and resolved.get("as_of") else []
    )
