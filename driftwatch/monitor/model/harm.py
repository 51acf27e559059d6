"""Says whether a change of concept hurts the served model enough to page."""

from collections.abc import Iterable

from driftwatch.detectors.performance.assessment import Assessment
from driftwatch.detectors.performance.baseline import Baseline
from driftwatch.detectors.performance.figures import Degradation
from driftwatch.detectors.performance.losses import Loss, worsening
from driftwatch.monitor.incidents.incident import Incident
from driftwatch.regions.findings import Region

#: A quantity's error counts like a share of wrong rows of this size: a rise by 5% of itself is like 1% of the rows.
USUAL_ERROR_RATE = 0.2


def harmful_regions(incidents: Iterable[Incident], assessment: Assessment, least_share: float) -> list[Region]:
    """Gives the regions of the concept incident that adds the most errors, if they are this share of all rows."""
    concepts = (each for each in incidents if each.kind == "concept" and not each.expected and each.quiet_since is None)
    harms = [
        [(harm, own) for own in each.regions if (harm := _harm_of(own, assessment.baseline)) > 0] for each in concepts
    ]
    worst = max(harms, key=lambda own: sum(harm for harm, _ in own), default=[])
    return [region for _, region in worst] if sum(harm for harm, _ in worst) >= least_share else []


def is_made_up_for(assessment: Assessment) -> bool:
    """Says whether the window as a whole has no more errors than its traffic would explain."""
    own = loss_by_harm(assessment).degradation
    return bool(own.change and worsening(own.change.metric, own.change.concept or 0, own.reference or 0) <= 0)


def loss_by_harm(assessment: Assessment) -> Loss:
    """Gives the window's figures for such a harm, in the metric that counts errors."""
    before, whole = assessment.baseline.figures, assessment.whole
    name = next(each for each in ("accuracy", "mae", *before) if each in before and each in whole.figures)
    degradation = Degradation(
        "realised", "concept", name, before[name].value, whole.figures[name].value, whole.changes.get(name)
    )
    return Loss(degradation, whole, 0.0, 0.0)


def _harm_of(region: Region, baseline: Baseline) -> float:
    """Gives the share of all rows that the model newly gets wrong in a region. If that is unknown, all that changed."""
    if not region.error or None in (region.error.reference, region.error.current):
        return region.changed_share
    added = float(region.share.current * (region.error.current - region.error.reference))
    if "mae" in baseline.figures:
        added *= USUAL_ERROR_RATE / (baseline.figures["mae"].value or 1e-12)
    # More errors that come of another mix of rows are not the concept's doing.
    return min(added, region.changed_share)
