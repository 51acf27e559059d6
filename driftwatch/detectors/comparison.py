"""The result of comparing two samples, as plain values: verdicts, findings and affinities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from driftwatch.detectors.features.figures import FeatureDrift, Slice
from driftwatch.detectors.performance.figures import Interpretation, Performance
from driftwatch.overlay.affinity import Affinities
from driftwatch.overlay.changing_regions import ChangingRegion
from driftwatch.overlay.leaves import Leaves
from driftwatch.regions.findings import Finding, Region, findings_as_json, regions_among
from driftwatch.stats.by_sample import BySample

Cell = tuple[int, float, float, bool, int]


@dataclass(frozen=True)
class Verdict:
    """One detector's answer: whether there is drift of its kind, or why that could not be judged."""

    detected: bool = False
    p_value: float | None = None  # None: not judged, and `reason` says why
    reason: str | None = None
    apart_from: Mapping[str, str] = field(default_factory=dict)  # columns that were set aside, and why
    explained_by: str | None = None
    negligible: bool = False  # real, but smaller than the sensitivity's floor
    columns: Mapping[str, str] = field(default_factory=dict)  # broken columns, and how
    #: The least share of all rows that a change must touch to be found about four times in five.
    detectable: float | None = None
    ordinary: bool = False  # real, but no further from the reference than this stream ordinarily gets
    against: str | None = None  # "past" if it rests on the stream's own past, and not on the reference

    @property
    def judged(self) -> bool:
        return self.p_value is not None

    def to_dict(self) -> dict[str, Any]:
        optional = {
            name: dict(value) if isinstance(value, Mapping) else value for name, value in vars(self).items() if value
        }
        return {"detected": self.detected, "p_value": self.p_value, **optional}


@dataclass(frozen=True)
class Band:
    """The affinities that are expected without drift, and the lowest that chance would give."""

    expected: Affinities
    floor: Affinities


@dataclass(frozen=True)
class ModelReport:
    """The errors and predictions of the served model, whose output is in the `prediction` field."""

    error: BySample | None  # the share of wrong classes, or the mean absolute error of a number
    predictions: Verdict  # whether their distribution moved
    adwin: bool | None  # whether ADWIN signalled on the current rows' errors
    interpretation: Interpretation | None = None
    performance: Performance | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "error": self.error and asdict(self.error),
            "predictions": self.predictions.to_dict(),
            "adwin": self.adwin,
            **(asdict(self.interpretation) if self.interpretation else {}),
            **(self.performance or Performance()).to_dict(),
        }


@dataclass(frozen=True)
class Comparison:
    """All that one comparison found: a verdict for each kind of drift, the findings, and the affinities."""

    rows: BySample
    drift: Mapping[str, Verdict]
    findings: tuple[Finding, ...] = ()
    affinity: Affinities | None = None
    band: Band | None = None
    changing_regions: tuple[ChangingRegion, ...] = ()
    comparable_share: float | None = None
    labelled_share: float | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    give_aways: tuple[str, ...] = ()  # the leaky features
    model: ModelReport | None = None
    #: For each cell of the overlay: its reference leaf, share of the traffic, distance, whether it changed, and its
    #: current leaf.
    cells: tuple[Cell, ...] = ()
    leaves: Leaves = field(default=Leaves(), compare=False)
    #: How the rows differ from the reference by no more than this stream ordinarily does, as with the seasons.
    ordinary: tuple[Finding, ...] = ()
    features: tuple[FeatureDrift, ...] = ()  # with the prediction and the label; the most moved first
    slices: tuple[Slice, ...] = ()

    @property
    def detected(self) -> bool:
        return any(verdict.detected for verdict in self.drift.values())

    @property
    def regions(self) -> tuple[Region, ...]:
        return regions_among(self.findings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": asdict(self.rows),
            "affinity": _named(self.affinity),
            "expected_affinity": _named(self.band.expected if self.band else None),
            "affinity_floor": _named(self.band.floor if self.band else None),
            "drift": {kind: verdict.to_dict() for kind, verdict in self.drift.items()},
            **findings_as_json(self.findings),
            **({"ordinary": findings_as_json(self.ordinary)} if self.ordinary else {}),
            "changing_regions": [region.to_dict() for region in self.changing_regions],
            "comparable_share": self.comparable_share,
            "labelled_share": self.labelled_share,
            "left_out": dict(self.left_out),
            "give_aways": list(self.give_aways),
            **({"model": self.model.to_dict()} if self.model else {}),
            "features": [each.to_dict() for each in self.features],
            **({"slices": [each.to_dict() for each in self.slices]} if self.slices else {}),
        }

    def with_overlay(self) -> dict[str, Any]:
        """Gives `to_dict()` and also each cell of the overlay and each leaf, which is too much for an event."""
        names = ("reference_leaf", "share", "distance", "changed", "current_leaf")
        rules = ([{"rule": place.rule, "sql": place.sql} for place in own] for own in self.leaves.places)
        return {
            **self.to_dict(),
            "overlay": [dict(zip(names, cell, strict=True)) for cell in self.cells],
            "leaves": dict(zip(("reference", "current"), rules, strict=True)),
        }


def _named(affinities: Affinities | None) -> dict[str, float | None]:
    return dict.fromkeys(Affinities._fields) if affinities is None else affinities._asdict()
