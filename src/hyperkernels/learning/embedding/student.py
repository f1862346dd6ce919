"""Training a `Student` on fixed batches, by Adam and backpropagation."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hyperkernels.learning.embedding.layers import N_LAYERS, backpropagate_layers
from hyperkernels.learning.embedding.optimiser import adam_step
from hyperkernels.model.compact.student import Batch, Student, StudentInputs, first_sum
from hyperkernels.model.embedding import Floats
from hyperkernels.runtime.arrays import Indices, Mask, Vector
from hyperkernels.runtime.compiled import compiled

_WIDTH = 128
_RATE, _WARM_UP, _DECAY = 0.008, 0.03, 0.02
_RAMP_RATE, _LEVEL_RATE = 3.0, 2.0  # over that of the other weights

Gradient = Callable[[Floats, Floats], Floats]
"""From a batch's targets and outputs to the gradient of its loss by the outputs."""


class _Weights:
    """An array in training, with its gradient and Adam's two moments."""

    def __init__(self, values: Floats) -> None:
        self.values = values.astype(np.float32)
        self.gradient, self.means, self.squares = np.zeros((3, *values.shape), np.float32)

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.values, self.gradient, self.means, self.squares


class StudentNetwork:
    """The weights of a `Student` in training.

    The vector of a knot is trained as the sum of the rises from each knot to the next, so that a
    step moves all the knots on one side together and the function stays smooth.
    """

    def __init__(
        self, inputs: StudentInputs, n_dense: int, intercepts: Vector, random: np.random.Generator
    ) -> None:
        self._inputs, self._knot_starts = inputs, inputs.starts[: len(inputs.n_knots) + 1]
        n_features = n_dense + len(inputs.starts) - 1
        of_dense = random.normal(size=(n_dense, _WIDTH)) * np.sqrt(1 / n_features)
        of_dense[-1] = 0.5 * random.normal(size=_WIDTH)
        self.of_dense = _Weights(of_dense)
        self.vectors = _Weights(np.zeros((inputs.starts[-1], _WIDTH)))
        self.layers = _Weights(
            random.normal(size=(N_LAYERS, _WIDTH + 1, _WIDTH)) / np.sqrt(2 * _WIDTH)
        )
        self.head = _Weights(np.vstack([np.zeros((_WIDTH, len(intercepts))), intercepts]))
        self._rates = np.full(inputs.starts[-1], _LEVEL_RATE, np.float32)
        for first, stop in pairwise(self._knot_starts):
            self._rates[first:stop] = _RAMP_RATE / np.sqrt(stop - first)
        self._rises = self.vectors.values[: self._knot_starts[-1]].copy()
        self._used = np.zeros(inputs.starts[-1], bool)

    def backpropagate(self, batch: Batch, by_outputs: Callable[[Floats], Floats]) -> None:
        """Fill the gradients. That of a knot's place among the `vectors` is by its rise."""
        layers, head = self.layers, self.head
        summed = first_sum(batch, self.of_dense.values, self.vectors.values)
        by_summed = backpropagate_layers(
            summed, layers.values, head.values, layers.gradient, head.gradient, by_outputs
        )
        np.matmul(batch.dense.T, by_summed, out=self.of_dense.gradient)
        for bag in batch.bags:
            _add_by_vectors(self.vectors.gradient, self._used, by_summed, *bag)
        _by_rises(self.vectors.gradient, self._knot_starts)

    def step(self, rate: float) -> None:
        """By the gradients. The vector of a level or an n-gram moves only if the batch used it."""
        own, kept = np.float32(rate), np.float32(1 - rate * _DECAY)
        for weights in self.of_dense, self.layers, self.head:
            values, gradient, means, squares = (each.ravel() for each in weights.arrays)
            adam_step(values, gradient, means, squares, own, kept)
        n_knots, vectors = len(self._rises), self.vectors
        self._used[:n_knots], vectors.values[:n_knots] = True, self._rises
        _step_used(*vectors.arrays, self._used, own * self._rates, kept)
        self._rises[:] = vectors.values[:n_knots]
        _sum_rises(vectors.values, self._knot_starts)

    def student(self) -> Student:
        of_dense, vectors = (
            each.values.astype(np.float16) for each in (self.of_dense, self.vectors)
        )
        layers, head = tuple(self.layers.values.copy()), self.head.values.copy()
        return Student(self._inputs, of_dense, vectors, layers, head)


def train_student(
    network: StudentNetwork,
    batches: Sequence[tuple[Batch, Floats]],
    gradient: Gradient,
    n_steps: int,
    random: np.random.Generator,
    advance: Callable[[], None],
) -> Student:
    """Go on training on `batches` and their targets. The rate warms up, and then falls to 0."""
    epochs = [random.permutation(len(batches)) for _ in range(-(-n_steps // len(batches)))]
    for step, k in enumerate(np.concatenate(epochs)[:n_steps].tolist()):
        batch, targets = batches[k]
        network.backpropagate(batch, partial(gradient, targets))
        progress = (step + 0.5) / n_steps
        network.step(_RATE * min(progress / _WARM_UP, 1 - progress))
        advance()
    return network.student()


@compiled
def _add_by_vectors(
    by_vectors: Floats,
    used: Mask,
    by_summed: Floats,
    starts: Indices,
    places: NDArray[np.int32],
    weights: Floats,
) -> None:
    for i in range(len(by_summed)):
        for entry in range(starts[i], starts[i + 1]):
            place, weight = places[entry], weights[entry]
            if weight:
                used[place] = True
                for j in range(by_summed.shape[1]):
                    by_vectors[place, j] += weight * by_summed[i, j]


@compiled
def _sum_rises(vectors: Floats, starts: Indices) -> None:
    """Turn each rank's rises into its vectors: half the rises up to a knot, less half the rest."""
    for rank in range(len(starts) - 1):
        own = vectors[starts[rank] : starts[rank + 1]]
        for k in range(1, len(own)):
            for j in range(own.shape[1]):
                own[k, j] += own[k - 1, j]
        half = np.float32(0.5) * own[-1]
        for k in range(len(own)):
            for j in range(own.shape[1]):
                own[k, j] -= half[j]


@compiled
def _by_rises(gradient: Floats, starts: Indices) -> None:
    """The transpose of `_sum_rises`, which is the same on the knots in reverse."""
    for rank in range(len(starts) - 1):
        own = gradient[starts[rank] : starts[rank + 1]]
        for k in range(len(own) - 2, -1, -1):
            for j in range(own.shape[1]):
                own[k, j] += own[k + 1, j]
        half = np.float32(0.5) * own[0]
        for k in range(len(own)):
            for j in range(own.shape[1]):
                own[k, j] -= half[j]


@compiled
def _step_used(
    vectors: Floats,
    gradient: Floats,
    means: Floats,
    squares: Floats,
    used: Mask,
    rates: Floats,
    kept: np.float32,
) -> None:
    """Adam's step for the vectors that were `used`, after which that and `gradient` are all 0."""
    for k in range(len(vectors)):
        if used[k]:
            adam_step(vectors[k], gradient[k], means[k], squares[k], rates[k], kept)
            used[k], gradient[k] = False, 0
