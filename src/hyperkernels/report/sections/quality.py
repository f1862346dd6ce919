"""How good the model is, beside a baseline, and how that was measured."""

import numpy as np

from hyperkernels.evaluation import facts, wording
from hyperkernels.evaluation.comparison import Comparison
from hyperkernels.model.model import Model, NoveltyModel
from hyperkernels.report import markup, plots
from hyperkernels.tables.files.source import counted
from hyperkernels.tables.table import Table

_TITLE = "How good is it?"
_MEANINGS = {
    "concordance": "How often two rows are predicted in their true order: 0.5 is chance.",
    "brier_score": "The squared error of the chance to outlast each time. Lower is better.",
    "poisson_deviance": "The penalty for counts that are far from their means. Lower is better.",
    "total_ratio": "The sum of the predictions over that of the counts. It should be near 1.",
    "rmse": "The typical miss, with large misses counting more. Lower is better.",
    "mae": "The average miss. Lower is better.",
    "r2": "The share of the variation that is explained: 1 is perfect, and 0 is none.",
    "coverage": "How often the truth is in the range. Near 90% is right; whole counts get more.",
    "accuracy": "How often the predicted class is right.",
    "balanced_accuracy": "The same, with each class counting alike however rare it is.",
    "log_loss": "The penalty for probabilities that are confident and wrong. Lower is better.",
    "roc_auc": "How often a row of {} is ranked above any other row: 0.5 is chance.",
    "average_precision": "How pure the top of a list ranked by the probability of {} is.",
}


def of_scores(model: Model, comparison: Comparison, tested: bool) -> str:
    """`tested` is whether the answers are for held-out rows."""
    if tested:
        promise = ": the score on many more such rows is mostly within twice that"
        method = markup.paragraph(
            f"Measured on {counted(len(comparison.model), 'row')} given as a test. After ± comes "
            f"the standard error{'' if comparison.doubts else promise}. A score without ± hardly "
            "varied among these rows, which does not make it certain.",
            "method",
        )
    else:
        method = markup.paragraph(
            f"This is no test score. {facts.how_estimated(model)} For a true score, give the "
            "report labelled rows that the model has not seen.",
            "caution",
        )
    doubts = (markup.paragraph(doubt, "caution") for doubt in comparison.doubts)
    names = facts.target_names(model)
    each = zip(names if len(names) > 1 else [""], comparison.by_target(), strict=True)
    scores, notes = "".join(_scores(name, one) for name, one in each), "".join([method, *doubts])
    both = f'<div class="verdict"><div>{scores}</div><div>{notes}</div></div>'
    return markup.section(_TITLE, both)


def without_scores(reason: str) -> str:
    return markup.section(_TITLE, markup.paragraph(reason, "caution"))


def of_detector(model: NoveltyModel, table: Table | None) -> str:
    rows = "The training rows' scores" if table is None else "The scores of the given rows"
    said = (
        "That cannot be measured here: a detector learns without labels. It is set to flag "
        f"{100 * model.contamination:g}% of rows like those that it learned from."
    )
    scores = markup.picture(plots.draw_scores, model, table)
    card = markup.card("Scores", f"{rows}. Rows left of the line are called novel.", scores)
    return markup.section(_TITLE, markup.paragraph(said, "lead"), markup.cards([card]))


def _scores(name: str, comparison: Comparison) -> str:
    ours, theirs = comparison.scores["model"], comparison.scores["constant"]
    classes, positive = comparison.model.classes, comparison.positive
    sought = "a class" if classes is None or positive is None else f"“{classes[positive]}”"
    entries = [
        (
            title,
            _MEANINGS[key].format(sought),
            *(wording.with_spread(key, scores.get(key)) for scores in (ours, theirs)),
        )
        for key, title in wording.TITLES.items()
        if key in ours and not np.isnan(ours[key].value)
    ]
    baseline = f"always the {wording.contender('constant', comparison)}"
    lead = markup.paragraph(f"{name}: " * bool(name) + wording.headline(comparison), "lead")
    return f"<article>{lead}{markup.measures(entries, baseline)}</article>"
