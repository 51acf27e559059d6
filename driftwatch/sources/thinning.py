"""Which offsets of a topic that is too fast are read at all: runs of them, between which nothing is even fetched."""

import logging

from driftwatch.data.arrays import Bools, Ints
from driftwatch.sources.settings import TopicSettings

log = logging.getLogger(__name__)

#: Each run costs a fetch of its own, and may begin in the middle of a producer's batch.
RUN = 4000
#: By so large a backlog most windows are skipped already. If it still grows, reading itself is too slow.
LARGEST_BACKLOG = 3_000_000
LOOK_SECONDS = 10


class Thinning:
    def __init__(self, settings: TopicSettings) -> None:
        self._settings = settings
        self._period = self._least_period = round(RUN / settings.sample)
        self._looked: tuple[float, int] | None = None

    @property
    def is_on(self) -> bool:
        return self._period > RUN

    @property
    def reason(self) -> str:
        return "overload" if self._period > self._least_period else "not_sampled"

    def keeps(self, offsets: Ints) -> Bools:
        return offsets % self._period < RUN

    def next_kept(self, offset: int) -> int:
        return offset if offset % self._period < RUN else offset - offset % self._period + self._period

    def left_in_run(self, offset: int) -> int:
        return RUN - self.next_kept(offset) % self._period

    def adapt(self, backlog: int, now: float) -> None:
        """Reads half as much while a large backlog grows, and twice as much again once it is small."""
        if self._settings.overload == "wait" or (self._looked and now - self._looked[0] < LOOK_SECONDS):
            return
        period, has_grown = self._period, self._looked is not None and backlog > self._looked[1]
        if has_grown and backlog > LARGEST_BACKLOG:
            period *= 2
        elif backlog < LARGEST_BACKLOG / 10:
            period = max(period // 2, self._least_period)
        if period != self._period:
            message = f"reading {100 * RUN / period:.3g}% of {self._settings.topic}, which is {backlog:,} records ahead"
            log.warning(message, extra={"fields": {"topic": self._settings.topic}})
        self._period, self._looked = period, (now, backlog)
