"""Answers do not depend on whether the loops were just compiled, were cached, or run in Python."""

import json
import os
import subprocess
import sys

from numpy.testing import assert_allclose

# Factorising calls one compiled function from another, and both have sums that may be reordered.
FACTORISE = """
import json
import numpy as np
from hyperkernels.linalg.factor import invert

x = np.random.default_rng(0).normal(size=(210, 60))
invert(matrix := x @ x.T + np.eye(210))
print(json.dumps(matrix.tolist()))
"""

FIT = """
import json
import numpy as np, pandas as pd
from hyperkernels import HyperkernelRegressor

random = np.random.default_rng(0)
x = pd.DataFrame({"size": random.normal(size=26), "side": random.choice(["north", "south"], 26)})
x["note"] = [" ".join(random.choice(["good", "bad", "plain"], 4)) for _ in range(26)]
y = x["size"] + (x["side"] == "north") + x["note"].str.count("good") + random.normal(0, 0.2, 26)
model = HyperkernelRegressor(text=["note"]).fit(x, y)
print(json.dumps(model.predict_interval(x).tolist()))
"""


def printed(program, **variables):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", program]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


def test_fresh_and_cached_code_agree_in_every_bit(tmp_path):
    fresh = printed(FACTORISE, NUMBA_CACHE_DIR=str(tmp_path))
    assert list(tmp_path.rglob("*.nbc"))
    assert printed(FACTORISE, NUMBA_CACHE_DIR=str(tmp_path)) == fresh


def test_a_fit_without_the_compiler_gives_the_same_model():
    assert_allclose(printed(FIT, NUMBA_DISABLE_JIT="1"), printed(FIT), atol=1e-6)
