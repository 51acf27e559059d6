"""Opens one message into a block of rows, whatever its format, or gives the reason why it has none."""

from typing import Any

from driftwatch.sources.decoders.messages import parse_any_json, within_limits
from driftwatch.sources.payloads.blocks import MAX_PAYLOAD_BYTES, Block, Table, Unfit, check_size, column_names, without
from driftwatch.sources.payloads.open_inference import open_inference_block, with_binary_data
from driftwatch.sources.payloads.plain import NO_ROWS, plain_block, value_at
from driftwatch.sources.payloads.raw_records import decoded, parsed_but_for
from driftwatch.sources.payloads.raw_texts import RawTexts
from driftwatch.sources.payloads.rest_apis import INPUT, rest_block
from driftwatch.sources.payloads.sagemaker import OUTPUT, sagemaker_block
from driftwatch.sources.payloads.seldon import seldon_block
from driftwatch.sources.payloads.settings import PayloadSettings, Side, Unpacking
from driftwatch.sources.payloads.tensors import SHAPE_MISMATCH, as_one_row, with_names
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
        reason = str(error)
    except RecursionError:
        reason = "too_deep"
    except _MALFORMED:
        reason = "payload_mismatch"
    other = unpacking.other if reason in ("payload_mismatch", "not_json", NO_ROWS) else None
    return OTHER_SIDE if other and isinstance(opened(message, other, kafka), Block) else reason


def _opened(message: Any, unpacking: Unpacking, kafka: dict[str, Any]) -> Block:
    is_small, event = type(message) is bytes and len(message) <= MAX_UNCHECKED_BYTES, attributes_among(kafka["headers"])
    document = _parsed(message, unpacking)
    if unpacking.payload and is_cloudevent(document):
        data, event = opened_cloudevent(document)
        document = _parsed(data, unpacking)
    side = side_of(kafka, event)
    block = document if type(document) is Block else _block_of(document, unpacking, side)
    if unpacking.has_responses or (unpacking.payload and unpacking.payload.is_protocol):
        _check_side(block.side or side, block, unpacking)
    _shape(block, unpacking)
    _check_limits(block, is_small)
    block.about = {"kafka": kafka, "cloudevent": event, **block.about}
    if unpacking.payload and unpacking.payload.is_protocol:
        block.about["message"] = {"id": block.id}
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
        path = _path_of_records(unpacking.payload)
        return parse_any_json(message) if path is None else parsed_but_for(message, path)
    except ValueError:
        if unpacking.payload and unpacking.payload.format == "open_inference":
            from driftwatch.sources.payloads.open_inference_protobuf import protobuf_block

            if message.startswith(b"{") and b"binary_data_size" in message:
                return with_binary_data(message)
            if block := protobuf_block(message):
                return block
        raise Unfit("needs_schema_registry" if message.startswith(b"\0") else "not_json") from None


def _path_of_records(payload: PayloadSettings | None) -> list[str] | None:
    """Says where a message may have a list of records."""
    if not payload:
        return None
    if not payload.is_protocol:
        return payload.rows.split(".") if payload.rows else []
    return {"mlflow": ["dataframe_records"], "tensorflow_serving": ["instances"]}.get(payload.format)


def _block_of(document: Any, unpacking: Unpacking, side: Side | None) -> Block:
    if not (unpacking.payload and unpacking.payload.is_protocol):
        return plain_block(document, unpacking)
    if type(document) is dict and (document.get("error") or document.get("error_code")) and len(document) <= 3:
        raise Unfit("error_response")
    if type(document) is dict and type(document.get("request")) is dict and "truth" not in document:
        block, response = _block_of(document["request"], unpacking, "request"), document.get("response")
        answer = _block_of(response, unpacking, "response") if response else Block(Table(0))
        about = {**block.about, **answer.about, **without(document, "request", "response")}
        block.side, block.about, block.outputs = "request", about, answer.table if response else None
        return block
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
        records = [block.shared, *map(decoded, (block.table.records or ())[:1])]
        has_prediction = any(
            name in names or any(value_at(record, name) is not None for record in records)
            for name in unpacking.predictions
        )
        side = "response" if has_prediction else "request"
    if side and unpacking.side and side != unpacking.side:
        raise Unfit(OTHER_SIDE if unpacking.has_both_sides else side)


def _shape(block: Block, unpacking: Unpacking) -> None:
    """Names the values of bare arrays as the settings say."""
    table, payload = block.table, unpacking.payload
    if table.has_one_dimension and table.size > 1 and _is_one_row(table, unpacking):
        block.table = as_one_row(table)
    if payload and payload.columns:
        block.table = with_names(block.table, payload.columns, "columns_mismatch")
    if unpacking.predictions:
        block.table = _with_vectors(block.table, unpacking)
        block.outputs = block.outputs and _with_vectors(block.outputs, unpacking)


def _is_one_row(table: Table, unpacking: Unpacking) -> bool:
    """Says whether a single list is a vector of scores, or one row's features, rather than a value for each row."""
    if unpacking.side != "request" or not (payload := unpacking.payload):
        return len(unpacking.vectors.get(str(table.layout[0][0]), ())) == table.size
    if payload.columns:
        return len(payload.columns) > 1
    values = table.arrays[0]
    are_texts = isinstance(values, RawTexts) or all(isinstance(each, str) for each in values)
    return not are_texts and payload.format != "tensorflow_serving"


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
        if type(record) is not bytes and isinstance(reason := within_limits(dict(record)), str):
            raise Unfit(reason)
