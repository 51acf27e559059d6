"""The figures of a served model as they are reported: plain values, each with its form in JSON."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from driftwatch.stats.figures import Figure, Metrics, metrics_as_json
from driftwatch.table.parsing.times import time_text


@dataclass(frozen=True)
class Interpretation:
    """How the model's output is read."""

    task: str  # binary, classes or quantity
    scale: str | None
    positive: str | None
    threshold: float | None


@dataclass(frozen=True)
class Change:
    """A metric's change from the reference, in three parts that add up to it. That of the concept takes labels."""

    metric: str
    traffic: float
    concept: float | None
    model: float


@dataclass(frozen=True)
class VersionFigures:
    """The rows that one model version served."""

    model_version: str
    share: float
    is_new: bool  # whether the reference lacks it
    metrics: Metrics
    change: Change | None


@dataclass(frozen=True)
class Refit:
    """What a refit on recent rows would win back, on later rows than it has seen."""

    metric: str
    served: float
    refitted: float
    gain: Figure
    since_row: int  # the first of the rows to learn from
    since_time: float | None
    rows: int

    def to_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in asdict(self).items() if not name.startswith("since")}
        return {**own, "since": {"row": self.since_row, "time": time_text(self.since_time)}}


@dataclass(frozen=True)
class Successor:
    """A model version that came after an incident had opened."""

    model_version: str
    gain: float | None  # over the version before it, on like traffic
    helped: bool | None  # None while the figures leave that open


@dataclass(frozen=True)
class Degradation:
    """In what a model is worse, by how much, and why."""

    #: `realised` on labels, `estimated` without all of them, or `scores` where there has never been a label.
    basis: str
    cause: str  # traffic, concept or model
    metric: str | None = None
    reference: float | None = None
    current: float | None = None
    change: Change | None = None
    model_version: str | None = None  # if it is about one version's rows
    refit: Refit | None = None
    successor: Successor | None = None

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "refit": self.refit and self.refit.to_dict()}


@dataclass(frozen=True)
class Performance:
    """All that one window shows of the served model."""

    metrics: Metrics = field(default_factory=dict)
    change: Change | None = None
    labels_in: float = 0.0  # the share of the rows that have their label
    versions: tuple[VersionFigures, ...] = ()
    worse: Degradation | None = None

    def to_dict(self) -> dict[str, Any]:
        versions = [{**asdict(each), "metrics": metrics_as_json(each.metrics)} for each in self.versions]
        return {
            "metrics": metrics_as_json(self.metrics),
            "change": self.change and asdict(self.change),
            "labels_in": self.labels_in,
            **({"versions": versions} if versions else {}),
            **({"worse": self.worse.to_dict()} if self.worse else {}),
        }
