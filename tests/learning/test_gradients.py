"""The objective's gradient against finite differences, for every span and every quality."""

import numpy as np
import pyarrow as pa
import pytest

from hyperkernels import quality
from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.columns.text import NGramEncoder
from hyperkernels.families import ARD, Explicit, Harmonic, PowerSeries, TranslationInvariant
from hyperkernels.kernels import Gaussian, Polynomial
from hyperkernels.learning.default_span import DefaultSpan
from hyperkernels.learning.objective import Objective
from hyperkernels.learning.prior import DefaultPrior, ExtendedPrior
from hyperkernels.learning.qualities.regression import SeparateNoiseEvidence, SharedNoiseEvidence
from hyperkernels.papers.hyperkernel.families.linear import PivotSpan, SeriesSpan
from hyperkernels.papers.hyperkernel.families.unit_height import UnitHeight
from hyperkernels.quality import RegularisedRisk

N = 40  # more than one band of a linear span
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 3))
TARGETS = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1]]) + RNG.normal(size=(N, 2)) / 3
CLASSES = np.digitize(TARGETS[:, 0], [-0.4, 0.4])
WEIGHTS = RNG.uniform(1, 3, N)
BLOCK = Sample(Rows.of(X), TARGETS, WEIGHTS, np.where(CLASSES, 1.0, WEIGHTS), 0 * CLASSES)
STEP = 1e-5

FAMILIES = [
    ARD(sigma=0.5),
    Harmonic(),
    PowerSeries(),
    TranslationInvariant("exponential"),
    Explicit([Gaussian(), Polynomial(2, scale=0.2)]),
]


def vectors(letters):
    texts = pa.array(map("".join, np.random.default_rng(3).choice(list(letters), (N, 8))))
    return NGramEncoder.fit(texts, 100).vectors(texts)


def default_span(more=0, texts=(), **options):
    codes = np.random.default_rng(1).integers(3, size=(N, 1), dtype=np.int32)
    rows = Rows(X, np.argsort(np.argsort(X, axis=0), axis=0) * (3 / N), codes, texts)
    layout = Layout(np.arange(3), np.arange(3), np.array([3]), 6, 4 + np.arange(len(texts)))
    prior = DefaultPrior(rows, layout, **options)
    metric = prior.kernel(prior.start).metric
    return DefaultSpan(rows, ExtendedPrior(prior, metric, 0.5, more) if more else prior)


SPANS = {
    "default": lambda: default_span(mixed=False),
    "default, mixed": lambda: default_span(mixed=True),
    "default, screened": lambda: default_span(features=np.arange(7) % 3 != 1),
    "default, three series": lambda: default_span(more=2, mixed=True),
    "default, with texts": lambda: default_span(more=1, texts=(vectors("ab c"), vectors("CO("))),
    "default, unit height": lambda: UnitHeight(default_span(), WEIGHTS),
}
for family in FAMILIES:
    SPANS[f"{type(family).__name__} pivots"] = lambda family=family: PivotSpan(
        family.adapted(X, "pivots"), X, 5, 1.0
    )
    SPANS[f"{type(family).__name__} series"] = lambda family=family: SeriesSpan(
        family.adapted(X, "series"), X, 5, 1.0, fix_total=False
    )

QUALITIES = {
    "evidence": lambda: quality.Evidence(TARGETS, WEIGHTS, WEIGHTS),
    "shared noise": lambda: SharedNoiseEvidence(BLOCK),
    "separate noises": lambda: SeparateNoiseEvidence(BLOCK),
    "logistic": lambda: quality.LogisticEvidence(CLASSES > 1, WEIGHTS),
    "logistic, three classes": lambda: quality.LogisticEvidence(
        CLASSES, WEIGHTS, scale=4, centred=True
    ),
    "leave-one-out": lambda: quality.LeaveOneOut(TARGETS, WEIGHTS),
    "alignment": lambda: quality.Alignment(TARGETS, WEIGHTS),
    "centred alignment": lambda: quality.CentredAlignment(TARGETS, WEIGHTS),
    "inverse alignment": lambda: quality.InverseAlignment(TARGETS, WEIGHTS),
    "C-SVM": lambda: RegularisedRisk.of_classes(quality.CSVM(C=3), CLASSES),
    "nu-SVM": lambda: RegularisedRisk.of_classes(quality.NuSVM(nu=0.5), CLASSES > 1),
    "Lagrangian": lambda: RegularisedRisk.of_classes(quality.LagrangianSVM(), CLASSES),
    "one-class": lambda: RegularisedRisk.of_targets(quality.OneClassSVM(), np.ones(N)),
    "nu-regression": lambda: RegularisedRisk.of_targets(quality.NuSVR(), TARGETS),
}


@pytest.mark.parametrize("scorer", QUALITIES)
@pytest.mark.parametrize("span", SPANS)
def test_the_gradient_is_the_slope_of_the_value(span, scorer):
    block, rng = (SPANS[span](), QUALITIES[scorer]()), np.random.default_rng(2)
    # Once without the penalty, whose slope could hide an error in a small quality's.
    for objective in Objective([block], 0), Objective([block], 1):
        params = objective.start + rng.uniform(0.05, 0.3, len(objective.start))
        gradient, direction = objective(params).gradient, rng.normal(size=len(params))
        ahead, behind = (objective(params + sign * STEP * direction).value for sign in (1, -1))
        error = (ahead - behind) / (2 * STEP) - gradient @ direction
        assert abs(error) <= 1e-4 * np.linalg.norm(gradient)
