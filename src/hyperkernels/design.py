"""Kernels designed from prior knowledge of the target, and estimators that use them."""

from hyperkernels.estimators.design_paper.estimators import (
    DesignedKernelClassifier,
    DesignedKernelRegressor,
)
from hyperkernels.kernels.gaussian import Gaussian
from hyperkernels.shapes.dilations import Bumps, Ramps, Rectangles
from hyperkernels.shapes.karhunen_loeve import design_kernel
from hyperkernels.shapes.kernels import DesignedKernel, PrincipalComponentKernel
from hyperkernels.shapes.priors import Correlation, Sampler
from hyperkernels.shapes.signals import ExampleSignals

__all__ = [
    "Bumps",
    "Correlation",
    "DesignedKernel",
    "DesignedKernelClassifier",
    "DesignedKernelRegressor",
    "ExampleSignals",
    "Gaussian",
    "PrincipalComponentKernel",
    "Ramps",
    "Rectangles",
    "Sampler",
    "design_kernel",
]
