import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from driftwatch.cli.main import main
from driftwatch.config.loading import load_config
from driftwatch.sources import demo as demo_stream
from tests.tables import PLANTED, drifting, of_type, payments, planted, quiet


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a command line, and returns its exit code, output and errors. Keywords are tables, saved as NAME.csv."""
    monkeypatch.chdir(tmp_path)

    def run(line, **tables):
        for name, table in tables.items():
            table.to_csv(f"{name}.csv", index=False)
        monkeypatch.setattr(sys, "argv", ["driftwatch", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


@pytest.mark.soak
def test_the_demo_calls_the_traffic_covariate_and_then_names_the_planted_region():
    demo = subprocess.run([sys.executable, "-m", "driftwatch", "demo"], capture_output=True, text=True, check=True)
    calm, traffic, concept, retrained, inverted = demo.stdout.split("== Act")[1:]
    assert "OPENED" not in calm
    assert traffic.count("OPENED") == 1 and "OPENED covariate" in traffic
    assert concept.count("OPENED") == 2 and "OPENED concept" in concept and "OPENED performance" in concept
    assert "OPENED" not in retrained and "version v2 has helped" in retrained and "resolved performance" in retrained
    assert "OPENED performance" in inverted and "under version v3, estimated" in inverted
    assert all(condition in concept for condition in demo_stream.PLANTED_RULE.split(" and "))


def test_help_does_not_load_the_heavy_layers():
    program = "import sys, driftwatch.cli.main; assert not {'numpy', 'numba', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_compare_exits_0_without_drift_and_1_with_it(run, random, tmp_path):
    assert run("compare a.csv b.csv --label label", a=quiet(3000, random), b=quiet(3000, random))[0] == 0
    code, out, _ = run(
        "compare a.csv b.csv --label label --json --html out.html", b=planted(quiet(3000, random), random)
    )
    rule = json.loads(out)["regions"][0]["rule"]
    assert code == 1 and set(rule.split(" and ")) == set(PLANTED.split(" and "))
    assert rule.replace("<", "&lt;") in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare a.csv nowhere.csv", "nowhere.csv: no such file"),
        ("compare a.csv a.csv --label lable", 'no field "lable" in a.csv. Did you mean "label"?'),
        ("compare a.csv empty.csv", "empty.csv: has no rows"),
        ("compare a.csv other.csv", "no feature in common"),
        ("compare a.csv dotted.csv --label label", "the labels share no values"),
        ("compare a.csv a.csv --html a.csv", "is one of the inputs"),
        (
            "compare a.csv a.csv --type age=int",
            "types.age: must be 'vector', 'text', 'number', 'category' or 'boolean'",
        ),
        ("replay a.csv --label lable", 'no field "lable" in a.csv'),
        ("replay a.csv --reference-rows 5000", "ends too soon: its 600 rows are 12% of the reference"),
        ("replay a.csv --time income", 'is not in the order of "income"'),
        ("replay a.csv --window 1h", "a `span` needs times"),
        ("replay a.csv --label y --outcomes late.csv --key age --default x", "no outcome matches a row of a.csv"),
        ("init", "give a FILE or --topic"),
        ("run --config nowhere.yaml", "nowhere.yaml: No such file or directory"),
    ],
)
def test_wrong_input_exits_2_with_one_line_that_names_the_cause(run, random, tmp_path, line, cause):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "late.csv").write_text("age,y\np30,yes\n")
    table = quiet(600, random)
    code, _, error = run(
        line, a=table, other=pd.DataFrame({"z": [1, 2]}), dotted=table.assign(label=table["label"] + ".")
    )
    assert code == 2 and cause in error and error.count("\n") == 1


@pytest.mark.soak
def test_replay_ends_with_pages_a_week_and_the_time_in_an_incident(run, random, tmp_path):
    table = drifting(random, 6000, 6000)
    table["at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index * 86.4, "s")
    code, out, _ = run(
        "replay a.csv --label label --time at --reference 4d --window 2d --hop 12h --html out.html", a=table
    )
    assert code == 0 and "2024-01-08 11:58  OPENED concept" in out
    assert "pages: 1 (0.88 a week)" in out and "in an incident: 56% of the time" in out
    assert "pages: 1" in (tmp_path / "out.html").read_text()


def test_replay_counts_the_rows_after_its_last_window_and_names_times_that_run_backwards(run, random):
    times = pd.date_range("2024-01-01", periods=450, freq="3h")
    table = pd.DataFrame({"x": random.random(450), "at": times})
    out = run("replay a.csv --time at --reference 200 --window 200 --hop 200", a=table)[1]
    assert "the last 50 rows were not judged" in out
    back = times[::-1]
    table = table.assign(day=back.strftime("%d/%m/%Y"), unix=back.as_unit("s").astype("int64"))
    out = run("replay a.csv --reference 250 --window 200", a=table)[1]
    assert [line.split()[0] for line in out.splitlines() if "newest first" in line] == ["day", "unix"]
    assert "the last row" not in out and "rows were not judged" not in out


@pytest.mark.parametrize(
    "timing", ["", pytest.param("--time at --outcome-time known --wait 30d", marks=pytest.mark.soak)]
)
def test_replay_joins_a_file_of_late_labels(run, random, timing):
    records, outcomes = payments(90, random, changed_from=30, threshold=lambda day: 9)
    options = (
        f"--label label --outcomes o.csv --key key --default stayed --reference 5000 --window 3000 --json {timing}"
    )
    _, out, _ = run(
        f"replay r.csv {options}",
        r=records[:24_000] if not timing else records,
        o=outcomes.sample(frac=1, random_state=0),
    )
    assert [event["kind"] for event in of_type(map(json.loads, out.splitlines()), "incident_opened")] == ["concept"]


def test_init_prints_a_config_that_loads_and_replays_whatever_the_columns_are_called(run, random, tmp_path):
    names = {"label": "no", "age": "a: ${b}\n#c", "at": "${WHEN}"}
    (tmp_path / "c.yaml").write_text(run("init a.csv --label no", a=drifting(random).rename(columns=names))[1])
    ((monitor, _),) = load_config(tmp_path / "c.yaml")[1].named.values()
    assert (monitor.name, monitor.label, monitor.time) == ("a", "no", "${WHEN}")
    assert "OPENED concept" in run("replay a.csv --config c.yaml --reference-rows 4000 --window-rows 2000")[1]


def test_trees_are_grown_shown_and_compared(run, random, tmp_path):
    for name, table in {"a": quiet(4000, random), "b": planted(quiet(4000, random), random, 0.9)}.items():
        (tmp_path / f"{name}.json").write_text(run(f"grow {name}.csv --label label", **{name: table})[1])
    assert json.loads(run("grow a.csv --label label --learner hoeffding")[1])["nodes"]
    assert "then churned" in run("show-tree b.json")[1]
    assert run("show-tree b.json --svg")[1].startswith("<svg")
    assert "tenure" in run("similarity a.json b.json")[1]
    for options, masses in {"": "histograms", "--samples a.csv b.csv": "counted", "--masses volume": "volume"}.items():
        result = json.loads(run(f"similarity a.json b.json --json {options}")[1])
        assert result["masses"] == masses and 0.6 < result["conditional"] < 0.99
    assert json.loads(run("similarity a.json a.json --data b.csv --json")[1])["agreement"] == pytest.approx(1)
    code, _, error = run("similarity a.json b.csv")
    assert code == 2 and "b.csv" in error


def test_a_terminal_without_a_rules_characters_gets_escapes(tmp_path):
    for name, label in (("1", "no"), ("2", "s\u00ed")):
        rows = (f"{row % 7},{label if row % 7 < 2 else ('no', 's' + chr(0xED))[row % 2]}\n" for row in range(600))
        (tmp_path / f"{name}.csv").write_text("x,label\n" + "".join(rows), encoding="utf-8")
    command = [sys.executable, "-m", "driftwatch", "compare", *map(str, sorted(tmp_path.iterdir())), "--label", "label"]
    result = subprocess.run(
        [*command, "--show", "label"],
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Traceback" not in result.stderr and "\\x" in result.stdout
