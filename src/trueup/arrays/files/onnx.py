"""An ONNX TensorProto, or a sequence of them. protobuf would copy the data, and onnx is slow to import."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trueup.arrays.adopt import as_array
from trueup.arrays.array import Array, Shape
from trueup.arrays.dtypes import DType, dtype_of
from trueup.arrays.files.file import CHUNK, Bytes, File, deferred, gathered
from trueup.arrays.files.layout import packed, unpacked
from trueup.errors import InputError

# Field numbers and type codes, from onnx.proto.
_DIMS, _DATA_TYPE, _SEQUENCE, _STRINGS, _RAW, _EXTERNAL_DATA, _LOCATION = 1, 2, 3, 6, 9, 13, 14
_FLOATS, _INT32S, _INT64S, _DOUBLES, _UINT64S = 4, 5, 7, 10, 11
_KEY, _VALUE = 1, 2
_STRING_TYPE = 8
_TYPES = {
    1: "f32", 2: "u8", 3: "i8", 4: "u16", 5: "i16", 6: "i32", 7: "i64", 9: "bool", 10: "f16", 11: "f64",
    12: "u32", 13: "u64", 14: "c64", 15: "c128", 16: "bf16", 17: "f8_e4m3fn", 18: "f8_e4m3fnuz",
    19: "f8_e5m2", 20: "f8_e5m2fnuz", 21: "u4", 22: "i4", 23: "f4_e2m1", 24: "f8_e8m0",
    27: "f6_e2m3", 28: "f6_e3m2",
}  # fmt: skip
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5

Fields = defaultdict[int, list[Bytes]]


def read(file: File) -> Any:
    fields = _fields(file.bytes)
    if fields[_SEQUENCE]:
        return [_tensor(_fields(item), file) for item in fields[_SEQUENCE]]
    return _tensor(fields, file)


def _tensor(fields: Fields, file: File) -> Any:
    codes, shape = _integers(fields[_DATA_TYPE]), _integers(fields[_DIMS])
    if len(codes) != 1:
        raise _damaged()
    if codes[0] == _STRING_TYPE:
        return f"{list(shape)} {[text.tobytes() for text in fields[_STRINGS]]}"
    if codes[0] not in _TYPES:
        raise InputError(
            f"holds ONNX data type {codes[0]}, which trueup cannot compare; cast it to a wider one"
        )
    dtype = dtype_of(_TYPES[codes[0]])
    if _integers(fields[_LOCATION]) == (1,):
        return packed(_external(fields, file), dtype, shape, file.path)
    if stored := fields[_RAW][-1:] or fields[_FLOATS] or fields[_DOUBLES]:
        return packed(_joined(stored), dtype, shape, file.path)
    varints = _joined(fields[_INT32S] or fields[_INT64S] or fields[_UINT64S])
    return deferred(file.path, partial(_from_varints, varints, dtype, shape, file))


def _from_varints(data: Bytes, dtype: DType, shape: Shape, file: File) -> Array:
    """Each number holds the bits of one element, or of two 4-bit ones."""
    width = min(dtype.storage.itemsize, 8)
    stored = gathered((numbers.astype(f"<u{width}") for numbers in _varints(data)), data.size * width)
    return (
        unpacked(stored, dtype, shape)
        if dtype.bits == 6
        else as_array(packed(stored, dtype, shape, file.path))
    )


def _external(fields: Fields, file: File) -> Bytes:
    try:
        pairs = map(_fields, fields[_EXTERNAL_DATA])
        where = {_joined(pair[_KEY]).tobytes(): _joined(pair[_VALUE]).tobytes().decode() for pair in pairs}
        name, offset = where[b"location"], int(where.get(b"offset") or 0)
        end = offset + int(where[b"length"]) if where.get(b"length") else None
    except (KeyError, ValueError):
        raise _damaged() from None
    path = file.companion(name)
    if not path.resolve().is_relative_to(file.path.parent.resolve()):
        raise InputError(f"refers to {name!r}, which is a link to outside its folder")
    if offset < 0:
        raise _damaged()
    return File(path, file.request).bytes[offset:end]


def _fields(message: Bytes) -> Fields:
    """Each field's occurrences, as views of their encoded bytes."""
    fields: Fields = defaultdict(list)
    view, end = message.data, 0
    while end < len(view):
        tag, start = _varint(view, end)
        number, wire_type = divmod(tag, 8)
        if not number or wire_type not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
            raise _damaged()
        if wire_type == _VARINT:
            end = _varint(view, start)[1]
        elif wire_type == _DELIMITED:
            length, start = _varint(view, start)
            end = start + length
        else:
            end = start + (8 if wire_type == _FIXED64 else 4)
        if end > len(view):
            raise _damaged()
        fields[number].append(message[start:end])
    return fields


def _varint(view: memoryview, start: int) -> tuple[int, int]:
    """A number, seven bits to a byte, and where it ends."""
    number = 0
    for place, byte in enumerate(view[start : start + 10]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, start + place + 1
    raise _damaged()


def _varints(data: Bytes) -> Iterator[NDArray[np.uint64]]:
    """A run of numbers, decoded a chunk at a time."""
    while data.size:
        ends = np.flatnonzero(data[:CHUNK] < 128) + 1
        lengths = np.diff(ends, prepend=0)
        if not ends.size or lengths.max() > 10:
            raise _damaged()
        numbers = data[ends - 1].astype(np.uint64)
        for back in range(2, lengths.max() + 1):
            numbers = np.where(
                lengths >= back, numbers << 7 | data.take(ends - back, mode="clip") & 127, numbers
            )
        yield numbers
        data = data[ends[-1] :]


def _integers(occurrences: list[Bytes]) -> tuple[int, ...]:
    view, end = _joined(occurrences).data, 0
    numbers: list[int] = []
    while end < len(view):
        number, end = _varint(view, end)
        numbers.append(number)
        if len(numbers) > 64:  # more axes than an array can have
            raise _damaged()
    return tuple(numbers)


def _joined(occurrences: list[Bytes]) -> Bytes:
    return (
        occurrences[0]
        if len(occurrences) == 1
        else np.frombuffer(b"".join(map(bytes, occurrences)), np.uint8)
    )


def _damaged() -> InputError:
    return InputError("is truncated, or is not an ONNX tensor; write it with onnx.save_tensor")
