import numpy as np

from hyperkernels.encoding.duplicates import _scramble


def test_the_order_of_rows_rests_on_splitmix64_whatever_the_version_of_pandas():
    states = np.array([0, 0x9E3779B97F4A7C15], np.uint64)
    assert _scramble(states).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]
