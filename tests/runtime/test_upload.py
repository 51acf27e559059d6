"""A table on its way from `reference promote --file` to the monitor."""

import asyncio
import tracemalloc
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from driftwatch.config.models import MonitorSettings
from driftwatch.monitor import reference_table
from driftwatch.outputs.settings import AlertSettings, HttpSettings
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.outputs.web.app import web_app
from driftwatch.outputs.web.directory import MonitorDirectory
from driftwatch.runtime.control import control
from driftwatch.store import upload
from driftwatch.table.columns import Numbers
from driftwatch.table.rows import Rows, concatenate, unknown_stamps

TOKEN = "the-token-that-changes"


def batches(random, count):
    return (Rows({"x": Numbers(random.random(20_000))}, unknown_stamps(20_000)) for _ in range(count))


def posted(parts):
    """Uploads to a daemon whose monitor answers with the size of the table that it is given."""
    session = SimpleNamespace(announce=list, pipeline=SimpleNamespace(promote_table=lambda *given: (len(given[2]), [])))
    worker = SimpleNamespace(
        settings=MonitorSettings(name="m", topic="t"),
        rows_for=lambda _, rows: rows,
        ask=lambda command: SimpleNamespace(result=lambda _: command(session)),
    )
    directory = MonitorDirectory(
        lambda: [Snapshot("m", "t", AlertSettings())], lambda *all: control(worker, None, *all)
    )
    transport = httpx.ASGITransport(web_app(HttpSettings(token=TOKEN), "", directory, lambda: True))

    async def body():
        for part in parts:
            yield part

    async def post():
        async with httpx.AsyncClient(transport=transport, headers={"authorization": f"Bearer {TOKEN}"}) as client:
            return await client.post("http://127.0.0.1/api/promote/m", content=body())

    return asyncio.run(post())


def test_an_upload_is_sampled_as_it_arrives_and_never_held_whole(random, monkeypatch):
    monkeypatch.setattr(reference_table, "REFERENCE_SAMPLE", 1000)
    parts = list(upload.frames_of(batches(random, 100)))
    posted(upload.frames_of(batches(random, 1)))  # loads what is imported on first use
    tracemalloc.start()
    answer, (_, peak) = posted(parts), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert answer.json() == 1000 and peak < sum(map(len, parts)) * 0.75


@pytest.mark.parametrize("damage", [lambda whole: whole[:-4], lambda whole: b"\xff" * len(whole)], ids=["cut", "junk"])
def test_a_damaged_upload_is_refused(random, damage):
    answer = posted([damage(b"".join(upload.frames_of(batches(random, 2))))])
    assert answer.status_code == 400 and "cannot read the table" in answer.json()["error"]


def test_a_large_batch_travels_in_small_frames(random, monkeypatch):
    monkeypatch.setattr(upload, "FRAME_CELLS", 3000)
    (table,) = batches(random, 1)
    frames = list(upload.batches_in(upload.frames_of([table])))
    assert max(map(len, frames)) <= 3000
    np.testing.assert_array_equal(concatenate(frames).numbers("x"), table.numbers("x"))
