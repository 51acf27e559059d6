"""Hypotheses, findings and regions: what a detector has found, as plain values."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from driftwatch.compute.arrays import Bools
from driftwatch.rules.box import Box
from driftwatch.rules.union import BoxUnion
from driftwatch.stats.by_sample import BySample
from driftwatch.stats.figures import Metrics, metrics_as_json
from driftwatch.table.parsing.times import time_text
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: Two hypotheses are about the same place if they share this part of the smaller one's rows.
MIN_SAME_PLACE_OVERLAP = 0.3


@dataclass(frozen=True)
class Hypothesis:
    """A change, stated exactly enough to be tested again on other rows."""

    kind: str
    box: Box | None = None  # where it is; None for a change that has no place, such as that of a metric
    toward: str | None = None  # the class that gains, for concept and prior
    away: str | None = None  # the class that loses, if it is one in particular
    rises: bool = True  # False: the class, the box's traffic or the numeric label went down
    fault: str | None = None  # for quality
    without: tuple[str, ...] = ()  # leaky features that the change was found without
    subject: str | None = None  # what changed, in a few words, where there is no box

    @property
    def columns(self) -> list[str]:
        return self.box.columns if self.box else []

    def holds(self, rows: Rows) -> Bools:
        """Marks the rows that the hypothesis is about."""
        return (self.box or Box()).holds(rows)

    def overlap(self, other: Self, rows: Rows) -> tuple[float, float]:
        """Gives the rows that two hypotheses share, as a part of the smaller one's and of their union."""
        mine, theirs = self.holds(rows), other.holds(rows)
        both = (mine & theirs).sum()
        return both / max(min(mine.sum(), theirs.sum()), 1), both / max((mine | theirs).sum(), 1)


@dataclass(frozen=True)
class Finding:
    """A hypothesis with its evidence on one window. An incident is made of these."""

    hypothesis: Hypothesis
    p_value: float
    z: float
    effect: float  # a squared Hellinger distance
    changed_share: float  # of the current rows, those that the change touches
    began_row: int  # the number of the record, from 0
    began_time: float | None

    @property
    def kind(self) -> str:
        return self.hypothesis.kind

    @property
    def description(self) -> str:
        """A short text that says what changed, or where."""
        return self.hypothesis.subject or self.kind

    @property
    def key(self) -> str:
        """The text that goes into the id of the incident that the finding opens."""
        return self.description

    def under(self, schema: Schema) -> Self:
        """Hides the values of the columns that the schema has come to hide since the finding was made."""
        return self

    def to_dict(self) -> dict[str, Any]:
        began = {"row": self.began_row, "time": time_text(self.began_time)}
        return {"kind": self.kind, "subject": self.description, "p_value": self.p_value, "began": began}


@dataclass(frozen=True)
class Region(Finding):
    """A finding with a place, and the figures of the rows in that place."""

    place: BoxUnion  # the hypothesis' box, redacted
    share: BySample
    classes: BySample | None
    moved_class: str | None
    affinity: float | None  # of the classes before and after
    examples: tuple[tuple[int, int], ...]  # partition, offset
    #: For each condition, the share of the reference's rows below it, and the share that passes it.
    extents: tuple[tuple[float, float], ...]
    mean: BySample | None  # of a numeric label
    error: BySample | None  # of the served model
    metrics: Metrics | None = None  # likewise
    loss: float | None = None  # of a performance finding: the part of the metric's loss that lies here

    @property
    def rule(self) -> str:
        return self.place.rule

    @property
    def sql(self) -> str:
        return self.place.sql

    @property
    def description(self) -> str:
        return self.rule

    @property
    def key(self) -> str:
        return self.sql

    def under(self, schema: Schema) -> Self:
        boxes = (
            tuple(replace(c, hidden=c.hidden or c.column in schema.hidden) for c in box.conditions)
            for box in self.place.boxes
        )
        return replace(self, place=BoxUnion(tuple(map(Box, boxes))))

    def to_dict(self) -> dict[str, Any]:
        hypothesis = self.hypothesis
        optional = {name: asdict(sides) for name in ("mean", "error") if (sides := getattr(self, name))}
        return {
            "kind": self.kind,
            "rule": self.rule,
            "sql": self.sql,
            "conditions": [
                {"column": column, "start": start, "share": share}
                for column, (start, share) in zip(hypothesis.columns, self.extents, strict=False)
            ],
            "share": asdict(self.share),
            "classes": self.classes and asdict(self.classes),
            "moved_class": self.moved_class,
            "affinity": self.affinity,
            "p_value": self.p_value,
            "changed_share": self.changed_share,
            "began": {"row": self.began_row, "time": time_text(self.began_time)},
            "examples": [{"partition": partition, "offset": offset} for partition, offset in self.examples],
            **({"column": hypothesis.columns[0], "fault": hypothesis.fault} if hypothesis.fault else {}),
            **optional,
            **({"metrics": metrics_as_json(self.metrics)} if self.metrics else {}),
            **({} if self.loss is None else {"loss": self.loss}),
        }


def regions_among(findings: Iterable[Finding]) -> tuple[Region, ...]:
    """Picks the findings that have a place."""
    return tuple(finding for finding in findings if isinstance(finding, Region))


def findings_as_json(findings: Sequence[Finding]) -> dict[str, Any]:
    """Gives the key `regions` and, only if some findings have no place, the key `findings`."""
    placeless = [finding.to_dict() for finding in findings if not isinstance(finding, Region)]
    regions = [region.to_dict() for region in regions_among(findings)]
    return {"regions": regions, **({"findings": placeless} if placeless else {})}
