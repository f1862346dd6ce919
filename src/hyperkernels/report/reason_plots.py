"""Plots of why a model answers as it does: for one row, and along one column."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hyperkernels.estimators.default.base import DefaultEstimator
from hyperkernels.evaluation.facts import target_names
from hyperkernels.evaluation.wording import amount, like, size
from hyperkernels.model.model import ClassificationModel, Model, RegressionModel
from hyperkernels.report.drawing import AS_TEXT, GREY, axes, in_units, legend, short
from hyperkernels.report.effects import MISSING, Effect
from hyperkernels.report.findings import model_of
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError, import_extra
from hyperkernels.runtime.threads import using_threads
from hyperkernels.tables.cells import is_missing
from hyperkernels.tables.header import Name
from hyperkernels.tables.names import select_positions

_REASONS = 10
_CLASSES = 5
_MARKED_VALUES = 8  # a line through so few would pass for a curve
_UP, _DOWN = "C3", "C0"


def plot_reasons(
    model: DefaultEstimator, X: Any, *, row: int = 0, output: Any = None, ax: Any = None
) -> Any:
    """How one row's columns lead from the mean answer to its own, by `model.explain`.

    The ten strongest reasons are named, and the others summed.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    X : data frame or array-like of shape (n_samples, n_features)
        Rows with the columns of `fit`.
    row : int, default=0
        The position in `X` of the row to explain.
    output : label, str or int, default=None
        A class; or of several targets, a name or position. None takes the predicted class, or the
        first target.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; None makes a new pyplot figure. Plots need the extra `plot`.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import plot_reasons
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> plot_reasons(model, [[2.5, 0.1]]).get_xlabel()
    'probability of 1'
    """
    fitted = model_of(model)
    classifies = isinstance(fitted, ClassificationModel)
    X = X.to_frame().T if isinstance(X, pd.Series) else X
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if not isinstance(row, Integral) or not -n_rows <= row < n_rows:
        raise InputError(f"row is a position among the {n_rows:,} rows of X, not {row!r}")
    chosen = _place_of(output, fitted)
    found = model.explain(_one_row(X, int(row) % n_rows))
    values, bases = found.values[0].reshape(len(found.feature_names), -1), found.base_values.ravel()
    if chosen is None:
        chosen = int(np.argmax(bases + values.sum(axis=0))) if classifies else 0
    values, base = values[:, chosen], bases[chosen]
    used = np.flatnonzero([column.is_feature for column in fitted.columns])
    order = used[np.argsort(-np.abs(values[used]), kind="stable")]
    named = order if len(order) <= _REASONS + 1 else order[:_REASONS]
    cells = found.display_data[0]
    labels = [f"{short(found.feature_names[j], 24)} = {_cell(cells[j])}" for j in named]
    steps = values[named]
    if others := len(order) - len(named):
        labels.append(f"{others} other columns")
        steps = np.append(steps, values[order[_REASONS:]].sum())
    answer, ax, places = base + values.sum(), axes(ax), range(len(steps))
    colours = np.where(steps > 0, _UP, _DOWN)
    bars = ax.barh(places, steps, left=answer - np.cumsum(steps), color=colours, height=0.7)
    ax.bar_label(bars, _signed(steps, classifies), padding=3, fontsize="small")
    for value, style in ((base, ":"), (answer, "-")):
        ax.axvline(value, color="0.4", linestyle=style, linewidth=0.8, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.3)
    ax.set_yticks(places, labels, **AS_TEXT)
    ax.set_ylim(max(len(steps), 1) - 0.5, -0.5)
    _label_answers(ax.xaxis, fitted, [chosen])
    if classifies:
        ax.set_xticks(
            [
                x
                for x in ax.get_xticks()
                if max(ax.get_xlim()[0], 0) <= x <= min(ax.get_xlim()[1], 1)
            ]
        )
    start, end = (worded(fitted, each) for each in (base, answer))
    ax.set_title(f"from {start} on average to {end} for this row", fontsize="medium")
    return ax


def plot_effect(
    model: DefaultEstimator, column: Name, *, output: Any = None, ax: Any = None
) -> Any:
    """How the mean answer moves as one column changes and the others stay: partial dependence.

    Numbers and dates run from their 2nd to their 98th percentile in training, with a tick for
    each value tried. Of a categorical column, the ten commonest levels are shown.

    Parameters
    ----------
    model : HyperkernelClassifier, HyperkernelRegressor or HyperkernelDetector
        A fitted model.
    column : str or int
        The column's name or position.
    output : label, str or int, default=None
        A class; or of several targets, a name or position. None takes the second of two classes,
        the five of many that move most, or the first target.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; None makes a new pyplot figure. Plots need the extra `plot`.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that hold the plot.

    Examples
    --------
    >>> from hyperkernels import HyperkernelClassifier
    >>> from hyperkernels.report import plot_effect
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(30, centers=[[-3, 0], [3, 0]], random_state=0)
    >>> model = HyperkernelClassifier().fit(X, y)
    >>> plot_effect(model, 0).get_ylabel()
    'probability of 1'
    """
    fitted = model_of(model)
    (j,) = select_positions([each.name for each in fitted.columns], [column])
    chosen, found = _place_of(output, fitted), fitted.columns[j]
    with using_threads(model.n_jobs):
        effect = Effect.of(fitted, j)
    if effect is None:
        cause = f"was left out as {found.left_out}" if found.left_out else "has no values to try"
        raise InputError(
            f"the column {found.name!r} {cause}; choose another, or see a row with plot_reasons"
        )
    outputs = shown_outputs(fitted, effect) if chosen is None else [chosen]
    return draw_effect(fitted, found.name, effect, outputs, ax=axes(ax))


def shown_outputs(model: Model, effect: Effect) -> list[int]:
    """The second of two classes, those of many that move most, or the only or first output."""
    count = effect.answers.shape[1] if isinstance(model, ClassificationModel) else 1
    if count <= 2:
        return [count - 1]
    return np.argsort(-np.ptp(effect.answers, axis=0), kind="stable")[:_CLASSES].tolist()


def draw_effect(model: Model, name: Name, effect: Effect, outputs: list[int], *, ax: Any) -> Any:
    answers, values = effect.answers[:, outputs], effect.values
    # A class keeps its colour from one column to the next, as far as there are colours.
    colours = [f"C{k}" for k in outputs]
    if len(outputs) == 1 or effect.answers.shape[1] > 10:
        colours = [f"C{k}" for k in range(len(outputs))]
    if effect.ordered:
        lines = ax.plot(values, answers, marker="o" if len(values) <= _MARKED_VALUES else "")
        foot = {"transform": ax.get_xaxis_transform(), "color": "0.4", "linewidth": 0.8}
        ax.vlines(values, 0, 0.03, **foot)
        if effect.if_missing is not None and len(outputs) == 1:
            level = effect.if_missing[outputs[0]]
            ax.axhline(level, color="0.5", linestyle=":", label="if it is missing")
            ax.legend(fontsize="small", frameon=False)
        _label_values(ax.xaxis, values)
        ax.set_xlabel(short(name), **AS_TEXT)
    else:
        order = np.argsort(answers[:, 0], kind="stable")
        lines = ax.plot(answers[order], range(len(order)), "o")
        ax.set_yticks(range(len(order)), [short(each, 20) for each in values[order]], **AS_TEXT)
        ax.set_ylim(-0.5, len(order) - 0.5)
        ax.grid(axis="y", color=GREY, linewidth=0.4)
        ax.set_ylabel(short(name), **AS_TEXT)
    for line, colour in zip(lines, colours, strict=True):
        line.set_color(colour)
    _label_answers(ax.yaxis if effect.ordered else ax.xaxis, model, outputs)
    if len(outputs) > 1 and isinstance(model, ClassificationModel):
        legend(ax, lines, list(model.classes[outputs]))
    return ax


def answer_name(model: Model, output: int) -> str:
    if isinstance(model, ClassificationModel):
        return f"probability of {short(model.classes[output])}"
    if model.encoder.auxiliary_kind == "exposure":
        return f"predicted rate of {short(target_names(model)[output])}"
    return (
        f"predicted {short(target_names(model)[output])}"
        if isinstance(model, RegressionModel)
        else "score"
    )


def worded(model: Model, answer: float) -> str:
    return f"{answer:z.1%}" if isinstance(model, ClassificationModel) else amount(answer)


def _one_row(X: Any, row: int) -> Any:
    """A table of just that row, of the kind that `X` is."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[row : row + 1]
    return (X.tocsr() if sparse.issparse(X) else X)[row : row + 1]


def _place_of(output: Any, model: Model) -> int | None:
    if output is None:
        return None
    if not isinstance(model, ClassificationModel):
        return select_positions(model.target_names, [output])[0]
    if output not in (classes := model.classes.tolist()):
        raise InputError(f"output is one of the classes {classes!r:.200}, not {output!r}")
    return int(classes.index(output))


def _label_answers(axis: Any, model: Model, outputs: list[int]) -> None:
    name = answer_name(model, outputs[0]) if len(outputs) == 1 else "probability"
    axis.set_label_text(name, **AS_TEXT)
    in_units(axis, narrow=axis.axis_name == "x")  # which shares its width with long labels
    if isinstance(model, ClassificationModel):
        axis.set_major_formatter(lambda x, _: f"{100 * x:z.6g}%")


def _label_values(axis: Any, values: Any) -> None:
    if values.dtype.kind != "M":
        return in_units(axis)
    dates = import_extra("matplotlib.dates", extra="plot")
    axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
    return axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _cell(cell: Any) -> str:
    if is_missing(cell) or cell == "":
        return MISSING
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        return f"{float(cell):.7g}"
    return short(str(cell).removesuffix(" 00:00:00"), 24)


def _signed(steps: Vector, classifies: bool) -> list[str]:
    """To the precision of the largest."""
    if classifies:
        return [f"{step:+z.1%}" for step in steps]
    largest = size(np.abs(steps).max(initial=0))
    return ["+" * int(step > 0) + like(step, largest) for step in steps]
