"""P(A): whether different inputs arrive."""

import math
from dataclasses import replace

import numpy as np

from driftwatch.data.box import Box
from driftwatch.detect.comparison import Claim
from driftwatch.detect.contrast import Contrast, Evidence, tail
from driftwatch.detect.excursions import excursion_of
from driftwatch.detect.outcome import Outcome, Probe, not_judged, signed, verdict_of
from driftwatch.detect.pool import Pool
from driftwatch.detect.refining import refined
from driftwatch.detect.rhythm import SLOW, rhythm_of
from driftwatch.detect.scan import scan
from driftwatch.detect.search import separate_regions
from driftwatch.detect.sensitivity import Sensitivity
from driftwatch.detect.significance import ScanTest, scan_test
from driftwatch.detect.ties import ties

#: Of the level; the rest goes to the ties between columns.
SCAN_SHARE = 0.6
TOO_SLOWLY = "wanders too slowly for this window"


def judge_covariate(pool: Pool, sensitivity: Sensitivity) -> Outcome:
    if not pool.binned.bins.columns:
        return not_judged("no feature is left to compare")
    rhythm = rhythm_of(pool, pool.binned.by_column)
    is_slow = rhythm.slowness > SLOW
    slow = {pool.binned.bins.names[at]: TOO_SLOWLY for at in np.flatnonzero(is_slow)}
    contrast = Contrast.plain(pool.without(slow), rhythm.blocks(~is_slow))
    outcome = not_judged(f"every feature {TOO_SLOWLY}") if is_slow.all() else _judge_shares(contrast, sensitivity)

    def probe(claim: Claim) -> Probe | None:
        # The rows of an excursion have no counterpart in the reference, whose memory is then beside the point.
        inside, columns = claim.box.holds(pool.rows), set(claim.box.columns)
        if columns <= set(pool.binned.bins.names) and (
            not columns & set(slow) or inside[~pool.is_current].mean() < 0.01
        ):
            return Probe(contrast, signed(inside, claim))
        return None

    far = [Claim("covariate", Box((beyond,))) for name in slow if (beyond := excursion_of(pool, name))]
    tested = sorted(((claim, tail(test.z)) for claim in far if (test := probe(claim))), key=lambda pair: pair[1])
    if not tested or tested[0][1] >= sensitivity.level:
        return replace(outcome, probe=probe).amended(apart_from=slow)
    # One region, since regions must not overlap; the other columns that have left show once this one is back.
    claim, p_value = tested[0]
    verdict = replace(
        verdict_of(p_value, sensitivity), apart_from={n: why for n, why in slow.items() if n not in claim.box.columns}
    )
    return Outcome(verdict, [(claim, p_value)], probe, math.inf)


def _judge_shares(contrast: Contrast, sensitivity: Sensitivity) -> Outcome:
    pool, level = contrast.pool, sensitivity.level

    boxes = _scan(contrast, level * SCAN_SHARE)
    tied = ties(pool.binned, contrast.blocks.of_row)
    scores = [contrast.z(tie.oddness) for tie in tied]
    p_boxes = boxes.p_value / SCAN_SHARE
    p_ties = tail(max(scores)) * len(scores) / (1 - SCAN_SHARE) if scores else 1.0
    verdict = verdict_of(min(p_boxes, p_ties), sensitivity)

    def probe(claim: Claim) -> Probe:
        return Probe(contrast, signed(claim.box.holds(pool.rows), claim))

    def outlives_prior() -> bool:
        return _scan(contrast.within(pool.classes.codes + 1), level).p_value < level

    claims = []
    if verdict.detected:
        box, searched = boxes.best.box, contrast
        if p_boxes >= level:
            searched = replace(
                contrast, pool=replace(pool, binned=pool.binned.only(tied[int(np.argmax(scores))].columns))
            )
            evidence = _more_and_less(searched)[0]
            box = scan(searched.pool.binned, evidence.pairs, two_sided=True).box
        falls = contrast.z(box.holds(pool.rows)) < 0
        # So weak a change may not pay for its conditions, but "all rows" cannot have gained traffic.
        region = refined(box, searched.pool, _more_and_less(searched)[falls].pairs)
        first = (region if region.conditions else box, falls, min(p_boxes, p_ties))
        found = separate_regions(searched, _more_and_less, first, boxes.null, level)
        claims = [(Claim("covariate", region, rises=not less), p) for region, less, p in found if region.conditions]
    strength = max([boxes.excess, *(max(score, 0) ** 2 - 4 for score in scores)])
    return Outcome(verdict, claims, probe, strength, outlives_prior).above_floor(sensitivity)


def _scan(contrast: Contrast, level: float) -> ScanTest:
    return scan_test(contrast, _more_and_less(contrast)[:1], two_sided=True, level=level)


def _more_and_less(contrast: Contrast) -> list[Evidence]:
    return [contrast.evidence(np.full(len(contrast.pool), sign)) for sign in (1.0, -1.0)]
