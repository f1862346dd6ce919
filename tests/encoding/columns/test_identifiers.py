import numpy as np
import pandas as pd
import pytest

from hyperkernels.encoding.training import prepare

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")

N = 120
RANDOM = np.random.default_rng(0)
NOISE, COUNT = RANDOM.normal(size=N), np.arange(1, N + 1)
SHUFFLED = RANDOM.permutation(N)


def is_left_out(name, values, y=None, task="regression", rows=slice(None)):
    table = pd.DataFrame({name: values, "other": NOISE[::-1]}).iloc[rows]
    options = {"novelty": True} if y is None else {"y": y[rows], "task": task}
    return prepare(table, **options).encoder.columns[0].left_out == "identifier"


@pytest.mark.parametrize(
    "y",
    [
        np.sort(NOISE),
        np.sort(RANDOM.uniform(size=N))[::-1],
        np.sort(np.exp(2 * NOISE)),
        np.sort(RANDOM.poisson(3, N)),
        np.sort(NOISE.round(1)),
        np.sort(NOISE.reshape(6, -1)).ravel(),
        np.column_stack([NOISE, np.sort(NOISE)]),
    ],
    ids=["rising", "falling", "skewed", "counts", "rounded", "in groups", "second target"],
)
@pytest.mark.parametrize("rows", [slice(None), SHUFFLED[: N // 2]], ids=["all", "a fold"])
def test_the_row_number_of_a_sorted_file_is_left_out_under_any_name_but_a_times(y, rows):
    assert is_left_out("x", COUNT, y, rows=rows)
    assert is_left_out("x", COUNT + 50_000, y, rows=rows)
    assert not is_left_out("day", COUNT, y, rows=rows)


@pytest.mark.parametrize(
    "y",
    [COUNT + noise * NOISE for noise in (0, 0.1, 0.3, 0.6, 1, 30)]
    + [np.sin(COUNT / 9), np.exp(COUNT / 20), np.cumsum(NOISE), NOISE]
    + [np.round(100 - 0.3 * COUNT), np.round(np.sqrt(COUNT))],
)
def test_a_counter_that_may_carry_a_trend_is_kept_unless_it_is_named_as_a_row_number(y):
    assert not is_left_out("run", COUNT, y)
    assert not is_left_out("atomic number", COUNT, y)
    for name in ("No", "No.", "#", "Unnamed: 0", "row_number", "S.No", "index", "Rank"):
        assert is_left_out(name, COUNT, y)
    assert is_left_out("No", 10 * COUNT, y)


def test_years_and_settings_are_no_identifiers_of_classes():
    def left_out(values):
        return is_left_out("x", values, np.arange(N) < N / 2, "classification")

    assert all(map(left_out, [COUNT, SHUFFLED, 500 + COUNT, 5000 + SHUFFLED, 2000 + COUNT]))
    assert not any(map(left_out, [1900 + COUNT, 2 * COUNT, 40 + 2 * SHUFFLED, 399 + COUNT]))


@pytest.mark.parametrize(
    ("name", "values", "clock"),
    [
        ("timestamp", 1_700_000_000 + 60 * COUNT, True),
        ("x", 1_700_000_000_000 + np.cumsum(RANDOM.integers(60_000, size=N)), True),
        ("elapsed", np.cumsum(RANDOM.random(N)), True),
        ("year", 2000 + COUNT // 10, True),
        ("x", 60 * COUNT, True),
        ("logged", 1_700_000_000 + 60 * COUNT + (90 * NOISE).round(), True),
        ("Dauer", COUNT / 10, True),
        ("running", pd.to_timedelta(np.cumsum(RANDOM.exponential(60, N)), "s"), True),
        ("response time", np.sort(RANDOM.gamma(5, 20, N)), False),
        ("response time", RANDOM.random(N), False),
        ("amount", np.sort(NOISE), False),
    ],
)
def test_a_detector_leaves_out_what_only_runs_on(name, values, clock):
    assert is_left_out(name, values) == clock


@pytest.mark.parametrize(
    "numbers",
    [
        1800 + COUNT,
        10 * COUNT,
        np.where(COUNT == 40, np.nan, COUNT),
        COUNT - (COUNT % 20 == 0),
        np.sort(RANDOM.choice(1000, N, replace=False)),
    ],
    ids=["like years", "in tens", "a blank", "repeats", "filtered"],
)
def test_an_untidy_row_number_of_a_sorted_file_is_left_out_too(numbers):
    assert is_left_out("x", numbers, np.sort(NOISE))
    assert not is_left_out("x", numbers, np.sqrt(np.nan_to_num(numbers, nan=40)))


def test_a_measured_index_is_kept():
    values = RANDOM.choice(np.arange(3000, 9000), N, replace=False)
    assert not is_left_out("Index", values, values / 100 + NOISE)
