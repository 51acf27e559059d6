"""Tables of served models with a known truth, beside the two-class one of the benchmarks."""

import numpy as np
import pandas as pd

from benchmarks.model import run_with_late_labels
from driftwatch import Monitor, compare

CLASSES = ["bird", "cat", "dog"]
START, HOUR = 1_700_006_400, 3600
BY_ROWS = {"reference": 4000, "window": {"rows": 2000, "hop": 500}}


def logit(chance):
    return np.log(chance / (1 - chance))


def expit(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def animals(rows, random):
    """Three classes, with each one's probability under its name."""
    x, y = random.normal(size=(2, rows))
    chances = np.exp(np.column_stack([2 * x, 2 * y, 0 * x]))
    chances /= chances.sum(axis=1, keepdims=True)
    label = np.take(CLASSES, (random.random((rows, 1)) > chances.cumsum(axis=1)).sum(axis=1).clip(0, 2))
    return pd.DataFrame({"x": x, "y": y, "label": label, **dict(zip(CLASSES, chances.T, strict=True))})


def demand(rows, random, warmth=0.0):
    """A quantity, whose error grows with `warmth`."""
    temp, shop = random.normal(warmth, size=rows), random.choice(list("abc"), rows)
    usual = 150 + 40 * temp + 30 * (shop == "a")
    return pd.DataFrame(
        {"temp": temp, "shop": shop, "score": usual, "label": usual + random.normal(0, 10 * np.exp(temp / 2))}
    )


def noise_in(table, inside, random):
    """The labels of some rows no longer have anything to do with them."""
    return table.assign(label=table["label"].mask(inside, random.permutation(table["label"])))


def sharper(table, random):
    """A better model: it has a further sight of the label, and weighs it rightly."""
    return table.assign(score=expit(logit(table["score"]) + 1.5 * random.normal(1.5 * (table["label"] - 0.5))))


def model_of(before, after, prediction="score", **settings):
    return compare(before, after, "label", prediction=prediction, **settings).to_dict()["model"]


def with_late_labels(table, mean_delay, wait="30h", random=None, **settings):
    """Runs a row each 36 seconds, whose label comes after some hours: exactly, or at random and sooner if positive."""
    table = table.reset_index(drop=True)
    delay = random.exponential(mean_delay / np.where(table["label"] == 1, 3, 1)) if random else mean_delay
    table = table.assign(key=table.index, time=START + 36.0 * table.index)
    outcomes = {"key": "key", "time": "known", "wait": wait}
    monitor = Monitor("label", prediction="score", time="time", outcomes=outcomes, **BY_ROWS | settings)
    return run_with_late_labels(monitor, table.assign(known=table["time"] + delay * HOUR), 2 * HOUR)


def story(events):
    """The performance incident's events, without its updates."""
    own = (each for each in events if each.get("kind") == "performance" and each["type"] != "incident_updated")
    return [(each["type"].removeprefix("incident_"), each) for each in own]
