"""One process's timing, with a fake clock."""

import statistics

import numpy as np
import pytest

from trueup.timing.paired_sampling import Plan, sample_process
from trueup.timing.warmup import settled_from


class Bench:
    """`costs` give the seconds of each side's n-th call."""

    def __init__(self, *costs):
        self.costs, self.calls, self.order, self.now = costs, [0, 0], [], 0.0

    def start(self, side):
        self.now += 0.25

        def call():
            self.calls[side] += 1
            return self.costs[side](self.calls[side])

        def sample(batch, lead_in=0):
            self.order.append(side)
            self.now += sum(call() for _ in range(lead_in))
            seconds = sum(call() for _ in range(batch))
            self.now += seconds
            return seconds / batch

        return sample

    def run(self, **changes):
        plan = {"first": 0, "seed": 1, "duration": 0.2, "allowance": 1.0, "least_pairs": 12} | changes
        return sample_process(self.start, Plan(**plan), lambda: self.now)


def test_each_side_leads_half_of_the_pairs_in_no_fixed_pattern():
    bench = Bench(lambda n: 1e-3, lambda n: 1e-3)
    pairs = len(bench.run().reference)
    leaders = bench.order[-2 * pairs :: 2]
    assert sum(leaders) == pairs / 2
    assert 0.2 < statistics.mean(leaders[::2]) < 0.8


def test_short_calls_are_batched_and_like_sides_alike():
    run = Bench(lambda n: 1e-6, lambda n: 1.3e-6).run(duration=0.01)
    assert run.batches[0] == run.batches[1] >= 100
    assert run.candidate[0] == pytest.approx(1.3e-6)
    assert Bench(lambda n: 1e-2, lambda n: 1e-5).run().batches == (1, 40)


def test_falling_times_stay_out_of_the_samples():
    run = Bench(lambda n: 1e-3, lambda n: 1e-3 * (1 + 4 * 0.7**n)).run()
    assert statistics.median(run.candidate) == pytest.approx(1e-3, rel=0.001)
    assert max(run.candidate) < 1.2e-3


def test_a_slow_plateau_is_dropped_and_later_processes_are_told():
    def tuning(n):
        return 2e-3 if n < 55 else 0.5e-3

    run = Bench(lambda n: 1e-3, tuning).run()
    assert set(run.candidate) == {0.5e-3}
    assert set(Bench(lambda n: 1e-3, tuning).run(warm_for=run.warm_for, duration=0.01).candidate) == {0.5e-3}


def test_a_slow_kernel_gets_one_pair_and_loading_is_counted_apart():
    bench = Bench(lambda n: 2.0, lambda n: 2.0)
    assert len(bench.run().reference) == 1
    assert bench.calls == [2, 2]
    assert Bench(lambda n: 1e-3, lambda n: 1e-3).run().setup == pytest.approx(0.5, rel=0.01)


def test_scattered_outliers_are_not_a_warm_up():
    series = np.random.default_rng(0).normal(0, 0.01, 100)
    series[::7] += 1
    assert settled_from(series) == 0
