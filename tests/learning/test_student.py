"""A student's gradients are the slopes of its loss, and the stored student is the trained one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hyperkernels.compaction.texts import as_vectors
from hyperkernels.data.rows import Rows
from hyperkernels.data.vectors import N_BUCKETS
from hyperkernels.learning.embedding.student import StudentNetwork
from hyperkernels.model.compact.student import StudentInputs

RANDOM, N = np.random.default_rng(0), 12
COUNTS = np.pad(RANDOM.random((N, 4)), ((0, 0), (0, N_BUCKETS - 4)))
ROWS = Rows(
    RANDOM.normal(size=(N, 2)),
    RANDOM.uniform(0, [3, 5], (N, 2)),
    RANDOM.integers(-1, 2, (N, 1), np.int32),
    (as_vectors(sparse.csr_array(COUNTS), np.ones(N)),),
)
INPUTS = StudentInputs(np.array([4, 6]), np.array([2]), (np.array([1, 3], np.int32),), 3.0)


def loss_of(network):
    """Half the summed squares of the outputs, whose gradients the network then has."""
    seen = []
    network.vectors.gradient[:] = 0
    network.backpropagate(INPUTS(ROWS), lambda outputs: seen.append(outputs) or outputs)
    return np.sum(np.square(seen, dtype=float)) / 2, seen[0]


@pytest.fixture
def network():
    random = np.random.default_rng(1)
    network = StudentNetwork(INPUTS, 3, np.array([1.0, -1.0]), random)
    for _ in range(5):
        loss_of(network)
        network.step(0.003)
    network.head.values += 0.1 * random.normal(size=network.head.values.shape)
    return network


@pytest.mark.parametrize("part", ["of_dense", "vectors", "layers", "head"])
def test_the_gradient_is_the_slope_of_the_loss(network, part):
    weights = getattr(network, part)
    change = 1e-3 * np.random.default_rng(2).normal(size=weights.values.shape)
    loss_of(network)
    expected = 2 * np.sum(weights.gradient * change)
    if part == "vectors":  # a change of the rises moves each knot by their centred sum
        for rises in change[:4], change[4:10]:
            rises[:] = rises.cumsum(axis=0) - rises.sum(axis=0) / 2
    weights.values += change
    above = loss_of(network)[0]
    weights.values -= 2 * change
    assert above - loss_of(network)[0] == pytest.approx(expected, rel=0.01)


def test_the_stored_student_is_the_network_in_half_precision(network):
    assert_allclose(network.student()(ROWS), loss_of(network)[1], atol=3e-3)
