"""Everything that a monitor stores, declared apart from the objects that run.

To change a record, raise `FORMAT` and add a migration; a test fails otherwise. To rename a field in the code alone,
keep its stored name with `msgspec.field(name=...)`. No field has a default, so a value can never go missing in silence.
Times are Unix seconds, and NaN until they are known. The running classes explain what each field means.
"""

import inspect
from collections.abc import Hashable
from functools import cache
from typing import Any, Generic, TypeVar, cast

import msgspec

from driftwatch.table.chunk import Chunk

#: The version of the stored format: of these records, of the tables, and of the way in which rows are encoded.
FORMAT = 6

Value = TypeVar("Value")
Target = TypeVar("Target")


class Record(msgspec.Struct, forbid_unknown_fields=True):
    """The base class of all that is stored."""


def copied(kind: type[Target], source: object, /, **given: Any) -> Target:
    """Makes a record from a dataclass or the reverse, from the `given` fields and the source's others of the same name.

    A field that only one of the two has is an error, unless it is given.
    """
    names = _fields_of(cast(Hashable, kind))
    return kind(**{name: given[name] if name in given else getattr(source, name) for name in names})


def converted(kind: Any, source: object) -> Any:
    """Does what `copied` does, at any depth, for values that are plain throughout."""
    return msgspec.convert(source, kind, from_attributes=True)


@cache
def _fields_of(kind: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


# The served model's figures


class FigureRecord(Record):
    value: float
    low: float
    high: float


class MetricFiguresRecord(Record):
    reference: FigureRecord | None
    current: FigureRecord | None
    estimated: FigureRecord | None
    expected: float | None


MetricsRecord = dict[str, MetricFiguresRecord]


class InterpretationRecord(Record):
    task: str
    scale: str | None
    positive: str | None
    threshold: float | None


class ChangeRecord(Record):
    metric: str
    traffic: float
    concept: float | None
    model: float


class VersionFiguresRecord(Record):
    model_version: str
    share: float
    is_new: bool
    metrics: MetricsRecord
    change: ChangeRecord | None


class RefitRecord(Record):
    metric: str
    served: float
    refitted: float
    gain: FigureRecord
    since_row: int
    since_time: float | None
    rows: int


class SuccessorRecord(Record):
    model_version: str
    gain: float | None
    helped: bool | None


class DegradationRecord(Record):
    basis: str
    cause: str
    metric: str | None
    reference: float | None
    current: float | None
    change: ChangeRecord | None
    model_version: str | None
    refit: RefitRecord | None
    successor: SuccessorRecord | None


class PerformanceRecord(Record):
    metrics: MetricsRecord
    change: ChangeRecord | None
    labels_in: float
    versions: tuple[VersionFiguresRecord, ...]
    worse: DegradationRecord | None


# Rules and findings


class IntervalRecord(Record, tag="interval"):
    column: str
    missing: bool
    hidden: bool
    low: float
    high: float


class OneOfRecord(Record, tag="one_of"):
    column: str
    missing: bool
    hidden: bool
    values: frozenset[str]
    negated: bool
    boolean: bool


class PhrasedRecord(Record, tag="phrased"):
    condition: IntervalRecord | OneOfRecord
    phrase: str


BoxRecord = tuple[IntervalRecord | OneOfRecord | PhrasedRecord, ...]


class PairRecord(Record, Generic[Value]):
    reference: Value
    current: Value


class HypothesisRecord(Record):
    kind: str
    box: BoxRecord | None
    toward: str | None
    away: str | None
    rises: bool
    fault: str | None
    without: tuple[str, ...]
    subject: str | None


class FindingRecord(Record, tag="finding"):
    hypothesis: HypothesisRecord
    p_value: float
    z: float
    effect: float
    changed_share: float
    began_row: int
    began_time: float | None


class RegionRecord(FindingRecord, tag="region"):
    place: tuple[BoxRecord, ...]
    share: PairRecord[float]
    classes: PairRecord[dict[str, float] | None] | None
    moved_class: str | None
    affinity: float | None
    examples: tuple[tuple[int, int], ...]
    extents: tuple[tuple[float, float], ...]
    mean: PairRecord[float | None] | None
    error: PairRecord[float | None] | None
    metrics: MetricsRecord | None
    loss: float | None


# The latest comparison


class VerdictRecord(Record):
    detected: bool
    p_value: float | None
    reason: str | None
    apart_from: dict[str, str]
    explained_by: str | None
    negligible: bool
    columns: dict[str, str]
    detectable: float | None
    ordinary: bool
    against: str | None


class AffinitiesRecord(Record):
    conditional: float
    joint: float
    attributes: float
    agreement: float


class BandRecord(Record):
    expected: AffinitiesRecord
    floor: AffinitiesRecord


class ChangingRegionRecord(Record):
    place: tuple[BoxRecord, ...]
    change: float
    distance: float
    share: float
    before: dict[str, float]
    after: dict[str, float]


class ModelReportRecord(Record):
    error: PairRecord[float | None] | None
    predictions: VerdictRecord
    adwin: bool | None
    interpretation: InterpretationRecord | None
    performance: PerformanceRecord | None


class FeatureRecord(Record):
    name: str
    role: str
    distance: float
    ordinary: float
    psi: float
    missing: tuple[float, float]
    bins: tuple[tuple[float, float, str | float | None, tuple[float | None, float | None] | None, bool], ...]
    drifted: bool
    harm: float | None


class SliceRecord(Record):
    box: BoxRecord
    value: str | None
    rows: PairRecord[int]
    share: PairRecord[float | None]
    classes: PairRecord[dict[str, float] | None] | None
    moved_class: str | None
    mean: PairRecord[float | None] | None
    error: PairRecord[float | None] | None
    affinity: AffinitiesRecord | None
    features: tuple[FeatureRecord, ...]
    changed_share: float
    metrics: MetricsRecord | None


class ComparisonRecord(Record):
    rows: PairRecord[int]
    drift: dict[str, VerdictRecord]  # by kind
    findings: tuple[FindingRecord | RegionRecord, ...]
    affinity: AffinitiesRecord | None
    band: BandRecord | None
    changing_regions: tuple[ChangingRegionRecord, ...]
    comparable_share: float | None
    labelled_share: float | None
    left_out: dict[str, str]
    give_aways: tuple[str, ...]
    model: ModelReportRecord | None
    cells: tuple[tuple[int, float, float, bool, int], ...]
    leaves: tuple[tuple[tuple[BoxRecord, ...], ...], ...]  # by tree and leaf
    ordinary: tuple[FindingRecord | RegionRecord, ...]
    features: tuple[FeatureRecord, ...]
    slices: tuple[SliceRecord, ...]


# References


class ColumnTypeRecord(Record):
    name: str
    parameters: dict[str, Any]  # the fields of the column type's own dataclass


class SchemaRecord(Record, tag="table"):
    feature_types: dict[str, ColumnTypeRecord]
    role_types: dict[str, ColumnTypeRecord]
    left_out: dict[str, str]
    label: str | None
    entity: str | None
    model_version: str | None
    time: str | None
    hidden: tuple[str, ...]
    shown: tuple[str, ...]


class TreeSchemaRecord(SchemaRecord, tag="tree"):
    inputs: dict[str, ColumnTypeRecord]
    leaves: tuple[tuple[BoxRecord, ...], ...]
    complete: tuple[str, ...]


class ReferenceRecord(Record):
    number: int
    source: str
    schema: SchemaRecord | TreeSchemaRecord
    chunk: Chunk
    records: int
    start: float
    end: float


class RenewalRecord(Record):
    reason: str
    parts: list[Chunk]
    records: int
    start: float


class ModelBaselineRecord(Record):
    chunk: Chunk | None


class PastConceptRecord(Record):
    name: str
    time: float | None
    chunk: Chunk
    stored_at: float | None


# Incidents


class IncidentRecord(Record):
    id: str
    kind: str
    row: int
    time: float | None
    findings: tuple[FindingRecord | RegionRecord, ...]
    quiet_since: int | None
    model_version: str | None
    expected: str | None
    earlier_size: float
    like: str | None
    is_against_past: bool = msgspec.field(name="is_step")
    updates: int
    model: DegradationRecord | None


class SightingRecord(Record):
    row: int
    time: float | None
    findings: tuple[FindingRecord | RegionRecord, ...]
    model: DegradationRecord | None


class CourseRecord(Record):
    opening: SightingRecord | None
    peaks: tuple[SightingRecord, ...]
    latest: SightingRecord
    began: tuple[int, float | None]
    first_offsets: dict[int, int]
    last_offsets: dict[int, int]


class CandidateRecord(Record):
    hypothesis: HypothesisRecord
    row: int
    z: float
    shared_noise: float


class TrackerRecord(Record):
    open: list[IncidentRecord]
    candidates: list[CandidateRecord]
    first_seen_row: int
    settled: Chunk | None


# A stream's own past


class PastPeriodRecord(Record):
    number: int
    chunk: Chunk
    stored_at: float | None
    highest_z: dict[str, float]


class StepRecord(Record):
    hypothesis: HypothesisRecord
    start: int
    first_row: int
    p_value: float
    z: float
    baseline: float
    size: float
    end: int | None
    incident: str | None
    explained_until: int
    is_anchored: bool


class CreepWatchRecord(Record):
    after_reference: int
    extended_by: int
    early: list[Chunk]
    ordinary: list[FindingRecord | RegionRecord]


class StepTrackerRecord(Record):
    periods: list[PastPeriodRecord]
    steps: list[StepRecord]
    open_period: Chunk | None
    open_period_start: float
    open: list[IncidentRecord]
    tested: int
    earliest_start: int
    creep: CreepWatchRecord
    window_start: int
    verdicts: dict[str, VerdictRecord]  # by kind


# The watch over a served model

#: For each metric, a value and its standard error.
ValuesRecord = dict[str, tuple[float, float]]


class ConfirmationRecord(Record):
    candidate_row: int | None
    size: float | None
    since: float | None
    quiet_since: int | None


class TrackRecordRecord(Record):
    figures: list[ValuesRecord]
    doubtful: list[ValuesRecord]
    noted_row: int
    misses: list[ValuesRecord]
    awaiting: list[tuple[float, float, ValuesRecord]]
    has_scored: bool
    effects: dict[str, dict[str, float]]


class DelaysRecord(Record):
    quantiles: tuple[tuple[float, ...], ...]
    shares: tuple[float, ...]
    coverage: float


class WaitingSampleRecord(Record):
    chunk: Chunk | None
    delays: DelaysRecord | None


class OpenIncidentRecord(Record):
    incident: IncidentRecord
    opening: DegradationRecord
    blamed: list[str | None]
    began_row: int | None
    searched_row: int


class ReportedRecord(Record):
    spans: list[tuple[float, float, bool]]
    concepts: list[str]


class ModelWatchRecord(Record):
    settings: str  # a hash of the setting `prediction`
    open: OpenIncidentRecord | None
    confirmations: dict[str, ConfirmationRecord]  # by lane
    is_harmed: bool
    track_record: TrackRecordRecord
    waiting: WaitingSampleRecord
    reported: ReportedRecord


# An engine


class ClockRecord(Record):
    now: float
    recent: list[float]


class TimeGateRecord(Record):
    now: float
    left: float  # the times between which it last leapt
    landed: float
    went_back_to: float  # where it last took a leap back to
    replayed_until: float  # rows before this time are set aside
    strays_from: float  # where the last run that was outvoted began
    since_leap: int  # the rows that it has believed since the leap, and in all
    rows: int
    order: int  # the points for the stream's order
    is_behind: bool  # whether the latest row was long behind
    marks: list[float]
    held: Chunk | None
    set_aside: int


class ReservoirRecord(Record):
    size: int | None
    parts: list[Chunk]


class CollectorRecord(Record, tag="collector"):
    count: int
    kept: int
    wanted: int | None
    span: int
    start: float
    reached: float
    passed_over: bool
    closed: list[Chunk]
    open: ReservoirRecord


class WindowSpecRecord(Record):
    length: int
    hop: int
    by_time: bool


class WindowRecord(Record, tag="window"):
    spec: WindowSpecRecord
    origin: float
    end: float
    hops: int
    closed: list[Chunk]
    open: ReservoirRecord


class FieldsRecord(Record):
    rows: int
    names: list[str]


class EvaluatorRecord(Record):
    version: ReferenceRecord
    bands: list[tuple[PairRecord[int], BandRecord]]
    baseline: ModelBaselineRecord
    trackers: dict[str, TrackerRecord]  # by kind; a kind that is absent has no incident
    detector_states: dict[str, Any]  # by kind; the fields of the detector's own `State`
    steps: StepTrackerRecord | None  # None in a state that was migrated from format 1
    shortfalls: list[AffinitiesRecord]
    habits: dict[str, tuple[float, float]]  # by column: a mean and a variance
    age: int


class EngineRecord(Record):
    row: int
    evaluations: int
    skipped_windows: int
    pace: int
    time: float
    model_version: str | None
    clock: ClockRecord
    gate: TimeGateRecord
    fields: FieldsRecord
    latest: ComparisonRecord | None
    latest_span: tuple[int, float | None, int, float | None] | None  # its first row and time, and its last
    buffer: CollectorRecord | WindowRecord
    evaluator: EvaluatorRecord | None
    past: list[PastConceptRecord]
    renewal: RenewalRecord | None
    first_day: WindowRecord | None
    model: ModelWatchRecord | None
    courses: dict[str, CourseRecord]  # by the incident's id


# The stages before the engines


class JoinProgressRecord(Record):
    record_clock: ClockRecord
    outcome_clock: ClockRecord
    records: int
    outcomes: int
    usable_outcomes: int
    first_outcome: float
    offered: dict[int, int]
    waiting: dict[int, tuple[int, float]]
    silences: list[tuple[float, float]]
    gaps: list[tuple[float, float]]
    delays: dict[str, list[float]]
    coverage: list[tuple[int, int]]
    is_incomplete: bool
    came_of_age: int
    matched: int
    unjudged: int


class MatchWatchRecord(Record):
    rate: float
    keys: int
    keys_since: float
    checked_until: float
    outcomes: float
    matches: float
    score: float
    since: float
    lost_until: float
    latest_match: float


class LabelJoinRecord(Record, tag="label_join"):
    progress: JoinProgressRecord
    buffer: list[Chunk]
    gates: dict[str, TimeGateRecord]  # by stream
    matching: MatchWatchRecord


class ResponseProgressRecord(Record):
    request_times: list[float]
    response_times: list[float]
    first_requests: list[tuple[float, float]]
    checked: int
    arrived: int
    released: int
    overdue: int
    responses: int
    last_used: int
    first_piece: int
    next_piece: int
    unanswered: int
    unanswered_run: int


class ResponseJoinRecord(Record, tag="response_join"):
    progress: ResponseProgressRecord
    head: Chunk | None
    matching: MatchWatchRecord


StageRecord = LabelJoinRecord | ResponseJoinRecord
#: A row of the table `outcomes` or `responses`: the key's hash, when it was seen, when an outcome says that it happened
#: or a response's number, the label or the response's fields as JSON, and the row's own number.
#: An outcome without a label counts only toward the share of matches, and notes a record's key if it states no time.
PartnerRow = tuple[int, float, float, str, int]


class LayoutRecord(Record):
    nested: frozenset[str]
    types: tuple[tuple[str, str], ...]
    time: str | None


class PipelineRecord(Record):
    groups: dict[str, dict[str, EngineRecord]]  # by the group's name and the lane
    group_values: dict[str, str]  # by the group's name, as far as they are known
    stages: dict[str, StageRecord]  # by name, for those that have a state
    skipped: dict[str, int]
    refused_groups: dict[str, int]
    layout: LayoutRecord


# The tables of history


class PointRecord(Record):
    """The figures of one window, or the roll-up of several. A series whose ends are its mean lacks them."""

    number: int  # of its last window, from 1
    windows: int
    first: tuple[int, float | None]  # the rows and the times at which its first and its last window closed
    last: tuple[int, float | None]
    noted: float  # when its first window was, by the wall clock
    worst: int  # the number of the window that is most worth opening
    mean: dict[str, float]
    low: dict[str, float]
    high: dict[str, float]


class ExtentRecord(Record):
    places: tuple[tuple[BoxRecord, ...], ...]
    since: float | None
    until: float | None
    first_offsets: dict[int, int]
    last_offsets: dict[int, int]


class EntryRecord(Record):
    """One entry of a monitor's timeline."""

    details: dict[str, Any]  # under the public keys of events, which stay
    extent: ExtentRecord | None  # of a resolved incident


# The daemon's read positions, journals and settings


class PositionRecord(Record):
    """The position up to which a topic has been read."""

    topic: str
    topic_id: str | None
    offsets: dict[int, int]  # the next of each partition
    released: dict[int, float]  # the time of each partition's last record
    lost: int
    late: int
    unread: dict[str, int]
    heard_at: float


class ReaderRecord(Record):
    position: PositionRecord
    rejected: dict[str, int]
    skipped: dict[str, int]


class HistoryPointRecord(Record):
    row: int
    time: str | None  # ISO 8601
    noted: float
    affinity: AffinitiesRecord
    expected_affinity: AffinitiesRecord
    affinity_floor: AffinitiesRecord


class AcknowledgementRecord(Record):
    until: float
    reason: str
    by: str | None


class IncidentNotesRecord(Record):
    noticed: float
    announced: bool
    acknowledged: AcknowledgementRecord | None


class JournalRecord(Record):
    points: list[HistoryPointRecord]
    closed: list[dict[str, Any]]  # each as its event `incident_resolved`, whose keys are public and stay
    whole_rules: dict[str, list[tuple[str, str]]]  # by the incident's id
    open: dict[str, IncidentNotesRecord]
    evaluated_at: float | None


class MatchRecord(Record):
    one_of: tuple[str, ...] | None
    none_of: tuple[str, ...]
    min: float
    max: float
    missing: bool | None


class BindingSettingsRecord(Record):
    """The settings that must not change while a state is kept, since its rows would then mean something else."""

    topic: str
    envelope: str | None
    label: str | None
    time: str | None
    entity: str | None
    types: dict[str, str]
    where: dict[str, MatchRecord]
    group_by: str | None
    outcomes_topic: str | None
    outcomes_key: str | None
    outcomes_record_key: str | None
    outcomes_wait: int | None
    outcomes_default: str | None
    outcomes_time: str | None
    outcomes_where: dict[str, MatchRecord] | None
    outcomes_place: str | None
    #: Each of these as JSON, with only the keys that bind.
    payload: str | None
    responses: str | None
    outcomes_payload: str | None
    reference: tuple[int | None, int | None, str | None, str | None]  # rows, span, and the file's or tree's name


class SettingsRecord(Record):
    """The settings that a state was collected under, as far as a change in them affects it."""

    binding: BindingSettingsRecord
    features: tuple[str, ...] | None
    ignore: tuple[str, ...]
    redact: tuple[str, ...]
    show: tuple[str, ...]
    window: tuple[int | None, int | None, int | None]  # rows, span, hop


class SessionRecord(Record):
    """The root record of one save of a monitor. Rows, waiting labels, events and past references lie beside it."""

    settings: SettingsRecord
    has_settled: bool
    secret: bytes
    pipeline: PipelineRecord
    readers: dict[str, ReaderRecord]  # by stream
    journals: dict[str, JournalRecord]  # by the group's name
