"""Sets apart a window's ordinary distance from the reference, and says when that has become the rule."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from driftwatch.detectors.comparison import Comparison
from driftwatch.detectors.evaluation import Evaluation
from driftwatch.detectors.history.anchor import Anchor
from driftwatch.detectors.history.distance import Samples, is_ordinary, is_within_its_swings
from driftwatch.detectors.history.periods import History
from driftwatch.detectors.registry import step_tests
from driftwatch.regions.findings import Finding, Hypothesis
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.column_types.date_parts import comes_in_runs, is_cyclic_part
from driftwatch.table.parsing.durations import WEEK
from driftwatch.table.rows import Rows

#: A period at an ordinary distance adds 2 to a reference's age, and any other takes 1 off. At this age, it is old.
OLD_AGE = 28
#: A distance counts toward that only if it touches this share of the rows. A rule of thumb.
MIN_AGING_SHARE = 0.1


def without_ordinary_findings(
    evaluation: Evaluation,
    anchor: Anchor,
    history: History,
    is_open: Callable[[Finding], bool],
    matched_cycle: int | None,
) -> Evaluation:
    """Moves the findings that are ordinary for this stream to `ordinary`, unless an incident `is_open` for them.

    The window has been matched with the same hours of the reference within a `matched_cycle` of seconds, if any.
    """
    comparison, pooled = evaluation.comparison, evaluation.pooled

    @cache
    def before() -> Rows:
        return pooled.rows.take(~pooled.is_current)

    @cache
    def since(row: int) -> Samples:
        later = pooled.rows.take(pooled.is_current & (pooled.rows.stamps["row"] >= row))
        return Samples(history.schema, before(), later)

    kept: list[Finding] = []
    ordinary: list[Finding] = []
    for each in comparison.findings:  # causes come first
        if any(comparison.drift[each.kind].explained_by == cause.kind for cause in kept):
            kept.append(each)
            continue
        is_set_apart = not is_open(each) and (
            is_ordinary(
                each.hypothesis,
                since(each.began_row),
                anchor,
                history,
                is_one_window=True,
                is_same_weekday=matched_cycle == WEEK,
            )
            or (not matched_cycle and _tells_the_hour(each, pooled))
            or (not matched_cycle and is_within_its_swings(each.hypothesis, since(each.began_row), anchor, history))
        )
        (ordinary if is_set_apart else kept).append(each)
    if not ordinary:
        return evaluation
    quiet = {each.kind for each in ordinary} - {each.kind for each in kept}
    drift = {
        kind: replace(own, detected=False, ordinary=True, explained_by=None) if kind in quiet else own
        for kind, own in comparison.drift.items()
    }
    # What is ordinary explains nothing that stands out.
    drift = {kind: replace(own, explained_by=None) if own.explained_by in quiet else own for kind, own in drift.items()}
    cells = tuple((*cell[:3], False, cell[4]) for cell in comparison.cells) if "concept" in quiet else comparison.cells
    comparison = replace(comparison, drift=drift, findings=tuple(kept), ordinary=tuple(ordinary), cells=cells)
    return replace(evaluation, comparison=comparison)


def with_ordinary(
    comparison: Comparison, found: Sequence[Finding], reported: Sequence[Hypothesis], rows: Rows
) -> Comparison:
    """Adds what the periods show of an ordinary distance, for the kinds in which the window itself shows none.

    Nothing stays ordinary in the place of a change that has been `reported`.
    """
    shown = {each.kind for each in comparison.ordinary}
    ordinary = tuple(
        each
        for each in (*comparison.ordinary, *(each for each in found if each.kind not in shown))
        if not any(
            own.kind == each.kind and step_tests()[own.kind].is_same_place(own, each.hypothesis, rows)
            for own in reported
        )
    )
    kinds = {each.kind for each in ordinary}
    drift = {
        kind: replace(own, ordinary=True) if kind in kinds and own.judged and not own.detected else own
        for kind, own in comparison.drift.items()
    }
    return replace(comparison, drift=drift, ordinary=ordinary)


def aged_by(age: int, comparison: Comparison) -> int:
    """Counts a period toward `OLD_AGE`, or away from it. Once there, it stays: one reference makes one ticket."""
    # Beside drift of its own kind, a distance may only be what that drags along.
    is_distant = any(
        each.changed_share >= MIN_AGING_SHARE and not comparison.drift[each.kind].detected
        for each in comparison.ordinary
    )
    return age if age >= OLD_AGE else max(age + (2 if is_distant else -1), 0)


def _tells_the_hour(finding: Finding, pooled: PooledSample) -> bool:
    """Says whether a change of traffic rests on an hour or a weekday that goes round with the window's rows."""
    cyclic = filter(is_cyclic_part, finding.hypothesis.columns)
    return finding.kind == "covariate" and any(
        comes_in_runs(pooled.rows.column(name).take(pooled.is_current)) for name in cyclic
    )
