"""One side of a comparison, from files and folders: shards are joined, and repeats become runs."""

import filecmp
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from trueup import formats as readers
from trueup.errors import InputError, unknown
from trueup.formats.selection import narrowed
from trueup.formats.source import Format, Options
from trueup.timing.measurement import Results
from trueup.timing.merging import merged

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]

_COMPANIONS = {"machine.json", "benchmarks.json"}  # asv's
_NOT_RESULTS = {".bin", ".html", ".svg", ".png", ".pdf", ".md", ".js", ".css"}


def load(
    paths: Paths, options: Options | None = None, formats: Sequence[Format] = (), commit: str | None = None
) -> Results:
    """Everything under `paths` as one side. With `commit`, every file must be from that commit."""
    options = options or Options()
    files = read_all(paths, options, formats)
    choices = [{**each.environment, "revision": each.commit or ""} for each in files if each.formats]
    kept = [files[position] for position in narrowed(choices, options.select)]
    for file in kept if commit else ():
        _check_commit(file, commit or "")
    side = merged([*kept, *(each for each in files if not each.formats)])
    if not options.metrics or "all" in options.metrics:
        return side
    present = {each.metric.name for each in side.measurements}
    if present and not present.intersection(options.metrics):
        every = load(paths, replace(options, metrics=["all"]), formats)
        raise unknown("metric", options.metrics[0], {each.metric.name for each in every.measurements})
    wanted = [each for each in side.measurements if each.state or each.metric.name in options.metrics]
    return replace(side, measurements=wanted)


def read_all(paths: Paths, options: Options, formats: Sequence[Format] = ()) -> list[Results]:
    """The results of each file, and last a record with no format that notes what was passed over."""
    roots = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    files: list[Results] = []
    strangers, notes = [], []
    by_size: dict[int, list[Path]] = {}
    for root in roots:
        for path in _walk(root, options.choice("baseline", "new")) if root.is_dir() else [root]:
            try:
                results = readers.read(path, options, formats)
            except readers.UnknownFormatError:
                if path == root:
                    raise
                strangers += [] if path.name in _COMPANIONS else [path.name]
                continue
            alike = by_size.setdefault(path.stat().st_size, [])
            original = next((other for other in alike if filecmp.cmp(other, path, shallow=False)), None)
            if original and "IREE" in results.formats:
                raise InputError(f"duplicate benchmarks: {path} is a copy of {original}")
            if original and path.name != "sample.json":
                notes.append(f"{path} is a copy of {original}, so it is not counted as another run")
                continue
            alike.append(path)
            files.append(results)
    passed_over = ", ".join(strangers[:5]) + (" and others" if strangers[5:] else "")
    if not files:
        found = f" (not recognised: {passed_over})" if strangers else ""
        raise readers.UnknownFormatError(
            f"no benchmark results in {', '.join(map(str, roots)) or '[]'}{found}"
        )
    if strangers:
        notes.append(f"passed over, as they are not benchmark results: {passed_over}")
    return [*files, Results((), notes=notes)]


def _walk(folder: Path, baseline: str) -> Iterator[Path]:
    if (folder / "sample.json").is_file() and (folder / "benchmark.json").is_file():
        yield folder / "sample.json"
        return
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    # Criterion keeps each baseline of a benchmark in a folder of its own, beside `change` and `report`.
    baselines = {entry.name for entry in entries if (entry / "sample.json").is_file()}
    unwanted = (baselines | {"change", "report"}) - {baseline} if baselines else set()
    for entry in entries:
        if entry.is_dir():
            is_loop = entry.is_symlink() and folder.resolve().is_relative_to(entry.resolve())
            if entry.name not in unwanted and not is_loop:
                yield from _walk(entry, baseline)
        elif entry.is_file() and entry.suffix not in _NOT_RESULTS:
            yield entry


def _check_commit(file: Results, expected: str) -> None:
    if not file.commit:
        raise InputError(f"{file.paths[0]} records no commit, but {expected} was expected")
    recorded = file.commit.rpartition("-g")[2]  # CCCL records what `git describe` says
    abbreviates = recorded.startswith(expected) or (len(recorded) >= 7 and expected.startswith(recorded))
    if file.commit != expected and not abbreviates:
        raise InputError(f"{file.paths[0]} is from commit {file.commit}, but {expected} was expected")
