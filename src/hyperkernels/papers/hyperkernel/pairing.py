"""Learning a kernel alone: the default kernel or a family's, by any quality."""

from dataclasses import dataclass, fields, replace

import numpy as np

from hyperkernels.data.rows import Layout
from hyperkernels.data.sample import Sample
from hyperkernels.encoding.targets import Task
from hyperkernels.encoding.training import Training
from hyperkernels.kernels.base import Kernel
from hyperkernels.kernels.indicators import (
    OnIndicators,
    count_levels,
    text_components,
    with_indicators,
)
from hyperkernels.kernels.text_components import Components
from hyperkernels.learning.default_span import DefaultSpan
from hyperkernels.learning.descent import minimise
from hyperkernels.learning.objective import Objective
from hyperkernels.learning.prior import DefaultPrior
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.result import Result
from hyperkernels.papers.hyperkernel.coded_targets import sample_of_table
from hyperkernels.papers.hyperkernel.expansion import (
    DEFAULT_COST,
    MAX_ROWS,
    Options,
    check_size,
    learn_expansion,
)
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.families.unit_height import UnitHeight
from hyperkernels.papers.hyperkernel.named_qualities import Choice, bind, check_quality
from hyperkernels.runtime.arrays import Indices, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.options import check_count, check_positive

_MAX_FAMILY_STEPS, _MAX_DEFAULT_STEPS = 300, 40
# In nats of the default kernel's prior, as for the evidence.
_DEFAULT_TOLERANCE = 0.1
_ONLY_FOR_FAMILIES = ("expansion", "solver", "max_terms", "tol", "standardise")


@dataclass(frozen=True, eq=False)
class Outcome:
    """A kernel and the minimum reached. Only a family's kernel has `gap` and `weights`."""

    kernel: Kernel
    value: float
    descent: tuple[Result, Quality] | None = None
    gap: float | None = None
    weights: Vector | None = None


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """A hyperkernel paired with a quality. The fields are `KernelLearner`'s options."""

    hyperkernel: Hyperkernel | None
    quality: Choice
    lambda_q: float | None
    max_rows: int
    expansion: str = "series"
    solver: str = "auto"
    max_terms: int | None = None
    tol: float = 1e-6
    standardise: bool = True

    def __post_init__(self) -> None:
        check_quality(self.quality)
        check_count("max_rows", self.max_rows, most=MAX_ROWS)
        if self.lambda_q is not None:
            check_positive("lambda_q", self.lambda_q)
        for field in fields(self) if self.hyperkernel is None else ():
            if field.name in _ONLY_FOR_FAMILIES and getattr(self, field.name) != field.default:
                raise InputError(
                    f"{field.name} is an option of a family, and the default kernel has none; "
                    "pass one, such as hyperkernel=hyperkernels.families.ARD()"
                )

    @property
    def is_default(self) -> bool:
        """Whether this is the kernel and the quality that the default estimators use."""
        return (self.hyperkernel, self.quality, self.lambda_q) == (None, "evidence", None)

    def on_table(
        self, training: Training, task: Task | None, random: np.random.Generator
    ) -> Outcome:
        sample = sample_of_table(training, task)
        if self.hyperkernel is None:
            sample, quality = self._bind(sample, training.weights, DEFAULT_COST["series"], random)
            return _default_by_quality(sample, training.encoder.layout, quality, self.lambda_q)
        n_levels, texts = count_levels(sample.rows), text_components(sample.rows)
        outcome = self._family_by_quality(sample, training.weights, n_levels, random, texts)
        return replace(outcome, kernel=OnIndicators(outcome.kernel, n_levels, texts))

    def on_numbers(self, sample: Sample, random: np.random.Generator) -> Outcome:
        return self._family_by_quality(sample, sample.weights, count_levels(sample.rows), random)

    def _family_by_quality(
        self,
        sample: Sample,
        counts: Vector,
        n_levels: Indices,
        random: np.random.Generator,
        texts: tuple[Components, ...] = (),
    ) -> Outcome:
        assert self.hyperkernel is not None
        options = Options(
            hyperkernel=self.hyperkernel,
            lambda_q=self.lambda_q or 1.0,
            expansion=self.expansion,
            solver=self.solver,
            max_terms=self.max_terms,
            tol=self.tol,
            max_iter=_MAX_FAMILY_STEPS,
        )
        sample, quality = self._bind(sample, counts, options.cost(None), random)
        if self.lambda_q is None and quality.averaged:
            options = replace(options, lambda_q=1 / sample.weights.sum())
        check_size(len(sample), sample.rows.widths[0] + int(n_levels.sum()))
        x = with_indicators(sample.rows, n_levels, texts)
        kernel, result = learn_expansion(x, quality, options)
        return Outcome(kernel, result.best.value, (result, quality), result.gap, kernel.weights)

    def _bind(
        self, sample: Sample, counts: Vector, cost: float, random: np.random.Generator
    ) -> tuple[Sample, Quality]:
        return bind(self.quality, sample, counts, cost=cost, max_rows=self.max_rows, random=random)


def _default_by_quality(
    sample: Sample, layout: Layout, quality: Quality, lambda_q: float | None
) -> Outcome:
    """Minimise Q + λ_Q × the prior, over the default kernels of height 1.

    Qualities differ in size by many powers of ten, so by default λ_Q is one row's share of Q.
    """
    span = UnitHeight(DefaultSpan(sample.rows, DefaultPrior(sample.rows, layout)), sample.weights)
    if lambda_q is None:
        first = quality(span.gram(span.start)[0], quality.start).value
        lambda_q = (abs(first) or 1.0) / sample.weights.sum()
    objective = Objective([(span, quality)], lambda_q)
    result = minimise(
        objective, tolerance=_DEFAULT_TOLERANCE * lambda_q, max_steps=_MAX_DEFAULT_STEPS
    )
    kernel = span.kernel(objective.split(result.best.params)[0])
    return Outcome(kernel, result.best.value, (result, quality))
