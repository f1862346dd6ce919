"""Fitting again, from the kernel of the last fit or with it."""

from typing import Any

from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.estimators.default.explanation import ExplainedEstimator
from hyperkernels.learning.warm_start import EarlierFit
from hyperkernels.tables.header import Name


class RefittedEstimator(ExplainedEstimator):
    """A subclass has the options `group`, `warm_start` and `fixed_kernel`."""

    group: Name | None
    warm_start: bool
    fixed_kernel: bool
    _model: Any

    def _earlier(self) -> EarlierFit | None:
        """What the next fit goes on from, if anything."""
        if not (self.warm_start or self.fixed_kernel) or not hasattr(self, "_model"):
            return None
        n_rows = self._neighbours.n_distinct
        return EarlierFit(self._model, self.encoder_, n_rows, bool(self.fixed_kernel))

    def _kept_encoder(self) -> Encoder | None:
        return self.encoder_ if self.fixed_kernel and hasattr(self, "_model") else None
