"""The engine's settings, extended by the form of the messages, and by where the other streams come from."""

from dataclasses import replace
from typing import Literal

from driftwatch.monitor.settings import EngineSettings, OutcomeSettings, ReferenceSize, ResponseSettings
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.settings import TopicName
from driftwatch.sources.files.settings import FileOptions
from driftwatch.sources.payloads.settings import Payload, PayloadSettings, Unpacking
from driftwatch.table.places import PAIRING_COLUMN

#: A setting that names a field under one of these reads Kafka's key or headers, or a CloudEvent's attributes in them.
TRANSPORT_FIELDS = ("kafka.key", "kafka.headers.", "kafka.timestamp", "cloudevent.")


class ReferenceSource(ReferenceSize, FileOptions):
    """The size of the reference, or the file that holds it and how to read that file."""


class OutcomeSource(OutcomeSettings):
    """The topic of labels that arrive later than their records, and how they are joined."""

    topic: TopicName | None = None
    envelope: Literal["debezium", "connect"] | None = None
    payload: Payload = None


class ResponseSource(ResponseSettings):
    """The topic of the model's responses, which by default is that of the requests, and how they are joined."""

    topic: TopicName | None = None
    payload: Payload = None  # by default that of the requests


class StreamSettings(EngineSettings):
    """The settings that `driftwatch.Monitor` takes, which are those of a monitor without Kafka and alert routing."""

    reference: ReferenceSource = ReferenceSource()
    payload: Payload = None
    responses: ResponseSource | None = None
    outcomes: OutcomeSource | None = None

    def unpacking(self, stream: str = RECORDS, has_both_sides: bool = False) -> Unpacking | None:
        """Says how a stream's messages become rows, or None if each is simply a record."""
        if stream == OUTCOMES:
            return self._unpacking_of_outcomes()
        own = self._unpacking_of_a_side(stream, has_both_sides)
        if not (own and has_both_sides):
            return own
        return replace(own, other=self._unpacking_of_a_side(RESPONSES if stream == RECORDS else RECORDS, True))

    def _unpacking_of_a_side(self, stream: str, has_both_sides: bool) -> Unpacking | None:
        prediction, responses, payload = self.prediction, self.responses, self.payload
        keys = [self.outcomes.key_in_records] if self.outcomes else []
        if responses:
            key = responses.key_in_records if stream == RECORDS else responses.key
            keys += [key, PAIRING_COLUMN] if key == "id" else [key]
        named = frozenset([*self.spelt_fields, *keys, *filter(None, [responses.time if responses else None])])
        if not (payload or responses or _reads_the_transport(named)):
            return None
        is_inherited = stream != RECORDS and not (responses and responses.payload)
        if stream != RECORDS and responses:
            payload = responses.payload or (payload and payload.model_copy(update={"columns": ()}))
        vectors = (
            {prediction.vector: tuple(prediction.class_fields.values())} if prediction and prediction.vector else {}
        )
        return Unpacking(
            payload,
            "request" if stream == RECORDS else "response",
            has_both_sides,
            may_be_flat=is_inherited,
            has_responses=responses is not None,
            named=named,
            keys=tuple(keys),
            predictions=(*vectors, *(prediction.fields.values() if prediction else ())),
            vectors=vectors,
        )

    def _unpacking_of_outcomes(self) -> Unpacking | None:
        """Where records come in batches, an outcome may have a list of labels unless it has a payload of its own."""
        late, named = self.outcomes, frozenset(self.outcome_fields.values())
        if not late or not (late.payload or self.payload or _reads_the_transport(named)):
            return None
        payload = late.payload or (self.payload and PayloadSettings(rows=self.label))
        return Unpacking(payload, None, may_be_flat=not late.payload, named=named, keys=(late.key,))


def _reads_the_transport(named: frozenset[str]) -> bool:
    return any(name.startswith(TRANSPORT_FIELDS) for name in named)
