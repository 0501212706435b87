"""`trueup.diff` pairs outputs by name, checks structure first, and applies the chosen standard."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import trueup

X = np.linspace(1, 2, 12, dtype=np.float32).reshape(3, 4)


def reasons(result):
    return {output.name: output.reason for output in result.outputs}


@dataclasses.dataclass
class State:
    keys: list
    label: str


def test_every_nested_output_is_reported_by_its_path():
    reference = {"loss": 0.5, "state": State([X, torch.tensor(X)], "a"), "cache": None}
    candidate = {"state": State([X + 1, X], "b"), "loss": 0.5, "cache": None}
    assert reasons(trueup.diff(reference, candidate)) == {
        "loss": None,
        "state.keys[0]": "element_error",
        "state.keys[1]": None,
        "state.label": "value_mismatch",
    }


def test_an_output_on_one_side_only_fails():
    assert reasons(trueup.diff({"a": X, "b": X}, {"a": X, "c": X})) == {
        "a": None,
        "b": "missing_output",
        "c": "extra_output",
    }
    assert not trueup.diff((X, X), (X,)).passed
    assert not trueup.diff((X,), (None,)).passed


@pytest.mark.parametrize("nothing", [(), {}, None, [None]])
def test_nothing_compared_is_no_verdict(nothing):
    result = trueup.diff(nothing, nothing)
    assert (result.exit_status, result.passed, bool(result)) == (2, False, False)


@pytest.mark.parametrize("other", [X[:, :1], X.reshape(4, 3), X[None], X[0, 0], X[:0]])
def test_nothing_broadcasts(other):
    assert reasons(trueup.diff(np.ones_like(X), np.ones_like(other))) == {"output": "shape_mismatch"}


def test_scalars_lists_and_empty_arrays_are_arrays():
    assert trueup.diff(X[:0], X[:0]).passed
    assert trueup.diff(1.5, np.float64(1.5)).passed
    assert trueup.diff([[1, 2], [3, 4]], np.array([[1, 2], [3, 5]])).outputs[0].worst[0].index == (1, 1)
    assert trueup.diff(True, False).outputs[0].worst[0].index == ()


def test_the_sides_are_left_as_they_were():
    candidate = X + 1
    trueup.diff(X, candidate)
    assert X.flags.writeable
    assert (candidate == X + 1).all()


def test_the_json_is_strict_and_keeps_special_values():
    result = trueup.diff(np.array([0, 1, 1j]), np.array([1, np.nan, 1j]))
    found = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert found == result.to_dict()
    assert (found["format_version"], found["kind"], found["passed"]) == (1, "diff", False)
    assert found["outputs"][0]["worst"][0]["candidate"] == ["nan", 0.0]


def test_a_result_reads_as_text_and_in_a_notebook():
    result = trueup.diff({"<b>\x1b": X}, {"<b>\x1b": -X})
    assert "FAILED: 12 of 12 elements are off" in str(result)
    assert "\x1b" not in str(result)
    assert "&lt;b&gt;" in result._repr_html_()


def test_a_bad_element_has_both_values_a_signed_error_and_its_allowance():
    (element,) = trueup.diff([2.0, -4.0], [2.0, -5.0], rtol=0.1, atol=0.1).outputs[0].worst
    assert (element.index, element.reference, element.candidate, element.relative_error) == (
        (1,),
        -4,
        -5,
        -0.25,
    )
    assert element.allowed == pytest.approx(0.5)


def test_tolerances_select_torchs_check():
    (output,) = trueup.diff(X, X + 0.05, rtol=0, atol=0.1).outputs
    assert (output.standard, output.passed) == ("torch_assert_close", True)


def test_standards_go_by_name_then_dtype():
    sides = {"logits": X, "half": X.astype(np.float16), "rest": X}
    chosen = {"*": "ISCLOSE", "log*": ("cosine", {"rtol": 0.5}), "fp16": "Mixed"}
    outputs = trueup.diff(sides, sides, chosen).outputs
    assert [output.standard for output in outputs] == ["cosine", "mix_tolerance", "isclose"]
    assert "0.5" in outputs[0].allowed


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"standard": "isclsoe"}, "did you mean 'isclose'"),
        ({"rtol": 1e-3}, "both rtol and atol"),
        ({"rtol": np.nan, "atol": 0}, "rtol"),
        ({"rtol": -1, "atol": 0}, "rtol"),
        ({"standard": "mix_tolerance", "threshold": 1}, "unknown option 'threshold'"),
        ({"standard": "quant"}, "not float32"),
        ({"tolerence": 1}, "unknown option"),
        ({"worst": 101}, "0 to 100"),
        ({"precise": X[0]}, "shape"),
    ],
)
def test_bad_options_are_refused_by_name(options, complaint):
    with pytest.raises(trueup.InputError, match=complaint):
        trueup.diff(X, X, **options)


def test_users_can_pass_or_register_a_standard():
    def same_argmax(reference, candidate, axis=-1):
        agree = np.mean(reference.argmax(axis) == candidate.argmax(axis))
        return agree == 1, {"agreement": agree}

    assert trueup.diff(X, 2 * X, same_argmax).passed
    trueup.register_standard("Same-Argmax", same_argmax)
    (output,) = trueup.diff(X, -X, "same_argmax", axis=0).outputs
    assert (output.reason, output.metrics) == ("check_failed", {"agreement": 0.0})
    with pytest.raises(trueup.InputError, match="already"):
        trueup.register_standard("close", same_argmax)
    with pytest.raises(trueup.InputError, match="must return a bool"):
        trueup.diff(X, X, lambda reference, candidate: None)


@pytest.mark.parametrize(
    "standard", ["torch_assert_close", "mix_tolerance", "isclose", "polygraphy_simple", "requant"]
)
@pytest.mark.parametrize("size", [50, 100_000])
def test_a_named_standard_says_when_zeros_would_pass(standard, size):
    for scale, vacuous in ((1e-9, True), (10.0, False)):
        reference = np.linspace(1, 2, size, dtype=np.float32) * np.float32(scale)
        (output,) = trueup.diff(reference, reference, standard).outputs
        assert any("zeros would also" in note for note in output.notes) == vacuous


def test_cosine_reports_the_scale_that_it_ignores():
    (output,) = trueup.diff(X.astype("f8") * 1e200, X.astype("f8") * 1e202, "cosine").outputs
    assert output.passed
    assert output.metrics["norm_ratio"] == pytest.approx(100)


def test_the_core_imports_neither_torch_nor_ml_dtypes():
    code = "import sys, trueup; assert trueup.diff(1., 1.) and not {'torch', 'ml_dtypes'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
