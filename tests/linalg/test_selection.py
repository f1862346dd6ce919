import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hyperkernels.linalg.selection import among_least, ascending

RANDOM = np.random.default_rng(0)
TIED = RANDOM.integers(6, size=200) / 7
JITTERED = TIED + 1e-13 * RANDOM.normal(size=200)


@pytest.mark.parametrize("count", [1, 50, 199, 200])
def test_of_distances_that_differ_only_by_rounding_the_earlier_come_first(count):
    order = np.argsort(TIED, kind="stable")
    assert_array_equal(ascending(JITTERED), order)
    assert_array_equal(np.flatnonzero(among_least(JITTERED, count)), np.sort(order[:count]))


def test_a_small_true_difference_counts():
    distances = np.array([1 + 1e-8, 1.0, np.inf])
    assert ascending(distances).tolist() == [1, 0, 2]
    assert among_least(distances, 1).tolist() == [False, True, False]
