"""Each plot draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperkernels.kernels.tiles import POWERS
from hyperkernels.report import findings
from hyperkernels.report.findings import Shown, task_of
from hyperkernels.runtime.errors import InputError, import_extra

_COLUMNS = 20
_GRAM_ROWS = 200
_SCATTERED_ROWS = 800
_COLOURED_CLASSES = 10
_NAME_LENGTH = 32
_COVERAGE = 0.9
_GREY = "0.75"
# Otherwise matplotlib takes a name with two dollar signs for a formula.
_AS_TEXT = {"parse_math": False}


def plot_relevance(model: Any, *, ax: Any = None) -> Any:
    """Plot the largest twenty of `feature_importances_`.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; None makes a new pyplot figure. Plots need the extra `plot`.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import plot_relevance
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> plot_relevance(model).get_xlabel()
    'share of the learned distance'
    """
    task_of(model)
    columns, shares = zip(*findings.ranked_columns(model)[:_COLUMNS], strict=True)
    ax, places = _axes(ax), range(len(columns))
    ax.barh(places, shares)
    ax.set_yticks(places, [_short(column.name) for column in columns], **_AS_TEXT)
    ax.set_ylim(len(columns) - 0.5, -0.5)
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.set_xlabel("share of the learned distance")
    return ax


def plot_profile(model: Any, *, ax: Any = None) -> Any:
    """How the kernel falls with the learned distance, and what each of its scales contributes.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; None makes a new pyplot figure. Plots need the extra `plot`.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import plot_profile
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> plot_profile(model).get_ylabel()
    'similarity'
    """
    distances = findings.pair_distances(model, Shown.of(model, _GRAM_ROWS).rows)
    kernel, ax = model.kernel_.kernel, _axes(ax)
    low, high = np.quantile(distances, [0.05, 0.95]) if len(distances) else (1.0, 1.0)
    grid = np.geomspace(min(low / 4, 1e-3), max(2 * high, 5.0), 200)
    height = kernel.series.sum()
    ax.axvspan(low, high, color="0.92", label="90% of pairs of rows")
    ax.plot(grid, kernel.profile(grid) / height, color="black", linewidth=2, label="the kernel")
    for power, weight in zip(POWERS, kernel.series / height, strict=True):
        label = f"exp(−{power:g} D), weight {weight:.1%}"
        ax.plot(grid, weight * np.exp(-power * grid), linewidth=1, label=label)
    ax.set(xscale="log", xlabel="learned distance D", ylabel="similarity")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.legend(fontsize="small", edgecolor="none")
    return ax


def plot_gram(model: Any, *, ax: Any = None) -> Any:
    """The centred Gram matrix of 200 training rows, sorted by class, target or score.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; None makes a new pyplot figure. Plots need the extra `plot`.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import plot_gram
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> plot_gram(model).get_xlabel()
    'rows, sorted by class'
    """
    shown = Shown.of(model, _GRAM_ROWS)
    gram = findings.centred_gram(model, shown.rows)
    order = np.lexsort((findings.components(gram)[0][:, 0], shown.values))
    gram = gram[np.ix_(order, order)]
    ax, reach = _axes(ax), np.quantile(np.abs(gram), 0.98) or 1.0
    image = ax.imshow(gram, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="kernel, centred")
    ax.set_xlabel(f"rows, sorted by {_coloured_by(model)}", **_AS_TEXT)
    ax.set(xticks=[], yticks=[])
    return ax


def plot_components(model: Any, *, ax: Any = None) -> Any:
    """Up to 800 training rows in the kernel's first two principal components.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; None makes a new pyplot figure. Plots need the extra `plot`.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import plot_components
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> plot_components(model).get_xlabel()
    'first component, ...% of the variance'
    """
    shown = Shown.of(model, _SCATTERED_ROWS)
    points, shares = findings.components(findings.centred_gram(model, shown.rows))
    ax, dots = _axes(ax), {"s": 14, "linewidths": 0}
    if task_of(model) == "classification":
        sizes = np.bincount(shown.values)
        common = np.argsort(-sizes, kind="stable")[: min(_COLOURED_CLASSES, (sizes > 0).sum())]
        ax.scatter(*points[~np.isin(shown.values, common)].T, color=_GREY, **dots)
        handles = [
            ax.scatter(*points[shown.values == k].T, color=f"C{place}", **dots)
            for place, k in enumerate(common)
        ]
        _legend(ax, handles, model.classes_[common])
    else:
        low, high = np.quantile(shown.values, [0.02, 0.98])
        scattered = ax.scatter(*points.T, c=shown.values, vmin=low, vmax=high, **dots)
        ax.figure.colorbar(scattered, ax=ax).set_label(_coloured_by(model), **_AS_TEXT)
    ax.set_xlabel(f"first component, {shares[0]:.0%} of the variance")
    ax.set_ylabel(f"second, {shares[1]:.0%}")
    return ax


def plot_calibration(model: Any, X: Any = None, y: Any = None, *, ax: Any = None) -> Any:
    """What was observed against what was predicted; of several targets, the first.

    Give held-out rows `X` and `y` for a true test. Without them the plot shows leave-one-out
    answers for training rows, which are optimistic. A detector shows scores and its threshold.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    X : data frame or array-like of shape (n_samples, n_features), default=None
        Held-out rows, with the columns of `fit`.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
        Their labels or targets. A detector needs none.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; None makes a new pyplot figure. Plots need the extra `plot`.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import plot_calibration
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> X_new, y_new = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=1)
    >>> plot_calibration(model, X_new, y_new).get_title()
    'held-out rows'
    """
    task = task_of(model)
    if task == "novelty detection":
        scores = model._model.known_scores if X is None else model.score_samples(X)
        return _plot_scores(scores, model.offset_, _axes(ax))
    if (X is None) != (y is None):
        raise InputError("calibration needs rows with their targets; pass both X and y, or neither")
    answers = model._model.leave_one_out if X is None else findings.held_out(model, X, y)
    ax, source = _axes(ax), "training rows, each left out" if X is None else "held-out rows"
    if task == "classification":
        predicted, observed = findings.claims(answers)
        two = len(model.classes_) == 2 == answers.predicted.shape[1]
        subject = _short(model.classes_[1]) if two else "the likeliest class"
        labels = f"predicted probability of {subject}", "observed frequency"
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    else:
        predicted, observed = answers.predicted[:, 0], answers.truth[:, 0]
        labels = f"predicted {_coloured_by(model)}", "observed"
        ax.scatter(predicted, observed, s=8, color=_GREY, linewidths=0, rasterized=True)
        if X is not None:
            lower, upper = model.predict_interval(X, _COVERAGE).reshape(len(observed), -1).T[:2]
            covered = np.mean((lower <= observed) & (observed <= upper))
            source += f"; {_COVERAGE:.0%} intervals cover {covered:.0%}"
    ax.axline((predicted[0], predicted[0]), slope=1, color="black", linewidth=0.8)
    ax.plot(*findings.binned(predicted, observed, answers.weights), marker="o")
    ax.set_xlabel(labels[0], **_AS_TEXT)
    ax.set_ylabel(labels[1])
    ax.set_title(source, fontsize="medium")
    return ax


def _plot_scores(scores: Any, threshold: float, ax: Any) -> Any:
    ax.hist(scores, bins=40, log=True)
    ax.axvline(threshold, color="black", label=f"{np.mean(scores < threshold):.1%} are novel")
    ax.set(xlabel="score; lower is more unusual", ylabel="rows")
    ax.legend(frameon=False)
    return ax


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", extra="plot").subplots(layout="constrained")[1]


def _coloured_by(model: Any) -> str:
    task = task_of(model)
    if task == "regression":
        return _short(findings.target_names(model)[0])
    return "class" if task == "classification" else "score"


def _legend(ax: Any, handles: Sequence[Any], names: Sequence[object]) -> None:
    # Names are set afterwards, since a legend drops those that begin with an underscore.
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    legend = ax.legend(handles, ["."] * len(handles), fontsize="small", frameon=False, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=_short(name), **_AS_TEXT)


def _short(name: object) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= _NAME_LENGTH else text[: _NAME_LENGTH - 1] + "…"
