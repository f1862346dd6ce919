"""Building the quality that a user has chosen, on a sample of the training rows."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import subsample
from hyperkernels.encoding.targets import Task
from hyperkernels.learning.qualities.alignment import Alignment, CentredAlignment, InverseAlignment
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.qualities.evidence import Evidence
from hyperkernels.learning.qualities.leave_one_out import LeaveOneOut
from hyperkernels.learning.qualities.logistic import LogisticEvidence
from hyperkernels.papers.hyperkernel.coded_targets import centred
from hyperkernels.papers.hyperkernel.machines.duals import (
    CSVM,
    Machine,
    NuSVM,
    NuSVR,
    OneClassSVM,
    check_nu,
)
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError

Choice: TypeAlias = str | Machine | Callable[[Matrix, Vector], Quality]

NAMED: dict[str, Callable[[Matrix, Vector], Quality]] = {
    "evidence": Evidence,
    "logistic_evidence": LogisticEvidence,
    "leave_one_out": LeaveOneOut,
    "alignment": Alignment,
    "centred_alignment": CentredAlignment,
    "inverse_alignment": InverseAlignment,
}


def check_quality(choice: Any) -> None:
    if isinstance(choice, str):
        known = choice == "risk" or choice in NAMED
    elif isinstance(choice, type):
        known = issubclass(choice, Quality) and choice is not RegularisedRisk
    else:
        known = isinstance(choice, Machine) or (
            callable(choice) and not isinstance(choice, Quality)
        )
    if not known:
        raise InputError(
            f"quality must be one of {', '.join(NAMED)}, risk; a machine such as CSVM(C=10); or a "
            f"function from targets and weights to a Quality; not {choice!r}"
        )


def task_of(choice: Choice) -> Task | None:
    """The task that a choice implies; None for the one-class machine and for most qualities."""
    if choice is LogisticEvidence or choice == "logistic_evidence":
        return "classification"
    if not isinstance(choice, Machine) or isinstance(choice, OneClassSVM):
        return None
    return "regression" if isinstance(choice, NuSVR) else "classification"


def bind(
    choice: Choice,
    sample: Sample,
    counts: Vector,
    *,
    cost: float,
    max_rows: int,
    random: np.random.Generator,
) -> tuple[Sample, Quality]:
    """At most `max_rows` of the sample, and the quality on them. Row i counts `counts[i]` times."""
    if choice == "risk":
        choice = CSVM(C=cost) if sample.labels.any() else NuSVR(C=cost)
    if isinstance(choice, Machine):
        # A machine's dual has no weights, so its rows are repeated.
        if np.any(counts != np.floor(counts)):
            raise InputError("a machine's risk takes whole numbers as sample weights; round them")
        if counts.sum() > max_rows:
            counts = np.asarray(random.multinomial(max_rows, counts / counts.sum()), np.float64)
        sample = sample[np.repeat(np.arange(len(sample)), counts.astype(np.intp))]
        return sample, _risk(choice, sample)
    if len(sample) > max_rows:
        sample = sample[subsample(sample.labels, max_rows, random)]
    make = NAMED[choice] if isinstance(choice, str) else choice
    if make is Evidence:
        return sample, Evidence(
            centred(sample.targets, sample.weights), sample.weights, sample.copies
        )
    targets = centred(sample.targets, sample.weights) if make is LeaveOneOut else sample.targets
    return sample, make(targets, sample.weights)


def _risk(machine: Machine, sample: Sample) -> RegularisedRisk:
    if isinstance(machine, OneClassSVM):
        return RegularisedRisk.of_targets(machine, np.ones(len(sample)))
    if isinstance(machine, NuSVR):
        return RegularisedRisk.of_targets(machine, sample.targets)
    sizes = np.unique(sample.labels, return_counts=True)[1]
    if len(sizes) == 1:
        raise InputError(f"{type(machine).__name__} needs two classes among the rows; give more")
    if isinstance(machine, NuSVM):
        check_nu(machine.nu, sizes)
    return RegularisedRisk.of_classes(machine, sample.labels)
