"""Decodes one message into a record, or gives the reason for rejecting it."""

from collections import deque
from collections.abc import Callable
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from pydantic_core import from_json

#: A larger message is rejected. This is about what a broker takes by default (message.max.bytes).
MAX_MESSAGE_BYTES = 1_000_000
#: A record with more levels of nesting, or with more fields in all, is rejected. Rules of thumb.
MAX_NESTING, MAX_RECORD_FIELDS = 32, 2000
#: The shortest JSON field, with its comma, is `"":0,`.
MIN_FIELD_BYTES = 5
#: No message up to this size has too many fields, or an integer with more than the 4,300 digits that Python reads.
MAX_PLAIN_BYTES = 4000
#: In Confluent's wire format a schema's id starts with one of these bytes: before a number, and before a GUID.
SCHEMA_ID_MARKS = (b"\0", b"\1")
#: The reasons for skipping a message that is valid, but holds no record.
SKIP_REASONS = frozenset({"tombstone", "deletion", "empty_batch", "error_response", "feedback", "request", "response"})

#: A record, or the reason why a message gave none.
Decoded = dict[str, Any] | str

_decode = msgspec.json.Decoder().decode
_check = msgspec.json.Decoder(msgspec.defstruct("Anything", [], gc=False)).decode


def decoder(
    by_registry: Callable[[bytes], Decoded] | None, row_in: Callable[[dict[str, Any]], Decoded] | None
) -> Callable[..., Decoded]:
    """Builds a topic's decoder, which reads JSON or a registry's formats, and can take the row out of an envelope.

    It takes a message's value, and the id of its schema if a header has that.
    """

    def decode(value: bytes | None, schema_id: bytes = b"") -> Decoded:
        if value is None:
            return "tombstone"
        if len(value) > MAX_MESSAGE_BYTES:
            return "too_large"
        if by_registry and (schema_id or value.startswith(SCHEMA_ID_MARKS)):
            record = by_registry(schema_id + value)  # the header holds just what would otherwise be the prefix
        else:
            record = parse_json(value) if row_in else decode_json(value)
            if record == "not_json" and (schema_id or value.startswith(b"\0")):
                return "needs_schema_registry"
            if not row_in:
                return record
        if row_in and type(record) is dict:
            record = row_in(record)
        # Only now, since an envelope may be many times larger than its row.
        return within_limits(record) if type(record) is dict else record

    return decode


def are_plain_records(values: list[Any]) -> bool:
    """Checks quickly, without building records, that all messages are JSON objects well within the limits."""
    try:
        text = b"".join(values)
        if max(map(len, values)) > MAX_PLAIN_BYTES or not (text.isascii() or text.decode()):
            return False
        if b"[" in text or np.count_nonzero(np.frombuffer(text, np.uint8) == ord("{")) > len(values):
            depths = (max(map(bytes.count, values, repeat(bracket))) for bracket in (b"{", b"["))
            if sum(depths) > MAX_NESTING:
                return False
        deque(map(_check, values), 0)
    except (TypeError, ValueError):
        return False
    return True


def decode_json(value: bytes) -> Decoded:
    """Decodes a JSON object that is within the limits, or returns the reason for rejecting the message."""
    record = parse_json(value)
    # A short message with few brackets cannot be past a limit, and that is far quicker to see.
    is_small = len(value) < MIN_FIELD_BYTES * MAX_RECORD_FIELDS and value.count(b"{") + value.count(b"[") <= MAX_NESTING
    return record if is_small or isinstance(record, str) else within_limits(record)


def parse_json(value: bytes) -> Decoded:
    """Decodes a JSON object of any size, or returns the reason for rejecting the message."""
    try:
        record = parse_any_json(value)
    except RecursionError:
        return "too_deep"
    except ValueError:
        return "not_json"
    return record if type(record) is dict else "not_an_object"


def parse_any_json(value: bytes) -> Any:
    """Decodes any JSON value, or raises `ValueError`."""
    try:
        return _decode(value)
    except ValueError:
        return from_json(value)  # takes NaN, which Python producers write and msgspec refuses


def within_limits(record: dict[str, Any]) -> Decoded:
    """Returns the record, or the reason for rejecting it if it is nested too deeply or has too many fields."""
    level: list[Any] = [record]
    fields = 0
    for _ in range(MAX_NESTING):
        fields += sum(len(each) for each in level if type(each) is dict)
        if fields > MAX_RECORD_FIELDS:
            return "too_many_fields"
        level = [
            v for each in level for v in (each.values() if type(each) is dict else each) if type(v) in (dict, list)
        ]
        if not level:
            return record
    return "too_deep"
