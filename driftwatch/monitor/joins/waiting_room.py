"""The interface of a join's storage. The store implements it, so that the join itself does no I/O."""

import math
from collections.abc import Collection, Iterator
from typing import Protocol

from driftwatch.store.records import PartnerRow
from driftwatch.table.rows import Rows


class WaitingRoom(Protocol):
    """Holds records that wait, by slot, and the partners that wait for their records: outcomes or responses."""

    def for_responses(self) -> "WaitingRoom":
        """Gives a second room in the same store, for the join with responses."""

    def add_records(self, slot: int, rows: Rows) -> None: ...

    def take_records(self, slot: int) -> Iterator[Rows]:
        """Removes the records of a slot, and yields them in the order in which they were added."""

    def add_partners(self, partners: list[tuple[int, float, float, str]]) -> None:
        """Takes each as a `PartnerRow` without its number."""

    def partners_for(self, keys: list[int]) -> list[PartnerRow]:
        """Gives those with a content for these hashed keys, sorted by their stated time and then by arrival."""

    def drop_partners(self, numbers: Collection[int]) -> None: ...

    def drop_partners_until(self, order: float) -> None:
        """Drops those that were added up to the last one with such an order, which must rise as they are added."""

    def add_keys(self, keys: list[int], times: list[float]) -> None:
        """Notes the hashed keys of some records. They are forgotten like partners that were seen at these times."""

    def matches(self, seen_from: float, seen_before: float, keys_below: float) -> Iterator[tuple[float, bool]]:
        """Yields in order when each of some partners was seen, and whether it has a content and a noted key."""

    def forget_partners(self, seen_before: float, seen_after: float = -math.inf) -> int:
        """Drops the partners that were seen between two times, and says how many they were."""
