"""What `--candidate` names, and which of it belongs to each problem."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trueup.errors import InputError
from trueup.runner import backends
from trueup.runner.backends import Choice
from trueup.runner.layouts.problems import CASE_FILE, GRAPHNET, KERNELBENCH, Problem, require
from trueup.runner.sources import Target

_GENERATED = re.compile(r"level_(\d+)_problem_(\d+)_sample_(\d+)_kernel")


class Candidate(NamedTuple):
    """One candidate for one problem."""

    label: str
    target: Target | None  # None if the folder holds nothing for this problem
    flags: tuple[str, ...] = ()  # that choose it again
    sample_id: int | None = None
    backend: Choice | None = None


class Compiled(NamedTuple):
    """The reference, compiled."""

    backend: Choice

    def paths(self) -> list[Path]:
        return [self.backend.path] if self.backend.path else []

    def candidates(self, problem: Problem) -> list[Candidate]:
        label = self.backend.label
        return [Candidate(label, Target(problem.path.absolute()), ("--backend", label), backend=self.backend)]


class Usual(NamedTuple):
    """When none is named: the problem's own candidate, or the default backend for a graph, which has none."""

    backward: bool

    def paths(self) -> list[Path]:
        return []

    def candidates(self, problem: Problem) -> list[Candidate]:
        if problem.layout is GRAPHNET:
            return Compiled(backends.choose(backends.DEFAULT, self.backward)).candidates(problem)
        return Single().candidates(problem)


class Single(NamedTuple):
    """`file.py:name`, `file.py`, or a name in each problem's own file. Nothing stands for the usual name."""

    text: str = ""
    path: Path | None = None
    name: str = ""

    def paths(self) -> list[Path]:
        return [self.path.absolute()] if self.path else []

    def candidates(self, problem: Problem) -> list[Candidate]:
        name, path = self.name or problem.layout.candidate, self.path or problem.path
        if not self.path and _needs_another_file(problem, name):
            raise InputError(
                f"{problem.path} has no `{name}`; pass --candidate with a file or folder, or --backend"
            )
        if self.path or problem.named:
            require(path, name)
        flags = ("--candidate", self.text) if self.text not in ("", "candidate") else ()
        return [Candidate(self.text or "candidate", Target(path.absolute(), name), flags)]


class Folder:
    """A file for each problem, named as KernelBench names its samples, or after the problem."""

    def __init__(self, text: str, *, has_rivals: bool) -> None:
        self._text, self._root, self._has_rivals = text, Path(text), has_rivals
        files = sorted(
            path
            for path in self._root.rglob("*.py")
            if not any(part.startswith((".", "_")) for part in path.relative_to(self._root).parts)
        )
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._samples: dict[int, list[tuple[int, int, Path]]] = defaultdict(list)
        for path in files:
            if generated := _GENERATED.fullmatch(path.stem):
                level, number, sample = map(int, generated.groups())
                self._samples[number].append((level, sample, path))
            else:
                self._by_stem[path.stem].append(path)

    def paths(self) -> list[Path]:
        generated = (path for samples in self._samples.values() for *_, path in samples)
        return [path.absolute() for path in (self._root, *generated)]

    def candidates(self, problem: Problem) -> list[Candidate]:
        files = self._generated(problem) or self._namesake(problem)
        return [
            Candidate(
                self._text if self._has_rivals else path.name,
                Target(path.absolute(), problem.layout.candidate),
                ("--candidate", str(path)),
                sample,
            )
            for sample, path in files
        ] or [Candidate(self._text, None, ("--candidate", self._text))]

    def _generated(self, problem: Problem) -> Sequence[tuple[int | None, Path]]:
        number = re.match(r"\d+", problem.path.name)
        if problem.layout is not KERNELBENCH or not number:
            return []
        level = _level(problem.path)
        samples: dict[int, Path] = {}
        for own_level, sample, path in self._samples[int(number[0])]:
            if level in (None, own_level) and samples.setdefault(sample, path) != path:
                raise self._ambiguous(problem, [samples[sample], path])
        return sorted(samples.items())

    def _namesake(self, problem: Problem) -> Sequence[tuple[int | None, Path]]:
        """Of files with the problem's name, the one whose folders are also named like the problem's."""
        own, level = problem.path.resolve(), _level(problem.path)
        paths = [
            path
            for path in self._by_stem[problem.path.name.removesuffix(".py")]
            if path.resolve() != own and (level is None or _level(path) in (None, level))
        ]
        closest = max((_likeness(path, own) for path in paths), default=0)
        paths = [path for path in paths if _likeness(path, own) == closest]
        if len(paths) > 1:
            raise self._ambiguous(problem, paths)
        return [(None, path) for path in paths]

    def _ambiguous(self, problem: Problem, paths: Sequence[Path]) -> InputError:
        return InputError(
            f"both {paths[0]} and {paths[1]} could be the candidate for {problem.path}; keep one run in "
            f"{self._text}, and KernelBench problems in a folder named after their level, such as level1"
        )


def parse(
    texts: Sequence[str], compilers: Sequence[str], backward: bool
) -> list[Single | Folder | Compiled | Usual]:
    texts, compilers = list(dict.fromkeys(texts)), list(dict.fromkeys(compilers))
    named = [_choice(text, has_rivals=len(texts) + len(compilers) > 1) for text in texts]
    return [*named, *(Compiled(backends.choose(text, backward)) for text in compilers)] or [Usual(backward)]


def _choice(text: str, *, has_rivals: bool) -> Single | Folder:
    if Path(text).is_dir() and any(Path(text).rglob("*.py")):
        return Folder(text, has_rivals=has_rivals)
    file, colon, name = text.rpartition(":")
    if not colon and not text.endswith(".py"):
        if all(part.isidentifier() for part in text.split(".")):
            return Single(text, None, text)
        raise InputError(f"--candidate {text}: not a Python file, a name, or a folder with Python files")
    path, name = (Path(file), name) if colon and not text.endswith(".py") else (Path(text), "")
    require(path)
    return Single(text, path, name)


def _needs_another_file(problem: Problem, name: str) -> bool:
    if problem.layout is CASE_FILE:
        return False
    return problem.layout is GRAPHNET or name.partition(".")[0].encode() not in problem.path.read_bytes()


def _level(path: Path) -> int | None:
    named = re.fullmatch(r"level_?(\d+)", path.absolute().parent.name, re.IGNORECASE)
    return int(named[1]) if named else None


def _likeness(path: Path, other: Path) -> int:
    """How many of the folders just above two files have the same names."""
    pairs = list(zip(path.absolute().parent.parts[::-1], other.parent.parts[::-1], strict=False))
    return next((count for count, (first, second) in enumerate(pairs) if first != second), len(pairs))
