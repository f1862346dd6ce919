import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from hyperkernels import InputError, InputWarning
from hyperkernels.data.rows import UNSEEN_LEVEL
from hyperkernels.encoding.columns.numbers import MAX_KNOTS
from hyperkernels.encoding.training import prepare
from hyperkernels.storage.codec import decode
from hyperkernels.storage.codec import encode as stored
from hyperkernels.tables.cells import as_text, from_arrow, join_cells
from hyperkernels.tables.parsing import typed_table
from hyperkernels.tables.table import Table

NOISE = np.random.default_rng(0).normal(size=40)


def fit(columns, **options):
    return prepare(pd.DataFrame(columns), **options).encoder


def encode(encoder, **columns):
    return encoder.encode(pd.DataFrame(columns))


def flat(rows):
    return np.hstack([rows.numbers, rows.ranks, rows.codes])


def left_out(encoder):
    return {column.name: column.left_out for column in encoder.columns if column.left_out}


def test_a_number_gives_its_standard_score_and_its_rank():
    rows = encode(fit({"x": NOISE}), x=NOISE)
    assert_allclose(rows.numbers[:, 0], (NOISE - NOISE.mean()) / NOISE.std())
    assert_allclose(rows.ranks[:, 0], 3 * (rankdata(NOISE) - 0.5) / 40)


@given(st.lists(st.integers(-99, 99), min_size=3, unique=True))
def test_ranks_between_and_beyond_the_known_values_are_interpolated(known):
    new, ranks = np.arange(-110, 110, 0.5), 3 * (np.arange(len(known)) + 0.5) / len(known)
    encoder = fit({"x": known})
    assert_allclose(encode(encoder, x=new).ranks[:, 0], np.interp(new, sorted(known), ranks))


def test_a_wild_value_neither_sets_the_scale_nor_dominates():
    x = np.r_[np.linspace(-1, 1, 99), 1e12]
    z = encode(fit({"x": x}), x=x).numbers[:, 0]
    assert z[:-1].std() == pytest.approx(1, abs=0.05)
    assert z[-1] == 10


def test_a_long_column_keeps_few_knots_and_nearly_exact_ranks():
    x = np.random.default_rng(1).lognormal(size=20_000)
    encoder = fit({"x": x})
    assert len(encoder.features[0].knots) == MAX_KNOTS
    assert_allclose(encode(encoder, x=x).ranks[:, 0], 3 * (rankdata(x) - 0.5) / len(x), atol=3e-3)


@pytest.mark.parametrize(("n_missing", "width"), [(2, 1), (3, 2)])
def test_a_missing_value_takes_the_median_and_three_an_indicator(n_missing, width):
    encoder = fit({"x": [1, 2, 9] + [np.nan] * n_missing})
    missing, median = flat(encode(encoder, x=[np.nan, 2]))
    assert_array_equal(encoder.layout.numbers, [0] * width)
    assert_array_equal(missing - median, [0, 1, 0] if width == 2 else [0, 0])


def test_a_date_gives_its_time_and_the_cycles_that_vary():
    days = pd.date_range("2020-01-01", periods=800, freq="D")
    numbers = encode(fit({"t": days}), t=days).numbers
    assert numbers.shape[1] == 5  # the time, the week and the year, but no hour
    assert_allclose(numbers[7:, 1:3], numbers[:-7, 1:3], atol=1e-9)
    assert_allclose(numbers[365:, 3:], numbers[:-365, 3:], atol=5e-3)
    hours = pd.date_range("2020-01-01", periods=60, freq="h")
    numbers = encode(fit({"t": hours}), t=hours).numbers
    assert_allclose(numbers[12:, 1:], -numbers[:-12, 1:], atol=1e-9)


def test_constant_and_empty_columns_are_ignored_whatever_they_hold_later():
    rounding = np.where(NOISE > 0, 0.1 + 0.2, 0.3)
    encoder = fit({"x": NOISE, "c": 7.31, "r": rounding, "e": np.nan, "t": None})
    assert left_out(encoder) == {"c": "constant", "r": "constant", "e": "empty", "t": "empty"}
    later = encode(encoder, x=NOISE, c=7.32, r=1, e="filled", t=np.inf)
    assert_array_equal(flat(later), flat(encode(fit({"x": NOISE}), x=NOISE)))


@pytest.mark.parametrize("unit", [1e-12, 1e-200, 1e200])
def test_a_signal_is_kept_in_any_unit(unit):
    scaled = encode(fit({"x": NOISE * unit}), x=NOISE * unit)
    assert_allclose(flat(scaled), flat(encode(fit({"x": NOISE}), x=NOISE)))


@pytest.mark.parametrize("missing", [pd.NA, None, np.nan])
@pytest.mark.parametrize("dtype", ["Int64", "Float64", object, "int64[pyarrow]"])
def test_every_kind_of_missing_number_is_recognised(missing, dtype):
    x = pd.Series([1, 2, 9, missing, missing, missing], dtype=object).astype(dtype)
    plain = [1, 2, 9, np.nan, np.nan, np.nan]
    assert_array_equal(flat(encode(fit({"x": x}), x=x)), flat(encode(fit({"x": plain}), x=plain)))


def test_booleans_and_their_missing_values_are_levels_however_they_arrive():
    encoder = fit({"b": pd.array([True, False, pd.NA], "boolean")})
    for b in ([True, False, None], ["TRUE", "false", ""], [1, 0, np.nan], [True, False, np.nan]):
        assert encode(encoder, b=b).codes.ravel().tolist() == [2, 1, 0]


@pytest.mark.parametrize("fitted", [[1, 2, 3], [1.0, 2.0, 3.0], ["1", "2.0", "x"], [1, "2", "x"]])
def test_a_numbered_level_is_the_same_as_text_or_float(fitted):
    encoder = fit({"c": fitted}, categorical="c")
    for two in (2, 2.0, "2", "2.0", " 2 ", "02", np.float32(2), Decimal("2.00")):
        assert encode(encoder, c=[two]).codes == 1


def test_levels_that_only_look_like_one_number_stay_apart():
    levels = ["007", "7", "1.1", "1.10", "123456789012345678", "123456789012345679", "None", "NA"]
    codes = encode(fit({"c": levels}, categorical="c"), c=levels).codes.ravel()
    assert sorted(codes) == list(range(len(levels)))


def test_a_level_never_seen_gets_no_known_code():
    encoder = fit({"c": ["a", "b", "é", "NA"]})
    codes = encode(encoder, c=["z", None, "aa", "NA", "e\u0301"]).codes.ravel()
    assert codes.tolist() == [UNSEEN_LEVEL] * 3 + [0, 3]


def test_spaces_and_widths_of_letters_make_no_new_level():
    spellings = ["New York", "New\u00a0York", "New  York\0", "Ｎｅｗ\nYork", "\u200bNew York"]
    encoder = fit({"c": [*spellings, "Leeds", "m²", "m2"]})
    assert encoder.features[0].names == ["Leeds", "New York", "m2", "m²"]
    assert encode(encoder, c=spellings).codes.ravel().tolist() == [1] * 5


def test_three_hundred_postcodes_are_all_kept():
    postcodes = [f"N{k} 1AA" for k in range(300)] * 2
    assert len(np.unique(encode(fit({"c": postcodes}), c=postcodes).codes)) == 300


def test_identifiers_are_left_out_unless_kept_or_alone():
    ids = {"row": np.arange(100, 140), "name": [f"n{k}x" for k in range(40)]}
    labelled = {"y": np.arange(40) // 20, "task": "classification"}
    both = {"row": "identifier", "name": "identifier"}
    assert left_out(fit({**ids, "x": NOISE}, **labelled)) == both
    assert left_out(fit({**ids, "x": NOISE}, keep="row", **labelled)) == {"name": "identifier"}
    assert left_out(fit({"row": ids["row"], "c": 1}, **labelled)) == {"c": "constant"}
    assert left_out(fit({"spread": np.arange(40) ** 2, "x": NOISE}, **labelled)) == {}


def test_half_of_a_running_id_is_still_an_id():
    half = [*range(0, 78, 2), 80]
    assert left_out(fit({"row": half, "x": NOISE})) == {"row": "identifier"}


def test_in_regression_a_counter_is_a_time_unless_it_is_called_an_id():
    columns = dict.fromkeys(["day", "grid", "id", "Order ID", "userId"], np.arange(40))
    encoder = fit(columns, y=NOISE, task="regression")
    assert list(left_out(encoder)) == ["id", "Order ID", "userId"]


def test_infinity_is_named_at_fit_and_later():
    with pytest.raises(InputError, match="row 1 of column 'x' holds infinity"):
        fit({"x": [1, np.inf]})
    with pytest.raises(InputError, match="row 0 of column 'x' holds infinity"):
        encode(fit({"x": NOISE}), x=[-np.inf])


def test_a_column_that_changes_kind_is_refused():
    encoder = fit({"x": [1.5, 2], "t": pd.to_datetime(["2020-01-01", "2020-01-02"])})
    with pytest.raises(InputError, match="column 't' holds '450', which is not a date"):
        encode(encoder, x=[1], t=[450])
    with pytest.raises(InputError, match="column 'x' holds '2020-01-01', which is not a number"):
        encode(encoder, x=pd.to_datetime(["2020-01-01"]), t=[None])


MIXED = {
    "number": [1.5, None, 3.0, -2.0],
    "text": ["a", "b", None, "a"],
    "truth": [True, None, False, True],
    "day": [dt.date(2020, 1, 1), dt.date(2021, 5, 1), None, dt.date(2020, 3, 9)],
    "moment": [dt.datetime(2020, 1, day, day, tzinfo=dt.UTC) for day in (1, 2, 5, 9)],
    "money": [Decimal("1.50"), Decimal("2.25"), None, Decimal("9.00")],
    "wait": [dt.timedelta(seconds=s) for s in (1, 5, 90, 7)],
    "clock": [dt.time(h, 30) for h in (1, 5, 9, 23)],
}


@pytest.mark.parametrize(
    "library", [pl.DataFrame, pa.table, lambda d: np.array(list(d.values()), dtype=object).T]
)
def test_every_library_gives_the_same_rows(library):
    expected, encoder = fit(MIXED), prepare(library(MIXED)).encoder
    kinds = [column.kind for column in encoder.columns]
    assert kinds == ["number", "category", "category", "date", "date"] + ["number"] * 3
    assert_allclose(flat(encoder.encode(library(MIXED))), flat(encode(expected, **MIXED)))


def test_declared_categories_are_categories_and_unused_ones_are_unseen():
    declared = pd.Categorical([1, 2, 2], categories=[3, 2, 1])
    enum = pl.DataFrame({"c": pl.Series(["1", "2"], dtype=pl.Enum(["3", "2", "1"]))})
    for encoder in (fit({"c": declared}), prepare(enum).encoder):
        assert encode(encoder, c=[1, 2, 3]).codes.ravel().tolist() == [0, 1, UNSEEN_LEVEL]


SIZES = ["tiny", "small", "medium", "large", "huge"]


def ordered(levels):
    return pd.DataFrame({"c": pd.Categorical(levels, SIZES, ordered=True)})


def through_a_command(frame):
    table = Table.of(frame)
    table = Table.concatenate([table.take(slice(2)), table.take(slice(2, None))])
    return typed_table(table).take(np.arange(len(table)))


@pytest.mark.parametrize(
    "library",
    [
        lambda frame: frame,
        pa.Table.from_pandas,
        lambda frame: pl.DataFrame({"c": pl.Series(list(frame.c), dtype=pl.Enum(SIZES))}),
        through_a_command,
    ],
)
def test_ordered_categories_are_placed_in_their_order(library):
    encoder = prepare(library(ordered(["huge", "tiny", "medium"]))).encoder
    arrays = {}
    rows = encode(decode(stored(encoder, arrays), arrays), c=[*SIZES, "vast"])
    assert_allclose(rows.numbers[:, 0], np.array([-2, -1, 0, 1, 2, 0]) / np.std([0, 2, 4]))
    assert (rows.codes[:, 0] == UNSEEN_LEVEL).tolist() == [False, True] * 3


def test_ordered_categories_can_be_forced_to_plain_levels():
    assert prepare(ordered(SIZES), categorical="c").rows.numbers.shape == (5, 0)


def test_typed_numbers_ignore_the_decimal_comma_of_the_fit():
    encoder = fit({"x": ["0,5", "2,5", "9,5"]})
    expected = flat(encode(encoder, x=[1.125, 5.375, np.nan]))
    for x in ([Decimal("1.125"), Decimal("5.375"), None], [1.125, "5,375", "n/a"]):
        assert_array_equal(flat(encode(encoder, x=x)), expected)


def test_durations_as_text_agree_with_typed_ones():
    typed, text = pd.to_timedelta([85, 45, 120], unit="min"), ["1h 25m", "45m", "2 h"]
    expected = flat(encode(fit({"t": typed}), t=typed))
    for fitted, new in ((typed, text), (text, typed), (["85 min", "45 min", "120 min"], typed)):
        assert_allclose(flat(encode(fit({"t": fitted}), t=new)), expected)


def test_long_integers_keep_every_digit():
    codes = [1234567890123456789, 1234567890123456790, None]
    column = pd.array(codes, "Int64")
    encoder = fit({"c": column}, categorical="c")
    assert encode(encoder, c=column).codes.ravel().tolist() == [1, 2, 0]
    for parts in ([codes[:2], [7, None]], [codes, [7]], [[4000123412341231.0]]):
        joined = join_cells([from_arrow(pa.array(part), "c") for part in parts])
        assert as_text(joined).to_pylist() == [c and str(int(c)) for part in parts for c in part]


def test_subnormal_numbers_are_a_signal():
    x = np.arange(-20.0, 20) ** 3
    tiny, usual = (prepare(each[:, None]) for each in (x * 1e-320, x))
    assert_allclose(np.sort(flat(tiny.rows), axis=0), np.sort(flat(usual.rows), axis=0))


def test_less_common_pandas_types_are_read():
    columns = {
        "sparse": pd.arrays.SparseArray([0.0, 0, 1.5, 2]),
        "month": pd.period_range("2020-01", periods=4, freq="M"),
        "bin": pd.cut([1, 2, 8, 9], 2),
        "half": np.array([1, 2, 3, 4], np.float16),
    }
    encoder = fit(columns)
    assert [column.kind for column in encoder.columns] == ["number", "date", "category", "number"]
    assert len(np.unique(encode(encoder, **columns).codes)) == 2


def test_times_of_day_survive_beside_plain_dates_and_a_number_is_no_date():
    mixed = pd.Series([dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 12)], dtype=object)
    assert encode(fit({"t": mixed}), t=mixed).numbers.ravel().tolist() == [-1, 1]
    with pytest.warns(InputWarning, match="'450' in row 8"):
        fit({"t": [dt.datetime(2020, 1, day) for day in range(1, 9)] + [450]})


def test_unknown_and_repeated_names_are_refused():
    with pytest.raises(InputError, match="no column 'prise'; did you mean 'price'"):
        fit({"price": NOISE}, categorical=["prise"])
    with pytest.raises(InputError, match="2 columns are named 'x'"):
        prepare(pd.DataFrame(np.eye(2), columns=["x", "x"]))


any_cell = st.one_of(
    st.none(), st.booleans(), st.floats(), st.integers(), st.text(max_size=3), st.datetimes()
)
any_column = st.one_of(
    st.lists(cell, min_size=4, max_size=4)
    for cell in (any_cell, st.floats(), st.integers(), st.datetimes())
)


@pytest.mark.filterwarnings("error", "ignore::hyperkernels.InputWarning")
@settings(max_examples=100)
@given(any_column, any_column)
def test_any_cells_give_finite_rows_or_our_own_error(first, later):
    x, new = (np.array(cells, dtype=object)[:, None] for cells in (first, later))
    try:
        training = prepare(x)
        rows = training.encoder.encode(new)
    except InputError:
        return
    assert np.isfinite(flat(training.rows)).all()
    assert np.isfinite(flat(rows)).all()
