"""Ends the wait of requests and responses by the wall clock, where a topic is silent and so has no clock to do that."""

import time

from driftwatch.monitor.events import Event
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.sources.base import Progress


class ResponseDeadlines:
    def __init__(self, pipeline: Pipeline, wait: float) -> None:
        self._pipeline, self._wait = pipeline, wait
        self._of_requests = self._of_responses = time.monotonic(), pipeline.response_mark

    def step(self, requests: Progress, responses: Progress) -> list[Event]:
        """What was read `wait` ago waits no longer, once the other topic has been read to its end."""
        now, pipeline, events = time.monotonic(), self._pipeline, []
        if _is_read(responses) and now - self._of_requests[0] >= self._wait:
            events = pipeline.stop_waiting_for_responses(self._of_requests[1])
            self._of_requests = now, pipeline.response_mark
        if _is_read(requests) and now - self._of_responses[0] >= self._wait:
            pipeline.forget_spare_responses(self._of_responses[1])
            self._of_responses = now, pipeline.response_mark
        return events


def _is_read(topic: Progress) -> bool:
    return topic.lag_records == 0 and not topic.withheld
