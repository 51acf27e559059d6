"""SageMaker's data capture: one record of an endpoint's input and output, each as CSV or JSON, or in base64."""

import base64
import csv
import io
import math
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec

from driftwatch.sources.decoders.messages import parse_any_json
from driftwatch.sources.payloads.blocks import Block, Table, Unfit, check_size, without
from driftwatch.sources.payloads.rest_apis import INPUT, rest_block, rows_key_in
from driftwatch.sources.payloads.tensors import (
    SHAPE_MISMATCH,
    array_of_lists,
    as_one_row,
    table_of_arrays,
    table_of_json,
    with_names,
)
from driftwatch.table.parsing.cells import number_in

#: The name under which the values of a bare array of outputs are numbered.
OUTPUT = "output"

_numbers_in = msgspec.json.Decoder(list[int | float | None]).decode
_rows_of_numbers_in = msgspec.json.Decoder(list[list[int | float]]).decode


def is_sagemaker(document: dict[str, Any]) -> bool:
    return type(document.get("captureData")) is dict and "endpointInput" in document["captureData"]


def sagemaker_block(document: dict[str, Any]) -> Block:
    captured, event = document["captureData"], document.get("eventMetadata") or {}
    inputs, output = _table_of(captured["endpointInput"], INPUT), captured.get("endpointOutput")
    if inputs.has_one_dimension:
        inputs = as_one_row(inputs)
    outputs = output and _table_of(output, OUTPUT)
    if outputs and outputs.size != inputs.size:
        outputs = _refolded(outputs, inputs.size)
    about = without(document, "captureData")
    return Block(inputs, "request", event.get("inferenceId") or event.get("eventId"), about=about, outputs=outputs)


def _refolded(outputs: Table, size: int) -> Table:
    """Reads outputs that come as one list: one for each row in a single line, or several for a single row."""
    if len(outputs.layout) == 1 and size and (outputs.size, outputs.width) in ((1, size), (outputs.size * size, 1)):
        return Table(size, ((outputs.layout[0][0], outputs.size * outputs.width // size),), outputs.arrays)
    raise Unfit(SHAPE_MISMATCH)


def _table_of(captured: dict[str, Any], name: str) -> Table:
    text, kind = captured["data"], captured.get("encoding", "")
    if kind == "BASE64":
        text, kind = base64.b64decode(text).decode("utf-8-sig"), captured.get("observedContentType", "")
    if "csv" in kind.lower():
        return _of_csv(text.strip("\r\n"), name)
    try:
        document = parse_any_json(text.encode())
    except ValueError:
        document = [parse_any_json(line) for line in text.encode().splitlines() if line.strip()]
    if type(document) is not dict:
        return table_of_json(name, document)
    if not rows_key_in(document):
        is_batch = len(document) == 1 and type(rows := next(iter(document.values()))) is list and rows
        return table_of_json(name, rows if is_batch and type(rows[0]) in (list, dict) else [document])
    # An output may have a list for each of several keys.
    is_by_key = name == OUTPUT and len(document) > 1 and all(type(own) is list for own in document.values())
    return table_of_json(name, document) if is_by_key else rest_block(document).table


def _of_csv(text: str, name: str) -> Table:
    """Reads lines, of which the first may be a header. Numbers are parsed as JSON, which is many times quicker."""
    with suppress(ValueError):
        return table_of_arrays([array_of_lists(name, _rows_of_numbers_in("[[" + text.replace("\n", "],[") + "]]"))])
    try:
        lines = list(filter(None, csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)))
    except csv.Error:
        raise Unfit(SHAPE_MISMATCH) from None
    if len(set(map(len, lines))) != 1:
        raise Unfit(SHAPE_MISMATCH)
    if len(lines) > 1 and not _has_a_number(lines[0]) and all(lines[0]) and _has_a_number(lines[1]):
        return with_names(_of_lines(lines[1:], name), lines[0])
    return _of_lines(lines, name)


def _has_a_number(cells: list[str]) -> bool:
    return any(not math.isnan(number_in(cell)) for cell in cells)


def _of_lines(lines: list[list[str]], name: str) -> Table:
    check_size(len(lines), width := len(lines[0]))
    cells: list[Any] = list(chain.from_iterable(lines))
    for at in (at for at, first in enumerate(lines[0]) if not first[:1].isalpha()):
        with suppress(ValueError):  # it is text then, and stays so
            column = cells[at::width]
            numbers = _numbers_in(f"[{','.join([cell or 'null' for cell in column] if '' in column else column)}]")
            cells[at::width] = numbers if len(numbers) == len(column) else column
    return Table(len(lines), ((name, width),), [cells])
