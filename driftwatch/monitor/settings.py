"""The settings of one monitor that do not depend on where its records come from."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.registry import DETECTORS
from driftwatch.detectors.sensitivity import SensitivityName
from driftwatch.errors import InputError, did_you_mean
from driftwatch.settings import NAME, Settings, Share, UserPath
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.field_names import no_such_field
from driftwatch.table.filters import Match
from driftwatch.table.parsing.cells import moment_in, text_of
from driftwatch.table.parsing.durations import Duration, seconds_in
from driftwatch.table.settings import ColumnSettings, covers
from driftwatch.trees.learners import LearnerName

#: What `auto` means for a stream without times, as docs/configuration.md says. All three are rules of thumb.
AUTO_REFERENCE_ROWS, AUTO_WINDOW_ROWS, HOPS_PER_ROW_WINDOW = 20_000, 5000, 5
#: A reference or window by rows is held in memory whole, so its size is bounded. A rule of thumb.
MAX_SAMPLE_ROWS = 5_000_000
#: Each row is evaluated once for each hop in a window, so their number is bounded. A rule of thumb.
MAX_HOPS_PER_WINDOW = 1000
RowCount = Annotated[int, Field(ge=MIN_SAMPLE_ROWS, le=MAX_SAMPLE_ROWS)]


def expanded_size(given: Any) -> Any:
    """Expands the short forms of a size (`auto`, a number of rows, a duration) into a mapping."""
    if given is None or given == "auto":
        return {}
    if isinstance(given, int | str):
        return {"rows" if str(given).replace("_", "").isdecimal() else "span": given}
    return given


class Size(Settings):
    """A size in rows or as a span of time. With neither, it is `auto`."""

    rows: RowCount | None = None
    span: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        return expanded_size(given)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        given = [name for name in ("rows", "span", "file", "tree") if getattr(self, name, None) is not None]
        if len(given) > 1:
            raise ValueError(f"give {' or '.join(f'`{name}`' for name in given)}, but only one of them")
        return self


class ReferenceSize(Size):
    """The setting `reference`: its size, or the file or tree that it comes from, and how it is renewed."""

    file: UserPath | None = None
    tree: UserPath | None = None
    renew: Literal["rolling", "when_stable"] | None = None


class WindowSize(Size):
    """The setting `window`: its size and its hop."""

    hop: int | None = None  # rows or seconds, like the window

    @property
    def is_auto(self) -> bool:
        return not (self.rows or self.span)

    @field_validator("hop", mode="before", json_schema_input_type=int | str)
    @classmethod
    def _hop_in_the_windows_unit(cls, hop: Any, info: ValidationInfo) -> Any:
        if hop is None or not {"rows", "span"} <= set(info.data):
            return None  # the size is wrong, and says so itself
        size = info.data["rows"] or info.data["span"]
        if size is None:
            raise ValueError("needs `rows` or `span` beside it")
        if info.data["span"]:
            hop = seconds_in(hop)
        elif not str(hop).replace("_", "").isdecimal():
            raise ValueError("must be a number of rows, like the window")
        if not size / MAX_HOPS_PER_WINDOW <= int(hop) <= MAX_SAMPLE_ROWS * size:
            raise ValueError("must be at least a thousandth of the window")
        return int(hop)


def _parsed_moment(given: Any) -> float:
    if math.isnan(seconds := moment_in(text_of(given))):
        raise ValueError("must be a time such as 2024-11-29 or 2024-11-29T08:00:00+01:00")
    return seconds


Moment = Annotated[float, BeforeValidator(_parsed_moment, json_schema_input_type=str)]


if TYPE_CHECKING:
    KindName = str
else:
    KindName = Literal[tuple(DETECTORS)]


class Period(Settings):
    """An entry of `expected`: a period in which some kinds of change are known in advance."""

    start: Moment = Field(alias="from")
    end: Moment = Field(alias="until")
    reason: str = Field("expected", min_length=1)
    kinds: tuple[KindName, ...] = ("covariate", "prior")

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end <= self.start:
            raise ValueError("`until` must be later than `from`")
        return self

    def meets(self, start: float, end: float) -> bool:
        """Says whether the period overlaps the time from `start` to `end`."""
        return start < self.end and end > self.start


class JoinSettings(Settings):
    """How the messages of another stream find their records."""

    key: str
    record_key: str | None = None  # if the record has another name for it
    wait: Duration
    time: str | None = None

    @property
    def key_in_records(self) -> str:
        return self.record_key or self.key


class ResponseSettings(JoinSettings):
    """The setting `responses`: the model's answers, where they are messages of their own."""

    key: str = "id"
    wait: Duration = 60
    max_waiting: int = Field(2_000_000, ge=1000)


class OutcomeSettings(JoinSettings):
    """The setting `outcomes`: labels that come later than their records."""

    place: str | None = None  # the field of an outcome that says which row of a batch it is for, from 0
    default: str | None = None
    where: dict[str, Match] = {}  # the records that can get a label
    silent_after: Duration | None = None
    max_waiting: int = Field(20_000_000, ge=1000)

    @property
    def record_fields(self) -> list[str]:
        """The fields of a record that the join reads."""
        return [self.key_in_records, *self.where]


class PagingSettings(Settings):
    """The size from which a change of concept pages."""

    #: The share of all outcomes that it changes or, where a model is scored, that the model newly gets wrong.
    page_when: Share = 0.01


class EngineSettings(ColumnSettings, PagingSettings):
    """The settings of a monitor's columns, windows, filter, groups and late labels."""

    name: str = Field("monitor", pattern=NAME)
    reference: ReferenceSize = ReferenceSize()
    window: WindowSize = WindowSize()
    sensitivity: SensitivityName = "medium"
    learner: LearnerName = "histogram"
    timezone: ZoneInfo | None = None
    where: dict[str, Match] = {}
    group_by: str | None = None
    max_groups: int = Field(50, ge=1, le=10_000)
    responses: ResponseSettings | None = None
    outcomes: OutcomeSettings | None = None
    expected: tuple[Period, ...] = ()

    @model_validator(mode="after")
    def _outcomes_have_a_label(self) -> Self:
        if self.reference.tree and (self.group_by or self.reference.renew):
            raise ValueError("a tree as the reference goes with neither `group_by` nor `renew`")
        if self.outcomes and self.label is None:
            raise ValueError("`outcomes` needs `label`: the field of an outcome that holds it")
        if self.responses and self.responses.time and not self.time:
            raise ValueError("`responses.time` needs `time`, the requests' field on the same clock")
        return self

    @property
    def routing_fields(self) -> list[str]:
        """The fields that the filter, `group_by` and the label join read."""
        return [*self.where, *filter(None, [self.group_by]), *(self.outcomes.record_fields if self.outcomes else ())]

    @property
    def spelt_fields(self) -> list[str]:
        """The fields that the settings give a use by name. Of a response, or about a message, no other is read."""
        vector = self.prediction.vector if self.prediction else None
        return [*self.named_fields, *self.routing_fields, *filter(None, [vector])]

    @property
    def outcome_fields(self) -> dict[str, str]:
        """The fields of an outcome that are read, by the setting that names each."""
        late = self.outcomes
        named = {"outcomes.key": late and late.key, "label": self.label, "outcomes.time": late and late.time}
        named["outcomes.place"] = late and late.place
        return {setting: name for setting, name in named.items() if isinstance(name, str)}

    def check_outcome_fields(self, names: Collection[str], place: str) -> None:
        """Refuses outcomes that lack a field which the join needs. `place` says in the error which they are."""
        for setting, name in self.outcome_fields.items():
            if name not in names:
                raise no_such_field(setting, name, names, place)

    def may_need(self, name: str) -> bool:
        """Says whether a field is read before a reference has said which are features."""
        keys = [self.responses.key_in_records] if self.responses else []
        return not self.ignores(name) or any(covers(name, own) for own in (*self.routing_fields, *keys))

    def is_candidate(self, name: str) -> bool:
        # Whether a record can get a label is a decision, and a new threshold for it is no change of traffic.
        is_of_join = self.outcomes is not None and name in self.outcomes.record_fields
        is_of_join |= self.responses is not None and name == self.responses.key_in_records
        return super().is_candidate(name) and (self.insists_on(name) or not (is_of_join or name == self.group_by))

    def check_a_feature_is_left(self, features: Collection[str]) -> None:
        """Raises if these settings leave none of a reference's features, so that the monitor could see nothing."""
        if not features or any(map(self.is_candidate, features)):
            return
        for pattern in self.features or ():
            if not any(covers(pattern, name) for name in features):
                raise no_such_field("features", pattern, features, "the reference")
        raise InputError("ignore: leaves none of the reference's features to watch")

    def check_no_feature_is_mistyped(self, before: "EngineSettings", features: Collection[str]) -> None:
        """Raises if a new entry of `features` names nothing, and is close to a feature that the change would lose."""
        lost = [name for name in features if before.is_candidate(name) and not self.is_candidate(name)]
        lost = [name for name in lost if not any(covers(pattern, name) for pattern in self.ignore)]
        for pattern in set(self.features or ()) - set(before.features or ()):
            if did_you_mean(pattern, lost) and not any(covers(pattern, name) for name in features):
                raise no_such_field("features", pattern, lost, "the reference")

    @property
    def goes_by_time(self) -> bool:
        """Whether the reference or the window is a span of time, provided that the records have times."""
        reference, window = self.reference, self.window
        return bool(
            reference.span or window.span or not (reference.rows or reference.file or reference.tree or window.rows)
        )

    def on_arrival(self) -> Self:
        """Gives the settings for records that have no label yet. A field of the label's name is ignored in them."""
        return self.model_copy(update={"label": None, "ignore": (*self.ignore, self.label)})

    def is_expected(self, times: Floats) -> Bools:
        """Marks the times that fall into an expected period."""
        expected = np.zeros(len(times), bool)
        for period in self.expected:
            expected |= (times >= period.start) & (times < period.end)
        return expected
