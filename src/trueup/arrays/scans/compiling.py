"""How the scans are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import extending
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,  # nothing allocates, and counting references to slices costs more than a short row
    "no_cfunc_wrapper": True,
}
_PART_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}

# Numba watches only the file that defines a kernel, but a kernel inlines code from its neighbours.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, less the 0.4 s in which it imports its compiler before it even looks."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A loop that Python calls. It releases the GIL, and is cached on disk wherever that is possible."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _QuickCache(function)
    return cast(Callable[..., Any], compiled)


def part(function: Function) -> Function:
    """A function that kernels call."""
    return cast(Function, extending.register_jitable(**_PART_OPTIONS)(function))


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels whose body is chosen, while compiling, from the types of its arguments."""
    extending.overload(choose, jit_options=_PART_OPTIONS | {"forceinline": True}, strict=False)(choose)
    return choose


def instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels that is written in LLVM instructions."""
    return cast(Callable[..., Any], extending.intrinsic(define))


def section(function: Function) -> Function:
    """A part with one caller, merged into it. LLVM optimises all that a part calls again at every level."""
    return cast(Function, numba.njit(inline="always", **_PART_OPTIONS)(function))
