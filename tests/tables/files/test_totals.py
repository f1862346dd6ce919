import warnings

import numpy as np
import pandas as pd
import pytest

from hyperkernels import InputWarning
from hyperkernels.encoding.training import prepare
from hyperkernels.tables.files import delimited, suspects
from hyperkernels.tables.files.opening import open_table

HEADER = ["shop", "units", "sales"]


def sales(sizes=(12, 9, 1, 12, 7), seed=0):
    random = np.random.default_rng(seed)
    return {
        f"Shop {k}": [
            [f"Shop {k}", int(units), round(units * random.uniform(8, 12), 2)]
            for units in random.integers(1, 30, size)
        ]
        for k, size in enumerate(sizes)
    }


def summary(label, rows, how=np.sum):
    return [label, *(round(float(how(column)), 2) for column in list(zip(*rows, strict=True))[1:])]


def report(blocks, subtotal, total, how=np.sum):
    rows = []
    for shop, block in blocks.items():
        rows += [*block, *([summary(subtotal.format(shop), block, how)] * (subtotal != "none"))]
    return rows + [summary(total, joined(blocks), how)] * (total != "none")


def joined(blocks):
    return [row for block in blocks.values() for row in block]


def as_csv(rows, header=HEADER, **options):
    return pd.DataFrame(rows, columns=header, dtype=object).to_csv(index=False, **options)


def last_numbers(columns):
    return [float(cell) for cell in list(columns.values())[-1]]


BLOCKS = sales()
DATA = joined(BLOCKS)
SALES = [row[-1] for row in DATA]


@pytest.mark.parametrize("in_a_sheet", [False, True])
@pytest.mark.parametrize(
    ("subtotal", "total", "how"),
    [
        ("{} Total", "Grand Total", np.sum),
        ("Subtotal", "TOTAL:", np.sum),
        ("Total {}", "none", np.sum),
        ("none", "Sum", np.sum),
        ("{} Average", "Grand Average", np.mean),
        ("{} Total", "Grand Total", np.mean),
        ("{} Ergebnis", "Gesamtergebnis", np.sum),
        ("{} yhteensä", "Kaikki", np.sum),
        ("Razem", "none", np.sum),
        ("none", "All", np.sum),
        ("", "Grand Total", np.sum),
        ("none", "", np.sum),
    ],
)
def test_totals_are_no_data(cells_of, subtotal, total, how, in_a_sheet):
    rows = report(BLOCKS, subtotal, total, how)
    assert last_numbers(cells_of([HEADER, *rows] if in_a_sheet else as_csv(rows))) == SALES


def test_totals_are_told(cells_of):
    notes = []
    cells_of(as_csv(report(BLOCKS, "{} Total", "Total")) + "Source: till,,\n", note=notes.append)
    assert notes == ["Passed over row 14 and 5 more, which hold totals, and 1 note at the end."]


LAYOUTS = {
    "above their rows": [
        summary("Total", DATA),
        *(row for shop, block in BLOCKS.items() for row in [summary(f"{shop} sum", block), *block]),
    ],
    "together at the end": [*DATA, *(summary(f"Total {s}", b) for s, b in BLOCKS.items())],
    "a sum and a mean for each": [
        row
        for block in BLOCKS.values()
        for row in [*block, summary("Sum", block), summary("Average", block, np.mean)]
    ],
    "of one shop only": [*DATA[:21], summary("Subtotal", DATA[12:21]), *DATA[21:]],
    "within totals": [
        *report(dict(list(BLOCKS.items())[:2]), "Subtotal", "Total north"),
        *report(dict(list(BLOCKS.items())[2:]), "Subtotal", "Total south"),
        summary("Total", DATA),
    ],
    "of one column only": [
        [row[0], None, row[2]] if "Total" in row[0] else row
        for row in report(BLOCKS, "{} Total", "Total")
    ],
    "beside statistics": [
        *DATA,
        *(summary(*each) for each in [("Min", DATA, min), ("Max", DATA, max), ("Total", DATA)]),
    ],
    "of rows that were since deleted": [*DATA, summary("Total", DATA + DATA[:9])],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_layouts_of_totals(cells_of, layout):
    assert last_numbers(cells_of(as_csv(LAYOUTS[layout]))) == SALES


@pytest.mark.parametrize(
    ("sep", "spell"),
    [
        (",", lambda x: f"${10 * x:,.0f}"),
        (";", lambda x: f"{10 * x:_.1f}".replace(".", ",").replace("_", ".")),
        (",", lambda x: f"({x:.2f})"),
    ],
)
def test_totals_of_formatted_and_rounded_numbers(cells_of, sep, spell):
    rows = [[shop, spell(x)] for shop, _, x in report(BLOCKS, "{} Total", "Total")]
    assert cells_of(as_csv(rows, ["shop", "sales"], sep=sep))["shop"] == [row[0] for row in DATA]


@pytest.mark.parametrize("subtotal", ["{} Total", "Razem", "none"])
def test_totals_are_found_across_chunks(cells_of, monkeypatch, subtotal):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**10)
    blocks = sales([20] * 20)
    rows = report(blocks, subtotal, "Grand Total")
    assert last_numbers(cells_of(as_csv(rows))) == [row[-1] for row in joined(blocks)]


@pytest.mark.parametrize("place", [0, 2, 20, len(DATA)])
@pytest.mark.parametrize("firm", [["Total", 17, 171.5], ["Total Wine", 900, 90_000.0]])
@pytest.mark.parametrize("has_total", [False, True])
def test_a_firm_called_total_is_data(cells_of, place, firm, has_total):
    rows = [*DATA[:place], firm, *DATA[place:]]
    text = as_csv(rows + [summary("Total", rows)] * has_total)
    assert last_numbers(cells_of(text)) == [row[-1] for row in rows]


def test_a_known_level_is_data_whatever_its_numbers(cells_of):
    text = as_csv(report(BLOCKS, "none", "Total"))
    assert cells_of(text, levels=["Total"])["shop"][-1] == "Total"


@pytest.mark.parametrize("n_rows", [20, 50, 100, 300, 6000])
def test_a_rating_of_average_is_data(cells_of, n_rows):
    random = np.random.default_rng(n_rows)
    ratings = random.choice(["Poor", "Average", "Good"], n_rows)
    rows = np.column_stack([ratings, random.integers(1, [6, 4], (n_rows, 2))])
    assert cells_of(as_csv(rows))["shop"] == ratings.tolist()


@pytest.mark.parametrize(
    "series",
    [
        [1, 1, 2, 3, 5, 8, 13, 21, 34],
        [1000, 1000, 2000, 4000, 8000, 16_000],
        [100, 200, 300, 600],
        [317, 428, 745, *range(300, 800, 7)],
        [0] * 9,
    ],
)
def test_rows_that_add_up_by_chance_are_data(cells_of, series):
    rows = [[f"run {k}", x, 3 * x] for k, x in enumerate(series)]
    assert last_numbers(cells_of(as_csv(rows))) == [3 * x for x in series]


def test_small_numbers_suffice_for_a_total_only_in_the_last_row(cells_of):
    rows = "shop,sales\na,1\nb,2\nc,3\nTotal,6\n"
    assert last_numbers(cells_of(rows)) == [1, 2, 3]
    assert last_numbers(cells_of(rows + "d,4\ne,2\n")) == [1, 2, 3, 6, 4, 2]


def test_totals_of_a_wide_table_and_of_very_many_blocks(cells_of):
    rows = [[shop, *[x] * 90] for shop, _, x in report(BLOCKS, "Sum", "Total")]
    assert last_numbers(cells_of(as_csv(rows, [f"c{j}" for j in range(91)]))) == SALES
    blocks = sales([5] * 1000)
    assert len(cells_of(as_csv(report(blocks, "Sum", "Total")))["shop"]) == 5000


def test_totals_without_numbers(cells_of):
    text = "shop,kind\nx,a\nx,b\nx Total,\nTotal Wine,\ny,a\nTotal y,\nGrand Total,\n"
    assert cells_of(text)["shop"] == ["x", "x", "Total Wine", "y"]
    assert cells_of("day,open\n" + "2024-01-31,yes\n" * 3 + "Total,3\n")["open"] == ["yes"] * 3


def test_a_last_person_called_max_is_data(cells_of):
    rows = [*DATA, ["Max", 3, 31.5]]
    assert last_numbers(cells_of(as_csv([*rows, summary("Total", rows)]))) == [*SALES, 31.5]


@pytest.mark.parametrize("label", ["All shops", "All", "World", ""])
@pytest.mark.parametrize("sizes", [(12, 9, 12), (900, 900)])
def test_a_first_row_that_sums_the_others_is_a_total(cells_of, label, sizes):
    rows = joined(sales(sizes))
    text = as_csv([summary(label, rows), *rows])
    assert last_numbers(cells_of(text)) == [row[-1] for row in rows]
    assert cells_of(text, levels=[label])["shop"][1] == rows[0][0]


def test_a_first_row_that_is_merely_large_is_data(cells_of):
    assert cells_of(as_csv([summary("World", DATA + DATA[:3]), *DATA]))["shop"][0] == "World"


@pytest.mark.parametrize(
    ("subtotal", "total", "size"),
    [
        ("none", "Kaikki", 400),
        ("Razem", "none", 400),
        ("Razem", "none", 1200),
        ("Sum", "none", 1200),
    ],
)
def test_totals_of_a_long_table(cells_of, subtotal, total, size):
    blocks = sales([size] * 4)
    assert len(cells_of(as_csv(report(blocks, subtotal, total)))["shop"]) == 4 * size


def test_the_numbers_of_a_long_table_without_totals_are_not_parsed(cells_of, monkeypatch):
    lengths, numbers_in = [], suspects.numbers_in

    def counting(cells, doubts_points):
        lengths.append(len(cells))
        return numbers_in(cells, doubts_points)

    monkeypatch.setattr(suspects, "numbers_in", counting)
    cells_of(as_csv(joined(sales([2000] * 3))))
    assert max(lengths) < 2000


@pytest.mark.parametrize("kind", ["json", "parquet"])
@pytest.mark.parametrize(
    ("subtotal", "total"), [("{} Total", "Total"), ("none", "All"), ("none", "none")]
)
def test_totals_in_formats_with_types(cells_of, kind, subtotal, total):
    frame = pd.DataFrame(report(BLOCKS, subtotal, total), columns=HEADER)
    frame.insert(1, "day", pd.Timestamp("2024-01-31 12:00", tz="UTC"))
    frame.insert(1, "vector", [[0.5, 1.5]] * len(frame))
    frame["shop"] = frame["shop"].astype("category")
    as_json = frame.to_json(orient="records", date_format="iso")
    assert last_numbers(cells_of(as_json if kind == "json" else frame.to_parquet())) == SALES


def test_min_and_max_are_people_unless_they_hold_the_extremes(cells_of):
    people = [["Min", 5, 60.5], ["Max", 3, 44.0]]
    assert last_numbers(cells_of(as_csv([*DATA, *people]))) == [*SALES, 60.5, 44]
    extremes = [summary("Min", DATA, min), summary("Max", DATA, max)]
    assert last_numbers(cells_of(as_csv([*DATA, *extremes]))) == SALES
    count = summary("Count", DATA, len)
    assert last_numbers(cells_of(as_csv([*DATA, count, *extremes]))) == SALES


def test_a_total_in_a_data_frame_draws_a_warning():
    frame = pd.DataFrame(report(BLOCKS, "none", "Total"), columns=HEADER)
    with pytest.warns(InputWarning, match=f"row {len(DATA)} .* total"):
        prepare(frame[["shop"]], frame["sales"], task="regression")
    frame.loc[len(DATA), "sales"] = 171.5
    with warnings.catch_warnings(action="error"):
        prepare(frame[["shop"]], frame["sales"], task="regression")


@pytest.mark.parametrize(("subtotal", "total"), [("{} Total", "Total"), ("none", "Total")])
def test_totals_after_long_chunks_without_any(cells_of, monkeypatch, subtotal, total):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**17)
    blocks = sales([30_000, 20_000])
    assert len(cells_of(as_csv(report(blocks, subtotal, total)))["shop"]) == 50_000


def test_no_columns_of_a_format_with_types(tmp_path):
    pd.DataFrame(DATA * 30, columns=HEADER).to_parquet(tmp_path / "data")
    with open_table(tmp_path / "data") as source:
        assert len(source.read([])) == 30 * len(DATA)


@pytest.mark.parametrize("n_rows", [4, 5, 7, 8, 12, 30])
@pytest.mark.parametrize(
    "shape", [lambda k: k, lambda k: k[::-1], lambda k: 2.0 ** (k - 1).clip(0)]
)
def test_a_series_of_exact_numbers_has_no_total(cells_of, n_rows, shape):
    frame = pd.DataFrame({"x": shape(np.arange(n_rows)) / 7})
    assert len(cells_of(frame.to_csv(index=False))["x"]) == n_rows
    assert len(cells_of(frame.to_parquet(row_group_size=5))["x"]) == n_rows


def test_a_first_total_sums_all_the_row_groups(cells_of):
    frame = pd.DataFrame([summary("All", DATA), *DATA], columns=HEADER)
    assert last_numbers(cells_of(frame.to_parquet(row_group_size=10))) == SALES
