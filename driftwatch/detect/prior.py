"""P(C): whether the mix of classes moved. The same test serves for a model's predictions."""

import numpy as np

from driftwatch.data.box import Box
from driftwatch.data.classes import Classes
from driftwatch.detect.comparison import Claim
from driftwatch.detect.contrast import Contrast, tail
from driftwatch.detect.outcome import Outcome, Probe, not_judged, signed, verdict_of
from driftwatch.detect.pool import Pool
from driftwatch.detect.rhythm import rhythm_of
from driftwatch.detect.sensitivity import Sensitivity


def judge_prior(pool: Pool, sensitivity: Sensitivity) -> Outcome:
    """`pool` holds labelled rows only."""
    classes = pool.classes.in_use()
    indicators = classes.indicators
    rhythm = rhythm_of(pool, indicators)
    contrast = Contrast.plain(pool, rhythm.blocks())
    scores = np.array([contrast.z(indicator) for indicator in indicators])
    # Of two classes, one gains what the other loses: that is one test, and the one that gains is named.
    moved = int(np.argmax(scores if len(scores) == 2 else np.abs(scores)))
    p_value = min(2 * tail(abs(scores[moved])) * (1 if len(scores) == 2 else len(scores)), 1.0)
    if rhythm.too_slow and p_value >= sensitivity.level**2:
        return not_judged("the mix of classes wanders even in the reference; it takes a longer window to tell")

    def probe(claim: Claim) -> Probe:
        code = classes.names.index(claim.toward) if claim.toward in classes.names else -2
        return Probe(contrast, signed(classes.codes == code, claim))

    verdict = verdict_of(p_value, sensitivity)
    claim = Claim("prior", Box(), toward=classes.names[moved], rises=bool(scores[moved] > 0))
    claims = [(claim, p_value)] if verdict.detected else []
    return Outcome(verdict, claims, probe, _chi_square(pool, classes)).above_floor(sensitivity)


def _chi_square(pool: Pool, classes: Classes) -> float:
    share = pool.sizes[1] / len(pool)
    everyone, current = classes.counts(), classes.take(pool.is_current).counts()
    return float(((current - share * everyone) ** 2 / (everyone * share * (1 - share))).sum())
