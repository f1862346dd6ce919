"""Cross-validation of a model beside a linear and a constant baseline."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score

from hyperkernels.cli.reading import Examples
from hyperkernels.data.columns.encoder import Column, Encoder
from hyperkernels.data.labels import coded_labels
from hyperkernels.data.rows import Rows
from hyperkernels.data.sampling import by_class, deal
from hyperkernels.data.targets import class_targets
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.table import Table

_LEAST_PROBABILITY = 1e-15  # keeps the log loss finite where a fold lacks a class


def cross_validate(
    model: Any, examples: Examples, folds: int
) -> tuple[dict[str, Matrix], Sequence[Column]]:
    """Each contender's held-out answers, and how the columns were read in the last fold.

    Answers are probabilities of shape (n, classes), or values of shape (n, targets).
    """
    table, n_rows = examples.features, len(examples.features)
    if n_rows < folds:
        raise InputError(f"{folds} folds need as many rows, and there are {n_rows}; lower --folds")
    # The whole table is checked, once. A level that only one fold has is nobody's mistake.
    with using_threads():
        clone(model)._prepare(table, examples.targets, task=examples.task)
    table = replace(table, checked=True)
    classifies = examples.task == "classification"
    truth = _truth(examples)
    strata = truth.argmax(axis=1) if classifies else np.zeros(n_rows, np.intp)
    tests = deal(by_class(strata, np.random.default_rng(0).permutation(n_rows)), folds)
    constant = "commonest class" if classifies else "mean"
    answers = {name: np.zeros_like(truth) for name in ("hyperkernels", "linear model", constant)}
    with stage("Cross-validating", folds) as advance, using_threads():
        for test in map(np.sort, tests):
            train = np.delete(np.arange(n_rows), test)
            known, new = table.take(train), table.take(test)
            fitted = clone(model).fit(known, examples.targets[train])
            present = truth[train].any(axis=0) | (not classifies)
            cells = np.ix_(test, np.flatnonzero(present))
            answer = fitted.predict_proba(new) if classifies else fitted.predict(new)
            answers["hyperkernels"][cells] = answer.reshape(len(test), -1)
            answers["linear model"][cells] = _linear(
                fitted.encoder_, known, truth[train][:, present], new, classifies
            )
            answers[constant][test] = truth[train].mean(axis=0)
            advance()
    return answers, fitted.columns_


def score_tables(examples: Examples, answers: dict[str, Matrix]) -> list[list[list[str]]]:
    """Rows of text to print: one table for labels, or one for each numeric target."""
    truth = _truth(examples)
    if examples.task == "classification":
        rows = [[name, *_label_scores(truth, answer)] for name, answer in answers.items()]
        return [[["", "accuracy", "balanced accuracy", "log loss"], *rows]]
    return [
        [
            [str(target), "RMSE", "MAE", "R2"],
            *([name, *_number_scores(truth[:, j], each[:, j])] for name, each in answers.items()),
        ]
        for j, target in enumerate(examples.roles.targets)
    ]


def _truth(examples: Examples) -> Matrix:
    """What a perfect contender would answer."""
    if examples.task == "regression":
        return examples.targets.reshape(len(examples.targets), -1)
    classes, codes = class_targets(examples.targets)
    return coded_labels(codes, len(classes))


def _linear(encoder: Encoder, known: Table, truth: Matrix, new: Table, classifies: bool) -> Matrix:
    """Logistic or ridge regression on standardised numbers, one-hot categories and n-grams."""
    design = _design(Rows.concatenate([encoder.encode(known), encoder.encode(new)]))
    x, x_new = design[: len(known)], design[len(known) :]
    if not classifies:
        return Ridge().fit(x, truth).predict(x_new).reshape(len(new), -1)
    if truth.shape[1] == 1:
        return np.ones((len(new), 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression(max_iter=500).fit(x, truth.argmax(axis=1)).predict_proba(x_new)


def _design(rows: Rows) -> sparse.csr_matrix:
    n, levels = len(rows), rows.codes.max(axis=0) + 1
    texts = [text.matrix() for text in rows.texts]
    one_hot = [  # the first column takes the unseen levels
        sparse.csr_matrix((np.ones(n), (np.arange(n), codes + 1)), shape=(n, count + 1))
        for codes, count in zip(rows.codes.T, levels, strict=True)
    ]
    numbers = sparse.csr_matrix(np.column_stack([np.ones(n), rows.numbers]))
    return sparse.hstack(
        [numbers, *one_hot, *(x[:, np.unique(x.indices)] for x in texts)], format="csr"
    )


def _label_scores(truth: Matrix, probabilities: Matrix) -> list[str]:
    labels = truth.argmax(axis=1)
    right = probabilities.argmax(axis=1) == labels
    recalls = np.bincount(labels, right) / np.bincount(labels)
    loss = -np.log((truth * probabilities).sum(axis=1).clip(_LEAST_PROBABILITY, 1)).mean()
    return [f"{right.mean():.1%}", f"{recalls.mean():.1%}", f"{abs(loss):.3f}"]


def _number_scores(truth: Matrix, values: Matrix) -> list[str]:
    errors = np.abs(values - truth)
    sizes = np.sqrt(np.mean(errors**2)), errors.mean()
    return [
        *(f"{size:,.0f}" if 1000 <= size < 1e12 else f"{size:.4g}" for size in sizes),
        f"{r2_score(truth, values):.3f}",
    ]
