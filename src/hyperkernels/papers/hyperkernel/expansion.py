"""Learning a kernel as the paper does: expand a hyperkernel on the rows, and weigh its terms."""

from dataclasses import dataclass

import numpy as np

from hyperkernels.learning.descent import counting_steps
from hyperkernels.learning.objective import Objective
from hyperkernels.learning.qualities.base import Quality
from hyperkernels.learning.result import Result
from hyperkernels.papers.hyperkernel.families.base import Hyperkernel
from hyperkernels.papers.hyperkernel.families.expansion import WeightedTerms
from hyperkernels.papers.hyperkernel.families.linear import LinearSpan, PivotSpan, SeriesSpan
from hyperkernels.papers.hyperkernel.risk import RegularisedRisk
from hyperkernels.papers.hyperkernel.sdp import check_solvable, solve_sdp
from hyperkernels.papers.hyperkernel.simplex import descend_on_weights
from hyperkernels.runtime.arrays import Matrix
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.memory import format_size
from hyperkernels.runtime.options import check_choice, check_count, check_positive
from hyperkernels.runtime.progress import stage

# Enough to reproduce the paper's tables; time and memory grow in proportion.
DEFAULT_TERMS = {"pivots": 32, "series": 64}
# The paper's C suits a kernel of height 1. A series learns its own height, which acts as C.
DEFAULT_COST = {"pivots": 100.0, "series": 1.0}
MAX_TERMS = 4096
MAX_ROWS = 10_000
MAX_COLUMNS = 20_000  # Sobol points have little more than this many dimensions
_MATRICES_HELD = 3  # K, a block or a factor of it, and the cached terms


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to expand and solve; the fields are the estimators' options of the same names."""

    hyperkernel: Hyperkernel
    lambda_q: float
    expansion: str
    solver: str
    max_terms: int | None
    tol: float
    max_iter: int

    def __post_init__(self) -> None:
        if not isinstance(self.hyperkernel, Hyperkernel):
            raise InputError(
                f"{self.hyperkernel!r} is not a hyperkernel; give one from "
                "hyperkernels.families, such as ARD()"
            )
        check_choice("expansion", self.expansion, tuple(DEFAULT_TERMS))
        check_choice("solver", self.solver, ("auto", "sdp"))
        check_positive("lambda_q", self.lambda_q)
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        if self.max_terms is not None:
            check_count("max_terms", self.max_terms, most=MAX_TERMS)

    def cost(self, given: float | None) -> float:
        """C, or its default for this expansion."""
        return DEFAULT_COST[self.expansion] if given is None else given


def learn_expansion(
    x: Matrix, quality: Quality, options: Options, unit: float = 1.0
) -> tuple[WeightedTerms, Result]:
    """Minimise the quality on rows `x` plus the penalty, over kernels of a size near `unit`.

    Pivots: Q + ½ λ_Q √(β'Hβ) with 1'β = unit; a machine's program may scale that λ_Q.
    Series: Q + ½ λ_Q Σ θ² / (c × unit), with 1'θ = unit where Q ignores K's scale.
    """
    check_size(*x.shape)
    if options.solver == "sdp":
        check_solvable(quality)
    max_terms = options.max_terms or DEFAULT_TERMS[options.expansion]
    weight = options.lambda_q / 2
    span: LinearSpan
    with stage("Expanding the hyperkernel"):
        hyperkernel = options.hyperkernel.adapted(x, options.expansion)
        if options.expansion == "pivots":
            span = PivotSpan(hyperkernel, x, max_terms, unit)
            if isinstance(quality, RegularisedRisk):
                weight *= quality.machine.norm_weight(len(x))
        else:
            span = SeriesSpan(hyperkernel, x, max_terms, unit, fix_total=quality.scale_free)
            weight /= unit
    objective = Objective([(span, quality)], weight)
    try:
        if options.solver == "sdp":
            result = solve_sdp(objective)
        else:
            with counting_steps(objective, options.max_iter) as evaluate:
                result = descend_on_weights(evaluate, objective, options.tol, options.max_iter)
    except np.linalg.LinAlgError:
        raise InputError(
            "the kernel is too large to invert, or not positive semidefinite; "
            "scale the columns, and check the hyperkernel"
        ) from None
    return span.kernel(objective.split(result.best.params)[0]), result


def check_size(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"a hyperkernel takes at most {MAX_COLUMNS:,} columns, a category's levels included, "
            f"and there are {n_columns:,}; select fewer, or use the default estimators"
        )
    if n_rows > MAX_ROWS:
        raise InputError(
            f"{n_rows:,} rows would need {format_size(_MATRICES_HELD * 8 * n_rows**2)}, and the "
            f"limit is {MAX_ROWS:,} rows; fit a sample, or use the default estimators"
        )
