"""Rows that repeat a subject, such as the visits of a patient, in a table that names no group."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import fdtrc

from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.runtime.arrays import Indices, Matrix, Vector

# Fewer values may be the levels of a design. Subjects have at least so many rows on average.
_FEWEST_SUBJECTS, _LEAST_ROWS = 20, 1.5
# Where the name leaves no doubt, fewer subjects and fewer repeats will do.
_FEWEST_NAMED, _LEAST_NAMED_ROWS = 5, 1.05
_COLUMNS_COMPARED = 40
_SUBJECT = r"id|pid|mrn|subj(ect)?|patient|participant|respondent|volunteer|donor|speaker|mouse|rat"
# These may also name a kind of thing, as a column "animal" of cats and dogs does.
_SUBJECT_OR_KIND = (
    r"person|individual|student|pupil|employee|player|animal|customer|client|user|household"
    r"|family|school|hospital|clinic"
)
_KEY = r"[\W_]*(id|no|nr|num|number|code|key|name)"
_SURELY_SUBJECT = re.compile(rf"(?i)({_SUBJECT})({_KEY})?|({_SUBJECT_OR_KIND})[\W_]*id")
_PERHAPS_SUBJECT = re.compile(rf"(?i)({_SUBJECT}|{_SUBJECT_OR_KIND})({_KEY})?")
_NAMED_AS_KEY = re.compile(rf"(?i){_KEY}$")
# A trait, such as a patient's age, is constant within a subject but for this share of the rows.
# Between consecutive keys it must jump by this share of its range, which rules out a smooth
# function of the key. A random trait jumps by 0.29.
_EXCEPTIONS, _LEAST_JUMP = 0.1, 0.12
# Subjects must explain this share of the residual variance, at this significance level.
_LEAST_SHARE, _CHANCE = 0.03, 1e-6


def subject_columns(
    columns: Sequence[Column], values: Sequence[NDArray[Any]], rows: Indices, target: Vector
) -> list[int]:
    """The columns that identify subjects, if the target differs between subjects in these `rows`.

    Such a column is named for subjects, or determines another column, as a patient determines an
    age. It may also be a column that was left out, if its cells are labels.
    """
    keys: dict[int, Indices] = {}
    evident = set()
    for k, column in enumerate(columns):
        compared = column.kind in ("number", "category") and len(keys) < _COLUMNS_COMPARED
        if not (compared or column.left_out or _PERHAPS_SUBJECT.fullmatch(str(column.name))):
            continue
        codes = np.unique(values[k][rows], return_inverse=True)[1]
        is_label = column.kind == "category" or may_name_subjects(column.name)
        if names_subjects(column.name, codes) or (column.left_out and is_label and _is_key(codes)):
            evident.add(k)
        if k in evident or (compared and not column.left_out and _is_key(codes)):
            keys[k] = codes
    numbers = [k for k, each in enumerate(columns) if each.kind != "category" and not each.left_out]
    for k, codes in sorted(keys.items(), key=lambda pair: -pair[1].max()):
        traits = [
            t for t in keys if t != k and columns[t].kind == "number" and _is_trait(keys[t], codes)
        ]
        if traits or k in evident:
            others = [values[t][rows] for t in numbers[:_COLUMNS_COMPARED] if t != k or traits]
            if _subjects_differ(codes, _residuals(np.column_stack(others or [codes * 0]), target)):
                return [k, *traits[:1]]
            if not columns[k].left_out:
                break
    return []


def names_subjects(name: object, codes: Indices) -> bool:
    """Whether a column is named for subjects, and repeats them. `codes` number its values."""
    if _SURELY_SUBJECT.fullmatch(str(name)):
        return _FEWEST_NAMED <= codes.max() + 1 <= len(codes) / _LEAST_NAMED_ROWS
    return bool(_PERHAPS_SUBJECT.fullmatch(str(name))) and _is_key(codes)


def may_name_subjects(name: object) -> bool:
    """Whether a name is that of a subject or of any key, such as "store_id"."""
    return bool(_PERHAPS_SUBJECT.fullmatch(str(name)) or _NAMED_AS_KEY.search(str(name)))


def _is_key(codes: Indices) -> bool:
    """Whether there are many values, which repeat, and none has a fifth of the rows."""
    sizes = np.bincount(codes)
    many_and_shared = _FEWEST_SUBJECTS <= len(sizes) <= len(codes) / _LEAST_ROWS
    return many_and_shared and 5 * sizes.max() < len(codes)


def _is_trait(trait: Indices, codes: Indices) -> bool:
    of_subject = np.zeros(codes.max() + 1, np.intp)
    of_subject[codes] = trait
    jump = np.median(np.abs(np.diff(of_subject))) / trait.max()
    return bool(np.mean(of_subject[codes] != trait) <= _EXCEPTIONS and jump >= _LEAST_JUMP)


def _residuals(columns: Matrix, target: Vector) -> Vector:
    """The residuals of the target's ranks, regressed on each column's ranks and their squares."""
    ranks = scipy.stats.rankdata(np.nan_to_num(columns), axis=0) / len(target)
    design = np.column_stack([np.ones(len(target)), ranks, ranks**2])
    y = scipy.stats.rankdata(target)
    return np.asarray(y - design @ np.linalg.lstsq(design, y, rcond=None)[0])


def _subjects_differ(codes: Indices, residuals: Vector) -> bool:
    """Whether the subjects' mean residuals differ, by a one-way analysis of variance."""
    sizes, n = np.bincount(codes), len(codes)
    means = np.bincount(codes, residuals) / sizes
    between = sizes @ means**2 / (len(sizes) - 1)
    within = np.sum((residuals - means[codes]) ** 2) / (n - len(sizes)) + 1e-12
    own = (between - within) * len(sizes) / n
    chance = fdtrc(len(sizes) - 1, n - len(sizes), between / within)
    return bool(own > _LEAST_SHARE * (own + within) and chance < _CHANCE)
