"""A compact model's student and heads as a graph, and its file."""

import os
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.export.columns import Features, read_columns
from hyperkernels.export.graph import Graph, Tensor
from hyperkernels.model.compact.heads import CountHead, RisingCurve, TargetHead
from hyperkernels.model.compact.model import CompactClassification, CompactModel, CompactRegression
from hyperkernels.model.compact.student import Student
from hyperkernels.model.embedding import Floats
from hyperkernels.model.regression.counts import RateCurve
from hyperkernels.runtime.arrays import Vector
from hyperkernels.runtime.errors import InputError, import_extra
from hyperkernels.storage.atomic import replacing


def check_exportable(encoder: Encoder) -> None:
    """Refuse a model that cannot be written, which need not be compacted first."""
    import_extra("onnx", extra="onnx")
    for j in encoder.used:
        if (column := encoder.columns[j]).kind == "text":
            raise InputError(
                f"the column {column.name!r} is text, which an ONNX graph cannot read; fit without "
                "it or with it as categorical, or serve the compact model from Python"
            )


def write_onnx(model: CompactModel, path: str | os.PathLike[str], levels: Vector) -> None:
    """A regression also gives the quantiles of any `levels`."""
    check_exportable(model.encoder)
    graph = Graph(reserved=[str(column.name) for column in model.columns])
    features = read_columns(graph, model.encoder)
    outputs = _student(model.student, features)
    if isinstance(model, CompactRegression):
        _answer_numbers(model, outputs.cast(np.float64), ndtri(levels), features.auxiliary)
    else:
        assert isinstance(model, CompactClassification)
        _answer_classes(model, outputs)
    with replacing(path) as file:
        file.write(graph.serialised())


def _student(student: Student, features: Features) -> Tensor:
    graph, inputs = features.first.graph, student.inputs

    def stored(weights: Floats) -> Tensor:
        return graph.constant(weights, weights.dtype).cast(np.float32)

    def silu(x: Tensor) -> Tensor:
        return x * x.apply("Sigmoid")

    # The bias is spread over the rows here, since a model may use no column at all.
    n_rows = features.first.apply("Shape", dtype=np.int64, end=1)
    shape = graph.node("Concat", [n_rows, graph.constant([1], np.int64)], np.int64, axis=0)
    summed = stored(student.of_dense[-1:]).apply("Expand", shape)
    if features.numbers:
        numbers = graph.joined(features.numbers)
        softly = numbers / (numbers * numbers / inputs.limit**2 + 1).apply("Sqrt")
        summed += softly @ stored(student.of_dense[:-1])
    tables = [stored(student.vectors[first:stop]) for first, stop in pairwise(inputs.starts)]
    of_ranks, of_codes = tables[: len(features.ranks)], tables[len(features.ranks) :]
    for ramps, table in zip(features.ranks, of_ranks, strict=True):
        summed += _interpolated(table, ramps)
    for codes, table in zip(features.codes, of_codes, strict=True):
        summed += table.apply("Gather", codes.summed() + 1)
    hidden = silu(summed)
    for layer in student.layers:
        hidden += silu(hidden @ layer[:-1] + layer[-1])
    outputs = hidden @ student.head[:-1] + student.head[-1]
    if (terms := student.terms) is not None:
        for place, knots, heights in zip(terms.places, terms.knots, terms.heights, strict=True):
            ramps = (features.numbers[place].cast(np.float64) - knots[:-1]) / np.diff(knots)
            outputs += _interpolated(stored(heights), ramps.clip(0, 1).cast(np.float32))
    return outputs


def _interpolated(table: Tensor, ramps: Tensor) -> Tensor:
    """Between the rows of the `table`, one for each knot, by the `ramps` from each to the next."""
    graph = table.graph

    def rows(start: int, stop: int) -> Tensor:
        return table.apply("Slice", *(graph.constant([each], np.int64) for each in (start, stop)))

    return ramps @ (rows(1, np.iinfo(np.int64).max) - rows(0, -1)) + rows(0, 1)


def _answer_classes(model: CompactClassification, outputs: Tensor) -> None:
    graph, logits = outputs.graph, outputs + model.offsets
    are_whole = all(type(each) is int and abs(each) < 2**63 for each in model.classes.tolist())
    labels = (
        graph.constant(model.classes, np.int64)
        if are_whole
        else graph.constant(list(map(str, model.classes)), object)
    )
    likeliest = logits.apply("ArgMax", dtype=np.int64, axis=1, keepdims=0)
    graph.output("label", labels.apply("Gather", likeliest), [])
    graph.output("probabilities", logits.apply("Softmax", axis=1), [model.n_outputs])


def _answer_numbers(
    model: CompactRegression, outputs: Tensor, scores: Vector, auxiliary: Tensor | None
) -> None:
    """The answers are doubles, as a float would lose a target that varies little for its size."""
    graph, means, quantiles = outputs.graph, [], []
    places = np.arange(model.student.n_outputs).reshape(model.n_outputs, -1)
    for head, own in zip(model.heads, places, strict=True):
        latent = outputs.take(own[:1])
        if isinstance(head, CountHead):
            if len(scores):
                raise InputError(
                    "ONNX has no operator for the quantiles of a count; export without quantiles, "
                    "or ask the compact model for them in Python"
                )
            assert auxiliary is not None
            means.append(_rates(head.curve, latent) * auxiliary.filled(1))
            continue
        means.append(_curve(head.mean_curve, latent).clip(head.low, head.high))
        if len(scores):
            quantiles.append(_quantiles(head, latent, outputs.take(own[1:]), scores, auxiliary))
    if len(quantiles) == 1:
        graph.output("quantiles", quantiles[0], [len(scores)])
    elif quantiles:
        stacked = graph.joined([each.with_axis(1) for each in quantiles])
        graph.output("quantiles", stacked, [model.n_outputs, len(scores)])
    graph.output("prediction", graph.joined(means), [model.n_outputs])


def _rates(curve: RateCurve, latent: Tensor) -> Tensor:
    inside = latent.apply("Min", curve.highest)
    return (inside * curve.slope + curve.shift).apply("Exp") * ((latent - inside) * curve.slope + 1)


def _quantiles(
    head: TargetHead, latent: Tensor, spread: Tensor, scores: Vector, errors: Tensor | None
) -> Tensor:
    """As `TargetHead.quantiles`."""
    count = len(head.scores)
    unsorted = spread.take(1 + np.arange(count)).cast(np.float32)
    ascending = unsorted.apply("TopK", latent.graph.constant([count], np.int64), largest=0)
    offsets = spread.take([0]).apply("Exp") * ascending.apply("Sinh").cast(np.float64)
    medians = offsets.take([count // 2])
    widened = _widened(offsets - medians, head.copy_error, head.scores)
    below, shares = head.pieces(scores)
    lower, upper = widened.take(below), widened.take(below + 1)
    on_scale = latent + medians + lower + (upper - lower) * shares
    found = _curve(head.link, on_scale)
    if errors is not None:
        centres = _curve(head.link, latent + medians)
        found = centres + _widened(found - centres, errors.filled(0), scores)
    return found.clip(head.low, head.high)


def _widened(distances: Tensor, error: Tensor | float, scores: Vector) -> Tensor:
    """The `distances` of quantiles from their median, with a Gaussian `error` added."""
    added = distances.graph.constant(scores, np.float64) * error
    return (distances * distances + added * added).apply("Sqrt") * np.sign(scores)


def _curve(curve: RisingCurve, x: Tensor) -> Tensor:
    places, values = (x - curve.first) / curve.step, x.graph.constant(curve.values, np.float64)
    pieces = places.floor().clip(0, len(curve.values) - 2)
    lower, upper = (values.apply("Gather", each.cast(np.int64)) for each in (pieces, pieces + 1))
    return lower + (places - pieces) * (upper - lower)
