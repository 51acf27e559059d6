"""A bounded sample of a stream's past, cut into periods, and the steps that are known in it."""

import copy
import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.detectors.features.distances import counts_by_part
from driftwatch.detectors.sensitivity import SENSITIVITIES
from driftwatch.regions.findings import Hypothesis
from driftwatch.stats.period_means import PeriodMeans, period_means
from driftwatch.stats.restlessness import Moments, moments_of, restlessness
from driftwatch.stats.step_test import Timeline
from driftwatch.table.chunk import Chunk
from driftwatch.table.column_types.date_parts import is_cyclic_part
from driftwatch.table.columns import Column, joined
from driftwatch.table.rows import STAMP, Rows, concatenate
from driftwatch.table.schema import Schema
from driftwatch.trees.binning import Binned, Bins

#: So many periods are kept at most, and about so many rows in all. That is two months of a busy stream, in a few MB.
MAX_PERIODS, MAX_HISTORY_ROWS = 64, 48_000
#: A period is sampled down to so many rows, which bounds the state. A rule of thumb.
MAX_PERIOD_ROWS = 1200
#: Periods are dropped, and bins and models renewed, so many at a time, which spreads the cost of a fit.
PERIODS_IN_A_ROUND = 8
#: A series counts as restless if its periods differ by more than chance, with this z.
RESTLESS_Z = 3.0
#: Two steps are one event if they begin within so many periods of each other.
SAME_START_PERIODS = 2
#: Bins are learnt from about so many rows.
BINNING_ROWS = 10_000
#: Periods go through a cycle if they have this share of its hours or weekdays. A rule of thumb.
MIN_CYCLE_SHARE = 0.8
#: So many results are kept between two periods, most of them a byte for each row. An anchor never gets a new period.
MAX_KEPT_RESULTS = 48


Value = TypeVar("Value")


@dataclass(frozen=True)
class PastPeriod:
    number: int  # counted from the first that the history ever had
    chunk: Chunk  # a uniform sample of its rows, with their residuals once there is a model
    stored_at: float | None = None  # by the wall clock, which only the daemon reads
    highest_z: dict[str, float] = field(default_factory=dict)  # by kind, of the search while it was the latest


@dataclass(frozen=True)
class Step:
    """A change of level, sudden or slow, stated so that later periods can tell whether it lasts."""

    hypothesis: Hypothesis
    start: int  # the number of its first period
    first_row: int  # of that period
    p_value: float
    z: float
    #: The level of its series before it, and how far that then rose.
    baseline: float = 0.0
    size: float = 0.0
    end: int | None = None  # the number of the first period without it
    incident: str | None = None  # the id of the incident that it is part of, if it has one of its own
    explained_until: int = 0  # without one: the number of the last period at whose end a possible cause was open
    #: Whether it is measured from the reference, and not from the periods before it, since it has crept in.
    is_anchored: bool = False

    @property
    def lasts(self) -> bool:
        return self.end is None


class History:
    """The periods of one stream under one schema. All that it derives from them follows from the stored rows alone."""

    def __init__(
        self, schema: Schema, periods: Sequence[PastPeriod] = (), steps: Sequence[Step] = (), anchor_periods: int = 0
    ) -> None:
        self.schema, self.periods = schema, list(periods)
        #: So many leading periods are the reference's, which the others are then compared with.
        self.anchor_periods = anchor_periods
        #: The number of the first period in which a step may begin. What moved within the reference is the norm.
        self.earliest_start = 0
        #: The steps that have been found, for as long as they last or lie among the periods.
        self.steps = list(steps)
        self._memo: dict[str, tuple[Any, Any]] = {}

    @classmethod
    def of(cls, schema: Schema, parts: Sequence[Rows], anchor_periods: int = 0) -> "History":
        """Makes a history with one period for each of some parts."""
        return cls(
            schema,
            [PastPeriod(number, Chunk(part)) for number, part in enumerate(parts)],
            anchor_periods=anchor_periods,
        )

    def __len__(self) -> int:
        return len(self.periods)

    @property
    def next_number(self) -> int:
        return self.periods[-1].number + 1 if self.periods else 0

    @property
    def box_steps(self) -> list[Step]:
        """The known changes of concept that have a place. One in all rows is a part of each period's shock."""
        return [each for each in self.steps if each.hypothesis.kind == "concept" and each.hypothesis.columns]

    def steps_in(self, kind: str, column: str | None = None) -> list[Step]:
        """Gives the known steps of one kind, and only those about a `column` if one is given."""
        own = (each for each in self.steps if each.hypothesis.kind == kind)
        return [each for each in own if column is None or column in each.hypothesis.columns]

    def place_of(self, number: int) -> int:
        """Gives a period's place in the list, which is negative if it has been dropped."""
        return number - self.next_number + len(self)

    def append(self, rows: Rows) -> None:
        self.periods.append(PastPeriod(self.next_number, Chunk(rows)))
        is_full = len(self) > MAX_PERIODS - PERIODS_IN_A_ROUND or self.sizes.sum() > MAX_HISTORY_ROWS
        if self.next_number % PERIODS_IN_A_ROUND == 0 and is_full:
            self.drop_oldest(PERIODS_IN_A_ROUND)

    def drop_oldest(self, count: int) -> None:
        del self.periods[:count]
        self.steps = [each for each in self.steps if self.periods and (each.end is None or self.place_of(each.end) > 0)]

    def free_memory(self) -> None:
        """Frees all that has been derived from the rows."""
        self._memo = {}

    def without(self, steps: Collection[Step]) -> "History":
        """Gives the same periods as if some steps were not known."""
        other = copy.copy(self)
        other.steps = [each for each in self.steps if each not in steps]
        return other

    def remembered(self, name: str, key: object, work_out: Callable[[], Value]) -> Value:
        """Works something out once for each `key`, which must hold all that it depends on."""
        if name not in self._memo or self._memo[name][0] != key:
            self._memo[name] = key, work_out()
        return cast(Value, self._memo[name][1])

    def for_now(self, name: Hashable, work_out: Callable[[], Value]) -> Value:
        """Works something out once until a period is added or dropped. The `name` holds all else that it rests on."""
        known: dict[Hashable, Value] = self.remembered("for now", (self.next_number, len(self)), dict)
        if name not in known:
            value = work_out()
            if len(known) >= MAX_KEPT_RESULTS:
                known.clear()
            known[name] = value
        return known[name]

    def by_period(self, name: str, key: object, work_out: Callable[[Rows], Value]) -> list[Value]:
        """Works something out of each period's rows, but not of their residuals, once for each `key`."""
        known: dict[int, Value] = self.remembered(name, key, dict)
        found = {
            each.number: known[each.number] if each.number in known else work_out(each.chunk.load())
            for each in self.periods
        }
        self._memo[name] = key, found
        return list(found.values())

    @property
    def sizes(self) -> Ints:
        return self.for_now("sizes", lambda: np.array([len(each.chunk) for each in self.periods], np.int64))

    @property
    def weights(self) -> Floats:
        """For each period, how many of the stream's rows one of its own stands for."""

        def mean_gap(rows: Rows) -> float:  # but for the widest, in which the monitor may not have been listening
            gaps = np.sort(np.abs(np.diff(rows.stamps["row"])))[:-1]
            return max(float(gaps.mean()), 1.0) if len(gaps) else 1.0

        return np.array(self.by_period("weights", None, mean_gap))

    @property
    def period_of_row(self) -> Ints:
        return self.for_now("period of row", lambda: np.repeat(np.arange(len(self)), self.sizes))

    @property
    def settled(self) -> list[PastPeriod]:
        """The periods up to the end of the last whole round, from which bins and models are learnt."""
        return self.periods[: max(self.place_of(self.next_number // PERIODS_IN_A_ROUND * PERIODS_IN_A_ROUND), 0)]

    @property
    def bins(self) -> Bins:
        settled = self.periods if self.anchor_periods else self.settled or self.periods

        def learn() -> Bins:
            ends = self.sizes[: len(settled)].cumsum().tolist()
            stride = -(-ends[-1] // BINNING_ROWS)
            sample = np.concatenate([np.arange(*each, stride) for each in pairwise([0, *ends])])
            return Bins.learn(self.rows().take(sample), self.schema.features)

        return self.remembered("bins", (settled[0].number, settled[-1].number), learn)

    @property
    def binned(self) -> Binned:
        bins = self.bins

        def extended(earlier: list[Binned], start: int) -> Binned:
            rows = concatenate(self._parts(start)) if earlier else self.rows()
            return Binned(bins, np.hstack([each.by_column for each in (*earlier, bins.apply(rows))]))

        return self._grown("binned", [bins, *self._numbers], extended)

    @property
    def bin_counts(self) -> Floats:
        """All columns' bins x periods: how many rows each has."""
        binned = self.binned

        def extended(earlier: list[Floats], start: int) -> Floats:
            new = slice(int(self.sizes[:start].sum()), None)
            own = binned.take(new) if start else binned
            counts = counts_by_part(own, self.period_of_row[new] - start, len(self) - start)
            return np.ascontiguousarray(np.hstack([*earlier, counts.T]))

        return self._grown("bin counts", [binned.bins, *self._numbers], extended)

    def reuse(self, binned: Binned) -> None:
        """Takes over the binned rows that an anchored history was cut from, if it would learn the same bins again.

        It would if no row was thinned away, and if their bins were learnt from all of them and no others.
        """
        if self.anchor_periods and len(binned) == self.sizes.sum() <= BINNING_ROWS:
            bins = self.remembered("bins", (self.periods[0].number, self.periods[-1].number), lambda: binned.bins)
            self._grown("binned", [bins, *self._numbers], lambda *_: binned)

    def only_tells_the_time(self, name: str, start: int) -> bool:
        """Says whether a column is an hour or a weekday whose cycle the periods from a place on do not go through."""
        if not is_cyclic_part(name):
            return False
        values = self.by_period(f"values {name}", None, lambda rows: set(rows.categories(name).counts()))
        return len(set().union(*values[start:])) < MIN_CYCLE_SHARE * len(set().union(*values))

    def rows(self, start: int = 0) -> Rows:
        """Gives the rows of the periods from a place on, without their residuals."""
        whole: Rows = self._grown("rows", self._numbers, lambda earlier, new: concatenate(earlier + self._parts(new)))
        return whole.take(slice(int(self.sizes[:start].sum()), None)) if start > 0 else whole

    def column(self, name: str) -> Column:
        """Gives one column of all periods, which may be one of residuals."""
        # Adding residuals to a period gives it another chunk, and changes none of its other columns.
        keys = self._numbers if name in self.schema.names else [each.chunk for each in self.periods]
        if "rows" in self._memo and self._memo["rows"][0] == keys:
            return self.rows().column(name)

        def extended(earlier: list[Column], start: int) -> Column:
            return joined(earlier + [each.chunk.load().column(name) for each in self.periods[start:]])

        return self._grown(f"column {name}", keys, extended)

    def inside(self, hypothesis: Hypothesis) -> Bools:
        """Marks the rows of all periods that a hypothesis is about."""

        def mark() -> Bools:
            columns = {name: self.column(name) for name in hypothesis.columns}
            return hypothesis.holds(Rows(columns, np.empty(self.sizes.sum(), STAMP)))  # no rule reads a stamp

        return self.for_now(("inside", hypothesis.box), mark)

    def outside_box_steps(self, values: Floats) -> Floats:
        """Makes a value of each row NaN in the places of the `box_steps`."""
        for step in self.box_steps:
            values = np.where(self.inside(step.hypothesis), np.nan, values)
        return values

    @property
    def lasting_steps(self) -> list[Step]:
        return [each for each in self.steps if each.lasts]

    def means(self, values: Floats, rows: Ints | None = None) -> PeriodMeans:
        """Averages a value of each row by period, or of some `rows` in rising order. NaN leaves a row out."""
        if rows is None:
            return period_means(values, self.sizes)
        return period_means(values.take(rows), np.diff(rows.searchsorted(self.sizes.cumsum()), prepend=0))

    def restlessness(self, values: Floats | Moments, z: float = RESTLESS_Z, weeks_repeat: bool = True) -> float:
        """Says how much the mean of a value moves from period to period, beyond chance. It is 0 for a calm one."""
        moments = values if isinstance(values, Moments) else moments_of(values, self.sizes)
        return restlessness(moments, z, self._breaks(self.steps), weeks_repeat)

    def timeline(self, kind: str | None = None, column: str | None = None) -> Timeline:
        """Says where a step may begin. It breaks off where the known steps of one `kind` began or ended.

        Only those in a `column` count, if one is given: a second fault may follow a first at once.
        """
        breaks = frozenset(self._breaks(self.steps_in(kind, column) if kind else ()))
        earliest = self.place_of(self.earliest_start)
        # Columns share it, and with it what it has worked out.
        new = partial(Timeline, len(self), breaks=breaks, anchor_periods=self.anchor_periods, earliest=earliest)
        return self.for_now(("timeline", breaks, earliest), new)

    def step_of(self, hypothesis: Hypothesis, z: float, start: int, usual_z: float) -> Step:
        """Makes a step from a place on, with the `p_value_of` its z."""
        p_value = p_value_of(z, usual_z)
        first = self.periods[start]
        first_row = int(first.chunk.load().stamps["row"][0])
        return Step(hypothesis, first.number, first_row, p_value, z, is_anchored=self.anchor_periods > 0)

    @property
    def _numbers(self) -> list[int]:
        return list(range(self.next_number - len(self), self.next_number))

    def _parts(self, start: int) -> list[Rows]:
        return [each.chunk.load().only(self.schema.names) for each in self.periods[start:]]

    def _grown(self, name: str, keys: Sequence[object], extended: Callable[[list[Value], int], Value]) -> Value:
        """Keeps something that spans all periods up to date. The `keys` end with one for each period.

        If keys have only been added, it is `extended` from a list of the last result and the place of the first new
        period, and otherwise from an empty list and 0.
        """
        earlier, whole = self._memo.get(name, ([], None))
        if earlier != keys:
            has_grown = earlier and earlier == keys[: len(earlier)]
            whole = extended([whole], len(self) - len(keys) + len(earlier)) if has_grown else extended([], 0)
            self._memo[name] = keys, whole
        return cast(Value, whole)

    def _breaks(self, steps: Sequence[Step]) -> set[int]:
        """Gives the places at which some steps began or ended. An anchored history has none."""
        numbers = [
            *(each.start for each in steps if not each.is_anchored),
            *(each.end for each in steps if each.end),
        ]
        return set() if self.anchor_periods else set(map(self.place_of, numbers))


def p_value_of(z: float, usual_z: float) -> float:
    """Gives a step's p-value. It is a scale, on which `usual_z` is the default level."""
    return min(SENSITIVITIES["medium"].level * math.exp((usual_z**2 - z**2) / 2), 1.0)


def z_at(level: float, usual_z: float) -> float:
    """Gives the z at which a step's p-value reaches a level, on the scale of `p_value_of`."""
    return math.sqrt(max(usual_z**2 + 2 * math.log(SENSITIVITIES["medium"].level / level), 0))
