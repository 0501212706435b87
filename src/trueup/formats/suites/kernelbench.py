"""KernelBench's `eval_results.json`, and the timing files that serve as its baselines."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from trueup.errors import InputError
from trueup.scores.ladder import EVERY_RUNG
from trueup.scores.samples import MISSING, Sample, Suite, noted

_LEVEL = re.compile(r"level[ _-]?(\d+)", re.IGNORECASE)
_CRASHES = ("runtime_error", "cuda_error", "other_error", "error")
_EXCESSIVE = 10
_NO_LADDER = "these results have no tolerance ladder, so a correct kernel passes at every t"


class Timing(msgspec.Struct, frozen=True):
    mean: float | None = None
    hardware: str | None = None


class Entry(msgspec.Struct, frozen=True):
    compiled: bool
    correctness: bool
    sample_id: int = 0
    runtime: float | None = None
    runtime_stats: Timing | None = None
    metadata: Any = None


Level = dict[str, Timing | None]  # by the problem's file name
Timings = dict[str, Level]


def is_results(document: dict[str, Any]) -> bool:
    return bool(document) and all(key.isdecimal() for key in document)


def is_timings(document: dict[str, Any]) -> bool:
    return bool(document) and all(_LEVEL.fullmatch(key) for key in document)


def timings(document: Any, path: Path) -> Timings:
    levels: Timings = _converted(document, Timings, path)
    if not any(levels.values()):
        raise InputError(f"{path}: no samples: it times no problem")
    return {f"level{_number(name)}": problems for name, problems in levels.items() if problems}


def read_results(document: Any, path: Path, baseline: Timings, level: int | None) -> Suite:
    found = _converted(document, dict[int, list[Entry] | Entry], path)
    entries = {number: each if isinstance(each, list) else [each] for number, each in found.items()}
    name, notes = _level(path, baseline, level)
    label = path.resolve().parent.name if path.name == "eval_results.json" else path.stem
    return _suite(label, path, entries, baseline[name], notes)


def read_timings(candidate: Timings, path: Path, baseline: Timings, level: int | None) -> list[Suite]:
    """A timing file as the candidate, such as Inductor's against eager's: a suite for each level."""
    names = [name for name in candidate if name in baseline and level in (None, _number(name))]
    if not names:
        raise InputError(
            f"{path}: it has no {'level' if level is None else f'level {level}'} of the baseline"
        )
    suites = []
    for name in names:
        entries = {
            _number(problem): [Entry(True, True, runtime=timing.mean, runtime_stats=timing)]
            for problem, timing in candidate[name].items()
            if timing
        }
        notes = ["a timing file has no verdicts, so every problem that it times is taken as correct"]
        suites.append(_suite(f"{path.stem} {name}", path, entries, baseline[name], notes))
    return suites


def _suite(
    name: str, path: Path, entries: dict[int, list[Entry]], problems: Level, notes: list[str]
) -> Suite:
    numbers = {_number(problem): problem for problem in problems}
    present = {number: tries for number, tries in entries.items() if tries and number in numbers}
    if not present:
        raise InputError(f"{path}: no samples: none of its problems is in the baseline's level")
    scored = {number: {entry.sample_id: entry for entry in tries} for number, tries in present.items()}
    samples = [
        _sample(problem.removesuffix(".py"), scored.get(number, {}).get(0), problems[problem])
        for number, problem in numbers.items()
    ]
    right = [sample for sample in samples if sample.right]
    notes += [
        *_hardware_notes([entry for tries in present.values() for entry in tries], problems.values()),
        *noted("not in the baseline's level, so left out", [str(n) for n in entries if n not in numbers]),
        *noted(
            "correct but not timed on both sides, so not fast, and 1x in S and ES",
            [sample.name for sample in right if sample.speedup is None],
        ),
        *noted(
            f"over {_EXCESSIVE}x faster; check that the work is really done",
            [sample.name for sample in right if (sample.speedup or 0) > _EXCESSIVE],
        ),
        _NO_LADDER,
    ]
    attempts = [(len(tries), sum(each.correctness for each in tries.values())) for tries in scored.values()]
    return Suite(
        name=name, format="kernelbench", paths=[str(path)], samples=samples, attempts=attempts, notes=notes
    )


def _sample(name: str, entry: Entry | None, baseline: Timing | None) -> Sample:
    if entry is None:
        return Sample(name, MISSING)
    if not entry.correctness:
        return Sample(name, _failure(entry))
    before, after = (baseline and baseline.mean) or 0, entry.runtime or 0
    timed = 0 < before < math.inf and 0 < after < math.inf
    return Sample(name, "correct", EVERY_RUNG, True, before / after if timed else None)


def _failure(entry: Entry) -> str:
    if not entry.compiled:
        return "compile_fail"
    if any(key in _metadata(entry) for key in _CRASHES):
        return "runtime_fail"
    issue = str(_metadata(entry).get("correctness_issue"))
    return "shape_mismatch" if "shape mismatch" in issue.lower() else "accuracy"


def _metadata(entry: Entry) -> dict[str, Any]:
    return entry.metadata if isinstance(entry.metadata, dict) else {}


def _hardware_notes(entries: Iterable[Entry], baseline: Iterable[Timing | None]) -> list[str]:
    named = (
        (entry.runtime_stats or Timing()).hardware or _metadata(entry).get("hardware") for entry in entries
    )
    ours = {str(hardware) for hardware in named if hardware}
    theirs = {timing.hardware for timing in baseline if timing and timing.hardware}
    if not ours or not theirs or len(ours | theirs) == 1:
        return []
    return [
        f"different hardware: the kernels ran on {' and '.join(sorted(ours))}, the baseline on "
        f"{' and '.join(sorted(theirs))}, so the speed-ups compare the GPUs as well as the kernels"
    ]


def _level(path: Path, baseline: Timings, level: int | None) -> tuple[str, list[str]]:
    """The baseline's name for the level of these results, which they do not state."""
    notes = []
    if level is None:
        folder = path.resolve().parent
        kernels = " ".join(kernel.name for kernel in folder.glob("level_*_problem_*"))
        sources = {"its name": path.name, "the kernels beside it": kernels, "its folder's name": folder.name}
        for source, text in sources.items():
            if len(levels := set(_LEVEL.findall(text))) == 1:
                level = int(levels.pop())
                notes.append(f"taken as level {level}, from {source}")
                break
    if level is None:
        if len(baseline) > 1:
            raise InputError(f"{path} does not say which level it is; give --level ({', '.join(baseline)})")
        return next(iter(baseline)), notes
    if f"level{level}" not in baseline:
        raise InputError(f"{path}: the baseline has no level {level}, only {', '.join(baseline)}")
    return f"level{level}", notes


def _number(name: str) -> int:
    if found := re.search(r"\d+", name):
        return int(found[0])
    raise InputError(f"the KernelBench problem {name!r} has no number in its name")


def _converted(document: Any, shape: Any, path: Path) -> Any:
    try:
        return msgspec.convert(document, shape, strict=False, str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not valid KernelBench JSON: {error}") from None
