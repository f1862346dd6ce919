"""Every family gives a true kernel on rows that it has not seen, or refuses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperkernels import InputError
from hyperkernels.design import PrincipalComponentKernel
from hyperkernels.families import ARD, Explicit, Harmonic, PowerSeries, TranslationInvariant
from hyperkernels.kernels import Gaussian, Polynomial
from hyperkernels.kernels.separable import PROFILES
from hyperkernels.papers.hyperkernel.families.linear import PivotSpan, SeriesSpan
from hyperkernels.papers.hyperkernel.families.power_series import NAMED_SERIES

X = np.random.default_rng(0).normal(size=(10, 2))
FAMILIES = {
    "ard": ARD(),
    "harmonic": Harmonic(),
    "explicit": Explicit([Polynomial(2), Gaussian()]),
    "signed explicit": Explicit([Polynomial(3), Gaussian()]),
    "signed series": PowerSeries([1, 1, 1], base=Polynomial(1)),
    **{name: PowerSeries(name) for name in NAMED_SERIES},
    **{name: TranslationInvariant(name) for name in PROFILES},
}
SERIES_ONLY = ("damped_oscillator", "signed explicit", "signed series")
CASES = [(name, "series") for name in FAMILIES]
CASES += [(name, "pivots") for name in FAMILIES if name not in SERIES_ONLY]


def span_of(family, x, expansion):
    family = family.adapted(x, expansion)
    if expansion == "pivots":
        return PivotSpan(family, x, 8, 1.0)
    return SeriesSpan(family, x, 8, 1.0, fix_total=False)


@pytest.mark.parametrize(("name", "expansion"), CASES)
@given(seed=st.integers(0, 2**32), width=st.integers(1, 5), reach=st.sampled_from([0.1, 1, 10]))
def test_the_kernel_is_symmetric_and_positive_semidefinite(name, expansion, seed, width, reach):
    rng = np.random.default_rng(seed)
    units = rng.lognormal(size=width)
    span = span_of(FAMILIES[name], rng.normal(size=(8, width)) * units, expansion)
    weights = rng.dirichlet(np.full(len(span.start), 0.2))
    gram = span.kernel(weights)(rng.normal(size=(20, width)) * units * reach)

    np.testing.assert_allclose(gram, gram.T, rtol=0, atol=1e-13 * gram.max())
    assert np.linalg.eigvalsh(gram)[0] >= -1e-12 * np.trace(gram)


@pytest.mark.parametrize("name", SERIES_ONLY)
def test_pivots_refuse_a_kernel_that_goes_negative(name):
    with pytest.raises(InputError, match="expansion='series'"):
        span_of(FAMILIES[name], X, "pivots")


@pytest.mark.parametrize("width", [1e-2, 1, 1e2])
@pytest.mark.parametrize(
    "profile",
    [
        lambda t: 1.0 * (t < 1),
        lambda t: np.cos(np.minimum(t, np.pi / 2)),
        lambda t: np.exp(-(t**2.2)),
    ],
)
def test_a_profile_whose_transform_goes_negative_is_refused(profile, width):
    with pytest.raises(InputError, match="Fourier transform"):
        TranslationInvariant(lambda t: profile(t / width))


@pytest.mark.parametrize("profile", [*PROFILES.values(), np.sinc, lambda t: (1 + t) ** -0.5])
def test_a_valid_profile_is_accepted(profile):
    assert TranslationInvariant(profile).base is profile


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ARD(lambda_h=1), "below 1"),
        (lambda: Harmonic(lambda_h=0), "positive"),
        (lambda: ARD(sigma=-1), "negative"),
        (lambda: ARD(sigma=[1, 2, 3]), "3 values and the rows have 2 columns"),
        (lambda: PowerSeries("tan"), "exp, sinh"),
        (lambda: PowerSeries([0, 0]), "all 0"),
        (lambda: PowerSeries("log", base=Gaussian()), "base kernel below 1"),
        (lambda: Harmonic(base=PrincipalComponentKernel()), "PrincipalComponentKernel is not"),
        (lambda: TranslationInvariant("box"), "gaussian, exponential"),
        (lambda: TranslationInvariant(Gaussian()), "function of one distance"),
        (lambda: TranslationInvariant(lambda t: 1 / t), "finite values"),
        (lambda: TranslationInvariant(scales=[1], coefficients=[1, 1]), "2 coefficients for 1"),
        (lambda: Explicit([]), "one or more"),
        (lambda: Explicit(["rbf"]), "not a kernel"),
        (lambda: Explicit([Gaussian(), lambda x, y: -x @ y.T]), "kernel 1 of Explicit"),
        (lambda: PowerSeries(base=1e30 * Polynomial()), "overflows"),
    ],
)
def test_a_mistaken_option_is_named(make, message):
    with pytest.raises(InputError, match=message):
        span_of(make(), X, "series")
