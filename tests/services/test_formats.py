import json
from contextlib import closing
from datetime import date

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.sources.kafka.topic import TopicSource
from driftwatch.sources.settings import TopicReading, TopicSettings
from tests.services.harness import eventually, messages_of, on_each_client
from tests.sources.registry import Registry
from tests.tables import drifting, quiet

JUNK = {
    "not_json": [b'{"age": 3', b"\xff\xfe binary", b""],
    "not_an_object": [b"[1, 2]", b"null"],
    "too_deep": [b'{"a":' * 40 + b"1" + b"}" * 40],
    "needs_schema_registry": [b"\0\0\0\0\1avro"],
}


def avro(client, fields):
    plan = {"type": "record", "name": "Account", "fields": [{"name": "plan", "type": "string"}]}
    client.register_schema("account", Schema(json.dumps(plan), "AVRO"))
    types = {"age": "double", "usage": ["null", "double"], "label": "string", "account": "Account", "extra": "long"}
    schema = {"type": "record", "name": "Row", "fields": [{"name": name, "type": types[name]} for name in fields]}
    return AvroSerializer(client, Schema(json.dumps(schema), "AVRO", [SchemaReference("Account", "account", 1)]))


def json_schema(client, fields):
    return JSONSerializer(
        json.dumps({"title": "Row", "type": "object", "properties": {name: {} for name in fields}}), client
    )


def protobuf(client, fields):
    kinds, pool = descriptor_pb2.FieldDescriptorProto, descriptor_pool.DescriptorPool()
    shared = descriptor_pb2.FileDescriptorProto(name="account.proto", syntax="proto3")
    shared.message_type.add(name="Account").field.add(name="plan", number=1, type=kinds.TYPE_STRING)
    file = descriptor_pb2.FileDescriptorProto(
        name="row.proto", syntax="proto3", package="shop", dependency=["account.proto"]
    )
    file.message_type.add(name="First")
    row = file.message_type.add(name="Row")
    types = {"label": kinds.TYPE_STRING, "account": kinds.TYPE_MESSAGE, "extra": kinds.TYPE_INT64}
    for number, name in enumerate(fields, 1):
        row.field.add(
            name=name,
            number=number,
            type=types.get(name, kinds.TYPE_DOUBLE),
            type_name=".Account" if name == "account" else None,
        )
    pool.Add(shared)
    pool.Add(file)
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Row"))
    serialize = ProtobufSerializer(message, client)
    return lambda record, context: serialize(message(**record), context)


def essence(details):
    return details["latest"]["affinity"], details["latest"]["drift"], details["reference"]["features"]


def test_every_format_gives_the_results_of_plain_json(broker, daemon_for, serve, random):
    table = quiet(6000, random)
    records = [
        {"age": age, "usage": usage, "label": label, "account": {"plan": plan}}
        for age, usage, label, plan in table[["age", "usage", "label", "plan"]].to_numpy()
    ]
    plain = [json.dumps({**record, "nothing": float("nan")}).encode() for record in records]
    registry = Registry()
    url = serve(registry)
    topics = {"plain": broker.topic(plain)}
    for serializer_for in (avro, json_schema, protobuf):
        client, name = SchemaRegistryClient({"url": url}), serializer_for.__name__
        context, fields = SerializationContext(name, MessageField.VALUE), list(records[0])
        old, new = serializer_for(client, fields), serializer_for(client, [*fields, "extra"])
        messages = [old(record, context) for record in records[:5000]] + [
            new({**record, "extra": 1}, context) for record in records[5000:]
        ]
        topics[name] = broker.topic([*messages, b"\0\0\0\1\0unknown"])
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        topics[codec] = broker.topic()
        broker.send(topics[codec], plain, **{"compression.type": codec})
    changes = [
        json.dumps({"schema": {}, "payload": {"op": "c", "before": None, "after": record}}).encode()
        for record in records
    ]
    topics["debezium"] = broker.topic([*changes, b'{"op": "d", "before": {"age": 1}, "after": null}', None])
    topics["transactions"], producer = broker.topic(), broker.producer(**{"transactional.id": "test"})
    producer.init_transactions()
    for part, end in ((plain[:3000], "commit"), (plain[:500], "abort"), (plain[3000:], "commit"), (plain[:5], "abort")):
        producer.begin_transaction()
        for message in part:
            producer.produce(topics["transactions"], message)
        producer.flush()
        getattr(producer, f"{end}_transaction")()

    registry.is_down = True
    monitors = [
        {"name": name, "topic": topic, **({"envelope": name} if name == "debezium" else {})}
        for name, topic in topics.items()
    ]
    daemon = daemon_for(*monitors, kafka={"schema_registry": {"url": url}}).start()
    assert daemon.having("avro", state="registry_unreachable")["reading"]["rejected"] == {}
    registry.is_down = False
    results = {name: daemon.having(name, records=6000, state="watching") for name in topics}
    for name, details in results.items():
        assert essence(details) == essence(results["plain"]), name
        assert details["reading"]["lag_records"] == 0
    for name in ("avro", "json_schema", "protobuf"):
        assert (results[name]["not_watched"], results[name]["reading"]["rejected"]) == (
            ["extra"],
            {"unknown_schema": 1},
        )
    assert results["debezium"]["reading"]["skipped"] == {"deletion": 1, "tombstone": 1}


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_ids_in_headers_are_read_and_a_wrong_path_to_the_registry_loses_no_message(broker, serve, client):
    registry, topic, producer = Registry(), broker.topic(), broker.producer()
    url, in_header = serve(registry), {"schema.id.serializer": header_schema_id_serializer}
    day = {"type": "integer", "title": "io.debezium.time.Date"}  # whose messages would pass for plain JSON
    schema = json.dumps({"title": "Row", "properties": {"day": day}})
    context = SerializationContext(topic, MessageField.VALUE, [("trace", b"1")])
    value = JSONSerializer(schema, SchemaRegistryClient({"url": url}), conf=in_header)({"day": 19783}, context)
    producer.produce(topic, value, headers=context.headers)
    producer.produce(topic, b'{"day": null}')
    producer.flush()

    def source_at(url, position=None):
        kafka = KafkaSettings(bootstrap_servers=broker.address, client=client, schema_registry={"url": url})
        return closing(TopicSource(kafka, TopicReading(TopicSettings(topic=topic)), position))

    with source_at(f"{url}/wrong") as wrong:
        eventually(lambda: not wrong.read(0.1).rejections and wrong.progress.problem)
        assert wrong.progress.problem[0] == "registry_unreachable"
    with source_at(url, wrong.position) as right:
        records = []
        eventually(lambda: records.extend(right.read(0.1).records) or len(records) == 2)
    assert records[0] == {"day": date(2024, 3, 1)}


@on_each_client
def test_a_stream_with_junk_gives_the_results_of_the_clean_one_and_the_counts(broker, daemon_for, random):
    clean, junk = messages_of(drifting(random)), [(reason, each) for reason, own in JUNK.items() for each in own] * 190
    junk += [("too_large", b'{"a": "' + b"x" * 2_000_000 + b'"}'), ("too_deep", b"[" * 100_000)]
    junk += [("too_many_fields", json.dumps(dict.fromkeys(range(3000), 1)).encode())]
    dirty = list(clean)
    for _, message in junk:
        dirty.insert(random.integers(len(dirty)), message)
    dead = broker.topic()
    daemon = daemon_for(
        {"topic": broker.topic(dirty), "dead_letter_topic": dead, "time": "at"},
        {"name": "clean", "topic": broker.topic(clean), "time": "at"},
    )
    results = [daemon.start().having(records=12_000, state="watching"), daemon.having("clean", records=12_000)]
    assert essence(results[0]) == essence(results[1])
    assert [point["affinity"] for point in results[0]["history"]] == [
        point["affinity"] for point in results[1]["history"]
    ]
    counts = {
        sample.labels["reason"]: sample.value for sample in daemon.metric("rejected_records_total", monitor="churn")
    }
    assert counts == {reason: sum(reason == own for own, _ in junk) for reason, _ in junk}
    letters = broker.read(dead)
    assert len(letters) == len(junk)
    assert dirty[int(dict(letters[0].headers())["driftwatch-offset"])] == letters[0].value()


def test_a_topic_of_junk_is_a_blind_state(broker, daemon_for):
    daemon = daemon_for({"topic": broker.topic([b"junk"] * 100)}).start()
    assert daemon.having(state="rejecting")["problem"].endswith("not_json")
