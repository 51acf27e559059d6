"""`driftwatch feed` produces the rows of a table file to a Kafka topic."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Any

import typer

from driftwatch.cli.options import reads_files

if TYPE_CHECKING:
    from driftwatch.sources.files.settings import FileOptions

#: So many messages are held in memory and sent together. A rule of thumb.
MESSAGES_PER_SEND = 20_000
#: So many lines say whether a file holds logged messages. A rule of thumb.
SAMPLED_LINES = 20


@reads_files
def feed(
    file: Annotated[Path, typer.Argument(help="CSV, JSON Lines, Parquet or Excel; - for standard input.")],
    topic: Annotated[str, typer.Option(help="Created, with one partition, if it is not there.")],
    bootstrap_servers: str = "127.0.0.1:9092",
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Take the brokers and their security from this.")
    ] = None,
    *,
    files: dict[str, Any],
) -> None:
    """Send a table's rows to Kafka as JSON, in order."""
    from driftwatch.config.loading import load_config
    from driftwatch.config.validation import validated
    from driftwatch.sources.files.settings import FileOptions
    from driftwatch.sources.kafka.admin import create_topic
    from driftwatch.sources.kafka.producer import UNTIMED, Message, Producer
    from driftwatch.sources.kafka.settings import KafkaSettings
    from driftwatch.sources.settings import TopicSettings

    kafka = (
        load_config(config)[0].kafka if config else validated(KafkaSettings, {"bootstrap_servers": bootstrap_servers})
    )
    validated(TopicSettings, {"topic": topic})
    count = 0
    with TemporaryFile() as messages:
        # The whole file first: what is sent cannot be taken back if a later line is broken.
        for batch in _message_batches(file, validated(FileOptions, files)):
            messages.write(b"\n".join([*batch, b""]))
            count += len(batch)
        messages.seek(0)
        with closing(Producer(kafka)) as producer:
            create_topic(kafka, topic)
            while lines := list(islice(messages, MESSAGES_PER_SEND)):
                # All to one partition, since Kafka keeps no other order.
                producer.send(topic, (Message(line[:-1], None, (UNTIMED,), 0) for line in lines))
    print(f"sent {count:,} rows to {topic}")


def _message_batches(file: Path, options: "FileOptions") -> Iterator[list[bytes]]:
    """Encodes a table's rows. A model server's messages, one a line, go as they are."""
    from driftwatch.sources.files.tables import json_lines, read_batches
    from driftwatch.sources.json_encoding import json_messages
    from driftwatch.sources.payloads.recognition import payload_of, usual_payload

    found = usual_payload(payload_of(line.encode()) for line in islice(json_lines(file, options), SAMPLED_LINES))
    if found and found.is_protocol:
        return ([line.strip().encode()] for line in json_lines(file, options))
    return map(json_messages, read_batches(file, options))
