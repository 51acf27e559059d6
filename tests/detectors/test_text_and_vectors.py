"""Drift and faults in free text and in embeddings, through `compare`."""

import json
import re
import sqlite3
import uuid
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwatch import InputError, compare, grow
from driftwatch.sources.files.settings import FileOptions
from driftwatch.sources.files.tables import read_file
from driftwatch.table.column_types.text import Text
from driftwatch.table.column_types.vector import Vector
from driftwatch.table.columns import column_of
from driftwatch.table.frames import rows_of
from driftwatch.table.parsing.digests import digest_of
from tests.texts import OWN_WORDS, TOPICS, as_records, tickets

FIELDS = ["question", "embedding"]
each_field = pytest.mark.parametrize("field", FIELDS)


def compared(before, after, field, **settings):
    return compare(*(each[[field, "channel", "label"]] for each in (before, after)), "label", **settings)


def found(result):
    return [kind for kind, own in result.drift.items() if own.detected and not own.explained_by]


@each_field
@pytest.mark.parametrize(("change", "topic"), [({"first": 2.5}, 0), ({"new": 0.5}, TOPICS)], ids=["surge", "new"])
def test_a_topic_that_surges_or_is_new_is_found_and_named(field, change, topic, random):
    after = tickets(3000, random, **change)
    result = compared(tickets(3000, random), after, field)
    assert found(result) == ["covariate"] and re.match(
        rf"{field} (like topic \d+|unlike anything)", result.regions[0].rule
    )
    assert (after.topic[result.regions[0].mask(after)] == topic).mean() > 0.8
    assert result.features[0].name.startswith(f"{field}.") and result.features[0].drifted


@each_field
def test_a_concept_within_a_topic_is_told_from_its_traffic(field, random):
    before, after = tickets(3000, random), tickets(3000, random)
    after.loc[(after.topic == 3) & (random.random(3000) < 0.7), "label"] = "escalated"
    result = compared(before, after, field)
    assert found(result) == ["concept"] and (after.topic[result.regions[0].mask(after)] == 3).mean() > 0.8
    kinds = []
    for _ in range(3):
        before, after = tickets(2000, random), tickets(2000, random, new=1)
        after.loc[(after.topic == TOPICS) & (random.random(2000) < 0.7), "label"] = "escalated"
        kinds += found(compared(before, after, field))
    assert kinds.count("covariate") == 3 and kinds.count("concept") <= 1


def test_ids_and_a_note_that_does_not_drift_raise_nothing():
    def table(random):
        keys = [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(1500)]
        own = tickets(1500, random).drop(columns="topic")
        return own.assign(id=random.permutation(10**6)[:1500], uuid=keys, url=[f"https://a.example/{k}" for k in keys])

    results = [compare(table(each), table(each), "label") for each in map(np.random.default_rng, range(6))]
    assert [sorted(each.left_out) for each in results] == [["id", "url", "uuid"]] * 6
    assert sum(each.detected for each in results) <= 1


def test_another_language_is_unlike_the_reference(random):
    before, after = tickets(2000, random), tickets(2000, random)
    after.loc[::10, "question"] = [
        " ".join(random.choice(["wo", "ist", "meine", "Karte", "Geld"], 6)) for _ in range(200)
    ]
    result = compared(before, after, "question")
    assert found(result) == ["covariate"] and result.regions[0].rule == "question unlike anything in the reference"
    assert np.array_equal(result.regions[0].mask(after), after.index % 10 == 0)
    assert "SQL cannot select this" in result.regions[0].sql_in("postgres")
    with pytest.raises(duckdb.Error, match="export_the_rows_instead"):
        duckdb.sql(f"SELECT * FROM after WHERE {result.regions[0].sql}")


def test_text_without_spaces_is_text(random):
    letters = np.array(list("信用卡丢失了怎么办我的转账还没有到为什么收取手续费"))
    tables = [pd.DataFrame({"q": ["".join(random.choice(letters, 12)) for _ in range(500)]}) for _ in range(2)]
    script = next(each for each in compare(*tables).features if each.name == "q.script")
    assert [each.value for each in script.bins] == ["cjk"]


def rotated(vector):
    return np.roll(vector, 7) * np.resize([1, -1, -1], len(vector))


@pytest.mark.parametrize(
    ("field", "fault", "broken"),
    [
        ("question", "nulls", lambda text: " "),
        ("question", "cut off", lambda text: text[:32]),
        ("question", "garbled", lambda text: f"{text} café".encode().decode("latin-1")),
        ("embedding", "nulls", lambda vector: None),
        ("embedding", "zero", lambda vector: 0 * vector),
        ("embedding", "not a number", lambda vector: np.append(vector[1:], np.nan)),
        ("embedding", "another length", lambda vector: vector[:32]),
        ("embedding", "another model", rotated),
        ("embedding", "rescaled", lambda vector: 10 * vector),
        ("embedding", "rescaled", lambda vector: vector * (5 + 9 * vector[0])),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_broken_field_is_one_fault_and_no_other_drift(field, fault, broken, random):
    before, after = tickets(2000, random), tickets(2000, random)
    after[field] = [broken(each) if at >= 1400 else each for at, each in enumerate(after[field])]
    result = compared(before, after, field)
    assert found(result) == ["quality"]
    assert {name: why.partition(":")[0] for name, why in result.drift["quality"].columns.items()} == {field: fault}


@each_field
def test_one_cell_in_every_row_is_stuck(field, random):
    before, after = tickets(2000, random), tickets(2000, random)
    after[field] = [after[field][0] if at >= 1400 else each for at, each in enumerate(after[field])]
    assert compared(before, after, field).drift["quality"].columns[field].startswith("stuck")


def test_words_are_shown_only_if_asked_for_and_if_many_people_use_them(random):
    before, after = (tickets(3000, random, first=first).drop(columns="topic") for first in (1, 4))
    for each in (before, after):
        is_first = each.question.str.contains("|".join(OWN_WORDS[0]))
        each["who"] = np.where(is_first & (each.index % 20 == 0), 0, random.integers(1, 5000, 3000))
        each.loc[each.who == 0, "question"] += " gonzalez"

    def outputs(**settings):
        result = compare(before, after, "label", entity="who", **settings)
        return result.regions[0].rule, json.dumps(result.to_dict()) + result.to_html() + result.to_markdown()

    assert not re.search("|".join(OWN_WORDS.ravel()), outputs()[1])
    rule, text = outputs(show=["question"])
    assert set(re.findall(r'"(\w+)"', rule)) <= set(OWN_WORDS[0]) and '"' in rule and "gonzalez" not in text


def test_a_vectors_topic_is_named_by_the_text_beside_it(random):
    before, after = (tickets(3000, random).drop(columns="topic") for _ in range(2))
    moved = after.question.str.contains("|".join(OWN_WORDS[0]))
    after.loc[moved & (random.random(3000) < 0.8), "label"] = "escalated"
    for each in (before, after):  # the texts keep a word of their topic, and say little else
        each["question"] = [f"{text.split()[0]} {' '.join(text.split()[3:])}" for text in each.question]
    rule = compare(before, after, "label", show=["question"]).regions[0].rule
    assert re.match(r'embedding like topic \d+ \(question: "(\w+)"', rule)[1] in OWN_WORDS[0]


@pytest.mark.parametrize("dimensions", [8, 200, 4096])
def test_each_form_of_a_vector_gives_the_same_cells(dimensions, random, tmp_path):
    table = tickets(40, random, dimensions=dimensions)
    lists = [*(each.tolist() for each in table.embedding[:-1]), None]
    arrow = pa.table({"v": pa.array(lists, pa.list_(pa.float32())), "n": range(40)})
    pq.write_table(arrow, tmp_path / "a.parquet")
    pd.DataFrame({"v": lists, "n": range(40)}).to_csv(tmp_path / "a.csv", index=False)
    forms = [
        *map(rows_of, (arrow, arrow.to_pandas(), pl.from_arrow(arrow), [{"v": each} for each in lists])),
        rows_of(arrow.cast(pa.schema({"v": pa.list_(pa.float32(), dimensions), "n": pa.int64()}))),
        rows_of(pl.DataFrame({"v": pl.Series(lists, dtype=pl.Array(pl.Float64, dimensions))})),
        *(read_file(tmp_path / name, FileOptions()) for name in ("a.parquet", "a.csv")),
    ]
    assert all(Vector.recognises("v", each.column("v")) for each in forms)
    fitted = Vector.fit(forms[0].column("v"))
    distances = [fitted.read("v", each.column("v"))["v.distance"].values for each in forms]
    assert np.isnan(distances[0]).tolist() == [False] * 39 + [True]
    assert all(np.array_equal(each, distances[0], equal_nan=True) for each in distances)


def test_numbered_columns_are_a_vector_if_they_look_like_one(random):
    def spread(table, scales=1):
        return pd.DataFrame(np.stack(table.embedding) * scales).add_prefix("input.")

    before, after = tickets(1000, random, dimensions=128), tickets(1000, random, first=6, dimensions=128)
    result = compare(spread(before), spread(after))
    assert (after.topic[result.regions[0].mask(spread(after))] == 0).mean() > 0.8 and len(result.features) == 3
    assert len(compare(*(spread(each, np.logspace(0, 4, 128)) for each in (before, after))).features) == 128
    standardised = pd.DataFrame(random.normal(size=(400, 300))).add_prefix("input.")
    assert len(compare(standardised, standardised).features) == 300


def test_a_date_in_words_is_no_text_and_no_field_is_overwritten(random):
    table = tickets(300, random).drop(columns="embedding")
    times = pd.to_datetime(random.integers(10**9, 2 * 10**9, 300), unit="s")
    table["made"] = times.strftime("%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)")
    assert list(compare(table, table).left_out) == ["made"]
    with pytest.raises(InputError, match="only be ignored as a whole"):
        compare(table, table, ignore=["question.length"])
    table["question.topic"] = table.channel
    assert "already has the name" in compare(table, table).left_out["question"]


def test_other_lists_stay_left_out_and_a_tree_tests_neither_type(random):
    table = tickets(300, random).assign(
        items=random.integers(1, 10**6, (300, 10)).tolist(),
        tokens=[list(range(size)) for size in random.integers(8, 40, 300)],
        huge=[np.ones(8193)] * 300,
    )
    assert sorted(compare(table, table, "label").left_out) == ["huge", "items", "tokens"]
    assert list(grow(table, "label").document.columns) == ["channel", "topic"]
    with pytest.raises(InputError, match='"huge" has no vector'):
        compare(table, table, types={"huge": "vector"})


@given(st.integers(0, 10**6), st.integers(1, 50))
def test_a_row_is_read_alike_in_any_batch_and_from_its_digest(seed, size):
    records = as_records(tickets(60, np.random.default_rng(seed)))
    for field, fitted in FITTED.items():
        cells = [each[field] for each in records]
        kept = list(map(digest_of, cells)) if field == "question" else cells
        whole, part = (fitted.read(field, column_of(each)) for each in (cells, kept[:size]))
        for name, own in whole.items():
            assert (own.as_text().lookup(str, "")[:size] == part[name].as_text().lookup(str, "")).all()


REFERENCE = rows_of(tickets(1000, np.random.default_rng(0)))
FITTED = {field: kind.fit(REFERENCE.column(field)) for field, kind in zip(FIELDS, (Text, Vector), strict=True)}


@each_field
def test_a_cell_that_the_reference_repeats_is_not_unlike_it(field, random):
    cells = tickets(3000, random)[field].tolist()
    canned = tickets(1, random, new=1e9)[field][0]
    own = (Text if field == "question" else Vector).fit(column_of([*cells, *[canned] * 150]))
    assert own.read("", column_of([canned]))[".distance"].values[0] <= own.far < 1


def test_one_stray_norm_does_not_hide_that_vectors_are_no_longer_normalised(random):
    before, after = tickets(2000, random), tickets(2000, random)
    before.embedding[5][:] *= 1.1
    after["embedding"] = [each * (3 + each[0]) for each in after.embedding]
    assert compared(before, after, "embedding").drift["quality"].columns["embedding"].startswith("rescaled")


def test_one_entitys_own_topic_hides_no_other(random):
    before, after = tickets(3000, random), tickets(3000, random, new=0.5)
    for each in (before, after):
        each["user"] = random.integers(0, 5000, 3000)
        each.loc[::80, ["question", "user"]] = "okonkwo overdraft complaint again", -1
    result = compare(*(each[["question", "user"]] for each in (before, after)), entity="user")
    assert result.drift["covariate"].p_value < 1e-4


def test_a_whole_new_language_is_named_by_the_rows_that_came(random):
    words = ["где", "моя", "карта", "почему", "перевод", "деньги", "банк", "вчера", "оплата", "комиссия"]
    after = tickets(2000, random).assign(question=[" ".join(random.choice(words, 4 + n % 5)) for n in range(2000)])
    assert compared(tickets(3000, random), after, "question").regions[0].mask(after).mean() > 0.9


def test_a_short_error_message_is_no_cut(random):
    after = tickets(3000, random)
    after.loc[::10, "question"] = "Error: upstream timed out"
    assert found(compared(tickets(3000, random), after, "question")) == ["covariate"]


def test_sqlite_refuses_a_topics_sql_too(random):
    after = tickets(3000, random, first=4)
    region = compared(tickets(3000, random), after, "question").regions[0]
    after[["question"]].to_sql("t", database := sqlite3.connect(":memory:"))
    with closing(database), pytest.raises(sqlite3.OperationalError, match=r"(?i)export_the_rows_instead"):
        database.execute(f"SELECT * FROM t WHERE {region.sql_in('sqlite')}")


def test_a_first_row_with_a_long_text_is_no_line_of_units(tmp_path, random):
    table = tickets(200, random)[["question"]].assign(amount=random.random(200).astype(str))
    table.loc[0, "amount"] = "about 104"
    table.to_csv(path := tmp_path / "t.csv", index=False)
    assert len(read_file(path, FileOptions())) == 200


def test_a_topic_without_words_says_how_to_get_them(random):
    tables = tickets(3000, random), tickets(3000, random, first=4)
    assert ["`show`" in str(compared(*tables, "question", show=own)) for own in ([], ["question"])] == [True, False]
