"""Every detector passes the same checks, and a new one needs nothing but its class and its entry in the list."""

import json
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest

from driftwatch.config.models import MonitorSettings
from driftwatch.detectors import checks
from driftwatch.detectors.comparison import Verdict
from driftwatch.detectors.registry import DETECTORS
from driftwatch.detectors.results import TestResult
from driftwatch.errors import InputError
from driftwatch.outputs.metrics.exposition import exposition
from driftwatch.outputs.text.results import comparison_text, event_text
from driftwatch.outputs.web.pages import comparison_report, fleet_page
from driftwatch.runtime.publisher import Publisher
from driftwatch.runtime.session import Session
from driftwatch.store.records import FORMAT
from driftwatch.store.state_file import StateFile
from tests import toys
from tests.fake_source import FakeTopic, sources_of
from tests.golden.files import golden, stored_states
from tests.golden.runs import Run
from tests.golden.scenarios import SCENARIOS
from tests.pages import client_of
from tests.tables import of_type

KINDS = [*DETECTORS, toys.SpreadDetector.kind]
SETTINGS = MonitorSettings(
    name="m", topic="t", label="label", prediction="score", reference=2000, window={"rows": 1000, "hop": 500}
)


def detector_of(kind, monkeypatch):
    if kind not in DETECTORS:
        toys.add_detector(monkeypatch)
    return DETECTORS[kind]


def stream_for(detector, random):
    """No drift, then the detector's own example of it, then none again."""
    calm, changed, again = (checks.drift_free_table(random, rows) for rows in (2500, 3500, 2500))
    return pd.concat(map(pd.DataFrame, (calm, detector.plant(changed, random), again))).to_dict("records")


def session_of(file, topic):
    return Session(SETTINGS, file, sources_of({"t": topic}), Publisher(None, None))


def events_in(file):
    return [json.loads(text) for _, text in file.unsent()]


@pytest.mark.parametrize("check", checks.CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("kind", KINDS)
def test_a_detector_passes_the_check(kind, check, monkeypatch):
    check(detector_of(kind, monkeypatch))


class Jumpy(toys.SpreadDetector):
    def test(self, samples):
        return super().test(replace(samples, sensitivity=replace(samples.sensitivity, level=0.2)))


class Blind(toys.SpreadDetector):
    def test(self, samples):
        return TestResult(Verdict(p_value=1.0))


class Forgetful(toys.SpreadDetector):
    State = None


class Brittle(toys.SpreadDetector):
    def test(self, samples):
        return super().test(samples) if "noise" in samples.pooled.schema.features else TestResult(Verdict())


@pytest.mark.parametrize(("check", "faulty"), list(zip(checks.CHECKS, (Jumpy, Blind, Forgetful, Brittle), strict=True)))
def test_each_check_fails_a_detector_with_its_fault(check, faulty, monkeypatch):
    monkeypatch.setitem(DETECTORS, faulty.kind, faulty())
    with pytest.raises(AssertionError):
        check(DETECTORS[faulty.kind])


@pytest.mark.parametrize("kind", KINDS)
def test_its_incident_opens_and_resolves_alike_with_a_restart_after_every_batch(kind, monkeypatch, random):
    topic = FakeTopic(stream_for(detector_of(kind, monkeypatch), random))
    unbroken, restarted = session_of(StateFile(None), topic), StateFile(None)
    for _ in range(0, len(topic.messages), topic.batch):
        for session in (unbroken, session_of(restarted, topic)):
            session.step()
            session.save()
    events = events_in(unbroken.file)
    assert events_in(restarted) == events
    for change in ("incident_opened", "incident_resolved"):
        assert [event["kind"] for event in of_type(events, change)].count(kind) == 1


def test_an_incident_without_a_box_shows_in_every_output(monkeypatch, random):
    topic = FakeTopic(stream_for(detector_of("spread", monkeypatch), random), end=5000, batch=5000)
    session = session_of(StateFile(None), topic)
    session.step()
    session.save()
    (opened,) = [event for event in of_type(events_in(session.file), "incident_opened") if event["kind"] == "spread"]
    assert opened["regions"] == [] and opened["findings"][0]["subject"] == "the spread of noise"
    (snapshot,) = session.snapshots()
    assert 'driftwatch_drift{monitor="m",kind="spread"} 1.0' in exposition([snapshot], None, "")
    latest = snapshot.details()["latest"]
    for text in (
        event_text(opened),
        event_text({**opened, "type": "incident_updated"}),
        comparison_text(latest),
        comparison_report(latest, "title"),
        client_of(session).get(f"/monitors/{snapshot.name}").text,
        fleet_page([snapshot.overview()]),
    ):
        assert "the spread of noise" in text


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_state_from_before_a_new_kind_opens_and_calls_that_kind_not_judged(number, monkeypatch, tmp_path):
    toys.add_detector(monkeypatch)
    (tmp_path / "m.db").write_bytes(stored_states(number)[0]["recurring"])
    with closing(StateFile(tmp_path / "m.db")) as file:
        (details,) = Run("recurring", file, SCENARIOS["recurring"].stored_at).view()["monitors"]
    (expected,) = golden("recurring")["when_stored"]["monitors"]
    assert [each["incident"] for each in details["incidents"]] == [each["incident"] for each in expected["incidents"]]
    assert details["latest"]["drift"]["spread"]["p_value"] is None


def test_a_state_with_an_unknown_kind_is_refused_by_name_and_is_not_called_damaged(monkeypatch, random):
    with monkeypatch.context() as newer:
        topic = FakeTopic(stream_for(detector_of("spread", newer), random), batch=5000)
        session = session_of(StateFile(None), topic)
        session.step()
        session.save()
    with pytest.raises(InputError, match='the kind of drift "spread", which this driftwatch lacks'):
        session_of(session.file, topic)
