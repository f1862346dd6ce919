import csv
import datetime as dt
import gzip
import io
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hyperkernels import InputError
from hyperkernels.tables import limits
from hyperkernels.tables.files import delimited
from hyperkernels.tables.files.opening import open_table
from hyperkernels.tables.files.request import FileOptions
from hyperkernels.tables.parsing import infer_columns

CLEAN = "size,city,day\n1.5,Köln,2024-01-31\n2,São Paulo,2024-02-01\n,None,2024-02-02\n"
DAYS = [dt.datetime(2024, 1, 31) + dt.timedelta(k) for k in range(3)]
VALUES = {
    "size": [1.5, 2, None],
    "city": ["Köln", "São Paulo", "None"],
    "day": [day.replace(tzinfo=dt.UTC).timestamp() for day in DAYS],
}
LONG = "size,b\n" + "1,x\n" * 9000
FRAME = pd.DataFrame({**VALUES, "day": DAYS})


def read_path(path, expected=("size",), notes=None, **options):
    note = (notes if notes is not None else []).append
    with open_table(path, FileOptions(**options), expected=expected, note=note) as source:
        table = source.read(range(len(source.names)))
    return {
        name: column.values.texts.take(column.values.codes).to_pylist()
        if column.kind == "category"
        else [None if np.isnan(value) else value for value in column.values]
        for name, column in zip(table.names, infer_columns(table), strict=True)
    }


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "data"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(path, **options)

    return read


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


SHEET = [list(VALUES), *zip(VALUES["size"], VALUES["city"], DAYS, strict=True)]
SAME_AS_CLEAN = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "title": "Sales, by size\n\n" + CLEAN,
    "title that is a column's name": "size,,\n,,\n" + CLEAN,
    "title of two lines": '"Sales\r\nby size"\r\n' + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n2,", "\n\n  \n,,\n2,") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces and quotes": CLEAN.replace(",Köln", ', "Köln"').replace(",city", ', "city"'),
    "unnamed index": FRAME.to_csv(),
    "code fence": f"```csv\n{CLEAN}```\n",
    "separators end the rows": CLEAN.replace("\n", ",\n").replace("day,", "day"),
    "a separator ends the header": CLEAN.replace("day", "day,"),
    "two files joined": CLEAN.replace("\n2,", "\n\ufeffsize,city,day\n2,"),
    "totals": CLEAN + "Total,,\n",
    "totals over notes": CLEAN + "Total,,\n\nSource: the shop,,\nChecked:,yes,\n",
    "notes that name a column": "Sales,,\n,,\nMeasure:,size,\nUnit:,m,\n,,\n" + CLEAN,
    "notes without colons": "Measure,size,\nUnit,m,\n" + CLEAN,
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "Parquet": FRAME.set_axis([7, 3, 5]).to_parquet(),
    "xlsx": workbook(data=SHEET),
    "xlsx, indented under a title": workbook(data=[["Sales"], [], *([None, *r] for r in SHEET)]),
    "xlsx, with a far stray cell": workbook(data=[*SHEET, *[[]] * 500, [None] * 9 + ["x"]]),
    "xlsx, with its header again": workbook(data=[*SHEET[:2], SHEET[0], *SHEET[2:]]),
    "xlsx, on its second sheet": workbook(notes=[["Read me"], ["first"]], data=SHEET),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_reads_as_the_clean_file(read, name):
    assert read(SAME_AS_CLEAN[name]) == VALUES


@pytest.mark.parametrize("name", ["clean", "gzip", "Parquet", "xlsx"])
def test_standard_input(monkeypatch, name):
    content = SAME_AS_CLEAN[name]
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert read_path(Path("-")) == VALUES


def test_a_folder_of_parquet_partitions(tmp_path):
    FRAME[:1].to_parquet(tmp_path / "part-0.parquet")
    FRAME[1:].to_parquet(tmp_path / "part-1.parquet")
    assert read_path(tmp_path) == VALUES


def test_a_single_column(read):
    assert read("size\n1.5\n2\n") == {"size": [1.5, 2]}
    assert read("city\nNew York\nLos Angeles\n") == {"city": ["New York", "Los Angeles"]}
    assert read('size\n1.5\n""\n2\n\n') == {"size": [1.5, None, 2]}


def test_quoted_cells_keep_separators_quotes_and_line_ends(read):
    text = 'size,city\n1,"a, b"\n2,"say ""c"""\n3,"d\ne"\n4,5" pipe\n'
    assert read(text)["city"] == ["a, b", 'say "c"', "d\ne", '5" pipe']


def test_options_override_what_would_be_guessed(read):
    assert read("size\nМосква\n".encode("cp1251"), encoding="cp1251") == {"size": ["Москва"]}
    assert read("size:b\n1:2\n", sep=":") == {"size": [1], "b": [2]}
    assert read("size;b\n1,234;2\n", decimal=",")["size"] == [1.234]
    assert read("size;b\n1,234;2\n", decimal=".")["size"] == [1234]
    assert read(workbook(a=SHEET, b=[["size"], [9]]), sheet="b") == {"size": [9]}


def test_what_is_guessed_or_passed_over_is_told(read):
    text = "Sales\n,size,city\n0,1,Köln\n\n1,2,Bonn\n2,3,Ulm\n,Total,\n"
    notes = []
    assert read(text.encode("cp1252"), notes=notes)["size"] == [1, 2, 3]
    assert notes == [
        "Read the text as Windows-1252; pass --encoding if letters look wrong.",
        "Passed over 1 row above the header.",
        "Passed over 1 empty row.",
        "Passed over row 7, which holds totals.",
        "Passed over column 1, which has no name.",
    ]


def test_a_plain_file_needs_no_note_and_may_turn_to_utf8_late(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**14)
    notes = []
    assert read(LONG + "2,é\n", notes=notes)["b"][-1] == "é"
    assert notes == []


def test_a_row_that_only_resembles_the_header_is_data(read):
    assert read("0,1\n2,3\n0,1\n") == {"0": [2, 0], "1": [3, 1]}
    assert read("size,b\nsize,c\nlarge,b\n")["b"] == ["c", "b"]


@pytest.mark.parametrize(
    "notes", ["Sales,,\n,,\nSite:,North,\nPeriod:,Spring,\n,,\n", "Site,North,\n\n"]
)
def test_notes_are_not_the_header_where_no_name_is_expected(read, notes):
    assert read(notes + CLEAN, expected=()) == VALUES


def test_notes_may_be_as_wide_as_the_table(read):
    assert read("Measure:,size\nsize,b\n1,x\n") == {"size": [1], "b": ["x"]}


@pytest.mark.parametrize("header", [",a,b\n", ",a,b\n\n", "row:,a,b\n"])
def test_a_header_over_rows_of_words_is_no_note(read, header):
    columns = read(header + "p,x,y\n\nq,u,v\n", expected=())
    assert (columns["a"], columns["b"]) == (["x", "u"], ["y", "v"])


def test_totals_are_found_wherever_a_chunk_ends(read, monkeypatch):
    text = "b,size\n" + "x,1\n" * 60 + "Total,60\nSource: the shop,\nAll in metres,\n"
    for size in range(245, 285, 4):
        monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
        assert read(text)["size"] == [1] * 60


def test_a_row_that_holds_only_its_index_is_data(read):
    assert read(",size,b\n0,1,x\n1,,\n2,3,y\n")["size"] == [1, None, 3]


def test_a_cell_is_limited_only_by_its_row(read):
    limit = csv.field_size_limit()
    for cell in ("z" * (limit + 1), "z, y; " * limit + "z"):
        text = pd.DataFrame({"size": [1, 2], "b": [cell, "x"], "c": [3, 4]}).to_csv(index=False)
        assert read(text) == {"size": [1, 2], "b": [cell, "x"], "c": [3, 4]}
    assert csv.field_size_limit() == limit


def test_text_has_offsets_that_reach_past_two_gibibytes(tmp_path):
    (tmp_path / "data").write_text("a,b\nx,y\n")
    with open_table(tmp_path / "data") as source:
        assert source.read([0]).columns[0].type == pa.large_string()


def test_advice_on_an_encoding_leaves_out_the_one_that_failed(read):
    with pytest.raises(InputError, match="--encoding") as refusal:
        read("size\nチューブ\n".encode("shift_jis"), encoding="windows-1252")
    advice = str(refusal.value).partition("--encoding")[2]
    assert "1252" not in advice
    assert "shift_jis" in advice


def test_a_level_called_total_is_data(read):
    assert len(read("kind,size\nTotal,1\nPartial,2\nTotal,3\n")["size"]) == 3


def test_a_first_fraction_on_row_thirty_thousand_is_not_rounded(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**14)
    sizes = np.arange(30_010.0)
    sizes[30_000] += 0.25
    text = "size,b\n" + "".join(f"{size:.10g},x\n" for size in sizes)
    assert_array_equal(read(text)["size"], sizes)


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("size,b,size\n1,2,3\n", "2 columns are named 'size'"),
        ("size,b\n1,2\n3\n4,5\n", "row 3 of .* has 1 cell and the header has 2"),
        ("T\n\nsize,b\n1,2\n\n3,4,5\n6,7\n", "row 6 of .* has 3 cells and the header has 2"),
        (LONG + "1,2,3\n", "row 9002 of .* has 3 cells"),
        ("T\nsize,b\n \n" + LONG[7:] + "\n \ninf,x\n", "row 9006 of column 'size' holds inf"),
        ('size,b\n1,"x\n2,y\n3,z\n', "row 2 of .* quote that never closes"),
        (LONG + '1,"x\n' + LONG * 3, "row 9002 of .* quote that never closes"),
        (LONG.encode() + "1,é\n".encode("cp1252"), "not all utf-8 text; pass its --encoding"),
        ("", "is empty"),
        ("\n \n,,\n", "is empty"),
        ("size,b\n", "has a header but no rows"),
        ("size,b", "has a header but no rows"),
        ("1.5,2\n3,4\n", "starts with numbers"),
        (bytes(range(256)), "does not look like text"),
        (gzip.compress(LONG.encode())[:-30], "cut short or damaged"),
        (SAME_AS_CLEAN["Parquet"][:-30], "not readable Parquet"),
        (SAME_AS_CLEAN["xlsx"][:-30], "not a readable spreadsheet"),
        (workbook(a=[]), "is empty"),
        (workbook(a=[["size"]]), "has a header but no rows"),
        (workbook(a=[[], ["size"], *[[1]] * 9, ["inf"]]), "row 12 of column 'size' holds inf"),
        (pd.DataFrame({"size": [{"a": 1}]}).to_parquet(), "'size' holds a dict.*--drop"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "file",
)
def test_a_faulty_file_is_refused_with_the_cause(read, monkeypatch, content, fault):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**14)
    with pytest.raises(InputError, match=fault):
        read(content)


@pytest.mark.parametrize(
    ("options", "fault"),
    [({"encoding": "klingon"}, "no encoding"), ({"encoding": "ascii"}, "ascii")],
)
def test_a_wrong_encoding_is_refused(read, options, fault):
    with pytest.raises(InputError, match=fault):
        read(CLEAN, **options)


def test_a_stray_cell_in_a_sheets_far_corner_is_refused_before_the_grid_is_allocated(read):
    book = openpyxl.load_workbook(io.BytesIO(SAME_AS_CLEAN["xlsx"]))
    book.active["XFD1048576"] = "x"
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="17179869184 cells"):
        read(file.getvalue())


def test_too_many_columns_are_refused_at_the_header(read):
    with pytest.raises(InputError, match=r"^the table has 100,001 columns"):
        read(",".join(f"c{j}" for j in range(limits.MAX_COLUMNS + 1)) + "\n", sep=",")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_many_rows_are_refused_before_the_rest_is_read(read, monkeypatch, pack):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**12)
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    with pytest.raises(InputError, match="the limit is 100 rows"):
        read(pack(f"{LONG}a ragged row\n".encode()))


def test_a_files_length_is_judged_before_any_row_is_read(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**12)
    monkeypatch.setattr(limits, "MAX_ROWS", 5000)
    with pytest.raises(InputError, match=r"^8,\d+ rows of 2 columns"):
        read("size,b\n1,x\nragged\n" + LONG)


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["size", "1", "2.5", "é", *',;\t"\n\r\0 ', "\ufeff"]), max_size=14))
def test_any_text_gives_a_table_or_our_own_error(read, pieces):
    try:
        columns = read("".join(pieces))
    except InputError:
        return
    assert len({len(values) for values in columns.values()}) == 1
