"""What the joins with responses and with outcomes share: a stream-to-stream left join within a window of time."""

import hashlib
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.monitor.joins.keys import hashed_keys
from driftwatch.monitor.joins.waiting_room import WaitingRoom
from driftwatch.store.records import PartnerRow
from driftwatch.table.places import places_of
from driftwatch.table.rows import Rows

#: Stands for the time of a message that has none.
UNTIMED = math.inf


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

    def partners_of(self, keys: Floats, until: float = math.inf) -> list[deque[PartnerRow]]:
        """Gives for each record the partners of its key that were seen by a time. Records of one key share theirs."""
        whole = np.nan_to_num(keys, nan=-1).astype(np.int64).tolist()
        known: defaultdict[int, deque[PartnerRow]] = defaultdict(deque)
        for partner in self.room.partners_for(whole):
            if partner[1] <= until:
                known[partner[0]].append(partner)
        none: deque[PartnerRow] = deque()
        return [known.get(key, none) for key in whole]

    def first_near(self, partners: Iterable[PartnerRow], time: float) -> PartnerRow | None:
        """Picks the first partner within `wait` of a record. Where either is `UNTIMED`, any is near enough."""
        for partner in partners:
            if abs(partner[1] - time) <= self._wait or UNTIMED in (time, partner[1]):
                return partner
        return None
