"""The commands on files of logged messages."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

from benchmarks.model import scored
from benchmarks.payloads import FORMATS, batches_of, encoded, requests_of, responses_of
from tests.cli.test_commands import run  # noqa: F401
from tests.models import CLASSES, animals, noise_in

OWN = FORMATS["open_inference, a tensor a column"]


def save(name, messages):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_bytes(b"\n".join(map(encoded, messages)) + b"\n")


@pytest.fixture
def table(random):
    late = scored(2000, random)
    return pd.concat([scored(2000, random), noise_in(late, late["x"] > 0, random)], ignore_index=True)


def test_compare_holds_logs_against_a_training_table_however_they_are_saved(run, table):  # noqa: F811
    expected = run("compare a.csv b.csv --label label --prediction score --json", a=table[:2000], b=table[2000:])
    requests, responses = requests_of(table[2000:].drop(columns="score"), OWN), responses_of(table["score"][2000:], OWN)
    save("in.jsonl", requests), save("out.log", responses[::-1]), save("both/00/1.jsonl", responses + requests)
    Path("array.json").write_text(json.dumps(list(map(json.loads, requests)), indent=1))
    Path("in.jsonl.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + b"\r\n\r\n".join(requests)))
    options = "--label label --prediction score --json --payload open_inference --responses"
    for current, answers in (
        ("in.jsonl", "out.log"),
        ("both", "both"),
        ("array.json", "out.log"),
        ("in.jsonl.gz", "out.log"),
    ):
        assert run(f"compare a.csv {current} {options} {answers}") == expected and expected[0] == 1
    assert "--payload open_inference" in run("compare a.csv in.jsonl --label label")[2]
    assert "--responses FILE" in run("compare both both --prediction score --payload open_inference")[2]
    assert (
        'Did you mean "score"?'
        in run("compare both both --prediction scor --payload open_inference --responses both")[2]
    )


def test_replay_joins_three_files_and_says_what_it_has_passed_over(run, table):  # noqa: F811
    options = "--label label --prediction score --reference 1500 --window 1000 --json"
    expected = run(f"replay a.csv {options}", a=table)[1]
    requests = requests_of(table.drop(columns=["score", "label"]), OWN)
    (
        save("in.jsonl", [*requests[:9], requests[9][:40], *requests[9:]]),
        save("out.jsonl", responses_of(table["score"], OWN)),
    )
    save("labels.jsonl", [{"id": key, "label": rows["label"].tolist()} for rows, key in batches_of(table, 32)])
    code, out, error = run(
        f"replay in.jsonl {options} --payload open_inference --responses out.jsonl --outcomes labels.jsonl --key id"
    )
    assert (code, out) == (0, expected.replace("a.csv", "in.jsonl")) and "incident_opened" in out
    assert "1 messages of in.jsonl gave no rows: not_json" in error


def test_init_reads_a_capture_with_a_score_for_each_class(run, random):  # noqa: F811
    def capture(rows, key):
        parts = {"endpointInput": rows[["x", "y", "label"]], "endpointOutput": rows[CLASSES]}
        data = {name: {"encoding": "CSV", "data": own.to_csv(header=False, index=False)} for name, own in parts.items()}
        return {"captureData": data, "eventMetadata": {"eventId": key, "inferenceTime": "2024-03-01T10:00:00Z"}}

    save("capture.jsonl", [capture(*each) for each in batches_of(animals(400, random), 4)])
    code, out, error = run("init capture.jsonl --label kind --columns x,y,kind")
    assert code == 0, error
    (monitor,) = yaml.safe_load(out)["monitors"]
    assert monitor["payload"] == {"format": "sagemaker", "columns": ["x", "y", "kind"]}
    assert monitor["prediction"] == {"score": {name: f"output.{at}" for at, name in enumerate(CLASSES)}}
    assert monitor["time"] == "eventMetadata.inferenceTime"


def test_init_finds_a_list_of_rows_and_responses_of_another_shape(run, table):  # noqa: F811
    parts = list(batches_of(table[:400], 8))
    save(
        "in.jsonl",
        [
            {"call": key, "shop": "a", "data": {"items": rows.drop(columns="score").to_dict("records")}}
            for rows, key in parts
        ],
    )
    save("out.jsonl", [{"call_id": key, "scores": rows["score"].tolist()} for rows, key in parts])
    code, out, error = run("init in.jsonl --label label --responses out.jsonl")
    assert code == 0, error
    (monitor,) = yaml.safe_load(out)["monitors"]
    assert (monitor["payload"], monitor["prediction"]) == ({"rows": "data.items"}, "scores")
    assert monitor["responses"] == {"key": "call_id", "record_key": "call", "wait": "1m", "payload": {"rows": "scores"}}


def test_init_tells_seldons_responses_from_its_requests_in_one_file(run, table):  # noqa: F811
    own, inputs = FORMATS["seldon"], table[:400].drop(columns="score")
    pairs = zip(requests_of(inputs, own, 8), responses_of(table["score"][:400], own, 8), strict=True)
    save("log.jsonl", [message for pair in pairs for message in pair])
    code, out, error = run("init log.jsonl --label label")
    assert code == 0, error
    (monitor,) = yaml.safe_load(out)["monitors"]
    assert (monitor["responses"], monitor["prediction"]) == (
        {"key": "id", "wait": "1m"},
        "score",
    ) and "first 400 rows" in out
