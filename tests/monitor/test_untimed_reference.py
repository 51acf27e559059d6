"""A shuffled training table without times as the reference of a stream that has nights and spells."""

import numpy as np
import pandas as pd
import pytest

from driftwatch import Monitor, compare
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.settings import EngineSettings
from driftwatch.table.frames import rows_of
from tests.tables import causes, of_type

START = 1_700_006_400


def days_and_nights(random, days, per_day, changed_from=np.inf):
    hours = np.sort(random.uniform(0, 24 * days, int(days * per_day)))
    hour, size = (hours % 24).astype(int), len(hours)
    night, plan, x = (hour < 6) | (hour > 21), random.choice(list("abcd"), size), random.normal(size=size).round(2)
    odds = -2 + 1.2 * night + 0.8 * x + 2 * ((hours > 24 * changed_from) & (plan == "a"))
    channel = np.where(random.random(size) < 0.25 + 0.4 * night, "web", "shop")
    label = random.random(size) < 1 / (1 + np.exp(-odds))
    return pd.DataFrame(
        {"hour": hour, "channel": channel, "plan": plan, "x": x, "y": label, "at": START + hours * 3600}
    )


def training_table(random):
    return days_and_nights(random, 7, 2000).drop(columns="at").sample(frac=1, random_state=random)


def opened_in(events):
    return [(each["kind"], each["regions"][0]["rule"], each["row"]) for each in of_type(events, "incident_opened")]


@pytest.mark.soak
def test_under_a_window_by_rows_nights_open_no_incident_from_the_second_day_and_a_change_does(random):
    monitor = Monitor("y", time="at", reference=training_table(random), window=3500)
    opened = opened_in(monitor.update_many(days_and_nights(random, 4, 14_000, changed_from=3)))
    opened = [each for each in opened if each[2] > 14_000 or each[0] == "concept"]
    assert opened and all(kind == "concept" and row > 3 * 14_000 for kind, _, row in opened)
    assert "plan = a" in opened[0][1]


@pytest.mark.soak
def test_the_first_day_replaces_a_window_that_is_a_part_of_a_daily_rhythm(random):
    monitor = Monitor("y", time="at", reference=training_table(random).drop(columns="hour"))
    events = monitor.update_many(days_and_nights(random, 4, 30_000, changed_from=3).drop(columns="hour"))
    (resized,) = of_type(events, "window_resized")
    assert resized["window"] == {"span": "1d", "hop": "2h"} and 30_000 < resized["row"] < 40_000
    ((kind, rule, row),) = [each for each in opened_in(events) if each[2] > resized["row"]]
    assert kind == "concept" and "plan = a" in rule and row > 3 * 30_000
    assert len(monitor.incidents) == 1


@pytest.mark.parametrize(("per_day", "columns"), [(12_000, ["plan", "x", "at"]), (3000, ["plan", "channel", "at"])])
def test_a_window_stays_by_rows_without_a_rhythm_or_if_it_holds_a_day(per_day, columns, random):
    monitor = Monitor(time="at", reference=training_table(random)[columns[:-1]])
    events = monitor.update_many(days_and_nights(random, 3, per_day)[columns])
    assert of_type(events, "window") and not of_type(events, "window_resized")


def test_the_first_hours_of_a_window_of_a_day_open_an_incident_only_for_a_broken_column(random):
    monitor = Monitor("y", time="at", reference=training_table(random).drop(columns="hour"), window="1d")
    events = monitor.update_many(days_and_nights(random, 2, 20_000).drop(columns="hour").assign(plan=None))
    assert [(kind, row < 10_000) for kind, _, row in opened_in(events)] == [("quality", True)]


def test_a_promoted_table_without_times_gets_a_window_of_a_day(random):
    pipeline = Pipeline(EngineSettings(label="y", time="at"), "the stream")
    pipeline.start(None)
    (first,) = [e for e in pipeline.add(rows_of(days_and_nights(random, 7.1, 17_000))) if e.type == "reference_ready"]
    _, events = pipeline.promote_table("monitor", False, rows_of(training_table(random)), "a file")
    assert (first.details["window"]["span"], events[-1].details["window"]["span"]) == ("6h", "1d")


def test_rows_in_the_order_of_their_hours_do_not_differ_from_shuffled_ones(random):
    monitor = Monitor("y", time="at", reference=training_table(random), window={"span": "1d", "hop": "1d"})
    windows = of_type(monitor.update_many(days_and_nights(random, 4, 12_000)), "window")
    assert np.median([each["drift"]["covariate"]["p_value"] for each in windows]) > 0.01


def test_a_field_for_the_hour_does_not_hide_a_shift_in_another(random):
    stream = days_and_nights(random, 5, 12_000).drop(columns="y")
    stream.loc[3 * 12_000 :, "x"] += 0.4
    monitor = Monitor(time="at", reference=training_table(random).drop(columns="y"), window="1d")
    ((kind, rule, row),) = opened_in(monitor.update_many(stream))
    assert kind == "covariate" and "x " in rule and row > 3 * 12_000


@pytest.mark.parametrize(("is_shuffled", "found"), [(True, False), (False, True)])
def test_a_dry_spell_is_stuck_only_if_the_reference_s_order_says_so(is_shuffled, found, random):
    def weather(hours):
        warmth = np.sin(np.arange(hours * 50) / 150) + random.normal(0, 0.2, hours * 50)
        return pd.DataFrame(
            {"warmth": warmth, "rain": random.integers(1, 9, len(warmth)) * (random.random(len(warmth)) < 0.1)}
        )

    before, after = weather(120), weather(80).assign(rain=0)
    before = before.sample(frac=1, random_state=random) if is_shuffled else before
    assert ("quality" in causes(compare(before, after))) == found
