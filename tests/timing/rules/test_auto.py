import numpy as np
import pytest
from msgspec.structs import replace

from trueup.timing.digest import digest
from trueup.timing.judging import Policy, judge
from trueup.timing.measurement import Measurement, Results, sampled
from trueup.timing.units import TIME, Metric


def side(rng, runs, factors, between=0.01, within=0.01, samples=10, metric=TIME):
    """A suite with one-sided noise. A factor is a number, or one for each sample."""

    def run(factor):
        return sampled(factor * np.exp(rng.normal(0, between) + rng.exponential(within, samples)))

    return Results(
        [
            Measurement(str(at), [run(f) for _ in range(runs)], metric, sittings=runs)
            for at, f in enumerate(factors)
        ]
    )


def judged(runs, factors, seed=0, **noise):
    rng = np.random.default_rng(seed)
    return judge(
        side(rng, runs, [1] * len(factors), **noise), side(rng, runs, factors, **noise), Policy()
    ).rows


@pytest.mark.parametrize("runs", [1, 2, 3, 8])
@pytest.mark.parametrize("between", [0.003, 0.03])
def test_identical_code_rarely_fails_the_gate(runs, between):
    gates = [judged(runs, [1] * 40, seed, between=between) for seed in range(40)]
    assert np.mean([any(row.outcome == "regressed" for row in rows) for rows in gates]) <= 0.05
    assert np.mean([row.suspect for rows in gates for row in rows]) <= 0.1


@pytest.mark.parametrize(
    ("runs", "factors"), [(1, [2] + [1] * 39), (3, [1.2] + [1] * 39), (1, [2]), (3, [1.2]), (1, [1.2] * 40)]
)
def test_real_changes_are_caught_alone_or_all_together(runs, factors):
    assert [row.outcome == "regressed" for row in judged(runs, factors)] == [factor > 1 for factor in factors]


def test_a_quiet_suite_shows_ten_percent_from_one_run():
    rows = judged(1, [1.1, 1 / 1.1] + [1] * 10, between=0.001, within=0.004, samples=200)
    assert [row.outcome for row in rows] == ["regressed", "improved"] + ["same"] * 10


def test_an_unproven_change_is_a_suspect_with_its_ratio():
    row = judged(1, [1.2] + [1] * 39, between=0.04, within=0.05)[0]
    assert (row.outcome, row.suspect) == ("inconclusive", True)
    assert row.interval[0] < row.ratio == row.new / row.base < row.interval[1]


@pytest.mark.parametrize(("runs", "outcome"), [(1, "inconclusive"), (3, "regressed")])
def test_a_fatter_tail_is_a_suspect_once_and_a_regression_when_it_repeats(runs, outcome):
    row = judged(runs, [np.tile([1] * 9 + [4], 20)] + [1] * 19, between=0.002, samples=200)[0]
    assert (row.outcome, row.statistic, row.ratio) == (outcome, "mean", pytest.approx(1.3, rel=0.03))
    assert row.suspect == (runs == 1)


def test_less_throughput_is_a_regression():
    rows = judged(3, [0.7, 1.4, 1, 1], metric=Metric("throughput", "GB/s", "higher"))
    assert [row.outcome for row in rows[:2]] == ["regressed", "improved"]
    assert rows[0].interval[0] < 0.7 < rows[0].interval[1]


def test_a_change_in_an_unknown_direction_is_never_a_verdict():
    row = judged(3, [3, 1, 1], metric=Metric("value", "x", None))[0]
    assert (row.outcome, row.suspect) == ("inconclusive", True)


@pytest.mark.parametrize(("waiting", "regressed"), [(range(0, 40, 2), 0), ([7], 1)])
def test_waiting_is_discounted_only_where_it_is_widespread(waiting, regressed):
    def suite(factors):
        found = side(np.random.default_rng(0), 1, factors).measurements
        return Results(
            [
                replace(m, runs=[replace(m.runs[0], waiting=(f, f))])
                for m, f in zip(found, factors, strict=True)
            ]
        )

    new = suite([3 if at in waiting else 1 for at in range(40)])
    rows = judge(suite([1] * 40), new, Policy()).rows
    assert sum(row.outcome == "regressed" for row in rows) == regressed
    assert all(rows[at].outcome != "same" for at in waiting)


def test_the_digest_agrees_with_numpy():
    rng = np.random.default_rng(0)
    parts = [rng.lognormal(size=size) for size in (2, 3, 70_000, 10, 501)]
    pooled = digest([Measurement("", [sampled(part[:1]), sampled(part[1:])]) for part in parts]).pooled
    for record, part in zip(pooled, parts, strict=True):
        expected = part.mean(), np.median(part), part.std(ddof=1), np.quantile(part, 0.9)
        assert [record[name] for name in ("mean", "median", "stddev", "p90")] == pytest.approx(expected)
