"""Vectors in Avro, Protobuf and tensors are read as those in JSON are."""

import base64
import io
import json

import numpy as np
import pytest
from fastavro import schemaless_writer
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from driftwatch import compare
from driftwatch.sources.decoders.avro import avro_reader
from driftwatch.sources.decoders.protobuf import protobuf_reader
from driftwatch.table.parsing.cells import text_of
from driftwatch.table.parsing.vector_cells import vectors_in
from tests.texts import tickets


@pytest.mark.parametrize("first", [0.5, np.nan])
def test_arrays_of_avro_and_protobuf(first, random):
    vector = np.append(first, random.normal(size=15)).astype("<f4")
    schema = {"type": "record", "name": "r", "fields": [{"name": "v", "type": {"type": "array", "items": "float"}}]}
    schemaless_writer(avro := io.BytesIO(), schema, {"v": vector.tolist()})
    file = FileDescriptorProto(syntax="proto3")
    file.message_type.add(name="R").field.add(name="v", number=1, type=Field.TYPE_FLOAT, label=Field.LABEL_REPEATED)
    records = (
        avro_reader({"": json.dumps(schema)})(avro.getvalue()),
        protobuf_reader({"": base64.b64encode(file.SerializeToString()).decode()})(b"\0\x0a\x40" + vector.tobytes()),
    )
    assert [text_of(each["v"]) for each in records] == [text_of(vector)] * 2
    np.testing.assert_allclose(vectors_in([text_of(vector)], 16).norms, np.linalg.norm(vector), rtol=1e-6)


@pytest.mark.parametrize("dimensions", [128, 4096])
def test_a_tensor(dimensions, random):
    def messages(table):
        batches = np.split(np.stack(table.embedding), len(table) // 20)
        tensor = {"name": "input", "shape": [20, dimensions], "datatype": "FP32"}
        return [{"inputs": [{**tensor, "data": each.ravel().tolist()}]} for each in batches]

    tables = (tickets(400, random, first=first, dimensions=dimensions) for first in (1, 12))
    assert compare(*map(messages, tables), payload="open_inference").regions[0].rule.startswith("input like topic")
