"""The pydantic models of a whole config and of one monitor in it."""

import math
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from driftwatch.config.stream_settings import StreamSettings
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.outputs.settings import AlertSettings, EventSettings, HttpSettings, LogSettings
from driftwatch.settings import NAME, Settings, UserPath
from driftwatch.sources.kafka.settings import ClusterSettings, KafkaSettings
from driftwatch.sources.settings import TopicReading, TopicSettings
from driftwatch.table.parsing.durations import DAY, Duration


class MonitorSettings(AlertSettings, TopicSettings, StreamSettings):
    """The settings of one monitor."""

    name: str = Field(pattern=NAME)
    retention: Duration = 400 * DAY

    @model_validator(mode="after")
    def _topics_make_sense(self) -> Self:
        if self.outcomes and self.outcomes.topic is None:
            raise ValueError("`outcomes` needs its `topic`")
        if self.dead_letter_topic in [own.settings.topic for own in self.topics.values()]:
            raise ValueError("`dead_letter_topic` must not be a topic that the monitor reads")
        return self

    @property
    def has_both_sides(self) -> bool:
        """Whether requests and responses come on one topic."""
        return self.responses is not None and self.responses.topic in (None, self.topic)

    @property
    def topics(self) -> dict[str, TopicReading]:
        """How each stream of the monitor is read. A topic with both requests and responses is read once for each."""
        topics = {RECORDS: TopicReading(self, self.time, self.unpacking(RECORDS, self.has_both_sides))}
        if answers := self.responses:
            own = self._joined_topic(topic=answers.topic or self.topic)
            topics[RESPONSES] = TopicReading(own, answers.time, self.unpacking(RESPONSES, self.has_both_sides))
        if late := self.outcomes:
            own = self._joined_topic(topic=late.topic, envelope=late.envelope)
            topics[OUTCOMES] = TopicReading(own, late.time, self.unpacking(OUTCOMES))
        return topics

    def _joined_topic(self, **own: Any) -> TopicSettings:
        """It is never sampled, since a record needs its own partner. Whether one is overdue is for the join to say."""
        return self.model_copy(update={**own, "silent_after": math.inf, "sample": 1.0, "overload": "wait"})


class Config(Settings):
    """A driftwatch config file."""

    kafka: KafkaSettings
    http: HttpSettings = HttpSettings()
    log: LogSettings = LogSettings()
    events: EventSettings = EventSettings()
    cluster: ClusterSettings | None = None
    state_dir: UserPath = Field(Path("state"), validate_default=True)
    defaults: dict[str, Any] = {}
    monitors: list[dict[str, Any]] = []  # as the file has them; a `MonitorList` validates them
    monitors_dir: UserPath | None = None

    @property
    def own_topics(self) -> dict[str, str]:
        """The topics that the process writes for all monitors, each with the config key that names it."""
        named = {"events.topic": self.events.topic, "cluster.topic": self.cluster and self.cluster.state_topic}
        return {topic: key for key, topic in named.items() if topic}

    @model_validator(mode="after")
    def _state_has_its_own_topic(self) -> Self:
        if self.cluster and self.cluster.state_topic == self.events.topic:
            raise ValueError("events.topic: is the cluster's state topic")
        return self
