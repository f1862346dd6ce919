"""How near the main stages come to this machine's limits: GEMM, and the LAPACK calls of a step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from benchmarks import page
from benchmarks.measuring import timed
from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.training import prepare
from hyperkernels.learning.default_span import DefaultSpan
from hyperkernels.learning.objective import Objective
from hyperkernels.learning.prior import DefaultPrior
from hyperkernels.learning.qualities.evidence import Evidence
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.linalg.factor import invert
from hyperkernels.runtime.threads import parallel_map, using_threads
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.exact import ExactSolver
from hyperkernels.solvers.nystrom import NystromSolver
from hyperkernels.tables.table import Table

COLUMNS, GEMM_ROWS = 20, 1500
STEP_ROWS, STEP_REPEATS = 1000, 30
# For a pair of rows, with a multiply-add as two: the products and the steps of the additive term
# and of one series, and the series itself.
PAIR_OPERATIONS = 2 * 2 * (COLUMNS + 2) + (2 + 2 * 2) * COLUMNS + 45


def rows_and_prior(n_rows: int) -> tuple[Sample, DefaultPrior]:
    x, y = make_friedman1(n_rows, COLUMNS, noise=1, random_state=0)
    training = prepare(Table.of(x), (y - y.mean()) / y.std(), None, task="regression")
    return training.as_sample(), DefaultPrior(training.rows, training.encoder.layout, mixed=True)


def objective_of(blocks: list[Sample], prior: DefaultPrior) -> Objective:
    return Objective([(DefaultSpan(each.rows, prior), Evidence(each.targets)) for each in blocks])


def stages() -> dict[str, tuple[float, Callable[[], Any]]]:
    """The operations that each needs, and a call that does it."""
    sample, prior = rows_and_prior(20_000)
    kernel = prior.kernel(prior.start)
    halves, whole = (
        objective_of(each, prior) for each in ([sample[:350], sample[350:700]], [sample[:1000]])
    )
    gram, solver = (
        kernel(sample.rows[:1000]) + np.eye(1000),
        NystromSolver(sample.rows[:1000]),
    )
    experts = [sample[k * 2000 :][:2000] for k in range(4)]

    def exact(part: Sample, checked: int) -> object:
        machine = Machine(kernel, GAUSSIAN, 0.1)
        return ExactSolver().fit(machine, Source(part), Holdout.last(part, checked))

    def step(n: int) -> float:
        return n**3 + n**2 * PAIR_OPERATIONS  # half of the pairs, there and back

    def ridge(n: int, checked: int) -> float:
        return (n**3 + checked**3) / 3 + n**2 / 2 * PAIR_OPERATIONS

    pairs, ones = len(sample) * 1000, np.ones(1000)
    return {
        "a step of learning, on two blocks of 350": (2 * step(350), lambda: halves(halves.start)),
        "a step of learning, on 1,000 rows": (step(1000), lambda: whole(whole.start)),
        "its inverse alone": (1000**3, lambda: invert(gram.copy())),
        "an exact fit to 5,000 rows": (
            ridge(5000, 2000),
            lambda: exact(sample[:5000], 2000),
        ),
        "local experts of 2,000 rows": (
            len(experts) * ridge(2000, 800),
            lambda: parallel_map(lambda part: exact(part, 800), experts),
        ),
        "sums over 1,000 landmarks": (
            pairs * (1000 + PAIR_OPERATIONS),
            lambda: solver.sums(kernel, lambda part: part, sample),
        ),
        "predicting from 1,000 rows": (
            pairs * PAIR_OPERATIONS,
            lambda: kernel.expand(sample.rows, solver.landmarks, ones),
        ),
    }


def shares_of_gemm() -> str:
    """Each stage takes turns with GEMM, as the machine's speed drifts; the best of five of each."""
    square, rows = np.ones((GEMM_ROWS, GEMM_ROWS)), []
    for name, (operations, work) in stages().items():
        gemm = seconds = np.inf
        for _ in range(5):
            gemm = min(gemm, timed(np.matmul, square, square))
            with using_threads():
                seconds = min(seconds, timed(work), timed(work))
        rate, peak = operations / seconds / 1e9, 2 * GEMM_ROWS**3 / gemm / 1e9
        rows.append(
            [name, f"{1e3 * seconds:,.0f}", f"{rate:.0f}", f"{peak:.0f}", f"{rate / peak:.0%}"]
        )
    return page.table(["stage", "ms", "GFLOP/s", "GEMM's", "share"], rows)


def one_step() -> str:
    sample, prior = rows_and_prior(STEP_ROWS)
    objective = objective_of([sample], prior)
    gram = prior.kernel(prior.start)(sample.rows) + 0.1 * np.eye(STEP_ROWS)

    def factorise_and_invert(matrix: np.ndarray) -> None:
        lapack.dpotri(lapack.dpotrf(matrix, overwrite_a=True, clean=False)[0], overwrite_c=True)

    rows = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            floor = min(timed(factorise_and_invert, gram.copy("F")) for _ in range(STEP_REPEATS))
        with using_threads(threads):
            step = min(timed(objective, objective.start) for _ in range(STEP_REPEATS))
        rows.append(
            [str(threads), f"{1e3 * step:.1f}", f"{1e3 * floor:.1f}", f"{step / floor:.2f}"]
        )
    header = ["threads", "evidence and gradient, ms", "`potrf` + `potri`, ms", "ratio"]
    return page.table(header, rows)


def run() -> None:
    page.publish("rates", shares_of_gemm())
    page.publish("one step", one_step())


if __name__ == "__main__":
    run()
