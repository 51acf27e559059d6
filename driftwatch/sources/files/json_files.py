"""Reads JSON files, as one value a line or as one array: of flat records, or of logged messages."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from pydantic_core import from_json

from driftwatch.errors import InputError
from driftwatch.sources.decoders.messages import decode_json
from driftwatch.sources.files.spreadsheets import FILE_BATCH_ROWS
from driftwatch.sources.payloads.reading import SAMPLED_MESSAGES, MessageReader, check_are_flat
from driftwatch.table.flattening import rows_of_records
from driftwatch.table.frames import rows_of
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings

#: Logged messages are read about so many bytes at a time. A rule of thumb.
MESSAGE_BATCH_BYTES = 4 * 2**20
PLACE = "this file"


def json_batches(text: IO[str], reader: MessageReader | None, settings: ColumnSettings | None) -> Iterator[Rows]:
    """Yields a file's rows. Its values are messages for the `reader`, unless they are plainly flat records.

    With a monitor's `settings`, messages that need a `payload` are refused.
    """
    numbered = ((number, line) for number, line in enumerate(text, 1) if line.strip())
    head = list(islice(numbered, SAMPLED_MESSAGES))
    lines, first = chain(head, numbered), [line.encode() for _, line in head]
    payload = reader and reader.unpacking.payload
    flat: Iterator[Rows]
    if _is_one_array(first, lines_are_arrays=bool(payload and not (payload.is_protocol or payload.rows))):
        first = _array_in("".join(line for _, line in lines))
        messages, flat = iter([first]), map(rows_of, [first])
    else:
        messages, flat = _in_batches(line.encode() for _, line in lines), _flat_lines(lines)
    if settings and not payload:
        check_are_flat(first, settings, PLACE, has_options=True)
    if not reader or reader.are_flat(first):
        yield from flat
        return
    for batch in messages:
        rows = reader.rows_of(batch)
        reader.check(PLACE, SAMPLED_MESSAGES)
        yield rows
    reader.check(PLACE)


def _is_one_array(first_lines: list[bytes], lines_are_arrays: bool) -> bool:
    first = first_lines[0].strip() if first_lines else b""
    return first.startswith(b"[") and not (first.endswith(b"]") and (lines_are_arrays or len(first_lines) > 1))


def _array_in(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError(f"neither one JSON object a line, nor an array of them: {error}") from None


def _flat_lines(lines: Iterator[tuple[int, str]]) -> Iterator[Rows]:
    while batch := list(islice(lines, FILE_BATCH_ROWS)):
        records = []
        for number, line in batch:
            record = decode_json(line.encode())
            if isinstance(record, str):
                raise InputError(f"line {number} is not a JSON object; each line must be one record")
            records.append(record)
        yield rows_of_records(records)


def _in_batches(messages: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for message in messages:
        batch.append(message)
        if (size := size + len(message)) >= MESSAGE_BATCH_BYTES or len(batch) >= FILE_BATCH_ROWS:
            yield batch
            batch, size = [], 0
    yield batch
