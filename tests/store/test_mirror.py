from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwatch.errors import InputError
from driftwatch.store import mirror
from driftwatch.store.mirror import PAGE_BITS, PIECE_BYTES, MirroredState, Pieces
from driftwatch.store.records import FORMAT
from tests.golden.files import stored_states


def restored(topic, folder):
    """`topic` is a list of keys and values, to which further changes go."""
    pieces = Pieces(folder)
    for key, value in topic:
        pieces.note(key, value)
    return MirroredState("recurring", pieces, topic.extend)


def tables(file):
    return {table: file.database.execute(f"SELECT rowid, * FROM {table}").fetchall() for table in PAGE_BITS}


STEPS = {
    "a large state": lambda file, random: file.save({"x": random.randbytes(3 * PIECE_BYTES)}, [], 0),
    "events": lambda file, random: file.save({}, [{"n": random.random()}] * 2, 0),
    "sent": lambda file, random: file.mark_sent(random.randrange(6)),
    "outcomes": lambda file, random: file.room.add_partners([(n, random.random(), 0.0, "a") for n in range(1500)]),
    "forgotten": lambda file, random: file.room.forget_partners(random.random()),
    "retired": lambda file, _: file.database.execute(
        "REPLACE INTO past_references VALUES ('m', 'only', 1, 0, '', x'')"
    ),
    "undone": lambda file, _: file.database.rollback(),
    "cleared": lambda file, _: file.clear(),
}


@given(st.lists(st.sampled_from([*STEPS, "moved"]), max_size=10), st.randoms(use_true_random=True))
def test_the_topic_holds_what_the_cache_does_also_once_it_is_compacted(tmp_path, steps, random):
    topic = []
    file = restored(topic, tmp_path)
    for step in (*steps, "moved"):
        if step != "moved":
            STEPS[step](file, random)
            continue
        file.mark_sent(0)
        assert all(len(value or b"") <= PIECE_BYTES for _, value in topic)
        topic[:] = [(key, value) for key, value in dict(topic).items() if value is not None]
        with closing(file) as old:
            file = restored(topic, tmp_path)
            assert tables(file) == tables(old)
    file.close()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_damaged_or_newer_state_is_refused(tmp_path, monkeypatch, number):
    topic = [(key, value) for key, value in stored_states(number)[1] if key.startswith(b"recurring/")]
    with pytest.raises(InputError, match=r"is damaged.*cluster forget"):
        restored([(key, value[:-1]) for key, value in topic], tmp_path)
    with pytest.raises(InputError, match="is damaged"):
        restored(
            [(key, value) for key, value in topic if key != next(k for k, _ in topic if b"chunks" in k)], tmp_path
        ).load()
    with monkeypatch.context() as newer:
        newer.setattr(mirror, "FORMAT", FORMAT + 1)
        restored(topic, tmp_path).save({}, [], 0)
    with pytest.raises(InputError, match="Run the newer driftwatch"):
        restored(topic, tmp_path)
