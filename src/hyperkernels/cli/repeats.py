"""IDs that repeat, and so tie rows together as a group does."""

from hyperkernels.cli.reading import Examples
from hyperkernels.runtime.remarks import remark
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.notation.numbers import is_filled

# Up to so many rows, or such a share of them, may just have been entered twice.
_FEW_ROWS, _FEW_SHARE = 5, 0.05
_REPEATED = (
    "rows share their --id in {}, so the model is overconfident about new subjects; "
    "pass the column that names the subject as --group"
)


def check_repeated_ids(examples: Examples) -> bool:
    """Whether IDs repeat in a table that names no group; remark on the columns that do."""
    if examples.ids is None or examples.roles.group is not None:
        return False
    columns = zip(examples.ids.names, examples.ids.columns, strict=True)
    repeated = [name for name, cells in columns if _repeats(Distinct.of(cells))]
    for name in repeated:
        remark(_REPEATED, name)
    return bool(repeated)


def _repeats(ids: Distinct) -> bool:
    """Empty cells tie no rows together, nor does one value for all."""
    sizes = ids.counts[is_filled(ids.texts)]
    return bool(len(sizes) > 1 and (sizes - 1).sum() > max(_FEW_ROWS, _FEW_SHARE * len(ids)))
