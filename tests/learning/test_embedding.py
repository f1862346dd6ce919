"""The embedding's gradients against finite differences, and its stored form against training."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hyperkernels.data.rows import UNSEEN_LEVEL, Layout, Rows
from hyperkernels.learning.embedding.inputs import EncodedRows
from hyperkernels.learning.embedding.layers import N_LAYERS
from hyperkernels.learning.embedding.network import Network
from hyperkernels.learning.embedding.optimiser import AdamW
from hyperkernels.learning.prior import DefaultPrior

N, WIDTH, STEP = 30, 8, 1e-6
RANDOM = np.random.default_rng(0)
CODES = np.column_stack([np.arange(N) % 4, np.arange(N) % 15]).astype(np.int32)
ROWS = Rows(2 * RANDOM.normal(size=(N, 2)), RANDOM.uniform(0, 3, (N, 2)), CODES)
LAYOUT = Layout(np.arange(2), np.arange(2), np.array([2, 3]), 4)
PRIOR = DefaultPrior(ROWS, LAYOUT)
TARGETS = RANDOM.normal(size=(N, 3))


def network_of(dtype=np.float64, most_levels=100):
    encoded = EncodedRows.of(ROWS, LAYOUT, PRIOR.kernel(PRIOR.start), most_levels)
    random = np.random.default_rng(1)
    network = Network(encoded.inputs, encoded.owners, WIDTH, 3, random, dtype)
    network.flat += 0.2 * random.normal(size=len(network.flat))
    return network


def backpropagated(network, masks):
    """The squared error, the levels, and the gradient by each row's first sum."""
    inputs, losses = network.inputs, []

    def by_outputs(outputs):
        losses.append(np.sum((outputs - TARGETS) ** 2) / 2)
        return outputs - TARGETS

    dense = inputs.dense(ROWS.numbers, ROWS.ranks).astype(network.flat.dtype)
    by_summed = network.backpropagate(dense, inputs.levels(CODES), masks, by_outputs)
    return losses[0], inputs.levels(CODES), by_summed


@pytest.mark.parametrize("part", ["scales", "of_dense", "layers", "head", "of_levels"])
def test_the_gradient_is_the_slope_of_the_loss(part):
    network, masks = network_of(), 2.0 * RANDOM.integers(2, size=(N, N_LAYERS, WIDTH))
    _, levels, by_summed = backpropagated(network, masks)
    if part == "of_levels":
        weights, gradient = network.of_levels, np.zeros_like(network.of_levels)
        np.add.at(gradient, levels, network.code_scales[:, None] * by_summed[:, None])
    else:
        weights = getattr(network.weights, part)
        gradient = getattr(network.split(network.gradient), part).copy()
    direction = RANDOM.normal(size=weights.shape)
    weights += STEP * direction
    ahead = backpropagated(network, masks)[0]
    weights -= 2 * STEP * direction
    slope = (ahead - backpropagated(network, masks)[0]) / (2 * STEP)
    assert slope == pytest.approx(np.vdot(gradient, direction), rel=1e-6)


def test_the_stored_embedding_is_the_network_without_dropout():
    network = network_of()
    answers = network.embedding(network.flat, network.of_levels)(ROWS)
    loss = backpropagated(network, np.ones((N, N_LAYERS, WIDTH)))[0]
    assert np.sum((answers - TARGETS) ** 2) / 2 == pytest.approx(loss)


def test_adams_first_step_moves_each_weight_against_its_gradient():
    network = network_of(np.float32)
    _, levels, by_summed = backpropagated(network, np.ones((N, N_LAYERS, WIDTH), np.float32))
    head, vectors = network.weights.head.copy(), network.of_levels.copy()
    AdamW(network).step(1e-3, levels, by_summed)
    expected = -1e-3 * np.sign(network.split(network.gradient).head)
    assert_allclose(network.weights.head - head, expected, atol=2e-4)
    moved = (network.of_levels != vectors).any(axis=1)
    assert np.flatnonzero(~moved).tolist() == network.inputs.starts[:-1].tolist()


def test_unknown_levels_share_one_vector_in_each_column():
    inputs = network_of().inputs
    unknown = np.array([[UNSEEN_LEVEL, 15], [4, -7]], np.int32)
    assert (inputs.levels(unknown) == inputs.starts[:-1]).all()


@pytest.mark.parametrize(("most_levels", "codes"), [(21, [0, 1]), (20, [0]), (4, [])])
def test_the_largest_categories_give_way_to_the_memory_limit(most_levels, codes):
    assert network_of(most_levels=most_levels).inputs.codes.tolist() == codes
