"""What a performance incident says of the way out: whether to retrain, and whether a new version has helped."""

import numpy as np

from driftwatch.detectors.history.periods import History
from driftwatch.detectors.performance.assessment import Assessment
from driftwatch.detectors.performance.figures import Degradation, Refit, Successor
from driftwatch.detectors.performance.losses import worsening
from driftwatch.detectors.performance.refit import best_refit
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.stats.figures import INTERVAL_Z

#: A version has not helped if it has surely won back less than this share of the loss. A rule of thumb.
MIN_HELPFUL_SHARE = 0.25
#: A version is being served if it has rows in this last share of a window.
LATEST_SHARE = 0.1


def refit_for(assessment: Assessment, history: History, metric: str, began_row: int) -> Refit | None:
    """Tries refits on a labelled window and on the stream's past before it."""
    window = assessment.whole.rows
    parts = [window.take(np.argsort(window.rows.stamps["row"], kind="stable"))]
    if len(history):
        past = history.rows().stamped(class_rate=1 / history.weights[history.period_of_row])
        earlier = past.take(past.stamps["row"] < window.rows.stamps["row"].min())
        parts = [assessment.baseline.scored(earlier), *parts] if len(earlier) else parts
    return best_refit(assessment.baseline, ScoredRows.joined(parts), metric, began_row)


def successor_in(assessment: Assessment, opening: Degradation, served_then: str | None) -> Successor | None:
    """Holds the version that has taken over, or a new one beside it, against the one that served at the opening."""
    numbers = assessment.whole.rows.rows.stamps["row"]
    since = np.quantile(numbers, 1 - LATEST_SHARE)
    latest = {each.version: int((each.rows.rows.stamps["row"] >= since).sum()) for each in assessment.parts}
    has_gone = not latest.get(served_then)
    others = (each for each in assessment.parts if each.version != served_then and latest[each.version])
    part = max(
        (each for each in others if has_gone or (each.is_new and opening.cause != "model")),
        key=lambda each: latest[each.version],
        default=None,
    )
    if not part or not part.version:
        return None
    baseline, then = assessment.baseline, opening.change
    name = opening.metric if opening.metric in baseline.watched else next(iter(baseline.watched), None)
    # Where the concept has moved, only labels can show that a model has caught up with it.
    if not name or name not in part.changes or not (part.has_used_labels or opening.cause == "model"):
        return Successor(part.version, None, None)
    before, change = baseline.figures[name], part.changes[name]
    old_effect = then.model if then and then.metric == name else 0
    gain = -worsening(name, change.model - old_effect, before.value)
    lost = worsening(name, change.traffic + (change.concept or 0) + old_effect, before.value)
    reach = INTERVAL_Z * float(np.hypot(part.figures[name].error, before.error))
    has_failed = bool(part.realised) and gain + reach < MIN_HELPFUL_SHARE * lost
    return Successor(part.version, gain, False if has_failed else True if gain > reach else None)
