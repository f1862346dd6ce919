"""Spellings of dates, short years, dates as numbers, and zones. pandas gives the right values."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import InputError, InputWarning
from hyperkernels.tables.table import Table
from hyperkernels.tables.time_order import read_times

TIMES = pd.date_range("2021-01-13 07:05:09", periods=40, freq="677h")
DAYS = TIMES.normalize()
MONTHS = pd.date_range("2021-01-01", periods=36, freq="MS")


def seconds(times):
    times = pd.DatetimeIndex(times)
    return np.asarray((times - pd.Timestamp(0, tz=times.tz and "UTC")).total_seconds())


def written(times, form):
    return list(times.strftime(form))


@pytest.mark.parametrize(
    ("times", "form"),
    [
        *((DAYS, form) for form in ("%d%b%Y", "%d%b%y", "%Y%b%d", "%Y年%m月%d日", "%Y. %m. %d.")),
        *(
            (DAYS, form)
            for form in ("%G-W%V-%u", "%dth of %B, %Y", "%y-%m-%d", "%Y%m%d", "%Y_%m_%d")
        ),
        *((MONTHS, form) for form in ("%m.%Y", "%b-%y", "%b%Y", "%YM%m", "%b '%y", "%y/%m/%d")),
        (TIMES, "%d%b%Y:%H:%M:%S"),
        (TIMES, "%a %b %d %H:%M:%S %Y"),
        (TIMES, "%Y%m%dT%H%M%S"),
        (TIMES, "%Y%m%d%H%M%S"),
        (TIMES, "%Y:%m:%d %H:%M:%S"),
        (TIMES, "%Y-%m-%d_%H-%M-%S"),
        (TIMES, "%Y-%m-%d %H:%M:%S,000"),
        (TIMES, "%B %d, %Y at %I:%M:%S %p"),
        (TIMES, "%H:%M:%S %d/%m/%Y"),
        (TIMES, "%d.%m.%Y, %H:%M:%S Uhr"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_spelling_is_read_at_fit_and_later(read, times, form):
    texts = written(times, form)
    column = read([*texts, None])
    assert column.kind == "date"
    assert_array_equal(column.values, [*seconds(times), np.nan])
    assert_array_equal(
        read(texts, [text.upper() for text in texts[:1]] if "b" in form else texts[:1]).values,
        seconds(times[:1]),
    )


@pytest.mark.parametrize(
    ("text", "day"),
    [
        *(
            (text, "2023-04-01")
            for text in ("2023Q2", "2023-Q2", "Q2 2023", "2Q2023", "avril 2023")
        ),
        *((text, "2023-06-12") for text in ("2023-W24", "2023W24", "W24 2023", "12. Juni 2023")),
        *((text, "2023-08-01") for text in ("1er août 2023", "1 de agosto de 2023", "2023m8")),
    ],
)
def test_quarters_weeks_and_other_languages(read, text, day):
    assert read([text]).values == seconds([day])


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("17/Jun/2023:10:30:00 +0200", 2),
        ("Sat Jun 17 10:30:00 -0700 2023", -7),
        ("Sat Jun 17 2023 10:30:00 GMT+0200 (Central European Summer Time)", 2),
        ("2023-06-17T10:30:00+02:00[Europe/Berlin]", 2),
        ("2023-06-17 10:30:00 -0700 PDT", -7),
        ("2023-06-17 10:30 EDT", -4),
        ("2023-06-17 10:30 UTC+5:30", 5.5),
        ("2023-06-17T10:30:00+09", 9),
    ],
)
def test_a_time_in_a_zone_has_an_instant_and_a_clock(read, text, hours):
    (clock,) = seconds(["2023-06-17 10:30"])
    assert read([text]).values.tolist() == [[clock - 3600 * hours, clock]]


@pytest.mark.parametrize(
    "texts",
    [["SET-12", "GEN-01", "OUT-23"], ["Q1", "Q2"], ["12ABC34", "56DEF78"], ["10:30 abc", "1 of 3"]],
)
def test_codes_are_no_dates(read, texts):
    assert read(texts).kind == "category"


@pytest.mark.parametrize(
    ("first", "last"), [(1945, 1999), (1935, 2004), (1990, 2024), (2020, 2055)]
)
def test_a_short_year_takes_the_century_of_its_column(read, first, last):
    days = pd.to_datetime([f"{year}-03-15" for year in range(first, last + 1)])
    short = written(days, "%d/%m/%y")
    assert_array_equal(read(short).values, seconds(days))
    for fitted in (days, short, written(days[1:-1], "%d/%m/%Y")):
        assert_array_equal(read(fitted, short).values, seconds(days))


@pytest.mark.parametrize("freq", ["ME", "BMS", "SME", "3D"])
def test_regular_days_are_not_taken_for_years(read, freq):
    days = pd.date_range("2003-01-01", "2031-06-01", freq=freq)[1:]
    assert_array_equal(read([*written(days, "%d-%m-%y"), "13-01-03"]).values[:-1], seconds(days))


NUMBERS = {
    "serial": seconds(DAYS) / 86_400 + 25_569,
    "digits": DAYS.strftime("%Y%m%d").astype(int),
    **{unit: DAYS.as_unit(unit).astype("int64") for unit in ("s", "ms", "us", "ns")},
}


@pytest.mark.parametrize("form", NUMBERS)
def test_a_date_may_come_as_a_number(read, form):
    numbers = np.asarray(NUMBERS[form])
    texts = [f"{each:.0f}" for each in numbers]
    for new in (numbers, texts):
        assert_array_equal(read(DAYS, new).values, seconds(DAYS))
        assert_array_equal(read(new[::-1], name="orderDate").values, seconds(DAYS)[::-1])
    mixed = [*written(DAYS[:25], "%Y-%m-%d"), *texts[25:]]
    assert_array_equal(read(mixed).values, seconds(DAYS))


def test_milliseconds_before_1970_are_dates_too(read):
    born = pd.date_range("1945-03-01", "1999-01-01", freq="400D")
    assert_array_equal(read(born, born.as_unit("ms").astype("int64")).values, seconds(born))
    with pytest.raises(InputError, match="'41', which is not a date"):
        read(born, np.array([41]))


def test_numbers_that_only_look_like_dates_stay_numbers(read):
    unix = np.asarray(NUMBERS["s"])
    assert read(unix).kind == "date"
    amounts = np.linspace(7e8, 2.4e9, 40).round()
    assert read(amounts).kind == read(amounts, name="revenue_last_year").kind == "number"
    assert read(NUMBERS["serial"], name="sales_to_date").kind == "number"
    assert read(np.roll(unix, 9), name="bytes").kind == read(unix[:19]).kind == "number"
    assert read(unix, name="order_id").kind == read(unix[0] + np.arange(40)).kind == "number"
    assert read(NUMBERS["serial"], name="salary").kind == "number"
    assert read(np.array([1.2, 2.201, 3.202])).kind == "number"


BERLIN = pd.date_range("2024-03-30", periods=8, freq="9h", tz="Europe/Berlin")
BOTH = np.column_stack([seconds(BERLIN), seconds(BERLIN.tz_localize(None))])


@pytest.mark.parametrize(
    "cells",
    [BERLIN, list(BERLIN.astype(str)), [dt.datetime.fromisoformat(str(each)) for each in BERLIN]],
    ids=["typed", "text", "objects"],
)
def test_the_clock_follows_daylight_saving(read, cells):
    assert_array_equal(read(cells).values, BOTH)
    assert_array_equal(read(BERLIN, cells).values, BOTH)


@pytest.mark.parametrize(
    "new",
    [
        BERLIN.tz_localize(None),
        BERLIN.tz_convert("UTC"),
        written(BERLIN.tz_convert("UTC"), "%Y-%m-%dT%H:%M:%S.000Z"),
        BERLIN.as_unit("ms").astype("int64"),
    ],
    ids=["no zone", "UTC", "JSON", "milliseconds"],
)
def test_a_time_without_a_local_zone_takes_that_of_its_column(read, new):
    assert_allclose(read(BERLIN, new).values, BOTH)
    with pytest.warns(InputWarning, match="hour may be off: 'a'"):  # the offsets name no zone
        assert_allclose(read(list(BERLIN.astype(str)), new).values, BOTH, rtol=0, atol=3600)


def test_a_time_in_another_zone_keeps_its_own_clock(read):
    tokyo = BERLIN.tz_convert("Asia/Tokyo")
    assert_array_equal(read(BERLIN, tokyo).values[:, 0], BOTH[:, 0])
    assert_array_equal(read(BERLIN, tokyo).values[:, 1], seconds(tokyo.tz_localize(None)))
    assert_array_equal(read(BERLIN.tz_convert("UTC"), tokyo).values, BOTH[:, 0])
    with pytest.warns(InputWarning, match="hour may be off"):
        assert_array_equal(read(BERLIN.tz_localize(None), BERLIN).values, BOTH[:, 1])


def order_of(texts):
    table = Table(["when"], [pa.chunked_array([texts], pa.string())], range(len(texts)))
    return read_times(table)


WEEKLY = pd.date_range("2021-01-04", periods=150, freq="7D")


@pytest.mark.parametrize(
    "form",
    [
        "%m.%Y",
        "%Y.%m",
        "%Y%m",
        "%y%m%d",
        "%y.%m",
        "%y%m",
        "%Y%m%d",
        "%y.%m.%d",
        "%d%b%y",
        "%G%V",
        "%Y",
        "%s",
    ],
)
def test_times_that_can_be_ordered_are(form):
    assert (np.diff(order_of(written(WEEKLY, form))) >= 0).all()


@pytest.mark.parametrize(
    "form",
    [
        "%d%m%Y",
        "%m%d%Y",
        "%-m%Y",
        "%d%m%y",
        "%-m%d%y",
        "%V.%G",
        "%Y.%-m",
        "%Y%-m",
        "%G.%-V",
        "%d.%m",
        "%m.%y",
        "%V.%y",
        "%-m%y",
        "%-d.%-m",
    ],
)
def test_dates_that_are_out_of_order_as_numbers_are_refused(form):
    with pytest.raises(InputError, match="write its cells as 2024-01-31"):
        order_of(written(WEEKLY, form))


def test_plain_numbers_and_decimal_years_order_rows():
    for numbers in (np.arange(3000), 2000 + np.arange(40) / 4, np.arange(300) / 10):
        assert_array_equal(order_of([f"{each:g}" for each in numbers]), numbers)


@pytest.mark.parametrize("form", ["%d%m%Y", "%m%d%Y"])
def test_digits_that_end_in_the_year_are_dates_under_such_a_name(read, form):
    texts = written(DAYS, form) * 3
    for cells in (texts, np.array(texts, int)):
        assert_array_equal(read(cells, name="order_date").values[:40], seconds(DAYS))
        assert_array_equal(read(cells, cells[:40], name="order_date").values, seconds(DAYS))
