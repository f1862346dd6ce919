"""What a model says of itself, as plain text."""

from hyperkernels.encoding.columns.encoder import Column
from hyperkernels.model.model import ClassificationModel, Model, NoveltyModel
from hyperkernels.runtime.remarks import first_few
from hyperkernels.tables.files.source import counted

_LEFT_OUT = {
    "identifier": "look like IDs",
    "constant": "never vary",
    "empty": "are empty",
}
_NAMES_LISTED = 20

NO_ESTIMATE = (
    "The training rows give no fair score: they repeat subjects, so a row that is held out is "
    "predicted from others of its own subject. Fit again with the subject as the group, or run "
    "hyperkernels evaluate."
)


def target_names(model: Model) -> list[str]:
    names = model.target_names
    numbered = "target" if len(names) == 1 else "target {}"
    return [name if isinstance(name, str) else numbered.format(name) for name in names]


def title(model: Model) -> str:
    if isinstance(model, NoveltyModel):
        return "Novelty detection"
    task = "Classification" if isinstance(model, ClassificationModel) else "Regression"
    return task if model.target_names == [0] else f"{task} of {', '.join(target_names(model))}"


def extent(model: Model) -> str:
    n_used = sum(column.is_feature for column in model.columns)
    rows = counted(model.neighbours.n_distinct, "distinct row")
    return f"Learned from {rows} and {n_used:,} of {counted(len(model.columns), 'column')}."


def ranked_columns(model: Model) -> list[tuple[Column, float]]:
    """Every input column with its importance: the most important first, those left out last."""
    pairs = zip(model.columns, model.importances.tolist(), strict=True)
    return sorted(pairs, key=lambda pair: (not pair[0].is_feature, -pair[1]))


def status(column: Column, if_used: str) -> str:
    return f"left out: {column.left_out}" if column.left_out else if_used


def how_estimated(model: Model) -> str:
    """Of the answers that a fit keeps for its training rows."""
    without = ""
    if (name := _group_name(model)) is not None:
        without = f", without the rows of its {name}, so the scores are for a new {name}"
    caveat = "The model was tuned on those same rows, so the estimate is optimistic."
    if model.allows_for_optimism:
        caveat = (
            "What the kernel gained by learning from those same rows was measured, and taken off. "
            "For new rows of another kind, the estimate is optimistic."
        )
    return f"Each training row was predicted from the others{without}. {caveat}"


def doubts_of_subjects(model: Model) -> list[str]:
    """Of a test on rows whose subjects cannot be compared with those of the fit."""
    said = (
        "The training rows repeat subjects. If the tested rows are of the same subjects, the "
        "scores are optimistic for new ones."
    )
    return [said] if model.repeats_subjects else []


def for_known_groups(model: Model) -> str | None:
    """Whom the importances of a model with groups describe."""
    if (name := _group_name(model)) is None:
        return None
    return (
        f"These shares are for a known {name}. A new {name} is answered from the other columns "
        f"alone, so a score for new ones owes nothing to the share of {name}."
    )


def _group_name(model: Model) -> str | None:
    if (group := model.encoder.group) is None:
        return None
    name = model.columns[group].name
    return name if isinstance(name, str) else f"group of column {name}"


def oddities(model: Model) -> list[str]:
    """The warnings of the fit, and the columns that it left out."""
    said = [each[:1].upper() + each[1:] + "." for each in model.warnings]
    for reason, words in _LEFT_OUT.items():
        names = [str(column.name) for column in model.columns if column.left_out == reason]
        if names and not any(f"columns that {words}" in each for each in said):
            said.append(f"Left out the columns that {words}: {first_few(names, _NAMES_LISTED)}.")
    return said
