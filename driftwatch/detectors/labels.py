"""Checks whether the labels of two samples can be compared at all."""

from driftwatch.detectors.results import too_few
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.quoting import shown

#: The values of each sample that a reason lists. A rule of thumb.
MAX_LISTED_LABELS = 5
WAITING_FOR_LABELS = "waiting for labels"


def why_labels_cannot_be_compared(pooled: PooledSample) -> str | None:
    """Gives the reason why the labels cannot be compared, or None if they can."""
    if pooled.schema.label is None:
        return "no label is set"
    if reason := too_few(pooled.labelled.sizes, "labelled rows"):
        return reason
    before, after = (pooled.classes.take(side).in_use().names for side in (~pooled.is_current, pooled.is_current))
    if not pooled.schema.has_numeric_label and not set(before) & set(after):
        lists = (", ".join(map(shown, names[:MAX_LISTED_LABELS])) for names in (before, after))
        return "the labels share no values: the reference has {}, the current rows have {}".format(*lists)
    return None
