import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwatch.errors import InputError
from driftwatch.table.frames import rows_of
from driftwatch.table.rows import concatenate
from tests.tables import quiet, typed


def cells(rows, name):
    return rows.categories(name).lookup(str, "").tolist()


def test_numbers_categories_booleans_and_nested_fields_are_told_apart():
    records = [
        {
            "n": n % 7,
            "text": f"{n % 5}.5",
            "zip": f"0{n % 3}1",
            "ok": n % 2 == 0,
            "user": {"plan": "ab"[n % 2], "geo": {"lat": n % 9}},
        }
        for n in range(100)
    ]
    schema, _ = typed(records)
    assert schema.features == {
        "n": "number",
        "ok": "boolean",
        "text": "number",
        "user.geo.lat": "number",
        "user.plan": "category",
        "zip": "category",
    }
    assert not schema.left_out


def test_ids_clocks_dates_and_lists_are_left_out_and_named(random):
    steps_back = np.arange(2000) / 2000 - 0.1 * (np.arange(2000) % 400 > 390)
    table = quiet(2000, random).assign(
        uuid=[f"{value:x}" for value in random.integers(2**62, size=2000)],
        serial=random.permutation(2000),
        customer_id=random.integers(500, size=2000),
        shop_id=random.integers(20, size=2000),
        date=steps_back,
        born=pd.to_datetime(random.integers(9000, size=2000), unit="D"),
        tags=[["a"]] * 2000,
    )
    schema, _ = typed(table, label="label")
    reasons = {name: why.split(":")[0] for name, why in schema.left_out.items()}
    assert reasons == {
        "born": "a date or time",
        "customer_id": "an id that repeats",
        "date": "a clock or counter",
        "serial": "an id",
        "tags": "a list that is no vector of 8 to 8,192 numbers, or a map with many keys",
        "uuid": "an id",
    }
    assert schema.features["shop_id"] == "category"
    assert schema.features["income"] == "number"


def test_features_ignore_and_types_have_the_last_word(random):
    records = [
        {"n": n, "code": n % 4, "user": {"age": n % 30, "mail": "x"}, "debug_a": 1, "y": n % 2} for n in range(200)
    ]
    assert typed(records, label="y", features=["n", "user"], ignore=["user.mail"])[0].features == {
        "n": "number",
        "user.age": "number",
    }
    assert typed(records, label="y", ignore=["debug_*", "user"], types={"code": "category"})[0].features == {
        "code": "category"
    }


@pytest.mark.parametrize("settings", [{"label": "churn"}, {"features": ["churn"]}, {"types": {"churn": "number"}}])
def test_a_misspelt_field_gets_a_suggestion(settings):
    with pytest.raises(InputError, match=r'no field "churn" in the table\. Did you mean "churned"'):
        typed([{"churned": 1, "age": 3}], **settings)


def test_a_cell_of_another_type_counts_as_missing_and_the_row_is_kept():
    schema, _ = typed([{"amount": n % 9, "plan": "a"} for n in range(50)])
    rows = schema.read(rows_of([{"amount": "12", "plan": "b"}, {"amount": "many", "plan": "c"}, {"amount": "N/A"}]))
    np.testing.assert_array_equal(rows.numbers("amount"), [12, np.nan, np.nan])
    assert rows.mistyped_in("amount").tolist() == [False, True, False]
    assert cells(rows, "plan") == ["b", "c", ""]


def test_one_value_is_one_category_however_it_is_written():
    _, rows = typed(
        [{"y": y, "x": 1} for y in (1, 1.0, "1", "1.0", " 1 ", True, "True", 2**60 + 1)], label="y", show=["y"]
    )
    assert cells(rows, "y") == [*["1"] * 5, "true", "true", str(2**60 + 1)]


def test_a_label_with_many_values_is_a_quantity_and_one_with_few_is_classes(random):
    table = pd.DataFrame({"x": random.random(500), "few": random.integers(26, size=500), "many": random.random(500)})
    assert not typed(table, label="few")[0].has_numeric_label
    assert typed(table, label="many")[0].has_numeric_label


@pytest.mark.parametrize("keys", [300, 6000])
def test_a_map_with_a_key_for_each_product_is_left_out_and_too_many_fields_are_refused(keys):
    schema, _ = typed([{"cart": {f"sku{n % keys}": 1}, "x": n % 3} for n in range(6000)])
    assert (list(schema.features), list(schema.left_out)) == (["x"], ["cart"])
    with pytest.raises(InputError, match=r"more than 5,000 different fields.*ignore"):
        rows_of([{f"user{n}": 1} for n in range(6000)])


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["1", "1.0", " a", "a", "", "nan"])
records = st.dictionaries(
    st.sampled_from(["a", "b", "a.b"]), leaves | st.dictionaries(st.just("b"), leaves) | st.lists(leaves, max_size=1)
)


@given(st.lists(records, min_size=2, max_size=12), st.data())
def test_cutting_records_into_batches_changes_no_cell(records, data):
    cut = data.draw(st.integers(1, len(records) - 1))
    whole, joined = rows_of(records), concatenate([rows_of(records[:cut]), rows_of(records[cut:])])
    assert set(whole.columns) == set(joined.columns)
    for name in whole.columns:
        assert cells(whole, name) == cells(joined, name)
