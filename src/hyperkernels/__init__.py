"""Learn the kernel: classifiers, regressors and novelty detectors for raw tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hyperkernels.storage.legacy import pickles as _old_pickles

if TYPE_CHECKING:
    from hyperkernels.estimators.default.classifier import HyperkernelClassifier
    from hyperkernels.estimators.default.detector import HyperkernelDetector
    from hyperkernels.estimators.default.regressor import HyperkernelRegressor
    from hyperkernels.estimators.learner import KernelLearner
    from hyperkernels.estimators.persistence import load
    from hyperkernels.runtime.errors import InputError, InputWarning

__version__ = "0.2.0"
__all__ = [
    "HyperkernelClassifier",
    "HyperkernelDetector",
    "HyperkernelRegressor",
    "InputError",
    "InputWarning",
    "KernelLearner",
    "load",
]

# Names resolve on first use, so that `--help` imports neither scikit-learn nor Numba.
_HOMES = {
    "HyperkernelClassifier": "estimators.default.classifier",
    "HyperkernelDetector": "estimators.default.detector",
    "HyperkernelRegressor": "estimators.default.regressor",
    "InputError": "runtime.errors",
    "InputWarning": "runtime.errors",
    "KernelLearner": "estimators.learner",
    "load": "estimators.persistence",
    # Pickles call these, by these names.
    "_restore": "storage.registry",
    "_restore_state": "storage.registry",
}

_old_pickles.install()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
