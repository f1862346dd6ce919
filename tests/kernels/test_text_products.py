import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.text import NGramEncoder
from hyperkernels.kernels.learned import LearnedKernel
from hyperkernels.kernels.metric import Metric, mean_differences
from hyperkernels.kernels.text_products import Index

texts = st.lists(st.text("ab 語\0é", max_size=30), min_size=1, max_size=80)


def vectors(cells):
    array = pa.array(cells, pa.large_string())
    return NGramEncoder.fit(array, 100).vectors(array)


@given(texts, st.integers(0, 100))
def test_products_are_scipys_whichever_rows_come_together(cells, seed):
    x, chosen = vectors(cells), np.random.default_rng(seed).integers(len(cells), size=20)
    gram = Index.of(x).products(x)
    assert_allclose(gram, (x.matrix() @ x.matrix().T).toarray(), atol=1e-12)
    assert_allclose(gram.diagonal(), x.norms)
    assert_array_equal(Index.of(x[chosen]).products(x[1:]), gram[1:, chosen])


@given(texts)
def test_a_text_enters_the_kernel_as_its_vector_would_as_numbers(cells):
    x, n = vectors(cells), len(cells)
    dense = x.matrix()[:, np.unique(x.matrix().indices)].toarray()
    as_text, series = Rows(*np.empty((2, n, 0)), np.empty((n, 0), np.int32), (x,)), np.ones(4)
    sparse, plain = (
        LearnedKernel(Metric(np.full(width, 0.3)), series, np.full(width, 0.7))
        for width in (1, dense.shape[1])
    )
    assert_allclose(sparse(as_text), plain(dense))
    assert_allclose(sparse.diag(as_text), plain.diag(dense))
    assert_allclose(mean_differences(as_text), mean_differences(Rows.of(dense)).sum(), atol=1e-12)
