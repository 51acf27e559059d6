"""Writes a list of numbers into one short cell of text, which is then joined, sampled and stored like any other.

The cell has the vector's norm in hex digits, and its direction in one printable character for each dimension.
"""

import re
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
#: The largest of a direction's numbers, and the character that stands for 0.
LEVELS, MIDDLE = 45, ord("P")
_NORM, _NORM_DIGITS = np.dtype("<f4"), 8
_HEAD = len(VECTOR) + _NORM_DIGITS
MAX_VECTOR_CELL_LENGTH = _HEAD + MAX_DIMENSIONS
_NOTHING = VECTOR + "0" * _NORM_DIGITS
_IS_HEX = re.compile(f"[0-9a-f]{{{_NORM_DIGITS}}}").fullmatch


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
    heads, bodies, size = norms.tobytes().hex(), (scaled.astype(np.int8) + MIDDLE).tobytes().decode(), matrix.shape[1]
    return [
        VECTOR + heads[at * _NORM_DIGITS : (at + 1) * _NORM_DIGITS] + bodies[at * size : (at + 1) * size]
        for at in range(len(matrix))
    ]


def vector_cell(values: Any) -> str | None:
    """Writes a list or an array, or gives None unless it is a vector. A null in it is a part that is no number."""
    if getattr(values, "ndim", 1) != 1 or not MIN_DIMENSIONS <= len(values) <= MAX_DIMENSIONS:
        return None
    first = values[0]
    if first in ("NaN", "Infinity", "-Infinity") if isinstance(first, str) else not isinstance(first, bool | np.bool_):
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
    return np.array([len(_as_written(each)) - _HEAD for each in cells], np.int64)


def vectors_in(cells: Sequence[str], length: int) -> Vectors:
    """Reads cells as vectors of a length."""
    written, zero = list(map(_as_written, cells)), _NOTHING + chr(MIDDLE) * length
    fitting = [each if len(each) == len(zero) else zero for each in written]
    characters = np.frombuffer("".join(fitting).encode(), np.int8).reshape(len(cells), len(zero))
    norms = np.frombuffer(bytes.fromhex(characters[:, len(VECTOR) : _HEAD].tobytes().decode()), _NORM)
    lengths = np.fromiter(map(len, written), np.int64, len(cells)) - _HEAD
    with np.errstate(invalid="ignore"):
        return Vectors(characters[:, _HEAD:] - np.int8(MIDDLE), norms.astype(np.float64), lengths)


def _as_written(cell: str) -> str:
    """Gives a vector as `vector_cells` writes it, and anything else as one of no length."""
    if cell.startswith(VECTOR):
        return cell if cell.isascii() and _IS_HEX(cell, len(VECTOR), _HEAD) else _NOTHING
    return cell_of_spelt_vector(cell) or _NOTHING
