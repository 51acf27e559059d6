"""Lays out a monitor's history as charts on one axis, in percent of their frames, for the templates to draw."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, pairwise
from statistics import median
from typing import Any

from driftwatch.outputs.text.results import Json, moment_text
from driftwatch.table.parsing.cells import moment_in
from driftwatch.table.parsing.durations import DAY, HOUR

#: Points that are so many times further apart than is usual have a gap between them, which no line crosses.
MIN_GAP_RATIO = 3.5
#: An axis has at most so many ticks, and two marks with labels are at least so many percent apart. Chosen for looks.
MAX_TICKS, MIN_LABEL_DISTANCE = 6, 11
#: A chart leaves this share of its range free at each end, and an incident's bar is at least so many percent wide.
MARGIN_SHARE, MIN_BAR_WIDTH = 0.08, 0.4
#: A feature's cell gets the next shade at each of these multiples of its ordinary distance. style.css has the shades.
HEAT_STEPS = (0.5, 1, 1.5, 2.5)
TIME_STEPS = (1, 5, 15, 60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, *(days * DAY for days in (1, 2, 7, 14)))


@dataclass(frozen=True)
class Cell:
    """A point with the stretch of the axis that it stands for."""

    start: float
    end: float
    point: Json
    follows_on: bool  # from the one before, without a gap


class Charts:
    """The charts of one answer of /api/history."""

    def __init__(self, history: Json) -> None:
        self._history, self._axis = history, history["axis"]
        self._first, last = (self._number(history[end]) for end in ("since", "until"))
        self._length = last - self._first
        self._lanes = {lane: list(self._cells(points)) for lane, points in history["lanes"].items()}

    @property
    def largest_roll_up(self) -> int:
        return max((int(cell.point["windows"]) for cell in self._all_cells), default=1)

    def ticks(self) -> list[tuple[float, str]]:
        """Gives round times or rows, each with its place."""
        first, last, least = self._first, self._first + self._length, max(self._length, 1) / MAX_TICKS
        if self._axis == "row":
            step = next(size for power in range(19) for n in (1, 2, 5) if (size := n * 10**power) >= least)
            return [(self._x(row), f"{row:,}") for row in range(math.ceil(first / step) * step, int(last) + 1, step)]
        if least <= TIME_STEPS[-1]:
            step = next(each for each in TIME_STEPS if each >= least)
            times = range(math.ceil(first / step) * step, int(last) + 1, step)
            form = "%H:%M:%S" if step < 60 else "%H:%M"
            return [
                (self._x(at), _date(at).strftime(form) if at % DAY else f"{_date(at).day} {_date(at):%b}")
                for at in times
            ]
        start, end = (12 * _date(at).year + _date(at).month for at in (first, last))
        months = (datetime(n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in range(start, end, math.ceil(least / 31 / DAY)))
        return [(self._x(each.timestamp()), f"{each:%b %Y}") for each in months]

    def marks(self) -> list[dict[str, Any]]:
        """Places each new reference and model version. One that is too near the next has no label."""
        marks, labelled_at = [], math.inf
        own = (each for each in self._history["marks"] if each.get("lane") != "labelled" or each["version"] > 1)
        for mark in sorted(own, key=self._place, reverse=True):
            text = f"model {mark['model_version']}" if "model_version" in mark else f"reference {mark['version']}"
            x = self._place(mark)
            labelled_at = x if (has_label := labelled_at - x >= MIN_LABEL_DISTANCE) else labelled_at
            marks.append(
                {"x": x, "text": text, "when": moment_text(mark), "has_label": has_label, "type": mark["type"]}
            )
        return marks[::-1]

    def expected(self) -> list[dict[str, Any]]:
        return [
            {**self._bar(*(self._x(self._number(each[end])) for end in ("since", "until"))), **each}
            for each in self._history["expected"]
        ]

    def incidents(self, kind: str) -> list[dict[str, Any]]:
        return [
            {
                **self._bar(self._place(each["opened"]), self._place(each["resolved"]) if "resolved" in each else 100),
                **each,
            }
            for each in self._history["incidents"]
            if each["kind"] == kind
        ]

    def verdicts(self, kind: str) -> list[tuple[float, float, int]] | None:
        """Gives the stretches that were quiet (1) and those with drift (2), or None if no window had such a verdict."""

        def level(point: Json) -> int:
            own = point.get("drift", {}).get(kind)
            return 0 if not own else 2 if own["detected"] else int(own["judged"] >= 0.5)

        if not any(kind in cell.point.get("drift", ()) for cell in self._all_cells):
            return None
        return sorted(self._runs(level), key=lambda run: run[2])

    def heat(self) -> dict[str, list[tuple[float, float, int]]]:
        """Gives for each feature the stretches in which it was far, beside what is ordinary for it."""

        def runs(name: str) -> list[tuple[float, float, int]]:
            def level(point: Json) -> int:
                own = point["features"].get(name)
                return 1 + bisect_left(HEAT_STEPS, own["distance"] / own["ordinary"]) if own else 0

            return list(self._runs(level))

        charted = {name for cell in self._all_cells for name in cell.point["features"]}
        return {name: runs(name) for name in self._history["features"] if name in charted}

    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for cell in self._all_cells for name in cell.point.get("metrics", ())))

    def lines(self, paths: dict[str, Sequence[str]], most: float = math.inf) -> dict[str, Any] | None:
        """Draws the series under some paths of keys on one scale. That of a `value` or an `estimate` must be there."""
        series = {name: self._stretches(path) for name, path in paths.items()}
        values = [value for own in series.values() for stretch in own for _, *figures in stretch for value in figures]
        if not values or not (series.get("value") or series.get("estimate")):
            return None
        margin = MARGIN_SHARE * (max(values) - min(values) or abs(max(values)) / 10 or 1)
        bottom, top = min(values) - margin, min(max(values) + margin, most)
        bottom = max(bottom, 0) if min(values) >= 0 else bottom

        def path(points: Sequence[tuple[float, float]]) -> str:
            return "M" + " ".join(f"{x:.2f},{100 * (top - y) / (top - bottom):.1f}" for x, y in points)

        return {
            "top": top,
            "bottom": bottom,
            # A stretch of one point is drawn as a dot, by its round ends.
            "lines": {
                name: "".join(path([(x, y) for x, y, *_ in each]) + "h0" for each in own)
                for name, own in series.items()
            },
            "spread": "".join(
                path([*((x, low) for x, _, low, _ in each), *((x, high) for x, _, _, high in each[::-1])]) + "Z"
                for each in (*series.get("value", ()), *series.get("estimate", ()))
                if any(low < high for *_, low, high in each)
            ),
        }

    def links(self) -> Iterator[tuple[Cell, dict[str, int]]]:
        """Yields each stretch with the window that it opens and, with late labels, that of the same records' labels."""
        first, *others = self._lanes.values()
        later = others[0] if others else []
        ends = [cell.end for cell in later]
        for cell in first:
            own = later[at] if (at := bisect_left(ends, (cell.start + cell.end) / 2)) < len(later) else None
            has_labels = own and own.start <= cell.end
            yield (
                cell,
                {"window": cell.point["window"], **({"labelled": own.point["window"]} if own and has_labels else {})},
            )

    @property
    def _all_cells(self) -> Iterator[Cell]:
        return (cell for cells in self._lanes.values() for cell in cells)

    def _cells(self, points: Sequence[Json]) -> Iterator[Cell]:
        points = sorted(points, key=self._place)
        ends = list(map(self._place, points))
        steps = [(b - a) / point["windows"] for (a, b), point in zip(pairwise(ends), points[1:], strict=True)]
        usual = median(steps) if steps else MIN_BAR_WIDTH
        for before, end, point in zip([-math.inf, *ends], ends, points, strict=False):
            start = self._place(point.get("first", point)) - usual
            follows_on = start + usual - before <= MIN_GAP_RATIO * usual
            yield Cell(before if follows_on else max(start, 0), end, point, follows_on)

    def _stretches(self, path: Sequence[str]) -> list[list[tuple[float, float, float, float]]]:
        """Gives each unbroken stretch of a series: the place, the mean and the two ends of each point."""
        stretches: list[list[tuple[float, float, float, float]]] = []
        for cells in self._lanes.values():
            is_broken = True
            for cell in cells:
                point = cell.point
                if (mean := _under(point, path)) is not None:
                    if is_broken or not cell.follows_on:
                        stretches.append([])
                    ends = (_under(point.get(end, point), path) for end in ("low", "high"))
                    stretches[-1].append((cell.end, mean, next(ends), next(ends)))
                is_broken = mean is None
        return stretches

    def _runs(self, level: Callable[[Json], int]) -> Iterator[tuple[float, float, int]]:
        """Joins neighbouring cells of one level into bars, each as its start, its width and that level."""
        for cells in self._lanes.values():
            gaps = 0
            keyed = [((gaps := gaps + (not cell.follows_on), level(cell.point)), cell) for cell in cells]
            for (_, own), group in groupby(keyed, key=lambda pair: pair[0]):
                run = [cell for _, cell in group]
                if own:
                    yield round(run[0].start, 2), round(run[-1].end - run[0].start, 2), own

    def _bar(self, start: float, end: float) -> dict[str, float]:
        return {"x": min(start, 100 - MIN_BAR_WIDTH), "width": round(max(end - start, MIN_BAR_WIDTH), 2)}

    def _place(self, moment: Json) -> float:
        return self._x(self._number(moment[self._axis]))

    def _x(self, number: float) -> float:
        return round(100 * min(max((number - self._first) / self._length, 0), 1), 3) if self._length else 100

    def _number(self, position: str | float | None) -> float:
        return moment_in(position) if isinstance(position, str) else position or 0


def sparkline(history: Sequence[Json]) -> dict[str, str]:
    """Draws the joint affinity of a monitor's recent windows above its floor."""
    lines = {name: [point[name]["joint"] for point in history] for name in ("affinity", "affinity_floor")}
    reach = max(1 - min(min(own) for own in lines.values()), 0.01)
    return {
        name: "M"
        + " ".join(f"{100 * at / max(len(own) - 1, 1):.1f},{90 * (1 - y) / reach:.0f}" for at, y in enumerate(own))
        + "h0"
        for name, own in lines.items()
    }


def _under(point: Any, path: Sequence[str]) -> Any:
    for key in path:
        point = point and point.get(key)
    return None if point == {} else point


def _date(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
