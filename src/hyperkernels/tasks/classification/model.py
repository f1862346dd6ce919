"""The default classification: learn two kernels, solve the candidates, and blend them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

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
from hyperkernels.tasks.classification.blend import merged, passes
from hyperkernels.tasks.classification.kernels import learn_kernels
from hyperkernels.tasks.classification.solving import FittedMachines, MachineFitter
from hyperkernels.tasks.selection import Option, select

_EXPERT_ROWS = 1400  # fewer than in regression, since each takes several factorisations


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
    fitted = MachineFitter(training, kernels, budget).fit()
    scores = [fitted.scores, *(each.scores for each in fitted.pairwise)]
    shares = select(fitted.stacker, scores, [Option((0,)), *passes(fitted.pairwise, 1)])
    validation, pairs, squares = fitted.stacker.validation, fitted.pairs, fitted.least_squares

    # Rare classes have more than their share of the validation rows, which the logits undo.
    totals = training.class_totals()[training.present]
    seen = np.bincount(validation.labels, validation.weights, len(totals))
    stand_for = totals / totals.sum() * seen.sum() / seen
    shift = np.log(stand_for)
    link = replace(fitted.link, offsets=fitted.link.offsets + shift)
    blend = Blend(
        offsets=shares @ [each.offsets for each in scores] + (1 - shares[0]) * shift,
        least_squares=Linked(squares.function, link) if shares[0] or pairs.unpaired.any() else None,
        pairwise=merged(fitted.pairwise, shares[1:], fitted.fitted_to, len(totals)),
        share=float(shares[0]),
        pairs=pairs,
    )

    # A class that is not paired with a row's own has only the logit of least squares.
    stacked = np.tensordot(shares, [each.values for each in scores], 1).T + shift
    own = validation.labels[:, None]
    gaps = (each - np.take_along_axis(each, own, 1) for each in (link(squares.held_out), stacked))
    held_out = HeldOut.of_logits(
        np.where(pairs.unpaired[validation.labels], *gaps),
        replace(validation, weights=validation.weights * stand_for[validation.labels]),
    )
    named = _named_shares(fitted, shares)
    return Classification(kernels[0].kernel, training.present, blend, named, held_out)


def _named_shares(fitted: FittedMachines, shares: Vector) -> dict[str, float]:
    """Of the machines in use, the heaviest first."""
    name = "least squares, learned kernel"
    of_solvers = {f"{name}, {how}": part for how, part in fitted.least_squares.shares.items()}
    named = {key: shares[0] * part for key, part in (of_solvers or {name: 1.0}).items()}
    named.update(zip((each.name for each in fitted.pairwise), shares[1:], strict=True))
    heaviest_first = sorted(named, key=lambda key: -named[key])
    return {key: float(named[key]) for key in heaviest_first if named[key] > 0}
