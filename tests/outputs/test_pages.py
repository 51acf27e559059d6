"""The pages, the reports and /api tell the truth: every figure with its date, and none as current when it is not."""

import json
import re
import time

import duckdb
import numpy as np
import pandas as pd
import pytest

from driftwatch import InputError, Monitor, compare
from driftwatch.api.replay import Replay
from driftwatch.config.models import MonitorSettings
from driftwatch.outputs.metrics.exposition import exposition
from driftwatch.outputs.text.incident_record import record_text
from driftwatch.outputs.web.pages import replay_report
from driftwatch.runtime import commands
from driftwatch.table.frames import rows_of
from tests.fake_source import FakeTopic
from tests.pages import client_of, pages_and_answers, text_of
from tests.runtime.test_session import LATE, SMALL, caught_up, details, saved_events, session_on, topic_of
from tests.tables import of_type, payments, planted, quiet, turn

START = 1_700_000_000
WINDOWS = {"reference": 3000, "window": {"rows": 1500, "hop": 500}, "time": "at"}


def timed(*parts):
    table = pd.concat(parts, ignore_index=True)
    return table.assign(at=START + 60 * table.index)


def episode(random, rows=3000):
    """Quiet, the planted change, and quiet again."""
    return timed(quiet(4500, random), planted(quiet(rows, random), random, 0.9), quiet(4000, random))


def churn(region):
    return region["classes"]["current"]["churned"]


def tone_of(client, name):
    return re.search(rf'<a class="card edged (\w+)" href="./monitors/{name}"', client.get("/").text)[1]


@pytest.fixture(scope="module")
def resolved():
    """A session whose incident was acknowledged and has resolved, with that incident's id."""
    topic = topic_of(episode(np.random.default_rng(7)), end=7000)
    session = caught_up(session_on(topic, **WINDOWS))
    (incident,) = (each["incident"] for each in details(session)["incidents"])
    client = client_of(session)
    options = {"incident": incident, "by": "night <b>shift"}
    client.post("/api/ack/m", params={**options, "until": "3d", "reason": "a pricing test"})
    topic.end = len(topic.messages)
    session = caught_up(session_on(topic, caught_up(session).file, **WINDOWS))
    client_of(session).post("/api/note/m", params={**options, "text": "rolled back"})
    return session, incident


def test_a_resolved_incident_shows_its_worst_window_everywhere(resolved):
    session, incident = resolved
    client = client_of(session)
    (event,) = of_type(saved_events(session), "incident_resolved")
    record = client.get("/api/incidents", params={"id": incident}).json()
    for shown in (event, record, *details(session)["resolved_incidents"], *client.get("/api/incidents/m").json()):
        assert churn(shown["regions"][0]) > 0.85 and shown["as_of"]["row"] <= 7500 and shown["began"]["row"] < 5000
    assert (
        churn(record["at_opening"]["regions"][0])
        < churn(record["at_worst"]["regions"][0])
        == churn(event["regions"][0])
    )
    figure = f"{churn(event['regions'][0]):.1%}"
    for text in (
        text_of(client.get("/monitors/m")),
        text_of(client.get(f"/monitors/m?incident={incident}")),
        record_text(record, "duckdb"),
    ):
        assert figure in text


def test_an_ack_and_a_note_outlast_the_incident_with_who_said_them(resolved):
    session, incident = resolved
    client = client_of(session)
    record = client.get("/api/incidents/m", params={"id": incident}).json()
    assert of_type(saved_events(session), "incident_resolved")[0]["acknowledged"] == record["acknowledged"]
    kinds = [each["type"] for each in record["timeline"] if each["type"] != "incident_updated"]
    assert kinds == ["incident_opened", "acknowledged", "incident_resolved", "note"]
    for text in (record_text(record, "spark"), text_of(client.get(f"/monitors/m?incident={incident}"))):
        assert re.search("by night <b>shift until .*: a pricing test", text) and "shift: rolled back" in text
        assert "the change went away" in text
    assert "a pricing test" in text_of(client.get("/monitors/m"))


def test_a_person_can_pick_a_range_and_open_a_past_window(resolved):
    session, _ = resolved
    client, windows = client_of(session), of_type(saved_events(session), "window")
    history = client.get("/api/history/m", params={"since": windows[3]["time"], "until": windows[6]["time"]}).json()
    points = history["lanes"]["only"]
    assert [each["time"] for each in points] == [each["time"] for each in windows[3:7]]
    assert [each["affinity"]["joint"] for each in points] == pytest.approx(
        [each["affinity"]["joint"] for each in windows[3:7]], abs=1e-4
    )
    past = client.get("/api/windows/m", params={"number": points[-1]["window"]}).json()
    assert past["time"] == windows[6]["time"] and past["regions"][0]["rule"] == windows[6]["regions"][0]["rule"]
    text = text_of(client.get("/monitors/m", params={"window": points[-1]["window"], "feature": "tenure"}))
    assert "A past window" in text and "The latest window" not in text and "its distance from the reference" in text
    assert client.get("/api/windows/m?number=999").status_code == 404
    assert "since: must be a time" in text_of(client.get("/monitors/m?since=yesterday"))


def test_a_superseded_incident_keeps_its_own_figures(random):
    parts = (planted(quiet(5000, random), random, turned) for turned in (0, 0.3, 1))
    events = Monitor("label", **WINDOWS).update_many(timed(*parts))
    (old,) = (each for each in of_type(events, "incident_resolved") if "superseded_by" in each)
    assert (
        old["as_of"]["row"] <= 10_000 and churn(old["regions"][0]) < 0.8 and "hidden" not in old["regions"][0]["rule"]
    )


def test_the_sql_selects_the_rows_of_the_group_the_filter_and_the_times_from_nested_json(random, tmp_path):
    table = timed(quiet(12_000, random), planted(quiet(9000, random), random, 0.9))
    table = table.assign(city=random.choice(["東京", "Paris"], len(table)), live=random.random(len(table)) < 0.8)
    records = [{"user": {"tenure": each.pop("tenure")}, **each} for each in table.to_dict("records")]
    (path := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    session = caught_up(session_on(FakeTopic(records), group_by="city", where={"live": True}, **WINDOWS))
    client = client_of(session)
    (tokyo,) = (each for each in client.get("/api/monitors").json() if each.get("group", {}).get("value") == "東京")
    record = client.get("/api/incidents", params={"id": tokyo["incidents"][0]["incident"]}).json()
    (region,) = record["regions"]

    def selected(sql):
        return [at for (at,) in duckdb.sql(f"SELECT \"at\" FROM read_json('{path}') WHERE {sql} ORDER BY 1").fetchall()]

    own = table[(table["city"] == "東京") & table["live"] & (table["plan"] == "basic") & (table["tenure"] <= 14)]
    assert selected(region["sql"]) == own["at"].tolist()
    assert (
        selected(region["queries"]["duckdb"])
        == own["at"][own["at"] >= pd.Timestamp(record["began"]["time"]).timestamp()].tolist()
    )
    assert "city = 東京" in text_of(client.get("/")) and "city = 東京" in text_of(
        client.get(f"/monitors/{tokyo['name']}")
    )
    assert tone_of(client, "m") == "concept" and "2 open incidents in 2 of 2 groups" in text_of(
        client.get("/monitors/m")
    )


def test_an_open_incident_is_broken_down_by_any_column(random):
    table = timed(quiet(4500, random), planted(quiet(3000, random), random, 0.9))
    session = caught_up(session_on(topic_of(table.assign(shop=random.choice(["north", "south"], 7500))), **WINDOWS))
    client, incident = client_of(session), details(session)["incidents"][0]["incident"]
    answer = client.get("/api/breakdown/m", params={"incident": incident, "by": "shop"}).json()
    inside = table[-1500:].query("plan == 'basic' and tenure <= 14")
    assert sum(each["rows"]["current"] for each in answer["slices"]) == len(inside) and answer["since"]["row"] == 6000
    assert all(churn(each) > 0.8 for each in answer["slices"])
    assert "shop = north" in text_of(client.get(f"/monitors/m?incident={incident}&by=shop"))
    assert 'Did you mean "shop"' in text_of(client.get(f"/monitors/m?incident={incident}&by=shopp"))


def test_after_a_promote_no_old_figure_passes_for_current_and_history_stays(random):
    session = caught_up(session_on(topic_of(timed(quiet(6000, random))), **WINDOWS))
    client = client_of(session)
    before = client.get("/api/history/m").json()["lanes"]
    assert tone_of(client, "m") == "good" and "The latest window" in text_of(client.get("/monitors/m"))
    commands.promote_window(session, "m", False)
    text = text_of(client.get("/monitors/m"))
    assert "No window has been judged under this reference" in text and "latest window" not in text
    assert tone_of(client, "m") == "unknown" and "reference 2" in text
    assert client.get("/api/history/m").json()["lanes"] == before


def test_a_blind_monitor_has_no_green_card(random):
    topic = topic_of(timed(quiet(6000, random)))
    session = caught_up(session_on(topic, **WINDOWS))
    assert "card edged good" in client_of(session).get("/monitors/m").text
    topic.problem = "broker_unreachable", "no broker answers"
    page = client_of(session).get("/monitors/m")
    assert "card edged good" not in page.text and "These figures are not current: no broker answers" in text_of(page)
    assert details(session)["latest"]["outdated"] and details(session)["latest"]["row"] == 6000


def test_with_late_labels_each_window_has_its_own_dates_and_one_whose_labels_stopped_says_so(random):
    records, outcomes = payments(60, random, per_day=100)
    outcomes = outcomes.assign(known=records["at"] + 600).sort_values("known")
    labels = topic_of(outcomes[outcomes["known"] < records["at"][4500]])
    late = {"time": "at", "outcomes": {"topic": "o", "key": "key", "time": "known", "wait": "5d"}}
    session = caught_up(session_on(topic_of(records), labels=labels, **late))
    lanes, text = details(session)["lanes"], text_of(client_of(session).get("/monitors/m"))
    assert lanes["labelled"]["time"] < lanes["arrival"]["since"]["time"]
    assert lanes["labelled"]["outdated"] and not lanes["arrival"]["outdated"]
    for title, own in (
        ("latest window, as it arrived", lanes["arrival"]),
        ("last window that has its labels", lanes["labelled"]),
    ):
        assert re.search(rf"{title} {own['since']['time'][:10]} \S+ UTC to {own['time'][:10]}", text)
    assert "These figures are not current" in text


def test_the_fleet_page_shows_an_ack_an_expected_incident_and_a_size(random):
    table = timed(quiet(4500, random), planted(quiet(3000, random), random, 0.9))
    period = {"from": "2023-01-01", "until": "2024-01-01", "reason": "the sale", "kinds": ["concept"]}
    known = caught_up(session_on(topic_of(table), **WINDOWS))
    sale = caught_up(
        session_on(topic_of(table), name="sale", **WINDOWS, expected=[period | {"from": "2023-11-17T12:00"}])
    )
    (incident,) = details(known)["incidents"]
    commands.acknowledge(known, "m", incident["incident"], time.time() + 60, "we know")
    client = client_of(known, sale)
    text = text_of(client.get("/"))
    assert "we know" in text and "Expected: the sale" in text and re.search(r"\d% of all rows", text)
    assert re.search(r"Made 20\d\d-\d\d-\d\d \d\d:\d\d UTC", text) and "the sale" in text_of(
        client.get("/monitors/sale")
    )


def test_a_monitor_that_rejects_a_third_of_its_messages_is_not_green(random):
    records = quiet(4000, random).to_dict("records")
    session = caught_up(session_on(FakeTopic([each if at % 10 > 2 else "not_json" for at, each in enumerate(records)])))
    client = client_of(session)
    assert details(session)["state"] == "watching" and tone_of(client, "m") == "blind"
    assert all("30% of the recent messages were rejected" in text_of(client.get(path)) for path in ("/", "/monitors/m"))


def test_a_replay_report_has_every_incident_and_window(random, monkeypatch):
    monkeypatch.setattr("driftwatch.monitor.journal.MAX_CLOSED_INCIDENTS", 1)
    monkeypatch.setattr("driftwatch.monitor.journal.MAX_CHART_POINTS", 2)
    monkeypatch.setattr("driftwatch.outputs.history.charts.MAX_POINTS", 12)
    table = timed(episode(random, 2000), planted(quiet(2000, random), random, 0.9), quiet(3500, random))
    replay = Replay(MonitorSettings(**SMALL | WINDOWS), "the file", keeps_history=True)
    events = [each.to_dict() for each in replay.run([rows_of(table)])]
    (view,), ended = replay.views(), of_type(events, "incident_resolved")
    text = text_of(replay_report([view], "title"))
    assert len(ended) == 2 and all(
        each["incident"] in text and f"{churn(each['regions'][0]):.1%}" in text for each in ended
    )
    assert sum(each["windows"] for each in view["history"]["lanes"]["only"]) == len(of_type(events, "window"))
    assert "A point is the mean of up to 8 windows" in text


def colours_in(report):
    return re.findall(r'<li><i class="key" style="background: ([^"]+)"></i>', report.partition("</ul>")[0])


def test_many_classes_have_a_colour_each_and_their_figures_in_print(random):
    before, after = (quiet(4000, random).assign(label=random.choice(list("abcdefgh"), 4000)) for _ in range(2))
    result = compare(
        before,
        after.assign(label=turn(after, after["plan"] == "basic", random)["label"].replace("churned", "a")),
        "label",
    )
    report, shares = result.to_html(), result.regions[0].classes
    assert colours_in(report) == [*(f"var(--class{at})" for at in range(5)), "var(--before)"]
    for colour in re.findall(r"--class\d: #(\w{6})", report):
        assert np.ptp(list(bytes.fromhex(colour))) > 80, f"{colour} is a grey"
    assert f"a {shares.reference['a']:.1%} → {shares.current['a']:.1%}" in text_of(report)


def test_the_ranges_of_a_quantity_go_from_light_to_dark(random):
    before, after = (quiet(3000, random).assign(label=random.normal(100, 10, 3000)) for _ in range(2))
    result = compare(before, after.assign(label=after["label"] + 15 * (after["plan"] == "basic")), "label")
    shades = [int(re.search(r"(\d+)%", each)[1]) for each in colours_in(result.to_html())]
    bounds = [float(name.split()[-1]) for name in result.regions[0].classes.reference][:-1]
    assert len(shades) > 2 and shades == sorted(set(shades)) and bounds == sorted(bounds)


def test_a_report_names_each_cell_explains_the_affinities_and_has_no_row_zero(random):
    result = compare(quiet(3000, random), planted(quiet(3000, random), random, 0.9), "label", redact=["tenure"])
    report = result.to_html()
    cells = re.findall(r"<rect [^>]*><title>(.*?):", report)
    assert len(cells) == len(result.cells) and all(re.search(r"&lt;|&gt;| = | in ", each) for each in cells)
    assert any("tenure" in each for each in cells) and not any(re.search(r"tenure \S+ \d", each) for each in cells)
    text = text_of(report)
    assert "P(A,C) is how alike" in text and "agreement is the share of the rows" in text
    assert "row 0" not in text and "Which columns moved" in text


@pytest.mark.parametrize(
    ("path", "token", "status", "words"),
    [
        ("/monitors/n", None, 404, "No such monitor"),
        ("/", "wrong", 401, "needs a token"),
        ("/monitors/m?incident=x", None, 404, "No incident is called x"),
    ],
)
def test_an_unknown_monitor_or_a_wrong_token_gets_a_page_and_the_api_gets_json(resolved, path, token, status, words):
    client, headers = client_of(resolved[0]), {"authorization": f"Bearer {token}"} if token else {}
    page = client.get(path, headers=headers)
    assert (page.status_code, page.headers["content-type"][:9]) == (status, "text/html") and words in text_of(page)
    assert "error" in client.get("/api/monitors/n", headers=headers).json()


def test_ignoring_the_column_of_an_open_incident_erases_it_and_gives_no_rows():
    topic = topic_of(episode(np.random.default_rng(7)), end=7000)
    session = caught_up(session_on(topic, **WINDOWS))
    (incident,) = details(session)["incidents"]
    column = incident["regions"][0]["conditions"][0]["column"]
    assert incident["began"]["time"] <= incident["opened"]["time"]
    session = caught_up(session_on(topic, session.file, ignore=[column], **WINDOWS))
    client = client_of(session)
    assert "the same inputs now end differently" in text_of(client.get("/monitors/m"))
    assert column not in [each["name"] for each in client.get("/api/windows/m?number=1").json()["features"]]
    record = client.get("/api/incidents", params={"id": incident["incident"]}).json()
    opening = record["timeline"][0]
    assert record["began"] == incident["began"]
    assert re.search(rf"{column} \S+ <hidden>", opening["regions"][0]["rule"])
    with pytest.raises(InputError, match="whose rows are known"):
        commands.locate_rows(session, "m", incident["incident"])


def test_a_range_counts_back_from_the_latest_record_after_the_clock_was_set_back(random):
    table = timed(quiet(12_000, random))
    table.loc[3000:6999, "at"] += 400 * 86_400
    points = client_of(caught_up(session_on(topic_of(table), time="at"))).get("/api/history/m?since=30d").json()
    rows = [each["row"] for each in points["lanes"]["only"]]
    assert rows[-1] > 11_000 and all(each["time"] < "2024" for each in points["lanes"]["only"])


@pytest.mark.parametrize("prediction", ["said", {"score": "p", "classes": ["cancer", "flu", "healthy"]}], ids=str)
def test_a_redacted_label_does_not_show_through_the_prediction(prediction, random):
    classes = ["cancer", "flu", "healthy"]
    table = timed(quiet(3000, random)).assign(label=random.choice(classes, 3000))
    outputs = random.choice(classes, 3000) if prediction == "said" else random.dirichlet([1, 1, 1], 3000).tolist()
    table["said" if prediction == "said" else "p"] = outputs
    slices = ["said"] * (prediction == "said")
    session = caught_up(session_on(topic_of(table), prediction=prediction, redact=["label"], slices=slices, time="at"))
    texts = [json.dumps(saved_events(session)), exposition(session.snapshots(), None, ""), *pages_and_answers(session)]
    assert '"prediction"' in texts[0] and not [found for each in texts for found in re.findall(".{30}cancer", each)]


def test_a_numeric_slice_is_the_same_in_each_window_and_in_both_lanes(random):
    session = caught_up(session_on(topic_of(timed(quiet(6000, random))), slices=["income"], time="at"))
    windows = [each for each in of_type(saved_events(session), "window") if not each["provisional"]]
    assert len(windows) > 3 and len({tuple(own["rule"] for own in each["slices"]) for each in windows}) == 1
    records, outcomes = payments(100, random, 100)
    late = caught_up(session_on(topic_of(records), labels=topic_of(outcomes), slices=["income"], **LATE))
    assert [bool(each["classes"]) for each in details(late)["latest"]["slices"]] == [True] * 10


def test_an_event_with_many_slices_and_classes_fits_into_a_message(random):
    columns = {f"type{n}": random.choice([f"T{n}" for n in range(25)], 9000) for n in range(10)}
    table = quiet(9000, random).assign(label=random.choice([f"class {n}" for n in range(60)], 9000), **columns)
    session = caught_up(session_on(topic_of(table), slices=list(columns), reference=5000, window={"rows": 4000}))
    event = of_type(saved_events(session), "window")[-1]
    assert {each["column"] for each in event["slices"]} == set(columns) and len(json.dumps(event)) < 200_000


def test_a_slice_of_one_entity_has_no_outcomes(random):
    tables = [quiet(3000, random).assign(who=random.integers(0, 300, 3000)) for _ in range(2)]
    tables = [each.assign(desk=np.where(each.who < 3, "small", "large")) for each in tables]
    slices = compare(*tables, "label", entity="who", slices=["desk"]).slices
    assert {each.value: each.classes is not None for each in slices} == {"large": True, "small": False}
    with pytest.raises(InputError, match="is the entity"):
        compare(*tables, "label", entity="who", slices=["who"])
