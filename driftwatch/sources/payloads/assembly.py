"""Joins the blocks of many messages into one batch of rows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from driftwatch.compute.arrays import Ints
from driftwatch.sources.decoders.json_columns import JsonColumnReader
from driftwatch.sources.payloads.blocks import Block, Cells, Table, Values, WrittenFloat32, column_names
from driftwatch.sources.payloads.raw_texts import RawTexts
from driftwatch.sources.payloads.settings import Unpacking
from driftwatch.table.columns import Column, Numbers, column_of, either, is_exact, numbers_of
from driftwatch.table.flattening import Wanted, columns_of_fields, rows_of_records
from driftwatch.table.lazy_columns import Items, LazyColumns
from driftwatch.table.narrow_floats import widened
from driftwatch.table.packing import PACKED, with_unpacked
from driftwatch.table.places import PLACE_PREFIX, place_column, places_in_batches
from driftwatch.table.rows import Rows, unknown_stamps
from driftwatch.table.settings import covers

Columns = Mapping[str, Column]


def sizes_of(blocks: Sequence[Block]) -> Ints:
    return np.array([block.table.size for block in blocks], np.int64)


def lazy_columns_of(blocks: Items, unpacking: Unpacking, wanted: Wanted) -> Columns:
    """Gives columns that are made on first use, of only those blocks that still have a row among them by then."""
    sizes = sizes_of(blocks.tolist())
    rows = np.empty(sizes.sum(), [("block", object), ("place", np.int64)])
    rows["block"], rows["place"] = blocks.repeat(sizes), np.arange(len(rows)) - (sizes.cumsum() - sizes).repeat(sizes)

    def read(items: list[Any], name: str | None) -> Columns:
        used = {id(block): block for block, _ in items}
        own = sizes_of(list(used.values()))
        starts = dict(zip(used, (own.cumsum() - own).tolist(), strict=True))
        only = None if name and name.startswith(PLACE_PREFIX) else name
        places = np.array([starts[id(block)] + place for block, place in items], np.int64)
        return rows_of_blocks(list(used.values()), unpacking, wanted, only).take(places).columns

    return LazyColumns(rows, read)


def rows_of_blocks(blocks: Sequence[Block], unpacking: Unpacking, wanted: Wanted, only: str | None = None) -> Rows:
    """Gives the wanted fields of all rows or, more quickly, at least the one that is `only` named.

    A row's own field comes before one that holds for its whole message.
    """
    wanted = wanted if only is None else partial(covers, name=only)
    sizes, is_named = sizes_of(blocks), cache(unpacking.is_named)
    message_of_row, stamps = np.repeat(np.arange(len(blocks)), sizes), unknown_stamps(int(sizes.sum()))
    if not blocks:
        return Rows({}, stamps)

    def is_asked_for(name: str) -> bool:
        return is_named(name) and wanted(name)

    of_rows = is_asked_for if unpacking.side == "response" else wanted
    columns = _columns_of([block.table for block in blocks], of_rows, only)
    if any(block.outputs for block in blocks):
        outputs = [block.outputs or Table(block.table.size) for block in blocks]
        columns = _merged(_columns_of(outputs, is_asked_for), columns)
    of_messages = _merged(
        _unpacked(rows_of_records([block.shared for block in blocks], of_rows, packs=True).columns, is_named),
        _unpacked(rows_of_records([block.about for block in blocks], is_asked_for, packs=True).columns, is_named),
    )
    own = Rows(columns, stamps)
    places = {
        place_column(name): Numbers(np.where(own.column(name).missing, places_in_batches(sizes), np.nan))
        for name in unpacking.keys
        if name in of_messages
    }
    parents = {name.rpartition(".")[0] for name in of_messages}
    spread = {
        name: cells.take(message_of_row)
        for name, cells in of_messages.items()
        if not cells.missing.all() or (is_named(name) and name not in parents)
    }
    return Rows({**_merged(columns, spread), **places}, stamps)


def _unpacked(columns: Columns, is_named: Wanted) -> Columns:
    """Gives a column to the rare fields of messages that the settings name. The others are too rare to watch."""
    return with_unpacked(columns, is_named, lambda _: False) if PACKED in columns else columns


def _merged(first: Columns, second: Columns) -> dict[str, Column]:
    return {**first, **{name: either(first[name], own) if name in first else own for name, own in second.items()}}


def _columns_of(tables: Sequence[Table], wanted: Wanted, only: str | None = None) -> Columns:
    """Reads tables array by array if all have one layout, as those of one client do, and else record by record."""
    layout = tables[0].layout
    if not layout or any(table.layout != layout for table in tables):
        records = list(chain.from_iterable(map(_records_of, tables)))
        return JsonColumnReader().columns(wanted, records, only if only and wanted(only) else None)

    def fields() -> Iterator[tuple[str, Column | list[Any]]]:
        for (name, width), arrays in zip(layout, zip(*(table.arrays for table in tables), strict=True), strict=True):
            places = [(at, own) for at, own in enumerate(column_names(name, width)) if wanted(own)]
            cells = _joined(arrays) if places else []
            yield from ((own, _field_of(cells[at::width])) for at, own in places)

    return columns_of_fields(fields(), wanted, packs=True)


def _joined(arrays: Sequence[Any]) -> Values:
    kinds = set(map(type, arrays))
    if kinds == {np.ndarray} and len({each.dtype for each in arrays}) == 1:
        return np.concatenate(arrays)
    if kinds == {RawTexts}:
        return RawTexts(b"".join([each.raw for each in arrays])).decoded()
    cells: list[Any] = []
    for each in arrays if kinds in ({list}, {WrittenFloat32}) else map(_listed, arrays):
        cells += each
    return _as_meant(cells) if kinds == {WrittenFloat32} else cells


def _as_meant(written: list[Any]) -> Values:
    """Gives each value that is exactly a float32 as its shortest decimal, and the others as they are written."""
    if not isinstance(column := column_of(written), Numbers):
        return list(written)
    with np.errstate(over="ignore"):
        narrow = column.values.astype(np.float32)
    return np.where(narrow == column.values, widened(narrow), column.values)


def _field_of(cells: Values) -> Column | list[Any]:
    if isinstance(cells, list) or cells.dtype.kind not in "fiu":
        return _listed(cells)
    numbers = numbers_of(widened(cells))
    return numbers if cells.dtype.kind == "f" or is_exact(numbers) else column_of(cells.tolist())


def _listed(cells: Cells) -> list[Any]:
    if isinstance(cells, RawTexts):
        return cells.decoded()
    cells = _as_meant(cells) if type(cells) is WrittenFloat32 else cells
    return cells if isinstance(cells, list) else list(widened(cells).tolist())


def _records_of(table: Table) -> list[Any]:
    if table.records is not None:
        return table.records
    names = [own for name, width in table.layout for own in column_names(name, width)]
    arrays = zip(map(_listed, table.arrays), table.layout, strict=True)
    columns = [cells[at::width] for cells, (_, width) in arrays for at in range(width)]
    return list(map(dict, map(zip, repeat(names), zip(*columns, strict=True)))) if names else [{}] * table.size
