"""Why some errors differ from the published ones: with pivots, the starting width decides."""

from dataclasses import dataclass, replace

from benchmarks import page
from benchmarks.paper.published import ERRORS, MACHINES
from benchmarks.paper.runs import Column, Run, measure
from hyperkernels.families import ARD
from hyperkernels.papers.hyperkernel.families.spread import inverse_spreads
from hyperkernels.svm import HyperSVC

TABLES = ("sonar", "thyroid", "heart")


@dataclass(frozen=True, eq=False, kw_only=True)
class OfWidth(ARD):
    """σ_j = 1 / (width q_j²)."""

    width: float

    def adapted(self, x, expansion):
        return replace(self, sigma=inverse_spreads(x) ** 2 / self.width)


def widths(run: Run) -> None:
    """The C-SVM's mean error, with one setting changed at a time."""
    settings = {
        "width 50, λ_h = 0.6, 32 pivots": {},
        "128 pivots": {"max_terms": 128},
        **{f"width {w}": {"hyperkernel": OfWidth(width=w)} for w in (200, 25, 12.5)},
        **{f"λ_h = {h}": {"hyperkernel": ARD(lambda_h=h)} for h in (0.1, 0.8, 0.98)},
    }
    columns = [Column(name, HyperSVC(**options), TABLES) for name, options in settings.items()]
    errors = measure(run, "widths", columns, run.splits)
    rows = [["published", *(f"{ERRORS[table][MACHINES[0]][0]:.1f}" for table in TABLES)]]
    rows += [[name, *(f"{errors[name, t].mean():.1f}" for t in TABLES)] for name in settings]
    page.publish("paper widths", page.table([f"C-SVM, {run.splits} splits", *TABLES], rows))
