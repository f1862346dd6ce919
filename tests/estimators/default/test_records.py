"""A dict gives the answers, warnings and errors of the same row in a data frame."""

import datetime as dt
import decimal
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperkernels import (
    HyperkernelClassifier,
    HyperkernelDetector,
    HyperkernelRegressor,
    InputError,
    KernelLearner,
)
from hyperkernels.encoding.records import MAX_PLAIN_ROWS
from hyperkernels.runtime.threads import FEW_ROWS
from hyperkernels.svm import HyperSVC
from hyperkernels.tables.table import Table

N = 40
RANDOM = np.random.default_rng(0)
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(RANDOM.integers(0, 20_000, N), "h")
SIZES = ["S", "M", "L", "XL"]
TABLE = pd.DataFrame(
    {
        "ref": [f"H-{k}" for k in range(N)],
        "area": RANDOM.uniform(40, 140, N),
        "age": np.where(np.arange(N) % 4, RANDOM.integers(0, 90, N), np.nan),
        "mass": [f"{each:.1f} kg" for each in RANDOM.uniform(1, 9, N)],
        "share": [f"{each}%" for each in RANDOM.integers(1, 99, N)],
        "serial": 10**17 + RANDOM.integers(0, 999, N),
        "sold": DAYS,
        "seen": DAYS[::-1].tz_localize("UTC"),
        "side": RANDOM.choice(["north", "south"], N),
        "heat": RANDOM.choice(np.array(["gas", "oil", None]), N),
        "lift": RANDOM.random(N) < 0.5,
        "zone": RANDOM.choice([1, 2, 3], N),
        "size": pd.Categorical(RANDOM.choice(SIZES[:3], N), SIZES, ordered=True),
        "note": [" ".join(RANDOM.choice(["old", "sunny", "quiet", "flat"], 6)) for _ in range(N)],
        "agent": np.repeat(list("abcdefgh"), 5),
    }
)
Y = TABLE["area"] + 50 * (TABLE["side"] == "south") + RANDOM.normal(size=N)
ROWS = TABLE.to_dict("records")

MISSING = st.sampled_from([None, np.nan, np.float64("nan"), pd.NA, pd.NaT, "", " ", "n/a"])
NUMBERS = st.one_of(
    st.floats(-200, 200),
    st.integers(-5, 200),
    st.sampled_from([-999, 9999.0, np.inf, 1e300, 10**17 + 5, True, decimal.Decimal("2.5")]),
    st.sampled_from([np.float32(1.5), np.float64(80), np.int64(2), np.int32(3), np.uint8(7)]),
    st.sampled_from(["12.5", "12,5", "1,234", " 7 ", "3 kg", "3 lb", "40%", ">20", "see note"]),
)
LEVELS = st.sampled_from(
    [
        *("north", " south ", "Norht", "gas", "XL", "a", "zz", "true", "2", "2.0", "\u200b"),
        *(np.str_("oil"), True, np.False_, 0, 1, 2.0, np.int64(3), 4),
    ]
)
MOMENTS = st.datetimes(
    dt.datetime(2020, 1, 1),
    dt.datetime(2030, 1, 1),
    timezones=st.sampled_from([None, dt.UTC, dt.timezone(dt.timedelta(hours=-5))]),
)
DATES = st.one_of(
    *(MOMENTS.map(form) for form in (str, pd.Timestamp, dt.datetime.isoformat, dt.datetime.date)),
    MOMENTS,
    st.sampled_from(["2024-03-01", "2024-02-30", "2024-03-01T10:00Z", "03/10/2024", "25/10/2024"]),
    st.just(np.datetime64("2024-03-01")),
)
FITTING = dict.fromkeys(TABLE, LEVELS) | {"sold": DATES, "seen": DATES}
FITTING |= dict.fromkeys(["area", "age", "mass", "share", "serial"], NUMBERS)


def changes_of(name):
    return st.tuples(st.just(name), st.one_of(FITTING[name], MISSING, NUMBERS | LEVELS | DATES))


@st.composite
def records(draw):
    rows = [dict(row) for row in draw(st.lists(st.sampled_from(ROWS), min_size=1, max_size=3))]
    for name in draw(st.lists(st.sampled_from(list(TABLE)), min_size=1, max_size=4)):
        for row in rows[: draw(st.integers(1, 3))]:
            row[name] = draw(changes_of(name))[1]
    return rows


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings(action="ignore"):
        options = {"categorical": ["zone"], "text": ["note"], "group": "agent"}
        return HyperkernelRegressor(**options).fit(TABLE, Y)


def outcome(model, x):
    """The rows as the kernel would see them, whatever weight it gives each column."""

    def views(rows):
        texts = [text.matrix().sum(axis=1) for text in rows.texts]
        return np.column_stack([rows.numbers, rows.ranks, rows.codes, *texts])

    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return model._answer(x, views).tolist(), [str(each.message) for each in caught]
        except InputError as error:
            return str(error)


def as_frame(rows):
    # Given a list, pandas would round long integers that lie beside a float or a missing value.
    serials = pd.Series([row["serial"] for row in rows], dtype=object if len(rows) > 1 else None)
    return pd.DataFrame(rows).assign(serial=serials)


@settings(max_examples=20)
@given(records())
def test_dicts_are_read_as_a_frame_is(model, rows):
    parsed = outcome(model, Table.of(as_frame(rows)))  # every column goes through the parser
    assert outcome(model, rows) == parsed
    assert outcome(model, as_frame(rows)) == parsed
    assert outcome(model, rows[0]) == outcome(model, Table.of(as_frame(rows[:1])))


@pytest.mark.parametrize("count", [FEW_ROWS, FEW_ROWS + 1])
def test_a_short_frame_of_any_types_is_read_as_a_long_one_is(model, count):
    table = TABLE[:count].assign(area=-999.9)
    narrow = table.astype({"area": "float32", "zone": "category", "side": "category"})
    for frame in (table, narrow, table.convert_dtypes()):
        assert outcome(model, frame) == outcome(model, Table.of(frame))


@pytest.mark.parametrize("count", [MAX_PLAIN_ROWS, MAX_PLAIN_ROWS + 1])
def test_a_long_list_is_read_as_a_frame_is(model, count):
    table = TABLE.iloc[np.arange(count) % N].assign(area=None)
    assert outcome(model, table.to_dict("records")) == outcome(model, table)


def test_an_empty_row_is_remarked_on(model):
    rows = [ROWS[0], dict.fromkeys(TABLE)]
    assert outcome(model, rows) == outcome(model, Table.of(as_frame(rows)))
    assert "empty in row 1" in outcome(model, rows)[1][0]


def test_keys_go_by_name_and_only_those_in_use_are_needed(model):
    row = {name: ROWS[0][name] for name in reversed(TABLE.columns) if name not in ("ref", "agent")}
    expected = model.predict(TABLE[:1].drop(columns="agent"))
    assert model.predict(row | {"extra": [1, 2]}) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"Area ": 1} | TABLE.drop(columns="area").iloc[0].to_dict(), "if 'Area ' is 'area'"),
        ([ROWS[0], {"area": 1.0}], "row 1 lacks the columns 'age', 'mass'"),
        ({}, "the row lacks the columns 'area'"),
        ([ROWS[0], [1, 2]], "row 1 is a list"),
        (TABLE.to_dict("list"), "holds whole columns"),
        (ROWS[0] | {"area": {"value": 3}}, "'area' holds a dict"),
    ],
)
def test_mistakes_are_named(model, rows, message):
    with pytest.raises(InputError, match=message):
        model.predict(rows)


@pytest.mark.parametrize(
    ("estimator", "methods"),
    [
        (HyperkernelRegressor, "predict predict_interval similar_rows kernel_"),
        (HyperkernelClassifier, "predict predict_proba predict_log_proba"),
        (HyperkernelDetector, "predict score_samples decision_function unusual_columns"),
        (KernelLearner, "transform kernel_"),
    ],
)
def test_every_method_takes_dicts(estimator, methods):
    table = TABLE[["area", "side"]].set_axis([2021, 2020], axis=1)
    rows = table.to_dict("records")
    fitted = estimator().fit(rows, Y > 100 if estimator is HyperkernelClassifier else Y)
    from_json = {str(name): cell for name, cell in rows[0].items()}
    for method in (getattr(fitted, name) for name in methods.split()):
        np.testing.assert_equal(method(rows[:3]), method(table[:3]))
        np.testing.assert_equal(method(from_json), method(table[:1]))


def test_the_machines_on_plain_numbers_take_dicts():
    table = TABLE[["area", "zone"]][:15]
    machine = HyperSVC().fit(table, Y[:15] > Y[:15].median())
    np.testing.assert_equal(
        machine.decision_function(ROWS[0]), machine.decision_function(table[:1])
    )


def test_no_rows_and_half_a_character_are_named(model):
    with pytest.raises(InputError, match="list of rows is empty"):
        model.predict([])
    for name in ("side", "note", "area"):
        rows = [ROWS[0] | {name: "a\ud800b"}, *ROWS]
        for call in (
            lambda rows: model.predict(rows[0]),
            lambda rows: model.predict(pd.DataFrame(rows, dtype=object)),
            lambda rows: HyperkernelDetector().fit(rows),
        ):
            with pytest.raises(InputError, match=f"'{name}' holds half of a character"):
                call(rows)
