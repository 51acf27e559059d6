"""Writes a table's rows as a model server's messages, from each format's specification."""

import json
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype


class Format(NamedTuple):
    """A monitor's `payload`, and how a request's rows and a response's scores are written under an id."""

    payload: Any
    request: Callable[[pd.DataFrame, str], Any]
    response: Callable[[list[float], str], Any] | None
    prediction: str
    has_names: bool = True
    takes_text: bool = True

    def settings(self, table: pd.DataFrame) -> dict[str, Any]:
        payload = {"format": self.payload} if isinstance(self.payload, str) else self.payload
        return {"payload": payload if self.has_names else payload | {"columns": list(table.columns)}}


def tensor(name: str, values: list[Any], shape: list[int], datatype: str = "FP64") -> dict[str, Any]:
    return {"name": name, "shape": shape, "datatype": datatype, "data": values}


def _named_tensors(rows: pd.DataFrame, key: str) -> Any:
    kinds = {name: "FP64" if is_numeric_dtype(own) else "BYTES" for name, own in rows.items()}
    return {"id": key, "inputs": [tensor(name, _cells(own), [len(rows), 1], kinds[name]) for name, own in rows.items()]}


def _field(number: int, content: bytes) -> bytes:
    """Encodes a Protobuf field that has a length."""
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def raw_protobuf(arrays: dict[str, np.ndarray], key: str, is_request: bool = True) -> bytes:
    """Encodes a `ModelInferRequest` or a `ModelInferResponse` with raw contents."""
    message = _field(3, key.encode())
    for name, own in arrays.items():
        datatype = "BYTES" if own.dtype == object else own.dtype.name.upper().replace("FLOAT", "FP")
        shape = _field(3, b"".join(map(_varint, own.shape)))
        message += _field(5, _field(1, name.encode()) + _field(2, datatype.encode()) + shape)
    for own in arrays.values():
        texts = [(text or "").encode() for text in own.flat] if own.dtype == object else None
        raw = own.tobytes() if texts is None else b"".join(struct.pack("<I", len(text)) + text for text in texts)
        message += _field(7 if is_request else 6, raw)
    return message


def _raw_tensors(rows: pd.DataFrame, key: str) -> bytes:
    arrays = {
        name: own.to_numpy() if is_numeric_dtype(own) else np.array(_cells(own), object) for name, own in rows.items()
    }
    return raw_protobuf(arrays, key)


def _cells(column: pd.Series) -> list[Any]:
    return column.astype(object).where(column.notna(), None).tolist()


def _lines(rows: pd.DataFrame) -> list[list[Any]]:
    return list(map(list, zip(*(_cells(own) for _, own in rows.items()), strict=True)))


def _records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    return [dict(zip(rows.columns, line, strict=True)) for line in _lines(rows)]


def _capture(rows: pd.DataFrame, key: str) -> Any:
    data = {"endpointInput": {"encoding": "CSV", "data": rows.to_csv(header=False, index=False)}}
    return {"captureData": data, "eventMetadata": {"eventId": key}}


def _outputs(scores: list[float], key: str) -> Any:
    return {"id": key, "outputs": [tensor("score", scores, [len(scores), 1])]}


def _predictions(scores: list[float], key: str) -> Any:
    return {"id": key, "predictions": scores}


FORMATS = {
    "open_inference, a tensor a column": Format("open_inference", _named_tensors, _outputs, "score"),
    "open_inference, one tensor": Format(
        "open_inference",
        lambda rows, key: {"id": key, "inputs": [tensor("x", _lines(rows), list(rows.shape))]},
        _outputs,
        "score",
        has_names=False,
        takes_text=False,
    ),
    "open_inference, raw Protobuf": Format(
        "open_inference",
        _raw_tensors,
        lambda scores, key: raw_protobuf({"score": np.array(scores)}, key, False),
        "score",
    ),
    "seldon": Format(
        "seldon",
        lambda rows, key: {"meta": {"puid": key}, "data": {"names": list(rows.columns), "ndarray": _lines(rows)}},
        lambda scores, key: {"meta": {"puid": key}, "data": {"names": ["score"], "ndarray": [[p] for p in scores]}},
        "score",
    ),
    "mlflow, dataframe_split": Format(
        "mlflow",
        lambda rows, key: {"id": key, "dataframe_split": {"columns": list(rows.columns), "data": _lines(rows)}},
        _predictions,
        "predictions",
    ),
    "mlflow, dataframe_records": Format(
        "mlflow", lambda rows, key: {"id": key, "dataframe_records": _records(rows)}, _predictions, "predictions"
    ),
    "tensorflow_serving": Format(
        "tensorflow_serving",
        lambda rows, key: {"id": key, "signature_name": "serving_default", "instances": _records(rows)},
        lambda scores, key: {"id": key, "predictions": [{"probabilities": [1 - p, p]} for p in scores]},
        "probabilities.1",
    ),
    "sagemaker, CSV": Format("sagemaker", _capture, None, "output", has_names=False),
    "rows": Format(
        {"rows": "data.items"},
        lambda rows, key: {"id": key, "data": {"items": _records(rows)}},
        lambda scores, key: {"id": key, "data": {"items": [{"score": p} for p in scores]}},
        "score",
    ),
}


def batches_of(table: pd.DataFrame, size: int) -> Iterator[tuple[pd.DataFrame, str]]:
    return ((table[start : start + size], f"r{start}") for start in range(0, len(table), size))


def encoded(message: Any) -> bytes:
    return message if isinstance(message, bytes) else json.dumps(message, separators=(",", ":")).encode()


def requests_of(table: pd.DataFrame, own: Format, size: int = 32) -> list[bytes]:
    return [encoded(own.request(rows, key)) for rows, key in batches_of(table, size)]


def responses_of(scores: pd.Series, own: Format, size: int = 32) -> list[bytes]:
    assert own.response
    return [encoded(own.response(part.tolist(), key)) for part, key in batches_of(scores, size)]
