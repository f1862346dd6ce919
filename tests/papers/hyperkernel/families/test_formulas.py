"""Each family's Gram matrix and penalty on 6 rows, against an H written from its formula."""

import itertools
import math

import numpy as np
import pytest
from scipy.interpolate import BSpline

from hyperkernels.families import ARD, Explicit, Harmonic, PowerSeries, TranslationInvariant
from hyperkernels.kernels import Gaussian, Polynomial
from hyperkernels.papers.hyperkernel.families import linear
from hyperkernels.papers.hyperkernel.families.linear import PivotSpan, SeriesSpan
from hyperkernels.papers.hyperkernel.families.spread import inverse_spreads

X = np.random.default_rng(0).normal(size=(6, 2))
PAIRS = list(itertools.product(X, X))
SIGMA, SCALES, RATES, WEIGHTS = (0.3, 0.8), (0.3, 1, 2), (0.5, 1.5), (0.5, 0.2, 0.3)
CUBIC = BSpline.basis_element([-2, -1, 0, 1, 2])


def gaussian(pair):
    return math.exp(-sum((pair[0] - pair[1]) ** 2) / 2)


def power_series(name, function, height=1.0):
    return (
        PowerSeries(name, base=height * Gaussian()),
        lambda p, q: function(height**2 * gaussian(p) * gaussian(q)),
    )


def ard(p, q):
    return math.prod(
        0.4 / (1 - 0.6 * math.exp(-SIGMA[j] * ((p[0] - p[1])[j] ** 2 + (q[0] - q[1])[j] ** 2)))
        for j in range(2)
    )


def translation_invariant(base, phi):
    def k(s, pair):
        return math.prod(phi(s * RATES[j] * abs(pair[0][j] - pair[1][j])) for j in range(2))

    return (
        TranslationInvariant(base, scales=SCALES, coefficients=WEIGHTS, rates=RATES),
        lambda p, q: sum(c * k(s, p) * k(s, q) for c, s in zip(WEIGHTS, SCALES, strict=True)),
    )


def explicit(p, q):
    return 0.1 * (p[0] @ p[1] + 1) ** 2 * (q[0] @ q[1] + 1) ** 2 + 2 * gaussian(p) * gaussian(q)


FAMILIES = {
    "exp": power_series("exp", math.exp),
    "sinh": power_series("sinh", math.sinh),
    "cosh": power_series("cosh", math.cosh),
    "arctanh": power_series("arctanh", math.atanh, 0.8),
    "log": power_series("log", lambda t: -math.log(1 - t), 0.8),
    "own coefficients": power_series([1, 0, 2, 3], lambda t: 1 + 2 * t**2 + 3 * t**3),
    "harmonic": (
        Harmonic(lambda_h=0.7, base=Gaussian()),
        lambda p, q: 0.3 / (1 - 0.7 * gaussian(p) * gaussian(q)),
    ),
    "ard": (ARD(sigma=SIGMA), ard),
    "gaussian": translation_invariant("gaussian", lambda t: math.exp(-t * t)),
    "exponential": translation_invariant("exponential", lambda t: math.exp(-t)),
    "linear": translation_invariant("linear_bspline", lambda t: max(1 - t, 0)),
    "cubic": translation_invariant("cubic_bspline", lambda t: CUBIC(t) / CUBIC(0) * (t < 2)),
    "own profile": translation_invariant(lambda t: 5 / (1 + t * t), lambda t: 1 / (1 + t * t)),
    "explicit": (Explicit([Polynomial(2), Gaussian()], coefficients=[0.1, 2]), explicit),
}
SERIES_ONLY = {
    "oscillator": translation_invariant(
        "damped_oscillator", lambda t: math.exp(-t) * math.cos(2 * t)
    ),
    "linear kernel": (
        Explicit([Polynomial(1, offset=0)]),
        lambda p, q: (p[0] @ p[1]) * (q[0] @ q[1]),
    ),
}


def hypergram(formula):
    return np.array([[formula(p, q) for q in PAIRS] for p in PAIRS])


@pytest.mark.parametrize("name", FAMILIES)
def test_pivots_give_the_gram_matrix_and_norm_of_the_formula(name):
    family, formula = FAMILIES[name]
    family, h = family.adapted(X, "pivots"), hypergram(formula)
    span = PivotSpan(family, X, 36, 1.0)
    described = family.describe(X, X).reshape(-1, 36)
    chosen = [np.abs(described.T - pivot).sum(axis=1).argmin() for pivot in span.terms.index.T]
    beta = np.random.default_rng(1).dirichlet(np.ones(len(chosen)))
    among = h[np.ix_(chosen, chosen)]

    np.testing.assert_allclose(span.gram(beta)[0].ravel(), h[:, chosen] @ beta, atol=1e-12)
    np.testing.assert_allclose(span.kernel(beta)(X).ravel(), h[:, chosen] @ beta, atol=1e-12)
    assert span.penalty(beta)[0] == pytest.approx(np.sqrt(beta @ among @ beta))
    residual = h - h[:, chosen] @ np.linalg.solve(among, h[chosen])
    assert residual.diagonal().max() <= 1.01e-6 * h.max()


@pytest.mark.parametrize("name", FAMILIES | SERIES_ONLY)
def test_the_series_gives_the_gram_matrix_and_norm_of_the_formula(name):
    """k = Σ β_P h(P, ·) has θ_n = c_n Σ β_P k_n(P), and the squared norm β'Hβ."""
    family, formula = (FAMILIES | SERIES_ONLY)[name]
    h, tolerance = hypergram(formula), 5e-3 if name == "ard" else 1e-8  # ARD's terms are a sample
    span = SeriesSpan(family.adapted(X, "series"), X, 2048, 1.0, fix_total=False)
    beta = np.random.default_rng(1).uniform(size=36)
    theta = span.terms(X, X) @ beta / span.hypergram.diagonal()

    np.testing.assert_allclose(span.gram(theta)[0].ravel(), h @ beta, rtol=tolerance)
    assert span.penalty(theta)[0] == pytest.approx(beta @ h @ beta, rel=tolerance)


def test_the_default_ard_has_the_papers_widths():
    x = np.random.default_rng(0).lognormal(size=(40, 3)) * [1, 1e6, 1e-6]
    differences = np.abs([a - b for a, b in itertools.combinations(x, 2)])
    q = np.quantile(differences, 0.9, axis=0, method="inverted_cdf")
    np.testing.assert_allclose(ARD().adapted(x, "pivots").sigma, 1 / (50 * q**2))


def test_a_nearly_constant_column_is_as_wide_as_its_rare_differences():
    x = np.full((100, 2), 7.0)
    x[0, 0] = 11
    np.testing.assert_allclose(inverse_spreads(x), [0.25, 0])


def test_terms_that_are_not_kept_give_the_same_values(monkeypatch):
    x = np.random.default_rng(0).normal(size=(100, 2))
    kept = SeriesSpan(Harmonic(base=Gaussian()), x, 4, 1.0, fix_total=False)
    monkeypatch.setattr(linear, "MAX_CACHED_BYTES", 30_000)
    partly = SeriesSpan(Harmonic(base=Gaussian()), x, 4, 1.0, fix_total=False)
    (gram, pull_back), (other, other_pull_back) = kept.gram(kept.start), partly.gram(kept.start)

    np.testing.assert_allclose(gram, kept.kernel(kept.start)(x))
    np.testing.assert_array_equal(other, gram)
    np.testing.assert_allclose(pull_back(gram), kept.terms(x, x) @ gram.ravel())
    np.testing.assert_array_equal(other_pull_back(gram), pull_back(gram))
