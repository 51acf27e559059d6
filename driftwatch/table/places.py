"""The place of a row in its message's batch. With the message's id, it is the key by which the row is joined."""

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.table.rows import Rows

#: What a source adds to rows for the join with responses: the id that a server's logger has paired them by, and the
#: timestamp of their message. No user's field has such a name, nor one with the prefix of the places' columns.
PAIRING_COLUMN, ARRIVAL_COLUMN, PLACE_PREFIX = "\0pairing", "\0arrival", "\0place."
#: A place is coded together with its batch's size, so that batches of different sizes never match. No batch is larger.
MAX_PLACES = 2**20


def place_column(key: str) -> str:
    """Names the column of the places, for a key that holds for a whole message. It is missing for a row's own key."""
    return PLACE_PREFIX + key


def places_of(rows: Rows, key: str) -> Floats:
    """Gives the coded place that goes with each row's key, or NaN."""
    return np.abs(rows.column(place_column(key)).as_numbers().values) % MAX_PLACES**2


def places_in_batches(sizes: Ints) -> Floats:
    """Codes each row's place in batches of these sizes. A row that is alone has none, as a flat record."""
    size = np.repeat(sizes, sizes)
    place = np.arange(len(size)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.where(size > 1, size * MAX_PLACES + place, np.nan)


def bare_places(coded: Floats) -> Floats:
    """Gives the places from 0 on, without the batches' sizes."""
    return np.asarray(np.nan_to_num(coded) % MAX_PLACES)
