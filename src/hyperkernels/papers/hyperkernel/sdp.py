"""The paper's six semidefinite programs, as printed. The descent is tested against them.

Each minimises ½ t + a linear term + the weighted penalty, such that [[M, z], [z', t]] ⪰ 0.
"""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from hyperkernels.learning.objective import Objective
from hyperkernels.learning.qualities.alignment import InverseAlignment
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.result import Result, Status
from hyperkernels.learning.span import Simplex
from hyperkernels.papers.hyperkernel.families.linear import LinearSpan, PivotSpan
from hyperkernels.papers.hyperkernel.machines.duals import (
    CSVM,
    LagrangianSVM,
    Machine,
    NuSVM,
    NuSVR,
    OneClassSVM,
)
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk
from hyperkernels.papers.hyperkernel.simplex import Region
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError, import_extra
from hyperkernels.runtime.memory import format_size
from hyperkernels.runtime.progress import stage

# Clarabel holds several dense copies of a matrix over the pairs of an inequality's entries.
_BYTES_PER_PAIR_OF_ENTRIES = 56
MAX_BYTES = 4 * 10**9
# Clarabel's tolerances are absolute below 1, so a smaller optimum is solved for again, rescaled.
_SMALL_OPTIMUM = 1e-3

Expression = Any
Inequality = tuple[Expression, Expression, Expression]
"""M, z and the linear term."""


def check_solvable(quality: Quality) -> None:
    """Refuse, before any work, what the SDP solver cannot take."""
    if isinstance(quality, RegularisedRisk):
        copies = 2 if isinstance(quality.machine, NuSVR) else 1
        sides = [copies * len(task.rows) + 1 for task in quality.tasks]
    elif isinstance(quality, InverseAlignment):
        sides = [len(quality.targets) + 1] * quality.targets.shape[1]
    else:
        raise InputError(
            "only the regularised risk and the inverse alignment are semidefinite programs; "
            "pass solver='auto'"
        )
    needed = _BYTES_PER_PAIR_OF_ENTRIES * sum((side * (side + 1) // 2) ** 2 for side in sides)
    if needed > MAX_BYTES:
        raise InputError(
            f"the SDP would need about {format_size(needed)}, and its limit is "
            f"{format_size(MAX_BYTES)}; pass solver='auto', which finds the same optimum"
        )
    _cvxpy()


def solve_sdp(objective: Objective) -> Result:
    """Minimise one block that passed `check_solvable`. The value is the SDP solver's own."""
    ((span, quality),) = objective.blocks
    assert isinstance(span, LinearSpan)
    cp = _cvxpy()
    n, p = len(span.x), len(span.start)
    beta = cp.Variable(p, nonneg=True)
    terms = np.column_stack([span.gram(unit)[0].ravel() for unit in np.eye(p)])
    gram = cp.reshape(terms @ beta, (n, n), order="C")
    scales, axes = np.linalg.eigh(span.hypergram)
    whitened = (axes * np.sqrt(np.maximum(scales, 0))).T @ beta
    size = cp.norm(whitened) if isinstance(span, PivotSpan) else cp.sum_squares(whitened)
    cost = objective.weight * size
    constraints = [cp.sum(beta) == span.domain.total] if isinstance(span.domain, Simplex) else []
    for matrix, z, linear in _inequalities(cp, quality, gram):
        t, column = cp.Variable((1, 1)), cp.reshape(z, (-1, 1), order="C")
        constraints.append(cp.bmat([[matrix, column], [column.T, t]]) >> 0)
        cost += cp.sum(t) / 2 + linear
    problem = _solve(cp, cost, constraints)
    if 0 < abs(problem.value) < _SMALL_OPTIMUM:
        problem = _solve(cp, cost / abs(problem.value), constraints)
    point = objective(np.maximum(beta.value, 0))
    gap = Region(objective).gap(point) + point.slack
    status = Status.CONVERGED if problem.status == cp.OPTIMAL else Status.STALLED
    best = replace(point, value=float(cost.value))
    return Result(best, status, problem.solver_stats.num_iters, gap)


def _solve(cp: ModuleType, cost: Expression, constraints: list[Expression]) -> Any:
    problem = cp.Problem(cp.Minimize(cost), constraints)
    with stage("Solving the SDP"), warnings.catch_warnings(), suppress(cp.SolverError):
        warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the status says so
        problem.solve(solver=cp.CLARABEL)
    if problem.status not in cp.settings.SOLUTION_PRESENT:
        raise InputError("the SDP solver failed on this problem; pass solver='auto'")
    return problem


def _inequalities(cp: ModuleType, quality: Quality, gram: Expression) -> Iterator[Inequality]:
    if isinstance(quality, InverseAlignment):
        for targets in quality.targets.T:
            yield gram + np.diag(quality.ridges), targets, 0.0
    elif isinstance(quality, RegularisedRisk):
        for task in quality.tasks:
            yield _of_machine(cp, quality.machine, gram[task.rows][:, task.rows], task.targets)


def _of_machine(cp: ModuleType, machine: Machine, gram: Expression, y: Vector) -> Inequality:
    m = len(y)
    size = 2 * m if isinstance(machine, NuSVR) else m
    eta, xi = cp.Variable(size, nonneg=True), cp.Variable(size, nonneg=True)
    gamma, chi = cp.Variable(), cp.Variable(nonneg=True)
    signs = np.outer(y, y)
    match machine:
        case CSVM(C=C):
            return cp.multiply(signs, gram), gamma * y + 1 + eta - xi, C * cp.sum(xi)
        case NuSVM(nu=nu):
            return cp.multiply(signs, gram), gamma * y + chi + eta - xi, cp.sum(xi) / m - chi * nu
        case LagrangianSVM(C=C):
            return cp.multiply(signs, gram + 1 + np.eye(m) / C), 1 + eta, 0.0
        case OneClassSVM(nu=nu):
            return gram, gamma + eta - xi, cp.sum(xi) / (nu * m) - gamma
        case NuSVR(C=C, nu=nu):
            z = np.append(-y, y) - gamma * np.repeat([1, -1], m) + eta - xi - chi
            return cp.bmat([[gram, -gram], [-gram, gram]]), z, C * cp.sum(xi) + C * m * nu * chi
    raise InputError(f"the paper has no program for {type(machine).__name__}; pass solver='auto'")


def _cvxpy() -> ModuleType:
    import_extra("clarabel", extra="sdp")
    return import_extra("cvxpy", extra="sdp")
