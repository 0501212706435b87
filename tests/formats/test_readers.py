import gzip
import json

import numpy as np
import pytest

import trueup
from tests.results import ONE_TWO_THREE, cccl, google, nvbench, steady, write
from trueup import InputError
from trueup.formats import fpzip
from trueup.formats.sides import load
from trueup.formats.source import Format, Options
from trueup.timing.digest import digest
from trueup.timing.measurement import Measurement, Results, sampled

JMH = {"benchmark": "a", "mode": "avgt"}
OWN = {
    "name": "a",
    "parameters": {},
    "status": "correct",
    "candidate_timing": {"samples": [[0.001], [0.003]]},
}
TWO_MILLISECONDS = {
    "pytest": {
        "machine_info": {},
        "benchmarks": [{"fullname": "a", "stats": {"rounds": 9, "median": 0.002, "data": [1]}}],
    },
    "pyperf": {
        "version": "1.0",
        "metadata": {"name": "a"},
        "benchmarks": [{"runs": [{}, {"values": [0.002]}]}],
    },
    "hyperfine": {"results": [{"command": "a", "times": [0.001, 0.003], "exit_codes": [0, 0]}]},
    "jmh": [JMH | {"primaryMetric": {"scoreUnit": "us/op", "rawData": [[1000], [3000]]}}],
    "jmh histogram": [
        JMH | {"primaryMetric": {"scoreUnit": "ms/op", "rawDataHistogram": [[[[2, 5], [9, 1]]]]}}
    ],
    "asv": {"commit_hash": "c", "result_columns": ["result"], "results": {"time_a": [[0.002]]}},
    "old google": {
        "context": {},
        "benchmarks": [{"name": f"a_{x}", "real_time": 2e6} for x in ("mean", "stddev")],
    },
    "run": {"format_version": 1, "kind": "run", "environment": {}, "cases": [OWN]},
    "go": "pkg: p\nBenchmarkA-8  \t 10\t 2000000 ns/op\nPASS\n",
    "criterion": "a long name\n    time:   [1.9 ms 2.0 ms 2100 µs]\n    time:   [-1% +1% +2%]\n",
    "bencher": "test a ... bench:   2,000,000 ns/iter (+/- 47)\n",
    "triton": "N,Triton (ms)\n256.000000,2.0\n",
    "csv": "name,value,unit\na,2,ms\n",
    "csv from Europe": "Results;;\n\nName ;Value;Unit\na;2.000,0;µs\n;;\n",
    "csv with the unit in its header": "benchmark\ttime (ms)\na\t1\na\t3\n",
    "csv with the unit in its cells": "name,value\na,2 ms\n",
}


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "gzip"])
@pytest.mark.parametrize("name", TWO_MILLISECONDS)
def test_formats_are_recognised_by_content(tmp_path, name, saved_as):
    content = TWO_MILLISECONDS[name]
    text = (content if isinstance(content, str) else json.dumps(content)).replace("\n", "\r\n")
    (tmp_path / "file").write_bytes(
        gzip.compress(text.encode()) if saved_as == "gzip" else text.encode(saved_as)
    )
    (found,) = load(tmp_path / "file").measurements
    assert (found.metric.unit, digest([found]).centre[0]) == ("s", pytest.approx(0.002))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"context": {}, "benchmarks": [{"name": "a"', "stops short"),
        ('{"context": {}, "benchmarks": [{"real_time": 1}]}', "'name' is missing"),
        ('{"devices": [], "benchmarks": [{"states": {}}]}', "before 2022"),
        ('{"format_version": 2, "kind": "run"}', "newer trueup"),
        ("hello\n", "not benchmark results"),
        ('name,value,unit\na,"1,234",ms\n', "line 2: 1,234 could have"),
        ("name,value,unit\na,1,5,ms\n", "more cells"),
        ("name,value,unit\na,fast,ms\n", "'fast' is not a number"),
        ("name,value\na,1\n", "no unit"),
        ("N,Triton,Torch\n1,2,3\n", "--parameters N --unit"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(write(tmp_path / "file", content))


def test_files_are_shards_or_runs_and_a_copy_is_neither(tmp_path):
    for name, benchmarks in {"1": {"a": [1]}, "2": {"a": [2], "b": [3]}, "3": {"a": [1]}}.items():
        google(tmp_path / name, benchmarks)
    write(tmp_path / "log.txt", "built")
    side = load(tmp_path)
    assert {each.name: len(each.runs) for each in side.measurements} == {"a": 2, "b": 1}
    assert "is a copy" in side.notes[0]
    assert "log.txt" in side.notes[1]


def test_a_broken_file_in_a_folder_is_not_passed_over(tmp_path):
    google(tmp_path / "good.json", {"a": [1]})
    write(tmp_path / "bad.json", '{"context": {')
    with pytest.raises(InputError, match=r"bad\.json"):
        load(tmp_path)


def test_criterion_baselines_are_chosen_not_pooled(tmp_path):
    for baseline, total in {"new": 20, "base": 20, "main": 40}.items():
        write(tmp_path / "fib" / baseline / "benchmark.json", {"full_id": "fib"})
        write(tmp_path / "fib" / baseline / "sample.json", {"iters": [10], "times": [total]})
    (row,) = trueup.compare(tmp_path, tmp_path, select="base:baseline=main").rows
    assert (row.ratio, len(row.new_summary.runs)) == (pytest.approx(0.5), 1)


def test_go_units_and_failures(tmp_path):
    text = "Unit x better=higher assume=exact\nBenchmarkA-2 1 5 ns/op 9 MB/s 3 x\n--- FAIL: BenchmarkB\n"
    found = load(write(tmp_path / "go", text)).measurements
    assert [(m.metric.better, m.metric.exact) for m in found[:3]] == [
        ("lower", False),
        ("higher", False),
        ("higher", True),
    ]
    assert (found[3].name, found[3].state) == ("BenchmarkB-2", "failed")


def test_nvbench_sample_files_are_found_beside_the_json_or_missed_aloud(tmp_path):
    document = json.loads(nvbench(tmp_path / "r.json", {(0, 1): 2.0}).read_text())
    data = [{"name": "filename", "value": "/elsewhere/r.json-bin/0.bin"}, {"name": "size", "value": "3"}]
    document["benchmarks"][0]["states"][0]["summaries"].append(
        {"tag": "nv/json/bin:nv/cold/sample_times", "data": data}
    )
    assert "summaries are used" in load(write(tmp_path / "r.json", document)).notes[0]
    (tmp_path / "r.json-bin").mkdir()
    np.array([1, 3, 2], "<f4").tofile(tmp_path / "r.json-bin" / "0.bin")
    assert load(tmp_path / "r.json").measurements[0].runs[0].samples.tolist() == [1, 3, 2]


def test_other_metrics_come_on_request(tmp_path):
    path = google(tmp_path / "g", {"a": [2]}, cpu_time=1, bytes_per_second=5)
    assert [m.metric.name for m in load(path, Options(metrics=["cpu_time"])).measurements] == ["cpu_time"]
    with pytest.raises(InputError, match="did you mean 'cpu_time'"):
        load(path, Options(metrics=["cputime"]))


def test_our_own_comparison_reads_back(tmp_path):
    first = trueup.compare(google(tmp_path / "a", {"x": steady(1)}), google(tmp_path / "b", {"x": steady(2)}))
    saved = write(tmp_path / "saved", first.to_dict())
    (row,) = trueup.compare(saved, saved, select="base:side=base").rows
    assert (row.outcome, row.ratio) == ("regressed", pytest.approx(2))


def test_users_can_pass_a_format(tmp_path):
    mine = Format(
        "mine",
        lambda s: s.text[0] == "!",
        lambda s: Results([Measurement("a", [sampled(float(s.text[1:]))])]),
    )
    assert (
        trueup.compare(write(tmp_path / "a", "!2"), write(tmp_path / "b", "!3"), formats=[mine]).rows[0].ratio
        == 1.5
    )


@pytest.mark.parametrize("compile_above", [0, 10**9])
def test_fpzip_decodes_exactly_and_survives_damage(monkeypatch, compile_above):
    monkeypatch.setattr(fpzip, "COMPILE_ABOVE", compile_above)
    signed = "66707929870ef0ff0003fc000000ff000000ff000000ff0007da25d243f504750d903ffb6988da69eeb93c0000"
    rng = np.random.default_rng(0)
    garbage = [ONE_TWO_THREE[: rng.integers(8, 30)] + rng.bytes(20) for _ in range(200)]
    first, second, cut, *_ = fpzip.decode(
        [ONE_TWO_THREE, bytes.fromhex(signed), ONE_TWO_THREE[:26], *garbage]
    )
    assert first.tolist() == [1, 2, 3]
    assert second.tolist() == np.float32([-1.5, 0, 1e-30, 3e38]).tolist()
    assert cut is None


def test_a_damaged_cccl_row_falls_back_on_its_centre(tmp_path):
    side = load(cccl(tmp_path / "a.db", {"samples": ONE_TWO_THREE[:26]}))
    assert digest(side.measurements).centre.tolist() == [2.0]
    assert "damaged" in side.notes[-1]


def test_an_accent_names_one_benchmark_however_it_was_typed(tmp_path):
    path = tmp_path / "times.csv"
    path.write_text("name,value,unit\ncaf\u00e9,1,ms\ncafe\u0301,2,ms\n", encoding="utf-8")
    assert [measurement.name for measurement in load([path]).measurements] == ["caf\u00e9"]
