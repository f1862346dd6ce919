"""The model's insides."""

from hyperkernels.estimators.default.base import DefaultEstimator
from hyperkernels.model.model import ClassificationModel
from hyperkernels.report import markup, plots

_PICTURES = (
    (
        "The kernel's components",
        "Rows that lie close together are alike, as the kernel sees them.",
        plots.plot_components,
    ),
    (
        "Profile and scales",
        "How similarity falls with distance. Weight on the narrow scales means fine detail.",
        plots.plot_profile,
    ),
    (
        "Gram matrix",
        "Red pairs are more alike than most. Red along the diagonal follows the sorting.",
        plots.plot_gram,
    ),
)


def of_kernel(estimator: DefaultEstimator) -> str:
    cards = [
        markup.card(title, said, markup.picture(plot, estimator)) for title, said, plot in _PICTURES
    ]
    if isinstance(model := estimator.model_, ClassificationModel) and (blend := model.task.blend):
        weights = markup.shares((name, "", weight) for name, weight in blend.items())
        said = "The machines that make the predictions, and their weights."
        cards.append(markup.card("Blend of machines", said, weights))
    said = (
        "The model judges a row by the training rows that are like it. Its measure of likeness, "
        "which it learned, is called a kernel. Nothing above depends on reading these pictures."
    )
    return markup.section("Inside the model", markup.paragraph(said), markup.cards(cards))
