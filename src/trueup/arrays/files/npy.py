"""NumPy's .npy. The header is read here, since NumPy refuses some that it writes for ml_dtypes' types."""

import ast
import math
import re
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from trueup.arrays.array import Array, Shape
from trueup.arrays.dtypes import DTYPES, DType
from trueup.arrays.files.file import Bytes, File, MissingDType
from trueup.arrays.files.layout import unpacked
from trueup.errors import InputError

_LONGEST_HEADER = 1 << 16

_BY_CODE = {dtype.storage.str[1:]: dtype for dtype in DTYPES.values() if dtype.name == dtype.storage.name} | {
    "b1": DTYPES["bool"],
    "f1": DTYPES["float8_e5m2"],
    "c4": DTYPES["complex32"],
}


class Header(msgspec.Struct, frozen=True):
    descr: str | list[Any]
    fortran_order: bool
    shape: Shape

    @property
    def is_text(self) -> bool:
        return bool(re.fullmatch(r"[<>|][SU]\d{1,8}", str(self.descr)))


def read(file: File) -> Array | str:
    return decode(file.bytes, file.request.dtype, alone=file.path == file.request.path)


def decode(data: Bytes, stated: DType | None, *, alone: bool = False) -> Array | str:
    """The array in an .npy's bytes, or its text if it holds strings."""
    header, start = header_of(data)
    if isinstance(header.descr, list):
        raise InputError("holds records; save each field as an array of its own")
    if header.is_text:
        return _text(data[start:], header)
    dtype = _dtype(header.descr.lstrip("<>|="), stated, alone)
    return unpacked(data[start:], dtype, header.shape, header.descr[0], "F" if header.fortran_order else "C")


def header_of(data: Bytes) -> tuple[Header, int]:
    """The header, and where the elements start."""
    lead = data[:12].tobytes()
    if not lead.startswith(b"\x93NUMPY"):
        raise InputError("is not an .npy file; if it holds raw bytes, name it .bin and give --dtype")
    start = 10 if lead[6:7] == b"\1" else 12
    end = start + int.from_bytes(lead[8:start], "little")
    if end > min(data.size, _LONGEST_HEADER):
        raise InputError("is truncated or damaged within its header; write or copy it again")
    return _parsed(data[start:end].tobytes()), end


@lru_cache(256)  # dumps repeat a few shapes, and parsing is most of the cost of a small one
def _parsed(text: bytes) -> Header:
    try:
        return msgspec.convert(ast.literal_eval(text.decode("latin1")), Header)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, msgspec.ValidationError):
        raise InputError("has a damaged header; write or copy it again") from None


def _dtype(code: str, stated: DType | None, alone: bool) -> DType:
    if code in ("V1", "V2", "V4"):
        if stated and stated.storage.itemsize == int(code[1]):
            return stated
        likely = {"V1": "float8_e4m3fn", "V2": "bfloat16", "V4": "complex32"}[code]
        raise MissingDType(
            f"holds raw {code[1]}-byte values{f', which cannot be {stated}' if stated else ''} "
            f"(NumPy saves {likely} without its type); say what they are, such as --dtype {likely} "
            "(in Python, trueup.load(path, dtype=...))"
        )
    if code == "O":
        raise InputError("holds pickled Python objects, which trueup never loads; save plain numeric arrays")
    if code not in _BY_CODE:
        raise InputError(
            f"holds NumPy type {code!r}, which trueup cannot compare; save it as float64 or int64"
        )
    return stated if stated and _carries(code, stated, alone) else _BY_CODE[code]


def _carries(code: str, stated: DType, alone: bool) -> bool:
    """Whether integers stand for the bits of a float type that NumPy lacks.

    Among other arrays, bytes and int16 are too often real integers, which must stay exact.
    """
    if stated.name == "bfloat16":
        return code == "u2" or (alone and code == "i2")
    return alone and stated.kind == "float" and stated.bits == 8 and code in ("u1", "i1")


def _text(data: Bytes, header: Header) -> str:
    dtype = np.dtype(str(header.descr))
    try:
        if data.size == math.prod(header.shape) * dtype.itemsize > 0 or 0 in header.shape[:1]:
            return str(
                data.view(dtype).reshape(header.shape, order="F" if header.fortran_order else "C").tolist()
            )
    except (ValueError, SystemError):
        pass
    raise InputError("holds strings that are truncated or damaged; write or copy it again")
