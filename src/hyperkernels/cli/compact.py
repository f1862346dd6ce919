"""`hyperkernels compact`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hyperkernels.cli import options
from hyperkernels.cli.console import note, progress_bars, show
from hyperkernels.runtime.errors import InputError


def compact(
    model: options.ModelFile,
    file: options.DataFile,
    output: Annotated[
        Path, Option("--output", "-o", help="Where to save the copy; as ONNX if it ends in .onnx.")
    ] = Path("small.npz"),
    quantiles: Annotated[
        list[float] | None,
        Option(
            "--quantile", metavar="SHARE", help="Add a quantile to an ONNX graph. May be repeated."
        ),
    ] = None,
    *,
    reading: options.FileFlags,
) -> None:
    """Copy a model into a small one without training rows, for rows like those of FILE."""
    from hyperkernels.cli.loading import load_supervised
    from hyperkernels.cli.output import check_output
    from hyperkernels.cli.reading import reading_for
    from hyperkernels.estimators.default.compact import CompactRegressor
    from hyperkernels.estimators.default.levels import levels_of_quantiles
    from hyperkernels.export.onnx_file import check_exportable
    from hyperkernels.model.model import RegressionModel
    from hyperkernels.runtime.memory import format_size
    from hyperkernels.runtime.remarks import gathering_remarks

    check_output(output, model, file)
    estimator, is_onnx = load_supervised(model, "compact"), output.suffix.lower() == ".onnx"
    fitted = estimator.model_
    if quantiles:
        levels_of_quantiles(quantiles)
        if not (is_onnx and isinstance(fitted, RegressionModel)):
            raise InputError("--quantile is for the ONNX graph of a regression; leave it out")
    if is_onnx:
        check_exportable(fitted.encoder)
    with gathering_remarks(), progress_bars("Compacting"):
        with reading_for(fitted.encoder, file, reading, None, whole=True) as (_, chunks):
            ((table, _),) = chunks
        small = estimator.compact(table, verbose=False)
    if not is_onnx:
        small.save(output)
    elif isinstance(small, CompactRegressor):
        small.to_onnx(output, quantiles=quantiles or None)
    else:
        small.to_onnx(output)
    show(small.model_.agreement_in_words())
    note(f"Saved {format_size(output.stat().st_size)} to {output}.")
