"""Kernels designed from prior knowledge of the target, and estimators that use them."""

from hyperkernels.estimators.design_paper.estimators import (
    DesignedKernelClassifier,
    DesignedKernelRegressor,
)
from hyperkernels.kernels.gaussian import Gaussian
from hyperkernels.papers.design.dilations import Bumps, Ramps, Rectangles
from hyperkernels.papers.design.karhunen_loeve import design_kernel
from hyperkernels.papers.design.kernels import DesignedKernel, PrincipalComponentKernel
from hyperkernels.papers.design.priors import Correlation, Sampler
from hyperkernels.papers.design.signals import ExampleSignals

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
