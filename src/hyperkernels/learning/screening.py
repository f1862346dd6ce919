"""Screening the columns of a wide table by their relation to the targets."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from hyperkernels.data.rows import RANK_RANGE, Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.runtime.arrays import Indices, Mask, Matrix

# A level gets an indicator if it has this share of the rows.
_COMMON_LEVEL = 0.05
# Forward selection takes at most one column for so many rows.
_ROWS_PER_COLUMN = 8
_MOST_SELECTED = 100
# Its threshold lets about this many columns of pure noise pass at each step.
_FALSE_COLUMNS = 0.25
# The ranking by correlation keeps this many columns for each √rows.
_RANKED_PER_ROOT = 2.0
_ROUNDING = 1e-9


def selected_features(blocks: Sequence[Sample], layout: Layout) -> Mask:
    """The features of the few columns that forward selection takes: one column at least.

    It is orthogonal least squares, and the path is cut where it gains most over what the best of
    so many columns would gain by chance, as in the extended BIC.
    """
    design, owners, residuals = _design(blocks, layout)
    n, q = len(design), max(np.linalg.matrix_rank(residuals), 1)
    by_chance = chdtri(q, _FALSE_COLUMNS / len(np.unique(owners))) / 2
    length = int(np.clip(n // _ROWS_PER_COLUMN, 1, _MOST_SELECTED))
    basis, norms = np.zeros((length, n)), np.ones(design.shape[1])
    products, total = design.T @ residuals, np.sum(residuals**2) + _ROUNDING
    path, gains = [], []
    for step in range(length):
        explained = np.sum(products**2, axis=1) / np.where(norms > _ROUNDING, norms, np.inf)
        path.append(best := int(explained.argmax()))
        left = max(total - explained[best], _ROUNDING * total)
        gains.append(q * (n - step - 2) / 2 * np.log(total / left) - by_chance)
        direction = design[:, best] - basis.T @ (basis @ design[:, best])
        basis[step] = direction / (np.linalg.norm(direction) or 1.0)
        overlaps = basis[step] @ design
        products -= np.outer(overlaps, basis[step] @ residuals)
        norms, total = norms - overlaps**2, left + _ROUNDING
    return _features_of(owners[path[: np.argmax(np.cumsum(gains)) + 1]], layout)


def ranked_features(blocks: Sequence[Sample], layout: Layout) -> Mask:
    """The features of the columns that correlate most with the targets, each by itself."""
    design, owners, targets = _design(blocks, layout)
    strengths = np.zeros(owners.max() + 1)
    np.maximum.at(strengths, owners, np.round(np.sum((design.T @ targets) ** 2, axis=1), 8))
    count = min(int(_RANKED_PER_ROOT * np.sqrt(len(design))), len(strengths))
    return _features_of(np.flatnonzero(strengths >= np.sort(strengths)[-count]), layout)


def _design(blocks: Sequence[Sample], layout: Layout) -> tuple[Matrix, Indices, Matrix]:
    """Centred regressors of length 1, the variable of each, and the centred targets.

    A number gives its score, its rank, and its distance from the middle rank, which shows a U
    shape. A category gives an indicator for each common level.
    """
    rows = Rows.concatenate([block.rows for block in blocks])
    of_numbers, of_ranks, of_codes = np.split(layout.variables, np.cumsum(rows.widths[:2]))
    parts = [rows.numbers, rows.ranks, np.abs(rows.ranks - RANK_RANGE / 2)]
    owners = [of_numbers, of_ranks, of_ranks]
    for codes, owner in zip(rows.codes.T, of_codes, strict=True):
        levels, counts = np.unique(codes, return_counts=True)
        common = levels[counts >= min(_COMMON_LEVEL * len(rows), counts.max())]
        parts.append(codes[:, None] == common)
        owners.append(np.full(len(common), owner))
    design = np.hstack(parts)
    design -= design.mean(axis=0)
    design /= np.maximum(np.linalg.norm(design, axis=0), _ROUNDING)
    labels = np.concatenate([block.labels for block in blocks])
    if labels.any():  # each block has codes for its own classes only
        targets = 1.0 * (labels[:, None] == np.unique(labels))
    else:
        targets = np.concatenate([block.targets for block in blocks])
    return design, np.concatenate(owners), targets - targets.mean(axis=0)


def _features_of(variables: Indices, layout: Layout) -> Mask:
    """Texts have a screening of their own, and a group is no mere column, so both stay."""
    kept = np.append(np.isin(layout.variables, variables), np.ones(len(layout.texts), bool))
    if layout.group is not None:
        kept[len(layout.numbers) + len(layout.ranks) + layout.group] = True
    return kept
