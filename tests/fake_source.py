"""A topic in memory, for tests of a session that need no broker."""

import numpy as np

from driftwatch.sources.base import Batch, Progress, Rejection
from driftwatch.store.records import PositionRecord
from driftwatch.table.lazy_columns import items_of
from driftwatch.table.rows import unknown_stamps


class FakeTopic:
    """One partition of dicts, of which the first `end` have been produced. A string stands for a rejected message."""

    def __init__(self, messages, end=None, batch=700):
        self.messages, self.end, self.batch = messages, len(messages) if end is None else end, batch
        self.problem = None
        self.stays_live = False  # as a real source does once it has read its first backlog
        self.future = set()  # the offsets of the records that are dated in the future


class FakeSource:
    def __init__(self, name, topic, position):
        self._name, self._topic = name, topic
        self._offset = position.offsets[0] if position else 0
        self.is_closed = False

    def read(self, seconds):
        topic, start = self._topic, self._offset
        self._offset = start if topic.problem else min(start + topic.batch, topic.end)
        messages = dict(enumerate(topic.messages[start : self._offset], start))
        records = {offset: each for offset, each in messages.items() if isinstance(each, dict)}
        stamps = unknown_stamps(len(records))
        stamps["partition"], stamps["offset"] = 0, np.array(list(records), int)
        rejections = [Rejection(each, b"junk", 0, offset) for offset, each in messages.items() if offset not in records]
        is_future = np.array([offset in topic.future for offset in records]) if topic.future else None
        return Batch(items_of(list(records.values())), stamps, rejections, is_future=is_future)

    @property
    def progress(self):
        lag = self._topic.end - self._offset
        is_live = self._topic.stays_live or not lag
        return Progress(lag, 0.0, caught_up=is_live, problem=self._topic.problem, is_behind=lag > 0)

    @property
    def position(self):
        return PositionRecord(self._name, None, {0: self._offset}, {0: -np.inf}, 0, 0, {}, 1_800_000_000.0)

    def close(self):
        self.is_closed = True


def sources_of(topics):
    """What a session makes its sources with, for these fake topics by name."""
    return lambda reading, position: FakeSource(reading.settings.topic, topics[reading.settings.topic], position)
