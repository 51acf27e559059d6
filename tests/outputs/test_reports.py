"""JUnit, Markdown and frames: users' text stays text, sizes are bounded, and the figures are the result's."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from benchmarks.model import scored
from driftwatch import InputError, Monitor, compare, events_frame
from driftwatch.outputs.reports.markdown import MAX_BYTES, markdown_report
from driftwatch.outputs.reports.markdown_text import prose, table_block
from driftwatch.outputs.reports.tidy import TABLES
from driftwatch.outputs.text.results import printable
from driftwatch.outputs.text.tables import TextTable
from tests.tables import drifting, of_type

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    "|",
    "\\",
    "`",
    "``",
    "<b>",
    "@all",
    "#12",
    "[a](b)",
    "www.x.org",
    "*",
    "_",
    "~~",
    "&amp;",
    "\n",
    " ",
    '"',
    "a",
]
NASTY = "a|b `c` <img> @all [x](y) ]]> \x01 [[ATTACHMENT|f]]"


def inline_tokens(markdown):
    return [child for token in MARKDOWN.parse(markdown) for child in token.children or ()]


@pytest.fixture(scope="module")
def tables():
    random = np.random.default_rng(7)
    return scored(3000, random), scored(3000, random, shift=1.5)


@pytest.fixture(scope="module")
def result(tables):
    return compare(*tables, "label", prediction="score", slices=["plan"])


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip))
def test_any_text_stays_in_its_cell_and_outside_a_code_span_is_only_words(text):
    tokens = inline_tokens(table_block(TextTable(["name", "said", "end"], [[text, text, "last"]])))
    assert tokens[3].content.strip() == printable(text).strip() and tokens[-1].content == "last"
    for token in [*tokens, *inline_tokens(prose(text))]:
        assert token.type == "code_inline" or (token.type == "text" and set(token.content) <= set("namesidlt ;"))


def test_names_and_values_stay_text_in_both_reports(tables):
    before, after = (
        each.assign(plan=each["plan"].replace("a", NASTY)).rename(columns={"depth": NASTY}) for each in tables
    )
    result = compare(before, after, "label", slices=["plan"], show=["*"])
    tokens = inline_tokens(result.to_markdown(title=NASTY))
    assert sum("@all" in each.content for each in tokens) >= 4
    assert all(each.type == "code_inline" for each in tokens if "@" in each.content or "<img" in each.content)
    root = ElementTree.fromstring(result.to_junit(name=NASTY))
    assert "<img> @all" in next(root.iter("failure")).text and "[[ATTACHMENT" not in result.to_junit()


def test_junit_counts_its_cases_and_no_feature_fails_or_shares_a_name(result):
    twins = [replace(result.features[0], name="long name " * 9 + end) for end in ("one", "two")]
    root = ElementTree.fromstring(replace(result, features=(*result.features, *twins)).to_junit("covariate"))
    counts = [[each.get(key) for key in ("tests", "failures", "errors")] for each in (root, *root)]
    assert counts == [["12", "1", "0"], ["5", "1", "0"], ["7", "0", "0"]]
    assert len({(case.get("classname"), case.get("name")) for case in root.iter("testcase")}) == 12
    assert "drifted: yes" in root.find(".//testcase[@name='depth']/system-out").text


def test_markdown_has_its_parts_in_order_and_fits_a_comment_however_much_there_is(result):
    headings = [line for line in result.to_markdown().splitlines() if line.startswith("#")]
    assert headings[0].startswith("## ❌") and headings[1:] == ["### Where", "### Features", "### Model", "### Slices"]
    document = result.to_dict()
    document["features"] *= 1000
    document["slices"] = [{**document["slices"][0], "column": str(at), "rule": "東" * 900} for at in range(200)]
    text = markdown_report(document, result.gate(), None)
    assert len(text.encode()) < MAX_BYTES + 100 and "and 4,980 more" in text and "does not fit" in text


def test_frames_hold_the_results_figures(result):
    document = result.to_dict()
    features, bins, metrics = (result.to_frame(name) for name in ("features", "bins", "metrics"))
    assert features["distance"].tolist() == [each["distance"] for each in document["features"]]
    assert bins.groupby("feature")["current"].sum().tolist() == pytest.approx([1] * 5, abs=1e-3)
    auc = metrics.set_index("metric").loc["roc_auc"]
    assert auc["current_low"] < auc["current"] == document["model"]["metrics"]["roc_auc"]["current"]
    assert result.to_frame("regions")["rule"].tolist() == [each.rule for each in result.regions]
    assert result.to_frame("verdicts").set_index("kind")["detected"]["covariate"]
    slices = result.to_frame("slices")
    assert sorted(slices["value"]) == list("abcd") and slices["rows_current"].sum() == 3000
    assert slices[["class_share_current", "metric_current", "most_moved_distance"]].notna().all(axis=None)
    with pytest.raises(InputError, match="must be one of features, bins"):
        result.to_frame("feature")


@pytest.mark.parametrize(
    ("convert", "kind"),
    [(pl.from_pandas, pl.DataFrame), (pa.table, pa.Table), (lambda table: table.to_dict("records"), pd.DataFrame)],
)
def test_frames_come_in_the_given_library_redacted_and_with_all_columns_even_if_empty(tables, convert, kind):
    table = convert(tables[0][:300].assign(plan=lambda own: "secret " + own["plan"]))
    result = compare(table, table, redact=["plan"])
    for name, tidy in TABLES.items():
        frame = result.to_frame(name)
        assert isinstance(frame, kind) and frame.shape[1] == len(tidy.columns)
    assert "secret" not in str(result.to_frame("bins", library="pyarrow").to_pylist())


def test_a_monitors_windows_are_a_row_each(random):
    monitor = Monitor("label", time="at", reference=2000, window={"rows": 1000, "hop": 1000})
    events = monitor.update_many(drifting(random, 3000, 1000))
    windows = events_frame(events).query("not provisional")
    assert windows["row"].tolist() == [3000, 4000] and windows["concept_drift"].tolist() == [False, True]
    assert windows["performance_drift"].isna().all() and str(windows["time"].dt.tz) == "UTC"
    features = events_frame(events, "features", library="polars")
    assert len(features) == sum(len(each["features"]) for each in of_type(events, "window")) > 0
    with pytest.raises(InputError, match="one flat list"):
        events_frame([events])
