"""From a caller's table, targets and weights to the encoded rows that a model learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperkernels.data.rows import Layout, Rows
from hyperkernels.data.sample import Sample, Sides
from hyperkernels.data.vectors import Vectors
from hyperkernels.data.weights import check_weights
from hyperkernels.encoding.censoring import without_limits
from hyperkernels.encoding.checks.expectations import Expectations
from hyperkernels.encoding.checks.suspicions import (
    SAMPLED_ROWS,
    check_columns,
    check_leaks,
    check_subjects,
    check_targets,
)
from hyperkernels.encoding.columns.assembly import flat_encoders, flat_values
from hyperkernels.encoding.columns.categories import GroupEncoder
from hyperkernels.encoding.columns.encoder import Encoder
from hyperkernels.encoding.columns.enrichment import enriched
from hyperkernels.encoding.columns.fitting import ColumnOptions, fit_encoder
from hyperkernels.encoding.columns.knowledge import Knowledge, with_truths_as_numbers
from hyperkernels.encoding.columns.numbers import NumericEncoder
from hyperkernels.encoding.columns.text import sorted_codes
from hyperkernels.encoding.constant_columns import Constants, find_constants
from hyperkernels.encoding.duplicates import Source, find_duplicates
from hyperkernels.encoding.fixed_encoder import check_kinds, read_with
from hyperkernels.encoding.target_codes import coded_cells, missing_codes, remark_on_codes
from hyperkernels.encoding.targets import (
    Task,
    censored_sides,
    class_targets,
    numeric_targets,
)
from hyperkernels.encoding.text_budget import affordable_texts, keep_best_texts
from hyperkernels.runtime.arrays import Indices, Mask, Matrix, Vector
from hyperkernels.runtime.errors import InputError
from hyperkernels.runtime.remarks import gathering_remarks
from hyperkernels.tables.cells import Distinct
from hyperkernels.tables.files.totals import warn_of_totals
from hyperkernels.tables.header import Name, Selection
from hyperkernels.tables.limits import check_shape
from hyperkernels.tables.parsing import infer_columns
from hyperkernels.tables.table import Table, as_array, is_frame
from hyperkernels.tables.typed import Typed, TypedTable

Summand = TypeVar("Summand")

# In a lookup table the distinct rows are at least half of all possible combinations, the median row
# occurs this often, and no numeric column has more values than this. The count of copies is capped,
# since more would only make the system ill-conditioned.
_LOOKUP_REPEATS, _LOOKUP_VALUES, _MOST_LOOKUP_COPIES = 3, 20, 100

_SUBJECT_ROWS = 20_000  # in a smaller sample of a long table, few rows would share a subject
_TEXT_SHARE = 0.25  # of the memory limit, for the vectors of all text columns


@dataclass(frozen=True, eq=False)
class Training:
    """n distinct rows of positive weight, in an order that looks random but is canonical.

    A learner reaches the whole table only through `is_whole`, `class_totals` and `sum`, so the
    table may lie elsewhere.

    targets: floats of shape (n, q), with NaN where a row lacks one; or places in `classes`, of
        shape (n,); or None.
    weights, shape (n,): how many of the caller's rows each row stands for.
    origin, shape (n,): one of those rows.
    merged_into, one for each of the caller's rows: its place here, or −1 if it weighs nothing.
    contested, shape (n,): whether another row has the same features and a different target.
    row_numbers: what a message calls each of the caller's rows.
    classes: every label, sorted, including those whose rows all weigh nothing.
    flat_target: whether the caller's targets had shape (rows,).
    expectations: what new rows should be like.
    by_group: whether rows are held out with their whole group, if the table has groups.
    codes: for each target, the numbers that stood for a missing value.
    coded: the caller's rows that had one, and weigh nothing.
    extremes: the `origin` of the rows whose targets a regression models apart from the others.
    constants: in a regression, the settings of the columns that never varied.
    unfinished: in a regression, the caller's rows whose target is missing or a code.
    repeats_subjects: whether several rows seem to share a subject, for which no group is named.
    is_lookup: whether repeats of a row are separate observations, even if their targets agree.
    recalls: whether a regression is to give each row its target, though it learns a noise.
    sides, shape (n, q): those of the targets, if any is censored.
    """

    encoder: Encoder
    rows: Rows
    targets: Any
    weights: Vector
    origin: Indices
    merged_into: Indices
    contested: Mask
    row_numbers: range | Indices
    expectations: Expectations
    classes: Any = None
    flat_target: bool = True
    by_group: bool = True
    codes: Sequence[Sequence[float]] = ()
    coded: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    extremes: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    constants: Constants = field(default_factory=dict)
    unfinished: Table | None = None
    repeats_subjects: bool = False
    is_lookup: bool = False
    recalls: bool = False
    sides: Sides | None = None

    @property
    def is_whole(self) -> bool:
        """Whether these are all the table's rows, and not a sample of them."""
        return True

    @cached_property
    def present(self) -> Indices:
        """The places in `classes` of those that have rows. A sample's labels count only these."""
        return np.unique(self.targets)

    @cached_property
    def unit_weight(self) -> float:
        """The weight of a typical row. Dividing by it removes the overall scale of the weights."""
        if self.is_lookup:
            return max(1.0, float(np.median(self.weights)) / _MOST_LOOKUP_COPIES)
        if 2 * self.contested.sum() > len(self.weights):  # counts, whose scale does mean something
            return min(1.0, float(np.median(self.weights)))
        return float(np.median(self.weights[~self.contested]))

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1] if self.classes is None else len(self.present)

    def as_sample(self) -> Sample:
        """With the targets as they were given, or with labels and no targets."""
        weights = self.weights / self.unit_weight
        copies = np.where(self.contested | self.is_lookup, np.maximum(weights, 1.0), 1.0)
        targets, labels = np.empty((len(weights), 0)), np.zeros(len(weights), np.intp)
        if self.classes is not None:
            labels = np.searchsorted(self.present, self.targets)
        elif self.targets is not None:
            targets = self.targets
        groups = None if self.group is None else self.rows.codes[:, self.group].astype(np.intp)
        return Sample(self.rows, targets, weights, copies, labels, groups, sides=self.sides)

    @property
    def group(self) -> int | None:
        """The index of the column of codes by which rows are held out together, if there is one."""
        return self.encoder.layout.group if self.by_group else None

    def ungrouped(self) -> Self:
        """A copy whose rows are held out one by one. It keeps the cached properties."""
        if self.encoder.layout.group is None:
            return self
        other = object.__new__(type(self))
        vars(other).update(vars(self), by_group=False)
        return other

    def class_totals(self) -> Vector:
        """The weight of each of the `classes` in the whole table."""
        return np.bincount(self.targets, self.weights, len(self.classes)).astype(np.float64)

    def sum(self, work: Callable[[Sample], Summand]) -> Summand:
        """The sum of `work` over parts of the whole table, each in the form of `as_sample`."""
        return work(self.as_sample())

    def of_targets(self, places: Indices) -> Self:
        """A regression of only these targets, on the rows that have them."""
        sides = None if self.sides is None else self.sides[:, places]
        sides = sides if sides is not None and sides.any() else None
        own = replace(self, targets=self.targets[:, places], sides=sides)
        return own.without(np.flatnonzero(np.isnan(own.targets).any(axis=1)))

    def separate_targets(self) -> list[Indices]:
        """The places of the targets that are fitted together, for each such set.

        They share a factorisation, so they need the same rows, and a Gaussian likelihood.
        """
        alone = np.isnan(self.targets).any(axis=0) | (self.encoder.auxiliary_kind == "exposure")
        if self.sides is not None:
            alone |= self.sides.any(axis=0)
        sets = [np.flatnonzero(~alone), *np.flatnonzero(alone)[:, None]]
        return [each for each in sets if len(each)]

    @property
    def is_plain(self) -> bool:
        """Whether every target is an exact number, of which nothing else is known."""
        return self.sides is None and self.encoder.auxiliary is None

    def given_rows(self, rows: Indices) -> Indices:
        """The caller's rows that these stand for."""
        return np.flatnonzero(np.isin(self.merged_into, rows))

    def keeping_texts(self, used: Mask) -> Self:
        """A copy in which the vectors and codes of texts are 0, unless they are `used` features.

        Its encoder blanks them in new rows too, so that a model stores nothing of unused texts.
        """
        rows, layout = self.rows, self.encoder.layout
        _, steps, vectors = rows.by_view(used)
        coded = np.unique(layout.codes[steps[len(layout.ranks) :]])
        blank = np.isin(layout.codes, np.setdiff1d(layout.texts, coded))
        if vectors.all() and not blank.any():
            return self
        pairs = zip(rows.texts, vectors, strict=True)
        texts = tuple(text if is_used else Vectors.zeros(len(text)) for text, is_used in pairs)
        rows = replace(rows, codes=rows.codes * ~blank if blank.any() else rows.codes, texts=texts)
        encoder = self.encoder.keeping_texts(vectors, coded.tolist())
        return replace(self, encoder=encoder, rows=rows)

    def without(self, rows: Indices) -> Self:
        """A copy without these rows. The encoder is not fitted again."""
        return self.taking(np.delete(np.arange(len(self.weights)), rows)) if len(rows) else self

    def taking(self, chosen: Indices) -> Self:
        """Only these rows, in this order."""
        places = np.full(len(self.weights) + 1, -1)
        places[chosen] = np.arange(len(chosen))
        names = "rows", "targets", "weights", "origin", "contested"
        fields = {name: getattr(self, name)[chosen] for name in names}
        sides = None if self.sides is None else self.sides[chosen]
        return replace(self, merged_into=places[self.merged_into], sides=sides, **fields)


@gathering_remarks()
def prepare(
    x: Any,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    task: Task | None = None,
    categorical: Selection = None,
    text: Selection = None,
    keep: Selection = None,
    group: Name | None = None,
    knowledge: Knowledge | None = None,
    memory_limit: float = np.inf,
    novelty: bool = False,
    whole_rows: int | None = None,
    encoder: Encoder | None = None,
    keep_codes: bool = True,
    enrich: bool = False,
) -> Training:
    """Type and encode a table, drop rows of weight 0, merge duplicates and sort.

    A weight is a count: the result for a weight of 2 is that for a repeated row. Without a `task`,
    `y` is ignored. `novelty` and `whole_rows` are as for `fit_encoder`. Suspicious data draw a
    warning. A given `encoder` is not fitted again, and only gains new levels. Without `keep_codes`,
    a row whose target is a code for missing, such as −999, weighs nothing. With `enrich`, a new
    encoder gives the further features of the default kernel.
    """
    table = Table.of(x)
    check_shape(*table.shape)
    n_given, row_numbers = len(table), table.row_numbers
    weights = check_weights(sample_weight, n_given)
    given = as_array(y if task else None)
    classes, targets = _targets(given, task, n_given, weights)
    sides = None if classes is not None or targets is None else censored_sides(given, targets)
    codes: list[list[float]] = []
    coded, unfinished = np.zeros(n_given, bool), None
    if task is not None and targets is not None and not keep_codes:
        codes, coded = _find_codes(table, y, task, classes, without_limits(targets, sides), weights)
    if coded.any():
        weights = np.where(coded, 0.0, 1.0 if weights is None else weights)
        if classes is not None and targets is not None:
            real = np.setdiff1d(np.arange(len(classes)), targets[coded])
            classes, targets = classes[real], np.searchsorted(real, targets)
    if task == "regression" and targets is not None:
        unfinished = table.take(np.flatnonzero(coded | np.isnan(targets).all(axis=1)))
    counted = np.arange(n_given) if weights is None else np.flatnonzero(weights)
    if weights is not None and len(counted) < n_given:
        table, weights = table.take(counted), weights[counted]
        targets = None if targets is None else targets[counted]
        sides = sides[counted] if sides is not None and sides[counted].any() else None
    filled = targets
    if task == "regression" and targets is not None:
        filled = _without_gaps(targets, table.target_names or target_names(y, targets.shape[1]))

    keep = keep if encoder is None else None
    options = ColumnOptions.of(table, categorical, text, keep, group, knowledge or Knowledge())
    most_texts = np.inf
    if task and encoder is None:
        most_texts = affordable_texts(len(table), memory_limit, task)
    if encoder is not None:
        check_kinds(encoder, options)
        encoder, typed = read_with(encoder, table)
    else:
        typed = infer_columns(table, options.declared)
        typed = with_truths_as_numbers(typed, set(options.in_role("monotone")) - options.declared)
        encoder = fit_encoder(
            table.names,
            typed,
            weights,
            options,
            text_bytes=_TEXT_SHARE * memory_limit,
            most_texts=most_texts,
            task=task,
            targets=filled,
            novelty=novelty,
            whole_rows=whole_rows,
        )
        encoder = enriched(encoder, typed, weights) if enrich else encoder
    values = _training_values(encoder, typed)
    comparable = [sorted_codes(each) if isinstance(each, Distinct) else each for each in values]
    representatives, places, contested = _merge_duplicates(
        encoder, comparable, targets, sides, weights, len(table)
    )
    repeats_subjects = False
    if not table.checked:
        check_columns(table, typed, encoder, options.declared)
        if not isinstance(table, TypedTable):  # a file has lost its totals already
            warn_of_totals(table, targets.T if task == "regression" and targets is not None else ())
        if targets is not None:
            names = table.target_names or target_names(y, targets[0].size)
            check_targets(table, names, without_limits(targets, sides), classes)
            columns = [each[:, 0] if each.ndim > 1 else each for each in comparable]
            check_leaks(table, typed, encoder, columns, targets, representatives[:SAMPLED_ROWS])
            if group is None:
                some = representatives[:_SUBJECT_ROWS]
                repeats_subjects = check_subjects(table, encoder, columns, targets, some)
    if filled is not None:
        encoder = keep_best_texts(encoder, values, filled, representatives, most_texts)
    periodic = [k for k, j in enumerate(encoder.used) if j in options.in_role("periodic")]
    expectations = Expectations.fit([typed[j] for j in encoder.used], periodic)
    merged_into = np.full(n_given, -1)
    merged_into[counted] = places
    rows = encoder.assemble(values, representatives)
    counts = np.bincount(places, weights).astype(np.float64, copy=False)
    return Training(
        encoder=encoder,
        rows=rows,
        targets=None if targets is None else targets[representatives],
        weights=counts,
        origin=counted[representatives],
        merged_into=merged_into,
        contested=contested,
        row_numbers=row_numbers,
        classes=classes,
        flat_target=task != "regression" or given.ndim == 1,
        expectations=expectations,
        codes=codes,
        coded=np.flatnonzero(coded),
        constants=find_constants(encoder, table) if task == "regression" else {},
        unfinished=unfinished,
        repeats_subjects=repeats_subjects,
        is_lookup=targets is not None and _repeats_are_unavoidable(rows, counts, encoder.layout),
        sides=None if sides is None else sides[representatives],
    )


def _without_gaps(targets: Matrix, names: Sequence[Any]) -> Matrix:
    """With each target's median where a row lacks it, for the rough checks of the columns."""
    if not (gaps := np.isnan(targets)).any():
        return targets
    if gaps.all(axis=0).any():
        name = names[int(np.argmax(gaps.all(axis=0)))]
        raise InputError(f"no row has a value for the target {name!r}; leave that target out")
    return np.where(gaps, np.nanmedian(targets, axis=0), targets)


def _repeats_are_unavoidable(rows: Rows, counts: Vector, layout: Layout) -> bool:
    """Whether rows recur, and so few are possible that their repeats need not be copies."""
    if rows.widths[3] or np.median(counts) < _LOOKUP_REPEATS or (counts % 1).any():
        return False
    values = count_values(rows, layout)
    few = values[np.setdiff1d(layout.numbers, layout.codes)].max(initial=0) <= _LOOKUP_VALUES
    return bool(few and np.log(values).sum() <= np.log(2 * len(rows)))


def count_values(rows: Rows, layout: Layout) -> Vector:
    """How many distinct values each input column has in these rows."""
    counts = (
        1 + np.count_nonzero(np.diff(np.sort(view, axis=0), axis=0), axis=0)
        for view in (rows.numbers, rows.codes)
    )
    values = np.ones(layout.n_columns)
    np.maximum.at(values, np.append(layout.numbers, layout.codes), np.concatenate(list(counts)))
    return values


def target_names(y: Any, count: int) -> Sequence[Any]:
    """What a message calls each of the `count` targets in `y`."""
    if is_frame(y):
        return Table.of(y).names
    if count > 1:
        return [f"y[:, {j}]" for j in range(count)]
    name = getattr(y, "name", None)
    return [name if isinstance(name, str) and name else "y"]


def _targets(
    given: NDArray[Any], task: Task | None, n_rows: int, weights: Vector | None
) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
    if task is None:
        return None, None
    if given.shape[:1] != (n_rows,):
        raise InputError(
            f"inconsistent numbers of samples: the table has {n_rows} rows and y has shape "
            f"{given.shape}; give one target for each row"
        )
    if task == "classification":
        return class_targets(given)
    return None, numeric_targets(given, weights)


def _find_codes(
    table: Table, y: Any, task: Task, classes: Any, targets: NDArray[Any], weights: Vector | None
) -> tuple[list[list[float]], Mask]:
    """Each target's codes for missing, and which rows of positive weight have one."""
    values = targets if classes is None else classes[targets]
    counted = np.ones(len(values), bool) if weights is None else weights > 0
    codes = missing_codes(values[counted], table, np.flatnonzero(counted), task)
    cells = coded_cells(values, codes) & counted[:, None]
    if not table.checked:
        names = table.target_names or target_names(y, len(codes))
        remark_on_codes(values, cells, task, names, table.row_numbers)
    return codes, cells.sum(axis=1) > 0


def _training_values(encoder: Encoder, typed: Sequence[Typed]) -> list[Any]:
    """`Encoder.values`, with each row that names no group in a group of its own."""
    values = encoder.values([typed[j] for j in encoder.used])
    for k, feature in enumerate(encoder.features):
        if isinstance(feature, GroupEncoder):
            values[k] = feature.training_codes(values[k])
    return values


def _merge_duplicates(
    encoder: Encoder,
    values: Sequence[Any],
    targets: NDArray[Any] | None,
    sides: Sides | None,
    weights: Vector | None,
    n_rows: int,
) -> tuple[Indices, Indices, Mask]:
    """`find_duplicates` on the used columns' `values`, in which texts are codes."""
    features: list[Source] = [
        (column, each if isinstance(each, NumericEncoder) else None)
        for column, each in zip(flat_values(values), flat_encoders(encoder.features), strict=True)
    ]
    counts = np.ones(n_rows) if weights is None else weights
    observed = _target_sources(targets, weights)
    if sides is not None:
        observed += [(column + 1, None) for column in sides.T]
    if encoder.auxiliary is not None:
        given = values[encoder.used.index(encoder.auxiliary)]
        if not np.isnan(given).all():
            observed += _target_sources(given[:, None], weights)
    return find_duplicates(features, observed, counts)


def _target_sources(targets: NDArray[Any] | None, weights: Vector | None) -> list[Source]:
    if targets is None:
        return []
    if targets.ndim == 1:
        return [(targets, None)]
    fitted = (NumericEncoder.fit(column, weights) for column in targets.T)
    return [
        (column, replace(each, marks_missing=True))
        for column, each in zip(targets.T, fitted, strict=True)
    ]
