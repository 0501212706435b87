"""A float64 twin of the reference and its inputs. The originals are left as they are."""

import copy
import sys
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from trueup.arrays.records import NUDGE
from trueup.runner import libraries


class Widener:
    """Copies a value, with every float array that it holds or refers to widened.

    Weights are found in modules, in the user's objects, and in the closures, defaults and globals of
    functions. With `nudges`, each element is also scaled by 1 +/- NUDGE at random. JAX's arrays are widened
    only if `jax` is given, with its 64-bit types enabled.
    """

    def __init__(self, nudges: np.random.Generator | None = None, jax: Any = None) -> None:
        self.narrowest = 8  # the bytes in the smallest float met
        self._nudges, self._jax = nudges, jax
        self._torch: Any = sys.modules.get("torch")
        self._twins: dict[int, tuple[Any, Any]] = {}
        self._globals: dict[int, dict[str, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._twins:
            self._twins[id(value)] = value, value  # what a cycle sees, unless `_begun` says better
            self._twins[id(value)] = value, self._twin(value)
        return self._twins[id(value)][1]

    def _twin(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value)
        if self._torch and isinstance(value, self._torch.Tensor):
            return self._tensor(value)
        if self._jax and isinstance(value, self._jax.Array) and _is_float(value.dtype):
            return self._jax.numpy.asarray(self._array(np.asarray(value)))
        if type(value) in (list, tuple):
            return type(value)(map(self, value))
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(map(self, value))
        if type(value) in (dict, OrderedDict):
            return type(value)((key, self(item)) for key, item in value.items())
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return MethodType(self(value.__func__), self(value.__self__))
        if isinstance(value, partial):
            return partial(self(value.func), *self(value.args), **self(value.keywords))
        return self._object(value) if self._may_hold_weights(value) else value

    def _array(self, array: Any) -> Any:
        dtype = array.dtype
        if not _is_float(dtype):
            return array
        self.narrowest = min(self.narrowest, dtype.itemsize // (2 if dtype.kind == "c" else 1))
        wide = array.astype(np.complex128 if dtype.kind == "c" else np.float64)
        if self._nudges:
            wide *= self._factors(wide.shape)
        return wide

    def _tensor(self, tensor: Any) -> Any:
        torch = self._torch
        if not (tensor.is_floating_point() or tensor.is_complex()):
            return tensor
        self.narrowest = min(self.narrowest, tensor.element_size() // (2 if tensor.is_complex() else 1))
        wide = tensor.detach().to(torch.complex128 if tensor.is_complex() else torch.float64, copy=True)
        if self._nudges:
            wide *= torch.as_tensor(self._factors(tuple(wide.shape)), device=wide.device)
        if isinstance(tensor, torch.nn.Parameter):
            return torch.nn.Parameter(wide, tensor.requires_grad)
        return wide.requires_grad_(tensor.requires_grad)

    def _factors(self, shape: tuple[int, ...]) -> Any:
        assert self._nudges
        return np.where(self._nudges.integers(2, size=shape, dtype=bool), 1 + NUDGE, 1 - NUDGE)

    def _function(self, function: FunctionType) -> FunctionType:
        own = libraries.is_users(function.__code__.co_filename)
        if not own and not hasattr(function, "__wrapped__"):
            return function
        names = function.__globals__
        if own:
            names = self._globals.setdefault(id(names), dict(names))
        cells = tuple(CellType() for _ in function.__closure__ or ())
        twin = FunctionType(function.__code__, names, function.__name__, None, cells)
        self._begun(function, twin)
        twin.__defaults__, twin.__kwdefaults__ = self(function.__defaults__), self(function.__kwdefaults__)
        vars(twin).update(self(vars(function)))
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                cell.cell_contents = self(original.cell_contents)
        for name in names_used(function.__code__) if own else ():
            if name in function.__globals__:
                names[name] = self(function.__globals__[name])
        return twin

    def _may_hold_weights(self, value: Any) -> bool:
        if isinstance(value, SimpleNamespace) or (self._torch and isinstance(value, self._torch.nn.Module)):
            return True
        if isinstance(value, type) or not hasattr(value, "__dict__") or type(value).__module__ == "enum":
            return False
        methods = (item for item in vars(type(value)).values() if isinstance(item, FunctionType))
        return any(libraries.is_users(method.__code__.co_filename) for method in methods)

    def _object(self, value: Any) -> Any:
        twin = copy.copy(value)
        if twin is not value:
            self._begun(value, twin)
            vars(twin).update(self(dict(vars(value))))
        return twin

    def _begun(self, value: Any, twin: Any) -> None:
        self._twins[id(value)] = value, twin


def _is_float(dtype: Any) -> bool:
    return "float" in dtype.name or "complex" in dtype.name  # ml_dtypes' types have kinds of their own


def names_used(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_used(constant)
