"""From paths to the problems in them, without running any."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from trueup.errors import InputError, unknown
from trueup.runner.layouts import graphnet, kernelbench, symbols
from trueup.runner.sources import FileSource, Source, Target

_CASE_NAMES = {"inputs", "reference", "candidate"}


class Layout(NamedTuple):
    source: Callable[[Path, Target], Source]
    candidate: str  # what a candidate is called, unless the user names it


CASE_FILE = Layout(FileSource, "candidate")
KERNELBENCH = Layout(kernelbench.KernelBenchSource, "ModelNew")
GRAPHNET = Layout(graphnet.GraphNetSource, "candidate")


class Problem(NamedTuple):
    """A reference with its inputs. Each of its parameter sets and candidates makes a case."""

    name: str
    path: Path  # as it was typed
    layout: Layout
    named: bool = False  # asked for by name, not found in a folder


class Found(NamedTuple):
    problems: list[Problem]
    passed_over: list[Path]  # Python files in a folder that are no problem, and samples not for torch


def find(paths: Sequence[Path], candidates: Collection[Path]) -> Found:
    """`candidates` are absolute paths not to take for problems, as generated kernels often copy theirs."""
    found: dict[Path, Problem] = {}
    passed_over: list[Path] = []
    for path in paths:
        for problem in _at(path, candidates, passed_over):
            found.setdefault(problem.path.resolve(), problem)
    counts = Counter(problem.name for problem in found.values())
    problems = [
        one if counts[one.name] == 1 else one._replace(name=one.path.as_posix().removesuffix(".py"))
        for one in found.values()
    ]
    return Found(problems, passed_over)


def require(path: Path, *names: str) -> None:
    """Refuse a file that plainly lacks one of these names."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix != ".py":
        raise InputError(f"{path}: expected a Python file (.py)")
    if names and (defined := symbols.certain(path.read_bytes())) is not None:
        for name in names:
            if name.partition(".")[0] not in defined:
                other = ", or pass --candidate FILE.py:NAME" if name == "candidate" else ""
                hint = str(unknown("name", name, defined)).partition("; ")[2]
                raise InputError(f"{path} does not define `{name}`; define it{other} ({hint})")


def _at(path: Path, candidates: Collection[Path], passed_over: list[Path]) -> list[Problem]:
    if path.suffix == ".txt" and path.is_file():
        return [
            problem._replace(name=line.removesuffix(".py"), named=False) if problem.named else problem
            for line, entry in _listed(path)
            for problem in _at(entry, candidates, passed_over)
        ]
    if not path.is_dir():
        require(path)
        if _layout_of(path) is KERNELBENCH:
            return [Problem(path.stem, path, KERNELBENCH, named=True)]
        require(path, "inputs", "reference")
        return [Problem(path.stem, path, CASE_FILE, named=True)]
    if graphnet.is_sample(path):
        if (framework := graphnet.labels(path).framework) != "torch":
            raise InputError(f"{path}: this sample is for {framework}; only those for torch can be run")
        return [Problem(graphnet.model_name(path), path, GRAPHNET, named=True)]
    problems = []
    for inside in _walk(path, candidates):
        if layout := _layout_of(inside):
            problems.append(Problem(inside.relative_to(path).as_posix().removesuffix(".py"), inside, layout))
        else:
            passed_over.append(inside)
    if not problems:
        raise InputError(
            f"{path}: no case in this folder; a case is a .py file with `inputs` and `reference`, "
            "a KernelBench problem, or a GraphNet sample for torch"
        )
    return problems


def _listed(path: Path) -> Iterator[tuple[str, Path]]:
    """The lines of a list such as `graph_list.txt`, which start from its folder or from the working one."""
    rows = path.read_text("utf-8-sig", errors="replace").splitlines()
    lines = [line for row in rows if (line := row.strip().rstrip("/")) and not line.startswith("#")]
    if not lines:
        raise InputError(f"{path}: the list is empty")
    for line in lines:
        entry = next((entry for entry in (path.parent / line, Path(line)) if entry.exists()), None)
        if entry is None or entry.suffix == ".txt":
            raise InputError(f"{path}: {line!r} is not a case file or a folder")
        yield line, entry


def _walk(folder: Path, skipped: Collection[Path], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Python files and samples, in order. Links are followed, but not in a circle."""
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "_")) or path.name == "site-packages":
            continue
        if path.absolute() in skipped and (path.is_dir() or not _is_case_file(path)):
            continue
        if path.is_dir():
            yield from [path] if graphnet.is_sample(path) else _walk(path, skipped, (*above, real))
        elif path.suffix == ".py":
            yield path


def _is_case_file(path: Path) -> bool:
    return len((symbols.written(path.read_bytes()) or set()) & _CASE_NAMES) >= 2


def _layout_of(path: Path) -> Layout | None:
    """Two of the three names will do, so that a misspelt one is reported rather than skipped."""
    if path.is_dir():
        return GRAPHNET if graphnet.labels(path).framework == "torch" else None
    source = path.read_bytes()
    if (written := symbols.written(source)) is None:
        return KERNELBENCH if b"def get_init_inputs" in source else CASE_FILE
    if len(written & _CASE_NAMES) >= 2:
        return CASE_FILE
    if len(written & kernelbench.NAMES) >= 2:
        return KERNELBENCH
    mentioned = sum(name.encode() in source for name in _CASE_NAMES)
    hidden = symbols.certain(source) is None and mentioned >= (1 if b"import *" in source else 2)
    return CASE_FILE if hidden else None
