"""Bytes as an array of a stated type and shape, once the sizes are shown to agree."""

import math
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from trueup.arrays.array import Array, Deferred, PackedArray, Shape
from trueup.arrays.dtypes import DType
from trueup.arrays.files.file import CHUNK, Bytes, deferred, gathered
from trueup.errors import InputError


def packed(data: Bytes, dtype: DType, shape: Shape, path: Path) -> Array | Deferred:
    """Little-endian and row-major. Types under 8 bits fill each byte from its low end, with no padding."""
    if dtype.bits >= 8:
        return unpacked(data, dtype, shape)
    _check_size(data, dtype, shape, dtype.bits)
    if dtype.bits == 4:
        return PackedArray(data, dtype, shape)
    return deferred(path, partial(_from_six_bits, data, dtype, shape))


def unpacked(
    data: Bytes, dtype: DType, shape: Shape, byte_order: Any = "<", order: Literal["C", "F"] = "C"
) -> Array:
    """Every element has at least a byte to itself."""
    _check_size(data, dtype, shape, 8 * dtype.storage.itemsize)
    storage = dtype.storage if byte_order != ">" else dtype.storage.newbyteorder(">")
    try:
        return Array(data.view(storage).reshape(shape, order=order), dtype)
    except ValueError:
        raise InputError(f"{list(shape)} is no possible shape") from None


def _check_size(data: Bytes, dtype: DType, shape: Shape, bits: int) -> None:
    if shape and min(shape) < 0:
        raise InputError(f"{list(shape)} is no possible shape")
    needed = (math.prod(shape) * bits + 7) // 8
    if data.size != needed:
        cure = "it is truncated; write or copy it again" if data.size < needed else "the file is damaged"
        raise InputError(f"{dtype} {list(shape)} takes {needed:,} bytes, but there are {data.size:,}: {cure}")


def _from_six_bits(data: Bytes, dtype: DType, shape: Shape) -> Array:
    count, step = math.prod(shape), 3 * CHUNK
    chunks = (_six_bit_codes(data[start : start + step]) for start in range(0, data.size, step))
    return unpacked(gathered(chunks, count)[:count], dtype, shape)


def _six_bit_codes(data: Bytes) -> Bytes:
    """Four codes from every three bytes."""
    low, middle, high = np.pad(data, (0, -data.size % 3)).reshape(-1, 3).T
    codes = [low, low >> 6 | middle << 2, middle >> 4 | high << 4, high >> 2]
    return np.bitwise_and(np.stack(codes, axis=1).ravel(), 63, dtype=np.uint8)
