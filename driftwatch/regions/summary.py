"""Summarises a hypothesis for people: its region's shares and classes, when it began, and example records.

The start is a least-squares estimate of one change point; its damping and threshold are this project's own.
"""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.overlay.affinity import affinity
from driftwatch.regions.findings import Finding, Hypothesis, Region
from driftwatch.rules.conditions import Condition, Interval
from driftwatch.rules.redaction import MIN_SHOWN_ROWS, redacted
from driftwatch.stats.by_sample import BySample, means_of
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.stats.statistic import Statistic

#: The records that a region gives as examples. A rule of thumb.
MAX_EXAMPLES = 3
#: A later start must fit this much better, as a chi-square, than a change that was there all along. A rule of thumb.
MIN_LATER_START_GAIN = 8.0
#: Added to the rows since a start, so that a few odd rows at the very end do not pass for it. A rule of thumb.
START_DAMPING_ROWS = 20
#: A region's mix of rows has moved if what is expected of them has moved by this much, with this z. Rules of thumb.
MIN_MIX_SHIFT, MIN_MIX_Z = 0.01, 3.0
#: Like rows are matched within at most so many strata, each with about so many reference rows or more.
MAX_STRATA, MIN_STRATUM_ROWS = 20, 15

SomeFinding = TypeVar("SomeFinding", bound=Finding)


def finding_of(
    hypothesis: Hypothesis,
    p_value: float,
    statistic: Statistic,
    pooled: PooledSample,
    errors: Floats | None,
    is_about_labels: bool,
) -> Finding:
    """Gives a hypothesis its figures. With a box it becomes a `Region`, which also describes the rows inside."""
    began_row, began_time, examples = _start_and_examples(hypothesis, statistic)
    finding = Finding(hypothesis, min(p_value, 1.0), statistic.z, statistic.effect, 0.0, began_row, began_time)
    if (box := hypothesis.box) is None:
        return finding
    inside = box.holds(pooled.rows)
    share = means_of(inside.astype(np.float64), pooled, np.ones(len(pooled), bool))
    assert share is not None
    unmatched, pooled = pooled, _like_with_like(pooled, inside, statistic, hypothesis.rises)
    classes, moved_class, before, after = classes_in(pooled, inside)
    both = moved_class is not None
    changed = abs(share.current - share.reference)
    if is_about_labels:
        changed = share.current * float(np.abs(after - before).sum()) / 2 if both else 0.0

    label = pooled.schema.label
    numbers = pooled.rows.numbers(label) if label and pooled.schema.has_numeric_label else None
    return Region(
        **vars(replace(finding, changed_share=changed)),
        place=redacted([box], pooled.rows, pooled.schema),
        share=share,
        classes=classes,
        moved_class=moved_class,
        affinity=min(affinity(before, after), 1.0) if both else None,
        examples=examples,
        extents=tuple(_extent(condition, pooled) for condition in box.conditions if pooled.schema.keeps_values),
        mean=means_of(numbers, pooled, inside),
        error=means_of(errors, unmatched, inside),
    )


def classes_in(pooled: PooledSample, inside: Bools) -> tuple[BySample | None, str | None, Floats, Floats]:
    """Gives the shares of the classes among some rows by name, the class that moved most, and all shares by number."""
    before, after = (_class_shares(pooled, inside & side) for side in (~pooled.is_current, pooled.is_current))
    if not len(before) and not len(after):
        return None, None, before, after
    used = pooled.classes.take(inside).counts() > 0
    named = [name for name, kept in zip(pooled.classes.names, used, strict=True) if kept]
    classes = BySample(*(dict(zip(named, s[used].tolist(), strict=True)) if len(s) else None for s in (before, after)))
    return classes, _moved_class(pooled, before, after) if len(before) and len(after) else None, before, after


def _like_with_like(pooled: PooledSample, inside: Bools, statistic: Statistic, rises: bool) -> PooledSample:
    """Weights a region's reference rows to the mix of its current rows, if that mix has clearly moved.

    A region whose labels have risen may also have gained rows whose labels are always low, and would show a fall. This
    is direct standardisation, over strata of what a model expected of each row (a prognostic score).
    """
    if statistic.expected is None:
        return pooled
    expected = np.full(len(pooled), np.nan)
    expected[pooled.classes.codes >= 0 if len(statistic.expected) < len(pooled) else slice(None)] = statistic.expected
    known = inside & ~np.isnan(expected)
    before, after = expected[known & ~pooled.is_current], expected[known & pooled.is_current]
    if min(len(before), len(after)) < MIN_STRATUM_ROWS:
        return pooled
    error = math.sqrt(before.var() / len(before) + after.var() / len(after))
    if abs(after.mean() - before.mean()) <= max(MIN_MIX_Z * error, MIN_MIX_SHIFT):
        return pooled
    # A model that has seen the current rows may have learnt the change itself, which would then be shown too small.
    if statistic.has_seen_current and (after.mean() > before.mean()) == rises:
        return pooled
    count = int(np.clip(len(before) // MIN_STRATUM_ROWS, 1, MAX_STRATA))
    # Cut at the reference's own values, every stratum has some of its rows.
    edges = np.unique(np.quantile(before, np.arange(1, count + 1) / count, method="inverted_cdf"))[:-1]
    strata, weights = edges.searchsorted(expected), pooled.rows.stamps["weight"].astype(np.float64)
    sides = known & ~pooled.is_current, known & pooled.is_current
    had, has = (np.bincount(strata[side], weights[side], len(edges) + 1) for side in sides)
    weights[sides[0]] *= (has / had)[strata[sides[0]]]
    return replace(pooled, rows=pooled.rows.stamped(weight=weights))


def _moved_class(pooled: PooledSample, before: Floats, after: Floats) -> str:
    """Names the class whose share moved most. A tie goes to the rarer, so that all regions name the same."""
    commonness = pooled.classes.take(~pooled.is_current).counts()
    order = np.lexsort((commonness, -np.abs(after - before).round(9), before + after == 0))
    return pooled.classes.names[int(order[0])]


def _extent(condition: Condition, pooled: PooledSample) -> tuple[float, float]:
    """Gives the share of the reference's rows that lie below a condition, and the share that passes it."""
    size = pooled.sizes[0]
    below = (
        np.mean(pooled.rows.numbers(condition.column)[:size] <= condition.low)
        if isinstance(condition, Interval) and condition.low < condition.high
        else 0
    )
    return float(below), float(condition.holds(pooled.rows)[:size].mean())


def _class_shares(pooled: PooledSample, rows: Bools) -> Floats:
    """Gives the weighted share of each class among some rows, or an empty array if none has a label."""
    counts = np.bincount(
        pooled.classes.codes[rows] + 1, pooled.rows.stamps["weight"][rows], len(pooled.classes.names) + 1
    )[1:]
    return counts / counts.sum() if counts.any() else np.empty(0)


def _start_and_examples(
    hypothesis: Hypothesis, statistic: Statistic
) -> tuple[int, float | None, tuple[tuple[int, int], ...]]:
    """Gives the row and time at which the change most likely began, and the later records that show it best."""
    pooled, values = statistic.contrast.pooled, statistic.contrast.centred(statistic.values)
    current = pooled.is_current
    gaps = values[current] - values[~current].mean()
    since = np.cumsum(gaps[::-1])[::-1]
    fits = np.maximum(since, 0) ** 2 / (np.arange(len(gaps), 0, -1) + START_DAMPING_ROWS) / (values.var() + 1e-12)
    start = int(np.argmax(fits)) if fits.max() > fits[0] + MIN_LATER_START_GAIN else 0

    stamps = pooled.rows.stamps[current]
    shows = hypothesis.holds(pooled.rows)[current] & (stamps["offset"] >= 0) & (np.arange(len(gaps)) >= start)
    candidates = np.flatnonzero(shows)
    best = np.sort(candidates[np.argsort(statistic.values[current][candidates], kind="stable")[-MAX_EXAMPLES:]])
    time = float(stamps["time"][start])
    examples = tuple((int(stamp["partition"]), int(stamp["offset"])) for stamp in stamps[best])
    return int(stamps["row"][start]), None if math.isnan(time) else time, examples


def with_current_share(finding: SomeFinding, pooled: PooledSample) -> SomeFinding:
    """Measures a region's share of the traffic again, which can be done however few rows it has left."""
    if not isinstance(finding, Region):
        return finding
    new = means_of(finding.hypothesis.holds(pooled.rows).astype(np.float64), pooled, pooled.is_current)
    return (
        replace(finding, share=replace(finding.share, current=new.current))
        if new and new.current is not None
        else finding
    )


def with_current_figures(
    finding: Finding, pooled: PooledSample, errors: Floats | None, is_about_labels: bool
) -> Finding:
    """Measures a region again on the current rows, and keeps its figures from before. Few rows give only its share."""
    if not isinstance(finding, Region):
        return finding
    inside = finding.hypothesis.holds(pooled.rows)
    own = inside & pooled.is_current

    def renewed(old: BySample | None, values: Floats | None, rows: Bools) -> BySample | None:
        new = old and means_of(values, pooled, rows)
        return replace(old, current=new.current) if old and new and new.current is not None else old

    finding = with_current_share(finding, pooled)
    share = finding.share
    if (own & (pooled.classes.codes >= 0) if is_about_labels else own).sum() >= MIN_SHOWN_ROWS:
        numbers = pooled.rows.numbers(str(pooled.schema.label)) if finding.mean else None
        finding = replace(finding, mean=renewed(finding.mean, numbers, own), error=renewed(finding.error, errors, own))
        if finding.classes and finding.classes.reference and len(shares := _class_shares(pooled, own)):
            now = {name: part for name, part in zip(pooled.classes.names, shares.tolist(), strict=True) if part}
            sides = [
                dict.fromkeys([*finding.classes.reference, *now], 0.0) | each
                for each in (finding.classes.reference, now)
            ]
            before, after = (np.array(list(each.values())) for each in sides)
            changed = share.current * float(np.abs(after - before).sum()) / 2
            finding = replace(
                finding, classes=BySample(*sides), affinity=min(affinity(before, after), 1.0), changed_share=changed
            )
    return finding if is_about_labels else replace(finding, changed_share=abs(share.current - share.reference))
