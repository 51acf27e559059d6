"""The Open Inference protocol of KServe, MLServer, Triton and Seldon Core 2, as JSON.

Triton's extension for binary data, in which raw tensors follow the JSON, is read too.
"""

import json
from typing import Any

import msgspec

from driftwatch.sources.decoders.messages import parse_any_json
from driftwatch.sources.payloads.blocks import Block, Cells, Table, Unfit, WrittenFloat32, without
from driftwatch.sources.payloads.raw_texts import RawTexts
from driftwatch.sources.payloads.settings import Side
from driftwatch.sources.payloads.tensors import (
    SHAPE_MISMATCH,
    Array,
    array_of_tensor,
    flat_values,
    is_list_of_records,
    raw_values,
    table_of_arrays,
)

#: MLServer's content type for a column of pandas whose cells are JSON, as those of objects and lists are.
JSON_CELLS = "pd_json"


class TensorRecord(msgspec.Struct, gc=False):
    name: str
    shape: list[int]
    data: Any
    datatype: str = ""
    parameters: dict[str, Any] | None = None


_TENSORS = list[TensorRecord]


def is_open_inference(document: dict[str, Any]) -> bool:
    tensors = document.get("inputs") or document.get("outputs")
    return tensors is not None and is_list_of_records(tensors) and {"name", "shape", "datatype"} <= tensors[0].keys()


def open_inference_block(document: dict[str, Any]) -> Block:
    side: Side = "request" if "inputs" in document else "response"
    table, outputs = _table_of(document["inputs" if side == "request" else "outputs"]), None
    # A request only names the outputs that it asks for, but a log of both has their data.
    if side == "request" and (logged := document.get("outputs")) and "data" in logged[0]:
        outputs = _table_of(logged)
    return Block(table, side, document.get("id"), about=without(document, "inputs", "outputs"), outputs=outputs)


def _table_of(tensors: Any) -> Table:
    # Not strict, as servers take a shape of `32.0`, and Protobuf's JSON writes it as `"32"`.
    return table_of_arrays(list(map(_array_of, msgspec.convert(tensors, _TENSORS, strict=False))))


def with_binary_data(body: bytes) -> Any:
    """Parses a body whose JSON is followed by raw tensors, and gives each tensor its own as `data`."""
    end = json.JSONDecoder().raw_decode(body.decode("latin-1"))[1]
    document = parse_any_json(body[:end])
    for tensor in document.get("inputs") or document["outputs"]:
        if (size := (tensor.get("parameters") or {}).get("binary_data_size")) is not None:
            tensor["data"], end = body[end : end + size], end + size
    if end != len(body):
        raise Unfit(SHAPE_MISMATCH)
    return document


def json_cells(cells: Cells) -> Cells:
    return [parse_any_json(cell.encode()) for cell in (cells.decoded() if isinstance(cells, RawTexts) else cells)]


def _array_of(tensor: TensorRecord) -> Array:
    cells = tensor.data
    if type(cells) is bytes:
        cells = raw_values(tensor.datatype, cells)
    elif type(cells) is not list or (cells and type(cells[0]) is list):
        cells = flat_values(cells)
    if tensor.parameters and tensor.parameters.get("content_type") == JSON_CELLS:
        cells = json_cells(cells)
    elif tensor.datatype == "FP32" and type(cells) is list:
        cells = WrittenFloat32(cells)
    return array_of_tensor(tensor.name, tensor.shape, cells)
