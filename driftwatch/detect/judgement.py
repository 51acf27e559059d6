"""One comparison from start to end: quality first, since a broken column would mislead the rest."""

from dataclasses import dataclass, replace

import numpy as np

from driftwatch.data.arrays import Floats
from driftwatch.data.quoting import shown
from driftwatch.data.rows import Rows
from driftwatch.data.schema import LACKS, LEAF
from driftwatch.detect.affinities import band_without_drift, overlay_on
from driftwatch.detect.causes import with_causes
from driftwatch.detect.comparison import KINDS, Band, Claim, Comparison, Kind, Region, Sides, Verdict
from driftwatch.detect.contrast import tail
from driftwatch.detect.covariate import judge_covariate
from driftwatch.detect.describing import region_of
from driftwatch.detect.discretion import discreet
from driftwatch.detect.faults import UNSEEN
from driftwatch.detect.outcome import FEWEST_ROWS, Outcome, Probe, not_judged, too_few
from driftwatch.detect.pool import Pool
from driftwatch.detect.prior import judge_prior
from driftwatch.detect.quality import judge_quality
from driftwatch.detect.reference import Reference
from driftwatch.detect.sensitivity import Sensitivity
from driftwatch.detect.served_model import errors_of, model_report
from driftwatch.detect.sight import judge_concept
from driftwatch.overlay.affinity import affinities
from driftwatch.overlay.changing import changing_regions
from driftwatch.overlay.overlay import Overlay

CHANGING_REGIONS = 5
MOST_GAPS = 0.05


@dataclass(frozen=True)
class Judgement:
    """A comparison, and the means to test earlier claims on its rows."""

    comparison: Comparison
    pool: Pool
    outcomes: dict[Kind, Outcome]
    errors: Floats | None

    def measure(self, claim: Claim) -> Region | None:
        """A claim's figures on these rows, or None if they cannot test it."""
        probe = self.outcomes[claim.kind].probe(claim)
        return region_of(claim, tail(probe.z), probe, self.pool, self.errors) if probe else None

    def retest(self, claim: Claim, start: int) -> tuple[float, float] | None:
        """A claim's z on the current rows from row `start` on, and their share of the rows that were compared."""
        probe = self.outcomes[claim.kind].probe(claim)
        if probe is None:
            return None
        pool, slots = probe.contrast.pool, probe.contrast.blocks.slots
        later = pool.is_current & (pool.rows.stamps["row"] >= start)
        if later.sum() < FEWEST_ROWS / 2:
            return None
        kept = later | (~pool.is_current & np.isin(slots, slots[later]))
        return Probe(probe.contrast.take(kept), probe.values[kept]).z, float(later.sum() / kept.sum())


def judge(
    reference: Reference,
    current: Rows,
    sensitivity: Sensitivity,
    *,
    seed: int = 0,
    band: Band | None = None,
    band_is_kept: bool = False,
    phase: Floats | None = None,
) -> Judgement:
    """`current` is typed by the reference's schema. A `band` from a window of like size saves working it out;
    if the `band_is_kept` for such windows, it is worked out in full.

    `phase` is for samples from the same part of a day or week: each row's place in it, the reference's first.
    """
    schema = reference.schema
    current, gap = _without_gaps(current) if schema.leaves else (current, None)
    pool = reference.pooled_with(current, seed, phase)
    comparison = Comparison(Sides(*pool.plain.sizes), {}, left_out=schema.left_out)
    if schema.label is not None and len(current):
        comparison = replace(comparison, labelled_share=pool.plain.labelled.sizes[1] / max(pool.plain.sizes[1], 1))
    if reason := gap or too_few(pool.plain.sizes):
        nothing = not_judged(reason)
        comparison = replace(comparison, drift=dict.fromkeys(KINDS, nothing.verdict))
        return Judgement(comparison, pool, dict.fromkeys(KINDS, nothing), None)

    unlabelled = _why_labels_cannot_be_compared(pool.plain)
    if not unlabelled:
        labelled = pool.plain.labelled
        overlay = overlay_on(labelled, reference.learner, labelled.is_current, reference.tree)
        changing = changing_regions(overlay, CHANGING_REGIONS, pool.rows)
        comparison = replace(
            comparison,
            affinity=(observed := affinities(overlay)),
            band=band or band_without_drift(labelled, reference.learner, None if band_is_kept else observed),
            changing_regions=tuple(
                replace(cell, place=discreet(cell.place.boxes, pool.rows, schema)) for cell in changing
            ),
            give_aways=reference.give_aways,
        )

    bins = reference.bins.extended(current)
    pool = pool if bins is reference.bins else replace(pool, binned=bins.apply(pool.rows))
    outcomes, comparable_share = _outcomes(pool, reference, unlabelled, sensitivity)
    errors = errors_of(pool)
    comparison = replace(
        comparison,
        drift={kind: outcomes[kind].verdict for kind in KINDS},
        regions=_regions(outcomes, pool, errors),
        comparable_share=comparable_share,
        model=model_report(pool, errors, sensitivity),
    )
    if not unlabelled:
        comparison = replace(comparison, cells=_cells(overlay, labelled.rows, comparison))
    return Judgement(comparison, pool, outcomes, errors)


def concept_between(reference: Reference, current: Rows, sensitivity: Sensitivity) -> Verdict:
    """That verdict alone."""
    pool = reference.pooled_with(current, 0, None)
    if reason := _why_labels_cannot_be_compared(pool):
        return not_judged(reason).verdict
    return judge_concept(pool.labelled, reference, (), Verdict(p_value=1.0), sensitivity)[0].verdict


def _without_gaps(current: Rows) -> tuple[Rows, str | None]:
    """A tree has no leaf for a row that lacks what its own rows always had. If many do, that is the reason given."""
    leaves = current.categories(LEAF)
    has_gap = leaves.lookup(lambda name: name.startswith(LACKS), False)
    if has_gap.sum() <= MOST_GAPS * len(current):
        return current.take(~has_gap), None
    name = leaves.names[int(np.bincount(leaves.codes[has_gap]).argmax())].removeprefix(LACKS)
    return current, f'{has_gap.mean():.0%} of the rows lack "{name}" or another column that the reference tree needs'


def _cells(overlay: Overlay, rows: Rows, comparison: Comparison) -> tuple[tuple[int, float, float, bool], ...]:
    """A cell has changed if most of its rows lie in a region of concept drift."""
    inside = np.zeros(len(rows))
    for region in comparison.regions if not comparison.drift["concept"].explained_by else ():
        inside += region.claim.box.holds(rows) if region.kind == "concept" else 0
    changed = 2 * np.bincount(overlay.cell_of_row, inside) > np.bincount(overlay.cell_of_row)
    parts = overlay.reference_leaf, overlay.mean_mass, overlay.distances, changed
    return tuple(zip(*(part.tolist() for part in parts), strict=True))


def _outcomes(
    pool: Pool, reference: Reference, unlabelled: str | None, sensitivity: Sensitivity
) -> tuple[dict[Kind, Outcome], float | None]:
    quality = judge_quality(pool.plain, sensitivity)
    broken = [name for name in quality.verdict.columns if name in pool.schema.features]
    covariate = judge_covariate(pool.plain.without(broken), sensitivity)
    covariate = covariate.amended(apart_from={**dict.fromkeys(broken, "broken"), **covariate.verdict.apart_from})
    label_fault = next((claim.fault for claim, _ in quality.claims if claim.box.columns == [pool.schema.label]), None)
    if label_fault in ("rescaled", UNSEEN):
        unlabelled = unlabelled or f"the label is broken: {label_fault}"
    share = None
    if unlabelled:
        concept = prior = not_judged(unlabelled)
    else:
        prior = judge_prior(pool.labelled, sensitivity)
        concept, share = judge_concept(pool.labelled, reference, broken, covariate.verdict, sensitivity)
    outcomes = with_causes({"concept": concept, "covariate": covariate, "prior": prior, "quality": quality})
    if label_fault and prior.verdict.detected and not outcomes["prior"].verdict.explained_by:
        outcomes["prior"] = prior.amended(explained_by="quality")  # one class's labels are being lost
    return outcomes, share


def _why_labels_cannot_be_compared(pool: Pool) -> str | None:
    if pool.schema.label is None:
        return "no label is set"
    if reason := too_few(pool.labelled.sizes, "labelled rows"):
        return reason
    before, after = (pool.classes.take(side).in_use().names for side in (~pool.is_current, pool.is_current))
    if pool.schema.others[pool.schema.label] != "number" and not set(before) & set(after):
        lists = (", ".join(map(shown, names[:5])) for names in (before, after))
        return "the labels share no values: the reference has {}, the current rows have {}".format(*lists)
    return None


def _regions(outcomes: dict[Kind, Outcome], pool: Pool, errors: Floats | None) -> tuple[Region, ...]:
    """Causes before what they explain; within a kind, by how many rows the change touches."""
    regions: list[Region] = []
    order: list[Kind] = ["concept", "quality", "covariate", "prior"]
    for kind in sorted(order, key=lambda kind: outcomes[kind].verdict.explained_by is not None):
        probes = [(claim, p_value, outcomes[kind].probe(claim)) for claim, p_value in outcomes[kind].claims]
        found = [region_of(claim, p_value, probe, pool, errors) for claim, p_value, probe in probes if probe]
        regions += sorted(found, key=lambda region: -region.changed_share)
    return tuple(regions)
