"""The regret of `suggest`, beside two peers: python -m benchmarks.experiments --data DIR"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from scipy import optimize, stats
from sklearn.datasets import make_friedman1
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler

from benchmarks.data import Dataset, command_line, datasets, geometric_mean
from benchmarks.measuring import timed
from benchmarks.page import publish, publish_figure, table
from hyperkernels import HyperkernelRegressor

FIRST_ROWS, BATCHES, BATCH_ROWS = 12, 8, 4
SEEDS = 50
POOL_ROWS = 2000
TABLES = ("concrete", "airfoil", "esol")
TEXT_COMPONENTS = 16
# Of a pool's deviation. It keeps a ratio finite where a search always finds the best row.
REGRET_OFFSET = 0.001
OURS, PROCESS, RANDOM = "suggest", "Matérn process", "random search"

Choice = Callable[[np.ndarray, np.ndarray], np.ndarray]  # rows run, rows left → places in those


def branin(u: np.ndarray) -> np.ndarray:
    a, b = 15 * u[:, 0] - 5, 15 * u[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def hartmann(u: np.ndarray) -> np.ndarray:
    rates = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
        [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
        [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650],
        [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
    ]
    return -np.exp(-((u[:, None] - centres) ** 2 * rates).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def ackley(u: np.ndarray) -> np.ndarray:
    x = 15 * u - 5  # the usual box with the optimum off its centre
    bowl, ripples = np.sqrt((x**2).mean(axis=1)), np.cos(2 * np.pi * x).mean(axis=1)
    return 20 + np.e - 20 * np.exp(-0.2 * bowl) - np.exp(ripples)


def rosenbrock(u: np.ndarray) -> np.ndarray:
    return optimize.rosen(4.096 * u.T - 2.048)


FUNCTIONS = {branin: 2, rosenbrock: 4, ackley: 5, hartmann: 6}


def pools(data: Path, seed: int) -> Iterator[tuple[Dataset, str]]:
    """Each with its goal. A function's pool is drawn anew for each seed."""
    for function, width in FUNCTIONS.items():
        u = np.random.default_rng([width, seed]).random((POOL_ROWS, width))
        yield Dataset(function.__name__, "regression", pd.DataFrame(u), function(u)), "min"
    for dataset in datasets(data, "tabular", "text", names=TABLES):
        yield replace(dataset, x=dataset.x.drop(columns="part", errors="ignore")), "max"


def ours(pool: Dataset, goal: str) -> Choice:
    model = HyperkernelRegressor(text=list(pool.x.select_dtypes(exclude="number")), n_jobs=1)

    def choose(run: np.ndarray, left: np.ndarray) -> np.ndarray:
        model.fit(pool.x.iloc[run], pool.y[run])
        return model.suggest(pool.x.iloc[left], BATCH_ROWS, goal=goal)

    return choose


def process(pool: Dataset, goal: str) -> Choice:
    """A length for each column, and expected improvement. It believes its means within a batch."""
    x, y = _numbers(pool.x), pool.y if goal == "max" else -pool.y
    matern = Matern(np.full(x.shape[1], np.sqrt(x.shape[1])), (0.05, 100), nu=2.5)
    kernel = ConstantKernel(1.0, (0.01, 100)) * matern + WhiteKernel(0.01, (1e-6, 1))

    def choose(run: np.ndarray, left: np.ndarray) -> np.ndarray:
        rows, targets, chosen = x[run], stats.zscore(y[run]), []
        fitted = GaussianProcessRegressor(kernel).fit(rows, targets).kernel_
        for _ in range(BATCH_ROWS):
            model = GaussianProcessRegressor(fitted, optimizer=None).fit(rows, targets)
            mean, deviation = model.predict(x[left], return_std=True)
            z = (mean - targets.max()) / deviation
            gains = deviation * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
            gains[chosen] = -np.inf
            chosen.append(gains.argmax())
            rows = np.vstack([rows, x[left[chosen[-1]]]])
            targets = np.append(targets, mean[chosen[-1]])
        return np.array(chosen)

    return choose


def _numbers(x: pd.DataFrame) -> np.ndarray:
    """Standardised on the whole pool. SMILES become the leading components of their n-grams."""
    if x.select_dtypes(exclude="number").empty:
        return StandardScaler().fit_transform(x.to_numpy())
    counter = CountVectorizer(analyzer="char", ngram_range=(1, 4), lowercase=False)
    roots = counter.fit_transform(x.iloc[:, 0]).sqrt()
    components = TruncatedSVD(TEXT_COMPONENTS, random_state=0).fit_transform(roots)
    return components / np.sqrt(components.var(axis=0).mean())


def regrets(pool: Dataset, goal: str, choose: Choice, seed: int) -> np.ndarray:
    """How far the best row so far is from the pool's best, in its deviations, batch by batch."""
    order = np.random.default_rng(seed).permutation(len(pool.y))
    run, left = order[:FIRST_ROWS], order[FIRST_ROWS:]
    for _ in range(BATCHES):
        chosen = choose(run, left)
        run, left = np.append(run, left[chosen]), np.delete(left, chosen)
    return np.minimum.accumulate(_shortfalls(pool, goal)[run])[FIRST_ROWS - 1 :: BATCH_ROWS]


def random_regrets(pool: Dataset, goal: str, seed: int) -> np.ndarray:
    """The exact mean over all ways to go on at random from the same first rows."""
    shortfalls = _shortfalls(pool, goal)[np.random.default_rng(seed).permutation(len(pool.y))]
    left = np.minimum(np.sort(shortfalls[FIRST_ROWS:]), shortfalls[:FIRST_ROWS].min())
    drawn = BATCH_ROWS * np.arange(BATCHES + 1)[:, None]
    all_missed = stats.hypergeom.pmf(0, len(left), np.arange(1, len(left)), drawn)
    return left[0] + all_missed @ np.diff(left)


def _shortfalls(pool: Dataset, goal: str) -> np.ndarray:
    return np.abs(pool.y - getattr(pool.y, goal)()) / pool.y.std()


def trial(data: Path, seed: int, names: Iterable[str]) -> dict[tuple[str, str], np.ndarray]:
    warnings.simplefilter("ignore")
    curves = {}
    for pool, goal in pools(data, seed):
        if not names or pool.name in names:
            for method, search in ((OURS, ours), (PROCESS, process)):
                curves[pool.name, method] = regrets(pool, goal, search(pool, goal), seed)
            curves[pool.name, RANDOM] = random_regrets(pool, goal, seed)
    return curves


def time_of_picks() -> str:
    x, y = make_friedman1(22_000, noise=1, random_state=0)
    model, candidates = HyperkernelRegressor().fit(x[:2000], y[:2000]), x[2000:]
    one, twenty = (min(timed(model.suggest, candidates, n) for _ in range(4)) for n in (1, 20))
    return (
        f"Among 20,000 candidates, a model of 2,000 rows picks one in {one:.2f} s, and 20 in "
        f"{twenty / one:.2f} times that."
    )


def run(data: Path, seeds: int = SEEDS, names: Iterable[str] = ()) -> None:
    trials = Parallel(n_jobs=-1)(delayed(trial)(data, seed, names) for seed in range(seeds))
    means = {key: np.mean([each[key] for each in trials], axis=0) for key in trials[0]}
    errors = {key: stats.sem([each[key] for each in trials]) for key in trials[0]}
    names, methods = list(dict.fromkeys(name for name, _ in means)), (OURS, PROCESS, RANDOM)
    figure, lines, ratios = Figure(figsize=(11, 5.4), layout="constrained"), [], []
    runs = FIRST_ROWS + BATCH_ROWS * np.arange(BATCHES + 1)
    for place, name in enumerate(names, start=1):
        axes = figure.add_subplot(2, 4, place, title=name, xlabel="runs", ylabel="regret")
        for method in methods:
            mean, error = means[name, method], errors[name, method]
            axes.plot(runs, mean, marker=".", label=method)
            axes.fill_between(runs, mean - error, mean + error, alpha=0.2)
        axes.set_ylim(bottom=0)
        last = np.array([means[name, method][-1] for method in methods]) + REGRET_OFFSET
        ratios.append(last[0] / last[1:])
        cells = (f"{means[name, m][-1]:.3f} ± {errors[name, m][-1]:.3f}" for m in methods)
        lines.append([name, *cells, *(f"{ratio:.2f}" for ratio in ratios[-1])])
    overall = (f"{geometric_mean(each):.2f}" for each in np.transpose(ratios))
    lines.append([f"geometric mean, {seeds} seeds", "", "", "", *overall])
    figure.legend(*axes.get_legend_handles_labels(), loc="center", bbox_to_anchor=(0.88, 0.27))
    publish_figure("regret.png", figure)
    publish("experiments", table(["pool", *methods, "over the process's", "over random"], lines))
    publish("picks", time_of_picks())


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=SEEDS, help="searches of each pool")
    options = parser.parse_args()
    run(options.data, options.seeds, options.tables)
