"""A monitor of free text and embeddings: its incidents, its restarts, and what it stores."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from driftwatch import InputError, Monitor
from driftwatch.runtime import commands
from driftwatch.store.codec import decompressed
from driftwatch.table import schema
from driftwatch.table.column_types.registry import COLUMN_TYPES
from driftwatch.table.stored_texts import KEEPING_BY_REASON
from tests.fake_source import FakeTopic
from tests.pages import pages_and_answers
from tests.runtime.test_session import caught_up, details, saved_events, session_on
from tests.tables import of_type
from tests.texts import OWN_WORDS, TOPICS, as_records, tickets

SIZES = {"reference": 3000, "window": {"rows": 1500, "hop": 500}, "time": "at"}


def stream(*parts):
    table = pd.concat(parts, ignore_index=True)
    return table.assign(at=1_700_000_000 + 60 * table.index)


def stored_in(session):
    """Gives all that a state file holds, unpacked."""
    database, parts = session.file.database, []
    for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        for cell in (cell for row in database.execute(f"SELECT * FROM {table}") for cell in row):
            is_packed = isinstance(cell, bytes) and cell.startswith(b"\x28\xb5\x2f\xfd")
            parts.append(decompressed(cell) if is_packed else repr(cell).encode())
    return b"".join(parts)


@pytest.mark.parametrize("field", ["question", "embedding"])
def test_a_new_topic_opens_an_incident_whose_rows_are_that_topics(field, random):
    table = stream(tickets(5000, random), tickets(3000, random, new=1))
    monitor = Monitor("label", features=[field, "channel"], **SIZES)
    (opened,) = of_type(monitor.update_many(table), "incident_opened")
    assert opened["kind"] == "covariate" and opened["row"] > 5000
    assert (table.topic[monitor.mask(opened, table)] == TOPICS).mean() > 0.8


def test_batches_and_restarts_change_no_event_and_no_word_is_stored_or_shown(random):
    records = as_records(stream(tickets(4000, random), tickets(3000, random, first=4)))
    for each in records[5000:]:
        each["remark"] = each["question"]
    whole = caught_up(session_on(FakeTopic(records, batch=7000), overload="wait", **SIZES))
    topic, file = FakeTopic(records, batch=333), None
    for topic.end in (2000, 4200, 6100, 7000):
        file = (session := caught_up(session_on(topic, file, overload="wait", **SIZES))).file
    assert saved_events(session) == saved_events(whole) and of_type(saved_events(whole), "incident_opened")
    assert details(session)["not_watched"] == ["remark"]
    everything = b" ".join([stored_in(session), *(each.encode() for each in pages_and_answers(session))])
    assert b"phone" in everything and not [word for word in OWN_WORDS.ravel() if word.encode() in everything]
    assert commands.promote_window(session, "m", False)[0]["features"]["remark"] == "text"


def test_records_wait_for_their_labels_without_their_text(random):
    table = stream(tickets(7000, random)).assign(key=range(7000))
    table.loc[(table.index > 4500) & (table.topic == 3), "label"] = "escalated"
    records = [{**each, "label": None, "embedding": None} for each in as_records(table)]
    for each in records[5000:]:
        each["remark"] = " 500 ".join(each["question"].split()[:3])
    outcomes = {"topic": "o", "key": "key", "time": "at", "wait": "12h"}
    labels = FakeTopic(table[["key", "at", "label"]].to_dict("records"))
    session = caught_up(session_on(FakeTopic(records), labels=labels, outcomes=outcomes, **SIZES))
    (incident,) = details(session)["incidents"]
    assert incident["kind"] == "concept" and incident["regions"][0]["rule"].startswith("question like topic")
    assert not [word for word in OWN_WORDS.ravel() if word.encode() in stored_in(session)]


def test_words_go_when_show_does_and_rows_when_the_topics_do(random):
    table = stream(tickets(4000, random), tickets(3000, random, first=4))
    topic = FakeTopic(as_records(table))
    session = caught_up(session_on(topic, show=["question"], **SIZES))
    (incident,) = details(session)["incidents"]
    assert any(word in incident["regions"][0]["rule"] for word in OWN_WORDS[0])
    session = caught_up(session_on(topic, session.file, **SIZES))
    shown = " ".join([*pages_and_answers(session), json.dumps(saved_events(session))])
    assert "like topic" in shown and not [word for word in OWN_WORDS.ravel() if word in shown]
    assert commands.locate_rows(session, "m", incident["incident"])
    commands.promote_window(session, "m", False)
    with pytest.raises(InputError, match="topics of an earlier reference"):
        commands.locate_rows(session, "m", incident["incident"])


def test_an_older_monitor_says_what_it_will_watch_with_its_next_reference(random, monkeypatch):
    table = stream(tickets(6000, random)).assign(id=[f"t-{n}" for n in random.permutation(6000)])
    topic, learn = FakeTopic(as_records(table), end=3200), schema.learn_schema
    text, vector = KEEPING_BY_REASON

    def as_it_was(*arguments, **options):
        return replace(learn(*arguments, **options), left_out={"id": text, "question": text, "embedding": vector})

    with monkeypatch.context() as patch:
        patch.setattr("driftwatch.monitor.reference.versions.learn_schema", as_it_was)
        patch.setattr("driftwatch.table.column_types.registry.COLUMN_TYPES", dict(list(COLUMN_TYPES.items())[2:]))
        session = caught_up(session_on(topic, **SIZES))
    assert list(details(session)["reference"]["features"]) == ["channel"]
    topic.end = 6000
    session = caught_up(session_on(topic, session.file, **SIZES))
    assert details(session)["not_watched"] == ["embedding", "question"]
    assert not [word for word in OWN_WORDS.ravel() if word.encode() in stored_in(session)]
    (change,) = commands.promote_window(session, "m", False)
    assert change["added"] == ["embedding", "question"] and change["features"]["question"] == "text"
