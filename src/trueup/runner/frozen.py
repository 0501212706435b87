"""Python values frozen into shared memory, from which any number of exact copies can be thawed.

Plain pickling makes a strided array contiguous and separates views of one buffer, which would hide
the very bugs that such inputs are meant to find. Here the memory travels, and views are laid over it.
"""

import ctypes
import functools
import io
import operator
import pickle
import sys
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from trueup.runner.shared import Bytes, Parcel, aligned_copy, pack

# Classes and functions by id, for values that are thawed in the process that froze them.
Kept = dict[int, Any]

_WORTH_OF_A_VIEW = 8  # a view of a buffer this many times its size travels without the rest
_CACHED_FUNCTION = type(functools.cache(len))


def freeze(value: Any, kept: Kept | None = None) -> Parcel:
    return pack(dismantle(value, kept))


def thaw(parcel: Parcel, kept: Kept | None = None) -> Any:
    """A copy that shares no memory with any other."""
    recipe, *blocks = parcel.parts()
    return assemble(recipe, [aligned_copy(block) for block in blocks], kept)


def dismantle(value: Any, kept: Kept | None = None) -> list[Bytes]:
    """A recipe for `value`, then the blocks of memory that its arrays lie in. The blocks are not copied."""
    stream = io.BytesIO()
    blocks: list[pickle.PickleBuffer] = []
    pickler = _Pickler(stream, protocol=5, buffer_callback=blocks.append)
    pickler.kept, pickler.blocks = kept, {}
    pickler.dump(value)
    parts = [stream.getbuffer(), *(block.raw() for block in blocks)]
    return [np.frombuffer(part, np.uint8) for part in parts]


def assemble(recipe: Bytes, blocks: Sequence[Bytes], kept: Kept | None = None) -> Any:
    """New objects whose arrays lie in `blocks`."""
    unpickler = _Unpickler(io.BytesIO(recipe.data), buffers=blocks)
    unpickler.kept = kept or {}
    return unpickler.load()


def same_parts(first: Sequence[Bytes], second: Sequence[Bytes]) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    kept: Kept | None
    blocks: dict[tuple[int, int], Bytes]

    def persistent_id(self, value: Any) -> int | None:
        if self.kept is None or not isinstance(value, type | FunctionType):
            return None
        self.kept[id(value)] = value
        return id(value)

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.size and not value.dtype.hasobject:
            return NotImplemented if self._is_block(value) else self._reduce_array(value)
        if (torch := sys.modules.get("torch")) and type(value) is torch.Tensor and _is_plain(value, torch):
            storage = value.untyped_storage()
            block = self._block(storage.data_ptr(), storage.data_ptr() + storage.nbytes(), value)
            layout = value.storage_offset(), tuple(value.shape), value.stride()
            return _tensor, (block, value.dtype, layout, value.requires_grad)
        if type(value) is _CACHED_FUNCTION and _travels_by_value(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if type(value) is FunctionType and (compiler := _torch_compiler(value)):
            return operator.call, (compiler, value._torchdynamo_orig_callable)  # type: ignore[attr-defined]
        return super().reducer_override(value)

    def _is_block(self, array: NDArray[Any]) -> bool:
        return self.blocks.get(byte_bounds(array)) is array

    def _reduce_array(self, array: NDArray[Any]) -> Any:
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        low, high = byte_bounds(array)
        if owner.nbytes < _WORTH_OF_A_VIEW * (high - low) + 4096:
            low, high = byte_bounds(owner)
        layout = array.ctypes.data - low, array.strides
        return _array, (
            self._block(low, high, array),
            array.shape,
            array.dtype,
            layout,
            array.flags.writeable,
        )

    def _block(self, low: int, high: int, owner: Any) -> Bytes:
        if (low, high) not in self.blocks:
            memory: Any = (ctypes.c_ubyte * (high - low)).from_address(low)
            memory.owner = owner
            self.blocks[low, high] = np.frombuffer(memory, np.uint8)
        return self.blocks[low, high]


class _Unpickler(pickle.Unpickler):
    kept: Kept

    def persistent_load(self, key: int) -> Any:
        return self.kept[key]


def _is_plain(tensor: Any, torch: Any) -> bool:
    special = tensor.is_quantized or tensor.is_nested or tensor.is_conj() or tensor.is_neg() or vars(tensor)
    return bool(tensor.is_cpu and tensor.layout is torch.strided and not special and tensor.numel())


def _torch_compiler(function: FunctionType) -> Any:
    """What `torch.compile` applied to make this function. It pickles, where the result does not."""
    if not hasattr(function, "_torchdynamo_orig_callable"):
        return None
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    compiler = cells["self"].cell_contents if "self" in cells else None
    return compiler if type(compiler).__name__ == "OptimizeContext" else None


def _travels_by_value(module: str) -> bool:
    return module == "__main__" or module in cloudpickle.list_registry_pickle_by_value()


def _array(block: Bytes, shape: tuple[int, ...], dtype: Any, layout: Any, writeable: bool) -> NDArray[Any]:
    array: NDArray[Any] = np.ndarray(shape, dtype, block, *layout)
    array.flags.writeable = writeable
    return array


def _tensor(block: Bytes, dtype: Any, layout: Any, requires_grad: bool) -> Any:
    import torch

    tensor = torch.empty(0, dtype=dtype, device="cpu").set_(
        torch.from_numpy(block).untyped_storage(), *layout
    )
    return tensor.requires_grad_(requires_grad)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
