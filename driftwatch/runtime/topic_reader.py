"""Reads one topic for a monitor: records become rows, and other messages are counted and dead-lettered."""

import logging
from collections import Counter
from collections.abc import Callable

from driftwatch.config.models import MonitorSettings
from driftwatch.monitor.stages.base import RECORDS, RESPONSES
from driftwatch.outputs.logs import log_with_fields
from driftwatch.runtime.payload_watch import PayloadWatch
from driftwatch.runtime.publisher import Publisher
from driftwatch.sources.base import Rejection, Source
from driftwatch.sources.decoders.messages import SKIP_REASONS
from driftwatch.sources.kafka.producer import Message
from driftwatch.sources.payloads.opening import OTHER_SIDE
from driftwatch.sources.settings import TopicReading
from driftwatch.store.records import PositionRecord, ReaderRecord
from driftwatch.table.flattening import Wanted
from driftwatch.table.rows import Rows
from driftwatch.table.topic_times import TopicTimes

#: So many rejections are logged for each reason in one run; the metric counts the rest. A rule of thumb.
MAX_LOGGED_REJECTIONS = 10
#: The share of rejections is an exponential moving average over about so many messages. A rule of thumb.
REJECTION_AVERAGE_MESSAGES = 500
#: A larger message is dead-lettered without its value. This leaves room for headers under Kafka's default limit of 1
#: MB.
MAX_DEAD_LETTER_BYTES = 900_000
#: A monitor is `rejecting` when most recent messages, and more than so many, were rejected. A rule of thumb.
MAX_HEALTHY_REJECTIONS = 20

#: After so many messages in a row of the wrong side, such as responses in the place of requests, it is `rejecting` too.
MAX_WRONG_SIDE_RUN = 1000

#: Opens a source for a topic, from the position to resume from.
SourceOf = Callable[[TopicReading, PositionRecord | None], Source]


class TopicReader:
    """Wraps a `Source`, and keeps count of the messages that were rejected or skipped."""

    def __init__(
        self,
        monitor: MonitorSettings,
        stream: str,
        source_of: SourceOf,
        saved: ReaderRecord | None,
        publisher: Publisher,
        has_settled: bool,
    ) -> None:
        """Unless the monitor `has_settled`, it refuses first records whose times or form would be misread."""
        reading, is_of_records = monitor.topics[stream], stream == RECORDS
        self.source, self._settings = source_of(reading, saved.position if saved else None), reading.settings
        self._monitor, self._publisher = monitor.name, publisher
        #: If so, records that are dated in the future are set aside. Else they go on without a time.
        self._needs_times = is_of_records and monitor.goes_by_time
        #: If so, the requests' reader has the same topic, and counts its rejections.
        self._is_second_reader = stream == RESPONSES and monitor.has_both_sides
        self._times = TopicTimes(None if has_settled else reading.time_field, reading.settings.topic)
        setting = "payload" if is_of_records else f"{stream}.payload"
        self._payload = PayloadWatch(reading, setting, monitor, is_of_records and not has_settled)
        self._wrong_side: tuple[str, int] = "", 0  # the reason, and the length of its run
        self._has_had_a_record = False
        self.rejected, self.skipped = Counter(saved.rejected if saved else {}), Counter(saved.skipped if saved else {})
        self._logged = Counter[str]()
        self._recent_bad = self._recent_all = 0.0
        self._last_reason = ""
        self.last_read = 0  # the rows and rejections that were handed on or, if those are more, the messages fetched
        self.rows_per_message = 1.0
        self.last_set_aside = 0  # those of them that were dated in the future, and went no further

    def to_record(self) -> ReaderRecord:
        return ReaderRecord(self.source.position, dict(self.rejected), dict(self.skipped))

    @property
    def rejected_share(self) -> float:
        """The share of the recent messages that could not be read."""
        return round(self._recent_bad / max(self._recent_all, 1), 2)

    @property
    def problem(self) -> tuple[str, str] | None:
        """The blind state that this topic puts the monitor in, with a sentence on its cause, or None."""
        is_rejecting = self._recent_bad > max(self._recent_all / 2, MAX_HEALTHY_REJECTIONS)
        rejecting = ("rejecting", f"most messages of {self._settings.topic} cannot be read: {self._last_reason}")
        if not is_rejecting and self._wrong_side[1] > (MAX_WRONG_SIDE_RUN if self._has_had_a_record else 0):
            is_rejecting, rejecting = True, ("rejecting", f"{self._settings.topic} holds only {self._wrong_side[0]}s")
        needs_payload = (advice := self._payload.problem) and ("needs_payload", advice)
        return self.source.progress.problem or needs_payload or (rejecting if is_rejecting else None)

    def read(self, wanted: Wanted) -> Rows | None:
        """Returns the wanted fields of the records that have been fetched, or None if there are none."""
        batch, self.last_set_aside = self.source.read(0), 0
        self._payload.note(batch)
        passed_over = [] if self._is_second_reader else [each for each in batch.rejections if each.reason != OTHER_SIDE]
        self.skipped.update(skips := Counter(each.reason for each in passed_over if each.reason in SKIP_REASONS))
        rejected = [each for each in passed_over if each.reason not in SKIP_REASONS]
        self._has_had_a_record |= len(batch.records) > 0
        side = max(("request", "response"), key=skips.__getitem__)
        if len(batch.records) or skips[side]:
            self._wrong_side = side, 0 if len(batch.records) else self._wrong_side[1] + skips[side]
        count = len(batch.records) + len(rejected)
        self.last_read = max(len(batch.stamps) + len(batch.rejections), batch.fetched)
        self.rows_per_message = len(batch.stamps) / len(batch.records) if len(batch.records) else self.rows_per_message
        decay = (1 - 1 / REJECTION_AVERAGE_MESSAGES) ** count
        self._recent_bad, self._recent_all = decay * self._recent_bad + len(rejected), decay * self._recent_all + count
        if rejected:
            self._reject(rejected)
        if not len(batch.records):
            return None
        self._times.check(rows := batch.rows(wanted))
        if (is_future := batch.is_future) is not None:
            self.skipped["out_of_time"] += int(is_future.sum())
            if self._needs_times:
                rows, self.last_set_aside = rows.take(~is_future), int(is_future.sum())
        return rows if len(rows) else None

    def _reject(self, rejected: list[Rejection]) -> None:
        topic = self._settings.topic
        for each in rejected:
            self.rejected[each.reason] += 1
            self._logged[each.reason] += 1
            if self._logged[each.reason] <= MAX_LOGGED_REJECTIONS:
                where = {"topic": topic, "partition": each.partition, "offset": each.offset}
                log_with_fields(logging.WARNING, "record rejected", monitor=self._monitor, **where, reason=each.reason)
        self._last_reason = rejected[-1].reason
        # Before the offsets are saved, so a crash can repeat a dead letter but not lose one.
        if (dead := self._settings.dead_letter_topic) and not self._publisher.send(
            dead, (_dead_letter(topic, each) for each in rejected)
        ):
            self.skipped["dead_letter_not_sent"] += len(rejected)


def _dead_letter(topic: str, rejection: Rejection) -> Message:
    origin = {"topic": topic, "partition": rejection.partition, "offset": rejection.offset, "reason": rejection.reason}
    value = rejection.value if len(rejection.value or b"") <= MAX_DEAD_LETTER_BYTES else b""
    return Message(value, headers=tuple((f"driftwatch-{name}", str(text).encode()) for name, text in origin.items()))
