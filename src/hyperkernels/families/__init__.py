"""Hyperkernels, and the span of kernels that each offers on given rows."""

from hyperkernels.papers.hyperkernel.families.ard import ARD
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.families.explicit import Explicit
from hyperkernels.papers.hyperkernel.families.power_series import Harmonic, PowerSeries
from hyperkernels.papers.hyperkernel.families.translation_invariant import TranslationInvariant

__all__ = ["ARD", "Explicit", "Harmonic", "Hyperkernel", "PowerSeries", "TranslationInvariant"]
