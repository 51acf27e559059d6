"""Keeps the courses of a group's open incidents, and turns each change of one into the details of its event."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from driftwatch.monitor.events import Extent
from driftwatch.monitor.incidents.course import Course, Sighting, earliest
from driftwatch.monitor.incidents.incident import Incident, IncidentChange
from driftwatch.table.parsing.times import time_text
from driftwatch.table.rows import Rows, Stamps, joined_stamps


class Announcement(NamedTuple):
    details: dict[str, Any]
    extent: Extent | None


class Courses(dict[str, Course]):
    """The course of each open incident, by its id. A group's lanes share it."""

    def note(
        self,
        incidents: Iterable[Incident],
        known: Collection[str],
        window: Rows,
        moment: tuple[int, float | None],
        earlier: Callable[[], list[Stamps]],
    ) -> None:
        """Takes the incidents that are open after a window. Those that are not `known` have just opened.

        `earlier` gives the stamps of the rows that are kept from before the window.
        """
        for each in incidents:
            seen = Sighting(*moment, each.findings, each.model)
            course = self.get(each.id) or Course.of(
                each, seen, each.id not in known, joined_stamps([*earlier(), window.stamps])
            )
            self[each.id] = course.after(seen, window.stamps)

    def announced(self, change: IncidentChange, others: Iterable[Incident], time: float | None) -> Announcement:
        """Describes a change at an event time. An incident that resolves is shown at its worst, and forgotten."""
        what, incident, more = change
        course = self.get(incident.id)
        if what != "incident_resolved":
            return Announcement({**described(incident, course), **more}, extent_of(incident, course))
        if self.pop(incident.id, None) and course:
            course = course.until(next((each for each in others if each.id == more.get("superseded_by")), None))
            incident, more = course.at_its_worst(incident), {**course.to_dict(has_ended=True), **more}
        extent = extent_of(incident, course)._replace(until=time, last_offsets=course.last_offsets if course else {})
        # Without its findings, which go with a column that is now ignored, it would seem to be about all rows.
        is_known = bool(incident.findings or incident.model)
        return Announcement({**described(incident, course), **more}, extent if is_known else None)


def beginning_of(incident: Incident, course: Course | None) -> tuple[int, float | None]:
    """Gives the row and the time at which a change most likely began."""
    return earliest(course.began if course else (incident.row, incident.time), incident.findings)


def described(incident: Incident, course: Course | None) -> dict[str, Any]:
    """Gives an incident's own keys, with its beginning and the date of its figures."""
    row, time = beginning_of(incident, course)
    as_of = {"as_of": course.latest.moment} if course else {}
    return {**incident.to_dict(), "began": {"row": row, "time": time_text(time)}, **as_of}


def extent_of(incident: Incident, course: Course | None) -> Extent:
    """Says which of the stream's records an open incident is about."""
    places = tuple(each.place for each in incident.regions)
    return Extent(places, beginning_of(incident, course)[1], None, course.first_offsets if course else {}, {})
