"""Generated streams that between them use every mode of a monitor, each with a point at which its state was stored."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import streams
from benchmarks.model import scored
from tests.tables import payments, planted, quiet, shifted, turn

HERE = Path(__file__).parent
START = 1_700_006_400
COLUMNS = ["age", "tenure", "calls", "plan", "autopay", "label"]
BY_ROWS = {"reference": 1500, "window": {"rows": 1000, "hop": 500}}


@dataclass(frozen=True)
class Scenario:
    settings: dict
    #: Gives the table of each topic from a random generator.
    tables: Callable
    #: The share of each topic that was read when the state was stored.
    stored_at: float
    #: Share of the topics -> what an operator does once that much is read.
    commands: dict = field(default_factory=dict)


def timed(*parts, keep=()):
    """The parts end to end, one row a minute."""
    table = pd.concat(parts, ignore_index=True)
    table = table[[name for name in (*COLUMNS, *keep) if name in table]]
    return table.assign(at=START + 60 * np.arange(len(table)))


def changed(rows, random):
    return planted(quiet(rows, random), random, 1.0)


def recurring(random):
    return [timed(quiet(2000, random), changed(2500, random), quiet(2000, random), changed(2500, random))]


def shifted_and_broken(random):
    broken = shifted(3000, random, 1.0).assign(age=lambda t: t["age"].mask(random.random(len(t)) < 0.4), coupon="x")
    table = timed(quiet(2000, random), shifted(1500, random, 1.0), broken, quiet(2000, random), keep=["coupon"])
    return [table.assign(tenure=table["tenure"].astype(object).mask(table.index % 211 == 0, "unknown"))]


def many_classes(random):
    table = quiet(8000, random)
    table["label"] = table["plan"] + np.where(table["label"] == "churned", " left", " stayed")
    is_dropped = (table.index > 2000) & (table["label"] != "basic left") & (random.random(len(table)) < 0.6)
    return [timed(table[~is_dropped])]


def quantity(random):
    table = quiet(5000, random)
    raised = 40 * (table["plan"] == "plus") * (table.index > 2000)
    return [timed(table.assign(label=np.round(3 * table["age"] + random.normal(0, 15, len(table)) + raised, 1)))]


def late_labels(random):
    records, outcomes = payments(110, random, per_day=70, changed_from=30)
    records["calls"] = records["calls"].mask(records.index > 4500)
    return [
        records[[*COLUMNS[:-1], "at", "key", "status"]].round({"at": 0}),
        outcomes.drop(columns="hint").round({"known": 0}),
    ]


def groups(random):
    table = quiet(11_000, random).assign(shop=random.choice(["north", "a@b.org"], 11_000))
    is_changed = (table.index > 4500) & (table["shop"] == "north") & (table["tenure"] <= 14)
    return [timed(turn(table, is_changed, random, 1.0), keep=["shop"])]


def seasons(random):
    days = list(streams.cyclic(1000, 14, random))
    days[9:] = [planted(day, random, 1.0) for day in days[9:]]
    return [pd.concat(days, ignore_index=True)[[*COLUMNS, "at"]].round({"at": 0})]


def sampled(random):
    rate = np.where(np.arange(36_000) < 16_000, 0.01, 0.04)
    labels = np.where(random.random(len(rate)) < rate, "fraud", "ok")
    return [
        pd.DataFrame({"x": random.integers(9, size=len(rate)), "label": labels, "at": START + np.arange(len(rate))})
    ]


def served_model(random):
    table = pd.concat([quiet(2500, random), changed(3500, random)], ignore_index=True)
    table["score"] = np.round(1 / (1 + np.exp(table["tenure"] / 20)), 2)
    table["model"] = np.where(table.index < 2700, "v1", "v2")
    table["customer"] = table.index // 2
    return [timed(table, keep=["score", "model", "customer"])]


def inverted_version(random):
    """A row an hour, whose label takes days. A new version serves one less its score, and is rolled back."""
    table = scored(6500, random).round(2)
    is_new = (table.index >= 4200) & (table.index < 5400)
    table = table.assign(score=table["score"].mask(is_new, 1 - table["score"]), model=np.where(is_new, "v2", "v1"))
    table = table.assign(at=START + 3600 * table.index, key=table.index)
    known = table["at"] + (random.exponential(86_400 * np.where(table["label"], 3, 9))).round()
    outcomes = table[["key", "label"]].assign(known=known)[known < table["at"].max()].sort_values("known")
    return [table.drop(columns="label"), outcomes]


def unlabelled(random):
    table = timed(quiet(1500, random), shifted(5500, random, 1.0)).drop(columns="label")
    return [table.assign(user=[{"seats": seats} for seats in random.integers(5, size=len(table)).tolist()])]


SCENARIOS = {
    "recurring": Scenario(BY_ROWS, recurring, 0.93, {0.9: "acknowledge"}),
    "broken": Scenario(BY_ROWS, shifted_and_broken, 0.68, {0.65: "acknowledge"}),
    "classes": Scenario(BY_ROWS, many_classes, 0.85),
    "candidate": Scenario({**BY_ROWS, "learner": "graph"}, quantity, 0.55),
    "late": Scenario(
        {
            **BY_ROWS,
            "outcomes": {
                "topic": "late-outcomes",
                "key": "key",
                "time": "known",
                "wait": "30d",
                "where": {"status": "approved"},
            },
        },
        late_labels,
        0.85,
        {0.82: "acknowledge"},
    ),
    "groups": Scenario(
        {**BY_ROWS, "group_by": "shop", "where": {"age": {"min": 20}, "plan": {"not": ["team"]}}},
        groups,
        0.85,
        {0.82: "acknowledge"},
    ),
    "seasons": Scenario(
        {"reference": "7d", "window": {"span": "2d", "hop": "1d"}, "timezone": "Europe/Berlin"}, seasons, 0.9
    ),
    "sampled": Scenario({"reference": "3h", "window": {"span": "4h", "hop": "2h"}}, sampled, 0.75),
    "rolling": Scenario(
        {**BY_ROWS, "reference": {"rows": 1500, "renew": "rolling"}},
        lambda random: [timed(quiet(6200, random))],
        0.85,
    ),
    "stable": Scenario({**BY_ROWS, "reference": {"rows": 1500, "renew": "when_stable"}}, recurring, 0.68),
    "tree": Scenario(
        {**BY_ROWS, "reference": {"tree": HERE / "tree.json"}},
        lambda random: [timed(quiet(1500, random), turn(t := quiet(3500, random), t["tenure"] > 37, random, 0.9))],
        0.75,
        {0.7: "acknowledge"},
    ),
    "model": Scenario(
        {
            **BY_ROWS,
            "prediction": "score",
            "model_version": "model",
            "entity": "customer",
            "redact": ["plan"],
            "slices": ["plan"],
        },
        served_model,
        0.8,
    ),
    "inverted": Scenario(
        {
            **BY_ROWS,
            "prediction": {"score": "score", "cost": {"false_negative": 4, "false_positive": 1}},
            "model_version": "model",
            "outcomes": {"topic": "inverted-outcomes", "key": "key", "time": "known", "wait": "30d"},
        },
        inverted_version,
        0.8,
    ),
    "learning": Scenario(
        {"expected": [{"from": "2023-11-16", "until": "2023-11-17"}], "reference": "3d", "window": "2d"},
        lambda random: [timed(quiet(5200, random))],
        0.6,
    ),
    "promoted": Scenario(
        {
            **BY_ROWS,
            "label": None,
            "types": {"user.seats": "category"},
            "expected": [{"from": "2023-11-16T02:00", "until": "2023-11-20", "reason": "a sale"}],
        },
        unlabelled,
        0.8,
        {0.45: "promote", 0.5: "restore", 0.85: "restore"},
    ),
}


@cache
def topics_of(name):
    """The records of each of a scenario's topics, as a decoder would give them."""
    scenario = SCENARIOS[name]
    tables = scenario.tables(np.random.default_rng(list(name.encode())))
    names = [name, f"{name}-outcomes"]
    return {topic: json.loads(table.to_json(orient="records")) for topic, table in zip(names, tables, strict=False)}


def settings_of(name):
    """The monitor's entry in a config."""
    return {"name": name, "topic": name, "label": "label", "time": "at", "overload": "wait", **SCENARIOS[name].settings}
