import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import trueup
from trueup.arrays.adopt import as_array
from trueup.runner import ladders
from trueup.scores.ladder import LEVELS, tolerance

EVERY = tuple(LEVELS)


def passed(reference, candidate):
    return ladders.levels_passed(as_array(reference), as_array(candidate))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, ml_dtypes.bfloat16])
def test_one_scan_agrees_with_allclose_at_every_level(dtype):
    rng, name, seen = np.random.default_rng(0), np.dtype(dtype).name, set()
    for trial in range(300):
        reference = (rng.standard_normal(5000) * 10.0 ** rng.integers(-12, 3)).astype(dtype)
        wide, at = reference.astype(float), rng.integers(5000)
        atol, rtol = tolerance(name, LEVELS[trial % len(LEVELS)])
        candidate = reference.copy()
        candidate[at] = wide[at] + (atol + rtol * abs(wide[at])) * rng.choice([1, -1, 1 + 1e-7, 1 - 1e-7, 3])
        close = (np.allclose(candidate.astype(float), wide, *tolerance(name, t)[::-1]) for t in LEVELS)
        expected = tuple(t for t, holds in zip(LEVELS, close, strict=True) if holds)
        assert passed(reference, candidate) == expected
        seen.add(expected)
    assert len(seen) == len(LEVELS) + 1


def test_nan_never_passes_and_other_dtypes_must_be_equal():
    nan, infinite = np.float32([1, np.nan]), np.float32([1, np.inf])
    assert passed(nan, nan) == passed(infinite, -infinite) == passed(nan + 0j, nan + 0j) == ()
    assert passed(infinite, infinite) == passed(nan[:0], nan[:0]) == EVERY
    assert passed(np.array([2**60]), np.array([2**60])) == EVERY
    assert passed(np.array([2**60]), np.array([2**60 + 1])) == ()


def test_the_worst_draw_decides():
    zero, near = ({"x": as_array(np.float32([value]))} for value in (0, 5e-4))
    assert ladders.narrowed(ladders.narrowed({}, zero, near), zero, zero) == {"x": tuple(range(-3, 6))}


def test_a_suite_records_what_score_needs_and_never_shows_a_wrong_case_as_a_win(project):
    cases = project.suite(
        {
            "right": "def candidate(x): return x + x",
            "near": "def candidate(x): return x * 2 + np.float32(0.004)",
            "shape": "def candidate(x): return x[0]",
            "tired": """
                calls = []
                def candidate(x):
                    calls.append(1)
                    assert len(calls) < 2
                    return x
            """,
        }
    )
    right, near, shape, tired = (cases[name] for name in ("right", "near", "shape", "tired"))
    assert right["outputs"][0]["ladder"] == list(LEVELS)
    assert (near["status"], near["outputs"][0]["ladder"]) == ("accuracy", list(range(-2, 6)))
    assert near["scoring_speedup"] > 0
    assert near["speedup"] is near["interval"] is near["outcome"] is right["scoring_speedup"] is None
    assert shape["outputs"][0]["ladder"] is shape["scoring_speedup"] is tired["scoring_speedup"] is None
    assert tired["status"] == "accuracy"
    assert any(note.startswith("not timed for scores") for note in tired["notes"])

    Path("out.json").write_text(json.dumps(project.result))
    scores = trueup.score("out.json").suites[0].S
    assert scores[-3] == pytest.approx((right["speedup"] * 0.1**3) ** (1 / 4))
    assert scores[-2] == pytest.approx((right["speedup"] * near["scoring_speedup"] * 0.1**2) ** (1 / 4))
