"""Joint predictions, suggestions and leave-one-out predictions."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from hyperkernels import HyperkernelRegressor, InputError, InputWarning, load
from hyperkernels.cli import main
from hyperkernels.inspection.acquisition import log_improvement

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(-2, 2, (40, 2)), RANDOM.uniform(-2.5, 2.5, (6, 2))
Y = np.sin(2 * X[:, 0]) - X[:, 1] ** 2 / 2 + RANDOM.normal(0, 0.2, 40)
POOL = RANDOM.uniform(-2, 2, (400, 2))
COUNTS = RANDOM.poisson(np.exp(X[:, 0])).astype(float)
CHAINS = [f"{'C' * n}{end}" for n in range(2, 12) for end in ("O", "C(=O)O", "c1ccccc1", "Cl")]


@pytest.fixture(scope="module")
def model():
    return HyperkernelRegressor(target_transform="none", bounds=None).fit(X, Y)


class Fixed(kernels.Kernel):
    """Our kernel, for scikit-learn's Gaussian process."""

    def __init__(self, kernel):
        self.kernel = kernel

    def __call__(self, x, y=None):
        return self.kernel(x, y)

    def diag(self, x):
        return self.kernel.diag(x)

    def is_stationary(self):
        return False


def process(model, x=X, y=Y):
    """scikit-learn's, on the model's kernel, noise and scale."""
    noise = model.model_.task.uncertainty.noise
    peer = GaussianProcessRegressor(Fixed(model.kernel_), alpha=noise, optimizer=None)
    return peer.fit(x, (y - Y.mean()) / Y.std())


def correlation(covariance):
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def test_the_covariance_is_scikit_learns_but_for_each_rows_calibrated_scale(model):
    peer = process(model)
    function = peer.predict(NEW, return_cov=True)[1]
    observed = function + peer.alpha * np.eye(len(NEW))
    ours, bare = (model.predict(NEW, return_cov=True, noise=noise)[1] for noise in (True, False))
    scales = np.sqrt(ours.diagonal() / observed.diagonal())
    assert_allclose(ours, observed * np.outer(scales, scales), rtol=1e-6)
    assert_allclose(bare, function * np.outer(scales, scales), rtol=1e-6)
    assert 0.5 < np.median(scales) / Y.std() < 2
    draws = model.sample_y(NEW, 20_000)
    assert_allclose(np.corrcoef(draws), correlation(observed), atol=0.04)


@pytest.mark.parametrize("y", [Y, Y[:, None], np.column_stack([Y, COUNTS])], ids=np.shape)
def test_shapes_are_scikit_learns(y):
    ours, peer = (
        HyperkernelRegressor().fit(X, y),
        GaussianProcessRegressor(optimizer=None).fit(X, y),
    )
    covariance = ours.predict(NEW, return_cov=True)[1]
    assert covariance.shape == peer.predict(NEW, return_cov=True)[1].shape
    assert ours.sample_y(NEW, 3).shape == peer.sample_y(NEW, 3).shape
    deviations = ours.predict(NEW, return_std=True)[1]
    assert_allclose(covariance.diagonal().T, deviations.squeeze() ** 2)


def check_joint_answers(model, rows):
    for noise in (True, False):
        means, deviations = model.predict(rows, return_std=True, noise=noise)
        same, covariance = model.predict(rows, return_cov=True, noise=noise)
        assert_allclose(same, means)
        assert_allclose(covariance.diagonal(), deviations**2)
        assert_array_equal(covariance, covariance.T)
        assert np.linalg.eigvalsh(covariance).min() > -1e-9 * covariance.max()
        draws = model.sample_y(rows, 40_000, noise=noise)
        assert model.bounds_[0] <= draws.min() <= draws.max() <= model.bounds_[1]
        assert_allclose((draws.mean(axis=1) - means) / deviations, 0, atol=0.03)
        assert_allclose(draws.std(axis=1), deviations, rtol=0.08)


@pytest.mark.parametrize("transform", ["none", "sqrt"])
def test_draws_covariance_and_deviations_agree_within_bounds(transform):
    model = HyperkernelRegressor(target_transform=transform, bounds=(0, None)).fit(X, COUNTS)
    check_joint_answers(model, np.vstack([NEW, NEW[:1]]))


def test_draws_of_a_skewed_target_follow_its_quantiles_also_far_from_the_runs():
    random = np.random.default_rng(1)
    x = random.uniform(size=(40, 2))
    y = np.exp(3 * (np.sin(4 * x[:, 0]) + x[:, 1] + 0.1 * random.normal(size=40)))
    model = HyperkernelRegressor().fit(x, y)
    rows = np.vstack([[2, 2], [0.956, 0.084], random.uniform(size=(40, 2))])
    draws = model.sample_y(rows, 4000, np.random.default_rng(0))
    quartiles = model.predict_quantiles(rows, [0.25, 0.5, 0.75])
    below = (draws[..., None] <= quartiles[:, None]).mean(axis=1)
    assert_allclose(below[:2], [[0.25, 0.5, 0.75]] * 2, atol=0.03)
    assert_allclose(below[:, 1], 0.5, atol=0.26)
    check_joint_answers(model, x[:3] + 0.02)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_runs_are_known_in_any_precision_and_an_empty_row_comes_last(dtype):
    steps = np.arange(0.1, 1, 0.1)
    grid = np.stack(np.meshgrid(steps, 1000 + steps), axis=-1).reshape(-1, 2)
    runs = np.vstack([grid[:60:2].round(1), grid[60::2].astype("f4")])
    model = HyperkernelRegressor().fit(runs, np.sin(runs).sum(axis=1))
    with pytest.warns(InputWarning, match="empty in row 81"):
        order = model.suggest(np.vstack([grid, [np.nan] * 2]).astype(dtype), 82)
    assert sorted(order[:40]) == list(range(1, 81, 2))
    assert order[-1] == 81


def test_leave_one_out_refuses_what_was_not_fitted(model):
    for arguments, message in [
        ((X[:10], Y[:10]), "X has 10 row"),
        ((POOL[:40], Y), "X lacks rows"),
        ((X, Y[::-1]), "y differs"),
        ((np.vstack([X, NEW]), np.append(Y, Y[:6])), "not fitted on"),
        ((X, Y, 1 + np.arange(40) % 2), "weights"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict_leave_one_out(*arguments)


def test_leave_one_out_matches_targets_by_name():
    y = pd.DataFrame({"a": Y, "b": X.sum(axis=1), "c": COUNTS})
    model = HyperkernelRegressor().fit(X, y)
    means = model.predict_leave_one_out(X, y)
    assert_allclose(model.predict_leave_one_out(X, y[["c", "a", "b"]]), means[:, [2, 0, 1]])
    assert_allclose(model.predict_leave_one_out(X[::-1], y[::-1]), means[::-1])
    with pytest.raises(InputError, match="another order"):
        model.predict_leave_one_out(X, y[["a", "c", "b"]].to_numpy())


def test_equal_rows_share_the_function_and_not_the_noise(model):
    twice = NEW[[0, 0]]
    assert_allclose(*model.sample_y(twice, 5, noise=False), atol=1e-5)
    assert np.abs(np.diff(model.sample_y(twice, 5), axis=0)).min() > 1e-4
    assert_array_equal(model.sample_y(twice, 2, 7), model.sample_y(twice, 2, 7))


def test_a_constant_target_is_drawn_as_it_is():
    model = HyperkernelRegressor().fit(X, np.full(40, 7.0))
    assert_allclose(model.sample_y(NEW, 2), 7)
    assert len(set(model.suggest(POOL, 3))) == 3


def test_what_cannot_be_done_is_refused(model):
    many = np.zeros((20_000, 2))
    for mistake, message in [
        (lambda: model.predict(many, return_cov=True), "20,000 rows takes 3.2. GB"),
        (lambda: model.sample_y(NEW, 10**9), "memory_limit is 2 GB"),
        (lambda: model.predict(NEW, return_std=True, return_cov=True), "return_std or return_cov"),
        (lambda: model.suggest(many, 20_000), "ask for fewer"),
        (lambda: model.suggest(NEW, 7), "only 6 candidates"),
        (lambda: model.suggest(NEW, goal="best"), "goal must be"),
        (lambda: model.suggest(NEW, target="cost"), "no target 'cost'"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()


@pytest.mark.parametrize("z", [3.0, 0.0, -2.0, -30.0])
def test_the_improvement_is_its_integral(z):
    integral = integrate.quad(lambda gain: gain * np.exp(gain * z - gain**2 / 2), 0, 20)[0]
    assert_allclose(log_improvement(np.array([z])), np.log(integral) + stats.norm.logpdf(z))


@pytest.mark.parametrize(("goal", "sign"), [("max", 1), ("min", -1)])
def test_a_batch_takes_turns_at_improvement_and_the_mean_and_keeps_apart(model, goal, sign):
    peer, batch = process(model), model.suggest(POOL, 4, goal=goal)
    means, covariance = peer.predict(POOL, return_cov=True)
    means, best = sign * means, np.max(sign * peer.predict(X))
    gram = model.kernel_(np.vstack([POOL, X]))
    to_pool, to_runs = np.hsplit(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, [400])
    crowded = np.zeros(400, bool)
    for turn, j in enumerate(batch):
        deviations = 2 * np.sqrt(covariance.diagonal())
        z = (means - best) / deviations
        worth = means if turn % 2 else deviations * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
        assert j == np.where(crowded, -np.inf, worth).argmax()
        covariance = covariance - np.outer(covariance[j], covariance[j]) / (covariance[j, j] + 1e-6)
        best, crowded = max(best, means[j]), crowded | (to_pool[j] < to_runs[j].min() / 2)


def test_near_copies_of_a_chosen_row_wait_for_all_others(model):
    pool = np.repeat(NEW[:4], 5, axis=0) + 1e-3 * POOL[:20]
    assert sorted(model.suggest(pool, 4) // 5) == [0, 1, 2, 3]
    assert sorted(model.suggest(pool, 20)) == list(range(20))


def test_learning_most_leaves_the_least_variance(model):
    def left(batch):
        x = np.vstack([X, POOL[batch]])
        return np.mean(process(model, x, x[:, 0]).predict(POOL, return_std=True)[1] ** 2)

    most_uncertain = np.argsort(-process(model).predict(POOL, return_std=True)[1])[:4]
    others = [most_uncertain, *np.arange(40).reshape(10, 4)]
    assert left(model.suggest(POOL, 4, goal="learn")) < min(map(left, others))


@pytest.mark.parametrize("goal", ["max", "learn"])
def test_repeats_and_rows_already_run_come_last(model, goal):
    pool = np.vstack([X[np.argsort(-Y)[:3]], NEW[:3], NEW[:3]])
    order = model.suggest(pool, 9, goal=goal)
    assert sorted(order[:3]) == [3, 4, 5]
    assert sorted(order) == list(range(9))


def test_a_ceiling_does_not_end_the_search():
    x = np.linspace(0, 1, 30)[:, None]
    model = HyperkernelRegressor(bounds=(0, 100)).fit(x, np.minimum(120 * x[:, 0], 100))
    assert model.suggest([[0.11], [0.52], [1.3]]) == [2]


def test_one_of_several_targets_is_named():
    model = HyperkernelRegressor().fit(
        X, pd.DataFrame({"up": X[:, 0] + Y / 20, "down": Y / 20 - X[:, 0]})
    )
    assert POOL[model.suggest(POOL, target="down")[0], 0] < -1.5
    assert POOL[model.suggest(POOL, target=0)[0], 0] > 1.5
    with pytest.raises(InputError, match=r"several targets.*'up', 'down'"):
        model.suggest(POOL)


def test_a_dozen_molecules_are_read_by_their_spelling():
    table = pd.DataFrame({"smiles": CHAINS, "heat": X[:, 0]})
    y = table["smiles"].str.count("C").to_numpy(float)
    model = HyperkernelRegressor().fit(table[:12], y[:12])
    assert model.columns_[0].kind == "text"
    assert y[model.suggest(table, 2)].min() >= 9
    assert HyperkernelRegressor().fit(table[:7], y[:7]).columns_[0].kind == "category"


@pytest.mark.parametrize(("n_rows", "kept"), [(49, True), (50, False)])
def test_a_text_is_not_called_idle_on_a_few_runs(n_rows, kept):
    table = pd.DataFrame({"smiles": np.resize(CHAINS, n_rows), "heat": POOL[:n_rows, 0]})
    model = HyperkernelRegressor(text=["smiles"]).fit(table, table["heat"] + POOL[:n_rows, 1] / 9)
    two = pd.DataFrame({"smiles": ["CCN", "c1ccccc1CCO"], "heat": 0.0})
    assert (np.ptp(model.predict(two)) > 0) == kept


@pytest.mark.filterwarnings("ignore:levels that the model never saw")
def test_two_new_levels_are_two_candidates():
    table = pd.DataFrame({"heat": X[:, 0], "base": ["a", "b"] * 20, "time": 1.0})
    model = HyperkernelRegressor().fit(table, X[:, 0] + np.tile([0, 2], 20))
    pool = pd.DataFrame({"heat": 2.0, "base": list("ccd"), "time": 1.0})
    assert sorted(model.suggest(pool, 2)) == [0, 2]
    assert sorted(model.suggest(pool.to_dict("records"), 2)) == [0, 2]
    together = correlation(model.predict(pool, return_cov=True, noise=False)[1])
    assert together[0, 2] < 0.9 < together[0, 1]


def test_leave_one_out_is_a_fit_without_the_row_less_the_kernels_optimism(model):
    others = (np.arange(40) != i for i in range(40))
    latent = np.array([process(model, X[k], Y[k]).predict(X[~k]) for k in others])
    task = model.model_.task
    assert task.optimism > 0
    latent -= task.optimism * (task.transforms[0](Y)[:, None] - latent)
    expected = task.means_of(latent)[:, 0]
    assert_allclose(model.predict_leave_one_out(X, Y), expected, atol=1e-8)
    assert_allclose(model.predict_leave_one_out(X[::-1], Y[::-1]), expected[::-1], atol=1e-8)


def test_leave_one_out_answers_for_repeated_weightless_and_mistyped_rows():
    x, y = np.vstack([X, X[:1]]), np.append(Y, Y[0])
    y[7], weights = -9000, np.arange(41) != 3
    with pytest.warns(InputWarning, match="left out 1 row"):
        model = HyperkernelRegressor().fit(x, y, weights)
    means = model.predict_leave_one_out(x, y, weights)
    assert means[0] == means[40]
    assert_allclose(means[[3, 7]], model.predict(x[[3, 7]]))
    assert np.abs(y - means).argmax() == 7
    with pytest.warns(InputWarning, match="so does the search"):
        model.suggest(POOL)


def test_the_large_path_answers_too(tmp_path):
    random = np.random.default_rng(1)
    x = random.uniform(-2, 2, (2800, 2))  # of which the experts keep 2,000
    y = np.sin(2 * x[:, 0]) + random.normal(0, 0.2, 2800)
    model = HyperkernelRegressor(fixed_kernel=True).fit(x[:80], y[:80])
    exact = model.fit(x, y).predict_leave_one_out(x, y)
    model.set_params(memory_limit="50kB").fit(x, y).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert 0 < np.std(model.predict_leave_one_out(x, y) - exact) < 0.02
    check_joint_answers(model.set_params(memory_limit="1GB"), NEW)
    assert np.sin(2 * POOL[model.suggest(POOL, 2), 0]).min() > 0.8


def test_known_and_new_groups_are_answered():
    table = pd.DataFrame({"heat": X[:, 0], "day": np.repeat(list("abcdefgh"), 5)})
    y = X[:, 0] + np.repeat([3, -2, 0, 1, -3, 2, -1, 4], 5) + X[:, 1] / 6
    model = HyperkernelRegressor(group="day").fit(table, y)
    new = pd.DataFrame({"heat": [0.0, 0.0, 1.0, 1.0], "day": list("axxy")})
    check_joint_answers(model, new)
    together = correlation(model.predict(new, return_cov=True)[1])
    assert together[1, 2] > 0.8 > together[1, 3]
    assert model.suggest(pd.DataFrame({"heat": [-2.0, 2.0]})) == [1]
    assert np.std(model.predict_leave_one_out(table, y) - y) < 0.5


def test_a_model_of_format_1_answers():
    model = load(Path(__file__).parents[2] / "formats" / "version-1" / "regressor-array.npz")
    rows = np.random.default_rng(1).normal(size=(5, model.n_features_in_))
    check_joint_answers(model, rows)
    assert sorted(model.suggest(rows, 5)) == list(range(5))


def test_the_command_writes_the_chosen_rows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runs = pd.DataFrame({"heat": X[:, 0], "base": ["a", "b"] * 20, "yield": Y}).round(3)
    pool = pd.DataFrame({"base": ["a", "b"] * 200, "heat": POOL[:, 0].round(3), "tag": "=1"})
    runs.to_csv("runs.csv", index=False)
    pool.to_csv("pool.csv", index=False)
    assert main(["fit", "runs.csv", "-t", "yield"]) == 0
    capsys.readouterr()
    line = ["suggest", "model.npz", "pool.csv", "--count", "3", "--goal", "min", "--id"]
    assert main([*line, "tag"]) == 0
    written, model = pd.read_csv(io.StringIO(capsys.readouterr().out)), load("model.npz")
    chosen = pool.iloc[model.suggest(pool[["heat", "base"]], 3, goal="min")]
    assert list(written) == ["row", "prediction", "lower", "upper", "tag", "heat", "base"]
    assert_array_equal(written["row"], chosen.index + 2)
    assert_array_equal(written[["heat", "base"]], chosen[["heat", "base"]])
    assert_allclose(written["prediction"], model.predict(chosen[["heat", "base"]]))
    assert set(written["tag"]) == {"'=1"}
    assert main([*line, "absent"]) == 2
