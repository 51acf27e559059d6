import sqlite3
from contextlib import closing

import numpy as np
import pytest

from benchmarks import streams
from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.runtime.config_changes import settings_record
from driftwatch.runtime.publisher import Publisher
from driftwatch.runtime.session import Session
from driftwatch.sources.demo import DemoTopics
from driftwatch.store.records import FORMAT, SessionRecord
from driftwatch.store.state_file import StateFile
from driftwatch.table.frames import rows_of
from tests.golden.files import stored_states
from tests.tables import drifting, of_type, planted

ROWS = {"reference": 2000, "window": {"rows": 1000, "hop": 500}}
SAMPLE = MonitorSettings(
    name="sample", topic="t", label="label", time="at", features=["plan", "tenure", "autopay"], **ROWS
)


def state_of(pipeline):
    return SessionRecord(settings_record(pipeline.settings), True, b"", pipeline.to_record(), {}, {})


def sample_stream():
    return rows_of(drifting(np.random.default_rng(0), 3000, 3000))


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(ROWS, marks=pytest.mark.soak),
        {
            "reference": {"rows": 2000, "renew": "when_stable"},
            "window": 1000,
            "prediction": "guess",
            "model_version": "model",
        },
        {"group_by": "autopay", **ROWS},
        pytest.param({}, marks=pytest.mark.soak),
    ],
)
def test_saving_and_loading_or_evicting_rows_after_every_batch_changes_no_event(tmp_path, random, settings):
    days = list(streams.cyclic(700, 20, random))
    days[12:] = [planted(day, random, 1.0).assign(extra=1) for day in days[12:]]
    batches = [rows_of(day.assign(guess="stayed", model=f"v{number // 8}")) for number, day in enumerate(days)]
    settings = MonitorSettings(name="m", topic="t", label="label", time="at", ignore=["hour"], **settings)
    unbroken, expected, events = Pipeline(settings, "t"), [], []
    resting, shelf = Pipeline(settings, "t"), StateFile(None)
    for batch in batches:
        expected += (own := [event.to_dict() for event in unbroken.add(batch)])
        assert [event.to_dict() for event in resting.add(batch)] == own
        shelf.save(state_of(resting), [], 0)
        shelf.evict_chunks()
        resting.free_memory()
        with closing(StateFile(tmp_path / "m.db")) as file:
            pipeline = Pipeline(settings, "t")
            if saved := file.load():
                pipeline.restore(saved.pipeline)
            events += [event.to_dict() for event in pipeline.add(batch)]
            file.save(state_of(pipeline), [], 0)
    assert events == expected and of_type(events, "incident_opened")


def test_past_concepts_lose_an_ignored_column_and_end_with_the_retention(tmp_path, monkeypatch):
    def past_under(**changes):
        settings = SAMPLE.model_copy(update=changes)
        with closing(StateFile(tmp_path / "m.db")) as file:
            session = Session(settings, file, DemoTopics(0, endless=False).source, Publisher(None, None))
            if not changes:
                session.announce(session.pipeline.add(sample_stream()))
            session.save()
            past = file.load().pipeline.groups["sample"]["only"].past
            return [set(each.chunk.load().columns) for each in past]

    (columns,) = past_under()
    assert past_under(ignore=(*SAMPLE.ignore, "autopay")) == [columns - {"autopay"}] != [columns]
    monkeypatch.setattr("time.time", lambda: 4e9)
    assert past_under(retention=86_400) == []


def flip_a_byte_in_the_rows(path):
    with closing(sqlite3.connect(path)) as database:
        (blob,) = database.execute("SELECT rows FROM chunks ORDER BY length(rows) DESC").fetchone()
    content = bytearray(path.read_bytes())
    content[content.index(blob[-40:-20])] ^= 1
    path.write_bytes(content)


def raise_the_format(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b""), "is damaged.*Put a backup in its place"),
        (lambda path: path.write_bytes(b"no database" * 500), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:30_000]), "is damaged"),
        (flip_a_byte_in_the_rows, "is damaged"),
        (raise_the_format, "Run the newer driftwatch"),
    ],
)
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_damaged_or_newer_file_is_refused_and_left_as_it_is(tmp_path, number, spoil, message):
    path = tmp_path / "m.db"
    path.write_bytes(stored_states(number)[0]["recurring"])
    spoil(path)
    content = path.read_bytes()
    with pytest.raises(InputError, match=message):
        StateFile(path).load()
    assert path.read_bytes() == content
