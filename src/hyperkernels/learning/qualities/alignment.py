"""Qualities that compare K with the ideal kernel yy'."""

import numpy as np

from hyperkernels.learning.qualities.base import Quality, Score
from hyperkernels.linalg.cholesky import factorise, solve
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.options import check_positive
from hyperkernels.storage.registry import storable

# Small beside a kernel of height 1, yet large enough for an interior-point solver's precision.
DEFAULT_RIDGE = 0.01


@storable("Alignment")
class Alignment(Quality):
    """1 − ⟨K, YY'⟩ / (‖K‖ ‖YY'‖) in the Frobenius norm, for targets Y.

    Parameters
    ----------
    targets : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Y: standardised numbers, or labels coded as numbers such as ±1.
    weights : ndarray of shape (n_samples,), default=None
        A weight counts its row that many times. None is 1 for each.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import Alignment
    >>> y = np.array([1.0, 1.0, -1.0, -1.0])
    >>> round(Alignment(y).value(np.eye(4)), 3)
    0.5
    """

    scale_free = True
    averaged = True

    def __init__(self, targets: Matrix, weights: Vector | None = None) -> None:
        self.targets = _as_columns(targets)
        self.weights = np.ones(len(targets)) if weights is None else weights

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        return self._score(gram, self.targets)

    def _score(self, gram: Matrix, targets: Matrix) -> Score:
        weighted = targets * self.weights[:, None]
        ideal_norm = np.linalg.norm(targets.T @ weighted)
        match = np.vdot(weighted, gram @ weighted)
        squared_norm = self.weights @ np.einsum("ij,ij,j->i", gram, gram, self.weights)
        scale = np.sqrt(squared_norm) * ideal_norm
        if scale == 0:
            return Score(1.0, np.zeros_like(gram))
        gram *= np.outer(self.weights, self.weights * (match / squared_norm / scale))
        gram -= weighted @ (weighted.T / scale)
        return Score(float(1 - match / scale), gram)


@storable("CentredAlignment")
class CentredAlignment(Alignment):
    """The alignment after centring K and Y, which makes it invariant to a constant in either.

    It is 1 − ⟨K, YY'⟩ / (‖K‖ ‖YY'‖) in the Frobenius norm, of the centred K and Y.

    Parameters
    ----------
    targets : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Y: standardised numbers, or labels coded as numbers such as ±1.
    weights : ndarray of shape (n_samples,), default=None
        A weight counts its row that many times. None is 1 for each.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import CentredAlignment
    >>> y = np.array([1.0, 1.0, -1.0, -1.0])
    >>> quality = CentredAlignment(y)
    >>> round(quality.value(np.eye(4)), 3), round(quality.value(np.eye(4) + 5), 3)
    (0.423, 0.423)
    """

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        shares = self.weights / self.weights.sum()
        means = gram @ shares
        means -= shares @ means / 2
        gram -= means
        gram -= means[:, None]
        # The gradient needs no centring, since it is built of centred parts.
        return self._score(gram, self.targets - shares @ self.targets)


@storable("InverseAlignment")
class InverseAlignment(Quality):
    """½ tr Y'(K + ridge / weights)⁻¹Y, which the paper's "alignment" program minimises.

    The paper has the pseudo-inverse of K, which is infinite for targets outside K's range.

    Parameters
    ----------
    targets : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Y: standardised numbers, or labels coded as numbers such as ±1.
    weights : ndarray of shape (n_samples,), default=None
        A weight counts its row that many times. None is 1 for each.
    ridge : float, default=0.01
        What is added to the diagonal of K for a row of weight 1; positive.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import InverseAlignment
    >>> y = np.array([1.0, 1.0, -1.0, -1.0])
    >>> round(InverseAlignment(y, ridge=1).value(np.eye(4)), 3)
    1.0
    """

    convex = True

    def __init__(
        self, targets: Matrix, weights: Vector | None = None, *, ridge: float = DEFAULT_RIDGE
    ) -> None:
        check_positive("ridge", ridge)
        self.targets = _as_columns(targets)
        self.ridges = ridge / (np.ones(len(targets)) if weights is None else weights)

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        gram.flat[:: len(gram) + 1] += self.ridges
        coefficients = solve(factorise(gram), self.targets)
        np.matmul(coefficients, coefficients.T / -2, out=gram)
        return Score(float(np.vdot(self.targets, coefficients) / 2), gram, solution=coefficients)


def _as_columns(targets: Matrix) -> Matrix:
    return np.ascontiguousarray(targets, dtype=np.float64).reshape(len(targets), -1)
