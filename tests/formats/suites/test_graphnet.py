import gzip
import random
import re

import pytest

import trueup
from tests.scores.made import died, dtype_lines, ran, scored, statuses, tagged, write
from trueup.formats.suites import graphnet

LOG = "".join(
    [
        ran("nets/modèle one", 2, first=[-7, -10, -4], dtypes="float32 int64 bfloat16"),
        died("nets/two"),
        ran("nets/three", 0.5, first=-6, dtypes="float64"),
    ]
)
CASES = [("nets/modèle one", "correct", 2, -4), ("nets/two", "compile_fail", None, None)]
CASES += [("nets/three", "correct", 0.5, -6)]


def each_line(change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(LOG.splitlines())).encode()


SAVED = {
    "plain": LOG.encode(),
    "no last newline": LOG.rstrip().encode(),
    "crlf": LOG.replace("\n", "\r\n").encode(),
    "cr": LOG.replace("\n", "\r").encode(),
    "bom": LOG.encode("utf-8-sig"),
    "utf-16": LOG.replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(LOG.encode()),
    "timestamps": each_line(lambda n, line: f"2026-01-05T10:00:00.{n:07d}Z {line}"),
    "uneven prefixes": each_line(lambda n, line: f"[{n**3}s] {line}"),
    "colours": each_line(lambda n, line: f"\x1b[{n % 8 + 30};1m{line}\x1b[0m\x1b[K"),
    "trailing spaces": each_line(lambda n, line: line + "  "),
    "blank lines": each_line(lambda n, line: line + "\n"),
    "interleaved": each_line(lambda n, line: line + "\nwarning: slow" * (n % 9 == 0)),
    "no prefix": LOG.replace("runner-log ", "").encode(),
    "copied from a web page": LOG.replace(" ", "\N{NO-BREAK SPACE}").encode(),
}


def cases(path):
    found = trueup.score(path).to_dict()["suites"][0]["cases"]
    return [(case["name"], case["status"], case["speedup"], case["first_passing_t"]) for case in found]


@pytest.mark.parametrize("form", SAVED)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "suite.log").write_bytes(SAVED[form])
    assert cases(tmp_path / "suite.log") == CASES


@pytest.mark.parametrize("piece", [150, 997, 5000])
def test_where_the_pieces_end_does_not_matter(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(graphnet, "_PIECE", piece)
    assert cases(write(tmp_path / "suite.log", "preamble\n" * 200, LOG)) == CASES


def test_reading_by_column_and_by_line_agree_on_any_flags(tmp_path):
    rng = random.Random(0)
    kinds = ["float16", "bfloat16", "float32", "float64", "bool"]
    log = "".join(ran(f"m{n}", dtypes=" ".join(rng.choices(kinds, k=n % 4 + 1))) for n in range(60))
    log = re.sub(r" 1(?=[ \n])", lambda _: rng.choice([" 1"] * 5 + [" 0"]), log)
    uneven = re.sub("runner-log", lambda _: "x" * rng.randrange(9), log)
    by_column, by_line = ([case.passes for case in scored(tmp_path, text).cases] for text in (log, uneven))
    assert by_column == by_line
    assert len(set(by_column)) > 30


def test_a_ladder_is_read_by_its_keys_not_its_order(tmp_path):
    lines = ran("shuffled", first=-3).splitlines(keepends=True)
    lines[5:69] = reversed(lines[5:69])
    assert cases(write(tmp_path / "suite.log", *lines))[0][3] == -3


def test_the_last_line_with_a_key_wins(tmp_path):
    again = tagged("[Speedup][e2e]: 0.75", "[Correctness][all_close_atol_1.00E-10_rtol_1.69E-12]: 0")
    assert cases(write(tmp_path / "suite.log", ran("m"), again)) == [("m", "correct", 0.75, -9)]


def test_a_missing_key_or_flag_is_a_miss(tmp_path):
    no_key = ran("key").replace("atol_1.00E-05_rtol_1.30E-06", "atol_1.00E-05_rtol_1.31E-06")
    no_flag = ran("flag", first=[-10], dtypes="float32 float32")
    assert scored(tmp_path, no_key, no_flag, ran("good")).failing == ["flag", "key"]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("", "eager_fail"),
        (tagged("[Result][status] eager:failed compiled:failed"), "eager_fail"),
        (tagged("[Datatype][eager]: float32"), "compile_fail"),
        (
            dtype_lines("float32", "float16") + tagged("[Shape] eager:[[1]] compiled:[[2]] match:False"),
            "shape_mismatch",
        ),
        (
            dtype_lines("float32", "float32") + tagged("[Shape] eager:[[1]] compiled:[[1]] match:True"),
            "runtime_fail",
        ),
        (ran("m").partition("\n")[2].replace("[DataType]", "[Datatype]"), "type_mismatch"),
    ],
)
def test_statuses(tmp_path, text, status):
    assert statuses(scored(tmp_path, tagged("[Processing] m"), text)) == [status]


def test_a_log_that_is_cut_anywhere_never_gains_a_pass(tmp_path):
    whole = ran("m", first=-4)
    for end in range(30, len(whole), 97):
        assert scored(tmp_path, whole[:end]).correct == 0


def test_a_folder_gives_a_curve_for_each_log_directly_inside_it(tmp_path):
    for name in ("b.log", "a.txt", "deeper/c.log", "notes.md"):
        write(tmp_path / name, LOG)
    write(tmp_path / "config.json", '{"seed": 1}')
    result = trueup.score(tmp_path)
    assert [suite.name for suite in result.suites] == ["a", "b"]
    assert result.passed
    assert "config.json" in result.notes[0]


def test_an_empty_log_in_a_folder_is_named_and_withholds_the_verdict(tmp_path):
    write(tmp_path / "a.log", LOG)
    write(tmp_path / "crashed.log")
    result = trueup.score(tmp_path)
    assert (len(result.suites), result.exit_status) == (1, 2)
    assert "crashed.log" in str(result).splitlines()[-1]


def test_logs_of_one_name_stay_apart(tmp_path):
    result = trueup.score([write(tmp_path / folder / "run.log", LOG) for folder in ("old", "new")])
    assert len({suite.name for suite in result.suites}) == 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.log.gz", SAVED["gzip"][:200], "damaged gzip"),
        ("a.json", b'{"1": [', "not valid JSON"),
        ("a.json", b"[1]", "neither"),
        ("a.json", b"", "no samples"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(trueup.InputError, match=f"{name}.*{cause}"):
        trueup.score(tmp_path / name)
