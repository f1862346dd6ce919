"""Qualities that compare K with the ideal kernel yy'."""

import numpy as np

from hyperkernels.linalg.cholesky import factorise, solve
from hyperkernels.quality.base import Quality, Score
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.options import check_positive
from hyperkernels.storage.registry import storable

# Small beside a kernel of height 1, yet large enough for an interior-point solver's precision.
DEFAULT_RIDGE = 0.01


@storable("Alignment")
class Alignment(Quality):
    """1 − ⟨K, YY'⟩ / (‖K‖ ‖YY'‖) in the Frobenius norm, for targets Y of shape (n,) or (n, q).

    A weight counts its row that many times.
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
    """The alignment after centring K and Y, which makes it blind to a constant in either."""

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
