"""Reservoir sampling of bounded size, stratified so that rare classes are oversampled.

It is bottom-k sampling (Cohen and Kaplan, 2007, "Summarizing data using bottom-k sketches"): each row gets a uniform
draw, and the k lowest draws are kept. A draw is the SplitMix64 hash of the row's number (Steele, Lea and Flood, 2014,
"Fast splittable pseudorandom number generators"), so the sample does not depend on how rows are batched. Each row
carries its sampling rate, from which inverse-probability weights follow. The class quotas are this project's own.

A sample of k rows has room for k times `ORDINARY_WIDTH` cells, and ends at the first draw whose row does not fit. More
rows can only lower that draw, so a sample of wide rows does not depend on the batches either.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.store.records import ReservoirRecord
from driftwatch.table.chunk import Chunk, load_all
from driftwatch.table.columns import Categories
from driftwatch.table.packing import ORDINARY_WIDTH
from driftwatch.table.parsing.cells import category_in
from driftwatch.table.rows import Rows, concatenate
from driftwatch.table.wide_rows import footprint, gathered, is_light, weights_of

#: A class's quota is the sample's size over the number of classes, or over this if that is more. A rule of thumb.
MIN_QUOTA_DIVISOR = 4
#: A label with more values is taken for a number or an id, and is not stratified. A rule of thumb.
MAX_OVERSAMPLED_CLASSES = 50
#: A reservoir is thinned when it holds so many times its size. A rule of thumb that trades memory for time.
MAX_OVERFILL = 3
#: It is also thinned once this share of its room, and so many cells, have been added. Rules of thumb.
MAX_ADDED_SHARE, CELLS_AT_A_TIME = 0.25, 1_000_000
#: However large its rows are, a sample has room for so many. A rule of thumb.
MIN_FITTING_ROWS = 10
#: So many parts are merged into one if they average fewer rows than `SMALL_PART_ROWS`. Both are rules of thumb.
MAX_SMALL_PARTS, SMALL_PART_ROWS = 32, 100
#: The sample of one hop has room for at least so many rows, however short the hop is. A rule of thumb.
MIN_HOP_SAMPLE = 50
#: SplitMix64's increment, and the shift and multiplier of each of its two mixing rounds.
SPLITMIX_GAMMA, SPLITMIX_ROUNDS = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
#: Draws are scaled by this, so that rounding to float32 cannot make one equal to a rate of 1.
MAX_DRAW = 1 - 1e-6

#: Turns raw rows into the typed rows that are kept.
TypeRows = Callable[[Rows], Rows]


class Reservoir:
    """A sample of about `size` rows from one hop or hour of a stream. With a size of None it keeps every row."""

    def __init__(
        self,
        size: int | None,
        label: str | None,
        parts: Sequence[Chunk] = (),
        *,
        width: int = 0,
        named: Collection[str] = (),
    ) -> None:
        """Typed rows have a `width` of so many columns. Of raw rows, sparse fields that are not `named` get packed."""
        self.size, self._label, self.parts = size, label, list(parts)
        self._width, self._named = width, [*filter(None, [label]), *named]
        self._added_cells = 0  # since it was last thinned
        # The highest draws that can still be kept: of any row, and of the classes that are known.
        self._limit, self._class_limits = 1.0, dict[str, float]()

    def add(self, raw: Rows, typed: TypeRows = lambda rows: rows) -> None:
        """Offers rows to the sample. Only those that could still be kept are passed to `typed`, which decodes them."""
        step = max(CELLS_AT_A_TIME // self._width, 1) if self._width > ORDINARY_WIDTH else len(raw)
        if len(raw) > step:  # small messages can make wide rows
            for start in range(0, len(raw), step):
                self.add(raw.take(slice(start, start + step)), typed)
            return
        if self._limit < 1 or self._class_limits:
            limits: Floats | float = self._limit
            if self._label and self._class_limits:
                limits = raw.categories(self._label).lookup(
                    lambda name: self._class_limits.get(category_in(name), 1.0), 1.0
                )
            raw = raw.take(draws_of(raw) <= limits)
        if len(raw):
            # Raw rows still list the texts of their whole batch, which would be weighed again for each part.
            self.parts.append(Chunk(rows := typed(raw) if self._width else concatenate([typed(raw)])))
            self._added_cells += footprint(rows) if self.size else 0
        if self.size and (
            sum(map(len, self.parts)) > MAX_OVERFILL * self.size
            or self._added_cells > max(MAX_ADDED_SHARE * self.size * ORDINARY_WIDTH, CELLS_AT_A_TIME)
        ):
            self._thin(self.size)
        # A trickle of records makes many small parts. Merging only those keeps the cost per row constant.
        elif len(last := self.parts[-MAX_SMALL_PARTS:]) == MAX_SMALL_PARTS and (
            sum(map(len, last)) < SMALL_PART_ROWS * MAX_SMALL_PARTS
        ):
            self.parts[-MAX_SMALL_PARTS:] = [Chunk(self._joined(load_all(last)))]

    @property
    def count(self) -> int:
        """The number of rows that have been offered, as the sample estimates it."""
        return round(rows.weights.sum()) if (rows := self.rows()) else 0

    def to_record(self) -> ReservoirRecord:
        return ReservoirRecord(self.size, list(self.parts))

    def rows(self) -> Rows | None:
        """Gives the sample, or None if no row has been added."""
        if not self.parts:
            return None
        parts = load_all(self.parts)
        return self._joined(parts if self.size is None else _thinned(parts, self.size, self._label, self._width))

    def _joined(self, parts: Sequence[Rows]) -> Rows:
        return concatenate(parts) if self._width else gathered(parts, (self.size or 0) * ORDINARY_WIDTH, self._named)

    def _thin(self, size: int) -> None:
        """Drops the rows that can no longer be kept, but for the one at each limit, whose draw is the sampling rate."""
        parts, self.parts, self._added_cells = load_all(self.parts), [], 0
        draws, classes, rate, class_rates = _rates(parts, size, self._label, self._width)
        for at, is_kept in enumerate(_by_part(draws <= class_rates[classes.codes + 1], parts)):
            parts[at] = parts[at].take(is_kept)  # in its place, so that the sample is never held three times
        self.parts = [Chunk(self._joined(parts))]
        if rate < 1 and 0 < len(classes.names) <= MAX_OVERSAMPLED_CLASSES:
            self._class_limits = dict(zip(classes.names, class_rates[1:].tolist(), strict=True))
        elif classes.names or self._label is None:
            self._limit, self._class_limits = rate, {}


def thinned(rows: Rows, size: int, label: str | None, width: int = 0, min_rows: int = MIN_FITTING_ROWS) -> Rows:
    """Gives the `size` rows with the lowest draws and more rows of rare classes, each stamped with its rates.

    It gives fewer, down to `min_rows`, if they are large. Each counts as at least `width` cells.
    """
    (kept,) = _thinned([rows], size, label, width, min_rows)
    return rows if kept is rows else concatenate([kept])


def _thinned(
    parts: list[Rows], size: int, label: str | None, width: int, min_rows: int = MIN_FITTING_ROWS
) -> list[Rows]:
    if sum(map(len, parts)) <= size and _are_light(parts, width):
        return parts
    draws, classes, rate, class_rates = _rates(parts, size, label, width, min_rows)
    if rate == 1:
        return parts
    kept = []
    for rows, own, rates in zip(
        parts, _by_part(draws, parts), _by_part(class_rates[classes.codes + 1], parts), strict=True
    ):
        class_rate = np.minimum(rates, rows.stamps["class_rate"])
        kept.append(
            rows.stamped(rate=np.minimum(rate, rows.stamps["rate"]), class_rate=class_rate).take(own < class_rate)
        )
    return kept


def _rates(
    parts: list[Rows], size: int, label: str | None, width: int, min_rows: int = MIN_FITTING_ROWS
) -> tuple[Floats, Categories, float, Floats]:
    """Gives the rows' draws and classes, the overall sampling rate, and those of unlabelled rows and of each class."""
    labelled = only_labels(parts, label)
    draws, classes, weights = draws_of(labelled), _classes(labelled, label), None
    if not _are_light(parts, width):
        weights = np.concatenate(list(map(weights_of, parts))).clip(width).clip(0, size * ORDINARY_WIDTH // min_rows)
    rate = _first_left_out(draws, weights, size)
    class_rates = np.full(len(classes.names) + 1, rate)
    quota = size // max(MIN_QUOTA_DIVISOR, len(classes.names))
    for code in range(len(classes.names) if len(classes.names) <= MAX_OVERSAMPLED_CLASSES else 0):
        own = classes.codes == code
        class_rates[code + 1] = max(_first_left_out(draws[own], None if weights is None else weights[own], quota), rate)
    return draws, classes, rate, class_rates


def _first_left_out(draws: Floats, weights: Ints | None, size: int) -> float:
    """Gives the lowest draw that a sample of this size has no room for, or 1 if it has room for all."""
    if weights is not None:
        size = min(size, int(weights[draws.argsort()].cumsum().searchsorted(size * ORDINARY_WIDTH, "right")))
    return float(np.partition(draws, size)[size]) if len(draws) > size else 1.0


def _are_light(parts: Sequence[Rows], width: int) -> bool:
    return width <= ORDINARY_WIDTH and all(map(is_light, parts))


def _by_part(values: NDArray[Any], parts: Sequence[Rows]) -> list[NDArray[Any]]:
    return np.split(values, np.cumsum(list(map(len, parts)))[:-1])


def only_labels(parts: Sequence[Rows], label: str | None) -> Rows:
    """Joins the stamps and the labels of some rows, without their other columns."""
    return concatenate([Rows({label: rows.column(label)} if label else {}, rows.stamps) for rows in parts])


def at_matched_rates(reference: Rows, current: Rows, label: str | None) -> tuple[Rows, Rows]:
    """Thins two samples so that each has one sampling rate throughout, and both oversample each class by one factor.

    Otherwise quiet hours would count for more than busy ones, and unequal oversampling would look like drift.
    """
    if min(rows.stamps["rate"].min(initial=1) for rows in (reference, current)) == 1:
        return reference, current
    both = only_labels([reference, current], label)
    classes, side = classes_of(both, label), np.repeat([0, 1], [len(reference), len(current)])
    rates, class_rates = np.ones(2), np.ones((2, classes.max() + 1))
    np.minimum.at(rates, side, both.stamps["rate"])
    np.minimum.at(class_rates, (side, classes), both.stamps["class_rate"])
    boost = np.maximum((class_rates / rates[:, None]).min(axis=0), 1)
    boost = boost[classes] if len(boost) <= MAX_OVERSAMPLED_CLASSES + 1 else np.ones(len(both))
    draws = draws_of(both) / rates[side]
    first, second = (
        rows.stamped(extra=draws[side == at] >= 1, weight=1 / boost[side == at]).take((draws < boost)[side == at])
        for at, rows in enumerate((reference, current))
    )
    return first, second


def draws_of(rows: Rows) -> Floats:
    """Hashes each row's number to a uniform draw from [0, 1), at the precision in which rates are stored."""
    mixed = (rows.stamps["row"].astype(np.uint64) + np.uint64(1)) * np.uint64(SPLITMIX_GAMMA)
    for shift, factor in SPLITMIX_ROUNDS:
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    # SplitMix64's last xor-shift is left out: it changes only low bits, which float32 all but drops.
    return ((mixed >> np.uint64(11)) / 2.0**53 * MAX_DRAW).astype(np.float32).astype(np.float64)


def classes_of(rows: Rows, label: str | None) -> Ints:
    """Gives each row's class as a code from 1, or 0 if the row has no label."""
    return _classes(rows, label).codes + 1


def _classes(rows: Rows, label: str | None) -> Categories:
    if label is None:
        return Categories(np.full(len(rows), -1), [])
    return rows.categories(label).renamed(category_in).compacted()
