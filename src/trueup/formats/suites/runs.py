"""The JSON of `trueup run`. Files that hold different cases are shards of one suite."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import msgspec

from trueup.errors import InputError
from trueup.result import FORMAT_VERSION
from trueup.scores.ladder import EVERY_RUNG, LEVELS, NOMINAL, rung, rungs
from trueup.scores.samples import MISSING, Sample, Suite, noted, some

_COMPARABLE = ("correct", "accuracy", "undecided")

Level = Annotated[int, msgspec.Meta(ge=LEVELS[0], le=LEVELS[-1])]
Speedup = Annotated[float, msgspec.Meta(gt=0, le=1e300)]


class Output(msgspec.Struct, frozen=True):
    passed: bool = False
    ladder: list[Level] | None = None  # the levels that it passes


class Case(msgspec.Struct, frozen=True):
    name: str
    status: str
    candidate: str = ""
    sample_id: int | None = None  # which try at the problem it is; try 0 is scored
    speedup: Speedup | None = None
    scoring_speedup: Speedup | None = None
    outputs: list[Output] = []

    @property
    def has_ladder(self) -> bool:
        return any(output.ladder is not None for output in self.outputs)


class Shard(msgspec.Struct, frozen=True):
    path: str
    cases: list[Case]
    shard: tuple[int, int] | None = None  # I of N
    environment: dict[str, Any] = {}

    def keys(self) -> set[tuple[str, str, int | None]]:
        return {(case.name, case.candidate, case.sample_id) for case in self.cases}


def is_run(document: dict[str, Any]) -> bool:
    return document.get("kind") == "run" and isinstance(document.get("format_version"), int)


def shard(document: dict[str, Any], path: Path) -> Shard:
    if document["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: it was written by a newer trueup; upgrade to read it")
    try:
        return msgspec.convert(document | {"path": str(path)}, Shard)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not valid results of trueup run: {error}") from None


def read(shards: Sequence[Shard]) -> Iterator[Suite]:
    for group in _groups(shards):
        cases = [case for each in group for case in each.cases]
        if not cases:
            raise InputError(f"{some([each.path for each in group])}: no samples: the run has no cases")
        name = _name(group)
        rivals = Counter((case.name, case.sample_id or 0) for case in cases)
        if max(rivals.values()) == 1:  # a lone candidate may have another label in each case
            yield _suite(name, cases, group)
            continue
        for label in dict.fromkeys(case.candidate for case in cases):
            yield _suite(f"{name} ({label})", [case for case in cases if case.candidate == label], group)


def _groups(shards: Sequence[Shard]) -> list[Sequence[Shard]]:
    """One suite if no case repeats. Otherwise one for each folder, or failing that for each file."""
    keys = {each.path: each.keys() for each in shards}
    shared = [keys[one.path] & keys[other.path] for one, other in combinations(shards, 2)]
    if not any(shared):
        return [shards] if shards else []
    folders = defaultdict(list)
    for each in shards:
        folders[Path(each.path).resolve().parent].append(each)
    if len(folders) > 1:
        return [group for folder in folders.values() for group in _groups(folder)]
    if all(shared):
        return [[each] for each in shards]
    name = min(next(filter(None, shared)), key=str)[0]
    holders = [each.path for each in shards if any(case.name == name for case in each.cases)]
    raise InputError(
        f"{name} is in {some(holders)}, so these are not the shards of one run; give each run a folder"
    )


def _name(group: Sequence[Shard]) -> str:
    paths = [Path(each.path) for each in group]
    if len(paths) == 1:
        return paths[0].stem
    folder = Path(os.path.commonpath([path.resolve() for path in paths])).name
    return folder or paths[0].stem


def _suite(name: str, cases: Sequence[Case], group: Sequence[Shard]) -> Suite:
    problems = defaultdict(list)
    for position, case in enumerate(cases):
        problems[position if case.sample_id is None else case.name].append(case)
    samples = [
        next((_sample(case) for case in tries if not case.sample_id), Sample(tries[0].name, MISSING))
        for tries in problems.values()
    ]
    stated = {each.shard for each in group if each.shard}
    total = max((count for _, count in stated), default=0)
    machines = {str(each.environment.get("gpu") or each.environment.get("cpu")) for each in group}
    notes = [
        *noted("the shards ran on different hardware", sorted(machines) if len(machines) > 1 else []),
        *noted(
            "no tolerance ladder, so the verdict of the run holds at every t",
            [case.name for case in cases if case.status in _COMPARABLE and not case.has_ladder],
        ),
        *noted(
            f"inaccurate by the run's standard, but within the ladder at t = {NOMINAL}, which S and ES go by",
            [each.name for each in samples if each.status == "accuracy" and each.passes & rung(NOMINAL)],
        ),
        *noted(
            "not timed, so not fast, and 1x in S and ES",
            [each.name for each in samples if each.passes and not (each.speedup or each.scoring_speedup)],
        ),
    ]
    if len(stated) < total:
        notes.insert(0, f"only {len(stated)} of {total} shards are here, so this is not the suite's score")
    return Suite(
        name=name,
        format="run",
        paths=[each.path for each in group],
        samples=samples,
        attempts=[
            (len(tries), sum(_sample(case).right for case in tries))
            for tries in problems.values()
            if tries[0].status != MISSING
        ],
        complete=len(stated) >= total,
        notes=notes,
    )


def _sample(case: Case) -> Sample:
    if case.status not in _COMPARABLE:
        return Sample(case.name, case.status)
    correct = case.status == "correct"
    passes = EVERY_RUNG if correct or case.has_ladder else 0
    for output in case.outputs:
        if output.ladder is not None:
            passes &= rungs(output.ladder)
        elif not (correct or output.passed):
            passes = 0
    if case.status == "undecided" and passes & rung(NOMINAL):
        return Sample(case.name, case.status, passes, True, case.scoring_speedup)
    return Sample(case.name, case.status, passes, correct, case.speedup, case.scoring_speedup)
