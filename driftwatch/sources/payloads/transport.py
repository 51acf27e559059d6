"""Reads what carries a payload: Kafka's key and headers, and CloudEvents, structured or in those headers."""

import base64
import math
from collections.abc import Iterable
from typing import Any

from driftwatch.sources.payloads.blocks import without
from driftwatch.sources.payloads.settings import Side

Headers = Iterable[tuple[str, bytes | None]]
#: The prefix of a CloudEvent's attributes among the headers. Kafka's binding has the first, and MLServer the second.
ATTRIBUTE_PREFIXES = ("ce_", "ce-")
#: KServe's logger gives a request and its response the same CloudEvent id. Elsewhere each event has its own.
KSERVE_TYPES = "org.kubeflow.serving."


def kafka_fields(key: bytes | None = None, headers: Headers | None = None, seconds: float = math.nan) -> dict[str, Any]:
    """Gives what a message has under `kafka` as fields."""
    named = {name: _text_of(value) for name, value in headers or ()}
    return {"key": _text_of(key), "headers": named, "timestamp": seconds}


def is_cloudevent(document: Any) -> bool:
    return type(document) is dict and "specversion" in document and ("data" in document or "data_base64" in document)


def opened_cloudevent(event: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Gives a structured event's data, as bytes if it has yet to be parsed, and its attributes."""
    data = base64.b64decode(event["data_base64"]) if event.get("data_base64") else event.get("data")
    return data.encode(errors="replace") if type(data) is str else data, without(event, "data", "data_base64")


def attributes_among(headers: dict[str, str | None]) -> dict[str, Any]:
    return {name[3:].lower(): value for name, value in headers.items() if name[:3].lower() in ATTRIBUTE_PREFIXES}


def side_of(kafka: dict[str, Any], event: dict[str, Any]) -> Side | None:
    """Tells a request from a response by the event's type. Seldon's logger has that in a header of its own."""
    kind = str(event.get("type") or kafka["headers"].get("type")).rpartition(".")[2].lower()
    return "request" if kind == "request" else "response" if kind == "response" else None


def pairing_id(own_id: Any, kafka: dict[str, Any], event: dict[str, Any]) -> Any:
    """Gives the id that a request and its response most likely share: the logger's, or else the message's own."""
    headers = kafka["headers"]
    return (
        event.get("requestid")
        or headers.get("requestid")
        or headers.get("x-request-id")
        or (str(event.get("type")).startswith(KSERVE_TYPES) and event.get("id"))
        or ("mlserver-model" in headers and kafka["key"])  # MLServer answers under the key, if there is one
        or message_id(own_id, kafka, event)
    )


def message_id(own_id: Any, kafka: dict[str, Any], event: dict[str, Any]) -> Any:
    if own_id not in (None, ""):
        return own_id
    return event.get("requestid") or kafka["headers"].get("requestid") or event.get("id") or kafka["key"]


def _text_of(value: bytes | None) -> str | None:
    """Reads a key or a header as text, or spells it in hexadecimal if it is none, as a serialised number is."""
    if not value:
        return None
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else f"0x{value.hex()}"
