"""Files from `torch.save`. Dense tensors are mapped without torch, which is slow to import."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np

from trueup.arrays.adopt import as_array, from_float4_pairs
from trueup.arrays.array import Array, Deferred
from trueup.arrays.dtypes import DTYPES, dtype_of
from trueup.arrays.files import pickled
from trueup.arrays.files.archive import Archive
from trueup.arrays.files.file import File, deferred
from trueup.errors import InputError

_LEGACY_MAGIC = b"\x8a\x0al\xfc\x9cF\xf9"


def read(file: File) -> Any:
    if file.content[:1] == b"\x80":
        if _LEGACY_MAGIC in file.content[:32]:
            return _read_with_torch(file, "is in the format of torch before 1.6", mapped=False)
        raise InputError("is a plain pickle, which trueup never loads; write it with torch.save")
    archive = Archive(file)
    description = next((name for name in archive.members if name.partition("/")[2] == "data.pkl"), None)
    if description is None:
        raise InputError("is a zip archive, but not one from torch.save")
    root = description.removesuffix("data.pkl")
    is_big_endian = f"{root}byteorder" in archive.members and archive.head(f"{root}byteorder", 3) == b"big"

    def array(tensor: pickled.Tensor) -> Array | Deferred:
        member = f"{root}data/{tensor.storage.key}"
        if member not in archive.members:
            raise InputError(f"lacks the tensor data {member!r}; write it again")
        if archive.is_compressed(member):
            return deferred(file.path, lambda: _strided(archive.view(member), tensor, is_big_endian))
        return _strided(archive.view(member), tensor, is_big_endian)

    try:
        return _converted(pickled.describe(archive.view(description).tobytes()), pickled.Tensor, array)
    except pickled.NeedsTorch:
        return _read_with_torch(file, "holds sparse, quantised or other special tensors", mapped=True)


def _strided(data: Any, tensor: pickled.Tensor, is_big_endian: bool) -> Array:
    is_pairs = tensor.dtype == "float4_e2m1fn_x2"
    dtype = DTYPES["uint8"] if is_pairs else dtype_of(tensor.dtype)
    storage = dtype.storage.newbyteorder(">") if is_big_endian else dtype.storage
    try:
        if 0 in tensor.shape:
            elements = np.empty(tensor.shape, storage)
        else:
            strides = [stride * storage.itemsize for stride in tensor.strides]
            last = tensor.offset + sum(
                (n - 1) * step for n, step in zip(tensor.shape, tensor.strides, strict=True)
            )
            if min(tensor.offset, *strides, 0) < 0 or (last + 1) * storage.itemsize > data.size:
                raise ValueError
            elements = np.ndarray(tensor.shape, storage, data, tensor.offset * storage.itemsize, strides)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"has too little data for a {list(tensor.shape)} tensor; write it again") from None
    return from_float4_pairs(elements) if is_pairs else Array(elements, dtype)


def _read_with_torch(file: File, why: str, *, mapped: bool) -> Any:
    try:
        torch = import_module("torch")
    except ImportError:
        raise InputError(f"{why}, so reading it needs torch: pip install 'trueup[torch]'") from None
    if torch.__version__ < "2.6":  # before that, weights_only could be made to run code
        raise InputError(f"{why}, so reading it safely needs torch 2.6 or later: pip install --upgrade torch")
    try:
        with warnings.catch_warnings(action="ignore"), torch.sparse.check_sparse_tensor_invariants():
            content = torch.load(file.path, map_location="cpu", weights_only=True, mmap=mapped)
    except Exception as error:  # torch raises a dozen kinds, with pages of advice to load it unsafely
        raise InputError(
            f"is damaged, or holds more than tensors ({type(error).__name__} in torch.load); "
            "save only tensors, such as model.state_dict()"
        ) from None
    return _converted(content, torch.Tensor, lambda tensor: deferred(file.path, lambda: as_array(tensor)))


def _converted(content: Any, tensor_type: type, array: Any) -> Any:
    """The same containers, with arrays for tensors and text for what is neither a tensor nor a number."""

    def convert(value: Any) -> Any:
        if isinstance(value, tensor_type):
            return array(value)
        if isinstance(value, pickled.NumpyArray):
            return value.array()
        if isinstance(value, dict):
            return {key: convert(item) for key, item in type(value).items(value)}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(convert, value))
        return _plain(value)

    try:
        return convert(content)
    except RecursionError:
        raise InputError("is nested too deeply, or contains itself") from None


def _plain(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > 63:  # as in a random generator's state
        return hex(value)
    if value is None or isinstance(value, int | float | complex | bytes):
        return value
    if isinstance(value, set | frozenset):
        return str(sorted(repr(_plain(item)) for item in value))
    if isinstance(value, str) or type(value).__name__ in ("dtype", "device", "layout", "qscheme"):
        return str(value)
    raise InputError(
        f"holds a {type(value).__name__} that cannot be compared; save tensors in dicts and lists"
    )
