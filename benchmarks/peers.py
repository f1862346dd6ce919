"""The models that users would otherwise pick, each taking a raw pandas table."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegressionCV, Ridge, RidgeClassifier, RidgeCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC, SVR

SVM_COSTS = (0.1, 1, 10, 100, 1000)
SVM_WIDTHS = (1 / 64, 1 / 16, 1 / 4, 1, 4, 16)


def text_columns(x: pd.DataFrame) -> list[str]:
    return [name for name in x if not pd.api.types.is_numeric_dtype(x[name])]


def one_hot_encoder(x: pd.DataFrame) -> ColumnTransformer:
    """Numbers median-filled and standardised, categories one-hot."""
    return ColumnTransformer(
        [("text", OneHotEncoder(handle_unknown="ignore", sparse_output=False), text_columns(x))],
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )


class Peer:
    """A model with the encoding that it needs; both count towards its time."""

    def __init__(self, task: str, **options: Any) -> None:
        self.classifies = task == "classification"
        self.options = options

    def fit(self, x: pd.DataFrame, y: np.ndarray) -> Self:
        self.encoder = self.make_encoder(x)
        encoded = self.encoder.fit_transform(x)
        if not self.classifies:
            self.centre, self.scale = y.mean(), y.std()
            y = (y - self.centre) / self.scale
        self.model = self.make_model(x, encoded).fit(encoded, y)
        return self

    def predict(self, x: pd.DataFrame) -> np.ndarray:
        predicted = self.model.predict(self.encoder.transform(x))
        return np.ravel(predicted) if self.classifies else predicted * self.scale + self.centre

    def predict_proba(self, x: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self.encoder.transform(x))

    def make_encoder(self, x: pd.DataFrame) -> Any:
        return one_hot_encoder(x)

    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        raise NotImplementedError


class Linear(Peer):
    """Ridge or logistic regression, with its penalty cross-validated."""

    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        if self.classifies:
            return LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
        return RidgeCV(np.logspace(-4, 6, 21))


class Forest(Peer):
    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        kind = RandomForestClassifier if self.classifies else RandomForestRegressor
        return kind(300, n_jobs=-1, random_state=0)


class TunedSVM(Peer):
    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        grid = {"C": SVM_COSTS, "gamma": np.divide(SVM_WIDTHS, encoded.var(axis=0).sum())}
        return GridSearchCV(SVC() if self.classifies else SVR(), grid, cv=5, n_jobs=-1)

    def calibrate(self, x: pd.DataFrame, y: np.ndarray) -> None:
        """Give the fitted machine probabilities. This does not count towards its time."""
        folds = list(StratifiedKFold(5).split(x, y))  # as a list, they allow a class of few rows
        calibrated = CalibratedClassifierCV(self.model.best_estimator_, cv=folds)
        self.model = calibrated.fit(self.encoder.transform(x), y)


class Boosting(Peer):
    def make_encoder(self, x: pd.DataFrame) -> Any:
        codes = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=255
        )
        return ColumnTransformer([("text", codes, text_columns(x))], remainder="passthrough")

    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        kind = HistGradientBoostingClassifier if self.classifies else HistGradientBoostingRegressor
        is_text = np.arange(x.shape[1]) < len(text_columns(x))
        return kind(categorical_features=is_text, random_state=0, **self.options)


class ConformalBoosting:
    """Split-conformal intervals: a quarter of the rows measures the residuals of the rest's fit."""

    def fit(self, x: pd.DataFrame, y: np.ndarray) -> Self:
        x_fit, x_held, y_fit, y_held = train_test_split(x, y, test_size=0.25, random_state=0)
        self.model = Boosting("regression").fit(x_fit, y_fit)
        self.residuals = np.sort(np.abs(y_held - self.model.predict(x_held)))
        return self

    def predict_interval(self, x: pd.DataFrame, coverage: float) -> np.ndarray:
        n = len(self.residuals)
        reach = self.residuals[min(int(np.ceil(coverage * (n + 1))), n) - 1]
        return self.model.predict(x)[:, None] + [-reach, reach]


class CatBoost(Peer):
    def make_encoder(self, x: pd.DataFrame) -> Any:
        gaps = SimpleImputer(strategy="constant", fill_value="(missing)")
        return ColumnTransformer(
            [("text", gaps, text_columns(x))],
            remainder="passthrough",
            verbose_feature_names_out=False,
        ).set_output(transform="pandas")

    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostClassifier if self.classifies else CatBoostRegressor
        return kind(cat_features=text_columns(x), verbose=False, allow_writing_files=False)


class GaussianProcess(Peer):
    """A width for each column; for regression on up to 20 columns."""

    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        widths = np.full(encoded.shape[1], np.sqrt(encoded.shape[1]))
        return GaussianProcessRegressor(ConstantKernel() * RBF(widths) + WhiteKernel(0.1))


class NystroemRidge(Peer):
    """Ridge regression on 2,000 Nyström features of a Gaussian of the default width."""

    def make_model(self, x: pd.DataFrame, encoded: Any) -> Any:
        gamma = 1 / encoded.var(axis=0).sum()
        features = Nystroem(gamma=gamma, n_components=2000, random_state=0)
        return make_pipeline(features, (RidgeClassifier if self.classifies else Ridge)(alpha=0.1))
