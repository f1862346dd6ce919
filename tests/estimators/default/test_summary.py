import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.metrics import mean_absolute_error

from hyperkernels import HyperkernelClassifier, HyperkernelDetector, HyperkernelRegressor

X = pd.DataFrame({"<i>x</i>": np.random.default_rng(0).normal(size=30), "<u>same</u>": 1.0})
Y = np.sin(X["<i>x</i>"])


def test_a_fitted_model_says_how_good_it_is_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    model = HyperkernelRegressor().fit(X, Y)
    html = model._repr_mimebundle_()["text/html"]
    assert html == model._repr_html_()
    assert f"the mean misses by {mean_absolute_error(Y, 0 * Y + Y.mean()):.4g}" in html
    assert "optimistic" in html
    with config_context(display="text"):
        assert model._repr_mimebundle_() == {"text/plain": "HyperkernelRegressor()"}
        assert not hasattr(model, "_repr_html_")


@pytest.mark.parametrize("model", [HyperkernelClassifier(), HyperkernelDetector()], ids=repr)
def test_names_stay_text_and_an_unfitted_model_keeps_its_diagram(model):
    assert "sk-top-container" in model._repr_mimebundle_()["text/html"]
    html = model.fit(X, np.where(Y > 0, "<s>up</s>", "<s>down</s>"))._repr_html_()
    assert "&lt;i&gt;x&lt;/i&gt;" in html
    assert not any(tag in html for tag in ("<i>", "<u>", "<s>", "<script"))
