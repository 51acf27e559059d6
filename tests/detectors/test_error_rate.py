import numpy as np

from driftwatch.detectors.performance.error_rate import _adwin

IS_CURRENT = np.arange(2000) >= 1000


def test_adwin_takes_numeric_errors_in_any_unit(random):
    errors = random.exponential(1000, 2000)
    assert not _adwin(errors, IS_CURRENT) and _adwin(errors * np.where(IS_CURRENT, 3, 1), IS_CURRENT)


def test_a_signal_of_adwin_within_the_reference_does_not_count():
    assert not _adwin((np.arange(2000) < 200) * 1.0, IS_CURRENT)
