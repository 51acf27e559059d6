"""Runs the step tests between the reference and later rows, each cut into periods.

Where days differ, a permutation test holds every box to the threshold of the wildest one. The step tests scale each
box by its own variation, and so still see a gross change: in `compare`, and in a monitor one that has crept in.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.base import StepResult
from driftwatch.detectors.history.periods import History
from driftwatch.detectors.registry import step_tests
from driftwatch.stats.restlessness import Moments, moments_of, restlessness
from driftwatch.table.columns import Numbers
from driftwatch.table.rows import Rows
from driftwatch.trees.binning import Binned

#: The chance that samples whose rows are all alike are taken for restless.
RESTLESS_LEVEL = 0.001
#: A difference that does not stand out is worth showing if it moves this share of the rows. A rule of thumb.
MIN_SHOWN_DISTANCE = 0.3


def anchored_history(anchor: Anchor, later: Sequence[Rows], binned: Binned | None = None) -> History | None:
    """Puts an anchor's periods before later ones. None if either has none, or if all periods are alike.

    `binned` may give the samples that the periods were cut from, under bins that were learnt from just those rows.
    """
    if not anchor.parts or not later:
        return None
    parts = [part.only(anchor.schema.names) for part in (*anchor.parts, *later)]
    history = History.of(anchor.schema, parts, len(anchor.parts))
    if binned is not None:
        history.reuse(binned)
    return history if _is_restless(history) else None


def far_steps(history: History, anchor: Anchor, level: float) -> dict[str, StepResult]:
    """Tests an anchored history for each kind of drift."""
    anchor.add_residuals(history)
    results = {}
    for kind, test in step_tests().items():
        result = test.find(history, level)
        steps, others = (
            tuple(filter(None, (test.measured(each, history, anchor) for each in own)))
            for own in (result.steps, result.large_but_usual)
        )
        large = tuple(each for each in others if each.size >= MIN_SHOWN_DISTANCE)
        results[kind] = result._replace(steps=steps, large_but_usual=large)
    return results


def _is_restless(history: History) -> bool:
    """Says whether the periods differ by more than chance, in the label or in any feature."""
    label = _label_series(history)
    z = -NormalDist().inv_cdf(RESTLESS_LEVEL / max(len(history.bins.columns) + (label is not None), 1))
    if label is not None and restlessness(moments_of(label, history.sizes), z):
        return True
    # A feature's series is its bin numbers, whose moments follow from a histogram of each period.
    counts, starts, sizes = history.bin_counts.T, history.bins.starts, history.sizes
    codes = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
    sums, squares = (np.add.reduceat(counts * codes**power, starts[:-1], axis=1).T for power in (1, 2))
    means = sums / np.maximum(sizes, 1)
    within = (squares - sums * means).sum(axis=1) / max(sizes.sum(), 1)
    return any(restlessness(Moments(*each, sizes, 1.0), z) for each in zip(means.copy(), within.tolist(), strict=True))


def _label_series(history: History) -> Floats | None:
    """Gives a numeric label, or else whether each row has the commonest class. None if no row has a label."""
    if not history.schema.label:
        return None
    if (column := history.column(history.schema.label)).missing.all():
        return None
    return column.values if isinstance(column, Numbers) else (column.codes == column.tally.argmax()) * 1.0
