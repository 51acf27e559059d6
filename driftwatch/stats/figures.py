"""A served model's metrics with their intervals, as plain values."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

#: An interval reaches so many standard errors to each side, and holds the truth 95 times in 100.
INTERVAL_Z = 1.96
#: Those that cannot exceed 1. All metrics but `bias` and `cost` cannot be negative.
SHARES = frozenset({"accuracy", "roc_auc", "average_precision", "precision", "recall", "f1", "calibration_error"})


@dataclass(frozen=True)
class Figure:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, error: float) -> Figure:
        return cls(float(value), float(value - INTERVAL_Z * error), float(value + INTERVAL_Z * error))

    @property
    def error(self) -> float:
        return (self.high - self.low) / 2 / INTERVAL_Z

    def widened(self, error: float) -> Figure:
        """Adds an independent error."""
        below, above = (
            float((gap**2 + (INTERVAL_Z * error) ** 2) ** 0.5)
            for gap in (self.value - self.low, self.high - self.value)
        )
        return Figure(self.value, self.value - below, self.value + above)

    def within_bounds(self, metric: str) -> Figure:
        least, most = -float("inf") if metric in ("bias", "cost") else 0.0, 1.0 if metric in SHARES else float("inf")
        return Figure(*(min(max(each, least), most) for each in (self.value, self.low, self.high)))


@dataclass(frozen=True)
class MetricFigures:
    """One metric of some rows. What is not known is None."""

    reference: Figure | None
    current: Figure | None  # once the labels are in
    estimated: Figure | None  # from whatever labels are in
    expected: float | None = None  # if the concept holds


Metrics = dict[str, MetricFigures]


def metrics_as_json(metrics: Metrics) -> dict[str, Any]:
    """Gives each metric's values, with the intervals of the two that are measured under `intervals`."""

    def of(name: str, own: MetricFigures) -> dict[str, Any]:
        sides = {"reference": own.reference, "current": own.current}
        bounded = {side: figure and figure.within_bounds(name) for side, figure in sides.items()}
        return {
            **{side: figure and figure.value for side, figure in bounded.items()},
            "estimated": own.estimated and asdict(own.estimated.within_bounds(name)),
            "expected": own.expected,
            "intervals": {side: figure and [figure.low, figure.high] for side, figure in bounded.items()},
        }

    return {name: of(name, own) for name, own in metrics.items()}
