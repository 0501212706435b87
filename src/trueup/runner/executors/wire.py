"""Jobs and answers as bytes. On another machine, every path in a job moves under that machine's copy."""

import io
import os
import pickle
from pathlib import Path
from typing import Any

import cloudpickle


def dumps(value: Any, root: Path | None = None) -> bytes:
    """With a `root`, text that names a file of the copy names the original instead."""
    prefix = root and str(root)

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: Any) -> tuple[str, ...] | None:
            if isinstance(item, Path):
                return str(item), os.path.abspath(item)
            return (item.replace(prefix, ""),) if prefix and type(item) is str and prefix in item else None

    stream = io.BytesIO()
    Pickler(stream).dump(value)
    return stream.getvalue()


def loads(content: bytes, root: Path | None = None) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, words: tuple[str, ...]) -> Path | str:
            if len(words) == 1:
                return words[0]
            return under(root, words[1]) if root else Path(words[0])

    return Unpickler(io.BytesIO(content)).load()


def under(root: Path, path: str) -> Path:
    return root / os.path.abspath(path).lstrip("/")
