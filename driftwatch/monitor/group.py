"""One group of a `group_by`, or the whole stream without one. Outputs show each group as a monitor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from driftwatch.errors import InputError
from driftwatch.monitor.engine import Engine
from driftwatch.monitor.events import Event
from driftwatch.monitor.incidents.announcements import Courses
from driftwatch.monitor.lanes import Lane, combined
from driftwatch.monitor.model.waiting_sample import LabelsSoFar
from driftwatch.monitor.model.watch import ModelWatch
from driftwatch.monitor.reference.promotion import effects, from_history
from driftwatch.monitor.reference.versions import ReferenceArchive, ReferenceVersion
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.status import LabelStatus, Status
from driftwatch.table.parsing.times import time_text

Json = dict[str, Any]
#: What an operator's change of the reference does, or would do, for each lane; and its events.
Promotion = tuple[list[Json], list[Event]]


class Group:
    """The engines of one group, one for each lane."""

    def __init__(
        self,
        settings: EngineSettings,
        source: str,
        lanes: Sequence[Lane],
        archive: ReferenceArchive | None,
        labels_so_far: LabelsSoFar | None,
    ) -> None:
        model, courses = ModelWatch(settings, labels_so_far), Courses()
        self.name, self._archive = settings.name, archive
        self.engines = {
            lane: Engine(
                settings.on_arrival() if lane is Lane.ARRIVAL else settings, source, lane, archive, model, courses
            )
            for lane in lanes
        }
        #: The engine that takes the records as they arrive.
        self.first = self.engines[lanes[0]]
        #: Why it has stopped, while the other groups go on. It starts afresh with the next restart.
        self.problem: str | None = None

    def status(self, labels: LabelStatus | None) -> Status:
        """Gives the group's status, with both lanes combined if labels come late."""
        status = self.first.status
        return combined(status, self.engines[Lane.LABELLED].status, labels) if labels else status

    @property
    def classes(self) -> list[str]:
        """The classes of the label in the group's references."""
        return [name for engine in self.engines.values() for name in (engine.status.reference or {}).get("classes", ())]

    def breakdown(self, incident: str, column: str) -> Json:
        """Breaks an open incident down by a column, on the rows of the lane that its figures come from."""
        for engine in self.engines.values():
            for own in (each for each in engine.status.incidents if each.id == incident):
                lane = self.first if own.model and own.model.basis != "realised" else engine
                return {"incident": incident, "kind": own.kind, "column": column, **lane.breakdown(own, column)}
        raise InputError(
            f"{self.name} has no open incident {incident}; `driftwatch incident rows` has a past one's rows"
        )

    def references(self) -> list[Json]:
        """Describes each lane's reference and the ones that it replaced, the newest first."""
        versions: list[Json] = []
        for lane, engine in self.engines.items():
            if present := engine.status.reference:
                versions.append({**present, "lane": lane.value, "retired": None})
            past = self._archive.past_references(self.name, lane.value) if self._archive else []
            versions += [
                {**summary, "lane": lane.value, "retired": time_text(retired)}
                for retired, summary in past
                if not present or summary["version"] != present["version"]  # its copy with all columns
            ]
        return versions

    def past_version(self, engine: Engine, number: int) -> ReferenceVersion | None:
        """Loads a past reference by its number and gives it the next version number. None if it is no longer kept."""
        record = self._archive.past_reference(self.name, engine.lane.value, number) if self._archive else None
        return from_history(engine, ReferenceVersion.from_record(record)) if record else None

    def promote(self, version_for: Callable[[Engine], ReferenceVersion | None], dry_run: bool) -> Promotion:
        """Gives each lane a new reference, all under one number. If any lane refuses, none changes."""
        engines = self.engines.values()
        number = max(engine.next_version for engine in engines)
        versions = [(engine, replace(version, number=number)) for engine in engines if (version := version_for(engine))]
        changes = [{**effects(engine, version), "dry_run": dry_run} for engine, version in versions]
        return changes, [] if dry_run else [event for engine, version in versions for event in engine.promote(version)]
