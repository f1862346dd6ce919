"""Quality functionals: a Gram matrix and targets to a value and its gradient."""

from hyperkernels.learning.qualities.alignment import Alignment, CentredAlignment, InverseAlignment
from hyperkernels.learning.qualities.base import Quality, Score
from hyperkernels.learning.qualities.evidence import Evidence
from hyperkernels.learning.qualities.leave_one_out import LeaveOneOut
from hyperkernels.learning.qualities.logistic import LogisticEvidence
from hyperkernels.papers.hyperkernel.machines.duals import (
    CSVM,
    LagrangianSVM,
    NuSVM,
    NuSVR,
    OneClassSVM,
)
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk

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
