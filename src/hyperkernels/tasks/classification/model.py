"""The default classification: learn two kernels, solve the candidates, and blend them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyperkernels.data.sample import Sample
from hyperkernels.encoding.training import Training
from hyperkernels.learning.embedding.training import Loss
from hyperkernels.learning.hyperparameters import Hyperparameters
from hyperkernels.learning.warm_start import EarlierFit
from hyperkernels.model.blend import Blend
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.model.classification import Classification
from hyperkernels.model.embedding import Floats
from hyperkernels.model.groups import KnownGroups
from hyperkernels.model.held_out import HeldOut
from hyperkernels.model.link import Linked
from hyperkernels.model.unknowns import Unknowns
from hyperkernels.runtime.arrays import Indices, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.solvers.budget import Budget
from hyperkernels.tasks.calibration import LogLoss
from hyperkernels.tasks.classification.blend import merged, passes
from hyperkernels.tasks.classification.candidates import SQUARES_NAME
from hyperkernels.tasks.classification.kernels import learn_kernels
from hyperkernels.tasks.classification.recall import fit_recall
from hyperkernels.tasks.classification.solving import FittedMachines, MachineFitter
from hyperkernels.tasks.embedding import stack_with_embedding
from hyperkernels.tasks.monotone import made_monotone
from hyperkernels.tasks.selection import Option, select
from hyperkernels.tasks.stacking import LabelStacker
from hyperkernels.tasks.validated import Validated

# The prior variance of the logarithm of what tempering takes from the weight of a class.
_TOTAL_VARIANCE = 0.02


def fit_classification(
    training: Training, budget: Budget, earlier: EarlierFit | None = None
) -> Classification:
    if len(training.encoder.layout.monotone) and len(training.classes) > 2:
        raise InputError(
            f"monotonic_cst needs two classes, and the target has {len(training.classes)}; join "
            "classes, or use regression if they have an order"
        )
    kernels = _kernels(training, budget, earlier)
    model = _with_kernels(training, kernels, budget)
    first, totals = kernels[0], _class_totals(training, kernels[0])
    rows, layout = training.keeping_texts(first.kernel.used_features).rows, training.encoder.layout
    return replace(
        model,
        noise=first.noise,
        logistic=kernels[1].kernel,
        tempering=first.tempering,
        optimisms=(first.optimism, kernels[1].optimism),
        cross_fitted=bool(first.folds),
        unknowns=Unknowns.of(first.kernel, rows, training.weights, layout),
        base_rates=totals / totals.sum(),
    )


def _kernels(
    training: Training, budget: Budget, earlier: EarlierFit | None
) -> Sequence[Hyperparameters]:
    sample, layout = training.as_sample(), training.encoder.layout
    if earlier is None:
        return learn_kernels(sample, layout, budget)
    model = earlier.model
    first = Hyperparameters(
        kernel=model.kernel,
        noise=model.noise,
        tempering=model.tempering,
        optimism=model.optimisms[0],
    )
    kept = first, replace(first, kernel=model.logistic, noise=0.0, optimism=model.optimisms[1])
    if earlier.fixed and earlier.cross_fitted:  # only the kernels of folds can judge such a kernel
        pairs = zip(kept, learn_kernels(sample, layout, budget), strict=True)
        return [replace(each, folds=fresh.folds) for each, fresh in pairs]
    if earlier.fixed:
        return [earlier.kept(each, len(sample)) for each in kept]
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
    budget = budget.for_several_solves()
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
    named, values = _named_shares(fitted, shares), [each.values for each in scores]
    shares = shares * fitted.stacker.moderation(np.tensordot(shares, values, 1))

    # Rare classes have more than their share of the validation rows, which the logits undo.
    totals = _class_totals(training, kernels[0])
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
    stacked = fitted.stacker.left_out(np.tensordot(shares, values, 1)).T + shift
    own = validation.labels[:, None]
    gaps = (each - np.take_along_axis(each, own, 1) for each in (link(squares.held_out), stacked))
    fit = replace(
        Validated.of(squares),
        function=blend,
        validation=replace(validation, weights=validation.weights * stand_for[validation.labels]),
        scores=np.where(pairs.unpaired[validation.labels], *gaps),
    )
    sample, layout = kernels[0].weighted(squares.sample), training.encoder.layout
    loss, fit = _log_loss(sample, totals), made_monotone(fit, sample, layout, logits=True)
    fit = stack_with_embedding(fit, sample, layout, kernels[0].kernel, loss, LabelStacker, budget)
    named = {name: (1 - fit.share) * share for name, share in named.items()}
    named["learned embedding"] = fit.share
    named = {
        name: named[name] for name in sorted(named, key=lambda each: -named[each]) if named[name]
    }
    held_out = HeldOut.of_logits(fit.scores, fit.validation)
    recalls = layout.group is None and not len(layout.monotone)
    recall = fit_recall(training, fit) if recalls else None
    return Classification(
        kernels[0].kernel, training.present, fit.function, named, held_out, recall=recall
    )


def _log_loss(sample: Sample, totals: Vector) -> Loss:
    """For logits that suit a table with these class `totals`, of which `sample` may be a part."""
    own = np.bincount(sample.labels, sample.weights, len(totals))
    shift = np.log(own / totals)[:, None]

    def gradient(at: Indices, outputs: Floats) -> Matrix:
        log_loss = LogLoss(sample.labels[at], sample.weights[at])
        return log_loss.gradient(log_loss(outputs.T.astype(np.float64) + shift)[1]).T

    return Loss(gradient, np.log(totals / totals.mean()))


def _class_totals(training: Training, learned: Hyperparameters) -> Vector:
    """The weight of each class that is present, with as much of the tempering undone as is safe.

    Weights that differ between classes are kept. But a few heavy rows must not decide a total.
    """
    sample = training.as_sample()
    whole, squares, tempered = (
        np.bincount(sample.labels, each)
        for each in (sample.weights, sample.weights**2, learned.weighted(sample).weights)
    )
    variances = squares / whole**2 - 1 / np.bincount(sample.labels)  # of the totals' logarithms
    doubt = variances / (variances + _TOTAL_VARIANCE)
    return training.class_totals()[training.present] * (tempered / whole) ** doubt


def _named_shares(fitted: FittedMachines, shares: Vector) -> dict[str, float]:
    parts = fitted.least_squares.shares
    of_solvers = {f"{SQUARES_NAME}, {how}": part for how, part in parts.items()}
    named = {key: shares[0] * part for key, part in (of_solvers or {SQUARES_NAME: 1.0}).items()}
    named.update(zip((each.name for each in fitted.pairwise), shares[1:], strict=True))
    return {name: float(share) for name, share in named.items()}
