"""A bounded sample of a stream's past, cut into periods, and the steps that are known in it."""

import copy
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.detectors.sensitivity import SENSITIVITIES
from driftwatch.regions.findings import Hypothesis
from driftwatch.stats.restlessness import restlessness
from driftwatch.stats.step_test import Timeline
from driftwatch.table.chunk import Chunk, load_all
from driftwatch.table.column_types.date_parts import is_cyclic_part
from driftwatch.table.columns import Column
from driftwatch.table.rows import Rows, concatenate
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

    def by_period(self, name: str, key: object, work_out: Callable[[Rows], Value]) -> list[Value]:
        """Works something out of each period's rows, once for each `key`."""
        known: dict[Chunk, Value] = self.remembered(name, key, dict)
        found = {
            each.chunk: known[each.chunk] if each.chunk in known else work_out(each.chunk.load())
            for each in self.periods
        }
        self._memo[name] = key, found
        return list(found.values())

    @property
    def sizes(self) -> Ints:
        return np.array([len(each.chunk) for each in self.periods])

    @property
    def weights(self) -> Floats:
        """For each period, how many of the stream's rows one of its own stands for."""

        def mean_gap(rows: Rows) -> float:  # but for the widest, in which the monitor may not have been listening
            gaps = np.sort(np.abs(np.diff(rows.stamps["row"])))[:-1]
            return max(float(gaps.mean()), 1.0) if len(gaps) else 1.0

        return np.array(self.by_period("weights", None, mean_gap))

    @property
    def period_of_row(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def settled(self) -> list[PastPeriod]:
        """The periods up to the end of the last whole round, from which bins and models are learnt."""
        return self.periods[: max(self.place_of(self.next_number // PERIODS_IN_A_ROUND * PERIODS_IN_A_ROUND), 0)]

    @property
    def bins(self) -> Bins:
        settled = self.periods if self.anchor_periods else self.settled or self.periods

        def learn() -> Bins:
            parts = load_all(each.chunk for each in settled)
            stride = -(-sum(map(len, parts)) // BINNING_ROWS)
            return Bins.learn(
                concatenate([part.take(slice(None, None, stride)) for part in parts]), self.schema.features
            )

        return self.remembered("bins", (settled[0].number, settled[-1].number), learn)

    @property
    def binned(self) -> Binned:
        bins = self.bins

        def join() -> Binned:
            return Binned(bins, np.hstack(self.by_period("codes", bins, lambda rows: bins.apply(rows).by_column)))

        return self.remembered("binned", (bins, self.next_number), join)

    def reuse(self, binned: Binned) -> None:
        """Takes over the binned rows that an anchored history was cut from, if it would learn the same bins again.

        It would if no row was thinned away, and if their bins were learnt from all of them and no others.
        """
        if self.anchor_periods and len(binned) == self.sizes.sum() <= BINNING_ROWS:
            bins = self.remembered("bins", (self.periods[0].number, self.periods[-1].number), lambda: binned.bins)
            self.remembered("binned", (bins, self.next_number), lambda: binned)

    def only_tells_the_time(self, name: str, start: int) -> bool:
        """Says whether a column is an hour or a weekday whose cycle the periods from a place on do not go through."""
        if not is_cyclic_part(name):
            return False
        column = self.column(name).as_text()
        later = column.take(slice(int(self.sizes[:start].sum()), None))
        return len(later.counts()) < MIN_CYCLE_SHARE * len(column.counts())

    def rows(self, start: int = 0) -> Rows:
        """Gives the rows of the periods from a place on."""
        chunks = [each.chunk for each in self.periods]
        earlier, whole = self._memo.get("rows", ([], None))
        if earlier != chunks:  # mostly, one period has been added
            parts = [whole, chunks[-1].load()] if whole and earlier == chunks[:-1] else load_all(chunks)
            self._memo["rows"] = chunks, (whole := concatenate(parts))
        return cast(Rows, whole.take(slice(int(self.sizes[:start].sum()), None)) if start > 0 else whole)

    def column(self, name: str) -> Column:
        return self.rows().column(name)

    def inside(self, hypothesis: Hypothesis) -> Bools:
        """Marks the rows of all periods that a hypothesis is about."""
        return hypothesis.holds(self.rows())

    def outside_box_steps(self, values: Floats) -> Floats:
        """Makes a value of each row NaN in the places of the `box_steps`."""
        for step in self.box_steps:
            values = np.where(self.inside(step.hypothesis), np.nan, values)
        return values

    @property
    def lasting_steps(self) -> list[Step]:
        return [each for each in self.steps if each.lasts]

    def means(self, values: Floats) -> "PeriodMeans":
        """Averages a value of each row by period. NaN leaves a row out."""
        place = self.period_of_row[~np.isnan(values)]
        rows = np.bincount(place, minlength=len(self)).astype(np.float64)
        return PeriodMeans(np.bincount(place, values[~np.isnan(values)], len(self)) / np.maximum(rows, 1), rows)

    def restlessness(self, values: Floats, z: float = RESTLESS_Z, weeks_repeat: bool = True) -> float:
        """Says how much the mean of a value moves from period to period, beyond chance. It is 0 for a calm one."""
        return restlessness(values, self.period_of_row, z, self._breaks(self.steps), weeks_repeat)

    def timeline(self, kind: str | None = None, column: str | None = None) -> Timeline:
        """Says where a step may begin. It breaks off where the known steps of one `kind` began or ended.

        Only those in a `column` count, if one is given: a second fault may follow a first at once.
        """
        breaks = self._breaks(self.steps_in(kind, column) if kind else ())
        return Timeline(
            len(self), breaks=breaks, anchor_periods=self.anchor_periods, earliest=self.place_of(self.earliest_start)
        )

    def step_of(self, hypothesis: Hypothesis, z: float, start: int, usual_z: float) -> Step:
        """Makes a step from a place on. Its p-value is a scale, on which `usual_z` is the default level."""
        p_value = min(SENSITIVITIES["medium"].level * math.exp((usual_z**2 - z**2) / 2), 1.0)
        first = self.periods[start]
        first_row = int(first.chunk.load().stamps["row"][0])
        return Step(hypothesis, first.number, first_row, p_value, z, is_anchored=self.anchor_periods > 0)

    def _breaks(self, steps: Sequence[Step]) -> set[int]:
        """Gives the places at which some steps began or ended. An anchored history has none."""
        numbers = [
            *(each.start for each in steps if not each.is_anchored),
            *(each.end for each in steps if each.end),
        ]
        return set() if self.anchor_periods else set(map(self.place_of, numbers))


def z_at(level: float, usual_z: float) -> float:
    """Gives the z at which a step's p-value reaches a level, on the scale of `History.step_of`."""
    return math.sqrt(max(usual_z**2 + 2 * math.log(SENSITIVITIES["medium"].level / level), 0))


class PeriodMeans(NamedTuple):
    """The mean of a value in each period, and how many rows each mean rests on."""

    levels: Floats
    weights: Floats

    def over(self, start: int, end: int | None = None) -> float:
        """Gives the mean over the periods at some places, or NaN if they have no rows."""
        places = slice(max(start, 0), end if end is None else max(end, 0))
        weights = self.weights[places]
        return float(self.levels[places] @ weights / weights.sum()) if weights.any() else math.nan

    def likeliest_rise(self, periods: int) -> int:
        """Gives the place, among the latest so many, from which a higher level fits best. There must be two periods."""
        first = max(len(self.levels) - periods, 0)

        def fit(start: int) -> float:
            before, after = self.weights[first:start].sum(), self.weights[start:].sum()
            rise = self.over(start) - self.over(first, start)
            return rise * math.sqrt(before * after) if before and after else -math.inf

        return max(range(first + 1, len(self.levels)), key=fit)
