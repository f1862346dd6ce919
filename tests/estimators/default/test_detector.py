import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hyperkernels import HyperkernelDetector, InputError, load


def people(n, seed):
    random = np.random.default_rng(seed)
    height = random.normal(170, 10, n)
    return pd.DataFrame(
        {
            "height": height,
            "weight": height - 100 + random.normal(0, 2, n),
            "pulse": random.normal(70, 8, n),
            "town": random.choice(["Aix", "Bonn"], n),
        }
    )


NORMAL = people(600, 0)
TYPICAL = {"height": 170.0, "weight": 70.0, "pulse": 70.0, "town": "Aix"}


@pytest.fixture(scope="module")
def detector():
    return HyperkernelDetector().fit(NORMAL)


@pytest.mark.parametrize(
    "change", [{"pulse": 130.0}, {"town": "Cork"}, {"height": 185.0, "weight": 58.0}], ids=str
)
def test_an_odd_row_is_flagged_and_its_odd_columns_are_named(detector, change):
    rows = pd.DataFrame([TYPICAL, TYPICAL | change])
    assert detector.predict(rows).tolist() == [1, -1]
    assert set(detector.unusual_columns(rows)[1]) == set(change)


@pytest.mark.parametrize("n_rows", [600, 3000])
def test_the_flagged_share_is_the_contamination_on_old_and_new_rows(n_rows):
    rows = people(n_rows, 0)
    model = HyperkernelDetector(contamination=0.1).fit(rows)
    assert np.mean(model.predict(rows) == -1) == pytest.approx(0.1, abs=0.005)
    assert np.mean(model.predict(people(4000, 1)) == -1) == pytest.approx(0.1, abs=0.025)


def test_a_score_does_not_depend_on_the_rows_scored_with_it(detector):
    rows = pd.concat([NORMAL[:5], people(5, 2)])
    alone = [detector.score_samples(rows[i : i + 1])[0] for i in range(10)]
    assert_allclose(detector.score_samples(rows), alone, atol=1e-8)
    assert_allclose(detector.score_samples(NORMAL)[:5], alone[:5], atol=1e-8)


def test_a_training_row_does_not_vouch_for_itself():
    rows = pd.concat([NORMAL, pd.DataFrame([TYPICAL | {"weight": 95.0}])])
    assert HyperkernelDetector().fit(rows).score_samples(rows).argmin() == 600


def test_scores_keep_falling_far_from_the_data(detector):
    rows = pd.DataFrame([TYPICAL | {"pulse": pulse} for pulse in (70, 100, 140, 200, 1e4, 1e99)])
    assert (np.diff(detector.score_samples(rows)) < 0).all()


def test_a_saved_detector_scores_the_same(detector, tmp_path):
    detector.save(tmp_path / "model.npz")
    new = people(20, 3)
    assert_allclose(
        load(tmp_path / "model.npz").decision_function(new), detector.decision_function(new)
    )


@pytest.mark.parametrize("share", [0, 0.6, "auto"])
def test_contamination_must_be_a_small_share(share):
    with pytest.raises(InputError, match="contamination is a share"):
        HyperkernelDetector(contamination=share).fit(NORMAL)


def test_a_later_row_is_not_novel_but_one_at_an_odd_hour_is():
    hours = pd.Series(pd.date_range("2024-01-01", periods=1600, freq="h"))
    noise = np.random.default_rng(0).normal(0, 0.1, 1600)
    log = pd.DataFrame({"time": hours, "light": np.cos(hours.dt.hour * np.pi / 12) + noise})
    model = HyperkernelDetector().fit(log[:800])
    assert np.mean(model.predict(log[800:]) == -1) == pytest.approx(0.05, abs=0.03)
    assert model.predict(log[1200:1201].assign(light=-1.0)) == -1
    assert HyperkernelDetector(keep="time").fit(log[:800]).predict(log[-1:]) == -1


@pytest.mark.parametrize(
    ("usual", "same", "changed"),
    [(7.31, np.float32(7.31), 7.32), (0, np.nan, -1), ("on", None, "off"), (True, True, False)],
)
def test_a_change_in_a_constant_column_is_flagged_and_named(detector, usual, same, changed):
    model = HyperkernelDetector().fit(NORMAL.assign(state=usual))
    rows = pd.DataFrame([TYPICAL | {"state": each} for each in (usual, same, changed)])
    without = detector.score_samples(pd.DataFrame([TYPICAL]))[0]
    assert_allclose(model.score_samples(rows)[:2], without, atol=0.01)
    assert model.predict(rows).tolist() == [1, 1, -1]
    assert list(model.unusual_columns(rows)[2]) == ["state"]


def test_rows_of_numbers_score_the_same_in_bulk_as_alone():
    model = HyperkernelDetector().fit(NORMAL[:100].drop(columns="town"))
    rows = pd.concat([NORMAL[:5], people(20, 2)]).drop(columns="town")
    alone = [model.score_samples(rows[i : i + 1])[0] for i in range(len(rows))]
    assert_allclose(model.score_samples(rows), alone, atol=1e-8)


def test_anomalies_that_explain_each_other_are_still_found():
    rows = np.random.default_rng(0).normal(size=(300, 4))
    rows[:15] = 4 + rows[:15] / 10
    assert (HyperkernelDetector(contamination=0.15).fit_predict(rows)[:15] == -1).all()


def test_scores_ignore_units_and_the_order_of_columns_even_among_ties():
    rows = np.random.default_rng(0).poisson([1, 2, 3, 5], size=(300, 4)).astype(float)
    scores = [
        HyperkernelDetector().fit(x[:200]).score_samples(x) for x in (rows, 7 * rows[:, ::-1] + 3)
    ]
    assert_allclose(*scores, atol=1e-6)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(2, 3), (3, 2), (5, 12), (8, 3), (30, 3)])
def test_a_small_detector_keeps_its_rate_of_false_alarms(n_rows, n_columns):
    shares, rates = np.array([0.01, 0.05, 0.3]), []
    for seed in range(20):
        rows = np.random.default_rng(seed).normal(size=(n_rows + 200, n_columns))
        models = (HyperkernelDetector(contamination=each).fit(rows[:n_rows]) for each in shares)
        rates.append([np.mean(model.predict(rows[n_rows:]) == -1) for model in models])
    assert (np.mean(rates, axis=0) < 1.4 * shares).all()
    assert n_rows < 8 or np.mean(rates, axis=0)[-1] > 0.2


@pytest.mark.parametrize("n_rows", [2, 4, 8, 20, 99, 100])
@pytest.mark.parametrize("share", [0.01, 0.05])
def test_a_small_detector_flags_a_gross_outlier(n_rows, share):
    model = HyperkernelDetector(contamination=share).fit(NORMAL[:n_rows])
    rows = pd.DataFrame([TYPICAL | {"pulse": pulse} for pulse in (7e3, 7e4, 1e99)])
    assert (model.predict(rows) == -1).all()
    assert (np.diff(model.score_samples(rows)) < 0).all()


@pytest.mark.parametrize(
    "change", [{"state": "off"}, {"town": "Cork"}, {"height": 185.0, "weight": 55.0}], ids=str
)
def test_a_small_detector_flags_a_new_level_and_a_broken_relation(change, tmp_path):
    HyperkernelDetector().fit(NORMAL[:16].assign(state="on")).save(tmp_path / "model.npz")
    usual = TYPICAL | {"state": "on"}
    assert load(tmp_path / "model.npz").predict([usual, usual | change]).tolist() == [1, -1]


def test_a_small_table_shows_its_own_gross_outlier():
    rows = pd.concat([NORMAL[:9], pd.DataFrame([TYPICAL | {"pulse": 700.0}])])
    assert HyperkernelDetector().fit_predict(rows.drop(columns="town")).tolist() == [1] * 9 + [-1]
