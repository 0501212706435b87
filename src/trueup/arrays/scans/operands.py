"""Tiles in the few types that the kernels are compiled for.

Two sides of one common float type are read in place. Anything else is converted, a tile at a time, in a
buffer that stays in the cache, so that a new dtype or a new pair of dtypes needs no new kernel.
"""

import platform
import threading
from functools import cache
from typing import Any

import llvmlite.binding
import numpy as np
from numba import config, types
from numpy.typing import NDArray

from trueup.arrays.array import Array, Tile
from trueup.arrays.dtypes import DTYPES, DType
from trueup.arrays.scans.compiling import by_type, kernel
from trueup.arrays.scans.primitives import load
from trueup.arrays.scans.strips import STRIP
from trueup.arrays.scans.tiling import TILE

_FLOAT16, _BFLOAT16 = DTYPES["float16"], DTYPES["bfloat16"]
_NO_TABLE = np.zeros(0, np.float32)
_HALF_INSTRUCTIONS = platform.machine() in ("arm64", "aarch64") or (
    not (config.CPU_NAME or config.CPU_FEATURES)
    and llvmlite.binding.get_host_cpu_features().get("f16c", False)
)
_HALF_VIEWS = {_BFLOAT16: np.dtype(np.uint16)} | (
    {_FLOAT16: np.dtype(np.int16)} if _HALF_INSTRUCTIONS else {}
)


class Workspace:
    """One thread's buffers for one pair of working types. Pages that are never touched cost nothing."""

    __slots__ = ("candidate", "cleaned_c", "cleaned_r", "reference", "scores", "sizes")

    def __init__(self, reference: DType, candidate: DType) -> None:
        self.reference, self.candidate = np.zeros(TILE, reference.storage), np.zeros(TILE, candidate.storage)
        self.cleaned_r = np.zeros(STRIP, _HALF_VIEWS.get(reference, reference.storage))
        self.cleaned_c = np.zeros(STRIP, _HALF_VIEWS.get(candidate, candidate.storage))
        self.scores = np.zeros(TILE, np.float32)
        self.sizes = np.zeros(TILE + 2 * STRIP, np.float64 if reference.component.bits == 64 else np.float32)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.workspaces: dict[tuple[DType, DType], Workspace] = {}


_per_thread = _PerThread()


def workspace(working: tuple[DType, DType]) -> Workspace:
    workspaces = _per_thread.workspaces
    return workspaces.get(working) or workspaces.setdefault(working, Workspace(*working))


@cache
def working_types(reference: DType, candidate: DType, wide: bool = False) -> tuple[DType, DType]:
    """The types in which a kernel reads the two sides: the narrowest that hold both exactly."""
    both = (reference, candidate)
    wide = wide or any(dtype.component.bits > (16 if dtype.is_whole else 32) for dtype in both)
    if any(dtype.kind == "complex" for dtype in both):
        common = DTYPES["complex128" if wide else "complex64"]
    elif all(dtype.is_whole for dtype in both) and max(reference.bits, candidate.bits) == 64:
        first, second = (dtype if dtype.bits == 64 else DTYPES["int64"] for dtype in both)
        return first, second
    elif reference is candidate and reference in _HALF_VIEWS and not wide:
        common = reference
    else:
        common = DTYPES["float64" if wide else "float32"]
    return common, common


def in_place(array: Array, working: DType) -> bool:
    return (
        array.dtype is working
        and type(array) is Array
        and array.data.flags.c_contiguous
        and array.data.dtype.isnative
    )


def operand(array: Array, tile: Tile, working: DType, buffer: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """A tile in the working type, and the pitch of its rows."""
    dtype = array.dtype
    if dtype is working:
        flat, pitch = array.read(tile)
        return _for_kernel(flat, dtype), pitch
    converted = buffer[: tile.rows * tile.columns]
    if working.kind == "float" and (dtype.decode or dtype in _HALF_VIEWS):
        flat, pitch = array.read(tile)
        table = dtype.table if dtype.decode else _NO_TABLE
        _convert(_for_kernel(flat, dtype), pitch, tile.columns, table, converted)
    elif dtype.name == "complex32" and _FLOAT16 in _HALF_VIEWS:
        flat, pitch = array.read(tile)
        parts = converted.view(working.component.storage)
        _convert(_for_kernel(flat, _FLOAT16), 2 * pitch, 2 * tile.columns, _NO_TABLE, parts)
    else:
        with np.errstate(invalid="ignore"):  # a signalling NaN
            np.copyto(converted.reshape(tile.rows, -1), dtype.values(array.read_rows(tile)), "unsafe")
    return _for_kernel(converted, working), tile.columns


def _for_kernel(flat: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """`flat` is a view or a copy of our own, so its flags are ours to set."""
    view = flat.view(_HALF_VIEWS[dtype]) if dtype in _HALF_VIEWS else flat
    view.setflags(write=False)  # or Numba would compile once for writable arrays, and again for mapped files
    return view


@kernel
def _convert(stored: Any, pitch: int, columns: int, table: Any, converted: Any) -> None:
    for row in range(len(converted) // columns):
        source, target = stored[row * pitch :], converted[row * columns :]
        for at in range(columns):
            target[at] = _decoded(source, at, table)


@by_type
def _decoded(stored: Any, at: Any, table: Any) -> Any:
    if stored.dtype == types.uint8:
        return lambda stored, at, table: table[stored[at]]
    return lambda stored, at, table: load(stored, at)
