"""A failure is described in words, and only where the evidence is strong."""

import numpy as np
import pytest

import trueup
from benchmarks import diagnosis_accuracy

X = np.random.default_rng(0).standard_normal((4, 60, 90)).astype(np.float32)


def kinds(reference, candidate, **options):
    (output,) = trueup.diff(reference, candidate, **options).outputs
    assert not output.passed
    return {finding.kind for finding in output.diagnosis}


def with_part(index, value, base=X):
    changed = base.copy()
    changed[index] = value
    return changed


def test_generated_faults_are_named():
    named, misnamed, _, _ = diagnosis_accuracy.measure(rounds=3, seed=0)
    assert named >= 0.9
    assert misnamed <= 0.02


@pytest.mark.parametrize(
    "options", [{}, {"standard": "torch_assert_close"}, {"standard": "cosine", "rtol": 1e-6}]
)
@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (X[..., ::-1], {"reversed"}),
        (np.maximum(X, 0), {"saturated"}),
        (X * 1.5 + 0, {"scaled"}),
        (np.roll(X, 1), {"shifted"}),
        (X.transpose(0, 2, 1), {"transposed"}),
        (X.reshape(240, 90), {"reshaped"}),
    ],
)
def test_a_fault_is_named_under_any_standard(candidate, expected, options):
    if expected == {"scaled"} and options.get("standard") == "cosine":
        candidate, expected = X + 1, {"offset"}
    assert kinds(X, candidate, **options) == expected


def test_ragged_edges_are_both_named():
    candidate = with_part(np.s_[..., 80:], 0, with_part(np.s_[:, 48:], 0))
    assert kinds(X, candidate) == {"last_rows", "last_columns", "zero"}


def test_the_tail_of_a_vector_is_named():
    flat = X.ravel()
    assert kinds(flat, with_part(np.s_[-37:], np.inf, flat)) == {"last_elements", "infinite"}


def test_noise_and_lone_elements_get_no_name():
    assert kinds(X, X + np.random.default_rng(1).standard_normal(X.shape, np.float32)) == set()
    assert kinds(X, with_part((1, 2, 3), 9)) == set()


def test_a_precise_run_tells_which_side_is_less_accurate():
    poor = X + np.random.default_rng(1).standard_normal(X.shape, np.float32) / 1000
    options = {"precise": X.astype(np.float64), "standard": "torch_assert_close"}
    assert kinds(X, poor, **options) == {"candidate_less_accurate"}
    assert kinds(poor, X, **options) == {"reference_less_accurate"}


def test_the_first_layer_to_diverge_is_named_in_natural_order(tmp_path):
    for side, first_wrong in (("reference", 99), ("candidate", 9)):
        (tmp_path / side).mkdir()
        for layer in (2, 9, 10, 11):
            np.save(tmp_path / side / f"layer{layer}.npy", X + (layer >= first_wrong))
    outputs = trueup.diff(tmp_path / "reference", tmp_path / "candidate").outputs
    assert [o.name for o in outputs if any(d.kind == "first_divergence" for d in o.diagnosis)] == ["layer9"]


def test_the_map_shows_where_the_errors_are_in_a_large_array():
    reference = np.random.default_rng(0).standard_normal((4096, 960), np.float32)
    (output,) = trueup.diff(reference, with_part(np.s_[2048:, -240:], 9, reference)).outputs
    assert set(output.error_map[:4]) == {"." * 48}
    assert all(row.startswith("." * 36) and row[36:].count(".") < 4 for row in output.error_map[4:])
