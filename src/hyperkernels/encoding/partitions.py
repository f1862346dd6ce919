"""Tables in Dask partitions. A sample is fetched, and work on all rows runs on the workers.

Every task is a pure function of its partition, so Dask can repeat it when a worker is lost. The
scheduler is whichever Dask has been given; tasks use one thread, since Dask runs many at once.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import compress
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hyperkernels.data.sample import Sample
from hyperkernels.data.sampling import RARE_ROWS
from hyperkernels.data.tails import far_out
from hyperkernels.data.weights import check_weights
from hyperkernels.encoding.censoring import CENSORED, split_structured, with_sides, without_limits
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.text import BYTES_PER_CHARACTER, MAX_CHARACTERS
from hyperkernels.encoding.target_codes import coded_cells
from hyperkernels.encoding.targets import Task, censored_sides, class_targets, numeric_targets
from hyperkernels.encoding.training import Summand, Training
from hyperkernels.runtime.arrays import Indices, Mask, Vector
from hyperkernels.runtime.errors import InputError, import_extra
from hyperkernels.runtime.progress import stage
from hyperkernels.runtime.threads import slices, using_threads
from hyperkernels.storage.registry import without_caches
from hyperkernels.tables.conventions import History
from hyperkernels.tables.limits import check_classes
from hyperkernels.tables.notation.numbers import STOPWATCH, seconds_in
from hyperkernels.tables.parsing import read_columns, survey_columns
from hyperkernels.tables.readers import read_cells
from hyperkernels.tables.table import Table

# The fan-in of the tree that adds the partitions' sums, which bounds a task's memory.
_ADDED_AT_ONCE = 4
_MOST_OUTLIERS = 1000  # in a partition; more than that are a heavy tail, and not typing errors
_MEASURED_ROWS = 500
_LONGEST_LABEL = 20  # shorter cells, such as dates, take little memory even as text
_ALIGNED = "take it from the same Dask data frame, as in frame['target']"


@contextmanager
def located(place: str) -> Iterator[None]:
    """Add `place` to the message of an `InputError`, whose row numbers count from its start."""
    try:
        yield
    except InputError as error:
        raise InputError(f"in {place}: {error}") from None


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows, as the caller gave them. `positions` count from the first row of their source.

    In a sample, the `outlying` rows were not drawn at random, but added for their far targets.
    """

    frame: pd.DataFrame
    y: Any
    weights: Vector
    positions: Indices
    outlying: Mask

    @classmethod
    def of(cls, frame: pd.DataFrame, y: Any, weights: Any) -> Self:
        for name, column in (("y", y), ("sample_weight", weights)):
            index = column.index if isinstance(column, pd.Series | pd.DataFrame) else frame.index
            if column is not None and (len(column) != len(frame) or not index.equals(frame.index)):
                raise InputError(f"a partition of {name} has other rows than X's; {_ALIGNED}")
        counts = np.ones(len(frame))
        if weights is not None:  # a single partition may weigh nothing
            counts = check_weights(np.append(weights, 1.0), len(frame) + 1)[:-1]  # type: ignore[index]
        if isinstance(y, np.ndarray):
            if len(names := y.dtype.names or ()) == 3:  # Dask's `to_records` puts the index first
                y = y[list(names[1:])]
            y = pd.DataFrame(with_sides(*split_structured(y)) if y.dtype.names else y)
            y = y.squeeze(axis=1)
        return cls(frame, y, counts, np.arange(len(frame)), np.zeros(len(frame), bool))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        frame = pd.concat([part.frame for part in parts])
        for name, kind in parts[0].frame.dtypes.items():
            # pandas forgets that a column is categorical if the parts differ in their levels.
            if isinstance(kind, pd.CategoricalDtype) and frame.dtypes[name] != "category":
                frame[name] = pd.Categorical(frame[name], ordered=kind.ordered)
        return cls(
            frame,
            None if parts[0].y is None else pd.concat([part.y for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.outlying for part in parts]),
        )

    def __getitem__(self, which: NDArray[Any]) -> Self:
        y = None if self.y is None else self.y.iloc[which]
        arrays = (each[which] for each in (self.weights, self.positions, self.outlying))
        return type(self)(self.frame.iloc[which], y, *arrays)

    @property
    def targets(self) -> Any:
        """`y`, or the structured array that it stands for."""
        if tuple(getattr(self.y, "columns", ())) != CENSORED.names:
            return self.y
        return with_sides(self.y["value"].to_numpy(), self.y["side"].to_numpy())

    def without(self, rows: Indices) -> Self:
        """With no weight on these rows."""
        return replace(self, weights=np.where(np.isin(self.positions, rows), 0.0, self.weights))

    def strata(self, task: Task | None) -> tuple[list[Any], Indices]:
        """The labels, or one stratum for all rows; and each row's place among them."""
        if task != "classification" or len(self.frame) == 0:
            return [None], np.zeros(len(self.frame), np.intp)
        if self.y.ndim != 1 and self.y.shape[1] != 1:
            raise InputError(
                f"y has {self.y.shape[1]} columns; give one label for each row, or use "
                "MultiOutputClassifier on rows in memory"
            )
        classes, places = class_targets(np.ravel(self.y))
        return classes.tolist(), places


@dataclass(frozen=True, eq=False)
class Partitions:
    """Each of `parts` is a Dask `Delayed` that gives a `Part` of `frame`.

    `lengths` has the rows of each. By label, or under None if there are no classes, `counts` has
    the rows of positive weight, and `totals` their weight. A row takes about `row_bytes` once it
    is encoded.
    """

    frame: Any
    parts: list[Any]
    task: Task | None
    lengths: Sequence[int]
    counts: Counter[Any]
    totals: Counter[Any]
    row_bytes: float

    @classmethod
    def of(cls, frame: Any, y: Any, weights: Any, task: Task | None) -> Self:
        """Counts the rows, in one pass."""
        dask, parts = _dask(), _parts(frame, y, weights)
        with stage("Counting rows"):
            tallies = dask.compute(*_on_each(partial(_tally, task), parts))
        lengths, counts, totals, units, characters = zip(*tallies, strict=True)
        if len(set(units) - {None}) > 1:
            raise InputError(
                "the partitions of y write durations in different ways; convert them to numbers"
            )
        row_characters = sum(characters) / max(sum(lengths), 1)
        size = 16 * len(frame.columns) + BYTES_PER_CHARACTER * row_characters
        found = cls(frame, parts, task, lengths, reduce(add, counts), reduce(add, totals), size)
        if not found.counts:
            raise InputError("the table has no row with a weight above zero; give at least one")
        check_classes(len(found.counts), sum(lengths))
        return found

    def sample(self, n_rows: int, random: np.random.Generator) -> Part:
        """About `n_rows` random rows, and some rows of every class."""
        dask, rate = _dask(), n_rows / self.counts.total()
        rates = {label: max(rate, RARE_ROWS / count) for label, count in self.counts.items()}
        firsts = np.cumsum([0, *self.lengths[:-1]]).tolist()
        draw = dask.delayed(partial(_draw, self.task, rates, int(random.integers(2**63))))
        with stage("Sampling"):
            drawn = dask.compute(*map(draw, self.parts, firsts))
        return Part.concatenate([part for part in drawn if len(part.frame)])

    def coded_rows(self, codes: Sequence[Sequence[float]]) -> Indices:
        """The positions of the rows whose target is one of its `codes` for missing."""
        found = _dask().compute(*_on_each(partial(_coded_rows, self.task, codes), self.parts))
        return np.concatenate(list(map(add, found, np.cumsum([0, *self.lengths[:-1]]))))

    def represented_by(self, training: Training, sample: Part, left_out: Indices) -> Training:
        """`training`, which was prepared from `sample`, in the terms of the whole table.

        `left_out` are positions in the table, ascending.
        """
        training = training.without(np.setdiff1d(training.merged_into[sample.outlying], [-1]))
        training = replace(training, origin=sample.positions[training.origin])
        if np.sum(~sample.outlying) == self.counts.total():
            return replace(training, extremes=sample.positions[training.extremes])
        # Among so many rows a few extreme targets distort no fit, and the partitions' sums include
        # them.
        training = replace(training, extremes=training.extremes[:0])
        check_notation(training.encoder, self.frame)
        firsts, parts = np.cumsum([0, *self.lengths]), list(self.parts)
        for k, own in enumerate(np.split(left_out, np.searchsorted(left_out, firsts[1:-1]))):
            if len(own):
                parts[k] = _dask().delayed(Part.without)(parts[k], own - firsts[k])
        return PartitionedTraining(
            **without_caches(Training, vars(training)), partitions=replace(self, parts=parts)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedTraining(Training):
    """A sample of a longer table. `merged_into` indexes the sample, and `origin` the table."""

    partitions: Partitions
    target_places: Indices | slice = field(default_factory=lambda: slice(None))

    @property
    def is_whole(self) -> bool:
        return False

    def class_totals(self) -> Vector:
        return np.array([self.partitions.totals[label] for label in self.classes.tolist()])

    def of_targets(self, places: Indices) -> Self:
        if isinstance(self.target_places, np.ndarray):
            return replace(super().of_targets(places), target_places=self.target_places[places])
        return replace(super().of_targets(places), target_places=places)

    def sum(self, work: Callable[[Sample], Summand]) -> Summand:
        classes = None if self.classes is None else self.classes[self.present]
        read = partial(
            _read,
            self.encoder,
            classes,
            self.target_places,
            self.targets[0],
            self.unit_weight,
            self.group,
        )
        every = _on_each(lambda part: work(read(part)), self.partitions.parts)
        sums = list(compress(every, self.partitions.lengths))
        while len(sums) > 1:
            groups = slices(len(sums), _ADDED_AT_ONCE)
            sums = [_dask().delayed(reduce)(add, sums[group]) for group in groups]
        with stage("Summing over the partitions"):
            return sums[0].compute()


def check_notation(encoder: Encoder, frame: Any) -> None:
    """Refuse partitions that would be refused as one batch. Only text needs this pass."""
    written = [
        (j, encoder.columns[j].read_as, notation)
        for j, notation in zip(encoder.used, encoder.notations, strict=True)
        if encoder.columns[j].read_as != "category" and frame.dtypes.iloc[j].kind not in "biufmM"
    ]
    if not written:
        return
    places, kinds, notations = zip(*written, strict=True)
    text, history = frame.iloc[:, list(places)], History()
    surveys = _on_each(
        lambda part: survey_columns(Table.of(part), kinds, notations), _pieces(text.simplify())
    )
    for number, survey in enumerate(_dask().compute(*surveys)):
        for j, new in enumerate(survey):
            for known, cells in (
                (history[j].showing, new.showing),
                (history[j].doubts, new.doubts),
            ):
                for key, cell in cells.items():
                    known.setdefault(key, f"in partition {number}, {cell}")
    no_rows = import_extra("dask.dataframe.utils", extra="dask").make_meta(text)
    read_columns(Table.of(no_rows), kinds, notations, history)


def map_partitions(
    frame: Any, answer: Callable[[pd.DataFrame], NDArray[Any]], no_answers: NDArray[Any]
) -> Any:
    """A lazy Dask array with each partition's answers, which are like `no_answers` but longer."""
    arrays, shape = import_extra("dask.array", extra="dask"), (np.nan, *no_answers.shape[1:])
    pieces = _pieces(frame.simplify())
    chunks = _on_each(lambda part: answer(part) if len(part) else no_answers, pieces)
    return arrays.concatenate(
        [arrays.from_delayed(chunk, shape, no_answers.dtype) for chunk in chunks],
        allow_unknown_chunksizes=True,
    )


def _dask() -> Any:
    return import_extra("dask", extra="dask")


def _parts(frame: Any, y: Any, weights: Any) -> list[Any]:
    """A delayed `Part` for each partition."""
    frames = _pieces(frame)
    columns = [_aligned(y, "y", frames), _aligned(weights, "sample_weight", frames)]
    if not all(each is None or hasattr(each, "map_partitions") for each in (y, weights)):
        return list(map(_dask().delayed(Part.of), frames, *columns))
    # Simplified as one expression, they read only their own columns, and share any shuffle.
    together = frame.map_partitions(
        Part.of, y, weights, meta=(None, object), enforce_metadata=False, clear_divisions=True
    )
    return _pieces(together.simplify())


def _pieces(collection: Any) -> list[Any]:
    # Optimised, a frame and its column may each have their partitions fused in another way.
    return list(np.asarray(collection.to_delayed(optimize_graph=False), object).flat)


def _aligned(column: Any, name: str, frames: list[Any]) -> list[Any]:
    if column is None:
        return [None] * len(frames)
    if not _dask().is_dask_collection(column) or len(pieces := _pieces(column)) != len(frames):
        raise InputError(f"{name} is not in the {len(frames)} partitions of X; {_ALIGNED}")
    return pieces


def _on_each(work: Callable[[Any], Any], parts: list[Any]) -> list[Any]:
    """Delay `work` on each part. It is pickled now, as one node that each worker fetches once."""
    delayed = _dask().delayed
    shared = delayed(import_extra("cloudpickle", extra="dask").dumps(work), traverse=False)
    return [delayed(_run)(shared, part, number) for number, part in enumerate(parts)]


def _run(work: bytes, part: Any, number: int) -> Any:
    with using_threads(1), located(f"partition {number}"):
        return import_extra("cloudpickle", extra="dask").loads(work)(part)


def _tally(task: Task | None, part: Part) -> tuple[int, Counter[Any], Counter[Any], Any, float]:
    labels, places = part.strata(task)
    counts, totals = (
        Counter(dict(zip(labels, np.bincount(places, each, len(labels)).tolist(), strict=True)))
        for each in (part.weights > 0, part.weights)
    )
    units = _time_units(part.y) if task == "regression" else None
    return len(places), +counts, +totals, units, _characters_of_text(part.frame)


def _characters_of_text(frame: pd.DataFrame) -> float:
    """An estimate of the characters in the distinct cells that may be text."""
    few = frame.iloc[:: len(frame) // _MEASURED_ROWS + 1].select_dtypes(["object", "string"])
    lengths = [column.astype(str).drop_duplicates().str.len() for _, column in few.items()]
    total = sum(each[each > _LONGEST_LABEL].clip(upper=MAX_CHARACTERS).sum() for each in lengths)
    return total * len(frame) / max(len(few), 1)


def _time_units(y: Any) -> tuple[Any, ...] | None:
    """What sets the scale of targets that are written as durations; None if none are."""
    units = [
        read_cells(cells, "number").notation.unit for cells in Table.of(pd.DataFrame(y)).columns
    ]
    scales = tuple(unit if unit == STOPWATCH else seconds_in(unit) for unit in units)
    return scales if any(scales) and len(y) else None


def _draw(task: Task | None, rates: dict[Any, float], seed: int, part: Part, first: int) -> Part:
    labels, places = part.strata(task)
    chances = np.array([rates.get(label, 0.0) for label in labels])[places] * (part.weights > 0)
    drawn = np.random.default_rng([seed, first]).random(len(places)) < chances
    outlying = np.zeros_like(drawn)
    if task == "regression" and len(places):
        far = far_out(numeric_targets(np.asarray(part.targets), part.weights)) & (part.weights > 0)
        outlying = far & ~drawn & (far.sum() <= _MOST_OUTLIERS)
    return replace(part, positions=first + part.positions, outlying=outlying)[drawn | outlying]


def _coded_rows(task: Task | None, codes: Sequence[Sequence[float]], part: Part) -> Indices:
    if not len(part.frame):
        return np.empty(0, np.intp)
    y = np.asarray(part.targets)
    if task == "regression":
        y = without_limits(targets := numeric_targets(y, part.weights), censored_sides(y, targets))
    return np.flatnonzero(coded_cells(y, codes).any(axis=1) & (part.weights > 0))


def _read(
    encoder: Encoder,
    classes: NDArray[Any] | None,
    target_places: Indices | slice,
    typical: Vector,
    unit: float,
    group: int | None,
    part: Part,
) -> Sample:
    n, sides = len(part.frame), None
    if classes is None:
        targets = numeric_targets(y := np.asarray(part.targets), part.weights)
        sides, labels = censored_sides(y, targets), np.zeros(n, np.intp)
        targets, sides = (
            targets[:, target_places],
            None if sides is None else sides[:, target_places],
        )
    else:
        own, places = part.strata("classification")
        targets, labels = np.empty((n, 0)), pd.Index(classes.tolist()).get_indexer(own)[places]
    rows = encoder.encode(part.frame)
    groups = None if group is None else rows.codes[:, group].astype(np.intp)
    weights = part.weights / unit
    sample = Sample(rows, targets, weights, np.ones(n), labels.clip(0), groups, sides=sides)
    if not (gaps := np.isnan(targets).sum(axis=1) > 0).any():
        return sample
    # The rows stay, without weight, since no work expects a partition to be empty.
    stand_ins = np.where(gaps[:, None], typical, targets)
    return replace(sample, targets=stand_ins, weights=np.where(gaps, 0.0, weights))
