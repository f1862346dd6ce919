"""IDs that repeat, and so tie rows together as a group does."""

from hyperkernels.cli.reading import Examples
from hyperkernels.encoding.checks.subjects import NEW_SUBJECTS
from hyperkernels.runtime.remarks import remark
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.notation.numbers import is_filled

# Up to so many rows, or such a share of them, may just have been entered twice.
_FEW_ROWS, _FEW_SHARE = 5, 0.05
_REPEATED = (
    f"rows share their --id in {{}}, so the model is overconfident about {NEW_SUBJECTS}; "
    "pass the column that names the subject as --group"
)


def remark_on_repeated_ids(examples: Examples) -> None:
    """Of a table that names no group. Empty cells tie nothing, nor does one value for all."""
    if examples.ids is None or examples.roles.group is not None:
        return
    for name, cells in zip(examples.ids.names, examples.ids.columns, strict=True):
        distinct = Distinct.of(cells)
        sizes = distinct.counts[is_filled(distinct.texts)]
        if len(sizes) > 1 and (sizes - 1).sum() > max(_FEW_ROWS, _FEW_SHARE * len(distinct)):
            remark(_REPEATED, name)
