"""`driftwatch demo` runs the daemon on a generated stream of loan applications, and narrates what happens."""

from typing import Annotated, Any

import typer

#: `--to-kafka` sends so many records and then pauses so long. At 200 a second, the acts take about four minutes.
PRODUCED_BATCH_RECORDS, PRODUCER_PAUSE_SECONDS = 100, 0.5
#: The affinities are printed once in so many rows, which is the length of the demo's window.
AFFINITY_PRINT_ROWS = 5000


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Stay up afterwards, with metrics and the status page.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --serve.")] = 9464,
    token: Annotated[str | None, typer.Option(help="For --serve: an http.token, with which commands work.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other applicants.")] = 0,
    to_kafka: Annotated[
        str | None,
        typer.Option(metavar="SERVERS", help="Only produce the stream, to the topics `applications` and `decisions`."),
    ] = None,
) -> None:
    """Watch a generated stream, with no broker: the traffic moves, the concept changes, and then the model does."""
    if to_kafka:
        _produce(to_kafka, seed)
    print(
        "driftwatch demo: the daemon watches loan applications, a model's scores, and the decisions that come later.",
        flush=True,
    )
    print("(The first run compiles its kernels, which takes some seconds.)\n", flush=True)
    from driftwatch.config.models import MonitorSettings
    from driftwatch.config.validation import validated
    from driftwatch.errors import InputError
    from driftwatch.outputs.settings import HttpSettings
    from driftwatch.runtime.daemon import Daemon
    from driftwatch.runtime.publisher import Publisher
    from driftwatch.runtime.supervisor import stop
    from driftwatch.runtime.worker import Worker
    from driftwatch.sources import demo as demo_stream
    from driftwatch.store.state_file import StateFile

    sizes = {
        "reference": demo_stream.DEMO_REFERENCE_ROWS,
        "window": {"rows": demo_stream.DEMO_WINDOW_ROWS, "hop": demo_stream.DEMO_HOP_ROWS},
    }
    roles = {"label": demo_stream.LABEL, "prediction": demo_stream.SCORE, "model_version": demo_stream.VERSION}
    outcomes = {"topic": demo_stream.OUTCOMES_TOPIC, "key": demo_stream.KEY, "wait": demo_stream.WAIT}
    settings = MonitorSettings.model_validate(
        {"name": "loans", "topic": demo_stream.TOPIC, "outcomes": outcomes, **roles, **sizes}
    )
    daemon = Daemon(validated(HttpSettings, {"port": port if serve else 0, "token": token}))
    narrator = _Narrator(daemon.server.url if serve else None)
    topics = demo_stream.DemoTopics(seed, endless=serve)
    worker = Worker(
        settings, "demo", lambda: StateFile(None), topics.source, Publisher(None, None, narrator.print_event)
    )
    daemon.serve(lambda: {settings.name: worker}, lambda: True)
    worker.start()
    daemon.wait(lambda: not worker.is_alive or (narrator.is_over and not serve))
    stop([worker])
    daemon.server.stop()
    if problem := worker.snapshots[0].problem:
        raise InputError(problem)


def _produce(servers: str, seed: int) -> None:
    """Sends the demo's records to Kafka until it is stopped, slowly enough to watch in Grafana."""
    import json
    import time
    from itertools import chain, islice

    from driftwatch.config.validation import validated
    from driftwatch.sources import demo as demo_stream
    from driftwatch.sources.kafka.admin import create_topic
    from driftwatch.sources.kafka.producer import Message, Producer
    from driftwatch.sources.kafka.settings import KafkaSettings

    kafka = validated(KafkaSettings, {"bootstrap_servers": servers})
    for topic in (demo_stream.TOPIC, demo_stream.OUTCOMES_TOPIC):
        create_topic(kafka, topic)
    producer, stream = Producer(kafka), demo_stream.applications(seed)
    while True:
        records, decisions = zip(*islice(stream, PRODUCED_BATCH_RECORDS), strict=True)
        for topic, own in ((demo_stream.TOPIC, records), (demo_stream.OUTCOMES_TOPIC, chain.from_iterable(decisions))):
            producer.send(topic, [Message(json.dumps(each).encode()) for each in own])
        time.sleep(PRODUCER_PAUSE_SECONDS)


class _Narrator:
    """Prints the monitor's events, and between them each change that the generator makes in secret."""

    def __init__(self, url: str | None) -> None:
        from driftwatch.sources import demo as demo_stream

        self._url, self._last_row = url, demo_stream.LAST_ROW
        self.is_over = False
        self._acts = {
            demo_stream.DEMO_REFERENCE_ROWS: "Act 1. Nothing changes.",
            demo_stream.TRAFFIC_MOVES_AT: "Act 2. More applicants earn over 90,000. They are decided as before.",
            demo_stream.CONCEPT_CHANGES_AT: (
                f"Act 3. A new policy declines most applicants with {demo_stream.PLANTED_RULE}."
            ),
            demo_stream.RETRAINED_AT: "Act 4. The model is retrained, and served as v2.",
            demo_stream.INVERTED_AT: "Act 5. By mistake, v3 serves one less the score.",
        }
        self._labelled: dict[str, Any] = {}

    def print_event(self, event: dict[str, Any]) -> None:
        from driftwatch.outputs.text.results import comparison_text, event_text

        is_labelled = event["lane"] == "labelled"
        while self._acts and event["row"] > min(self._acts):
            row = min(self._acts)
            print(f"\n== {self._acts.pop(row)} (from row {row:,})\n")
        if line := event_text({**event, "time": None}):
            print(line)
        elif is_labelled:
            self._labelled = event
        if event["row"] == self._last_row and event["type"] == "window" and not self.is_over:
            print(f"\n== The last window that has its labels\n\n{comparison_text(self._labelled)}\n")
            print(
                f"Serving {self._url} and {self._url}/metrics; Ctrl-C stops." if self._url else "`--serve` keeps it up."
            )
            self.is_over = True
        elif is_labelled and event["type"] == "window" and event["row"] % AFFINITY_PRINT_ROWS == 0 and not self.is_over:
            now, expected = event["affinity"], event["expected_affinity"]
            names = {"conditional": "P(C|A)", "joint": "P(A,C)"}
            figures = (f"{name} {now[key]:.3f} (expected {expected[key]:.3f})" for key, name in names.items())
            print(f"row {event['row']:<8,}  affinity {', '.join(figures)}")
        print(end="", flush=True)
