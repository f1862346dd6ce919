"""Convex quadratic programs over a box, with fixed sums. Every SVM dual is one.

Exchanges between two variables (SMO) find which variables lie at their bounds. Newton steps then
solve for the others, which exchanges alone do slowly when the kernel is wide or C is large.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hyperkernels.linalg.cholesky import factorise
from hyperkernels.papers.hyperkernel.machines.exchange import assess, exchange
from hyperkernels.papers.hyperkernel.machines.face import descend_on_face
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.threads import in_parallel
from hyperkernels.storage.registry import storable

# The duality gap to reach, relative to the value. The outer descent needs gradients this exact.
TOLERANCE = 1e-9
# Unless told otherwise, a solve stops after this many exchanges for each variable.
STEPS_PER_VARIABLE = 500
# The error of a gradient, relative to the sum of the sizes of its terms.
_ROUNDING = 4 * float(np.finfo(np.float64).eps)
# A compiled call touches at most this many entries, so that Ctrl-C acts within a second.
_ENTRIES_PER_CALL = 10**8
_MIN_ROUND = 50


@storable("Program")
@dataclass(frozen=True, eq=False)
class Program:
    """Maximise linear'x − ½ v'Kv over lower ≤ x ≤ upper, where v_r sums the x_i with rows_i = r.

    Group g is the variables from edges[g] up to edges[g + 1], and keeps the sum that it has at
    the feasible `start`. Variables past the last edge belong to no group.
    """

    rows: Indices
    linear: Vector
    lower: Vector
    upper: Vector
    edges: Indices
    start: Vector


@storable("Optimum")
@dataclass(frozen=True, eq=False)
class Optimum:
    """The maximum lies between `value` and `value + gap`. `coefficients` is v.

    A group's multiplier is the value of (Kv)[rows] − linear on its variables inside the box,
    to within `violation`.
    """

    x: Vector
    coefficients: Vector
    multipliers: Vector
    value: float
    gap: float
    violation: float
    converged: bool


def maximise(
    program: Program, gram: Matrix, start: Vector | None = None, max_steps: int | None = None
) -> Optimum:
    """Solve `program` for the positive semidefinite `gram`, from an earlier `x` if one is given."""
    rows, linear = program.rows, program.linear
    box = program.lower, program.upper, program.edges
    x = (program.start if start is None else start).copy()
    remaining = STEPS_PER_VARIABLE * len(x) + 10_000 if max_steps is None else max_steps
    per_round = max(_MIN_ROUND, min(len(x) // 2, _ENTRIES_PER_CALL // len(x)))
    diagonal, multipliers = gram.diagonal()[rows], np.zeros(len(program.edges) - 1)
    largest_entry, largest_linear = diagonal.max(), np.abs(linear).max()
    newton = _Newton(program, gram)
    while True:
        coefficients = np.asarray(np.bincount(rows, x, len(gram)), dtype=np.float64)
        fitted = gram @ coefficients
        gradient = fitted[rows] - linear
        value = linear @ x - coefficients @ fitted / 2
        violation, gap = assess(gradient, x, *box, multipliers)
        noise = _ROUNDING * (largest_entry * np.abs(x).sum() + largest_linear)
        converged = bool(gap <= TOLERANCE * abs(value) or violation <= noise)
        if converged or remaining <= 0:
            return Optimum(x, coefficients, multipliers, float(value), gap, violation, converged)
        steps = min(per_round, remaining)
        # `in_parallel` checks for cancellation, so a helper thread stops here after an interrupt.
        in_parallel(partial(exchange, gram, diagonal, rows, gradient, x, *box, steps, noise))
        remaining -= steps
        newton.step_if_due(x, gradient, steps)


class _Newton:
    """Takes a Newton step whenever the exchanges since the last one have cost about as much."""

    def __init__(self, program: Program, gram: Matrix) -> None:
        self.program, self.gram = program, gram
        self.groups = np.searchsorted(program.edges, np.arange(len(program.rows)), "right") - 1
        self.ridge = _ROUNDING
        self.credit = 0

    def step_if_due(self, x: Vector, gradient: Vector, exchanges: int) -> None:
        lower, upper = self.program.lower, self.program.upper
        free = np.flatnonzero((x > lower) & (x < upper))
        size, n_groups = len(free), len(self.program.edges) - 1
        self.credit += exchanges * len(x)
        # A factorisation takes as long as size³ / 300 updates of one variable in an exchange.
        if size == 0 or self.credit < size**3 / 300:
            return
        self.credit = 0
        rows = self.program.rows[free]
        factor = self.gram[rows[:, None], rows]
        factor.flat[:: size + 1] *= 1 + size * self.ridge
        try:
            factorise(factor)
        except np.linalg.LinAlgError:  # rounding has left the face indefinite
            self.ridge = min(100 * self.ridge, 1.0)
            return
        moved = x[free]
        basis = np.empty((n_groups + 1 + min(size, 4 * _ENTRIES_PER_CALL // size**2), size))
        face = lower[free], upper[free], self.groups[free], n_groups
        descend_on_face(factor, gradient[free], moved, *face, basis)
        x[free] = moved
