"""The test result that a detector gives for one pair of samples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from driftwatch.compute.arrays import Bools, Floats
from driftwatch.detectors.comparison import Comparison, Verdict
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.regions.findings import Hypothesis
from driftwatch.stats.power import MAX_DETECTABLE_SHARE, rounded_share
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS, Statistic

#: With less of the current rows comparable than this, finding nothing says nothing of the others. A rule of thumb.
MIN_JUDGED_SHARE = 0.3
#: What a verdict says of a column that it has set aside for a fault of quality.
BROKEN = "broken"


@dataclass(frozen=True)
class TestResult:
    """A detector's verdict, with its hypotheses and the means to test others on the same rows."""

    verdict: Verdict
    hypotheses: Sequence[tuple[Hypothesis, float]] = ()  # each with its p-value
    #: Gives None for a hypothesis that these rows cannot test.
    statistic: Callable[[Hypothesis], Statistic | None] = lambda hypothesis: None
    #: The chi-square that is left once chance has had its share, to weigh one explanation against another.
    strength: float = 0.0
    #: Whether the change is still there when rows are compared within their class.
    outlives_prior: Callable[[], bool] = lambda: True
    #: The share of the current rows that had a counterpart in the reference, if the test compares like with like.
    comparable_share: float | None = None
    #: What the detector wants to remember for the next window. None keeps what it had.
    state: msgspec.Struct | None = None
    #: Whether it is not judged although the rows are sound, so that the stream's past may judge them instead.
    is_out_of_reach: bool = False
    #: Adds figures of the detector's own to the finished comparison.
    complete: Callable[[Comparison], Comparison] = lambda comparison: comparison

    __test__ = False  # pytest would take it for a test by its name

    def above_floor(self, sensitivity: Sensitivity) -> "TestResult":
        """Drops the hypotheses whose effect is too small to matter, since with millions of rows all is significant."""
        statistics = [self.statistic(hypothesis) for hypothesis, _ in self.hypotheses]
        large = [
            pair
            for pair, statistic in zip(self.hypotheses, statistics, strict=True)
            if statistic and statistic.effect >= sensitivity.floor
        ]
        if large or not self.hypotheses:
            return replace(self, hypotheses=large)
        return replace(self, verdict=replace(self.verdict, detected=False, negligible=True), hypotheses=())

    def as_reported(self) -> "TestResult":
        """Turns "no drift found" into "not judged" where only a huge change could have been found."""
        verdict = self.verdict
        if not verdict.judged or verdict.detected or verdict.negligible:
            return self
        if (share := self.comparable_share) is not None and share < MIN_JUDGED_SHARE:
            reason = f"only {share:.0%} of the current rows have a counterpart in the reference"
        elif (verdict.detectable or 0) > MAX_DETECTABLE_SHARE:
            reason = "the rows are so few, or vary so much, that a change in a third of them could be missed"
        else:
            return self
        return replace(self, verdict=Verdict(reason=reason, apart_from=verdict.apart_from), is_out_of_reach=True)

    def amended(self, **verdict: object) -> "TestResult":
        """Gives the same result with some fields of its verdict replaced."""
        return replace(self, verdict=replace(self.verdict, **verdict))  # type: ignore[arg-type]


def signed(rows: Bools, hypothesis: Hypothesis) -> Floats:
    """Gives the indicator of some rows, negated if the hypothesis says that they have become fewer."""
    return np.where(rows, 1.0 if hypothesis.rises else -1.0, 0.0)


def not_judged(reason: str, apart_from: Mapping[str, str] | None = None) -> TestResult:
    """Gives the result of a test that could not be run, with the reason and the columns that were set aside."""
    return TestResult(Verdict(reason=reason, apart_from=apart_from or {}))


def out_of_reach(reason: str, apart_from: Mapping[str, str] | None = None) -> TestResult:
    """Gives the result of a test that could not hold sound rows against the reference."""
    return replace(not_judged(reason, apart_from), is_out_of_reach=True)


def verdict_of(p_value: float, sensitivity: Sensitivity, detectable: float | None = None) -> Verdict:
    """Gives the verdict that a p-value leads to at this sensitivity."""
    return Verdict(
        detected=bool(p_value < sensitivity.level),
        p_value=min(float(p_value), 1.0),
        detectable=rounded_share(detectable),
    )


def too_few(sizes: tuple[int, int], what: str = "rows") -> str | None:
    """Gives the reason why samples of these sizes are too small to be judged, or None if they are not."""
    if min(sizes) >= MIN_SAMPLE_ROWS:
        return None
    return f"too few {what}: {sizes[0]:,} in the reference and {sizes[1]:,} current; each needs {MIN_SAMPLE_ROWS}"
