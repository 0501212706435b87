import subprocess
import sys
from xml.etree import ElementTree

import pytest

SUITE = """
import numpy as np
import trueup

good, bad = {"logits": np.ones(4, "f4")}, {"logits": np.zeros(4, "f4")}

def test_inline():
    assert trueup.diff(good, bad).passed

def test_named():
    result = trueup.diff(good, bad)
    assert result.passed

def test_bare():
    assert trueup.diff(good, bad)

def test_unrelated():
    result = trueup.diff(good, bad)
    assert 1 == 2

def test_assert_close():
    trueup.testing.assert_close(bad, good)

def test_right(trueup_run):
    result = trueup_run(np.negative, lambda x: -x, (np.ones(8, "f4"),), budget=0.2, fail_on=["failed"])
    assert result.cases[0].status == "correct"

def test_wrong(trueup_run):
    trueup_run(np.negative, np.abs, (np.ones(8, "f4"),))
"""


def run_pytest(folder, source, *options):
    (folder / "test_user.py").write_text(source)
    return subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=folder, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    """Each test's failure text, or None."""
    folder = tmp_path_factory.mktemp("suite")
    run_pytest(folder, SUITE, "--junitxml=report.xml")
    cases = ElementTree.parse(folder / "report.xml").iter("testcase")
    return {case.get("name"): "".join(case.itertext()) or None for case in cases}


@pytest.mark.parametrize("name", ["test_inline", "test_named", "test_bare", "test_assert_close"])
def test_a_failure_shows_the_report_once(failures, name):
    assert failures[name].count("relative error") == 1


def test_other_failures_are_left_alone(failures):
    assert "logits" not in failures["test_unrelated"]


def test_the_fixture_passes_a_right_candidate_and_fails_a_wrong_one(failures):
    assert failures["test_right"] is None
    assert "accuracy" in failures["test_wrong"]


def test_pytest_starts_without_importing_the_engine(tmp_path):
    source = """
import sys

def test_light(trueup_run):
    assert not {"numpy", "msgspec", "numba", "rich"} & set(sys.modules)
"""
    assert run_pytest(tmp_path, source).returncode == 0
