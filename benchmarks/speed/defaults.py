"""Times a monitor with its default settings: on real streams, and with all that it can watch besides."""

import json

import numpy as np
import pandas as pd

import driftwatch
from benchmarks.speed.clock import seconds_of
from benchmarks.speed.commands import run
from benchmarks.speed.tables import Shape
from benchmarks.speed.timing import Bench, head, row

#: River's script takes a label with more values for a quantity, which its tree of classes cannot learn.
MAX_CLASSES = 50
DAYS, ROWS_A_DAY, DIMENSIONS, START = 30, 2000, 128, 1_700_006_400


def dated(bench: Bench) -> None:
    """Measures CPU-seconds on each stream of DATA/dated. Those of `replay` include its start."""
    head("stream", "rows", "windows", "river script", "`Monitor`", "`replay`", "`replay` of the earlier release")
    for path in sorted(bench.data.resolve().glob("dated/*.csv.gz")) if bench.data else ():
        table, events = pd.read_csv(path), []
        driftwatch.Monitor("label", time="time").update_many(table[:8000])  # loads the kernels

        def watch(table=table, events=events) -> None:
            events += driftwatch.Monitor("label", time="time").update_many(table)

        command = "replay", path, "--label", "label", "--time", "time"
        seconds = (
            table["label"].nunique() <= MAX_CLASSES and bench.peer("river_script", table.drop(columns="time")),
            seconds_of(watch, 1),
            run(*command)[1],
            bench.earlier and run(*command, cwd=bench.earlier)[1],
        )
        windows = sum(each["type"] == "window" for each in events)
        row(path.name.partition(".")[0], f"{len(table):,}", windows, *(f"{own:.1f}" if own else "" for own in seconds))


def extras(bench: Bench) -> None:
    """Measures the cost for each byte of JSON, of a plain monitor and of one that has everything."""
    random, size = np.random.default_rng(bench.seed), DAYS * ROWS_A_DAY
    table = Shape("mixed", 12).draw(size, bench.seed).assign(at=START + np.arange(size) * (86_400 / ROWS_A_DAY))
    requests = table.drop(columns="label").assign(key=range(size))
    requests["vector"] = (random.normal(size=(size, 16)) @ random.normal(size=(16, DIMENSIONS))).round(3).tolist()
    scores = 1 / (1 + np.exp(-random.normal(table["label"] == "class-1")))
    topics = {
        "update_many": requests,
        "update_responses": requests[["key", "at"]].assign(score=scores.round(4)),
        "update_outcomes": table[["label", "at"]].assign(key=range(size)),
    }
    everything = {
        "prediction": {"score": "score", "positive": "class-1"},
        "responses": {"key": "key", "time": "at"},
        "outcomes": {"key": "key", "time": "at", "wait": "2d"},
    }
    head("monitor", "megabytes", "CPU-seconds", "for each megabyte")
    for name, settings, tables in (("plain", {}, {"update_many": table}), ("everything", everything, topics)):
        messages = {method: [json.dumps(each) for each in own.to_dict("records")] for method, own in tables.items()}

        def watch(settings=settings, messages=messages) -> None:
            monitor = driftwatch.Monitor("label", time="at", **settings)
            for start in range(0, size, 500):
                for method, own in messages.items():
                    getattr(monitor, method)(list(map(json.loads, own[start : start + 500])))

        megabytes, seconds = sum(sum(map(len, own)) for own in messages.values()) / 1e6, seconds_of(watch, 2)
        row(name, f"{megabytes:.0f}", f"{seconds:.1f}", f"{seconds / megabytes:.2f}")
