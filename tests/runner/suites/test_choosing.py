import json
from pathlib import Path

import pytest

import trueup
from trueup.errors import InputError
from trueup.runner.keywords import matcher

RIGHT = "def candidate(x): return x + x\n"
NAMES = ["conv2d", "Conv3d", "softmax[n=64]", "norm"]
QUICK = ("--no-timing", "--no-precise", "--draws", "1")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("CONV", ["conv2d", "Conv3d"]),
        ("conv and not 3d", ["conv2d"]),
        ("norm or conv and 3d", ["Conv3d", "norm"]),
        ("not (norm or conv)", ["softmax[n=64]"]),
        ("[n=64]", ["softmax[n=64]"]),
    ],
)
def test_keywords(expression, expected):
    assert list(filter(matcher(expression), NAMES)) == expected


@pytest.mark.parametrize("expression", ["a b", "a and", "(a", "or a", "a)", "(" * 5000])
def test_bad_keywords_are_refused(expression):
    with pytest.raises(InputError, match="-k"):
        matcher(expression)


def test_shards_hold_each_chosen_case_once_and_score_merges_them(project):
    project.write(
        "suite/a.py", RIGHT + "parameters = [{'n': n} for n in range(4)]\ninputs = lambda n: np.ones(3)"
    )
    project.write("suite/b.py", RIGHT)
    project.write("suite/c.py", "def candidate(x): return x")
    parts = []
    for number in (1, 2):
        cases = project.run("suite", *QUICK, "--shard", f"{number}/2", "-k", "not n=3")
        parts.append([case["name"] for case in cases])
        Path(f"{number}.json").write_text(project.out)
    assert parts == [["a[n=0]", "a[n=2]", "c"], ["a[n=1]", "b"]]
    assert json.loads(project.out)["shard"] == [2, 2]
    [suite] = trueup.score(["1.json", "2.json"]).suites
    assert (suite.samples, suite.correct, suite.complete) == (5, 4, True)
    assert not trueup.score("2.json").passed


def test_checking_alone_says_so(project):
    project.write("case.py", RIGHT)
    project.command("case.py", "--no-timing")
    assert project.status == 0
    assert project.out.endswith("PASSED: correct; not timed\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--shard", "0/2"], "I from 1 to N"),
        (["--shard", "3/2"], "I from 1 to N"),
        (["-k", "zebra"], "matches no case"),
        (["--devices", "0,0"], "named twice"),
        (["--devices", "fast"], "expected GPU numbers"),
        (["--jobs", "0"], "--jobs must be at least 1"),
        (["--jobs", "2", "--in-process"], "--in-process cannot be used with --jobs"),
        (["--store", "suite/a.py/x"], "cannot be stored in suite/a.py/x"),
    ],
)
def test_bad_flags_are_named(project, words, message):
    project.write("suite/a.py", RIGHT)
    project.command("suite", *words)
    assert project.status == 2
    assert message in project.err
