"""From paths on a command line to cases."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from trueup.errors import InputError, unknown
from trueup.runner import cases, keywords, libraries
from trueup.runner.activity import Failure
from trueup.runner.cases import Case
from trueup.runner.executors.jobs import Executor, Survey
from trueup.runner.layouts import candidates, problems, symbols
from trueup.runner.layouts.candidates import Candidate
from trueup.runner.layouts.problems import CASE_FILE, Problem
from trueup.runner.sources import Target
from trueup.runner.worker.session import Loaded, Task


class Shard(NamedTuple):
    number: int  # from 1
    of: int


class Entry(NamedTuple):
    problem: Problem
    candidates: list[Candidate]
    backward: bool

    def task(self, candidate: Candidate, position: int, seed: int) -> Task:
        path = self.problem.path.absolute()
        source = self.problem.layout.source(path, candidate.target or Target(path))
        return Task(source, position, seed, candidate.backend, self.backward)


class Selection(NamedTuple):
    entries: list[Entry]
    passed_over: list[Path]

    @property
    def is_suite(self) -> bool:
        return len(self.entries) > 1 or not all(
            entry.problem.named and entry.candidates[0].sample_id is None for entry in self.entries
        )

    def libraries(self) -> list[str]:
        names = {"torch" for entry in self.entries if entry.problem.layout is not CASE_FILE}
        paths = {entry.problem.path for entry in self.entries if entry.problem.layout is CASE_FILE}
        for candidate in (candidate for entry in self.entries for candidate in entry.candidates):
            names.update(candidate.backend.libraries if candidate.backend else ())
            paths.update([candidate.target.path] if candidate.target else ())
        return sorted(
            names.union(*(libraries.guessed(path.read_bytes()) for path in paths if path.is_file()))
        )


class Filter(NamedTuple):
    names: Sequence[str] = ()
    keywords: str | None = None
    shard: Shard | None = None


def select(
    paths: Sequence[Path], texts: Sequence[str], backends: Sequence[str] = (), backward: bool = False
) -> Selection:
    """Find the problems and their candidates without running any, and refuse what is plainly mistyped."""
    choices = candidates.parse(texts, backends, backward)
    found = problems.find(paths, {path for choice in choices for path in choice.paths()})
    entries = [Entry(problem, [], backward) for problem in found.problems]
    for choice in choices:
        chosen = [choice.candidates(entry.problem) for entry in entries]
        if not any(candidate.target for own in chosen for candidate in own):
            raise InputError(
                f"{chosen[0][0].label} holds no candidate for any problem; name each file after its problem, "
                "or like level_1_problem_19_sample_0_kernel.py"
            )
        for entry, own in zip(entries, chosen, strict=True):
            entry.candidates.extend(own)
    return Selection(entries, found.passed_over)


def expand(
    selection: Selection,
    executor: Executor,
    wanted: Filter,
    *,
    seed: int,
    flags: Sequence[str],
    note: Callable[[str], object],
) -> list[Case]:
    """The cases that are wanted. `flags` go into each one's replay command."""
    matches = keywords.matcher(wanted.keywords or "")
    surveyed = _survey(selection.entries, executor, seed)
    # A case's shard depends on no other file's parameters, so jobs agree even if one cannot load a file.
    found = [
        (place + case.task.position, case)
        for place, entry in enumerate(selection.entries)
        for case in _cases_of(entry, surveyed[place], seed, flags)
    ]
    for name in wanted.names:
        if not any(_answers_to(case, name) for _, case in found):
            raise unknown("case", name, {case.name for _, case in found})
    found = [
        (place, case)
        for place, case in found
        if (not wanted.names or any(_answers_to(case, name) for name in wanted.names))
        and matches(case.name if case.candidate == "candidate" else f"{case.name} {case.candidate}")
    ]
    if not found:
        raise InputError(f"-k {wanted.keywords!r} matches no case")
    number, count = wanted.shard or (1, 1)
    for place, case in found:
        if case.failure and place % count != number - 1:
            note(f"{case.name} did not load here, so any cases that it has for this shard are left out")
    return [case for place, case in found if place % count == number - 1]


def _survey(entries: Sequence[Entry], executor: Executor, seed: int) -> list[Loaded | Failure]:
    variables = libraries.startup_variables()
    found: list[Loaded | Failure] = [Loaded([{}], variables)] * len(entries)
    surveys = {
        place: Survey(str(entry.problem.path), entry.task(entry.candidates[0], 0, seed), variables)
        for place, entry in enumerate(entries)
        if _needs_loading(entry.problem)
    }
    places = list(surveys)
    for at, answer in executor.map(list(surveys.values())):
        found[places[at]] = answer
    return found


def _needs_loading(problem: Problem) -> bool:
    """Whether it may have parameters, or set variables with which its workers should start."""
    if problem.layout is not CASE_FILE or problem.named:
        return problem.layout is CASE_FILE
    names = symbols.certain(source := problem.path.read_bytes())
    return names is None or "parameters" in names or b"environ" in source


def _cases_of(entry: Entry, surveyed: Loaded | Failure, seed: int, flags: Sequence[str]) -> Iterator[Case]:
    problem = entry.problem
    failure = surveyed if isinstance(surveyed, Failure) else None
    loaded = surveyed if isinstance(surveyed, Loaded) else Loaded([{}], libraries.startup_variables())
    for position, name in enumerate(cases.names(problem.name, loaded.parameters)):
        replay = ["trueup", "run", str(problem.path)]
        if len(loaded.parameters) > 1:
            replay += ["--case", problem.path.stem + name.removeprefix(problem.name)]
        for candidate in entry.candidates:
            yield Case(
                name=name,
                parameters=loaded.parameters[position],
                candidate=candidate.label,
                sample_id=candidate.sample_id,
                task=entry.task(candidate, position, seed),
                variables=loaded.variables,
                replay=shlex.join([*replay, *candidate.flags, "--seed", str(seed), *flags]),
                failure=failure,
                missing=candidate.target is None,
            )


def _answers_to(case: Case, name: str) -> bool:
    stem = case.name.partition("[")[0]
    return name in (case.name, stem) or (case.failure is not None and name.startswith(f"{stem}["))
