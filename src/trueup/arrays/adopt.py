"""Other libraries' arrays, adopted without a copy wherever their memory allows."""

import sys
from functools import cache
from typing import Any

import numpy as np

from trueup.arrays.array import Array, Deferred, PackedArray
from trueup.arrays.dtypes import DTYPES, DType, dtype_of
from trueup.errors import InputError

_dtype_of = cache(dtype_of)


def is_plain(value: object) -> bool:
    """Whether a leaf is no array at all, and can only be equal or not."""
    return value is None or isinstance(value, str | bytes)


def as_array(value: Any) -> Array:
    if type(value) is np.ndarray:
        return _from_numpy(value)
    if isinstance(value, Array):
        return value
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return _from_torch(value, torch)
    if isinstance(value, Deferred):
        return value.open()
    if isinstance(value, np.ma.MaskedArray):
        raise InputError("a masked array is ambiguous; pass `array.filled(...)`, or its data and its mask")
    if hasattr(value, "__array__") or isinstance(value, int | float | complex | list | memoryview):
        return _from_numpy(np.asarray(value.get() if hasattr(value, "__cuda_array_interface__") else value))
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value)
    raise InputError(
        f"cannot compare a {type(value).__name__}; expected arrays, tensors or numbers, "
        "in tuples, lists, dicts or dataclasses"
    )


def from_float4_pairs(pairs: np.ndarray[Any, Any]) -> Array:
    """torch's float4_e2m1fn_x2, in which the last axis counts bytes."""
    shape = (*pairs.shape[:-1], 2 * (pairs.shape or (1,))[-1])
    return PackedArray(np.ascontiguousarray(pairs), DTYPES["float4_e2m1"], shape)


def _from_numpy(data: np.ndarray[Any, Any]) -> Array:
    dtype = _numpy_dtype(data.dtype)
    if data.dtype != dtype.storage:
        data = data.view(dtype.storage.newbyteorder(data.dtype.byteorder))
    return Array(data, dtype)


@cache
def _numpy_dtype(dtype: np.dtype[Any]) -> DType:
    try:
        return dtype_of(dtype)
    except InputError:
        cure = "; if it holds bfloat16 or fp8, view it as that type first" if dtype.name[:4] == "void" else ""
        raise InputError(f"cannot compare an array of dtype {dtype}{cure}") from None


def _from_torch(tensor: Any, torch: Any) -> Array:
    if tensor.is_meta:
        raise InputError("a tensor on the meta device holds no values to compare")
    if tensor.is_nested:
        raise InputError("a nested tensor has no single shape; pass `tensor.unbind()`")
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.requires_grad or not tensor.is_cpu or tensor.is_conj() or tensor.is_neg():
        tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    if tensor.dtype is getattr(torch, "float4_e2m1fn_x2", None):
        return from_float4_pairs(tensor.view(torch.uint8).numpy())
    dtype = _dtype_of(tensor.dtype)
    if (storage := _torch_storage(dtype)) is not tensor.dtype:
        tensor = tensor.view(storage)
    return Array(tensor.numpy(), dtype)


@cache
def _torch_storage(dtype: DType) -> Any:
    return getattr(sys.modules["torch"], dtype.storage.name)


def _from_dlpack(value: Any) -> Array:
    try:
        return _from_numpy(np.from_dlpack(value))
    except (BufferError, RuntimeError) as error:  # NumPy takes neither bfloat16, fp8 nor device memory
        try:
            import torch
        except ImportError:
            raise InputError(f"cannot read this DLPack array without torch installed: {error}") from None
        return _from_torch(torch.from_dlpack(value), torch)
