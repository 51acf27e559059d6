"""The status of a monitor at one moment, which the metrics and the status page are made from."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from driftwatch.detectors.comparison import Comparison
from driftwatch.monitor.incidents.incident import Incident
from driftwatch.monitor.redaction import Redaction
from driftwatch.monitor.windows.clock import MIN_AGREEING_ROWS


class GateCounts(NamedTuple):
    """The rows that a time gate has decided on since the process began, those of them set aside, and those waiting."""

    decided: int = 0
    refused: int = 0
    held: int = 0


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
    reference_has_aged: bool = False
    has_prediction: bool = False  # in the settings
    #: Whatever is written out of a status must pass through this.
    redaction: Redaction = field(default_factory=Redaction)
