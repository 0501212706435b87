import pytest

import trueup
from tests.scores.made import write, write_json
from trueup.arrays.records import Output
from trueup.runner.records import CaseResult, RunResult, Status


def case(name, status="correct", firsts=(), **fields):
    outputs = [{"passed": status == "correct", "ladder": list(range(first, 6))} for first in firsts]
    return {"name": name, "status": status, "candidate": "new", "outputs": outputs, **fields}


def saved(path, *cases, **fields):
    return write_json(path, {"format_version": 1, "kind": "run", "cases": cases, **fields})


def scored(folder, *cases):
    return trueup.score(saved(folder / "run.json", *cases)).suites[0]


@pytest.mark.parametrize("status", Status)
def test_what_the_runner_writes_scores_by_status_without_ladders(tmp_path, status):
    correct = status is Status.CORRECT
    record = CaseResult(
        name="softmax",
        parameters={},
        candidate="new",
        seed=0,
        status=status,
        speedup=3.0 if correct else None,
        outputs=(Output(name="output", standard="auto", reason=None if correct else "tolerance"),),
    )
    run = RunResult(cases=(record,), margin=0.02, fail_on=(), environment={})
    (suite,) = trueup.score(write(tmp_path / "run.json", run.to_json().decode())).suites
    expected = {
        "correct": [3, 3, 3],
        "accuracy": [0.1, 1, 1],
        "undecided": [0.1, 1, 1],
        "invalid": [0.1, 0.1, 0.1],
        "eager_fail": [0.1, 0.1, 0.1],
        "missing": [0.1, 0.1, 0.1],
    }
    assert [suite.ES[t] for t in (-5, 1, 3)] == pytest.approx(expected.get(status, [0.1, 0.1, 1]))
    assert suite.status_counts == {status: 1}


def test_an_inaccurate_case_scores_by_its_ladders_but_is_never_a_win(tmp_path):
    suite = scored(tmp_path, case("a", "accuracy", [-9, -6], scoring_speedup=4))
    assert [suite.S[-7], suite.S[-6]] == pytest.approx([0.1, 4])
    assert (suite.fast_p[0], suite.geomean_speedup, suite.cases[0].speedup) == (0, None, None)
    assert "within the ladder" in suite.notes[0]


def test_undecided_goes_by_the_ladder_and_invalid_does_not(tmp_path):
    suite = scored(
        tmp_path,
        case("near", "undecided", [-5], scoring_speedup=2),
        case("far", "undecided", [-4], scoring_speedup=2),
        case("cheat", "invalid", [-10], scoring_speedup=99),
    )
    assert (suite.failing, suite.fast_p[1]) == (["cheat", "far"], 1 / 3)
    assert suite.ES[4] == pytest.approx(0.4 ** (1 / 3))


def test_an_untimed_case_is_neither_a_win_nor_a_failure(tmp_path):
    suite = scored(tmp_path, case("a", firsts=[-10]))
    assert (suite.aggregate, suite.fast_p[0]) == (1, 0)
    assert suite.notes == ["not timed, so not fast, and 1x in S and ES: a"]


def test_shards_score_as_the_whole_in_any_order(tmp_path):
    cases = [case(f"m{n}", speedup=1 + n / 7, candidate=f"m{n}.py") for n in range(9)]
    shards = [saved(tmp_path / f"job{n}" / "run.json", *cases[n::3], shard=[n + 1, 3]) for n in (2, 0, 1)]
    whole, (merged,) = scored(tmp_path, *cases), trueup.score(shards).suites
    assert merged.samples == 9
    assert merged.aggregate == pytest.approx(whole.aggregate)
    assert merged.intervals == whole.intervals
    partial = trueup.score(shards[:2])
    assert partial.exit_status == 2
    assert "only 2 of 3 shards" in str(partial)


def test_runs_of_the_same_cases_are_compared_not_merged(tmp_path):
    for side, speedup in (("base", 1), ("new", 2)):
        for n in range(2):
            saved(tmp_path / side / f"{n}.json", *(case(f"m{n}{m}", speedup=speedup) for m in range(4)))
    (folders,) = trueup.score([tmp_path / "base", tmp_path / "new"]).comparisons
    assert (folders.base, folders.new, folders.pairs, folders.outcome) == ("base", "new", 8, "improved")
    files = [saved(tmp_path / f"{name}.json", case("m", speedup=1)) for name in "ab"]
    assert len(trueup.score(files).suites) == 2


def test_a_repeated_shard_is_refused(tmp_path):
    for file, name in (("0", "a"), ("1", "b"), ("1-retry", "b")):
        saved(tmp_path / f"{file}.json", case(name))
    with pytest.raises(trueup.InputError, match=r"b is in .*1-retry\.json"):
        trueup.score(tmp_path)


def test_rival_candidates_are_suites_and_tries_are_not(tmp_path):
    rivals = saved(tmp_path / "run.json", case("m", candidate="x"), case("m", candidate="y"))
    assert [suite.name for suite in trueup.score(rivals).suites] == ["run (x)", "run (y)"]
    suite = scored(tmp_path, case("m", sample_id=1), case("m", "compile_fail", sample_id=0))
    assert (suite.status_counts, suite.pass_at_k) == ({"compile_fail": 1}, {1: 0.5, 2: 1})


@pytest.mark.parametrize(
    ("cases", "fields", "cause"),
    [
        ([], {}, "no samples"),
        ([case("a")], {"format_version": 2}, "newer"),
        ([case("a", speedup=0)], {}, "speedup"),
    ],
)
def test_bad_runs_are_named(tmp_path, cases, fields, cause):
    with pytest.raises(trueup.InputError, match=f"run.json.*{cause}"):
        trueup.score(saved(tmp_path / "run.json", *cases, **fields))


def test_numbered_samples_and_a_backend_are_rivals(tmp_path):
    cases = case("a", sample_id=0), case("a", "accuracy", candidate="inductor")
    assert [suite.correct for suite in trueup.score(saved(tmp_path / "run.json", *cases)).suites] == [1, 0]
