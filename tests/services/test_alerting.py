"""From a changed region to a notification, on the real broker, Prometheus and Alertmanager."""

import json
import re
import shlex
import signal
import subprocess
import time

import pandas as pd
import pytest
import yaml

from benchmarks.model import scored
from tests.models import sharper
from tests.services.harness import (
    ROOT,
    TOKEN,
    Prometheus,
    driftwatch,
    eventually,
    free_port,
    messages_of,
    require,
    stops_the_broker,
    web,
)
from tests.services.test_lifecycle import late_monitor
from tests.tables import drifting, of_type, payments, quiet, turn


def shipped(path):
    return yaml.safe_load((ROOT / "deploy" / path).read_text())


@pytest.fixture
def alerting(spawn, serve, tmp_path):
    """Alertmanager under the shipped routing: what its receivers get, the rules for Prometheus, and its address."""
    received = []
    hook = serve(
        lambda request, body: (
            received.extend((request.path[1:], alert) for alert in json.loads(body)["alerts"]) or (200, {})
        )
    )
    routing, rules, address = (
        shipped("alertmanager/alertmanager.yaml"),
        shipped("prometheus/rules.yaml"),
        f"127.0.0.1:{free_port()}",
    )
    routing["route"] |= {"group_wait": "2s", "group_interval": "1s"}
    for receiver in routing["receivers"][1:]:
        receiver["webhook_configs"] = [{"url": f"{hook}/{receiver['name']}"}]
    next(rule for rule in rules["groups"][0]["rules"] if rule["alert"] == "DriftwatchBlind")["for"] = "2s"
    (tmp_path / "routing.yaml").write_text(yaml.safe_dump(routing))
    flags = [f"--config.file={tmp_path}/routing.yaml", f"--storage.path={tmp_path}/am", "--cluster.listen-address="]
    spawn([require("prometheus-alertmanager", "prometheus-alertmanager"), *flags, f"--web.listen-address={address}"])
    return received, rules, address


@stops_the_broker
def test_one_incident_is_one_notification_until_its_reference_is_promoted(
    broker, daemon_for, spawn, alerting, tmp_path, random
):
    received, rules, address = alerting

    def notifications():
        return [(receiver, alert["labels"]["alertname"], alert["status"]) for receiver, alert in received]

    topic = broker.topic(messages_of(drifting(random)))
    daemon = daemon_for({"topic": topic, "alert_labels": {"team": "risk"}}).start()
    Prometheus(tmp_path / "prometheus", spawn, daemon, rules, address)
    paged = [("risk-pager", "DriftwatchConceptDriftLarge", "firing")]
    assert eventually(notifications) == paged
    (incident,), alert = daemon.having(records=12_000)["incidents"], received[0][1]
    region, identity = incident["regions"][0], {"monitor": "churn", "kind": "concept", "incident": incident["incident"]}
    assert alert["labels"] == {
        **identity,
        "alertname": paged[0][1],
        "severity": "page",
        "team": "risk",
        "job": "driftwatch",
    }
    share = r"[\d.]+%"
    figures = rf"That is {share} of the traffic. The share of churned went from {share} to {share}. It began .* old. "
    link = f"{daemon.url}/monitors/churn#{incident['incident']}"
    assert re.fullmatch(
        re.escape(f"Where: {region['rule']}. ") + figures + re.escape(link), alert["annotations"]["description"]
    )
    assert f'id="{incident["incident"]}"' in web.get(link).text

    daemon.stop(signal.SIGKILL)
    time.sleep(4)
    later = quiet(4000, random)
    broker.send(topic, messages_of(turn(later, (later["plan"] == "basic") & (later["tenure"] <= 5), random, 1.0)))
    daemon.start().having(records=16_000, state="watching")
    assert of_type(daemon.events(), "incident_updated")[-1]["regions"][0]["rule"] != region["rule"]
    time.sleep(4)
    assert notifications() == paged

    daemon.command("reference", "promote", "churn")
    eventually(lambda: len(received) > 1)
    assert notifications()[1:] == [("risk-pager", "DriftwatchConceptDriftLarge", "resolved")]

    daemon.command("test-alert", "churn")
    eventually(lambda: len(received) > 3)
    assert sorted(notifications()[2:]) == [
        (receiver, "DriftwatchTest", "firing") for receiver in ("risk-pager", "tickets")
    ]
    with broker.stopped():
        eventually(lambda: len(received) > 4)
    assert notifications()[4] == ("tickets", "DriftwatchBlind", "firing")
    assert not [name for _, name, _ in notifications()[2:] if "Drift" in name.removeprefix("Driftwatch")]


@pytest.mark.long
def test_an_inverted_version_pages_before_its_labels_and_a_better_one_pages_nobody(
    broker, daemon_for, spawn, alerting, tmp_path, random
):
    received, rules, address = alerting
    scored(5000, random).assign(version="v1").to_parquet(tmp_path / "reference.parquet")
    topics = {name: broker.topic() for name in ("inverted", "better")}
    shared = {
        "reference": {"file": str(tmp_path / "reference.parquet")},
        "window": {"rows": 2000, "hop": 500},
        "prediction": "score",
        "model_version": "version",
        "outcomes": {"topic": broker.topic(), "key": "key", "wait": "7d"},
    }
    daemon = daemon_for(*({"name": name, "topic": topic, **shared} for name, topic in topics.items())).start()
    Prometheus(tmp_path / "prometheus", spawn, daemon, rules, address)
    old, new = scored(3000, random).assign(version="v1"), scored(2000, random).assign(version="v2")
    for name, table in (("better", sharper(new, random)), ("inverted", new.assign(score=1 - new["score"]))):
        table = pd.concat([old, table], ignore_index=True).drop(columns="label")
        broker.send(topics[name], messages_of(table.assign(key=table.index)))
        daemon.having(name, records=5000)

    eventually(lambda: received)
    time.sleep(3)
    ((receiver, alert),) = received
    assert (receiver, alert["labels"]["alertname"], alert["labels"]["monitor"]) == (
        "pager",
        "DriftwatchModelWorse",
        "inverted",
    )
    assert re.fullmatch(
        r"inverted: the served model does worse: roc_auc went from 0\.[78]\d* to 0\.[12]\d*",
        alert["annotations"]["summary"],
    )
    assert "The main cause: model. The figure is estimated." in alert["annotations"]["description"]
    (opened,) = of_type(daemon.events(), "incident_opened")
    assert opened["row"] == 3500 and "under version v2" in web.get(f"{daemon.url}/monitors/inverted").text


@pytest.mark.long
def test_the_dashboards_get_data_and_the_runbooks_commands_run(broker, daemon_for, spawn, tmp_path, random):
    records, outcomes = payments(80, random, changed_from=28)
    records = records.assign(guess="stayed", model="v1", calls=records["calls"].where(records.index < 26_000))
    monitor = late_monitor(broker, "fraud", records, outcomes) | {"prediction": "guess", "model_version": "model"}
    monitor["slices"] = ["plan"]
    daemon = daemon_for(monitor).start()
    prometheus = Prometheus(tmp_path / "prometheus", spawn, daemon)
    incidents = daemon.having(records=len(records), state="watching")["incidents"]
    assert [incident["kind"] for incident in incidents] == ["performance", "concept", "quality"]
    subprocess.run(
        [require("promtool", "prometheus"), "check", "metrics"],
        input=web.get(f"{daemon.url}/metrics").content,
        check=True,
    )

    for path in ROOT.glob("deploy/grafana/dashboards/*.json"):
        queries = [json.loads(text) for text in re.findall(r'"expr": (".*?[^\\]")', path.read_text())]
        assert len(queries) > 10
        for query in queries:
            query = query.replace("$monitor", "fraud").replace("$reader", "fraud").replace("$__rate_interval", "1m")
            query = query.replace("$metric", "accuracy").replace("${deployment:raw}", 'job="driftwatch"')
            assert eventually(lambda query=query: prometheus.query(query), 20), query
    for rule in shipped("grafana/provisioning/alerting/driftwatch.yaml")["groups"][0]["rules"]:
        firing, *facts = (prometheus.query(part["model"]["expr"]) for part in rule["data"][:-1])
        assert all(facts) and (firing or rule["title"] not in ("DriftwatchConceptDrift", "DriftwatchModelWorse"))
        # Grafana gives a template the values whose labels include the alert's own.
        for alert in firing:
            assert all(any(alert["metric"].items() <= each["metric"].items() for each in fact) for fact in facts)

    quiet(3000, random).to_parquet(tmp_path / "training.parquet")
    pages = [*sorted(ROOT.glob("docs/runbooks/*.md")), ROOT / "docs/operations.md"]
    commands = dict.fromkeys(
        line for page in pages for line in re.findall(r"^driftwatch (.*)", page.read_text(), re.MULTILINE)
    )
    words = {"MONITOR": "fraud", "INCIDENT": incidents[0]["incident"], "CONFIG": daemon.path, "7d": "2023-11-20"}
    environment = {"DRIFTWATCH_URL": daemon.url, "DRIFTWATCH_TOKEN": TOKEN}
    assert len(commands) > 8
    # Promoting resolves the incident that the others act on, and restoring needs something to have been promoted.
    for line in sorted(commands, key=lambda line: ("restore" in line, "promote" in line)):
        result = driftwatch(
            *(words.get(word, word) for word in shlex.split(line, comments=True)), cwd=tmp_path, env=environment
        )
        assert result.returncode == 0 and result.stdout, f"{line}: {result.stderr}"
