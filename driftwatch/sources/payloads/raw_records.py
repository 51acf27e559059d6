"""Leaves the records in a message's list as JSON. Like flat messages, they are then decoded only if they are needed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from driftwatch.sources.decoders.messages import are_plain_records, decode_json, parse_any_json

_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items_of = msgspec.json.Decoder(list[msgspec.Raw]).decode


class RawRecords(list[bytes]):
    """Valid JSON objects that are well within a record's limits."""


def parsed_but_for(message: bytes, path: Sequence[str]) -> Any:
    """Parses a message, except for a list of records under a path."""
    with suppress(KeyError, ValueError):
        return _parsed(message, path)
    return parse_any_json(message)


def decoded(record: Any) -> Any:
    """Gives a record as a dict."""
    return decode_json(record) if type(record) is bytes else record


def _parsed(text: Any, path: Sequence[str]) -> Any:
    if path:
        fields = _fields_of(text)
        inner = _parsed(fields.pop(path[0]), path[1:])
        return {path[0]: inner, **{name: msgspec.json.decode(own) for name, own in fields.items()}}
    records = RawRecords(map(bytes, _items_of(text)))
    if not records or not are_plain_records(records):
        raise ValueError("no plain records")
    return records
