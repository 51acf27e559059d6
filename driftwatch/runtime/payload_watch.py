"""Notices that a topic's messages need a `payload` which the monitor lacks, or another than it has."""

from collections import deque

from driftwatch.errors import InputError
from driftwatch.sources.base import Batch
from driftwatch.sources.payloads.opening import OTHER_SIDE
from driftwatch.sources.payloads.recognition import advice_on, payload_of, usual_payload
from driftwatch.sources.payloads.settings import PayloadSettings
from driftwatch.sources.settings import TopicReading
from driftwatch.table.settings import ColumnSettings

#: Up to so many messages of each batch are looked at, and the latest so many of those decide. Rules of thumb.
SAMPLED_MESSAGES, DECIDING_MESSAGES = 5, 15


class PayloadWatch:
    def __init__(self, reading: TopicReading, setting: str, columns: ColumnSettings, may_refuse: bool) -> None:
        """`setting` names the key to set.

        If it `may_refuse`, a monitor's first messages raise `InputError`, so that none is read in vain.
        """
        self._topic, self._setting, self._columns, self._may_refuse = (
            reading.settings.topic,
            setting,
            columns,
            may_refuse,
        )
        own = reading.unpacking and reading.unpacking.payload
        self._own = own and (own.format, own.rows)
        self._found: deque[PayloadSettings | None] = deque(maxlen=DECIDING_MESSAGES)

    def note(self, batch: Batch) -> None:
        values = [each.value for each in batch.rejections if each.reason != OTHER_SIDE]
        count = len(batch.records) + len(values)
        stride = -(-count // SAMPLED_MESSAGES) or 1
        for at in range(0, count, stride):
            message = batch.flat_record(at) if at < len(batch.records) else values[at - len(batch.records)]
            found = payload_of(message, self._columns)
            needed = None if found and (found.format, found.rows) == self._own else found
            # It stands for those beside it, so that one large batch decides as several small ones would.
            self._found.extend([needed] * min(stride, DECIDING_MESSAGES // SAMPLED_MESSAGES))
        if self._may_refuse and len(self._found) >= SAMPLED_MESSAGES - 2:
            self._may_refuse = False
            if self.problem:
                raise InputError(f"{self._setting}: {self.problem}")

    @property
    def problem(self) -> str | None:
        found = usual_payload(self._found)
        return advice_on(found, self._topic, self._setting) if found else None
