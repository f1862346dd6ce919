import datetime as dt
import warnings
from itertools import permutations, product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import InputError, InputWarning
from hyperkernels.encoding.targets import numeric_targets, targets_in_file
from hyperkernels.tables.conventions import History
from hyperkernels.tables.notation.column import Notation
from hyperkernels.tables.parsing import infer_columns, read_columns
from hyperkernels.tables.table import Table


@pytest.fixture(autouse=True)
def warnings_are_errors():
    warnings.simplefilter("error", InputWarning)


def table(*columns, **options):
    cells = [pa.chunked_array([column], pa.string()) for column in columns]
    return Table("abc"[: len(columns)], cells, range(2, 2 + len(columns[0])), **options)


def infer(*columns, **options):
    return infer_columns(table(*columns, **options))[0]


def later(fitted, *columns, history=None, **options):
    """The values of new rows in each column, after a fit to `fitted` in each."""
    old = [infer(fitted)] * len(columns)
    kinds, notations = [each.kind for each in old], [each.notation for each in old]
    read = read_columns(table(*columns, **options), kinds, notations, history)
    return [column.values.tolist() for column in read]


def seconds(*fields):
    return dt.datetime(*fields, tzinfo=dt.UTC).timestamp()


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1,5", "2", "-0,25"], [1.5, 2, -0.25]),
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12.000"], [1234.5, 12000]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["1\u00a0234,5", "7"], [1234.5, 7]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["$40", "-$3.50", "$-2", "($1,200.00)"], [40, -3.5, -2, -1200]),
        (["1482-", "1,200.50-", "3"], [-1482, -1200.5, 3]),
        (["40 €", "3,50 €"], [40, 3.5]),
        ([" 1.5 ", "+2", "−3", "1e3", ".5"], [1.5, 2, -3, 1000, 0.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["１２．５", "3"], [12.5, 3]),
        (["12 kg", "7.5 kg", "NA"], [12, 7.5, np.nan]),
        (["1e5", "2e5", "?"], [1e5, 2e5, np.nan]),
        (["9:30", "1:05:30 PM"], [34200, 47130]),
        ([">20", "<1", "≤0.5", ">= 7", "20+", "3.5"], [20 + 2e-8, 1 - 1e-9, 0.5, 7, 20, 3.5]),
        (["< 0,05"] * 50 + ["0,07"], [0.05 - 5e-11] * 50 + [0.07]),
        (["≤5 mg/l", "7.5 mg/L"], [5, 7.5]),
        (["$56.7M", "$850K", "$900", "-US$2m", "3,000 k USD"], [56.7e6, 850e3, 900, -2e6, 3e6]),
        (["1.2bn", "0.4 bn"], [1.2e9, 0.4e9]),
        (["300K", "12M", "7"], [3e5, 12e6, 7]),
        (["950", "12", "1.2K", "300K"], [950, 12, 1200, 3e5]),
        (["300K", "280K"], [300, 280]),
        (["12M", "3M"], [12, 3]),
        (["5m", "45m"], [5, 45]),
        (["23.4kmpl", "20 KMPL", "19"], [23.4, 20, 19]),
        (["1 year", "2 years", "10+ years"], [1, 2, 10]),
        (["1h 25m", "45m", "2 h", "1.5 hours", "0"], [5100, 2700, 7200, 5400, 0]),
        (["0 days 03:20:00", "1 day, 2:00:00", "27:15:00"], [12000, 93600, 98100]),
        (["PT1H25M", "P1DT0.5S"], [5100, 86400.5]),
        (["31:01", "104:00", "9:30"], [1861, 6240, 570]),
        (["1:30.512", "1:29,9"], [90.512, 89.9]),
        (["19:30", "1:02:15"], [1170, 3735]),
        (["9:30", "10:02:15"], [34200, 36135]),
        (["61 years 04 months", "70 years", "6 months"], [61 + 1 / 3, 70, 0.5]),
        (["8yrs 9mon", "0yrs 0mon", "5y 3m", "3m"], [8.75, 0, 5.25, 0.25]),
        (["0", "5%", "7%"], [0, 0.05, 0.07]),
        (["1", "NA", "n/a", "?", "-", "#N/A", "", None, "nan"], [1] + [np.nan] * 8),
    ],
)
def test_numbers_as_people_write_them(texts, numbers):
    column = infer(texts)
    assert column.kind == "number"
    assert_allclose(column.values, numbers, rtol=1e-15)


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-01-31", "2024-02-03"],
        ["2024/01/31", "2024/2/3"],
        ["31/01/2024", "03/02/2024"],
        ["1/31/2024", "2/3/2024"],
        ["31.01.24", "03.02.24"],
        ["31 Jan 2024", "03-Feb-24"],
        ["January 31, 2024", "Sat, Feb 3rd 2024"],
        ["2024-01-31T01:00:00+01:00", "2024-02-03T00:00:00Z"],
        ["2024-01-30 23:30 -0030", "2024-02-03 00:00 UTC"],
        ["1/31/2024 12:00 AM", "2/3/2024 0:00:00"],
    ],
)
def test_dates_as_people_write_them(texts):
    column = infer([*texts, None])
    assert column.kind == "date"
    assert_array_equal(column.leading, [seconds(2024, 1, 31), seconds(2024, 2, 3), np.nan])


@pytest.mark.parametrize("texts", [["2024-01", "2024-12"], ["Jan 2024", "12/2024"]])
def test_a_month_is_its_first_day(texts):
    assert_array_equal(infer(texts).values, [seconds(2024, 1, 1), seconds(2024, 12, 1)])


@given(
    st.lists(st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1)), min_size=1),
    st.sampled_from(["%d/%m/%Y %H:%M:%S.%f", "%b %d, %Y %I:%M:%S.%f %p", "%Y-%m-%d %H:%M:%S.%f"]),
)
def test_dates_agree_with_the_standard_library(moments, form):
    column = infer([moment.strftime(form) for moment in moments], conventions={"date": "dmy"})
    expected = [moment.replace(tzinfo=dt.UTC).timestamp() for moment in moments]
    assert_allclose(column.values, expected, rtol=0, atol=1e-5)


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.booleans())
def test_grouped_numbers_agree_with_the_standard_library(cents, european):
    texts = [f"{each / 100:,.2f}" for each in cents]
    if european:
        texts = [text.translate(str.maketrans(",.", ".,")) for text in texts]
    assert_array_equal(infer(texts).values, [each / 100 for each in cents])


@pytest.mark.parametrize(
    "texts",
    [
        ["2", "3", "4", "5more"] * 10,
        ["1", "2", "3", "4-"] * 10,
        ["None", "NA", "Some"],
        ["1.2.10", "1.3.11", "2.0.1"],
        ["10-19", "20-29", "30-39"],
        ["A1", "B2", "C3"],
        ["1st", "2nd", "3rd"],
        ["2", "3", "4", "5+"] * 10,
        ["<10", "10-49", "50-99", "100+"] * 10,
        ["<=50K", ">50K"],
        ["1d", "1w", "1m", "3m"],
        ["5", "5s", "6", "6s", "7"],
        ["12", "12A", "13", "14", "14A"],
    ],
)
def test_text_stays_text(texts):
    column = infer(texts)
    assert column.kind == "category"
    assert column.values.texts.take(column.values.codes).to_pylist() == texts


@pytest.mark.parametrize("n_distinct", [3, 500])
def test_one_mistyped_number_is_named(n_distinct):
    texts = [f"{row % n_distinct}.5" for row in range(500)]
    texts[37] = "12..5"
    with pytest.warns(InputWarning, match=r"'a' \('12\.\.5' in row 39\).*categorical"):
        values = infer(texts).values
    assert_array_equal(values, [np.nan if k == 37 else k % n_distinct + 0.5 for k in range(500)])
    assert infer_columns(table(texts), categorical=[0])[0].kind == "category"


@pytest.mark.parametrize(
    ("texts", "last"),
    [
        (["1", "2", "3", "4", "10²"], np.nan),
        ([f"2023-02-{day:02}" for day in range(1, 30)], np.nan),
        ([f"{k} kmpl" for k in range(20)] + [f"{k} km/kg" for k in range(5)], np.nan),
        ([f"{k} Mb" for k in range(9)] + ["3 MB"], np.nan),
        ([*map(str, range(9)), "5m"], np.nan),
        (["1h 5m", "2h", "45m", "3h 1m", "90"], 5400),
        (["300K", "290K", "280K", "295"], 295),
        (["$1", "$2", "3", "€5"], np.nan),
        (["$1", "$2", "5%"], np.nan),
        (["1 USD", "2 USD", "3 USD", "5 EUR"], np.nan),
        (["1 kg", "2 kg", "3 kg", "5%"], np.nan),
        (["1", "2", "5%"], 5),
        (["0.1", "0.2", "5%"], 0.05),
        (["1:00.12", "1:01.50", "59.80"], 59.8),
        (["1.5", "2.5", "3,5"], 3.5),
        (["13/01/2024", "14/01/2024", "01/15/2024"], seconds(2024, 1, 15)),
        (["2024-01-01T09:00+09:00", "2024-01-02T00:00Z", "2024-01-03 00:00"], seconds(2024, 1, 3)),
    ],
)
def test_a_cell_unlike_the_rest_is_named(texts, last):
    with pytest.warns(InputWarning, match=r"'a' \('.*' in row \d+"):
        assert_array_equal(infer(texts).leading[-1], last)


@pytest.mark.parametrize("form", ["{} kg", "${}K", "{}h 5m", "R$ {}", ">{}.5"])
def test_a_long_column_is_typed_as_a_short_one(form):
    texts = [form.format(k) for k in range(1100)] + ["0"]
    assert_array_equal(infer(texts).values[-20:], infer(texts[-20:]).values)


def test_faults_in_several_columns_share_one_message():
    with pytest.raises(
        InputError, match=r"row 3 of column 'a' holds infinity.*row 2 of column 'b'"
    ):
        infer(["1.5", "-inf"], ["Infinity", "1,5"])
    with pytest.warns(InputWarning, match=r"'a' \('x' in row 6\), 'b' \('y' in row 2\)") as caught:
        infer([*"1234x"], [*"y1234"])
    assert len(caught) == 1


@pytest.mark.parametrize(("n_levels", "kind"), [(10, "category"), (11, "number")])
def test_whole_numbers_with_limits_are_levels_if_they_are_few(n_levels, kind):
    assert infer(["<1", *map(str, range(1, n_levels - 1)), f">{n_levels - 2}"] * 9).kind == kind


@settings(max_examples=20)
@given(st.lists(st.integers(-(2**64), 2**64) | st.none(), max_size=3))
def test_whole_numbers_are_read_as_python_rounds_them(numbers):
    numbers = [*range(100), *numbers]
    texts = [None if each is None else str(each) for each in numbers]
    assert_array_equal(later(["1", "2"], texts), np.array([numbers], float))


def test_late_cells_among_whole_numbers():
    texts = list(map(str, range(100)))
    assert [infer([*texts, last]).values[-1] for last in ("2.5", "1e3", " 7")] == [2.5, 1000, 7]
    with pytest.warns(InputWarning, match="'0x1F'"):
        assert np.isnan(infer([*texts, "0x1F"]).values[-1])


@pytest.mark.parametrize("counts", [[500, 1000, 5_000_000], [1000, 5000, 10_000], [18, 21, 65]])
def test_counts_with_a_plus_are_numbers_from_three_on(counts):
    texts = [f"{count:,}+" for count in counts]
    assert infer(texts * 9).values.tolist() == counts * 9
    assert infer([text.replace(",", ".") for text in texts]).values.tolist() == counts
    assert infer(texts[:2]).kind == "category"


@given(st.lists(st.integers(-(10**7), 10**7), min_size=1))
def test_durations_agree_with_the_standard_library(spans):
    texts = [str(dt.timedelta(seconds=each)) for each in spans]
    assert_array_equal(infer(texts).values, spans)


def test_new_durations_are_in_the_unit_of_the_fit():
    assert later(["20 min", "30 min"], ["1h 25m", "45", "2 h", "0:30:00"]) == [[85, 45, 120, 30]]
    assert later(["1h 5m", "2h"], ["45m"]) == [[2700]]
    for fitted in (["5m", "7m"], ["5", "7"]):
        with pytest.warns(InputWarning, match="'2 h'"):
            assert np.isnan(later(fitted, ["2 h"])).all()


def test_another_symbol_is_a_stray_unless_the_model_knows_none():
    for cell, value in (("€5", 5), ("5%", 0.05), ("C$5", 5)):
        with pytest.warns(InputWarning, match=r"missing: 'a' \('.*5.*' in row 2\)"):
            assert_array_equal(later(["$1", "$2"], [cell, "3", "4 USD"]), [[np.nan, 3, 4]])
        assert read_columns(table([cell]), ["number"], [Notation()])[0].values == value


def test_clocks_are_read_as_at_fit_and_as_targets():
    assert later(["31:01", "45:00"], ["9:30", "1:00:00"]) == [[570, 3600]]
    assert later(["9:30", "10:00"], ["31:01"]) == [[31 * 3600 + 60]]
    assert numeric_targets(np.array(["59:30", "1:02:15"])).tolist() == [[3570], [3735]]


def refitted(old, new):
    old = infer_columns(Table.of(pa.table({"a": old})))[0]
    return read_columns(Table.of(pa.table({"a": new})), [old.kind], [old.notation])[0].values


SPANS, TIMES = [dt.timedelta(hours=1), dt.timedelta(hours=2)], [dt.time(1), dt.time(2)]


@pytest.mark.parametrize("bare", [[1.5, 2], ["1", "2"]])
@pytest.mark.parametrize(
    "marked", [SPANS, TIMES, ["1:00", "2:00"], ["31:00", "2:00"], ["1%", "2%"]]
)
def test_bare_numbers_are_not_rescaled_in_silence(bare, marked):
    for old, new in ((bare, marked), (marked, bare)):
        with pytest.warns(InputWarning, match="'a'"):
            refitted(old, new)


def test_durations_may_change_their_form():
    for old, new in permutations([SPANS, TIMES, ["1:00", "2:00"], ["1h", "120 min"]], 2):
        assert refitted(old, new).tolist() == [3600, 7200]
    assert refitted(["1 min", "2 min"], SPANS).tolist() == [60, 120]


@pytest.mark.parametrize("first", [10**15, -(10**17), 1234567890123456789, 2**64 - 9])
def test_long_integers_keep_their_differences(first):
    numbers = [first + k for k in (1, 0, 3)]
    typed = pa.array([*numbers, None], pa.int64() if first < 2**63 else pa.uint64())
    for old, new in product([typed[:3], typed, typed.cast(pa.string())], repeat=2):
        assert_array_equal(refitted(old, new), [1, 0, 3, np.nan][: len(new)])
    with pytest.warns(InputWarning, match="last digits: 'a'"):
        refitted(typed, [1e17])


def test_long_integers_in_far_groups_are_codes_if_floats_would_merge_them():
    for step, kind in ((1, "category"), (10**6, "number")):
        assert infer([str(a * 10**18 + step * k) for a in (4, 5) for k in range(3)]).kind == kind


def test_a_mark_that_could_be_either_needs_a_word_or_another_column():
    doubtful = ["1,234", "12"]
    with pytest.raises(InputError, match=r"row 2 of column 'a' holds '1,234'.*--decimal"):
        infer(doubtful)
    with pytest.raises(InputError, match="--decimal"):
        infer(["1.234", "12"], doubts_points=True)
    assert_array_equal(infer(doubtful, conventions={"number": ","}).values, [1.234, 12])
    assert_array_equal(infer(doubtful, ["0.5", "1"]).values, [1234, 12])
    assert_array_equal(infer(["1.234", "12"], ["0,5", "1"]).values, [1234, 12])


def test_dates_that_fit_both_orders_need_a_word_or_another_column():
    doubtful = ["01/02/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-order"):
        infer(doubtful)
    assert infer(doubtful, conventions={"date": "mdy"}).values == seconds(2024, 1, 2)
    assert infer(doubtful, ["13/02/2024"]).values == seconds(2024, 2, 1)
    assert infer(["01/01/2024"]).values == seconds(2024, 1, 1)


def test_one_row_is_read_in_the_notation_of_the_fit():
    row = table(["1,234"], ["01/02/2024"], ["3 kg"])
    before = [Notation(","), Notation("mdy"), Notation(".", "kg")]
    values = [
        column.values[0] for column in read_columns(row, ["number", "date", "number"], before)
    ]
    assert values == [1.234, seconds(2024, 1, 2), 3]
    with pytest.warns(InputWarning, match="'3 lb'"):
        assert np.isnan(read_columns(table(["3 lb"]), ["number"], before[2:])[0].values)


def test_new_rows_in_another_notation_are_read_if_no_cell_is_in_doubt():
    assert later(["1.5"], ["0,5", "1.234,5"], ["7", "8"]) == [[0.5, 1234.5], [7, 8]]
    assert later(["13/01/2024"], ["04/25/2024"]) == [[seconds(2024, 4, 25)]]


@pytest.mark.parametrize(
    ("fitted", "doubtful", "contrary", "option"),
    [
        ("1.5", "5,250", "12,50", "--decimal"),
        ("1,5", "5.250", "12.50", "--decimal"),
        ("1", "5.250", "12,50", "--decimal"),
        ("13/01/2024", "03/10/2024", "04/25/2024", "--date-order"),
    ],
)
def test_a_doubtful_cell_is_refused_beside_a_contrary_one(fitted, doubtful, contrary, option):
    message = f"column 'a' holds '{doubtful}'.*'{contrary}'.*{option}"
    for columns in ([[doubtful, contrary]], [[doubtful], [contrary]]):
        with pytest.raises(InputError, match=message):
            later([fitted], *columns)
    for first, second in ((doubtful, contrary), (contrary, doubtful)):
        history = History()
        later([fitted], [first], history=history)
        with pytest.raises(InputError, match=message):
            later([fitted], [second], history=history)


def test_a_doubtful_cell_on_the_quick_path_is_remembered():
    history = History()
    assert later(["1.5"], ["0.5", "5.250"], history=history) == [[0.5, 5.25]]
    with pytest.raises(InputError, match=r"'5\.250'"):
        later(["1.5"], ["0,5"], history=history)


def test_the_option_settles_a_doubtful_cell():
    assert later(["1.5"], ["5,250", "12,50"], conventions={"number": ","}) == [[5.25, 12.5]]
    with pytest.warns(InputWarning, match="'12,50'"):
        assert later(["1.5"], ["5,250", "12,50"], conventions={"number": "."}) == [[5250, 12.5]]


def test_a_notation_that_the_fit_did_not_show_is_borrowed_with_a_warning():
    assert later(["1"], ["5,250", "0.5"]) == [[5250, 0.5]]
    with pytest.warns(InputWarning, match=r"'5,250'.*--decimal"):
        assert later(["1"], ["5,250", "0,5"]) == [[5.25, 0.5]]
    with pytest.warns(InputWarning, match="--date-order"):
        assert later(["2024-01-01"], ["03/10/2024", "25/10/2024"])[0][0] == seconds(2024, 10, 3)


NUMBERS = st.sampled_from(["5,250", "5.250", "12,50", "12.50", "7", "1,234.5", "1.234,5", ""])


@given(st.sampled_from(["1", "1.5", "1,5"]), st.lists(st.tuples(NUMBERS, NUMBERS), min_size=2))
def test_a_row_is_not_read_differently_in_silence(fitted, rows):
    try:
        together = later([fitted], *map(list, zip(*rows, strict=True)))[0][0]
        alone = later([fitted], [rows[0][0]])[0][0]
    except (InputError, InputWarning):
        return
    assert_array_equal(together, alone)


def test_a_sizeable_batch_that_is_mostly_strays_is_refused():
    for texts in (["north"] * 9, ["north"] * 5 + ["1"] * 5):
        with pytest.warns(InputWarning, match="'north'"):
            assert np.isnan(later(["1"], texts)[0][0])
    with pytest.raises(InputError, match=r"column 'a' holds 'north'.*column 'b' holds 'x'"):
        later(["1"], ["north"] * 6 + ["1"] * 4, ["x"] * 10)


def test_the_strays_of_the_fit_do_not_stop_its_own_rows():
    warnings.simplefilter("ignore", InputWarning)
    texts = [f"{k}.125" for k in range(1, 30)] + ["0.5", "0.7", "3,5"] + ["never"] * 40
    assert_array_equal(later(texts, texts)[0], infer(texts).values)


@pytest.mark.parametrize(
    ("texts", "task", "targets"),
    [
        (["$1.5M", "$850K", "see note", "$2M", "$3K"], "regression", [1.5e6, 85e4, 2e6, 3e3]),
        (["0", "1", "see note", "1", "0"], "classification", [0, 1, 1, 0]),
    ],
)
def test_a_stray_target_is_left_out_of_a_file_and_an_error_in_python(texts, task, targets):
    with pytest.warns(InputWarning, match="'see note' in row 4"):
        found, values, known = targets_in_file(table(texts), None)
    assert (found, values.tolist(), np.flatnonzero(~known).tolist()) == (task, targets, [2])
    with pytest.raises(InputError, match="row 2 of column 'y' holds 'see note'"):
        numeric_targets(np.array(texts))


PIECES = [
    *"0129.,-+e%$()/: '",
    "\u00a0",
    "−",
    "２",
    "٣",
    "inf",
    "NA",
    "Jan",
    "2024",
    "T",
    "Z",
    "kg",
    *"<>KMhmP",
]
fuzzed_cells = st.one_of(
    st.none(), st.text(max_size=4), st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
)


@settings(max_examples=120)
@given(st.lists(fuzzed_cells, min_size=1, max_size=6), st.sampled_from([None, "number", "date"]))
def test_any_text_gives_values_or_our_own_error(texts, kind):
    warnings.simplefilter("ignore", InputWarning)
    try:
        column = read_columns(table(texts), [kind], [Notation()])[0] if kind else infer(texts)
    except InputError as error:
        message = str(error)
    else:
        message = ""
        assert len(column.values) == len(texts)
        assert column.kind == "category" or not np.isinf(column.values).any()
    assert "\n" not in message
