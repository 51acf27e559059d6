"""Each way to be blind shows as a state with its cause, and what the monitor then exports fires a shipped alert."""

import numpy as np
import pandas as pd
import pytest

from driftwatch.outputs.metrics.exposition import exposition
from driftwatch.outputs.snapshot import BLIND_STATES
from driftwatch.runtime import blindness
from driftwatch.runtime.session import IDLE_SECONDS
from driftwatch.table.parsing.durations import DAY
from tests.deploy.promtool import rules_named, run, series_of, story
from tests.deploy.test_alert_rules import count_of
from tests.fake_source import FakeTopic
from tests.runtime.test_session import caught_up, details, saved_events, session_on, topic_of
from tests.tables import of_type

START = 1_700_006_400
BY_TIME = {"time": "at", "reference": None, "window": None}
LATE = {"time": "at", "outcomes": {"topic": "o", "key": "key", "time": "known", "wait": "1d", "default": "ok"}}


def stream(days, per_day=200):
    random, rows = np.random.default_rng(3), int(days * per_day)
    table = pd.DataFrame({"x": random.normal(size=rows).round(2), "shop": random.choice(["a", "b"], rows)})
    label = np.where(random.random(rows) < 0.4, "fraud", "ok")
    return table.assign(label=label, at=START + np.arange(rows) * DAY / per_day, key=[f"k{n}" for n in range(rows)])


def messages(*tables):
    return FakeTopic([record for table in tables for record in table.to_dict("records")], batch=100)


def renamed(field, table, row):
    return messages(table[:row], table[row:].rename(columns={field: "other"}))


def with_late_labels(spoil, days=16, **settings):
    """Only fraud has an outcome, within a day. From the twelfth day on, the outcomes are spoilt."""
    table = stream(days)
    outcomes = table[table["label"] == "fraud"][["key", "label", "at"]]
    outcomes = outcomes.assign(known=outcomes.pop("at") + np.random.default_rng(4).uniform(0, DAY, len(outcomes)))
    outcomes = outcomes.sort_values("known")
    is_late = outcomes["known"] > START + 12 * DAY
    labels = messages(outcomes[~is_late], spoil(outcomes[is_late]))
    labels.batch = 40
    return caught_up(session_on(messages(table.drop(columns="label")), labels=labels, **LATE | settings))


def let_pass(session, seconds):
    session.snapshots()
    session._blindness._marks = {
        key: own._replace(at=own.at - seconds) for key, own in session._blindness._marks.items()
    }


def after_a_while(topic, seconds, first=None, **settings):
    """The records after the `first` so many, or half, come so much later."""
    topic.end = first or len(topic.messages) // 2
    let_pass(session := caught_up(session_on(topic, **settings)), seconds)
    topic.end = len(topic.messages)
    return caught_up(session)


def misdated(table, is_wrong, time=0):
    return messages(table.assign(at=table["at"].mask(is_wrong(table) & (table.index >= 1200), time)))


def outcomes_on_another_clock():
    table = stream(3)
    outcomes = table[["key", "label"]].assign(known=table["at"] + 365 * DAY)
    return caught_up(session_on(messages(table.drop(columns="label")), labels=messages(outcomes), **LATE))


#: How to get there, the state, and a part of its sentence.
WAYS = {
    "the time is renamed": (
        lambda: caught_up(session_on(renamed("at", stream(5), 600), **BY_TIME)),
        "clock_stopped",
        'no time in "at"',
    ),
    "the time is stuck": (
        lambda: after_a_while(messages(stream(3), stream(9).assign(at=START + 3 * DAY)), 3 * DAY, **BY_TIME),
        "clock_stopped",
        "has not got past 2023-11-18",
    ),
    "the time crawls": (
        lambda: after_a_while(
            messages(stream(3), stream(9).assign(at=lambda own: START + 3 * DAY + own.index / 100)),
            3 * DAY,
            **BY_TIME,
        ),
        "clock_stopped",
        "has not got past 2023-11-18",
    ),
    "the group is renamed": (
        lambda: caught_up(session_on(renamed("shop", stream(9), 600), group_by="shop")),
        "skipping",
        'no value in "shop"',
    ),
    "a group has no place": (
        lambda: caught_up(session_on(messages(stream(4)), group_by="shop", max_groups=1)),
        "skipping",
        "`max_groups`",
    ),
    "nothing passes the filter": (
        lambda: after_a_while(renamed("shop", stream(6), 500), 2 * DAY, where={"shop": "a"}),
        "topic_silent",
        "`where`",
    ),
    "the only feature is constant": (
        lambda: caught_up(session_on(topic_of(stream(10)[["label"]].assign(x=1)))),
        "no_features",
        "varies",
    ),
    "there are only ids": (
        lambda: caught_up(session_on(topic_of(stream(10)[["label", "key"]]))),
        "no_features",
        "varies",
    ),
    "old records are replayed": (
        lambda: caught_up(session_on(messages(stream(6), stream(6).assign(at=START - 400 * DAY)), **BY_TIME)),
        "out_of_time",
        "far from the monitor's clock",
    ),
    "most records have the time 0": (
        lambda: caught_up(session_on(misdated(stream(12), lambda own: own.index % 20 > 0), **BY_TIME)),
        "out_of_time",
        "95% of the latest",
    ),
    "records wait at a leap": (
        lambda: after_a_while(messages(stream(5), stream(0.2).assign(at=START + 9 * DAY)), 3 * DAY, 1010, **BY_TIME),
        "clock_stopped",
        "40 records wait",
    ),
    "the key changes case": (
        lambda: with_late_labels(lambda late: late.assign(key=late["key"].str.upper())),
        "labels_incomplete",
        'match no record on "key"',
    ),
    "a third of the keys change": (
        lambda: with_late_labels(lambda late: late.assign(key=late["key"].mask(late.index % 3 == 0, "other"))),
        "labels_incomplete",
        'match no record on "key"',
    ),
    "the label is renamed": (
        lambda: with_late_labels(lambda late: late.rename(columns={"label": "verdict"})),
        "labels_incomplete",
        "lack their label",
    ),
    "the outcomes stop": (lambda: with_late_labels(lambda late: late[:0]), "outcomes_silent", "no outcome has come"),
    "the outcomes have another clock": (outcomes_on_another_clock, "labels_incomplete", "`outcomes.time`"),
    "the messages are junk": (lambda: caught_up(session_on(FakeTopic(["not_json"] * 300))), "rejecting", "not_json"),
}


def fires(scrape, name):
    samples = (line.removeprefix("driftwatch_").rpartition(" ") for line in scrape.splitlines() if line[0] != "#")
    series = series_of({name: f"{value}x30" for name, _, value in samples})
    return story(series, [count_of("DriftwatchBlind", "ticket", 1, "20m")], name)


def test_each_way_to_be_blind_has_its_state_opens_no_incident_and_fires_an_alert(tmp_path):
    stories = []
    for name, (session_in, state, cause) in WAYS.items():
        shown = details(session := session_in())
        assert shown["state"] == state and cause in shown["problem"], (name, shown["problem"])
        assert not of_type(saved_events(session), "incident_opened"), name
        stories.append(fires(exposition(session.snapshots(), None, ""), name))
    topic = topic_of(stream(1))
    session = session_on(topic)
    for state in BLIND_STATES:  # whatever a source may report
        topic.problem = state, "its cause"
        stories.append(fires(exposition(session.snapshots(), None, ""), state))
    run(tmp_path, (rules_named("Blind"), stories))


def test_without_a_feature_that_varies_neither_traffic_nor_concept_counts_as_judged():
    drift = details(WAYS["the only feature is constant"][0]())["latest"]["drift"]
    assert "prediction" in drift.pop("performance")["reason"]
    assert [kind for kind, verdict in drift.items() if verdict["p_value"] is None] == ["concept", "covariate"]


@pytest.mark.soak
def test_fraud_that_really_falls_is_drift_and_no_loss_of_labels():
    session = with_late_labels(lambda late: late[::4], days=22)
    assert details(session)["state"] == "watching" and of_type(saved_events(session), "incident_opened")


@pytest.mark.soak
def test_keys_that_are_mended_are_judged_again_without_an_incident():
    def for_two_days(late):
        return late.assign(key=late["key"].mask(late["known"] < START + 14 * DAY, "lost"))

    shown = details(session := with_late_labels(for_two_days, days=22))
    assert shown["state"] == "watching" and 400 <= shown["reading"]["skipped"]["labels_in_doubt"] < 900
    assert not of_type(saved_events(session), "incident_opened")


def test_outcomes_do_not_pile_up_once_the_records_have_stopped():
    table = stream(30)
    records = messages(table[:600].drop(columns="label"))
    session = session_on(records, labels=(labels := messages(table.assign(known=table["at"] + 60))), **LATE)
    labels.end = 600
    latest, since = caught_up(session)._latest_waiting
    session._latest_waiting, labels.end = (latest, since - DAY), len(table)
    kept = caught_up(session).file.database.execute("SELECT count(*) FROM outcomes WHERE label != ''").fetchone()[0]
    assert 400 <= kept <= 5 * 200


def test_a_monitor_that_starts_in_an_expected_period_says_what_it_waits_for():
    expected = [{"from": "2023-11-01", "until": "2023-12-01"}]
    shown = details(caught_up(session_on(topic_of(stream(3)), time="at", expected=expected)))
    assert shown["state"] == "learning" and "until 2023-12-01" in shown["problem"]


@pytest.mark.parametrize(("half", "seconds"), [(stream(3), 3 * DAY), (stream(3).assign(at=START), DAY)])
def test_times_that_move_on_or_are_dated_by_the_day_are_no_blindness(half, seconds):
    later = half.assign(at=half["at"] + 3 * DAY * (seconds > blindness.MAX_STANDSTILL))
    assert details(after_a_while(messages(half, later), seconds, **BY_TIME))["state"] == "learning"


@pytest.mark.parametrize("per_day", [200, 2])
def test_a_weekend_in_a_stream_that_is_dated_by_the_day_is_no_stopped_clock(per_day):
    week = stream(5, 200 if per_day > 2 else 3).assign(at=lambda own: own["at"] // DAY * DAY)
    topic = messages(week, stream(1, per_day).assign(at=START + 7 * DAY))
    topic.end = len(week) - 100 * (per_day > 2)
    (session := caught_up(session_on(topic, silent_after="4d", **BY_TIME))).snapshots()
    topic.end = len(week)
    let_pass(caught_up(session), 2.1 * DAY)
    for more in 0, 2, per_day:
        topic.end = len(week) + more
        assert details(caught_up(session))["state"] == "learning"


def test_a_group_whose_records_are_set_aside_is_blind_alone():
    table = stream(30).assign(shop=lambda own: np.where(own.index % 4, "a", "b"))
    session = session_on(misdated(table, lambda own: own["shop"] == "b"), group_by="shop", **BY_TIME)
    states = {each.name.rpartition("/")[2]: each.state for each in caught_up(session).snapshots()}
    assert [name for name, state in states.items() if state in BLIND_STATES] == ["b"] and states["b"] == "out_of_time"


@pytest.mark.parametrize(("future", "state"), [(19, "out_of_time"), (4, "skipping"), (1, "learning")])
def test_records_from_the_future_blind_a_monitor_by_their_share_until_they_stop(future, state):
    topic = messages(stream(12))
    topic.end, topic.future = 1200, {offset for offset in range(1200) if offset % 20 < future}
    assert details(session := caught_up(session_on(topic, **BY_TIME)))["state"] == state
    topic.end = 2400
    assert details(caught_up(session))["state"] == "learning"


@pytest.mark.soak
def test_a_feature_and_the_labels_that_break_at_once_open_two_incidents_that_both_resolve():
    table = stream(30)
    is_broken = table["at"].between(START + 10 * DAY, START + 18 * DAY)
    outcomes = table.assign(known=table["at"] + 60, key=table["key"].mask(is_broken & (table.index % 2 == 0), "lost"))
    records = table.drop(columns="label").assign(x=table["x"].mask(is_broken))
    late = {"time": "at", "outcomes": {"topic": "o", "key": "key", "time": "known", "wait": "1d"}}
    events = saved_events(caught_up(session_on(messages(records), labels=messages(outcomes), **late)))
    opened, resolved = ([e["incident"] for e in of_type(events, f"incident_{x}")] for x in ("opened", "resolved"))
    assert len(set(opened)) == 2 and sorted(opened) == sorted(resolved)


def test_outcomes_that_are_still_unread_are_not_called_silent():
    table = stream(4)
    table.loc[600:, "at"] += 3 * DAY
    records = FakeTopic(table.drop(columns="label").to_dict("records"), end=600, batch=100)
    labels = FakeTopic(table[["key", "label"]].assign(known=table["at"]).to_dict("records"), end=600, batch=5)
    session = caught_up(session_on(records, labels=labels, **LATE))
    records.end = labels.end = len(table)
    records.stays_live = labels.stays_live = True
    states = set()
    while session.step() < IDLE_SECONDS:
        states.add(session.snapshots()[0].state)
    assert "catching_up" in states and "outcomes_silent" not in states
