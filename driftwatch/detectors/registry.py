"""The list of detectors. A new kind of drift is a class of its own and an entry here."""

from driftwatch.detectors.base import Detector
from driftwatch.detectors.concept.detector import ConceptDetector
from driftwatch.detectors.covariate.detector import CovariateDetector
from driftwatch.detectors.history.base import StepTest
from driftwatch.detectors.performance.detector import PerformanceDetector
from driftwatch.detectors.prior import PriorDetector
from driftwatch.detectors.quality.detector import QualityDetector

#: Verdicts are reported in this order.
DETECTORS: dict[str, Detector] = {
    each.kind: each
    for each in (PerformanceDetector(), ConceptDetector(), CovariateDetector(), PriorDetector(), QualityDetector())
}


def step_tests() -> dict[str, StepTest]:
    """Gives the test against a stream's past for each kind of drift that has one."""
    return {kind: each.step_test for kind, each in DETECTORS.items() if each.step_test}
