import numpy as np
import pandas as pd
import pytest

from hyperkernels.tables.files import delimited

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
