import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperkernels import InputWarning
from hyperkernels.encoding.training import prepare

RANDOM = np.random.default_rng(0)
N = 200
A, NOISE = RANDOM.normal(size=(2, N))
HUMIDITY = RANDOM.uniform(30, 90, N)
Y = np.exp(5 + 0.3 * A + 0.3 * NOISE)
LABELS = RANDOM.choice(["cat", "dog", "emu"], N)


def said(columns, y=None, task="regression", **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        prepare(pd.DataFrame(columns), y, task=None if y is None else task, **options)
    assert all(each.category is InputWarning for each in caught)
    return [str(each.message) for each in caught]


def coded(values, code, count=20):
    values = np.array(values, float)
    values[3 : 3 + count] = code
    return values


@pytest.mark.parametrize("count", [2, 20, 140])
@pytest.mark.parametrize(
    "code", [-999, -9999, 9999, 999, -99, -200, -1, 99999, 999.9, -999.25, -32768]
)
def test_a_code_is_named_in_a_column_and_in_the_target(code, count):
    values, cell = coded(HUMIDITY, code, count), f"({code} in row 3 and {count - 1} more)"
    (message,) = said({"a": A, "wet": values, "damp": values.astype(np.float32)})
    assert f"'wet' {cell}, 'damp' {cell}" in message
    (message,) = said({"a": A}, pd.Series(values, name="wet"))
    assert f"target far from all others looks like a code for missing: 'wet' {cell}" in message


@pytest.mark.parametrize("codes", [[-999], [9999], [97, 98, 99], [98, 98], [96, 97, 98, 99] * 3])
def test_a_few_codes_beside_a_small_scale_are_named(codes):
    (message,) = said({"a": A, "mark": np.r_[codes, np.arange(N - len(codes)) % 5 + 1]})
    assert f"'mark' ({codes[0]} in row 0" in message


def test_several_codes_do_not_hide_each_other():
    values = coded(coded(coded(A, 999, 6), -9999, 4), -999, 2)
    assert "(-999 in row 3 and 5 more)" in said({"a": values})[0]


@pytest.mark.parametrize(
    "values",
    [
        coded(HUMIDITY + 1000, 0),
        coded(HUMIDITY, 1000),
        coded(HUMIDITY, 99),
        coded(HUMIDITY, 999, count=1),
        coded(HUMIDITY, 97),
        coded(RANDOM.poisson(2, N), -1),
        RANDOM.choice([199, 299, 999], N),
        RANDOM.choice([-1, 1], N),
        np.tanh(3 * A).round(1),
    ],
    ids=["zero", "cap", "near", "once", "score", "adjoining", "prices", "signs", "clipped"],
)
def test_ordinary_extremes_are_no_codes(values):
    assert said({"a": values}) == []


def test_rows_of_no_weight_keep_the_numbers_of_the_others():
    weights = np.arange(N) > 3
    assert "-999 in row 4 and 18 more" in said({"a": coded(A, -999)}, sample_weight=weights)[0]


@pytest.mark.parametrize(
    "leak",
    [Y, np.log(Y), 1 / Y, Y.round(), Y.round(-1), (Y / 50).round(), coded(Y, np.nan, 60)],
    ids=["copy", "log", "falling", "whole", "tens", "bands", "partly"],
)
def test_a_function_of_the_target_is_named(leak):
    (message,) = said({"a": A, "bill": leak}, np.column_stack([NOISE, Y]))
    assert "gives the target away: 'bill' (" in message


def test_a_column_that_maps_on_the_labels_is_named():
    codes = pd.Series(LABELS).map({"cat": 7, "dog": 2, "emu": 4})
    columns = {"a": A, "code": codes, "noise": np.char.add(LABELS, "!"), "other": LABELS[::-1]}
    (message,) = said(columns, LABELS, "classification")
    assert f"'code' ({codes[0]} in row 0), 'noise' ('{LABELS[0]}!' in row 0);" in message


def test_a_category_whose_levels_each_have_one_target_is_named():
    breed = np.char.add(LABELS, np.resize(list("abcd"), N))
    for y, task in ((LABELS == "cat", "classification"), (1.5 * (LABELS == "cat"), "regression")):
        assert "away: 'breed' (" in said({"a": A, "breed": breed}, y, task)[0]
        assert said({"a": A, "breed": np.roll(breed, 1)}, y, task) == []


@pytest.mark.parametrize("values", [A, np.resize(["moved", "price"], N)])
def test_a_column_that_is_filled_for_one_class_only_is_named(values):
    for rows, n_warnings in ((LABELS == "cat", 1), (A > 0, 0), (np.arange(N) == 7, 0)):
        columns = {"b": NOISE, "reason": pd.Series(values).where(rows & (HUMIDITY > 45))}
        messages = said(columns, LABELS, "classification")
        assert sum("away: 'reason' (" in each for each in messages) == n_warnings


def test_honest_predictors_give_nothing_away():
    doses = RANDOM.integers(8, size=N)
    assert said({"a": A}, A + 0.01 * NOISE) == []
    assert said({"a": A}, A > 0, "classification") == []
    assert said({"dose": doses}, doses + 0.03 * NOISE) == []
    assert said({"row": np.arange(N)}, np.sort(Y)) == []
    assert said({"a": Y[:19]}, Y[:19]) == [] != said({"a": Y[:20]}, Y[:20])


def test_a_short_table_in_order_gives_the_target_away_only_by_a_formula():
    x = np.cumsum(HUMIDITY[:25])
    measured = x + 12 * np.sign(NOISE[:25])
    assert (np.diff(measured) > 0).all()
    assert said({"x": x}, measured) == []
    assert len(said({"x": x}, np.log(x))) == 1


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(5, 40), st.sampled_from([0.05, 0.5]))
def test_no_column_of_noise_gives_the_labels_away(seed, n_rows, share):
    flags = (np.random.default_rng(seed).random((n_rows, 60)) < share).astype(float)
    assert said(flags[:, 1:], flags[:, 0], "classification") == []


@pytest.mark.parametrize(
    ("levels", "named"),
    [
        (["north", "NORTH"], True),
        (["iPhone"] * 9 + ["iphone"], True),
        (["hod", "hOd"], False),
        (["AA", "Aa", "aa"], False),
    ],
)
def test_levels_that_look_alike_are_named_unless_their_case_is_meant(levels, named):
    assert len(said({"kind": np.resize(levels, N)})) == named


def test_mostly_numbers_are_named_unless_declared_categories():
    cells = [f"{k % 30}.5" if k % 4 else f"note {k}" for k in range(80)]
    assert "'size' ('note 0' in row 0)" in said({"size": cells})[0]
    assert said({"size": pd.Categorical(cells)}) == said({"size": cells}, categorical=0) == []
