"""Each kernel of `payloads` against its naive twin."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwatch.sources.payloads import raw_texts
from tests.twins import twin_of


@twin_of(raw_texts._bounds_in)
@given(st.lists(st.text(max_size=300), max_size=20), st.binary(min_size=1, max_size=3))
def test_raw_texts_are_those_that_were_written_and_a_rest_is_refused(texts, rest):
    raw = b"".join(struct.pack("<I", len(each.encode())) + each.encode() for each in texts)
    assert len(found := raw_texts.RawTexts(raw)) == len(texts) and found.decoded() == texts
    for damaged in (raw + rest, raw + b"\xff" * 4 + rest):
        with pytest.raises(ValueError, match="cut short"):
            raw_texts.RawTexts(damaged)
