import numpy as np
import pandas as pd
import pytest

from driftwatch import Monitor, compare
from driftwatch.table.arrangement import Table, arranged_pair
from driftwatch.table.frames import rows_of
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.settings import ColumnSettings
from tests.tables import causes

ROWS = 1200
ROW = np.arange(ROWS)


def customers(seed, rows=ROWS):
    random = np.random.default_rng(seed)
    columns = {"age": random.gamma(6, 7, rows).round(), "income": random.lognormal(10, 0.5, rows).round(2)}
    return pd.DataFrame({**columns, "plan": random.choice(list("bca"), rows), "y": random.integers(2, size=rows)})


BEFORE, AFTER = customers(0), customers(1)


def arranged(before, after):
    before, after = rows_of(before), rows_of(after)
    schema = learn_schema(before, ColumnSettings(label="y"), "the table", later=after)
    return arranged_pair(Table(before, schema.read(before)), Table(after, schema.read(after)), "y")


def dated(table, start, freq="h"):
    return table.assign(on=pd.date_range(start, periods=len(table), freq=freq))


SORTS = {
    "a number": lambda t: t.sort_values("age"),
    "descending": lambda t: t.sort_values("income", ascending=False),
    "a number as text": lambda t: t.sort_values("income").astype({"income": str}),
    "groups in no order": lambda t: pd.concat([own for _, own in t.groupby("age", sort=False)]),
    "two keys": lambda t: t.sort_values(["plan", "age"], ascending=[True, False]),
    "the label first": lambda t: t.sort_values(["y", "plan", "age"]),
    "numbered afterwards": lambda t: t.sort_values("age").assign(number=ROW),
    "two sorted files": lambda t: pd.concat([t[:500].sort_values("plan"), t[500:].sort_values("plan")]),
    "added to": lambda t: pd.concat([t[:1000].sort_values("age"), t[1000:]]),
}


@pytest.mark.parametrize("sort", SORTS.values(), ids=SORTS)
def test_no_trace_of_a_sort_is_left(sort):
    for table in (arranged(BEFORE, sort(AFTER))[1], arranged(sort(BEFORE), AFTER)[0]):
        assert sorted(table.typed.numbers("income")) in (sorted(BEFORE["income"]), sorted(AFTER["income"]))
        for values in (*map(table.typed.numbers, ("age", "income")), table.typed.categories("plan").codes):
            assert abs(np.corrcoef(values, ROW)[0, 1]) < 0.12 > abs(np.corrcoef(values[1:], values[:-1])[0, 1])


def test_a_sort_by_an_ignored_column_hides_no_drift_and_is_named():
    before, after = (t.assign(born=2024 - t["age"]).sort_values("born") for t in (BEFORE, AFTER))
    result = compare(before, after.assign(income=1.3 * after["income"]), "y", ignore=["born"])
    assert causes(result) == {"covariate"} and not result.drift["covariate"].apart_from
    assert "the current table is sorted by age, and is judged shuffled" in str(result)


def test_a_key_that_has_drifted_far_is_no_clock():
    before, after = (t.sort_values("income") for t in (BEFORE, AFTER.assign(income=5 * AFTER["income"])))
    assert causes(compare(before, after, "y")) == {"covariate"}


def test_a_grouped_category_is_not_stuck():
    assert not compare(BEFORE, AFTER.sort_values("plan"), "y").detected


def test_a_sorted_table_goes_back_to_the_order_of_its_dates_but_not_of_birthdays():
    before, after = dated(BEFORE, "2024-01-01"), dated(AFTER, "2024-06-01")
    assert arranged(before, after.sort_values("age"))[1].typed.numbers("income").tolist() == AFTER["income"].tolist()
    before, after = (dated(t, "1970-01-01", "D").sample(frac=1, random_state=0) for t in (BEFORE, AFTER))
    assert arranged(before, after.sort_values("age"))[1].notes == {"sorted_by": ["age"], "clock": None}


def test_each_group_keeps_its_own_order():
    table = arranged(BEFORE.assign(id=ROW), AFTER.assign(id=ROW).sort_values("plan", kind="stable"))[1].raw
    codes = table.categories("plan").codes
    assert np.count_nonzero(np.diff(codes)) > 500 and (np.diff(table.numbers("id")[codes == 0]) > 0).all()


DISCRETE, PHASE = ["plan", "y"], ROW % 400
UNTOUCHED = {
    "a clock": (BEFORE.assign(x=ROW / 7), AFTER.assign(x=(ROWS + ROW) / 7)),
    "row numbers": (BEFORE.assign(x=ROW), AFTER.assign(x=ROW)),
    "seconds from the start": (BEFORE.assign(time=ROW / 7), AFTER.assign(time=ROW / 7)),
    "two years by month": (BEFORE.assign(month=ROW // 100), AFTER.assign(month=ROW // 100)),
    "a year against a shuffled one": (
        BEFORE.assign(month=ROW % 12, x=ROW * 37 % 100),
        AFTER.assign(month=ROW // 100, x=ROW % 100),
    ),
    "a cycle": (BEFORE.assign(x=PHASE), AFTER.assign(x=PHASE)),
    "a slow flag": (BEFORE.assign(x=PHASE > 350), AFTER.assign(x=ROW > 1150)),
    "a switch in dated rows": (BEFORE, dated(AFTER.sort_values("plan"), "2024-01-01")),
    "a stuck column": (BEFORE, AFTER.assign(plan=AFTER["plan"].mask(ROW > 100, "c"))),
    "few discrete columns": (BEFORE[DISCRETE], AFTER[DISCRETE]),
    "rows that are often equal": (BEFORE.drop(columns="income"), AFTER.drop(columns="income")),
    "bursts": (BEFORE, AFTER.iloc[np.sort(ROW * 7 % 500)]),
    "customers in runs": (BEFORE.assign(x=ROW // 8 * 37 % 150), AFTER.assign(x=ROW // 8 * 41 % 150)),
    "a flood": (BEFORE, AFTER.iloc[np.where(ROW % 5, ROW, 0)]),
}


@pytest.mark.parametrize(("before", "after"), UNTOUCHED.values(), ids=UNTOUCHED)
def test_the_order_of_time_and_honest_duplicates_are_left_alone(before, after):
    assert [table.notes for table in arranged(before, after)] == [{}, {}]


@pytest.mark.parametrize("copies", [np.tile(ROW, 3), np.repeat(ROW, 3)], ids=["appended", "adjacent"])
@pytest.mark.parametrize("columns", [list(AFTER), ["age", "y"]], ids=["distinct", "discrete"])
def test_a_table_that_was_loaded_three_times_is_the_table(copies, columns):
    before, after = BEFORE[columns].assign(id=ROW), AFTER[columns].iloc[copies].assign(id=np.arange(3 * ROWS))
    assert arranged(before, after)[1].typed.numbers("age").tolist() == AFTER["age"].tolist()


def test_rows_that_came_again_later_are_no_drift_and_their_ids_no_feature():
    again = np.r_[ROW[:300], np.tile(ROW[:200], 5)]
    before, after = (t.assign(key=[f"{n}{i}" for i in ROW]).iloc[again] for n, t in (("a", BEFORE), ("b", AFTER)))
    result = compare(before, after, "y", ignore=["key"])
    assert not result.detected and set(result.to_dict()["rearranged"]) == {"reference", "current"}
    assert list(compare(before, after, "y").left_out) == ["key"]


@pytest.mark.parametrize("key", ["age", "plan"])
def test_a_monitors_reference_table_may_be_sorted_and_loaded_twice(key):
    monitor = Monitor("y", reference=pd.concat([BEFORE.sort_values(key)] * 2), window={"rows": ROWS, "hop": ROWS})
    ready, window, *_ = monitor.update_many(AFTER.assign(income=1.3 * AFTER["income"]))
    assert (ready["rows"], ready["left_out"]) == (ROWS, {})
    assert window["drift"]["covariate"]["detected"] and "apart_from" not in window["drift"]["covariate"]


@pytest.mark.parametrize("clock", [ROW / 7, 1.7e9 + ROW**2], ids=["even", "Unix"])
def test_a_reference_tables_clock_is_no_sort_key(clock):
    assert list(Monitor("y", reference=BEFORE.assign(x=clock)).update_many([])[0]["left_out"]) == ["x"]
