import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from hyperkernels import InputError
from hyperkernels.design import (
    Bumps,
    Correlation,
    PrincipalComponentKernel,
    Ramps,
    Rectangles,
    Sampler,
    design_kernel,
)

T = np.linspace(0, 1, 401)
OUTLINES = {
    Rectangles: lambda u: 1.0 * (u < 1),
    Ramps: lambda u: np.clip(1 - u, 0, None),
    Bumps: lambda u: np.clip(1 - u * u, 0, None) ** 3,
}


@pytest.mark.parametrize(
    "prior",
    [
        Rectangles(),
        Rectangles(stats.uniform(0, 7)),
        Rectangles(stats.Uniform(a=0, b=0.5)),
        Correlation(lambda x, y: 1 - np.maximum(x, y)),
    ],
)
def test_rectangles_give_the_closed_form(prior):
    kernel = design_kernel(prior)
    assert_allclose(kernel.profile(T), np.cos(np.pi * T / 2), atol=1e-5)
    assert_allclose(kernel.eigenvalues[:5], 4 / (np.arange(1, 10, 2) * np.pi) ** 2, rtol=3e-4)
    assert kernel.explained == pytest.approx(8 / np.pi**2, rel=1e-4)


def test_the_closed_form_kernel_is_the_designed_one():
    x = np.random.default_rng(0).normal(size=(40, 3))
    distances = np.linalg.norm(x[:, None] - x, axis=2)
    expected = np.where(distances < 2.5, np.cos(np.pi * distances / 5), 0)
    exact, designed = PrincipalComponentKernel(2.5), design_kernel(Rectangles(), width=2.5)
    assert_allclose(exact(x), expected, rtol=1e-9)
    assert_allclose(designed(x), expected, atol=1e-5)
    assert_allclose(exact.eigenvalues[:5], designed.eigenvalues[:5], rtol=1e-3)
    assert exact.explained == pytest.approx(designed.explained, rel=1e-3)


def test_an_exponential_reach_gives_a_bessel_function_in_the_priors_units():
    # r = exp(−max(x, y)) turns the eigenproblem into Bessel's equation in exp(−x/2).
    distances = np.linspace(0, 30, 200)
    z = special.jn_zeros(0, 1) * np.exp(-distances / 6)
    expected = z * special.j1(z)
    kernel = design_kernel(Rectangles(stats.expon(scale=3)))
    assert_allclose(kernel(distances[:, None], [[0]])[:, 0], expected / expected[0], atol=5e-3)


def test_a_sampler_and_its_correlation_give_the_same_kernel():
    # ψ(t) = exp(−at) with a ~ Gamma(3) has E[ψ(x) ψ(y)] = (1 + x + y)⁻³.
    sampled = design_kernel(Sampler(lambda t, rng: np.exp(-rng.gamma(3) * t)))
    exact = design_kernel(Correlation(lambda x, y: (1 + x + y) ** -3))
    assert_allclose(sampled.profile(T), exact.profile(T), atol=0.01)
    assert_allclose(sampled.eigenvalues[:2], exact.eigenvalues[:2], rtol=0.03)


@pytest.mark.parametrize("kind", OUTLINES)
def test_no_other_shape_approximates_sampled_local_functions_better(kind):
    reach = stats.beta(2, 2)
    functions = OUTLINES[kind](T / reach.rvs((8000, 1), random_state=0))

    energy, products = np.sum(functions**2), functions.T @ functions

    def unexplained(shape):
        return 1 - shape @ products @ shape / (shape @ shape) / energy

    kernel = design_kernel(kind(reach))
    outlines = [
        *OUTLINES.values(),
        lambda u: np.exp(-u),
        lambda u: np.exp(-(u**2)),
        PrincipalComponentKernel().profile,
    ]
    rivals = [outline(T / width) for outline in outlines for width in np.geomspace(0.1, 2, 40)]
    rivals += [kernel.profile(T) + a * np.cos(k * T) for a in (-0.03, 0.03) for k in range(12)]
    assert unexplained(kernel.profile(T)) < min(map(unexplained, rivals))
    assert unexplained(kernel.profile(T)) == pytest.approx(1 - kernel.explained, abs=0.005)


@given(a=st.floats(0.3, 8), b=st.floats(0.3, 8), kind=st.sampled_from(list(OUTLINES)))
def test_decreasing_local_functions_give_a_profile_that_falls_from_one_to_zero(a, b, kind):
    kernel = design_kernel(kind(stats.beta(a, b)))
    profile = kernel.profile(T)
    assert (profile[0], profile[-1]) == (pytest.approx(1), 0)
    assert np.diff(profile).max() < 1e-12
    assert np.diff(kernel.eigenvalues).max() <= 0


def test_a_single_local_function_is_its_own_design():
    kernel = design_kernel(Sampler(lambda t, rng: -3 * np.sin(np.pi * t), n_draws=1))
    assert_allclose(kernel.profile(T), np.sin(np.pi * T), atol=1e-4)
    assert kernel.explained == pytest.approx(1)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        (Correlation(lambda x, y: 0), "zero everywhere"),
        (Sampler(lambda t, rng: 0 * t, n_draws=5), "zero everywhere"),
        (Correlation(lambda x, y: np.where(x + y > 1.5, np.nan, 1)), "NaN or infinity"),
        (Sampler(lambda t, rng: np.where(t == 0.5, np.inf, t), n_draws=5), "infinity at t = 0.5"),
        (Correlation(lambda x, y: 1 - x), r"not symmetric: r\(0, 1\) = 1, but r\(1, 0\) = 0"),
        (Correlation(np.maximum), "negative eigenvalue"),
        (Correlation(lambda x, y: -x * y), "negative eigenvalue"),
        (Correlation(lambda x, y: x == y), "prefers no shape"),
        (Correlation(lambda x, y: 1 - max(x, y)), "np.maximum"),
        (Sampler(lambda t, rng: 1.0), "one value for each point"),
        (Sampler(lambda t, rng: t, n_draws=0), "n_draws"),
        (Rectangles(stats.norm()), "positive distance"),
        (Rectangles(stats.beta(-1, 1)), "positive distance"),
        (Ramps(stats.beta), "with its parameters"),
        (Bumps(0.5), "SciPy distribution"),
        (np.minimum, "not a prior"),
    ],
)
def test_a_prior_that_yields_nothing_is_refused(prior, cause):
    with pytest.raises(InputError, match=cause):
        design_kernel(prior)
