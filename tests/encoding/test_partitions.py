"""Fitting and predicting on a cluster of two worker processes, on loopback."""

import os
from contextlib import nullcontext

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from hyperkernels import (
    HyperkernelClassifier,
    HyperkernelDetector,
    HyperkernelRegressor,
    InputError,
    load,
)
from hyperkernels.cli import main
from hyperkernels.encoding.partitions import Part, Partitions
from hyperkernels.encoding.training import prepare

FEATURES = ["a", "b", "kind"]
SMALL = "400kB"  # so that only about 2,000 rows come to this process


def table(n, seed):
    random = np.random.default_rng(seed)
    a, b, kind = *random.uniform(-1, 1, (2, n)), random.choice(["x", "y"], n)
    truth = np.sin(3 * a) * b + (kind == "x")
    y = truth + 0.3 * random.normal(size=n)
    columns = {"a": a, "b": b, "kind": kind, "y": y, "high": np.where(y > 0.5, "yes", "no")}
    return pd.DataFrame(columns | {"truth": truth})


TRAIN, NEW = table(9000, 0).sort_values("y", ignore_index=True), table(2000, 1)


def error(model, against):
    return np.sqrt(np.mean((model.predict(NEW[FEATURES]) - NEW[against]) ** 2))


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def frame(client):
    return dd.from_pandas(TRAIN, npartitions=6)


@pytest.fixture(scope="module")
def on_cluster(client):
    frame = dd.from_pandas(TRAIN, npartitions=6)
    return HyperkernelRegressor(memory_limit=SMALL).fit(frame[FEATURES], frame["y"])


def test_the_error_is_that_of_one_machine_and_below_that_of_a_sample(on_cluster):
    alone, sampled = (
        HyperkernelRegressor(memory_limit=SMALL).fit(rows[FEATURES], rows["y"])
        for rows in (TRAIN, TRAIN.sample(2000, random_state=0))
    )
    assert error(on_cluster, "y") == pytest.approx(error(alone, "y"), rel=0.01)
    assert error(on_cluster, "truth") < error(sampled, "truth")


def test_predictions_are_lazy_and_equal_those_made_here(on_cluster):
    lazy = on_cluster.predict_interval(dd.from_pandas(NEW[FEATURES], npartitions=3))
    assert_allclose(lazy.compute(), on_cluster.predict_interval(NEW[FEATURES]), atol=1e-7)


def test_losing_a_worker_midway_changes_nothing(on_cluster, frame, tmp_path):
    def die_on_the_third_pass(part, partition_info):
        if partition_info["number"] == 3:
            (tmp_path / f"pass{(passes := len(list(tmp_path.iterdir())))}").touch()
            if passes == 2:  # after counting and sampling, during the landmarks' sums
                os._exit(1)
        return part

    frail = frame.map_partitions(die_on_the_third_pass, meta=frame._meta)
    model = HyperkernelRegressor(memory_limit=SMALL).fit(frail[FEATURES], frame["y"])
    assert (tmp_path / "pass3").exists()
    assert_allclose(model.predict(NEW[FEATURES]), on_cluster.predict(NEW[FEATURES]), atol=1e-6)


def test_only_a_sample_is_collected(frame, monkeypatch):
    collected, concatenate = [], Part.concatenate

    def counting(parts):
        collected.extend(len(part.frame) for part in parts)
        return concatenate(parts)

    monkeypatch.setattr(Part, "concatenate", counting)
    detector = HyperkernelDetector(memory_limit=SMALL).fit(frame[FEATURES])
    assert 1500 < sum(collected) < 2500
    assert np.mean(detector.predict(frame[FEATURES]).compute() < 0) == pytest.approx(0.05, abs=0.02)


def test_targets_must_lie_in_the_same_partitions(frame):
    with pytest.raises(InputError, match="not in the 6 partitions"):
        HyperkernelClassifier().fit(frame[FEATURES], TRAIN["high"])


def test_the_command_fits_parquet_partitions(client, tmp_path, capsys):
    rows = TRAIN.assign(high=TRAIN["high"].mask(TRAIN.index % 1000 == 0))
    dd.from_pandas(rows, npartitions=6).to_parquet(tmp_path / "parts")
    arguments = ["fit", tmp_path / "parts", "--target", "High", "--drop", "y", "--drop", "truth"]
    arguments += ["--scheduler", client.scheduler.address, "--memory-limit", SMALL]
    assert main([*map(str, arguments), "--output", str(tmp_path / "model.npz")]) == 0
    out, err = capsys.readouterr()
    assert "classification of high, from 8,991 rows" in out
    assert "Left out 9 rows without a target" in err
    model = load(tmp_path / "model.npz")
    assert_array_equal(model.classes_, ["no", "yes"])
    best = np.mean((NEW["truth"] > 0.5) == (NEW["high"] == "yes"))
    assert model.score(NEW[FEATURES], NEW["high"]) > best - 0.01


def test_the_command_refuses_a_cluster_for_text(tmp_path, capsys):
    NEW.to_csv(tmp_path / "rows.csv")
    assert main(["fit", str(tmp_path / "rows.csv"), "-t", "y", "--scheduler", "127.0.0.1:1"]) == 2
    assert "--scheduler reads Parquet" in capsys.readouterr().err


def fit_on_threads(model, rows, target):
    frame = dd.from_pandas(rows, npartitions=4)
    return model.fit(frame.drop(columns=target), frame[target])


def test_a_running_id_is_left_out_although_the_sample_fills_little_of_its_range():
    rows = TRAIN[["a", "b"]].assign(id=range(9000), none=0)
    with pytest.warns(UserWarning, match="look like IDs"):
        model = fit_on_threads(HyperkernelDetector(memory_limit=SMALL), rows, "none")
    assert model.columns_[2].left_out == "identifier"


@pytest.mark.parametrize("model", [HyperkernelClassifier, HyperkernelRegressor])
def test_a_long_table_of_few_distinct_rows(model):
    rows = pd.DataFrame({"a": np.arange(9000) % 6}).eval("y = a // 2")
    fitted = fit_on_threads(model(memory_limit=SMALL), rows, "y")
    assert_allclose(fitted.predict(rows[["a"]][:6]), rows["y"][:6], atol=0.05)


def test_a_mistake_names_its_partition():
    rows = NEW[["a", "high"]].assign(high=NEW["high"].mask(NEW.index == 1033))
    with pytest.raises(InputError, match=r"in partition 2: .* row 33"):
        fit_on_threads(HyperkernelClassifier(), rows, "high")


def test_the_cluster_reads_parquet_as_one_machine_does(client, tmp_path, capsys):
    for year, part in NEW[:90].groupby(2020 + NEW.index[:90] % 3):
        (folder := tmp_path / "parts" / f"year={year}").mkdir(parents=True)
        written = part["y"].round(2).astype(str).mask(part.index < 4, "NA")
        part[FEATURES].assign(y=written).to_parquet(folder / "000000_0", index=False)
    said = []
    for where in ([], ["--scheduler", client.scheduler.address]):
        assert main(["fit", f"{tmp_path}/parts", "-t", "y", "-o", f"{tmp_path}/m.npz", *where]) == 0
        said.append(capsys.readouterr().out)
    assert said[0] == said[1]
    assert "from 86 rows\nNumbers: a, b, year" in said[0]


@pytest.mark.parametrize("ordered", [False, True])
def test_partitions_with_different_levels_are_still_categories(ordered):
    whole = NEW[:60].assign(shop=np.repeat([101, 205, 309, 412], 15))
    kind = {"shop": pd.CategoricalDtype(ordered=ordered)}
    frames = whole.astype(kind), dd.from_pandas(whole, npartitions=3).astype(kind)
    with dask.config.set(scheduler="synchronous"):
        local, spread = (HyperkernelRegressor().fit(f[["a", "shop"]], f["y"]) for f in frames)
    assert spread.columns_ == local.columns_
    assert_allclose(*(model.predict(whole[["a", "shop"]]) for model in (spread, local)))


def test_only_the_columns_that_are_used_are_read():
    def read(start, columns=None):
        os.environ["COLUMNS_READ"] += " ".join(columns or NEW.columns) + " "
        return NEW[columns or NEW.columns][start : start + 20]

    with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="synchronous"):
        patch.setenv("COLUMNS_READ", "")  # a task may work on a copy of its closure
        frame = dd.from_map(read, [0, 20, 40], meta=NEW[:0])
        HyperkernelRegressor().fit(frame[["a"]], frame["y"]).predict(frame[["a"]]).compute()
        asked = set(os.environ["COLUMNS_READ"].split())
    assert asked == {"a", "y"}


def test_rows_keep_their_targets_through_a_filter_and_a_shuffle():
    frame = dd.from_pandas(NEW[:90], npartitions=3)
    frame = frame[frame["b"] > -0.8].shuffle("truth", ignore_index=True, shuffle_method="tasks")
    whole = NEW[:90].query("b > -0.8")
    with dask.config.set(scheduler="threads"):
        spread, local = (HyperkernelRegressor().fit(f[FEATURES], f["y"]) for f in (frame, whole))
    assert_allclose(spread.predict(whole[FEATURES]), local.predict(whole[FEATURES]))


@pytest.mark.parametrize("last", ["12,50", "12.50"])
def test_partitions_that_contradict_each_other_are_refused_as_one_batch_is(last):
    rows = TRAIN[["b", "y"]].assign(b=TRAIN["b"].map("{:.2f}".format))
    model = HyperkernelRegressor().fit(rows[["b"]][::100], rows["y"][::100])
    rows.loc[[10, 8000], "b"] = "5,250", last
    frame = dd.from_pandas(rows, npartitions=3)
    message = "partition 0, row 10 of column 'b' holds '5,250'.*partition 2.*'12,50'"
    with dask.config.set(scheduler="sync"):
        partitions = Partitions.of(frame[["b"]], frame["y"], None, "regression")
        sample = partitions.sample(100, np.random.default_rng(0))
        training = prepare(sample.frame, sample.y, task="regression")
        for work in (
            lambda: model.predict(frame[["b"]]),
            lambda: partitions.represented_by(training, sample, np.arange(0)),
        ):
            with pytest.raises(InputError, match=message) if "," in last else nullcontext():
                work()


def test_targets_whose_clocks_differ_between_partitions_are_refused():
    rows = pd.DataFrame({"a": range(4), "y": ["19:30", "20:00", "31:01", "40:00"]})
    frame = dd.from_pandas(rows, npartitions=2)
    with dask.config.set(scheduler="sync"), pytest.raises(InputError, match="durations"):
        HyperkernelRegressor().fit(frame[["a"]], frame["y"])
