"""The setting `sensitivity`: how much evidence, and how large a change, it takes to report drift."""

from dataclasses import dataclass
from typing import Literal

SensitivityName = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class Sensitivity:
    """The thresholds that one value of the setting stands for."""

    level: float  # the chance, for each kind, that one drift-free comparison is called drift
    floor: float  # the smallest change that matters, as a squared Hellinger distance
    confirmation: float  # the z that later rows must reach before an incident opens
    least_loss: float  # the smallest share of its skill that the served model must lose


#: Rules of thumb, which docs/method.md lists. `benchmarks.quiet` counts the false incidents of the default.
SENSITIVITIES: dict[SensitivityName, Sensitivity] = {
    "low": Sensitivity(level=0.001, floor=1e-3, confirmation=3.3, least_loss=0.15),
    "medium": Sensitivity(level=0.01, floor=1e-4, confirmation=2.8, least_loss=0.05),
    "high": Sensitivity(level=0.03, floor=2e-5, confirmation=2.3, least_loss=0.025),
}
