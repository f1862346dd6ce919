import re
from copy import copy
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import NotFittedError

from hyperkernels import (
    HyperkernelClassifier,
    HyperkernelDetector,
    HyperkernelRegressor,
    InputError,
    KernelLearner,
    report,
)
from hyperkernels.evaluation.examination import beside_constant, examine
from hyperkernels.kernels.learned import Series
from hyperkernels.report import markup
from hyperkernels.report.findings import table_of

NAMES = ["<script>alert(1)</script>", r"$\nonsense$ & co", "高さ"]
LABELS = np.array(["_<b>bold</b>", "$1 or $2"])
X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=NAMES)
Y = X[NAMES[1]] + 0.3 * np.random.default_rng(1).normal(size=300)
CLASSES = LABELS[(Y > 0).astype(int)]


class Page(HTMLParser):
    def __init__(self, model, folder, **test):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        report.write_report(model, folder / "report.html", **test)
        self.feed((folder / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def classifier():
    return HyperkernelClassifier().fit(X[:100], CLASSES[:100])


@pytest.fixture(scope="module")
def regressor():
    return HyperkernelRegressor().fit(X[:100], Y[:100])


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def no_layout(monkeypatch):
    """Fitting labels into a picture takes half of a page's time."""
    choose = Figure.set_layout_engine
    monkeypatch.setattr(Figure, "set_layout_engine", lambda figure, layout: choose(figure, "none"))


def test_names_and_labels_stay_text_and_the_page_needs_nothing_else(classifier, tmp_path):
    page = Page(classifier, tmp_path)
    assert any("estimate is optimistic" in text for text in page.texts)
    assert {*NAMES, *LABELS, *classifier.blend_} <= set(page.texts)
    assert not {"script", "b", "link"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (HyperkernelDetector(), X[:50], None),
        (HyperkernelRegressor(), X[:50], np.column_stack([Y, -Y])[:50]),
        (HyperkernelRegressor(), X[:1], [3.0]),
        (HyperkernelClassifier(), X[:9] * 0, ["same"] * 9),
    ],
    ids=["detector", "two targets", "one row", "one class"],
)
def test_every_model_gets_its_pictures(model, rows, y, tmp_path, no_layout):
    assert Page(model.fit(rows, y), tmp_path).tags.count("svg") >= 4


def test_held_out_rows_give_a_true_score_and_the_kernel_comes_last(regressor, tmp_path, no_layout):
    text = " ".join(Page(regressor, tmp_path, X=X[100:], y=Y[100:]).texts)
    worst = (Y[100:] - regressor.predict(X[100:])).abs().idxmax()
    in_order = [
        f"{regressor.score(X[100:], Y[100:]):.3f}",
        "Measured on 200 rows",
        "within twice that",
        f"the predicted {Y.name} rises",
        f"row true predicted {worst} ",
        "What was odd in the data?",
        "kernel",
    ]
    places = list(map(text.index, in_order))
    assert places == sorted(places)
    assert "optimistic" not in text
    with pytest.raises(InputError, match="both X and y"):
        report.write_report(regressor, tmp_path / "report.html", X=X)


def doubts_of(estimator, rows, y):
    model, table = estimator.model_, table_of(estimator, rows)
    return examine(model, table, beside_constant(model, table, y)).doubts


@pytest.mark.parametrize(("repeated", "doubted"), [(1, False), (10, True)])
def test_a_test_that_repeats_training_rows_is_doubted(regressor, repeated, doubted):
    rows, y = X[100 - repeated :], Y[100 - repeated :]
    doubts = doubts_of(regressor, rows, y)
    assert (f"include {repeated} of these" in "".join(doubts)) == doubted


def sure_rows(n_rare):
    """Far from the boundary, with so many of the second class."""
    rows = X[100:200] * 0.1
    rows[NAMES[1]] += np.where(np.arange(100) < n_rare, 1.5, -1.5)
    return rows, LABELS[(np.arange(100) < n_rare).astype(int)]


def test_a_perfect_score_on_few_rare_rows_claims_no_certainty(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(markup, "picture", lambda *_: "")
    rows, y = sure_rows(5)
    text = " ".join(Page(classifier, tmp_path, X=rows, y=y).texts)
    assert "only 5 rows of the rarest class, '$1 or $2'" in text
    assert f"finds 5, which fits a true recall of {0.025 ** (1 / 5):.0%} to 100%" in text
    assert "100.0%" in text
    assert not re.search(r"± +0\.0+\b|within twice", text)


@pytest.mark.parametrize(("n", "doubt"), [(0, "No tested row is of"), (19, "only 19"), (20, None)])
def test_a_class_is_doubted_if_it_has_under_twenty_rows(classifier, n, doubt):
    rows, y = sure_rows(n)
    doubts = doubts_of(classifier, rows, y)
    assert doubt in doubts[0] if doubt else not doubts


def test_scores_are_for_new_groups_and_shares_for_known_ones(regressor, tmp_path, monkeypatch):
    monkeypatch.setattr(markup, "picture", lambda *_: "")
    who = np.arange(24) // 4
    model = HyperkernelRegressor(group="who").fit(X[:24].assign(who=who), Y[:24] + who)
    for text in (" ".join(Page(model, tmp_path).texts), model._repr_html_()):
        in_order = "scores are for a new who", "What matters", "shares are for a known who"
        places = list(map(text.index, in_order))
        assert places == sorted(places)
    assert "known" not in regressor._repr_html_()


def test_relevance_shows_the_importances_largest_first(regressor, ax):
    report.plot_relevance(regressor, ax=ax)
    assert ax.get_yticklabels()[0].get_text() == NAMES[1]
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths, np.sort(regressor.feature_importances_)[::-1])


def test_the_profile_is_the_sum_of_its_scales(regressor, ax):
    whole, *scales = (line.get_ydata() for line in report.plot_profile(regressor, ax=ax).lines)
    assert_allclose(whole, sum(scales))


def test_the_profile_shows_every_series(regressor, ax):
    model, kernel = copy(regressor), regressor.kernel_.kernel
    second = Series(kernel.metric, 3 * kernel.series)
    task = replace(model.model_.task, kernel=replace(kernel, more=(second,)))
    model.model_ = replace(model.model_, task=task)
    lines = report.plot_profile(model, ax=ax).lines
    (grid, first), (_, other) = (line.get_data() for line in lines if line.get_linewidth() == 2)
    assert_allclose(4 * first, kernel.profile(grid) / kernel.series.sum())
    assert_allclose(other, 3 * first)


def test_the_components_are_those_of_kernel_pca(regressor, ax):
    points = report.plot_components(regressor, ax=ax).collections[0].get_offsets()
    expected = KernelPCA(2, kernel="precomputed").fit_transform(regressor.kernel_(X[:100]))
    assert_allclose(np.sort(np.abs(points), 0), np.sort(np.abs(expected), 0), atol=1e-6)


def test_the_gram_matrix_is_sorted_into_blocks_of_classes(classifier, ax):
    gram = report.plot_gram(classifier, ax=ax).images[0].get_array()
    first = np.count_nonzero(CLASSES[:100] == classifier.classes_[0])
    assert gram[:first, :first].mean() > 0.2 * np.abs(gram).mean() > 0 > gram[:first, first:].mean()


def test_calibration_on_held_out_rows_tells_right_labels_from_swapped_ones(classifier):
    def gap(labels):
        ax = report.plot_calibration(classifier, X[100:], labels[100:], ax=Figure().subplots())
        return np.abs(np.subtract(*ax.lines[-1].get_data())).mean()

    assert gap(CLASSES) < 0.15
    assert gap(LABELS[(Y < 0).astype(int)]) > 0.5


def test_calibration_of_a_regressor_states_the_coverage(regressor, ax):
    lower, upper = regressor.predict_interval(X[100:]).T
    title = report.plot_calibration(regressor, X[100:], Y[100:], ax=ax).get_title()
    assert title.endswith(f"cover {Y[100:].between(lower, upper).mean():.0%}")


def test_other_models_are_refused(ax):
    with pytest.raises(InputError, match="KernelLearner cannot be explained"):
        report.plot_gram(KernelLearner(), ax=ax)
    with pytest.raises(NotFittedError):
        report.plot_gram(HyperkernelRegressor(), ax=ax)
