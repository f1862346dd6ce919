"""Loading files that are not what `save` wrote: the same model or our own error, nothing else."""

import copy
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hyperkernels import HyperkernelClassifier, InputError, load
from hyperkernels.storage import archive

X = pd.DataFrame({"size": np.arange(12) / 2, "colour": ["red", "blue", "green"] * 4})


@pytest.fixture(scope="module")
def model():
    return HyperkernelClassifier().fit(X, X["size"] > 2)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.npz"


@pytest.fixture(scope="module")
def saved(model, path):
    model.save(path)
    return path.read_bytes()


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError) as caught:
        load(path)
    (line,) = str(caught.value).splitlines()
    return line


@given(share=st.floats(0.001, 0.999))
def test_a_file_cut_short_says_so(path, saved, share):
    assert "cut short" in refusal(path, saved[: int(share * len(saved))])


@pytest.mark.parametrize(
    "content",
    [b"", b"a,b\n1,2\n", pickle.dumps({}), npz(x=np.eye(2))],
    ids=["empty", "CSV", "pickle", "arrays"],
)
def test_a_file_of_another_kind_says_so(path, content):
    assert "not a hyperkernels model" in refusal(path, content)


def test_a_later_format_says_so(path, saved):
    members = dict(np.load(io.BytesIO(saved)))
    header = json.loads(members["header"].tobytes()) | {"version": archive.FORMAT_VERSION + 1}
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    assert "later format" in refusal(path, npz(**members))


def test_a_file_past_the_size_limit_is_refused_with_its_size(path, saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 1000)
    assert "kB, and a model file holds at most 1 kB" in refusal(path, saved)


@settings(max_examples=150)
@given(place=st.floats(0, 1, exclude_max=True), noise=st.binary(min_size=1, max_size=4))
def test_changed_bytes_give_the_same_model_or_our_own_error(model, path, saved, place, noise):
    start = int(place * len(saved))
    path.write_bytes(saved[:start] + noise + saved[start + len(noise) :])
    try:
        loaded = load(path)
    except InputError:
        return
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def slots(node):
    """Every (container, key) in a tree of JSON."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


@settings(max_examples=100)
@given(
    data=st.data(),
    value=st.sampled_from([None, -1, "x", [], {}, {"array": "x"}, {"Rows": {}}, {"dict": [1]}]),
)
def test_a_malformed_header_gives_an_estimator_or_our_own_error(path, saved, data, value):
    path.write_bytes(saved)
    content, arrays, _ = archive.read_archive(path)
    places = list(slots(content))
    container, key = places[data.draw(st.integers(0, len(places) - 1))]
    container[key] = copy.deepcopy(value)
    archive.write_archive(path, content, arrays)
    try:
        loaded = load(path)
    except InputError:
        return
    assert isinstance(loaded, HyperkernelClassifier)
