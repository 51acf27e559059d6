"""Requests meet their responses in either order, and labels then meet each row."""

from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.model import scored
from benchmarks.payloads import FORMATS, batches_of, requests_of, responses_of
from driftwatch import Monitor
from driftwatch.errors import InputError
from driftwatch.monitor.joins.responses import ROWS_PER_WAIT, ResponseJoin
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.stages.base import RECORDS, RESPONSES, StreamBatch
from driftwatch.sources.kafka.first_messages import LoggedMessage
from driftwatch.store.codec import decode, encode
from driftwatch.store.records import StageRecord
from driftwatch.store.sqlite import scratch_database
from driftwatch.store.waiting import SqliteWaitingRoom
from driftwatch.table.frames import rows_of
from tests.models import noise_in
from tests.payloads.logs import cells_of
from tests.tables import of_type

START, OWN = 1_700_000_000, FORMATS["open_inference, a tensor a column"]
SIZES = {"reference": 1500, "window": {"rows": 1000, "hop": 500}}


class Join:
    """A join of flat records, which can be restarted from its stored state."""

    def __init__(self, is_timed=True, rows_per_wait=ROWS_PER_WAIT, **own):
        self.rows_per_wait = rows_per_wait
        responses = {"wait": "60s", **({"time": "at"} if is_timed else {}), **own}
        self.settings, self.database = (
            EngineSettings(time="at", prediction="p", responses=responses),
            scratch_database(),
        )
        self.stage, self.rows = self._new(), []

    def _new(self):
        return ResponseJoin(
            self.settings, SqliteWaitingRoom(self.database).for_responses(), b"secret", self.rows_per_wait
        )

    def restart(self):
        record, self.stage = decode(encode(self.stage.to_record()), StageRecord), self._new()
        self.stage.restore(record)

    def add(self, stream, records):
        self.take(self.stage.process(StreamBatch(stream, rows_of(records))))

    def take(self, batches):
        self.rows += [row for batch in batches for row in cells_of(batch.rows, ["id", "p"])]

    @property
    def stored_responses(self):
        return self.database.execute("SELECT count(*) FROM responses").fetchone()[0]


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 80), st.booleans()), max_size=25), st.integers(0, 50))
def test_any_order_of_reading_gives_each_request_the_response_within_its_wait(turns, seed):
    random, size = np.random.default_rng(seed), 200
    requests = pd.DataFrame({"id": np.arange(size), "at": START + 5 * np.arange(size)})
    delays = random.choice([-20, 0, 1, 30, 61, 200, np.nan], size)
    responses = requests.assign(at=requests["at"] + delays, p=random.random(size)).dropna().sort_values("at")
    left = {RECORDS: requests, RESPONSES: responses}
    join = Join()
    for is_request, count, restarts in [*turns, (True, size, False), (False, size, False)]:
        stream = RECORDS if is_request else RESPONSES
        join.add(stream, left[stream][:count])
        left[stream] = left[stream][count:]
        join.restart() if restarts else None
    join.take(join.stage.give_up(join.stage.mark))
    assert join.rows == [[at, responses["p"][at] if delays[at] <= 60 else None] for at in range(size)]
    assert (join.stage.status.unanswered, join.stage.status.waiting) == ((~(delays <= 60)).sum(), 0)


def test_an_answered_request_goes_on_at_once_and_an_unanswered_one_when_the_responses_have_passed_it():
    join = Join()
    join.add(RECORDS, [{"id": n, "at": START + 20 * n} for n in range(40)])
    join.add(RESPONSES, [{"id": n, "at": START + 20 * n, "p": n} for n in range(24) if n != 1])
    assert join.rows == [[0, 0]]
    join.add(RESPONSES, [{"id": 24, "at": START + 20 * 24, "p": 24}])
    assert join.rows == [[n, None if n == 1 else n] for n in range(25)] and not join.stored_responses


def test_a_few_responses_from_a_fast_clock_end_no_wait():
    join = Join()
    for n in range(60):
        join.add(RECORDS, [{"id": n, "at": START + n}])
        join.add(RESPONSES, [{"id": n, "at": START + n + 300 * (30 <= n < 33), "p": 1}])
    join.take(join.stage.give_up(join.stage.mark))
    assert join.stage.status.unanswered == 3


def test_a_request_without_a_time_lends_its_neighbours_no_longer_wait():
    join = Join()
    join.add(RESPONSES, [{"id": n, "at": START + 500, "p": 1} for n in range(3)])
    join.add(RECORDS, [{"id": 0, "at": START}, {"id": 1, "at": START}, {"id": 2}])
    join.take(join.stage.give_up(join.stage.mark))
    assert join.rows == [[0, None], [1, None], [2, 1]]


@pytest.mark.parametrize("lost", [RECORDS, RESPONSES])
def test_without_times_it_recovers_from_a_long_outage_of_either_side(lost):
    join = Join(is_timed=False, rows_per_wait=100)
    for start in range(0, 2000, 50):
        for stream in (RECORDS, RESPONSES):
            if stream != lost or not 200 <= start < 1000:
                join.add(
                    stream, pd.DataFrame({"id": range(start, start + 50)} | ({"p": 1} if stream == RESPONSES else {}))
                )
    assert [row for row in join.rows if row[0] >= 1000] == [[n, 1] for n in range(1000, 2000)]


def test_a_key_that_many_requests_share_within_the_wait_is_refused():
    Join().add(RECORDS, [{"id": n % 600, "at": START + n} for n in range(3000)])
    with pytest.raises(InputError, match='many requests have the same "id"'):
        Join().add(RECORDS, [{"id": n % 600, "at": START + n / 20} for n in range(3000)])


def test_it_is_a_problem_if_most_requests_have_never_had_an_answer():
    join = Join()
    join.add(RESPONSES, [{"id": n, "at": START, "p": 1} for n in range(0, 500, 5)])
    join.add(RECORDS, [{"id": n, "at": START} for n in range(496)])
    join.take(join.stage.give_up(join.stage.mark))
    assert "most requests get no response" in join.stage.status.problem


def test_the_messages_own_id_and_each_rows_own_serve_where_a_loggers_does_not():
    headers = [("x-request-id", b"of the proxy")]
    monitor = Monitor(payload="mlflow", responses={"key": "message.id"}, prediction="predictions")
    monitor.update(LoggedMessage(b'{"id": "a", "inputs": [[1, 2]]}', None, headers, np.nan))
    monitor.update({"id": "a", "predictions": [0.5], "error": None})
    by_row = Monitor(payload="mlflow", responses={}, prediction="p")
    by_row.update_many([{"dataframe_records": [{"id": 1, "x": 2}, {"id": 2, "x": 3}]}])
    by_row.update_many([{"predictions": [{"id": n, "p": 0.5}]} for n in (2, 1)])
    for each in (monitor, by_row):
        each.stop_waiting()
        assert (each.unanswered, each.skipped.get("error_response")) == (0, None)


def test_on_one_topic_a_response_of_another_format_is_no_rejection_and_a_request_without_rows_is_one():
    monitor = Monitor(payload={"rows": "items"}, responses={"payload": "mlflow"}, prediction="predictions")
    monitor.update_many(
        [{"id": 1, "items": [{"x": 1}]}, {"id": 1, "predictions": [0.5]}, {"id": 2, "things": [{"x": 1}]}]
    )
    monitor.stop_waiting()
    assert (monitor.unanswered, +Counter(monitor.skipped)) == (0, {"no_rows": 1})


def test_an_id_that_is_used_again_gets_its_responses_in_turn():
    join = Join()
    join.add(RESPONSES, [{"id": "same", "at": START + n, "p": n} for n in range(3)])
    join.add(RECORDS, [{"id": "same", "at": START + n} for n in range(3)])
    assert join.rows == [["same", n] for n in range(3)]


def test_a_stray_time_on_either_side_costs_only_its_own_request():
    join, times = Join(), START + np.arange(30)
    for at in range(0, 30, 5):
        own = pd.DataFrame({"id": range(at, at + 5), "at": times[at : at + 5]})
        join.add(RECORDS, own.assign(at=own["at"].mask(own["id"] == 7, START + 10**7)))
        join.add(RESPONSES, own.assign(at=own["at"].mask(own["id"] == 19, START + 10**7), p=1))
    join.take(join.stage.give_up((20, 0)))
    assert join.rows == [[n, None if n in (7, 19) else 1] for n in range(30)]


def test_without_times_the_wait_is_counted_in_responses_and_spare_ones_are_forgotten():
    join, size = Join(is_timed=False, rows_per_wait=200), 100
    for start in range(0, 8 * size, size):
        ids = pd.DataFrame({"id": range(start, start + size)})
        join.add(RECORDS, ids[::4])
        join.add(RESPONSES, ids[1:].assign(p=1) if not start else ids.assign(p=1))
        assert bool(join.rows) == (start >= 2 * size)
    assert join.rows[:2] == [[0, None], [4, 1]] and len(join.rows) == 2 * size
    assert join.stored_responses <= 400


def test_no_more_rows_wait_than_max_waiting_and_a_run_without_answers_is_a_problem():
    join = Join(max_waiting=1000)
    join.add(RECORDS, [{"id": n, "at": START} for n in range(1500)])
    assert (join.stage.status.waiting, len(join.rows)) == (1000, 500)
    assert 'the latest 500 requests got no response with the same "id"' in join.stage.status.problem


def test_a_rise_in_unanswered_requests_is_a_problem_and_a_steady_share_is_none(random):
    join, ids = Join(), pd.DataFrame({"id": range(4000), "at": START + np.arange(4000)})
    answers = ids[random.random(4000) > np.where(ids["id"] < 3000, 0.05, 0.4)].assign(p=1)
    join.add(RESPONSES, answers)
    join.add(RECORDS, ids[:3000])
    assert join.stage.status.problem is None
    join.add(RECORDS, ids[3000:])
    assert "far more requests than usual" in join.stage.status.problem


def test_a_key_that_no_request_has_is_refused_by_name():
    with pytest.raises(InputError, match=r'responses\.key: no field "request_id".*"requestId"'):
        Join(key="request_id").add(RECORDS, [{"requestId": n, "at": START} for n in range(500)])


def test_requests_that_lose_their_answers_open_a_quality_incident_and_a_short_answer_is_none(random):
    table = scored(4000, random)
    monitor = Monitor("label", payload="open_inference", responses={}, prediction="score", **SIZES)
    answers = responses_of(table["score"], OWN, 20)
    answers[110::10] = [OWN.response([0.5] * 19, f"r{20 * at}") for at in range(110, 200, 10)]
    events = monitor.update_responses(answers) + monitor.update_many(requests_of(table.drop(columns="score"), OWN, 20))
    (opened,) = of_type(events + monitor.stop_waiting(), "incident_opened")
    assert (opened["kind"], opened["regions"][0]["rule"], monitor.unanswered) == ("quality", "score is missing", 9)


def labelled_run(table, outcomes_of, **own):
    """Sends requests of 20 rows without their labels, and then what `outcomes_of` makes of each batch."""
    outcomes = {"key": "id", "time": "known", "wait": "1h", **own}
    monitor = Monitor("label", payload="open_inference", time="at", outcomes=outcomes, **SIZES)
    events = monitor.update_many(requests_of(table.drop(columns="label"), OWN, 20))
    return events + monitor.update_outcomes([each for part in batches_of(table, 20) for each in outcomes_of(*part)])


def test_labels_meet_their_rows_as_a_list_by_their_place_or_by_a_key_of_their_own(random):
    late = scored(3000, random)
    table = pd.concat([scored(2000, random), noise_in(late, late["x"] > 0, random)], ignore_index=True)
    table = table.drop(columns="score").assign(at=START + table.index // 20 * 200)

    def singly(rows, key):
        return [{"id": key, "row": at, "label": y, "known": rows["at"].max()} for at, y in enumerate(rows["label"])]

    flat = Monitor("label", time="at", outcomes={"key": "id", "time": "known", "wait": "1h"}, **SIZES)
    expected = flat.update_many(table.drop(columns="label").assign(id=table.index))
    expected += flat.update_outcomes(table.assign(id=table.index, known=table["at"]))
    assert [each["kind"] for each in of_type(expected, "incident_opened")] == ["concept"]
    assert (
        labelled_run(
            table, lambda rows, key: [{"id": key, "label": rows["label"].to_numpy(), "known": rows["at"].max()}]
        )
        == expected
    )
    assert labelled_run(table, lambda *part: singly(*part)[::-1], place="row") == expected
    by_row = lambda rows, _: rows.assign(known=rows["at"]).to_dict("records")  # noqa: E731
    assert labelled_run(table.assign(order=table.index), by_row, key="order") == expected
    with pytest.raises(InputError, match=r"all rows of a batch have the same.*outcomes\.place"):
        labelled_run(table, singly)


def test_no_id_of_a_response_is_stored():
    with closing((join := Join()).database):
        join.add(RESPONSES, [{"id": "MARKED-ID", "at": START, "p": 1, "note": "MARKED-NOTE"}])
        assert join.stored_responses == 1 and "MARKED" not in "".join(join.database.iterdump())


def test_one_batch_among_single_requests_needs_no_place():
    monitor = Monitor("label", payload="mlflow", time="at", outcomes={"key": "id", "time": "at", "wait": "1h"})
    monitor.update_outcomes([{"id": n, "label": 1, "at": START} for n in range(50)])
    monitor.update_many([{"id": n, "at": START, "inputs": [[1, 2]] * (400 if n == 9 else 1)} for n in range(50)])
    assert not +Counter(monitor.skipped)
