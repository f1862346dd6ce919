"""The calls into SciPy's BLAS and LAPACK."""

import ctypes
import runpy

import numpy as np
import pytest
import scipy

from hyperkernels.linalg import lapack


@pytest.mark.parametrize(
    ("build", "size"),
    [({}, 4), ({"cython blas ilp64": False}, 4), ({"cython blas ilp64": True}, 8)],
)
def test_integers_are_as_wide_as_scipy_was_built_for(build, size, monkeypatch):
    config = {"Build Dependencies": {"blas": {"has ilp64": True} | build}}
    monkeypatch.setattr(scipy, "show_config", lambda mode: config)
    potrf, passed = runpy.run_path(lapack.__file__)["potrf"], []
    potrf.__globals__["_routine"] = lambda *_: lambda *pointers: passed.extend(pointers)
    potrf(np.eye(3))
    _, order, _, leading, failed = passed
    integers = [pointer._obj for pointer in (order, leading, failed)]
    assert [(each.value, ctypes.sizeof(each)) for each in integers] == [(3, size)] * 2 + [(0, size)]
