"""A folder of array files, named by relative path without the suffix."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from trueup.arrays.files.file import Request, naming, natural
from trueup.arrays.files.shelf import UNNAMED, Shelf
from trueup.arrays.files.table import INDEX, RAW, Format, split_name
from trueup.errors import InputError

# Files whose tensors go by their own names, so that checkpoints match however they are sharded.
_CHECKPOINT = re.compile(
    r".*\d+[-_]of[-_]\d+"
    r"|((diffusion_)?pytorch_model|model|weights|checkpoint|consolidated|shard|part)([-_.]?(shard|part)?[-_]?\d+)?"
)
_SHARD_NUMBER = re.compile(r"[-_.]?\d+[-_]of[-_]\d+$")

# Binary files that lie beside arrays and are not outputs: pictures, documents, programs and profiles.
_BYSTANDER = re.compile(
    r"\..*|events\.out\.tfevents.*|.*\.(png|jpe?g|gif|webp|pdf|docx|xlsx|pptx|md|log|ini|db"
    r"|pyc|nb[ci]|[oa]|so|dll|dylib|exe|cubin|hsaco|vmfb|om|onnx|model|nsys-rep|ncu-rep|prof)",
    re.IGNORECASE,
)
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*(e[-+]?\d+)?|\.\d+|nan|inf)", re.IGNORECASE)


class Folder(dict[str, Any]):
    """Arrays by name, in natural order."""

    left_out: tuple[str, ...] = ()  # the relative paths of whatever was not read


class _Found(NamedTuple):
    path: Path
    place: str  # the relative path of its folder, with a final slash
    stem: str
    format: Format | None


def read_folder(root: Path, request: Request) -> Folder:
    shelf = Shelf(request)
    contents: dict[_Found, dict[str, Any]] = {}
    left_out = []
    # Files that refer to others come first, so that shards and external data are not read a second time.
    for found in sorted(_walk(root, "", ()), key=lambda f: (f.format is not INDEX, f.format in (RAW, None))):
        if found.path in request.companions:
            continue
        if _holds_arrays(found):
            contents[found] = shelf.leaves(found.path)
        else:
            left_out.append(found.place + found.path.name)
    arrays: dict[str, Any] = {}
    for found, prefix in _prefixes(contents).items():
        for inner, leaf in contents[found].items():
            name = _joined(prefix, inner)
            if name in arrays:
                raise InputError(
                    f"{found.path}: another file also holds an array called {name!r}; rename one"
                )
            arrays[name] = leaf
    folder = Folder((name, arrays[name]) for name in sorted(arrays, key=natural))
    folder.left_out = tuple(sorted(left_out, key=natural))
    return folder


def _walk(folder: Path, place: str, ancestors: tuple[Path, ...]) -> Iterator[_Found]:
    with naming(folder):
        real = folder.resolve()
        entries = [] if real in ancestors else sorted(os.scandir(folder), key=lambda entry: entry.name)
    for entry in entries:
        if os.path.isdir(entry) and not entry.name.startswith((".", "__pycache__", "__MACOSX")):
            yield from _walk(folder / entry.name, f"{place}{entry.name}/", (*ancestors, real))
        else:
            yield _Found(folder / entry.name, place, *split_name(entry.name))


def _holds_arrays(found: _Found) -> bool:
    """Anything that may is read or refused: a folder must not pass on a part of its content."""
    name = found.path.name
    if name.startswith("._") or name == "training_args.bin":
        return False
    if found.format:
        return (
            found.path.is_file() or not found.path.exists()
        )  # a broken link is an error, a pipe is not read
    if _BYSTANDER.fullmatch(name) or not found.path.is_file():
        return False
    with naming(found.path), found.path.open("rb") as stream:
        head = stream.read(4096)
    return not _is_text(head) or _is_table_of_numbers(head)


def _is_text(head: bytes) -> bool:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return head.decode("utf-16", "replace").isascii()
    odd = re.findall(r"[\x00-\x08\x0e-\x1a\ufffd]", head.decode(errors="replace"))
    return b"\0" not in head and len(odd) * 5 <= len(head)


def _is_table_of_numbers(head: bytes) -> bool:
    """More numbers than a shape or a seed would be, and nothing else."""
    words = re.findall(rb"[^\s,;\[\]]+", head)[:-1]  # the last may be cut
    return len(words) >= 8 and all(map(_NUMBER.fullmatch, words))


def _prefixes(contents: dict[_Found, dict[str, Any]]) -> dict[_Found, str]:
    """What goes before the names in each file: the shortest form that keeps every array apart."""
    stems = Counter((found.place, found.stem) for found in contents)
    prefixes = {}
    for found in contents:
        is_unique = found.stem and stems[found.place, found.stem] == 1
        prefixes[found] = f"{found.place}{found.stem if is_unique else found.path.name}/"
    checkpoints = defaultdict(list)
    for found, held in contents.items():
        if UNNAMED not in held and (found.format is INDEX or _CHECKPOINT.fullmatch(found.stem)):
            checkpoints[found.place].append(found)
    taken = {_joined(prefixes[found], inner) for found in contents for inner in contents[found]}
    for place, parts in checkpoints.items():
        merged = dict.fromkeys(parts, place)
        by_model = {found: f"{place}{_SHARD_NUMBER.sub('', found.stem)}/" for found in parts}
        for choice in (merged, by_model):
            names = [choice[found] + name for found in parts for name in contents[found]]
            if len(set(names) - taken) == len(names):
                prefixes |= choice
                break
    return prefixes


def _joined(prefix: str, inner: str) -> str:
    return prefix + inner if inner != UNNAMED else prefix.removesuffix("/")
