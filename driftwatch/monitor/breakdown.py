"""Breaks an open incident down by any column that the window has."""

from dataclasses import replace

import numpy as np

from driftwatch.detectors.features.figures import Slice
from driftwatch.detectors.features.slices import slices_by
from driftwatch.detectors.performance.error_rate import errors_of
from driftwatch.errors import InputError, did_you_mean
from driftwatch.monitor.evaluator import Evaluator
from driftwatch.monitor.incidents.incident import Incident
from driftwatch.monitor.windows.reservoir import at_matched_rates
from driftwatch.table.plain_fields import public_name
from driftwatch.table.rows import Rows


def slices_within(incident: Incident, column: str, window: Rows, evaluator: Evaluator) -> list[Slice]:
    """Slices the rows in an incident's regions. A slice's `changed_share` is that of all rows with its value."""
    whole, schema = evaluator.reference, evaluator.version.schema
    if column in (schema.label, schema.entity, schema.time):
        raise InputError("by: the rows cannot be broken down by the label, the entity or the time")
    if column not in schema.sliceable:
        hint = did_you_mean(column, [name for name in schema.sliceable if public_name(name) == name])
        raise InputError(
            f"by: the monitor keeps no such column.{hint} Add it to `slices`, or see it in `driftwatch incident rows`."
        )
    matched = evaluator.matched_rows(window, *window.times[[0, -1]].tolist())
    before, now = at_matched_rates(matched if len(matched) else whole.rows, window.only(schema.names), schema.label)
    pooled = whole.part(before).pooled_with(schema.comparable_rows(now)[0])
    inside = np.any([each.holds(pooled.rows) for each in incident.hypotheses] or [np.ones(len(pooled), bool)], axis=0)
    errors = None if whole.has_borrowed_predictions else errors_of(pooled.rows, whole.served)
    current = pooled.plain.rows.take(pooled.plain.is_current)
    return [
        replace(each, changed_share=each.rows.current / max(int(each.box.holds(current).sum()), 1))
        for each in (slices_by(column, pooled, errors, inside) if inside.any() else ())
    ]
