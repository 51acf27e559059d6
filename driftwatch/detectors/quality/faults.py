"""Recognises by their shape the ways in which a pipeline breaks a column. The quality detector then tests them.

The shapes are this project's own heuristics.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.compute.kernels import kernel
from driftwatch.detectors.quality.rescaling import rescaling_of
from driftwatch.detectors.quality.sentinels import sentinel_in
from driftwatch.regions.refine import MAX_NAMED_VALUES
from driftwatch.rules.conditions import Condition, Interval, OneOf
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.columns import Categories, Numbers

#: A fault must touch this share of the current rows. A rule of thumb, which docs/method.md promises.
MIN_FAULT_SHARE = 0.01
#: The odds of a null must rise, or fall, by this factor. Rules of thumb.
MIN_NULL_ODDS_RISE, MIN_NULL_ODDS_FALL = 2, 5
#: A stuck value's run has so many rows, and is over so many times as long as the reference's longest. Rules of thumb.
MIN_STUCK_ROWS, MIN_RUN_RATIO = 30, 4
#: Such a run must also be less likely than this in independent rows. A rule of thumb.
MAX_RUN_CHANCE = 1e-9
#: A filled-in default takes this share of the rows, and so many times the share that it had in the reference. Rules of
#: thumb.
MIN_DEFAULT_SHARE, MIN_DEFAULT_RATIO = 0.1, 20
#: Defaults are looked for only in a column where no value had more of the reference than this. A rule of thumb.
MAX_REPEATED_SHARE = 0.02
#: Labels were renamed if the latest are all new: at least so many, and one row in so many. Rules of thumb.
MIN_LATEST_LABELS, LATEST_LABELS_ONE_IN = 30, 50
#: Unseen categories must be so many times as common as the reference's long tail explains, or have this share. Rules of
#: thumb.
MIN_UNSEEN_RATIO, CERTAIN_UNSEEN_SHARE = 3, 0.9
#: A rule names the commonest few unseen categories. If those have under this part of the unseen rows, it names the
#: known ones instead, up to so many. Rules of thumb.
MIN_NAMED_PART, MAX_NAMED_KNOWN = 0.25, 30
#: The name of the one fault that may be a lasting change.
UNSEEN = "unseen categories"


@dataclass(frozen=True)
class Fault:
    """A way in which a column looks broken, which has yet to be tested."""

    name: str
    condition: Condition  # picks the rows that show it
    detail: str
    rises: bool = True
    #: Other traffic can bring more or fewer nulls or known sentinels with it, but no stuck or rescaled column.
    may_be_traffic: bool = False
    #: Whether a long run of the usual value is all that shows it, as a dry spell would in a column of rainfall.
    may_be_a_spell: bool = False


def faults_of(pooled: PooledSample, name: str) -> Iterator[Fault]:
    """Gives the faults whose shape a column has, the most specific first."""
    column, size = pooled.rows.column(name), pooled.sizes[0]
    reference, current, is_label = slice(size), slice(size, None), name == pooled.schema.label
    missing: Condition
    if isinstance(column, Numbers):
        missing = Interval(column=name, low=np.inf, missing=True)
        value_faults = _number_faults(name, column.take(reference), column.take(current), is_label)
    else:
        missing = OneOf(column=name, values=frozenset(), missing=True)
        boolean = pooled.schema.features.get(name) == "boolean"
        value_faults = _category_faults(name, column.take(reference), column.take(current), is_label, boolean)
    is_missing = column.missing
    before, after = (np.count_nonzero(part) / len(part) for part in (is_missing[reference], is_missing[current]))
    yield from _null_faults(missing, before, after, pooled.rows.mistyped_in(name)[current])
    if max(before, after) < 1:
        yield from value_faults


def has_a_gap(pooled: PooledSample, name: str) -> bool:
    """Says whether most of a column's missing cells are one run in the current rows, as after a short outage."""
    missing = pooled.rows.column(name).missing
    if (count := np.count_nonzero(missing)) < MIN_STUCK_ROWS:
        return False
    places = np.flatnonzero(missing[pooled.sizes[0] :])
    run = _longest_run(places - np.arange(len(places)))[1]
    return bool(run >= max(MIN_STUCK_ROWS, MIN_FAULT_SHARE * pooled.sizes[1], count / 2))


def _null_faults(missing: Condition, before: float, after: float, mistyped: Bools) -> Iterator[Fault]:
    """Gives the fault, if any, by which the share of missing cells went from `before` to `after`."""
    if abs(after - before) < MIN_FAULT_SHARE:
        return
    figures = f"{after:.1%} of the rows, against {before:.1%} in the reference"
    if after * (1 - before) >= MIN_NULL_ODDS_RISE * before * (1 - after):
        if mistyped.mean() >= (after - before) / 2:
            yield Fault("retyped", missing, f"values of another type in {mistyped.mean():.1%} of the rows")
        elif after == 1:
            yield Fault("gone", missing, "no row has it any more")
        else:
            yield Fault("nulls", missing, f"missing in {figures}", may_be_traffic=True)
    elif before * (1 - after) >= MIN_NULL_ODDS_FALL * after * (1 - before):
        yield Fault("nulls vanished", missing, f"missing in only {figures}", rises=False, may_be_traffic=True)


def _number_faults(name: str, reference: Numbers, current: Numbers, is_label: bool) -> Iterator[Fault]:
    if rescaling := rescaling_of(name, reference.values, current.values):
        yield Fault("rescaled", rescaling[0], f"values about {rescaling[1]:.3g} times as large")
    before, after = reference.present, current.present
    ordered = np.sort(after)
    if not is_label:
        value = _stuck_value(before, after)
        if value is None:
            value = _filled_in_default(before, ordered)
        if value is not None:
            yield _one_value("stuck", Interval.exactly(name, value), before == value, after == value)
    if (value := sentinel_in(before, ordered, MIN_FAULT_SHARE * len(current.values))) is not None:
        fault = _one_value("sentinel", Interval.exactly(name, value), before == value, after == value)
        yield replace(fault, may_be_traffic=bool((before == value).any()))


def _category_faults(
    name: str, reference: Categories, current: Categories, is_label: bool, boolean: bool
) -> Iterator[Fault]:
    """Gives the faults of a column of categories, whose two parts must share their `names`."""
    if is_label:
        # A new or lasting class is news about the world. Labels that all change their names midway are a fault.
        if _were_renamed(reference, current):
            yield from _unseen(name, reference, current, False)
        return
    before, after = reference.present, current.present
    if (code := _stuck_value(before, after)) is not None:
        condition = OneOf(column=name, values=frozenset([current.names[int(code)]]), boolean=boolean)
        yield _one_value("stuck", condition, before == code, after == code)
    yield from _unseen(name, reference, current, boolean)


def _one_value(fault: str, condition: Condition, before: Bools, after: Bools) -> Fault:
    detail = f"one value in {after.mean():.1%} of the rows, against {before.mean():.1%} in the reference"
    return Fault(fault, condition, detail, may_be_a_spell=fault == "stuck" and bool(before.mean() > 0.5))


def _stuck_value(before: NDArray[Any], after: NDArray[Any]) -> float | None:
    """Finds a number or a category's code that comes in a run too long for chance."""
    start, length = _longest_run(after)
    if length < max(MIN_STUCK_ROWS, MIN_FAULT_SHARE * len(after)) or length <= MIN_RUN_RATIO * _longest_run(before)[1]:
        return None
    # Where the value is common anyway, before or around the run, long runs come by chance.
    value, around = after[start], after[max(start - length, 0) : start + 2 * length]
    usual = np.count_nonzero(before == value) / len(before)
    nearby = ((around == value).sum() - length) / max(len(around) - length, 1)
    return float(value) if max(usual, nearby) ** length < MAX_RUN_CHANCE else None


def _filled_in_default(before: Floats, ordered: Floats) -> float | None:
    """Finds one exact value that has become common, here and there, in a column whose values seldom repeat."""
    start, count = _longest_run(ordered)
    usual = np.count_nonzero(before == ordered[start]) / len(before)
    is_common = count >= max(MIN_DEFAULT_SHARE, MIN_DEFAULT_RATIO * usual) * len(ordered)
    if not is_common or _longest_run(np.sort(before))[1] > MAX_REPEATED_SHARE * len(before) + 1:
        return None
    return float(ordered[start])


@kernel
def _longest_run(values: NDArray[Any]) -> tuple[int, int]:
    """Gives the start and the length of the first longest run of one value."""
    length = longest = 1
    end = 0
    for row in range(1, len(values)):
        length = length * (values[row] == values[row - 1]) + 1
        if length > longest:
            longest, end = length, row
    return end + 1 - longest, longest


def _were_renamed(reference: Categories, current: Categories) -> bool:
    """Says whether the current labels began with known classes, and end with several that are all new."""
    latest = current.present[-max(MIN_LATEST_LABELS, len(current.codes) // LATEST_LABELS_ONE_IN) :]
    is_known = reference.tally > 0
    return bool(latest.min() < latest.max() and not is_known[latest].any() and current.tally[is_known].any())


def _unseen(name: str, reference: Categories, current: Categories, boolean: bool) -> Iterator[Fault]:
    """Gives a fault if more rows have categories that the reference lacks than its long tail explains."""
    share = current.tally[reference.tally == 0].sum() / len(current.codes)
    if share < MIN_FAULT_SHARE:
        return
    known = reference.counts()
    new = [text for text in current.counts() if text not in known]
    # A long tail brings new values all the time; the reference's own second half says how many to expect.
    first, second = np.array_split(reference.codes, 2)
    if share < MIN_UNSEEN_RATIO * np.mean(~np.isin(second, first)) and share < CERTAIN_UNSEEN_SHARE:
        return
    condition = OneOf(column=name, values=frozenset(new[:MAX_NAMED_VALUES]), boolean=boolean)
    named = sum(map(current.counts().__getitem__, condition.values)) / len(current.codes)
    limit = MAX_NAMED_KNOWN if named < MIN_NAMED_PART * share else MAX_NAMED_VALUES
    if len(new) > MAX_NAMED_VALUES and len(known) <= limit:
        condition = OneOf(column=name, values=frozenset(known), negated=True)
    yield Fault(UNSEEN, condition, f"{len(new):,} that the reference never had, in {share:.1%} of the rows")
