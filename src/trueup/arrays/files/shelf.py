"""Any number of files, of which only the few last used stay open."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from trueup.arrays import nested
from trueup.arrays.adopt import as_array
from trueup.arrays.array import Array
from trueup.arrays.files.file import Request, Unopened, naming
from trueup.arrays.files.table import read_file
from trueup.errors import InputError

UNNAMED = ""
_KEPT_OPEN = 16


class Shelf:
    def __init__(self, request: Request) -> None:
        self._read = lru_cache(_KEPT_OPEN)(partial(_flat_content, request))

    def leaves(self, path: Path) -> dict[str, Any]:
        """A file's leaves by name, with arrays that open it again when they are judged."""
        found = dict(self._read(path))
        for name, leaf in found.items():
            if isinstance(leaf, Array | Unopened):
                found[name] = Unopened(partial(self._open, path, name), leaf.size)
        return found

    def _open(self, path: Path, name: str) -> Array:
        if (leaf := self._read(path).get(name)) is None:
            raise InputError(f"{path}: changed while it was being compared")
        return as_array(leaf)


def _flat_content(request: Request, path: Path) -> dict[str, Any]:
    content = read_file(path, request)
    if not isinstance(content, dict | list | tuple):
        return {UNNAMED: content}
    with naming(path):
        return nested.leaves(content)
