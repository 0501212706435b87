"""`trueup run`: finding cases, options and reports."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.py"], "missing.py: no such file"),
        (["empty"], "no case in this folder"),
        (["alone.py"], "--candidate FILE.py:NAME"),
        (["case.py", "--candidate", "alone.py:refrence"], "did you mean 'reference'"),
        (["case.py", "--candidate", "missing.py:f"], "missing.py: no such file"),
        (["case.py", "--case", "cas"], "did you mean 'case'"),
        (["case.py", "--budget", "-1"], "budget must be"),
        (["case.py", "--margin", "5"], "0.02 for 2%"),
        (["case.py", "--fail-on", "slower"], "unknown outcome"),
        (["case.py", "--rtol", "1e-3"], "atol"),
        (["case.py", "--settings", "bad.toml"], "bugdet"),
    ],
)
def test_bad_input_names_its_cause(project, words, cause):
    project.write("case.py", "candidate = reference")
    project.write("alone.py", "")
    project.write("bad.toml", "[run]\nbugdet = 1", header="")
    Path("empty").mkdir()
    project.command(*words)
    assert (project.status, project.out) == (2, "")
    assert cause in project.err


def test_flags_override_settings(project):
    project.write("trueup.toml", "[run]\nseed = 3\ndraws = 1\nmargin = 0.5", header="")
    case = project.case("candidate = reference", "--margin", "5%")
    assert (case["seed"], case["draws"], project.result["margin"]) == (3, 1, 0.05)


def test_fail_on_chooses_the_outcomes_that_count(project):
    project.case("candidate = reference", "--fail-on", "same,inconclusive", "--fail-on", "improved,regressed")
    assert (project.status, project.result["passed"]) == (1, False)


def test_each_candidate_is_a_case_and_one_that_cannot_load_is_a_compile_fail(project):
    project.write("case.py", "")
    project.write("good.py", "\ufeffdef double(x):\r\n    return x + x\r\n", header="")
    project.write("bad.py", "def double(x) return", header="")
    cases = project.run("case.py", "--candidate", "good.py:double", "--candidate", "bad.py:double")
    assert [(case["candidate"], case["status"]) for case in cases] == [
        ("good.py:double", "correct"),
        ("bad.py:double", "compile_fail"),
    ]


def test_a_folder_passes_over_helpers_but_not_over_misspelt_cases(project):
    project.write("suite/tools.py", "raise SystemExit", header="")
    project.write("suite/_draft.py", "candidate = 1")
    cases = project.suite({"deep/random": "candidate = reference", "typo": "canddate = reference"})
    assert {name: case["status"] for name, case in cases.items()} == {
        "deep/random": "correct",
        "typo": "compile_fail",
    }
    assert "tools.py" in project.result["notes"][0]


def test_the_wrong_example_is_caught_in_every_report(project):
    project.command(
        str(EXAMPLES / "subtly_wrong.py"), "--junit", "j.xml", "--html", "p.html", "--markdown", "m.md"
    )
    assert project.status == 1
    assert project.out.splitlines()[-1].startswith("FAILED: 1 of 2 cases correct")
    assert "--case 'subtly_wrong[width=4099]' --seed 0" in project.out
    tests = ElementTree.parse("j.xml").iter("testcase")
    assert [test.find("failure") is not None for test in tests] == [False, True]
    assert all("width=4099" in Path(name).read_text() for name in ("p.html", "m.md"))


def test_the_right_examples_are_correct(project):
    cases = project.run(str(EXAMPLES / "numba_vs_numpy.py"), str(EXAMPLES / "torch_fused.py"))
    assert [(case["status"], case["precise"]) for case in cases] == [("correct", True)] * 3
