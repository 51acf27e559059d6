import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from driftwatch import Monitor, compare
from driftwatch.api.regions import bound
from driftwatch.errors import InputError
from driftwatch.regions.findings import Finding, Hypothesis
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Interval, OneOf
from driftwatch.rules.scope import Scope
from driftwatch.rules.selection import in_places
from driftwatch.rules.union import BoxUnion
from driftwatch.table.filters import Match
from driftwatch.table.frames import rows_of
from driftwatch.table.layout import Layout
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.settings import ColumnSettings
from tests.databases import Databases


def records_of(random, size, has_changed):
    """The label of northern records turns for those of one agent, whose name may not be shown."""
    records = []
    for number in range(size):
        agent, tenant = random.choice(["Maria Gonzalez", "Tom Smith", "Ann Lee"]), random.choice(["north", "south"])
        turns = has_changed and agent == "Maria Gonzalez" and tenant == "north"
        record = {"id": number, "user": {"agent": str(agent), "age": int(random.integers(70))}, "tenant": str(tenant)}
        records.append(
            record | {"test": bool(random.random() < 0.2), "label": bool(random.random() < 0.1 + 0.8 * turns)}
        )
    return records


def test_a_monitor_marks_an_incidents_rows_of_its_group_with_hidden_values(random):
    sizes = {"reference": {"rows": 1000}, "window": {"rows": 600, "hop": 300}}
    monitor = Monitor("label", group_by="tenant", where={"test": False}, ignore=["id"], **sizes)
    monitor.update_many(records_of(random, 3000, False) + (later := records_of(random, 4000, True)))
    (incident,) = (each for each in monitor.incidents if each["kind"] == "concept")
    assert "<hidden>" in incident["regions"][0]["rule"]
    wanted = [
        own["user"]["agent"] == "Maria Gonzalez" and own["tenant"] == "north" and not own["test"] for own in later
    ]
    assert monitor.mask(incident, later).tolist() == wanted
    assert monitor.mask(incident["incident"], pl.DataFrame(later)).tolist() == wanted
    with pytest.raises(InputError, match="no open incident is called concept-0"):
        monitor.mask("concept-0", later)


def test_a_regions_mask_and_sql_select_the_same_rows(random, tmp_path):
    before = records_of(random, 2000, False)
    after = [each | {"label": each["label"] or each["user"]["age"] > 50} for each in records_of(random, 2000, False)]
    found = compare(before, after, "label", ignore=["id", "test"]).regions[0]
    schema = learn_schema(raw := rows_of(before), ColumnSettings(label="label"), "the table")
    region = bound(
        found, schema, Scope({"test": Match.model_validate(False)}, layout=Layout().seen(raw, None, ["test"]))
    )
    wanted = [each["id"] for each in after if each["user"]["age"] > 50 and not each["test"]]
    for table in (after, pd.DataFrame(after), pl.DataFrame(after), pa.Table.from_pylist(after)):
        assert np.flatnonzero(region.mask(table)).tolist() == wanted
    databases = Databases(after, tmp_path)
    assert databases.ids("duckdb", region.sql) == databases.ids("sqlite", region.sql_in("sqlite")) == wanted
    assert region.to_dict() == found.to_dict() and region.to_dict()["sql"] == '"user.age" > 50'
    with pytest.raises(InputError, match="dialect: must be one of"):
        region.sql_in("oracle")
    assert bound(placeless := Finding(Hypothesis("prior"), 0, 0, 0, 0, 0, None), schema, Scope()) is placeless


def test_cells_are_read_as_the_reference_was_or_else_as_the_condition_needs():
    schema = learn_schema(rows_of([{"plan": "Basic"}, {"plan": "Plus"}] * 50), ColumnSettings(), "the table")
    box = Box((OneOf(column="plan", values=frozenset(["Basic"])), Interval(column="age", low=30)))
    raw = rows_of([{"PLAN": "basic", "age": "31"}, {"PLAN": "plus", "age": "31"}, {"PLAN": "Basic", "age": "?"}])
    assert in_places(raw, [BoxUnion((box,))], schema).tolist() == [True, False, False]


def test_times_that_a_monitor_converts_are_not_taken_for_unix_seconds():
    monitor = Monitor("label", time="day")
    monitor.update_many([{"day": 20240301 + n // 20, "x": n % 7, "label": n % 2} for n in range(200)])
    assert monitor._pipeline.layout.time == "other"
