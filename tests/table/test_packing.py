"""Rare fields are packed, and nothing but the memory shows it."""

import numpy as np
import pytest

from driftwatch.store.codec import decode_rows, encode_rows
from driftwatch.table.flattening import rows_of_records, without_field
from driftwatch.table.packing import PACKED
from driftwatch.table.wide_rows import footprint, gathered, value_counts, weights_of, with_columns_for

VALUES = [
    1,
    2.5,
    "a",
    " b ",
    "",
    None,
    True,
    float("nan"),
    2**60 + 1,
    [1],
    "long " * 30,
    'é"\\',
    {},
    {"in": {"ner": 3}},
]


def sparse_records(random, count=150):
    def cart():
        return {f"k{key}": VALUES[random.integers(len(VALUES))] for key in random.integers(250, size=2)}

    return [{"x": number, "cart": cart(), **cart()} for number in range(count)]


def texts(rows, name):
    return rows.categories(name).lookup(str, "").tolist()


@pytest.mark.parametrize("packed_by", ["flattening", "joining"])
def test_packed_fields_have_the_names_cells_and_weights_that_their_columns_would(random, packed_by):
    records = sparse_records(random)
    plain = rows_of_records(records)
    if packed_by == "flattening":
        packed = decode_rows(encode_rows(rows_of_records(records, packs=True)))
    else:
        packed = gathered([rows_of_records(records[start : start + 30]) for start in range(0, 150, 30)], room=0)
    assert footprint(packed) < footprint(plain) * 0.6
    assert value_counts([packed]).items() == value_counts([plain]).items()
    assert weights_of(packed).tolist() == weights_of(plain).tolist()
    unpacked = with_columns_for(packed, plain.columns)
    assert all(texts(unpacked, name) == texts(plain, name) for name in plain.columns)
    assert all(texts(packed, name) == texts(plain, name) for name in list(plain.columns)[::20])


def test_a_packed_field_that_is_dropped_leaves_no_value_behind():
    rows = rows_of_records([{f"k{number}": f"value-{number}."} for number in range(300)], packs=True).only(["k7"])
    assert list(rows.names) == ["k7"] and list(rows.columns[PACKED].names) == ['{"k7":"value-7."}']


def test_a_record_cannot_bring_a_packed_column_of_its_own():
    assert list(rows_of_records([{PACKED: "no JSON", "x": 1}], packs=True).names) == ["x"]


def test_long_text_weighs_by_its_length():
    rows = rows_of_records([{"a": "short", "b": 1}, {"a": "x" * 256}, {"a": "x" * 800}, {}])
    np.testing.assert_array_equal(weights_of(rows), [2, 33, 301, 0])


def test_a_dotted_field_is_taken_out_however_it_is_nested():
    assert without_field({"a": {"b": 1, "c": 2}, "a.b": 3, "b": 4}, "a.b") == {"a": {"c": 2}, "b": 4}
