"""The mechanisms of the default learners, each with a way to switch it off.

This is also a pytest plugin, which switches off the one that the variable `WITHOUT` names.
"""

import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from unittest.mock import patch

import numpy as np
import pytest

from hyperkernels.likelihoods.squared_hinge import SQUARED_HINGE
from hyperkernels.tasks.classification.kernels import learn_least_squares_kernel
from hyperkernels.tasks.regression.outliers import Outliers


def as_it_is(original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    return original(*arguments, **options)


@contextmanager
def replaced(function: str, stand_in: Callable[..., Any]) -> Iterator[None]:
    """Wherever the `function` of this path is imported, call `stand_in(function, ...)` instead."""
    place, name = f"hyperkernels.{function}".rsplit(".", 1)
    original = getattr(owner := pkgutil.resolve_name(place), name)
    modules = [each for path, each in sys.modules.copy().items() if path.startswith("hyperkernels")]

    def replacement(*arguments: Any, **options: Any) -> Any:
        return stand_in(original, *arguments, **options)

    with ExitStack() as patches:
        for each in {owner, *modules}:
            if vars(each).get(name) is original:
                patches.enter_context(patch.object(each, name, replacement))
        yield


@dataclass(frozen=True)
class Mechanism:
    """It acts only in fits that call the `function`. A `stand_in` or `constants` turn it off."""

    function: str
    stand_in: Callable[..., Any] = as_it_is
    constants: dict[str, object] = field(default_factory=dict)

    @contextmanager
    def switched_off(self) -> Iterator[None]:
        with ExitStack() as patches:
            patches.enter_context(replaced(self.function, self.stand_in))
            for path, value in self.constants.items():
                patches.enter_context(patch(f"hyperkernels.{path}", value))
            yield


def _gaussians(which: Callable[[Any], bool]) -> Mechanism:
    return Mechanism(
        "tasks.classification.candidates.gaussian_candidates",
        lambda original, *given: [each for each in original(*given) if not which(each)],
    )


def _one_kernel(_: Any, sample: Any, layout: Any, budget: Any, *starts: Any) -> Any:
    first = replace(budget, random=budget.random.spawn(2)[0])
    return 2 * [learn_least_squares_kernel(sample, layout, first)]


MECHANISMS = {
    "Adam, with its further series": Mechanism(
        "learning.batches.descend_by_batches", constants={"learning.schedule._RAMP_ROWS": np.inf}
    ),
    "first steps on half blocks": Mechanism("learning.blocks.halved", lambda _, blocks: blocks),
    "further rounds of Adam": Mechanism("learning.long_kernel._gain", lambda *given: 0.0),
    "the embedding": Mechanism(
        "tasks.embedding.stack_with_embedding", lambda _, base, *given, **options: base
    ),
    "normal scores": Mechanism(
        "encoding.columns.enrichment._with_normal_scores", lambda _, encoder, *given: encoder
    ),
    "the recall of recurring rows": Mechanism(
        "model.recall.row_keys", constants={"tasks.classification.recall._LEAST_NATS": np.inf}
    ),
    "the simpler kernels for wide tables": Mechanism(
        "learning.judging._simpler", lambda *given: []
    ),
    "dropping texts that tell nothing": Mechanism("learning.text.idle_texts", lambda *given: []),
    "a larger ridge for texts": Mechanism(
        "learning.text.raised_noise", lambda _, kernel, noise, sample: noise
    ),
    "the linear map M": Mechanism("learning.prior._directions", lambda *given: None),
    "the transform of the target": Mechanism(
        "tasks.regression.transform_choice.fit_transforms",
        lambda original, sample, powers: original(sample, [1.0] * len(powers)),
    ),
    "leaving out mistyped targets": Mechanism(
        "tasks.regression.outliers.find_outliers", lambda *given: Outliers(*np.empty((3, 0), int))
    ),
    "least squares in local experts": Mechanism(
        "tasks.stacked_fit._select_padding", lambda _, *given: (None, given[-1])
    ),
    "the logistic kernel": Mechanism("tasks.classification.kernels.learn_kernels", _one_kernel),
    "RBF kernels of other widths": _gaussians(lambda each: each.kernel.rate != 0.5),
    "RBF kernels with learned weights": _gaussians(lambda each: "learned" in each.name),
    "RBF kernels on normal scores": _gaussians(lambda each: "normal" in each.name),
    "the squared hinge": _gaussians(lambda each: each.likelihood is SQUARED_HINGE),
    "RBF kernels in local experts": Mechanism(
        "tasks.classification.solving.MachineFitter._local_gaussians", lambda *given: []
    ),
    "one-vs-one predictors in local experts": Mechanism(
        "tasks.classification.solving._select_local", lambda *given: []
    ),
    "favouring smooth candidates for rare classes": Mechanism(
        "tasks.stacking.LabelStacker.judge", constants={"tasks.stacking._ROUGHNESS_PENALTY": 0.0}
    ),
}


@pytest.fixture(scope="session", autouse=True)
def without_a_mechanism() -> Iterator[None]:
    with MECHANISMS[os.environ["WITHOUT"]].switched_off():
        yield
