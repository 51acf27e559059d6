"""States of an older format in a cluster on the real broker."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from driftwatch.sources.kafka.changelog import Changelog, prepare_topic
from driftwatch.sources.kafka.settings import ClusterSettings, KafkaSettings
from driftwatch.store.records import FORMAT
from tests.golden.files import golden, shown_when_stored, stored_states
from tests.golden.older_formats import JUDGED_BY_THE_PAST, KEYS_WITHOUT_STATE, without
from tests.golden.scenarios import SCENARIOS, settings_of, topics_of
from tests.golden.test_golden import assert_same
from tests.services.harness import ROOT, eventually, messages_of
from tests.services.test_cluster import exported_by, new_cluster, settled
from tests.tables import drifting, of_type

#: The last commit that wrote each older format.
RELEASES = {1: "04f3558"}
#: Those in which no operator acts after the state was stored.
NAMES = [
    name
    for name, own in SCENARIOS.items()
    if name in shown_when_stored(1)["scenarios"] and all(at <= own.stored_at for at in own.commands)
]


def sent_events(broker, topic):
    return {(event := json.loads(message.value()))["id"]: event for message in broker.read(topic)}


def exported_formats(replica, folder):
    assert replica.command("cluster", "export", folder).returncode == 0
    formats = set()
    for path in folder.iterdir():
        with closing(sqlite3.connect(path)) as database:
            formats.add(database.execute("PRAGMA user_version").fetchone()[0])
    return formats


@pytest.mark.long
@pytest.mark.soak
def test_a_topic_of_the_first_format_goes_on_to_the_golden_events_on_two_replicas(broker, daemon_for, tmp_path):
    kafka, cluster = KafkaSettings(bootstrap_servers=broker.address), new_cluster(partitions=8)
    settings = ClusterSettings(**cluster)
    prepare_topic(kafka, settings)
    for partition in range(settings.partitions):
        own = tuple(f"{name}/".encode() for name in NAMES if settings.partition_of(name) == partition)
        with closing(Changelog(kafka, settings, partition)) as changelog:
            changelog.write((key, value) for key, value in stored_states(1)[1] if key.startswith(own))
    for name in NAMES:
        for topic, records in topics_of(name).items():
            broker.topic([json.dumps(record).encode() for record in records], name=topic)

    # The states were written under a fixed clock, and must not expire as the real one moves on.
    monitors = [json.loads(json.dumps(settings_of(name), default=str)) | {"retention": "1000w"} for name in NAMES]
    replicas = [
        daemon_for(*monitors, cluster=cluster, events={"topic": (events := "upgraded-events")}) for _ in range(2)
    ]
    broker.topic(name=events)
    assert exported_formats(replicas[0], tmp_path / "before") == {1}
    for replica in replicas:
        replica.start()
    # A kind that the first format lacked has no incident in its state, and opens one later.
    expected = {
        event["id"]: event
        for name in NAMES
        for event in (
            *shown_when_stored(1)["scenarios"][name]["unsent"],
            *golden(name)["events"][golden(name)["stored"] :],
        )
        if event.get("kind") != "performance"
    }
    eventually(lambda: sent_events(broker, events).keys() >= expected.keys(), 180)
    sent = {key: each for key, each in sent_events(broker, events).items() if each.get("kind") != "performance"}
    assert sent.keys() == expected.keys()
    for key, event in expected.items():
        unlike = {"performance", *(JUDGED_BY_THE_PAST.get(event["monitor"], ()) if event["type"] == "window" else ())}
        assert_same(*(without(each, unlike, KEYS_WITHOUT_STATE[1]) for each in (sent[key], event)))
    assert [replica.stop() for replica in replicas] == [0, 0]
    assert exported_formats(replicas[0], tmp_path / "after") == {FORMAT}


@pytest.mark.soak
@pytest.mark.parametrize("commit", RELEASES.values())
def test_a_rolling_upgrade_from_an_older_release_changes_no_event(broker, daemon_for, tmp_path, random, commit):
    (old := tmp_path / "old").mkdir()
    archive = subprocess.run(["git", "archive", commit, "driftwatch"], cwd=ROOT, check=True, stdout=subprocess.PIPE)
    subprocess.run(["tar", "-x", "-C", old], input=archive.stdout, check=True)
    as_old = f"import sys; sys.path.insert(0, {os.fspath(old)!r})"
    messages, topic, events, cluster = (
        messages_of(drifting(random, 3000, 9000)),
        broker.topic(),
        broker.topic(),
        new_cluster(),
    )
    small = {"topic": topic, "time": "at", "overload": "wait", "reference": 2000, "window": {"rows": 1000, "hop": 500}}
    monitors = [{**small, "name": f"m{number}"} for number in range(12)]
    replicas = [daemon_for(*monitors, cluster=cluster, events={"topic": events}).start(as_old) for _ in range(3)]

    def sent_up_to(start, end):
        broker.send(topic, messages[start:end])
        return {each["name"]: end for each in monitors}

    incidents = settled(replicas, sent_up_to(0, 6000))
    assert all(incidents.values()) and exported_formats(replicas[0], tmp_path / "before") == {1}
    for number, replica in enumerate(replicas):
        assert replica.stop() == 0
        records = sent_up_to(6000 + 2000 * number, 8000 + 2000 * number)
        replica.start()
        eventually(lambda replica=replica: exported_by(replica))
        if number == 0:
            # An upgraded replica dies. The old ones refuse its states and leave them whole, until it is back.
            upgraded = eventually(
                lambda replica=replica, records=records: (
                    (own := exported_by(replica))
                    and all(replica.api(name)["records"] == records[name] for name in own)
                    and own
                )
            )
            assert replica.stop() == 0
            assert "Run the newer driftwatch" in replicas[1].having(min(upgraded), state="failed")["problem"]
            replica.start()
    final = settled(replicas, records)

    alone = daemon_for(*monitors, events={"topic": (expected := broker.topic())}).start()
    assert settled([alone], records) == final
    assert [each.stop() for each in (alone, *replicas)] == [0] * 4
    assert sent_events(broker, events) == sent_events(broker, expected)
    assert of_type(sent_events(broker, events).values(), "incident_opened")
    assert exported_formats(replicas[0], tmp_path / "after") == {FORMAT}
