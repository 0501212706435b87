import numpy as np
import pytest

from trueup.scores.curves import Curves
from trueup.scores.ladder import EVERY_RUNG
from trueup.scores.paired import compare
from trueup.scores.policy import policy
from trueup.scores.resampling import mean_intervals, sign_flip_p_value
from trueup.scores.samples import Sample

SPEEDUPS = np.random.default_rng(0).lognormal(0, 1, 40)


def suite(speedups, root):
    samples = [
        Sample(f"{root}/m{n}", "correct", EVERY_RUNG, True, s)
        if s
        else Sample(f"{root}/m{n}", "runtime_fail")
        for n, s in enumerate(speedups)
    ]
    return Curves(samples, policy())


def compared(base, new, tests=1, root="a"):
    return compare(("base", "new"), suite(base, "a"), suite(new, root), 0.02, tests)


def noise(seed, size=40, spread=0.03):
    return np.random.default_rng(seed).lognormal(0, spread, size)


@pytest.mark.parametrize("cases", [10, 100, 3000])
def test_intervals_cover_the_true_mean_about_95_times_in_100(cases):
    low, high = np.array(mean_intervals(np.random.default_rng(cases).normal(size=(400, cases)))).T
    assert 0.92 <= np.mean((low <= 0) & (high >= 0)) <= 0.98


def test_one_case_has_no_interval():
    assert mean_intervals(np.ones((1, 1))) == [None]


def test_the_p_value_of_a_few_cases_is_exact():
    assert sign_flip_p_value(np.array([1.0, 2, 3, 4, 5, 6, 0])) == 2 / 64


def test_pairing_finds_a_change_far_smaller_than_the_spread_between_cases():
    pair = compared(SPEEDUPS, SPEEDUPS * 0.95 * noise(1))
    assert (pair.outcome, pair.real) == ("regressed", True)
    assert pair.interval[0] < 0.95 < pair.interval[1]
    assert compared(SPEEDUPS, SPEEDUPS * 1.05 * noise(1)).outcome == "improved"


def test_noise_is_seldom_called_real():
    assert sum(compared(SPEEDUPS, SPEEDUPS * noise(seed, spread=0.2)).real for seed in range(100)) <= 8


def test_a_change_within_the_margin_is_the_same():
    assert compared(SPEEDUPS, SPEEDUPS * 1.01).outcome == compared(SPEEDUPS, SPEEDUPS).outcome == "same"


def test_too_few_cases_or_too_many_comparisons_are_inconclusive():
    assert compared([1] * 5, [2] * 5).outcome == "inconclusive"
    assert compared([1] * 6, [2] * 6).outcome == "improved"
    assert compared([1] * 6, [2] * 6, tests=3).outcome == "inconclusive"


def test_the_drivers_come_largest_first_and_multiply_to_the_ratio():
    pair = compared([2, 2, 2, 0, 2], [2, 3, 0, 0])
    assert [(driver.name, driver.new_status) for driver in pair.drivers] == [
        ("a/m2", "runtime_fail"),
        ("a/m1", "correct"),
    ]
    assert np.prod([driver.effect for driver in pair.drivers]) == pytest.approx(pair.ratio)
    assert (pair.broken, pair.fixed, pair.removed, pair.added) == (["a/m2"], [], ["a/m4"], [])


def test_cases_pair_up_across_checkouts():
    assert compared(SPEEDUPS, SPEEDUPS, root="/home/ci/b").pairs == 40
