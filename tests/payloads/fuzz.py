"""Mutated messages of every payload through its reader and on into a monitor, under caps on memory and time."""

import json
import random
import resource
import sys
import time
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.model import scored
from benchmarks.payloads import FORMATS, requests_of, responses_of
from driftwatch import Monitor
from driftwatch.monitor.joins import responses
from driftwatch.sources.payloads.recognition import payload_of
from tests.payloads.test_formats import MADE, made
from tests.sources.fuzz import mutated

#: No message may take longer, in CPU-seconds.
MAX_SECONDS = 2
ODD_VALUES = [None, True, -1, 0, 10**30, 1e308, "", "x", [], [[]], {}, [0, 10**9], [[1], 2], {"a": [1]}, ["x", None]]


def with_an_odd_value(value, chance):
    """Replaces one part of a JSON value."""
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.15:
        return chance.choice(ODD_VALUES)
    copy, at = value.copy(), chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[at] = with_an_odd_value(value[at], chance)
    return copy


def changed(message, chance):
    if chance.random() < 0.5:
        with suppress(ValueError):
            return json.dumps(with_an_odd_value(json.loads(message), chance)).encode()
    return mutated(message, chance)


def cases():
    recorded = json.loads(Path(__file__).with_name("recorded.json").read_text())
    for name in MADE:
        settings, messages, _ = made(name, recorded)
        yield settings, [each._replace(timestamp=1.7e12) for each in messages]
    table = scored(5, np.random.default_rng(0))
    for own in FORMATS.values():
        inputs = table.drop(columns=["score", *["plan"] * (not own.takes_text)])
        answers = responses_of(table["score"], own, 3) if own.response else []
        settings = {"responses": {}, "prediction": own.prediction} if answers else {}
        yield own.settings(inputs) | settings, requests_of(inputs, own, 3) + answers


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (900, 900))
    warnings.simplefilter("error", RuntimeWarning)
    responses.MAX_REPEATED_SHARE = 1  # the same few requests come again and again
    chance, results = random.Random(int(sys.argv[2])), Counter()
    for settings, messages in cases():
        monitor = Monitor("label", reference=10**6, window=1000, **settings)
        for _ in range(int(sys.argv[1]) // 100):
            batch = []
            for message in chance.choices(messages, k=100):
                value, start = changed(getattr(message, "value", message), chance), time.process_time()
                payload_of(value)
                batch += [message._replace(value=value) if hasattr(message, "value") else value, message, message]
                assert time.process_time() - start < MAX_SECONDS, value
            start = time.process_time()
            monitor.update_many(messages * 5 + batch)
            monitor.stop_waiting()
            assert time.process_time() - start < MAX_SECONDS, settings
        results += monitor.skipped
    print(json.dumps(results))
