"""Decides at which hops a window is searched for concept and covariate drift against the reference.

That search is most of a window's cost. A restless stream always differs from its reference, and there the tests against
its own past see more. The search then runs once in a window's length, and whenever those tests find something.
"""

from collections.abc import Mapping

from driftwatch.detectors.comparison import Comparison
from driftwatch.detectors.registry import DETECTORS
from driftwatch.monitor.incidents.step_tracker import StepTracker
from driftwatch.monitor.incidents.tracker import IncidentTracker
from driftwatch.monitor.windows.sizing import WindowSpec
from driftwatch.stats.power import MAX_DETECTABLE_SHARE
from driftwatch.table.rows import Rows

SEARCHED_KINDS = ("concept", "covariate")
#: However many hops a window has, one in so many is searched.
MAX_HOPS_BETWEEN_SEARCHES = 7
POSTPONED = "this window was held only against the stream's recent past"


def is_search_due(evaluations: int, spec: WindowSpec) -> bool:
    return not evaluations % min(max(int(spec.length // spec.hop), 1), MAX_HOPS_BETWEEN_SEARCHES)


def postponed_searches(
    latest: Comparison, window: Rows, steps: StepTracker, trackers: Mapping[str, IncidentTracker]
) -> dict[str, str]:
    """Gives the `SEARCHED_KINDS` if none needs a search, each with what to say if its past cannot judge it either."""
    kinds = [kind for kind in SEARCHED_KINDS if steps.history.schema.label or not DETECTORS[kind].needs_labels]
    verdicts = {kind: latest.drift[kind] for kind in kinds}
    if (
        any(each.judged and not each.ordinary and not each.against for each in verdicts.values())
        or any(trackers[kind].candidates and latest.drift[kind].detected for kind in (*kinds, "prior"))
        or any(trackers[kind].open for kind in kinds)
        or (of_the_past := steps.preview(int(window.stamps["row"][0]))) is None
    ):
        return {}
    for kind in {*kinds} - {each.kind for each in steps.open}:
        if kind not in of_the_past or (
            verdicts[kind].judged and (of_the_past[kind].detectable or 1) > MAX_DETECTABLE_SHARE
        ):
            return {}
    return {kind: own.reason or POSTPONED for kind, own in verdicts.items()}
