"""Small logs and results, written the way that their runners write them."""

import json
from pathlib import Path

import pytest

import trueup
from trueup.scores.ladder import LEVELS, SLOPES, tolerance

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the public corpus is not beside the checkout")

TRACEBACK = 'Traceback (most recent call last):\n  File "runner.py", line 10, in run\nRuntimeError: {}\n'


def tagged(*lines):
    return "".join(f"runner-log {line}\n" for line in lines)


def dtype_lines(eager, compiled):
    return tagged(
        f"[Datatype][eager]: {eager}",
        f"[Datatype][compiled]: {compiled}",
        f"[DataType] eager:{eager.split()} compiled:{compiled.split()} match:{eager == compiled}",
    )


def ran(name, speedup=2.0, first=-10, dtypes="float32", chatter=""):
    """A finished sample. `first` is the first level that it passes: one for all outputs, or one for each."""
    firsts = first if isinstance(first, list) else [first] * len(dtypes.split())

    def flags(t):
        return " ".join("01"[each is not None and t >= each] for each in firsts)

    ladder = [
        "[Correctness][all_close_atol_{:.2E}_rtol_{:.2E}]: ".format(*tolerance(dtype, t)) + flags(t)
        for t in LEVELS
        for dtype in SLOPES
    ]
    ending = ["[Result] status: success", *([] if speedup is None else [f"[Speedup][e2e]: {speedup}"])]
    compared = tagged(f"[Correctness][equal]: {flags(-10)}", *ladder, *ending)
    return tagged(f"[Processing] {name}") + chatter + dtype_lines(dtypes, dtypes) + compared


def died(name, side="compiled", error="cannot lower the graph"):
    ending = tagged("[Result] status: failed", f"[Fail due to {side} model execution error.]")
    return tagged(f"[Processing] {name}") + TRACEBACK.format(error) + ending


def write(path, *samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(samples), encoding="utf-8")
    return path


def write_json(path, document):
    return write(path, json.dumps(document))


def scored(folder, *samples, **options):
    return trueup.score(write(folder / "suite.log", *samples), **options).suites[0]


def statuses(suite):
    return [case.status for case in suite.cases]
