"""Opens one message into a block of rows, whatever its format, or gives the reason why it has none."""

from typing import Any

from driftwatch.sources.decoders.messages import parse_any_json, within_limits
from driftwatch.sources.payloads.blocks import MAX_PAYLOAD_BYTES, Block, Table, Unfit, check_size, column_names
from driftwatch.sources.payloads.open_inference import open_inference_block, with_binary_data
from driftwatch.sources.payloads.plain import NO_ROWS, plain_block, value_at
from driftwatch.sources.payloads.raw_texts import RawTexts
from driftwatch.sources.payloads.rest_apis import INPUT, rest_block
from driftwatch.sources.payloads.sagemaker import OUTPUT, sagemaker_block
from driftwatch.sources.payloads.seldon import seldon_block
from driftwatch.sources.payloads.settings import Side, Unpacking
from driftwatch.sources.payloads.tensors import SHAPE_MISMATCH, with_names
from driftwatch.sources.payloads.transport import (
    attributes_among,
    is_cloudevent,
    message_id,
    opened_cloudevent,
    pairing_id,
    side_of,
)
from driftwatch.table.places import PAIRING_COLUMN

#: The reason for a message that the stream's other reader takes, and that is not counted.
OTHER_SIDE = "other_side"
#: The fields nested in the records of a smaller message are not counted, since they are too few to matter.
MAX_UNCHECKED_BYTES = 2**16
#: What a message raises whose parts are not of the types that its format has.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def opened(message: Any, unpacking: Unpacking, kafka: dict[str, Any]) -> Block | str:
    """Opens a message's bytes, or the JSON value that they have been decoded to. `kafka` has its `kafka_fields`."""
    try:
        return _opened(message, unpacking, kafka)
    except Unfit as error:
        return str(error)
    except RecursionError:
        return "too_deep"
    except _MALFORMED:
        return "payload_mismatch"


def _opened(message: Any, unpacking: Unpacking, kafka: dict[str, Any]) -> Block:
    is_small, event = type(message) is bytes and len(message) <= MAX_UNCHECKED_BYTES, attributes_among(kafka["headers"])
    document = _parsed(message, unpacking)
    if unpacking.payload and is_cloudevent(document):
        data, event = opened_cloudevent(document)
        document = _parsed(data, unpacking)
    side = side_of(kafka, event)
    block = document if type(document) is Block else _block_of(document, unpacking, side)
    _check_side(block.side or side, block, unpacking)
    _shape(block, unpacking)
    _check_limits(block, is_small)
    block.about = {"kafka": kafka, "cloudevent": event, **block.about}
    if unpacking.payload and unpacking.payload.is_protocol:
        block.about["id"] = message_id(block.id, kafka, event)
        block.about[PAIRING_COLUMN] = pairing_id(block.id, kafka, event)
    return block


def _parsed(message: Any, unpacking: Unpacking) -> Any:
    """Gives a message's JSON value, or its block if it is Protobuf."""
    if message is None:
        raise Unfit("tombstone")
    if type(message) is not bytes:
        return message
    if len(message) > MAX_PAYLOAD_BYTES:
        raise Unfit("too_large")
    try:
        return parse_any_json(message)
    except ValueError:
        if unpacking.payload and unpacking.payload.format == "open_inference":
            from driftwatch.sources.payloads.open_inference_protobuf import protobuf_block

            if message.startswith(b"{") and b"binary_data_size" in message:
                return with_binary_data(message)
            if block := protobuf_block(message):
                return block
        raise Unfit("needs_schema_registry" if message.startswith(b"\0") else "not_json") from None


def _block_of(document: Any, unpacking: Unpacking, side: Side | None) -> Block:
    if not (unpacking.payload and unpacking.payload.is_protocol):
        try:
            return plain_block(document, unpacking)
        except Unfit as error:
            raise Unfit(OTHER_SIDE) if unpacking.has_both_sides and str(error) == NO_ROWS else error from None
    if type(document) is dict and document.keys() & {"error", "error_code"} and len(document) <= 3:
        raise Unfit("error_response")
    match unpacking.payload.format:
        case "open_inference":
            return open_inference_block(document)
        case "seldon":
            return seldon_block(document, INPUT if (side or unpacking.side) == "request" else OUTPUT)
        case "sagemaker":
            return sagemaker_block(document)
    return rest_block(document)


def _check_side(side: Side | None, block: Block, unpacking: Unpacking) -> None:
    """Passes over a message of the other side. One that does not tell is a response if it has the prediction."""
    if side is None and unpacking.has_both_sides:
        names = {own for name, width in block.table.layout for own in (name, *column_names(name, width))}
        records = [block.shared, *(block.table.records or ())[:1]]
        has_prediction = any(
            name in names or any(value_at(record, name) is not None for record in records)
            for name in unpacking.predictions
        )
        side = "response" if has_prediction else "request"
    if side and unpacking.side and side != unpacking.side:
        raise Unfit(OTHER_SIDE if unpacking.has_both_sides else side)


def _shape(block: Block, unpacking: Unpacking) -> None:
    """Names the values of bare arrays as the settings say."""
    if unpacking.payload and unpacking.payload.columns:
        block.table = with_names(block.table, unpacking.payload.columns)
    if unpacking.predictions:
        block.table = _with_vectors(block.table, unpacking)
        block.outputs = block.outputs and _with_vectors(block.outputs, unpacking)


def _with_vectors(table: Table, unpacking: Unpacking) -> Table:
    """Gives each class of a vector of scores its field. Without those classes, it is a list as in a flat record."""
    for at, (name, width) in enumerate(table.layout):
        if width > 1 and isinstance(name, str) and name in unpacking.predictions:
            fits = len(fields := unpacking.vectors.get(name, ())) == width
            arrays, cells = list(table.arrays), table.arrays[at]
            if not fits:
                cells = cells.decoded() if isinstance(cells, RawTexts) else cells
                arrays[at] = [cells[start : start + width] for start in range(0, len(cells), width)]
            layout = (*table.layout[:at], (fields, width) if fits else (name, 1), *table.layout[at + 1 :])
            return Table(table.size, layout, arrays)
    return table


def _check_limits(block: Block, is_small: bool) -> None:
    table, outputs = block.table, block.outputs
    if not table.size:
        raise Unfit("empty_batch")
    if outputs and outputs.size != table.size:
        raise Unfit(SHAPE_MISMATCH)
    check_size(table.size, block.width)
    for record in () if is_small else (block.shared, *(table.records or ()), *((outputs and outputs.records) or ())):
        if isinstance(reason := within_limits(dict(record)), str):
            raise Unfit(reason)
