"""The p-value of the best box: a permutation test that repeats the whole search.

A Gumbel distribution is fitted to the permutations' best scores, as in Abrams, Kleinman and Kulldorff (2010), "Gumbel
based p-value approximations for spatial scan statistics". Permuting stops early once the result is clear, in the spirit
of Besag and Clifford (1991), "Sequential Monte Carlo p-values"; the stages are this project's own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.regions.scan import SEARCH_PENALTY, Scan, scan, scan_packed
from driftwatch.stats.pooled_sample import SCAN_STREAM
from driftwatch.stats.power import POWER_Z
from driftwatch.stats.propensity import Contrast, Evidence

#: After so many permutations, stop if the p-value is this many times above the level, or this many times below. Rules
#: of thumb.
STOPPING_STAGES = ((3, math.inf, math.inf), (6, 40, math.inf), (12, 15, 1e8), (24, 5, 100), (48, 2.5, 6), (96, 0, 0))
#: A p-value above this stops the test at any stage. A rule of thumb.
CLEARLY_ORDINARY_P_VALUE = 0.5
#: A level this high is only for screening, and so many permutations are enough. Rules of thumb.
ROUGH_LEVEL, ROUGH_PERMUTATIONS = 0.05, 6
#: Screening stops even sooner at a p-value under this. A rule of thumb.
CLEARLY_STRIKING_P_VALUE = 1e-6
#: With more kinds of evidence than this, each permutation scans only some of them, in turn. A rule of thumb.
MAX_SCANS_PER_PERMUTATION = 4
#: Half the scale of 2 that the maximum of many chi-squares with one degree of freedom tends to. A rule of thumb.
MIN_GUMBEL_SCALE = 1.0
#: About the score, without its penalties, that the best box has by chance in independent rows.
USUAL_CHANCE_SCORE = 18.0
#: Keeps `math.exp` from overflowing. The p-value is 1 long before.
MAX_EXPONENT = 50


@dataclass(frozen=True)
class Gumbel:
    """A Gumbel distribution: that of the largest of many scores."""

    location: float
    scale: float
    groups: float = 1  # the maximum is over so many times the evidence that the fitted scores covered

    @classmethod
    def fit(cls, scores: Floats, groups: float = 1) -> "Gumbel":
        """Fits the distribution to some maxima by the method of moments."""
        # Samples with hardly any boxes to choose from can give the same score each time.
        scale = max(float(scores.std(ddof=1)) * math.sqrt(6) / math.pi, MIN_GUMBEL_SCALE)
        return cls(float(scores.mean()) - np.euler_gamma * scale, scale, groups)

    def p_value(self, score: float) -> float:
        return -math.expm1(-self.groups * math.exp(min((self.location - score) / self.scale, MAX_EXPONENT)))


@dataclass(frozen=True)
class ScanTest:
    """The best box over all kinds of evidence, with its null distribution and p-value."""

    best: Scan
    which: int  # of the kinds of evidence
    null: Gumbel
    p_value: float

    @property
    def excess(self) -> float:
        """The part of the score that chance does not account for."""
        return self.best.score - self.null.location

    def needed_z(self, level: float) -> float:
        """Gives the z, as if its rows were independent, that a box of two conditions must have to be found."""
        chance = max(self.null.location, 0) + 2 * SEARCH_PENALTY
        # The fitted scale may rest on three permutations. This one follows from the location, which is steadier.
        inflation = max(chance / USUAL_CHANCE_SCORE, 1)
        return math.sqrt(chance + 2 * inflation * math.log(self.null.groups / level)) + POWER_Z * math.sqrt(inflation)


def scan_test(contrast: Contrast, evidences: Sequence[Evidence], two_sided: bool, level: float) -> ScanTest:
    """Finds the best box and its p-value, with more permutations the closer that is to `level`."""
    binned, blocks = contrast.pooled.binned, contrast.null
    scans = [scan(binned, evidence.pairs, two_sided) for evidence in evidences]
    which = max(range(len(scans)), key=lambda index: scans[index].score)
    group = min(MAX_SCANS_PER_PERMUTATION, len(evidences))
    scores: list[float] = []
    random = contrast.pooled.random(SCAN_STREAM)
    for permutations, ordinary, extreme in STOPPING_STAGES:
        for multipliers in blocks.draw(random, permutations - len(scores)):
            chosen = [evidences[(len(scores) * group + turn) % len(evidences)] for turn in range(group)]
            scores.append(
                max(scan_packed(binned, each.permuted(multipliers, blocks), two_sided).score for each in chosen)
            )
        null = Gumbel.fit(np.array(scores), len(evidences) / group)
        p_value = null.p_value(scans[which].score)
        if (
            (level >= ROUGH_LEVEL and (permutations >= ROUGH_PERMUTATIONS or p_value < CLEARLY_STRIKING_P_VALUE))
            or p_value > min(level * ordinary, CLEARLY_ORDINARY_P_VALUE)
            or p_value * extreme < level
        ):
            break
    return ScanTest(scans[which], which, null, p_value)
