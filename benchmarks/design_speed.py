"""Seconds to design a kernel from each prior, and to fit one beside the plain search.

The plain search takes the same steps, with one eigendecomposition for each width.
"""

import time
from functools import partial
from timeit import timeit

import numpy as np
from scipy import stats
from sklearn.datasets import make_classification, make_friedman1

from benchmarks import page
from benchmarks.resuming import kept
from hyperkernels import design
from hyperkernels.papers.design.width_search import fit_designed
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.threads import using_threads

ROWS, TEST_ROWS = 4000, 5000


def ripples(n_rows: int) -> tuple[Matrix, Vector]:
    rng = np.random.default_rng(0)
    x = rng.random((n_rows, 2))
    waves = np.sin(50 * x[:, 0]) * np.sin(45 * x[:, 1])
    return x, 3 * x[:, 0] + waves + 0.1 * rng.normal(size=n_rows)


TABLES = {
    "smooth": partial(make_friedman1, noise=1.0, random_state=0),
    "rough": ripples,
    "classes": partial(
        make_classification, n_features=50, n_informative=12, n_classes=5, random_state=0
    ),
}


def compare(name: str, n_rows: int) -> list[str]:
    """A row of the table. Errors are on new rows: RMSE, or the share of wrong labels."""
    x, y = TABLES[name](n_rows + TEST_ROWS)
    (x, x_test), (y, y_test) = np.split(x, [n_rows]), np.split(y, [n_rows])
    labelled = y.dtype.kind == "i"
    model = design.DesignedKernelClassifier() if labelled else design.DesignedKernelRegressor()
    seconds = timeit(partial(model.fit, x, y), number=1)

    targets = np.where(y[:, None] == np.unique(y), 1.0, -1.0) if labelled else y[:, None]
    started = time.perf_counter()
    with using_threads():
        kernel, solution = fit_designed(
            design.PrincipalComponentKernel(), x, targets, width=None, ridge=None, estimates=False
        )
    plain_seconds = time.perf_counter() - started
    scores = kernel(x_test, x) @ solution.coefficients + solution.intercept

    error, plain_error = (
        np.mean(answers != y_test) if labelled else np.sqrt(np.mean((answers - y_test) ** 2))
        for answers in (model.predict(x_test), scores.argmax(1) if labelled else scores[:, 0])
    )
    times = f"{seconds:.1f}", f"{plain_seconds:.1f}", f"{seconds / plain_seconds:.2f}"
    return [name, *times, f"{error:.4f}", f"{error / plain_error:.3f}"]


def time_designs() -> None:
    million_samples = np.repeat(np.random.default_rng(0).uniform(1, 5, 10_000), 100)
    for prior in (
        design.Rectangles(),
        design.Ramps(stats.expon()),
        design.Bumps(stats.beta(2, 5)),
        design.Correlation(lambda x, y: 1 - np.maximum(x, y)),
        design.Sampler(lambda t, rng: t < rng.random()),
        design.ExampleSignals(million_samples, tolerance=0.1),
    ):
        seconds = timeit(partial(design.design_kernel, prior), number=1)
        print(f"{type(prior).__name__}: {seconds:.3f} s")


def run() -> None:
    rows = [kept(f"design {name}", compare, name, ROWS) for name in TABLES]
    header = [
        f"{ROWS:,} rows",
        "fit, s",
        "the plain search, s",
        "ratio",
        "error",
        "over the plain one's",
    ]
    page.publish("design speed", page.table(header, rows))


if __name__ == "__main__":
    time_designs()
    run()
