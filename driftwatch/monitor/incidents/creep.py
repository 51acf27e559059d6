"""Holds a stream's latest periods against its anchor, which shows a change too slow to make a step."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.anchored import anchored_history, far_steps
from driftwatch.detectors.history.base import StepResult
from driftwatch.detectors.history.distance import Samples, is_ordinary
from driftwatch.detectors.history.periods import History, PastPeriod
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.step_findings import finding_of_step
from driftwatch.monitor.serialization import finding_to_record
from driftwatch.regions.findings import Finding
from driftwatch.regions.search import MAX_REGIONS
from driftwatch.store.records import CreepWatchRecord, copied
from driftwatch.table.chunk import Chunk, load_all

#: The latest periods are as many as hold so many rows, within these bounds. Rules of thumb.
LATEST_ROWS, LATEST_PERIODS = 5000, (8, 16)
#: After a new reference, so few will do.
MIN_LATEST_PERIODS = 3
#: Later on, they are held against the anchor only once in so many, since such a change is slow.
CREEP_TEST_INTERVAL = 4
#: The anchor takes in the first periods after the reference when so many have gone by. One week alone says little.
ANCHOR_EXTENSIONS = (8, 16)


@dataclass
class CreepWatch:
    """Keeps the anchor: the reference's periods, and the quiet ones among the first after it."""

    after_reference: int = 0  # the number of the first period that is no part of the reference
    extended_by: int = 0  # the periods after that, among which the `early` ones were chosen
    early: list[Chunk] = field(default_factory=list)
    #: How the latest periods last differed from the anchor by no more than is ordinary.
    ordinary: list[Finding] = field(default_factory=list)

    def anchor(self, reference: Reference, history: History) -> Anchor:
        def extended() -> Anchor:
            return Anchor(reference.schema, [*reference.anchor.parts, *load_all(self.early)])

        return history.remembered("anchor", tuple(self.early), extended) if self.early else reference.anchor

    def extend_anchor(self, history: History, is_disturbed: bool) -> None:
        """Takes in the first periods once they are no longer among the latest, but none that a step has touched.

        Once the stream `is_disturbed` by an incident whose periods are not known, the anchor stays as it is.
        """
        gone_by = next((each.number for each in self._latest(history)), 0) - self.after_reference
        due = max((each for each in ANCHOR_EXTENSIONS if each <= gone_by), default=0)
        if due > self.extended_by and not is_disturbed:
            end = self.after_reference + due
            touched = [range(each.start - 1, (each.end or end) + 1) for each in history.steps]
            numbers = set(range(self.after_reference, end)).difference(*touched)
            self.early = [each.chunk for each in history.periods if each.number in numbers]
        self.extended_by = max(ANCHOR_EXTENSIONS) if is_disturbed else max(due, self.extended_by)

    def is_due(self, history: History, tested: int) -> bool:
        """Says whether it is time for a test. The periods from the number `tested` on are new."""
        is_early = history.next_number - self.after_reference < min(LATEST_PERIODS)
        return is_early or history.next_number // CREEP_TEST_INTERVAL > tested // CREEP_TEST_INTERVAL

    def anchored(self, reference: Reference, history: History) -> History | None:
        """Gives the anchor's periods and the latest ones, with the steps that last, if they can be compared."""
        latest = load_all(each.chunk for each in self._latest(history))
        if len(latest) < MIN_LATEST_PERIODS or not (found := anchored_history(self.anchor(reference, history), latest)):
            return None
        found.steps = history.lasting_steps
        return found

    def find(self, anchored: History, reference: Reference, history: History, level: float) -> dict[str, StepResult]:
        """Gives the steps from the anchor, each with its start as the `history` counts it, and notes the `ordinary`."""
        anchor, later = self.anchor(reference, history), anchored.rows(anchored.anchor_periods)
        start = history.next_number - len(anchored) + anchored.anchor_periods
        # Streams drift far from their start in all sorts of places, so this takes overwhelming evidence.
        results = far_steps(anchored, anchor, level**2)
        steps = (step for result in results.values() for step in result.steps)
        samples = Samples(history.schema, anchor.history.rows(), later)
        ordinary = [each for each in steps if is_ordinary(each.hypothesis, samples, anchor, history)]
        ordinary += sorted(
            (each for own in results.values() for each in own.large_but_usual), key=lambda each: -each.size
        )
        self.ordinary = [finding_of_step(each, anchored, reference) for each in ordinary[:MAX_REGIONS]]
        return {
            kind: own._replace(steps=tuple(replace(each, start=start) for each in own.steps if each not in ordinary))
            for kind, own in results.items()
        }

    def to_record(self) -> CreepWatchRecord:
        return copied(CreepWatchRecord, self, ordinary=list(map(finding_to_record, self.ordinary)))

    def _latest(self, history: History) -> list[PastPeriod]:
        wanted = int(np.clip(np.cumsum(history.sizes[::-1]).searchsorted(LATEST_ROWS) + 1, *LATEST_PERIODS))
        return [each for each in history.periods[-wanted:] if each.number >= self.after_reference]
