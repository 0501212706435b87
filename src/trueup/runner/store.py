"""Finished cases on disk, a file for each, so that a run that is killed can go on where it was."""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from trueup.runner.records import Finished

DEFAULT_FOLDER = Path(".trueup", "runs")


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")

    def get(self, key: str, code: str) -> Finished | None:
        """What was stored under `key`, if it came from this `code`. A damaged file counts as none."""
        with suppress(Exception), self._path(key).open("rb") as file:
            if file.readline() == f"{code}\n".encode():
                finished = _RecordsOnly(file).load()
                return finished if isinstance(finished, Finished) else None
        return None

    def put(self, key: str, code: str, finished: Finished) -> None:
        """The file appears whole or not at all."""
        draft = self._path(key).with_suffix(f".{os.getpid()}.part")
        try:
            with draft.open("wb") as file:
                file.write(f"{code}\n".encode())
                _Records(file).dump(finished)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def forget(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.case"


class _Records(pickle.Pickler):
    """Writes records by their classes and fields alone, whichever helpers Python and msgspec would use."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Struct):
            return _record, (type(value), structs.asdict(value))
        return (type(value), (value.value,)) if isinstance(value, Enum) else NotImplemented


def _record(kind: type[Struct], fields: dict[str, Any]) -> Struct:
    return kind(**fields)


class _RecordsOnly(pickle.Unpickler):
    """Results hold NaN and complex numbers, which JSON loses. A stored file must still not run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in (("builtins", "complex"), (__name__, _record.__name__)):
            return super().find_class(module, name)
        found = getattr(sys.modules.get(module), name, None) if module.startswith("trueup.") else None
        if isinstance(found, type) and issubclass(found, Struct | Enum):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} has no place in a result")
