"""Generates the demo's loan applications with river's Agrawal generator.

A model scores each one at once, and the decision on it comes later. The stream has five acts: no drift, covariate
drift, concept drift in one region, a retrained model, and a broken one.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from msgspec import structs
from river.datasets.synth import Agrawal

from driftwatch.sources.base import Batch, Progress, Source, start_of
from driftwatch.sources.settings import TopicReading
from driftwatch.store.records import PositionRecord
from driftwatch.table.flattening import Record
from driftwatch.table.lazy_columns import items_of
from driftwatch.table.rows import unknown_stamps

TOPIC, OUTCOMES_TOPIC, LABEL = "applications", "decisions", "decision"
KEY, SCORE, VERSION = "application_id", "p_declined", "model"
#: The sizes of the demo's monitor: the default window and hop, and half the default reference to keep the demo short.
DEMO_REFERENCE_ROWS, DEMO_WINDOW_ROWS, DEMO_HOP_ROWS = 10_000, 5000, 1000
#: The rows at which the second to fifth acts begin, and the fifth ends.
TRAFFIC_MOVES_AT, CONCEPT_CHANGES_AT, RETRAINED_AT, INVERTED_AT, LAST_ROW = 20_000, 32_000, 44_000, 54_000, 56_000
#: From this time on, so many applications come every so many seconds.
START_TIME, BATCH_ROWS, BATCH_SECONDS = 1_704_067_200, 100, 600
#: A decision takes up to so many rows, or half as many if it declines. The monitor waits a little longer.
MAX_DELAY_ROWS, WAIT = 1400, "150m"
#: The region in which the third act changes the concept.
PLANTED_RULE = "age <= 35 and loan <= 200000"
EDUCATION = ("none", "school", "college", "bachelor", "master")
#: The share of decisions that are flipped at random. This and the two shares below are made up for the story.
DEMO_LABEL_NOISE = 0.05
#: From the second act on, this share of the applicants who earn up to 90,000 is dropped.
LOW_EARNERS_DROPPED = 0.5
#: In the third act, this share of the region's approvals becomes declines.
NEWLY_DECLINED_SHARE = 0.6
#: The model is unsure of an applicant whose disposable income is within about this of the limit.
MODEL_BLUR = 4000


def applications(seed: int) -> Iterator[tuple[Record, list[Record]]]:
    """Yields loan applications without end, each with the decisions on earlier ones that have come due by then."""
    random, delays, row = np.random.default_rng(seed), np.random.default_rng([seed, 1]), 0
    due: defaultdict[int, list[Record]] = defaultdict(list)
    for features, declined in Agrawal(classification_function=6, seed=seed):
        if row >= TRAFFIC_MOVES_AT and features["salary"] <= 90_000 and random.random() < LOW_EARNERS_DROPPED:
            continue  # a campaign brings better-paid applicants; each is decided as before
        is_in_region = features["age"] <= 35 and features["loan"] <= 200_000
        if row >= CONCEPT_CHANGES_AT and is_in_region:
            declined = declined or random.random() < NEWLY_DECLINED_SHARE
        declined = bool(declined) != (random.random() < DEMO_LABEL_NOISE)
        delay = int(delays.integers(1, MAX_DELAY_ROWS // (1 + declined)))
        due[row + delay].append({KEY: 70_000 + row, LABEL: "declined" if declined else "approved"})
        record = {
            KEY: 70_000 + row,
            **{name: round(features[name]) for name in ("age", "salary", "commission", "loan")},
            "education": EDUCATION[int(features["elevel"])],
            "house": {"value": round(features["hvalue"]), "years": features["hyears"]},
        }
        yield record | _served(features, is_in_region, row), due.pop(row, [])
        row += 1


def _served(features: Mapping[Hashable, float], is_in_region: bool, row: int) -> dict[str, Any]:
    """Scores an application by the model version of its row. Each knows the old rule roughly, and v2 the new one."""
    disposable = 2 * (features["salary"] + features["commission"]) / 3 - features["loan"] / 5 - 20_000
    chance = 1 / (1 + math.exp(disposable / MODEL_BLUR))
    if row >= RETRAINED_AT and is_in_region:
        chance += (1 - chance) * NEWLY_DECLINED_SHARE
    chance += DEMO_LABEL_NOISE * (1 - 2 * chance)
    version = 1 + (row >= RETRAINED_AT) + (row >= INVERTED_AT)
    return {SCORE: round(1 - chance if row >= INVERTED_AT else chance, 4), VERSION: f"v{version}"}


class DemoTopics:
    """Gives the five acts at full speed and then, if `endless`, a hop every few seconds."""

    def __init__(self, seed: int, endless: bool) -> None:
        self._seed, self._stream, self._endless, self._row = seed, applications(seed), endless, 0
        self._decisions: list[tuple[int, Record]] = []

    def source(self, reading: TopicReading, *_: object) -> Source:
        """Opens a topic for the monitor or, from a `start` other than the earliest, reads its past again."""
        if reading.settings.start != "earliest":
            return self._past_of(reading.settings.topic)
        if (topic := reading.settings.topic) == OUTCOMES_TOPIC:
            return _DemoSource(topic, self._next_decisions, lambda: False)
        return _DemoSource(topic, self._next_applications, lambda: self._row < LAST_ROW)

    def _past_of(self, topic: str) -> Source:
        """Generates all the records so far anew, since none is kept."""
        past = enumerate(islice(applications(self._seed), self._row))
        is_late = topic == OUTCOMES_TOPIC
        records = ((row, each) for row, (record, decisions) in past for each in (decisions if is_late else [record]))
        return _DemoSource(topic, lambda: list(islice(records, DEMO_HOP_ROWS)), lambda: False, has_an_end=True)

    def _next_applications(self) -> list[tuple[int, Record]]:
        size = BATCH_ROWS * (self._row < LAST_ROW or self._endless)
        parts = list(enumerate(islice(self._stream, size), self._row))
        self._decisions += [(row, decision) for row, (_, decisions) in parts for decision in decisions]
        self._row += size
        return [(row, record) for row, (record, _) in parts]

    def _next_decisions(self) -> list[tuple[int, Record]]:
        decisions, self._decisions = self._decisions, []
        return decisions


class _DemoSource:
    """A `Source` of records that each come with the row whose time they have."""

    def __init__(
        self,
        topic: str,
        next_records: Callable[[], list[tuple[int, Record]]],
        is_behind: Callable[[], bool],
        has_an_end: bool = False,
    ) -> None:
        self._is_behind, self._is_caught_up = is_behind, not has_an_end
        self._next_records, self._start, self._offset = next_records, start_of(topic), 0

    @property
    def progress(self) -> Progress:
        return Progress(0, 0.0, caught_up=self._is_caught_up, is_behind=self._is_behind())

    @property
    def position(self) -> PositionRecord:
        return structs.replace(self._start, offsets={0: self._offset})

    def read(self, seconds: float) -> Batch:
        records = self._next_records()
        stamps = unknown_stamps(len(records))
        stamps["time"] = [START_TIME + BATCH_SECONDS * (row // BATCH_ROWS) for row, _ in records]
        self._offset += len(records)
        self._is_caught_up |= not records
        return Batch(items_of([record for _, record in records]), stamps)

    def close(self) -> None:
        """Does nothing, since the generator holds no resources."""
