"""The default classification: learn two kernels, solve the candidates, and blend them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.encoding.training import Training
from hyperkernels.learning.warm_start import EarlierFit, Hyperparameters
from hyperkernels.model.blend import Blend
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.model.classification import Classification
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.link import Linked
from hyperkernels.runtime.arrays import Vector
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.classification.blend import merged
from hyperkernels.tasks.classification.kernels import learn_kernels
from hyperkernels.tasks.classification.solving import Solved, Solver

_MATRICES = 2.2
_MOST_EXACT_ROWS = 5000  # fewer than in regression, since there are several machines
_EXPERT_ROWS = 1400  # fewer than in regression, since each takes several factorisations
_COUNTLESS = 1e12  # copies of a row, of which one is not missed


def fit_classification(
    training: Training, budget: Budget, earlier: EarlierFit | None = None
) -> Classification:
    kernels = _kernels(training, budget, earlier)
    model = _with_kernels(training, kernels, budget)
    return replace(model, noise=kernels[0].noise, logistic=kernels[1].kernel)


def _kernels(
    training: Training, budget: Budget, earlier: EarlierFit | None
) -> Sequence[Hyperparameters]:
    sample, layout = training.as_sample(), training.encoder.layout
    if earlier is None:
        return learn_kernels(sample, layout, budget)
    model = earlier.model
    kept = Hyperparameters(model.kernel, model.noise), Hyperparameters(model.logistic, 0.0)
    if earlier.fixed:
        return kept
    starts = [earlier.start(each, training.encoder, len(sample)) for each in kept]
    return learn_kernels(sample, layout, budget, starts)


def _with_kernels(
    training: Training, kernels: Sequence[Hyperparameters], budget: Budget
) -> Classification:
    sample, present = training.as_sample(), training.present
    training = training.keeping_texts(kernels[0].kernel.used_features)
    if len(present) == 1:
        certain = HeldOut.of_logits(np.zeros((len(sample), 1)), sample)
        blend = Blend(np.zeros(1), None, (), 1.0, ClassPairs.everyone(1))
        return Classification(kernels[0].kernel, present, blend, {}, certain)
    budget = replace(budget, most_expert_rows=_EXPERT_ROWS)
    model = _fitted(training, kernels, budget)
    if training.group is None:
        return model
    by_rows = _fitted(training.ungrouped(), kernels, budget)
    return replace(model, known=KnownGroups(by_rows, training.group))


def _fitted(
    training: Training, kernels: Sequence[Hyperparameters], budget: Budget
) -> Classification:
    sample, present = training.as_sample(), training.present
    solver = Solver(training, _with_lone_rows_left_in(sample), kernels, budget)
    short = training.is_whole and len(sample) <= _MOST_EXACT_ROWS
    exact = short and budget.fits_exactly(len(sample), _MATRICES)
    solved = solver.exactly() if exact else solver.in_parts()
    blend, weights, leave_one_out = _blended(solved, training.class_totals()[present])
    return Classification(kernels[0].kernel, present, blend, weights, leave_one_out)


def _blended(solved: Solved, totals: Vector) -> tuple[Blend, dict[str, float], HeldOut]:
    """`totals` are the weights of the classes in the whole table."""
    entries = [solved.entry, *(each.entry for each in solved.machines)]
    checked, rivals, least_squares = solved.jury.checked, solved.jury.rivals, solved.least_squares
    shares = solved.jury.weigh_thriftily(entries, [None, *(each.costs for each in solved.machines)])
    # Rare classes have more than their share of the checked rows.
    seen = np.bincount(checked.labels, checked.weights, len(totals))
    stand_for = totals / totals.sum() * seen.sum() / seen
    shift, share = np.log(stand_for), shares[0] * solved.entry.calibration.slope
    offsets = shares @ [each.calibration.offsets for each in entries] + (1 - share) * shift
    link = replace(solved.link, offsets=solved.link.offsets + shift)

    weights = {
        f"least squares, learned kernel, {how}".removesuffix(", exact"): shares[0] * part
        for how, part in least_squares.shares.items()
    } | {each.name: weight for each, weight in zip(solved.machines, shares[1:], strict=True)}
    blend = Blend(
        offsets=offsets,
        least_squares=Linked(least_squares.function, link)
        if share or rivals.unpaired.any()
        else None,
        pairwise=merged(solved.machines, shares[1:], solved.fitted_to, len(totals)),
        share=float(share),
        pairs=rivals,
    )
    among_rivals = np.tensordot(shares, [each.logits for each in entries], 1) + shift
    own, alone = checked.labels[:, None], link(least_squares.held_out)
    gaps = (each - np.take_along_axis(each, own, 1) for each in (alone, among_rivals))
    logits = np.where(rivals.unpaired[checked.labels], *gaps)
    weighted = replace(checked, weights=checked.weights * stand_for[checked.labels])
    by_weight = {k: float(w) for k, w in sorted(weights.items(), key=lambda kw: -kw[1]) if w > 0}
    return blend, by_weight, HeldOut.of_logits(logits, weighted)


def _with_lone_rows_left_in(sample: Sample) -> Sample:
    """Without its only row a class is never predicted, which would count against every machine."""
    lone = (np.bincount(sample.labels) == 1)[sample.labels] & (sample.copies == 1)
    return replace(sample, copies=np.where(lone, _COUNTLESS, sample.copies))
