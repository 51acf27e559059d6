"""A model's life on the real broker: late labels, retraining, and known changes."""

import json

import numpy as np
import pandas as pd
import pytest

from driftwatch.table.parsing.times import time_text
from tests.services.harness import TOKEN, messages_of, web
from tests.tables import PLANTED, drifting, of_type, payments, planted, quiet, shifted


def late_monitor(broker, name, records, outcomes, **more):
    late = {
        "topic": broker.topic(messages_of(outcomes)),
        "key": "key",
        "time": "known",
        "wait": "30d",
        "where": {"status": "approved"},
        **more,
    }
    return {
        "name": name,
        "topic": broker.topic(messages_of(records)),
        "time": "at",
        "outcomes": late,
        "reference": "14d",
        "window": "7d",
    }


def opened(daemon, name):
    return [event for event in of_type(daemon.events(), "incident_opened") if event["monitor"] == name]


@pytest.mark.long
@pytest.mark.soak
def test_late_labels_are_no_drift_and_a_change_among_them_is_found(broker, daemon_for, random):
    calm = payments(85, random)
    chargebacks = calm[1][calm[1]["label"] == "churned"]
    streams = {
        "calm": calm,
        "changed": payments(85, random, changed_from=35),
        "threshold": payments(85, random, threshold=lambda day: np.where(day < 35, 2.5, 0.8)),
    }
    monitors = [late_monitor(broker, name, *tables) for name, tables in streams.items()]
    daemon = daemon_for(*monitors, late_monitor(broker, "default", calm[0], chargebacks, default="stayed")).start()
    for name in (*streams, "default"):
        details = daemon.having(name, records=34_000, state="watching")
        assert details["latest"]["drift"]["concept"]["p_value"] is not None
        assert [event["kind"] for event in opened(daemon, name)] == (["concept"] if name == "changed" else [])
        assert not {"hint", "known", "key", "status"} & set(details["labels"]["reference"]["features"])
    assert set(daemon.api("changed")["incidents"][0]["regions"][0]["rule"].split(" and ")) == set(
        PLANTED.split(" and ")
    )
    assert daemon.metric("label_coverage_ratio", monitor="calm")[0].value == 1
    assert 0.2 < daemon.metric("label_coverage_ratio", monitor="default")[0].value < 0.5
    assert daemon.metric("label_delay_seconds", monitor="calm", percentile="90")[0].value > 20 * 86_400
    assert "first concept verdict about 2023-12-" in daemon.command("check", "--connect").stdout


@pytest.mark.soak
def test_an_outcome_topic_that_stops_for_a_week_is_a_blind_state_and_no_drift(broker, daemon_for, random):
    records, outcomes = payments(150, random)
    outcomes = outcomes[outcomes["label"] == "churned"]
    stops, resumes = records["at"].min() + np.array([80, 87]) * 86_400
    monitor = late_monitor(
        broker, "churn", records[records["at"] < resumes], outcomes[outcomes["known"] < stops], default="stayed"
    )
    daemon = daemon_for(monitor).start()
    assert daemon.having(state="outcomes_silent")["latest"]["drift"]["concept"]["p_value"] is None
    assert not daemon.metric("drift", kind="concept") and daemon.metric("drift", kind="covariate")
    broker.send(
        monitor["outcomes"]["topic"], messages_of(outcomes[outcomes["known"] >= resumes])
    )  # that week's never come
    broker.send(monitor["topic"], messages_of(records[records["at"] >= resumes]))
    assert daemon.having(records=len(records), state="watching")["latest"]["drift"]["concept"]["p_value"] is not None
    assert not opened(daemon, "churn")


@pytest.mark.soak
def test_a_canarys_new_feature_pages_nobody_and_is_watched_once_its_file_is_promoted(
    broker, daemon_for, random, tmp_path
):
    def served(rows, canary):
        table, is_new = quiet(rows, random), random.random(rows) < canary
        return table.assign(
            model=np.where(is_new, "v2", "v1"),
            guess="stayed",
            device=np.where(is_new, random.choice(["a", "b"], rows), None),
        )

    topic = broker.topic(
        messages_of(served(6000, 0).drop(columns="device"))
        + messages_of(served(4000, 0.1))
        + messages_of(served(6000, 1))
    )
    daemon = daemon_for({"topic": topic, "model_version": "model", "prediction": "guess"}).start()
    details = daemon.having(records=16_000, state="watching")
    assert (details["not_watched"], details["model_version"], opened(daemon, "churn")) == (["device"], "v2", [])

    served(5000, 1).drop(columns=["model", "guess"]).to_parquet(tmp_path / "training.parquet")
    promote = ("reference", "promote", "churn", "--file", tmp_path / "training.parquet")
    assert "newly watched: device" in daemon.command(*promote, "--dry-run").stdout
    assert daemon.api()["reference"]["version"] == 1
    assert daemon.command(*promote).stdout.startswith("now version 2: 5,000 records, from training.parquet")
    changed = served(5000, 1)
    broker.send(topic, messages_of(changed.assign(label=changed["label"].mask(changed["device"] == "b", "churned"))))
    details = daemon.having(records=21_000)
    (incident,) = [each for each in details["incidents"] if each["kind"] == "concept"]
    assert (incident["regions"][0]["rule"], incident["model_version"], details["not_watched"]) == (
        "device = b",
        "v2",
        [],
    )
    assert details["latest"]["model"]["error"]["current"] > 0.5


@pytest.mark.long
def test_references_are_versions_that_can_be_promoted_and_restored_behind_the_token(broker, daemon_for, random):
    table = drifting(random, changed=6000)
    daemon = daemon_for({"topic": broker.topic(messages_of(table)), "time": "at"}).start()
    (incident,) = daemon.having(records=13_000, state="watching")["incidents"]
    for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": f"Basic {TOKEN}"}):
        assert web.post(f"{daemon.url}/api/promote/churn", headers=headers).status_code == 401

    assert daemon.command("incident", "ack", incident["incident"], "--until", "2d", "--reason", "known").returncode == 0
    daemon.stop()
    daemon.start().having(state="watching")
    assert daemon.metric("incident_muted")[0].labels["reason"] == "acknowledged"
    assert "acknowledged until" in daemon.command("incident", "list").stdout

    assert f"resolved: {incident['incident']}" in daemon.command("reference", "promote", "churn").stdout
    assert not daemon.metric("incident_info")
    since, until = (time_text(float(table["at"][row])) for row in (8000, 11_000))
    assert (
        "version 3: 3,000 records"
        in daemon.command("reference", "promote", "churn", "--since", since, "--until", until).stdout
    )
    assert "version 4: 4,000 records" in daemon.command("reference", "restore", "churn", 1).stdout
    history = json.loads(daemon.command("reference", "history", "churn", "--json").stdout)
    assert [(version["version"], version["rows"]) for version in history] == [
        (4, 4000),
        (3, 3000),
        (2, 2000),
        (1, 4000),
    ]
    assert "not among the past references" in daemon.command("reference", "restore", "churn", 9).stderr


@pytest.mark.soak
def test_an_expected_rush_notifies_nobody_and_a_new_pattern_within_it_does(broker, daemon_for, random):
    def days(change):
        tables = [shifted(6000, random) if 10 <= day < 14 else quiet(600, random) for day in range(22)]
        tables[11:14] = map(change, tables[11:14])
        return pd.concat(
            table.assign(at=1_700_006_400 + 86_400 * (day + np.sort(random.random(len(table)))))
            for day, table in enumerate(tables)
        )

    period = {
        "from": time_text(1_700_006_400 + 10 * 86_400),
        "until": time_text(1_700_006_400 + 14 * 86_400),
        "reason": "Black Friday",
    }
    shared = {"time": "at", "reference": "7d", "window": {"span": "2d", "hop": "12h"}, "expected": [period]}
    tables = {"rush": days(lambda table: table), "pattern": days(lambda table: planted(table, random))}
    daemon = daemon_for(
        *({"name": name, "topic": broker.topic(messages_of(table)), **shared} for name, table in tables.items())
    ).start()
    for name, table in tables.items():
        daemon.having(name, records=len(table), state="watching", incidents=[])
        events = [event for event in daemon.events() if event["monitor"] == name and "incident" in event]
        assert {event["kind"] for event in events if event.get("expected") == "Black Friday"} == {"covariate"}
        assert {event["kind"] for event in events if "expected" not in event} == (
            {"concept"} if name == "pattern" else set()
        )
