"""Formats the record of an incident: what happened, how bad it was, who said what, and how it ended."""

from collections.abc import Iterator

from driftwatch.detectors.registry import DETECTORS
from driftwatch.outputs.text.features import slice_table
from driftwatch.outputs.text.results import Json, finding_lines, headlines, moment_text, printable
from driftwatch.outputs.text.served_model import BASES
from driftwatch.rules.sql import NO_SUCH_COLUMN
from driftwatch.table.quoting import shown


def record_text(record: Json, dialect: str) -> str:
    """Formats a record as /api/incidents gives it, with the SQL in one dialect and its `breakdown` if it has one."""
    kind = record["kind"]
    lines = [f"{record['incident']} of {record['monitor']}: {DETECTORS[kind].meaning}", status_text(record)]
    lines += [f"most likely began {moment_text(record['began'])}"] if "began" in record else []
    lines += remarks_on(record)
    for title, moment, figures in sightings_of(record):
        lines += ["", f"{title} ({moment_text(moment)})" if moment else title]
        lines += [f"  {line}" for line in finding_lines({"incident": None, **figures}, kind)]
    if breakdown := record.get("breakdown"):
        table = slice_table(breakdown, len(breakdown["slices"]))
        lines += ["", f"its rows by {shown(breakdown['column'])}, up to {moment_text(breakdown)}"]
        lines += [f"  {line}" for line in table.lines()]
    lines += ["", f"SQL for {dialect}", *(f"  {each['queries'][dialect]}" for each in record["regions"])] * bool(
        record["regions"]
    )
    lines += [
        "",
        "timeline",
        *(f"  {entry_moment(each):20}  {printable(entry_text(each))}" for each in record["timeline"]),
    ]
    return "\n".join(lines)


def remarks_on(incident: Json) -> Iterator[str]:
    """Yields what a reader must know to take an incident's figures and its SQL rightly."""
    if incident.get("against") == "past":
        yield "its figures from before are those of the stream just before the change, and not the reference's"
    if any(NO_SUCH_COLUMN not in each["sql"] for each in incident["regions"]) and not incident["opened"]["time"]:
        yield "the records have no times, so its SQL also selects such rows from before it began"


def status_text(incident: Json) -> str:
    """Says since when an incident is open, or when and how it ended."""
    opened = f"opened {moment_text(incident['opened'])}"
    if "resolved" not in incident:
        return f"{opened}, and still open"
    return f"{opened}, ended {moment_text(incident['resolved'])}: {ending_text(incident)}"


def ending_text(resolved: Json) -> str:
    if "superseded_by" in resolved:
        return f"{resolved['superseded_by']} took its place"
    if (successor := resolved.get("model", {}).get("successor")) and successor["helped"] and "reason" not in resolved:
        return f"version {shown(successor['model_version'])} mended it"
    return str(resolved.get("reason", "the change went away"))


def sightings_of(incident: Json) -> Iterator[tuple[str, Json | None, Json]]:
    """Yields the title, the moment and the figures of an incident at its opening, at its worst and lately."""
    opening, worst = incident.get("at_opening"), incident.get("at_worst")
    if not worst:  # an older release kept only the last window's
        yield "in its last window", incident.get("resolved"), incident
        return
    moments = {"at its opening": opening, "at its worst": worst, "lately": incident["as_of"]}
    titles: dict[tuple[int, str | None], list[str]] = {}
    for title, moment in moments.items():
        if moment and not (title == "lately" and "resolved" in incident):
            titles.setdefault((moment["row"], moment["time"]), []).append(title)
    for own in titles.values():
        moment = moments[own[0]]
        yield " and ".join(own), moment, incident if own[0] == "lately" else moment


def entry_moment(entry: Json) -> str:
    """Dates what the stream did by its own time, and what someone said by the wall clock."""
    return moment_text({**entry, "time": entry["noted"]} if entry["row"] is None else entry)


def entry_text(entry: Json) -> str:
    """Says what one entry of a timeline is about. It is plain text, to be escaped where it is shown."""
    by = f" by {entry['by']}" if "by" in entry else ""
    match entry["type"]:
        case "acknowledged":
            return f"acknowledged{by} until {moment_text({'time': entry['until']})}: {entry['reason']}"
        case "note":
            return f"note{by}: {entry['text']}"
        case "incident_resolved":
            return f"ended: {ending_text(entry)}"
    what = "opened" if entry["type"] == "incident_opened" else "updated"
    said = headlines(entry) if "regions" in entry else []
    said += [f"looks like {entry['like']}"] if "like" in entry else []
    said += [f"{worse['metric']}, {BASES[worse['basis']]}"] if (worse := entry.get("model")) and worse["metric"] else []
    return f"{what}: {'; '.join(said)}" if said else what
