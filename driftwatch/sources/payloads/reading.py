"""Reads logged messages that come from a file or from a Python program, and counts those that give no rows."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from driftwatch.errors import InputError
from driftwatch.sources.decoders.messages import SKIP_REASONS, parse_any_json
from driftwatch.sources.payloads.assembly import rows_of_blocks
from driftwatch.sources.payloads.blocks import Block
from driftwatch.sources.payloads.opening import OTHER_SIDE, opened
from driftwatch.sources.payloads.recognition import advice_on, payload_of, usual_payload
from driftwatch.sources.payloads.settings import PayloadSettings, Unpacking
from driftwatch.sources.payloads.transport import kafka_fields
from driftwatch.table.flattening import Wanted, everything
from driftwatch.table.places import PAIRING_COLUMN
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings

#: So many of the first messages say what a table or a stream looks like. A rule of thumb.
SAMPLED_MESSAGES = 20
#: What `kcat -J` writes around a message has these keys.
_KCAT_KEYS = {"topic", "partition", "offset", "payload"}


class MessageReader:
    """Reads one stream's messages: JSON as text or as Python values, Protobuf, or records of a Kafka client."""

    def __init__(self, unpacking: Unpacking) -> None:
        self.unpacking, self.opened = unpacking, 0
        self.skipped: Counter[str] = Counter()
        self._first_blocks: list[Block] = []
        self._first_rejected: list[Any] = []

    @property
    def fields(self) -> list[str]:
        """All that the first messages have, whether the settings name it or not."""
        return self._fields_of(self._first_blocks)

    @property
    def row_fields(self) -> list[str]:
        """Those that a row has of its own."""
        return self._fields_of([Block(each.table) for each in self._first_blocks])

    @property
    def output_fields(self) -> list[str]:
        """Those of outputs that are logged together with their inputs."""
        return self._fields_of([Block(each.outputs) for each in self._first_blocks if each.outputs])

    def block_of(self, message: Any) -> Block | str:
        value, kafka = _parts_of(message)
        block = opened(value, self.unpacking, kafka)
        if isinstance(block, Block):
            self.opened += 1
            if len(self._first_blocks) < SAMPLED_MESSAGES:
                self._first_blocks.append(block)
        elif block != OTHER_SIDE:
            self.skipped[block] += 1
            if block not in SKIP_REASONS and len(self._first_rejected) < SAMPLED_MESSAGES:
                self._first_rejected.append(value)
        return block

    def rows_of(self, messages: Sequence[Any], wanted: Wanted = everything) -> Rows:
        blocks = [each for each in map(self.block_of, messages) if isinstance(each, Block)]
        return rows_of_blocks(blocks, self.unpacking, wanted)

    def are_flat(self, messages: Sequence[Any]) -> bool:
        """Says whether some records are a plain table after all, as a model's training data is."""
        values, own = (
            list(map(value_of, messages[:SAMPLED_MESSAGES])),
            replace(self.unpacking, has_both_sides=False, other=None),
        )
        is_no_payload = all(opened(value, own, kafka_fields()) in ("payload_mismatch", "no_rows") for value in values)
        return is_no_payload and not any(payload_of(value) for value in values)

    def check(self, place: str, min_messages: int = 1) -> None:
        """Raises `InputError` if most messages so far could not be read, or all were of the other side."""
        rejected = Counter({reason: count for reason, count in self.skipped.items() if reason not in SKIP_REASONS})
        if self.skipped.total() >= min_messages and (rejected.total() > self.opened or not self.opened):
            reason = (rejected or self.skipped).most_common(1)[0][0]
            found, own = usual_payload(map(payload_of, self._first_rejected)), self.unpacking.payload
            if found and not (own and (own.format, own.rows) == (found.format, found.rows)):
                raise InputError(f"payload: {advice_on(found, place)}")
            raise InputError(f"payload: most messages of {place} give no rows: {reason}")

    def _fields_of(self, blocks: list[Block]) -> list[str]:
        rows = rows_of_blocks(blocks, replace(self.unpacking, named=None, keys=()), everything)
        return [name for name, own in rows.columns.items() if name != PAIRING_COLUMN and not own.missing.all()]


def is_list(data: Any) -> bool:
    """Tells any run of records or messages from a data frame, and from a single one."""
    return isinstance(data, Iterable) and not (isinstance(data, str | bytes | Mapping) or hasattr(data, "columns"))


def check_are_flat(records: Sequence[Any], settings: ColumnSettings, place: str, has_options: bool = False) -> None:
    """Refuses messages that need a `payload`, since all their inputs would be left out as lists."""

    def payload_of_record(record: Any) -> PayloadSettings | None:
        is_plain = isinstance(record, Mapping) and not record.keys() >= _KCAT_KEYS
        return payload_of(
            record if is_plain or not isinstance(record, str | bytes | Mapping) else value_of(record), settings
        )

    if found := usual_payload(map(payload_of_record, records[:SAMPLED_MESSAGES])):
        raise InputError(f"payload: {advice_on(found, place, has_options=has_options)}")


def value_of(message: Any) -> bytes | None:
    return _parts_of(message)[0]


def _parts_of(message: Any) -> tuple[bytes | None, dict[str, Any]]:
    """Gives a message's value as bytes, which are also a copy of it, and its fields from Kafka."""
    message = message.encode(errors="replace") if isinstance(message, str) else message
    if type(message) is bytes and message.startswith(b'{"topic":'):
        with suppress(RecursionError, ValueError):
            message = parse_any_json(message)
    if isinstance(message, Mapping) and message.keys() >= _KCAT_KEYS:
        listed = message.get("headers")
        listed = listed if isinstance(listed, Mapping | list) else []
        pairs = listed.items() if isinstance(listed, Mapping) else zip(listed[::2], listed[1::2], strict=False)
        headers = [(str(name), _bytes_of(value)) for name, value in pairs]
        seconds = message["ts"] / 1000 if type(message.get("ts")) is int else math.nan
        return _bytes_of(message["payload"]), kafka_fields(_bytes_of(message.get("key")), headers, seconds)
    if type(message) is not bytes and all(hasattr(message, name) for name in ("value", "key", "headers")):
        parts = (getattr(message, name) for name in ("value", "key", "headers"))
        value, key, headers = (part() if callable(part) else part for part in parts)
        stamp = getattr(message, "timestamp", math.nan)
        seconds = (stamp()[1] if callable(stamp) else stamp) / 1000
        return _bytes_of(value), kafka_fields(_bytes_of(key), headers, seconds)
    return _bytes_of(message), kafka_fields()


def _bytes_of(value: Any) -> bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return value.encode(errors="replace")
    try:
        return msgspec.json.encode(value, enc_hook=lambda part: part.tolist())
    except (AttributeError, RecursionError, TypeError, ValueError):
        raise InputError(f"a message is bytes, text, or what JSON can hold; not this {type(value).__name__}") from None
