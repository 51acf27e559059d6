import json

import pyarrow as pa
import pytest

from driftwatch.sources.base import Batch
from driftwatch.table.flattening import everything, rows_of_records
from driftwatch.table.frames import rows_of
from driftwatch.table.layout import MAX_NESTED_OBJECTS, Layout
from driftwatch.table.lazy_columns import items_of
from driftwatch.table.rows import unknown_stamps

RECORDS = [
    {"at": 1_709_251_200_000 + n, "emp": 1, "emp.rate": 1.1, "user": {"home": {"city": "Oslo"}, "new": n % 2 == 0}}
    | {"tier": 3 if n == 150 else None}
    for n in range(200)
]
FIELDS = ["tier", "user.new", "user.home.city", "absent"]
TYPES = (("at", "number"), ("tier", "number"), ("user.home.city", "text"), ("user.new", "boolean"))
LAYOUT = Layout(frozenset({"user", "user.home"}), TYPES, "milliseconds")


def lazy(records):
    return Batch(items_of([json.dumps(each).encode() for each in records]), unknown_stamps(len(records))).rows(
        everything
    )


@pytest.mark.parametrize("size", [1, 7, 200])
@pytest.mark.parametrize("read", [lazy, rows_of, lambda records: rows_of(pa.Table.from_pylist(records))])
def test_it_is_the_same_for_any_source_and_batching(read, size):
    layout = Layout()
    for start in range(0, len(RECORDS), size):
        layout = layout.seen(read(RECORDS[start : start + size]), "at", FIELDS)
    assert layout == LAYOUT


def test_a_batch_of_json_is_not_decoded():
    assert Layout().seen(raw := lazy(RECORDS), "at", FIELDS) == LAYOUT
    assert not raw.columns.is_decoded


def test_a_field_of_several_types_is_text():
    assert LAYOUT.seen(rows_of([{"tier": "gold"}]), "at", FIELDS).type_of("tier") == "text"


def test_a_map_of_objects_does_not_grow_it_without_end():
    raw = rows_of_records([{"by_user": {f"u{n}": {"score": 1} for n in range(500)}}], packs=True)
    nested = Layout().seen(raw, None, []).nested
    assert len(nested) == MAX_NESTED_OBJECTS and "by_user" in nested


@pytest.mark.parametrize(
    ("cell", "spelling"),
    [(1_709_251_200.5, "seconds"), ("2024-03-01", "plain"), ("2024-03-01T10:00:00Z", "zoned"), ("1 Mar 2024", "other")],
)
def test_the_spelling_of_times(cell, spelling):
    assert Layout().seen(rows_of([{"at": None}, {"at": 0}, {"at": cell}]), "at", []).time == spelling
