"""Plain JSON that holds rows: a list of records, of arrays or of values, at the top or under a path."""

from collections.abc import Mapping
from typing import Any

from driftwatch.sources.payloads.blocks import Block, Table, Unfit
from driftwatch.sources.payloads.raw_records import decoded
from driftwatch.sources.payloads.rest_apis import INPUT, is_named_like_inputs
from driftwatch.sources.payloads.settings import Unpacking
from driftwatch.sources.payloads.tensors import (
    array_of_lists,
    is_list_of_records,
    table_of_arrays,
    table_of_json,
    table_of_records,
)
from driftwatch.table.flattening import without_field

NO_ROWS = "no_rows"


def plain_block(document: Any, unpacking: Unpacking) -> Block:
    """Opens a message. The fields beside the list hold for each of its rows."""
    path = unpacking.payload and unpacking.payload.rows
    found = value_at(document, path) if path else document
    if isinstance(found, list) and unpacking.payload:
        table, shared = _table_of(found, path or INPUT, unpacking), without_field(document, path) if path else {}
        is_one_row = table.has_one_dimension and unpacking.side == "request"
        outputs = None if is_one_row else _outputs_beside(shared, table.size, unpacking)
        for name, _ in outputs.layout if outputs else ():
            shared = without_field(shared, str(name))
        return Block(table, shared=shared, outputs=outputs)
    if type(found) is dict and not unpacking.may_be_flat:
        return Block(Table(1, records=[found]), shared=without_field(document, path) if path else {})
    if type(document) is dict and unpacking.may_be_flat:
        return Block(Table(1, records=[document]))
    raise Unfit(NO_ROWS if path else "not_an_object")


def value_at(document: Any, path: str) -> Any:
    """Gives what lies under a dotted name, or None."""
    if type(document) is not dict:
        return None
    first, _, rest = path.partition(".")
    return document[path] if path in document else value_at(document.get(first), rest) if rest else None


def _table_of(rows: list[Any], name: str, unpacking: Unpacking) -> Table:
    if not is_list_of_records(rows):
        return table_of_arrays([array_of_lists(name, rows)])
    has_names = unpacking.payload is not None and bool(unpacking.payload.columns)
    has_a_vector = has_names or any(map(is_named_like_inputs, decoded(rows[0])))
    return table_of_json(name, rows) if has_a_vector else table_of_records(rows)


def _outputs_beside(shared: Mapping[str, Any], size: int, unpacking: Unpacking) -> Table | None:
    """Finds the predictions that are logged as lists beside the rows, with an entry for each."""
    lists = {name: value_at(shared, name) for name in unpacking.predictions}
    own = {name: values for name, values in lists.items() if type(values) is list and len(values) == size}
    return table_of_json("", own) if own else None
