"""Making a fitted function monotone in the columns that the caller named.

Those columns stay out of the kernel's metric, so the function is nearly a sum: a term for each of
them, and a function of the others. Each term is replaced by the nearest monotone one.
"""

from dataclasses import replace

import numpy as np
import scipy

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.weights import weighted_quantile
from hyperkernels.encoding.columns.numbers import MAX_DEVIATIONS
from hyperkernels.inspection.hybrids import hybrids
from hyperkernels.model.monotone import MonotoneSum, MonotoneTerms, Pinning
from hyperkernels.runtime.arrays import Matrix, Vector
from hyperkernels.tasks.validated import Validated

_MEASURED_ROWS = 4000
# A term has so many knots at quantiles, and so many evenly spaced, which serve a long tail.
_QUANTILE_KNOTS, _EVEN_KNOTS = 33, 9
# Rows in which just one column is another row's tell the terms of correlated columns apart. They
# weigh little, so that one term may make up for what its constraint denies another.
_PROBES, _PROBE_WEIGHT = 200, 0.02
_ROUNDING = 1e-10


def made_monotone(
    fit: Validated, sample: Sample, layout: Layout, *, logits: bool = False
) -> Validated:
    """`fit`, or its monotone form. Of two classes' `logits`, the difference is monotone."""
    if not len(layout.monotone):
        return fit
    sample, n_numeric = sample[:_MEASURED_ROWS], len(layout.numbers) + len(layout.ranks)
    numeric = np.hstack([sample.rows.numbers, sample.rows.ranks])
    pinning = Pinning(layout.constrained[:n_numeric], np.median(numeric, axis=0))
    probes = _probes(sample.rows, layout)
    rows, weights = Rows.concatenate([sample.rows, probes]), sample.weights / sample.weights.sum()
    weights = np.append(weights, np.full(len(probes), _PROBE_WEIGHT / len(probes)))
    effects = fit.function(rows) - fit.function(pinning(rows))
    effects = effects - effects[:, :1] if logits else effects
    knots = [_knots(sample.rows.numbers[:, j], sample.weights) for j in layout.monotone]
    terms = _nearest_terms(rows, effects, weights, layout, knots)
    function, judged = MonotoneSum(fit.function, pinning, terms), fit.validation.rows
    scores = fit.scores + function(judged) - fit.function(judged)
    return replace(fit, function=function, scores=scores)


def _knots(values: Vector, weights: Vector) -> Vector:
    """They reach as far as any z-score can."""
    quantiles = weighted_quantile(values, weights, np.linspace(0, 1, _QUANTILE_KNOTS))
    even, distinct = np.linspace(values.min(), values.max(), _EVEN_KNOTS), np.unique(values)
    seen = distinct[
        np.searchsorted(distinct, np.append(quantiles, even)).clip(max=len(distinct) - 1)
    ]
    return np.union1d(seen, [-MAX_DEVIATIONS, MAX_DEVIATIONS])


def _probes(rows: Rows, layout: Layout) -> Rows:
    """For each monotone column, rows with its values from the least to the most, and beyond."""
    columns, probes = np.unique(layout.owners), []
    for place in layout.monotone:
        ascending = np.argsort(rows.numbers[:, place], kind="stable")
        donors = ascending[np.linspace(0, len(rows) - 1, _PROBES).round().astype(np.intp)]
        donors = np.concatenate([donors[:1], donors, donors[-1:]])
        taken = np.tile(columns == layout.numbers[place], (len(donors), 1))
        own = hybrids(rows, layout, donors, np.arange(len(donors)) % len(rows), taken)
        own.numbers[[0, -1], place] = -MAX_DEVIATIONS, MAX_DEVIATIONS
        probes.append(own)
    return Rows.concatenate(probes)


def _nearest_terms(
    rows: Rows, effects: Matrix, weights: Vector, layout: Layout, knots: list[Vector]
) -> MonotoneTerms:
    """By least squares on a ramp between each two knots, with coefficients of at least 0."""
    columns = zip(rows.numbers.T[layout.monotone], layout.directions, knots, strict=True)
    ramps = np.hstack([sign * _ramps(x, own) for x, sign, own in columns])
    means, roots = np.average(ramps, 0, weights), np.sqrt(weights)[:, None]
    design = roots * (ramps - means)
    upper = scipy.linalg.cholesky(design.T @ design + _ROUNDING * np.eye(len(means)))
    targets = scipy.linalg.solve_triangular(upper, design.T @ (roots * effects), trans="T")
    rises = np.column_stack([scipy.optimize.nnls(upper, each)[0] for each in targets.T])
    by_term = np.split(rises, np.cumsum([len(own) - 1 for own in knots])[:-1])
    heights = [
        sign * np.cumsum(np.pad(own, ((1, 0), (0, 0))), axis=0)
        for sign, own in zip(layout.directions, by_term, strict=True)
    ]
    heights[0] += np.average(effects, 0, weights) - means @ rises
    return MonotoneTerms(layout.monotone, tuple(knots), tuple(heights))


def _ramps(x: Vector, knots: Vector) -> Matrix:
    """What share of each piece between two knots lies below each x."""
    return ((x[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
