"""Where all candidates cannot be fitted to all rows and classes, a trial on some picks a few."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from hyperkernels.data.holdout import Holdout
from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import subsample
from hyperkernels.linalg.selection import ascending
from hyperkernels.model.class_pairs import ClassPairs
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.solvers.one_vs_one import OneVsOne
from hyperkernels.tasks.classification.candidates import Candidate, fit_candidates
from hyperkernels.tasks.classification.pairing import FEW_CLASSES
from hyperkernels.tasks.selection import Option, select
from hyperkernels.tasks.stacking import LabelStacker

_TRIAL_ROWS = 1000


def trial_sample(sample: Sample, distances: Matrix, most_rows: int) -> Sample:
    """Some rows of the largest class and of those nearest to it, with labels from 0 on."""
    sizes = np.bincount(sample.labels, minlength=len(distances))
    near = ascending(np.where(sizes > 0, distances[sizes.argmax()], np.inf))
    part = sample[np.isin(sample.labels, near[:FEW_CLASSES])]
    part = part[np.sort(subsample(part.labels, min(_TRIAL_ROWS, most_rows)))]
    return replace(part, labels=np.unique(part.labels, return_inverse=True)[1])


def select_by_trial(
    candidates: Sequence[Candidate], options: Sequence[Option], most: int, trial: Sample
) -> list[Candidate]:
    """The candidates that are selected on the rows of the `trial`; none, if it has one class."""
    if not (candidates and trial.labels.any()):
        return []
    pairs = ClassPairs.everyone(trial.labels.max() + 1)
    stacker = LabelStacker(trial)
    fits = fit_candidates(candidates, OneVsOne(pairs), trial, Holdout.of(trial))
    judged = [
        each.judged(stacker, pairs.scores(fit.margins, trial.labels))
        for each, fit in zip(candidates, fits, strict=True)
    ]
    return list(compress(candidates, select(stacker, judged, options, most)))
