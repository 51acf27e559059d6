"""Every stage passes the same checks."""

from contextlib import closing
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwatch.errors import InputError
from driftwatch.monitor.joins.label_lookup import LabelLookup
from driftwatch.monitor.joins.labels import LabelJoin
from driftwatch.monitor.joins.responses import ResponseJoin
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES, Stage, StreamBatch, through
from driftwatch.monitor.stages.filter import Filter
from driftwatch.store.codec import decode, encode
from driftwatch.store.records import StageRecord
from driftwatch.store.sqlite import scratch_database
from driftwatch.store.state_file import StateFile
from driftwatch.store.waiting import SqliteWaitingRoom
from driftwatch.table.filters import Match
from driftwatch.table.frames import rows_of
from tests.golden.runs import Run

SIZE = 600
_numbers = np.arange(SIZE)
TABLES = {
    RECORDS: pd.DataFrame({"key": _numbers, "at": 10**9 + _numbers, "size": _numbers % 7, "unused": 1}),
    OUTCOMES: pd.DataFrame({"key": _numbers, "at": 10**9 + _numbers + 5, "y": _numbers % 3, "unused": 1}),
    RESPONSES: pd.DataFrame({"key": _numbers, "at": 10**9 + _numbers + 1, "p": _numbers / SIZE, "unused": 1})[::-1],
}
SETTINGS = EngineSettings(label="y", time="at", outcomes={"key": "key", "time": "at", "wait": "60s"})
#: For each stage, what makes one from a waiting room, which outlasts a restart.
EXAMPLES = {
    Filter: lambda room: Filter({"size": Match(min=2)}, lambda *_: None),
    LabelJoin: lambda room: LabelJoin(SETTINGS, room, b"secret"),
    ResponseJoin: lambda room: ResponseJoin(EngineSettings(prediction="p", responses={"key": "key"}), room, b"secret"),
    LabelLookup: lambda room: LabelLookup(SETTINGS.outcomes, "y", rows_of(TABLES[OUTCOMES]), "the table"),
}
stages = pytest.mark.parametrize("make", EXAMPLES.values(), ids=[each.__name__ for each in EXAMPLES])


def new_room():
    return SqliteWaitingRoom(scratch_database())


def cells_of(rows):
    columns = {name: rows.categories(name).lookup(str, "").tolist() for name in rows.columns if name != "unused"}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def handed_on(make, cuts=(), restarts=False):
    """The rows that come out on each stream."""
    room = new_room()
    stage, streams = make(room), {}
    for start, end in pairwise([0, *sorted(cuts), SIZE]):
        for stream in stage.inputs:
            rows = rows_of(TABLES[stream][start:end])
            for batch in through([stage], StreamBatch(stream, rows)):
                streams.setdefault(batch.stream, []).extend(cells_of(batch.rows))
        if restarts and (record := stage.to_record()):
            stage = make(room)
            stage.restore(decode(encode(record), StageRecord))
    return streams


def test_every_stage_has_an_example_here_and_a_name_of_its_own():
    assert set(Stage.__subclasses__()) == set(EXAMPLES)
    assert len({stage.name for stage in EXAMPLES}) == len(EXAMPLES)


@stages
def test_neither_batching_nor_restarts_nor_empty_batches_change_what_it_hands_on(make):
    whole = handed_on(make)
    assert all(len(rows) > SIZE / 2 for rows in whole.values())

    @settings(max_examples=8)
    @given(st.lists(st.integers(0, SIZE), max_size=6), st.booleans())
    def check(cuts, restarts):
        assert handed_on(make, cuts, restarts) == whole

    check()


@stages
def test_it_needs_no_field_that_it_does_not_want(make):
    stage = make(new_room())
    for stream in stage.inputs:
        rows = rows_of(TABLES[stream], lambda name, stream=stream: name == "at" or stage.wants(stream, name))
        handed = list(stage.process(StreamBatch(stream, rows)))
    last = handed[-1].stream
    assert sum(len(batch.rows) for batch in handed if batch.stream == last) == len(handed_on(make)[last])
    assert not any(stage.wants(stream, "unused") for stream in stage.inputs)


@stages
def test_another_stream_passes_it_by(make):
    batch = StreamBatch("another", rows_of(TABLES[RECORDS]))
    assert list(through([make(new_room())], batch)) == [batch]


@stages
def test_rows_without_its_fields_pass_or_are_refused_by_name(make):
    try:
        handed = list(make(new_room()).process(StreamBatch(RECORDS, rows_of(TABLES[RECORDS][["at"]]))))
    except InputError as error:
        assert 'no field "key"' in str(error)
    else:
        assert [batch.stream for batch in handed] == [RECORDS]


def test_a_state_with_an_unknown_stage_is_refused_by_name_and_is_not_called_damaged(monkeypatch):
    with closing(StateFile(None)) as file:
        with monkeypatch.context() as newer:
            newer.setattr(LabelJoin, "name", "newer_join")
            Run("late", file).go_to(0.01)
        with pytest.raises(InputError, match='the stage "newer_join", which this driftwatch lacks'):
            Run("late", file, 0.01)
