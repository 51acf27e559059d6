"""Tells from a message which `payload` it would need. A flat record needs none, whatever lists it has besides."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from driftwatch.sources.decoders.messages import parse_any_json
from driftwatch.sources.payloads.blocks import MAX_PAYLOAD_BYTES, Unfit
from driftwatch.sources.payloads.open_inference import is_open_inference
from driftwatch.sources.payloads.rest_apis import REQUEST_KEYS, is_named_like_inputs, rows_key_in
from driftwatch.sources.payloads.sagemaker import is_sagemaker
from driftwatch.sources.payloads.seldon import is_seldon
from driftwatch.sources.payloads.settings import PayloadFormat, PayloadSettings
from driftwatch.sources.payloads.transport import is_cloudevent, opened_cloudevent
from driftwatch.table.column_types.inference import is_named_like_an_id
from driftwatch.table.plain_fields import public_name
from driftwatch.table.settings import ColumnSettings

#: A message with more features beside its list or its tensors is a flat record. A rule of thumb.
MAX_OUTER_FEATURES = 3
FORMAT_NAMES = {
    "open_inference": "the Open Inference protocol",
    "seldon": "Seldon's protocol",
    "mlflow": "MLflow's requests",
    "tensorflow_serving": "TensorFlow Serving's requests or responses",
    "sagemaker": "SageMaker's data capture",
    "rows": "lists of rows",
}
#: The names of fields that say something about a message, and are no feature of its rows.
_ABOUT_A_MESSAGE = re.compile(
    r"(?i:(^|[._])(ts|at|time|timestamp|date|datetime|version|model(_?name)?|signature_name)$)"
    r"|(Time|Timestamp|At|Version)$"
)
#: The objects in which a server's message says more about itself.
_OF_A_SERVER = (
    "params",
    "parameters",
    "meta",
    "status",
    "eventMetadata",
    "captureData",
    "data",
    *REQUEST_KEYS,
    "outputs",
)
NO_SETTINGS = ColumnSettings()


def payload_of(message: Any, settings: ColumnSettings = NO_SETTINGS, most_features: int = 0) -> PayloadSettings | None:
    """Gives the payload that a message looks like.

    A list is taken for its rows only if the message has no more than `most_features` beside it, or a few
    if it is named like a model's inputs. What the `settings` ignore or give a role is neither.
    """
    try:
        document = _parsed(message)
        if is_cloudevent(document):
            document = _parsed(opened_cloudevent(document)[0])
        return document if isinstance(document, PayloadSettings) else _payload_of(document, settings, most_features)
    except (RecursionError, TypeError, ValueError):
        return None


def usual_payload(found: Iterable[PayloadSettings | None]) -> PayloadSettings | None:
    """Picks the payload of most messages, unless most need none."""
    counts = Counter(found)
    return max(filter(None, counts), key=counts.__getitem__) if 2 * counts[None] < counts.total() else None


def advice_on(payload: PayloadSettings, place: str, setting: str = "payload", has_options: bool = False) -> str:
    """Says what some messages look like, and how to have them read: in a config, and if it `has_options` a command."""
    path = json.dumps(public_name(payload.rows or ""))
    value, option = (f"{{rows: {path}}}", f"--rows {path}") if payload.rows else (payload.format, "")
    command = f", or {option or f'--payload {value}'}" * has_options
    return f"the messages of {place} look like {FORMAT_NAMES[payload.format]}. Set `{setting}: {value}`{command}"


def is_about_a_message(name: str) -> bool:
    """Says whether a field is named like an id, a time, or the model that served it."""
    return is_named_like_an_id(name) or _ABOUT_A_MESSAGE.search(name) is not None


def _parsed(message: Any) -> Any:
    if type(message) is not bytes or len(message) > MAX_PAYLOAD_BYTES:
        return message
    with suppress(ValueError):
        return parse_any_json(message)
    from driftwatch.sources.payloads.open_inference_protobuf import protobuf_block

    with suppress(Unfit):
        if b'"binary_data_size"' not in message and not protobuf_block(message):
            return None
    return PayloadSettings(format="open_inference")


def _payload_of(document: Any, settings: ColumnSettings, most_features: int) -> PayloadSettings | None:
    if type(document) is not dict:
        return PayloadSettings() if _holds_rows(document) else None
    document = {name: value for name, value in document.items() if not settings.ignores(name)}
    if (inner := document.get("request")) and (found := _payload_of(inner, settings, most_features)):
        return found if found.is_protocol else PayloadSettings(rows=".".join(filter(None, ["request", found.rows])))
    fields = dict(_fields_of(document))
    others = (name for name, value in fields.items() if type(value) is not list and settings.is_candidate(name))
    features = [name for name in others if settings.insists_on(name) or not is_about_a_message(name)]
    if kind := _format_of(document):
        beside = [name for name in features if name.partition(".")[0] not in _OF_A_SERVER]
        return PayloadSettings(format=kind) if len(beside) <= MAX_OUTER_FEATURES else None
    lists = [name for name, own in fields.items() if _holds_rows(own) and not settings.ignores(name)]
    if not (lists := [name for name in lists if not settings.needs(name)]):
        return None
    path = max(lists, key=lambda name: len(str(fields[name])))
    first = fields[path][0]
    if is_named_like_inputs(path) and type(first) is not dict:
        most_features = MAX_OUTER_FEATURES
    elif type(first) is not list:  # an order's items, or a list of numbers, are not what a model reads
        most_features = min(most_features, max(len(first) - 2, 0) if type(first) is dict else 0)
    return PayloadSettings(rows=path) if len(features) <= most_features else None


def _format_of(document: dict[str, Any]) -> PayloadFormat | None:
    if is_open_inference(document):
        return "open_inference"
    if is_sagemaker(document):
        return "sagemaker"
    if is_seldon(document):
        return "seldon"
    key = rows_key_in(document)
    rows = document.get(key or "")
    has_arrays = type(rows) is dict and bool(rows) and all(type(own) is list for own in rows.values())
    if key in ("dataframe_split", "dataframe_records") or (key == "inputs" and (has_arrays or _holds_rows(rows))):
        return "mlflow"
    is_alone = all(name == key or is_about_a_message(name) for name in document)
    has_rows = _holds_rows(rows) and (is_alone or (key == "instances" and type(document[key][0]) in (list, dict)))
    return "tensorflow_serving" if has_rows else None


def _holds_rows(value: Any) -> bool:
    """Says whether a value is a list of records or of arrays, or one array of features."""
    return type(value) is list and bool(value) and (type(value[0]) in (dict, list) or _is_array(value))


def _is_array(values: list[Any]) -> bool:
    return len(values) > 1 and any(type(each) in (int, float) for each in values)


def _fields_of(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        yield from _fields_of(value, f"{prefix}{name}.") if type(value) is dict else [(f"{prefix}{name}", value)]
