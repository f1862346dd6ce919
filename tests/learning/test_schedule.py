import numpy as np
import pytest

from hyperkernels import HyperkernelRegressor
from hyperkernels.learning.schedule import Schedule


def test_one_more_row_hardly_changes_the_schedule():
    schedules = [Schedule.of(n) for n in range(1, 3000)]
    assert np.abs(np.diff([each.block_rows for each in schedules])).max() == 1
    assert np.abs(np.diff([each.total_rows for each in schedules])).max() <= 4
    assert np.diff([each.adam_share for each in schedules]).max() < 0.003


@pytest.mark.parametrize(("n_rows", "n_series"), [(1000, 0), (1050, 2)])
def test_adam_and_its_series_begin_past_one_block(n_rows, n_series):
    random = np.random.default_rng(0)
    x = random.normal(size=(n_rows + 500, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]
    model = HyperkernelRegressor().fit(x[500:], y[500:] + 0.2 * random.normal(size=n_rows))
    assert len(model.kernel_.kernel.more) == n_series
    assert model.score(x[:500], y[:500]) > 0.97
