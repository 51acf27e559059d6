import json
import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwatch.sources.decoders.json_columns import JsonColumnReader
from driftwatch.sources.decoders.messages import are_plain_records, decode_json
from driftwatch.table.columns import Numbers
from driftwatch.table.flattening import everything, rows_of_records
from tests.services.harness import ROOT
from tests.soak import IS_SOAK
from tests.sources.fuzz import mutated, seeds


def test_no_mutated_message_crashes_or_hangs_a_decoder_or_the_monitor_behind_it():
    count = 1_000_000 if IS_SOAK else 15_000
    fuzzed = subprocess.run(
        [sys.executable, "-m", "tests.sources.fuzz", str(count)], cwd=ROOT, capture_output=True, text=True
    )
    assert fuzzed.returncode == 0, fuzzed.stderr[-3000:]
    assert {"record", "not_json", "schema_mismatch", "unknown_schema", "unsupported_schema"} <= set(
        json.loads(fuzzed.stdout)
    )


def test_a_message_that_is_left_for_later_gives_the_record_that_it_would_have_given_at_once():
    chance, left = random.Random(1), 0
    for message in (mutated(seeds()[0], chance) for _ in range(20_000)):
        if are_plain_records([message]):
            record = decode_json(message)
            assert type(record) is dict, message
            if (left := left + 1) % 10 == 0:
                whole = rows_of_records([record]).columns
                for name in ("age", "more.x", "label"):
                    assert repr(JsonColumnReader().columns(everything, [message], name).get(name)) == repr(
                        whole.get(name)
                    ), message
    assert left > 5000


@pytest.mark.parametrize(
    "value",
    [None, b"", b"[]", b"{}{}", b'{"a": "\xff"}', b'{"a": %s}' % (b"9" * 5000), b'{"a":' * 40 + b"1" + b"}" * 40],
    ids=lambda value: repr(value)[:20],
)
def test_one_doubtful_message_is_not_left_for_later(value):
    assert are_plain_records([b'{"a": [1]}', b"{}"]) and not are_plain_records([b'{"a": 1}', value])


CELLS = st.sampled_from([None, 1, 2.5, 2**60 + 1, True, "a", "", [1], {"x": 1}, {"x": "b"}])
RECORDS = st.dictionaries(st.sampled_from(["a", "b", "a.x", "région", 'say "a"']), CELLS)


@given(st.lists(st.lists(RECORDS, min_size=1, max_size=3), min_size=2, max_size=4), RECORDS)
def test_a_known_layout_gives_the_columns_of_plain_dicts(batches, common):
    def cells(columns):
        return {name: (type(own) is Numbers, own.as_text().lookup(str, "").tolist()) for name, own in columns.items()}

    column_reader = JsonColumnReader()
    for batch in (each for some in batches for each in (some, some, some[:1])):
        records = [common | record for record in batch] * 100
        messages = [json.dumps(record, sort_keys=True).encode() for record in records]
        expected = rows_of_records(list(map(json.loads, messages))).columns
        assert cells(column_reader.columns(everything, messages, None)) == cells(expected)
        for name in expected:
            assert cells(column_reader.columns(everything, messages, name))[name] == cells(expected)[name]
