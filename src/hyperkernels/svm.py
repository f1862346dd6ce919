"""The support vector machines of Ong, Smola and Williamson, each of which learns its kernel."""

from hyperkernels.estimators.hyperkernel_paper.classifiers import (
    HyperLagrangianSVC,
    HyperNuSVC,
    HyperSVC,
)
from hyperkernels.estimators.hyperkernel_paper.detector import HyperOneClassSVM
from hyperkernels.estimators.hyperkernel_paper.regressor import HyperNuSVR

__all__ = ["HyperLagrangianSVC", "HyperNuSVC", "HyperNuSVR", "HyperOneClassSVM", "HyperSVC"]
