"""Each way in which CCCL's, IREE's, NVBench's or Google Benchmark's own comparison misleads."""

import pytest

from tests.results import cccl, google, iree_compile, iree_run, nvbench, outcomes, steady
from trueup import InputError, compare
from trueup.timing.thresholds import Threshold


@pytest.fixture
def a(tmp_path):
    return tmp_path / "a"


@pytest.fixture
def b(tmp_path):
    return tmp_path / "b"


@pytest.fixture(params=["auto", "cccl", "iree", "nvbench"])
def rule(request):
    return request.param


def test_01_compilation_figures_are_set_against_the_base(a, b, rule):
    assert (
        outcomes(compare(iree_compile(a), iree_compile(b, size=1200), rule), "metric")["file_bytes"]
        == "regressed"
    )


def test_02_a_zero_base_has_no_percentage_and_a_zero_time_is_invalid(a, b, rule):
    row = compare(iree_compile(a, dispatches=0), iree_compile(b, dispatches=3), rule).rows[-1]
    assert (row.outcome, row.ratio) == ("regressed", None)
    assert compare(a, a, rule).rows[-1].outcome == "same"
    assert outcomes(compare(google(a, {"x": [5]}), google(b, {"x": [0]}), rule)) == {"x": "failed"}


def test_03_lone_benchmarks_are_listed_and_can_fail_the_gate(a, b, rule):
    result = compare(google(a, {"x": steady(1), "old": [1]}), google(b, {"x": steady(1), "young": [1]}), rule)
    assert outcomes(result).items() >= {"young": "added", "old": "removed"}.items()
    assert (result.passed, result.counts["removed"], result.counts["added"]) == (True, 1, 1)
    assert compare(a, b, rule, fail_on="removed").exit_status == 1


def test_04_a_missing_state_does_not_stop_the_rest(a, b):
    result = compare(nvbench(a, {(0, 1): 1, (0, 2): 1}), nvbench(b, {(0, 1): 1}), "nvbench")
    assert [row.outcome for row in result.rows] == ["same", "removed"]


def test_05_a_failed_run_is_not_faster(a, b, rule):
    result = compare(google(a, {"x": [5]}), google(b, {"x": [0]}, error_occurred=True), rule)
    assert (outcomes(result), result.exit_status) == ({"x": "failed"}, 1)


def test_06_time_units_are_converted(a, b, rule):
    assert compare(google(a, {"x": [2000]}), google(b, {"x": [2]}, "us"), rule).rows[
        0
    ].ratio == pytest.approx(1)


def test_07_the_geometric_mean_covers_matched_rows(a, b):
    result = compare(google(a, {"x": [4], "y": [1]}), google(b, {"x": [1], "y": [1], "z": [1e9]}))
    assert result.geometric_means == {"time": pytest.approx(0.5)}


def test_08_variants_stay_apart_and_revisions_must_be_chosen(a, b):
    cccl(a, {}, {"variant": "tuned", "center": 9.0, "samples": None})
    assert [row.ratio for row in compare(a, a, "cccl").rows] == [1, 1]
    cccl(b, {}, {"cccl": "v2", "center": 4.0, "samples": None})
    with pytest.raises(InputError, match="more than one revision"):
        compare(b, b)
    assert compare(b, b, select=["base:revision=v1", "new:v2"]).rows[0].ratio == 2


def test_09_another_gpu_is_said_first(a, b):
    lines = str(compare(cccl(a, {}), cccl(b, {"gpu": "B"}))).splitlines()
    assert lines[2].split() == ["gpu", "A", "B"]
    assert "different gpu" in lines[-1]


def test_10_missing_axes_are_reported(a, b):
    result = compare(cccl(a, {"N": "1"}), cccl(b, {}))
    assert [row.outcome for row in result.rows] == ["added", "removed"]
    assert "cub.bench.launch.base has no axes" in result.notes[0]
    assert result.exit_status == 2


def test_11_outliers_do_not_hide_a_change_and_a_trifle_is_none(a, b):
    def suite(path, spiky, tiny):
        return google(
            path, {"spiky": [*steady(spiky, 196), *[spiky * 8] * 4], "tiny": steady(tiny, 200, 0.0005)}
        )

    assert outcomes(compare(suite(a, 1, 1), suite(b, 1.2, 1.001))) == {"spiky": "regressed", "tiny": "same"}
    assert outcomes(compare(a, b, "cccl")) == {"spiky": "same", "tiny": "regressed"}


@pytest.mark.parametrize("rule", ["auto", "cccl", "nvbench", "nvbench-mean"])
def test_12_one_sample_is_not_enough(a, b, rule):
    (row,) = compare(nvbench(a, {(0, 1): 1}, 1, "inf"), nvbench(b, {(0, 1): 10}, 1, "inf"), rule).rows
    assert (row.outcome, row.ratio) == ("inconclusive", 10)
    assert "not enough data" in row.note


def test_13_repetitions_count(a, b):
    name = "MobileNetV2_fp32 x86_64"
    iree_run(a, {name: steady(4e6, 10), "wild": steady(1e6, 10, 0.2)})
    iree_run(b, {name: steady(5.6e6, 10), "wild": steady(1.15e6, 10, 0.2)})
    assert outcomes(compare(a, b)) == {name: "regressed", "wild": "inconclusive"}
    assert outcomes(compare(a, b, "iree")) == {name: "same", "wild": "regressed"}
    assert outcomes(compare(a, b, thresholds=[Threshold("Mobile", "3 ms")]))[name] != "regressed"


def test_14_a_threshold_of_100_percent_can_show_an_improvement(a, b):
    assert compare(iree_compile(a, 20000), iree_compile(b, 2000), "iree").rows[0].outcome == "improved"


def test_15_a_threshold_that_matches_nothing_is_noted(a):
    iree_run(a, {"PoseNet big-core LLVM-CPU @ pixel-6-pro": [1e6]})
    assert "matches no benchmark" in compare(a, a, thresholds=[Threshold(".* @ Pixel", "9%")]).notes[0]
    assert "'@ Pixel'" in compare(a, a, "iree").rows[0].note


def test_16_each_state_counts_once_and_a_speed_up_passes(a, b):
    result = compare(nvbench(a, {(0, 1): 2, (1, 1): 2}), nvbench(b, {(0, 1): 1, (1, 1): 1}), "nvbench-mean")
    assert (result.counts["improved"], result.exit_status) == (2, 0)


def test_17_change_is_relative_to_the_base_and_needs_no_clock(a, b):
    result = compare(nvbench(a, {(0, 1): 120}), nvbench(b, {(0, 1): 100}), "nvbench")
    assert result.rows[0].outcome == "improved"
    assert "-16.67%" in str(result)
    assert "no clock" in result.rows[0].note


def test_18_differences_between_processes_are_not_changes(a, b):
    for seed, path in enumerate([a, b]):
        google(
            path,
            {f"x{at}": steady(level, 10, seed=at) for at, level in enumerate(steady(1, 200, 0.03, seed))},
        )
    assert not compare(a, b, "cccl").passed
    assert compare(a, b).passed
    assert "single process" in str(compare(a, b))
