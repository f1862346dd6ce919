"""`hyperkernels explain`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import note, progress_bars, show, show_table
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import gathering_remarks


def explain(
    model: options.ModelFile,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the report, as HTML.")
    ] = None,
    test: Annotated[
        Path | None,
        Option("--test", metavar="FILE", help="Labelled new rows, for a true score in the report."),
    ] = None,
    target: Annotated[
        list[str] | None,
        Option("--target", "-t", metavar="COLUMN", help="Their target, if not the model's own."),
    ] = None,
    *,
    reading: options.FileFlags,
) -> None:
    """Show what a model learned: which columns matter, and a classifier's blend."""
    from hyperkernels.cli.labelled import read_labelled
    from hyperkernels.cli.loading import load_with_rows
    from hyperkernels.cli.output import check_output
    from hyperkernels.evaluation import facts, wording
    from hyperkernels.model.model import ClassificationModel, NoveltyModel
    from hyperkernels.report import findings, write_report

    if test is not None and output is None:
        raise InputError("--test is for the report; pass --output too, or use evaluate MODEL FILE")
    if target and test is None:
        raise InputError("--target names a column of the labelled file; pass --test too")
    check_output(output, model, *filter(None, [test]), written_as="HTML")
    estimator = load_with_rows(model, "explain")
    fitted = findings.model_of(estimator)
    if output is not None:
        with gathering_remarks(), progress_bars("Writing the report"):
            rows = y = weights = None
            if test is not None:
                if isinstance(fitted, NoveltyModel):
                    raise InputError(
                        f"{model} holds a detector, which has no target; leave out --test"
                    )
                rows, y, weights = read_labelled(fitted, test, reading, target).rows
            write_report(estimator, output, X=rows, y=y, sample_weight=weights)
    columns = [
        [wording.plain(column.name), column.kind, facts.status(column, f"{share:.1%}")]
        for column, share in facts.ranked_columns(fitted)
    ]
    show_table([["column", "kind", "importance"], *columns])
    if said := facts.for_known_groups(fitted):
        show(said)
    if isinstance(fitted, ClassificationModel) and fitted.task.blend:
        show("")
        blend = [[name, f"{weight:.1%}"] for name, weight in fitted.task.blend.items()]
        show_table([["model in the blend", "weight"], *blend])
    if output is not None:
        note(f"Wrote the report to {output}.")
