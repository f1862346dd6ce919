"""Kernels on strings and other objects, alone and in the paper's machines."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hyperkernels import InputError, KernelLearner, load
from hyperkernels.families import Explicit
from hyperkernels.kernels import Gaussian, NGrams, OnObjects
from hyperkernels.svm import HyperLagrangianSVC, HyperNuSVC, HyperNuSVR, HyperOneClassSVM, HyperSVC

RANDOM = np.random.default_rng(0)
STRINGS = ["".join(RANDOM.choice(list("abc"), size)) for size in RANDOM.integers(8, 20, 60)]
Y = np.array(["abc" in each for each in STRINGS])
KERNELS = [NGrams(1), NGrams(3), 2 * NGrams(2, 3)]
strings = st.lists(st.text("aA 語", max_size=12), min_size=1, max_size=6)


@given(strings, strings)
def test_the_spectrum_kernel_counts_pairs_of_equal_runs(x, y):
    def runs(text):
        return [text[k : k + size] for size in (2, 3) for k in range(len(text) - size + 1)]

    def pairs(first, second):
        return sum(a == b for a in runs(first) for b in runs(second))

    counted = OnObjects(pairs)
    assert_allclose(NGrams(2, 3, normalise=False)(x, y), counted(x, y))
    lengths = np.sqrt(np.outer(counted.diag(x), counted.diag(y))).clip(1)
    assert_allclose(NGrams(2, 3)(x, y), counted(x, y) / lengths)


@pytest.mark.filterwarnings("ignore:the model underfits")
@pytest.mark.parametrize("expansion", ["series", "pivots"])
@pytest.mark.parametrize(
    "machine", [HyperSVC, HyperNuSVC, HyperLagrangianSVC, HyperNuSVR, HyperOneClassSVM]
)
def test_strings_give_the_answers_of_precomputed_matrices(machine, expansion, tmp_path):
    items, matrices = np.arange(60)[:, None], [kernel(STRINGS) for kernel in KERNELS]
    expected = machine(hyperkernel=Explicit(matrices), expansion=expansion).fit(items[:40], Y[:40])
    model = machine(hyperkernel=Explicit(KERNELS), expansion=expansion).fit(STRINGS[:40], Y[:40])
    model.save(tmp_path / "model.npz")
    method = "predict" if machine is HyperNuSVR else "decision_function"
    for new in (STRINGS[40:], pd.Series(STRINGS[40:]), pd.DataFrame({"text": STRINGS[40:]})):
        answers = getattr(load(tmp_path / "model.npz"), method)(new)
        assert_allclose(answers, getattr(expected, method)(items[40:]), atol=1e-4)


def test_graphs_as_matrices_of_any_size_under_the_users_functions():
    graphs = [np.triu(RANDOM.random((n, n)) < 0.5, 1) for n in RANDOM.integers(4, 9, 50)]
    edges = np.array([graph.sum() for graph in graphs], float)
    family = Explicit(
        [
            OnObjects(lambda a, b: np.exp(-((a.sum() - b.sum()) ** 2) / 200)),
            OnObjects(lambda a, b: a[0, 1] == b[0, 1]),
        ]
    )
    learner = KernelLearner(hyperkernel=family, task="regression").fit(graphs, edges)
    assert learner.weights_[0] > 20 * learner.weights_[1]
    features = learner.transform(graphs)
    assert_allclose(features @ features.T, learner.kernel_(graphs), atol=1e-5)
    model = HyperNuSVR(hyperkernel=family, expansion="series", C=100).fit(graphs[:40], edges[:40])
    assert model.score(graphs[40:], edges[40:]) > 0.9


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: NGrams()(["abc", None]), "takes strings, not None"),
        (lambda: NGrams()("abc"), "give a list"),
        (lambda: NGrams()(pd.DataFrame({"a": ["x"], "b": ["y"]})), "one column"),
        (lambda: NGrams(3, 2), "at least 3"),
        (lambda: NGrams() + Gaussian(), "others numbers"),
        (lambda: Explicit([NGrams(), Gaussian()]), "others numbers"),
        (lambda: OnObjects(lambda a, b: None)([1, 2]), "one number"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
