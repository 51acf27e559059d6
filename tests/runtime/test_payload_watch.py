"""Noticing that a topic has changed to a model server's messages."""

import json
from types import SimpleNamespace

import pytest

from driftwatch.config.models import MonitorSettings
from driftwatch.runtime.payload_watch import PayloadWatch

MONITOR = MonitorSettings(name="m", topic="t")
FLAT, SELDON = {"age": 30, "plan": "basic"}, {"data": {"names": ["age", "usage"], "ndarray": [[30, 1.5]]}}


def batch_of(message, count):
    return SimpleNamespace(
        records=[json.dumps(message)] * count, rejections=[], flat_record=lambda _: json.dumps(message).encode()
    )


@pytest.mark.parametrize("sizes", [[40], [20, 20], [1] * 40])
def test_it_is_noticed_however_the_messages_are_batched(sizes):
    watch = PayloadWatch(MONITOR.topics["records"], "payload", MONITOR, may_refuse=False)
    for _ in range(5):
        watch.note(batch_of(FLAT, 100))
    assert watch.problem is None
    for size in sizes:
        watch.note(batch_of(SELDON, size))
    assert "payload: seldon" in watch.problem
