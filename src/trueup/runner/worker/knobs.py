"""Process-wide settings that one side could change behind the other's back."""

import ctypes
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

Settings = dict[str, Any]

THREADS = "threads of "

# In the order in which they must be restored: a setter may change those after it.
_TORCH_FUNCTIONS = (
    (f"{THREADS}torch", "get_num_threads", "set_num_threads"),
    ("torch gradients", "is_grad_enabled", "set_grad_enabled"),
    ("torch determinism", "are_deterministic_algorithms_enabled", "use_deterministic_algorithms"),
    ("torch matmul precision", "get_float32_matmul_precision", "set_float32_matmul_precision"),
)
_TORCH_BACKEND_FLAGS = (
    "cudnn.allow_tf32",
    "cudnn.benchmark",
    "cudnn.deterministic",
    "cudnn.enabled",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "mkldnn.enabled",
    "fp32_precision",
    "cuda.matmul.fp32_precision",
    "cudnn.conv.fp32_precision",
    "mkldnn.matmul.fp32_precision",
    "mkldnn.conv.fp32_precision",
)


class Knob(NamedTuple):
    name: str
    read: Callable[[], Any]
    write: Callable[[Any], object]


class Knobs:
    """The settings of whatever libraries are loaded now."""

    def __init__(self) -> None:
        self._knobs: list[Knob] = []
        self._modules_seen = 0
        self._defaults: Settings = {}
        self._denormals = _Denormals()

    def read(self) -> Settings:
        if self._modules_seen != len(sys.modules):
            self._knobs = [*_torch_knobs(), *_thread_knobs(), *_process_knobs(), self._denormals.knob()]
            self._modules_seen = len(sys.modules)
            self._defaults = self._values() | self._defaults
        return self._values()

    def write(self, settings: Settings) -> None:
        """A setting that is not given goes back to the value that it had when its library was first seen."""
        wanted = self._defaults | settings
        for knob in self._knobs:
            if wanted.get(knob.name) not in (None, _value(knob)):
                knob.write(wanted[knob.name])

    def _values(self) -> Settings:
        return {knob.name: _value(knob) for knob in self._knobs}


def thread_counts(settings: Settings) -> dict[str, int]:
    return {
        name.removeprefix(THREADS).partition(" in ")[0]: count
        for name, count in settings.items()
        if name.startswith(THREADS) and count
    }


def _value(knob: Knob) -> Any:
    try:
        return knob.read()
    except (AttributeError, RuntimeError):  # not in this version of torch, or overridden by a newer flag
        return None


def _torch_knobs() -> Iterator[Knob]:
    if torch := sys.modules.get("torch"):
        for name, getter, setter in _TORCH_FUNCTIONS:
            yield Knob(name, getattr(torch, getter), getattr(torch, setter))
        yield Knob(  # by name, so that settings can reach a process that has no need of torch
            "torch default dtype",
            lambda: str(torch.get_default_dtype()).removeprefix("torch."),
            lambda name: torch.set_default_dtype(getattr(torch, name)),
        )
        for path in _TORCH_BACKEND_FLAGS:
            *parents, flag = path.split(".")
            owner = torch.backends
            for parent in parents:
                owner = getattr(owner, parent, None)
            yield Knob(f"torch {path}", partial(getattr, owner, flag), partial(setattr, owner, flag))


def _thread_knobs() -> Iterator[Knob]:
    if numba := sys.modules.get("numba"):
        yield Knob(f"{THREADS}numba", partial(_numba_threads, numba), numba.set_num_threads)
    for pool in ThreadpoolController().lib_controllers:
        name = f"{THREADS}{pool.internal_api} in {pool.filepath}"
        yield Knob(name, pool.get_num_threads, pool.set_num_threads)


def _numba_threads(numba: Any) -> Any:
    with suppress(ValueError):  # raised until the pool starts; asking for its size would start it
        numba.threading_layer()
        return numba.get_num_threads()
    return numba.config.NUMBA_NUM_THREADS


def _process_knobs() -> Iterator[Knob]:
    yield Knob("environment", os.environ.copy, _set_environment)
    yield Knob("working folder", os.getcwd, os.chdir)
    yield Knob("import path", lambda: list(sys.path), lambda path: sys.path.__setitem__(slice(None), path))
    yield Knob("numpy errors", np.geterr, lambda errors: np.seterr(**errors))
    yield Knob("garbage collection", gc.isenabled, lambda enabled: gc.enable() if enabled else gc.disable())
    if hasattr(os, "sched_getaffinity"):
        yield Knob("cores", partial(os.sched_getaffinity, 0), partial(os.sched_setaffinity, 0))


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())


class _Denormals:
    """Whether tiny floats are flushed to zero. Merely loading a library built with -ffast-math sets it."""

    def __init__(self) -> None:
        self._math = ctypes.CDLL(None)
        self._states: dict[bool, Any] = {}

    def knob(self) -> Knob:
        return Knob("flush denormals", self._read, self._write)

    def _read(self) -> bool:
        flushed = sys.float_info.min / 2 == 0
        if flushed not in self._states and hasattr(self._math, "fegetenv"):
            self._states[flushed] = ctypes.create_string_buffer(256)
            self._math.fegetenv(self._states[flushed])
        return flushed

    def _write(self, flushed: bool) -> None:
        if flushed in self._states:
            self._math.fesetenv(self._states[flushed])
