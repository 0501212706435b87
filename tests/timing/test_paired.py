"""The statistics of paired timing, on simulated processes."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from trueup.timing import paired
from trueup.timing.outcome import Outcome
from trueup.timing.paired import CONFIDENCE, MOST_PROCESSES, Evidence, Spread, trimmed_mean
from trueup.timing.paired_interference import interference
from trueup.timing.paired_sampling import REFERENCE, Run
from trueup.timing.stopping import measure


class Machine:
    """Each process has a bias of its own, and each sample heavy, one-sided noise."""

    def __init__(self, seed, ratio=1.0, bias=0.01, noise=0.05, setup=0.01, reference_alone=1.0):
        self.rng, self.now = np.random.default_rng(seed), 0.0
        self.ratio, self.bias, self.noise, self.setup = ratio, bias, noise, setup
        self.reference_alone = reference_alone

    def samples(self, seconds, count):
        return (seconds * (1 + self.noise * self.rng.pareto(2.5, count))).tolist()

    def process(self, plan):
        self.now += self.setup + plan.duration
        times = 1e-3, 1e-3 * self.ratio * math.exp(self.bias * self.rng.standard_t(4))
        alone = times[plan.first] * (self.reference_alone if plan.first == REFERENCE else 1)
        return Run(
            reference=self.samples(times[0], 30),
            candidate=self.samples(times[1], 30),
            first=plan.first,
            alone=self.samples(alone, 5),
            setup=self.setup,
        )

    def measure(self, budget=10, margin=0.02, **more):
        return measure(
            self.process, lambda: self.now, budget=budget, margin=margin, rng=random.Random(0), **more
        )


def evidence(*ratios, margin=0.02, **more):
    found = Evidence(margin, **more)
    for ratio in ratios:
        found.add(Run(reference=[ratio * 1e-3] * 8, candidate=[1e-3] * 8))
    return found.speedup()


def test_identical_code_is_settled_as_same():
    outcomes = Counter(Machine(seed).measure().speedup.outcome for seed in range(100))
    assert outcomes[Outcome.SAME] >= 95
    assert outcomes[Outcome.IMPROVED] + outcomes[Outcome.REGRESSED] == 0


def test_identical_code_is_not_called_changed_on_a_wild_machine():
    outcomes = Counter(Machine(seed, bias=0.1, noise=0.5).measure(1.5).speedup.outcome for seed in range(400))
    assert outcomes[Outcome.IMPROVED] + outcomes[Outcome.REGRESSED] <= 4


def test_five_percent_more_work_is_found_and_the_interval_holds_it():
    found = [Machine(seed, ratio=1.05).measure().speedup for seed in range(100)]
    assert sum(speedup.outcome is Outcome.REGRESSED for speedup in found) >= 97
    assert sum(speedup.interval[0] <= 1 / 1.05 <= speedup.interval[1] for speedup in found) >= 95


def test_the_interval_holds_at_every_look_together():
    numbers = np.random.default_rng(0).standard_normal((20_000, MOST_PROCESSES))
    missed = np.zeros(len(numbers), bool)
    for count in range(paired.LEAST_PROCESSES, MOST_PROCESSES + 1, 2):
        seen = numbers[:, :count]
        limit = stats.t.isf((1 - CONFIDENCE) * paired._SHARE_OF_A_LOOK / 2, count - 1)
        missed |= np.abs(seen.mean(1)) > limit * seen.std(1, ddof=1) / math.sqrt(count)
    assert missed.mean() <= 1 - CONFIDENCE


def test_a_clear_change_stops_early():
    found = Machine(0, ratio=0.5).measure()
    assert (found.speedup.outcome, len(found.runs)) == (Outcome.IMPROVED, 4)
    assert found.speedup.times[0] / found.speedup.times[1] == pytest.approx(found.speedup.value)


def test_an_unsettled_case_ends_with_its_budget():
    machine = Machine(0, bias=0.3)
    assert machine.measure(budget=4).speedup.outcome is Outcome.INCONCLUSIVE
    assert 3 < machine.now < 4.2


def test_patience_cuts_short_only_what_looks_unchanged():
    same, slower = ([Machine(seed, ratio, bias=0.015) for seed in range(30)] for ratio in (1, 1.06))
    for machine in same:
        assert machine.measure(cases=100, patience=1).speedup.outcome in (Outcome.SAME, Outcome.INCONCLUSIVE)
    assert np.median([machine.now for machine in same]) < 1.5
    assert all(one.measure(cases=100, patience=1).speedup.outcome is Outcome.REGRESSED for one in slower)


def test_slow_compilation_does_not_cost_the_verdict():
    found = Machine(0, ratio=0.7, setup=20).measure()
    assert (found.speedup.outcome, len(found.runs)) == (Outcome.IMPROVED, 4)


@pytest.mark.parametrize(
    ("ratio", "margin", "outcome"),
    [(1.01, 0.02, "same"), (1.05, 0.1, "same"), (1.05, 0.02, "improved"), (0.99, 0.002, "regressed")],
)
def test_only_a_change_beyond_the_margin_counts(ratio, margin, outcome):
    assert evidence(*[ratio] * 4, margin=margin).outcome == outcome


def test_two_processes_show_only_a_large_change():
    assert evidence(1.0, 1.0).outcome is Outcome.INCONCLUSIVE
    assert evidence(1.1, 1.1).outcome is Outcome.INCONCLUSIVE
    assert evidence(2.0, 2.02).outcome is Outcome.IMPROVED


def test_luck_in_the_layout_cancels_within_couples():
    luck = np.random.default_rng(0).normal(0, 0.1, 6)
    assert evidence(*np.exp(np.stack([luck, -luck], 1).ravel())).outcome is Outcome.SAME


def test_one_freak_process_does_not_decide():
    assert evidence(*[1.001, 0.999] * 4, 1.0, 1.48).outcome is Outcome.SAME


def test_more_cases_widen_each_interval_and_pooled_noise_narrows_it():
    def width(**more):
        low, high = evidence(1.0, 1.01, 0.99, 1.0, **more).interval
        return high - low

    quiet = [Spread(1e-8, 5)] * 20
    assert width() < width(cases=100)
    assert width() / 2 < width(cases=100, others=quiet) < width(cases=100) / 2


def test_occasional_slow_calls_are_not_averaged_away():
    found = Evidence(0.02)
    for _ in range(4):
        found.add(Run(reference=[1e-3] * 20, candidate=[1e-3, 1e-3, 1e-3, 1e-3, 6e-3] * 4))
    speedup = found.speedup()
    assert (speedup.outcome, speedup.uneven) == (Outcome.REGRESSED, True)
    assert speedup.value == pytest.approx(0.5)


@pytest.mark.parametrize("slowdown", [1.2, 3])
def test_a_reference_that_is_slowed_by_the_candidate_is_noticed(slowdown):
    found = Machine(0, ratio=1 / slowdown, reference_alone=1 / slowdown).measure().interference
    assert (found.shown, found.side) == (True, REFERENCE)
    assert found.slowdown == pytest.approx(slowdown, rel=0.05)


def test_the_trimmed_mean_matches_scipy():
    values = np.random.default_rng(0).standard_t(2, 40)
    mean = trimmed_mean(values, 0.2)
    assert mean.centre == pytest.approx(stats.trim_mean(values, 0.2))
    assert mean.error == pytest.approx(stats.mstats.trimmed_stde(values, (0.2, 0.2)), rel=0.02)


@pytest.mark.parametrize(("slowdown", "parted"), [(1.2, False), (2.5, True)])
def test_sides_that_hinder_each_other_alike_are_parted_only_if_it_is_much(slowdown, parted):
    beside = [slowdown * 1e-3] * 8
    runs = [Run(reference=beside, candidate=beside, first=first, alone=[1e-3] * 3) for first in (0, 1, 0, 1)]
    assert interference(runs, evidence(1, 1, 1, 1)).shown is parted
