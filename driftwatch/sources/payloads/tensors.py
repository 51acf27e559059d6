"""Turns tensors, raw bytes and nested lists into tables. The first dimension is always that of the rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, cast

import numpy as np

from driftwatch.sources.decoders.messages import MAX_RECORD_FIELDS
from driftwatch.sources.payloads.blocks import Cells, Table, Unfit, check_size
from driftwatch.sources.payloads.raw_records import RawRecords, decoded
from driftwatch.sources.payloads.raw_texts import RawTexts
from driftwatch.table.parsing import vector_cells
from driftwatch.table.parsing.cells import COMPOUND, text_of

#: numpy has no more, and no model needs as many.
MAX_DIMENSIONS = 32
#: The little-endian types of raw contents, by their names in the Open Inference protocol.
_RAW_CODES = {
    "BOOL": "?",
    **{f"{kind}{8 * size}": f"<{code}{size}" for kind, code in (("INT", "i"), ("UINT", "u")) for size in (1, 2, 4, 8)},
    "FP16": "<f2",
    "FP32": "<f4",
    "FP64": "<f8",
    "BF16": "<u2",
}
RAW_TYPES = {name: np.dtype(code) for name, code in _RAW_CODES.items()}
SHAPE_MISMATCH = "shape_mismatch"
_A_LIST = np.array([COMPOUND], object)

#: A name, a number of rows, the number of values in each, and all those values. With one dimension, that number is 0.
Array = tuple[str, int, int, Cells]


def array_of_tensor(name: str, shape: Sequence[int], cells: Cells) -> Array:
    """Checks a tensor's flat values against its shape, in which one dimension may be -1 for "the rest"."""
    count = len(cells)
    if len(shape) == 1 and shape[0] == count:
        return name, count, 0, cells
    if len(shape) == 2 and shape[0] > 0 and shape[0] * shape[1] == count and 0 < shape[1] <= MAX_RECORD_FIELDS:
        return name, shape[0], shape[1], cells
    if len(shape) > MAX_DIMENSIONS:
        raise Unfit(SHAPE_MISMATCH)
    if shape.count(-1) == 1 and (known := -math.prod(shape)) > 0:
        shape = [count // known if size == -1 else size for size in shape]
    if math.prod(shape) != count or min(shape, default=0) < 0:
        raise Unfit(SHAPE_MISMATCH)
    rows, width = shape[0] if shape else 1, math.prod(shape[1:])
    if not 0 < width == max(shape[1:], default=1):
        return _left_out(name, rows)
    if width <= MAX_RECORD_FIELDS:
        return name, rows, width, cells
    if width > vector_cells.MAX_DIMENSIONS or isinstance(cells, RawTexts):
        return _left_out(name, rows)
    return name, rows, 1, [text_of(cells[start : start + width]) for start in range(0, count, width)]


def array_of_lists(name: str, rows: Any, may_be_ragged: bool = False) -> Array:
    """Reads JSON's form of a tensor: a value, or a list of them, for each row. A table's cell may be a list too."""
    if type(rows) is not list:
        return name, 1, 1, [rows]
    if not rows or type(rows[0]) is not list:
        return name, len(rows), 0, rows
    if set(map(type, rows)) != {list} or len(set(map(len, rows))) > 1:
        if may_be_ragged:
            return name, len(rows), 1, rows
        raise Unfit(SHAPE_MISMATCH)
    width, cells = len(rows[0]), list(chain.from_iterable(rows))
    if not cells or type(cells[0]) is not list or type(cells[width - 1]) is not list:
        return array_of_tensor(name, (len(rows), width), cells)
    _, _, inner_width, inner = array_of_lists(name, cells, may_be_ragged=True)
    return array_of_tensor(name, (len(rows), width, inner_width or 1), inner)


def flat_values(data: Any) -> list[Any]:
    """Gives a tensor's values, which JSON may have in nested lists."""
    data = data if type(data) is list else [data]
    while data and type(data[0]) is list:
        if set(map(type, data)) != {list} or len(set(map(len, data))) > 1:
            raise Unfit(SHAPE_MISMATCH)
        data = list(chain.from_iterable(data))
    return cast(list[Any], data)


def raw_values(datatype: str, raw: bytes) -> Cells:
    """Reads a tensor's raw contents. Each text in them follows its length."""
    if datatype == "BYTES":
        try:
            return RawTexts(raw)
        except ValueError:
            raise Unfit(SHAPE_MISMATCH) from None
    if (kind := RAW_TYPES.get(datatype)) is None or len(raw) % kind.itemsize:
        raise Unfit(SHAPE_MISMATCH)
    values = np.frombuffer(raw, kind)
    return (values.astype(np.uint32) << 16).view(np.float32) if datatype == "BF16" else values


def texts_of(pieces: Iterable[bytes]) -> list[Any]:
    return [piece.decode(errors="replace") for piece in pieces]


def table_of_arrays(arrays: Sequence[Array]) -> Table:
    """Sets arrays side by side. One that has a single value, such as a parameter, holds for all rows."""
    if not arrays:
        return Table(0)
    names, sizes, widths, cells = zip(*arrays, strict=True)
    size, own = max(sizes), list(cells)
    if min(sizes) < size:
        check_size(size, len(arrays))
        if any(rows != size and len(values) != 1 for _, rows, _, values in arrays):
            raise Unfit(SHAPE_MISMATCH)
        own = [values if rows == size else _repeated(values, size) for _, rows, _, values in arrays]
    if len(set(names)) < len(names):
        raise Unfit("repeated_name")
    layout = tuple(zip(names, [width or 1 for width in widths], strict=True))
    return Table(size, layout, own, has_one_dimension=widths == (0,))


def as_one_row(table: Table) -> Table:
    """Reads a table that has one dimension as the values of a single row."""
    return Table(1, ((table.layout[0][0], table.size),), table.arrays)


def table_of_json(name: str, value: Any) -> Table:
    """Reads tensors as TensorFlow Serving has them: a list of rows, each an object or not, or a list for each name."""
    if type(value) is dict:
        table = table_of_arrays([array_of_lists(key, own, may_be_ragged=True) for key, own in value.items()])
        return Table(table.size, table.layout, table.arrays)  # a named list has a value for each row
    if not is_list_of_records(value):
        return table_of_arrays([array_of_lists(name, value)])
    if list not in map(type, decoded(value[0]).values()):
        return table_of_records(value)
    value = list(map(decoded, value))
    keys = dict.fromkeys(chain.from_iterable(table_of_records(value).records or ()))
    check_size(len(value), len(keys))
    return table_of_json(name, {key: [row.get(key) for row in value] for key in keys})


def is_list_of_records(value: Any) -> bool:
    return type(value) is RawRecords or (type(value) is list and bool(value) and type(value[0]) is dict)


def table_of_records(records: list[Any]) -> Table:
    if type(records) is not RawRecords and set(map(type, records)) - {dict}:
        raise Unfit(SHAPE_MISMATCH)
    return Table(len(records), records=records)


def with_names(table: Table, names: Sequence[Any], mismatch: str = SHAPE_MISMATCH) -> Table:
    """Names the values of the table's bare array: the one that has as many in a row, or is a single row of them."""
    own = tuple(map(str, names))
    if len(set(own)) < len(own):
        raise Unfit("repeated_name")
    layout: Mapping[Any, int] = dict(table.layout)
    if table.has_one_dimension and table.size == len(own):
        return Table(1, ((own, len(own)),), table.arrays)
    bare = [name for name, width in layout.items() if isinstance(name, str) and (width > 1 or len(layout) == 1)]
    if not bare or not table.size:
        return table
    if (found := next((name for name in bare if layout[name] == len(own)), None)) is None:
        raise Unfit(mismatch)
    return Table(table.size, tuple((own if name == found else name, layout[name]) for name in layout), table.arrays)


def _left_out(name: str, rows: int) -> Array:
    """Stands for an image or the like by a list in each row, which is not watched and takes no memory."""
    check_size(rows, 1)
    return name, rows, 1, np.broadcast_to(_A_LIST, rows)


def _repeated(value: Cells, times: int) -> Cells:
    value = value.decoded() if isinstance(value, RawTexts) else value
    return value * times if isinstance(value, list) else value.repeat(times)
