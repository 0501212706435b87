"""Headerless dumps: little-endian and row-major, with the dtype and shape given apart."""

import math

from trueup.arrays.array import Array, Deferred, PackedArray, Shape
from trueup.arrays.dtypes import DType
from trueup.arrays.files.file import File, MissingDType
from trueup.arrays.files.layout import packed, unpacked
from trueup.errors import InputError


def read(file: File) -> Array | Deferred:
    data, dtype, shape = file.bytes, file.request.dtype, file.request.shape
    if dtype is None:
        raise MissingDType(
            "holds raw bytes with no header; say what they are with --dtype, such as --dtype float32 "
            "(in Python, trueup.load(path, dtype=...))"
        )
    # float6 comes both ways: packed, when a code's two spare bits are in use, or a byte each.
    is_packed = dtype.bits == 4 or (dtype.bits == 6 and data.max(initial=0) > 63)
    bits = dtype.bits if is_packed else 8 * dtype.storage.itemsize
    if shape is None:
        return _shapeless(file, dtype, bits)
    shape = _filled_in(shape, 8 * data.size // bits)
    count = math.prod(shape)
    if not is_packed and data.size == count * dtype.storage.itemsize:
        return unpacked(data, dtype, shape)
    if data.size != (needed := (count * dtype.bits + 7) // 8):
        raise InputError(
            f"has {data.size:,} bytes, but {dtype} {list(shape)} takes {needed:,}; "
            "check --dtype and --shape, and that the file is not truncated"
        )
    return packed(data, dtype, shape, file.path)


def _shapeless(file: File, dtype: DType, bits: int) -> Array:
    if bits == 4:
        return PackedArray(file.bytes, dtype, (2 * file.bytes.size,), shapeless=str(file.path))
    if bits == 6:
        raise InputError(f"holds packed {dtype} values, whose number is unclear; give --shape")
    count, spare = divmod(file.bytes.size, dtype.storage.itemsize)
    if spare:
        raise InputError(
            f"has {file.bytes.size:,} bytes, which is no whole number of {dtype} values; "
            "check --dtype, and that the file is not truncated"
        )
    return Array(unpacked(file.bytes, dtype, (count,)).data, dtype, shapeless=str(file.path))


def _filled_in(shape: Shape, count: int) -> Shape:
    """The shape with any -1 replaced by the length that `count` elements give."""
    return tuple(count // max(1, -math.prod(shape)) if length == -1 else length for length in shape)
