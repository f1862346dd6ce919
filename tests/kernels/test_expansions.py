import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperkernels.data.rows import RANK_RANGE, Rows
from hyperkernels.encoding.columns.fitting import ColumnOptions, fit_encoder
from hyperkernels.kernels.expansions import MAX_TABULATED_OUTPUTS, prepare_expansion
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric
from hyperkernels.tables.parsing import infer_columns
from hyperkernels.tables.table import Table

# Many centres are tabulated, and few are not.
N_CENTRES = st.sampled_from([1, 30, 255, 256, 300])


@pytest.mark.parametrize("n_outputs", [1, MAX_TABULATED_OUTPUTS, MAX_TABULATED_OUTPUTS + 1])
@given(st.integers(0, 999), N_CENTRES, st.tuples(*[st.integers(0, 3)] * 3))
def test_a_prepared_expansion_is_the_gram_matrix_times_the_coefficients(n_outputs, seed, n, widths):
    random, (p, r, c) = np.random.default_rng(seed), widths

    def rows(n):
        ranks = RANK_RANGE * random.integers(0, 9, (n, r)) / 8  # with ties
        return Rows(random.normal(size=(n, p)), ranks, random.integers(-1, 3, (n, c), np.int32))

    metric, additive = random.random((2, p + r + c)) * (random.random((2, p + r + c)) < 0.8)
    kernel = LearnedKernel(Metric(metric), random.random(4), additive)
    x, centres, coefficients = rows(20), rows(n), random.normal(size=(n, n_outputs))
    found = prepare_expansion(kernel, centres, coefficients)(x)
    np.testing.assert_allclose(found, kernel(x, centres) @ coefficients, atol=1e-11)


def test_texts_keep_their_additive_term():
    texts = pd.DataFrame({"note": ["old sunny flat", "quiet flat", "old mill", "sunny barn"]})
    typed = infer_columns(Table.of(texts))
    rows = fit_encoder(["note"], typed, None, ColumnOptions(text=[0])).encode(texts)
    rows = rows[np.arange(300) % 4]
    weights, coefficients = np.full(sum(rows.widths), 0.3), np.arange(300.0)[:, None]
    kernel = LearnedKernel(Metric(weights), np.ones(4), weights)
    assert len(rows.texts) == 1
    found = prepare_expansion(kernel, rows, coefficients)(rows)
    np.testing.assert_allclose(found, kernel(rows) @ coefficients)
