"""The events that a monitor emits: a reference is ready or old, a window was evaluated, or an incident changed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from driftwatch.rules.union import BoxUnion
from driftwatch.table.parsing.times import time_text

#: The hex digits of an event's id: 80 bits, so that billions of events are unlikely to share one.
EVENT_ID_DIGITS = 20

EventType = Literal[
    "reference_ready",
    "reference_aged",
    "window",
    "window_resized",
    "incident_opened",
    "incident_updated",
    "incident_resolved",
]


@dataclass(frozen=True)
class Event:
    """One event of a monitor, at a row and an event time of its stream."""

    type: EventType
    monitor: str
    row: int  # the records accepted so far
    time: float | None
    details: Mapping[str, Any]  # ready for JSON
    #: An incident's regions, which still know their hidden values. They are not sent.
    places: tuple[BoxUnion, ...] = field(default=(), repr=False, compare=False)

    @property
    def id(self) -> str:
        """An id that follows from the content, so that a consumer can drop an event that is sent twice."""
        return fingerprint(
            self.type, self.monitor, self.row, self.time, *map(self.details.get, ("incident", "lane", "version"))
        )[:EVENT_ID_DIGITS]

    def to_dict(self) -> dict[str, Any]:
        head = {
            "type": self.type,
            "id": self.id,
            "monitor": self.monitor,
            "row": self.row,
            "time": time_text(self.time),
        }
        return {**head, **self.details}


def fingerprint(*parts: object) -> str:
    """Hashes some values to hex digits that are the same in every process."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()
