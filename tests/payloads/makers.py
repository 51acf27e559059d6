"""Writes a table's rows as messages, each format by its makers' own library. It runs in .venv-servers.

    python tests/payloads/makers.py TABLE.json ROWS_PER_MESSAGE > MESSAGES.json

Only the outer record of SageMaker's capture is written here, since no library writes one.
"""

import base64
import io
import json
import os
import sys
from multiprocessing import Pool

import numpy as np
import pandas as pd

NUMBERS, ALL = ["age", "income", "label"], ["age", "income", "plan", "label"]


def chances(rows):
    return np.column_stack([1 - rows["score"], rows["score"]])


def mlserver_pair(rows, key, use_bytes):
    from mlserver.codecs import NumpyCodec, PandasCodec
    from mlserver.types import InferenceResponse

    request = PandasCodec.encode_request(rows[ALL].fillna(""), use_bytes=use_bytes, id=key)
    outputs = [NumpyCodec.encode_output("predict_proba", chances(rows))]
    request.id = key
    return request, InferenceResponse(model_name="churn", id=key, outputs=outputs)


def mlserver_json(rows, key):
    from mlserver.kafka.message import KafkaMessage

    return [KafkaMessage.from_types(key, each, {}).encoded_value for each in mlserver_pair(rows, key, False)]


def mlserver_array(rows, key):
    from mlserver.codecs import NumpyRequestCodec

    request = NumpyRequestCodec.encode_request(rows[NUMBERS].to_numpy())
    request.id = key
    return request.model_dump_json().encode(), mlserver_json(rows, key)[1]


def mlserver_protobuf(rows, key, use_raw=False):
    from mlserver.grpc.converters import ModelInferRequestConverter, ModelInferResponseConverter

    request, response = mlserver_pair(rows, key, True)
    return (
        ModelInferRequestConverter.from_types(request, "churn", use_raw=use_raw).SerializeToString(),
        ModelInferResponseConverter.from_types(response, use_raw=use_raw).SerializeToString(),
    )


def mlserver_raw(rows, key):
    return mlserver_protobuf(rows, key, use_raw=True)


def arrays_of(rows):
    types = {"age": np.int64, "income": np.float32, "plan": object, "label": np.uint8}
    return {name: rows[[name]].fillna("").to_numpy(kind) for name, kind in types.items()}


def triton_inputs(client, rows):
    from tritonclient.utils import np_to_triton_dtype

    return [
        client.InferInput(name, own.shape, np_to_triton_dtype(own.dtype)).set_data_from_numpy(own)
        for name, own in arrays_of(rows).items()
    ]


def triton_grpc(rows, key):
    import tritonclient.grpc
    from tritonclient.grpc._utils import _get_inference_request

    inputs = triton_inputs(tritonclient.grpc, rows)
    request = _get_inference_request("churn", inputs, "", key, None, 0, False, False, 0, None, None)
    response = tritonclient.grpc.service_pb2.ModelInferResponse(id=key, raw_output_contents=[chances(rows).tobytes()])
    response.outputs.add(name="predict_proba", datatype="FP64", shape=[len(rows), 2])
    return request.SerializeToString(), response.SerializeToString()


def triton_http(rows, key):
    import tritonclient.http

    inputs = triton_inputs(tritonclient.http, rows)
    body, _ = tritonclient.http.InferenceServerClient.generate_request_body(inputs, request_id=key)
    return body, mlserver_json(rows, key)[1]


def kserve_pair(rows, key):
    import kserve
    from kserve.utils.numpy_codec import from_np_dtype

    inputs, output = [], kserve.InferOutput("predict_proba", [len(rows), 2], "FP64")
    for name, own in arrays_of(rows).items():
        inputs.append(kserve.InferInput(name, list(own.shape), from_np_dtype(own.dtype)))
        inputs[-1].set_data_from_numpy(own, binary_data=False)
    output.set_data_from_numpy(chances(rows), binary_data=False)
    return kserve.InferRequest("churn", inputs, key), kserve.InferResponse(key, "churn", [output])


def kserve_grpc(rows, key):
    return [each.to_grpc().SerializeToString() for each in kserve_pair(rows, key)]


def events(values, key, mode):
    """As KServe's logger sends them."""
    from cloudevents import kafka
    from cloudevents.http import CloudEvent

    for side, value in zip(("request", "response"), values, strict=True):
        kind = "application/json" if mode == "to_binary" or isinstance(value, dict) else "application/protobuf"
        attributes = {"type": f"org.kubeflow.serving.inference.{side}", "source": "churn", "datacontenttype": kind}
        event = CloudEvent({**attributes, "id": key, "time": "2024-03-01T10:00:00Z"}, value)
        message = getattr(kafka, mode)(event, data_marshaller=lambda data: data)
        yield message.value, None, message.headers


def kserve_events_in_headers(rows, key):
    return events([json.dumps(each.to_rest()[0]).encode() for each in kserve_pair(rows, "none")], key, "to_binary")


def protobuf_in_structured_events(rows, key):
    return events(mlserver_protobuf(rows, key), key, "to_structured")


def mlflow_pair(data, rows, key):
    from mlflow.pyfunc.scoring_server import predictions_to_json
    from mlflow.utils.proto_json_utils import dump_input_data

    predictions_to_json(rows["score"].to_numpy(), response := io.StringIO())
    return [(each.encode(), key.encode(), {}) for each in (dump_input_data(data), response.getvalue())]


def mlflow_split(rows, key):
    return mlflow_pair(rows[ALL], rows, key)


def mlflow_tensors(rows, key):
    return mlflow_pair({name: rows[name].to_numpy() for name in ALL}, rows, key)


def mlflow_array(rows, key):
    return mlflow_pair(rows[NUMBERS].to_numpy(), rows, key)


def mlflow_in_structured_events(rows, key):
    return events(
        [json.loads(each[0].replace(b"NaN", b"null")) for each in mlflow_split(rows, key)], key, "to_structured"
    )


def seldon_pair(form, values, names, rows, key):
    os.environ["PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"] = "python"  # its generated code is too old for any other
    from seldon_core.utils import array_to_rest_datadef, construct_response_json

    request = {"meta": {"puid": key}, "data": array_to_rest_datadef(form, values, names)}
    return [
        json.dumps(each).encode() for each in (request, construct_response_json(None, False, request, chances(rows)))
    ]


def seldon_ndarray(rows, key):
    return seldon_pair("ndarray", rows[ALL].to_numpy(), ALL, rows, key)


def seldon_tensor(rows, key):
    return seldon_pair("tensor", rows[NUMBERS].to_numpy(), NUMBERS, rows, key)


def capture(parts, kind, key):
    def part(text):
        data = base64.b64encode(text.encode()).decode() if kind == "BASE64" else text
        return {
            "observedContentType": "text/csv" if kind == "CSV" else "application/json",
            "data": data,
            "encoding": kind,
        }

    data = dict(zip(("endpointInput", "endpointOutput"), map(part, parts), strict=True))
    return [json.dumps({"captureData": data, "eventMetadata": {"eventId": key}, "eventVersion": "0"}).encode()]


def sagemaker_csv(rows, key):
    from sagemaker.core.serializers import CSVSerializer

    return capture(
        map(CSVSerializer().serialize, (rows[ALL].fillna("").to_numpy(), rows["score"].to_numpy())), "CSV", key
    )


def sagemaker_json(rows, key):
    from sagemaker.core.serializers import JSONSerializer

    return capture(map(JSONSerializer().serialize, (rows[NUMBERS].to_numpy(), rows["score"].to_numpy())), "BASE64", key)


MAKERS = [
    *(mlserver_json, mlserver_array, mlserver_protobuf, mlserver_raw, triton_grpc, triton_http),
    *(kserve_grpc, kserve_events_in_headers, protobuf_in_structured_events),
    *(mlflow_split, mlflow_tensors, mlflow_array, mlflow_in_structured_events),
    *(seldon_ndarray, seldon_tensor, sagemaker_csv, sagemaker_json),
]


def stored(message):
    """Gives a message's value, key and headers as text, each byte as the character of its number."""
    value, key, headers = message if isinstance(message, tuple) else (message, None, {})
    return [value.decode("latin-1"), key and key.decode(), {name: own.decode() for name, own in headers.items()}]


def made_by(maker):
    table, size = pd.read_json(sys.argv[1], precise_float=True), int(sys.argv[2])
    table["plan"] = table["plan"].astype(object).where(table["plan"].notna(), None)
    made = [list(map(stored, maker(table[start : start + size], f"r{start}"))) for start in range(0, len(table), size)]
    return f"{json.dumps(maker.__name__)}: {json.dumps(made)}"


if __name__ == "__main__":
    # Each has a process of its own, since the libraries' Protobuf types have the same names.
    with Pool(2, maxtasksperchild=1) as pool:
        print("{\n" + ",\n".join(pool.map(made_by, MAKERS, 1)) + "\n}")
