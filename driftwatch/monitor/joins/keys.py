"""Hashes the keys of a join, so that no id need be stored, and a sample of them is one by their hash."""

import hashlib
import math

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.table.columns import Column
from driftwatch.table.parsing.cells import category_in

#: Keys are hashed to integers below this, all of which a float64 holds exactly.
KEY_HASH_RANGE = 2**52
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
#: That ratio as a fraction of 2**64, by whose multiples places spread evenly.
PLACE_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def hashed_keys(column: Column, secret: bytes, places: Floats) -> Floats:
    """Hashes keys under a secret, each with its place in a batch unless that is NaN. A missing key gives NaN."""

    def hashed(text: str) -> float:
        digest = hashlib.blake2b(category_in(text).encode(errors="replace"), key=secret, digest_size=8).digest()
        return int.from_bytes(digest) % KEY_HASH_RANGE

    shifts = np.nan_to_num(places + 1).astype(np.uint64) * PLACE_STRIDE >> np.uint64(12)
    return np.asarray((column.as_text().lookup(hashed, np.nan) + shifts) % KEY_HASH_RANGE)


def with_made_up_keys(keys: Floats, first: int) -> Floats:
    """Fills in the missing keys of the rows from number `first` on, with ones that spread as evenly as hashes do."""
    return np.where(np.isnan(keys), (first + np.arange(len(keys))) * GOLDEN_RATIO % 1 * KEY_HASH_RANGE, keys)
