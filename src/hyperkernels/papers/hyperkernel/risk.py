"""The regularised risk: the optimum of a support vector machine."""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Self

import numpy as np

from hyperkernels.learning.qualities.base import Quality, Score
from hyperkernels.papers.hyperkernel.machines.duals import Machine, NuSVR, OneClassSVM
from hyperkernels.papers.hyperkernel.machines.quadratic import Optimum, maximise
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import parallel_map
from hyperkernels.storage.registry import storable

MAX_CLASSES = 64


@storable("Task")
@dataclass(frozen=True, eq=False)
class Task:
    """The problem of one machine: the positions of its rows, ascending, and their targets."""

    rows: Indices
    targets: Vector


@storable("RegularisedRisk")
class RegularisedRisk(Quality):
    """J(K), the maximum of the machine's dual; dJ/dK = −½ vv' for its coefficients v.

    With several tasks, J is the sum over their machines, which share the kernel. Each solve starts
    from the last one's solution. The inner solution is a list of one `Optimum` for each task.
    Make one with `of_classes` or `of_targets`.

    Parameters
    ----------
    machine : CSVM, NuSVM, LagrangianSVM, NuSVR or OneClassSVM
        The machine, with its options.
    tasks : list of Task
        For each machine, the positions of its `rows`, ascending, and their `targets`.
    max_steps : int, default=None
        The most steps in one solve. None is 500 for each variable, plus 10,000.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import CSVM, RegularisedRisk
    >>> risk = RegularisedRisk.of_classes(CSVM(C=10), np.array([0, 0, 1, 1]))
    >>> round(risk.value(np.eye(4)), 3)
    2.0
    """

    convex = True

    def __init__(self, machine: Machine, tasks: list[Task], max_steps: int | None = None) -> None:
        self.machine, self.tasks, self.max_steps = machine, tasks, max_steps
        self._programs = [machine.program(task.targets) for task in tasks]
        self._starts = [program.start for program in self._programs]

    @classmethod
    def of_targets(cls, machine: Machine, targets: Matrix, max_steps: int | None = None) -> Self:
        """One machine on all the rows for each column of `targets`.

        Parameters
        ----------
        machine : CSVM, NuSVM, LagrangianSVM, NuSVR or OneClassSVM
            The machine, with its options.
        targets : array-like of shape (n_samples,) or (n_samples, n_targets)
            For a classifier, ±1.
        max_steps : int, default=None
            The most steps in one solve. None is 500 for each variable, plus 10,000.

        Returns
        -------
        risk : RegularisedRisk
        """
        columns = np.array(np.transpose(targets), dtype=np.float64, order="C", ndmin=2)
        if not isinstance(machine, NuSVR | OneClassSVM) and (np.abs(columns) != 1).any():
            raise InputError(f"{type(machine).__name__} takes targets of ±1; use of_classes")
        return cls(machine, [Task(np.arange(len(y)), y) for y in columns], max_steps)

    @classmethod
    def of_classes(cls, machine: Machine, codes: Indices, max_steps: int | None = None) -> Self:
        """One machine for each two classes, in which the later class is the positive one.

        Parameters
        ----------
        machine : CSVM, NuSVM, LagrangianSVM, NuSVR or OneClassSVM
            The machine, with its options.
        codes : ndarray of shape (n_samples,)
            Each row's class, of at most 64.
        max_steps : int, default=None
            The most steps in one solve. None is 500 for each variable, plus 10,000.

        Returns
        -------
        risk : RegularisedRisk
        """
        classes, tasks = np.unique(codes), []
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"{len(classes):,} classes would need {comb(len(classes), 2):,} machines, and the "
                f"limit is {MAX_CLASSES} classes; if the target is a number, regress on it"
            )
        for negative, positive in combinations(classes, 2):
            rows = np.flatnonzero((codes == negative) | (codes == positive))
            tasks.append(Task(rows, np.where(codes[rows] == positive, 1.0, -1.0)))
        return cls(machine, tasks, max_steps)

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        if (n_rows := 1 + max(task.rows[-1] for task in self.tasks)) != len(gram):
            raise InputError(f"the Gram matrix has {len(gram)} rows, and the targets {n_rows}")
        whole = len(self.tasks) == 1 and len(self.tasks[0].rows) == len(gram)

        def solve(position: int) -> Optimum:
            rows = self.tasks[position].rows
            hessian = self.machine.hessian(gram if whole else gram[np.ix_(rows, rows)])
            program, start = self._programs[position], self._starts[position]
            return maximise(program, hessian, start, self.max_steps)

        optima = parallel_map(solve, range(len(self.tasks)))
        self._starts = [optimum.x for optimum in optima]
        if whole:
            np.outer(optima[0].coefficients, optima[0].coefficients / -2, out=gram)
        else:
            gram.fill(0)
            for task, optimum in zip(self.tasks, optima, strict=True):
                support = np.flatnonzero(optimum.coefficients)
                rows, values = task.rows[support], optimum.coefficients[support]
                gram[np.ix_(rows, rows)] -= np.outer(values, values / 2)
        value = sum(optimum.value for optimum in optima)
        return Score(value, gram, solution=optima, slack=sum(optimum.gap for optimum in optima))

    def predictors(self, optima: list[Optimum], n_rows: int) -> tuple[Matrix, Vector]:
        """The machines at their optima.

        Parameters
        ----------
        optima : list of Optimum
            The `solution` of a `Score` that this risk gave.
        n_rows : int
            The number of training rows.

        Returns
        -------
        coefficients : ndarray of shape (n_tasks, n_rows)
        intercepts : ndarray of shape (n_tasks,)
        """
        coefficients, intercepts = np.zeros((len(optima), n_rows)), np.empty(len(optima))
        for i, (task, optimum) in enumerate(zip(self.tasks, optima, strict=True)):
            coefficients[i, task.rows], intercepts[i] = self.machine.predictor(optimum)
        return coefficients, intercepts
