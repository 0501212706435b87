import json
from xml.etree import ElementTree

import pytest

import trueup
from tests.scores.made import died, ran, write
from trueup.cli import main
from trueup.report import plots


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "base.log", *(ran(f"m{n}", 2 + n) for n in range(12)))
    write(tmp_path / "new.log", *(ran(f"m{n}", 1 + n / 2) for n in range(10)), died("m10"))


def test_the_json_is_the_librarys(capsys):
    assert main(["score", "new.log", "--json", "-"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document == trueup.score("new.log").to_dict()
    assert (document["kind"], document["p"], document["b"]) == ("score", 0, 0.1)
    (suite,) = document["suites"]
    assert (suite["name"], suite["samples"]) == ("new", 11)
    assert suite["status_counts"] == {"correct": 10, "compile_fail": 1}
    assert list(suite["S"]) == list(suite["ES"]) == [str(t) for t in range(-10, 5)]
    assert list(suite["fast_p"]) == ["0.0", "0.5", "0.8", "1.0", "1.5", "2.0"]
    low, high = suite["intervals"]["aggregate"]
    assert low < suite["aggregate"] < high


@pytest.mark.parametrize(
    ("words", "status", "verdict"),
    [
        ("base.log new.log", 0, "regressed (ratio 0."),
        ("base.log new.log --fail-on regressed", 1, "FAILED: new is regressed against base"),
        ("new.log base.log --fail-on regressed,removed", 0, "PASSED"),
        ("base.log new.log --fail-on removed", 1, "lacks 1 of the cases"),
        ("new.log --fail-on failed", 1, "fails 1 of 11"),
        ("new.log --min-score 3", 1, "under 3"),
        ("base.log --min-score 3 --fail-on failed", 0, "PASSED"),
    ],
)
def test_gates(capsys, tmp_path, words, status, verdict):
    assert main(["score", *words.split(), "--junit", "junit.xml"]) == status
    assert verdict in capsys.readouterr().out.splitlines()[-1]
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == str(status)


def test_the_report_says_what_the_score_rests_on_and_when_upstream_differs(capsys):
    main(["score", "new.log", "-p", "1", "-b", "0.2", "--interpretation", "accuracy=1, compile_fail=2"])
    text = capsys.readouterr().out
    assert "p = 1, b = 0.2, interpretation custom (forgives accuracy from 1, compile_fail from 2)" in text
    assert "m10 as eager_fail" in text
    assert "--as-published" not in str(trueup.score("base.log"))


def test_every_failing_case_is_listed_on_request(tmp_path, capsys):
    write(tmp_path / "bad.log", *(ran(f"model{n:02}", first=-2) for n in range(30)))
    assert "model29" not in str(trueup.score("bad.log"))
    main(["score", "bad.log", "--failing", "-3"])
    assert "accuracy; passes from t = -2" in capsys.readouterr().out.partition("model29")[2]


def test_names_stay_text_in_pages_and_plots(tmp_path):
    log = write(tmp_path / "_$\\x$ <b> 模型.log", died("<script>"))
    words = ["--html", "a.html", "--markdown", "a.md", "--plots", "out", "--plot-format", "svg"]
    assert main(["score", str(log), "base.log", *words]) == 0
    for page in ("a.html", "a.md"):
        assert "&lt;script&gt;" in (tmp_path / page).read_text(encoding="utf-8")
    assert ElementTree.parse(tmp_path / "out" / "ES.svg").getroot().tag.endswith("svg")


def test_the_plots_show_the_scores():
    result = trueup.score("new.log")
    suite = result.suites[0]
    s_curve = plots.s_curves(result).axes[0].lines[0]
    assert s_curve.get_xydata().tolist() == [[t, suite.S[t]] for t in range(-10, 1)]
    steps, _, closed_form, *_ = plots.es_curves(result).axes[0].lines
    assert [y for t, y in steps.get_xydata() if t == 3] == [suite.ES[2], suite.ES[3]]
    assert closed_form.get_ydata() == pytest.approx(steps.get_ydata())
