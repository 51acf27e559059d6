"""What has had its page from estimates and has ended, and so must open nothing when its labels come."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from driftwatch.monitor.incidents.incident import Incident
from driftwatch.monitor.model.window import ModelWindow

#: So many spans of time are remembered until their labels come.
MAX_REPORTED_SPANS = 32


@dataclass
class Reported:
    spans: list[tuple[float, float, bool]] = field(default_factory=list)  # with whether the model itself was the cause
    concepts: list[str] = field(default_factory=list)  # the open incidents that lay in those

    def add(self, start: float, end: float, is_of_the_model: bool) -> None:
        self.spans = [*self.spans, (start, end, is_of_the_model)][-MAX_REPORTED_SPANS:]

    def meets(self, window: ModelWindow) -> bool:
        """Says whether a labelled window has rows of such a span, and forgets the spans that it has passed."""
        self.spans = [span for span in self.spans if span[1] > window.start]
        return any(start < window.end for start, _, _ in self.spans)

    def has_a_broken_model(self, time: float) -> bool:
        """Says whether the labelled rows have reached a span in which the model was at fault."""
        return any(start < time and is_of_the_model for start, _, is_of_the_model in self.spans)

    def others_among(self, incidents: Sequence[Incident], are_reported: bool) -> list[Incident]:
        """Picks the open incidents that have had no page. If they all `are_reported` now, that is remembered."""
        self.concepts = [each.id for each in incidents if are_reported or each.id in self.concepts]
        return [each for each in incidents if each.id not in self.concepts]
