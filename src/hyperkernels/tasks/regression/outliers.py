"""Telling a mistyped target from a true extreme.

A large claim or the one hit of a screen is the most important row of its table, so distance from
the others is no reason to leave a row out. That takes evidence of a misplaced decimal point: the
other rows are predicted closely, and a power of ten puts this one on the same fit.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample
from hyperkernels.data.tails import far_out
from hyperkernels.encoding.training import Training
from hyperkernels.learning.blocks import halved
from hyperkernels.learning.default_kernel import PILOT_STEPS, learn_kernel
from hyperkernels.learning.schedule import MAX_BLOCK_ROWS
from hyperkernels.runtime.arrays import Indices, Mask, Vector
from hyperkernels.runtime.remarks import warn
from hyperkernels.solvers.exact import fit_ridge
from hyperkernels.tasks.regression.transform_choice import (
    choose_powers,
    fit_transforms,
    guess_powers,
    transformed,
)
from hyperkernels.tasks.regression.typing_errors import MANY_DIGITS, Accuracy, off_the_trend

# More rows than both of these are a population. A power of ten puts some of a population on the
# fit by chance, so they are typing errors only if it puts this share of them there.
_MOST_SHARE, _MOST_ROWS, _MISTYPED_SHARE = 0.01, 3, 0.75
# Far rows are a real group if chance would set them so far apart in a feature this seldom.
_GROUP_BY_CHANCE = 1e-3
_COMPARED_ROWS = 2000
# A level of its own says nothing of a row if more than this share of all rows have one.
_ALONE_SHARE = 0.1
# A target is off the fit if its residual is this many times the largest of the others.
_IMPLAUSIBLE = 2.0
# The target rises towards a far row if at most this share of the others are predicted further.
# It takes less for a row at the end of a column, where a surge may only have begun.
_FURTHER_SHARE, _FURTHER_SHARE_AT_AN_END = 0.01, 0.1
# Fewer rows cannot show that a far target is chance, and not a narrow peak.
_TELLING_ROWS = 100
_ROWS_NAMED, _DOUBTFUL_NAMED = 200, 10


@dataclass(frozen=True, eq=False)
class Outliers:
    """The `false` rows, and the `doubtful` ones, whose targets lie far from all others.

    The doubtful rows count as true. Those that no column accounts for are the `extremes`.
    """

    false: Indices
    doubtful: Indices
    extremes: Indices

    def applied_to(self, training: Training) -> Training:
        """Without the false rows, and with the extremes marked."""
        return replace(training, extremes=training.origin[self.extremes]).without(self.false)


def find_outliers(training: Training, whole_rows: int | None = None) -> Outliers:
    """`whole_rows` is the length of the table, if `training` is only a sample of it."""
    if not np.isnan(training.targets).any():
        return _find_in_complete_targets(training, whole_rows)
    parts = [training.of_targets(places) for places in training.separate_targets()]
    found = [vars(_find_in_complete_targets(part, whole_rows)) for part in parts]
    origins = {
        kind: np.concatenate(
            [part.origin[own[kind]] for part, own in zip(parts, found, strict=True)]
        )
        for kind in found[0]
    }
    return Outliers(**{k: np.flatnonzero(np.isin(training.origin, v)) for k, v in origins.items()})


def _find_in_complete_targets(training: Training, whole_rows: int | None) -> Outliers:
    sample, layout = training.as_sample(), training.encoder.layout
    far, none = far_out(sample.targets), np.empty(0, np.intp)
    if _set_apart(sample.rows, far):
        return Outliers(none, none, none)
    most = max(_MOST_SHARE * (whole_rows or len(sample)), _MOST_ROWS)
    if far.sum() > most and np.ptp(sample.targets[far], axis=0).min() == 0:  # a cap, or a code
        return Outliers(none, none, none)
    odd = off_the_trend(sample) & ~far
    suspects = far if _set_apart(sample.rows, odd) else far | odd
    if not len(rows := np.flatnonzero(suspects)):
        return Outliers(none, none, none)
    others = sample[np.flatnonzero(~suspects)[:MAX_BLOCK_ROWS]]
    off, digits, further = _judge(sample[rows], others, layout)
    at_an_end = _at_an_end(sample.rows, suspects)
    rising = further <= np.where(at_an_end, _FURTHER_SHARE_AT_AN_END, _FURTHER_SHARE)
    # A trend may account for a surge, but not for one of a thousand times.
    unexplained = off & ~(rising & (digits < MANY_DIGITS)) & ~_in_own_level(sample.rows, suspects)
    false, is_far = unexplained & (digits > 0), far[rows]
    judged = is_far | off
    if judged.sum() > most and np.mean(digits[judged] > 0) < _MISTYPED_SHARE:
        if far.sum() > most:
            return Outliers(none, rows[is_far], none)
        false &= is_far
    extreme = is_far & unexplained & ~false & (len(sample) >= _TELLING_ROWS)
    return Outliers(rows[false], rows[is_far & off & ~false], rows[extreme])


def warn_of(outliers: Outliers, training: Training) -> None:
    """Name the rows, each by the caller's number and with its farthest target."""

    def named(rows: Indices, most: int) -> tuple[str, str]:
        given = training.given_rows(rows)
        values = training.targets[training.merged_into[given[:most]]]
        low, middle, high = np.nanquantile(
            training.targets[:_COMPARED_ROWS], [0.1, 0.5, 0.9], axis=0
        )
        distances = np.abs(values - middle) / np.where(high > low, high - low, 1)
        farthest = np.argmax(np.nan_to_num(distances, nan=-1), axis=1)
        pairs = zip(given[:most], values[np.arange(len(values)), farthest], strict=True)
        cells = ", ".join(
            f"{value:.10g} in row {training.row_numbers[row]}" for row, value in pairs
        )
        more = f" and {len(given) - most:,} more" * (len(given) > most)
        return f"{len(given):,} row{'s' * (len(given) > 1)}", cells + more

    if len(outliers.false):
        count, cells = named(outliers.false, _ROWS_NAMED)
        warn(
            f"left out {count} whose target would fit the others but for a power of ten: {cells}; "
            "to leave out none, pass keep_outliers=True or --keep-outliers"
        )
    if len(outliers.doubtful):
        count, cells = named(outliers.doubtful, _DOUBTFUL_NAMED)
        warn(
            f"kept {count} whose target lies far from all others and may be true: {cells}; "
            "such a value weighs heavily, so mend it if it is a mistake"
        )


def _set_apart(rows: Rows, marked: Mask) -> bool:
    """Whether a feature tells these rows, by Kolmogorov and Smirnov: slips fall anywhere."""
    if marked.sum() < 2:
        return False
    far, others = rows[np.flatnonzero(marked)], rows[np.flatnonzero(~marked)[:_COMPARED_ROWS]]
    columns = list(zip(far.numbers.T, others.numbers.T, strict=True))
    for own, usual in zip(far.codes.T, others.codes.T, strict=True):
        sizes = np.bincount(usual, minlength=own.max() + 1)  # a level stands for its rarity
        columns.append((sizes[own], sizes[usual]))
    distance = max((_largest_lead(*pair) for pair in columns), default=0.0)
    chance = len(columns) * scipy.stats.kstwo.sf(distance * (1 - 1 / len(others)), len(far))
    return bool(chance < _GROUP_BY_CHANCE)


def _largest_lead(first: Vector, second: Vector) -> float:
    """The largest difference between two empirical distribution functions."""
    values = np.append(first, second)
    shares = [
        np.searchsorted(np.sort(each), values, "right") / len(each) for each in (first, second)
    ]
    return float(np.abs(shares[0] - shares[1]).max())


def _judge(far: Sample, others: Sample, layout: Layout) -> tuple[Mask, Vector, Vector]:
    """Which far rows are off a fit to the others, and by what power of ten, or else 0.

    Also the share of the others that are predicted further in each one's direction.
    """
    guessed = fit_transforms(others, guess_powers(others))
    pilot = learn_kernel(halved([transformed(others, guessed)]), layout, max_steps=PILOT_STEPS)
    transforms = fit_transforms(others, choose_powers([others], pilot))
    known = transformed(others, transforms)
    fit = fit_ridge(pilot.kernel, known, pilot.noise)
    expansion, leave_one_out = fit.function, fit.held_out
    predicted = expansion(far.rows)
    off, digits, further = np.zeros(len(far), bool), np.full(len(far), np.inf), np.ones(len(far))
    for j, transform in enumerate(transforms):
        y, latent, held_out = far.targets[:, j], predicted[:, j], leave_one_out[:, j]
        residuals = known.targets[:, j] - held_out
        reach = _IMPLAUSIBLE * np.abs(residuals).max()
        above, below = y > transform.inverse(latent + reach), y < transform.inverse(latent - reach)
        wrong = above | below
        deviation = np.sqrt(np.mean(residuals**2))
        low, middle, high = (transform.inverse(latent + k * deviation) for k in (-1, 0, 1))
        accuracy = Accuracy.of(others.targets[:, j], transform.inverse(held_out))
        shifted = accuracy.shifted_digits(y, middle, (high - low) / 2)
        beyond = np.where(above, held_out[:, None] >= latent, held_out[:, None] <= latent)
        off |= wrong
        digits[wrong] = np.minimum(digits, shifted)[wrong]
        further[wrong] = np.minimum(further, beyond.mean(axis=0))[wrong]
    return off, np.where(off, digits, 0), further


def _at_an_end(rows: Rows, far: Mask) -> Mask:
    """Which far rows lie beyond the others' range in some number."""
    beyond = np.zeros(far.sum(), bool)
    for values in rows.numbers.T:
        beyond |= (values[far] < values[~far].min()) | (values[far] > values[~far].max())
    return beyond


def _in_own_level(rows: Rows, far: Mask) -> Mask:
    """Which far rows have a level that none of the others has, where few levels are so rare."""
    own = np.zeros(far.sum(), bool)
    for codes in rows.codes.T:
        sizes = np.bincount(codes[~far], minlength=codes.max() + 1)
        own |= (sizes[codes[far]] == 0) & (np.sum(sizes == 1) <= _ALONE_SHARE * len(rows))
    return own
