"""Writes a list of numbers into one short cell of text, which is then joined, sampled and stored like any other.

The cell has the vector's norm, and its direction in one byte for each dimension.
"""

import binascii
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Floats

#: Stands for a list, or for an object nested too deeply to be spelt out as dotted names. A vector of class
#: probabilities is spelt out after it.
COMPOUND = "[...]"
VECTOR = f"{COMPOUND}v"
#: The lengths of a vector. docs/text.md states them.
MIN_DIMENSIONS, MAX_DIMENSIONS = 8, 8192
#: The largest of a direction's numbers.
LEVELS = 127
_NORM = np.dtype("<f4")
MAX_VECTOR_CELL_LENGTH = len(VECTOR) + (_NORM.itemsize + MAX_DIMENSIONS + 2) // 3 * 4


class Vectors(NamedTuple):
    """Some cells, read as vectors of one length."""

    directions: NDArray[np.int8]  # zero unless the cell has that length
    norms: Floats  # NaN if a vector has a part that is no finite number
    lengths: NDArray[np.int64]  # zero for a cell that is no vector


def vector_cells(matrix: NDArray[Any]) -> list[str]:
    """Writes each row of a matrix of numbers."""
    with np.errstate(all="ignore"):
        matrix = matrix.astype(np.float32, copy=False)
        largest = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
        scaled = np.rint(matrix * (LEVELS / largest)[:, None])
        norms = np.where(np.isfinite(largest), np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), np.nan).astype(_NORM)
        scaled[~((norms > 0) & np.isfinite(norms))] = 0
    packed = np.hstack([norms[:, None].view(np.int8), scaled.astype(np.int8)])
    return [VECTOR + binascii.b2a_base64(row.data, newline=False).decode() for row in packed]


def vector_cell(values: Any) -> str | None:
    """Writes a list or an array, or gives None unless it is a vector. A null in it is a part that is no number."""
    if getattr(values, "ndim", 1) != 1 or not MIN_DIMENSIONS <= len(values) <= MAX_DIMENSIONS:
        return None
    if not isinstance(values[0], str | bool | np.bool_):
        with suppress(TypeError, ValueError, OverflowError), np.errstate(over="ignore"):
            if (vector := np.array(values, np.float32)).ndim == 1:
                return vector_cells(vector[None])[0]
    return None


def cell_of_spelt_vector(text: str) -> str | None:
    """Reads a vector as a CSV file has it: `[0.2, 0.8]`, `{0.2,0.8}` or `[0.2 0.8]`."""
    text = text.removeprefix(COMPOUND) if text.startswith(COMPOUND) else text[1:-1] if text[:1] in "[{" else ""
    with suppress(ValueError):
        return vector_cell(list(map(float, text.replace(",", " ").replace("null", "nan").split())))
    return None


def lengths_of(cells: Sequence[str]) -> NDArray[np.int64]:
    return np.array([max(len(each) - _NORM.itemsize, 0) for each in map(_bytes_in, cells)], np.int64)


def vectors_in(cells: Sequence[str], length: int) -> Vectors:
    """Reads cells as vectors of a length."""
    parts, size = list(map(_bytes_in, cells)), _NORM.itemsize + length
    lengths = np.maximum(np.fromiter(map(len, parts), np.int64, len(parts)) - _NORM.itemsize, 0)
    packed = np.frombuffer(b"".join([each if len(each) == size else bytes(size) for each in parts]), np.int8)
    packed = packed.reshape(len(parts), size)
    with np.errstate(invalid="ignore"):
        norms = np.ascontiguousarray(packed[:, : _NORM.itemsize]).view(_NORM)[:, 0].astype(np.float64)
    return Vectors(packed[:, _NORM.itemsize :], norms, lengths)


def _bytes_in(cell: str) -> bytes:
    own = cell if cell.startswith(VECTOR) else cell_of_spelt_vector(cell) or VECTOR
    try:
        return binascii.a2b_base64(own[len(VECTOR) :])
    except ValueError:
        return b""
