"""Where the scorers of GraphNet, PassNet and KernelBench go wrong, and trueup does not."""

import json
import math

import pytest

import trueup
from tests.scores.made import TRACEBACK, died, dtype_lines, ran, scored, statuses, tagged, write, write_json
from trueup.cli import main
from trueup.scores.ladder import tolerance

approx = pytest.approx

GOOD = ran("good")
PASS_MISS = "[PassMgrBackend] No passes modified the graph."


def both_readings(folder, *samples):
    return scored(folder, GOOD, *samples), scored(folder, GOOD, *samples, as_published=True)


def test_a_candidate_that_dies_is_not_blamed_on_the_reference(tmp_path):
    paddle = tagged("[Processing] paddle", "[Result][status] eager:success compiled:failed")
    ours, theirs = both_readings(tmp_path, died("torch"), paddle)
    assert statuses(ours) == ["correct", "compile_fail", "compile_fail"]
    assert statuses(theirs) == ["correct", "eager_fail", "eager_fail"]
    assert (ours.ES[3], theirs.ES[3]) == approx((1.260, 0.271), abs=1e-3)
    assert ours.other_reading.aggregate == theirs.aggregate
    assert theirs.other_reading.aggregate == ours.aggregate


def test_a_raised_pass_miss_is_a_pass_miss(tmp_path):
    ours, theirs = both_readings(tmp_path, died("unmatched", error=PASS_MISS))
    assert (statuses(ours)[1], statuses(theirs)[1]) == ("pass_miss", "eager_fail")


def test_a_pass_miss_needs_its_tag(tmp_path):
    chatty = ran("chatty", chatter="[cleanup] No passes modified the cache\n")
    ours, theirs = both_readings(tmp_path, chatty, ran("unmatched", chatter=PASS_MISS + "\n"))
    assert statuses(ours)[1:] == ["correct", "pass_miss"]
    assert statuses(theirs)[1:] == ["pass_miss", "pass_miss"]


def test_free_text_fails_no_sample_and_one_that_never_started_is_named(tmp_path):
    crash = "[2] test_compiler, model_path: stillborn\n" + TRACEBACK.format("no module")
    started = "[3] test_compiler, model_path: ./warned\n"
    ours, theirs = both_readings(
        tmp_path, crash, started, ran("warned", 3, chatter="W OutOfMemoryError: x\n")
    )
    assert (ours.aggregate, theirs.aggregate) == approx((2.449, 0.111), abs=1e-3)
    assert "announced but never started, so not scored: stillborn" in ours.notes
    assert any("not taken as a failure: good, warned" in note for note in ours.notes)


def test_a_dtype_mismatch_is_a_type_mismatch(tmp_path):
    ours, theirs = both_readings(tmp_path, tagged("[Processing] wide"), dtype_lines("float32", "float64"))
    assert (statuses(ours)[1], statuses(theirs)[1]) == ("type_mismatch", "shape_mismatch")


def test_a_traceback_that_mentions_all_close_is_no_ladder(tmp_path):
    crash = '  File "runner.py", line 10, in check_all_close\nRuntimeError: sizes differ\n'
    ours, theirs = both_readings(
        tmp_path, tagged("[Processing] bent"), dtype_lines("float32", "float32"), crash
    )
    assert (statuses(ours)[1], statuses(theirs)[1]) == ("shape_mismatch", "runtime_fail")


@pytest.mark.parametrize(
    "sample", [ran("empty", 50, dtypes=""), ran("wrong", 50, first=None).replace("[equal]", "[other]")]
)
def test_no_evidence_is_no_pass(tmp_path, sample):
    ours, theirs = both_readings(tmp_path, sample)
    assert (ours.ES[-5], theirs.ES[-5]) == approx((0.447, 10), abs=1e-3)


@pytest.mark.parametrize("speedup", [None, "", "1.2.3", "0.00000", "nan", "inf", "-2", "1,5"])
def test_an_unusable_speedup_fails_its_own_sample_only(tmp_path, speedup):
    suite = scored(tmp_path, GOOD, ran("odd", speedup))
    assert statuses(suite) == ["correct", "runtime_fail"]
    assert suite.ES[-5] == approx(math.sqrt(0.2))
    assert suite.notes == ["no usable speed-up, so runtime_fail: odd"]


@pytest.mark.parametrize("text", ["", "the runner did not start\n"])
def test_no_samples_is_an_error_that_names_the_file(tmp_path, capsys, text):
    assert main(["score", str(write(tmp_path / "nightly.log", text))]) == 2
    assert "nightly.log: no samples" in capsys.readouterr().err


def test_a_stray_byte_loses_nothing(tmp_path):
    (tmp_path / "suite.log").write_bytes(GOOD.encode() + b"caf\xe9 \xff\n" + GOOD.encode())
    assert trueup.score(tmp_path).suites[0].status_counts == {"correct": 2}


def test_a_path_keeps_its_spaces(tmp_path):
    ours, theirs = both_readings(tmp_path, died("my first net"), died("my second net"))
    assert (ours.failing, theirs.failing) == (["my first net", "my second net"], ["net"])


def test_eager_fail_has_a_class_that_is_never_forgiven(tmp_path):
    suite = scored(tmp_path, GOOD, died("broken", "eager"))
    assert suite.parameters[4].pi == {"never": 1}
    assert suite.ES[4] == approx(math.sqrt(0.2)) == suite.parameters[4].score(p=0)


def test_the_aggregate_takes_any_name_and_gives_t_5_no_weight(tmp_path):
    log, saved = write(tmp_path / "any name.log", died("broken")), tmp_path / "result.json"
    flags = ["--interpretation", "mismatch_extended", "--passnet-result", str(saved), "--passnet-id", "7"]
    assert main(["score", str(log), *flags]) == 0
    assert json.loads(saved.read_text()) == {"id": 7, "score": approx(0.1 ** (1 - 0.001 / 5.957424))}


@pytest.mark.parametrize("t", [-11, 6, 0.5])
def test_a_level_off_the_ladder_is_refused(tmp_path, t):
    with pytest.raises(trueup.InputError, match="from -10 to 5"):
        scored(tmp_path, GOOD, failing=t)
    with pytest.raises(trueup.InputError, match="from -10 to 5"):
        tolerance("float32", t)


def test_a_shape_that_broadcasts_fails_whatever_its_ladder_says(tmp_path):
    shapes = tagged("[Shape] eager:[[4, 3]] compiled:[[1, 3]] match:False")
    assert statuses(scored(tmp_path, ran("broadcast", chatter=shapes))) == ["shape_mismatch"]


def test_the_parameters_and_plots_work(tmp_path, capsys):
    assert main(["score", str(write(tmp_path / "a.log", GOOD)), "--plots", str(tmp_path / "plots")]) == 0
    assert "alpha" in capsys.readouterr().out
    for name in ("S", "ES", "speedups"):
        assert (tmp_path / "plots" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def bench(folder, runtimes, correct=True, hardware="H100"):
    """Results in the older layout, against a baseline of 2 ms a problem."""
    baseline = {f"{n}_op.py": {"mean": 2.0, "hardware": "H100"} for n in range(len(runtimes))}
    entry = {"sample_id": 0, "compiled": True, "correctness": correct, "metadata": {"hardware": hardware}}
    results = write_json(folder / "run.json", {n: entry | {"runtime": ms} for n, ms in enumerate(runtimes)})
    return trueup.score(results, baseline=write_json(folder / "base.json", {"level1": baseline})).suites[0]


def test_kernelbench_warns_of_different_hardware(tmp_path):
    assert any("A100" in note and "H100" in note for note in bench(tmp_path, [1], hardware="A100").notes)
    assert not any("hardware:" in note for note in bench(tmp_path, [1]).notes)


def test_kernelbench_has_no_mean_of_nothing(tmp_path):
    assert bench(tmp_path, [-1], correct=False).geomean_speedup is None


def test_kernelbench_leaves_an_untimed_kernel_out_of_the_mean(tmp_path):
    suite = bench(tmp_path, [1, -1])
    assert (suite.correct, suite.geomean_speedup, suite.fast_p[0]) == (2, approx(2), 0.5)
    assert any("not timed" in note and "1_op" in note for note in suite.notes)


def test_kernelbench_does_not_overflow(tmp_path):
    assert bench(tmp_path, [1] * 1100).geomean_speedup == approx(2)
