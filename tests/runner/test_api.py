"""`trueup.run`, from a test module that workers cannot import, and from a plain script."""

import functools
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch

import trueup

FACTOR = 2


def run(*sides, **options):
    return trueup.run(*sides, **{"budget": 0.02, "fail_on": ()} | options)


@functools.cache
def factor():
    return FACTOR


def double(x):
    return x * factor()


@pytest.mark.parametrize(
    "inputs",
    [
        lambda rng: (rng.random(9),),
        lambda generator: [generator.random(9)],
        lambda: {"x": np.random.rand(9)},
        (np.ones(9),),
        {"x": np.ones(9)},
        np.ones(9),
        np.ones((0, 3)),
        1.5,
    ],
)
def test_inputs_take_many_forms(inputs):
    assert run(double, lambda x: x + x, inputs, in_process=True).passed


def test_functions_of_a_test_module_run_in_workers():
    result = run(double, lambda x: x + x, lambda rng, n: rng.random(n), parameters=[{"n": 3}, {"n": 4}])
    assert (result.passed, result.notes) == (True, ())
    assert [case.name for case in result.cases] == ["double[n=3]", "double[n=4]"]
    case = result.to_dict()["cases"][0]
    reference, candidate = case["reference_timing"], case["candidate_timing"]
    assert case["speedup"] == pytest.approx(reference["time"] / candidate["time"])
    assert case["interval"][0] < case["speedup"] < case["interval"][1]
    assert list(map(len, reference["samples"])) == list(map(len, candidate["samples"]))
    assert len(reference["samples"]) >= 2
    assert reference["first_call"] > 0
    assert "2 of 2 cases correct" in str(result)
    assert "double[n=3]" in result._repr_html_()


def test_a_right_but_far_slower_candidate_fails():
    result = trueup.run(double, lambda x: time.sleep(0.003) or x * 2, np.ones(9), budget=5)
    assert (result.cases[0].status, result.cases[0].outcome, result.passed) == ("correct", "regressed", False)


def test_tolerances_select_another_standard():
    def rough(x):
        return x * np.float32(2.001)

    assert not run(double, rough, np.ones(9, "f"), in_process=True)
    assert run(double, rough, np.ones(9, "f"), rtol=1e-2, atol=0, in_process=True)


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(32, 32), torch.nn.BatchNorm1d(32)

    def forward(self, x, order):
        return self.norm(self.linear(x))[order], torch.is_grad_enabled() * x.bfloat16()


def test_a_module_is_widened_with_its_weights_and_the_callers_settings_hold():
    model = Scaled().eval()

    def candidate(x, order):
        assert not torch.is_grad_enabled()
        return model(x, order)

    with torch.no_grad():
        result = run(model, candidate, lambda: (torch.randn(32, 16).T, torch.randperm(16)))
    assert (result.passed, result.cases[0].precise, result.notes) == (True, True, ()), result
    assert result.environment["torch"] == torch.__version__


def test_what_cannot_be_pickled_runs_here_and_leaves_no_trace():
    lock, weights = threading.Lock(), np.ones(9, "f")

    def reference(x):
        with lock:
            return x * weights

    np.random.seed(5)
    result = run(reference, reference, lambda: np.random.rand(9).astype("f"))
    assert (result.passed, result.cases[0].precise, weights.dtype) == (True, True, np.float32)
    assert "cannot be sent" in result.notes[1]
    assert np.random.rand() == np.random.RandomState(5).rand()


class Homebound:
    def __call__(self, x):
        return x * 2

    def __reduce__(self):
        return int, ("no number",)


def test_what_pickles_but_does_not_load_is_not_blamed_on_the_candidate():
    result = run(double, Homebound(), np.ones(9))
    assert result.passed
    assert "no number" in result.notes[1]


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "kernels.py").write_text("scale = 1\ndef scaled(x): return x * scale\n")
    (tmp_path / "script.py").write_text(
        "import numpy as np, trueup, kernels\n"
        "print('once')\n"
        "kernels.scale = 3\n"
        "print(trueup.run(kernels.scaled, lambda x: x * 3, np.ones(9), budget=0.02).cases[0].status)\n"
    )
    done = subprocess.run([sys.executable, "-Werror", tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\ncorrect\n", "")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": 0}, "budget"),
        ({"timeout": float("nan")}, "timeout"),
        ({"margin": 2}, "0.02 for 2%"),
        ({"seed": -1}, "seed"),
        ({"fail_on": "regresed"}, "did you mean 'regressed'"),
        ({"standard": "nonesuch"}, "nonesuch"),
        ({"budgte": 1}, "budgte"),
        ({"parameters": {"n": [1]}}, "list of one or more dicts"),
        ({"check": True}, "callable"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, cause):
    with pytest.raises(trueup.InputError, match=cause):
        run(double, double, np.ones(9), **options)
