"""Nodes of format 1 that lack something which later fits record."""

from dataclasses import dataclass

from hyperkernels.model.model import ClassificationModel
from hyperkernels.model.neighbours import Neighbours
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable


@storable("OneKernelClassificationModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class OneKernelClassificationModel(ClassificationModel):
    """It holds neither its logistic kernel nor its noise, so a warm start learns afresh."""

    def can_resume(self, *, fixed_kernel: bool) -> bool:
        if fixed_kernel:
            raise InputError(
                "a classifier of format 1 holds only one of its two kernels; "
                "fit it once with fixed_kernel=False"
            )
        return False


@storable("UnweightedNeighbours")
@dataclass(frozen=True, eq=False)
class UnweightedNeighbours(Neighbours):
    """Its `weights` are all 1, since those of the fit were not recorded."""

    @property
    def is_whole_table(self) -> bool:
        return False
