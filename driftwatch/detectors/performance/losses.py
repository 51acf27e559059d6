"""Says in which metrics a served model has lost, whether beyond chance and its ordinary variation, and by enough."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from driftwatch.detectors.comparison import Verdict
from driftwatch.detectors.performance.assessment import Assessment, Part
from driftwatch.detectors.performance.baseline import STRETCHES
from driftwatch.detectors.performance.figures import Change, Degradation
from driftwatch.detectors.performance.metrics import GAINS
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.stats.figures import INTERVAL_Z, Figure
from driftwatch.stats.propensity import tail

#: Without labels, outputs are broken if they follow the features less than this share of how they did.
MAX_BROKEN_AGREEMENT = 0.3
#: What the mimic says of traffic and concept may be off by this share, and an earlier version's gain by this one.
STAND_IN_ERROR, GAIN_ERROR = 0.3, 0.1
#: A changed model that may have lost this share of its skill is not called sound before its labels. A rule of thumb.
MIN_SUSPECTED_LOSS = 0.5
#: By default F1 counts only if the accuracy falls too, or if this share of it is lost. A rule of thumb.
MIN_F1_LOST_ALONE = 0.5
NO_LABELS = "no label has come, and without one only a model that is grossly broken would show"
AWAITS_LABELS = "the model's outputs have changed much, and only labels can tell whether for the worse"


@dataclass(frozen=True)
class Allowances:
    """What a stream's past adds to the test. Each but the last is a standard deviation, by metric."""

    variation: Mapping[str, float] = field(default_factory=dict)  # of a window's figure, beyond chance
    widening: Mapping[str, float] = field(default_factory=dict)  # of an estimate's miss, beyond its own error
    #: For each model version, how much better than the reference's model the one before it was.
    gains: Mapping[str | None, Mapping[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Loss:
    """One test: of all rows against the reference, or of a changed model against the old one on the same rows."""

    degradation: Degradation
    part: Part
    z: float
    size: float  # the share of the model's skill that is lost

    @property
    def is_of_the_model(self) -> bool:
        return self.degradation.cause == "model"


def worsening(metric: str, change: float, reference: float) -> float:
    """Turns a change in a metric into how much worse it has got."""
    if metric == "bias":
        return abs(reference + change) - abs(reference)
    return -change if metric in GAINS else change


def losses_in(assessment: Assessment, allowances: Allowances) -> list[Loss]:
    """Runs all tests that the figures allow, and lists them with the clearest loss first."""
    found = [
        *(_against_the_reference(assessment, name, allowances) for name in assessment.baseline.watched),
        *(each for part in assessment.parts for each in _against_the_old_model(assessment, part, allowances)),
    ]
    return sorted((each for each in found if each and not _is_excused(each, assessment)), key=lambda each: -each.z)


def verdict_on(losses: list[Loss], assessment: Assessment, sensitivity: Sensitivity) -> tuple[Verdict, Loss | None]:
    """Gives the verdict, and the loss that it rests on if the model is worse."""
    if not losses:
        reason = "these labels leave its metrics undefined" if assessment.baseline.has_labels else NO_LABELS
        return Verdict(reason=reason), None
    clear = [each for each in losses if tail(each.z) * len(losses) < sensitivity.level]
    large = [each for each in clear if each.size >= sensitivity.least_loss]
    if not large and not assessment.baseline.has_labels:
        return Verdict(reason=NO_LABELS), None
    if not large and any(_awaits_labels(each) for each in losses):
        return Verdict(reason=AWAITS_LABELS), None
    p_value = min(tail((large or losses)[0].z) * len(losses), 1.0)
    return Verdict(bool(large), p_value, negligible=bool(clear and not large)), _worst_of(large, assessment)


def _awaits_labels(loss: Loss) -> bool:
    return bool(loss.part.agreement) and not loss.part.has_used_labels and loss.size >= MIN_SUSPECTED_LOSS


def _worst_of(losses: list[Loss], assessment: Assessment) -> Loss | None:
    """Picks the loss to report: a changed model's own before the window's, and the first of the watched metrics."""
    if not losses:
        return None
    first = next((each for each in losses if each.part.agreement and each.is_of_the_model), losses[0])
    own, watched = [each for each in losses if each.part is first.part], [*assessment.baseline.watched, None]
    return replace(min(own, key=lambda each: watched.index(each.degradation.metric)), z=own[0].z)


def _against_the_reference(assessment: Assessment, name: str, allowances: Allowances) -> Loss | None:
    part, before = assessment.whole, assessment.baseline.figures[name]
    if (now := part.figures.get(name)) is None:
        return None
    variation = (allowances.variation or assessment.baseline.variation(part.rows.weights.sum())).get(name, 0)
    allowed = max(variation * math.sqrt(1 + 1 / STRETCHES), 0 if part.realised else allowances.widening.get(name, 0))
    lost = worsening(name, now.value - before.value, before.value)
    error = math.hypot(_error_toward_the_good(now, name), before.error, allowed)
    change = part.changes.get(name)
    degradation = Degradation(
        _basis(part),
        _cause(change, before.value),
        name,
        before.value,
        now.value,
        change,
        _new_version(part),
    )
    return Loss(degradation, part, lost / (error or 1e-12), lost / _skill(name, assessment))


def _against_the_old_model(assessment: Assessment, part: Part, allowances: Allowances) -> Iterator[Loss]:
    if not (agreement := part.agreement):
        return
    if not assessment.baseline.has_labels:
        z = (MAX_BROKEN_AGREEMENT - agreement.value) / (agreement.error or 1e-12)
        yield Loss(
            Degradation("scores", "model", model_version=_new_version(part)), part, z, min(1 - agreement.value, 1)
        )
    for name in assessment.baseline.watched:
        if change := part.changes.get(name):
            before, now = assessment.baseline.figures[name], part.figures[name]
            gain = allowances.gains.get(part.version, {}).get(name, 0)
            old = now.value - change.model + gain
            lost = worsening(name, now.value - old, old)
            unsure = STAND_IN_ERROR * (change.traffic + (change.concept or 0))
            error = math.hypot(_error_toward_the_good(now, name), before.error, unsure, GAIN_ERROR * gain)
            change = replace(change, model=change.model - gain)
            degradation = Degradation(_basis(part), "model", name, old, now.value, change, _new_version(part))
            yield Loss(degradation, part, lost / (error or 1e-12), lost / _skill(name, assessment))


def _is_excused(loss: Loss, assessment: Assessment) -> bool:
    """Says whether F1 has only fallen as it does with a lower base rate, or with better calibrated scores."""
    baseline, own = assessment.baseline, loss.degradation
    if own.metric != "f1" or baseline.served.settings.metric or loss.z < 0:
        return False
    accuracy = loss.part.figures.get("accuracy")
    has_fallen = accuracy is not None and accuracy.value < baseline.figures["accuracy"].value
    return (
        not has_fallen and len(baseline.watched) > 1 and (own.current or 0) > MIN_F1_LOST_ALONE * (own.reference or 0)
    )


def _skill(name: str, assessment: Assessment) -> float:
    """Gives what a loss is measured in. An error rate that rises by a tenth counts as a twentieth of the skill."""
    figures = assessment.baseline.figures
    value = figures[name].value
    if name == "roc_auc":
        return max(value - 0.5, 0.1)
    if name == "calibration_error":
        return max(2 * value, 0.4)
    scale = 1 - value if name == "accuracy" else figures["mae"].value if name == "bias" else abs(value)
    return max(2 * scale, 1e-12)


def _error_toward_the_good(figure: Figure, name: str) -> float:
    return (figure.high - figure.value if name in GAINS else figure.value - figure.low) / INTERVAL_Z


def _new_version(part: Part) -> str | None:
    return part.version if part.is_new else None


def _basis(part: Part) -> str:
    return "realised" if part.realised else "estimated"


def _cause(change: Change | None, reference: float) -> str:
    if change is None:
        return "concept"
    parts = {"traffic": change.traffic, "concept": change.concept or 0, "model": change.model}
    return max(parts, key=lambda cause: worsening(change.metric, parts[cause], reference))
