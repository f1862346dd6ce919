"""Which rows are kept in one fold, and which are not."""

import itertools

import numpy as np
import pandas as pd
import pytest

from hyperkernels.encoding.training import prepare
from hyperkernels.evaluation.ties import Ties, copy_codes, subject_codes
from hyperkernels.tables.parsing import typed_table
from hyperkernels.tables.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def described(table):
    """The columns of a table whose last one is the target, as typed; and that target."""
    y, typed = table.iloc[:, -1].to_numpy(), typed_table(Table.of(table.iloc[:, :-1]))
    task = "regression" if y.dtype.kind == "f" else "classification"
    return prepare(typed, y, task=task).encoder.columns, typed.columns, y


def pasted(*parts):
    return pd.concat(parts, ignore_index=True)


def numbered(table, values, name="ref"):
    return pd.concat([pd.DataFrame({name: values}), table], axis=1)


def design(*levels):
    return pd.DataFrame(itertools.product(*map(range, levels))).add_prefix("x")


def measured(table, deviation=1.0):
    return table.assign(y=table.sum(axis=1) + deviation * noise(len(table)))


NUMBERS = pd.DataFrame(noise(80, 3), columns=["a", "b", "y"])
LABELS = pd.DataFrame(np.random.default_rng(0).choice(list("pqrs"), (80, 8))).add_prefix("x")
LABELS["y"] = np.arange(80) % 2
COPIES = {
    "exact": pasted(NUMBERS, NUMBERS),
    "rounded": pasted(NUMBERS, NUMBERS.round(2)),
    "in single precision": pasted(NUMBERS, NUMBERS.astype("f4")),
    "with gaps": pasted(*[NUMBERS.assign(c=NUMBERS.a.where(NUMBERS.b > 0) ** 2)[[*"abcy"]]] * 2),
    "under new IDs": numbered(pasted(NUMBERS, NUMBERS), [f"R-{k}" for k in range(160)]),
    "under new numbers": numbered(pasted(NUMBERS, NUMBERS.round(3)), 7 * np.arange(160)),
    "on other days": numbered(pasted(NUMBERS, NUMBERS), pd.date_range("2024", periods=160)),
    "measured again": pasted(NUMBERS, NUMBERS.assign(y=NUMBERS.y + noise(80, seed=1) / 3)),
    "of labels": pasted(LABELS, LABELS),
    "of a replicated design": pasted(*[measured(pasted(*[design(2, 2, 2)] * 10))] * 2),
    "of a large design": pasted(*[measured(design(4, 4, 5))] * 2),
}
PRICES = pd.DataFrame({"item": list("abcdefghijkl"), "kind": list("xyz") * 4, "y": noise(12)})
LINE = np.random.default_rng(0).random(2000)
ORDINARY = {
    "numbers": pd.DataFrame(noise(2000, 3)).add_prefix("x"),
    "a dense curve": pd.DataFrame({"x": LINE, "y": np.sin(LINE)}),
    "a replicated design": measured(pasted(*[design(2, 2, 2)] * 2)),
    "a precise design": measured(pasted(*[design(3, 3)] * 4), 1e-4),
    "a lookup table": pasted(*[PRICES] * 10),
    "a long lookup table": pasted(*[measured(design(10, 10))] * 5),
    "a survey": pasted(*[design(5, 5)] * 9).assign(y=(noise(225) > 0).astype(int)),
    "days with one count": pd.DataFrame(
        {"day": pd.date_range("2024", periods=200), "n": np.arange(200) % 50}
    ).assign(y=(noise(200) > 0).astype(int)),
}


@pytest.mark.parametrize("sort", COPIES)
def test_copies_are_found_and_nothing_else(sort):
    first, second = copy_codes(*described(COPIES[sort])).reshape(2, 80)
    assert np.array_equal(first, second)
    assert len(set(first)) >= 75


@pytest.mark.parametrize("sort", ORDINARY)
def test_rows_that_truly_recur_or_lie_close_are_no_copies(sort):
    table = ORDINARY[sort]
    assert len(set(copy_codes(*described(table)))) == len(table)


@pytest.mark.parametrize(
    ("levels", "repeats", "tied"),
    [((5, 10), 4, False), ((3, 17), 4, True), ((3, 17), 5, False)],
)
def test_a_complete_design_recurs_if_its_rows_are_few_or_often_repeated(levels, repeats, tied):
    table = pasted(*[measured(design(*levels))] * repeats)
    assert (len(set(copy_codes(*described(table)))) < len(table)) == tied


@pytest.mark.parametrize(
    ("name", "subjects", "found"),
    [
        ("subject", 5, True),
        ("subject", 4, False),
        ("Patient ID", 110, True),
        ("animal", 20, True),
        ("animal", 19, False),
        ("city", 30, False),
    ],
)
def test_a_column_is_taken_for_subjects_by_its_name(name, subjects, found):
    table = pd.DataFrame({name: [f"s{k % subjects}" for k in range(120)]})
    columns, typed, y = described(table.assign(x=noise(120), y=noise(120, seed=1)))
    assert list(subject_codes(columns, typed, {}, y)) == [name] * found


def test_ties_are_joined_unless_they_would_join_most_rows():
    rows = np.arange(24)
    reasons = {"pairs": rows // 2, "halves": rows % 12, "crossed": rows % 3, "nested": rows // 2}
    ties = Ties.of(reasons, first_is_binding=False)
    assert (ties.kept, ties.broken) == (("pairs", "halves"), ("crossed",))
    assert pd.factorize(ties.codes)[0].tolist() == (rows % 12 // 2).tolist()
