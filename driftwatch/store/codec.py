"""Encodes records as MessagePack and rows as Arrow IPC, each in a Zstandard frame whose checksum reveals damage."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import zstandard
from numpy.typing import NDArray

from driftwatch.table.chunk import Chunk
from driftwatch.table.columns import Categories, Column, Numbers
from driftwatch.table.rows import STAMP, Rows, unknown_stamps

#: The most bytes that a frame may declare, so that a damaged one cannot ask for all memory. A rule of thumb.
MAX_FRAME_BYTES = 4 * 2**30
#: The prefixes of the names of the Arrow columns. They are part of the stored format.
_STAMP, _COLUMN, _MISTYPED = "stamp:", "column:", "mistyped:"

Value = TypeVar("Value")


class Damaged(Exception):
    """Raised when stored bytes fail their checksum, or do not have the declared shape."""


def encode(value: Any, write_chunk: Callable[[Chunk], object] | None = None, level: int = 1) -> bytes:
    """Encodes a record at a `level` of Zstandard. `write_chunk` gives what stands for a chunk, by default its rows."""

    def plain(part: Any) -> Any:
        if isinstance(part, Chunk):
            return write_chunk(part) if write_chunk else encode_rows(part.load())
        return dict(part) if isinstance(part, Mapping) else part.item()

    return _compressed(msgspec.msgpack.encode(value, enc_hook=plain), level)


def decode(data: bytes, kind: type[Value], read_chunk: Callable[[Any], Chunk] | None = None) -> Value:
    """Decodes a record of this type, and checks that it has exactly the declared fields."""

    def chunk_of(_: type, stored: Any) -> Chunk:
        return read_chunk(stored) if read_chunk else Chunk(decode_rows(stored))

    try:
        return msgspec.msgpack.decode(decompressed(data), type=kind, dec_hook=chunk_of, strict=False)
    except msgspec.DecodeError as error:
        raise Damaged(str(error)) from error


def encode_rows(rows: Rows) -> bytes:
    """Encodes rows, with their stamps and marks of mistyped cells, as one compressed Arrow record batch."""
    arrays = {_STAMP + name: pa.array(rows.stamps[name]) for name in STAMP.names or ()}
    arrays |= {_COLUMN + name: _array_of(column) for name, column in rows.columns.items()}
    arrays |= {_MISTYPED + name: pa.array(wrong) for name, wrong in rows.mistyped.items()}
    batch, stream = pa.record_batch(list(arrays.values()), list(arrays)), pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, batch.schema) as writer:
        writer.write_batch(batch)
    return _compressed(stream.getvalue())


def decode_rows(data: bytes, limit: int = MAX_FRAME_BYTES) -> Rows:
    """Decodes and validates what `encode_rows` wrote, if it unpacks to no more bytes than the `limit`."""
    try:
        batch = pa.ipc.open_stream(decompressed(data, limit)).read_next_batch()
        batch.validate(full=True)
        arrays = dict(zip(batch.schema.names, batch.columns, strict=True))

        def under(prefix: str) -> dict[str, Any]:
            return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

        stamps = unknown_stamps(batch.num_rows)
        for name in STAMP.names or ():
            stamps[name] = _values(arrays[_STAMP + name], STAMP[name])
        columns = {name: _column_of(array) for name, array in under(_COLUMN).items()}
        return Rows(columns, stamps, {name: _values(array, bool) for name, array in under(_MISTYPED).items()})
    except (pa.ArrowException, OSError, StopIteration, KeyError, TypeError, ValueError) as error:
        raise Damaged(f"{type(error).__name__} in its rows") from error


def decompressed(data: bytes, limit: int = MAX_FRAME_BYTES) -> bytes:
    """Unpacks a Zstandard frame, and refuses one that is damaged or declares too large a size."""
    try:
        if not 0 <= zstandard.frame_content_size(data) <= limit:
            raise Damaged("too large")
        return zstandard.ZstdDecompressor().decompress(data)
    except zstandard.ZstdError as error:
        raise Damaged(str(error)) from error


def _compressed(data: Any, level: int = 1) -> bytes:
    return zstandard.ZstdCompressor(level=level, write_checksum=True).compress(data)


def _array_of(column: Column) -> Any:
    if isinstance(column, Numbers):
        return pa.array(column.values, pa.float64())
    column = column.compacted()  # or the values of rows that were filtered out would be stored too
    codes = pa.array(column.codes.astype(np.int32), mask=column.missing)
    return pa.DictionaryArray.from_arrays(codes, pa.array(column.names, pa.large_string()), safe=False)


def _column_of(array: Any) -> Column:
    if pa.types.is_dictionary(array.type):
        return Categories(_values(array.indices.fill_null(-1), np.int64), array.dictionary.to_pylist())
    return Numbers(_values(array, np.float64))


def _values(array: Any, kind: Any) -> NDArray[Any]:
    """Copies the values, since the kernels are compiled for arrays that can be written to."""
    return np.array(array.to_numpy(zero_copy_only=False), kind)
