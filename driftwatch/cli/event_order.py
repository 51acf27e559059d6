"""Puts a replay's events into the order in which they would have become known."""

import heapq
import math
from collections.abc import Iterator
from itertools import count

from driftwatch.monitor.events import Event
from driftwatch.monitor.lanes import Lane


class EventOrder:
    """Holds the lines of events until no earlier one can follow.

    The engine gives a batch's events group by group and lane by lane, and dates those on late labels by their records.
    """

    def __init__(self, wait: float | None) -> None:
        """`wait` is how long a record waits for its label, if labels come at their recorded times."""
        self._wait = wait or 0
        self._reached = dict.fromkeys([Lane.ARRIVAL, Lane.LABELLED] if wait else [Lane.ONLY], -math.inf)
        self._incidents: dict[str, float] = {}
        self._held: list[tuple[float, int, str]] = []
        self._numbers = count()

    def known(self, event: Event) -> float | None:
        """Takes note of the next event, and gives the time at which a daemon could have sent it."""
        if event.time is None:
            return None
        lane = Lane(event.details.get("lane", Lane.ONLY))
        time = event.time + self._wait * (lane is Lane.LABELLED)
        self._reached[lane] = max(self._reached[lane], time)
        if incident := event.details.get("incident"):  # both lanes speak of a model's incident, and take turns
            time = self._incidents[incident] = max(time, self._incidents.get(incident, time))
        return time

    def hold(self, line: str, known: float | None) -> None:
        heapq.heappush(self._held, (-math.inf if known is None else known, next(self._numbers), line))

    def due(self, is_over: bool = False) -> Iterator[str]:
        """Yields the lines that every lane has passed. Call it between two batches, and once it is over."""
        until = math.inf if is_over or not self._wait else min(self._reached.values())
        while self._held and self._held[0][0] <= until:
            yield heapq.heappop(self._held)[2]
