"""Measures the throughput of one monitor on a real broker, in records a CPU-second."""

from benchmarks.payloads import FORMATS, requests_of
from benchmarks.speed.broker import DISTINCT, Daemon, messages_of, new_topic, send
from benchmarks.speed.tables import REAL, Shape, real_tables
from benchmarks.speed.timing import Bench, head, row

#: The records in the topic, and those of them that the slower peer reads.
ROWS, PEER_ROWS = 2_400_000, 150_000
#: The rows in a topic of batches.
BATCHED_ROWS = 768_000
#: These first records are not timed: their windows load the kernels, and estimate the expected affinity.
WARM_UP = 250_000
CLIENTS = ("kafka-python", "confluent")


def rate_of(bench: Bench, topic: str, client: str, hop: int, rows: int, **settings: object) -> float:
    monitor = {"topic": topic, "overload": "wait", "reference": 20_000, "window": {"rows": 20_000, "hop": hop}}
    with Daemon(bench, [monitor | settings], client) as daemon:
        first, last = daemon.until(WARM_UP, 0.05), daemon.until(rows, 0.25)
    records, seconds = (last[name] - first[name] for name in ("records_total", "process_cpu_seconds_total"))
    return records / seconds


def daemon(bench: Bench) -> None:
    head(
        "table",
        "client",
        "river script",
        "every row judged",
        "times faster",
        "at a fifth of the hop",
        "bare loop",
        "one window in 200,000",
        "share",
    )
    for source in (*real_tables(bench.data, *REAL.values()), Shape("mixed", 30), Shape("numeric", 8, 3)):
        with new_topic(bench.servers) as topic:
            send(bench.servers, topic, messages_of(source, bench.seed), ROWS, bench.seed)
            script = PEER_ROWS / bench.peer("kafka_river_script", bench.servers, topic, PEER_ROWS)
            for client in CLIENTS:
                rows = ROWS if client == "confluent" else ROWS // 2
                judged, sliding = (
                    rate_of(bench, topic, client, 20_000, ROWS // 2),
                    rate_of(bench, topic, client, 4000, 2 * WARM_UP),
                )
                bare, seldom = (
                    rows / bench.peer("bare_loop", client, bench.servers, topic, rows),
                    rate_of(bench, topic, client, 200_000, rows),
                )
                rates = [f"{rate:,.0f}" for rate in (script, judged, sliding, bare, seldom)]
                row(source, client, *rates[:2], f"{judged / script:.1f}", *rates[2:], f"{seldom / bare:.0%}")


def batches(bench: Bench) -> None:
    """Holds batches of 32 rows in each format against the same rows as flat JSON, with every row judged."""
    _batches_at(bench, 20_000)


def seldom_batches(bench: Bench) -> None:
    """The same with one window in 200,000 rows, where flat JSON is spared the decoding of nine records in ten."""
    _batches_at(bench, 200_000)


def _batches_at(bench: Bench, hop: int) -> None:
    head("table", "messages", *(f"{client}: {what}" for client in CLIENTS for what in ("rows", "times flat JSON")))
    for source in (*real_tables(bench.data, REAL["mixed"]), Shape("numeric", 30)):
        table, flat = source.draw(DISTINCT // 4, bench.seed), {}
        table["label"] = table["label"].factorize()[0]
        for name, own in {"flat JSON": None, **FORMATS}.items():
            if own and not own.takes_text and source.kind != "numeric":
                continue
            messages = (
                requests_of(table, own) if own else table.to_json(orient="records", lines=True).encode().splitlines()
            )
            with new_topic(bench.servers) as topic:
                send(bench.servers, topic, messages[:-1], BATCHED_ROWS // (32 if own else 1), bench.seed)
                settings = own.settings(table) if own else {}
                # Only here would the message's id be a feature, which the flat rows lack.
                settings |= {"ignore": ["id"]} if name == "rows" else {}
                rates = {client: rate_of(bench, topic, client, hop, BATCHED_ROWS, **settings) for client in CLIENTS}
            flat = flat or rates
            row(
                source,
                name,
                *(text for each in CLIENTS for text in (f"{rates[each]:,.0f}", f"{rates[each] / flat[each]:.2f}")),
            )
