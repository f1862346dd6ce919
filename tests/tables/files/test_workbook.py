import datetime as dt
import io

import openpyxl
import pytest

ROWS = [["north", 1, 2, 3], ["south", 4, 5, 6], ["east", 7, 8, 9]]
COLUMNS = [list(map(str, column)) for column in zip(*ROWS, strict=True)]


def test_merged_cells_hold_for_all_their_rows_and_columns(cells_of):
    rows = [["site", "a", "b", "y"], ["north", 1, 2, 7], [None, 3], ["south", 4, 5, 8], [None, 6]]
    assert cells_of(rows, ["A2:A3", "B3:C3", "D2:D3"]) == {
        "site": ["north", "north", "south", None],
        "a": ["1", "3", "4", "6"],
        "b": ["2", "3", "5", None],
        "y": ["7", "7", "8", None],
    }


def test_records_that_are_two_rows_high_and_cells_two_columns_wide(cells_of):
    rows = [["site", None, "y"], ["north", None, 1], [], ["south", None, 2]]
    merges = ["A1:B1", "A2:B3", "C2:C3", "A4:B5", "C4:C5"]
    assert cells_of(rows, merges) == {"site": ["north", "south"], "y": ["1", "2"]}


@pytest.mark.parametrize("expected", [(), ["y"]])
@pytest.mark.parametrize("title", ["A1:D1", "A1:B1", "B1:C1", "A1:H1"])
def test_a_merged_title_stays_a_title(cells_of, title, expected):
    rows = [[None] * (title[0] == "B") + ["y"], ["site", "a", "b", "y"], *ROWS]
    assert cells_of(rows, [title], expected=expected) == dict(zip(rows[1], COLUMNS, strict=True))


def test_a_merged_footnote_is_no_value_of_the_other_columns(cells_of):
    rows = [["site", "a", "b", "y"], *ROWS, ["Source: the survey"]]
    assert cells_of(rows, ["A5:D5"])["y"] == ["3", "6", "9", None]


@pytest.mark.parametrize(
    ("header", "merges", "names"),
    [
        ([["site", "size", None, "y"], [None, "w", "h"]], "A1:A2 B1:C1 D1:D2", "site w h y"),
        ([["site", "size", None, "y"], [None, "w", "h"]], "B1:C1", "site w h y"),
        ([[None, "size"], ["site", "w", "h", "y"]], "B1:C1", "site w h y"),
        ([["in", None, "out"], ["site", "n", "n", "y"]], "A1:B1 C1:D1", "site in_n out_n y"),
        ([["site", "a", "b", "y"], [None, "kg", "cm", "(s)"]], "A1:A2", "site a b y"),
        ([["site", "sold", None, "y"], [None, 2023, 2024]], "A1:A2 B1:C1", "site 2023 2024 y"),
        ([["site", "size", None, "y"]], "B1:C1", "site size size_2 y"),
    ],
)
@pytest.mark.parametrize("n_expected", [0, 1, 4])
def test_merged_headers(cells_of, header, merges, names, n_expected):
    names = names.split()
    columns = cells_of([*header, *ROWS], merges.split(), expected=names[4 - n_expected :])
    assert columns == dict(zip(names, COLUMNS, strict=True))


def test_a_report_with_merged_groups_and_merged_totals(cells_of):
    rows = [
        ["Sales"],
        [],
        ["region", "shop", "sold"],
        *(["north", "a", 131], [None, "b", 212], [None, "c", 187], [None, "Subtotal", 530]),
        *(["south", "a", 305], [None, "b", 278], [None, "c", 144], [None, "Subtotal", 727]),
        ["Total", None, 1257],
        ["Source: the tills"],
    ]
    columns = cells_of(rows, ["A1:C2", "A4:A7", "A8:A11", "A12:B12", "A13:C13"])
    assert columns["region"] == ["north"] * 3 + ["south"] * 3
    assert columns["sold"] == ["131", "212", "187", "305", "278", "144"]


def test_a_column_takes_the_name_that_is_expected_of_it(cells_of):
    rows = [["site", "size", None, "y"], [None, "w", "h"], *ROWS]
    assert list(cells_of(rows, ["B1:C1"], expected=["size_w"])) == ["site", "size_w", "h", "y"]


@pytest.mark.parametrize("hours", [[6, 24, 30, 1500], [30, 50]])
@pytest.mark.parametrize("in_1904", [False, True])
def test_durations_may_pass_a_day(cells_of, hours, in_1904):
    book = openpyxl.Workbook()
    if in_1904:
        book.epoch, hours = dt.datetime(1904, 1, 1), [1, *hours]
    book.active.append(["took", "born"])
    for k, each in enumerate(hours):
        book.active.append([each / 24, dt.date(1905 + k, 3, 1)])
        book.active.cell(k + 2, 1).number_format = "h:mm"
    book.save(file := io.BytesIO())
    columns = cells_of(file.getvalue())
    assert list(map(float, columns["took"])) == [3600 * each for each in hours]
    assert columns["born"][0] == "1905-03-01"
