"""The status of a monitor at one moment, which the metrics and the status page are made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from driftwatch.detectors.comparison import Comparison
from driftwatch.monitor.events import Extent
from driftwatch.monitor.incidents.announcements import described, extent_of
from driftwatch.monitor.incidents.course import Course
from driftwatch.monitor.incidents.incident import Incident
from driftwatch.monitor.redaction import Redaction
from driftwatch.monitor.windows.clock import MIN_AGREEING_ROWS
from driftwatch.table.parsing.times import time_text


class GateCounts(NamedTuple):
    """The rows that a time gate has decided on since the process began, those of them set aside, and those waiting."""

    decided: int = 0
    refused: int = 0
    held: int = 0


class Span(NamedTuple):
    """Where a window lies in its stream."""

    first_row: int
    first_time: float | None
    row: int
    time: float | None

    def to_dict(self) -> dict[str, Any]:
        since = {"row": self.first_row, "time": time_text(self.first_time)}
        return {"since": since, "row": self.row, "time": time_text(self.time)}


class DatedComparison(NamedTuple):
    comparison: Comparison
    span: Span | None  # None if an older release has stored it


@dataclass(frozen=True)
class LabelStatus:
    """The status of the join with labels that come later than their records."""

    waiting: int  # records
    coverage: float | None  # of the latest records to reach the age `wait`, the share that had an outcome
    delays: dict[str, float]  # percentile -> seconds
    trouble: tuple[str, str] | None  # why labels cannot be trusted: a state, and a sentence
    reference: dict[str, Any] | None = None
    time: float | None = None  # of the latest record to reach the age `wait`


@dataclass(frozen=True)
class ResponseStatus:
    """The status of the join with the model's responses."""

    waiting: int  # rows
    unanswered: int  # requests
    problem: str | None  # a sentence, while too many get no response


@dataclass(frozen=True)
class Status:
    """The progress, reference, latest comparison and open incidents of one monitor or group."""

    #: Its `time` need not move with fewer new rows.
    ROWS_TO_MOVE_TIME: ClassVar[int] = MIN_AGREEING_ROWS

    rows: int = 0
    evaluations: int = 0
    skipped_windows: int = 0
    time: float | None = None  # of the latest record
    reference: dict[str, Any] | None = None  # as in the event `reference_ready`
    reference_progress: float = 0.0
    latest: Comparison | None = None
    incidents: tuple[Incident, ...] = ()
    new_fields: tuple[str, ...] = ()
    model_version: str | None = None
    hop_seconds: float | None = None
    labels: LabelStatus | None = None
    times_are_missing: bool = False  # from all the latest records
    goes_by_time: bool = False  # whether nothing is judged while the records' time stands still
    has_no_feature: bool = False  # that varies in the reference
    whole_features: tuple[str, ...] = ()  # the reference's, with those that the config has taken away since
    columns: tuple[str, ...] = ()  # by which an incident can be broken down
    reference_has_aged: bool = False
    has_prediction: bool = False  # in the settings
    #: The latest window of each lane. With late labels they are far apart, and `latest` has parts of both.
    windows: Mapping[str, DatedComparison] = field(default_factory=dict)
    courses: Mapping[str, Course] = field(default_factory=dict)  # by the incident's id
    #: Whatever is written out of a status must pass through this.
    redaction: Redaction = field(default_factory=Redaction)

    def described(self, incident: Incident) -> dict[str, Any]:
        """Gives an open incident with its figures at its opening and at its worst, as far as they may be shown."""
        course = self.courses.get(incident.id)
        return dict(self.redaction.applied({**described(incident, course), **(course.to_dict() if course else {})}))

    def extent_of(self, incident: Incident) -> Extent:
        return extent_of(incident, self.courses.get(incident.id))
