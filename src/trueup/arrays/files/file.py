"""What every reader starts from: a file's bytes, and errors that carry its name."""

import io
import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.array import Array, Deferred, Shape
from trueup.arrays.dtypes import DType
from trueup.errors import InputError

Bytes = NDArray[np.uint8]

SMALL_FILE = 1 << 18  # up to here reading is quicker than mapping, and holds no descriptor
CHUNK = 1 << 20
IN_MEMORY = 1 << 24  # decoded data beyond this goes through a temporary file


class MissingDType(InputError):
    """A file holds bare bytes, and nobody said of which type."""


class Request(NamedTuple):
    """One call of `load`."""

    path: Path
    dtype: DType | None
    shape: Shape | None
    companions: set[Path]  # files that were read as part of another: shards and external data


class _Mapping(mmap.mmap):
    def seekable(self) -> bool:  # zipfile asks, and mmap only answers from Python 3.13
        return True


class File:
    """A file's content, read if it is small and otherwise mapped."""

    def __init__(self, path: Path, request: Request) -> None:
        self.path = path
        self.request = request
        with open(path, "rb", buffering=0) as stream:
            self.is_small = os.fstat(stream.fileno()).st_size <= SMALL_FILE
            self.content = stream.read() if self.is_small else _mapped(stream)
        self.bytes: Bytes = np.frombuffer(self.content, np.uint8)

    def stream(self) -> Any:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content

    def companion(self, name: str) -> Path:
        """The path of a file that this one refers to."""
        path = self.path.parent / name
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(f"refers to {name!r}, which is outside its folder")
        if not path.is_file():
            raise InputError(f"refers to {name!r}, which is missing; copy that file too")
        self.request.companions.add(path)
        return path


class Unopened(Deferred, frozen=True):
    size: int | None = None  # where it is known, the judge shares out its threads by it

    def __repr__(self) -> str:
        return "<trueup array: not opened yet>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.open().__array__(dtype, copy)


def deferred(path: Path, decode: Callable[[], Array]) -> Deferred:
    """An array that takes work to decode, which is put off until it is judged."""
    return Unopened(naming(path)(decode))


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Puts a file's or an entry's name before the message of any error in reading it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None
    except OSError as error:
        raise InputError(f"{subject}: {(error.strerror or str(error)).lower()}") from None


def gathered(chunks: Iterable[Any], size: int) -> Bytes:
    """About `size` bytes, which arrive in chunks, as one array in bounded private memory."""
    if size <= IN_MEMORY:
        return np.frombuffer(b"".join(chunks), np.uint8)
    import tempfile

    try:
        with tempfile.TemporaryFile() as spill:
            spill.writelines(chunks)
            spill.flush()
            return np.frombuffer(_mapped(spill) if spill.tell() else b"", np.uint8)
    except OSError as error:
        raise InputError(
            f"cannot unpack {size:,} bytes into {tempfile.gettempdir()} ({error}); set TMPDIR elsewhere"
        ) from None


def natural(name: str) -> list[Any]:
    """A sort key that puts layer2 before layer10."""
    parts: list[Any] = re.split(r"(\d{1,100})", name)
    parts[1::2] = map(int, parts[1::2])
    return parts


def _mapped(stream: Any) -> _Mapping:
    return _Mapping(stream.fileno(), 0, access=mmap.ACCESS_READ)
