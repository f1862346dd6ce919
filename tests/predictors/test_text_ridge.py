import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge

from hyperkernels.data.training import prepare
from hyperkernels.predictors import text_ridge


def test_it_is_ridge_regression_and_checked_rows_are_left_out(monkeypatch):
    for name, value in (("_RIDGES", (2.0,)), ("_TOLERANCE", 1e-8), ("_MAX_STEPS", 200)):
        monkeypatch.setattr(text_ridge, name, value)
    random = np.random.default_rng(0)
    texts = list(map(" ".join, random.choice(["oak", "pine", "steel", "red", "old"], (40, 6))))
    table = pd.DataFrame({"text": texts, "size": random.random(40), "shop": list("ab") * 20})
    weights = random.uniform(1, 2, 40)
    sample = prepare(table, random.normal(size=(40, 2)), weights, task="regression").as_sample()
    rows, checked = sample.rows, np.array([7, 3, 7])
    model, answers = text_ridge.TextRidge.fit(sample, (0,), checked)

    others = np.column_stack([np.ones(40), rows.numbers, rows.ranks, rows.codes == [0, 1]])
    gram = others @ others.T + (rows.texts[0].matrix() @ rows.texts[0].matrix().T).toarray()

    def exact(weights):
        return (
            KernelRidge(2.0, kernel="precomputed").fit(gram, sample.targets, weights).predict(gram)
        )

    assert_allclose(model(rows), exact(sample.weights), atol=1e-5)
    kept = sample.weights * ~np.isin(np.arange(40), checked)
    assert_allclose(answers, exact(kept)[checked], atol=1e-5)
