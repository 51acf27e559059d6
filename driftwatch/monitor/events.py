"""The events that a monitor emits: a reference is ready or old, a window was evaluated, or an incident changed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from driftwatch.detectors.comparison import Comparison
from driftwatch.detectors.features.figures import LABEL, largest_slices
from driftwatch.monitor.serialization import place_from_record, place_to_record
from driftwatch.rules.union import BoxUnion
from driftwatch.store.records import ExtentRecord, copied
from driftwatch.table.parsing.times import time_text

#: The hex digits of an event's id: 80 bits, so that billions of events are unlikely to share one.
EVENT_ID_DIGITS = 20
#: So that it fits into a Kafka message, an event lists so many features, and has the histograms of so many.
MAX_EVENT_FEATURES, MAX_EVENT_HISTOGRAMS = 200, 30
#: Likewise its slices, and the classes of each.
MAX_EVENT_SLICES, MAX_SLICE_CLASSES = 60, 10

EventType = Literal[
    "reference_ready",
    "reference_aged",
    "window",
    "window_resized",
    "incident_opened",
    "incident_updated",
    "incident_resolved",
]


class Extent(NamedTuple):
    """The records that an incident is about."""

    places: tuple[BoxUnion, ...]  # its regions, which still know their hidden values; without any, all rows
    since: float | None
    until: float | None  # not included; None while it is open
    #: In a stream without times, the first and the last offset of each partition. An open incident has no last ones.
    first_offsets: Mapping[int, int]
    last_offsets: Mapping[int, int]

    def to_record(self) -> ExtentRecord:
        return copied(ExtentRecord, self, places=tuple(map(place_to_record, self.places)))

    @classmethod
    def from_record(cls, record: ExtentRecord) -> "Extent":
        return copied(cls, record, places=tuple(map(place_from_record, record.places)))


@dataclass(frozen=True)
class Event:
    """One event of a monitor, at a row and an event time of its stream."""

    type: EventType
    monitor: str
    row: int  # the records accepted so far
    time: float | None
    details: Mapping[str, Any]  # ready for JSON
    #: Of an incident. It is not sent.
    extent: Extent | None = field(default=None, repr=False, compare=False)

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


def abridged(comparison: Comparison) -> Comparison:
    """Leaves a comparison the features, histograms and slices that an event has room for."""
    listed = (each for at, each in enumerate(comparison.features) if at < MAX_EVENT_FEATURES or each.role == LABEL)
    features = (
        each if at < MAX_EVENT_HISTOGRAMS or each.role == LABEL else replace(each, bins=())
        for at, each in enumerate(listed)
    )
    largest = largest_slices(comparison.slices, MAX_EVENT_SLICES, lambda each: (each.column, each.share.current))
    slices = (each.with_commonest_classes(MAX_SLICE_CLASSES) for each in largest)
    return replace(comparison, features=tuple(features), slices=tuple(slices))


def fingerprint(*parts: object) -> str:
    """Hashes some values to hex digits that are the same in every process."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()
