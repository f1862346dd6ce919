import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hyperkernels import InputError
from hyperkernels.storage import archive
from hyperkernels.storage.archive import read_archive, write_archive
from hyperkernels.storage.migrations import FORMAT_VERSION

CONTENT = {"name": "é", "limit": float("inf")}
ARRAYS = {
    "by columns": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "strided": np.arange(9, dtype=np.int32)[::2],
    "empty": np.empty((4, 0)),
    "scalar": np.array(1.5),
    "text": np.array(["a", "Köln"]),
    "days": np.array(["2024-01-31"], "M8[D]"),
}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "model", CONTENT, ARRAYS)
    return tmp_path / "model"


def test_content_and_arrays_come_back(path):
    content, arrays, _ = read_archive(path)
    assert (content, arrays.keys()) == (CONTENT, ARRAYS.keys())
    for name, array in ARRAYS.items():
        assert_array_equal(arrays[name], array, strict=True)


def test_numpy_alone_reads_the_file(path):
    with np.load(path, allow_pickle=False) as members:
        header = json.loads(members["header"].tobytes())
        assert_array_equal(members["text"], ARRAYS["text"])
    assert (header["format"], header["version"], header["content"]) == (
        "hyperkernels",
        FORMAT_VERSION,
        CONTENT,
    )


@pytest.mark.parametrize(
    "array", [np.arange(6.0).reshape(3, 2), np.zeros((2, 3)), np.array([{}])], ids=str
)
def test_an_edited_or_pickled_array_is_refused(path, array):
    with np.load(path) as members:
        edited = {**members, "by columns": array}
    np.savez(path.with_suffix(".npz"), **edited)
    with pytest.raises(InputError, match="damaged"):
        read_archive(path.with_suffix(".npz"))


def test_too_large_a_model_is_refused_before_it_is_written(path):
    huge = np.broadcast_to(0.0, archive.MAX_MODEL_BYTES // 4)
    with pytest.raises(InputError, match="would need 32 GB, and a model file holds at most 16 GB"):
        write_archive(path, None, {"huge": huge})
    assert read_archive(path)[0] == CONTENT
