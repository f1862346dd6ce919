"""The stacker, and the rule of selection that rests on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from hyperkernels.data.rows import Rows
from hyperkernels.data.sample import Sample
from hyperkernels.tasks.selection import Option, select
from hyperkernels.tasks.stacking import LabelStacker, NumberStacker


def sample_of(targets, labels=None):
    ones = np.ones(len(targets))
    labels = np.zeros(len(targets), np.intp) if labels is None else labels
    return Sample(Rows.of(ones[:, None]), targets[:, None], ones, ones, labels)


def numbers(deviations, n=20_000, unit=1.0):
    """Machines whose errors are independent."""
    random = np.random.default_rng(0)
    y = random.normal(size=n)
    stacker = NumberStacker(sample_of(unit * y))
    scores = [unit * (y + random.normal(0, each, n))[:, None] for each in deviations]
    return stacker, [stacker.judge(each) for each in scores]


def labels(blurs, n=300, offset=0.0, **options):
    random = np.random.default_rng(0)
    log_odds = random.normal(offset, 2, n)
    drawn = (random.logistic(size=n) < log_odds).astype(np.intp)
    stacker = LabelStacker(sample_of(log_odds, drawn))
    scores = [np.outer(log_odds + random.normal(0, blur, n), [0, 1]) for blur in blurs]
    return stacker, [stacker.judge(each, **options) for each in scores]


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e9])
def test_many_numbers_are_weighed_by_their_precisions_in_any_unit(unit):
    stacker, machines = numbers([1.0, 1.0, 2**0.5], unit=unit)
    assert_allclose(stacker.weigh(machines)[0], [0.4, 0.4, 0.2], atol=0.025)


def test_a_machine_without_any_error_takes_all():
    stacker, machines = numbers([0.0, 1.0], n=200)
    assert_allclose(stacker.weigh(machines)[0], [1, 0])


def test_on_few_rows_the_shares_are_a_softmax_of_the_losses():
    stacker, machines = labels([0, 1.5, 3], n=30)
    expected = softmax([-each.loss / 7 for each in machines])
    assert_allclose(stacker.weigh(machines)[0], expected, atol=0.02)


@pytest.mark.parametrize("make", [numbers, labels])
def test_the_gradient_of_the_loss_is_that_of_finite_differences(make):
    stacker, (machine,) = make([1.0], n=50)
    step = 1e-6 * np.random.default_rng(1).normal(size=machine.values.shape)
    up, down = (stacker.loss(machine.values + sign * step)[0] for sign in (1, -1))
    assert np.vdot(stacker.loss(machine.values)[1], step) == pytest.approx((up - down) / 2, 1e-5)


@pytest.mark.parametrize(("offset", "penalised"), [(0.0, False), (-6.0, True)])
def test_roughness_costs_only_where_a_class_is_rare(offset, penalised):
    _, (machine,) = labels([0], n=2000, offset=offset, roughness=2)
    assert (machine.penalty > 0) == penalised


@pytest.mark.parametrize(("margin", "stays"), [(0.9, True), (1.1, False)])
@pytest.mark.parametrize("make", [numbers, labels])
def test_a_machine_stays_if_its_gain_is_worth_its_cost(make, margin, stays):
    stacker, machines = make([1.0, 1.2], n=300)
    (shares, loss), (_, alone) = stacker.weigh(machines), stacker.weigh(machines[:1])
    price = 0.5 + 0.1 * stacker.nats_per_percent(loss)
    found = select(stacker, machines, [Option((1,), margin * (alone - loss) / price)])
    assert_allclose(found, shares if stays else [1, 0])


def test_machines_that_share_their_cost_stay_together():
    stacker, machines = labels([0, 1, 0.3])
    shares = select(stacker, machines, [Option((0, 1)), Option((2,))])
    alone = select(stacker, machines, [Option((0,)), Option((1,), cost=4), Option((2,))])
    assert shares.all()
    assert list(alone > 0) == [True, False, True]


def test_no_more_than_the_most_are_kept_of_those_that_count():
    stacker, machines = numbers([1.2, 1.0, 1.1, 1.3])
    options = [Option((0,)), Option((1,)), Option((2,)), Option((3,), counted=False)]
    assert list(select(stacker, machines, options, most=2) > 0) == [False, True, True, True]


def test_the_last_machine_stays_whatever_it_costs():
    stacker, machines = labels([0, 1])
    assert select(stacker, machines, [Option((k,), 1e6) for k in range(2)]).tolist() == [1, 0]
