"""The weights of an embedding in training, and their gradients by backpropagation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from hyperkernels.learning.embedding.layers import N_LAYERS, backpropagate_layers
from hyperkernels.model.embedding import Embedding, Floats, Inputs
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.compiled import compiled


class Weights(NamedTuple):
    """Views of one flat vector. `scales` multiply the inputs of each column, which lets training
    silence a whole column quickly. The others are as in `Embedding`.
    """

    scales: Floats
    of_dense: Floats
    layers: Floats
    head: Floats


class Network:
    """`flat` holds the `Weights`. `of_levels` stands apart, as a batch touches few of its rows.

    `owners` has the place among the scales of each dense input, and then of each code.
    """

    def __init__(
        self,
        inputs: Inputs,
        owners: Indices,
        width: int,
        n_outputs: int,
        random: np.random.Generator,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.inputs, (self._of_dense, self._of_codes) = inputs, np.split(owners, [inputs.width])
        self._shapes = [
            (owners.max() + 1,),
            (inputs.width, width),
            (N_LAYERS, width + 1, width),
            (width + 1, n_outputs),
        ]
        self._cuts = np.cumsum([np.prod(shape) for shape in self._shapes])
        self.flat = np.zeros(self._cuts[-1], dtype)
        self.gradient = np.zeros_like(self.flat)
        self.weights, self._by_weights = self.split(self.flat), self.split(self.gradient)
        n_columns = len(self.weights.scales)
        sizes = np.bincount(self._of_dense)[self._of_dense, None] * n_columns
        self.weights.scales[:] = 1
        self.weights.of_dense[:] = random.normal(size=self._shapes[1]) * np.sqrt(2 / sizes)
        self.weights.of_dense[-1] = 0.5 * random.normal(size=width)
        self.weights.layers[:] = random.normal(size=self._shapes[2]) * np.sqrt(0.75 / width)
        self.of_levels = random.standard_normal((inputs.starts[-1], width), np.float32).astype(
            dtype
        )
        self.of_levels *= 0.5 / np.sqrt(n_columns)

    def split(self, flat: Floats) -> Weights:
        parts = zip(np.split(flat, self._cuts[:-1]), self._shapes, strict=True)
        return Weights(*(part.reshape(shape) for part, shape in parts))

    def embedding(self, flat: Floats, of_levels: Floats) -> Embedding:
        """With these weights, into which the scales are multiplied."""
        scales, of_dense, layers, head = self.split(flat.copy())
        by_level = np.repeat(scales[self._of_codes], np.diff(self.inputs.starts))
        of_dense = scales[self._of_dense, None] * of_dense
        return Embedding(self.inputs, of_dense, by_level[:, None] * of_levels, tuple(layers), head)

    def backpropagate(
        self, dense: Floats, levels: Indices, masks: Floats, by_outputs: Callable[[Floats], Floats]
    ) -> Floats:
        """Fill `gradient` for one batch, and return that of each row's first sum.

        `masks` are those of `backpropagate_layers`, for dropout. `by_outputs` gives the gradient of
        the loss from the outputs.
        """
        (scales, of_dense, layers, head), by = self.weights, self._by_weights
        dense_scales, code_scales = scales[self._of_dense], scales[self._of_codes]
        summed = dense @ (dense_scales[:, None] * of_dense)
        _add_levels(summed, self.of_levels, levels, code_scales)
        by_summed = backpropagate_layers(
            summed, layers, head, by.layers, by.head, by_outputs, masks
        )
        np.matmul(dense.T, by_summed, out=by.of_dense)
        by_dense = np.einsum("ij,ij->i", by.of_dense, of_dense)
        by.of_dense[:] *= dense_scales[:, None]
        by.scales[:] = np.bincount(self._of_dense, by_dense, len(scales))
        _add_by_code_scales(by.scales, self._of_codes, by_summed, self.of_levels, levels)
        return by_summed

    @property
    def code_scales(self) -> Floats:
        return self.weights.scales[self._of_codes]


@compiled
def _add_levels(summed: Floats, of_levels: Floats, levels: Indices, scales: Floats) -> None:
    for i in range(len(levels)):
        for c in range(levels.shape[1]):
            own, vector, scale = summed[i], of_levels[levels[i, c]], scales[c]
            for j in range(len(own)):
                own[j] += scale * vector[j]


@compiled
def _add_by_code_scales(
    by_scales: Floats, owners: Indices, by_summed: Floats, of_levels: Floats, levels: Indices
) -> None:
    for i in range(len(levels)):
        for c in range(levels.shape[1]):
            own, vector = by_summed[i], of_levels[levels[i, c]]
            total = own[0] * vector[0]
            for j in range(1, len(own)):
                total += own[j] * vector[j]
            by_scales[owners[c]] += total
