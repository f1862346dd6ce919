"""What a search needs to know of the runs so far, beyond the regression of their targets."""

from dataclasses import dataclass

from hyperkernels.data.rows import Rows
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.runtime.arrays import Mask, Matrix
from hyperkernels.storage.registry import storable


@storable("Unfinished")
@dataclass(frozen=True, eq=False)
class Unfinished:
    """Runs without a result: they failed, or are under way.

    encoder: that of the fit, with the levels that only these `rows` have.
    settings: theirs in the columns that were constant at fit; shape (len(rows), constants).
    started: which were marked as failed or under way. One with an empty result may be a mere plan.
    """

    encoder: Encoder
    rows: Rows
    settings: Matrix
    started: Mask


@storable("Hits")
@dataclass(frozen=True, eq=False)
class Hits:
    """The `rows` whose `targets`, shape (len(rows), q), lie far beyond all others."""

    rows: Rows
    targets: Matrix
