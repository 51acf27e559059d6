"""Gathers what a monitor's page shows from the answers of /api, so that the two cannot disagree."""

from collections.abc import Callable, Mapping
from typing import Any

from driftwatch.errors import InputError
from driftwatch.outputs.web.directory import Json, MonitorDirectory, RequestError

#: A page charts so much of the latest history, unless it is asked for another range.
DEFAULT_RANGE = "30d"


def monitor_view(monitors: MonitorDirectory, name: str, query: Mapping[str, str]) -> Json:
    """Gathers a page: the latest window or a past `window`, a range of history, and the open or one chosen `incident`.

    A part that cannot be had is left out, with its reason under `problems`.
    """
    monitor, problems = monitors.ask(name, "monitors", {}), {}

    def part(action: str, **options: str) -> Any:
        try:
            return monitors.ask(name, action, options)
        except (InputError, RequestError) as error:
            problems[action] = str(error)
        except TimeoutError:
            problems[action] = "the monitor is busy, and has not answered"
        return None

    view: Json = {"monitor": monitor, "query": query, "problems": problems, "groups": [], "breakdown": None}
    if monitor["has_groups"]:
        groups = [each for each in monitors.listing("overview") if each["name"].startswith(f"{name}/")]
        return {**view, "groups": groups}
    if chosen := query.get("incident"):
        view["records"] = [monitors.ask(name, "incidents", {"id": chosen})]
        view["breakdown"] = part("breakdown", incident=chosen, by=query["by"]) if query.get("by") else None
    else:
        view["records"] = [own for each in monitor["incidents"] if (own := part("incidents", id=each["incident"]))]
    ends = {key: query[key] for key in ("since", "until", "feature") if query.get(key)}
    if "since" not in query and monitor["last_record"] and not chosen:
        ends["since"] = DEFAULT_RANGE
    view["range"] = ends.get("since", "") if "until" not in ends else None
    view["history"] = part("history", **ends) or monitors.ask(name, "history", {})
    return {**view, "windows": _windows(monitor, query, part)}


def replay_view(monitors: MonitorDirectory, name: str) -> Json:
    """Gathers the same for a report, with all of the history and every incident's record."""
    view = monitor_view(monitors, name, {"since": ""})
    resolved = (each["incident"] for each in view["history"]["incidents"] if "resolved" in each)
    return {**view, "resolved": [monitors.ask(name, "incidents", {"id": each}) for each in resolved]}


def _windows(monitor: Json, query: Mapping[str, str], part: Callable[..., Any]) -> Json:
    """Gives each lane's latest window, or those that the query names."""
    if not query.get("window"):
        return dict(monitor.get("lanes") or ({"only": monitor["latest"]} if monitor["latest"] else {}))
    numbers = {"arrival" if monitor["labels"] else "only": query["window"], "labelled": query.get("labelled")}
    return {
        lane: own for lane, number in numbers.items() if number and (own := part("windows", lane=lane, number=number))
    }
