"""What the joins with responses and with outcomes share: a stream-to-stream left join within a window of time."""

import hashlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.monitor.joins.keys import hashed_keys
from driftwatch.monitor.joins.waiting_room import WaitingRoom
from driftwatch.store.records import PartnerRow
from driftwatch.table.places import places_of
from driftwatch.table.rows import Rows


class WindowedJoin:
    """Finds a record's partners: those of another stream that have its key and place, and are within `wait` of it.

    Records and partners wait for each other in the `room`. When a record has waited enough is for the stage to say.
    """

    def __init__(self, room: WaitingRoom, secret: bytes, wait: float) -> None:
        self.room, self._secret, self._wait = room, hashlib.blake2b(secret).digest(), wait

    def keys_of(self, rows: Rows, name: str, places: Floats | None = None) -> Floats:
        """Gives each row's hashed key, or NaN. By default the `places` are those that the rows had in their batches."""
        return hashed_keys(rows.column(name), self._secret, places_of(rows, name) if places is None else places)

    def add_partners(self, keys: Floats, seen: Floats, order: Floats, contents: Sequence[str]) -> None:
        """Stores what some partners say. Several of one key are found in the given `order`."""
        columns = keys.astype(np.int64).tolist(), seen.tolist(), order.tolist(), contents
        self.room.add_partners(list(zip(*columns, strict=True)))

    def partners_of(self, keys: Floats, times: Floats | None, until: float = math.inf) -> Iterator[list[PartnerRow]]:
        """Yields each record's partners, among those that were seen by a time. Without `times`, any is near enough."""
        whole, wait = np.nan_to_num(keys, nan=-1).astype(np.int64).tolist(), self._wait
        known: dict[int, list[PartnerRow]] = {}
        for partner in self.room.partners_for(whole):
            if partner[1] <= until:
                known.setdefault(partner[0], []).append(partner)
        if times is None:
            return (known.get(key, []) for key in whole)
        return (
            [each for each in known.get(key, ()) if abs(each[1] - time) <= wait]
            for key, time in zip(whole, times.tolist(), strict=True)
        )
