"""Draw the pictures of method.md and large.md: `python docs/tools/pictures.py`.

The kernel, the landmarks and the regions are those that the library itself finds.
"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt

from hyperkernels import HyperkernelRegressor
from hyperkernels.data.rows import Rows
from hyperkernels.kernels import Gaussian
from hyperkernels.kernels.metric import Metric
from hyperkernels.solvers.landmarks import choose_landmarks
from hyperkernels.solvers.neighbourhoods import Neighbourhoods

IMAGES = Path(__file__).parents[1] / "images"
BLUE, ORANGE, GREY = "#1f5fa8", "#e08214", "#b8bec4"
STEPS = {
    "1. Encode": "type each column\nscale and rank values\nmerge duplicate rows",
    "2. Learn the kernel": "weigh the columns\nand the length scales\nby marginal likelihood",
    "3. Fit predictors": "exactly, or on\nlandmarks and in\nlocal experts",
    "4. Stack": "keep and weigh\nthe predictors\nby held-out loss",
    "5. Calibrate": "probabilities, or\nmeans and quantiles,\non held-out rows",
}


def pipeline() -> plt.Figure:
    figure, ax = plt.subplots(figsize=(10, 1.45), layout="constrained")
    for k, (title, text) in enumerate(STEPS.items()):
        ax.add_patch(plt.Rectangle((k, 0), 0.88, 1, facecolor="#eef3f9", edgecolor=BLUE))
        ax.text(k + 0.44, 0.82, title, ha="center", va="center", weight="bold", color=BLUE)
        ax.text(k + 0.44, 0.38, text, ha="center", va="center", linespacing=1.4)
        if k:
            ax.annotate("", (k, 0.5), (k - 0.12, 0.5), arrowprops={"arrowstyle": "-|>"})
    ax.set(xlim=(-0.02, len(STEPS) - 0.1), ylim=(-0.02, 1.02))
    ax.axis("off")
    return figure


def learned_kernel() -> plt.Figure:
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (400, 2))
    y = np.sin(4 * x[:, 0] + 2 * x[:, 1]) + random.normal(0, 0.1, len(x))
    kernel = HyperkernelRegressor().fit(x, y).kernel_
    side, centre = np.linspace(-1, 1, 101), np.zeros((1, 2))
    grid = np.column_stack([each.ravel() for each in np.meshgrid(side, side)])
    # The constant term is the same for all pairs, so similarity is shown relative to its range.
    learned, plain = kernel(grid, centre)[:, 0], np.exp(-3 * np.sum(grid**2, axis=1))

    figure, axes = plt.subplots(1, 3, figsize=(10, 3.5), sharey=True, layout="constrained")
    axes[0].scatter(*x.T, c=y, s=16, cmap="RdBu_r")
    axes[0].set(title="Training rows, coloured by target", ylabel="column b")
    for ax, values, title in (axes[1], plain, "A fixed RBF"), (axes[2], learned, "The learned"):
        shares = (values - values.min()) / np.ptp(values)
        filled = ax.contourf(side, side, shares.reshape(len(side), -1), 10, cmap="Blues")
        ax.plot(0, 0, "o", color=ORANGE, markeredgecolor="white", markersize=9)
        ax.set_title(f"{title} kernel")
    for ax in axes:
        ax.set(xlabel="column a", xlim=(-1, 1), ylim=(-1, 1), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    bar = figure.colorbar(filled, label="similarity to the orange row", ticks=[0, 1])
    bar.set_ticklabels(["least", "most"])
    return figure


def landmarks_and_experts() -> plt.Figure:
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    rows = Rows.of(x)
    landmarks, _ = choose_landmarks(Gaussian(0.4), 0.01, rows[:160], 40)
    regions = Neighbourhoods.of(Metric(np.ones(2)), rows, core_rows=190, size=475)
    leaf = np.argmin([np.linalg.norm(x[core].mean(axis=0)) for core in regions.cores])

    figure, axes = plt.subplots(1, 3, figsize=(10, 3.8), layout="constrained")
    for ax in axes[0], axes[2]:
        ax.scatter(*x.T, s=4, color=GREY)
    axes[0].scatter(*x[landmarks].T, s=45, color=BLUE, label="landmark")
    for k, core in enumerate(regions.cores):
        axes[1].scatter(*x[core].T, s=7, color=plt.get_cmap("tab20")(k))
    axes[2].scatter(*x[regions.cores[leaf]].T, s=7, color=BLUE, label="its region")
    axes[2].scatter(*x[regions.padding(leaf)].T, s=7, color=ORANGE, label="nearest other rows")
    titles = "Landmarks cover the table", "A tree cuts it into regions", "The rows of one expert"
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, xticks=[], yticks=[], aspect="equal")
    for ax in axes[0], axes[2]:
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    return figure


if __name__ == "__main__":
    for draw in pipeline, learned_kernel, landmarks_and_experts:
        draw().savefig(IMAGES / f"{draw.__name__.replace('_', '-')}.png", dpi=110)
