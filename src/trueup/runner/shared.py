"""Memory that processes share. It has no name, so it vanishes with the last process that holds it."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

ALIGNMENT = 64


class SharedFile:
    """An open file that travels between processes as a descriptor."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _nameless_file() if descriptor is None else descriptor
        os.set_inheritable(self.descriptor, False)
        self.close = weakref.finalize(self, os.close, self.descriptor)

    @property
    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def tail(self, most: int) -> str:
        """The end of what was written, as text."""
        return os.pread(self.descriptor, most, max(0, self.size - most)).decode(errors="replace")

    def mapped(self, size: int | None = None) -> mmap.mmap:
        """The file's memory, after giving it a new `size`."""
        if size is not None:
            os.ftruncate(self.descriptor, size)
        return mmap.mmap(self.descriptor, 0)


class Parcel(Struct, frozen=True):
    """Several runs of bytes in one shared file."""

    file: SharedFile
    spans: list[tuple[int, int]]

    def parts(self) -> list[Bytes]:
        whole = np.frombuffer(self.file.mapped(), np.uint8)
        return [whole[start:stop] for start, stop in self.spans]


def pack(arrays: Sequence[NDArray[Any]]) -> Parcel:
    """A copy of each array's elements, in row-major order."""
    spans, end = [], 0
    for array in arrays:
        spans.append((end, end + array.nbytes))
        end += -(-array.nbytes // ALIGNMENT) * ALIGNMENT
    file = SharedFile()
    memory = file.mapped(max(end, 1))
    for array, (start, _) in zip(arrays, spans, strict=True):
        np.ndarray(array.shape, array.dtype.newbyteorder("="), memory, start)[...] = array
    return Parcel(file, spans)


def aligned_copy(source: Bytes) -> Bytes:
    room = np.empty(source.size + ALIGNMENT, np.uint8)
    copy = room[-room.ctypes.data % ALIGNMENT :][: source.size]
    copy[:] = source
    return copy


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("trueup")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
