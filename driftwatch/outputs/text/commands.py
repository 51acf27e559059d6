"""Formats a daemon's answers for the commands `reference` and `incident`."""

from collections.abc import Sequence

from driftwatch.outputs.text.incident_record import status_text
from driftwatch.outputs.text.results import (
    LANE_SUFFIXES,
    Json,
    column_notes,
    incident_text,
    moment_text,
    printable,
    version_line,
)
from driftwatch.table.quoting import shown


def reference_text(monitor: Json) -> str:
    """Describes a monitor's current reference and its columns."""
    references = (
        {"arrival": monitor["reference"], "labelled": monitor["labels"]["reference"]}
        if monitor["labels"]
        else {"only": monitor["reference"]}
    )
    lines = []
    for lane, reference in references.items():
        if reference is None:
            progress = "" if lane == "labelled" else f": {monitor['reference_progress']:.0%}"
            lines.append(f"the first reference{LANE_SUFFIXES[lane]} is still being gathered{progress}")
            continue
        lines.append(version_line({**reference, "lane": lane}))
        lines += [f"  {shown(name)}: {kind}" for name, kind in reference["features"].items()]
        lines += [f"  {note}" for note in column_notes(reference)]
    return "\n".join([*lines, *(f"  {shown(name)} is new, and not watched" for name in monitor["not_watched"])])


def promotion_text(effects: Sequence[Json]) -> str:
    """Describes what promoting or restoring a reference has changed, or would change."""
    lines = []
    for each in effects:
        lines.append(("would become " if each["dry_run"] else "now ") + version_line(each))
        for key, words in (
            ("added", "newly watched"),
            ("removed", "no longer watched"),
            ("retyped", "changed type"),
            ("resolves", "resolved"),
        ):
            lines += [f"  {words}: {', '.join(map(shown, each[key]))}"] if each[key] else []
    return "\n".join(lines)


def incidents_text(monitors: Sequence[Json]) -> str:
    """Lists each monitor's state and its open incidents."""
    lines = []
    for monitor in monitors:
        state = monitor["state"].replace("_", " ") + (f" ({monitor['problem']})" if monitor["problem"] else "")
        is_unknown = monitor["has_groups"] and monitor["reading"] is None  # its state has not been loaded
        count = "unknown" if is_unknown else sum("resolved" not in each for each in monitor["incidents"]) or "none"
        group = f" ({printable(text)})" if (text := group_text(monitor)) else ""
        lines.append(f"{monitor['name']}{group}: {state}; open incidents: {count}")
        for incident in monitor["incidents"]:
            lines.append("  " + incident_text(incident).replace("\n", "\n  "))
            dated = f"; measured {moment_text(incident['as_of'])}" if "as_of" in incident else ""
            lines.append(f"    {status_text(incident)}{dated}")
            if "resolved" in incident:
                continue
            if incident["muted"] == "acknowledged":
                known = incident["acknowledged"]
                lines.append(f"    acknowledged until {known['until']}: {shown(known['reason'])}")
            elif incident["muted"]:
                lines.append(f"    notifies nobody: {shown(incident.get('expected') or 'shadow mode')}")
    return "\n".join(lines)


def group_text(monitor: Json) -> str | None:
    """Says which value a group stands for, where its name does not spell it and need not hide it."""
    group = monitor.get("group")
    is_news = group and group["value"] not in (None, monitor["name"].partition("/")[2])
    return f"{group['column']} = {group['value']}" if group and is_news else None


def revelation_text(revealed: Json) -> str:
    """Lists the value behind each group's name and each pseudonym, and each rule without its hidden parts."""
    groups = {name: value for name, value in revealed["groups"].items() if name.partition("/")[2] != value}
    lines = [f"{name} is {shown(value)}" for name, value in (*groups.items(), *revealed["values"].items())]
    for rule in revealed["rules"]:
        lines.append(f"{rule['monitor']}, {rule['incident'] or 'latest window'}: {rule['shown']}")
        lines += [f"  is {rule['rule']}", f"  SQL: {rule['sql']}"]
    return "\n".join(lines) or "nothing is hidden"
