"""Every file of the public corpus gives the figures that were recorded for it."""

import json
import re
from collections import Counter

import pytest

import trueup
from tests.scores.made import CORPUS, needs_corpus

pytestmark = needs_corpus


def recorded(folder, key):
    return json.loads((CORPUS / folder / "expected.json").read_text())[key] if CORPUS.is_dir() else {}


LOGS = recorded("graphnet", "files")
BENCH = CORPUS / "kernelbench"


def close(expected):
    return None if expected is None else pytest.approx(expected, rel=1e-9, abs=1e-15)


def suite_of(name, **options):
    return trueup.score(CORPUS / "graphnet" / name, **options).to_dict()["suites"][0]


def check_log(name, expected, **reading):
    suite = suite_of(name, **reading)
    assert suite["status_counts"] == Counter(expected["status"])
    for key, field in (("paths", "name"), ("status", "status"), ("first_passing_t", "first_passing_t")):
        assert [case[field] for case in suite["cases"]] == expected[key]
    for setting, scores in expected["scores"].items():
        interpretation, p, b = re.split(" .=", setting)
        suite = suite_of(name, interpretation=interpretation, p=float(p), b=float(b), **reading)
        assert list(suite["S"].values()) == close(scores["S"])
        assert list(suite["ES"].values()) == close(scores["ES"])
        assert suite["aggregate"] == close(scores["aggregate"])
    for interpretation, lists in expected["incorrect"].items():
        for t, names in lists.items():
            assert (
                suite_of(name, interpretation=interpretation, failing=int(t), **reading)["failing"] == names
            )
    for setting, curves in expected.get("parameters", {}).items():
        interpretation, b = setting.split(" b=")
        parameters = suite_of(name, interpretation=interpretation, b=float(b), **reading)["parameters"]
        assert parameters["1"]["pi"] == close({key: share for key, share in curves["pi"].items() if share})
        for key in curves.keys() - {"pi"}:
            assert [each[key] for each in parameters.values()] == close(curves[key])


@pytest.mark.parametrize("name", LOGS)
def test_logs_by_the_corrected_rules(name):
    if "error" in LOGS[name]["expected"]:
        with pytest.raises(trueup.InputError, match=f"{name}: no samples"):
            suite_of(name)
    else:
        check_log(name, LOGS[name]["expected"])


@pytest.mark.parametrize(
    "name", [name for name, log in LOGS.items() if "scores" in log.get("upstream", log["expected"])]
)
def test_logs_as_published(name):
    check_log(name, LOGS[name].get("upstream", LOGS[name]["expected"]), as_published=True)


@pytest.mark.parametrize("case", recorded("kernelbench", "cases"))
def test_kernelbench_runs(case):
    result = trueup.score(BENCH / case["run"], baseline=BENCH / case["baseline"], level=case["level"])
    suite, expected = result.to_dict()["suites"][0], case["expected"]
    counts = [expected[key] for key in ("total_count", "total_eval", "compiled_count", "correct_count")]
    assert [suite[key] for key in ("samples", "evaluated", "compiled", "correct")] == counts
    for key in ("compilation_rate", "correctness_rate", "fast_p"):
        assert suite[key] == close(expected[key])
    assert suite["geomean_speedup"] == close(expected["geo_mean_speedup"])
    assert "different hardware" in str(result)


@pytest.mark.parametrize("expected", recorded("kernelbench", "inductor_over_eager"))
def test_inductor_over_eager(expected):
    files = [BENCH / "baselines" / f"h100_{name}.json" for name in ("eager", "inductor")]
    (suite,) = trueup.score(files, level=expected["level"]).to_dict()["suites"]
    assert suite["samples"] == expected["n"]
    assert suite["geomean_speedup"] == close(expected["geo_mean_speedup"])
    assert suite["geomean_faster"] == close(expected["geo_mean_faster_only"])
    assert suite["fast_p"] == close(expected["fast_p"])
