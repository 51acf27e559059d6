"""Messages in each format give what the same rows give when they are sent flat."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.model import scored
from benchmarks.payloads import FORMATS, requests_of, responses_of
from driftwatch import Monitor, compare
from driftwatch.config.inputs import Inputs
from driftwatch.config.stream_settings import StreamSettings
from driftwatch.errors import InputError
from driftwatch.sources.kafka.first_messages import LoggedMessage
from driftwatch.sources.payloads.recognition import payload_of
from tests.models import noise_in
from tests.payloads.logs import cells_of, servers_python
from tests.tables import of_type

HERE = Path(__file__).parent
SIZES = {"reference": 1500, "window": {"rows": 1000, "hop": 500}}
NUMBERS, ALL = ["age", "income", "label"], ["age", "income", "plan", "label"]
#: For the messages that each library makes: the format, the names that they lack, and where the score is.
MADE = {
    **dict.fromkeys(
        ("mlserver_json", "mlserver_protobuf", "mlserver_raw", "triton_grpc", "triton_http", "kserve_grpc"),
        ("open_inference", [], "predict_proba.1"),
    ),
    **dict.fromkeys(
        ("kserve_events_in_headers", "protobuf_in_structured_events"), ("open_inference", [], "predict_proba.1")
    ),
    "mlserver_array": ("open_inference", NUMBERS, "predict_proba.1"),
    **dict.fromkeys(("mlflow_split", "mlflow_tensors", "mlflow_in_structured_events"), ("mlflow", [], "predictions")),
    "mlflow_array": ("mlflow", NUMBERS, "predictions"),
    **dict.fromkeys(("seldon_ndarray", "seldon_tensor"), ("seldon", [], "t:1")),
    "sagemaker_csv": ("sagemaker", ALL, "output"),
    "sagemaker_json": ("sagemaker", NUMBERS, "output"),
}


def changing(random):
    late = scored(2000, random, shift=0.6)
    return pd.concat([scored(2000, random), noise_in(late, late["x"] > 0, random)], ignore_index=True)


def made(name, stored):
    """Gives the settings for one library's messages, the messages, and the columns that they hold."""
    kind, names, score = MADE[name]
    messages = [
        LoggedMessage(
            value.encode("latin-1"), key and key.encode(), [(k, v.encode()) for k, v in headers.items()], np.nan
        )
        for exchange in stored[name]
        for value, key, headers in exchange
    ]
    settings = {"payload": {"format": kind, "columns": names}, "prediction": score}
    columns = NUMBERS if name == "seldon_tensor" else names or ALL
    return settings | ({} if kind == "sagemaker" else {"responses": {}}), messages, columns


@pytest.mark.parametrize("name", MADE)
def test_messages_recorded_from_each_library_hold_their_rows_and_are_recognised(name):
    settings, messages, columns = made(name, json.loads((HERE / "recorded.json").read_text()))
    rows = Inputs(StreamSettings(**settings)).of_data(messages, "them")
    expected = json.loads((HERE / "recorded_rows.json").read_text())
    assert cells_of(rows, [*columns, settings["prediction"]]) == [
        [own[key] for key in (*columns, "score")] for own in expected
    ]
    assert payload_of(messages[0].value).format == settings["payload"]["format"]


@pytest.mark.soak
def test_each_librarys_messages_give_the_events_of_flat_rows(tmp_path, random):
    table = changing(random).rename(columns={"x": "age", "depth": "income"}).round(4)
    table["age"] = (40 + 10 * table["age"]).astype(int)
    table.to_json(tmp_path / "rows.json", orient="records")
    command = [servers_python(), HERE / "makers.py", tmp_path / "rows.json", "32"]
    stored = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert stored.keys() == MADE.keys()
    for name in MADE:
        settings, messages, columns = made(name, stored)
        flat = table[[*columns, "score"]].rename(columns={"score": settings["prediction"]})
        expected = Monitor("label", prediction=settings["prediction"], **SIZES).update_many(flat)
        assert of_type(expected, "incident_opened")
        assert Monitor("label", **settings, **SIZES).update_many(messages) == expected, name


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_events_of_flat_rows_and_is_named_if_the_payload_is_not_set(name, random):
    own, table = FORMATS[name], changing(random)
    inputs = table.drop(columns=["score", *["plan"] * (not own.takes_text)])
    requests, settings = requests_of(inputs, own), own.settings(inputs)
    if own.response:
        flat, model = inputs.assign(**{own.prediction: table["score"]}), {"prediction": own.prediction}
        monitor = Monitor("label", responses={}, **settings, **model, **SIZES)
        found = monitor.update_many(requests) + monitor.update_responses(responses_of(table["score"], own)[::-1])
    else:
        flat, model = inputs, {}
        found = Monitor("label", **settings, **SIZES).update_many(requests)
    assert of_type(found, "incident_opened") and found == Monitor("label", **model, **SIZES).update_many(flat)
    advice = settings["payload"].get("format") or '{rows: "data.items"}'
    with pytest.raises(InputError, match=f"look like .*`payload: {advice}`"):
        Monitor("label").update_many(requests)


def test_one_message_at_a_time_gives_each_event_with_the_message_that_causes_it(random):
    own, table = FORMATS["open_inference, a tensor a column"], changing(random)
    pairs = zip(requests_of(table.drop(columns="score"), own, 50), responses_of(table["score"], own, 50), strict=True)
    monitor, found = Monitor("label", payload="open_inference", responses={}, prediction="score", **SIZES), []
    for number, (request, response) in enumerate(pairs, 1):
        assert not monitor.update(json.loads(request))
        found += (events := monitor.update(response.decode()))
        assert all(each["row"] == 50 * number for each in events)
    assert found == Monitor("label", prediction="score", **SIZES).update_many(table)


def test_logged_messages_are_compared_with_a_flat_training_table_and_bad_ones_are_counted(random):
    own, table = FORMATS["mlflow, dataframe_split"], changing(random).drop(columns="score")
    before, after = table[:2000], table[2000:]
    messages = requests_of(after, own)
    messages[3:3] = [{"dataframe_split": {"columns": ["x", "y"], "data": [[1, 2], [3]]}}]
    with pytest.warns(UserWarning, match="1 messages of the current table gave no rows: shape_mismatch"):
        for reference in (before, before.to_dict("records")):
            assert (
                compare(reference, messages, "label", payload="mlflow").to_dict()
                == compare(before, after, "label").to_dict()
            )
    with pytest.raises(InputError, match="look like MLflow's requests"):
        compare(before, messages, "label", payload="seldon")
