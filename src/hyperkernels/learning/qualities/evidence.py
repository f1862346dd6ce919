"""The evidence: minus the log probability of the targets under a Gaussian process."""

import numpy as np

from hyperkernels.learning.qualities.base import Score
from hyperkernels.learning.qualities.noise import NoisyQuality
from hyperkernels.linalg import lapack
from hyperkernels.linalg.factor import invert
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.storage.registry import storable


@storable("Evidence")
class Evidence(NoisyQuality):
    """(½ tr Y'A⁻¹Y + ½ q log det A) / √q, where A = K + σ² diag(1 / weights) and Y is n × q.

    It is minus the log probability of the targets under a Gaussian process, whose noise σ² is
    learned along with the kernel. Columns of coded labels are far from independent; dividing by
    √q stops them from outweighing the prior.

    Parameters
    ----------
    targets : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Y: standardised numbers, or labels coded as numbers such as ±1.
    weights : ndarray of shape (n_samples,), default=None
        A weight counts its row that many times. None is 1 for each.
    copies : ndarray of shape (n_samples,), default=None
        How many equal rows each stands for. A row adds ½ q log σ² for each copy after the first.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import Evidence
    >>> y = np.array([1.0, 1.0, -1.0, -1.0])
    >>> quality = Evidence(y)
    >>> quality.value(np.outer(y, y)) < quality.value(np.eye(4))
    True
    """

    def __init__(
        self, targets: Matrix, weights: Vector | None = None, copies: Vector | None = None
    ) -> None:
        super().__init__(targets, weights)
        self.extra_copies = 0.0 if copies is None else float(np.sum(copies - 1))

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        q = self.targets.shape[1]
        noise, slope = self.add_noise(gram, params)
        log_determinant = invert(gram) + self.extra_copies * np.log(noise)
        coefficients = gram @ self.targets
        value = (np.vdot(self.targets, coefficients) + q * log_determinant) / (2 * np.sqrt(q))
        # dQ/dK = ½ √q (A⁻¹ − αα' / q), which overwrites A⁻¹.
        lapack.gemm_nt(coefficients, coefficients, gram, scale=-0.5 / q**0.5, keep=0.5 * q**0.5)
        by_noise = gram.diagonal() @ (1 / self.weights) + np.sqrt(q) * self.extra_copies / noise / 2
        return Score(float(value), gram, np.array([by_noise * slope]), coefficients)
