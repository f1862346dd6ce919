"""Backpropagation through the residual layers and the head of a network.

Each pass is one compiled call. Two networks are trained side by side, and NumPy's many short calls
would leave each waiting for the interpreter's lock.
"""

from collections.abc import Callable

import numpy as np

from hyperkernels.model.embedding import Floats
from hyperkernels.runtime.compiled import compiled

N_LAYERS = 2

# σ(x) = 1 / (1 + e⁻ˣ), where e⁻ˣ is the 32nd power of a Padé approximant of order (3, 3). Within
# this limit σ is right to single precision, and the compiler can vectorise it.
_LIMIT = np.float32(17)
_ONE, _SCALE = np.float32(1), np.float32(1 / 64)
_EVEN, _ODD = np.float32(2 / 5), np.float32(1 / 15)


def backpropagate_layers(
    summed: Floats,
    layers: Floats,
    head: Floats,
    by_layers: Floats,
    by_head: Floats,
    by_outputs: Callable[[Floats], Floats],
    masks: Floats | None = None,
) -> Floats:
    """From the first sum of a batch, which is overwritten, to the outputs and back.

    `masks` multiply the inputs of the layers, and have the shape (rows, layers, width). Fills the
    gradients `by_layers` and `by_head`, and returns that of the sum.
    """
    taken, slopes = np.empty((2, len(layers), *summed.shape), summed.dtype)
    features, scratch = np.empty((2, *summed.shape), summed.dtype)
    outputs = np.empty((len(summed), head.shape[1]), summed.dtype)
    _forward(summed, layers, head, masks, taken, slopes, features, outputs)
    by_output = np.ascontiguousarray(by_outputs(outputs + head[-1]), summed.dtype)
    by_head[-1] = by_output.sum(axis=0)
    _backward(by_output, layers, head, masks, taken, slopes, features, scratch, by_layers, by_head)
    summed *= features
    return summed


@compiled
def _sigmoid(x: np.float32) -> np.float32:
    t = min(max(x, -_LIMIT), _LIMIT) * _SCALE
    even, odd = _ONE + _EVEN * t * t, t + _ODD * t * t * t
    power = (even - odd) / (even + odd)
    for _ in range(5):
        power *= power
    return _ONE / (_ONE + power)


@compiled
def _forward(
    summed: Floats,
    layers: Floats,
    head: Floats,
    masks: Floats | None,
    taken: Floats,
    slopes: Floats,
    features: Floats,
    outputs: Floats,
) -> None:
    """Keeps what each layer has `taken` in. The `slopes` of its SiLU, x σ(x), replace its sums.

    Those of the first SiLU replace `summed`. The `outputs` lack their bias.
    """
    n, width = summed.shape
    for i in range(n):
        for j in range(width):
            x = summed[i, j]
            sigmoid = _sigmoid(x)
            features[i, j] = x * sigmoid
            summed[i, j] = sigmoid + x * (sigmoid - sigmoid * sigmoid)
    for k in range(len(layers)):
        own, sums, bias = taken[k], slopes[k], layers[k, width]
        for i in range(n):
            for j in range(width):
                own[i, j] = features[i, j] if masks is None else features[i, j] * masks[i, k, j]
        np.dot(own, layers[k, :width], sums)
        for i in range(n):
            for j in range(width):
                x = sums[i, j] + bias[j]
                sigmoid = _sigmoid(x)
                features[i, j] += x * sigmoid
                sums[i, j] = sigmoid + x * (sigmoid - sigmoid * sigmoid)
    np.dot(features, head[:width], outputs)


@compiled
def _backward(
    by_outputs: Floats,
    layers: Floats,
    head: Floats,
    masks: Floats | None,
    taken: Floats,
    slopes: Floats,
    features: Floats,
    by_taken: Floats,
    by_layers: Floats,
    by_head: Floats,
) -> None:
    """The `features` are replaced by the gradient of the first ones, and `slopes` by others."""
    n, width = features.shape
    np.dot(features.T, by_outputs, by_head[:width])
    by_features = np.dot(by_outputs, head[:width].T, features)
    for k in range(len(layers) - 1, -1, -1):
        by_sums, by_bias = slopes[k], by_layers[k, width]
        for j in range(width):
            by_bias[j] = 0
        for i in range(n):
            for j in range(width):
                by_sums[i, j] *= by_features[i, j]
                by_bias[j] += by_sums[i, j]
        np.dot(taken[k].T, by_sums, by_layers[k, :width])
        np.dot(by_sums, layers[k, :width].T, by_taken)
        for i in range(n):
            for j in range(width):
                by_features[i, j] += (
                    by_taken[i, j] if masks is None else by_taken[i, j] * masks[i, k, j]
                )
