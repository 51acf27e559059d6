"""Finds a monitor by its name, whether it runs in this process or on another replica."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from driftwatch.errors import did_you_mean
from driftwatch.outputs.history.charts import history_of, window_of
from driftwatch.outputs.history.incidents import incidents_within, record_of
from driftwatch.outputs.snapshot import Snapshot, Snapshots
from driftwatch.table.quoting import shown

Json = dict[str, Any]
#: A request's body, in the parts in which it arrives, or None if it has none.
Body = Iterable[bytes] | None
#: Carries out a command, given the monitor's name, the action, its options and the request's body.
Control = Callable[[str, str, dict[str, str], Body], Any]
#: How much a list of monitors says about each.
Listing = Literal["name", "summary", "overview"]


class RequestError(Exception):
    """An error that is sent to the HTTP client with its own status code."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class RemoteMonitors(Protocol):
    """The monitors of a cluster that do not run in this process."""

    def unowned(self) -> Sequence[Snapshot]:
        """Returns a snapshot of each monitor that no replica runs."""

    def listing(self, kind: Listing) -> list[Json]:
        """Lists all monitors that do not run in this process."""

    def ask(self, name: str, action: str, options: dict[str, str], body: Body) -> Any:
        """Forwards an action to the replica that runs the monitor, and returns its answer."""

    def incident(self, incident: str) -> Json | None:
        """Gives the record of an incident, if one of them has it."""

    def gauges(self) -> dict[str, float]:
        """Returns this replica's metrics about the cluster, by name."""


@dataclass(frozen=True)
class MonitorDirectory:
    """Lists the local and remote monitors, and routes each request to the one that it names."""

    snapshots: Snapshots
    control: Control
    remote_monitors: RemoteMonitors | None = None

    def listing(self, kind: Listing) -> list[Json]:
        own = [entry_of(each, kind) for each in self.snapshots()]
        if self.remote_monitors is None:
            return own
        # In a handover two replicas may each list a monitor, or one may not know yet that it has an owner.
        everything = sorted([*self.remote_monitors.listing(kind), *own], key=lambda each: each["state"] != "unowned")
        return sorted({each["name"]: each for each in everything}.values(), key=lambda each: each["name"])

    def ask(self, name: str, action: str, options: dict[str, str], body: Body = None) -> Any:
        """Carries out an action on a monitor. Those that only read a snapshot do not wait for the monitor's thread."""
        known = {snapshot.name: snapshot for snapshot in self.snapshots()}
        if name in known:
            reading = _READINGS.get(action)
            return reading(known[name], options) if reading else self.control(name, action, options, body)
        if self.remote_monitors is None or name.partition("/")[0] in known:
            raise no_such_monitor(name, list(known))
        return self.remote_monitors.ask(name, action, options, body)

    def incident(self, incident: str) -> Any:
        """Gives the record of an incident, whichever monitor has it."""
        own = next(filter(None, (record_of(each, incident) for each in self.snapshots())), None)
        if record := own or (self.remote_monitors and self.remote_monitors.incident(incident)):
            return record
        raise _no_such_incident(incident)


def entry_of(snapshot: Snapshot, kind: Listing) -> Json:
    """Returns a monitor's entry in a list of the given kind."""
    if kind == "name":
        return {"name": snapshot.name, "state": snapshot.state}
    return snapshot.summary() if kind == "summary" else snapshot.overview()


def no_such_monitor(name: str, known: list[str]) -> RequestError:
    return RequestError(404, f"no such monitor.{did_you_mean(name, known)}")


def _no_such_incident(incident: str) -> RequestError:
    return RequestError(404, f"no incident is called {shown(incident)}, or it is older than the retention")


def _incidents(snapshot: Snapshot, options: Mapping[str, str]) -> Any:
    """Gives the record of one incident or, without an `id`, all that are kept."""
    if "id" not in options:
        return incidents_within(snapshot, bool(snapshot.status and snapshot.status.time), 0, math.inf)
    if (record := record_of(snapshot, options["id"])) is None:
        raise _no_such_incident(options["id"])
    return record


def _window(snapshot: Snapshot, options: Mapping[str, str]) -> Json:
    if (window := window_of(snapshot, options)) is None:
        raise RequestError(404, "no such window is kept")
    return window


_READINGS: dict[str, Callable[[Snapshot, Mapping[str, str]], Any]] = {
    "monitors": lambda snapshot, _: snapshot.details(),
    "history": history_of,
    "windows": _window,
    "incidents": _incidents,
}
