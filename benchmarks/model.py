"""Measures the watch over a model: on drift-free streams, and on real ones with late labels and planted faults."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import driftwatch

DAY, START = 86_400, 1_700_006_400
STREAMS = ("electricity", "flights", "hotel", "motorway", "rain")
#: The model learns from this share of a stream, and is then watched for at most so many days.
TRAINING_SHARE, WATCHED_DAYS = 0.25, 400
#: A record waits so many days. With `none` every label takes nearly that long; with `some`, 3 days on average.
WAIT_DAYS, MEAN_DELAY_DAYS, HASTE_OF_POSITIVES = 14, 3, 3
#: A fault begins after this share of the watched days, and is given so many days to be found.
FAULT_AT, FAULT_DAYS = 0.6, 30
FAULTS = ("inverted", "noise", "concept", "better")


def scored(rows: int, random: np.random.Generator, shift: float = 0.0, base: float = -1.5) -> pd.DataFrame:
    """Rows with a calibrated `score`. It knows something that no column has, and can tell little where `depth` > 1."""
    x, depth, hidden = random.normal(size=(3, rows))
    plan, depth = random.choice(list("abcd"), rows), depth + shift
    chance = 1 / (1 + np.exp(-(base + 1.5 * x * (depth < 1) + 0.8 * (plan == "a") + 0.5 * hidden)))
    return pd.DataFrame(
        {"x": x, "depth": depth, "plan": plan, "label": 1 * (random.random(rows) < chance), "score": chance}
    )


def run_with_late_labels(monitor: driftwatch.Monitor, table: pd.DataFrame, step: float) -> list[dict]:
    """Feeds records by `time`, and their labels by `known`, in turns of so many seconds."""
    outcomes, events = table[["key", "label", "known"]].sort_values("known"), []
    for _, part in table.drop(columns=["label", "known"]).groupby(table["time"] // step):
        due = int(outcomes["known"].searchsorted(part["time"].iloc[0], "right"))
        events += monitor.update_outcomes(outcomes.iloc[:due]) if due else []
        events, outcomes = events + monitor.update_many(part), outcomes.iloc[due:]
    return events


def pages_in(events: list[dict]) -> list[dict]:
    return [each for each in events if each["type"] == "incident_opened" and each["kind"] == "performance"]


def quiet(seeds: range) -> None:
    """Counts the incidents in 100 windows a seed, and then whether a change of concept is found."""
    counts: Counter[str] = Counter()
    for seed in seeds:
        random = np.random.default_rng(seed)
        base = (-1.5, -4.0)[seed % 2]
        monitor = driftwatch.Monitor("label", prediction="score")
        events = monitor.update_many(scored(124_000, random, base=base))
        counts["windows"] += sum(each["type"] == "window" and not each["provisional"] for each in events)
        counts["false incidents"] += len(pages_in(events))
        table = scored(10_000, random, base=base)
        is_redrawn = (table["plan"] == "b") & (random.random(len(table)) < 0.7)
        table["label"] = table["label"].mask(is_redrawn, random.permutation(table["label"]))
        counts["found when 18% of the labels turn to noise"] += bool(pages_in(monitor.update_many(table)))
    print(", ".join(f"{count:,} {name}" for name, count in counts.items()), f"of {len(seeds)}")


def served(path: Path, seed: int) -> pd.DataFrame:
    """Trains a model on a stream's first part, and gives a stretch of the rest with its `score`."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    table = pd.read_csv(path)
    time = (pd.to_datetime(table.pop("time")) - pd.Timestamp(0)).dt.total_seconds()
    label = table.pop("label")
    is_quantity = label.nunique() > 2
    label = label if is_quantity else 1 * (label == label.value_counts().index[-1])
    inputs = table.apply(lambda own: own if pd.api.types.is_numeric_dtype(own) else own.astype("category").cat.codes)
    trained = int(len(table) * TRAINING_SHARE * np.random.default_rng(seed).uniform(0.7, 1.3))
    model = (HistGradientBoostingRegressor if is_quantity else HistGradientBoostingClassifier)(random_state=seed)
    model.fit(inputs.iloc[:trained].loc[:, varying := inputs.iloc[:trained].nunique() > 1], label[:trained])
    score = model.predict(inputs.loc[:, varying]) if is_quantity else model.predict_proba(inputs.loc[:, varying])[:, 1]
    table = table.assign(time=time, label=label, score=score, version="v1").iloc[trained:]
    return table[table["time"] < table["time"].iloc[0] + WATCHED_DAYS * DAY].assign(key=lambda own: own.index)


def watched(table: pd.DataFrame, labels: str, random: np.random.Generator) -> list[dict]:
    delay = random.uniform(0.9, 0.99, len(table)) * WAIT_DAYS
    if labels == "some":
        mean = MEAN_DELAY_DAYS / np.where(table["label"] == 1, HASTE_OF_POSITIVES, 1)
        delay = np.minimum(random.exponential(mean), delay)
    outcomes = {"key": "key", "time": "known", "wait": f"{WAIT_DAYS}d"}
    monitor = driftwatch.Monitor("label", prediction="score", model_version="version", time="time", outcomes=outcomes)
    return run_with_late_labels(monitor, table.assign(known=table["time"] + delay * DAY), DAY / 4)


def intervals(table: pd.DataFrame, events: list[dict]) -> Iterator[dict]:
    """Holds each estimate of arriving records against what their labels later said."""
    from sklearn import metrics

    for event in events:
        if event["type"] == "window" and event["lane"] == "arrival" and (own := event.get("model", {}).get("metrics")):
            rows = table.iloc[event["since"]["row"] : event["row"]]
            label, score = rows["label"], rows["score"]
            if "mae" in own:
                truths = {"mae": metrics.mean_absolute_error(label, score)}
            else:
                truths = {"accuracy": metrics.accuracy_score(label, score >= 0.5)}
                if 0 < label.mean() < 1:
                    truths |= {
                        "roc_auc": metrics.roc_auc_score(label, score),
                        "f1": metrics.f1_score(label, score >= 0.5),
                    }
            for name, truth in truths.items():
                if estimate := own[name]["estimated"]:
                    held = estimate["low"] - 1e-9 <= truth <= estimate["high"] + 1e-9
                    yield {"metric": name, "held": held, "width": estimate["high"] - estimate["low"]}


def with_fault(table: pd.DataFrame, fault: str, random: np.random.Generator) -> tuple[pd.DataFrame, float]:
    start = table["time"].iloc[0] + FAULT_AT * np.ptp(table["time"])
    table = table[table["time"] < start + FAULT_DAYS * DAY].copy()
    late, is_quantity = table["time"] >= start, table["label"].nunique() > 2
    start = table.loc[late, "time"].iloc[0]  # a stream may have a gap there
    score, label = table.loc[late, "score"], table.loc[late, "label"]
    if fault == "concept":  # two labels in five have nothing to do with their rows
        table.loc[late, "label"] = label.mask(random.random(len(label)) < 0.4, random.permutation(label))
        return table, start
    if is_quantity:
        inverted, better = 2 * score.mean() - score, (score + label) / 2
    else:  # the better model has a further noisy sight of the label, and weighs it rightly
        inverted, sight = 1 - score, random.normal(label - 0.5)
        better = 1 / (1 + (1 - score) / score * np.exp(-sight))
    table.loc[late, "score"] = {"inverted": inverted, "noise": random.permutation(score), "better": better}[fault]
    table.loc[late, "version"] = "v2"
    return table, start


def real_streams(folder: Path, names: list[str], seed: int, faults: list[str]) -> None:
    for name in names:
        table, random = served(folder / f"{name}.csv.gz", seed), np.random.default_rng(seed)
        quarters = np.ptp(table["time"]) / DAY / 91
        for labels in ("none", "some"):
            events = watched(table, labels, random)
            found = pd.DataFrame(intervals(table, events))
            widths = ", ".join(f"{own:.3g} {metric}" for metric, own in found.groupby("metric")["width"].mean().items())
            pages = [
                f"{each['time'][:10]} {each['model']['metric']} {each['model']['cause']}" for each in pages_in(events)
            ]
            print(
                f"{name}, {labels} in: {found['held'].mean():.0%} of {len(found):,} held; widths {widths}", flush=True
            )
            print(f"  {len(pages) / quarters:.2f} pages a quarter: {'; '.join(pages)}", flush=True)
        for fault in faults:
            changed, start = with_fault(table, fault, random)
            events = [each for each in watched(changed, "some", random) if each.get("kind") == "performance"]
            # In a stream that is dated by the day, a window with the fault's first rows may end at its very start.
            first = 0, int((changed["time"] < start).sum())
            stamps = [((pd.Timestamp(each["time"]).timestamp() - start) / DAY, each["row"]) for each in events]
            before = Counter(each["type"] for each, stamp in zip(events, stamps, strict=True) if stamp <= first)
            was_open = before["incident_opened"] > before["incident_resolved"]
            opened = [
                f"after {stamp[0]:.1f} days"
                for each, stamp in zip(events, stamps, strict=True)
                if stamp > first and each["type"] == "incident_opened"
            ]
            print(f"  {fault}: {', '.join(opened) or 'no page'}{' (an incident was open)' * was_open}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of dated streams; without it, the drift-free streams")
    parser.add_argument("--streams", nargs="+", default=STREAMS, choices=STREAMS)
    parser.add_argument("--faults", nargs="*", default=FAULTS, choices=FAULTS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    if given.data:
        real_streams(given.data, given.streams, given.seed, given.faults)
    else:
        quiet(range(given.seed, given.seed + given.seeds))
