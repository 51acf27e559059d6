"""Seldon Core's first protocol: a `SeldonMessage` as JSON. A request and a response have the same form."""

import base64
from typing import Any

from driftwatch.sources.payloads.blocks import Block, Table, Unfit, without
from driftwatch.sources.payloads.tensors import (
    array_of_lists,
    array_of_tensor,
    raw_values,
    table_of_arrays,
    table_of_json,
    table_of_records,
    with_names,
)

_FORMS = {"ndarray", "tensor", "tftensor"}
#: The types of a `TensorProto`, each with the field of its values and its name in the Open Inference protocol.
_TENSORFLOW_TYPES = {
    "DT_FLOAT": ("floatVal", "FP32"),
    "DT_DOUBLE": ("doubleVal", "FP64"),
    "DT_INT32": ("intVal", "INT32"),
    "DT_INT64": ("int64Val", "INT64"),
    "DT_BOOL": ("boolVal", "BOOL"),
}


def is_seldon(document: dict[str, Any]) -> bool:
    data = document.get("data")
    has_tensor = type(data) is dict and bool(_FORMS & data.keys()) and data.keys() <= {"names", *_FORMS}
    return has_tensor or ("jsonData" in document and type(document["jsonData"]) is list)


def seldon_block(document: dict[str, Any], name: str) -> Block:
    """Opens a message. Values without names are numbered under the given `name`."""
    if (document.get("status") or {}).get("status") in ("FAILURE", 1):
        raise Unfit("error_response")
    if "reward" in document or "truth" in document:
        raise Unfit("feedback")
    if "data" in document:
        table = _table_of(document["data"], name)
    else:
        data = document["jsonData"]
        table = table_of_records([data]) if type(data) is dict else table_of_json(name, data)
    meta = document.get("meta") or {}
    return Block(table, None, meta.get("puid"), about=without(document, "data", "jsonData"))


def _table_of(data: dict[str, Any], name: str) -> Table:
    if "ndarray" in data:
        array = array_of_lists(name, data["ndarray"])
    elif "tensor" in data:
        array = array_of_tensor(name, list(map(int, data["tensor"]["shape"])), list(data["tensor"]["values"]))
    else:
        tensor = data["tftensor"]
        field, datatype = _TENSORFLOW_TYPES[tensor["dtype"]]
        shape = [int(each.get("size", 0)) for each in tensor["tensorShape"].get("dim", ())]
        raw = tensor.get("tensorContent")
        cells = raw_values(datatype, base64.b64decode(raw)) if raw else list(tensor[field])
        array = array_of_tensor(name, shape, cells)
    table = table_of_arrays([array])
    return with_names(table, data["names"]) if data.get("names") else table
