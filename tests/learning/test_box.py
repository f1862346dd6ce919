"""L-BFGS, against closed forms."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from hyperkernels.learning.box import descend_in_box
from hyperkernels.learning.objective import Evaluation
from hyperkernels.learning.result import Status
from hyperkernels.learning.span import Box


def bowl(curvatures, bottom):
    return lambda x: Evaluation(
        x, curvatures @ (x - bottom) ** 2 / 2, curvatures * (x - bottom), []
    )


def valley(x):
    return Evaluation(x, rosen(x), rosen_der(x), [])


def test_rosenbrocks_valley_is_followed_to_its_end_unless_the_steps_run_out():
    start, box = np.array([-1.2, 1.0]), Box.unbounded(2)
    found = descend_in_box(valley, start, box, 1e-12, 1000)
    assert found.status is Status.CONVERGED
    assert_allclose(found.best.params, 1, atol=1e-4)
    assert descend_in_box(valley, start, box, 1e-12, 5).status is Status.STEP_LIMIT


@given(st.integers(0, 1000))
def test_a_bowl_is_left_only_for_a_bound(seed):
    random = np.random.default_rng(seed)
    curvatures, bottom = random.uniform(1, 30, 6), random.normal(0, 2, 6)
    box = Box(np.append(np.full(5, -np.inf), -1), np.append(np.full(5, np.inf), 1))
    found = descend_in_box(bowl(curvatures, bottom), np.zeros(6), box, 1e-12, 200)
    assert_allclose(found.best.params, bottom.clip(box.lower, box.upper), atol=1e-4)


def test_the_curvature_of_a_like_objective_saves_steps():
    curvatures, box = np.geomspace(1, 300, 8), Box.unbounded(8)
    first = descend_in_box(bowl(curvatures, np.ones(8)), np.zeros(8), box, 1e-4, 200)
    moved = bowl(curvatures, np.full(8, 1.3))
    cold, warm = (
        descend_in_box(moved, first.best.params, box, 1e-4, 200, known)
        for known in ((), first.curvature)
    )
    assert warm.best.value < 1e-2
    assert warm.steps < 0.7 * cold.steps


def test_it_steps_back_from_where_the_factorisation_breaks():
    def fragile(x):
        if x[0] > 0.5:
            raise np.linalg.LinAlgError
        return bowl(np.ones(1), 0.4)(x)

    found = descend_in_box(fragile, np.zeros(1), Box.unbounded(1), 1e-10, 50)
    assert_allclose(found.best.params, 0.4, atol=1e-4)
