"""`compare` as a pipeline's gate, its filters and slices, and what `replay` prints."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from driftwatch import InputError, compare
from driftwatch.cli.event_order import EventOrder
from driftwatch.cli.where import where_setting
from driftwatch.monitor.events import Event
from driftwatch.outputs.text.commands import promotion_text
from tests.cli.test_commands import run  # noqa: F401
from tests.tables import drifting, of_type, payments, planted, quiet, selected_by

# ruff: noqa: F811


def outcomes_in(path):
    cases = ElementTree.parse(path).find("testsuite").iter("testcase")
    return {case.get("name"): case[0].tag for case in cases if case[0].tag != "system-out"}


@pytest.mark.parametrize(
    ("options", "code", "outcomes", "said"),
    [
        ("--label label", 1, {"concept": "failure", "prior": "failure"}, ""),
        ("--label label --fail-on concept", 1, {"concept": "failure"}, ""),
        ("--label label --fail-on covariate,quality", 0, {}, "passed: concept drift is not set to fail"),
        ("--label label --fail-on prior", 0, {}, "prior changed only as a side effect of concept drift"),
        ("--label label --fail-on performance", 2, {"performance": "error"}, "not judged: no prediction is set"),
        ("--ignore label", 0, {"concept": "skipped", "prior": "skipped"}, ""),
        ("--ignore label --fail-on any --fail-on concept", 2, {"concept": "error", "prior": "skipped"}, "no label"),
    ],
)
def test_the_exit_code_and_both_reports_agree_on_what_fails(run, random, options, code, outcomes, said):
    tables = {"a": quiet(2000, random), "b": planted(quiet(2000, random), random)}
    own_code, out, error = run(f"compare a.csv b.csv --junit j.xml --markdown m.md {options}", **tables)
    assert (own_code, outcomes_in("j.xml")) == (code, outcomes) and said in error
    markdown = Path("m.md").read_text(encoding="utf-8")
    assert markdown.startswith(f"## {'✅❌⚠'[code]}")
    assert ("not judged" in markdown.splitlines()[0].lower()) == bool({"skipped", "error"} & set(outcomes.values()))
    assert "began" not in out + markdown + Path("j.xml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare a.csv a.csv --fail-on concepts", 'Did you mean "concept"?'),
        ("compare a.csv a.csv --junit ./a.csv", "--junit: a.csv is one of the inputs"),
        ("compare *.csv *.csv --markdown a.csv", "--markdown: a.csv is one of the inputs"),
        ("compare a.csv a.csv --html out --markdown ./out", "--markdown: out is also the file of --html"),
        ("compare a.csv a.csv --junit no/j.xml", "there is no folder no"),
        ("compare a.csv a.csv --where plann=basic", 'where: no field "plann" in a.csv. Did you mean "plan"?'),
        ("compare a.csv a.csv --where age>=20 --where plan=gold", "no row of a.csv passes the filter on plan"),
        ("compare a.csv a.csv --where age>=70 --where tenure<=0 --where usage>=1.5", "filters on age and tenure and"),
        ("compare a.csv a.csv --where plan>=2024-03-01", "times written like 2024-03-01, can pass a bound"),
        ("compare a.csv a.csv --slice plann", 'slices: no field "plann" in a.csv'),
        ("replay a.csv --where plann=basic", 'where: no field "plann"'),
        ("replay a.csv --where plan=gold", "no row of a.csv passes the filter on plan"),
        ("replay a.csv --group-by plann", 'group_by: no field "plann"'),
    ],
)
def test_a_wrong_gate_report_or_filter_is_refused_with_its_cause(run, random, line, cause):
    code, out, error = run(line, a=quiet(600, random))
    assert (code, out) == (2, "") and cause in error and error.count("\n") == 1
    assert len(pd.read_csv("a.csv")) == 600


@pytest.mark.parametrize(
    ("conditions", "where"),
    [
        (["a = x, y", "a==z", "a<>w"], {"a": {"in": ["x", "y", "z"], "not": ["w"]}}),
        (["income=>50K,<=50K"], {"income": {"in": [">50K", "<=50K"]}}),
        (['"a=b"!="x, ""y"""'], {"a=b": {"not": ['x, "y"']}}),
        (["n>=5", "n>=-1", "n<=1e3"], {"n": {"min": 5, "max": 1000}}),
        (["at>=2024-03-01", "note="], {"at": {"min": 1709251200}, "note": {"missing": True}}),
    ],
)
def test_conditions_become_the_setting_where(conditions, where):
    assert where_setting(conditions) == where


@pytest.mark.parametrize(
    ("condition", "cause"),
    [("age", "no condition"), ("age>5", "write >="), ("age<=old", "a number"), ('a="x', "quotes"), ("a=x,", "empty")],
)
def test_a_condition_that_cannot_be_read_is_refused(condition, cause):
    with pytest.raises(InputError, match=cause):
        where_setting([condition])


def test_a_filtered_region_selects_its_own_rows_from_the_whole_table(run, random):
    before, after = quiet(4000, random), planted(quiet(4000, random), random, 0.9)
    result = compare(before, after, "label", where={"AGE": {"min": 40}}, slices=["plan"])
    region, document = result.regions[0], result.to_dict()
    inside = after.index[region.mask(after)].tolist()
    assert len(inside) == round(region.share.current * (after["age"] >= 40).sum()) > 100
    assert selected_by(region.sql, after) == inside == selected_by(document["regions"][0]["sql"], after)
    out = run("compare a.csv b.csv --label label --where age>=40 --slices plan", a=before, b=after)[1]
    assert out == f"{result!r}\n"
    (basic,) = [line.split() for line in out.splitlines() if line.startswith("plan = basic")]
    assert basic[3] == f"{((after['age'] >= 40) & (after['plan'] == 'basic')).sum():,}"


def test_the_column_of_a_slice_is_found_in_any_letter_case(random):
    table = quiet(300, random).rename(columns=str.upper)
    assert compare(table, table, slices=["plan"]).to_frame("slices")["rows_current"].sum() == 300


def test_compare_lists_the_drifted_features_first_and_counts_the_rest(run, random):
    before, after = (pd.DataFrame(random.normal(size=(1000, 30))).add_prefix("x") for _ in range(2))
    after["x17"] += 1
    lines = run("compare a.csv b.csv", a=before, b=after)[1].splitlines()
    heading, first, *_, last = (line.split() for line in lines[-7:])
    assert heading == ["feature", "distance", "ordinary", "PSI", "drifted"]
    assert (first[0], first[-1], " ".join(last)) == ("x17", "yes", "and 25 more, of which none drifted")


def test_replay_ends_with_each_groups_features_and_slices_and_resolves_at_the_worst(run, random):
    table = pd.concat([drifting(random, 2000, 3000), quiet(3000, random)]).drop(columns="at").assign(shop="north")
    options = "--label label --reference 2000 --window 1000 --hop 500 --group-by shop --slice plan --where age>=20"
    code, out, _ = run(f"replay a.csv {options}", a=table)
    story, tables = out.split("in the last window (at row 7,500):")
    assert code == 0 and "\nfeature " in tables and "\nplan = basic " in tables
    worst = story.split("replay/north: resolved concept")[1].splitlines()[1]
    assert "at its worst (at row " in worst and float(worst.rpartition("-> ")[2].rstrip("%")) > 85


def test_with_late_labels_replay_prints_each_event_when_it_became_known(run, random):
    records, outcomes = payments(75, random, per_day=60)
    line = "replay r.csv --label label --outcomes o.csv --key key --time at --outcome-time known --wait 30d"
    line += " --reference 14d --window 14d --hop 7d"
    events = list(map(json.loads, run(f"{line} --json", r=records, o=outcomes)[1].splitlines()))
    known, times = (pd.to_datetime([each[key] for each in events], format="ISO8601") for key in ("known", "time"))
    assert known.is_monotonic_increasing and not times.is_monotonic_increasing
    assert {(each["lane"], late.days) for each, late in zip(events, known - times, strict=True)} == {
        ("arrival", 0),
        ("labelled", 30),
    }
    ready = of_type(events, "reference_ready")[1]
    (text,) = [each for each in run(line)[1].splitlines() if "for concept and prior" in each]
    assert text.startswith(ready["known"][:10]) and f"[records up to {ready['time'][:10]}" in text


def test_a_line_is_held_until_both_lanes_have_passed_it_and_an_incident_keeps_its_order():
    order = EventOrder(wait=100)

    def due_after(*events):
        for line, lane, time, more in events:
            order.hold(line, order.known(Event("window", "m", 0, time, {"lane": lane, **more})))
        return list(order.due())

    assert due_after(("a", "arrival", 110, {}), ("c", "arrival", 150, {"incident": "i"})) == []
    assert due_after(("b", "labelled", 20, {})) == ["a", "b"]
    assert due_after(("d", "labelled", 40, {"incident": "i"})) == []
    assert list(order.due(is_over=True)) == ["c", "d"]


def test_a_promotion_gives_its_span_in_words():
    effect = {"dry_run": True, "version": 2, "rows": 9000, "span": "47514312s", "source": "a file"}
    effect |= {key: [] for key in ("added", "removed", "retyped", "resolves")}
    assert promotion_text([effect]) == "would become version 2: 9,000 records over about 550 days, from a file"
