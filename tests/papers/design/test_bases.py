"""Designed shapes among the library's other kernels and hyperkernels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import make_moons

from hyperkernels import InputError, load
from hyperkernels.design import (
    Gaussian,
    PrincipalComponentKernel,
    Rectangles,
    Sampler,
    design_kernel,
)
from hyperkernels.families import Explicit, Harmonic, TranslationInvariant
from hyperkernels.kernels.separable import Separable
from hyperkernels.svm import HyperSVC


def test_the_cosine_convolved_with_itself_is_bohmans_window():
    base = PrincipalComponentKernel().as_base()
    u = np.linspace(0, 1, 100)
    bohman = (1 - u) * np.cos(np.pi * u) + np.sin(np.pi * u) / np.pi
    assert_allclose(base(base.radius * u), bohman, atol=2e-3)
    assert base(1.0) == pytest.approx(1 / np.e, abs=0.01)


@given(seed=st.integers(0, 999), columns=st.integers(1, 4), rate=st.floats(0.01, 10))
def test_the_base_of_any_shape_is_positive_definite(seed, columns, rate):
    rough = Sampler(lambda t, rng: rng.normal(size=len(t)).cumsum(), n_draws=2, random_state=seed)
    base = TranslationInvariant(design_kernel(rough).as_base()).base
    x = np.random.default_rng(seed).normal(size=(80, columns))
    assert np.linalg.eigvalsh(Separable(base, np.full(columns, rate))(x))[0] > -1e-10


@pytest.mark.parametrize("kernel", [PrincipalComponentKernel(), design_kernel(Rectangles())])
def test_an_indefinite_kernel_is_refused_by_name(kernel):
    plane = np.random.default_rng(0).uniform(0, 2, size=(400, 2))
    assert np.linalg.eigvalsh(kernel(plane))[0] < -0.01
    with pytest.raises(InputError, match=f"Explicit needs .* {type(kernel).__name__} is not"):
        Explicit([Gaussian(), kernel])
    with pytest.raises(InputError, match=f"Harmonic needs .* {type(kernel).__name__} is not"):
        Harmonic(base=kernel)
    assert not (Gaussian() + 2 * kernel).positive_definite


def test_a_profile_without_the_convolution_is_no_base():
    with pytest.raises(InputError, match="not positive semidefinite"):
        TranslationInvariant(PrincipalComponentKernel().profile)


@pytest.mark.parametrize("expansion", ["series", "pivots"])
def test_the_prior_gives_the_shape_and_the_labels_give_the_scales(expansion, tmp_path):
    x, y = make_moons(400, noise=0.15, random_state=0)
    family = TranslationInvariant(design_kernel(Sampler(lambda t, rng: t < rng.random())).as_base())
    model = HyperSVC(hyperkernel=family, expansion=expansion).fit(x[:100], y[:100])
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.score(x[100:], y[100:]) > 0.95
    assert_allclose(loaded.decision_function(x), model.decision_function(x), rtol=1e-12)
