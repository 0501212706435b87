import pytest

import trueup
from tests.scores.made import statuses, write, write_json


def entry(sample_id=0, runtime=-1.0, compiled=True, **metadata):
    verdict = {"compiled": compiled, "correctness": runtime > 0}
    return {"sample_id": sample_id, **verdict, "metadata": metadata, "runtime": runtime, "runtime_stats": {}}


@pytest.fixture
def baseline(tmp_path):
    levels = {f"level{n}": {f"{id}_op{n}.py": {"mean": 4.0 * n} for id in range(1, 7)} for n in (1, 2)}
    return write_json(tmp_path / "baseline.json", levels)


def test_statuses_and_absent_problems_stay_in_the_denominator(tmp_path, baseline):
    results = {
        1: [entry(runtime=2)],
        2: [entry(compiled=False)],
        3: [entry(runtime_error="illegal address")],
        4: [entry(correctness_issue="Output shape mismatch: Expected (2,), got (3,)")],
        5: [entry(correctness_issue="Output mismatch")],
        99: [entry(runtime=1)],
    }
    (suite,) = trueup.score([write_json(tmp_path / "run.json", results), baseline], level=1).suites
    assert statuses(suite) == [
        "correct",
        "compile_fail",
        "runtime_fail",
        "shape_mismatch",
        "accuracy",
        "missing",
    ]
    assert (suite.fast_p[1.5], suite.fast_p[2], suite.compiled) == (1 / 6, 0, 4)
    assert "not in the baseline's level, so left out: 99" in suite.notes


def test_only_the_first_try_is_scored_and_all_enter_pass_at_k(tmp_path, baseline):
    results = {1: [entry(1, runtime=1), entry(0)], 2: [entry(0, runtime=1), entry(1, runtime=1)]}
    (suite,) = trueup.score(write_json(tmp_path / "run.json", results), baseline=baseline, level=1).suites
    assert (suite.correct, suite.pass_at_k) == (1, {1: 0.75, 2: 1})


@pytest.mark.parametrize(
    ("name", "beside"),
    [
        ("run_level2.json", "x"),
        ("gpt_level_2/eval_results.json", "x"),
        ("a.json", "level_2_problem_1_kernel.py"),
    ],
)
def test_the_level_is_found_near_the_results(tmp_path, baseline, name, beside):
    write(tmp_path / beside)
    results = write_json(tmp_path / name, {1: entry(runtime=1)})
    assert trueup.score(results, baseline=baseline).suites[0].geomean_speedup == pytest.approx(8)


def test_nothing_is_guessed(tmp_path, baseline):
    results = write_json(tmp_path / "run.json", {1: [entry()]})
    for paths, options, cause in [
        (results, {}, "--baseline"),
        (results, {"baseline": baseline}, "--level"),
        (results, {"baseline": baseline, "level": 3}, "no level 3"),
        (results, {"baseline": results}, "not a KernelBench baseline"),
        (baseline, {}, "is a baseline"),
        (write_json(tmp_path / "bad.json", {1: [{}]}), {"baseline": baseline}, "bad.json.*compiled"),
    ]:
        with pytest.raises(trueup.InputError, match=cause):
            trueup.score(paths, **options)


def test_a_timing_file_is_a_suite_for_each_level(tmp_path, baseline):
    timings = {"level1": {"1_op.py": {"mean": 2.0}, "2_op.py": None}, "level2": {"1_op.py": {"mean": 2.0}}}
    result = trueup.score(write_json(tmp_path / "inductor.json", timings), baseline=baseline)
    means = {suite.name: suite.geomean_speedup for suite in result.suites}
    assert means == pytest.approx({"inductor level1": 2, "inductor level2": 4})
    assert not result.comparisons
