"""What a search makes of hits, of runs without a result, and of factors that never varied."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hyperkernels import HyperkernelRegressor, InputError, load
from hyperkernels.cli import main

GOALS = ["max", "min", "learn"]


def grid(**choices):
    return pd.MultiIndex.from_product(choices.values(), names=choices).to_frame(index=False)


def carry_out(rows):
    heat = np.exp(-(((rows["heat"] - 90) / 40) ** 2))
    return (80 * heat * rows["load"] / (rows["load"] + 0.5)).round(1)


GRID = grid(heat=range(40, 121, 10), load=[0.5, 1, 2, 4])
RUNS = GRID.sample(10, random_state=0)


def with_unfinished(rows, runs=RUNS):
    table = pd.concat([runs.assign(y=carry_out(runs)), rows], ignore_index=True)
    return HyperkernelRegressor().fit(table.drop(columns="y"), table["y"], table["y"].notna())


@pytest.fixture
def suggested(tmp_path, monkeypatch, capsys):
    """The rows that the commands choose from some candidates, given a sheet of runs."""
    monkeypatch.chdir(tmp_path)

    def choose(sheet, candidates, count):
        sheet.to_csv("runs.csv", index=False)
        candidates.to_csv("pool.csv", index=False)
        assert main(["fit", "runs.csv", "-t", "y"]) == 0
        capsys.readouterr()
        assert main(["suggest", "model.npz", "pool.csv", "--count", str(count)]) == 0
        return candidates.iloc[pd.read_csv(io.StringIO(capsys.readouterr().out))["row"] - 2]

    return choose


@pytest.mark.filterwarnings("ignore:kept 1 row")
@pytest.mark.parametrize(("goal", "hit"), [("max", 87), ("min", -40)])
@pytest.mark.parametrize(
    ("n_rows", "seed", "noise"), [(12, 1, 1), (24, 1, 1), (96, 0, 1), (96, 2, 0), (200, 0, 1)]
)
def test_the_one_hit_of_a_screen_guides_the_search(goal, hit, n_rows, seed, noise):
    random = np.random.default_rng(seed)
    x, pool = random.random((n_rows, 2)), random.random((1000, 2))
    y = random.normal(5, noise, n_rows)
    y[7] = hit
    first, second = HyperkernelRegressor().fit(x, y).suggest(pool, 2, goal=goal)
    assert {first, second} <= set(np.argsort(np.hypot(*(pool - x[7]).T))[:50])


@pytest.mark.parametrize("goal", GOALS)
def test_a_run_without_a_result_comes_after_all_new_candidates(goal, tmp_path):
    plain = HyperkernelRegressor().fit(RUNS, carry_out(RUNS))
    begun = plain.suggest(GRID, 3, goal=goal)
    with_unfinished(GRID.iloc[begun]).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert set(model.suggest(GRID, 26, goal=goal)[-3:]) == set(begun)
    assert_allclose(model.predict(GRID), plain.predict(GRID))


@pytest.mark.parametrize("goal", ["max", "learn"])
def test_a_batch_keeps_away_from_a_run_under_way(goal):
    pool = grid(heat=np.arange(40, 121, 0.5), load=[0.5, 1, 2, 4])
    first = pool.iloc[HyperkernelRegressor().fit(RUNS, carry_out(RUNS)).suggest(pool, goal=goal)]
    second = pool.iloc[with_unfinished(first).suggest(pool, goal=goal)]
    assert (np.abs(second.to_numpy() - first.to_numpy()) > [2, 0]).any()


def test_a_missing_target_needs_a_weight_of_zero():
    y = carry_out(GRID).mask(GRID.index == 3)
    with pytest.raises(InputError, match=r"in row 3; .* a sample_weight of 0"):
        HyperkernelRegressor().fit(GRID, y)
    model = HyperkernelRegressor().fit(GRID, y, y.notna())
    assert_allclose(model.predict_leave_one_out(GRID, y, y.notna())[3], model.predict(GRID)[3])


def test_many_unlabelled_rows_do_not_grow_the_model(tmp_path):
    def size(n_rows):
        rows = np.random.default_rng(0).uniform(1, 100, (n_rows, 2))
        with_unfinished(pd.DataFrame(rows, columns=GRID.columns)).save(tmp_path / "model.npz")
        return (tmp_path / "model.npz").stat().st_size

    assert size(1001) == size(20_000) < size(1000)


@pytest.mark.parametrize(
    "results", [[None] * 4, ["failed", "Pending", "in progress", "FAILED (leak)"], [-999] * 4]
)
def test_the_commands_remember_runs_without_a_result(suggested, results):
    done = RUNS.assign(y=carry_out(RUNS))
    begun = suggested(done, GRID, 4)
    chosen = suggested(pd.concat([done, begun.assign(y=results)]), GRID, 26)
    assert set(chosen.index[-4:]) == set(begun.index)


def test_a_sheet_of_runs_may_be_its_own_list_of_candidates(suggested):
    sheet = GRID.assign(y=carry_out(RUNS).astype(object))
    best = suggested(sheet, sheet, 1)
    assert best.index == suggested(sheet.dropna(), GRID, 1).index
    sheet.loc[best.index, "y"] = "failed"
    assert suggested(sheet, sheet, 25)["y"].isna().all()


def test_failed_is_a_label_beside_other_labels(tmp_path):
    sheet = GRID.assign(y=np.where(GRID["heat"] > 80, "failed", "passed"))
    sheet.to_csv(tmp_path / "a.csv", index=False)
    assert main(["fit", str(tmp_path / "a.csv"), "-t", "y", "-o", str(tmp_path / "m.npz")]) == 0
    assert load(tmp_path / "m.npz").classes_.tolist() == ["failed", "passed"]


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(
    "choices", [["THF", "DMF", "EtOH"], [2.5, 0.1, 4], [False, True], [None, "salt"]], ids=str
)
def test_a_factor_that_never_varied_is_tried(goal, choices):
    pool = pd.concat([GRID.assign(other=each) for each in choices], ignore_index=True)
    model = HyperkernelRegressor().fit(pool.iloc[RUNS.index], carry_out(RUNS))
    order = model.suggest(pool, len(pool), goal=goal)
    assert order[0] >= len(GRID)
    assert choices[0] != "THF" or {1, 2} <= set(order[:4] // len(GRID))
    assert set(order[-10:]) == set(RUNS.index)


@pytest.mark.parametrize(
    "choices", [["THF", "DMF"], ["1 h", "3 h"], ["25 C", "40 C"], [0, 5], [0, "Pd"]], ids=str
)
def test_the_commands_try_it_too_but_not_where_it_failed(suggested, choices):
    pool = pd.concat([GRID.assign(other=each) for each in choices], ignore_index=True)
    done = pool.iloc[RUNS.index].assign(y=carry_out(RUNS))
    first = suggested(done, pool, 1)
    assert first["other"].tolist() == choices[1:]
    order = suggested(pd.concat([done, first.assign(y="failed")]), pool, 72).index
    assert order[-11] == first.index[0]
    assert set(order[-10:]) == set(RUNS.index)


@pytest.mark.filterwarnings("ignore:levels that the model never saw")
def test_a_failure_in_one_new_level_does_not_rule_out_another():
    runs, failed = RUNS.assign(base=["a", "b"] * 5), GRID[:1].assign(base="d")
    pool = pd.concat([failed, failed.assign(base="c"), failed.assign(base="e")])
    assert with_unfinished(failed, runs).suggest(pool, 3)[-1] == 0
