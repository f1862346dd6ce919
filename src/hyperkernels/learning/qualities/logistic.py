"""The evidence of labels under a logistic likelihood."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hyperkernels.data.sample import Observations
from hyperkernels.learning.qualities.base import Quality, Score
from hyperkernels.learning.qualities.laplace import laplace_evidence
from hyperkernels.likelihoods.bernoulli import Bernoulli
from hyperkernels.linalg.submatrices import add_to_submatrix, submatrix
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import check_positive
from hyperkernels.storage.registry import storable


@storable("LogisticEvidence")
class LogisticEvidence(Quality):
    """Minus the log probability of the labels, if their log odds are a Gaussian process.

    Unlike the `Evidence` of coded labels, it does not take noisy or rare labels for a rough
    function. Several classes form a ring, in the order in which they first appear, and the
    evidences of neighbouring pairs are summed. So the cost falls as the classes grow in number.

    Parameters
    ----------
    targets : array-like of shape (n_samples,) or (n_samples, n_classes)
        The labels, or a column for each class, which is largest for the row's own.
    weights : ndarray of shape (n_samples,), default=None
        A weight counts its row that many times. None is 1 for each.
    scale : float, default=1.0
        The covariance of the log odds is `scale` times the Gram matrix.
    centred : bool, default=False
        Whether their mean is the log odds of the classes' shares, and not 0.
    tol : float, default=1e-8
        Newton's method for the mode stops when the loss's curvatures change by this share.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels.quality import LogisticEvidence
    >>> y = np.array([1, 1, -1, -1])
    >>> quality = LogisticEvidence(y)
    >>> quality.value(np.outer(y, y)) < quality.value(np.eye(4))
    True
    """

    def __init__(
        self,
        targets: ArrayLike,
        weights: Vector | None = None,
        *,
        scale: float = 1.0,
        centred: bool = False,
        tol: float = 1e-8,
    ) -> None:
        check_positive("scale", scale)
        given = np.asarray(targets)
        labels = given.argmax(axis=1) if given.ndim == 2 and given.shape[1] > 1 else given.ravel()
        _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
        self.labels = np.argsort(np.argsort(firsts))[places]
        self.weights = np.ones(len(labels)) if weights is None else np.asarray(weights, np.float64)
        if np.shape(self.weights) != labels.shape or not np.all(np.greater(self.weights, 0)):
            raise InputError(f"give a weight above 0 for each of the {len(labels):,} targets")
        self.scale, self.centred, self.tol = scale, centred, tol

    @cached_property
    def _modes(self) -> dict[int, Matrix]:
        """The mode of each pair of classes at the last call, as a warm start for the next."""
        return {}

    def __call__(self, gram: Matrix, params: Vector) -> Score:
        if gram.shape != (n := len(self.labels), n):
            raise InputError(f"the Gram matrix has shape {gram.shape}, and the targets {n} rows")
        gram *= self.scale
        n_classes = self.labels.max() + 1
        if n_classes <= 2:
            value, gradient = self._score(gram, self.labels, self.weights, 0)
        else:
            value, gradient = 0.0, np.zeros_like(gram)
            for first in range(n_classes):
                rows = np.flatnonzero((self.labels - first) % n_classes < 2)
                among = submatrix(gram, rows)
                own, by_own = self._score(among, self.labels[rows], self.weights[rows], first)
                value += own
                add_to_submatrix(gradient, rows, by_own)
        gradient *= self.scale / 2
        return Score(value, gradient)

    def _score(
        self, gram: Matrix, labels: np.ndarray, weights: Vector, first: int
    ) -> tuple[float, Matrix]:
        """The class `first` against the other: Q, and twice dQ/dK."""
        signs = np.where(labels == first, 1.0, -1.0)
        observed = Observations(signs[:, None], weights, np.ones(len(signs)))
        likelihood, guess = Bernoulli(centred=self.centred), self._modes.get(first)
        value, gradient, self._modes[first], *_ = laplace_evidence(
            gram, likelihood, observed, guess, self.tol
        )
        return value, gradient
