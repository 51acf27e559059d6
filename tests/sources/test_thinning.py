import numpy as np
import pytest

from driftwatch.sources.settings import TopicSettings
from driftwatch.sources.thinning import LARGEST_BACKLOG, RUN, Thinning

READS = 100_000  # a second


def backlogs(produced, start=0, **settings):
    thinning, backlog = Thinning(TopicSettings(topic="t", **settings)), start
    for second, rate in enumerate(produced):
        share = thinning.keeps(np.arange(0, RUN * 2**12, RUN)).mean()
        backlog = max(backlog + rate - round(READS / share), 0)
        thinning.adapt(backlog, second)
        yield backlog, share


def test_ten_times_the_rate_that_can_be_read_leaves_the_lag_bounded_and_all_is_read_again_afterwards():
    seen = list(backlogs([10 * READS] * 2000 + [READS // 2] * 200))
    assert max(backlog for backlog, _ in seen) < 12 * LARGEST_BACKLOG and seen[-1] == (0, 1)


@pytest.mark.parametrize(("rate", "settings"), [(READS // 2, {}), (10 * READS, {"overload": "wait"})])
def test_a_long_history_alone_costs_no_record_and_neither_does_any_rate_under_wait(rate, settings):
    assert {share for _, share in backlogs([rate] * 300, 100 * LARGEST_BACKLOG, **settings)} == {1}
