"""Replicas on the real broker: what they make of a stream together is what one unbroken process makes of it."""

import json
import re
import signal
import uuid
from collections import Counter
from contextlib import closing

import pandas as pd
import pytest

from driftwatch.sources.kafka.changelog import Changelog, prepare_topic
from driftwatch.sources.kafka.errors import SourceError
from driftwatch.sources.kafka.settings import ClusterSettings, KafkaSettings
from tests.payloads.logs import served_monitor, served_streams
from tests.services.harness import Prometheus, eventually, messages_of, stops_the_broker, web
from tests.services.test_alerting import shipped
from tests.soak import IS_SOAK
from tests.tables import drifting, of_type, payments

#: All monitors, and the copies among them of each of the three that cost most.
MONITORS, COPIES = (60, 3) if IS_SOAK else (9, 1)
PLAIN = MONITORS - 3 * COPIES
#: The shares of each stream that are sent before the kill, the pause, the rolling restart and the end.
STAGES = (0.7, 0.8, 0.9, 1.0)


def new_cluster(**settings):
    return {"group": f"g{uuid.uuid4().hex[:8]}", **settings}


def only_alert(name):
    """One shipped rule without its annotations, whose queries Prometheus would run for each alert at each step."""
    (rule,) = [rule for rule in shipped("prometheus/rules.yaml")["groups"][0]["rules"] if rule["alert"] == name]
    return {"groups": [{"name": "driftwatch", "rules": [rule | {"annotations": {}}]}]}


def listing(replica):
    return {each["name"]: each for each in web.get(f"{replica.url}/api/monitors").json()}


def exported_by(replica):
    return {sample.labels["monitor"] for sample in replica.metric("monitor_info")}


def settled(replicas, records):
    """Once each monitor has one owner and has read its `records`, and each replica has its share: their incidents."""

    def check():
        for replica in replicas:
            replica.assert_running()
        monitors, shares = listing(replicas[0]), list(map(exported_by, replicas))
        is_read = all(
            (monitors[name]["state"], monitors[name]["records"]) == ("watching", n) for name, n in records.items()
        )
        is_shared = Counter(name for own in shares for name in own) == Counter(list(records))
        is_even = min(map(len, shares)) >= 0.8 * (len(records) // len(replicas))
        return (
            is_read
            and is_shared
            and is_even
            and {name: [each["incident"] for each in own["incidents"]] for name, own in monitors.items()}
        )

    return eventually(check)


@pytest.mark.long
def test_a_kill_a_pause_and_a_rolling_restart_change_no_event_and_no_alert(broker, daemon_for, spawn, tmp_path, random):
    plain, (records, outcomes) = drifting(random, 3000, 7000), payments(100, random, per_day=150, changed_from=25)
    wide = pd.DataFrame(random.random((10_000, 40))).add_prefix("x").assign(label=random.random(10_000) < 0.5)
    streams = {broker.topic(): messages_of(table) for table in (plain, records, outcomes, wide)}
    streams |= {broker.topic(): own for own in served_streams(random, lost=0)}
    topics = list(streams)
    small = {"time": "at", "overload": "wait", "reference": 2000, "window": {"rows": 1000, "hop": 1000}}
    late = {"topic": topics[2], "key": "key", "time": "known", "wait": "30d", "where": {"status": "approved"}}
    monitors = [{**small, "name": f"m{number}", "topic": topics[0]} for number in range(PLAIN)]
    served = served_monitor(*topics[4:]) | {"where": {}, "features": ["x", "plan", "score"]}
    monitors += [{"name": f"served{number}", **served} for number in range(COPIES)]
    monitors += [{**small, "name": f"late{number}", "topic": topics[1], "outcomes": late} for number in range(COPIES)]
    # Their references are larger than a message may be.
    monitors += [
        {"name": f"wide{number}", "topic": topics[3], "overload": "wait", "reference": 5000} for number in range(COPIES)
    ]

    def send(stage):
        """Gives each monitor's records so far."""
        bounds = {topic: [round(share * len(own)) for share in (0, *STAGES)] for topic, own in streams.items()}
        for topic, own in streams.items():
            broker.send(topic, own[bounds[topic][stage] : bounds[topic][stage + 1]])
        return {each["name"]: bounds[each["topic"]][stage + 1] * (20 if "payload" in each else 1) for each in monitors}

    events, cluster = broker.topic(), new_cluster()
    first, second, third = replicas = [
        daemon_for(*monitors, cluster=cluster, events={"topic": events}).start() for _ in range(3)
    ]
    prometheus = Prometheus(tmp_path / "prometheus", spawn, replicas, only_alert("DriftwatchConceptDriftLarge"))
    incidents = settled(replicas, send(0))
    assert incidents["m0"]
    firing = 'ALERTS{alertname="DriftwatchConceptDriftLarge", monitor=~"m.*"}'
    eventually(lambda: len(prometheus.query(firing)) >= PLAIN)
    alerts = {
        each["metric"]["incident"]: each["value"][1]
        for each in prometheus.query(firing.replace("ALERTS", "ALERTS_FOR_STATE"))
    }

    kept, records_now = exported_by(first), send(1)
    second.stop(signal.SIGKILL)
    settled([first, third], records_now)
    assert len(kept - exported_by(first)) <= 2
    settled([first, second.start(), third], records_now)

    records_now = send(2)
    third.process.send_signal(signal.SIGSTOP)
    settled([first, second], records_now)
    third.process.send_signal(signal.SIGCONT)
    assert not exported_by(third)
    settled(replicas, records_now)

    records_now = send(3)
    for replica in replicas:
        assert replica.stop() == 0
        replica.start()
        eventually(lambda replica=replica: exported_by(replica))
    final = settled(replicas, records_now)

    # An alert that had resolved and fired again would have a later start.
    still_open = {incident for own in final.values() for incident in own} & set(alerts)
    starts = {
        each["metric"]["incident"]: each["value"][1]
        for each in prometheus.query(firing.replace("ALERTS", "ALERTS_FOR_STATE"))
    }
    assert len(still_open) == PLAIN and all(starts[incident] == alerts[incident] for incident in still_open)

    alone = daemon_for(*monitors, events={"topic": (expected := broker.topic())}).start()
    assert settled([alone], records_now) == final
    for path in ("history/m0", "history/late0", f"incidents?id={final['m0'][0]}", "windows/m0?number=2"):
        answers = (web.get(f"{each.url}/api/{path}").raise_for_status().text for each in (alone, *replicas))
        assert len({re.sub(r'"noted":"[^"]*"', "", each) for each in answers}) == 1
    assert [each.stop() for each in (alone, *replicas)] == [0] * 4
    sent, unbroken = (
        {(each := json.loads(m.value()))["id"]: each for m in broker.read(topic)} for topic in (events, expected)
    )
    assert sent == unbroken
    assert {"late0", "m0", "served0"} <= {event["monitor"] for event in of_type(sent.values(), "incident_opened")}
    assert not [line for each in replicas for line in each.log() if "traceback" in line]
    assert not [path for each in replicas for path in (each.folder / "state").iterdir()]


@stops_the_broker
@pytest.mark.soak
def test_a_state_moves_in_and_out_and_any_replica_reaches_any_monitor(broker, daemon_for, tmp_path, random):
    topic = broker.topic(messages_of(drifting(random)))
    monitors, records = (
        [{"name": name, "topic": topic} for name in ("fraud", "churn")],
        {"fraud": 12_000, "churn": 12_000},
    )
    alone = daemon_for(*monitors).start()
    incidents = settled([alone], records)
    alone.command("reference", "promote", "churn")
    cluster, state = new_cluster(), alone.folder / "state"
    replicas = [daemon_for(*monitors, cluster=cluster) for _ in range(2)]
    assert "another daemon is using" in replicas[0].command("cluster", "import", state).stderr
    alone.stop()
    assert replicas[0].command("cluster", "import", state).stdout == "imported churn\nimported fraud\n"
    assert "--replace" in replicas[0].command("cluster", "import", state).stderr
    assert settled([each.start() for each in replicas], records) == {**incidents, "churn": []}
    assert not any(each.events() for each in replicas)

    owner, other = sorted(replicas, key=lambda each: "fraud" not in exported_by(each))
    (incident,) = incidents["fraud"]
    assert other.command("incident", "ack", incident, "--until", "1d", "--reason", "known").returncode == 0
    assert owner.metric("incident_muted") and not other.metric("incident_muted")
    assert all(incident in web.get(f"{each.url}/monitors/fraud").text for each in replicas)
    assert all(name in web.get(other.url).text for name in records)
    assert web.post(f"{other.url}/api/promote/fraud").status_code == 401
    assert web.get(f"{other.url}/api/monitors/nobody").status_code == 404
    assert len(json.loads(owner.command("reference", "history", "churn", "--json").stdout)) == 2

    assert owner.command("cluster", "forget", "churn", "--yes").returncode == 0
    eventually(lambda: of_type(other.events(), "reference_ready"))
    assert other.having("churn", records=12_000)["reference"]["version"] == 1

    owner.stop(signal.SIGKILL)
    assert re.search(r"fraud: unowned .*; open incidents: unknown", other.command("incident", "list").stdout)
    assert other.having("fraud", state="watching")["incidents"][0]["muted"] == "acknowledged"

    assert other.command("cluster", "export", tmp_path / "out").returncode == 0
    back = daemon_for(*monitors, state_dir=str(tmp_path / "out")).start()
    assert back.having("fraud", records=12_000)["incidents"][0]["muted"] == "acknowledged" and not back.events()

    with broker.stopped():
        eventually(lambda: {sample.labels["monitor"] for sample in other.metric("unowned")} == set(records))
        assert not exported_by(other)
    other.having("fraud", state="watching")


def test_a_monitor_that_its_owners_config_lacks_is_unowned(broker, daemon_for):
    monitors, cluster = (
        [{"name": name, "topic": broker.topic()} for name in ("fraud", "churn")],
        new_cluster(partitions=1),
    )
    behind = daemon_for(monitors[0], cluster=cluster).start()
    eventually(lambda: exported_by(behind))
    ahead = daemon_for(*monitors, cluster=cluster).start(
        "import driftwatch.runtime.cluster.peers as p; p.PEER_POLL_SECONDS = 0.5"
    )
    ahead.having("fraud", state="learning")
    eventually(lambda: [sample.labels["monitor"] for sample in ahead.metric("unowned")] == ["churn"])
    assert "config" in ahead.api("churn")["problem"]

    behind.config = {**ahead.config, "http": behind.config["http"]}
    behind.write_config()
    behind.process.send_signal(signal.SIGHUP)
    eventually(lambda: not ahead.metric("unowned") and exported_by(behind) == {"fraud", "churn"})


def test_a_new_writer_fences_the_old_one_whose_open_transaction_is_never_read(broker):
    kafka, cluster = KafkaSettings(bootstrap_servers=broker.address), ClusterSettings(**new_cluster(partitions=2))
    prepare_topic(kafka, cluster)
    taken = []

    def changes():
        yield from ((b"m/%d" % number, b"half done") for number in range(100))
        taken.append(Changelog(kafka, cluster.model_copy(update={"group": "renamed", "topic": cluster.state_topic}), 1))

    with closing(Changelog(kafka, cluster, 1)) as old:
        old.write([(b"m/0", b"saved")])
        with pytest.raises(SourceError):
            old.write(changes())
        with pytest.raises(SourceError):
            old.write([(b"m/0", b"too late")])
    with closing(taken[0]) as new:
        assert [change for change in new.read() if change[0].startswith(b"m/")] == [(b"m/0", b"saved")]

        with broker.admin() as admin:
            admin.delete_topics([cluster.state_topic])
            eventually(lambda: cluster.state_topic not in admin.list_topics())
        prepare_topic(kafka, cluster)
        with pytest.raises(SourceError):
            new.write([(b"m/1", b"only a change")])
    with closing(Changelog(kafka, cluster, 1)) as newest:
        assert not [change for change in newest.read() if change[0].startswith(b"m/")]


def test_a_topic_that_would_lose_state_is_refused(broker, daemon_for):
    used, kafka = new_cluster(partitions=4), KafkaSettings(bootstrap_servers=broker.address)
    prepare_topic(kafka, ClusterSettings(**used))
    with closing(Changelog(kafka, ClusterSettings(**used), 3)) as changelog:
        list(changelog.read())
    for cluster, words in (
        (new_cluster(topic=broker.topic(), partitions=1), "with any but compact"),
        (used | {"partitions": 8}, "has only 4"),
        (used | {"partitions": 2}, "holds states for 4"),
    ):
        refused = daemon_for({"topic": "any"}, cluster=cluster).command("run")
        assert refused.returncode == 2 and words in refused.stderr
