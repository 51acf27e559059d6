"""Shortens a rule without changing which rows of a sample it selects."""

import numpy as np

from driftwatch.rules.box import Box
from driftwatch.table.rows import Rows


def simplified(box: Box, rows: Rows) -> Box:
    """Returns a box that selects the same rows, without any condition, bound, value or digit that adds nothing."""
    fails = {condition.column: (~condition.holds(rows)).view(np.int8) for condition in box.conditions}
    failures = sum(fails.values(), np.zeros(len(rows), np.int8))
    if failures.all():
        return box
    for column in reversed(box.columns):
        if not ((failures == 1) & fails[column].view(bool)).any():
            box, failures = box.without(column), failures - fails[column]
    for condition in box.conditions:
        # Only the rows that pass the other conditions can tell one form of this one from another.
        own = fails[condition.column]
        shortest = condition.shortest(rows.column(condition.column).take(failures == own))
        if shortest != condition:
            box, failures = box.swapping(shortest), failures - own + (~shortest.holds(rows)).view(np.int8)
    return box
