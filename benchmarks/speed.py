"""Fitting and predicting beside the tuned SVM, and one step of learning beside its floor."""

from pathlib import Path

import numpy as np
from scipy.linalg import lapack
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from benchmarks import page
from benchmarks.data import command_line, open_suite
from benchmarks.measuring import default_model, timed
from benchmarks.peers import TunedSVM
from hyperkernels.data.training import prepare
from hyperkernels.families.default import DefaultSpan
from hyperkernels.families.default_prior import DefaultPrior
from hyperkernels.learning.objective import Objective
from hyperkernels.quality.evidence import Evidence
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.table import Table

TABLES = ("churn", "kin8nm")
TRAINING_ROWS = (700, 3000)
PREDICTED_ROWS = 100_000
STEP_ROWS, STEP_COLUMNS, STEP_REPEATS = 1000, 20, 30


def beside_the_svm(data: Path) -> str:
    rows = []
    for n_rows in TRAINING_ROWS:
        totals = np.zeros((2, 2))
        for dataset in open_suite(data, TABLES):
            split = dataset.split(0, max_train=n_rows)
            new = split.x_test.sample(PREDICTED_ROWS, replace=True, random_state=0)
            seconds = np.zeros((2, 2))
            for column, model in enumerate([default_model(dataset.task), TunedSVM(dataset.task)]):
                model.fit(split.x_train[:200], split.y_train[:200]).predict(new[:200])
                seconds[0, column] = timed(model.fit, split.x_train, split.y_train)
                seconds[1, column] = timed(model.predict, new)
            rows.append([f"{dataset.name}, {n_rows:,} rows", *_cells(seconds)])
            totals += seconds
        rows.append([f"**both, {n_rows:,} rows**", *_cells(totals)])
    fit = ["our fit, s", "the SVM's, s", "the SVM's over ours"]
    predict = [f"our {PREDICTED_ROWS:,} predictions, s", "the SVM's, s", "ours over the SVM's"]
    return page.table(["trained on", *fit, *predict], rows)


def _cells(seconds: np.ndarray) -> list[str]:
    (our_fit, their_fit), (ours, theirs) = seconds
    values = our_fit, their_fit, their_fit / our_fit, ours, theirs, ours / theirs
    return [f"{value:.2f}" for value in values]


def one_step() -> str:
    x, y = make_friedman1(STEP_ROWS, STEP_COLUMNS, noise=1, random_state=0)
    training = prepare(Table.of(x), (y - y.mean()) / y.std(), None, task="regression")
    span = DefaultSpan(
        training.rows, DefaultPrior(training.rows, training.encoder.layout, mixed=True)
    )
    objective = Objective([(span, Evidence(training.targets))])
    gram = span.gram(span.start)[0] + 0.1 * np.eye(STEP_ROWS)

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


def run(data: Path) -> None:
    page.publish("one step", one_step())
    page.publish("fit and predict", beside_the_svm(data))


if __name__ == "__main__":
    run(command_line(__doc__).parse_args().data)
