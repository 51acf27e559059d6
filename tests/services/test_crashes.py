import json
import resource
import signal
import time

import numpy as np
import pandas as pd
import pytest
from kafka import TopicPartition

from benchmarks import streams
from tests.payloads.logs import served_monitor, served_streams
from tests.services.harness import (
    DEADLINE_SECONDS,
    eventually,
    messages_of,
    on_confluent_in_the_soak,
    stops_the_broker,
)
from tests.soak import IS_SOAK
from tests.tables import drifting, of_type, payments, quiet, turn
from tests.texts import as_records, tickets

KILLS = 50 if IS_SOAK else 3
DIE_AT = """
import os, {module} as module
owner, name = {owner}, "{function}"
real, calls = getattr(owner, name), []
def dying(*arguments, **options):
    calls.append(1)
    result = real(*arguments, **options) if {after} or len(calls) != {call} else None
    return os.kill(os.getpid(), 9) if len(calls) == {call} else result
setattr(owner, name, dying)
"""
READS_NO_RESPONSE = """
from driftwatch.runtime.session import Session
read = Session._read
Session._read = lambda session, stream: 0 if stream == "responses" else read(session, stream)
"""
#: The rows of the table in docs/state.md.
STEPS = {
    "after polling": ("driftwatch.runtime.topic_reader", "module.TopicReader", "read", True, 1),
    "while judging": ("driftwatch.monitor.evaluator", "module", "evaluate", True, 4),
    "while saving": ("driftwatch.store.state_file", "module", "encode_rows", True, 2),
    "after saving": ("driftwatch.store.state_file", "module.StateFile", "save", True, 1),
    "after sending": ("driftwatch.store.state_file", "module.StateFile", "mark_sent", False, 1),
}


def ending(daemon, records):
    details = daemon.having(records=records, state="watching", seconds=300)
    assert daemon.stop() == 0
    events = sorted(daemon.events(), key=lambda event: (event.get("lane", ""), event["row"], event["id"]))
    return details["latest"], details["evaluations"], details["reading"]["rejected"], events


def is_drained(daemon):
    """Once all topics are read, gives the number of records."""
    details = daemon.api()
    return details["state"] == "watching" and not details["reading"]["lag_records"] and details["records"]


def kill_at_random(daemon, records, random):
    """The moments are spread over the stream, however fast the machine is."""
    for goal in np.sort(random.integers(records, size=KILLS)):
        daemon.start()
        if random.random() < 0.9:
            eventually(lambda goal=goal: daemon.api()["records"] >= goal - 12_000)
        time.sleep(random.uniform(0, 0.5))
        assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL


@pytest.mark.long
@pytest.mark.soak
def test_kills_at_random_moments_end_like_an_unbroken_run(broker, daemon_for, random):
    table = streams.restless(3 * KILLS + 40, 1000, random)
    table = turn(table, (table["age"] <= 24) & (table.index > len(table) / 2), random)
    messages = messages_of(table.assign(at=table["time"].astype("datetime64[s]").astype(int)).drop(columns="time"))
    records = len(messages)
    messages[100:100] = [b"junk"] * 3
    monitor = {"topic": broker.topic(messages, partitions=3), "time": "at", "overload": "wait"}
    expected = ending(daemon_for(monitor).start(), records)
    assert any(each.get("against") == "past" for each in of_type(expected[-1], "incident_opened"))
    daemon = daemon_for(monitor)
    kill_at_random(daemon, records, random)
    assert ending(daemon.start(), records) == expected


@pytest.mark.long
@pytest.mark.soak
def test_kills_at_random_moments_end_like_an_unbroken_run_with_late_labels(broker, daemon_for, random):
    records, outcomes = payments(90, random, per_day=30 * KILLS + 300, changed_from=35)
    late = {
        "topic": broker.topic(messages_of(outcomes), 2),
        "key": "key",
        "time": "known",
        "wait": "30d",
        "where": {"status": "approved"},
    }
    monitor = {"topic": broker.topic(messages_of(records), 3), "time": "at", "overload": "wait", "outcomes": late}
    expected = ending(daemon_for(monitor).start(), len(records))
    assert [event["kind"] for event in of_type(expected[-1], "incident_opened")] == ["concept"]
    daemon = daemon_for(monitor)
    kill_at_random(daemon, len(records), random)
    assert ending(daemon.start(), len(records)) == expected


@pytest.mark.long
def test_kills_at_random_moments_end_like_an_unbroken_run_with_text_and_vectors(broker, daemon_for, random):
    records = as_records(pd.concat([tickets(1000 * KILLS + 8000, random), tickets(8000, random, first=3)]))
    messages = [json.dumps({**each, "at": 1_700_000_000 + number}).encode() for number, each in enumerate(records)]
    monitor = {"topic": broker.topic(messages, 3), "time": "at", "overload": "wait", "show": ["question"]}
    expected = ending(daemon_for(monitor).start(), len(records))
    assert "like topic" in of_type(expected[-1], "incident_opened")[0]["regions"][0]["rule"]
    daemon = daemon_for(monitor)
    kill_at_random(daemon, len(records), random)
    assert ending(daemon.start(), len(records)) == expected


@pytest.mark.long
def test_kills_at_random_moments_end_like_an_unbroken_run_with_batches_on_three_topics(broker, daemon_for, random):
    requests, responses, labels = served_streams(random, 1000 * KILLS + 9000)
    requests[50:50] = [b"junk"]
    monitor = served_monitor(*(broker.topic(own, count) for own, count in ((requests, 3), (responses, 2), (labels, 1))))
    whole = daemon_for(monitor).start()
    records = eventually(lambda: is_drained(whole))
    unanswered, expected = whole.api()["responses"], ending(whole, records)
    assert unanswered["unanswered"] == len(labels) - len(responses) and expected[2] == {"not_json": 1}
    assert "concept" in {event["kind"] for event in of_type(expected[-1], "incident_opened")}
    daemon = daemon_for(monitor)
    # The first run ends with requests waiting: it has saved them, and has read no response.
    daemon.start(READS_NO_RESPONSE)
    eventually(lambda: daemon.api().get("responses", {}).get("waiting"))
    assert daemon.stop() == 0
    kill_at_random(daemon, records, random)
    daemon.start().having(responses=unanswered)
    assert eventually(lambda: is_drained(daemon)) and ending(daemon, records) == expected


@pytest.mark.long
def test_a_crash_at_each_step_loses_no_event(broker, daemon_for, random):
    monitor = {"topic": broker.topic(messages_of(drifting(random)))}
    expected = ending(daemon_for(monitor).start(), 12_000)
    for step, (module, owner, function, after, call) in STEPS.items():
        topic = broker.topic()
        daemon = daemon_for(monitor, events={"topic": topic})
        daemon.start(DIE_AT.format(module=module, owner=owner, function=function, after=after, call=call))
        assert daemon.process.wait(DEADLINE_SECONDS) == -signal.SIGKILL, step
        assert ending(daemon.start(), 12_000) == expected, step
        sent = [json.loads(message.value())["id"] for message in broker.read(topic)]
        assert set(sent) == {event["id"] for event in expected[-1]}, step
        assert (len(sent) > len(set(sent))) == (step == "after sending"), step


@stops_the_broker
def test_a_broker_that_is_away_costs_nothing_and_the_cpu_stays_idle(broker, daemon_for, random):
    messages = messages_of(drifting(random))
    topic = broker.topic(messages[:6600], 3)
    daemon = daemon_for({"topic": topic, "time": "at"}, events={"topic": broker.topic()}).start()
    daemon.having(records=6600)
    with broker.stopped():
        daemon.having(state="broker_unreachable")
        assert not daemon.metric("drift") and not daemon.metric("consumer_lag_records")
        before, seconds = daemon.cpu_seconds(), 60 if IS_SOAK else 5
        time.sleep(seconds)
        assert daemon.cpu_seconds() - before < 0.1 * seconds
    daemon.having(state="watching")
    daemon.stop()
    broker.send(topic, messages[6600:], 3)
    assert ending(daemon.start(), 12_000) == ending(daemon_for({"topic": topic, "time": "at"}).start(), 12_000)


def test_a_full_disk_is_shown_and_waited_out(broker, daemon_for, random):
    monitor = {"topic": broker.topic(messages_of(drifting(random)))}
    daemon = daemon_for(monitor).start("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, -1))")
    daemon.having(state="disk_full")
    assert not daemon.events()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    assert ending(daemon, 12_000) == ending(daemon_for(monitor).start(), 12_000)


@on_confluent_in_the_soak
def test_lost_offsets_a_recreated_topic_and_silence_are_shown_and_got_over(broker, daemon_for, random):
    messages = messages_of(quiet(1000, random))
    topic = broker.topic(messages[:600])
    daemon = daemon_for({"topic": topic, "silent_after": "1s"}).start()
    daemon.having(records=600, state="topic_silent")
    daemon.stop()
    broker.send(topic, messages[600:])
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 850})
        details = daemon.start().having(records=750, state="offsets_lost")
        assert "offsets 600 to 849" in details["problem"] and details["reading"]["lost_offsets"] == 250
        daemon.stop()
        admin.delete_topics([topic])
        eventually(lambda: topic not in admin.list_topics())
    broker.topic(messages + messages, name=topic)  # longer than before, so its offsets alone look fine
    daemon.start().having(records=2750, state="topic_recreated")


@on_confluent_in_the_soak
def test_a_batch_that_cannot_be_unpacked_is_skipped_with_its_offsets_shown(broker, daemon_for, random):
    topic, messages = broker.topic(), messages_of(quiet(30, random))
    for part in (messages[:10], [b'{"age": "DAMAGE-HERE"}'] * 5, messages[10:]):
        broker.send(topic, part, **{"linger.ms": 1000})
    segment = next((broker.folder / "data" / f"{topic}-0").glob("*.log"))
    with segment.open("r+b") as file:
        file.seek(file.read().index(b"DAMAGE"))
        file.write(b"damage")
    details = daemon_for({"topic": topic}).start().having(records=30, state="offsets_lost")
    assert "a damaged batch held offsets 10 to 14" in details["problem"]


def test_two_daemons_cannot_share_a_state_and_a_changed_config_keeps_what_it_can(broker, daemon_for, random):
    monitor = {"topic": broker.topic(messages_of(drifting(random)))}
    daemon = daemon_for(monitor).start()
    (incident,) = daemon.having(records=12_000, state="watching")["incidents"]
    second = daemon_for(monitor, state_dir=str(daemon.folder / "state")).command("run")
    assert second.returncode == 2 and "another daemon is using" in second.stderr
    daemon.stop()

    daemon.config["monitors"][0] |= {"window": 3000, "ignore": ["country"], "sensitivity": "low"}
    daemon.start()
    assert eventually(lambda: daemon.metric("records_total"))[0].value == 12_000
    assert daemon.metric("incident_info")[0].labels["incident"] == incident["incident"]
    assert "country" not in daemon.api()["reference"]["features"]
    daemon.stop()

    daemon.config["monitors"][0]["label"] = "plan"
    daemon.write_config()
    refused = daemon.command("run")
    assert (
        refused.returncode == 2
        and "monitors[0].label: differs" in refused.stderr
        and "would drop its references" in refused.stderr
    )
