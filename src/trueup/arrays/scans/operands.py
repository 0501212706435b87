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

TILE = 2**17  # elements

_FLOAT16, _BFLOAT16 = DTYPES["float16"], DTYPES["bfloat16"]
_NO_TABLE = np.zeros(0, np.float32)
_HALF_INSTRUCTIONS = platform.machine() in ("arm64", "aarch64") or (
    not (config.CPU_NAME or config.CPU_FEATURES)
    and llvmlite.binding.get_host_cpu_features().get("f16c", False)
)
_HALF_VIEWS = {_BFLOAT16: np.uint16} | ({_FLOAT16: np.int16} if _HALF_INSTRUCTIONS else {})


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.kept: dict[tuple[str, np.dtype[Any]], NDArray[Any]] = {}


_buffers = _Buffers()


def scratch(purpose: str, dtype: np.dtype[Any], size: int = TILE) -> NDArray[Any]:
    """This thread's buffer for one purpose, of at least this size."""
    buffer = _buffers.kept.get((purpose, dtype))
    if buffer is None or buffer.size < size:
        buffer = _buffers.kept[purpose, dtype] = np.zeros(size, dtype)
    return buffer


def spares(r: NDArray[Any], c: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Room for a cleaned strip of each side."""
    return scratch("spare_r", r.dtype, STRIP), scratch("spare_c", c.dtype, STRIP)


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


def operand(array: Array, tile: Tile, working: DType, side: str) -> tuple[NDArray[Any], int]:
    """A tile in the working type, and the pitch of its rows."""
    dtype = array.dtype
    if dtype is working:
        flat, pitch = array.read(tile)
        return _for_kernel(flat, dtype), pitch
    converted = scratch(side, working.storage)[: tile.rows * tile.columns]
    if working.kind == "float" and (dtype.decode or dtype in _HALF_VIEWS):
        flat, pitch = array.read(tile)
        table = dtype.table if dtype.decode else _NO_TABLE
        _convert(_for_kernel(flat, dtype), pitch, tile.columns, table, converted)
    else:
        np.copyto(converted.reshape(tile.rows, -1), dtype.values(array.read_rows(tile)), casting="unsafe")
    return _for_kernel(converted, working), tile.columns


def _for_kernel(flat: NDArray[Any], dtype: DType) -> NDArray[Any]:
    view = flat.view(_HALF_VIEWS[dtype]) if dtype in _HALF_VIEWS else flat[:]
    view.setflags(False)  # or Numba would compile once for writable arrays and again for mapped files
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
