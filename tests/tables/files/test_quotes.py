import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperkernels import InputError
from hyperkernels.tables.files import delimited
from hyperkernels.tables.files.opening import open_table
from hyperkernels.tables.files.request import FileOptions

TABLES = {
    "mixed": [
        ["size", "item", "day", "note"],
        *([f"{k}.5", "pipe", "2024-01-31", f"n{k}"] for k in range(9)),
    ],
    "words": [["item", "note"], *([f"pipe {c}", f"long {c}"] for c in "abcdefghi")],
    "numbers alone": [["size"], *([f"{k}.5"] for k in range(9))],
    "levels alone": [["item"], *([item] for item in ["pipe", "hose"] * 5)],
}
PROSE = [
    "12 High St\nLeeds, West Yorkshire, UK",
    "Flat 2\n12, High St",
    "Calle Mayor, 12\nMadrid",
    'Good, cheap, "fast"\n\nWould buy again, surely, yes\n',
    "one,two,three\nfour,five,six\nseven,eight,nine",
    "a\r\nb",
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("quotes") / "data"

    def read(text, sep=None):
        path.write_bytes(text.encode())
        with open_table(path, FileOptions(sep=sep)) as source:
            table = source.read(range(len(source.names)))
        return [table.names, *map(list, zip(*(c.to_pylist() for c in table.columns), strict=True))]

    return read


@settings(max_examples=120, derandomize=True)
@given(st.data(), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_stray_quotes_never_swallow_rows(read, data, sep, line_end, ended):
    rows = [list(row) for row in TABLES[data.draw(st.sampled_from(list(TABLES)))]]
    j = data.draw(st.integers(0, len(rows[0]) - 1))
    first = data.draw(st.integers(int(len(rows[0]) == 1), 5))
    rows[first][j] = '"' + rows[first][j]
    last = first + data.draw(st.integers(1, 3))
    rows[last][j] = data.draw(st.sampled_from(["{}", '{}"', '"{}'])).format(rows[last][j])
    with pytest.raises(InputError, match="quote") as refusal:
        read(line_end.join(map(sep.join, rows)) + line_end * ended, sep)
    assert f"row {first + 1} of" in str(refusal.value)


def test_stray_quotes_are_found_round_a_name_with_a_comma(read):
    rows = "a,name,b\n" + "1.5,x,2\n" * 5 + '3.1,"Cafe, bar,4\n3.2,Cafe",5\n'
    with pytest.raises(InputError, match="quote in row 7"):
        read(rows)


@pytest.mark.parametrize("stray", ['1,"x\n2,y\n3,z"\n', '1,"x\n2,y'])
def test_stray_quotes_are_found_in_a_late_chunk(read, monkeypatch, stray):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**10)
    with pytest.raises(InputError, match="row 602 of"):
        read("size,b\n" + "1,x\n" * 600 + stray)


@pytest.mark.parametrize("cells", [PROSE, *([cell, "plain"] for cell in PROSE)])
@pytest.mark.parametrize("layout", ["t", "nt", "tn", "wt", "tw", "nwt", "ntn", "twn"])
def test_real_cells_of_several_lines_are_kept(read, cells, layout):
    rows = [[f"c{j}\nunit" for j in range(len(layout))]]
    rows += [[{"t": cell, "n": "1.5", "w": "word"}[kind] for kind in layout] for cell in cells]
    csv.writer(text := io.StringIO()).writerows(rows)
    assert read(text.getvalue(), ",") == rows


def test_one_chance_match_among_real_cells_of_several_lines_is_kept(read):
    doubtful = 'size,b\n1,"costs\n2,000 dollars"\n3,x\n'
    assert len(read(doubtful + '4,"good\ncheap"\n')) == 4
    with pytest.raises(InputError, match="quote in row 2"):
        read(doubtful)


def test_a_quote_within_one_line_loses_nothing(read):
    assert read('size,b\n1,"Big" Joe\n2,"c\nd"\n')[1:] == [["1", "Big Joe"], ["2", "c\nd"]]


@pytest.mark.parametrize("opens", range(4))
@pytest.mark.parametrize("closes", range(4))
def test_a_stray_quote_in_the_header_is_refused_wherever_it_closes(read, opens, closes):
    rows = [list(row) for row in TABLES["mixed"]]
    rows[0][opens], rows[1][closes] = '"' + rows[0][opens], rows[1][closes] + '"'
    with pytest.raises(InputError, match="quote in row 1"):
        read("\n".join(map(",".join, rows)))
