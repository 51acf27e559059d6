"""Behaviour changes only on purpose, and what an earlier release stored goes on as if nothing had happened."""

import math
from contextlib import closing
from copy import deepcopy

import pytest

from driftwatch.detectors.registry import DETECTORS
from driftwatch.store.mirror import MirroredState, pieces_of
from driftwatch.store.records import FORMAT
from driftwatch.store.state_file import StateFile
from tests import toys
from tests.golden.files import golden, outputs_of, shown_when_stored, stored_states
from tests.golden.older_formats import (
    JUDGED_BY_THE_PAST,
    KEYS_WITHOUT_STATE,
    by_series,
    with_plain_sql,
    without,
    without_additions,
    without_courses_and_habits,
)
from tests.golden.runs import UNSENT, Run, fixed_clock_and_secret
from tests.golden.scenarios import SCENARIOS
from tests.soak import IS_SOAK

OLDER = range(1, FORMAT)
#: A topic holds the same tables as a file, so only `make bench` takes every scenario through one.
FEW = SCENARIOS if IS_SOAK else ("late", "groups", "promoted")
STORED = [("file", name) for name in SCENARIOS] + [("topic", name) for name in FEW]
#: Likewise for the formats in between, whose migrations a state of the first format passes too.
OLDER_STORED = [
    (number, kept_in, name)
    for number in OLDER
    for kept_in, name in STORED
    if name in shown_when_stored(number)["scenarios"]
    and (name in FEW or number == 1 or name not in shown_when_stored(1)["scenarios"])
]


@pytest.fixture(autouse=True)
def repeatable():
    with fixed_clock_and_secret():
        yield


def flat(value, path=""):
    """Each number and text under its path. A line of a scrape is a series and its number."""
    if isinstance(value, dict | list) and value:
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for step, part in parts for key, leaf in flat(part, f"{path}/{step}").items()}
    if isinstance(value, str) and value.startswith("driftwatch_"):
        series, number = value.rsplit(" ", 1)
        return {f"{path}/{series}": float(number)}
    return {path: value if isinstance(value, float) else repr(value)}


def is_close(found, expected):
    """Another processor sums in another order. Times are large, and must be exact."""
    if not isinstance(found, float) or not isinstance(expected, float) or expected > 1e9:
        return found == expected
    return math.isclose(found, expected, rel_tol=1e-5, abs_tol=1e-9)


def assert_same(found, expected):
    found, expected = flat(found), flat(expected)
    assert found.keys() == expected.keys()
    assert {path: (found[path], each) for path, each in expected.items() if not is_close(found[path], each)} == {}


def resumed(folder, number, kept_in, name):
    """Opens a stored state and runs it to the end. Gives its first view and unsent events, and all that follows."""
    files, topic = stored_states(number)
    if kept_in == "file":
        (folder / "state.db").write_bytes(files[name])
        file = StateFile(folder / "state.db")
    else:
        file = MirroredState(name, pieces_of([name], topic, folder)[name], list)
    with closing(file):
        run = Run(name, file, SCENARIOS[name].stored_at)
        opened = {"view": run.view(), "unsent": run.events()}
        run.go_to(1.0)
        events = run.events()
        assert events[:UNSENT] == opened["unsent"]
        return opened, {"events": events[UNSENT:], "view": run.view()}


def continuation_of(unbroken):
    return {"events": unbroken["events"][unbroken["stored"] :], "view": unbroken["at_the_end"]}


def assert_older_state_holds(number, name, opened, continuation, unbroken):
    """Compares an opened state with what its own release showed, and its continuation with today's unbroken run."""
    release = shown_when_stored(number)
    shown, new_kinds = release["scenarios"][name], DETECTORS.keys() - release["kinds"]
    view, opened = by_series(shown["view"]), with_plain_sql(opened) if number < 6 else opened
    assert_same(without_additions(by_series(without(opened["view"], new_kinds)), view), view)
    assert_same(opened["unsent"], shown["unsent"])
    keys = KEYS_WITHOUT_STATE.get(number, ())
    sides, unlike = (continuation, continuation_of(unbroken)), new_kinds | JUDGED_BY_THE_PAST.get(name, set())
    if number < 6:
        earlier = {
            each["incident"] for own in view["monitors"] for each in (*own["incidents"], *own["resolved_incidents"])
        }
        sides = [without_courses_and_habits(each, earlier) for each in sides]
    assert_same(*(without(each, unlike, keys) for each in sides))
    assert_same(*(without([e for e in each["events"] if "incident" in e], new_kinds, keys) for each in sides))


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_events_the_scrape_and_the_api_are_the_golden_ones(name):
    assert_same(outputs_of(name), golden(name))


@pytest.mark.parametrize(("kept_in", "name"), STORED)
def test_a_stored_state_opens_whole_and_goes_on_like_an_unbroken_run(tmp_path, kept_in, name):
    (opened, continuation), unbroken = resumed(tmp_path, FORMAT, kept_in, name), golden(name)
    unsent = unbroken["events"][: unbroken["stored"]][-UNSENT:]
    assert_same(opened, {"view": unbroken["when_stored"], "unsent": unsent})
    assert_same(opened, shown_when_stored(FORMAT)["scenarios"][name])
    assert_same(continuation, continuation_of(unbroken))


@pytest.mark.parametrize(
    ("number", "kept_in", "name"),
    OLDER_STORED,
)
def test_an_older_state_shows_all_that_it_did_and_goes_on_like_an_unbroken_run(tmp_path, number, kept_in, name):
    assert_older_state_holds(number, name, *resumed(tmp_path, number, kept_in, name), golden(name))


@pytest.mark.parametrize("name", [pytest.param("broken", marks=pytest.mark.soak), "late"])
@pytest.mark.parametrize("number", OLDER if IS_SOAK else [1])
def test_an_added_kind_of_drift_breaks_no_older_state(tmp_path, monkeypatch, number, name):
    toys.add_detector(monkeypatch)
    monkeypatch.setattr(toys.SpreadDetector, "column", "calls")
    (opened, continuation), unbroken = resumed(tmp_path, number, "file", name), outputs_of(name)
    with pytest.raises(AssertionError):  # the detector counts windows, and has missed those before the restart
        assert_same(continuation["events"], continuation_of(unbroken)["events"])
    assert_older_state_holds(number, name, opened, continuation, unbroken)


def test_an_older_state_may_gain_keys_and_differ_in_the_declared_ones_and_in_nothing_else(tmp_path, monkeypatch):
    outputs = resumed(tmp_path, 1, "file", "recurring")

    def holds(change):
        opened, continuation = deepcopy(outputs)
        change(opened["view"], continuation)
        try:
            assert_older_state_holds(1, "recurring", opened, continuation, golden("recurring"))
        except AssertionError:
            return False
        return True

    def move_the_floor(_, later):
        later["events"][-1]["affinity_floor"] = later["view"]["monitors"][0]["latest"]["affinity_floor"] = None
        later["view"]["scrape"] = [line for line in later["view"]["scrape"] if "_floor" not in line]

    assert holds(lambda view, _: view["monitors"][0].update(new=1))
    assert holds(lambda view, _: view["scrape"].insert(0, "driftwatch_new 1.0"))
    assert not holds(lambda view, _: view["monitors"][0].pop("records"))
    assert not holds(lambda view, _: view["monitors"][0]["incidents"].append({"kind": "prior"}))
    assert not holds(lambda view, _: view["scrape"].pop())
    assert not holds(lambda _, later: later["events"][-1]["drift"].pop("prior"))
    declared = {*KEYS_WITHOUT_STATE[1]} - {"affinity_floor"}
    monkeypatch.setitem(KEYS_WITHOUT_STATE, 1, tuple(declared))
    assert not holds(move_the_floor)
    monkeypatch.setitem(KEYS_WITHOUT_STATE, 1, (*declared, "affinity_floor"))
    assert holds(move_the_floor)
    assert not holds(lambda view, _: view["monitors"][0]["latest"].pop("affinity_floor"))
