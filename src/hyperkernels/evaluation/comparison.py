"""A model's answers beside those of its baselines, and their scores with a spread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hyperkernels.evaluation.answers import Answers
from hyperkernels.evaluation.measures import RANKING, measure
from hyperkernels.model.model import RegressionModel, SupervisedModel
from hyperkernels.runtime.arrays import Indices, Vector

_JACKKNIFE_PARTS = 20  # which gives a standard error to within about a sixth
_NOISE = 2.0  # standard errors


class Score(NamedTuple):
    """A measure's `value`, its `spread`, and its value on each part, NaN where undefined."""

    value: float
    spread: float
    parts: Vector


@dataclass(frozen=True, eq=False)
class Comparison:
    """The `answers` of "model" and of each baseline, for the same rows.

    parts: each row's fold, if `folded`. Otherwise they are parts of one test, each of which is
        left out in turn for a standard error.
    positive: of two classes, the place of the one to be found.
    weighted: whether class weights have moved the probabilities.
    doubts: what makes the scores other than they seem, in sentences.
    """

    answers: dict[str, Answers]
    parts: Indices
    folded: bool
    positive: int | None
    weighted: bool
    doubts: tuple[str, ...] = ()

    @classmethod
    def of_test(
        cls, model: SupervisedModel, answers: dict[str, Answers], groups: Indices | None = None
    ) -> Self:
        """Of one fitted model. The rows of a group are one piece of evidence."""
        units = np.arange(len(answers["model"])) if groups is None else groups
        parts = np.random.default_rng(0).permutation(units.max() + 1)[units] % _JACKKNIFE_PARTS
        if isinstance(model, RegressionModel):
            return cls(answers, parts, False, None, False)
        positive = 1 if len(model.classes) == 2 else None
        return cls(answers, parts, False, positive, model.log_class_weights is not None)

    @classmethod
    def of_fit(cls, model: SupervisedModel) -> Self:
        """The held-out answers that a fit kept for its training rows, beside a constant."""
        held_out = Answers.left_out_of(model)
        answers = {"model": held_out, "constant": held_out.constant(held_out)}
        return cls.of_test(model, answers, np.zeros(len(held_out), np.intp))  # which has no spread

    @property
    def model(self) -> Answers:
        return self.answers["model"]

    def by_target(self) -> list[Self]:
        split = zip(*(each.by_target() for each in self.answers.values()), strict=True)
        return [replace(self, answers=dict(zip(self.answers, one, strict=True))) for one in split]

    def doubting(self, doubts: Sequence[str]) -> Self:
        """With these doubts too."""
        return replace(self, doubts=(*self.doubts, *doubts))

    def seeking_the_rarer(self) -> Self:
        """With the rarer of two classes as the one to be found."""
        if self.positive is None:
            return self
        shares = self.answers["constant"].predicted[0]
        return replace(self, positive=int(shares[1] <= shares[0]))

    @cached_property
    def scores(self) -> dict[str, dict[str, Score]]:
        """By contender and measure; of several targets, the mean over them."""
        return {name: self._scores(answers) for name, answers in self.answers.items()}

    @property
    def criterion(self) -> str:
        """The measure that decides. Class weights spoil the log loss on purpose."""
        if self.model.sides is not None:
            return "concordance"
        if self.model.classes is None:
            return "rmse" if self.model.exposures is None else "poisson_deviance"
        return "roc_auc" if self.weighted else "log_loss"

    def lead(self, baseline: str) -> float:
        """By how much the model is better on the `criterion`; negative if it is worse."""
        ours, theirs = (self.scores[name][self.criterion].value for name in ("model", baseline))
        return ours - theirs if self.criterion in RANKING else theirs - ours

    def is_clear(self, baseline: str) -> bool:
        """Whether the lead, either way, is more than chance gives on these same rows."""
        ours, theirs = (self.scores[name][self.criterion].parts for name in ("model", baseline))
        error = self._spread(ours - theirs)
        if self.folded:  # which share training rows; the factor is Nadeau and Bengio's
            error *= np.sqrt(1 / len(ours) + 1 / (len(ours) - 1))
        return bool(abs(self.lead(baseline)) > _NOISE * error)

    def _scores(self, answers: Answers) -> dict[str, Score]:
        whole, names = self._measure(answers), np.unique(self.parts)
        chosen = ((self.parts == name) == self.folded for name in names if len(names) > 1)
        each = [self._measure(answers[rows]) for rows in chosen]
        scores = {}
        for key, value in whole.items():
            parts = np.array([part[key] for part in each])
            # The models of two folds do not rank on one scale, so their rows are not pooled.
            if self.folded and key in RANKING and not np.isnan(parts).all():
                value = float(np.nanmean(parts))
            scores[key] = Score(value, self._spread(parts), parts)
        return scores

    def _measure(self, answers: Answers) -> dict[str, float]:
        each = [measure(one, self.positive) for one in answers.by_target()]
        return {key: sum(one[key] for one in each) / len(each) for key in each[0]}

    def _spread(self, values: Vector) -> float:
        """The standard deviation over folds, or the jackknife's standard error."""
        values = values[np.isfinite(values)]
        if (n := len(values)) < 2:
            return np.nan
        root = float(np.hypot.reduce(values - values.mean()))
        return root * np.sqrt(1 / (n - 1) if self.folded else (n - 1) / n)
