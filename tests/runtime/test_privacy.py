"""Nothing that may be a person's leaves a monitor or a command, and the token's holder can still learn what it was."""

import json
import logging
import re
import sys
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from driftwatch import Monitor, compare
from driftwatch.cli.main import main
from driftwatch.monitor.group_names import GroupNames
from driftwatch.monitor.settings import EngineSettings
from driftwatch.outputs.logs import JsonLines
from driftwatch.outputs.metrics.exposition import exposition
from driftwatch.outputs.text.commands import incidents_text, reference_text, revelation_text
from driftwatch.outputs.web.pages import fleet_page
from driftwatch.runtime import commands, time_range
from driftwatch.runtime.control import control
from driftwatch.table.frames import rows_of
from driftwatch.table.stored_masks import _mask_of
from tests.pages import pages_and_answers
from tests.runtime.test_session import caught_up, details, saved_events, session_on, topic_of
from tests.soak import IS_SOAK
from tests.tables import of_type

#: In a shape, each # becomes a digit, each ~ a hex digit and each ^ a letter.
SHAPES = [
    *("(4##) 5##-####", "079## ######", "+44 20 7### ####", "4##-##-####", "4###############", "37## ###### #####"),
    *("2001:db8:~~~~::~~~~:370:7334", "192.168.1#.1#", "~~:~~:~~:~~:~~:~~", "~~~~~~~~-~~~~-4~~~-a~~~-~~~~~~~~~~~~"),
    *("{first}.{last}@example.org", "{first} {last}", "{first}_{last}", "{last}", "cust-9###1", "198#0#1#"),
    *("sk_live_4^^3^^^^7^^^1^^^9^^^", "GB## WEST #### #### #### ##", "2# {last} Street", "X1#####1"),
]
FIRST_NAMES = ["Maria", "Kevin", "Angela", "Joshua", "Nicole", "Carlos"]
LAST_NAMES = ["Featherstonehaugh", "Gonzalez", "Nguyen", "Kowalski", "Petrov", "Rodriguez"]
ROLES = ("feature", "class", "group", "field", "version", "entity")
SMALL = {"reference": 300, "window": {"rows": 200, "hop": 200}}
WITH_ROLES = {
    "slices": ["note", "served_by"],
    "group_by": "desk",
    "model_version": "served_by",
    "entity": "who",
    **SMALL,
}


def values_of(shape, random):
    """Draws a value of the shape for each role."""
    alphabets = {"#": "123456789", "~": "0123456789abcdef", "^": "ABCDEFGHJKLMNpqrstuvwxyz"}
    filled = (re.sub(r"[#~^]", lambda mark: random.choice(list(alphabets[mark[0]])), shape) for _ in ROLES)
    names = zip(random.permutation(FIRST_NAMES), random.permutation(LAST_NAMES), strict=True)
    return {role: text.format(first=a, last=b) for role, text, (a, b) in zip(ROLES, filled, names, strict=True)}


def table_with(planted, random, rows=900):
    """From row 300 on, the rows with the planted feature get the planted class, and the planted field moves."""
    is_late, has_it = np.arange(rows) >= 300, random.random(rows) < 0.35
    return pd.DataFrame(
        {
            "note": np.where(has_it, planted["feature"], random.choice(["a", "b"], rows)),
            "label": np.where((is_late & has_it) | (random.random(rows) < 0.1), planted["class"], "ok"),
            f"scores.{planted['field']}": np.round(random.normal(size=rows) + is_late, 1),
            "desk": planted["group"],
            "served_by": planted["version"],
            "who": np.where(np.arange(rows) % 50, np.arange(rows).astype(str), planted["entity"]),
        }
    )


def outputs_of(session):
    snapshots = session.snapshots()
    own = [each.details() for each in snapshots if each.status]
    answers = [(commands.history(session, m["name"]), commands.promote_window(session, m["name"], True)) for m in own]
    return [
        json.dumps([saved_events(session), own, answers], ensure_ascii=False),
        exposition(snapshots, None, ""),
        fleet_page([each.overview() for each in snapshots]),
        incidents_text(own),
        *pages_and_answers(session),
        *map(reference_text, own),
    ]


def leaks(values, texts):
    """Finds values in the texts, also with their punctuation changed."""
    text = re.sub(r"[\W_]+", "_", "\n".join(texts))
    return [value for value in values if re.sub(r"[\W_]+", "_", value).strip("_") in text]


@pytest.mark.parametrize("seed", range(5 if IS_SOAK else 1))
@pytest.mark.parametrize("shape", SHAPES)
def test_a_personal_value_in_any_role_is_in_no_output_of_a_monitor_and_can_be_revealed(shape, seed, caplog):
    random = np.random.default_rng([seed, *shape.encode()])
    planted = values_of(shape, random)
    table = table_with(planted, random, 700)
    table[f"new.{planted['field']}"] = np.where(table.index > 300, 1, None)
    with caplog.at_level(logging.DEBUG, "driftwatch"):
        session = caught_up(session_on(topic_of(table), **WITH_ROLES))
    texts = [*outputs_of(session), *map(JsonLines().format, caplog.records)]
    assert not leaks(planted.values(), texts)
    assert 'kind="concept",rank="1",rule="note = <hidden>' in texts[1]
    revealed = revelation_text(commands.reveal(session, "m"))
    is_watched = len(session.snapshots()[1].details()["reference"]["features"]) == 2
    roles = ["feature", "class", "group", "version", *["field"] * is_watched]
    assert [role for role in roles if not leaks([planted[role]], [revealed])] == []


@pytest.mark.parametrize("shape", SHAPES if IS_SOAK else ["079## ######", "{first} {last}"])
def test_a_personal_value_in_any_role_is_in_no_output_of_a_command(shape, random, tmp_path, monkeypatch, capsys):
    planted = values_of(shape, random)
    table = table_with(planted, random, 700)
    monkeypatch.chdir(tmp_path)
    for name, part in {"all": table, "a": table[:300], "b": table[300:], "c": table.assign(label="new")}.items():
        part.to_csv(f"{name}.csv", index=False)
    monitor = {"name": "m", "topic": "t", "label": "label", **WITH_ROLES}
    for name, own in {"stream": monitor, "file": monitor | {"reference": {"file": "a.csv"}}}.items():
        (tmp_path / f"{name}.yaml").write_text(json.dumps({"kafka": {"bootstrap_servers": "k:1"}, "monitors": [own]}))
    for line, sign in {
        "compare a.csv b.csv --label label --html compare.html": "where note = <hidden>",
        "compare a.csv c.csv --label label --feature note": "the labels share no values",
        "compare a.csv b.csv --label churned": "The fields are: note",
        "replay all.csv --config stream.yaml --html replay.html": "where note = <hidden>",
        "init all.csv --label label": "3 values, 1 of them hidden",
        "check --config file.yaml": "1 of them hidden",
    }.items():
        monkeypatch.setattr(sys, "argv", ["driftwatch", *line.split()])
        with suppress(SystemExit):
            main()
        text = "".join(capsys.readouterr())
        assert sign in text and not leaks(planted.values(), [text]), line
    assert not leaks(planted.values(), [(tmp_path / name).read_text() for name in ("compare.html", "replay.html")])


PLAIN = {"feature": "gold", "class": "sick", "group": "north", "field": "risk", "version": "v7", "entity": "1"}


def test_redact_reaches_unsent_events_resolved_incidents_and_group_names_and_show_undoes_it(random):
    topic = topic_of(table_with(PLAIN, random, 800), end=700)
    session = caught_up(session_on(topic, **WITH_ROLES))
    commands.promote_window(session, "m/north", False)
    topic.end = 800
    caught_up(session)
    secrets = ["gold", "sick", "north", "v7"]
    assert leaks(secrets, outputs_of(session)) == secrets

    hidden = caught_up(session_on(topic, session.file, **WITH_ROLES, redact=["note", "label", "desk", "served_by"]))
    assert not leaks(secrets, outputs_of(hidden))
    group = hidden.snapshots()[1].details()
    assert "note = <hidden>" in [each["regions"][0]["rule"] for each in group["resolved_incidents"]]
    assert {each["monitor"] for each in saved_events(hidden)} == {group["name"]}
    assert [each["version"] for each in commands.history(hidden, group["name"])] == [2, 1]
    revealed = revelation_text(commands.reveal(hidden, "m"))
    assert f"{group['name']} is north" in revealed and "note = <hidden>\n  is note = gold" in revealed
    assert session_on(topic, session.file, **WITH_ROLES).pipeline.status("m/north").reference["version"] == 2


@pytest.mark.parametrize("field", ["agent", "desk"])
@pytest.mark.parametrize("values", [["Brown", "Gonzalez", "JS"], ["Gonzalez", "Nguyen", "JS", "Brown"]])
@pytest.mark.parametrize("batch", [1, 100])
def test_a_group_beside_people_is_hidden_in_any_order_and_keeps_its_name_over_a_restart(field, values, batch):
    topic = topic_of(pd.DataFrame({field: values, "x": 1, "label": "ok"}), batch=batch)
    session = caught_up(session_on(topic, group_by=field))
    names = session.pipeline.names
    assert len(names) == len(values) and not leaks(values, names)
    assert session_on(topic, session.file, group_by=field).pipeline.names == names


@pytest.mark.parametrize(("others", "is_shown"), [(["Gonzalez", "Nguyen"], False), (["Red", "Blue"], True)])
def test_a_class_is_judged_beside_all_the_others_also_in_a_region_that_lacks_them(random, others, is_shown):
    table = pd.DataFrame({"x": random.choice(["a", "b"], 700), "label": random.choice([*others, "none", "none"], 700)})
    table.loc[table["x"] == "a", "label"] = "none"
    table.loc[(table["x"] == "a") & (random.random(700) < np.where(table.index < 300, 0.1, 0.9)), "label"] = "Brown"
    texts = outputs_of(caught_up(session_on(topic_of(table), **SMALL)))
    assert 'kind="concept",rank="1"' in texts[1] and bool(leaks(["Brown"], texts)) == is_shown
    assert ("Brown" in str(compare(table[:300], table[300:], "label").to_dict())) == is_shown


def test_a_redacted_quantity_shows_neither_its_ranges_nor_its_means(random):
    before, after = (
        pd.DataFrame({"x": random.choice(["a", "b"], 400), "pay": random.normal(7000, 99, 400)}) for _ in "ab"
    )
    after["pay"] += 200 * (after["x"] == "a")
    assert (
        "pay <= 6" in str(open_region := compare(before, after, "pay").to_dict()["regions"][0]) and open_region["mean"]
    )
    region = compare(before, after, "pay", redact=["pay"]).to_dict()["regions"][0]
    assert "mean" not in region and [name[:8] for name in region["classes"]["reference"]] == ["<hidden "] * 5


@pytest.mark.parametrize("value", ["cust-90210", "4155552671", "Maria Gonzalez", "ann@example.org"])
def test_a_group_of_an_older_release_is_hidden_once_and_keeps_its_reference(random, value):
    topic = topic_of(table_with(PLAIN | {"group": value}, random, 480), end=350)
    # That release hid e-mail addresses, showed the others, and stored no group's value.
    old = caught_up(session_on(topic, **WITH_ROLES, show=[] if "@" in value else ["desk"]))
    state = old.file.load()
    state.pipeline.group_values = {}
    old.file.save(state, [], 0)
    names = []
    for topic.end in (400, 480):
        session = caught_up(session_on(topic, old.file, **WITH_ROLES))
        names += session.pipeline.names
    assert names == [names[0]] * 2 and (names[0] in old.pipeline.names) == ("@" in value)
    assert session.pipeline.status(names[0]).rows == 480 and not leaks([value], outputs_of(session))


def test_an_ordinary_group_of_an_older_release_keeps_its_name():
    groups = GroupNames(EngineSettings(group_by="city"), b"secret")
    names = [
        name for name, _, _ in groups.split(rows_of([{"city": city} for city in ("Bern", "New York", "東京")]), (), {})
    ]
    assert names[2] == "monitor/_-8289e1f4b5" and groups.renamed(names, {}) == {}


def test_a_class_that_an_older_release_stored_as_a_mask_still_matches_its_value(random):
    table = table_with(PLAIN | {"class": "ann@example.org"}, random, 700).assign(note="a")
    table["label"] = random.permutation(table["label"])
    table.loc[:299, "label"] = table["label"].replace("ann@example.org", mask := _mask_of("ann@example.org"))
    topic = topic_of(table[["note", "label", "scores.risk"]], end=300)
    file, topic.end = caught_up(session_on(topic, **SMALL)).file, 700
    session = caught_up(session_on(topic, file, **SMALL))
    assert details(session)["reference"]["classes"] == [mask, "ok"]
    assert not any(each["drift"]["prior"]["detected"] for each in of_type(saved_events(session), "window"))


def test_a_time_range_can_be_promoted_for_a_hidden_group(random, monkeypatch):
    table = table_with(PLAIN, random, 400).assign(desk=["ann@example.org", "north"] * 200, at=1.7e9 + np.arange(400))
    session = caught_up(session_on(topic_of(table), **WITH_ROLES, time="at"))
    monkeypatch.setattr(time_range, "Backlog", lambda *_: SimpleNamespace(batches=lambda _: [rows_of(table)]))
    worker = SimpleNamespace(
        settings=session.settings, ask=lambda command: SimpleNamespace(result=lambda _: command(session))
    )
    (effect,) = control(worker, "kafka", session.pipeline.names[0], "promote", {"since": "2023-01-01"}, b"")
    assert effect["rows"] == 200


def test_without_a_stored_secret_a_pseudonym_follows_from_the_data_and_not_from_the_value_alone(random):
    table = table_with(PLAIN | {"group": "07911 123456"}, random, 300)
    names = [Monitor("label", **WITH_ROLES).update_many(own)[0]["monitor"] for own in (table, table, table[::-1])]
    assert names[0] == names[1] != names[2]
