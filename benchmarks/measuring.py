"""One model on one split of one table."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from benchmarks.data import Dataset, Split
from benchmarks.peers import Boosting, CatBoost, ConformalBoosting, GaussianProcess, TunedSVM
from hyperkernels import HyperkernelClassifier, HyperkernelDetector, HyperkernelRegressor

COVERAGE = 0.9
MAX_PROCESS_COLUMNS = 20
OURS, SVM, BOOSTING = "hyperkernels", "tuned SVM", "histogram boosting"
CATBOOST, PROCESS = "CatBoost", "ARD Gaussian process"


def default_model(task: str) -> Any:
    return HyperkernelClassifier() if task == "classification" else HyperkernelRegressor()


MODELS: dict[str, Callable[[str], Any]] = {
    OURS: default_model,
    SVM: TunedSVM,
    BOOSTING: Boosting,
    CATBOOST: CatBoost,
    PROCESS: GaussianProcess,
}


def applies(name: str, dataset: Dataset) -> bool:
    if name != PROCESS:
        return True
    return dataset.task == "regression" and dataset.x.shape[1] <= MAX_PROCESS_COLUMNS


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """A forked server's child does not inherit this process's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def peak_bytes() -> int:
    """Of this whole process, so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


@cache
def warm_up() -> None:
    """Compile, before anything is timed."""
    numbers = np.random.default_rng(0).normal(size=(1600, 3))
    x = pd.DataFrame(numbers, columns=list("abc")).assign(c=np.where(numbers[:, 2] > 0, "u", "v"))
    y = np.digitize(np.sin(5 * x["a"]) * x["b"], [-0.3, 0.3])
    for limit in ("2GB", "4MB"):  # exact, and in parts
        for kind in (HyperkernelClassifier, HyperkernelRegressor, HyperkernelDetector):
            kind(memory_limit=limit).fit(x, y).predict(x)
    many = pd.DataFrame(np.random.default_rng(0).integers(3, size=(200, 16))).astype("category")
    HyperkernelClassifier().fit(many.add_prefix("c").join(x), y[:200] > 0)
    HyperkernelRegressor().fit(x[:40], y[:40]).compact(x[:40], verbose=False).predict(x)


def ranking_error(model: Any, split: Split) -> float:
    """RMSE for numbers, 1 − ROC AUC for two classes, and log loss for more."""
    if split.y_train.dtype.kind == "f":
        return root_mean_squared_error(split.y_test, model.predict(split.x_test))
    probabilities, classes = model.predict_proba(split.x_test), np.unique(split.y_train)
    if len(classes) == 2:
        return 1 - roc_auc_score(split.y_test == classes[1], probabilities[:, 1])
    return log_loss(split.y_test, probabilities, labels=classes)


def measure(name: str, dataset: Dataset, split: Split) -> dict[str, float]:
    """Seconds to fit and test error; log loss or interval figures too, where the model has them."""
    model = MODELS[name](dataset.task)
    seconds = timed(model.fit, split.x_train, split.y_train)
    figures = {
        "seconds": seconds,
        "error": dataset.error(split.y_test, model.predict(split.x_test)),
    }
    if dataset.task == "classification":
        if name == SVM:
            model.calibrate(split.x_train, split.y_train)
        probabilities, classes = model.predict_proba(split.x_test), np.unique(split.y_train)
        figures["log loss"] = log_loss(split.y_test, probabilities, labels=classes)
    elif name in (OURS, BOOSTING):
        if name == BOOSTING:
            model = ConformalBoosting().fit(split.x_train, split.y_train)
        lower, upper = model.predict_interval(split.x_test, COVERAGE).T
        figures["coverage"] = np.mean((lower <= split.y_test) & (split.y_test <= upper))
        figures["width"] = np.mean(upper - lower)
    return figures
