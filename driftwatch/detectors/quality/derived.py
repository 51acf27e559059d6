"""Recognises the faults of a text or a vector, from the columns that are worked out from it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.quality.faults import MIN_FAULT_SHARE, MIN_NULL_ODDS_RISE, Fault, faults_of
from driftwatch.rules.conditions import Interval, OneOf
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.column_types.text import GARBLED
from driftwatch.table.column_types.vector import NOT_A_NUMBER, OTHER_LENGTH, OTHER_MODEL, ZERO

#: Each flaw of a cell, and what it means.
FLAWS = {
    GARBLED: "signs of a wrong encoding",
    ZERO: "vectors of zeros",
    NOT_A_NUMBER: "vectors with a NaN, a null or an infinity",
    OTHER_LENGTH: "vectors that do not have the reference's {own.length:,} numbers",
    OTHER_MODEL: "vectors that are unrelated to the reference's, as those of another embedding model are,",
}
#: Texts were cut off if one length has become so many times as common, and longer ones have lost half of its gain.
MIN_CUT_RATIO = 4
#: Another model has this share of the last of so many parts of the rows. Fewer such rows are rather a new topic.
MIN_OTHER_MODEL_SHARE, LATEST_PARTS = 0.2, 10
#: The reference's vectors are normalised if this share of them have one norm. A rule of thumb.
MIN_NORMALISED_SHARE = 0.99


def derived_faults(pooled: PooledSample, field: str) -> Iterator[Fault]:
    """Gives the faults whose shape a field has, the most specific first."""
    size, names = pooled.sizes[0], pooled.schema.columns
    flaws = pooled.rows.categories(f"{field}.flaw")
    was, now = (flaws.take(side).counts() for side in (slice(size), slice(size, None)))
    for flaw in filter(FLAWS.__contains__, now):
        before, after = was.get(flaw, 0) / size, now[flaw] / pooled.sizes[1]
        is_flawed = flaws.lookup(flaw.__eq__, False)[size:]
        if flaw == OTHER_MODEL and np.array_split(is_flawed, LATEST_PARTS)[-1].mean() < MIN_OTHER_MODEL_SHARE:
            continue
        if after >= max(before + MIN_FAULT_SHARE, MIN_NULL_ODDS_RISE * before):
            condition = OneOf(column=f"{field}.flaw", values=frozenset([flaw]))
            figures = f"{after:.1%} of the rows, against {before:.1%} in the reference"
            yield Fault(flaw, condition, f"{FLAWS[flaw].format(own=pooled.schema.feature_types[field])} in {figures}")
    if (name := f"{field}.length") in names:
        cuts = _cut_off(name, *np.split(pooled.rows.numbers(name), [size]))
        yield from (fault for fault in cuts if not _is_one_cell(pooled, field, fault))
    for fault in faults_of(pooled, f"{field}.distance"):
        if fault.condition.missing:
            yield fault
    # One cell in every row has one distance and one topic. A text's distance is 0 too often to show it.
    for fault in faults_of(pooled, f"{field}.topic"):
        if fault.name == "stuck" and _is_one_cell(pooled, field, fault):
            yield replace(fault, may_be_a_spell=False)
    if (name := f"{field}.norm") in names:
        yield from (fault for fault in faults_of(pooled, name) if fault.name == "rescaled")
        yield from _no_longer_normalised(name, *np.split(pooled.rows.numbers(name), [size]))


def _no_longer_normalised(name: str, before: Floats, after: Floats) -> Iterator[Fault]:
    norms, counts = np.unique(before[~np.isnan(before)], return_counts=True)
    if len(norms) and counts.max() >= MIN_NORMALISED_SHARE * counts.sum():
        norm = float(norms[counts.argmax()])
        above, below, usual = np.mean(after > norm), np.mean(after < norm), Interval.exactly(name, norm)
        side = Interval(column=name, low=usual.high) if above >= below else Interval(column=name, high=usual.low)
        if (share := max(above, below)) >= MIN_FAULT_SHARE + 1 - counts.max() / counts.sum():
            yield Fault("rescaled", side, f"another norm than the reference's {norm:g} in {share:.1%} of the rows")


def _cut_off(name: str, before: Floats, after: Floats) -> Iterator[Fault]:
    lengths = [each[~np.isnan(each)].astype(np.int64) for each in (before, after)]
    if not all(map(len, lengths)):
        return
    was, now = (np.bincount(each, minlength=max(map(np.max, lengths)) + 1) / len(each) for each in lengths)
    cut = int((now - was).argmax())
    gain, lost = now[cut] - was[cut], was[cut + 1 :].sum() - now[cut + 1 :].sum()
    # One text that comes in floods has one length too, but takes its share from the shorter ones as well.
    shorter_lost = was[: cut - 1].sum() - now[: cut - 1].sum()
    is_cut = lost >= gain / 2 and shorter_lost < max(gain * was[: cut - 1].sum() / 2, MIN_FAULT_SHARE)
    is_spike = (now - was)[cut + 1 : cut + 3].max(initial=0) < gain / MIN_CUT_RATIO
    if is_cut and is_spike and gain >= MIN_FAULT_SHARE and now[cut] >= MIN_CUT_RATIO * was[cut]:
        detail = f"{now[cut]:.1%} of the texts end after {cut:,} characters, against {was[cut]:.1%} in the reference"
        yield Fault("cut off", Interval.exactly(name, cut), detail)


def _is_one_cell(pooled: PooledSample, field: str, fault: Fault) -> bool:
    """Says whether most current rows with a fault are alike in all of the field's columns."""
    own = pooled.rows.take(fault.condition.holds(pooled.rows) & pooled.is_current)
    columns = map(own.categories, pooled.schema.feature_types[field].columns(field))
    return all(2 * each.tally.max(initial=0) > len(own) for each in columns)
