import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.evaluation.baselines import Problem, boosting
from hyperkernels.tables.parsing import typed_table
from hyperkernels.tables.table import Table

RANDOM = np.random.default_rng(0)


def boosted(frame, y, n, **kinds):
    table = typed_table(Table.of(frame))
    columns = [Column(name, kind) for name, kind in kinds.items()]
    known, new = table.take(slice(n)), table.take(slice(n, None))
    return boosting(Problem.of(columns, known, new, y[:n, None], False))[:, 0]


def test_boosting_gets_missing_values_and_categories_as_they_are_and_no_group():
    level, x = RANDOM.integers(3, size=120), RANDOM.normal(size=120)
    x[::3] = np.nan
    y = np.nan_to_num(x, nan=5) + 3 * (level == 1)
    frame = pd.DataFrame({"level": np.array(list("abc"))[level], "x": x, "who": y.round()})
    plain = np.column_stack([level, x])
    with threadpool_limits(1):
        trees = HistGradientBoostingRegressor(categorical_features=[0]).fit(plain[:90], y[:90])
        expected = trees.predict(plain[90:])
    assert_allclose(boosted(frame, y, 90, level="category", x="number", who="group"), expected)


def test_boosting_reads_text():
    good = RANDOM.integers(2, size=130)
    notes = [f"order {k} was {['awful', 'splendid'][each]}" for k, each in enumerate(good)]
    found = boosted(pd.DataFrame({"note": notes}), good * 1.0, 100, note="text")
    assert r2_score(good[100:], found) > 0.9


def test_boosting_takes_more_levels_than_its_trees_do():
    level = np.arange(1800) % 300
    y = RANDOM.normal(size=300)[level]
    found = boosted(pd.DataFrame({"shop": [f"s{k}" for k in level]}), y, 1500, shop="category")
    assert r2_score(y[1500:], found) > 0.8
