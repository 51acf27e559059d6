"""The Open Inference protocol as Protobuf, with no registry: `ModelInferRequest` and `ModelInferResponse`.

Both have their tensors in field 5, so one message type reads either. Only raw contents tell the two apart.
"""

from functools import cache
from typing import Any

import numpy as np
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from driftwatch.sources.payloads.blocks import Block, Cells, Unfit
from driftwatch.sources.payloads.open_inference import JSON_CELLS, json_cells
from driftwatch.sources.payloads.settings import Side
from driftwatch.sources.payloads.tensors import (
    RAW_TYPES,
    SHAPE_MISMATCH,
    array_of_tensor,
    raw_values,
    table_of_arrays,
    texts_of,
)

#: Each message's fields, in the order of their numbers from 1 on. A type that ends in * is repeated.
MESSAGES = {
    "Value": "flag:bool integer:int64 text:string number:double unsigned:uint64",
    "Parameter": "key:string value:Value",
    "Contents": "flags:bool* int32s:int32* int64s:int64* uint32s:uint32* uint64s:uint64* "
    "floats:float* doubles:double* texts:bytes*",
    "Tensor": "name:string datatype:string shape:int64* parameters:Parameter* contents:Contents",
    # In a request, field 6 holds the outputs that it asks for.
    "Inference": "model_name:string model_version:string id:string parameters:Parameter* tensors:Tensor* "
    "raw_outputs:bytes* raw_inputs:bytes*",
}


def protobuf_block(value: bytes) -> Block | None:
    """Opens a request or a response, or gives None if the bytes are neither."""
    try:
        message = _message_class().FromString(value)
    except DecodeError:
        return None
    tensors = list(message.tensors)
    if not tensors or tensors[0].datatype not in (*RAW_TYPES, "BYTES"):
        return None
    side: Side | None = "request" if message.raw_inputs or message.raw_outputs else None
    if not message.raw_inputs and (not message.raw_outputs or any(each.contents.ByteSize() for each in tensors)):
        contents = [_typed_values(each.contents) for each in tensors]
    else:
        side, raw = ("request", message.raw_inputs) if message.raw_inputs else ("response", message.raw_outputs)
        if len(raw) != len(tensors):
            raise Unfit(SHAPE_MISMATCH)
        contents = [raw_values(tensor.datatype, own) for tensor, own in zip(tensors, raw, strict=True)]
    if JSON_CELLS.encode() in value:
        are_json = (_parameters(each).get("content_type") == JSON_CELLS for each in tensors)
        contents = [json_cells(own) if is_json else own for own, is_json in zip(contents, are_json, strict=True)]
    arrays = [array_of_tensor(each.name, each.shape[:], own) for each, own in zip(tensors, contents, strict=True)]
    about = {name: getattr(message, name) or None for name in ("model_name", "model_version", "id")}
    return Block(table_of_arrays(arrays), side, about["id"], about=about | {"parameters": _parameters(message)})


def _typed_values(contents: Any) -> Cells:
    for field, values in contents.ListFields():
        if field.name == "floats":
            return np.array(values[:], np.float32)
        return texts_of(values) if field.name == "texts" else list(values[:])
    return []


def _parameters(owner: Any) -> dict[str, Any]:
    return {each.key: value for each in owner.parameters for _, value in each.value.ListFields()}


@cache
def _message_class() -> Any:
    file = FileDescriptorProto(name="open_inference.proto", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (own, _, kind) in enumerate((each.partition(":") for each in fields.split()), 1):
            label = FieldDescriptorProto.LABEL_REPEATED if kind[-1] == "*" else FieldDescriptorProto.LABEL_OPTIONAL
            field, kind = message.field.add(name=own, number=number, label=label), kind.rstrip("*")
            if kind in MESSAGES:
                field.type_name = f".{kind}"
            else:
                field.type = getattr(FieldDescriptorProto, f"TYPE_{kind.upper()}")
    pool = DescriptorPool()
    pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName("Inference"))
