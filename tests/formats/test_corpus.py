"""Public result files read as their `expected.json` says, and the upstream rules give upstream's verdicts."""

import json
from collections import Counter

import pytest

import trueup
from tests.results import CORPUS, needs_corpus
from trueup.formats.sides import load
from trueup.formats.source import Options
from trueup.timing.digest import digest

pytestmark = needs_corpus

EXPECTED = (
    json.loads((CORPUS / "expected.json").read_text()) if CORPUS.is_dir() else {"files": {}, "pairs": []}
)
WORDS = {"SAME": "same", "similar": "same", "SLOW": "regressed", "FAST": "improved", "raw": "added"}
WORDS |= {"AMBG": "inconclusive", "????": "skipped", "regressed": "regressed", "improved": "improved"}


@pytest.mark.parametrize("name", EXPECTED["files"])
def test_a_file_reads_as_expected(name):
    expected = EXPECTED["files"][name]
    found = load(
        CORPUS / name, Options(unit="GB/s", parameters=["N"]) if "softmax" in name else None
    ).measurements
    assert len({(each.name, str(each.parameters)) for each in found}) == expected["benchmarks"]
    assert sum(bool(each.state) for each in found) == sum(expected["without_value"].values())
    for example in expected["examples"]:
        one = next(
            m
            for m in found
            if m.name == example["name"] and example["params"].items() <= m.parameters.items()
        )
        assert one.metric.unit == example["unit"]
        assert bool(len(one.runs[0].samples)) == example["raw"] or example["n"] == 1
        assert len(one.runs) == example.get("processes", len(one.runs))
        for key, field in {"mean": "mean", "median": "median", "estimate": "mean", "n": "count"}.items():
            if example.get(key) is not None:
                assert digest([one]).pooled[field][0] == pytest.approx(example[key], rel=1e-6, abs=0)


def upstream(base, tool, rule):
    pair = next(each for each in EXPECTED["pairs"] if each["base"] == base and tool in each["tool"])
    return pair["rows"], trueup.compare(CORPUS / base, CORPUS / pair["new"], rule).rows


def test_the_cccl_rule_agrees_but_for_a_zero_base_and_a_lone_sample():
    theirs, ours = upstream("cccl/base.db", "CCCL", "cccl")
    for row in theirs:
        one = next(
            r for r in ours if r.name.endswith(row["name"]) and row["params"].items() <= r.parameters.items()
        )
        if row["base_mean"] and row["base_noise_pct"]:
            assert one.outcome == WORDS[row["verdict"]]
            assert 100 * (one.ratio - 1) == pytest.approx(row["change_pct"], abs=1e-3)
        else:
            assert one.outcome in ("failed", "inconclusive")


@pytest.mark.parametrize("base", ["iree/run-base.json", "iree/run-legacy-base.json"])
def test_the_iree_rule_agrees(base):
    theirs, ours = upstream(base, "IREE", "iree")
    assert {r["name"]: WORDS[r["verdict"]] for r in theirs} == {r.name: r.outcome for r in ours if r.new}


@pytest.mark.parametrize("base", ["nvbench/test_ref.json", "nvbench/jsonbin-base.json"])
def test_the_nvbench_rule_agrees(base):
    theirs, ours = upstream(base, "robust", "nvbench")
    assert Counter((r["name"], r["device"], WORDS[r["verdict"]]) for r in theirs) == Counter(
        (r.name, r.parameters["device"], r.outcome) for r in ours
    )
