"""Each kernel of `table` against its naive twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwatch.table import narrow_floats
from driftwatch.table.column_types import levels
from driftwatch.table.columns import tally_of
from tests.twins import twin_of


@twin_of(tally_of)
@pytest.mark.parametrize("rows", [0, 1, 2, 501])
@pytest.mark.parametrize("size", [0, 1, 30])
def test_a_tally_counts_each_code_but_not_the_missing_ones(random, rows, size):
    codes = random.integers(-1, size, rows)
    assert tally_of(codes, size).tolist() == [(codes == code).sum() for code in range(size)]


@twin_of(levels._level_spans)
@pytest.mark.parametrize("rows", [1, levels.MIN_LEVEL_ROWS, 400, 2000])
def test_a_level_is_a_long_and_narrow_run_between_two_gaps(random, rows):
    jitter = random.choice([0, 1e-12, 1e-8], rows, p=[0.9, 0.08, 0.02])
    values, noise = np.sort(random.integers(1 + rows // 20, size=rows) + jitter), np.full(rows, 1e-9)
    runs = np.split(values, np.flatnonzero(np.diff(values) > levels.MIN_CLEARANCE * 1e-9) + 1)
    expected = [(run[0], run[-1]) for run in runs if len(run) >= levels.MIN_LEVEL_ROWS and np.ptp(run) <= 1e-9]
    assert list(zip(*levels._level_spans(values, noise), strict=True)) == expected


@twin_of(narrow_floats._shortest_decimals)
@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=200))
def test_a_float32_is_widened_to_its_shortest_decimal(values):
    narrow = np.float32([*values, *np.random.default_rng(len(values)).normal(size=200)])
    assert (narrow_floats.widened(narrow) == narrow.astype(str).astype(np.float64)).all()
