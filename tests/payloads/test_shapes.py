"""The rows that each shape of message gives, and the reason where it gives none."""

import base64
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.payloads import raw_protobuf, tensor
from driftwatch import Monitor
from driftwatch.config.stream_settings import StreamSettings
from driftwatch.errors import InputError
from driftwatch.sources.payloads.blocks import MAX_BATCH_ROWS, MAX_PAYLOAD_BYTES
from driftwatch.sources.payloads.reading import MessageReader
from driftwatch.sources.payloads.recognition import payload_of
from driftwatch.table.settings import ColumnSettings
from tests.payloads.logs import cells_of
from tests.soak import IS_SOAK

AB = {"columns": ["a", "b"]}
OPEN, OPEN_AB = "open_inference", {"format": "open_inference", **AB}
TWO_ROWS = {"a": [1, 3], "b": [2, 4]}


class Record(NamedTuple):
    value: object
    key: bytes | None = None
    headers: tuple = ()


def inputs(*tensors, **more):
    return {"inputs": list(tensors), **more}


def capture(data, encoding="CSV", output=None):
    parts = {"endpointInput": {"data": data, "encoding": encoding}}
    return {"captureData": parts | ({"endpointOutput": {"data": output, "encoding": encoding}} if output else {})}


def read(messages, payload, **settings):
    reader = MessageReader(StreamSettings(payload=payload, **settings).unpacking())
    rows = reader.rows_of(messages)
    names = [name for name in rows.columns if not name.startswith("\0") and not rows.column(name).missing.all()]
    return {name: [cell for (cell,) in cells_of(rows, [name])] for name in names}, dict(reader.skipped)


@pytest.mark.parametrize(
    ("payload", "message", "expected"),
    [
        (OPEN, inputs(tensor("x", [1, 2, 3, 4], [2, 2])), {"x.0": [1, 3], "x.1": [2, 4]}),
        (OPEN_AB, inputs(tensor("x", [[1, 2], [3, 4]], [-1, 2])), TWO_ROWS),
        (OPEN_AB, inputs(tensor("x", [1, 2, 3, 4], [2, 1, 2])), TWO_ROWS),
        (OPEN_AB, inputs(tensor("x", [1, 2], [2])), {"a": [1], "b": [2]}),
        (OPEN_AB, inputs(tensor("b", [2, 4], [2]), tensor("a", [1, 3], [2, 1])), TWO_ROWS),
        (OPEN_AB, inputs(tensor("x", [1, 2, 3, 4], [2, 2]), tensor("k", [7], [1])), TWO_ROWS | {"k": [7, 7]}),
        (OPEN, inputs(tensor("a", [1], [1]), tensor("photo", [0] * 12, [1, 2, 2, 3])), {"a": [1], "photo": ["[...]"]}),
        (OPEN, inputs(tensor("a", [0.10000000149011612, 0.123456789], [2, 1], "FP32")), {"a": [0.1, 0.123456789]}),
        (OPEN, inputs(tensor("u", ['{"age":3}'], [1]) | {"parameters": {"content_type": "pd_json"}}), {"u.age": [3]}),
        (OPEN, raw_protobuf({"a": np.float16([0.5]), "b": np.array([True])}, "r"), {"a": [0.5], "b": ["true"]}),
        (OPEN, raw_protobuf({"id": np.int64([2**60 + 1])}, "r"), {"id": [str(2**60 + 1)]}),
        (OPEN, inputs(tensor("x", [1, 2], [2])), {"x.0": [1], "x.1": [2]}),
        ({"format": OPEN, "columns": ["a"]}, inputs(tensor("x", [1, 3], [2])), {"a": [1, 3]}),
        (OPEN, inputs(tensor("x", [1, 3], [2, 1])), {"x": [1, 3]}),
        ("mlflow", {"inputs": [1, 2]}, {"input.0": [1], "input.1": [2]}),
        ("sagemaker", capture("a,b\n1,2\n3,4"), TWO_ROWS),
        ({"format": "sagemaker", **AB}, capture('{"data": [[1, 2], [3, 4]]}', "JSON"), TWO_ROWS),
        ("rows", [{"features": [1, 2], "k": 5}], {"features.0": [1], "features.1": [2], "k": [5]}),
        ("seldon", {"jsonData": {"a": 1}}, {"a": [1]}),
        ("seldon", {"data": {"names": ["a", "b"], "ndarray": [1, 2]}}, {"a": [1], "b": [2]}),
        (
            {"format": "seldon", **AB},
            {
                "data": {
                    "tftensor": {
                        "dtype": "DT_FLOAT",
                        "tensorShape": {"dim": [{"size": "2"}, {"size": "2"}]},
                        "tensorContent": base64.b64encode(np.float32([1, 2, 3, 4]).tobytes()).decode(),
                    }
                }
            },
            TWO_ROWS,
        ),
        ({"format": "mlflow", **AB}, {"dataframe_split": {"columns": [0, 1], "data": [[1, 2], [3, 4]]}}, TWO_ROWS),
        ("mlflow", {"dataframe_split": {"columns": ["t", "a"], "data": [[["x"], 1]]}}, {"t": ["[...]"], "a": [1]}),
        ("tensorflow_serving", {"instances": [{"a": [1], "b": 2}, {"a": [3], "b": 4}]}, TWO_ROWS),
        ("tensorflow_serving", {"inputs": {"a": [[1], [3]], "b": [2, 4]}}, TWO_ROWS),
        ("tensorflow_serving", {"instances": [1, 3]}, {"input": [1, 3]}),
        ({"format": "sagemaker", **AB}, capture("1,2\r\n3,4\r\n"), TWO_ROWS),
        ({"format": "sagemaker", **AB}, capture("007, 2\n012,\n"), {"a": ["007", "012"], "b": [2, None]}),
        (
            {"format": "sagemaker", **AB},
            capture('{"instances":[{"features":[1,2]},{"features":[3,4]}]}', "JSON"),
            TWO_ROWS,
        ),
        ({"format": "sagemaker", **AB}, capture('{"features":[1,2]}\n{"features":[3,4]}', "JSON"), TWO_ROWS),
        ({"format": "sagemaker", **AB}, capture("[1, 2]", "JSON"), {"a": [1], "b": [2]}),
        ("rows", [{"a": 1, "b": 2}, {"a": 3, "b": 4}], TWO_ROWS),
        (AB, [[1, 2], [3, 4]], TWO_ROWS),
        (AB, [1, "x"], {"a": [1], "b": ["x"]}),
        ({"rows": "f"}, {"f": [1, 2], "label": 1}, {"f.0": [1], "f.1": [2], "label": [1]}),
        ({"rows": "d.r"}, {"d": {"r": [{"a": 1}, {"a": 3, "b": 4}]}, "b": 2}, TWO_ROWS),
        ("rows", {"specversion": "1.0", "id": "e", "type": "t", "data": {"a": 1}}, {"a": [1]}),
    ],
)
def test_a_message_gives_its_rows_alone_and_beside_one_of_another_layout(payload, message, expected):
    assert read([message], payload) == (expected, {})
    other = inputs(tensor("z", [9], [1]), tensor("y", [9], [1]))
    if payload in (OPEN, OPEN_AB):
        size = len(next(iter(expected.values())))
        assert {
            name: own[:size] for name, own in read([message, other], payload)[0].items() if name in expected
        } == expected


GOOD = {
    OPEN: inputs(tensor("x", [1, 2], [1, 2])),
    "seldon": {"data": {"ndarray": [[1, 2]]}},
    "mlflow": {"inputs": [[1, 2]]},
    "sagemaker": capture("1,2"),
    "rows": [1, 2],
}


@pytest.mark.parametrize(
    ("kind", "message", "reason"),
    [
        (OPEN, inputs(tensor("x", [1, 2, 3], [2, 2])), "shape_mismatch"),
        (OPEN, inputs(tensor("x", [1, 2, 3], [1, 3])), "columns_mismatch"),
        (OPEN, inputs(tensor("x", [[1, 2, 3], [4]], [2, 2])), "shape_mismatch"),
        (OPEN, inputs(tensor("x", [1, 2], [-1, -2])), "shape_mismatch"),
        (OPEN, inputs(tensor("x", [1, 2], [1.5, 2])), "payload_mismatch"),
        (OPEN, inputs(tensor("a", [1, 2], [2]), tensor("b", [1, 2, 3], [3])), "shape_mismatch"),
        (OPEN, inputs(tensor("a", [1], [1]), tensor("a", [1], [1])), "repeated_name"),
        (OPEN, inputs(tensor("x", [], [10**12, 0])), "too_many_rows"),
        (OPEN, inputs(tensor("x", [], [0, 2])), "empty_batch"),
        (OPEN, inputs(*(tensor(f"x{at}", [1], [1]) for at in range(2001))), "too_many_fields"),
        (
            OPEN,
            inputs(tensor("x", [1] * 10**5, [10**5]), *(tensor(f"x{at}", [1], [1]) for at in range(60))),
            "too_large",
        ),
        (OPEN, raw_protobuf({"x": np.float32([[1, 2]])}, "r").replace(b"FP32", b"FP64"), "shape_mismatch"),
        (OPEN, {"outputs": [tensor("y", [1], [1])]}, "response"),
        (OPEN, {"error": "no such model"}, "error_response"),
        (OPEN, {"age": 3}, "payload_mismatch"),
        (
            OPEN,
            inputs(tensor("x", ['"\\ud83d"'], [1]) | {"parameters": {"content_type": "pd_json"}}),
            "payload_mismatch",
        ),
        (OPEN, b"\xff\xfe", "not_json"),
        (OPEN, None, "tombstone"),
        ("seldon", {"data": {"names": ["a"], "ndarray": [[1, 2]]}}, "shape_mismatch"),
        ("seldon", {"reward": 1, "truth": {}}, "feedback"),
        ("mlflow", {"dataframe_records": [{"a": 1}, 2]}, "shape_mismatch"),
        ("sagemaker", capture("1,2\n3,4", output="0.5\n0.5\n0.5"), "shape_mismatch"),
        ("rows", [{}] * (MAX_BATCH_ROWS + 1), "too_many_rows"),
        ("rows", [{"a": {f"key{at}": 1 for at in range(9000)}}], "too_many_fields"),
        ("rows", b"[" * 100_000, "too_deep"),
        ("rows", b" " * MAX_PAYLOAD_BYTES + b"[]", "too_large"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_message_that_does_not_fit_is_counted_and_its_neighbours_are_kept(kind, message, reason):
    found = read([GOOD[kind], message, GOOD[kind]], {"format": kind, **AB})
    assert found == ({"a": [1, 1], "b": [2, 2]}, {reason: 1})


@pytest.mark.parametrize("shape", [[2.0, 2.0], ["2", "2"]])
def test_a_shape_is_read_however_its_whole_numbers_are_written(shape):
    found = read([inputs(tensor("x", [1, 2, 3, 4], shape))], {"format": OPEN, **AB})
    assert found == ({"a": [1, 3], "b": [2, 4]}, {})


def test_what_is_about_a_message_is_read_only_where_a_setting_names_it():
    body = inputs(tensor("a", [1, 3], [2, 1]), id="r1", model_name="churn", parameters={"tenant": "acme"})
    message = Record(body, b"\0\0\0\7", [("env", b"live"), ("ce_source", b"eu"), ("trace", b"x")])
    assert read([message], OPEN)[0] == {"a": [1, 3]}
    named = {"group_by": "parameters.tenant", "entity": "kafka.key", "model_version": "model_name"}
    assert read([message], OPEN, where={"kafka.headers.env": "live", "cloudevent.source": "eu"}, **named)[0] == {
        "a": [1, 3],
        "parameters.tenant": ["acme"] * 2,
        "kafka.key": ["0x00000007"] * 2,
        "model_name": ["churn"] * 2,
        "kafka.headers.env": ["live"] * 2,
        "cloudevent.source": ["eu"] * 2,
    }


def test_a_flat_record_takes_fields_from_kafka_and_keeps_its_own_of_that_name():
    logged = {"topic": "t", "partition": 0, "offset": 4, "key": "k2", "headers": ["h", "v"], "payload": '{"a": 2}'}
    messages = [Record({"a": 1}, b"k1"), json.dumps(logged), Record({"a": 3, "kafka": {"key": "own"}}, b"k3"), [1]]
    assert read(messages, None, entity="kafka.key") == (
        {"a": [1, 2, 3], "kafka.key": ["k1", "k2", "own"]},
        {"not_an_object": 1},
    )


def test_a_vector_of_scores_takes_its_classes_and_without_them_is_refused_by_name(random):
    message = capture("1,2", output="0.1,0.3,0.6")
    found, _ = read([message], "sagemaker", prediction={"score": "output", "classes": ["c", "b", "a"]})
    assert [found[f"output.{name}"] for name in "abc"] == [[0.6], [0.3], [0.1]]
    messages = [capture(f"{x},{int(x > 0)}", output=f"{p},{1 - p}") for x, p in random.random((200, 2)) - [0.5, 0]]
    monitor = Monitor("b", payload={"format": "sagemaker", **AB}, prediction="output", reference=100, window=50)
    assert "name their classes in order" in monitor.update_many(messages)[-1]["drift"]["performance"]["reason"]


@pytest.mark.parametrize(
    "record",
    [
        {"amount": 3, "items": [{"sku": "a", "count": 1, "price": 2}]},
        {"age": 3, "instances": [1, 2]},
        {"inputs": {"age": 3, "plan": "basic"}, "outputs": {"score": 0.3}},
        {"age": 3, "data": {"tensor": [1, 2], "size": 2}},
        {"id": 1, "tags": ["a", "b"]},
        {"params": {"a": 1}, "top_k": [1, 2]},
        {"time_on_site": 3, "embedding": [0.1, 0.2]},
        {"a": 1, "b": 2, "c": 3, "d": 4, "outputs": [tensor("p", [1], [1])]},
    ],
)
def test_a_flat_record_with_lists_needs_no_payload(record):
    assert payload_of(record) is None


@pytest.mark.parametrize(
    ("record", "payload"),
    [
        ({"instances": [[1, 2]], "predictions": [0.5], "latency_ms": 12}, "tensorflow_serving"),
        ({"id": 1, "features": [1, 2], "channel": "web", "score": 0.5}, {"rows": "features"}),
        ({"request": inputs(tensor("x", [1], [1])), "response": {}}, OPEN),
    ],
)
def test_a_few_other_fields_hide_no_inputs(record, payload):
    assert payload_of(record).to_plain() == payload


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (OPEN, inputs(tensor("a", [1, 3], [2, 1]), outputs=[tensor("p", [0.1, 0.2], [2])])),
        (
            OPEN,
            {"request": inputs(tensor("a", [1, 3], [2, 1])), "response": {"outputs": [tensor("p", [0.1, 0.2], [2])]}},
        ),
        ({"rows": "items"}, {"items": [{"a": 1}, {"a": 3}], "p": [0.1, 0.2]}),
    ],
)
def test_outputs_may_be_logged_with_their_inputs(payload, message):
    assert read([message], payload, prediction="p")[0] == {"a": [1, 3], "p": [0.1, 0.2]}


def test_a_list_beside_named_features_or_in_ignore_needs_no_payload_and_an_events_type_skips_no_flat_record():
    record = {"load_time": 3, "score": 0.3, "items": [{"sku": "a"}]}
    assert payload_of(record, ColumnSettings(prediction="score")).rows == "items"
    for own in ({"features": ["load_time"]}, {"ignore": ["items"]}):
        assert payload_of(record, ColumnSettings(prediction="score", **own)) is None
    assert read([Record({"a": 1}, b"k", [("ce_type", b"shop.response")])], None, entity="kafka.key")[0]["a"] == [1]


def test_a_monitor_refuses_messages_of_which_most_give_no_rows():
    with pytest.raises(InputError, match="most messages of the stream give no rows: columns_mismatch"):
        Monitor(payload={"columns": ["a", "b", "c"]}).update_many([[1, 2]] * 30)


def test_no_mutated_message_crashes_or_hangs_a_reader_or_the_monitor_behind_it():
    command = [sys.executable, "-m", "tests.payloads.fuzz", "20000" if IS_SOAK else "200", "0"]
    fuzzed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert fuzzed.returncode == 0, fuzzed.stderr[-3000:]
    assert {"not_json", "shape_mismatch", "payload_mismatch", "empty_batch"} <= set(json.loads(fuzzed.stdout))
