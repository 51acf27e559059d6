"""Works out a served model's figures on some rows: for each model version and for all, and why they have changed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.performance.baseline import Baseline
from driftwatch.detectors.performance.early_labels import Delays, Waiting
from driftwatch.detectors.performance.estimates import (
    Estimate,
    between_readings,
    if_the_concept_holds,
    waiting_of,
    with_early_labels,
)
from driftwatch.detectors.performance.figures import Change, Performance, VersionFigures
from driftwatch.detectors.performance.metrics import Outcomes, measured
from driftwatch.detectors.performance.scored_rows import ScoredRows
from driftwatch.detectors.performance.traffic import MAX_WEIGHT, traffic_between
from driftwatch.stats.figures import Figure, MetricFigures
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.trees.binning import Binned

#: So many versions of one window have figures of their own.
MAX_WINDOW_VERSIONS = 5
#: Outputs are those of the reference's model while their agreement stays within this factor of its own, or this many
#: standard errors, and their scatter within this factor. Rules of thumb.
MAX_AGREEMENT_RATIO, MAX_AGREEMENT_Z, MAX_SCATTER_RATIO = 1.6, 4.0, 2.5
#: Their level may move by this share of their standard deviation, or by so many of what the mimic misses.
MAX_LEVEL_SHIFT, MAX_SHIFT_IN_MISSES = 0.4, 1.5
#: The scatter and the level count only if the traffic leaves the reference this share of its effective rows.
MIN_EFFECTIVE_SHARE = 0.8
#: Under this agreement on its own rows, the features say too little of a model's outputs to tell another by them.
MIN_OWN_AGREEMENT = 0.4
#: Decisions have a new rule if this share of the rarer one, and so many rows, depart from the old. Rules of thumb.
MIN_OTHER_DECISIONS, MIN_OTHER_ROWS = 0.2, 10


@dataclass(frozen=True)
class EarlyLabels:
    """What is known of labels that are still coming in."""

    delays: Delays | None  # without them, the rows' own labels are not used
    #: For each `source_of` outputs, rows from before the window, the newest first.
    earlier: Mapping[str, Waiting] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """The figures of the rows that one model version served, or of all."""

    rows: ScoredRows
    version: str | None = None
    is_new: bool = False
    #: If the model has changed: how far its outputs follow the features, as a share of how far the old one's did.
    agreement: Figure | None = None
    realised: Mapping[str, Figure] = field(default_factory=dict)
    expected: Mapping[str, Figure] = field(default_factory=dict)
    estimate: Estimate | None = None
    has_used_labels: bool = False
    changes: Mapping[str, Change] = field(default_factory=dict)

    @property
    def figures(self) -> Mapping[str, Figure]:
        """The best that is known of each metric."""
        return self.realised or (self.estimate.figures if self.estimate else {})


@dataclass(frozen=True)
class Assessment:
    """A window's figures, before they are judged."""

    baseline: Baseline
    whole: Part
    parts: tuple[Part, ...]

    def report(self, metric: str | None, widening: Mapping[str, float]) -> Performance:
        """Gives the figures with the change in one `metric`. Each estimate gets the further error in `widening`."""
        metric, whole = metric or next(iter(self.baseline.watched), ""), self.whole
        versions = tuple(
            VersionFigures(
                own.version,
                float(own.rows.weights.sum() / whole.rows.weights.sum()),
                own.is_new,
                self._metrics(own, widening),
                own.changes.get(metric),
            )
            for own in self.parts
            if own.version is not None
        )
        labels_in = float(np.average(whole.rows.has_label, weights=whole.rows.weights))
        return Performance(self._metrics(whole, widening), whole.changes.get(metric), labels_in, versions)

    def _metrics(self, part: Part, widening: Mapping[str, float]) -> dict[str, MetricFigures]:
        estimates = dict(part.estimate.figures) if part.estimate else {}
        realised = part.rows.with_outliers(part.realised)
        if part.rows.has_label.all():
            estimates = {name: Figure.around(own.value, 0) for name, own in realised.items()}
        elif not part.realised:
            estimates = {name: own.widened(widening.get(name, 0)) for name, own in estimates.items()}
        return {
            name: MetricFigures(
                self.baseline.figures_with_outliers.get(name),
                realised.get(name),
                estimates.get(name),
                part.expected[name].within_bounds(name).value if name in part.expected else None,
            )
            for name in (self.baseline.names if self.baseline.has_labels else ())
        }


def source_of(version: str | None, agreement: Figure | None) -> str:
    """Names a model. One that has changed without a new version is another, whose labels say nothing of the first."""
    return f"{'changed' if agreement else 'same'} {version or ''}"


def assess(baseline: Baseline, rows: ScoredRows, early: EarlyLabels | None = None) -> Assessment:
    """Assesses some rows. Unless labels are still coming in `early`, those that they have are all that they get."""
    groups = _by_version(baseline, rows)
    parts = tuple(_part(baseline, rows.take(own), version, early) for version, own in groups.items())
    return Assessment(baseline, parts[0] if len(parts) == 1 else _joined(baseline, parts, early is None), parts)


def _by_version(baseline: Baseline, rows: ScoredRows) -> dict[str | None, Bools]:
    """Marks each version's rows. Those of versions too small for figures of their own go with the largest."""
    column = rows.rows.categories(baseline.schema.model_version or "")
    large = [name for name, count in column.counts().items() if count >= MIN_SAMPLE_ROWS][:MAX_WINDOW_VERSIONS]
    others: dict[str | None, Bools] = {name: column.lookup(name.__eq__, False) for name in large[1:]}
    rest = ~np.any([np.zeros(len(rows), bool), *others.values()], axis=0)
    return {next(iter(large), None): rest, **others}


def _part(baseline: Baseline, now: ScoredRows, version: str | None, early: EarlyLabels | None) -> Part:
    binned, is_new = (
        baseline.bins.apply(now.rows),
        bool(version and baseline.versions and version not in baseline.versions),
    )
    imitated = baseline.mimic.imitate(binned)
    agreement = _agreement_if_changed(baseline, now, binned, imitated, is_new)
    if not baseline.has_labels:
        return Part(now, version, is_new, agreement)
    if agreement:
        share = agreement.value if math.isfinite(agreement.error) else 1.0
        readings = baseline.mimic.readings(baseline.model, now, binned, imitated, max(share, min(agreement.high, 1)))
        expected = between_readings(baseline, now, readings)
    else:
        expected = if_the_concept_holds(baseline, now, binned)

    realised = now.realised(baseline.names) if early is None and now.has_label.sum() >= MIN_SAMPLE_ROWS else {}
    sharper = None
    if realised and now.has_label.all():
        sharper = Estimate(realised, expected.reading, now.outcomes)
    elif early is None or early.delays or baseline.served.task == "quantity":
        waiting = waiting_of(baseline, now, expected.reading, early.delays if early else None)
        earlier = early.earlier.get(source_of(version, agreement)) if early else None
        sharper = with_early_labels(baseline, now, expected, waiting, earlier, agreement is not None)
    estimate = sharper or expected
    figures = realised or estimate.figures
    if agreement:
        actual = now.outcomes if realised else sharper.outcomes if sharper else None
        changes = _changes_of_another_model(baseline, now, binned, imitated, figures, actual)
    else:
        changes = {
            name: Change(
                name,
                own.value - baseline.figures[name].value,
                figures[name].value - own.value if sharper else None,
                0.0,
            )
            for name, own in expected.figures.items()
            if name in figures
        }
    return Part(now, version, is_new, agreement, realised, expected.figures, estimate, sharper is not None, changes)


def _agreement_if_changed(
    baseline: Baseline, now: ScoredRows, binned: Binned, imitated: Floats, is_new: bool
) -> Figure | None:
    """Gives the outputs' agreement with the old model's, on like traffic, or None if they are still that model's."""
    mimic, known = baseline.mimic, baseline.known

    def compared(before: Floats, after: Floats) -> tuple[Figure, bool, bool]:
        old, new = mimic.agreement(known.said, mimic.of_reference, before), mimic.agreement(now.said, imitated, after)
        if not (old.slope > max(MIN_OWN_AGREEMENT, MAX_AGREEMENT_Z * old.error) and math.isfinite(new.error)):
            return Figure.around(1, math.inf), False, False
        share, error = new.slope / old.slope, math.hypot(new.error, old.error * new.slope / old.slope) / old.slope
        is_far = not 1 / MAX_AGREEMENT_RATIO < share < MAX_AGREEMENT_RATIO and abs(share - 1) > MAX_AGREEMENT_Z * error
        usual_shift = max(MAX_LEVEL_SHIFT * known.said.value.std(), MAX_SHIFT_IN_MISSES * old.scatter**0.5)
        is_off = new.scatter > MAX_SCATTER_RATIO * old.scatter or abs(new.level - old.level) > usual_shift
        return Figure.around(share, error), is_far, is_off

    is_new = is_new or _decides_otherwise(known, now)
    if not is_new and not any(compared(known.weights, now.weights)[1:]):
        return None
    traffic = traffic_between(baseline.binned, binned, (known.weights, now.weights))
    weights, is_comparable = traffic.weights(), traffic.odds[len(known) :] < MAX_WEIGHT
    if is_comparable.sum() < MIN_SAMPLE_ROWS:
        return Figure.around(1, math.inf) if is_new else None
    share, is_far, is_off = compared(known.weights * weights, now.weights * is_comparable)
    is_like_traffic = weights.mean() ** 2 >= MIN_EFFECTIVE_SHARE * np.mean(weights**2) and is_comparable.all()
    return share if is_new or is_far or (is_off and is_like_traffic) else None


def _decides_otherwise(known: ScoredRows, now: ScoredRows) -> bool:
    """Says whether the logged decisions no longer follow from the scores as they did, as under a new threshold."""
    served = known.served
    if not (served.task == "binary" and served.decision and served.scale):
        return False
    decided = float(np.mean(known.said.decision == 1))
    cut = np.quantile(known.said.value, 1 - decided)
    before, after = (np.mean((own.said.value >= cut) != own.said.decision) for own in (known, now))
    return bool(after > 2 * before + max(MIN_OTHER_DECISIONS * min(decided, 1 - decided), MIN_OTHER_ROWS / len(now)))


def _changes_of_another_model(
    baseline: Baseline,
    now: ScoredRows,
    binned: Binned,
    imitated: Floats,
    figures: Mapping[str, Figure],
    actual: Outcomes | None,
) -> dict[str, Change]:
    """Lets the mimic stand in for the old model: what changes for it is traffic or concept, and the rest is model."""
    mimic, changes = baseline.mimic, {}
    said = mimic.stand_in(now.said, imitated)
    expected = measured(said, mimic.outcomes(baseline.model, now, binned, imitated), baseline.stand_in_figures)
    found = measured(said, actual, expected) if actual else {}
    for name in filter(figures.__contains__, expected):
        was_expected, was = baseline.stand_in_figures[name]
        traffic = expected[name].value - was_expected
        concept = found[name].value - was - traffic if name in found else None
        model = figures[name].value - baseline.figures[name].value - traffic - (concept or 0)
        changes[name] = Change(name, traffic, concept, model)
    return changes


def _joined(baseline: Baseline, parts: tuple[Part, ...], is_final: bool) -> Part:
    """Makes one part of those of several versions."""
    rows = ScoredRows.joined([each.rows for each in parts])
    estimates = [each.estimate for each in parts if each.estimate]
    if not estimates:
        return Part(rows)
    shares = np.array([each.rows.weights.sum() for each in parts]) / rows.weights.sum()
    realised = rows.realised(baseline.names) if is_final and rows.has_label.sum() >= MIN_SAMPLE_ROWS else {}
    outcomes = Outcomes.joined([each.outcomes for each in estimates])
    # The versions' rows are ranked against each other too, so the whole is no mean of the parts.
    plain = [measured(each.rows.said, own.outcomes, own.figures) for each, own in zip(parts, estimates, strict=True)]
    figures, expected, changes = {}, {}, {}
    for name, (value, _) in measured(rows.said, outcomes, baseline.estimable).items():
        if not all(name in own and name in each.expected for own, each in zip(plain, parts, strict=True)):
            continue
        own_figures = [each.figures[name] for each in estimates]
        value += float(shares @ [own.value - raw[name].value for own, raw in zip(own_figures, plain, strict=True)])
        below, above = np.sqrt(
            shares**2 @ [((own.value - own.low) ** 2, (own.high - own.value) ** 2) for own in own_figures]
        )
        figures[name] = Figure(value, value - float(below), value + float(above))
        surprise = float(
            shares @ [own.value - each.expected[name].value for own, each in zip(own_figures, parts, strict=True)]
        )
        expected[name] = Figure.around(value - surprise, figures[name].error)
        if all(name in each.changes for each in parts):
            own_changes = [each.changes[name] for each in parts]
            traffic, concept = (shares @ [(own.traffic, own.concept or 0) for own in own_changes]).tolist()
            rest = realised.get(name, figures[name]).value - baseline.figures[name].value - traffic - concept
            has_concept = any(own.concept is not None for own in own_changes)
            if any(each.agreement for each in parts):
                changes[name] = Change(name, traffic, concept if has_concept else None, rest)
            else:
                changes[name] = Change(name, traffic + rest, concept if has_concept else None, 0.0)
    estimate = Estimate(figures, estimates[0].reading, outcomes)
    return Part(
        rows, None, False, None, realised, expected, estimate, any(each.has_used_labels for each in parts), changes
    )
