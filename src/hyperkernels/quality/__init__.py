"""Quality functionals: a Gram matrix and targets to a value and its gradient."""

from hyperkernels.quality.alignment import Alignment, CentredAlignment, InverseAlignment
from hyperkernels.quality.base import Quality, Score
from hyperkernels.quality.evidence import Evidence
from hyperkernels.quality.leave_one_out import LeaveOneOut
from hyperkernels.quality.logistic import LogisticEvidence
from hyperkernels.quality.risk import RegularisedRisk
from hyperkernels.solvers.duals import CSVM, LagrangianSVM, NuSVM, NuSVR, OneClassSVM

__all__ = [
    "CSVM",
    "Alignment",
    "CentredAlignment",
    "Evidence",
    "InverseAlignment",
    "LagrangianSVM",
    "LeaveOneOut",
    "LogisticEvidence",
    "NuSVM",
    "NuSVR",
    "OneClassSVM",
    "Quality",
    "RegularisedRisk",
    "Score",
]
