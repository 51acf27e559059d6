import math

import numpy as np
import pandas as pd
import pytest

from driftwatch import Monitor
from driftwatch.errors import InputError
from driftwatch.sources.files import spreadsheets
from driftwatch.sources.files.settings import FileOptions
from driftwatch.sources.files.tables import read_batches, read_history
from driftwatch.table.frames import rows_of
from driftwatch.table.parsing.dates import moment_in
from driftwatch.table.parsing.times import times_in
from driftwatch.table.time_column import TimeColumn
from tests.tables import of_type, typed

DAYS = pd.date_range("2024-01-01", periods=60)
MONTHS = pd.date_range("2020-01-01", periods=60, freq="MS")
HOURS = pd.date_range("2024-01-01", periods=60, freq="427min")


def unix(times):
    return times.as_unit("s").astype("int64").tolist()


def history(folder, cells):
    pd.DataFrame({"x": 1, "AT": cells}).to_csv(folder / "a.csv", index=False)
    batches = read_history(
        folder / "a.csv", lambda: read_batches(folder / "a.csv", FileOptions()), ["at"], TimeColumn("at")
    )
    return np.concatenate([times_in(rows.column("at")) for rows in batches]).tolist()


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        *((text, "2024-01-02") for text in ("2 Jan 2024", "02-JAN-24", "Jan 2, 2024", "2024.1.2", "02JAN2024")),
        ("Tuesday, January 2nd, 2024", "2024-01-02"),
        ("2 Jan 2024 3:04 PM", "2024-01-02 15:04"),
        ("2024-01-02 12:04:05 am", "2024-01-02 00:04:05"),
        ("02/Jan/2024:15:04:05 +0100", "2024-01-02 14:04:05"),
        ("Tue, 02 Jan 2024 15:04:05 EST", "2024-01-02 20:04:05"),
        ("2024-01-02T15:04:05+01:00[Europe/Paris]", "2024-01-02 14:04:05"),
        ("2024-01-02T15:04Z[UTC]", "2024-01-02 15:04"),
        ("02-JAN-24 03.04.05.250000000 PM", "2024-01-02 15:04:05.25"),
        ("02-JAN-24 03.04.05 AM +01:00", "2024-01-02 02:04:05"),
        ("20240102T150405Z", "2024-01-02 15:04:05"),
    ],
)
def test_a_date_with_one_reading_is_read_by_itself(text, iso):
    assert moment_in(text) == pd.Timestamp(iso, tz="UTC").timestamp()


@pytest.mark.parametrize("text", ["01/02/2024", "13/02/2024", "24-01-02", "1.2.3", "31 Feb 2024", "1 market 20", ""])
def test_other_text_is_no_date_by_itself(text):
    assert math.isnan(moment_in(text))


def test_dates_with_named_months_are_no_feature():
    assert typed(pd.DataFrame({"on": DAYS[:5].strftime("%d %b %Y").tolist() * 20}))[0].left_out == {
        "on": "a date or time"
    }


@pytest.mark.parametrize(
    ("cells", "times"),
    [
        *((DAYS.strftime(layout), DAYS) for layout in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d")),
        *((HOURS.strftime(layout), HOURS) for layout in ("%m/%d/%Y %I:%M %p", "%d-%m-%Y %H:%M", "%Y%m%d%H%M%S")),
        (45292 + np.arange(60), DAYS),
        (19723 + np.arange(60), DAYS),
        (HOURS.strftime("%Y%m%d%H"), HOURS.floor("h")),
        (MONTHS.strftime("%Y%m"), MONTHS),
        ((45292 + np.arange(60) * 427 / 1440).round(8), HOURS),
    ],
)
def test_a_files_times_are_read_although_only_a_later_batch_shows_how(tmp_path, monkeypatch, cells, times):
    monkeypatch.setattr(spreadsheets, "FILE_BATCH_ROWS", 10)
    assert history(tmp_path, cells) == unix(times)


@pytest.mark.parametrize("start", [0, 19_723, 45_292, 240_301, 20_240_301])
def test_seconds_from_some_start_stay_seconds(tmp_path, monkeypatch, start):
    monkeypatch.setattr(spreadsheets, "FILE_BATCH_ROWS", 40)
    seconds = start + 203 * np.arange(100)
    assert history(tmp_path, seconds) == seconds.tolist()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (DAYS[:12].strftime("%d/%m/%Y"), "of the form ##/##/####, and no day over 12"),
        (DAYS.strftime("%y/%m/%d"), "of the form ##/##/##, and its year may be first or last"),
        ([*DAYS.strftime("%d/%m/%Y"), *DAYS.strftime("%m/%d/%Y")], "some with the month first"),
        *((DAYS.strftime(layout).astype(int), "dates of six digits") for layout in ("%y%m%d", "%d%m%y")),
        ((np.array(unix(HOURS)) + 62_135_596_800) * 10**7, "ticks of .NET"),
    ],
)
def test_dates_with_two_readings_are_refused_with_the_cause(cells, cause):
    with pytest.raises(InputError, match=cause):
        TimeColumn("at").read(rows_of(pd.DataFrame({"at": cells})))


@pytest.mark.filterwarnings("error")
def test_a_huge_number_is_no_time_and_gives_no_warning(tmp_path):
    assert np.array_equal(history(tmp_path, [*unix(DAYS), 1e308]), [*unix(DAYS), np.nan], equal_nan=True)


def test_a_reference_file_is_read_like_a_file_for_replay(tmp_path):
    pd.DataFrame({"Y": "a", "AT": DAYS.strftime("%d/%m/%Y")}).to_csv(tmp_path / "a.csv", index=False)
    for reference in ({"file": tmp_path / "a.csv"}, pd.DataFrame({"y": "a", "at": 45292 + np.arange(60)})):
        assert Monitor("y", time="at", reference=reference).update_many([])[0]["until"] == "2024-02-29T00:00:00Z"


def test_a_monitor_keeps_the_spelling_and_answers_at_the_same_record():
    def ready(layout):
        monitor = Monitor(time="at", reference="4d", window="2d")
        times = pd.date_range("2024-03-30", periods=300, freq="30min").strftime(layout)
        records = [{"at": at, "x": n % 7} for n, at in enumerate(times)]
        monitor.update_many(records[:100])
        return [
            (n, e["time"])
            for n, each in enumerate(records[100:])
            for e in of_type(monitor.update(each), "reference_ready")
        ]

    assert ready("%d/%m/%Y %H:%M") == ready("%Y%m%d%H%M") == ready("%Y-%m-%dT%H:%M") != []


@pytest.mark.parametrize("batch", [1, 300])
def test_a_monitor_refuses_records_that_come_newest_first(batch):
    records = [{"at": at, "x": n % 7} for n, at in enumerate(np.repeat(unix(DAYS[:10]), 30).tolist())][::-1]
    monitor = Monitor(time="at", reference="4d", window="2d")
    with pytest.raises(InputError, match="newest first"):
        for start in range(0, len(records), batch):
            monitor.update_many(records[start : start + batch])


@pytest.mark.parametrize("order", [-np.arange(1200), np.arange(1200) * 487 % 1200], ids=["backwards", "shuffled"])
def test_a_monitor_warns_of_hours_that_are_out_of_order(order):
    with pytest.warns(UserWarning, match="oldest first"):
        Monitor(time="at").update_many(pd.DataFrame({"at": 1.7e9 + 30 * order, "x": order % 7}))
