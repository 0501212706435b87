"""The user's own backend, and choosing one."""

import json

import numpy as np
import pytest

import trueup
from trueup.runner import backends, frozen
from trueup.runner.in_process import InProcess
from trueup.runner.sources import Code, LiveSource
from trueup.runner.worker import session


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("def backend(f): return lambda x: x + x", "correct", ""),
        ("def backend(f, inputs): return lambda x: x.reshape(inputs[0].shape) * 2", "correct", ""),
        ("def backend(f, scale=2): return lambda x: x * scale", "correct", ""),
        ("def backend(f): return lambda x: x * 3", "accuracy", ""),
        ("def backend(f): return lambda x: 1 / 0", "runtime_fail", "ZeroDivisionError"),
        ("def backend(f): raise ValueError('no rule')", "compile_fail", "backend raised ValueError: no rule"),
        ("import os\ndef backend(f): os.abort()", "compile_fail", "the backend crashed (SIGABRT)"),
        ("import os\ndef backend(f): return lambda x: os.abort()", "runtime_fail", "the candidate crashed"),
        ("def backend(f): return 3", "compile_fail", "must return a callable"),
        ("def backend(f): return f", "pass_miss", "returned the reference itself"),
        ("def backend(f): pass", "pass_miss", "returned None"),
        ("import trueup\ndef backend(f): raise trueup.PassMiss('no match')", "pass_miss", "no match"),
        ("def reference(x): 1 / 0\ndef backend(f): 1 / 0", "eager_fail", "the reference raised"),
    ],
)
def test_each_ending_has_its_status(judge, body, status, words):
    found = judge("numpy", body, "case.py", draws=1)
    assert found.status == status
    assert words in found.message


def test_compiling_that_waits_for_the_first_call_is_counted(judge):
    body = """
        import functools, time
        def backend(f):
            return lambda x: build() or x + x
        @functools.cache
        def build(): time.sleep(0.3)
    """
    assert judge("numpy", body, "case.py", draws=1).compilation.time > 0.1


def test_a_backend_may_keep_its_work_in_globals(judge):
    body = """
        kernels = {}
        def dispatch(x): return kernels["double"](x)
        def backend(f):
            kernels["double"] = lambda x: x + x
            return dispatch
    """
    assert judge("numpy", body, "case.py").status == "correct"


def test_a_reference_changed_in_place_is_no_miss_and_the_change_is_judged(judge):
    body = """
        table = np.full(16, 2, np.float32)
        def reference(x): return x * table
        def backend(f):
            table[3] = 5
            return f
    """
    found = judge("numpy", body, "case.py")
    assert found.status == "accuracy"
    assert "every process called it again" in found.notes


def test_what_cannot_be_pickled_is_made_again_with_the_same_folder(judge):
    body = """
        import threading
        def backend(f, folder):
            with (folder / "calls").open("a") as calls:
                calls.write("x")
            lock = threading.Lock()
            return lambda x: lock and x + x
    """
    found = judge("numpy", body, "case.py")
    folder = found.check.task.build
    assert (found.status, (folder / "calls").read_text()) == ("correct", "xx")
    assert "cannot be pickled" in found.notes
    del found
    assert not folder.exists()


@pytest.mark.parametrize(
    "inputs", ["np.ones(rng.integers(1, 1000)), 2.0", "np.ones(5), rng.random()", "np.ones(5), 2.0"]
)
def test_draws_with_other_shapes_or_constants_are_compiled_afresh(judge, inputs):
    body = f"""
        def inputs(rng): return {inputs}
        def reference(x, scale): return x * scale
        def backend(f, example):
            answer = f(*example)
            return lambda x, scale: answer
    """
    assert judge("numpy", body, "case.py").status == "correct"


def test_a_backend_with_its_own_threads_gets_untimed_calls_when_its_turn_starts(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(session, "perf_counter", lambda: 0.004 * len(calls))
    code = Code(lambda: None, (), backend=lambda _: lambda: calls.append(1))
    choice = backends.Choice("own", backends.Entry("own", own_threads=True))
    task = session.Task(LiveSource((code, code)), backend=choice, build=tmp_path)
    with InProcess().worker({}) as guest:
        guest.ask(session.Session.start_alone, session.Timing(task, frozen.freeze(()), False, False), 1, 0)
        counts = []
        for _ in range(2):
            calls.clear()
            guest.ask(session.Session.sample, 1, 1)
            counts.append(len(calls))
    assert counts == [5, 1]


def test_a_case_is_compiled_once_and_compare_reads_the_time(tmp_path):
    calls = tmp_path / "calls"

    def doubling(function):
        with calls.open("a") as file:
            file.write("x")
        return lambda x: x + x

    result = trueup.run(lambda x: x * 2, inputs=np.ones(9), backend=doubling, budget=0.02, fail_on="none")
    [case] = result.cases
    assert (case.status, case.candidate, calls.read_text()) == ("correct", "doubling", "x")
    assert len(case.candidate_timing.samples) >= 2
    assert "compiled    in " in str(result)

    for name, count in (("base", 7), ("new", 8)):
        document = result.to_dict()
        document["cases"][0]["compilation"] |= {"dispatch_count": count, "artifact_size": 4096}
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    rows = trueup.compare(tmp_path / "base.json", tmp_path / "new.json").to_dict()["rows"]
    outcomes = {row["metric"]: row["outcome"] for row in rows}
    assert outcomes.keys() == {"time", "compilation_time", "artifact_size", "dispatch_count"}
    assert (outcomes["artifact_size"], outcomes["dispatch_count"]) == ("same", "regressed")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"backend": "inducter"}, "did you mean 'inductor'"),
        ({"backend": "missing.py:f"}, "missing.py: no such file"),
        ({"backend": "jax:fast"}, "takes no option"),
        ({"backend": "iree", "backward": True}, "no gradients"),
        ({"backend": 3}, "a name or a function"),
        ({"backend": "jax", "candidate": abs}, "either a candidate or a backend"),
        ({}, "either a candidate or a backend"),
    ],
)
def test_a_bad_choice_names_its_cause(arguments, cause):
    with pytest.raises(trueup.InputError, match=cause):
        trueup.run(abs, **arguments)


@pytest.mark.parametrize(
    ("name", "extra"), [("inductor", "torch"), ("jax.jit", "jax"), ("ort", "onnxruntime"), ("iree", "iree")]
)
def test_a_missing_library_names_the_install_command(monkeypatch, name, extra):
    monkeypatch.setattr(backends, "find_spec", lambda _: None)
    with pytest.raises(trueup.InputError, match=rf"pip install 'trueup\[{extra}\]'"):
        backends.choose(name)
