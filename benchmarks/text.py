"""Tables of text and molecules, beside skrub with LightGBM and a linear model on TF-IDF."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks import page
from benchmarks.data import command_line, datasets, geometric_mean
from benchmarks.measuring import (
    OURS,
    default_model,
    in_new_process,
    peak_bytes,
    ranking_error,
    timed,
)
from benchmarks.peers import Peer, text_columns

SKRUB, LINEAR = "skrub with LightGBM", "TF-IDF, linear"
FOLDS = 5
MOST_LEVELS = 40  # as in skrub, a column with more is text
LONG_ROWS, CHARACTERS = (10_000, 100_000), 200


class SkrubLightGBM(Peer):
    """The mean of a LightGBM for each of five folds, stopped early on the rows that it left out."""

    def make_encoder(self, x: pd.DataFrame) -> Any:
        from skrub import TableVectorizer

        return make_pipeline(TableVectorizer(), FunctionTransformer(np.asarray))

    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        return _Folds(self.classifies)


class _Folds:
    def __init__(self, classifies: bool) -> None:
        self.classifies = classifies

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

        kind = LGBMClassifier if self.classifies else LGBMRegressor
        folds = (StratifiedKFold if self.classifies else KFold)(FOLDS, shuffle=True, random_state=0)
        self.models = [
            kind(n_estimators=2000, learning_rate=0.05, verbose=-1).fit(
                x[train],
                y[train],
                eval_set=[(x[held], y[held])],
                callbacks=[early_stopping(50, verbose=False)],
            )
            for train, held in folds.split(x, y)
        ]
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.mean([model.predict(x) for model in self.models], axis=0)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return np.mean([model.predict_proba(x) for model in self.models], axis=0)


class TfidfLinear(Peer):
    """Words, pairs of words and runs of characters, under a cross-validated penalty."""

    def make_encoder(self, x: pd.DataFrame) -> Any:
        texts = [name for name in text_columns(x) if x[name].nunique() > MOST_LEVELS]
        levels = [name for name in text_columns(x) if name not in texts]
        parts: list[Any] = [("levels", OneHotEncoder(handle_unknown="ignore"), levels)]
        for name in texts:
            cased = x[name].str.contains(" ").mean() < 0.2  # case matters in SMILES
            for analyzer, sizes in (("word", (1, 2)), ("char_wb", (1, 4) if cased else (3, 5))):
                counts = TfidfVectorizer(
                    analyzer=analyzer, ngram_range=sizes, sublinear_tf=True, lowercase=not cased
                )
                filled = FunctionTransformer(lambda column: column.fillna(""))
                parts.append((f"{name} {analyzer}", make_pipeline(filled, counts), name))
        numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        return ColumnTransformer(parts, remainder=numbers, sparse_threshold=1.0)

    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        if self.classifies:
            return LogisticRegressionCV(Cs=np.logspace(-1, 2, 7), scoring="neg_log_loss", cv=FOLDS)
        return RidgeCV(np.logspace(-3, 2, 11))


MODELS = {OURS: default_model, SKRUB: SkrubLightGBM, LINEAR: TfidfLinear}


def reviews(data: Path, n_rows: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Texts of 200 characters, drawn from the words of app_reviews' reviews of each class."""
    (source,) = datasets(data, "text", names=["app_reviews"])
    random, labels = np.random.default_rng(seed), np.unique(source.y)
    y, texts = random.choice(labels, n_rows), np.empty(n_rows, object)
    for label in labels:
        words = np.array(" ".join(source.x.iloc[:, 0][source.y == label]).split(), object)
        drawn = random.choice(words, ((y == label).sum(), CHARACTERS // 4))
        texts[y == label] = [" ".join(row)[:CHARACTERS] for row in drawn]
    return pd.DataFrame({"review": texts}), y


def collect(data: Path, names: Iterable[str] = (), models: Iterable[str] = MODELS) -> pd.DataFrame:
    """The error and the seconds of each model on each table."""
    x, y = reviews(data, 1600)
    records = {}
    for name in models:
        MODELS[name]("classification").fit(x, y).predict_proba(x)
        MODELS[name]("regression").fit(x, 1.0 * (y == y[0])).predict(x)
        for dataset in datasets(data, "text", names=names):
            split, model = dataset.given_split(), MODELS[name](dataset.task)
            seconds = timed(model.fit, split.x_train, split.y_train)
            records[dataset.name, name] = {"error": ranking_error(model, split), "s": seconds}
            print(dataset.name, name, records[dataset.name, name], file=sys.stderr, flush=True)
    return pd.DataFrame(records).T.unstack()


def by_table(figures: pd.DataFrame) -> str:
    """A loss is in bold."""
    errors, seconds, peers = figures["error"], figures["s"], (SKRUB, LINEAR)
    ratios = pd.DataFrame({peer: errors[OURS] / errors[peer] for peer in peers})
    rows = [
        [
            name,
            f"{errors[OURS][name]:.4g}",
            *(f"**{ratio:.2f}**" if ratio > 1 else f"{ratio:.2f}" for ratio in ratios.loc[name]),
            *(f"{seconds[model][name]:.1f}" for model in MODELS),
        ]
        for name in errors.index
    ]
    means = (f"{geometric_mean(ratios[peer]):.2f}" for peer in peers)
    rows.append(["all", "", *means, *(f"{seconds[model].sum():.1f}" for model in MODELS)])
    header = ["table", "our error", "over skrub's", "over the linear model's"]
    return page.table([*header, "our s", "skrub's s", "linear s"], rows)


def fit_reviews(data: Path, n_rows: int) -> tuple[float, int, float]:
    """Seconds, the peak bytes of this process, and the error."""
    (x, y), (x_test, y_test) = reviews(data, n_rows), reviews(data, 5000, seed=1)
    model = default_model("classification").fit(x[:300], y[:300])
    return timed(model.fit, x, y), peak_bytes(), float(np.mean(model.predict(x_test) != y_test))


def by_length(data: Path) -> str:
    default_model("classification").fit(*reviews(data, 5100))  # compiles
    found = [in_new_process(fit_reviews, data, n_rows) for n_rows in LONG_ROWS]
    rows = [
        [f"{n:,}", f"{s:.1f}", f"{s / found[0][0]:.1f}", f"{peak / 1e6:,.0f}", f"{error:.1%}"]
        for n, (s, peak, error) in zip(LONG_ROWS, found, strict=True)
    ]
    return page.table(["rows", "s", "over the first", "peak MB", "error"], rows)


def run(data: Path) -> None:
    page.publish("text tables", by_table(collect(data)))
    page.publish("text lengths", by_length(data))


def main() -> None:
    parser = command_line(f"{__doc__} With --tables or --long, it only prints.")
    parser.add_argument("--long", action="store_true", help="only the long tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.long:
        return print(by_length(options.data))
    if options.tables:
        return print(by_table(collect(options.data, options.tables)))
    return run(options.data)


if __name__ == "__main__":
    main()
