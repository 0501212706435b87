"""From paths on a command line to cases."""

import shlex
import symtable
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from trueup.errors import InputError, unknown
from trueup.runner import cases, libraries
from trueup.runner.activity import WorkerError
from trueup.runner.cases import Case
from trueup.runner.sources import FileSource, Target
from trueup.runner.worker.session import Session, Task
from trueup.runner.workers import Workers
from trueup.timing.paired_sampling import REFERENCE

_CASE_NAMES = {"inputs", "reference", "candidate"}
_MAKES_NAMES = (b"import *", b"globals()", b"__getattr__", b"exec(", b"setattr(")


class CaseFile(NamedTuple):
    name: str
    path: Path  # as it was typed


class Candidate(NamedTuple):
    label: str
    path: Path | None  # None for a name in each case's own file
    name: str

    def target(self, case: Path) -> Target:
        return Target(self.path or case.absolute(), self.name)


class Selection(NamedTuple):
    files: list[CaseFile]
    candidates: list[Candidate]
    passed_over: list[Path]  # Python files in a folder that are not cases

    def libraries(self) -> list[str]:
        paths = [file.path for file in self.files] + [one.path for one in self.candidates if one.path]
        return [name for path in paths for name in libraries.guessed(path.read_bytes())]


def select(paths: Sequence[Path], candidates: Sequence[str]) -> Selection:
    """Find the files without running any, and refuse what is plainly mistyped."""
    chosen = [_candidate(text) for text in dict.fromkeys(candidates or ["candidate"])]
    found: dict[Path, CaseFile] = {}
    passed_over: list[Path] = []
    for path in paths:
        if path.is_dir():
            inside, others = _in_folder(path)
            passed_over += others
        else:
            _require(path, "inputs", "reference", *(one.name for one in chosen if not one.path))
            inside = [CaseFile(path.stem, path)]
        for file in inside:
            found.setdefault(file.path.resolve(), file)
    counts = Counter(file.name for file in found.values())
    files = [
        file if counts[file.name] == 1 else CaseFile(file.path.with_suffix("").as_posix(), file.path)
        for file in found.values()
    ]
    candidate_files = {one.path for one in chosen}
    return Selection(files, chosen, [path for path in passed_over if path.absolute() not in candidate_files])


def expand(
    selection: Selection,
    workers: Workers,
    *,
    seed: int,
    flags: Sequence[str],
    only: Sequence[str],
    progress: Callable[[str], None],
) -> list[Case]:
    """Load each file to learn its parameters. `flags` go into each case's replay command."""
    found: list[Case] = []
    for file in selection.files:
        progress(f"loading {file.path}")
        found += _cases_in(file, selection.candidates, workers, seed, flags)
    for name in only:
        if not any(_answers_to(case, name) for case in found):
            raise unknown("case", name, {case.name for case in found})
    return [case for case in found if not only or any(_answers_to(case, name) for name in only)]


def _cases_in(
    file: CaseFile, candidates: Sequence[Candidate], workers: Workers, seed: int, flags: Sequence[str]
) -> Iterator[Case]:
    sources = [FileSource(file.path.absolute(), candidate.target(file.path)) for candidate in candidates]
    variables, failure = libraries.startup_variables(), None
    try:
        with workers.worker(variables) as worker:
            loaded = worker.ask(Session.load, Task(sources[0], seed=seed), REFERENCE)
        parameter_sets, variables = loaded.parameters, loaded.variables
    except WorkerError as error:
        parameter_sets, failure = [{}], error.failure
    for position, name in enumerate(cases.names(file.name, parameter_sets)):
        replay = ["trueup", "run", str(file.path)]
        if len(parameter_sets) > 1:
            replay += ["--case", file.path.stem + name.removeprefix(file.name)]
        for candidate, source in zip(candidates, sources, strict=True):
            choice = ["--candidate", candidate.label] if candidate.label != "candidate" else []
            yield Case(
                name=name,
                parameters=parameter_sets[position],
                candidate=candidate.label,
                task=Task(source, position, seed),
                variables=variables,
                replay=shlex.join([*replay, *choice, "--seed", str(seed), *flags]),
                failure=failure,
            )


def _answers_to(case: Case, name: str) -> bool:
    stem = case.name.partition("[")[0]
    return name in (case.name, stem) or (case.failure is not None and name.startswith(f"{stem}["))


def _candidate(text: str) -> Candidate:
    """`file.py:name`, `file.py` for its `candidate`, or a name in the case's own file."""
    file, colon, name = text.rpartition(":")
    if not colon and not text.endswith(".py") and all(part.isidentifier() for part in text.split(".")):
        return Candidate(text, None, text)
    path, name = (Path(file), name) if colon and not text.endswith(".py") else (Path(text), "candidate")
    _require(path, name)
    return Candidate(text, path.absolute(), name)


def _require(path: Path, *names: str) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix != ".py":
        raise InputError(f"{path}: expected a Python file (.py)")
    if (defined := _defined(path)) is not None:
        for name in names:
            if name.partition(".")[0] not in defined:
                other = ", or pass --candidate FILE.py:NAME" if name == "candidate" else ""
                hint = str(unknown("name", name, defined)).partition("; ")[2]
                raise InputError(f"{path} does not define `{name}`; define it{other} ({hint})")


def _in_folder(folder: Path) -> tuple[list[CaseFile], list[Path]]:
    found, others = [], []
    for path in sorted(folder.rglob("*.py")):
        relative = path.relative_to(folder)
        if any(part.startswith((".", "_")) or part == "site-packages" for part in relative.parts):
            continue
        if _looks_like_case(path):
            found.append(CaseFile(relative.with_suffix("").as_posix(), path))
        else:
            others.append(path)
    if not found:
        raise InputError(
            f"{folder}: no case in this folder; a case is a .py file with `inputs` and `reference`"
        )
    return found, others


def _looks_like_case(path: Path) -> bool:
    """Two of the three names will do, so that a misspelt one is reported rather than skipped."""
    defined = _defined(path)
    if defined is None:
        source = path.read_bytes()
        mentioned = sum(name.encode() in source for name in _CASE_NAMES)
        return mentioned >= (1 if b"import *" in source else 2) or _symbols(source) is None
    return len(defined & _CASE_NAMES) >= 2


def _defined(path: Path) -> set[str] | None:
    """The names at a file's top level, or None if only running it can tell."""
    source = path.read_bytes()
    if (table := _symbols(source)) is None or any(trick in source for trick in _MAKES_NAMES):
        return None
    return {
        symbol.get_name()
        for symbol in table.get_symbols()
        if symbol.is_local() or symbol.is_declared_global()
    }


def _symbols(source: bytes) -> symtable.SymbolTable | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return symtable.symtable(decode_source(source), "case", "exec")
    except (SyntaxError, ValueError):
        return None
