"""A sample of the rows that wait for their labels, by whose early labels the latest window is estimated too."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from driftwatch.detectors.performance.assessment import Assessment, EarlyLabels, source_of
from driftwatch.detectors.performance.baseline import Baseline
from driftwatch.detectors.performance.early_labels import Delays, Waiting
from driftwatch.detectors.performance.estimates import waiting_of
from driftwatch.detectors.performance.mimic import Reading
from driftwatch.detectors.performance.predictions import Predictions
from driftwatch.monitor.windows.reservoir import draws_of
from driftwatch.table.chunk import Chunk
from driftwatch.table.columns import Categories, Numbers
from driftwatch.table.rows import Rows, concatenate
from driftwatch.table.settings import KEY_COLUMN

#: So many rows are kept. Their density falls with their age, from this share of `wait` on. Rules of thumb.
MAX_WAITING_ROWS, YOUNG_SHARE = 8000, 1 / 30
#: A row is kept for so many times `wait`, since labels that all take that long still say something of today.
MAX_AGE = 1.5
#: What was expected of each row: the chance of its target, and the output that this built on. Then its version.
CHANCE, OUTPUT, VERSION = "\0chance", "\0output", "\0version"

#: Gives rows the labels that they had by a time, and their ages.
LabelsSoFar = Callable[[Rows, float], Rows]


@dataclass
class WaitingSample:
    chunk: Chunk | None = None
    delays: Delays | None = None  # those of the latest window whose wait is over

    def early_labels(self, baseline: Baseline, look_up: LabelsSoFar, before_row: int, now: float) -> EarlyLabels:
        """Gives what is known by `now` of the labels of the rows before one."""
        if self.chunk is None:
            return EarlyLabels(self.delays)
        rows = self.chunk.load()
        rows = look_up(rows.take(np.flatnonzero(rows.stamps["row"] < before_row)[::-1]), now)
        return EarlyLabels(self.delays, dict(self._by_version(baseline, rows)))

    def add(self, assessment: Assessment, now: float, wait: float) -> None:
        """Takes the rows of a window that it does not have yet, and thins the older ones."""
        parts = [self.chunk.load()] if self.chunk else []
        newest = parts[0].stamps["row"].max(initial=-1) if parts else -1
        for part in assessment.parts:
            if part.estimate:
                rows, reading = part.rows.rows, part.estimate.reading
                columns = {
                    name: rows.column(name) for name in (*assessment.baseline.schema.prediction_fields, KEY_COLUMN)
                }
                version = Categories.named(np.zeros(len(rows), np.int64), [source_of(part.version, part.agreement)])
                columns |= {CHANCE: Numbers(reading.chance), OUTPUT: Numbers(reading.said.value), VERSION: version}
                parts.append(Rows(columns, rows.stamps).take(rows.stamps["row"] > newest))
        if parts:
            rows = concatenate(parts)
            rows = rows.take(now - rows.times <= MAX_AGE * wait)
            priority = draws_of(rows) / rows.stamps["class_rate"] * (now - rows.times + YOUNG_SHARE * wait)
            kept = np.argsort(priority, kind="stable")[:MAX_WAITING_ROWS]
            self.chunk = Chunk(rows.take(kept[np.argsort(rows.stamps["row"][kept])]))

    def _by_version(self, baseline: Baseline, rows: Rows) -> Iterator[tuple[str, Waiting]]:
        versions = rows.categories(VERSION)
        for code in np.unique(versions.codes).tolist():
            own = baseline.scored(rows.take(versions.codes == code))
            reading = Reading(Predictions(own.rows.numbers(OUTPUT)), own.rows.numbers(CHANCE))
            yield versions.names[code], waiting_of(baseline, own, reading, self.delays)
