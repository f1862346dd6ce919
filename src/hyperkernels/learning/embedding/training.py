"""Training one embedding, while rows that it never sees decide when to stop."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hyperkernels.learning.embedding.inputs import EncodedRows
from hyperkernels.learning.embedding.layers import N_LAYERS
from hyperkernels.learning.embedding.network import Network
from hyperkernels.learning.embedding.optimiser import AdamW
from hyperkernels.model.embedding import WIDTH, Embedding, Floats
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import slices

_BATCH_ROWS = 256
_ENCODED_BATCHES = 4  # at once; more would not stay in the cache
_RATE, _WARM_UP, _LAST_RATE = 0.01, 0.05, 0.05
_DROPOUT = 0.05
# Masks for so many batches are drawn once, and each step takes a random stretch of them.
_MASKED_BATCHES = 5
# The weights are averaged at every so many steps, over about this share of the steps so far.
_AVERAGING_STRIDE, _AVERAGED_SHARE = 8, 1 / 6
# Checks are closer together at first, where a noisy table has its best step.
CHECKS = 14
# Training stops after so many checks without a gain; or from this check on, if it adds too little.
_PATIENCE, _DECIDING_CHECK = 2, 6


class Loss(NamedTuple):
    """`gradient` is that of the summed loss of some rows by their outputs. `intercepts` are the
    best constant outputs.
    """

    gradient: Callable[[Indices, Floats], Matrix]
    intercepts: Vector


def train_embedding(
    encoded: EncodedRows,
    used: Indices,
    loss: Loss,
    gain: Callable[[Embedding], float],
    steps: int,
    random: np.random.Generator,
    advance: Callable[[], None],
) -> Embedding:
    """From the `used` rows: the average of recent weights that has the greatest `gain`.

    A gain below 1 is not worth training on.
    """
    strides = np.ceil(steps * (np.arange(1, CHECKS + 1) / CHECKS) ** 2 / _AVERAGING_STRIDE)
    checks = np.unique(strides).astype(np.intp) * _AVERAGING_STRIDE
    best, gains = None, []
    for embedding in _averages(encoded, used, loss, checks.tolist(), random):
        advance()
        gains.append(gain(embedding))
        if best is None or gains[-1] > max(gains[:-1]):
            best = embedding
        if _is_done(gains):
            break
    assert best is not None
    return best


def _is_done(gains: list[float]) -> bool:
    """Whether the gain has peaked, or is too small and has all but stopped rising."""
    if len(gains) > max(int(np.argmax(gains)), 1) + _PATIENCE:
        return True
    return len(gains) >= _DECIDING_CHECK and max(gains) < 1 and gains[-1] - gains[-3] < 0.5


def _averages(
    encoded: EncodedRows, used: Indices, loss: Loss, checks: list[int], random: np.random.Generator
) -> Iterator[Embedding]:
    """Train, and give the average of the recent weights at each of the steps `checks`."""
    inputs, unknown = encoded.inputs, encoded.inputs.starts[:-1]
    network = Network(inputs, encoded.owners, WIDTH, len(loss.intercepts), random)
    network.weights.head[-1] = loss.intercepts
    optimiser, mean, mean_levels = AdamW(network), network.flat.copy(), network.of_levels.copy()
    counts = _level_counts(encoded, used)
    stand_ins = np.where(counts, np.arange(len(counts)), np.repeat(unknown, np.diff(inputs.starts)))
    chances = random.random((_MASKED_BATCHES * _BATCH_ROWS, N_LAYERS, WIDTH), np.float32)
    masks = ((chances > _DROPOUT) / (1 - _DROPOUT)).astype(np.float32)
    batches = _batches(encoded, used, counts, random)
    for step, (batch, dense, levels) in zip(range(1, checks[-1] + 1), batches, strict=False):
        own_masks = masks[random.integers(len(masks) - len(batch)) :][: len(batch)]
        by_summed = network.backpropagate(dense, levels, own_masks, partial(loss.gradient, batch))
        optimiser.step(_rate(step / checks[-1]), levels, by_summed)
        if step % _AVERAGING_STRIDE == 0:
            share = np.float32(1 / (1 + _AVERAGED_SHARE * step / _AVERAGING_STRIDE))
            mean += share * (network.flat - mean)
            mean_levels += share * (network.of_levels - mean_levels)
        if step in checks:
            yield network.embedding(mean, mean_levels[stand_ins])


def _level_counts(encoded: EncodedRows, used: Indices) -> Indices:
    levels = encoded.inputs.levels(encoded.rows.codes.take(used, 0))
    return np.bincount(levels.ravel(), minlength=encoded.inputs.starts[-1])


def _batches(
    encoded: EncodedRows, used: Indices, counts: Indices, random: np.random.Generator
) -> Iterator[tuple[Indices, Floats, Indices]]:
    """Endless batches of the `used` rows: their places, their dense inputs and their levels."""
    size, unknown = min(_BATCH_ROWS, len(used)), encoded.inputs.starts[:-1]
    while True:
        epoch = random.permutation(used)[: len(used) // size * size]
        for some in slices(len(epoch), _ENCODED_BATCHES * size):
            dense, levels = encoded.batch(rows := epoch[some])
            # A rare level is often taken for unknown, which trains the vector that new levels get.
            is_hidden = random.random(levels.shape) * (counts[levels] + 1) < 1
            levels = np.where(is_hidden, unknown, levels)
            for batch in slices(len(rows), size):
                yield rows[batch], dense[batch], levels[batch]


def _rate(progress: float) -> float:
    """A linear warm-up, and then half a cosine."""
    falling = _LAST_RATE + (1 - _LAST_RATE) * (1 + np.cos(np.pi * progress)) / 2
    return float(_RATE * min(0.2 + progress / _WARM_UP, 1) * falling)
