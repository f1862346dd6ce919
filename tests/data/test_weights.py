import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hyperkernels import InputError
from hyperkernels.data.weights import check_weights, weighted_quantile


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 4)), min_size=1))
def test_a_weighted_quantile_is_that_of_the_repeated_values(pairs):
    values, counts = np.array(pairs).T
    shares = [0, 0.125, 0.25, 0.5, 0.75, 1]
    expected = np.quantile(np.repeat(values, counts), shares, method="averaged_inverted_cdf")
    assert_allclose(weighted_quantile(values, counts / 10, shares), expected)
    assert_allclose(weighted_quantile(np.repeat(values, counts), None, shares), expected)


@pytest.mark.parametrize(
    ("weights", "fault"),
    [([1, -1], "negative"), ([1, np.nan], "missing"), ([0, 0], "zero"), ([1, 1, 1], "shape")],
)
def test_bad_weights_are_refused(weights, fault):
    with pytest.raises(InputError, match=fault):
        check_weights(weights, 2)
