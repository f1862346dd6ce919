"""`hyperkernels explain`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import note, show, show_table


def explain(
    model: options.ModelFile,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write a page of plots, as HTML.")
    ] = None,
) -> None:
    """Show what a model learned: which columns matter, and a classifier's blend."""
    from hyperkernels.cli.output import check_output
    from hyperkernels.estimators.persistence import load
    from hyperkernels.report import findings, write_report

    check_output(output, model, written_as="HTML")
    fitted = load(model)
    classifies = findings.task_of(fitted) == "classification"
    if output is not None:
        write_report(fitted, output)
    columns = [
        [" ".join(str(column.name).split()), column.kind, findings.status(column, f"{share:.1%}")]
        for column, share in findings.ranked_columns(fitted)
    ]
    show_table([["column", "kind", "relevance"], *columns])
    if classifies and fitted.blend_:
        show("")
        blend = [[name, f"{weight:.1%}"] for name, weight in fitted.blend_.items()]
        show_table([["machine in the blend", "weight"], *blend])
    if output is not None:
        note(f"Wrote the report to {output}.")
