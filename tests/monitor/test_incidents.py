import numpy as np
import pandas as pd
import pytest

from driftwatch import Monitor
from tests.tables import PLANTED, of_type, planted, quiet, shifted, turn


def story(*acts):
    """(type, kind, the incident's number) of each incident event but the updates, and all the events."""
    monitor = Monitor("label", reference=8000, window={"rows": 3000, "hop": 1000})
    events = monitor.update_many(pd.concat([quiet(12_000, np.random.default_rng(1)), *acts]))
    ids = list(dict.fromkeys(event["incident"] for event in events if "incident" in event))
    told = [event for event in events if event["type"] in ("incident_opened", "incident_resolved")]
    return [
        (event["type"].removeprefix("incident_"), event["kind"], ids.index(event["incident"])) for event in told
    ], events


def old_and_loyal(table, random, turned=0.7):
    return turn(table, (table["age"] > 60) & (table["tenure"] > 30), random, turned)


def test_a_quiet_stream_opens_nothing(random):
    told, events = story(quiet(20_000, random))
    assert told == []
    assert [event["row"] for event in of_type(events, "window")] == list(range(11_000, 32_001, 1000))


@pytest.mark.soak
def test_drifts_recovers_drifts_again(random):
    told, events = story(
        planted(quiet(9000, random), random), quiet(9000, random), planted(quiet(5000, random), random)
    )
    assert told == [("opened", "concept", 0), ("resolved", "concept", 0), ("opened", "concept", 1)]
    last = of_type(events, "incident_resolved")[0]["regions"][0]
    assert set(last["rule"].split(" and ")) == set(PLANTED.split(" and "))
    assert last["began"]["row"] == pytest.approx(12_000, abs=300)


def test_an_incident_opens_only_once_later_rows_confirm_it(random):
    told, events = story(planted(quiet(1000, random), random, 1.0), quiet(8000, random))
    assert sum(event["drift"]["concept"]["detected"] for event in of_type(events, "window")) >= 2
    assert told == []


@pytest.mark.soak
def test_a_change_at_the_edge_of_sight_does_not_flap(random):
    told, events = story(planted(quiet(40_000, random), random, 0.27))
    assert {event["drift"]["concept"]["detected"] for event in of_type(events, "window")[8:]} == {True, False}
    assert [entry for entry in told if entry[1] == "concept"] == [("opened", "concept", 0)]
    assert len(of_type(events, "incident_updated")) <= 4


def test_traffic_shift_alone_opens_one_covariate_incident(random):
    assert story(shifted(15_000, random))[0] == [("opened", "covariate", 0)]


def test_a_broken_column_opens_one_quality_incident(random):
    table = quiet(12_000, random)
    told, events = story(table.assign(tenure=table["tenure"] * 30), quiet(8000, random))
    assert told == [("opened", "quality", 0), ("resolved", "quality", 0)]
    assert of_type(events, "incident_opened")[0]["regions"][0]["column"] == "tenure"


@pytest.mark.soak
def test_an_old_change_does_not_hide_a_new_one(random):
    told, events = story(
        planted(quiet(9000, random), random), old_and_loyal(planted(quiet(9000, random), random), random)
    )
    assert told == [("opened", "concept", 0), ("opened", "concept", 1)]
    assert "age" in of_type(events, "incident_opened")[1]["regions"][0]["rule"]


def test_a_doubled_effect_is_a_new_incident_that_supersedes_the_old(random):
    told, events = story(
        old_and_loyal(quiet(10_000, random), random, 0.25), old_and_loyal(quiet(8000, random), random, 0.95)
    )
    assert told == [("opened", "concept", 0), ("opened", "concept", 1), ("resolved", "concept", 0)]
    assert of_type(events, "incident_resolved")[0]["superseded_by"] == of_type(events, "incident_opened")[1]["incident"]


def test_not_judged_never_resolves_an_incident(random):
    told, events = story(planted(quiet(6000, random), random), quiet(12_000, random).assign(label=None))
    assert of_type(events, "window")[-1]["drift"]["concept"]["p_value"] is None
    assert [entry for entry in told if entry[1] == "concept"] == [("opened", "concept", 0)]
