from trueup.arrays.records import Output
from trueup.runner.records import CaseResult, RunResult, SideTiming, Status
from trueup.timing.outcome import Outcome


def result(*cases):
    return RunResult(cases=cases, margin=0.02, fail_on=(Outcome.REGRESSED,), environment={})


def case(name, status, **fields):
    replay = f"trueup run {name}.py --seed 0"
    return CaseResult(
        name=name, parameters={}, candidate="candidate", seed=0, status=status, replay=replay, **fields
    )


def timed(name, speedup, reach, outcome):
    return case(
        name,
        Status.CORRECT,
        outputs=(Output(name="output", standard="auto", margin=0.12),),
        draws=3,
        precise=True,
        reference_timing=SideTiming(time=1e-3, first_call=2e-3, samples=[[1e-3] * 5] * 4),
        candidate_timing=SideTiming(time=1e-3 / speedup, first_call=1.5, samples=[[1e-3] * 5] * 4),
        speedup=speedup,
        interval=(speedup - reach, speedup + reach),
        outcome=outcome,
    )


def test_one_case_shows_its_evidence():
    assert str(result(timed("norm", 4, 0.2, Outcome.IMPROVED))).splitlines() == [
        "case  status   reference  candidate  speed-up  interval      outcome",
        "norm  correct    1.00 ms     250 us     4.00x  3.80 to 4.20  improved",
        "",
        "outputs     1 output on 3 draws met `auto` against a float64 run, using 12% of the limit",
        "timing      20 pairs in 4 processes; 95% interval",
        "first call  reference 2.00 ms, candidate 1.50 s",
        "",
        "PASSED: correct, and 4.00x as fast (improved)",
    ]


def test_inconclusive_timing_passes_and_is_always_in_the_last_line():
    unsure = timed("a", 1, 0.1, Outcome.INCONCLUSIVE)
    for found in (result(unsure), result(unsure, timed("b", 1, 0.01, Outcome.SAME))):
        assert found.passed
        assert "inconclusive" in str(found).splitlines()[-1]


def test_a_failure_outranks_a_missing_verdict():
    broken = case("a", Status.EAGER_FAIL, message="the reference raised KeyError")
    slower = timed("b", 0.8, 0.01, Outcome.REGRESSED)
    assert [result(*cases).exit_status for cases in ((), (broken,), (broken, slower))] == [2, 2, 1]
    assert str(result(slower)).endswith("FAILED: correct, but takes 25.0% longer (regressed)")
    assert "trueup run b.py --seed 0" in str(result(broken, slower))
