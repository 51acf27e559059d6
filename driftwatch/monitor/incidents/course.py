"""The course of an incident: its figures when it opened, at its worst, and when they were last measured.

The window that ends an incident shows nothing of it, and those before a successor show that one's change too.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from driftwatch.detectors.performance.figures import Degradation
from driftwatch.monitor.incidents.incident import Incident
from driftwatch.monitor.serialization import finding_from_record, finding_to_record
from driftwatch.regions.findings import Finding, findings_as_json
from driftwatch.store.records import CourseRecord, DegradationRecord, SightingRecord, converted, copied
from driftwatch.table.parsing.times import time_text
from driftwatch.table.rows import Stamps
from driftwatch.table.schema import Schema

#: So many of the windows that were the worst so far are kept, evenly spread. A rule of thumb.
MAX_PEAKS = 8
#: A newer rule is the better one, and takes the place of the worst if it shows this part of it. A rule of thumb.
MIN_PART_FOR_A_NEW_RULE = 0.75


@dataclass(frozen=True)
class Sighting:
    """What one window has shown of an incident."""

    row: int
    time: float | None
    findings: tuple[Finding, ...]
    model: Degradation | None

    @property
    def size(self) -> float:
        """How bad it is: the model's loss as a part of its metric, or else the share of the rows that have changed."""
        if (model := self.model) and model.reference is not None and model.current is not None:
            return abs(model.current - model.reference) / (abs(model.reference) or 1)
        return sum(each.changed_share for each in self.findings) or sum(each.effect for each in self.findings)

    @property
    def evidence(self) -> object:
        """What stays the same while no window can measure the incident."""
        return [
            (each.hypothesis, each.z, each.changed_share) for each in self.findings
        ], self.model and self.model.current

    def is_worse_than(self, other: Self) -> bool:
        if (
            self.model
            and other.model
            and (self.model.basis, self.model.metric) != (other.model.basis, other.model.metric)
        ):
            return self.model.basis == "realised" != other.model.basis or self.size > other.size
        is_redrawn = [each.hypothesis for each in self.findings] != [each.hypothesis for each in other.findings]
        return self.size > other.size * (MIN_PART_FOR_A_NEW_RULE if is_redrawn else 1)

    def is_before(self, finding: Finding) -> bool:
        """Says whether the window had closed when a change began. Two lanes number their rows differently."""
        if self.time is None or finding.began_time is None:
            return self.row <= finding.began_row
        return self.time <= finding.began_time

    def under(self, schema: Schema, dropped: set[str]) -> Self:
        kept = (each for each in self.findings if dropped.isdisjoint(each.hypothesis.columns))
        return replace(self, findings=tuple(each.under(schema) for each in kept))

    @property
    def moment(self) -> dict[str, Any]:
        return {"row": self.row, "time": time_text(self.time)}

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.moment,
            **({"model": self.model.to_dict()} if self.model else {}),
            **findings_as_json(self.findings),
        }

    def to_record(self) -> SightingRecord:
        model = converted(DegradationRecord | None, self.model)
        return SightingRecord(self.row, self.time, tuple(map(finding_to_record, self.findings)), model)

    @classmethod
    def from_record(cls, record: SightingRecord) -> Self:
        model = converted(Degradation | None, record.model)
        return cls(record.row, record.time, tuple(map(finding_from_record, record.findings)), model)


@dataclass(frozen=True)
class Course:
    """The sightings of one incident that are worth keeping."""

    opening: Sighting | None  # None if it opened under a release that kept none
    peaks: tuple[Sighting, ...]  # each was the worst so far
    latest: Sighting
    #: The row and the time at which the change most likely began: the earliest that any sighting has given.
    began: tuple[int, float | None]
    #: In a stream without times, the offsets by partition at which it began, and up to which it has lasted.
    first_offsets: dict[int, int] = field(default_factory=dict)
    last_offsets: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, incident: Incident, seen: Sighting, is_new: bool, stamps: Stamps) -> Self:
        """Starts with a first sighting, and the `stamps` of the rows that are kept from before it."""
        stamps = stamps[stamps["row"] >= min((each.began_row for each in seen.findings), default=0)]
        stamps = stamps[stamps["row"].argsort()]
        began = earliest((incident.row, incident.time), seen.findings)
        return cls(seen if is_new else None, (seen,), seen, began, _offsets(stamps[::-1]), _offsets(stamps))

    def after(self, seen: Sighting, stamps: Stamps) -> Self:
        """Takes the incident as it stands after another window, whose rows have these `stamps`."""
        course = replace(self, last_offsets=self.last_offsets | _offsets(stamps))
        if seen.evidence == self.latest.evidence:
            return course
        peaks = [*self.peaks, seen] if seen.is_worse_than(self.peaks[-1]) else [*self.peaks]
        if len(peaks) > MAX_PEAKS:
            gaps = [abs(later.row - earlier.row) for earlier, later in pairwise(peaks)]
            del peaks[1 + int(np.add(gaps[:-1], gaps[1:]).argmin())]
        return replace(course, peaks=tuple(peaks), latest=seen, began=earliest(self.began, seen.findings))

    def until(self, successor: Incident | None) -> Self:
        """Leaves out the windows into which the change of a successor had come."""
        if not (successor and successor.findings):
            return self
        newest = max(successor.findings, key=lambda each: each.began_row)
        return replace(self, peaks=tuple(each for each in self.peaks if each.is_before(newest)) or self.peaks[:1])

    def at_its_worst(self, incident: Incident) -> Incident:
        """Gives an incident the figures of its worst window. The advice on its model stays the latest."""
        worst, model = self.peaks[-1], incident.model
        if worst.model and model:
            model = replace(worst.model, refit=model.refit, successor=model.successor)
        return replace(incident, findings=worst.findings, model=model)

    def under(self, schema: Schema, dropped: set[str]) -> Self:
        return replace(
            self,
            opening=self.opening and self.opening.under(schema, dropped),
            peaks=tuple(each.under(schema, dropped) for each in self.peaks),
            latest=self.latest.under(schema, dropped),
        )

    def to_dict(self, has_ended: bool = False) -> dict[str, Any]:
        """Gives the keys that go with an incident's own. One that has ended is shown at its worst."""
        return {
            "as_of": (self.peaks[-1] if has_ended else self.latest).moment,
            "at_opening": self.opening and self.opening.to_dict(),
            "at_worst": self.peaks[-1].to_dict(),
        }

    def to_record(self) -> CourseRecord:
        return copied(
            CourseRecord,
            self,
            opening=self.opening and self.opening.to_record(),
            peaks=tuple(each.to_record() for each in self.peaks),
            latest=self.latest.to_record(),
        )

    @classmethod
    def from_record(cls, record: CourseRecord) -> Self:
        return copied(
            cls,
            record,
            opening=record.opening and Sighting.from_record(record.opening),
            peaks=tuple(map(Sighting.from_record, record.peaks)),
            latest=Sighting.from_record(record.latest),
        )


def earliest(moment: tuple[int, float | None], findings: Iterable[Finding]) -> tuple[int, float | None]:
    """Gives a row with its time or, if one of them is earlier, the beginning of a finding."""
    moments = [moment, *((each.began_row, each.began_time) for each in findings)]
    return min(moments, key=lambda own: (math.inf if own[1] is None else own[1], own[0]))


def _offsets(stamps: Stamps) -> dict[int, int]:
    """Gives each partition's last offset among rows without a time."""
    own = stamps[(stamps["offset"] >= 0) & np.isnan(stamps["time"])]
    return dict(zip(own["partition"].tolist(), own["offset"].tolist(), strict=True))
