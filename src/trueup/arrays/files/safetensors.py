"""safetensors: a JSON header, then every tensor's bytes. The library would copy them, and lacks types."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from trueup.arrays.adopt import as_array
from trueup.arrays.array import Array, Deferred, Shape, Tile
from trueup.arrays.dtypes import DTYPES, DType, dtype_of
from trueup.arrays.files.file import CHUNK, Bytes, File, naming, natural
from trueup.arrays.files.layout import packed, unpacked
from trueup.errors import InputError

_DTYPES = {
    **{code: dtype_of(code) for code in ("BOOL", "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64")},
    **{code: dtype_of(code) for code in ("BF16", "F16", "F32", "F64", "C64", "F6_E2M3", "F6_E3M2")},
    **{code: dtype_of(code) for code in ("F8_E5M2", "F8_E5M2FNUZ", "F8_E4M3FNUZ", "F8_E8M0")},
    "F8_E4M3": DTYPES["float8_e4m3fn"],
    "F4": DTYPES["float4_e2m1"],
}
_CODES = {dtype: code for code, dtype in _DTYPES.items() if dtype.bits >= 8}
_METADATA = "__metadata__"
_TRUE_DTYPE = "trueup.dtype:"  # with a tensor's name: the metadata key for a type that the format lacks


class _Entry(msgspec.Struct, frozen=True):
    dtype: str
    shape: Shape
    data_offsets: tuple[int, int]


_decode_entry = msgspec.json.Decoder(_Entry).decode


def read(file: File) -> dict[str, Array | Deferred]:
    start = 8 + int.from_bytes(file.content[:8], "little")
    if file.content[8:9] != b"{":
        raise InputError("is not a safetensors file; check how it was written or downloaded")
    if start > file.bytes.size:
        raise InputError("is truncated or damaged within its header; write or copy it again")
    try:
        header = msgspec.json.decode(file.bytes[8:start].data, type=dict[str, msgspec.Raw])
        metadata = msgspec.json.decode(header.pop(_METADATA, b"{}"), type=dict[str, Any] | None) or {}
        entries = {name: _decode_entry(header[name]) for name in sorted(header, key=natural)}
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"has a damaged header ({error}); write or copy it again") from None
    data = file.bytes[start:]
    _check_offsets(entries, data.size)
    tensors = {}
    for name, entry in entries.items():
        try:
            tensors[name] = _tensor(data, entry, metadata.get(_TRUE_DTYPE + name), file.path)
        except InputError as error:
            raise InputError(f"tensor {name!r}: {error}") from None
    return tensors


def _check_offsets(entries: dict[str, _Entry], size: int) -> None:
    reached = 0
    for begin, end in sorted(entry.data_offsets for entry in entries.values()):
        if begin != reached or end < begin:
            raise InputError("has a damaged header (tensors overlap or leave a gap); write it again")
        reached = end
    if reached != size:
        raise InputError(
            f"is {'truncated' if size < reached else 'damaged'}: its header describes {reached:,} bytes "
            f"of tensors, but there are {size:,}; write or copy it again"
        )


def _tensor(data: Bytes, entry: _Entry, true_dtype: str | None, path: Path) -> Array | Deferred:
    begin, end = entry.data_offsets
    if true_dtype:
        dtype = dtype_of(true_dtype)
        return unpacked(data[begin:end], dtype, entry.shape[:-1] if dtype.kind == "complex" else entry.shape)
    if entry.dtype not in _DTYPES:
        raise InputError(f"unknown dtype {entry.dtype!r}; trueup reads {', '.join(_DTYPES)}")
    return packed(data[begin:end], _DTYPES[entry.dtype], entry.shape, path)


def save(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    """Write arrays as a .safetensors file, from which `load` gives back the same types, shapes and bits.

    A type that the format lacks is stored as bytes, or as pairs of floats, with its name in the metadata.
    """
    if _METADATA in arrays:
        raise InputError(f"an array cannot be saved under the name {_METADATA!r}")
    adopted = [(name, as_array(value)) for name, value in arrays.items()]
    adopted.sort(key=lambda item: -item[1].dtype.storage.itemsize)  # so that every tensor is aligned
    unfinished = Path(f"{path}.{os.getpid()}.tmp")
    with naming(path):
        try:
            with unfinished.open("wb") as stream:
                stream.write(_header(adopted))
                for _, array in adopted:
                    stream.writelines(_chunks(array))
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)


def _header(arrays: list[tuple[str, Array]]) -> bytes:
    metadata = {_TRUE_DTYPE + name: array.dtype.name for name, array in arrays if array.dtype not in _CODES}
    header: dict[str, Any] = {_METADATA: metadata} if metadata else {}
    end = 0
    for name, array in arrays:
        begin, end = end, end + array.size * array.dtype.storage.itemsize
        header[name] = _Entry(*_stored_as(array.dtype, array.shape), (begin, end))
    text = msgspec.json.encode(header)
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def _stored_as(dtype: DType, shape: Shape) -> tuple[str, Shape]:
    if dtype in _CODES:
        return _CODES[dtype], shape
    return (_CODES[dtype.component], (*shape, 2)) if dtype.kind == "complex" else ("U8", shape)


def _chunks(array: Array) -> Iterator[Any]:
    for start in range(0, array.size, CHUNK):
        count = min(CHUNK, array.size - start)
        yield array.read(Tile(start, 1, count, count))[0]
