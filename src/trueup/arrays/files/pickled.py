"""The pickle inside a torch file, read as a description.

Nothing that it names is imported or called. Each known name gets an inert stand-in, and any other is refused.
"""

import io
import pickle
from collections import OrderedDict
from typing import Any

import msgspec
import numpy as np

from trueup.arrays.adopt import as_array
from trueup.arrays.array import Array, Shape
from trueup.arrays.dtypes import DTYPES
from trueup.errors import InputError


class NeedsTorch(Exception):
    """The file uses a part of torch that has no stand-in here."""


class Storage(msgspec.Struct, frozen=True):
    key: str
    dtype: str


class Tensor(msgspec.Struct, frozen=True):
    storage: Storage
    offset: int
    shape: Shape
    strides: Shape
    dtype: str


class NumpyArray:
    """A NumPy array, scalar or dtype, as the arguments that would have built it."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments, self.state = arguments, None

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> Array:
        try:
            _, shape, dtype, is_fortran, data = self.state or (
                1,
                (),
                self.arguments[0],
                False,
                self.arguments[1],
            )
            # frombuffer refuses object types, so no bytes are ever taken for pointers.
            elements = np.frombuffer(data, np.dtype(dtype.state[1] + dtype.arguments[0]))
            return as_array(elements.reshape(shape, order="F" if is_fortran else "C"))
        except (ValueError, TypeError, AttributeError, LookupError):
            raise InputError("holds a NumPy object that is not an array of numbers; save tensors") from None


def describe(data: bytes) -> Any:
    """Plain containers and values, with `Tensor` and `NumpyArray` records."""
    try:
        return _Unpickler(io.BytesIO(data)).load()
    except (InputError, NeedsTorch):
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"is damaged ({type(error).__name__} in its data.pkl); write it again") from None


def _tensor(*arguments: Any) -> Tensor:
    storage, offset, shape, strides, _requires_grad, _hooks, dtype, *flags = arguments
    if any(flags):  # a lazy conjugate or negation
        raise NeedsTorch
    layout = msgspec.convert((offset, shape, strides), tuple[int, Shape, Shape])
    return Tensor(Storage(storage.key, storage.dtype), *layout, str(dtype).removeprefix("torch."))


_STORAGES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Bool": "bool",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "ComplexDouble": "complex128",
    "ComplexFloat": "complex64",
}
_CONSTANTS = {
    **{f"torch.{name}Storage": dtype for name, dtype in _STORAGES.items()},
    **{
        f"torch.{name}": f"torch.{name}" for name in (*DTYPES, "float8_e8m0fnu", "float4_e2m1fn_x2", "Tensor")
    },
    "torch.storage.UntypedStorage": "uint8",
    "torch.torch_version.TorchVersion": str,
    "numpy.ndarray": "ndarray",
}
_BUILDERS: dict[str, Any] = {
    "torch._utils._rebuild_tensor_v2": lambda *given: _tensor(*given[:6], given[0].dtype, *given[6:]),
    "torch._utils._rebuild_tensor_v3": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
    "torch._tensor._rebuild_from_type_v2": lambda build, _type, arguments, _state: build(*arguments),
    "torch.Size": tuple,
    "torch.device": lambda *parts: ":".join(map(str, parts)),
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": dict,
    "builtins.set": set,
    "builtins.complex": complex,
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _encoding: text.encode("latin1"),
    "numpy.dtype": NumpyArray,
    "numpy.core.multiarray._reconstruct": NumpyArray,
    "numpy.core.multiarray.scalar": NumpyArray,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("__builtin__", "builtins").replace("numpy._core", "numpy.core")
        path = f"{module}.{name}"
        if path in _CONSTANTS:
            return _CONSTANTS[path]
        if path in _BUILDERS:
            return lambda *arguments: _BUILDERS[path](*arguments)  # fresh, as a pickle can set attributes
        if module == "torch.return_types":
            return lambda values, *_: tuple(values)
        if module in ("torch", "torch._utils", "torch.serialization"):
            raise NeedsTorch
        raise InputError(
            f"holds a pickled {path!r}, and trueup never unpickles code; "
            "save only tensors, such as model.state_dict()"
        )

    def persistent_load(self, identity: Any) -> Storage:
        _, dtype, key, _device, _length = identity
        return Storage(str(key), str(dtype))
