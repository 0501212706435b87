import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import trueup
from tests.results import outcomes, write
from trueup.gate import harnesses
from trueup.gate.turns import Limits, take_turns
from trueup.timing.judging import Policy
from trueup.timing.measurement import Measurement, Results, sampled


class Scripted:
    """A program whose every benchmark takes a second of a shared, imaginary clock."""

    def __init__(self, side, levels, log):
        self.side, self.levels, self.log, self.rng = side, levels, log, np.random.default_rng(len(side))

    def measure(self, wanted=None):
        names = [name for name in self.levels if wanted is None or name in wanted]
        self.log.append((self.side, names))
        return Results(
            [Measurement(n, [sampled(self.levels[n] * self.rng.normal(1, 0.002, 10))]) for n in names]
        )


def scripted(levels, limits):
    log = []
    programs = Scripted("base", dict.fromkeys(levels, 1), log), Scripted("new", levels, log)
    return take_turns(programs, Policy(), limits, 1, clock=lambda: sum(len(names) for _, names in log)), log


def test_turns_are_balanced_and_only_the_unsettled_run_again():
    result, log = scripted({"a": 1, "b": 1.1, "c": 1}, Limits(budget=100))
    assert (outcomes(result), result.stopped) == ({"a": "same", "b": "regressed", "c": "same"}, "settled")
    leaders = [side for side, _ in log[::2]]
    assert all(first != second for first, second in zip(leaders[::2], leaders[1::2], strict=False))
    assert log[-1][1] == ["b"]


def test_the_budget_ends_it():
    result, _ = scripted({"a": 1.021}, Limits(budget=9))
    assert (result.stopped, result.seconds, result.passed) == ("budget", 8, True)


@pytest.mark.parametrize("ending", ["", " > {out}"])
def test_results_come_from_standard_output_or_a_file(ending):
    base, new = (f"printf 'name,value,unit\\nsize,{size},B\\n'{ending}" for size in (100, 150))
    result = trueup.ab(base, new)
    assert (outcomes(result), result.rounds, result.to_dict()["kind"]) == ({"size": "regressed"}, 2, "ab")


def test_a_command_without_results_is_timed():
    (row,) = trueup.ab(["echo", "a b"], "sleep 0.05", max_runs=1).rows
    assert (row.name, row.outcome) == ("wall time", "inconclusive")
    assert row.new >= 0.05


def test_a_program_that_prints_some_table_is_timed_too():
    result = trueup.ab("printf 'x,y\\n1,2'", "printf 'x,y\\n1,2'", max_runs=1)
    assert (result.rows[0].name, len(result.notes)) == ("wall time", 2)


def test_a_broken_new_side_fails_and_a_broken_base_has_no_verdict():
    result = trueup.ab("true", "echo oops >&2; exit 3")
    assert result.exit_status == 1
    assert "status 3" in result.rows[0].note
    assert "oops" in str(result)
    with pytest.raises(trueup.InputError, match="base command exited with status 1"):
        trueup.ab("false", "true")
    with pytest.raises(trueup.InputError, match="cannot be run"):
        trueup.ab("true", "./no-such-program")
    with pytest.raises(trueup.InputError, match="left no results"):
        trueup.ab("true {out}", "true {out}")


def test_a_hung_command_is_ended():
    assert "timeout" in trueup.ab("true", "sleep 600", timeout=2).rows[0].note


def test_filters_name_just_what_is_wanted():
    go, nvbench, pytest_ = (harnesses.of_format([name]) for name in ("Go", "NVBench", "pytest-benchmark"))
    assert go.only(["BenchmarkA/n=1.5-8"], [], "").arguments == [r"-test.bench=^BenchmarkA$/^n=1\.5(-\d+)?$"]
    assert nvbench.only(["a"], ["b"], "./x").arguments == ["--benchmark", "a"]
    assert pytest_.only(["t::ab"], ["t::a", "t::c"], "").environment == {"PYTEST_ADDOPTS": "--deselect=t::c"}


def runs_by_name(result):
    return {row.name.rpartition("::")[2]: len(row.new_summary.runs) for row in result.rows}


def test_a_real_google_benchmark_program(tmp_path):
    if not (shutil.which("g++") and Path("/usr/include/benchmark/benchmark.h").exists()):
        pytest.skip("needs g++ and libbenchmark-dev")
    source = """#include <benchmark/benchmark.h>
    #include <cstdlib>
    template <int Changes> void job(benchmark::State& state) {  // manual times, so that no noise gets in
      double seconds = Changes && std::getenv("SLOW") ? 1.1 : 1;
      for (auto _ : state) state.SetIterationTime(seconds);
    }
    BENCHMARK(job<0>)->UseManualTime()->Repetitions(3);
    BENCHMARK(job<1>)->UseManualTime()->Repetitions(3);
    BENCHMARK_MAIN();"""
    program = tmp_path / "bench"
    subprocess.run(
        ["g++", write(tmp_path / "b.cc", source), "-o", program, "-lbenchmark"],
        check=True,
    )
    result = trueup.ab([program], f"SLOW=1 {program}", budget=300)
    assert [row.outcome for row in result.rows] == ["same", "regressed"]
    unchanged, changed = runs_by_name(result).values()
    assert unchanged < changed


def test_a_real_pytest_benchmark_suite(tmp_path):
    pytest.importorskip("pytest_benchmark")
    suite = """import os, pytest
now = [0.0]
def clock():  # a clock of our own, so that no noise gets in
    now[0] += 1e-6
    return now[0]
@pytest.mark.benchmark(timer=clock)
@pytest.mark.parametrize("changes", [0, 1])
def test_job(benchmark, changes):
    def work():
        now[0] += 1 + changes * int(os.environ["EXTRA"]) / 10
    benchmark.pedantic(work, rounds=5)
"""
    write(tmp_path / "test_suite.py", suite)
    command = f"{sys.executable} -m pytest -p pytest_benchmark.plugin -c {os.devnull}"
    command += f" --rootdir {tmp_path} {tmp_path}"
    base, new = (f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 EXTRA={extra} {command}" for extra in (0, 1))
    result = trueup.ab(base, new, budget=300, max_runs=4)
    assert [row.outcome for row in result.rows] == ["same", "regressed"]
    assert runs_by_name(result) == {"test_job[0]": 3, "test_job[1]": 4}
