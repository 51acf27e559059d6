"""Provisional verdicts, which are given while the reference is still being collected and open no incident."""

from driftwatch.detectors.comparison import Comparison
from driftwatch.detectors.evaluation import evaluate
from driftwatch.detectors.features.slices import with_verdicts
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.sensitivity import SENSITIVITIES
from driftwatch.monitor.reference.versions import version_of
from driftwatch.monitor.reference.wide_samples import bounded_table
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.windows.reservoir import at_matched_rates
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.rows import Rows


def provisional_comparison(
    raw: Rows, count: int, settings: EngineSettings, source: str
) -> tuple[Comparison, Rows] | None:
    """Tests for drift before there is a reference, by comparing the newest third of the stream with the rest.

    `raw` is a sample of the `count` records read so far. Returns the comparison and the sampled rows of the newest
    third, or None if either part has too few rows.
    """
    raw = bounded_table(raw, settings)
    is_late = raw.stamps["row"] >= 2 * count // 3
    if min(is_late.sum(), (~is_late).sum()) < MIN_SAMPLE_ROWS:
        return None
    version = version_of(raw, settings, source, 0)
    rows = version.chunk.load()
    early, late = at_matched_rates(rows.take(~is_late), rows.take(is_late), version.schema.label)
    reference = Reference.learn(version.schema, early, learner=settings.learner)
    evaluation = evaluate(reference, late, SENSITIVITIES[settings.sensitivity], seed=count)
    return with_verdicts(evaluation.comparison, evaluation.pooled), late
