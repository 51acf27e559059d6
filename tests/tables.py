"""Tables with a known truth, and ways to look at results."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd

from benchmarks import streams
from driftwatch.table.frames import rows_of
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.settings import ColumnSettings

PLANTED = "plan = basic and tenure <= 14"


def quiet(rows, random):
    return streams.drift_free("independent", rows, random)


def planted(table, random, turned=0.6):
    return turn(table, (table["plan"] == "basic") & (table["tenure"] <= 14), random, turned)


def turn(table, inside, random, turned=0.6):
    return table.assign(label=table["label"].mask(inside & (random.random(len(table)) < turned), "churned"))


def shifted(rows, random, by=0.8):
    """Longer tenures, with P(C|A) as before."""
    scores = random.normal(size=(rows, streams.WIDTH))
    scores[:, 2] += by
    return streams.customers(scores)


def typed(table, **settings):
    raw = rows_of(table)
    schema = learn_schema(raw, ColumnSettings(**settings), "the table")
    return schema, schema.read(raw)


def causes(result):
    return {kind for kind, verdict in result.drift.items() if verdict.detected and not verdict.explained_by}


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def selected_by(sql, table):
    """The rows that SQLite and DuckDB pick, which must be the same."""
    table = table.assign(row_number=np.arange(len(table)))
    query = f"SELECT row_number FROM t WHERE {sql} ORDER BY 1"
    with duckdb.connect() as duck:
        duck.register("t", table)
        by_duckdb = duck.execute(query).fetchall()
    lite = sqlite3.connect(":memory:")
    table.to_sql("t", lite, index=False)
    assert lite.execute(query).fetchall() == by_duckdb
    lite.close()
    return [row for (row,) in by_duckdb]


def drifting(random, calm=7000, changed=5000):
    """Quiet, then the planted change. `at` is a second a row."""
    table = pd.concat([quiet(calm, random), planted(quiet(changed, random), random, 0.9)], ignore_index=True)
    return table.assign(at=1_700_000_000 + np.arange(len(table)))


def payments(days, random, per_day=400, threshold=lambda day: 2.5, changed_from=np.inf):
    """Records, and outcomes in the order of their times: `stayed` is known in an hour, `churned` in 20 to 30 days."""
    table = quiet(days * per_day, random)
    day = np.sort(random.uniform(0, days, len(table)))
    table = turn(table, (day >= changed_from) & (table["plan"] == "basic") & (table["tenure"] <= 14), random, 0.9)
    table = table.assign(at=1_700_006_400 + day * 86_400, key=[f"p{number}" for number in range(len(table))])
    table["status"] = np.where(-table["usage"] > threshold(day), "declined", "approved")
    delay = np.where(table["label"] == "churned", random.uniform(20, 29.9, len(table)) * 86_400, 3600)
    outcomes = table.assign(known=table["at"] + delay, hint=table["label"])[table["status"] == "approved"]
    outcomes = outcomes[outcomes["known"] < table["at"].max()].sort_values("known")
    return table.drop(columns="label"), outcomes[["key", "known", "label", "hint"]]
