"""The figures of one column, and of one slice of the rows, as plain values."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

from driftwatch.overlay.affinity import Affinities
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import OneOf
from driftwatch.stats.by_sample import BySample
from driftwatch.stats.figures import Metrics, metrics_as_json

FEATURE, PREDICTION, LABEL = "feature", "prediction", "label"

SomeSlice = TypeVar("SomeSlice")


class Bar(NamedTuple):
    """One bin of a histogram: a value, a range, or with neither all other values. Its shares are of all rows."""

    reference: float
    current: float
    value: str | float | None = None
    bounds: tuple[float | None, float | None] | None = None  # low < x <= high; None is open
    hidden: bool = False

    def to_dict(self) -> dict[str, Any]:
        shares = {"reference": self.reference, "current": self.current}
        if self.hidden:
            return {"hidden": True, **shares}
        if self.bounds:
            return {"low": self.bounds[0], "high": self.bounds[1], **shares}
        return {"others": True, **shares} if self.value is None else {"value": self.value, **shares}


@dataclass(frozen=True)
class FeatureDrift:
    """How far a feature, the prediction or the label has moved."""

    name: str
    role: str
    distance: float  # Hellinger's, from 0 to 1
    ordinary: float  # the largest distance that is ordinary for this column
    psi: float
    missing: tuple[float, float]  # in the reference, and in the current rows
    bins: tuple[Bar, ...] = ()
    drifted: bool = False
    harm: float | None = None  # its part of what the traffic has cost the served model

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Sorts those that have drifted first, with the features before what follows from them."""
        return not self.drifted, self.drifted and self.role != FEATURE, -self.distance / self.ordinary

    def to_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "missing": {"reference": self.missing[0], "current": self.missing[1]},
            "bins": [each.to_dict() for each in self.bins],
        }


@dataclass(frozen=True)
class Slice:
    """The rows with one value, or range of values, of a column."""

    box: Box  # of one condition, which is hidden unless its values may be shown
    value: str | None
    rows: BySample
    share: BySample
    classes: BySample | None
    moved_class: str | None
    mean: BySample | None  # of a numeric label
    error: BySample | None  # of the served model
    affinity: Affinities | None = None
    features: tuple[FeatureDrift, ...] = ()  # the most moved
    changed_share: float = 0.0  # of its current rows, those in a changed region
    metrics: Metrics | None = None

    @property
    def column(self) -> str:
        return self.box.columns[0]

    def with_commonest_classes(self, most: int) -> Self:
        """Keeps the shares of the class that moved most, and of the commonest others."""
        sides = (self.classes.reference, self.classes.current) if self.classes else ()
        totals = sum((Counter(each) for each in sides if each), Counter[str]())
        if all(len(each or ()) <= most for each in sides):
            return self
        kept = {self.moved_class, *(name for name, _ in totals.most_common(most - 1))}
        shares = (each and {name: share for name, share in each.items() if name in kept} for each in sides)
        return replace(self, classes=BySample(*shares))

    def to_dict(self) -> dict[str, Any]:
        return {
            "column": self.column,
            "value": self.value,
            **({"others": True} if isinstance(own := self.box.conditions[0], OneOf) and own.negated else {}),
            "rule": self.box.rule,
            "sql": self.box.sql,
            "rows": asdict(self.rows),
            "share": asdict(self.share),
            "classes": self.classes and asdict(self.classes),
            "moved_class": self.moved_class,
            **{name: asdict(sides) for name in ("mean", "error") if (sides := getattr(self, name))},
            **({"metrics": metrics_as_json(self.metrics)} if self.metrics else {}),
            "affinity": self.affinity and self.affinity._asdict(),
            "changed_share": self.changed_share,
            "features": [each.to_dict() for each in self.features],
        }


def largest_slices(
    slices: Sequence[SomeSlice], most: int, column_and_share: Callable[[SomeSlice], tuple[str, float]]
) -> list[SomeSlice]:
    """Picks the slices with the largest shares, and leaves them in their order. The columns take turns."""
    described, places, turns = list(map(column_and_share, slices)), Counter[str](), {}
    for at in sorted(range(len(slices)), key=lambda at: -described[at][1]):
        places[described[at][0]] += 1
        turns[at] = places[described[at][0]]
    return [slices[at] for at in sorted(sorted(turns, key=turns.__getitem__)[:most])]
