"""The raw contents of a tensor of text, in which each value follows its length in four little-endian bytes."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftwatch.compute.arrays import Ints
from driftwatch.compute.kernels import kernel

# Compiled into kernels.
LENGTH_BYTES = 4


class RawTexts:
    """Counts its values at once, and decodes them only if they are needed."""

    def __init__(self, raw: bytes) -> None:
        """Raises `ValueError` if the lengths do not add up."""
        self.raw, self._bounds = raw, _bounds_in(np.frombuffer(raw, np.uint8))
        if self._bounds[-1] != len(raw):
            raise ValueError("a text is cut short")

    def __len__(self) -> int:
        return len(self._bounds) // 2

    def decoded(self) -> list[Any]:
        """Gives the texts. Arrow cuts the bytes into lengths and values, and each distinct value is decoded once."""
        buffers = [None, pa.py_buffer(self._bounds), pa.py_buffer(self.raw)]
        pieces = pa.Array.from_buffers(pa.large_binary(), len(self._bounds) - 1, buffers).dictionary_encode()
        texts = np.array([each.decode(errors="replace") for each in pieces.dictionary.to_pylist()], object)
        return list(texts[pieces.indices.to_numpy()[1::2]].tolist())


@kernel
def _bounds_in(raw: NDArray[np.uint8]) -> Ints:
    """Gives 0, and where each length and each value ends, as far as a whole length is left."""
    bounds = np.zeros(2 * (len(raw) // LENGTH_BYTES) + 1, np.int64)
    count = at = 0
    while at + LENGTH_BYTES <= len(raw):
        start = end = at + LENGTH_BYTES
        for place in range(LENGTH_BYTES):
            end += int(raw[at + place]) << (8 * place)
        bounds[count + 1], bounds[count + 2] = start, end
        count, at = count + 2, end
    return bounds[: count + 1].copy()
