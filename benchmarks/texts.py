"""Measures text and vectors on the questions of Banking77: what a monitor finds, and what it and `compare` cost.

python -m benchmarks.texts monitor --data FOLDER --embeddings FILE.npy --seed 700
python -m benchmarks.texts bystanders --data FOLDER --seed 700
python -m benchmarks.texts cost --embeddings FILE.npy

The embeddings are a matrix with a row for each question of banking77.csv.gz.
"""

import argparse
import tracemalloc
import uuid
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import euclidean_distances

import driftwatch
from benchmarks.speed.clock import seconds_of
from benchmarks.speed.timing import head, ms, row
from driftwatch.config.models import MonitorSettings
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.store.codec import encode
from driftwatch.table.frames import rows_of

TRIALS, BEFORE, AFTER = 15, 7000, 5000
BYSTANDER_TABLES = ("adult", "bank-marketing", "credit-card-default")
START, DIMENSIONS = 1_700_006_400, 768
#: The topic's rows before the change and after it, and how often it is then escalated.
CHANGES = {"none": (70, 50, 0.1), "new topic": (0, 140, 0.1), "surge": (40, 110, 0.1), "concept": (85, 65, 0.7)}


def stream_of(questions, change, random):
    """Gives a stream without a repeated question, in which one topic changes after so many rows."""
    (before, after, escalated), sizes = CHANGES[change], questions.label.value_counts()
    shuffled = questions.sample(frac=1, random_state=random)
    is_topic = shuffled.label == random.choice(sizes[sizes >= 150].index)
    own, rest = shuffled[is_topic], shuffled[~is_topic]
    parts = (own[:before], rest[: BEFORE - before]), (own[before:][:after], rest[BEFORE:][: AFTER - after])
    table = pd.concat([pd.concat(each).sample(frac=1, random_state=random) for each in parts], ignore_index=True)
    table["is_topic"] = table.label == own.label.iloc[0]
    chance = np.where(table.is_topic & (table.index >= BEFORE), escalated, 0.1)
    return table.assign(escalated=random.random(len(table)) < chance, channel=random.choice(["app", "web"], len(table)))


def monitor(data, embeddings, seed):
    questions = pd.read_csv(data / "banking77.csv.gz").assign(vector=list(embeddings))
    head("field", "change", "found", "mostly the topic", "other incidents")
    for field in ("vector", "text"):
        for at, change in enumerate(CHANGES):
            found, pure, others = 0, 0, 0
            for trial in range(TRIALS):
                table = stream_of(questions, change, np.random.default_rng([seed, at, trial]))
                watch = driftwatch.Monitor("escalated", features=[field, "channel"], reference=5000, window=3000)
                opened = [each for each in watch.update_many(table) if each["type"] == "incident_opened"]
                kind = {"none": None, "concept": "concept"}.get(change, "covariate")
                own = [each for each in opened if each["kind"] == kind and each["row"] > BEFORE]
                found, others = found + bool(own), others + len(opened) - len(own)
                pure += bool(own) and table.is_topic[BEFORE:][watch.mask(own[0], table[BEFORE:])].mean() > 0.5
            row(field, change, f"{found} of {TRIALS}", pure, others)


def bystanders(data, seed):
    """Counts incidents in shuffled tables, as they are and with an id, a UUID, a URL and a note that do not drift."""
    notes = pd.read_csv(data / "banking77.csv.gz").text
    head("table", "incidents in quiet streams", "with the four", "flipped labels found", "with the four")
    for name in BYSTANDER_TABLES:
        counts, whole = np.zeros((2, 2), int), pd.read_csv(data / "tables" / f"{name}.csv.gz")
        for trial in range(TRIALS):
            random = np.random.default_rng([seed, trial])
            table = whole.sample(min(len(notes), len(whole)), random_state=random, ignore_index=True)
            extras = {
                "id": 10**6 + table.index,
                "request": [str(uuid.UUID(bytes=random.bytes(16))) for _ in table.index],
                "link": [
                    f"https://shop.example/item/{each}?from=mail" for each in random.integers(10**7, size=len(table))
                ],
                "note": random.permutation(notes)[: len(table)],
            }
            numbers, label = table.drop(columns="label").select_dtypes("number"), table.label
            column = numbers[random.choice(numbers.columns[numbers.nunique() > 20])]
            is_flipped = (table.index >= BEFORE) & (column > column.quantile(0.85)) & (random.random(len(table)) < 0.15)
            changed = table.assign(label=label.mask(is_flipped, label.map(dict(permutations(label.unique())))))
            for (at, own), (side, more) in product(enumerate([table, changed]), enumerate([{}, extras])):
                events = driftwatch.Monitor("label", reference=5000, window=3000).update_many(own.assign(**more))
                kinds = [each["kind"] for each in events if each["type"] == "incident_opened"]
                counts[at, side] += "concept" in kinds if at else len(kinds)
        row(name, *counts[0], *(f"{each} of {TRIALS}" for each in counts[1]))


def mmd(vectors, random):
    """Runs the kernel two-sample test of Gretton et al. (2012), with 200 permutations."""
    distances = euclidean_distances(vectors, squared=True)
    kernel, signs = (
        np.exp(-distances / np.median(distances[:500, 500:1000])),
        np.resize(np.float32([-1, 1]), len(vectors)),
    )
    deals = np.array([random.permutation(signs) for _ in range(200)])
    return (deals @ kernel * deals).sum(axis=1)


def cost(embeddings, seed):
    """Times `compare` against MMD, and weighs a default monitor of ten records a minute over nine days."""
    random = np.random.default_rng(seed)
    vectors = (random.permutation(embeddings) @ random.normal(size=(embeddings.shape[1], DIMENSIONS))).astype("f4")

    def table_of(own):
        return pd.DataFrame({"vector": list(own), "label": random.random(len(own)) < 0.1})

    tables = table_of(vectors[:5000]), table_of(vectors[5000:10_000])
    own = seconds_of(lambda: driftwatch.compare(*tables, "label").to_dict(), 3)
    peer = seconds_of(lambda: mmd(vectors[:10_000], random), 1)
    head("MMD", "`compare`", "times faster")
    row(ms(peer), ms(own), f"{peer / own:.1f}")

    pipeline = Pipeline(MonitorSettings(name="m", topic="t", label="label", time="at"), "t")
    pipeline.start()
    tracemalloc.start()
    largest_state, held = 0, 0
    for hour in range(9 * 24):
        drawn = random.choice(vectors, 600) + random.normal(0, 0.1, (600, DIMENSIONS)).astype("f4")
        pipeline.add(rows_of(table_of(drawn).assign(at=START + 3600 * hour + 6 * np.arange(600))))
        held = max(held, tracemalloc.get_traced_memory()[0])
        if hour % 24 == 23:
            largest_state = max(largest_state, len(encode(pipeline.to_record())))
    head("most held", "peak", "held in the end", "largest state")
    now, peak = tracemalloc.get_traced_memory()
    row(*(f"{each / 1e6:.0f} MB" for each in (held, peak, now, largest_state)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["monitor", "bystanders", "cost"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--embeddings", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.what == "bystanders":
        bystanders(options.data, options.seed)
    elif options.what == "monitor":
        monitor(options.data, np.load(options.embeddings), options.seed)
    else:
        cost(np.load(options.embeddings), options.seed)
