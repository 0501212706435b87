"""`trueup diff` as people type it."""

import json

import numpy as np
import pytest

from trueup.cli import main

X = np.random.default_rng(0).standard_normal((8, 16)).astype(np.float32)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("off.npy", X + np.float32(0.01))
    np.savez("both.npz", logits=X, half=X.astype(np.float16))
    X.astype(np.float16).tofile("half.bin")


@pytest.fixture
def outputs(capsys):
    def run(*words):
        main(["diff", *words, "--json", "-"])
        return json.loads(capsys.readouterr().out)["outputs"]

    return run


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("x.npy x.npy", 0, "PASSED"),
        ("x.npy off.npy", 1, "offset by a constant"),
        ("x.npy off.npy --rtol 0 --atol .02", 0, "torch_assert_close"),
        ("x.npy half.bin --dtype FP16", 0, "float16[8, 16]"),
        ("x.npy half.bin --dtype fp16 --shape 16x8", 1, "shape"),
        ("x.npy off.npy --standard cross_check --third off.npy", 0, "PASSED"),
        ("x.npy half.bin --dtype fp32", 1, "half.bin holds 64 float32 values"),
        ("x.npy half.bin", 2, "half.bin"),
        ("x.npy nowhere.npy", 2, "nowhere.npy"),
        ("x.npy x.npy --atol 1", 2, "both rtol and atol"),
        ("x.npy x.npy --set rtol", 2, "KEY=VALUE"),
        ("x.npy x.npy --standard close --set ptol=lots", 2, "ptol"),
        ("x.npy half.bin --dtype fp16 --shape wide", 2, "whole lengths"),
    ],
)
def test_the_exit_status_and_the_words(words, status, said, capsys):
    assert main(["diff", *words.split()]) == status
    captured = capsys.readouterr()
    assert said in (captured.err if status == 2 else captured.out)


def test_worst_sets_how_many_elements_are_listed(outputs):
    assert len(outputs("x.npy", "off.npy", "--worst", "100")[0]["worst"]) == 100


def test_flags_choose_a_standard_by_name_or_dtype(outputs):
    flags = ["--standard", "f16=bin", "--standard", "isclose", "--set", "log*:rtol=0.25"]
    found = {output["name"]: output for output in outputs("both.npz", "both.npz", *flags)}
    assert (found["half"]["standard"], found["logits"]["standard"]) == ("binary_equal", "isclose")
    assert "0.25" in found["logits"]["allowed"]


def test_settings_apply_and_flags_override_them(outputs, tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.trueup.diff]\nstandard = "cosine"\noptions = { rtol = 0.5 }\n'
        '[[tool.trueup.diff.rules]]\nmatch = "half"\nstandard = "binary_equal"\n'
    )

    def standards(*flags):
        return {output["name"]: output["standard"] for output in outputs("both.npz", "both.npz", *flags)}

    assert standards() == {"logits": "cosine", "half": "binary_equal"}
    assert standards("--standard", "auto") == {"logits": "auto", "half": "auto"}
    assert "0.125" in outputs("x.npy", "x.npy", "--set", "rtol=0.125")[0]["allowed"]


def test_tolerances_in_settings_give_way_to_a_standard_flag(outputs, tmp_path):
    (tmp_path / "trueup.toml").write_text("[diff.options]\nrtol = 0\natol = 0.5\n")
    assert outputs("x.npy", "off.npy")[0]["passed"]
    assert not outputs("x.npy", "off.npy", "--standard", "auto")[0]["passed"]


def test_a_mistake_in_settings_names_the_file(tmp_path, capsys):
    (tmp_path / "trueup.toml").write_text('[diff]\nstandrad = "cosine"\n')
    assert main(["diff", "x.npy", "x.npy"]) == 2
    assert "trueup.toml" in capsys.readouterr().err


def test_a_standard_can_come_from_a_file(outputs, tmp_path):
    (tmp_path / "own.py").write_text(
        "def near(r, c, within):\n    print('hi')\n    return abs(r - c).max() < within\n"
    )
    assert outputs("x.npy", "off.npy", "--standard", "own.py:near", "--set", "within=0.1")[0]["passed"]
