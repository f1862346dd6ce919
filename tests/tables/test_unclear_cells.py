"""Cells that only the rest of their column can explain: units, scales, codes and vectors."""

import datetime as dt
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import InputError, InputWarning
from hyperkernels.tables.cells import as_text, from_arrow

RANDOM = np.random.default_rng(0)
MINUTES = range(10, 150, 7)
HUMIDITY = np.linspace(30, 90, 50)


@pytest.mark.parametrize(
    ("unit", "cell", "value"),
    [
        ("kg", "2500 g", 2.5),
        ("KG", "10 lbs", 4.5359237),
        ("km", "500 m", 0.5),
        ("m", "2 miles", 3218.688),
        ("°C", "212°F", 100),
        ("°F", "-40 ℃", -40),
        ("GB", "512 MB", 0.512),
        ("mW", "3 MW", 3e9),
        ("m²", "100 sqft", 9.290304),
        ("cm", "5 ft 2 in", 157.48),
        ("cm", "5'11\"", 180.34),
        ("%", "3 percent", 0.03),
        ("km/h", "10 m/s", 36),
    ],
)
def test_another_unit_is_converted_at_fit_and_later(read, unit, cell, value):
    usual = [f"{k}.5 {unit}" for k in range(1, 20)]
    assert_allclose(read(usual, [cell]).values, value)
    assert_allclose(read([*usual, cell]).values[-1], value)


def test_a_unit_of_another_quantity_is_not_converted(read):
    with pytest.warns(InputWarning, match="'3 km'"):
        assert np.isnan(read(["1 kg", "2 kg"], ["3 km"]).values)


@pytest.mark.parametrize(
    ("fitted", "minute"),
    [
        ([f"{k // 60} h {k % 60} min" if k >= 60 else f"{k} min" for k in MINUTES], 60),
        ([f"{k} min" for k in MINUTES], 1),
        ([str(dt.timedelta(minutes=k)) for k in MINUTES], 60),
        (pd.to_timedelta(MINUTES, "min"), 60),
    ],
    ids=["words", "minutes", "clocks", "typed"],
)
def test_a_short_clock_is_hours_or_minutes_as_suits_the_column(read, fitted, minute):
    assert_allclose(read(fitted, ["50:00"]).values, 50 * minute)
    assert_allclose(read(fitted, ["1:30"]).values, 90 * minute)
    assert_allclose(read(fitted, ["20:30", "9:00"]).values, [20.5 * minute, 9 * minute])
    if isinstance(fitted, list):
        ten_minutes, *_, last = read([*fitted, "20:30"]).values
        assert_allclose(last / ten_minutes, 2.05)


PERCENTS = [f"{k}%" for k in range(1, 100)]


@pytest.mark.parametrize(
    ("fitted", "new", "values"),
    [
        (PERCENTS, ["40", "0.5", "2"], [0.4, 0.005, 0.02]),
        (PERCENTS, np.array([2]), [0.02]),
        (PERCENTS, np.array([0.4, 1.0]), [0.4, 1]),
        (np.arange(100.0), ["80%", "1%"], [80, 1]),
        (np.arange(100) / 100, ["1%"], [0.01]),
        (["1h 5m", "2h", "45m"], np.array([90]), [5400]),
        (np.arange(10.0, 150), ["1:30:00"], [90]),
    ],
)
def test_a_bare_number_and_a_percentage_meet_on_the_scale_of_the_column(read, fitted, new, values):
    with pytest.warns(InputWarning, match="scale that suits their column"):
        assert_allclose(read(fitted, new).values, values)


@pytest.mark.parametrize("usual", [" 12 ", " $1,200.50 ", " 3.5 "])
def test_an_accounting_dash_is_zero_and_a_bare_one_is_missing(read, usual):
    dashes = [" -   ", " $-   ", "$ -", "- €", "–\u00a0", "-", " -"]
    for dash, value in zip(dashes, [0] * 5 + [np.nan] * 2, strict=True):
        assert_array_equal(read([usual, dash, usual]).values[1], value)
        assert_array_equal(read([usual], [dash]).values, value)
    assert read(["a", " - ", "b1"]).values.texts.to_pylist() == ["a", "-", "b1"]


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_beside_far_larger_whole_numbers_is_one_of_thousands(read, mark):
    texts = [each.replace(".", mark) for each in ("850", "1.492", "2.500", "0")]
    assert read(texts).values.tolist() == [850, 1492, 2500, 0]
    assert read(np.arange(3000), texts).values.tolist() == [850, 1492, 2500, 0]
    assert read(texts, texts[1:2]).values == 1492


def test_decimals_beside_whole_numbers_stay_decimals_unless_they_are_padded(read):
    assert read(["2", "1.492", "3"]).values.tolist() == [2, 1.492, 3]
    assert read(["0", "999", "1.492", "2.500"], ["1.492"]).values == 1.492
    assert read(["850", "1.492", "2.5"]).values[1] == 1.492
    with pytest.raises(InputError, match="--decimal"):
        read(["2", "3", "1.492", "2.500"])


@pytest.mark.parametrize("code", [-999, -9999, 9999, 99999, -999.25, -32768, 9.96921e36])
def test_an_unmistakable_code_is_missing_at_fit_and_later(read, code):
    coded = np.append(HUMIDITY, code)
    for cells in (coded, coded.astype(np.float32), [f"{each:.6g}" for each in coded]):
        with pytest.warns(InputWarning, match="counts as missing"):
            assert np.isnan(read(cells).values).nonzero()[0].tolist() == [50]
        with pytest.warns(InputWarning, match="counts as missing"):
            assert np.isnan(read(HUMIDITY, cells[-2:]).values).tolist() == [False, True]


def test_what_may_be_true_is_kept(read):
    for value in (-1, 99, 999, 5000):
        assert read(np.append(HUMIDITY, value)).values[-1] == value
    assert read(np.append(100 * HUMIDITY, 9999)).values[-1] == 9999
    assert read([*(f"${k}" for k in range(50)), "$9999"]).values[-1] == 9999
    assert_array_equal(read(HUMIDITY, 9990.0 + np.arange(20)).values, 9990 + np.arange(20))


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (["1.1", "1.2", "1.9", "1.10", "1.11"], "category"),
        (["3.8", "3.9", "3.10"], "category"),
        (["042", "42", "007", "7"], "category"),
        (["02134", "10001", "94110"], "category"),
        (["0.5", "0.50", "1.5", "2.25"], "number"),
        (["0.1", "0.10", "0.09"], "number"),
        (["1.5", "2.10", "2.5", "4.25"], "number"),
        (["1.10", "1.20", "1.25"], "number"),
        (["01", "02", "12"], "number"),
    ],
)
def test_codes_whose_zeros_count_are_categories_if_they_recur(read, texts, kind):
    assert read(texts * 2).kind == read(texts * 900).kind == kind
    assert read(texts).kind == "number"


VECTORS = RANDOM.normal(size=(5, 30)).round(4)


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        list,
        tuple,
        str,
        repr,
        lambda row: " ".join(map(str, row)),
        lambda row: ";".join(map(str, row)),
        lambda row: str(list(row)),
        lambda row: str(row.tolist()),
        lambda row: str(tuple(row.tolist())),
        lambda row: "{" + ",".join(map(str, row)) + "}",
    ],
)
def test_a_vector_is_read_in_any_form(read, form):
    cells = [*map(form, VECTORS), None]
    expected = np.vstack([VECTORS, np.full(30, np.nan)])
    for column in (read(cells), read(list(VECTORS), cells)):
        assert column.kind == "vector"
        assert_array_equal(column.values, expected)


def test_a_vector_of_another_length_or_cut_short_is_refused(read):
    texts = [str(row.tolist()) for row in np.tile(VECTORS, (4, 1))]
    for cells, new in (
        ([*VECTORS, VECTORS[0, :3]], None),
        ([*texts, "[1, 2]"], None),
        (texts, ["see note"]),
        (texts, np.array([1.5])),
        ([str(np.arange(2000.0))], None),
    ):
        with pytest.raises(InputError, match="no vector of"):
            read(cells, new)
    with pytest.raises(InputError, match="holds a list"):
        read(HUMIDITY, [[1.0, 2.0]])


@pytest.mark.parametrize(
    "texts", [["[1]", "[2, 3]", "[4, 5, 6]"], ["(0, 10]", "[a, b]"], ["[x] done", "[ ] open"]]
)
def test_other_brackets_hold_no_vectors(read, texts):
    assert read(texts).kind == "category"


def test_a_uuid_is_its_usual_text(read):
    keys = [uuid.UUID(bytes=b"\xff" + RANDOM.bytes(15)) for _ in range(3)]
    raw = pa.array([key.bytes for key in keys], pa.binary(16))
    assert read(keys).values.texts.to_pylist() == list(map(str, keys))
    assert as_text(from_arrow(raw, "a")).to_pylist() == list(map(str, keys))


@pytest.mark.parametrize("form", ["{:>8}", "{:<8}"])
def test_a_dash_among_aligned_cells_is_missing(read, form):
    cells = list(map(form.format, [12.5, "-", 3]))
    assert_array_equal(read(cells).values, [12.5, np.nan, 3])
