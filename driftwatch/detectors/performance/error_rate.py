"""Compares a served model's plain error rate, and the distribution of its predictions, between two samples.

The errors are also given to river's ADWIN: Bifet and Gavaldà (2007), "Learning from time-changing data with adaptive
windowing".
"""

from dataclasses import replace

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.comparison import ModelReport
from driftwatch.detectors.performance.served_model import ServedModel
from driftwatch.detectors.prior import compare_class_shares
from driftwatch.detectors.results import not_judged, too_few
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.stats.by_sample import means_of
from driftwatch.stats.null_models.base import NullModel
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.columns import Categories
from driftwatch.table.rows import Rows
from driftwatch.trees.classes import ClassRule

#: For ADWIN, numeric errors are divided by this quantile of theirs, and capped at 1. A rule of thumb.
ERROR_CEILING_QUANTILE = 0.99


def errors_of(rows: Rows, served: ServedModel | None) -> Floats | None:
    """Gives each row's error: 0 or 1 for a class, the absolute difference for a number, NaN where unknown."""
    if served is None or served.label is None:
        return None
    said, labels = served.read(rows), served.labels_of(rows)
    if served.task == "quantity":
        return np.abs(labels - said.value)
    return None if said.decision is None else np.where(np.isnan(labels + said.value), np.nan, said.decision != labels)


def model_report(
    pooled: PooledSample,
    served: ServedModel | None,
    errors: Floats | None,
    null_model: NullModel,
    sensitivity: Sensitivity,
) -> ModelReport:
    """Compares the served model's errors and predictions between the samples."""
    plain, name = pooled.plain, pooled.schema.prediction_fields[0]
    column = plain.rows.column(name)
    if served and served.task == "classes":
        said = served.read(plain.rows)
        codes = np.where(np.isnan(said.value), -1, np.asarray(said.decision))
        column = Categories(codes, list(map(str, range(served.width))))
    predicted = replace(plain, classes=ClassRule.learn(name, column.take(~plain.is_current)).apply(column)).labelled
    reason = too_few(predicted.sizes, "rows with a prediction")
    result = not_judged(reason) if reason else compare_class_shares(predicted, null_model, sensitivity)
    error = means_of(errors, pooled, np.ones(len(pooled), bool))
    adwin = (
        None
        if errors is None or error is None or error.current is None
        else _adwin(errors[~pooled.rows.stamps["extra"]], plain.is_current)
    )
    return ModelReport(error, result.verdict, adwin, served.describe() if served else None)


def _adwin(errors: Floats, is_current: Bools) -> bool:
    """Says whether river's ADWIN, given the reference's errors and then the current ones, signals among the latter."""
    from river.drift import ADWIN  # river takes a second to import

    known = ~np.isnan(errors)
    errors, is_current = errors[known], is_current[known]
    # ADWIN's bound is for values from 0 to 1.
    ceiling = float(np.quantile(errors, ERROR_CEILING_QUANTILE)) if errors.max(initial=0) > 1 else 1.0
    detector, signalled = ADWIN(), False
    for error, counts in zip(np.minimum(errors / (ceiling or 1), 1).tolist(), is_current.tolist(), strict=True):
        detector.update(error)
        signalled |= counts and detector.drift_detected
    return signalled
