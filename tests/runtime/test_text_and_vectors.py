"""A monitor of free text and embeddings: its incidents, its restarts, and what it stores."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from driftwatch import InputError, Monitor, compare
from driftwatch.runtime import commands
from driftwatch.store.codec import decompressed
from driftwatch.table.column_types.registry import COLUMN_TYPES
from driftwatch.table.frames import rows_of
from driftwatch.table.schema_learning import learn_schema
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
    table = stream(tickets(7000, random))
    table.loc[(table.index > 4500) & (table.topic == 3), "label"] = "escalated"
    table.loc[5000:, "remark"] = [" 500 ".join(each.split()[:3]) for each in table.question[5000:]]
    session = with_late_labels(table)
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
    topic = FakeTopic(as_records(table), end=3200)
    text, vector = KEEPING_BY_REASON

    def as_it_was(*arguments, **options):
        return replace(
            learn_schema(*arguments, **options), left_out={"id": text, "question": text, "embedding": vector}
        )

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


def opened_by(table, **settings):
    return of_type(Monitor("label", **SIZES, **settings).update_many(table.drop(columns="topic")), "incident_opened")


def with_late_labels(table, batch=1000, **settings):
    table = table.assign(key=table.index)
    records = [{**each, "label": None, "embedding": None} for each in as_records(table)]
    labels = FakeTopic(table[["key", "at", "label"]].to_dict("records"), batch=batch)
    outcomes = {"topic": "o", "key": "key", "time": "at", "wait": "12h"}
    topic = FakeTopic(records, batch=batch)
    return caught_up(session_on(topic, labels=labels, outcomes=outcomes, overload="wait", **SIZES, **settings))


def test_another_language_is_new_traffic_and_no_broken_pipeline(random):
    words = ["где", "моя", "карта", "почему", "перевод", "деньги", "банк", "вчера", "оплата", "комиссия"]
    after = tickets(2000, random).assign(question=[" ".join(random.choice(words, 4 + n % 5)) for n in range(2000)])
    (opened,) = opened_by(stream(tickets(4000, random), after).drop(columns="embedding"))
    assert opened["kind"] == "covariate"
    features = compare(*(each[["question"]] for each in (tickets(2000, random), after))).to_dict()["features"]
    (scripts,) = (each["bins"] for each in features if each["name"] == "question.script")
    assert {each.get("value") for each in scripts} >= {"latin", "cyrillic"}


def test_texts_without_a_known_word_are_not_named_by_the_words_of_others(random):
    after = tickets(3000, random)
    after.loc[::12, "question"] = [" ".join(map(str, random.integers(10**4, 10**5, 5 + n % 7))) for n in range(250)]
    (opened,) = opened_by(stream(tickets(4000, random), after).drop(columns="embedding"), show=["question"])
    assert '"' not in opened["regions"][0]["rule"]


@pytest.mark.parametrize("start", [3400, 5000], ids=["in the first window", "later"])
def test_another_embedding_model_is_one_incident(start, random):
    table = stream(tickets(start, random), tickets(3000, random, model=1)).drop(columns="question")
    assert [each["kind"] for each in opened_by(table)] == ["quality"]


@pytest.mark.parametrize("change", [{"dimensions": 96}, {"model": 1}])
def test_a_window_is_not_promoted_with_topics_that_no_longer_fit(change, random):
    table = stream(tickets(4000, random), tickets(1000, random, **change))
    session = caught_up(session_on(FakeTopic(as_records(table)), **SIZES))
    with pytest.raises(InputError, match=r"values of embedding are unlike.*--since"):
        commands.promote_window(session, "m", False)


def test_no_spelling_of_a_text_gets_it_stored(random):
    table = stream(tickets(5000, random))
    table.loc[4900, "question"] = "[...] I am Gonzalez and my card was stolen"
    table.loc[4901:4902, "remark"] = ["我叫张伟。我的卡丢了。请帮我挂失", "ខ្ញុំបានបាត់កាតរបស់ខ្ញុំ"]
    stored = stored_in(with_late_labels(table))
    assert not [each for each in ("Gonzalez", "张伟", "ខ្ញុំ") if each.encode() in stored]


def test_one_groups_text_leaves_anothers_category_whole(random):
    table = stream(tickets(14000, random)).assign(shop=random.choice(["north", "south"], 14000))
    is_south = table.shop == "south"
    table.loc[is_south, "question"] = random.choice(["billing", "delivery", "refund"], is_south.sum())
    table.loc[(table.index > 10000) & (table.question == "refund"), "label"] = "escalated"
    session = with_late_labels(table, group_by="shop")
    (opened,) = of_type(saved_events(session), "incident_opened")
    assert (opened["kind"], opened["regions"][0]["rule"]) == ("concept", "question = refund")


def test_the_words_of_a_late_labels_incident_do_not_depend_on_batching(random):
    table = stream(tickets(7000, random))
    table.loc[(table.index > 4500) & (table.topic == 3), "label"] = "escalated"
    events = [saved_events(with_late_labels(table, batch, show=["question"])) for batch in (7000, 333)]
    whole, parts = ([each["regions"][0]["rule"] for each in of_type(own, "incident_opened")] for own in events)
    assert whole == parts and OWN_WORDS[3][0][-1] + '"' in whole[0]


def test_the_words_of_an_ignored_field_do_not_reach_the_next_reference(random):
    topic = FakeTopic(as_records(stream(tickets(5000, random))))
    session = caught_up(session_on(topic, show=["question"], **SIZES))
    assert session.pipeline.schema_of("m").feature_types["embedding"].words
    session = caught_up(session_on(topic, session.file, ignore=["question"], **SIZES))
    commands.promote_window(session, "m", False)
    assert not session.pipeline.schema_of("m").feature_types["embedding"].words


def test_past_concepts_go_when_the_topics_are_learnt_anew(random):
    session = caught_up(session_on(FakeTopic(as_records(stream(tickets(5000, random)))), **SIZES))

    def past():
        return session.pipeline.to_record().groups["m"].popitem()[1].past

    commands.promote_window(session, "m", False)
    assert len(past()) == 1
    session.pipeline.promote_table("m", False, rows_of(tickets(3000, random).drop(columns="topic")), "a file")
    assert not past()


def test_groups_with_late_labels_outlast_a_batch_that_the_filter_empties():
    outcomes = {"key": "key", "time": "at", "wait": "1h"}
    monitor = Monitor("label", time="at", group_by="shop", where={"kind": "sale"}, outcomes=outcomes)
    table = stream(pd.DataFrame({"shop": "north", "kind": ["sale"] * 100 + ["test"] * 100, "key": range(200)}))
    assert monitor.update_many(table[:100]) == monitor.update_many(table[100:]) == []
    assert monitor.skipped["filtered"] == 100
