"""Measures the daemon under load: many monitors in one process, and a topic that is too fast."""

import time
from threading import Event, Thread

import numpy as np

from benchmarks.speed.broker import Daemon, messages_of, new_topic, send, web
from benchmarks.speed.tables import Shape
from benchmarks.speed.timing import Bench, head, ms, row

SHAPE = Shape("mixed", 30)
SLIDING = {"reference": 20_000, "window": {"rows": 5000, "hop": 1000}}


def monitors(bench: Bench) -> None:
    """Measures CPU, memory and scrape times of many monitors, which each read a reference and two windows."""
    head("monitors", "CPU-seconds", "memory", "median scrape", "99th percentile", "slowest")
    with new_topic(bench.servers) as topic:
        send(bench.servers, topic, messages_of(SHAPE, bench.seed), 26_000, bench.seed)
        for count in (2, 20, 200):
            with Daemon(bench, [{"topic": topic, **SLIDING}] * count) as daemon:
                spent, peak = [], 0.0
                while (totals := daemon.totals()).get("evaluations_total", 0) < 2 * count:
                    if totals.get("evaluations_total") or totals.get("records_total", 0) > 10_000:
                        spent.append(web.get(f"{daemon.url}/metrics").elapsed.total_seconds())
                    peak = max(peak, daemon.megabytes())
                    time.sleep(0.5 if count > 20 else 0.1)
                scrapes = map(ms, np.quantile(spent or [np.nan], [0.5, 0.99, 1]))
                row(count, f"{totals['process_cpu_seconds_total']:.1f}", f"{peak:,.0f} MB", *scrapes)


def resting(bench: Bench) -> None:
    """Measures the memory and idle CPU of default monitors that have caught up, with a week as their reference."""
    head("client", "monitors", "memory", "for each further one", "idle CPU for each")
    size = 130_000
    with new_topic(bench.servers) as topic:
        send(
            bench.servers,
            topic,
            messages_of(SHAPE, bench.seed),
            size,
            bench.seed,
            time.time() - np.linspace(7.3 * 86_400, 0, size),
        )
        for client in ("kafka-python", "confluent"):
            fewer = None
            for count in (4, 16):
                with Daemon(bench, [{"topic": topic}] * count, client) as daemon:
                    daemon.until(count * size, 0.5)
                    time.sleep(8)
                    before = daemon.totals()["process_cpu_seconds_total"]
                    time.sleep(10)
                    idle, memory = (daemon.totals()["process_cpu_seconds_total"] - before) / 10, daemon.megabytes()
                each = f"{(memory - fewer) / 12:.1f} MB" if fewer else ""
                row(client, count, f"{memory:,.0f} MB", each, f"{idle / count:.2%} of a core")
                fewer = memory


def thousand(bench: Bench, count: int = 1000) -> None:
    """Measures the memory and the scrapes of so many default monitors, once each has judged a window."""
    head("monitors", "memory", "for each", "a scrape's size", "median scrape", "slowest of 30")
    size = 12_000
    with new_topic(bench.servers) as topic:
        times = time.time() - np.linspace(8.1 * 86_400, 0, size)
        send(bench.servers, topic, messages_of(SHAPE, bench.seed), size, bench.seed, times)
        with Daemon(bench, [{"topic": topic}] * count) as daemon:
            daemon.until(count * size, 5)
            time.sleep(20)
            answers = [web.get(f"{daemon.url}/metrics") for _ in range(31)][1:]
            spent, memory = (
                np.quantile([each.elapsed.total_seconds() for each in answers], [0.5, 1]),
                daemon.megabytes(),
            )
            sizes = f"{memory:,.0f} MB", f"{memory / count:.1f} MB", f"{len(answers[0].content) / 1e6:.0f} MB"
            row(f"{count:,}", *sizes, *map(ms, spent))


def cores(bench: Bench) -> None:
    head("cores", "records a second, of four monitors")
    with new_topic(bench.servers) as topic:
        send(bench.servers, topic, messages_of(SHAPE, bench.seed), 100_000, bench.seed)
        for count in (1, 2):
            with Daemon(bench, [{"topic": topic, **SLIDING}] * 4, cores=count) as daemon:
                first, start = daemon.until(120_000)["records_total"], time.monotonic()
                last = daemon.until(380_000)["records_total"]
                row(count, f"{(last - first) / (time.monotonic() - start):,.0f}")


def overload(bench: Bench, seconds: int = 100) -> None:
    """Measures the consumer lag under a producer ten times as fast as the monitor can test every window."""
    messages = messages_of(Shape("mixed", 8), bench.seed)
    with new_topic(bench.servers) as topic:
        send(bench.servers, topic, messages, 150_000, bench.seed)
        with Daemon(bench, [{"topic": topic, "overload": "wait", **SLIDING}]) as daemon:
            first, start = daemon.until(40_000)["records_total"], time.monotonic()
            judged = (daemon.until(150_000)["records_total"] - first) / (time.monotonic() - start)
    head("setting", "judges, a second", "produced, a second", f"lag in records, every {seconds // 10} s")
    for setting in ({}, {"sample": "5%"}):
        with new_topic(bench.servers) as topic, Daemon(bench, [{"topic": topic, **SLIDING, **setting}]) as daemon:
            daemon.until(0)
            stop, sent, lags = Event(), [0], []
            producer = Thread(target=_produce, args=(bench.servers, topic, messages, 10 * judged, stop, sent))
            producer.start()
            for _ in range(4 if setting else 10):
                time.sleep(seconds / 10)
                lags.append(f"{daemon.totals()['consumer_lag_records'] / 1e6:.1f}M")
            stop.set()
            producer.join()
            row(setting or "default", f"{judged:,.0f}", f"{sent[0] / len(lags) / seconds * 10:,.0f}", " ".join(lags))


def _produce(servers: str, topic: str, messages: list[bytes], rate: float, stop: Event, sent: list[int]) -> None:
    start = time.monotonic()
    while not stop.wait(max(start + sent[0] / rate - time.monotonic(), 0)):
        send(servers, topic, messages, 50_000, sent[0])
        sent[0] += 50_000
