import bz2
import gzip
import io
import lzma
import sys
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftwatch.errors import InputError
from driftwatch.sources.files import spreadsheets
from driftwatch.sources.files.settings import FileOptions
from driftwatch.sources.files.tables import read_file
from driftwatch.table.frames import rows_of
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.settings import ColumnSettings

TABLE = pd.DataFrame(
    {
        "amount": [1234.5, 0.25, None, 17.0] * 10,
        "city": ["Zürich", "Köln", "Zürich", None] * 10,
        "paid": ["yes", "no", "no", "yes"] * 10,
    }
)
CSV = TABLE.to_csv(index=False)
SCHEMA = learn_schema(rows_of(TABLE), ColumnSettings(), "")


def cells(raw):
    rows = SCHEMA.read(raw)
    assert not rows.mistyped
    return {name: rows.categories(name).lookup(str, "").tolist() for name in rows.columns}


def workbook():
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        pd.DataFrame([["Payments, March"]]).to_excel(writer, header=False, index=False)
        TABLE.to_excel(writer, index=False, startrow=2)
        pd.DataFrame([["a note"]]).to_excel(writer, sheet_name="notes")
    return content.getvalue()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def feather():
    content = io.BytesIO()
    TABLE.to_feather(content, chunksize=15)
    return content.getvalue()


HEADER, *LINES = CSV.splitlines()
ZSTANDARD = pa.compress(CSV.encode(), "zstd", asbytes=True)
FORMS = {
    "a.csv.bz2": (bz2.compress(CSV.encode()), {}),
    "a.csv.xz": (lzma.compress(CSV.encode(), preset=0), {}),
    "a.CSV.ZST": (ZSTANDARD, {}),
    "a.csv.zip": (zipped({"a/": "", "a/a.csv": CSV, "__MACOSX/a/._a.csv": "x"}), {}),
    "lines.zip": (zipped({"a.jsonl": TABLE.to_json(orient="records", lines=True)}), {}),
    "a.feather": (feather(), {}),
    "trailing-commas.csv": ("\n".join([HEADER, *(f"{line}," for line in LINES)]), {}),
    "row-names.csv": ("\n".join(["Payments", HEADER, *(f'"{n}",{line}' for n, line in enumerate(LINES))]), {}),
    "psql.txt": ("\n".join([HEADER, "---+---+---", *LINES, "(40 rows)"]).replace(",", " | "), {}),
    "t-and-f.csv": (CSV.replace("yes", "t").replace("no", "f"), {}),
    "plain.csv": (CSV, {}),
    "bom-and-crlf.csv": ("\ufeff" + CSV.replace("\n", "\r\n"), {}),
    "odd [name]*.csv": (CSV, {}),
    "tabs.tsv.gz": (gzip.compress(CSV.replace(",", "\t").encode()), {}),
    "title.csv": ("Payments, March\n\n" + CSV, {}),
    "title-with-empty-cells.csv": ("Payments,,\n,,\n" + CSV, {}),
    "empty-rows.csv": (CSV.replace("yes\n", "yes\n\n,,\n"), {}),
    "units-and-total.csv": (CSV.replace("paid\n", "paid\n[EUR],,\n") + "Total,,\n", {}),
    "decomposed.csv": (unicodedata.normalize("NFD", CSV), {}),
    "array.json": (TABLE.to_json(orient="records", indent=1), {}),
    "padded.csv": (CSV.replace(",", " , "), {}),
    "other-case.csv": (CSV.upper(), {}),
    "question-marks.csv": (TABLE.to_csv(index=False, na_rep="?"), {}),
    "na.csv": (TABLE.to_csv(index=False, na_rep="NA"), {}),
    "thousands.csv": (CSV.replace("1234.5", '"$1,234.50"'), {}),
    "german.csv": (TABLE.to_csv(index=False, sep=";", decimal=",").replace("1234", "1.234"), {}),
    "german-declared.csv": (TABLE.to_csv(index=False, sep=";", decimal=",").replace("1234", "1.234"), {"decimal": ","}),
    "decimal-comma.csv": (TABLE.to_csv(index=False, sep=";", decimal=","), {}),
    "units-of-dashes.csv": (CSV.replace("paid\n", "paid\n-,,\n"), {}),
    "units-of-dashes-and-words.csv": (CSV.replace("paid\n", "paid\n-,name,-\n"), {}),
    "deltas.parquet": (TABLE.to_parquet(use_dictionary=False, column_encoding={"city": "DELTA_LENGTH_BYTE_ARRAY"}), {}),
    "prefixes.parquet": (TABLE.to_parquet(use_dictionary=False, column_encoding={"paid": "DELTA_BYTE_ARRAY"}), {}),
    "windows.csv": (CSV.encode("cp1252"), {"encoding": "windows-1252"}),
    "lines.jsonl": (TABLE.to_json(orient="records", lines=True), {}),
    "single.parquet": (
        TABLE.astype({"amount": "float32"}).assign(at=pd.Timestamp("2024-01-01", tz="UTC")).to_parquet(),
        {},
    ),
    "book.xlsx": (workbook(), {}),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_gives_the_clean_files_cells(tmp_path, name):
    content, options = FORMS[name]
    assert cells(read_file(saved(tmp_path, name, content), FileOptions(**options))) == cells(rows_of(TABLE))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "both.csv",
            "a;b\n1,5;x\n2.5;y\n",
            '"a" has numbers of the form #,#, and the file leaves the decimal mark',
        ),
        (
            "torn.csv",
            "a;b;c\n1,5;2.5;1.234\n",
            '"c" has numbers of the form #.###, and the file leaves',
        ),
        ("either.csv", 'a,b\n"1,234",x\n5,y\n', "`--decimal .` if commas separate thousands"),
        ("windows.csv", FORMS["windows.csv"][0], "not in UTF-8. Give its encoding"),
        ("wide.csv", CSV.encode("utf-16"), "not in UTF-8. Give its encoding"),
        (
            "ragged.csv",
            CSV + "1,Bern,no,extra\n" + CSV.partition("\n")[2],
            "line 42 has 4 cells, and the first of the table has 3",
        ),
        ("ragged-end.csv", CSV + "1,Bern,no,extra\n", "line 42 has 4 cells, and the first of the table has 3"),
        ("header-only.csv", "a,b\n", "has no rows"),
        ("twice.csv", "a,b,a\n1,2,3\n", 'two columns are called "a"'),
        ("cut.jsonl", '{"a": 1}\n{"a": \n', "line 2 is not a JSON object"),
        ("cut.csv.gz", gzip.compress(CSV.encode())[:-12], "ended before"),
        ("cut.csv.zst", ZSTANDARD[:-12], "Truncated"),
        ("text.xz", CSV, "format not supported"),
        ("text.zip", CSV, "not a zip file"),
        ("two.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "holds 2 files"),
        ("book.zip", zipped({"a.xlsx": ""}), "only CSV and JSON"),
        ("text.arrow", CSV, "cannot be read in Arrow's file format"),
        ("000000_0", FORMS["single.parquet"][0], "--format parquet"),
        ("unnamed.csv", "\n".join([HEADER, *(f"{line},x" for line in LINES)]), "line 2 has 4 cells"),
        ("text.parquet", CSV, "text.parquet"),
        ("text.xlsx", CSV, "cannot be read as a workbook"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_file_that_is_broken_or_ambiguous_gets_a_message_that_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_file(saved(tmp_path, name, content), FileOptions())


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    rows = read_file(saved(tmp_path, "a.data", CSV.partition("\n")[2]), FileOptions())
    assert (list(rows.columns), len(rows)) == (["column0", "column1", "column2"], 40)


def texts(rows):
    return {name: rows.categories(name).lookup(str, "").tolist() for name in rows.columns}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\nx,u,\nx,v,\n", {"a": ["x", "x"], "b": ["u", "v"]}),
        ("a,b\nFiat,1,u\nAudi,2,v\n", {"column0": ["Fiat", "Audi"], "a": ["1", "2"], "b": ["u", "v"]}),
        ("Cars, March\na,b,c\nx,u,p\ny,u,q\n", {"a": ["x", "y"], "b": ["u", "u"], "c": ["p", "q"]}),
    ],
)
def test_a_header_with_one_cell_too_few_is_told_from_a_title(tmp_path, content, expected):
    assert texts(read_file(saved(tmp_path, "a.csv", content), FileOptions())) == expected


@pytest.mark.parametrize(
    ("reference", "current", "expected"),
    [([True, False], ["t", "f"], ["true", "false"]), (["t", "f"], [True, False], ["t", "f"]), ("mf", "10", ["1", "0"])],
)
def test_t_and_f_are_truth_values_but_the_f_beside_an_m_is_none(reference, current, expected):
    schema = learn_schema(rows_of([{"a": cell} for cell in reference]), ColumnSettings(), "")
    assert texts(schema.read(rows_of([{"a": cell} for cell in current]))) == {"a": expected}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n24376,31;1.234\n5;7\n", {"a": ["24376.31", "5"], "b": ["1234", "7"]}),
        ("a;b\n0,5;1,234\n5;7\n", {"a": ["0.5", "5"], "b": ["1.234", "7"]}),
        ("a;b\n0.5;1,234\n5;7\n", {"a": ["0.5", "5"], "b": ["1234", "7"]}),
        ("a;b\n0,5;52.52\n5;7.125\n", {"a": ["0.5", "5"], "b": ["52.52", "7.125"]}),
        ("a;b\n0,5;31.01.2024\n5;1.2.2024\n", {"a": ["0.5", "5"], "b": ["31.01.2024", "1.2.2024"]}),
    ],
)
def test_a_number_with_two_readings_goes_by_its_column_and_then_by_the_file(tmp_path, content, expected):
    assert texts(read_file(saved(tmp_path, "a.csv", content), FileOptions())) == expected


def test_the_decimal_mark_holds_for_later_batches_and_is_not_changed_after_it_was_assumed(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "FILE_BATCH_ROWS", 1)
    assert texts(read_file(saved(tmp_path, "a.csv", "a;b\n1,5;x\n1.234;y\n"), FileOptions()))["a"] == ["1.5", "1234"]
    with pytest.raises(InputError, match="--decimal"):
        read_file(saved(tmp_path, "a.csv", "a;b\n1.234;x\n1,5;y\n"), FileOptions())


@pytest.mark.parametrize("line", ["-,Köln,no", "unknown,Köln,no"])
def test_a_first_row_without_a_number_is_not_taken_for_units(tmp_path, line):
    assert len(read_file(saved(tmp_path, "a.csv", CSV.replace("paid\n", f"paid\n{line}\n")), FileOptions())) == 41


def test_nested_parquet_columns_are_read_however_far_off_their_times(tmp_path):
    far, time = 253_402_300_800 * 10**6, pa.timestamp("us", "UTC")
    table = {
        "seen": pa.array([{"at": far, "n": 1}, None], pa.struct([("at", time), ("n", pa.int8())])),
        "list": pa.array([[far], None], pa.list_(time)),
        "map": pa.array([[("a", far)], None], pa.map_(pa.string(), time)),
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    read = texts(read_file(tmp_path / "a.parquet", FileOptions()))
    assert read == texts(rows_of(pa.table(table).to_pandas(types_mapper=pd.ArrowDtype)))
    assert read == {
        "seen.at": ["10000-01-01", ""],
        "seen.n": ["1", ""],
        "seen": ["", ""],
        "list": ["[...]", ""],
        "map": ["[...]", ""],
    }


def test_a_name_that_two_columns_have_is_given(tmp_path):
    table = pa.table([[1], [2], ["x"]], ["age", "n", "age"])
    pq.write_table(table, tmp_path / "a.parquet")
    for twice in (table, pd.DataFrame([[1, 2]], columns=["age", "age"]), tmp_path / "a.parquet"):
        with pytest.raises(InputError, match='two columns are called "age"'):
            read_file(twice, FileOptions()) if isinstance(twice, Path) else rows_of(twice)


def test_a_folder_a_glob_and_standard_input_are_read_in_order(tmp_path, monkeypatch):
    for number, part in enumerate(np.array_split(np.arange(40), 12)):
        TABLE.iloc[part].to_parquet(tmp_path / f"part-{number}.parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    for path in (tmp_path, tmp_path / "part-*.parquet", Path("-")):
        assert cells(read_file(path, FileOptions())) == cells(rows_of(TABLE))


def test_a_partitioned_folder_has_the_columns_in_its_folders_names(tmp_path):
    pd.DataFrame({"plan": ["a b", "c", None], "x": [1, 2, 3]}).to_parquet(tmp_path / "day=1", partition_cols=["plan"])
    rows = read_file(tmp_path / "day=1", FileOptions())
    plans = rows.categories("plan").lookup(str, None).tolist()
    assert set(rows.columns) == {"plan", "x"}
    assert dict(zip(rows.numbers("x").tolist(), plans, strict=True)) == {1: "a b", 2: "c", 3: None}
