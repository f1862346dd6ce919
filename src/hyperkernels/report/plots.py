"""Each plot draws on `ax`, or on a new pyplot figure, and returns the axes."""

from typing import Any

import numpy as np

from hyperkernels.estimators.default.base import DefaultEstimator
from hyperkernels.evaluation import facts
from hyperkernels.evaluation.answers import COVERAGE, Answers
from hyperkernels.evaluation.measures import measure
from hyperkernels.kernels.tiles.loops import POWERS
from hyperkernels.model.model import (
    ClassificationModel,
    Model,
    NoveltyModel,
    RegressionModel,
    SupervisedModel,
)
from hyperkernels.report import findings
from hyperkernels.report.drawing import AS_TEXT, GREY, axes, in_units, legend, short
from hyperkernels.report.findings import Shown, model_of
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.table import Table

_COLUMNS = 20
_GRAM_ROWS = 200
_SCATTERED_ROWS = 800
_COLOURED_CLASSES = 10


def plot_relevance(model: DefaultEstimator, *, ax: Any = None) -> Any:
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
    'share of importance'
    """
    columns, shares = zip(*facts.ranked_columns(model_of(model))[:_COLUMNS], strict=True)
    ax, places = axes(ax), range(len(columns))
    ax.barh(places, shares)
    ax.set_yticks(places, [short(column.name) for column in columns], **AS_TEXT)
    ax.set_ylim(len(columns) - 0.5, -0.5)
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.set_xlabel("share of importance")
    return ax


def plot_profile(model: DefaultEstimator, *, ax: Any = None) -> Any:
    """How the kernel falls with the learned distance, and what each of its scales contributes.

    The kernel of a long table may be a sum of several series. Each is then drawn in a colour of
    its own, against its own distance.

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
    fitted = model_of(model)
    rows, parts = Shown.of(fitted, _GRAM_ROWS).rows, fitted.kernel.all_series
    distances = np.concatenate([findings.pair_distances(each.metric, rows) for each in parts])
    low, high = np.quantile(distances, [0.05, 0.95]) if len(distances) else (1.0, 1.0)
    grid, ax = np.geomspace(min(low / 4, 1e-3), max(2 * high, 5.0), 200), axes(ax)
    weights = np.array([each.weights for each in parts])
    weights, decays = weights / weights.sum(), np.exp(-np.outer(POWERS, grid))
    ax.axvspan(low, high, color="0.92", label="90% of pairs of rows")
    if len(parts) == 1:
        ax.plot(grid, weights[0] @ decays, color="black", linewidth=2, label="the kernel")
        for power, weight, decay in zip(POWERS, weights[0], decays, strict=True):
            ax.plot(grid, weight * decay, linewidth=1, label=f"exp(−{power:g} D), {weight:.1%}")
    else:  # each has a distance of its own, so their sum is no function of one
        for k, own in enumerate(weights):
            label = f"series {k + 1}, {own.sum():.1%}"
            ax.plot(grid, own @ decays, color=f"C{k}", linewidth=2, label=label)
            ax.plot(grid, decays.T * own, color=f"C{k}", linewidth=0.6)
    ax.set(xscale="log", xlabel="learned distance D", ylabel="similarity")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.legend(fontsize="small", edgecolor="none")
    return ax


def plot_gram(model: DefaultEstimator, *, ax: Any = None) -> Any:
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
    fitted = model_of(model)
    shown = Shown.of(fitted, _GRAM_ROWS)
    gram = findings.centred_gram(fitted, shown.rows)
    order = np.lexsort((findings.components(gram)[0][:, 0], shown.values))
    gram = gram[np.ix_(order, order)]
    ax, reach = axes(ax), np.quantile(np.abs(gram), 0.98) or 1.0
    image = ax.imshow(gram, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="kernel, centred")
    ax.set_xlabel(f"rows, sorted by {_coloured_by(fitted)}", **AS_TEXT)
    ax.set(xticks=[], yticks=[])
    return ax


def plot_components(model: DefaultEstimator, *, ax: Any = None) -> Any:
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
    fitted = model_of(model)
    shown = Shown.of(fitted, _SCATTERED_ROWS)
    points, shares = findings.components(findings.centred_gram(fitted, shown.rows))
    ax, dots = axes(ax), {"s": 14, "linewidths": 0}
    if isinstance(fitted, ClassificationModel):
        sizes = np.bincount(shown.values)
        common = np.argsort(-sizes, kind="stable")[: min(_COLOURED_CLASSES, (sizes > 0).sum())]
        ax.scatter(*points[~np.isin(shown.values, common)].T, color=GREY, **dots)
        handles = [
            ax.scatter(*points[shown.values == k].T, color=f"C{place}", **dots)
            for place, k in enumerate(common)
        ]
        legend(ax, handles, list(fitted.classes[common]))
    else:
        low, high = np.quantile(shown.values, [0.02, 0.98])
        scattered = ax.scatter(*points.T, c=shown.values, vmin=low, vmax=high, **dots)
        ax.figure.colorbar(scattered, ax=ax).set_label(_coloured_by(fitted), **AS_TEXT)
    ax.set_xlabel(f"first component, {shares[0]:.0%} of the variance")
    ax.set_ylabel(f"second, {shares[1]:.0%}")
    return ax


def plot_calibration(
    model: DefaultEstimator, X: Any = None, y: Any = None, *, ax: Any = None
) -> Any:
    """What was observed against what was predicted; of several targets, the first.

    Give held-out rows `X` and `y` for a true test. Without them the plot shows leave-one-out
    answers for training rows. A detector shows scores and its threshold.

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
    fitted = model_of(model)
    if isinstance(fitted, SupervisedModel) and (X is None) != (y is None):
        raise InputError("calibration needs rows with their targets; pass both X and y, or neither")
    table = None if X is None else findings.table_of(model, X)
    with using_threads(model.n_jobs):
        if isinstance(fitted, NoveltyModel):
            return draw_scores(fitted, table, ax=axes(ax))
        answers = Answers.left_out_of(fitted) if table is None else Answers.of(fitted, table, y)
    source = "training rows, each left out" if X is None else "held-out rows"
    if isinstance(fitted, ClassificationModel) and answers.count_unknown(fitted) == len(answers):
        raise InputError(f"y holds none of the model's classes, {fitted.classes.tolist()}")
    if answers.intervals is not None and answers.sides is None:
        covered = measure(answers.by_target()[0])["coverage"]
        source += f"; {COVERAGE:.0%} intervals cover {covered:.0%}"
    positive = 1 if isinstance(fitted, ClassificationModel) and len(fitted.classes) == 2 else None
    ax = draw_calibration(answers, _coloured_by(fitted), positive, ax=axes(ax))
    ax.set_title(source, fontsize="medium")
    return ax


def draw_calibration(answers: Answers, name: str, positive: int | None = None, *, ax: Any) -> Any:
    """Of the first target, called `name`; or of the class at `positive`, or the likeliest."""
    answers = answers.by_target()[0].counted()
    if answers.sides is not None:
        return _draw_survival(answers, name, ax=ax)
    if answers.classes is not None:
        predicted, observed = findings.claims(answers, positive)
        subject = "the likeliest class" if positive is None else short(answers.classes[positive])
        labels = f"predicted probability of {subject}", "observed frequency"
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    else:
        predicted, observed = answers.predicted[:, 0], answers.truth[:, 0]
        labels = f"predicted {short(name)}", "observed"
        ax.scatter(predicted, observed, s=8, color=GREY, linewidths=0, rasterized=True)
        in_units(ax.xaxis)
        in_units(ax.yaxis)
    ax.axline((predicted[0], predicted[0]), slope=1, color="black", linewidth=0.8)
    ax.plot(*findings.binned(predicted, observed, answers.weights), marker="o")
    ax.set_xlabel(labels[0], **AS_TEXT)
    ax.set_ylabel(labels[1])
    return ax


def _draw_survival(answers: Answers, name: str, *, ax: Any) -> Any:
    """For the low, the middle and the high predictions, Kaplan–Meier's curve and the model's."""
    predicted, truth = answers.predicted[:, 0], answers.truth[:, 0]
    bands = np.searchsorted(np.quantile(predicted, [1 / 3, 2 / 3]), predicted)
    for band in np.unique(bands).tolist():
        own = answers[bands == band]
        times = np.linspace(truth.min(), own.truth.max(), 300)
        label = f"{('low', 'middle', 'high')[band]} predictions"
        ax.step(times, own.kaplan_meier(times), where="post", color=f"C{band}", label=label)
        if own.times is not None and own.survival is not None:
            mean = np.average(own.survival[:, 0], 0, own.weights)
            ax.plot(own.times[0, 0], mean, linestyle="dashed", color=f"C{band}")
    ax.set(ylim=(-0.02, 1.02), ylabel="share of rows above")
    ax.set_xlabel(short(name), **AS_TEXT)
    in_units(ax.xaxis)
    ax.legend(frameon=False)
    return ax


def draw_scores(model: NoveltyModel, table: Table | None, *, ax: Any) -> Any:
    """Those of the rows of `table`, or else of the training rows, and the threshold."""
    novelty, threshold = model.task, model.threshold
    scores = novelty.known_scores if table is None else model.answer(table, novelty.scores)
    ax.hist(scores, bins=40, log=True)
    ax.axvline(threshold, color="black", label=f"{np.mean(scores < threshold):.1%} are novel")
    ax.set(xlabel="score; lower is more unusual", ylabel="rows")
    ax.legend(frameon=False)
    return ax


def _coloured_by(model: Model) -> str:
    if isinstance(model, RegressionModel):
        return short(facts.target_names(model)[0])
    return "class" if isinstance(model, ClassificationModel) else "score"
