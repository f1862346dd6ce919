import warnings

import numpy as np
import pandas as pd
import pytest

from hyperkernels import HyperkernelDetector, HyperkernelRegressor, load
from hyperkernels.runtime.remarks import gathering_remarks


def customers(n, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": random.uniform(20, 90, n),
            "age": np.where(np.arange(n) % 5, random.uniform(20, 70, n), np.nan),
            "debt": np.where(np.arange(n) % 50, random.normal(size=n), np.nan),
            "region": random.choice(["north", "south"], n),
            "postcode": [f"P{k}x" for k in random.integers(70, size=n)],
        }
    )


OLD, NEW = customers(100, 0), customers(60, 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    HyperkernelRegressor().fit(OLD, np.random.default_rng(2).normal(size=100)).save(path)
    return load(path)


def said(model, *chunks):
    with warnings.catch_warnings(record=True, action="always") as caught, gathering_remarks():
        for chunk in chunks:
            model.predict(chunk)
    return " | ".join(str(each.message) for each in caught)


def test_rows_like_the_old_draw_no_warning_together_or_alone(model):
    assert not NEW["postcode"].isin(OLD["postcode"]).all()
    assert said(model, NEW) == ""
    assert not any(said(model, NEW[k : k + 1]) for k in range(12))


def test_unseen_levels_are_named_unless_they_were_foretold(model):
    assert "'region' ('Norht' in row 0);" in said(model, NEW[:1].assign(region="Norht"))
    assert said(model, NEW[:1].assign(postcode="new")) == ""
    assert "'postcode' ('new' in row 0 and 59 more)" in said(model, NEW.assign(postcode="new"))
    assert said(HyperkernelDetector().fit(OLD), NEW.assign(region="Norht")) == ""


def test_a_column_that_is_empty_only_in_new_rows_is_named(model):
    message = said(model, NEW.assign(income=np.nan, age=np.nan, region=None))
    assert "empty: 'income' (row 0 and 59 more), 'region' (row 0 and 59 more);" in message
    assert "never saw" not in message
    assert "'income' (row 0)" in said(model, NEW[:1].assign(income=np.nan))
    assert said(model, NEW[:2].assign(debt=np.nan)) == ""
    assert "'debt'" in said(model, NEW[:3].assign(debt=np.nan))


def test_chunks_are_judged_together(model):
    empty = NEW[:5].assign(income=np.nan)
    assert said(model, empty, NEW[:5]) == ""
    assert "'income' (row 0 and 9 more)" in said(model, empty, NEW[:5], empty)


def test_a_code_in_new_rows_is_named_unless_the_whole_column_has_moved(model):
    assert "'income' (-1 in row 0)" in said(model, NEW[:1].assign(income=-1))
    assert said(model, NEW[:1].assign(income=99)) == ""
    assert "code" not in said(model, NEW.assign(income=np.arange(60) + 990))


@pytest.mark.parametrize("factor", [1000, 10, 0.001, 0.01])
def test_a_change_of_unit_is_named_in_a_batch_and_in_one_row(model, factor):
    moved = NEW.assign(income=factor * NEW["income"])
    for rows in (moved, moved[:1], moved[:1].to_dict("records"), pd.concat([NEW, moved[:20]])):
        assert "far outside" in (message := said(model, rows))
        assert "'income' (" in message


def test_a_change_of_unit_about_zero_takes_a_batch_and_one_far_row_of_many_is_no_news(model):
    shrunk = NEW.assign(debt=NEW["debt"] / 1000)
    assert "'debt' (" in said(model, shrunk)
    assert said(model, shrunk[1:2]) == ""
    assert said(model, NEW.assign(income=np.r_[400, NEW["income"][1:]])) == ""
    assert said(HyperkernelDetector().fit(OLD), NEW.assign(income=1e4)) == ""
