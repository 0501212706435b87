import json
import subprocess
import sys

import pytest

from tests.results import google, iree_run, steady, write
from trueup.cli import main


@pytest.fixture(autouse=True)
def _two_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    google(tmp_path / "a", {"x/old": steady(100), "x/young": steady(200)})
    google(tmp_path / "b", {"x/old": steady(200), "x/young": steady(200)})
    iree_run(tmp_path / "iree", {"m": [1e6]})


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("a a", 0, "PASSED"),
        ("a b", 1, "FAILED: 1 regressed"),
        ("--base a --new b", 1, "FAILED"),
        ("a b --fail-on none", 0, "1 regressed"),
        ("a b --margin 150%", 0, "margin 150%"),
        ("a b --only young", 0, "1 match "),
        ("a a --pair old young", 1, "x/[old vs young]"),
        ("a iree", 2, "nothing to compare"),
        ("iree iree --expect-commit 1111111", 0, "PASSED"),
        ("iree iree --expect-commit base:222", 2, "222 was expected"),
        ("--base iree iree --new iree", 2, "duplicate"),
        ("a", 2, "two sides"),
        ("a missing", 2, "cannot read missing"),
        ("a b --margin 5", 2, "such as 5%"),
        ("a b --margin 5kB", 2, "cannot apply"),
        ("a b --rule ire", 2, "did you mean 'iree'"),
        ("a b --fail-on slower", 2, "unknown outcome"),
        ("a b --json - --junit -", 2, "cannot both go"),
        ("a b --json .", 2, "is a folder"),
    ],
)
def test_status_and_message(capsys, line, status, said):
    assert main(["compare", *line.split()]) == status
    assert said in "".join(capsys.readouterr())


def test_standard_output_holds_only_the_chosen_report(tmp_path, capsys):
    main(
        ["compare", "a", "b", "--json", "-", "--markdown", "out/c.md", "--junit", "j.xml", "--html", "p.html"]
    )
    document = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (document["kind"], document["passed"], document["counts"]["regressed"]) == ("compare", False, 1)
    assert document["rows"][0]["base"] == pytest.approx(1e-7, rel=0.01)
    assert all("x/old" in (tmp_path / name).read_text() for name in ("out/c.md", "j.xml", "p.html"))


def test_thresholds_come_from_the_settings(tmp_path):
    write(tmp_path / "trueup.toml", '[compare]\nthresholds = [{pattern = "x/o", margin = "150 ns"}]')
    assert main(["compare", "a", "b"]) == 0


def test_ab_is_a_command(capsys):
    assert main(["ab", "cat a", "cat b", "--json", "-"]) == 1
    assert json.loads(capsys.readouterr().out)["stopped"] == "settled"


def test_a_small_pair_imports_nothing_heavy():
    code = "import sys, trueup; str(trueup.compare('a', 'b')); "
    code += "print({'numba', 'scipy', 'jinja2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
