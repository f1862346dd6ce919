"""Immutable kernels k(x, x'), and the compiled tiles that evaluate them. Knows no labels."""

from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.gaussian import Gaussian
from hyperkernels.kernels.objects import NGrams, OnObjects
from hyperkernels.kernels.polynomial import Polynomial
from hyperkernels.kernels.views import OnColumns

__all__ = ["Gaussian", "Kernel", "NGrams", "OnColumns", "OnObjects", "Polynomial"]
