"""A faster consumer, which fetches through confluent-kafka (librdkafka)."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import Any

import confluent_kafka
import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from driftwatch.compute.arrays import Ints
from driftwatch.concurrency import waiting
from driftwatch.sources.kafka.connection import client_log
from driftwatch.sources.kafka.consumer import FETCH_WAIT_MS, Consumer, Messages
from driftwatch.sources.kafka.errors import OffsetsLost, SourceError, UnreadableBatch
from driftwatch.sources.kafka.producer import UNTIMED
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.sources.tokens import token_of
from driftwatch.table.lazy_columns import items_of

#: The limit of each monitor's queue of fetched messages. A rule of thumb, small since a process has many monitors.
MAX_QUEUED_KILOBYTES = 2048
#: The pause in fetching once that queue is full. A rule of thumb, short since a small queue is soon empty.
FULL_QUEUE_BACKOFF_MS = 20
#: librdkafka's error codes for a damaged batch and a refused connection. An underscore marks a client-side code.
_DAMAGE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED, KafkaError.INVALID_MSG)
_REFUSAL = (KafkaError._AUTHENTICATION, KafkaError._SSL)


class ConfluentConsumer(Consumer):
    """Fetches records through librdkafka. Metadata and offsets come from kafka-python, so errors are worded alike."""

    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        super().__init__(settings, topic)
        self._held: set[int] = set()
        try:
            self._fetcher = confluent_kafka.Consumer({**_options(settings), "error_cb": self._record_failure})
        except KafkaException as error:
            super().close()
            raise SourceError(
                "access_denied", f"kafka.client: confluent refuses the settings ({error.args[0].name()})"
            ) from None

    def read_from(self, offsets: Mapping[int, int]) -> None:
        super().read_from(offsets)  # which keeps the topic's metadata fresh
        with waiting():
            self.pause_only(())
            self._fetcher.assign([TopicPartition(self._topic, *place) for place in offsets.items()])

    def seek(self, partition: int, offset: int) -> None:
        # Unlike `seek`, this works before the first fetch too.
        self._fetcher.incremental_unassign([TopicPartition(self._topic, partition)])
        self._fetcher.incremental_assign([TopicPartition(self._topic, partition, offset)])

    def pause_only(self, partitions: Collection[int]) -> None:
        held = set(partitions)
        for change, numbers in ((self._fetcher.pause, held - self._held), (self._fetcher.resume, self._held - held)):
            if numbers:
                change([TopicPartition(self._topic, number) for number in numbers])
        self._held = held

    def position(self, partition: int) -> int | None:
        offset = self._fetcher.position([TopicPartition(self._topic, partition)])[0].offset
        return None if offset < 0 or self._failure else offset

    def written_end(self, partition: int) -> int:
        return max(self._fetcher.get_watermark_offsets(TopicPartition(self._topic, partition), cached=True)[1], -1)

    def _next_piece(self, seconds: float, limit: int) -> tuple[list[Any], int]:
        polled = self._fetcher.consume(limit, seconds)
        if any(map(Message.error, polled)):
            polled = self._before_failure(polled)
        if not polled and (failure := self._failure):
            self._failure = None
            raise failure
        return polled, sum(map(len, polled))

    def _by_partition(self, polled: list[Any]) -> dict[int, Messages]:
        offsets, partitions = (_integers(map(part, polled)) for part in (Message.offset, Message.partition))
        timestamps, values = (
            _integers(map(itemgetter(1), map(Message.timestamp, polled))),
            items_of(list(map(Message.value, polled))),
        )
        messages = Messages(offsets, timestamps, values, items_of(list(map(Message.key, polled))))
        if any(headers := list(map(Message.headers, polled))):
            timestamps[[UNTIMED[0] in dict(own or ()) for own in headers]] = -1
            messages = replace(messages, headers=items_of(headers))
        places = {
            number: np.flatnonzero(partitions == number) for number in np.flatnonzero(np.bincount(partitions)).tolist()
        }
        return {number: messages.take(own) for number, own in places.items()}

    def close(self) -> None:
        with waiting(), suppress(KafkaException):
            self._fetcher.close()
        super().close()

    def _before_failure(self, polled: list[Message]) -> list[Message]:
        """Returns the messages before the first error that the client does not recover from by itself."""
        sound = []
        for message in polled:
            if not (error := message.error()):
                sound.append(message)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._failure = OffsetsLost([message.partition() or 0])
            elif error.code() in _DAMAGE:
                self._failure = UnreadableBatch()
            else:
                self._record_failure(error)
            if self._failure:
                break
        return sound

    def _record_failure(self, error: KafkaError) -> None:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            self._failure = SourceError("access_denied", f"kafka: the ACLs must grant {self._acls}")
        elif error.fatal() or error.code() in _REFUSAL:
            self._failure = SourceError(
                "access_denied", f"kafka.client: confluent cannot read {self._topic} ({error.name()})"
            )


def _integers(values: Any) -> Ints:
    return np.fromiter(values, np.int64)


def _options(settings: KafkaSettings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap.servers": ",".join(settings.bootstrap_servers),
        "client.id": "driftwatch",
        "group.id": f"{settings.group_prefix}reader",  # never joined, but the client insists on one
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.metrics.push": False,
        "auto.offset.reset": "error",
        "isolation.level": "read_committed",
        "check.crcs": True,
        "fetch.wait.max.ms": FETCH_WAIT_MS,
        "queued.max.messages.kbytes": MAX_QUEUED_KILOBYTES,
        "fetch.queue.backoff.ms": FULL_QUEUE_BACKOFF_MS,
        "security.protocol": settings.protocol,
        "logger": client_log,
    }
    if tls := settings.tls:
        files = {"ssl.ca.location": tls.ca_file, "ssl.certificate.location": tls.cert_file}
        files["ssl.key.location"] = tls.key_file or tls.cert_file
        options |= {name: str(path) for name, path in files.items() if path}
        options["ssl.endpoint.identification.algorithm"] = "https" if tls.check_hostname else "none"
        if tls.key_password:
            options["ssl.key.password"] = tls.key_password.get_secret_value()
    if sasl := settings.sasl:
        options["sasl.mechanism"] = sasl.mechanism
        if source := sasl.token_source:
            options["oauth_cb"] = lambda _: ((token := token_of(source)).text, token.expires_at, "", sasl.extensions)
        elif sasl.password:
            options |= {"sasl.username": sasl.username, "sasl.password": sasl.password.get_secret_value()}
    return options
