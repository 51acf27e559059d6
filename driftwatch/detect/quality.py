"""Whether the pipeline broke a column."""

from dataclasses import replace
from functools import cache

import numpy as np

from driftwatch.data.box import Box
from driftwatch.detect.comparison import Claim
from driftwatch.detect.contrast import Contrast, tail
from driftwatch.detect.faults import faults_of
from driftwatch.detect.models import finer_traffic_strata
from driftwatch.detect.outcome import Outcome, Probe, not_judged, signed, verdict_of
from driftwatch.detect.pool import Pool
from driftwatch.detect.rhythm import SLOW, rhythm_of
from driftwatch.detect.sensitivity import Sensitivity

#: Of a change in nulls, this much must be left among like rows, or it came with the traffic.
LEFT_AMONG_LIKE_ROWS = 0.6


def judge_quality(pool: Pool, sensitivity: Sensitivity) -> Outcome:
    if pool.schema.leaves:
        return not_judged("the reference is a tree without rows")
    names = [*pool.schema.features, *(name for name in pool.schema.others if name == pool.schema.label)]
    suspects = {name: faults for name in names if (faults := list(faults_of(pool, name)))}
    sound = pool.without(suspects)

    @cache
    def probe(claim: Claim) -> Probe:
        inside = claim.box.holds(pool.rows)
        # A fault comes and goes in long stretches, which are no memory. The sound columns show how the rows clump.
        rhythm = rhythm_of(pool, np.vstack([inside & ~pool.is_current, sound.binned.by_column]))
        blocks = rhythm.blocks((rhythm.slowness <= SLOW) | (np.arange(len(rhythm.slowness)) == 0))
        return Probe(Contrast.plain(pool, blocks), signed(inside, claim))

    claims, columns, lowest = [], {}, 1.0
    like_rows = None
    for name, faults in suspects.items():
        for fault in faults:
            claim = Claim("quality", Box((fault.condition,)), rises=fault.rises, fault=fault.name)
            test = probe(claim)
            p_value = tail(test.z) * len(names)
            if p_value < sensitivity.level and fault.may_be_traffic:
                if like_rows is None:
                    like_rows = finer_traffic_strata(sound, test.contrast.blocks.of_row)
                if _gap(replace(test.contrast, strata=like_rows), test) < LEFT_AMONG_LIKE_ROWS * _gap(
                    test.contrast, test
                ):
                    continue
            lowest = min(lowest, p_value)
            if p_value < sensitivity.level:
                claims.append((claim, p_value))
                columns[name] = f"{fault.name}: {fault.detail}"
                break
    return Outcome(replace(verdict_of(lowest, sensitivity), columns=columns), claims, probe)


def _gap(contrast: Contrast, test: Probe) -> float:
    """The difference between the samples' means, within strata."""
    return float(test.values @ contrast.surprise / (contrast.uncertainty.sum() + 1e-9))
