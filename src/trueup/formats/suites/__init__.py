"""Results of whole suites: GraphNet and PassNet logs, KernelBench results, and trueup's own runs."""

import gzip
import io
import json
import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from trueup.errors import InputError
from trueup.formats import LARGEST_FILE, UnknownFormatError
from trueup.formats.suites import graphnet, kernelbench, runs
from trueup.scores.samples import Suite, noted

_LOGS = (".log", ".txt")

Document = dict[str, Any]


class Found(Struct, frozen=True):
    suites: list[Suite]
    unscored: list[str]  # logs in a folder that hold no samples
    notes: list[str]


def load(paths: Sequence[Path], as_published: bool, baseline: Path | None, level: int | None) -> Found:
    """The suites under `paths`, in the order given."""
    suites: list[Suite] = []
    shards: list[runs.Shard] = []
    benches: dict[Path, Document] = {}
    unscored: list[str] = []
    strangers: list[str] = []
    files = _files(paths)
    for path in files:
        try:
            content = _content(path, as_published)
        except (graphnet.NoSamplesError, UnknownFormatError) as error:
            if path in paths:
                raise
            is_log = isinstance(error, graphnet.NoSamplesError)
            (unscored if is_log else strangers).append(str(path))
            continue
        if isinstance(content, Suite):
            suites.append(content)
        elif runs.is_run(content):
            shards.append(runs.shard(content, path))
        else:
            benches[path] = content
    suites += [*runs.read(shards), *_kernelbench(benches, baseline, level)]
    if not suites:
        where = ", ".join(unscored or map(str, paths)) or "an empty list of paths"
        raise InputError(f"no samples in {where}; expected .log or .txt logs, or .json results")
    order = {str(path): position for position, path in enumerate(files)}
    suites.sort(key=lambda suite: order[suite.paths[0]])
    return Found(_named_apart(suites), unscored, noted("passed over, as they hold no suite", strangers))


def _files(paths: Sequence[Path]) -> list[Path]:
    files: dict[Path, Path] = {}
    for root in paths:
        inside = (
            (path for path in sorted(root.iterdir()) if _may_hold_results(path)) if root.is_dir() else [root]
        )
        for path in inside:
            files.setdefault(path.resolve(), path)
    return list(files.values())


def _may_hold_results(path: Path) -> bool:
    return _suffix(path) in (*_LOGS, ".json") and path.is_file() and not path.name.startswith(".")


def _suffix(path: Path) -> str:
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]


def _content(path: Path, as_published: bool) -> Suite | Document:
    with _opened(path) as (stream, opening):
        if _suffix(path) == ".json" or (opening == "{" and _suffix(path) not in _LOGS):
            return _document(stream, path)
        return graphnet.read(stream, path, as_published)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[io.TextIOWrapper, str]]:
    """The file as text, and its first visible character. It is read only once, so it may be a pipe."""
    try:
        with path.open("rb") as file:
            data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            head = data.peek(64)[:64]
            encoding = json.detect_encoding(head)
            with io.TextIOWrapper(data, encoding, errors="replace") as stream:
                yield stream, head.decode(encoding, errors="replace").lstrip()[:1]
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: damaged gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _document(stream: io.TextIOWrapper, path: Path) -> Document:
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path}: over {LARGEST_FILE >> 30} GiB; split it into shards")
    text = stream.read()
    try:
        document = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be results") from None
    if document == {}:
        raise graphnet.NoSamplesError(f"{path}: no samples: the file is empty")
    known = (runs.is_run, kernelbench.is_results, kernelbench.is_timings)
    if isinstance(document, dict) and any(recognises(document) for recognises in known):
        return document
    raise UnknownFormatError(f"{path}: neither the JSON of `trueup run` nor KernelBench results or timings")


def _kernelbench(documents: dict[Path, Document], chosen: Path | None, level: int | None) -> Iterator[Suite]:
    """Without a chosen baseline, a timing file among the documents is the baseline."""
    if not documents:
        if chosen:
            raise InputError("--baseline is for KernelBench results; to compare two suites, name them both")
        return
    timed = [path for path, document in documents.items() if kernelbench.is_timings(document)]
    if not chosen and (not timed or 1 < len(timed) < len(documents)):
        raise InputError(f"{next(iter(documents))}: name the timings to hold it against with --baseline")
    source = chosen or timed[0]
    content = documents.get(source) or _content(source, False)
    if isinstance(content, Suite) or not kernelbench.is_timings(content):
        raise InputError(f'{source}: not a KernelBench baseline, which starts {{"level1": ...')
    baseline = kernelbench.timings(content, source)
    candidates = [path for path in documents if path.resolve() != source.resolve()]
    if not candidates:
        raise InputError(f"{source} is a baseline; name the eval_results.json to score against it too")
    for path in candidates:
        if path in timed:
            found = kernelbench.read_timings(
                kernelbench.timings(documents[path], path), path, baseline, level
            )
        else:
            found = [kernelbench.read_results(documents[path], path, baseline, level)]
        yield from (replace(suite, notes=[*suite.notes, f"the baseline is {source}"]) for suite in found)


def _named_apart(suites: list[Suite]) -> list[Suite]:
    """Suites that share a name go by their paths."""
    uses = Counter(suite.name for suite in suites)
    return [
        replace(suite, name=f"{suite.name} ({suite.paths[0]})") if uses[suite.name] > 1 else suite
        for suite in suites
    ]
