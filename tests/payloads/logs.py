"""Helpers for the tests of logged messages."""

import os
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.model import scored
from benchmarks.payloads import FORMATS, batches_of, encoded, tensor
from driftwatch.table.columns import Numbers
from tests.models import START, noise_in


def cells_of(rows, names):
    """Each row's cells, with None for a missing one."""
    columns = [
        [None if each != each else each for each in own.values.tolist()]
        if isinstance(own, Numbers)
        else own.lookup(str, None).tolist()
        for own in map(rows.column, names)
    ]
    return list(map(list, zip(*columns, strict=True)))


def servers_python():
    """The interpreter that has the model servers' libraries."""
    path = Path(os.environ.get("DRIFTWATCH_SERVERS", Path(__file__).parents[2] / ".venv-servers")) / "bin/python"
    return path if path.exists() else pytest.fail("needs the model servers: run `make .venv-servers/installed`")


def served_streams(random, size=12_000, lost=0.02):
    """Requests of 20 rows as raw Protobuf, their responses as JSON, and lists of labels, for `Broker.send`.

    A request comes each minute. Some get no response, and from the middle on the labels of one region are noise.
    """
    late = scored(size // 2, random)
    table = pd.concat([scored(size // 2, random), noise_in(late, late["x"] > 0, random)], ignore_index=True)
    requests, responses, labels = [], [], []
    for number, (rows, key) in enumerate(batches_of(table, 20)):
        stamp = 1000 * (START + 60 * number)
        value = FORMATS["open_inference, raw Protobuf"].request(rows.drop(columns=["label", "score"]), "")
        requests.append({"value": value, "key": key, "timestamp": stamp})
        answer = {"outputs": [tensor("score", rows["score"].tolist(), [20])], "model_version": "v1"}
        if random.random() > lost:
            responses.append(
                {"value": encoded(answer), "key": key, "timestamp": stamp + int(random.integers(-500, 9000))}
            )
        labels.append(
            {"value": encoded({"request": key, "label": rows["label"].tolist()}), "timestamp": stamp + 600_000}
        )
    return requests, responses, labels


def served_monitor(requests, responses, labels):
    """A monitor of those three topics. Its score only filters, since estimates depend on what has been read."""
    return {
        "topic": requests,
        "payload": "open_inference",
        "responses": {"topic": responses, "wait": "5m"},
        "outcomes": {"topic": labels, "key": "request", "record_key": "id", "wait": "30m"},
        "where": {"score": {"min": 0.02}},
        "overload": "wait",
    }
