"""The settings that say which topic a monitor reads, where it starts, and how it keeps up."""

import math
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, field_validator

from driftwatch.settings import Settings, Share, TopicName
from driftwatch.sources.payloads.settings import Unpacking
from driftwatch.table.parsing.cells import moment_in
from driftwatch.table.parsing.durations import HOUR, Duration, seconds_in


class TopicSettings(Settings):
    """The settings for reading one Kafka topic."""

    topic: TopicName
    start: str = "earliest"
    #: How long a partition that is read to its end holds back the others.
    partition_patience: Duration = 5
    #: After so long without a record, the monitor says that it is blind.
    silent_after: Duration = 6 * HOUR
    sample: Annotated[Share, Field(ge=0.0001)] = 1.0
    overload: Literal["skip", "wait"] = "skip"
    envelope: Literal["debezium", "connect"] | None = None
    dead_letter_topic: TopicName | None = None

    @field_validator("start")
    @classmethod
    def _valid_start(cls, start: str) -> Any:
        if start not in ("earliest", "latest") and math.isnan(moment_in(start)):
            try:
                seconds_in(start)
            except ValueError:
                raise ValueError(
                    "must be earliest, latest, a time such as 2024-03-01, or how long ago, such as 14d"
                ) from None
        return start

    def start_time(self, now: float) -> float:
        """Returns the Unix time that `start` stands for, if it is a time or a duration."""
        moment = moment_in(self.start)
        return now - seconds_in(self.start) if math.isnan(moment) else moment


class TopicReading(NamedTuple):
    """All that a source needs to know about one topic."""

    settings: TopicSettings
    time_field: str | None = None
    unpacking: Unpacking | None = None  # None if each message is simply a record
