"""Statuses of whole cases, through the command line."""

import os
import shlex

import numpy as np
import pytest

import trueup

CANDIDATES = {
    "right": ("correct", "def candidate(x): return x + x"),
    "one_bad": ("accuracy", "def candidate(x):\n y = x * 2; y[3, 4] += 0.01; return y"),
    "zeros": ("accuracy", "def candidate(x): return np.zeros_like(x)"),
    "nan": ("accuracy", "def candidate(x): return x * np.nan"),
    "remembers": ("accuracy", "seen = []\ndef candidate(x):\n seen.append(x * 2); return seen[0]"),
    "shape": ("shape_mismatch", "def candidate(x): return (x * 2)[:, :1]"),
    "extra": ("shape_mismatch", "def candidate(x): return x * 2, x"),
    "dtype": ("type_mismatch", "def candidate(x): return x.astype(float) * 2"),
    "nothing": ("type_mismatch", "def candidate(x): pass"),
    "lazy": ("type_mismatch", "def candidate(x): return (row * 2 for row in x)"),
    "raises": ("runtime_fail", "def candidate(x): raise ValueError('too wide \\udc80')"),
    "exits": ("runtime_fail", "def candidate(x): sys.exit(0)"),
    "vanishes": ("runtime_fail", "def candidate(x): os._exit(0)"),
    "crashes": ("runtime_fail", "import ctypes\ndef candidate(x): ctypes.string_at(0)"),
    "kills_template": ("runtime_fail", "def candidate(x): os.kill(os.getppid(), 9); time.sleep(9)"),
    "broken_reference": ("eager_fail", "def reference(x): 1 / 0\ncandidate = len"),
    "broken_inputs": ("eager_fail", "def inputs(): 1 / 0\ncandidate = len"),
    "broken_file": ("eager_fail", "def candidate(x:"),
    "broken_parameters": ("eager_fail", "parameters = []\ncandidate = len"),
    "no_outputs": ("undecided", "def reference(x): pass\ncandidate = reference"),
    "unseeded_weights": (
        "undecided",
        "w = np.random.default_rng().random(50)\ndef reference(x): return x @ w\ncandidate = reference",
    ),
    "seeded_weights": (
        "correct",
        "w = np.random.rand(50)\ndef reference(x): return x @ w\ncandidate = reference",
    ),
    "unseeded_inputs": (
        "correct",
        "def inputs(): return np.random.default_rng().random(9)\ncandidate = reference",
    ),
    "reused_buffer": (
        "correct",
        "out = np.empty((64, 50), 'f')\ndef candidate(x): return np.multiply(x, 2, out=out)",
    ),
    "in_place_reference": ("correct", "def reference(x):\n x *= 2; return x\ndef candidate(x): return x * 2"),
    "fills_argument": ("correct", "def reference(x): x *= 2\ndef candidate(x): x += x"),
    "fills_wrongly": ("accuracy", "def reference(x): x *= 2\ndef candidate(x): x += 2"),
    "ignores_strides": (
        "accuracy",
        "def inputs(rng): return rng.random(200)[::2]\n"
        "def candidate(x): return np.lib.stride_tricks.as_strided(x, strides=[8]) * 2",
    ),
    "inputs_set_up": (
        "correct",
        "def inputs(rng):\n global w; w = rng.random(9); return rng.random(9)\n"
        "def reference(x): return x * w\ncandidate = reference",
    ),
    "own_classes": (
        "correct",
        "import enum\nMode = enum.Enum('Mode', 'A B')\n"
        "def inputs(): return {'x': np.ones(9), 'mode': Mode.B}\n"
        "def reference(x, mode):\n assert mode is Mode.B; return {'y': x, 'tag': 'b', 'n': 3}\n"
        "candidate = reference",
    ),
}


def test_each_case_of_a_folder_gets_its_status_and_the_others_go_on(project):
    cases = project.suite({name: body for name, (_, body) in CANDIDATES.items()})
    assert {name: case["status"] for name, case in cases.items()} == {
        name: status for name, (status, _) in CANDIDATES.items()
    }
    assert (project.status, project.result["passed"]) == (1, False)
    for case in cases.values():
        timed = [case[field] is not None for field in ("speedup", "interval", "outcome")]
        assert timed == [case["status"] == "correct"] * 3
        assert bool(case["message"]) == (case["status"] != "correct")
    assert cases["one_bad"]["outputs"][0]["worst"][0]["index"] == [3, 4]
    assert "raises.py" in cases["raises"]["traceback"]
    assert "src/trueup" not in cases["raises"]["traceback"]
    assert "SIGSEGV" in cases["crashes"]["message"]
    assert "ctypes.string_at(0)" in cases["crashes"]["traceback"]


def test_a_hang_times_out_with_the_line_where_it_stood(project):
    case = project.case("def candidate(x):\n    time.sleep(60)", "--timeout", "2")
    assert (case["status"], project.status) == ("timeout", 1)
    assert "time.sleep(60)" in case["traceback"]


def test_a_candidate_that_fails_only_when_timed_is_not_correct(project):
    case = project.case("once = [2]\ndef candidate(x): return x * once.pop()", "--draws", "1")
    assert (case["status"], case["speedup"]) == ("runtime_fail", None)
    assert "while being timed" in case["message"]


def test_a_broken_reference_is_no_verdict(project):
    case = project.case("def reference(x): os.abort()\ncandidate = len", "--save-failures", "kept")
    assert (case["status"], project.status) == ("eager_fail", 2)
    assert os.listdir(case["saved"]) == ["inputs.safetensors"]


TOP_K = """
def inputs(rng): return (rng.integers(0, 3, 40),)
def reference(x): return np.argsort(x, kind="stable")[:5]
def candidate(x): return 39 - np.argsort(x[::-1], kind="stable")[:5]
"""
CHECKS = {
    "none": ("accuracy", ""),
    "values": ("correct", "def check(given, r, c): return given[0][r] == given[0][c]"),
    "asserts": ("correct", "def check(given, r, c): assert len(c) == 5"),
    "refuses": ("accuracy", "def check(given, r, c): return np.array_equal(r, c)"),
    "says_why": ("accuracy", "def check(given, r, c): return False, 'out of order'"),
    "assert_fails": ("accuracy", "def check(given, r, c): np.testing.assert_equal(r, c)"),
    "trips": ("accuracy", "def check(given, r, c): dict.fromkeys(r)[c[0]]"),
    "is_broken": ("eager_fail", "def check(given, r, c): return undefined"),
    "crashes": ("eager_fail", "def check(given, r, c): os.abort()"),
    "gives_a_number": ("eager_fail", "def check(given, r, c): return 0.3"),
}


def test_a_case_may_bring_its_own_check(project):
    cases = project.suite({name: TOP_K + body for name, (_, body) in CHECKS.items()})
    assert {name: case["status"] for name, case in cases.items()} == {
        name: status for name, (status, _) in CHECKS.items()
    }
    assert "out of order" in cases["says_why"]["message"]


CANCELS = """
def inputs(rng): return 3000 + rng.standard_normal((64, 500), dtype=np.float32)
def reference(x): return x - x.mean(1, keepdims=True, dtype=np.float64).astype(x.dtype)
def candidate(x):
    y = x - x.cumsum(1)[:, -1:] / np.float32(500)
"""
TOTAL = "def reference(x): return float(abs(x).sum())\n"
FLOAT64 = {
    "used": "candidate = reference",
    "fails": "def reference(x):\n assert x.dtype == 'f'; return x * 2\ncandidate = reference",
    "crashes": "def reference(x): return x * 2 if x.dtype == 'f' else os.abort()\ncandidate = reference",
    "pinned": "def reference(x): return x.astype('f') * 2\ncandidate = reference",
    "differs": "def reference(x): return x + np.finfo(x.dtype).eps * 1e6\ncandidate = reference",
    "differs_zeros": "def reference(x): return x * 0 + np.finfo(x.dtype).eps\ndef candidate(x): return x * 0",
    "python_float": TOTAL + "def candidate(x): return float(abs(x).sum(0).sum())",
    "python_float_wrong": TOTAL + "def candidate(x): return reference(x[1:])",
    "true_float64": "def reference(x): return np.double(x) / 3\ndef candidate(x): return np.double(x / 3)",
    "ill": CANCELS + "    return y",
    "ill_and_wrong": CANCELS + "    y[5, 5] += 2\n    return y",
}


def test_the_float64_run_is_used_or_discarded_with_a_reason(project):
    cases = project.suite(FLOAT64)
    assert cases["used"]["precise"]
    assert cases["python_float"]["status"] == "correct"
    assert cases["python_float_wrong"]["status"] == cases["true_float64"]["status"] == "accuracy"
    for name, reason in [
        ("fails", "Assert"),
        ("crashes", "SIGABRT"),
        ("pinned", "dtype"),
        ("differs", "rounding"),
    ]:
        case = cases[name]
        assert (case["status"], case["precise"]) == ("correct", False)
        assert reason in " ".join(case["notes"] + case["outputs"][0]["notes"])
    assert [cases[name]["status"] for name in ("differs_zeros", "ill", "ill_and_wrong")] == [
        "accuracy",
        "undecided",
        "accuracy",
    ]


def test_torch_references_that_change_with_the_dtype_lose_their_float64_run(project):
    small = "import torch\ndef inputs(): return torch.randn(64, 64) * 1e-4\n"
    norm = small + "def reference(x): return torch.nn.functional.rms_norm(x, [64])\n"
    noise = small + "def reference(x): return x + torch.randn_like(x)\n"
    same, no_epsilon = "candidate = reference", "def candidate(x): return x / (x * x).mean(1, True).sqrt()"
    cases = project.suite({"a": norm + same, "b": noise + same, "c": norm + no_epsilon})
    assert [case["status"] for case in cases.values()] == ["correct", "correct", "accuracy"]
    assert not any(case["precise"] for case in cases.values())


def test_a_float64_run_that_would_not_fit_is_not_started(project, monkeypatch):
    monkeypatch.setattr("trueup.runner.precise.available_memory", lambda: 2**20)
    case = project.case("def reference(x): return x * np.ones(2**22, 'f')[0]\ncandidate = reference")
    assert (case["status"], case["precise"]) == ("correct", False)
    assert "GiB is free" in case["notes"][0]


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
def test_a_failure_can_be_replayed_and_its_arrays_judged_again(project, flags):
    project.write(
        "my case.py",
        """
        parameters = [{"n": 8}, {"n": 9}]
        def inputs(rng, n): return rng.random(n, dtype="f")
        def candidate(x): return x * 2 + len(x) % 2
        """,
    )
    right, wrong = project.run("my case.py", "--seed", "7", "--save-failures", "kept", *flags)
    assert (right["name"], right["parameters"], right["saved"]) == ("my case[n=8]", {"n": 8}, None)

    [again] = project.run(*shlex.split(wrong["replay"])[2:])
    assert (again["name"], again["outputs"]) == (wrong["name"], wrong["outputs"])

    reference, candidate, inputs = (
        f"{wrong['saved']}/{role}.safetensors" for role in ("reference", "candidate", "inputs")
    )
    assert not trueup.diff(reference, candidate)
    assert trueup.diff(reference, np.asarray(trueup.load(inputs)["inputs"]) * 2)
