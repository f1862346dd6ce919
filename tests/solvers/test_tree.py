import numpy as np
from numpy.testing import assert_array_equal

from hyperkernels.data.rows import Rows
from hyperkernels.kernels.metric import Metric
from hyperkernels.solvers.neighbourhoods import Neighbourhoods


def test_rounding_moves_no_row_of_a_grid_to_another_core_or_padding():
    rows = Rows.of(np.random.default_rng(0).integers(6, size=(900, 3)) / 3)
    exact, rounded = (
        Neighbourhoods.of(Metric(1 / 3 + error * np.array([1, -2, 3])), rows, 100, 250)
        for error in (0, 1e-14)
    )
    for leaf, core in enumerate(exact.cores):
        assert_array_equal(rounded.cores[leaf], core)
        assert_array_equal(rounded.padding(leaf), exact.padding(leaf))


def test_the_tree_is_balanced_and_sends_each_row_to_its_core():
    rows = Rows.of(np.random.default_rng(3).normal(size=(1000, 2)))
    parts = Neighbourhoods.of(Metric(np.ones(2)), rows, core_rows=150, size=300)
    leaves = parts.tree.leaves(rows)
    for leaf, core in enumerate(parts.cores):
        assert len(core) in (142, 143)
        assert_array_equal(np.flatnonzero(leaves == leaf), core)
        assert len({*core, *parts.padding(leaf)}) == 300
