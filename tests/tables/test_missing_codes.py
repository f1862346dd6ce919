"""The quick look that spares most columns the search for codes."""

from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperkernels.tables import missing_codes

CODES = [-9999, -999, -99, -9, -1, 97, 98, 99, 999, 9999]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    least=st.integers(-50, 50),
    span=st.sampled_from([3, 12, 40, 100, 1000]),
    n_rows=st.sampled_from([30, 300, 12_000]),
    codes=st.lists(st.sampled_from(CODES), max_size=8),
)
def test_it_misses_no_code_that_the_search_finds(least, span, n_rows, codes):
    values = np.append(least + np.random.default_rng(0).integers(span, size=n_rows), 2 * codes)
    with patch.object(missing_codes, "_may_have_gap", return_value=True):
        searched = missing_codes.suspected_codes(values.astype(float))
    assert missing_codes.suspected_codes(values.astype(float)) == searched
