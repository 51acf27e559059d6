"""A model server's topics on the real broker: `init`, `check`, the states, and promotion."""

import pytest
import yaml

from benchmarks.model import scored
from benchmarks.payloads import FORMATS, batches_of, encoded, requests_of
from tests.payloads.logs import served_monitor, served_streams
from tests.services.harness import driftwatch, eventually, messages_of, on_confluent_in_the_soak


def test_init_finds_the_format_both_joins_and_the_model_and_check_shows_the_rows(broker, random, tmp_path):
    requests, responses, labels = map(broker.topic, served_streams(random, 2000), (3, 2, 1))
    topics = "--topic", requests, "--responses-topic", responses, "--outcomes-topic", labels
    made = driftwatch("init", *topics, "--bootstrap-servers", broker.address)
    assert made.returncode == 0, made.stderr
    assert yaml.safe_load(made.stdout)["monitors"][0] == {
        "name": requests,
        "topic": requests,
        "payload": "open_inference",
        "responses": {"topic": responses, "key": "id", "wait": "1m"},
        "label": "label",
        "outcomes": {"topic": labels, "key": "request", "record_key": "id", "wait": "1h"},
        "prediction": "score",
        "model_version": "model_version",
    }
    (config := tmp_path / "c.yaml").write_text(made.stdout)
    shown = driftwatch("check", "--config", config, "--connect").stdout.partition("its first 3 rows:")[2]
    assert [len(line.split()) for line in shown.splitlines()[1:6]] == [4] * 5 and "v1" in shown
    config.write_text(made.stdout.replace('prediction: "score"', 'prediction: "scores"'))
    assert 'Did you mean "score"?' in driftwatch("check", "--config", config, "--connect").stderr


def test_a_monitor_without_the_payload_says_which_it_needs_and_loses_nothing(broker, daemon_for, random):
    table = scored(5000, random)
    topic = broker.topic(requests_of(table, FORMATS["open_inference, raw Protobuf"]))
    switched = broker.topic(messages_of(table))
    daemon = daemon_for({"topic": topic}, {"name": "switched", "topic": switched}).start()
    assert "Set `payload: open_inference`" in daemon.having(state="failed")["problem"]
    daemon.having("switched", state="watching")
    broker.send(switched, requests_of(table[:640], FORMATS["seldon"]))
    broker.send(switched, requests_of(table[:640], FORMATS["seldon"]))
    assert "Set `payload: seldon`" in daemon.having("switched", state="needs_payload")["problem"]
    assert not daemon.metric("drift")
    assert "Set `payload: open_inference`" in daemon.command("check", "--connect").stderr
    daemon.stop()
    daemon.config["monitors"][0]["payload"] = "open_inference"
    daemon.start().having(state="watching", records=5000)


@on_confluent_in_the_soak
def test_one_topic_of_cloudevents_is_joined_and_grouped_by_a_header_and_a_silent_model_is_a_fault(
    broker, daemon_for, random
):
    own, messages = FORMATS["seldon"], []
    for number, (rows, key) in enumerate(batches_of(scored(9000, random), 30)):
        sides = {
            "response": own.response(rows["score"].tolist(), ""),
            "request": own.request(rows.drop(columns="score"), ""),
        }
        for side, value in sides.items():
            headers = {
                "ce_type": f"io.seldon.serving.inference.{side}",
                "ce_requestid": key,
                "tenant": "ab"[number % 2],
            }
            messages.append({"value": encoded(value), "headers": headers})
    monitor = {
        "topic": broker.topic(messages, 3),
        "payload": "seldon",
        "responses": {"wait": "3s"},
        "prediction": "score",
    }
    daemon = daemon_for(monitor | {"group_by": "kafka.headers.tenant"}).start()
    details = daemon.having("churn/a", records=4500, state="watching")
    assert list(details["reference"]["features"]) == ["depth", "plan", "x"]
    assert daemon.having(responses={"waiting": 0, "unanswered": 0, "problem": None})["reading"]["rejected"] == {}
    for number, each in enumerate(messages[1::2]):
        each["headers"]["ce_requestid"] = f"unanswered-{number}"
    broker.send(monitor["topic"], messages[1::2], 3)
    assert "got no response" in daemon.having(state="responses_missing")["problem"]
    eventually(lambda: daemon.metric("unanswered_requests_total")[0].value == 300)
    assert [each["kind"] for each in daemon.having("churn/a", records=9000)["incidents"]] == ["quality"]


@pytest.mark.soak
def test_a_time_range_of_three_topics_becomes_the_reference(broker, daemon_for, random):
    monitor = served_monitor(*map(broker.topic, served_streams(random, lost=0))) | {"where": {}, "prediction": "score"}
    daemon = daemon_for(monitor).start()
    daemon.having(records=12_000, state="watching")
    promoted = daemon.command("reference", "promote", "churn", "--since", "2023-11-15T06:00:00Z", "--json")
    assert promoted.returncode == 0, promoted.stderr
    details = daemon.having(incidents=[])
    assert details["labels"]["reference"]["version"] == 2 and 3500 < details["labels"]["reference"]["rows"] <= 4800


def test_feed_sends_logged_messages_as_they_are(broker, random, tmp_path):
    messages, topic = requests_of(scored(64, random), FORMATS["seldon"]), broker.topic()
    (tmp_path / "log.jsonl").write_bytes(b"\r\n".join(messages))
    driftwatch("feed", tmp_path / "log.jsonl", "--topic", topic, "--bootstrap-servers", broker.address)
    assert [each.value() for each in broker.read(topic)] == messages
