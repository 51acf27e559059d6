"""Plain JSON that holds rows: a list of records, of arrays or of values, at the top or under a path."""

from typing import Any

from driftwatch.sources.payloads.blocks import Block, Table, Unfit
from driftwatch.sources.payloads.rest_apis import INPUT
from driftwatch.sources.payloads.settings import Unpacking
from driftwatch.sources.payloads.tensors import array_of_lists, is_list_of_records, table_of_arrays, table_of_records
from driftwatch.table.flattening import without_field

NO_ROWS = "no_rows"


def plain_block(document: Any, unpacking: Unpacking) -> Block:
    """Opens a message. The fields beside the list hold for each of its rows."""
    path = unpacking.payload and unpacking.payload.rows
    found = value_at(document, path) if path else document
    if type(found) is list and unpacking.payload:
        return Block(_table_of(found, path or INPUT, unpacking), shared=without_field(document, path) if path else {})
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
    if is_list_of_records(rows):
        return table_of_records(rows)
    _, size, width, cells = array_of_lists(name, rows)
    # A flat list is one row's features, or its vector of scores. In any other answer it has a value for each row.
    is_vector = len(unpacking.vectors.get(name, ())) == size
    has_one_column = unpacking.payload is not None and len(unpacking.payload.columns) == 1
    if cells is rows and size and (is_vector or (unpacking.side == "request" and not has_one_column)):
        size, width = 1, size
    return table_of_arrays([(name, size, width, cells)])
