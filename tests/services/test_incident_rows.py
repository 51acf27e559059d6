import io
import json
import time
from random import Random

import pyarrow.parquet as pq
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.monitor.events import Extent
from driftwatch.monitor.group_names import GroupNames
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Interval, OneOf
from driftwatch.rules.scope import Scope
from driftwatch.rules.union import BoxUnion
from driftwatch.runtime.incident_rows import rows_file
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.table.flattening import rows_of_records
from driftwatch.table.layout import Layout
from tests.databases import Databases
from tests.services.harness import free_port

START, SIZE = int(time.time()) - 86_400, 6000
PLACES = (
    BoxUnion((Box((Interval(column="user.income", low=60), OneOf(column="plan", values=frozenset(["basic"])))),)),
    BoxUnion((Box((Interval(column="user.income", high=5, missing=True),)),)),
)
ALL = Extent((), None, None, {}, {})


def record_of(number, random):
    return {
        "id": 2**60 + number,
        "at": (START + 5 * number) * 1000,
        "tenant": random.choice(["north", "south"]),
        "channel": random.choice(["web", "test", None]),
        "plan": random.choice(["basic", "plus"]),
        "user": {"income": random.choice([None, *range(100)])},
        "secret": "s",
    }


RECORDS = [record_of(number, Random(number)) for number in range(SIZE)]


def stamped(value, seconds):
    return {"value": json.dumps(value).encode(), "timestamp": int(seconds * 1000)}


def topic_of(broker, delay=0):
    return broker.topic([stamped(each, each["at"] / 1000 + delay) for each in RECORDS], partitions=3)


@pytest.fixture
def fetch(broker, client):
    def fetch(extent, name="m", limit=None, address=broker.address, **given):
        kafka = KafkaSettings.model_validate({"bootstrap_servers": address, "client": client})
        settings = MonitorSettings.model_validate({"name": "m", "label": "label", **given})
        download = rows_file(kafka, settings, GroupNames(settings, b""), name, extent, None, "parquet", limit)
        return pq.read_table(io.BytesIO(b"".join(download))).to_pandas(), download.note

    return fetch


def numbers_in(table):
    return sorted(int(each) - 2**60 for each in table["id"])


def trim(broker, topic, offset, partitions=3):
    admin = AdminClient({"bootstrap.servers": broker.address})
    for done in admin.delete_records([TopicPartition(topic, own, offset) for own in range(partitions)]).values():
        done.result(30)


@pytest.mark.parametrize("delay", [0, 7200, -7200], ids=["on time", "backfilled", "in local time"])
def test_the_file_has_the_rows_that_the_sql_selects(broker, fetch, tmp_path, delay):
    given = {"topic": topic_of(broker, delay), "time": "at", "where": {"channel": {"not": "test"}}, "sample": 0.01}
    extent = ALL._replace(places=PLACES, since=START + 10_000, until=START + 25_000)
    table, note = fetch(extent, "m/north", group_by="tenant", ignore=["secret"], **given)

    where = MonitorSettings.model_validate({"name": "m", **given}).where
    scope = Scope(
        where, ("tenant", "north"), "at", Layout().seen(rows_of_records(RECORDS), "at", ["channel", "tenant"])
    )
    clause = scope.queries([place.sql for place in PLACES], extent.since, extent.until)["duckdb"]
    assert sorted(map(int, table["id"])) == Databases(RECORDS, tmp_path).ids("duckdb", clause)
    assert len(table) > 100 and note is None
    assert list(table) == ["id", "at", "tenant", "channel", "plan", "user.income", "_partition", "_offset", "_time"]
    assert sorted(3 * table["_offset"] + table["_partition"]) == numbers_in(table)
    assert [each.timestamp() * 1000 for each in table["_time"]] == table["at"].tolist()


def test_late_labels_are_joined_and_a_record_without_one_stays(broker, fetch):
    outcomes = [stamped({"id": each["id"], "label": "bad"}, each["at"] / 1000 + 100) for each in RECORDS[:5000:2]]
    late = {"topic": broker.topic(outcomes, partitions=2), "key": "id", "wait": "10m"}
    given, extent = {"topic": topic_of(broker), "time": "at"}, ALL._replace(since=START + 5 * 1000)

    def labels(**more):
        table, note = fetch(extent, outcomes=late | more, **given)
        assert numbers_in(table) == list(range(1000, SIZE))
        return table.sort_values("at")["label"].fillna("").tolist(), note

    assert labels() == (["bad", ""] * 2000 + [""] * 1000, None)
    # The last outcome is 100 seconds after record 4998, so record 4897 is the last to have waited for ten minutes.
    assert labels(default="good")[0] == ["bad", "good"] * 1949 + ["bad", ""] * 51 + [""] * 1000
    trim(broker, late["topic"], 500, partitions=2)
    found, note = labels(default="good")
    assert "good" not in found and "oldest outcomes" in note


def test_responses_are_joined(broker, fetch):
    answers = [stamped({"id": each["id"], "score": n / SIZE}, each["at"] / 1000 + 1) for n, each in enumerate(RECORDS)]
    given = {"topic": topic_of(broker), "prediction": "score", "responses": {"topic": broker.topic(answers)}}
    table, _ = fetch(ALL._replace(since=START + 5 * 1000, until=START + 5 * 2000), **given)
    assert sorted(table["score"]) == [n / SIZE for n in range(1000, 2000)]
    assert not [name for name in table if "\0" in name]


def test_a_stream_without_times_goes_by_offsets(broker, fetch):
    topic, extent = topic_of(broker), ALL._replace(first_offsets={0: 100, 1: 100, 2: 99})
    assert numbers_in(fetch(extent, topic=topic)[0]) == list(range(299, SIZE))
    extent = extent._replace(last_offsets={0: 200, 1: 199, 2: 199})
    assert numbers_in(fetch(extent, topic=topic)[0]) == list(range(299, 601))
    assert numbers_in(fetch(extent, topic=topic, limit=5)[0]) == list(range(299, 304))
    trim(broker, topic, 150)
    table, note = fetch(extent, topic=topic)
    assert numbers_in(table) == list(range(450, 601)) and "retention" in note


def test_what_retention_has_removed_is_said(broker, fetch):
    trim(broker, topic := topic_of(broker), 1000)
    assert fetch(ALL._replace(since=START + 5 * 3010), topic=topic, time="at")[1] is None
    table, note = fetch(ALL._replace(since=START + 5 * 2000), topic=topic, time="at")
    assert numbers_in(table) == list(range(3000, SIZE)) and f"retention has left in {topic}" in note
    with pytest.raises(InputError, match=r"holds none of the records .* retention has removed them"):
        fetch(ALL._replace(since=START, until=START + 1000), topic=topic, time="at")


def test_a_topic_that_cannot_be_read_is_an_error_before_any_byte(fetch):
    with pytest.raises(InputError, match="nowhere"):
        fetch(ALL, topic="nowhere")
    with pytest.raises(InputError, match="no answer from"):
        fetch(ALL, topic="any", address=f"127.0.0.1:{free_port()}")
