import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from hyperkernels import InputError
from hyperkernels.design import ExampleSignals, Ramps, Rectangles, design_kernel
from hyperkernels.papers.design.signals import _first_departures

T = np.linspace(0, 1, 101)


def steps(lengths):
    """Levels of random size and alternating sign, held for these numbers of samples."""
    levels = np.random.default_rng(0).uniform(1, 5, len(lengths))
    levels[::2] *= -1
    return np.repeat(levels, lengths)


def assert_same_kernel(signals, prior, tolerance, atol):
    learned = design_kernel(ExampleSignals(signals, tolerance=tolerance))
    known = design_kernel(prior)
    distances = known.width * T[:, None]
    assert_allclose(learned(distances, [[0]]), known(distances, [[0]]), atol=atol)
    return learned


@pytest.mark.parametrize("length", [3, 40, 5000])
def test_steps_of_one_length_have_a_uniform_reach(length):
    prior = Rectangles(stats.uniform(0, length))
    kernel = assert_same_kernel(steps([length] * 60), prior, tolerance=0.5, atol=0.01)
    assert np.diff(kernel.profile(T)).max() < 0
    assert kernel.width == pytest.approx(length, rel=0.01)


@pytest.mark.parametrize("recording_length", [400_000, 100])
def test_steps_at_random_times_have_an_exponential_reach(recording_length):
    # In short recordings many local functions are cut off, which must not shorten the kernel.
    lengths = np.random.default_rng(1).geometric(1 / 12, 40_000)
    signals = steps(lengths)[:400_000].reshape(-1, recording_length)
    prior = Rectangles(stats.expon(scale=-1 / np.log(1 - 1 / 12)))
    kernel = assert_same_kernel(signals, prior, tolerance=0.5, atol=0.025)
    assert np.diff(kernel.profile(T)).max() < 1e-12


def test_noise_within_the_tolerance_and_stretches_of_zero_change_nothing():
    switch = np.tile(np.repeat([0.0, 1.0], [70, 30]), 50)
    noisy = switch + np.random.default_rng(0).normal(0, 0.02, len(switch))
    recordings = [noisy[:1200], list(noisy[1200:])]
    assert_same_kernel(recordings, Rectangles(stats.uniform(0, 30)), tolerance=0.3, atol=0.02)


def test_local_functions_follow_the_signal_until_it_departs():
    # Only the peaks clear this tolerance, and from a peak the signal is a ramp down to zero.
    peak = np.concatenate([np.linspace(0, 1, 201), np.linspace(1, 0, 201)[1:], [-0.5]])
    prior = Ramps(stats.uniform(199, 2))
    assert_same_kernel(np.tile(peak, 5), prior, tolerance=1.0, atol=0.01)


@given(seed=st.integers(0, 999), length=st.integers(1, 300), tolerance=st.floats(0, 12))
def test_departures_match_a_plain_scan(seed, length, tolerance):
    track = np.append(np.random.default_rng(seed).normal(size=length).cumsum(), np.nan)
    stays = [np.abs(track[i:] - track[i]) <= tolerance for i in range(length)]
    expected = [i + stay.argmin() for i, stay in enumerate(stays)]
    assert _first_departures(track, np.arange(length), tolerance).tolist() == expected


@pytest.mark.parametrize(
    ("signals", "tolerance", "cause"),
    [
        (np.zeros(50), 0.0, "zero throughout"),
        (np.ones(50), 0.1, "no signal ever changes"),
        ([[1, 2, 3], [1, np.nan]], 0.1, "signal 1 holds NaN"),
        (np.ones((50, 1)), 0.1, r"shape \(1,\)"),
        (np.ones((2, 3, 4)), 0.1, r"shape \(3, 4\)"),
        (np.ones((0, 9)), 0.1, "no signals"),
        ([], 0.1, "two or more samples"),
        (["high", "low"], 0.1, "must be numbers"),
        ([1, 2, 3], -1, "tolerance must be"),
    ],
)
def test_useless_signals_are_refused(signals, tolerance, cause):
    with pytest.raises(InputError, match=cause):
        design_kernel(ExampleSignals(signals, tolerance=tolerance))
