import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.metric import Metric
from hyperkernels.model.novelty.density import NeighbourDensity
from hyperkernels.model.novelty.reconstruction import CountedRows
from hyperkernels.tasks.novelty.widths import learn_widths


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), count=st.integers(1, 20))
def test_a_density_is_that_of_the_nearest_repeated_rows_without_the_row_itself(seed, count):
    random = np.random.default_rng(seed)
    x, copies = random.normal(size=(50, 3)), random.integers(1, 4, 40)
    known = CountedRows(Rows.of(x[:40]), copies.astype(float), np.ones(40))
    density = NeighbourDensity(count / copies.sum(), 1e-3, 12)
    densities = density.prepared(Metric(np.ones(3)), known, 1e-3)
    distances = np.sort(cdist(x, x[:40].repeat(copies, axis=0), "sqeuclidean"))
    nearest = np.vstack([distances[:40, 1 : count + 1], distances[40:, :count]])
    assert_allclose(1 / densities(Rows.of(x)), nearest.mean(axis=1), atol=0.01)


def test_numbers_that_go_together_outweigh_noise_and_a_flag_keeps_its_weight():
    x = np.random.default_rng(0).normal(size=(200, 6))
    x[:, 1:3], x[:, 5] = x[:, :1], x[:, 5] > 0
    weights = learn_widths(Metric(np.ones(6)), Rows.of(x)).weights
    assert weights[:3].min() > 2 * weights[3:5].max()
    assert weights[5] == 1
    assert weights.sum() == pytest.approx(6)
