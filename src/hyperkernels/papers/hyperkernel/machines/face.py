"""Newton's method on the variables of a quadratic program that lie inside their bounds.

With the Hessian LL', the step d = L'⁻¹z is steepest descent in z. A constraint c'd = 0 removes the
direction L⁻¹c from z, so one factor serves however many variables reach their bounds on the way.
"""

import numpy as np

from hyperkernels.linalg.cholesky import substitute_backward, substitute_forward
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.compiled import compiled


@compiled
def descend_on_face(
    factor: Matrix,
    gradient: Vector,
    x: Vector,
    lower: Vector,
    upper: Vector,
    groups: Indices,
    n_groups: int,
    basis: Matrix,
) -> None:
    """Move `x` towards the face's minimum, fixing each variable that meets a bound.

    Group `n_groups` has no sum to keep. `basis` is workspace, with a row for each constraint.
    """
    size = len(x)
    moving, step = np.ones(size), np.empty(size)
    z = gradient  # overwritten
    _centre(z, moving, groups, n_groups)
    substitute_forward(factor, z)
    blocked = -1
    for rank in range(len(basis)):
        normal = basis[rank]
        for i in range(size):
            normal[i] = groups[i] == rank if rank < n_groups else i == blocked
        substitute_forward(factor, normal)
        _project_out(basis, rank, z)
        if rank < n_groups:
            continue
        for i in range(size):
            step[i] = -z[i]
        substitute_backward(factor, step)
        _centre(step, moving, groups, n_groups)  # restores the constraints after rounding errors
        length, blocked = 1.0, -1
        for i in range(size):
            to_bound = (upper[i] if step[i] > 0 else lower[i]) - x[i]
            if abs(to_bound) < length * abs(step[i]):
                length, blocked = to_bound / step[i], i
        for i in range(size):
            x[i] = min(max(x[i] + length * step[i], lower[i]), upper[i])
            z[i] *= 1 - length
        if blocked < 0:
            return
        x[blocked], moving[blocked] = upper[blocked] if step[blocked] > 0 else lower[blocked], 0.0


@compiled
def _centre(values: Vector, moving: Vector, groups: Indices, n_groups: int) -> None:
    """Make `values` 0 where nothing moves, and of sum 0 within each group."""
    for i in range(len(values)):
        values[i] *= moving[i]
    for group in range(n_groups):
        total = count = 0.0
        for i in range(len(values)):
            total += values[i] * (groups[i] == group)
            count += moving[i] * (groups[i] == group)
        mean = total / max(count, 1.0)
        for i in range(len(values)):
            values[i] -= mean * moving[i] * (groups[i] == group)


@compiled
def _project_out(basis: Matrix, rank: int, z: Vector) -> None:
    """Gram–Schmidt: make row `rank` orthonormal to those before it, and remove it from `z`."""
    normal = basis[rank]
    for _ in range(2):  # once is not enough in floating point
        for earlier in range(rank):
            _subtract(normal, _dot(basis[earlier], normal), basis[earlier])
    norm = np.sqrt(_dot(normal, normal))
    if norm > 0:
        for i in range(len(normal)):
            normal[i] /= norm
    _subtract(z, _dot(normal, z), normal)


@compiled
def _dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def _subtract(a: Vector, multiple: float, b: Vector) -> None:
    for i in range(len(a)):
        a[i] -= multiple * b[i]
