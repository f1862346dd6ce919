"""AdamW (Loshchilov and Hutter, 2019) for a `Network`. A level's vector moves only when used."""

import numpy as np

from hyperkernels.learning.embedding.network import Network
from hyperkernels.model.embedding import Floats
from hyperkernels.runtime.arrays import Indices
from hyperkernels.runtime.compiled import compiled

_MOMENTUM, _MEMORY, _LEAST_SIZE = np.float32(0.9), np.float32(0.95), np.float32(1e-8)
_DECAY = 0.12
_SCALES_RATE, _LEVELS_RATE = 3.0, 2.0  # over that of the other weights


class AdamW:
    def __init__(self, network: Network) -> None:
        self._network, self._n_steps = network, 0
        self._moments = np.zeros((2, len(network.flat)), np.float32)
        self._level_squares = np.zeros(len(network.of_levels), np.float32)
        self._by_levels = np.zeros_like(network.of_levels)
        self._n_scales = len(network.weights.scales)

    def step(self, rate: float, levels: Indices, by_summed: Floats) -> None:
        """By the network's gradient, and that of the sums of rows that have these `levels`."""
        network, self._n_steps = self._network, self._n_steps + 1
        unbiased = rate * np.sqrt(1 - _MEMORY**self._n_steps) / (1 - _MOMENTUM**self._n_steps)
        _step_levels(
            network.of_levels,
            self._by_levels,
            self._level_squares,
            levels,
            by_summed,
            network.code_scales,
            np.float32(rate * _LEVELS_RATE),
            np.float32(1 - rate * _DECAY),
        )
        cut = self._n_scales
        for part, factor, decay in (slice(cut), _SCALES_RATE, 0), (slice(cut, None), 1, _DECAY):
            adam_step(
                network.flat[part],
                network.gradient[part],
                self._moments[0, part],
                self._moments[1, part],
                np.float32(factor * unbiased),
                np.float32(1 - rate * decay),
            )


@compiled
def adam_step(
    weights: Floats,
    gradient: Floats,
    means: Floats,
    squares: Floats,
    rate: np.float32,
    kept: np.float32,
) -> None:
    """Update the `weights` and their moments. Weight decay leaves the share `kept` of each."""
    one = np.float32(1)
    for i in range(len(weights)):
        means[i] += (one - _MOMENTUM) * (gradient[i] - means[i])
        # The floor keeps unused weights clear of subnormal numbers, which are slow.
        squares[i] += (one - _MEMORY) * (gradient[i] ** 2 + _LEAST_SIZE**2 - squares[i])
        means[i] = means[i] if abs(means[i]) > _LEAST_SIZE**2 else np.float32(0)
        weights[i] = kept * weights[i] - rate * means[i] / np.sqrt(squares[i])


@compiled
def _step_levels(
    vectors: Floats,
    gradients: Floats,
    squares: Floats,
    levels: Indices,
    by_summed: Floats,
    scales: Floats,
    rate: np.float32,
    kept: np.float32,
) -> None:
    """RMSProp with one mean square for each vector. `gradients` is all 0 before and after."""
    pending = np.zeros(len(vectors), np.bool_)
    for i in range(len(levels)):
        for c in range(levels.shape[1]):
            own, of_row, scale = gradients[levels[i, c]], by_summed[i], scales[c]
            pending[levels[i, c]] = True
            for j in range(len(own)):
                own[j] += scale * of_row[j]
    for level in levels.ravel():
        if pending[level]:
            pending[level] = False
            own, vector, square = gradients[level], vectors[level], _LEAST_SIZE**2
            for j in range(len(own)):
                square += own[j] * own[j]
            square /= len(own)
            share = 1 - _MEMORY if squares[level] else 1.0
            squares[level] += share * (square - squares[level])
            length = np.float32(rate / np.sqrt(squares[level]))
            for j in range(len(own)):
                vector[j] = kept * vector[j] - length * own[j]
                own[j] = 0
