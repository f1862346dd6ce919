"""The best shape for a prior: the top eigenfunction of its correlation operator."""

import numpy as np

from hyperkernels.kernels.tabulated import Tabulated
from hyperkernels.papers.design.kernels import NODES, DesignedKernel
from hyperkernels.papers.design.priors import Prior
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.threads import using_threads

# Relative differences below this are rounding, even in a correlation of single precision.
_ROUNDING = 1e-6


def design_kernel(prior: Prior, *, width: float | None = None) -> DesignedKernel:
    """The kernel whose shape φ approximates the prior's local functions ψ best.

    φ minimises E min_a ‖ψ − aφ‖² on [0, 1]. It is the top eigenfunction of
    (Rφ)(x) = ∫ E[ψ(x) ψ(y)] φ(y) dy, found here by the trapezoid rule and scaled to a peak of 1.

    Parameters
    ----------
    prior : Rectangles, Ramps, Bumps, Sampler, Correlation or ExampleSignals
        The distribution of the local functions.
    width : float, default=None
        The radius of the kernel's support. By default it is the prior's own: the longest reach of
        its local functions, apart from the rarest.

    Returns
    -------
    kernel : DesignedKernel
        k(x, x') = φ(‖x − x'‖ / width).

    Raises
    ------
    InputError
        If the prior determines no shape.

    Examples
    --------
    >>> from hyperkernels.design import Rectangles, design_kernel
    >>> kernel = design_kernel(Rectangles(), width=2.0)
    >>> kernel([[0.0]], [[0.0], [1.0], [3.0]]).round(2)
    array([[1.  , 0.71, 0.  ]])
    """
    if not isinstance(prior, Prior):
        what = "class" if isinstance(prior, type) else type(prior).__name__
        raise InputError(
            f"this {what} is not a prior; use Rectangles(), Ramps(), Bumps(), "
            "Sampler(draw), Correlation(function) or ExampleSignals(signals, tolerance=...)"
        )
    roots = np.sqrt(np.convolve(np.diff(NODES), [0.5, 0.5]))
    with using_threads():
        correlation, radius = prior.moments(NODES)
        _check_correlation(correlation)
        eigenvalues, vectors = np.linalg.eigh(roots[:, None] * correlation * roots)
    _check_spectrum(eigenvalues)
    shape = vectors[:, -1] / roots
    # Where every local function is 0, so is the shape, and not only to within rounding.
    shape[correlation.diagonal() == 0] = 0.0
    return DesignedKernel(
        radius if width is None else width,
        table=Tabulated(shape / shape[np.abs(shape).argmax()]),
        eigenvalues=np.maximum(eigenvalues[::-1], 0.0),
    )


def _check_correlation(correlation: Matrix) -> None:
    if not np.isfinite(correlation).all():
        i = np.isfinite(correlation).sum(axis=1).argmin()
        raise InputError(
            f"the prior gives NaN or infinity at t = {NODES[i]:.3g}; "
            "make it finite on all of [0, 1], both ends included"
        )
    if not correlation.any():
        raise InputError(
            "the prior is zero everywhere, so it has no shape; "
            "give local functions that are not zero on [0, 1]"
        )
    asymmetry = np.abs(correlation - correlation.T)
    if asymmetry.max() > _ROUNDING * np.abs(correlation).max():
        i, j = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        x, y = f"{NODES[i]:.3g}", f"{NODES[j]:.3g}"
        raise InputError(
            f"the correlation is not symmetric: r({x}, {y}) = {correlation[i, j]:.6g}, but "
            f"r({y}, {x}) = {correlation[j, i]:.6g}; give r(x, y) = E[ψ(x) ψ(y)]"
        )


def _check_spectrum(ascending: Vector) -> None:
    if ascending[0] < -_ROUNDING * ascending[-1]:
        raise InputError(
            f"the correlation has the negative eigenvalue {ascending[0]:.3g}, so no random "
            "function has it; give r(x, y) = E[ψ(x) ψ(y)], or a Sampler"
        )
    if ascending[-2] > (1 - _ROUNDING) * ascending[-1]:
        raise InputError(
            "the prior's two largest eigenvalues are equal, so it prefers no shape; "
            "give local functions that have something in common, such as ψ(0) = 1"
        )
