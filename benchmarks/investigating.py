"""Measures the table of features, and what a year of history costs.

python -m benchmarks.investigating features --seed 900
python -m benchmarks.investigating year
"""

import argparse
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import driftwatch
from benchmarks.speed.timing import head, row
from driftwatch.config.models import MonitorSettings
from driftwatch.monitor.journal import Journal
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.outputs.history.recording import record_event
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.outputs.web.directory import MonitorDirectory
from driftwatch.outputs.web.pages import monitor_page
from driftwatch.outputs.web.views import monitor_view
from driftwatch.store.state_file import StateFile
from driftwatch.table.frames import rows_of

SHIFT, TRIALS = 0.3, 100
JUDGED_DAYS = 12
START, HOUR, DAY, ROWS_AN_HOUR = 1_700_006_400, 3600, 86_400, 200
WORDS = ("amount", "age", "count", "ratio", "score", "days", "risk", "sum", "rate", "limit", "spend", "visits")


def shifted_features(rows, random, shifted=(), shared=0.0):
    """Makes 30 features with a `shared` factor. The model is blind where `f0` is high, and `f1` is harmless."""
    values = (1 - shared) ** 0.5 * random.normal(size=(rows, 30)) + shared**0.5 * random.normal(size=(rows, 1))
    values[:, list(shifted)] += SHIFT
    said = 2.5 * values[:, 29]
    label = random.random(rows) < 1 / (1 + np.exp(-said * (values[:, 0] < 0.5)))
    table = pd.DataFrame(values).add_prefix("f")
    return table.assign(label=label, score=1 / (1 + np.exp(-said)))


def features(seed):
    head("rows a side", "correlation", "the six rank first", "all six drifted", "another drifted", "harm in order")
    for rows, shared in ((500, 0), (1000, 0), (2000, 0), (5000, 0), (2000, 0.5), (5000, 0.5)):
        found = []
        for trial in range(TRIALS):
            random = np.random.default_rng([seed, trial])
            moved = [0, 1, *random.choice(range(2, 29), 4, replace=False)]
            before, after = (shifted_features(rows, random, own, shared) for own in ((), moved))
            table = driftwatch.compare(before, after, "label", prediction="score").features
            names, harm = {f"f{at}" for at in moved}, {each.name: each.harm for each in table}
            drifted = {each.name for each in table if each.drifted}
            is_first = {each.name for each in table[:6]} == names
            found.append([is_first, names <= drifted, bool(drifted - names), harm["f0"] > harm["f1"]])
        row(f"{rows:,}", shared, *(f"{share:.0%}" for share in np.mean(found, axis=0)))


def year():
    """Keeps a year of hourly windows of 100 features. Twelve days are judged, and their events come again and again.

    Only eight neighbouring windows are compressed together, so that repeating them saves nothing.
    """
    random, size = np.random.default_rng(0), 24 * ROWS_AN_HOUR
    names = [f"{'_'.join(random.choice(WORDS, 2))}_{at}d" for at in range(100)]
    sizes = {"reference": 2000, "window": {"span": "1h", "hop": "1h"}}
    settings = MonitorSettings(name="m", topic="t", label="label", prediction="said", time="at", **sizes)
    pipeline, journal, days = Pipeline(settings, "t"), Journal(), []
    pipeline.start()
    for day in range(JUDGED_DAYS + 2):
        values = random.normal(size=(size, 100)) + (np.arange(100) < 6) * (day == JUDGED_DAYS - 2)
        chance, key = 1 / (1 + np.exp(-2 * values[:, 50])), day * size + np.arange(size)
        table = pd.DataFrame(values, columns=names).assign(said=chance, at=START + key * HOUR / ROWS_AN_HOUR)
        days.append(pipeline.add(rows_of(table.assign(label=random.random(size) < chance))))
    with TemporaryDirectory() as folder, closing(StateFile(Path(folder, "m.db"))) as file:
        windows = 0
        for ago in reversed(range(366)):
            rounds, day = divmod(ago, JUDGED_DAYS)
            for event in days[-1 - day]:
                record_event(file.history, replace(event, time=event.time - rounds * JUDGED_DAYS * DAY), time.time())
                windows += event.type == "window"
                if not rounds:
                    journal.note(event, time.time())
            file.database.commit()
        snapshot = Snapshot("m", "t", settings, "watching", status=pipeline.status("m"), journal=journal)
        directory = MonitorDirectory(lambda: [Snapshot(**vars(snapshot) | {"history": file.history})], None)
        head("windows", "history", "first page", "the page of a month", "of the year")
        seconds = []
        for query in ({}, {}, {"since": ""}):
            began = time.perf_counter()
            monitor_page(monitor_view(directory, "m", query))
            seconds.append(f"{time.perf_counter() - began:.2f} s")
        row(f"{windows:,}", f"{file.path.stat().st_size / 1e6:.1f} MB", *seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["features", "year"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    features(options.seed) if options.what == "features" else year()
