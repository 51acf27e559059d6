"""Recognises the ways in which a pipeline breaks a served model's output. The shapes are this project's own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftwatch.detectors.performance.served_model import FULL_SCORES, RANGE_SLACK, ServedModel
from driftwatch.detectors.performance.settling import scale_of
from driftwatch.detectors.quality.faults import MIN_FAULT_SHARE, Fault, faults_of
from driftwatch.detectors.quality.rescaling import rescaling_of
from driftwatch.rules.conditions import Interval
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.columns import Numbers

#: Traffic or a new calibration can move a rare class's scores tenfold, so only this factor is a change of unit.
MIN_SCORE_RESCALING = 30
#: Their range, widened by this factor, must not have gained this many times as many rows. Rules of thumb.
NEIGHBOURHOOD, MAX_GAIN_RATIO = 3, 1.3


def prediction_faults(pooled: PooledSample, served: ServedModel | None) -> dict[str, list[Fault]]:
    """Gives the faults whose shape each field of the output has. Of many classes' scores, one broken one counts."""
    prediction = pooled.schema.prediction
    assert prediction
    scores = [name for name in prediction.fields.values() if name != prediction.decision]
    broken = ((name, own) for name in scores if (own := list(_score_faults(pooled, name, served))))
    found = dict(filter(None, [next(broken, None)]))
    if prediction.decision and (faults := list(faults_of(pooled, prediction.decision))):
        found[prediction.decision] = faults
    return found


def _score_faults(pooled: PooledSample, name: str, served: ServedModel | None) -> Iterator[Fault]:
    column, usual = pooled.rows.column(name), list(faults_of(pooled, name))
    if not (served and served.scale in (*FULL_SCORES, "logit") and isinstance(column, Numbers)):
        yield from usual
        return
    # A score is often the same in many rows by design, but a run of one value is never a dry spell.
    yield from (replace(each, may_be_a_spell=False) for each in usual if each.name != "rescaled")
    before, after = np.split(column.values, pooled.sizes[:1])
    if served.scale in FULL_SCORES:
        full = FULL_SCORES[served.scale]
        outside = Interval(column=name, low=full * (1 + RANGE_SLACK)), Interval(column=name, high=-full * RANGE_SLACK)
        share, worst = max(
            (float(own.holds(pooled.rows)[pooled.is_current].mean()), at) for at, own in enumerate(outside)
        )
        if share >= MIN_FAULT_SHARE:
            yield Fault("rescaled", outside[worst], f"outside 0 to {full:g} in {share:.1%} of the rows")
    if served.scale == "logit":
        if not np.isnan(after).all() and scale_of(after) in FULL_SCORES:
            yield Fault("rescaled", Interval(column=name, low=0), "no logit is negative any more")
    elif (found := rescaling_of(name, before, after)) and _is_another_unit(*found, pooled):
        yield Fault("rescaled", found[0], f"values about {found[1]:.3g} times as large")


def _is_another_unit(moved: Interval, factor: float, pooled: PooledSample) -> bool:
    """Tells rescaled scores, which are most of all or stand apart, from the longer tail of a sharper model."""

    def gain(interval: Interval) -> float:
        inside = interval.holds(pooled.rows)
        return float(inside[pooled.is_current].mean() - inside[~pooled.is_current].mean())

    low, high = moved.low and moved.low / NEIGHBOURHOOD, moved.high and moved.high * NEIGHBOURHOOD
    stands_apart = gain(Interval(column=moved.column, low=low, high=high)) < MAX_GAIN_RATIO * gain(moved)
    before, after = map(np.nanmedian, np.split(pooled.rows.numbers(moved.column), pooled.sizes[:1]))
    are_most = max(before, after) >= MIN_SCORE_RESCALING * min(before, after)
    return bool(stands_apart or are_most) and not 1 / MIN_SCORE_RESCALING < factor < MIN_SCORE_RESCALING
