"""Other libraries' arrays, adopted without a copy wherever their memory allows."""

import array
import sys
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from trueup.arrays.array import Array, Deferred, PackedArray
from trueup.arrays.dtypes import DTYPES, DType, dtype_of
from trueup.errors import InputError

_LIBRARY_ERRORS = (BufferError, RuntimeError, TypeError, ValueError)


def is_plain(value: object) -> bool:
    """Whether a leaf is no array at all, and can only be equal or not."""
    return value is None or isinstance(value, str | bytes)


def as_array(value: Any) -> Array:
    if type(value) is np.ndarray:
        return _from_numpy(value)
    if isinstance(value, Array):
        return value
    if isinstance(value, Deferred):
        return value.open()
    try:
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return _from_torch(value)
        return _from_other(value)
    except InputError:
        raise
    except _LIBRARY_ERRORS as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot read the values of this {type(value).__name__}: {cause}") from error


def from_float4_pairs(pairs: np.ndarray[Any, Any]) -> Array:
    """torch's float4_e2m1fn_x2, in which the last axis counts bytes."""
    shape = (*pairs.shape[:-1], 2 * (pairs.shape or (1,))[-1])
    return PackedArray(np.ascontiguousarray(pairs), DTYPES["float4_e2m1"], shape)


def _from_numpy(data: np.ndarray[Any, Any]) -> Array:
    dtype, storage = _numpy_types(data.dtype)
    return Array(data if storage is None else data.view(storage), dtype)


@cache
def _numpy_types(given: np.dtype[Any]) -> tuple[DType, np.dtype[Any] | None]:
    """Our type, and what to view the elements as if NumPy has no such type of its own."""
    try:
        dtype = dtype_of(given)
    except InputError:
        is_void = given.name.startswith("void") and not given.names
        cure = "; if it holds bfloat16 or fp8, view it as that type first" if is_void else ""
        raise InputError(f"cannot compare an array of dtype {given}{cure}") from None
    return dtype, None if given == dtype.storage else dtype.storage.newbyteorder(given.byteorder)


def _from_torch(tensor: Any) -> Array:
    try:  # asking each tensor whether it is special would cost more than adopting it
        return _from_dense_tensor(tensor)
    except _LIBRARY_ERRORS:
        return _from_special_tensor(tensor)


def _from_dense_tensor(tensor: Any) -> Array:
    dtype, storage = _torch_types(tensor.dtype)
    return Array((tensor if storage is None else tensor.view(storage)).numpy(force=True), dtype)


@cache
def _torch_types(given: Any) -> tuple[DType, Any]:
    try:
        dtype = dtype_of(given)
    except InputError:
        raise InputError(f"cannot compare a tensor of dtype {given}; view or cast it as another") from None
    storage = getattr(sys.modules["torch"], dtype.storage.name)
    return dtype, None if storage is given else storage


def _from_special_tensor(tensor: Any) -> Array:
    torch = sys.modules["torch"]
    if tensor.is_meta:
        raise InputError("a tensor on the meta device holds no values to compare")
    if tensor.is_nested:
        raise InputError("a nested tensor has no single shape; pass `tensor.unbind()`")
    if hasattr(tensor, "full_tensor"):  # gathering here would hang unless every rank did the same
        raise InputError("a distributed tensor is ambiguous; pass `tensor.full_tensor()` or `.to_local()`")
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.dtype is getattr(torch, "float4_e2m1fn_x2", None):
        return from_float4_pairs(tensor.view(torch.uint8).numpy(force=True))
    return _from_dense_tensor(tensor.resolve_conj().resolve_neg())


def _from_other(value: Any) -> Array:
    if isinstance(value, int | float | complex | np.generic):
        return _from_numpy(np.asarray(value))
    if isinstance(value, np.ma.MaskedArray):
        raise InputError("a masked array is ambiguous; pass `array.filled(...)`, or its data and its mask")
    if hasattr(value, "get") and hasattr(value, "__cuda_array_interface__"):  # CuPy never copies unasked
        value = value.get()
    elif hasattr(value, "toarray"):  # SciPy's sparse arrays
        value = value.toarray()
    if hasattr(value, "__array__") or isinstance(value, list | range | memoryview | array.array):
        return _from_numpy(np.asarray(value))
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value)
    raise InputError(
        f"cannot compare a {type(value).__name__}; expected arrays, tensors or numbers, "
        "in tuples, lists, dicts or dataclasses"
    )


def _from_dlpack(value: Any) -> Array:
    try:
        return _from_numpy(np.from_dlpack(value))
    except (BufferError, RuntimeError) as error:  # NumPy takes neither bfloat16, fp8 nor device memory
        try:
            torch = import_module("torch")
        except ImportError:
            raise InputError(
                f"NumPy cannot take this DLPack array ({error}), but torch can: pip install 'trueup[torch]'"
            ) from None
        return _from_torch(torch.from_dlpack(value))
