"""Records with wrong times steer no clock, and those far out of their time are not judged as current."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from driftwatch import Monitor
from driftwatch.api.replay import Replay
from driftwatch.config.models import MonitorSettings
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.stages.base import OUTCOMES
from driftwatch.monitor.windows.clock import Clock
from driftwatch.monitor.windows.time_gate import TimeGate
from driftwatch.store.state_file import StateFile
from driftwatch.table.frames import rows_of
from driftwatch.table.parsing.durations import DAY, HOUR
from driftwatch.table.rows import Rows, unknown_stamps
from tests.soak import IS_SOAK
from tests.store.test_state_file import state_of
from tests.tables import planted, quiet

START, YEAR, PER_DAY = 1_700_006_400, 365 * DAY, 700
COLUMNS = ["label", "plan", "tenure"]
BY_ROWS = {"reference": 3000, "window": {"rows": 1000, "hop": 500}}


def stream(random, days=16, changed_from=11, per_day=PER_DAY):
    table = quiet(days * per_day, random)[COLUMNS]
    table = pd.concat([table[: changed_from * per_day], planted(table[changed_from * per_day :], random, 0.9)])
    return table.assign(at=START + np.arange(len(table)) * DAY / per_day)


def changed_events(random, days, first_day):
    """Gives events that would open an incident if they were judged."""
    return planted(stream(random, days, days), random, 1.0).assign(at=lambda own: own["at"] + first_day * DAY)


def steady(first_day, days, per_day=PER_DAY):
    return START + first_day * DAY + np.arange(round(days * per_day)) * DAY / per_day


def gated(*times, sets_aside=True):
    """Gives a gate that has been through some times, those that it passed, and those that a clock had to go back to."""
    times, gate = np.concatenate(times), TimeGate(sets_aside)
    parts = list(gate.admit(Rows({}, unknown_stamps(len(times))).stamped(time=times)))
    clock, went_back = Clock(), []
    for rows, time in parts:
        if time is not None and time < clock.now:
            clock, went_back = Clock(time), [*went_back, time]
        clock.read(rows.times)
    return gate, np.concatenate([rows.times for rows, _ in parts]), went_back


def with_strays(table, places, times, random):
    """Puts further, ordinary records with these times before the rows at some places."""
    strays = quiet(len(times), random)[COLUMNS].assign(at=times).set_axis(np.asarray(places) - 0.5)
    return pd.concat([table, strays]).sort_index(kind="stable").reset_index(drop=True)


def pipeline_of(room=None, **settings):
    own = {"label": "label", "time": "at", "window": {"span": "2d", "hop": "1d"}} | settings
    pipeline = Pipeline(MonitorSettings(name="m", topic="t", **own), "t", room=room)
    pipeline.start()
    return pipeline


def story(events):
    """Lists the references and the incidents that open or resolve, each with its day."""
    own = (each for each in events if each.type not in ("window", "incident_updated"))
    return [(each.type, each.to_dict().get("kind"), round((each.time - START) / DAY)) for each in own]


def replayed(table, **settings):
    pipeline = pipeline_of(**settings)
    return pipeline, story(pipeline.add(rows_of(table)))


def incidents_of(table):
    """Gives the story after the reference, which strays that are less than a day off may move by as much."""
    (_, _, day), *incidents = replayed(table)[1]
    assert abs(day - 7) <= 1
    return incidents


CLEAN = [("reference_ready", None, 7), ("incident_opened", "concept", 13)]


def test_the_stream_without_wrong_times_has_one_incident(random):
    pipeline, told = replayed(stream(random))
    assert told == CLEAN and not pipeline.skips


@pytest.mark.parametrize("seed", range(6) if IS_SOAK else (0, 3, 4))
def test_a_hundredth_of_the_records_with_any_times_at_all_change_no_incident(seed):
    random = np.random.default_rng(seed)
    table = stream(random)
    run = [1, 3, 10, 37, 112, 4][seed]
    places = random.integers(len(table), size=len(table) // 100 // run).repeat(run)
    places[: run * (seed % 2)] = 0
    offsets = random.choice([-1, 1], len(places)) * 10 ** random.uniform(3, 9.2, len(places))
    offsets = offsets if seed in (0, 5) else offsets[::run].repeat(run)
    strayed = with_strays(table, places, table["at"].to_numpy()[places] + offsets, random)
    assert incidents_of(strayed) == incidents_of(table)


@pytest.mark.parametrize("seed", range(24) if IS_SOAK else [7])
def test_a_run_of_a_thousand_records_with_any_time_changes_no_incident(seed):
    """In the long form they are a hundredth of the stream."""
    random = np.random.default_rng(seed)
    table = stream(random, per_day=(per_day := 6250 if IS_SOAK else PER_DAY))
    place = [random.integers(len(table)), random.integers(4000), 0][seed % 3]
    offset = (1 if seed % 4 < 3 else -1) * 10 ** random.uniform(3, 9.2 if seed % 2 else 6.5)
    times = table["at"].iloc[place] + offset + np.arange(1000) * random.choice([0, DAY / per_day])
    assert incidents_of(with_strays(table, [place] * 1000, times, random)) == incidents_of(table)


@pytest.mark.parametrize(
    ("place", "count", "offset"),
    [
        *[(6000, 3, 20 * DAY), (6000, 300, YEAR), (6000, 1000, 20 * DAY), (2000, 1000, YEAR)],
        *[(0, 3, -START + 1e6), (0, 3, -200 * DAY), (0, 300, -3 * DAY), (0, 1000, -YEAR), (0, 300, 10 * DAY)],
    ],
)
def test_a_run_of_wrong_times_is_counted_and_changes_nothing(place, count, offset, random):
    table = stream(random)
    pipeline, told = replayed(with_strays(table, [place] * count, [table["at"][place] + offset] * count, random))
    reference = pipeline.status("m").reference
    assert told == CLEAN and reference["span"] == "7d" and reference["rows"] == pytest.approx(7 * PER_DAY, abs=2)
    assert pipeline.skips["out_of_time"] == pytest.approx(count, abs=2 * (place == 0))


def test_a_stream_that_begins_in_the_future_comes_back(random):
    assert replayed(with_strays(stream(random), [0] * 5, [START + 50 * YEAR] * 5, random))[1] == CLEAN


@pytest.mark.parametrize("settings", [{}, BY_ROWS], ids=["by time", "by rows"])
@pytest.mark.parametrize("first_day", [-365, 2])
def test_old_events_that_are_replayed_are_counted_and_set_aside(first_day, settings, random):
    table, old = stream(random, 12, 12), changed_events(random, 6, first_day)
    pipeline, told = replayed(pd.concat([table[:6500], old, table[6500:]]), **settings)
    assert [each[0] for each in told] == ["reference_ready"]
    assert pipeline.skips == {"out_of_time": len(old)} and pipeline.status("m").rows == len(table)


def test_a_replay_among_live_records_is_set_aside_and_they_are_not():
    live, old = steady(10, 1), steady(3, 4)
    gate, passed, _ = gated(steady(0, 10), np.column_stack([old.reshape(-1, 4), live]).ravel())
    assert np.array_equal(passed, steady(0, 11)) and gate.set_aside == len(old)


def shuffled(times, batches, random):
    return np.concatenate([random.permutation(each) for each in np.split(times, batches)])


DISORDERS = {
    "a shuffled table": lambda random: shuffled(steady(0, 300, 30), 1, random),
    "a sorted table, and a shuffled one": lambda random: [*steady(0, 10), *shuffled(steady(0, 10), 1, random)],
    "a table that is grouped by shop": lambda _: np.tile(steady(0, 900, 1), 5),
    "unsorted days": lambda random: [*steady(0, 3), *shuffled(steady(3, 14), 14, random)],
    "unsorted weeks": lambda random: [*steady(0, 3), *shuffled(steady(3, 28), 4, random)],
    "days that come newest first": lambda _: steady(0, 10).reshape(10, -1)[:, ::-1].ravel(),
    "a partition that is three days late": lambda _: [*steady(0, 10), *steady(7, 3), *steady(10, 1)],
}


@pytest.mark.parametrize("name", DISORDERS)
def test_ordinary_disorder_is_neither_a_replay_nor_a_wrong_leap(name, random):
    gate, _, went_back = gated(DISORDERS[name](random), sets_aside="table" not in name)
    assert not gate.set_aside and not went_back


@pytest.mark.parametrize("lag", [0.2, 9])
def test_two_sources_that_take_turns_on_different_clocks_do_not_swing_the_clock(lag):
    turns = np.stack([steady(lag, 9, 2000).reshape(-1, 300), steady(0, 9, 2000).reshape(-1, 300)], axis=1)
    gate, _, went_back = gated(turns.ravel())
    assert not gate.set_aside and len(went_back) <= 1


@pytest.mark.parametrize(
    "before", [(steady(0, 8), steady(36, 6)), ([0.0] * 3, steady(36, 6)), (steady(0, 40, 100), steady(68, 8, 100))]
)
def test_a_silence_that_has_been_borne_out_lets_no_replay_take_over_the_clock(before):
    old = steady(-32, 5) + before[1][-1] - START
    gate, _, went_back = gated(*before, old)
    assert not went_back and gate.set_aside == len(old)


@pytest.mark.parametrize("ahead", [DAY / 2, 3 * DAY, 15 * DAY, YEAR])
def test_the_gate_comes_back_from_a_leap_of_any_length_and_loses_no_record(ahead):
    before, after = steady(0, 9, 6000), steady(9, 1, 6000)
    gate, passed, went_back = gated(before, np.full(1500, after[0] + ahead), after)
    assert went_back == [after[0]] and np.array_equal(passed[-len(after) :], after) and not gate.set_aside


@pytest.mark.parametrize("count", [1000, 1500])
def test_drift_is_found_after_a_long_run_that_is_two_weeks_ahead(count, random):
    table = stream(random)
    pipeline, told = replayed(with_strays(table, [6000] * count, [table["at"][6000] + 15 * DAY] * count, random))
    assert told == CLEAN
    assert pipeline.skips["out_of_time"] == pytest.approx(count, abs=2)  # a clock follows from the third on


@pytest.mark.parametrize(("per_day", "wait"), [(30, 2), (1, 8)])
def test_a_trickle_after_a_silence_is_believed_once_it_has_gone_on_for_long_enough(per_day, wait):
    before, trickle = steady(0, 10, 2000), steady(13, 20, per_day)
    assert gated(before, trickle[: wait * per_day - 1])[0].held_rows == wait * per_day - 1
    assert np.array_equal(gated(before, trickle[: wait * per_day + 2])[1][len(before) :], trickle[: wait * per_day + 2])


def test_a_run_that_outnumbers_a_stream_s_first_rows_does_not_take_its_clock_back():
    gate, _, went_back = gated(steady(0, 1, 300), np.zeros(1000), steady(1, 4, 300))
    assert not went_back and gate.set_aside == 1000


def test_strays_that_span_a_long_time_are_not_believed_for_that(random):
    for strays in steady(400, 3, 200), START + YEAR + np.append(0, random.uniform(0, YEAR, 599)):
        gate, passed, _ = gated(steady(0, 300, 200), strays, steady(300, 4, 200))
        assert gate.set_aside == 600 and passed.max() < START + YEAR


def test_a_leap_that_was_believed_is_taken_back_when_the_stream_returns(random):
    table = stream(random, 22, 17)
    table.loc[6000:7499, "at"] += YEAR
    assert replayed(table)[1] == [CLEAN[0], ("incident_opened", "concept", 19)]


def test_a_true_silence_is_believed_and_loses_no_record(random):
    table = stream(random)
    table.loc[8 * PER_DAY :, "at"] += 70 * DAY
    pipeline, told = replayed(table)
    assert told == [CLEAN[0], ("incident_opened", "concept", 83)] and pipeline.status("m").rows == len(table)


def test_a_promotion_accepts_a_clock_that_has_been_put_back_for_good(random):
    table = stream(random, 22, 17)
    table.loc[6000:, "at"] -= 52 * 7 * DAY
    pipeline, _ = replayed(table[:8000])
    pipeline.promote_table("m", False, rows_of(table[:4900]), "a table")
    assert story(pipeline.add(rows_of(table[8000:]))) == [("incident_opened", "concept", 19 - 52 * 7)]


@pytest.mark.parametrize(("tenant", "ahead"), [("a", DAY), ("a", 33 * DAY), ("new", 33 * DAY)])
def test_one_group_that_runs_ahead_silences_and_evicts_no_other(tenant, ahead, random):
    table = stream(random, 5, 5).assign(tenant=lambda own: np.where(own.index % 2, "a", "b"))
    strays = table[-3:].assign(at=table["at"].max() + ahead, tenant=tenant)
    pipeline, _ = replayed(pd.concat([table, strays]), group_by="tenant", max_groups=2 + (tenant == "new"))
    pipeline.add(rows_of(table[-3:].assign(tenant="another")))
    assert {"m/a", "m/b"} <= set(pipeline.names) and pipeline.silence_of("m/b") < HOUR


@pytest.mark.soak
@pytest.mark.parametrize(("stream_name", "count"), [(OUTCOMES, 1200), ("records", 1200)])
def test_late_labels_get_over_a_run_that_is_a_year_ahead(stream_name, count, random):
    table = stream(random, 24, 20).assign(key=lambda own: own.index)
    tables = {
        "records": table.drop(columns="label"),
        OUTCOMES: table[["key", "label"]].assign(known=table["at"] + HOUR),
    }
    tables[stream_name].loc[7000 : 7000 + count - 1, "known" if stream_name == OUTCOMES else "at"] += YEAR
    with closing(StateFile(None)) as file:
        pipeline = pipeline_of(file.room, outcomes={"topic": "o", "key": "key", "time": "known", "wait": "1d"})
        batches = ((name, own[at : at + 350]) for at in range(0, len(table), 350) for name, own in tables.items())
        told = story([event for name, own in batches for event in pipeline.add(rows_of(own), name)])
        labels = pipeline.status("m").labels
    assert [each for each in told if each[0] != "reference_ready"] == [("incident_opened", "concept", 22)]
    assert labels.trouble is None and labels.waiting < 2 * PER_DAY


@pytest.mark.parametrize("seed", range(100 if IS_SOAK else 8))
def test_what_passes_does_not_depend_on_batches_or_restarts(seed):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.choice([60.0, DAY, 30 * DAY], 3000, p=[0.995, 0.003, 0.002]))
    for start in random.integers(3000, size=12):
        times[start : start + random.choice([1, 5, 400])] += random.choice([np.nan, -YEAR, -7 * DAY, YEAR, DAY])
    rows = Rows({}, unknown_stamps(3000)).stamped(row=np.arange(3000), time=times)

    def passed(*ends):
        record, stamps, went_back = TimeGate(True).to_record(), [], []
        for start, end in zip((0, *ends), (*ends, None), strict=True):
            (gate := TimeGate(seed % 2 == 0)).restore(record)
            for part, back_to in gate.admit(rows.take(slice(start, end))):
                stamps.append(part.stamps.tobytes())
                went_back += [(part.stamps["row"][0], back_to)] if back_to else []
            record = gate.to_record()
        return b"".join(stamps), gate.set_aside, gate.held_rows, went_back

    whole = passed()
    assert passed(*np.sort(random.integers(3000, size=40))) == whole
    assert len(whole[0]) // rows.stamps.itemsize + sum(whole[1:3]) == 3000


def test_rows_that_wait_for_a_leap_outlast_a_restart(tmp_path, random):
    table = stream(random, 3, 3)
    table.loc[2 * PER_DAY :, "at"] += DAY
    pipeline, _ = replayed(table[: 2 * PER_DAY + 20])
    assert pipeline.status("m").rows == 2 * PER_DAY
    with closing(StateFile(tmp_path / "m.db")) as file:
        file.save(state_of(pipeline), [], 0)
        (pipeline := pipeline_of()).restore(file.load().pipeline)
        pipeline.add(rows_of(table[2 * PER_DAY + 20 :]))
    assert pipeline.status("m").rows == len(table)


def test_a_monitor_that_sets_many_records_aside_says_so(random):
    table = quiet(9000, random)[COLUMNS].assign(at=START + np.arange(9000) - YEAR * (np.arange(9000) >= 7500))
    with pytest.warns(UserWarning, match="oldest first"):
        (monitor := Monitor("label", time="at")).update_many(table)
    assert monitor.skipped["out_of_time"] > 1000


def test_a_replay_names_the_groups_and_rows_that_it_has_not_judged(random):
    table = stream(random, 10, 10).assign(tenant=lambda own: np.where(own.index < 200, "gone", "main"))
    table.loc[6000:6002, "at"] += YEAR
    replay = Replay(MonitorSettings(name="m", topic="t", label="label", time="at", group_by="tenant"), "the file")
    assert list(replay.run([rows_of(table)]))
    assert list(replay.unjudged()) == [
        "m/gone was not judged: its 200 rows fill no reference and window",
        "3 rows were not judged: out of time",
    ]


def test_any_number_of_last_year_s_records_at_the_start_do_not_become_the_reference(random):
    pipeline, told = replayed(pd.concat([changed_events(random, 3, -365), stream(random)], ignore_index=True))
    assert told == CLEAN and pipeline.skips["out_of_time"] == pytest.approx(3 * PER_DAY, abs=2)
