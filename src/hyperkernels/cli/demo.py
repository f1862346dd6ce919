"""`hyperkernels demo`."""

from typing import Any

from hyperkernels.cli.console import progress_bars, show, show_table

TABLES = ("wine", "breast_cancer", "diabetes", "digits")  # scikit-learn's load_NAME
REGRESSION_TABLES = ("diabetes",)
SEEDS = (0, 1, 2)
TRAINING_SHARE, MAX_TRAINING_ROWS = 0.6, 400
SVM_COSTS = (0.1, 1, 10, 100, 1000)
SVM_WIDTHS = (1 / 64, 1 / 16, 1 / 4, 1, 4, 16)  # times 1 / columns
SVM_JOBS = -1


def demo() -> None:
    """Fit scikit-learn's bundled tables, beside a grid-searched SVM."""

    rows = [["table", "error", "hyperkernels", "tuned SVM", "our time", "its time"]]
    with progress_bars("Fitting", len(TABLES)) as advance:
        for name in TABLES:
            rows.append(_compare(name))
            advance()
    show_table(rows)
    show(
        f"\nErrors are on held-out rows; errors and fit times are means over {len(SEEDS)} splits.\n"
        f"The SVM tries {len(SVM_COSTS) * len(SVM_WIDTHS)} settings by 5-fold cross-validation; "
        "hyperkernels has none to try.\n"
        "Both use all cores. Compiling and starting workers are not timed.\n\n"
        "On a table of your own:  hyperkernels evaluate FILE --target COLUMN"
    )


def _compare(name: str) -> list[str]:
    import numpy as np
    from sklearn import datasets
    from sklearn.model_selection import cross_validate, train_test_split

    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    classifies = name not in REGRESSION_TABLES
    size = min(int(TRAINING_SHARE * len(y)), MAX_TRAINING_ROWS)
    contenders = _contenders(classifies, x.shape[1])
    for model in contenders:
        model.fit(*train_test_split(x, y, train_size=0.3, random_state=0)[::2])
    rows, strata = np.arange(len(y)), y if classifies else None
    splits = [
        train_test_split(rows, train_size=size, stratify=strata, random_state=k) for k in SEEDS
    ]
    scoring = "accuracy" if classifies else "neg_root_mean_squared_error"
    runs = [cross_validate(model, x, y, cv=splits, scoring=scoring) for model in contenders]
    scores = [run["test_score"].mean() for run in runs]
    return [
        f"{name.replace('_', ' ')} ({size} x {x.shape[1]})",
        "% wrong" if classifies else "RMSE",
        *(f"{100 * (1 - score) if classifies else -score:.1f}" for score in scores),
        *(f"{run['fit_time'].mean():.2f} s" for run in runs),
    ]


def _contenders(classifies: bool, n_columns: int) -> tuple[Any, Any]:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, SVR

    from hyperkernels.estimators.default.classifier import HyperkernelClassifier
    from hyperkernels.estimators.default.regressor import HyperkernelRegressor

    grid = {"C": SVM_COSTS, "gamma": [width / n_columns for width in SVM_WIDTHS]}
    search = GridSearchCV(SVC() if classifies else SVR(), grid, cv=5, n_jobs=SVM_JOBS)
    svm = make_pipeline(StandardScaler(), search)
    if classifies:
        return HyperkernelClassifier(), svm
    return HyperkernelRegressor(), TransformedTargetRegressor(svm, transformer=StandardScaler())
