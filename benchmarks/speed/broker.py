"""Topics, and daemons on them."""

import json
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import confluent_kafka.admin
import httpx
import numpy as np

from benchmarks.speed.tables import Source
from benchmarks.speed.timing import DRIFTWATCH, Bench

DISTINCT = 200_000
web = httpx.Client(trust_env=False, timeout=120)


def messages_of(source: Source, seed: int) -> list[bytes]:
    records = source.draw(DISTINCT, seed).to_dict("records")
    return [json.dumps({name: value for name, value in each.items() if value == value}).encode() for each in records]


@cache
def _producer(servers: str) -> confluent_kafka.Producer:
    return confluent_kafka.Producer(
        {"bootstrap.servers": servers, "queue.buffering.max.messages": 0, "compression.type": "lz4"}
    )


def send(
    servers: str, topic: str, messages: list[bytes], rows: int, seed: int, times: np.ndarray | None = None
) -> None:
    """Drawn at random, so that there is no drift."""
    producer = _producer(servers)
    stamps = (1000 * (np.full(rows, time.time()) if times is None else times)).astype(int).tolist()
    for number, at in enumerate(np.random.default_rng(seed).integers(len(messages), size=rows).tolist(), 1):
        producer.produce(topic, messages[at], timestamp=stamps[number - 1])
        if number % 100_000 == 0:
            producer.flush()
    producer.flush()


@contextmanager
def new_topic(servers: str, partitions: int = 1) -> Iterator[str]:
    admin, topic = (
        confluent_kafka.admin.AdminClient({"bootstrap.servers": servers, "log_level": 0}),
        f"bench-{uuid.uuid4().hex[:8]}",
    )
    admin.create_topics([confluent_kafka.admin.NewTopic(topic, partitions)])[topic].result()
    try:
        yield topic
    finally:
        admin.delete_topics([topic])[topic].result()


class Daemon:
    def __init__(
        self, bench: Bench, monitors: list[dict], client: str = "kafka-python", cores: int = 0, **config
    ) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self.folder = f"http://127.0.0.1:{port}", bench.folder / uuid.uuid4().hex[:8]
        self.folder.mkdir()
        named = [{"name": f"m{at}", "label": "label", **each} for at, each in enumerate(monitors)]
        kafka = {"bootstrap_servers": bench.servers, "client": client}
        self.settings = {"kafka": kafka, "http": {"port": port}, "monitors": named, **config}
        (self.folder / "config.yaml").write_text(json.dumps(self.settings))
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([*DRIFTWATCH, "run", "--config", self.folder / "config.yaml"], stderr=log)
        if cores:
            os.sched_setaffinity(self.process.pid, sorted(os.sched_getaffinity(0))[:cores])

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def totals(self) -> dict[str, float]:
        """Each metric, summed over its series. Empty while the daemon starts."""
        if self.process.poll() is not None:
            raise RuntimeError((self.folder / "log").read_text()[-2000:])
        try:
            lines = web.get(f"{self.url}/metrics").text.splitlines()
        except httpx.TransportError:
            return {}
        totals: dict[str, float] = {}
        for line in lines:
            if not line.startswith("#"):
                name = line.partition(" ")[0].partition("{")[0].removeprefix("driftwatch_")
                totals[name] = totals.get(name, 0) + float(line.rpartition(" ")[2])
        return totals

    def until(self, records: float, every: float = 0.1) -> dict[str, float]:
        while (totals := self.totals()).get("records_total", -1) < records:
            time.sleep(every)
        return totals

    def megabytes(self, which: str = "VmRSS") -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(which)) / 1024
