"""What every quality functional offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.learning.span import Box
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.registry import storable


@storable("Score")
@dataclass(frozen=True, eq=False)
class Score:
    """The value and gradients of a `Quality` Q at a Gram matrix K.

    The parameters are its attributes too.

    Parameters
    ----------
    value : float
        Q.
    gram_gradient : ndarray of shape (n_samples, n_samples)
        The symmetric dQ/dK.
    params_gradient : ndarray of shape (n_params,), default=empty
        dQ/dparams.
    solution : object, default=None
        The solution of Q's inner problem, if it has one.
    slack : float, default=0.0
        An inner problem that was not solved exactly leaves `value` too low, by at most this.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import Score
    >>> gram = np.eye(3)
    >>> Score(float(np.sum(gram**2) / 2), gram).value  # Q = ‖K‖² / 2, whose gradient is K
    1.5
    """

    value: float
    gram_gradient: Matrix
    params_gradient: Vector = field(default_factory=lambda: np.empty(0))
    solution: Any = None
    slack: float = 0.0


class Quality(ABC):
    """Scores a Gram matrix against the targets that it is bound to; lower is better.

    It may own parameters, such as the noise, which are learned along with the kernel's.
    A subclass writes `__call__`. `KernelLearner` makes it from the targets and the weights.

    Attributes
    ----------
    convex : bool
        Whether it is convex in K, so that a descent's gap bounds its distance from the minimum.
    scale_free : bool
        Whether it is invariant to the scale of K, so that a penalty would shrink K to 0.
    averaged : bool
        Whether it is a mean over the rows, and not a sum that grows with their number.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import Quality, Score
    >>> class DistanceFromIdeal(Quality):
    ...     convex = True
    ...
    ...     def __init__(self, targets, weights=None):
    ...         self.ideal = targets @ targets.T
    ...
    ...     def __call__(self, gram, params):
    ...         residuals = gram - self.ideal
    ...         return Score(np.sum(residuals**2) / 2, residuals)
    >>> DistanceFromIdeal(np.array([[1.0], [-1.0]])).value(np.eye(2))
    1.0
    """

    convex: ClassVar[bool] = False
    """Whether it is convex in K, so that a descent's gap bounds its distance from the minimum."""

    scale_free: ClassVar[bool] = False
    """Whether it is invariant to the scale of K, so that a penalty would shrink K to 0."""

    averaged: ClassVar[bool] = False
    """Whether it is a mean over the rows, and not a sum that grows with their number."""

    @abstractmethod
    def __call__(self, gram: Matrix, params: Vector) -> Score:
        """Score a Gram matrix.

        Parameters
        ----------
        gram : ndarray of shape (n_samples, n_samples)
            Symmetric, C-ordered and of float64. It may be overwritten.
        params : ndarray of shape (n_params,)
            The quality's own parameters, shaped like `start`.

        Returns
        -------
        score : Score
            Q and its gradients.
        """

    def value(self, gram: ArrayLike) -> float:
        """Q of any Gram matrix, with the parameters at their `start`.

        Parameters
        ----------
        gram : array-like of shape (n_samples, n_samples)
            It is left as it is.

        Returns
        -------
        value : float
            Lower is better.
        """
        copy = np.array(gram, dtype=np.float64, order="C")
        if copy.ndim != 2 or copy.shape[0] != copy.shape[1] or not np.isfinite(copy).all():
            raise InputError(f"a Gram matrix is square and finite; this has shape {copy.shape}")
        return float(self(copy, self.start).value)

    @property
    def start(self) -> Vector:
        """The first values of the quality's own parameters; empty if it has none."""
        return np.empty(0)

    @property
    def domain(self) -> Box:
        """The bounds of the quality's own parameters."""
        return Box.unbounded(len(self.start))

    def penalty(self, params: Vector) -> tuple[float, Vector]:
        """Minus the log prior of the quality's own parameters, and its gradient.

        Parameters
        ----------
        params : ndarray of shape (n_params,)
            The quality's own parameters, shaped like `start`.

        Returns
        -------
        value : float
        gradient : ndarray of shape (n_params,)
        """
        return 0.0, np.zeros_like(params)
