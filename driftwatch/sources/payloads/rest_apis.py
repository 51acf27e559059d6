"""The JSON of MLflow's scoring server and of TensorFlow Serving. MLflow takes the latter's forms too."""

from typing import Any

from driftwatch.sources.payloads.blocks import Block, Table, without
from driftwatch.sources.payloads.tensors import (
    array_of_lists,
    table_of_arrays,
    table_of_json,
    table_of_records,
    with_names,
)

#: The keys under which a request has its rows, and those of a response.
REQUEST_KEYS, RESPONSE_KEYS = (
    ("dataframe_split", "dataframe_records", "instances", "inputs"),
    ("predictions", "outputs"),
)
#: The name under which the values of a bare array of inputs are numbered.
INPUT = "input"


def is_named_like_inputs(path: str) -> bool:
    return path.rpartition(".")[2].lower() in ("features", "feature_vector", "input", "inputs")


def rows_key_in(document: dict[str, Any]) -> str | None:
    """Gives the key under which a message has its rows, if it has any."""
    return next((key for key in (*REQUEST_KEYS, *RESPONSE_KEYS) if isinstance(document.get(key), list | dict)), None)


def rest_block(document: dict[str, Any]) -> Block:
    """Opens a request, a response, or a log's record of both."""
    if (key := rows_key_in(document)) is None:
        raise KeyError("rows")
    about = without(document, *REQUEST_KEYS, *RESPONSE_KEYS)
    outputs = next((table_of_json(own, document[own]) for own in RESPONSE_KEYS if document.get(own)), None)
    if key in RESPONSE_KEYS:
        return Block(outputs or Table(0), "response", document.get("id"), about=about)
    return Block(_inputs(key, document[key]), "request", document.get("id"), about=about, outputs=outputs)


def _inputs(key: str, value: Any) -> Table:
    if key == "dataframe_records":
        return table_of_records(value)
    if key != "dataframe_split":
        return table_of_json(INPUT, value)
    table, names = table_of_arrays([array_of_lists(INPUT, value["data"])]), value.get("columns")
    # pandas numbers the columns of a bare array.
    return with_names(table, names) if names and names != list(range(len(names))) else table
