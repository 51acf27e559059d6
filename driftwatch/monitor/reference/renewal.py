"""Collects the next reference under `renew: rolling` or `renew: when_stable`."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from driftwatch.monitor.evaluator import Evaluator
from driftwatch.monitor.reference.versions import ReferenceVersion, version_of
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.windows.reservoir import MIN_HOP_SAMPLE, thinned
from driftwatch.monitor.windows.sizing import REFERENCE_SAMPLE, WindowSpec
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.chunk import Chunk, load_all
from driftwatch.table.rows import Rows, concatenate

#: A renewal with a smaller share of the present reference's records spans an outage, and starts again. A rule of thumb.
MIN_RENEWAL_SHARE = 0.25


@dataclass
class Renewal:
    """The rows so far of the next reference."""

    reason: str  # what it is collected for; it starts again when that changes
    parts: list[Chunk] = field(default_factory=list)
    records: int = 0  # those that the parts are a sample of
    start: float = math.nan

    def add(self, hop: Rows, present: ReferenceVersion, spec: WindowSpec) -> None:
        """Takes a hop's rows. By time, they are thinned so that the whole stays within a reference's sample size."""
        if spec.by_time and present.end > present.start:
            size = max(int(REFERENCE_SAMPLE * spec.hop / (present.end - present.start)), MIN_HOP_SAMPLE)
            hop = thinned(hop, size, present.schema.label, len(present.schema.names))
        if len(hop):
            self.start = float(np.fmin(self.start, hop.times[0]))
            self.parts.append(Chunk(hop))
            self.records += round(float(hop.weights.sum()))

    def finished(self, present: ReferenceVersion, spec: WindowSpec, now: float) -> Rows | None:
        """Gives the rows once they cover as much as the `present` reference does, and None until then."""
        by_time = spec.by_time and present.end > present.start
        is_complete = now - self.start >= present.end - present.start if by_time else self.records >= present.records
        if is_complete and self.records < max(present.records * MIN_RENEWAL_SHARE, MIN_SAMPLE_ROWS):
            self.parts, self.records, self.start = [], 0, math.nan
            return None
        return concatenate(load_all(self.parts)) if is_complete else None


def renewed(
    renewal: Renewal | None, settings: EngineSettings, evaluator: Evaluator, hop: Rows, spec: WindowSpec, now: float
) -> tuple[Renewal | None, ReferenceVersion | None]:
    """Moves a renewal on by one hop. Gives what is being collected now, and the next reference once it is complete."""
    present, concept = evaluator.version, evaluator.newest_concept_incident
    if settings.reference.renew == "rolling":
        reason = "the rolling reference"
    elif settings.reference.renew == "when_stable" and concept:
        reason = f"the stable concept of {concept.id}"
    else:
        return None, None
    if evaluator.would_spoil_a_reference:
        return None, None
    if renewal is None or renewal.reason != reason:
        renewal = Renewal(reason)
        if settings.reference.renew == "when_stable":
            return renewal, None  # the hop in which an incident opened may still hold some of the old concept
    renewal.add(hop.take(~settings.is_expected(hop.times)), present, spec)
    if (rows := renewal.finished(present, spec, now)) is None:
        return renewal, None
    version = version_of(rows, settings, reason, present.number + 1, read_by=present.schema)
    return None, version if spec.by_time else replace(version, records=present.records)
