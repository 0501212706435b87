"""The files that a case needs, as far as its source shows: they decide what is stale and what is shipped."""

import ast
import glob
import hashlib
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from trueup.runner import libraries

_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)
_NATIVE = frozenset((".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".hip", ".cl", ".inc"))
# Code, built code, arrays and settings. Other files that a case names are often logs that it writes.
_WATCHED = re.compile(
    r"\.(py[xi]?|f\d*|rs|s|asm|ll|mlir|ptx|metal|wgsl|glsl|comp|ispc|j2|jinja2?|in|sh|cmake"
    r"|so|a|dylib|cubin|fatbin|hsaco|spv|vmfb|np[yz]|pth?|pkl|safetensors|onnx|pb|bin|raw|h5|json|ya?ml|toml)",
    re.IGNORECASE,
)
_MAY_BE_A_PATH = re.compile(r"(?=.*\w)[^\n\0~]{1,200}")
_SUFFIX = re.compile(r"\.\w+")
_CODE_ELSEWHERE = re.compile(r"/[^\n\0]+\.(py|so|dylib|c|cc|cpp|cu|ptx|cubin)")
_CLIMBS = re.compile(rb"""sys\.path|parent\.parent|parents\[|dirname\(.*dirname\(|["']\.\.["']""")
_FOLDERS_UP = 3  # where else to look, for a file that climbs out of its folder


class Needs:
    """Reads each file once, however many cases need it."""

    def __init__(self, ignored: Iterable[Path] = ()) -> None:
        """`ignored` are files and folders that the run itself writes."""
        self._ignored = {_whole(path) for path in ignored}
        self._mentions = cache(partial(_mentions, cache(_module_files)))
        self._package_files, self._hash = cache(_package_files), cache(_hash)

    def files(self, value: Any) -> list[Path]:
        """The files behind every path in `value`, less installed packages."""
        return sorted(self._followed(_described(value)[1])[0])

    def digest(self, value: Any, used: Iterable[str] = ()) -> str:
        """It changes with `value`, with its files, and with the packages that are imported or `used`."""
        description, paths = _described(value)
        files, packages = self._followed(paths)
        files = {path for path in files if path.suffix in _NATIVE or _WATCHED.fullmatch(path.suffix)}
        files.update(path for name in (*packages, *used) for path in self._package_files(name))
        return hashlib.sha256(description + b"".join(map(self._hash, sorted(files)))).hexdigest()

    def _followed(self, starts: list[Path]) -> tuple[set[Path], set[str]]:
        seen: set[Path] = set()
        packages: set[str] = set()
        # A script's own folder is on the import path for all that it imports.
        waiting = [(path, path.parent) for path in starts if not path.is_dir()]
        found = {file for path in starts if path.is_dir() for file in _files_in(path)}
        while waiting:
            path, home = waiting.pop()
            if path in seen or not self._ignored.isdisjoint((path, *path.parents)):
                continue
            seen.add(path)
            if path.is_dir():
                waiting += [(file, home) for file in _files_in(path)]
            elif path.is_file():
                found.add(path)
                paths, names = self._mentions(path, home)
                waiting += [(_whole(other), home) for other in paths]
                packages.update(names)
        return found, packages


def _described(value: Any) -> tuple[bytes, list[Path]]:
    paths: list[Path] = []

    def plain(item: Any) -> str:
        if isinstance(item, Path):
            paths.append(_whole(item))
            return ascii(str(item))
        if code := getattr(item, "__code__", None):
            return plain(Path(code.co_filename)) + str(code.co_name)
        return ascii(item)

    return ascii(msgspec.to_builtins(value, enc_hook=plain)).encode(), paths


def _mentions(
    module_files: Callable[[Path, str], list[Path]], path: Path, home: Path
) -> tuple[list[Path], set[str]]:
    """The paths that a file imports, includes or names in a string, and the packages that it imports.

    Code at an absolute path counts as a package: it is watched, but not shipped.
    """
    if (path.suffix != ".py" and path.suffix not in _NATIVE) or not os.access(path, os.R_OK):
        return [], set()
    source = path.read_bytes()
    paths = [
        folder / os.fsdecode(name) for name in _INCLUDE.findall(source) for folder in (path.parent, home)
    ]
    nodes = _nodes(source) if path.suffix == ".py" else []
    strings, imports, folders = set(_strings(nodes)), set(_imports(nodes)), [path.parent, home]
    above = path.parents[1 : 1 + _FOLDERS_UP] if _CLIMBS.search(source) else ()
    folders += [*above, Path.cwd()] if above else []
    if b"import_module" in source or b"__import__" in source:
        imports.update((0, text) for text in strings if all(map(str.isidentifier, text.split("."))))
    paths += [named for text in strings for named in _named_by(text, path, above)]
    packages = set(filter(_CODE_ELSEWHERE.fullmatch, strings))
    for level, name in imports:
        places = path.parents[level - 1 : level] if level else folders
        local = [file for folder in places for file in module_files(folder, name)]
        paths += local
        if not (local or level):
            packages.add(name.partition(".")[0])
    return paths, packages


def _nodes(source: bytes) -> list[ast.AST]:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return list(ast.walk(ast.parse(source)))
    return []


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[int, str]]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}".strip(".")) for alias in node.names)


def _module_files(folder: Path, name: str) -> list[Path]:
    files: list[Path] = []
    for part in name.split("."):
        stem = glob.escape(part)
        for pattern in (f"{stem}.py", f"{stem}/__init__.py", f"{stem}.so", f"{stem}.*.so"):
            files += folder.glob(pattern)
        folder /= part
    return files


def _strings(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """As globs: `f"{name}.cu"` may be any `*.cu`."""
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.JoinedStr):
            parts = [str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values]
            if _SUFFIX.fullmatch(os.path.splitext("_" + parts[-1] if parts else "")[1]):
                yield "".join(parts).removeprefix("*/")  # the first part is often the file's own folder


def _named_by(text: str, file: Path, above: Sequence[Path]) -> Iterator[Path]:
    """Further up than the next folder, only a file's exact name counts: `lib` must not mean `/usr/lib`."""
    if not _MAY_BE_A_PATH.fullmatch(text):
        return
    if _SUFFIX.fullmatch(text):
        yield file.with_suffix(text)
    whole = text.lstrip("/")  # it may be added to a folder's name
    near = {folder for folder in (file.parent, Path.cwd(), *above[:1]) if folder != folder.parent}
    for word in {whole, *text.split()}:  # it may be a command
        if _MAY_BE_A_PATH.fullmatch(word) and not os.path.isabs(word):
            yield from (folder / word for folder in above if os.path.isfile(folder / word))
            for path in (_whole(one / name) for one in near for name in glob.glob(word, root_dir=one)):
                if path.is_file() or (word == whole and path not in file.parents):
                    yield path


def _package_files(name: str) -> list[Path]:
    """All of a package that is under development, or the list of checksums of one that is installed."""
    if os.path.isabs(name):
        return [Path(name)]
    spec = None
    with suppress(ImportError, ValueError):
        spec = None if name in sys.stdlib_module_names or name == "trueup" else find_spec(name)
    if spec is None:
        return []
    origin = [Path(spec.origin)] if spec.origin else []
    files: list[Path] = []
    for place in [Path(folder) for folder in spec.submodule_search_locations or ()] or origin:
        if libraries.is_users(str(place)):
            files += _files_in(place) if place.is_dir() else [place]
        else:
            files += [*place.parent.glob(f"{name}-*.dist-info/RECORD"), *origin]
    return files


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (path for name in names if name[0] != "." and (path := Path(parent, name)).is_file())


def _hash(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
    return b""


def _whole(path: Path) -> Path:
    return Path(os.path.abspath(path))
