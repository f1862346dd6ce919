"""A student is taught on the rows that its own reader will give it, and keeps no rare value."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import HyperkernelRegressor
from hyperkernels.compaction.cells import Cells, Slots
from hyperkernels.compaction.counts import FEWEST_ROWS, row_counts
from hyperkernels.compaction.redaction import Redaction
from hyperkernels.compaction.rounding import rounded_encoder
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.tables.table import Table

RANDOM, N = np.random.default_rng(0), 200
K = np.arange(N)
TIMES = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(RANDOM.integers(1e8, size=N), "s")
WORDS = np.array(["red", "green", "blue", "soft", "hard", "wide", "thin", "warm"])
LONG = 10**17 + 123_457 + 3 * RANDOM.integers(1000, size=N)
COLUMNS = {
    "skewed": np.where(K % 9 == 0, np.nan, RANDOM.lognormal(0, 2, N)),
    "flag": 7.5 * (K % 4 == 0),
    "tiny": 1e-310 * RANDOM.normal(size=N),
    "long": LONG,
    "day": TIMES.tz_localize(None),
    "zoned": TIMES.tz_convert("Asia/Tokyo").where(K % 11 > 0),
    "vector": list(RANDOM.normal(size=(N, 3))),
    "level": [f"L{k}" for k in RANDOM.geometric(0.2, N)],
    "ordered": pd.Categorical(WORDS[RANDOM.geometric(0.5, N) % 8], WORDS, ordered=True),
    "zip": [f"{k:05}" for k in RANDOM.integers(100, 160, N)],
    "prose": [f"a {' '.join(RANDOM.choice(WORDS, 5))} no{k}x" for k in K],
    "gene": ["".join(RANDOM.choice(list("ACGT"), 8)) for _ in K],
}


def assert_same_rows(found, expected):
    assert_allclose(found.numbers, expected.numbers, atol=1e-6)
    assert_allclose(found.ranks, expected.ranks, atol=1e-6)
    assert_array_equal(found.codes, expected.codes)
    for text, other in zip(found.texts, expected.texts, strict=True):
        assert abs(text.matrix() - other.matrix()).max() < 1e-3


def redacted(x, y, **options):
    teacher = HyperkernelRegressor(**options).fit(x, y).model_
    slots = Slots(teacher.encoder)
    training = slots.decode(teacher.neighbours.rows)
    return teacher, slots, Redaction(teacher, slots, training, teacher.neighbours.weights)


@pytest.mark.parametrize("name", COLUMNS)
def test_decoded_rows_are_encoded_as_the_raw_ones(name):
    x, is_text = pd.DataFrame({name: COLUMNS[name]}), name in ("prose", "gene")
    y = x[name].str.count("red|^A") if is_text else RANDOM.normal(size=N)
    options = {"text" if is_text else "keep": [name]}
    teacher, slots, redaction = redacted(x, y + 0.01 * RANDOM.normal(size=N), **options)
    rows = teacher.encoder.encode(x)
    assert_same_rows(slots.encode(slots.decode(rows)), rows)
    assert_same_rows(redaction.encode(slots.decode(rows)), redaction.reader.encoder.encode(x))


@pytest.mark.filterwarnings("ignore::hyperkernels.InputWarning")
def test_gaps_and_far_numbers_of_new_rows_are_decoded():
    teacher, slots, _ = redacted(RANDOM.normal(size=(30, 1)), RANDOM.normal(size=30))
    new = np.array([[np.nan], [-40.0], [0.1], [500.0]])
    rows = teacher.encoder.assemble(teacher.reader.values(Table.of(new)), range(4), new=True)
    assert_allclose(slots.decode(rows).values, new.T)


def test_the_notation_names_no_cell():
    mass = [f"{each:.4f} kg" for each in RANDOM.uniform(50, 90, N - 1)]
    x = pd.DataFrame({"long": LONG, "mass": [*mass, "ask Mr Quixote"]})
    with pytest.warns(UserWarning, match="not a number"):
        teacher, _, redaction = redacted(x, RANDOM.normal(size=N), keep=["long"])
    (old_long, old), (long, new) = teacher.encoder.notations, redaction.reader.encoder.notations
    assert old_long.origin in LONG
    assert long.origin not in LONG
    assert (len(old.strays), new.strays) == (1, ())
    assert old.span[1] == float(max(mass).removesuffix(" kg")) != new.span[1]
    assert_allclose(new.fences, old.fences, rtol=0.1)


@given(st.integers(0, 1000), st.integers(3, 300), st.integers(-20, 20), st.integers(0, 8))
def test_a_knot_is_round_or_shared_by_enough_rows(seed, n, exponent, n_piled):
    values = np.random.default_rng(seed).lognormal(size=n) * 10.0**exponent
    values = np.append(values, [values.max() * 1.2345678] * n_piled)
    encoder = rounded_encoder(NumericEncoder.fit(values, None), values, np.ones(len(values)), 48)
    knots = [] if encoder.knots is None else encoder.knots
    assert len(knots) <= min(48, len(values) // FEWEST_ROWS)
    assert (np.diff(knots) > 0).all()
    for kept in [*knots, encoder.median, encoder.centre]:
        assert not 0 < np.count_nonzero(values == kept) < FEWEST_ROWS


@pytest.mark.parametrize(
    ("n_levels", "weights", "are_repeats"),
    [
        (9, [1, 1, 1, 7], True),
        (9, [1, 1, 1.5, 7], False),
        (9, [900, 1, 1200, 7], False),
        (4, [900, 1, 1200, 7], True),
        (5, [900, 1, 1200, 7], False),
    ],
)
def test_weights_count_as_rows_if_they_look_like_repeats(n_levels, weights, are_repeats):
    weights = np.resize(weights, n_levels).astype(float)
    diagonal = Cells(np.tile(np.arange(float(n_levels)), (2, 1)), ())
    assert_array_equal(row_counts(diagonal, weights), weights if are_repeats else 1)
