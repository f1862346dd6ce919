"""Telling a mistyped target from a true extreme.

A target is left out only if everything speaks against it: the tail of the others does not lead up
to it, few rows share its fate, its columns do not account for it, and a fit to the rest rules it
out. Leaving out a true extreme loses the most telling row; keeping a false one is warned of.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.tails import far_out
from hyperkernels.data.training import Training
from hyperkernels.default.blocks import MAX_SINGLE_BLOCK, halved
from hyperkernels.default.kernel import PILOT_STEPS, learn_kernel
from hyperkernels.default.regression import transform_choice
from hyperkernels.predictors.ridge import Variance, fit_ridge, row_noise
from hyperkernels.runtime.arrays import Indices, Mask, Vector
from hyperkernels.runtime.remarks import warn

# More rows than both of these are a population, and not slips of the hand.
_MOST_SHARE, _MOST_ROWS = 0.01, 3
# Far rows are a real group if chance would set them so far apart in a feature this seldom.
_GROUP_BY_CHANCE = 1e-3
_COMPARED_ROWS = 2000
# The target rises towards a far row if at most this share of the others, divided among the far
# rows, are predicted further its way. At the end of a column, further by a typical residual.
_FURTHER_SHARE = 0.01
# A level of its own says nothing of a row if more than this share of all rows have one.
_ALONE_SHARE = 0.1
# A target is ruled out if its residual is this many times the largest of the others.
_IMPLAUSIBLE = 4.0
# A few runs show little of what a target can do, and the one that stands out may be the discovery.
# Below this many rows the factor grows as a cube, to 500 at 20 rows; a lesser miss is only named.
_TELLING_ROWS = 100
_ROWS_NAMED, _DOUBTFUL_NAMED = 200, 10


@dataclass(frozen=True, eq=False)
class Outliers:
    """Rows whose targets lie far from all others: the `false` ones, and the `doubtful`."""

    false: Indices
    doubtful: Indices


def find_outliers(training: Training, whole_rows: int | None = None) -> Outliers:
    """`whole_rows` is the length of the table, if `training` is only a sample of it."""
    sample, layout = training.as_sample(), training.encoder.layout
    far = far_out(sample.targets)
    rows, none = np.flatnonzero(far), np.empty(0, np.intp)
    if len(rows) == 0:
        return Outliers(none, none)
    others = sample[np.flatnonzero(~far)[:_COMPARED_ROWS]]
    if _set_apart(sample.rows[rows], others.rows):
        return Outliers(none, none)
    if len(rows) > max(_MOST_SHARE * (whole_rows or len(sample)), _MOST_ROWS):
        one_value = np.ptp(sample.targets[rows], axis=0).min() == 0  # a cap, or a code for missing
        return Outliers(none, none if one_value else rows)
    at_an_end = _at_an_end(sample.rows, far)
    excess, accounted_for = _judge(sample[rows], at_an_end, others[:MAX_SINGLE_BLOCK], layout)
    accounted_for |= _in_own_level(sample.rows, far) | _led_up_to(sample, far)
    demanded = max(_TELLING_ROWS / len(sample), 1.0) ** 3
    false = (excess > demanded) & ~accounted_for
    return Outliers(rows[false], rows[(excess > 1) & ~false])


def warn_of(outliers: Outliers, training: Training) -> None:
    """Name the rows, each by the caller's number and with its farthest target."""

    def named(rows: Indices, most: int) -> tuple[str, str]:
        given = training.given_rows(rows)
        values = training.targets[training.merged_into[given[:most]]]
        low, middle, high = np.quantile(training.targets[:_COMPARED_ROWS], [0.1, 0.5, 0.9], axis=0)
        farthest = np.argmax(np.abs(values - middle) / np.where(high > low, high - low, 1), axis=1)
        pairs = zip(given[:most], values[np.arange(len(values)), farthest], strict=True)
        cells = ", ".join(
            f"{value:.10g} in row {training.row_numbers[row]}" for row, value in pairs
        )
        more = f" and {len(given) - most:,} more" * (len(given) > most)
        return f"{len(given):,} row{'s' * (len(given) > 1)}", cells + more

    if len(outliers.false):
        count, cells = named(outliers.false, _ROWS_NAMED)
        warn(
            f"left out {count} whose target lies too far from all others to be right: {cells}; "
            "to leave out none, pass keep_outliers=True or --keep-outliers"
        )
    if len(outliers.doubtful):
        count, cells = named(outliers.doubtful, _DOUBTFUL_NAMED)
        warn(
            f"kept {count} whose target lies far from all others and may be true: {cells}; "
            "such a value weighs heavily, so mend it if it is a mistake"
        )


def _set_apart(far: Rows, others: Rows) -> bool:
    """Whether some feature marks the far rows, by Kolmogorov and Smirnov: slips fall anywhere."""
    columns = list(zip(far.numbers.T, others.numbers.T, strict=True))
    for own, usual in zip(far.codes.T, others.codes.T, strict=True):
        sizes = np.bincount(usual, minlength=own.max() + 1)  # a level stands for its rarity
        columns.append((sizes[own], sizes[usual]))
    distance = max((_largest_lead(*pair) for pair in columns), default=0.0)
    chance = len(columns) * scipy.stats.kstwo.sf(distance * (1 - 1 / len(others)), len(far))
    return len(far) > 1 and bool(chance < _GROUP_BY_CHANCE)


def _largest_lead(first: Vector, second: Vector) -> float:
    """The largest difference between two empirical distribution functions."""
    values = np.append(first, second)
    shares = [
        np.searchsorted(np.sort(each), values, "right") / len(each) for each in (first, second)
    ]
    return float(np.abs(shares[0] - shares[1]).max())


def _judge(far: Sample, at_an_end: Mask, others: Sample, layout: Layout) -> tuple[Vector, Mask]:
    """Each far row's residual over the most that is plausible, and if a fit sees a reason for it.

    It does if the target rises towards the row, or if the row is less like the others than any of
    them is.
    """
    pilot_transforms = transform_choice.fit_transforms(
        others, transform_choice.guess_powers(others)
    )
    pilot = learn_kernel(
        halved([transform_choice.transformed(others, pilot_transforms)]),
        layout,
        max_steps=PILOT_STEPS,
    )
    transforms = transform_choice.fit_transforms(
        others, transform_choice.choose_powers([others], pilot)
    )
    known = transform_choice.transformed(others, transforms)
    expansion, leave_one_out = fit_ridge(pilot.kernel, known, pilot.noise)
    predicted = expansion(far.rows)
    pairs = zip(transforms, far.targets.T, strict=True)
    residuals = np.column_stack([transform(y) for transform, y in pairs]) - predicted
    plausible = _IMPLAUSIBLE * np.abs(known.targets - leave_one_out).max(axis=0)
    excess = np.abs(residuals) / np.maximum(plausible, 1e-150)

    worst = np.abs(residuals).argmax(axis=1)
    own, signs = (each[np.arange(len(far)), worst] for each in (predicted, np.sign(residuals)))
    leeway = (
        at_an_end * transform_choice.root_mean_square(known.targets - leave_one_out, known)[worst]
    )
    further = np.mean(signs * (leave_one_out[:, worst] - own) > leeway, axis=0)
    variance = Variance(pilot.kernel, known.rows, row_noise(pilot.noise, known.weights))
    unfamiliar = variance(far.rows) > variance.leave_one_out(known.copies).max()
    return excess.max(axis=1), unfamiliar | (further <= _FURTHER_SHARE / len(far))


def _at_an_end(rows: Rows, far: Mask) -> Mask:
    """Which far rows lie beyond the others' range in some number."""
    beyond = np.zeros(far.sum(), bool)
    for values in rows.numbers.T:
        beyond |= (values[far] < values[~far].min()) | (values[far] > values[~far].max())
    return beyond


def _led_up_to(sample: Sample, far: Mask) -> Mask:
    """Which far rows lie just past the end of a column at which the others' targets peak."""
    usual, own = sample[~far], sample[far]
    least, most = usual.rows.numbers.min(axis=0), usual.rows.numbers.max(axis=0)
    led = np.zeros(len(own), bool)
    for targets, extremes in zip(usual.targets.T, own.targets.T, strict=True):
        for sign in (1, -1):
            peak = np.argmax(sign * targets)
            there = usual.rows.numbers[peak]
            past = (own.rows.numbers > there) & (there == most)
            past |= (own.rows.numbers < there) & (there == least)
            led |= past.any(axis=1) & (sign * extremes > sign * targets[peak])
    return led


def _in_own_level(rows: Rows, far: Mask) -> Mask:
    """Which far rows have a level that none of the others has, where few levels are so rare."""
    own = np.zeros(far.sum(), bool)
    for codes in rows.codes.T:
        sizes = np.bincount(codes[~far], minlength=codes.max() + 1)
        own |= (sizes[codes[far]] == 0) & (np.sum(sizes == 1) <= _ALONE_SHARE * len(rows))
    return own
