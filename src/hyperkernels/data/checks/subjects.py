"""Rows that repeat a subject, such as the visits of a patient, in a table that names no group."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import fdtrc

from hyperkernels.data.columns.encoder import Encoder
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

# Fewer values may be the levels of a design. Subjects have at least so many rows on average.
_FEWEST_SUBJECTS, _LEAST_ROWS = 20, 1.5
_COLUMNS_COMPARED = 40
_NAMED_AS_SUBJECT = re.compile(
    r"(?i)(id|mrn|subj(ect)?|patient|participant|person|individual|respondent|student|animal|donor"
    r"|customer|user|household|family|school|hospital|clinic)[\W_]*(id|no|nr|number|code|name)?"
)
# A trait is the same in all but a few rows of a subject. From one value of the key to the next it
# jumps by this share of its range, as a function of the key would not; chance gives 0.29.
_EXCEPTIONS, _LEAST_JUMP = 0.1, 0.12
# Of the variance that a linear model leaves, subjects hold this share; and chance does that seldom.
_LEAST_SHARE, _CHANCE = 0.03, 1e-6


def find_subjects(
    encoder: Encoder, values: Sequence[NDArray[Any]], rows: Indices, target: Vector
) -> list[int]:
    """The used columns that tell subjects apart, if in these `rows` subjects differ in the target.

    That is a column named for subjects, or one that fixes a trait, as a patient has an age.
    """
    columns = [encoder.columns[j] for j in encoder.used]
    keys: dict[int, Indices] = {}
    for k, column in enumerate(columns):
        if column.kind in ("number", "category") and len(keys) < _COLUMNS_COMPARED:
            codes = np.unique(values[k][rows], return_inverse=True)[1]
            if _is_key(codes):
                keys[k] = codes
    numbers = [k for k, column in enumerate(columns) if column.kind != "category"]
    for k, codes in sorted(keys.items(), key=lambda pair: -pair[1].max()):
        traits = [
            t for t in keys if t != k and columns[t].kind == "number" and _is_trait(keys[t], codes)
        ]
        if traits or _NAMED_AS_SUBJECT.fullmatch(str(columns[k].name)):
            others = np.column_stack(
                [values[t][rows] for t in numbers[:_COLUMNS_COMPARED]] or [codes * 0]
            )
            if _subjects_differ(codes, _residuals(others, target)):
                return [k, *traits[:1]]
            return []
    return []


def _is_key(codes: Indices) -> bool:
    """Whether there are many values, which rows share without crowding on one."""
    sizes = np.bincount(codes)
    return _FEWEST_SUBJECTS <= len(sizes) <= len(codes) / _LEAST_ROWS and 5 * sizes.max() < len(
        codes
    )


def _is_trait(trait: Indices, codes: Indices) -> bool:
    of_subject = np.zeros(codes.max() + 1, np.intp)
    of_subject[codes] = trait
    jump = np.median(np.abs(np.diff(of_subject))) / trait.max()
    return bool(np.mean(of_subject[codes] != trait) <= _EXCEPTIONS and jump >= _LEAST_JUMP)


def _residuals(columns: Matrix, target: Vector) -> Vector:
    """Of the target's ranks, from a quadratic in each column's."""
    ranks = scipy.stats.rankdata(np.nan_to_num(columns), axis=0) / len(target)
    design, y = (
        np.column_stack([np.ones(len(target)), ranks, ranks**2]),
        scipy.stats.rankdata(target),
    )
    return np.asarray(y - design @ np.linalg.lstsq(design, y, rcond=None)[0])


def _subjects_differ(codes: Indices, residuals: Vector) -> bool:
    """By a one-way analysis of variance."""
    sizes, n = np.bincount(codes), len(codes)
    means = np.bincount(codes, residuals) / sizes
    between = sizes @ means**2 / (len(sizes) - 1)
    within = np.sum((residuals - means[codes]) ** 2) / (n - len(sizes)) + 1e-12
    own = (between - within) * len(sizes) / n
    chance = fdtrc(len(sizes) - 1, n - len(sizes), between / within)
    return bool(own > _LEAST_SHARE * (own + within) and chance < _CHANCE)
