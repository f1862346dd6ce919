"""Every likelihood with every solver, against a generalised linear model of scikit-learn.

The kernel is linear, so that each solver's basis spans the same functions as the model's.
"""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.svm import LinearSVC

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.partitions import PartitionedTraining, Partitions
from hyperkernels.encoding.training import prepare
from hyperkernels.kernels import Polynomial
from hyperkernels.kernels.metric import Metric
from hyperkernels.learning.qualities.evidence import Evidence
from hyperkernels.learning.qualities.laplace import laplace_evidence
from hyperkernels.learning.qualities.likelihood import LikelihoodEvidence
from hyperkernels.likelihoods.bernoulli import Bernoulli
from hyperkernels.likelihoods.censored import Censored
from hyperkernels.likelihoods.gaussian import GAUSSIAN
from hyperkernels.likelihoods.poisson import Poisson
from hyperkernels.likelihoods.squared_hinge import SQUARED_HINGE
from hyperkernels.solvers.base import Machine, Source
from hyperkernels.solvers.budget import Budget
from hyperkernels.solvers.exact import ExactSolver
from hyperkernels.solvers.linear import LinearSolver
from hyperkernels.solvers.local_experts import LocalSolver, Regions
from hyperkernels.solvers.neighbourhoods import Neighbourhoods
from hyperkernels.solvers.nystrom import NystromSolver

N, RIDGE = 150, 2.0
RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(N, 3)), RANDOM.normal(size=(20, 3))
LATENT, EXPOSURES = X @ [0.8, -0.5, 0] + 0.3, RANDOM.uniform(0.5, 3, N)
SIGNS = np.sign(LATENT + RANDOM.logistic(size=N))
KERNEL = Polynomial(1, scale=1.0)  # 1 + x·x'
BERNOULLI, OVERDISPERSED, CENSORED = Bernoulli(centred=False), Poisson(0.4), Censored(0.8)
POISSON = Poisson()
TARGETS = {
    GAUSSIAN: LATENT + RANDOM.normal(size=N),
    BERNOULLI: SIGNS,
    SQUARED_HINGE: SIGNS,
    POISSON: RANDOM.poisson(EXPOSURES * np.exp(LATENT)).astype(float),
}
# The logarithms of times, which are seen only between two limits that vary from row to row.
TRUE_VALUES, LOWEST, HIGHEST = TARGETS[GAUSSIAN], *(RANDOM.normal([[-1.5], [1]], 0.2, (2, N)))
SIDES = (TRUE_VALUES > HIGHEST).astype(np.int8) - (TRUE_VALUES < LOWEST)
TARGETS |= {OVERDISPERSED: TARGETS[POISSON], CENSORED: TRUE_VALUES.clip(LOWEST, HIGHEST)}
BASE = Sample(Rows.of(X), X[:, :1], RANDOM.uniform(0.5, 2, N), np.ones(N), np.zeros(N, np.intp))


def sample_of(likelihood):
    offsets = np.log(EXPOSURES) if isinstance(likelihood, Poisson) else None
    sides = SIDES[:, None] if likelihood is CENSORED else None
    return replace(BASE, targets=TARGETS[likelihood][:, None], offsets=offsets, sides=sides)


def log_probabilities(likelihood, sample, latent):
    """By SciPy's own distributions, for the models that scikit-learn lacks."""
    y = sample.targets[:, 0]
    if likelihood.name == "Poisson":
        size, means = 1 / likelihood.dispersion, np.exp(latent + sample.offsets)
        return scipy.stats.nbinom.logpmf(y, size, size / (size + means))
    times = scipy.stats.lognorm(np.sqrt(likelihood.noise), scale=np.exp(latent))
    exact = times.logpdf(np.exp(y)) + y
    return np.choose(
        sample.sides[:, 0] + 1, [times.logcdf(np.exp(y)), exact, times.logsf(np.exp(y))]
    )


def most_probable(likelihood, sample, x, intercept):
    """A negative binomial GLM, or a log-normal survival model."""
    intercept = likelihood.intercept(sample.observed) if intercept is None else intercept
    design = np.insert(sample.rows.numbers, 0, 1, axis=1)

    def loss(slopes):
        fit = sample.weights @ log_probabilities(likelihood, sample, intercept + design @ slopes)
        return RIDGE * slopes @ slopes / 2 - fit

    best = scipy.optimize.minimize(loss, np.zeros(4), jac="3-point").x
    return intercept + np.insert(x, 0, 1, axis=1) @ best


def peer(likelihood, sample, x, intercept=None):
    """The latent values at `x` of the model that is fitted to `sample`."""
    if likelihood in (OVERDISPERSED, CENSORED):
        return most_probable(likelihood, sample, x, intercept)
    y, weights = sample.targets[:, 0], sample.weights
    options = {"fit_intercept": False, "tol": 1e-10}
    if likelihood is POISSON:  # a count with an exposure is a rate with a weight
        intercept = POISSON.intercept(sample.observed) if intercept is None else intercept
        expected = np.exp(sample.offsets + intercept)
        y, weights = y / expected, weights * expected
    model = {
        GAUSSIAN: Ridge(RIDGE, **options),
        BERNOULLI: LogisticRegression(C=1 / RIDGE, **options),
        SQUARED_HINGE: LinearSVC(C=0.5 / RIDGE, **options),
        POISSON: PoissonRegressor(alpha=RIDGE / weights.sum(), **options),
    }[likelihood]
    model.fit(np.insert(sample.rows.numbers, 0, 1, axis=1), y, sample_weight=weights)
    return np.insert(x, 0, 1, axis=1) @ np.ravel(model.coef_) + (intercept or 0.0)


def local_solver(sample):
    """Three experts, each padded with all the other rows."""
    neighbourhoods = Neighbourhoods.of(Metric(np.ones(3)), sample.rows, N // 3, N)
    return LocalSolver(Regions(sample, neighbourhoods, Budget(10**9, RANDOM)), ExactSolver())


SOLVERS = {
    "exact": lambda sample: ExactSolver(),
    "Nyström": lambda sample: NystromSolver(sample.rows[:4]),
    "local experts": local_solver,
    "linear": lambda sample: LinearSolver((), ridges=(RIDGE,), tolerance=1e-8),
}
every_likelihood = pytest.mark.parametrize("likelihood", TARGETS, ids=lambda each: each.name)
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def fitted(solver, likelihood, sample, rows):
    machine = Machine(KERNEL, likelihood, RIDGE, tolerance=1e-9)
    return SOLVERS[solver](sample).fit(machine, Source(sample), Holdout.of(sample, rows))


@every_solver
@every_likelihood
def test_the_function_is_that_of_the_linear_model(likelihood, solver):
    sample = sample_of(likelihood)
    function = fitted(solver, likelihood, sample, np.arange(5)).function
    assert_allclose(function(Rows.of(NEW))[:, 0], peer(likelihood, sample, NEW), atol=1e-4)


@every_solver
@every_likelihood
def test_a_held_out_score_is_near_that_of_a_fit_without_the_row(likelihood, solver):
    sample, rows = sample_of(likelihood), np.array([3, 40, 77, 149])
    held_out = fitted(solver, likelihood, sample, rows).held_out[:, 0]
    # The linear solver leaves out all of these few rows at once.
    others = [np.delete(np.arange(N), rows if solver == "linear" else row) for row in rows]
    refits = np.ravel(
        [peer(likelihood, sample[k], X[[row]]) for k, row in zip(others, rows, strict=True)]
    )
    change = peer(likelihood, sample, X[rows]) - refits
    allowed = 1e-3 if likelihood is GAUSSIAN else 0.15
    assert np.linalg.norm(held_out - refits) < allowed * np.linalg.norm(change)


@every_solver
@every_likelihood
def test_a_group_is_answered_without_its_fold(likelihood, solver):
    sample = replace(sample_of(likelihood), groups=np.arange(N) // 6)
    held_out, refits = fitted(solver, likelihood, sample, None).held_out[:, 0], np.empty(N)
    for fold in range(5):
        inside = sample.groups % 5 == fold
        refits[inside] = peer(likelihood, sample[~inside], X[inside])
    # On landmarks a fold is one Newton step from the whole fit.
    allowed = 1e-3 if likelihood is GAUSSIAN else 0.25 if solver == "Nyström" else 1e-3
    change = peer(likelihood, sample, X) - refits
    assert np.linalg.norm(held_out - refits) < allowed * np.linalg.norm(change)


@every_likelihood
def test_landmarks_reach_the_fit_to_all_parts_from_the_mode_of_some_rows(likelihood):
    sample = sample_of(likelihood)
    parts = sample[:100], sample[100:]
    source = Source(parts[0], sum_over_all=lambda work: work(parts[0]) + work(parts[1]))
    machine, holdout = Machine(KERNEL, likelihood, RIDGE), Holdout.of(parts[0])
    found = NystromSolver(sample.rows[:4]).fit(machine, source, holdout).function(Rows.of(NEW))
    whole, some = (peer(likelihood, each, NEW) for each in (sample, parts[0]))
    assert np.linalg.norm(found[:, 0] - whole) < 0.25 * np.linalg.norm(some - whole)


def on_dask(likelihood, **options):
    """A source that has two thirds of the rows at hand, and all the rows as it encodes them."""
    sample, has_labels = sample_of(likelihood), TARGETS[likelihood] is SIGNS
    table = pd.DataFrame(X, columns=list("abc")).assign(site=[f"s{k // 6:02}" for k in range(N)])
    features = list(table.columns if options else "abc")
    table = table.assign(y=TARGETS[likelihood], exposure=EXPOSURES, weight=sample.weights)
    if likelihood is CENSORED:
        table["y"] = np.char.add(np.array(["", ">", "<"])[SIDES], TARGETS[CENSORED].astype(str))
    frame, task = dd.from_pandas(table, npartitions=4), "regression"
    y = frame[["y", "exposure"] if likelihood.name == "Poisson" else "y"]
    if has_labels:
        y, task = y > 0, "classification"

    def coded(part):
        if likelihood.name == "Poisson":
            return replace(part, targets=part.targets[:, :1], offsets=np.log(part.targets[:, 1]))
        return replace(part, targets=2.0 * part.labels[:, None] - 1) if has_labels else part

    partitions = Partitions.of(frame[features], y, frame["weight"], task)
    drawn = partitions.sample(100, np.random.default_rng(0))
    training = prepare(drawn.frame, drawn.y, drawn.weights, task=task, **options)
    training = partitions.represented_by(training, drawn, np.empty(0, np.intp))
    assert isinstance(training, PartitionedTraining)
    rows, weights = training.encoder.encode(table[features]), sample.weights / training.unit_weight
    return Source(training.as_sample(), coded, training.sum), replace(
        sample, rows=rows, weights=weights
    )


@every_likelihood
def test_landmarks_reach_the_fit_to_all_partitions_on_dask(likelihood):
    source, sample = on_dask(likelihood)
    machine, holdout = Machine(KERNEL, likelihood, RIDGE), Holdout.of(source.sample)
    found = NystromSolver(sample.rows[:4]).fit(machine, source, holdout).function(sample.rows)
    at_hand, x = source.coded(source.sample), sample.rows.numbers
    # The intercept is fixed before the pass over the partitions, which is one Newton step.
    intercept = likelihood.intercept(at_hand.observed) if likelihood.name == "Poisson" else None
    whole, some = (peer(likelihood, each, x, intercept) for each in (sample, at_hand))
    allowed = 1e-3 if likelihood is GAUSSIAN else 0.25
    assert np.linalg.norm(found[:, 0] - whole) < allowed * np.linalg.norm(some - whole)


def test_on_dask_a_group_is_answered_without_its_fold_in_any_partition():
    source, sample = on_dask(GAUSSIAN, group="site")
    machine, holdout = Machine(KERNEL, GAUSSIAN, RIDGE), Holdout.of(source.sample)
    held_out = NystromSolver(sample.rows[:4]).fit(machine, source, holdout).held_out[:, 0]
    for fold in range(5):
        others, inside = sample.rows.codes[:, 0] % 5 != fold, source.sample.groups % 5 == fold
        expected = peer(GAUSSIAN, sample[others], source.sample.rows.numbers[inside])
        assert_allclose(held_out[inside], expected, atol=1e-4)


@every_solver
def test_of_several_copies_of_a_row_only_one_is_left_out(solver):
    thrice = replace(sample_of(GAUSSIAN), weights=np.full(N, 3.0), copies=np.full(N, 3.0))
    twice = replace(thrice, weights=np.where(np.arange(N) == 7, 2.0, 3.0))
    (held_out,) = fitted(solver, GAUSSIAN, thrice, np.array([7])).held_out
    assert held_out == pytest.approx(peer(GAUSSIAN, twice, X[[7]]), abs=1e-4)


@pytest.mark.parametrize(
    "likelihood",
    [GAUSSIAN, BERNOULLI, POISSON, OVERDISPERSED, CENSORED],
    ids=lambda each: each.name,
)
def test_the_derivatives_and_the_evidences_gradient_are_finite_differences(likelihood):
    observed, latent, step = sample_of(likelihood).observed, LATENT[:, None], 1e-5
    above, below = (likelihood.terms(observed, latent + each) for each in (step, -step))
    slopes = [(a - b) / (2 * step) for a, b in zip(above, below, strict=True)]
    _, *derivatives = likelihood.terms(observed, latent)
    for found, slope in zip(
        [*derivatives, likelihood.curvature_slope(observed, latent)], slopes, strict=True
    ):
        assert_allclose(slope, found, atol=1e-6)

    def evidence(gram):
        return laplace_evidence(gram, likelihood, observed, None, 1e-12)

    gram, change = KERNEL(X) ** 2 / 9, np.exp(-np.abs(X[:, :1] - X[:, 0]))
    slope = (evidence(gram + step * change).value - evidence(gram - step * change).value) / 2 / step
    assert np.vdot(evidence(gram).double_gradient, change) / 2 == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("likelihood", [OVERDISPERSED, CENSORED], ids=lambda each: each.name)
def test_the_noise_of_a_likelihood_is_learned_by_its_whole_log_probability(likelihood):
    sample, family, gram = sample_of(likelihood), type(likelihood), KERNEL(X) ** 2 / 9
    observed, latent = sample.observed, LATENT[:, None]
    whole = likelihood.terms(observed, latent).loss + likelihood.normaliser(observed)
    constant = np.log(2 * np.pi) / 2 * (SIDES == 0) * (likelihood is CENSORED)
    assert_allclose(whole[:, 0] + constant, -log_probabilities(likelihood, sample, LATENT))

    def score(param):
        return LikelihoodEvidence(sample, family, 0.5, 1e-12)(gram.copy(), np.array([param]))

    slope = (score(1.001).value - score(0.999).value) / 0.002
    assert score(1.0).params_gradient[0] == pytest.approx(slope, rel=1e-4)


def test_laplaces_evidence_is_exact_for_a_gaussian():
    sample, gram = sample_of(GAUSSIAN), KERNEL(X)
    exact = Evidence(sample.targets, sample.weights)
    value = exact(gram.copy(), exact._params_of(1.0)).value + np.log(sample.weights).sum() / 2
    assert laplace_evidence(gram, GAUSSIAN, sample.observed, None, 0).value == pytest.approx(
        value, rel=1e-5
    )
