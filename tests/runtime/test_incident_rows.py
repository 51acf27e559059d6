import csv
import io
import socket
import stat
from pathlib import Path
from threading import Thread

import pyarrow.parquet as pq
import pytest

from driftwatch.cli.incident_rows import rows as rows_command
from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.monitor.events import Extent
from driftwatch.monitor.group_names import GroupNames
from driftwatch.outputs import row_files
from driftwatch.outputs.settings import HttpSettings
from driftwatch.outputs.web.directory import RequestError
from driftwatch.outputs.web.download import Download
from driftwatch.runtime.cluster.peers import Peers
from driftwatch.runtime.incident_rows import rows_file
from driftwatch.sources import demo
from driftwatch.table.flattening import everything, rows_of_records

ALL = Extent((), None, None, {}, {})
OUTCOMES = {"topic": demo.OUTCOMES_TOPIC, "key": demo.KEY, "wait": demo.WAIT}
DEMO = MonitorSettings.model_validate({"name": "m", "topic": demo.TOPIC, "label": demo.LABEL, "outcomes": OUTCOMES})


def written(batches, is_csv):
    gathered, file = (
        row_files.RowFile((rows_of_records(each, packs=True) for each in batches), everything),
        io.BytesIO(),
    )
    gathered.write(file, is_csv)
    file.seek(0)
    return list(csv.DictReader(io.TextIOWrapper(file, "utf-8", newline=""))) if is_csv else pq.read_table(file)


def test_in_csv_what_a_spreadsheet_would_run_stays_text():
    formulas = ["=1+1", "+49 30", "-2+3", "@SUM(A1)", "\N{FULLWIDTH EQUALS SIGN}1"]
    records = [{"=name": cell, "\tn": -1.5, "id": -(2**62) - 1} for cell in [*formulas, "-3", "a;=b"]]
    lines = written([records], is_csv=True)
    assert [line["'=name"] for line in lines] == [*(f"'{cell}" for cell in formulas), "-3", "a;=b"]
    assert (lines[0]["'\tn"], lines[0]["id"]) == ("-1.5", str(-(2**62) - 1))
    assert written([records], is_csv=False)["=name"].to_pylist()[:5] == formulas


def test_a_column_has_the_type_that_all_batches_fit():
    first = {"whole": 1, "real": 1, "mixed": 1, "truth": True, "never": None, "_time": 5, "user": {"age": 3}}
    second = {"whole": 2**52, "real": 0.1, "mixed": "a", "late": "b"}
    table = written([[first], [second]], is_csv=False).drop_columns(["__partition", "__offset", "__time"])
    assert table.to_pydict() == {
        "whole": [1, 2**52],
        "real": [1.0, 0.1],
        "mixed": ["1", "a"],
        "truth": [True, None],
        "never": [None, None],
        "_time": [5, None],
        "user.age": [3, None],
        "late": [None, "b"],
    }
    assert str(table.schema.field("whole").type) == "int64"


def test_rare_fields_have_columns_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(row_files, "MAX_FILE_FIELDS", 151)
    table = written([[{"id": n, f"k{n}": n} for n in range(300)]], is_csv=False)
    assert table.num_columns == 151 + 3 and table["k149"].to_pylist() == [None] * 149 + [149] + [None] * 150


def test_the_demo_gives_its_past_without_disturbing_its_stream():
    topics = demo.DemoTopics(0, endless=True)
    live = topics.source(DEMO.topics["records"])
    given = [record[demo.KEY] for _ in range(30) for record in live.read(0).records]
    extent = ALL._replace(since=demo.START_TIME + 10 * demo.BATCH_SECONDS)
    download = rows_file(topics.source, DEMO, GroupNames(DEMO, b""), "m", extent, None, "parquet", None)
    content = b"".join(download)
    table = pq.read_table(io.BytesIO(content)).to_pydict()
    assert table[demo.KEY] == given[1000:] and download.size == len(content)
    assert set(table[demo.LABEL][:500]) == {"approved", "declined"} and None in table[demo.LABEL][-100:]
    assert live.read(0).records[0][demo.KEY] == given[-1] + 1


@pytest.mark.parametrize(("kind", "limit", "cause"), [("xlsx", None, "format"), ("csv", 0, "limit")])
def test_a_wrong_request_is_refused(kind, limit, cause):
    with pytest.raises(InputError, match=cause):
        rows_file(None, DEMO, GroupNames(DEMO, b""), "m", ALL, None, kind, limit)


def response(status, headers, content):
    lines = [f"HTTP/1.1 {status} -", *(f"{name}: {value}" for name, value in headers.items()), "connection: close"]
    return "\r\n".join([*lines, "", ""]).encode() + content


OWNER = response(200, {"content-type": "application/json"}, b'{"monitor": "m/north"}')
UNKNOWN = response(404, {"content-type": "application/json"}, b'{"error": "no such incident"}')
FILE = response(200, Download(iter([]), "text/csv", 6, "it lacks 東京").headers, b"a\n1\n2\n")


@pytest.fixture
def daemon():
    """Starts a server that gives some answers in turn. Gives its URL, and a list of the requests' first lines."""

    def start(*answers):
        server, requests = socket.create_server(("127.0.0.1", 0)), []

        def serve():
            with server:
                for answer in answers:
                    with server.accept()[0] as connection:
                        requests.append(connection.recv(65536).decode().partition(" HTTP")[0])
                        connection.sendall(answer)

        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        Thread(target=serve, daemon=True).start()
        return url, requests

    return start


def test_the_command_writes_a_private_file_and_says_what_it_lacks(daemon, tmp_path, capsys):
    url, requests = daemon(OWNER, FILE)
    rows_command("concept-1", path := tmp_path / "rows.csv", 2, url, None)
    assert requests == [
        "GET /api/incidents?id=concept-1",
        "POST /api/rows/m/north?incident=concept-1&format=csv&limit=2",
    ]
    assert path.read_bytes() == b"a\n1\n2\n" and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert capsys.readouterr().err == "driftwatch: it lacks 東京\n"


def test_the_command_writes_only_the_rows_to_standard_output(daemon, capsysbinary):
    rows_command("concept-1", Path("-"), None, daemon(OWNER, FILE)[0], None)
    assert capsysbinary.readouterr().out == b"a\n1\n2\n"


@pytest.mark.parametrize(
    ("name", "answers", "cause"),
    [
        ("old.csv", [OWNER, FILE[:-2]], "broke off"),
        ("old.csv", [UNKNOWN], "no such incident"),
        ("old.csv", [OWNER, response(200, {"content-type": "text/html"}, b"<p>Log in")], "no daemon answers"),
        ("rows.xlsx", [], "must end in"),
        ("absent/rows.csv", [], "No such file"),
    ],
)
def test_a_failure_leaves_the_folder_as_it_was(daemon, tmp_path, name, answers, cause):
    (old := tmp_path / "old.csv").write_text("old")
    with pytest.raises(InputError, match=cause):
        rows_command("concept-1", tmp_path / name, None, daemon(*answers)[0], None)
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"


def peers_at(*urls):
    owners = {f"m{number}": url for number, url in enumerate(urls)}
    return Peers(HttpSettings(), lambda: owners, lambda _: None, dict)


def test_a_replica_passes_a_file_on_and_finds_an_incident_elsewhere(daemon, monkeypatch):
    monkeypatch.setattr(Peers, "_poll_for_absent_monitors", lambda _: None)
    download = peers_at(url := daemon(FILE)[0])._request(url, "POST", "rows/m0", {}, None)
    assert (b"".join(download), download.size, download.note) == (b"a\n1\n2\n", 6, "it lacks 東京")
    broken = response(500, {}, b"")
    assert peers_at(*(daemon(each)[0] for each in (UNKNOWN, broken, OWNER))).incident("x") == {"monitor": "m/north"}
    assert peers_at(daemon(UNKNOWN)[0]).incident("x") is None
    with pytest.raises(RequestError, match="answered 500"):
        peers_at(daemon(UNKNOWN)[0], daemon(broken)[0]).incident("x")
