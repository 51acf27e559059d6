import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from random import Random

import numpy as np
import pytest
import sqlglot
from sqlglot import exp

from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Interval, OneOf
from driftwatch.rules.scope import DIALECTS, Scope
from driftwatch.rules.selection import in_places
from driftwatch.rules.union import BoxUnion
from driftwatch.rules.written_rules import rewritten, values_in
from driftwatch.table.filters import Match, matches
from driftwatch.table.flattening import rows_of_records
from driftwatch.table.layout import OTHER_TIME, Layout
from driftwatch.table.parsing.times import times_in
from tests.databases import Databases, postgres

pytestmark = pytest.mark.xdist_group("scope")

START = 1_709_251_200
ODD_NAME, ODD_KEY = "a \"b\" `c` 'd' \\ ? %s", "k\"'\\ é.x"
ODD_VALUES = ["O'Hare", 'say "hi"', "back\\slash\\", "`tick`", "?", "%s", "${env:HOME}", "東京", "a\nb", "'; --", "17"]
NUMBERS = ["emp.var.rate", "user.income", "user.home.rooms", f"value.{ODD_KEY}.n"]
TEXTS = [ODD_NAME, "user.plan", f"value.{ODD_KEY}.t"]
TRUTHS = ["flag", "user.is_new"]
TIMES = ["seconds", "meta.milliseconds", "microseconds", "nanoseconds", "zoned", "meta.zoned", "plain", "digits"]


def record_of(number, random):
    def maybe(value):
        return None if random.random() < 0.15 else value

    def text():
        return maybe(random.choice(ODD_VALUES))

    milliseconds = START * 1000 + number * 600_125
    moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    zoned = moment.astimezone(timezone(timedelta(hours=random.choice([0, 2, -7])))).isoformat()
    user = {"income": maybe(random.random() / 3), "plan": text(), "is_new": maybe(random.random() < 0.5)}
    return {
        "id": number,
        "emp.var.rate": maybe(random.gauss(0, 1e-4)),
        ODD_NAME: text(),
        "flag": maybe(random.random() < 0.5),
        "tenant": maybe(random.randrange(3)),
        "amount": maybe(random.choice(["1", "2.5", "-3", "1e1", "n/a", "", " ", "12abc"])),
        "user": maybe(user | {"home": maybe({"rooms": random.randrange(5)}), "zip": random.choice([17, 18])}),
        "value": {ODD_KEY: {"n": maybe(random.random()), "t": text()}},
        "seconds": milliseconds / 1000,
        "microseconds": milliseconds * 1000,
        "nanoseconds": milliseconds * 10**6,
        "digits": str(milliseconds),
        "zoned": maybe(zoned),
        "plain": moment.replace(tzinfo=None).isoformat(timespec="milliseconds"),
        "meta": {"milliseconds": milliseconds, "zoned": zoned},
    }


RECORDS = [record_of(number, Random(number)) for number in range(300)]
RAW = rows_of_records(RECORDS)


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    with postgres() as psql:
        yield Databases(RECORDS, tmp_path_factory.mktemp("records"), psql)


def scope_of(where=(), group=None, time=None):
    where = {name: Match.model_validate(test) for name, test in dict(where).items()}
    return Scope(where, group, time, Layout().seen(RAW, time, [*where, *(group or ())[:1]]))


def place_of(*conditions):
    return BoxUnion((Box(conditions),))


def check(databases, scope, places=(), since=None, until=None):
    """Asserts that each database selects what Python does, and gives the number of those rows."""
    inside = matches(scope.where, RAW) & in_places(RAW, places, None)
    if scope.group:
        inside &= RAW.categories(scope.group[0]).lookup(scope.group[1].__eq__, False)
    if since is not None:
        inside &= times_in(RAW.column(scope.time)) >= since
    if until is not None:
        inside &= times_in(RAW.column(scope.time)) < until
    for dialect, clause in scope.queries([place.sql for place in places], since, until).items():
        assert isinstance(sqlglot.parse_one(f"SELECT 1 FROM t WHERE {clause}", read=dialect), exp.Select)
        if dialect in ("duckdb", "sqlite", "postgres"):
            assert databases.ids(dialect, clause) == np.flatnonzero(inside).tolist(), (dialect, clause)
    return inside.sum()


@pytest.mark.parametrize(
    "where",
    [
        {"tenant": [1, "2.0", "abc", "01"]},
        {"tenant": {"not": [1, "abc"]}},
        {"tenant": {"min": 1, "max": 1.5}},
        {"flag": {"not": True}},
        {"user.is_new": [False, "maybe"]},
        {"user.is_new": {"min": 1}},
        {"amount": {"min": -3, "max": 2.5}},
        {"amount": {"missing": True}},
        {"amount": {"missing": False, "not": ["n/a", None]}},
        {"user.plan": {"not": ODD_VALUES[:5]}, ODD_NAME: ODD_VALUES[3:]},
        {"user.home.rooms": {"missing": True}},
        {"zoned": {"min": START + 3600}, "plain": {"max": START + 86_400}},
    ],
    ids=str,
)
def test_a_filter_selects_what_it_does_in_python(databases, where):
    assert 0 < check(databases, scope_of(where)) < len(RECORDS)


@pytest.mark.parametrize("time", TIMES)
def test_the_start_of_the_times_is_included_and_their_end_is_not(databases, time):
    since, until = RECORDS[41]["seconds"], RECORDS[203]["seconds"]
    if time == "nanoseconds":  # a float cannot hold them, so no bound falls exactly on one
        since, until = since - 1e-3, until - 1e-3
    assert 100 < check(databases, scope_of(time=time), (), since, until) <= 203 - 41


def test_a_category_that_is_written_as_a_number(databases):
    for name, value in (("user.zip", "17"), ("user.home.rooms", "2")):
        assert check(databases, scope_of(), [place_of(OneOf(column=name, values=frozenset([value])))]) > 0
    assert scope_of().queries(["\"zip\" = '17'"], None, None)["bigquery"] == "CAST(`zip` AS STRING) = '17'"


def random_condition(name, random):
    missing, cells = random.random() < 0.4, RAW.column(name)
    if name in NUMBERS:
        low, high = sorted(random.sample(cells.present.tolist(), 2))
        sides = [Interval(column=name, low=low), Interval(column=name, low=low, high=high), Interval(column=name)]
        return replace(random.choice([*sides, Interval.exactly(name, high)]), missing=missing)
    values = random.sample(sorted(cells.counts()), 1 if name in TRUTHS else random.randrange(6))
    negated = random.random() < 0.6
    return OneOf(column=name, values=frozenset(values), negated=negated, missing=missing, boolean=name in TRUTHS)


def test_random_regions_filters_groups_and_times(databases):
    random, sizes = Random(1), []
    for _ in range(40):
        boxes = [
            Box(tuple(random_condition(name, random) for name in random.sample(NUMBERS + TEXTS + TRUTHS, 2)))
            for _ in range(3)
        ]
        places = random.sample([BoxUnion(tuple(boxes[:2])), BoxUnion((boxes[2],))], random.randint(1, 2))
        filters = {name: {"not": random.sample(ODD_VALUES, 2)} for name in TEXTS} | {"user.income": {"min": 0.1 / 3}}
        groups = [None, ("tenant", "1"), ("user.is_new", "true"), ("user.plan", random.choice(ODD_VALUES))]
        scope = scope_of(random.sample(list(filters.items()), 1), random.choice(groups), random.choice(TIMES))
        sizes.append(check(databases, scope, places, START + random.randrange(50_000) + 0.3, None))
        untimed = databases.ids("duckdb", scope.queries([places[0].sql], None, None)["duckdb"])
        assert databases.ids("duckdb", scope.sql(places[0].sql)) == untimed
    assert np.count_nonzero(sizes) > 30


def test_the_short_form_runs_in_sqlite_if_nothing_is_nested(databases):
    scope = scope_of({ODD_NAME: {"not": "?"}, "amount": {"missing": False}}, ("tenant", "2"))
    place = place_of(Interval(column="emp.var.rate", low=0))
    assert len(databases.ids("sqlite", scope.sql(place.sql))) == check(databases, scope, [place]) > 0


@pytest.mark.parametrize("dialect", DIALECTS)
def test_odd_names_and_values_stay_text(dialect):
    clause = scope_of({ODD_NAME: ODD_VALUES}).queries([], None, None)[dialect]
    test = sqlglot.parse_one(clause.replace(r"$\{", "${"), read=dialect)
    assert (test.this.name, [each.name for each in test.expressions]) == (ODD_NAME, ODD_VALUES)
    assert dialect != "spark" or "${" not in clause


def test_how_each_warehouse_reads_a_nested_field_and_a_time():
    queries = scope_of(time="zoned").queries(['"user.income" > 5'], START, None)
    time = "'2024-03-01 00:00:00+00:00'"
    assert queries["snowflake"] == (
        f"""CAST("ZONED" AS TIMESTAMPTZ) >= CAST({time} AS TIMESTAMPTZ) AND CAST("USER"['income'] AS DOUBLE) > 5"""
    )
    assert queries["bigquery"] == f"CAST(`zoned` AS TIMESTAMP) >= CAST({time} AS TIMESTAMP) AND `user`.`income` > 5"
    assert queries["spark"] == queries["bigquery"]
    assert scope_of({"amount": {"min": 1}}).queries([], None, None)["spark"] == "TRY_CAST(`amount` AS DOUBLE) >= 1"


def test_hidden_values_are_parameters_in_every_dialect():
    where = {"user.plan": ["basic", "Maria"], "user.income": {"min": 123456789, "max": 1e10}}
    scope = scope_of(where, ("tenant", None)).hiding(lambda _, value: value not in ("Maria", 123456789))
    for dialect, clause in scope.queries(['"user.is_new" = ?'], None, None).items():
        assert "basic" in clause and "Maria" not in clause and "123456789" not in clause
        assert len(list(sqlglot.parse_one(clause, read=dialect).find_all(exp.Placeholder))) == clause.count("?") == 4


def test_a_scoped_clause_can_be_redacted_again():
    sql = scope_of({"amount": {"min": 2}}).sql("\"user.plan\" = 'a'")
    assert list(values_in(sql)) == [("amount", [2.0]), ("user.plan", ["a"])]
    _, hidden = rewritten("user.plan = a", sql, ["amount", "user.plan"], str)
    assert hidden == 'CAST("amount" AS DOUBLE) >= ? AND "user"."plan" = ?'


def test_times_that_no_database_reads_are_left_to_the_reader():
    assert Scope().queries([], START, None)["duckdb"] == "1 = 1"
    scope = Scope(time="day", layout=Layout(time=OTHER_TIME))
    assert scope.queries([], START, None)["postgres"] == "1 = 1 /* add that the time is >= 2024-03-01T00:00:00Z */"


def test_the_short_form_does_not_load_sqlglot():
    code = (
        "from driftwatch.rules.scope import *; import sys; print(Scope().sql('\"a.b\" = ?'), 'sqlglot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == '"a.b" = ? False\n'
